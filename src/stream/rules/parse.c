/* From the YAML tree to rules. */
#include "base/units.h"
#include "stream/rules/rule.h"

#define MAX_RULES 1000
#define MAX_FIELDS 1000
#define MAX_NESTING 8

struct parser {
    struct wly_rules *rules;
    struct whylate_error *error;
    const struct wly_yaml *node; /* for messages */
    const char *at;
    struct wly_names stored; /* the tables that some rule remembers in */
};

static struct wly_term *new_term(struct parser *parser, enum wly_term_kind kind, const char *text,
                                 size_t length)
{
    struct wly_term *term = wly_allocate(1, sizeof *term);
    char *copy = wly_format_text("%.*s", (int)length, text);
    term->kind = kind;
    term->node = parser->node;
    term->text = wly_catalog_keep_text(parser->rules->catalog, copy);
    free(copy);
    *WLY_APPEND(&parser->rules->terms) = term;
    return term;
}

static struct wly_term *fail(const struct parser *parser, const char *problem)
{
    wly_yaml_fail(parser->node, parser->error, "%s", problem);
    return NULL;
}

static struct wly_term *classify(struct parser *parser, struct wly_term *term)
{
    static const char *const builtins[] = {"$id",   "$new",     "$event", "$time", "$stream",
                                           "$role", "$process", "$host",  "$pid",  "$tid"};
    if (term->text[0] == '$') {
        for (size_t i = 0; i < WLY_COUNT_OF(builtins); i++) {
            if (strcasecmp(term->text, builtins[i]) == 0) {
                term->kind = (enum wly_term_kind)i;
                return term;
            }
        }
        wly_yaml_fail(
            parser->node, parser->error,
            "\"%s\" is unknown; write a field's name without $, or one of $id, $new, $event, "
            "$time, $stream, $role, $process, $host, $pid and $tid",
            term->text);
        return NULL;
    }
    if (wly_parse_u64(term->text, &term->number)) {
        term->kind = WLY_TERM_NUMBER;
        return term;
    }
    term->number = wly_names_add(&parser->rules->fields, term->text);
    return term->number < MAX_FIELDS ? term
                                     : fail(parser, "the rules name over 1,000 fields; use fewer");
}

static struct wly_term *read_term(struct parser *parser, int depth)
{
    const char *start = parser->at + strspn(parser->at, " ");
    size_t length = strcspn(start, "[],{}");
    parser->at = start + length;
    while (length && start[length - 1] == ' ') {
        length--;
    }
    if (!length) {
        return fail(parser,
                    "a value is missing; write a field's name, a number, $id or TABLE[KEY]");
    }
    struct wly_term *term = new_term(parser, WLY_TERM_FIELD, start, length);
    if (*parser->at != '[') {
        return classify(parser, term);
    }
    if (depth == MAX_NESTING) {
        return fail(parser, "look-ups are nested over 8 deep; remember a part on the way");
    }
    term->kind = WLY_TERM_LOOK_UP;
    term->number = wly_names_add(&parser->rules->tables, term->text);
    do {
        parser->at++;
        struct wly_term *key = read_term(parser, depth + 1);
        if (!key) {
            return NULL;
        }
        *WLY_APPEND(&term->parts) = key;
    } while (*parser->at == ',');
    if (*parser->at != ']') {
        return fail(parser,
                    "a look-up lacks its ]; write TABLE[KEY, ...], in quotes inside { } or [ ]");
    }
    parser->at += 1 + strspn(parser->at + 1, " ");
    return term;
}

static struct wly_term *parse_text(struct parser *parser, const struct wly_yaml *node,
                                   const char *text)
{
    parser->node = node;
    parser->at = text ? text : "";
    struct wly_term *term = read_term(parser, 0);
    return term && *parser->at
               ? fail(parser, "text follows a value; write several as a list, [A, B]")
               : term;
}

/* Like the YAML getters, these leave their result alone if `node` is NULL. */
static int parse_value(struct parser *parser, const struct wly_yaml *node, struct wly_term **term)
{
    if (!node) {
        return 0;
    }
    if (node->kind != WLY_YAML_LIST || node->count <= 1) {
        const struct wly_yaml *only =
            node->kind == WLY_YAML_LIST && node->count ? node->items[0] : node;
        return (*term = parse_text(parser, only, only->text)) ? 0 : -1;
    }
    *term = new_term(parser, WLY_TERM_LIST, "", 0);
    for (size_t i = 0; i < node->count; i++) {
        struct wly_term *part = parse_text(parser, node->items[i], node->items[i]->text);
        if (!part) {
            return -1;
        }
        *WLY_APPEND(&(*term)->parts) = part;
    }
    return 0;
}

static int parse_name(struct parser *parser, const struct wly_yaml *node, struct wly_term **name)
{
    if (!node) {
        return 0;
    }
    if (!node->text || !*node->text) {
        return wly_yaml_fail(node, parser->error,
                             "a name must be text; put it in quotes if it begins with {");
    }
    *name = new_term(parser, WLY_TERM_LIST, "", 0);
    parser->node = node;
    for (parser->at = node->text; *parser->at;) {
        size_t length = strcspn(parser->at, "{");
        struct wly_term *part;
        if (length) {
            part = new_term(parser, WLY_TERM_TEXT, parser->at, length);
            parser->at += length;
        } else {
            parser->at++;
            part = read_term(parser, 0);
            part = part && *parser->at++ != '}' ? fail(parser, "a { is never closed; write {VALUE}")
                                                : part;
        }
        if (!part) {
            return -1;
        }
        *WLY_APPEND(&(*name)->parts) = part;
    }
    return 0;
}

static int parse_relative(struct parser *parser, const struct wly_yaml *node,
                          struct wly_relative *relative)
{
    static const char *const keys[] = {"id", "space", "hashed", NULL};
    if (!node || node->kind != WLY_YAML_MAP) {
        return parse_value(parser, node, &relative->id);
    }
    if (wly_yaml_check_keys(node, keys, parser->error) < 0 ||
        wly_yaml_text(wly_yaml_get(node, "space"), &relative->space, parser->error) < 0 ||
        wly_yaml_bool(wly_yaml_get(node, "hashed"), &relative->is_hashed, parser->error) < 0 ||
        parse_value(parser, wly_yaml_get(node, "id"), &relative->id) < 0) {
        return -1;
    }
    return relative->id
               ? 0
               : wly_yaml_fail(node, parser->error, "%s lacks its id; add id: VALUE", node->key);
}

static int parse_range(struct parser *parser, const struct wly_yaml *node, struct wly_range *range)
{
    static const char *const keys[] = {"channel", "from", "to", "length", NULL};
    if (wly_yaml_check_keys(node, keys, parser->error) < 0 ||
        parse_value(parser, wly_yaml_get(node, "channel"), &range->channel) < 0 ||
        parse_value(parser, wly_yaml_get(node, "from"), &range->from) < 0 ||
        parse_value(parser, wly_yaml_get(node, "to"), &range->to) < 0 ||
        parse_value(parser, wly_yaml_get(node, "length"), &range->length) < 0) {
        return -1;
    }
    if (node && (!range->from || !range->to == !range->length)) {
        return wly_yaml_fail(node, parser->error, "%s needs `from`, and either `to` or `length`",
                             node->key);
    }
    return 0;
}

static int check_scalars(const struct parser *parser, const struct wly_yaml *node)
{
    for (size_t i = 0; i < WLY_MAX(wly_yaml_length(node), 1U); i++) {
        if (i == wly_yaml_length(node) || !wly_yaml_at(node, i)->text) {
            return wly_yaml_fail(node, parser->error, "%s needs a word or a list of words",
                                 node->key);
        }
    }
    return 0;
}

static int check_map(const struct parser *parser, const struct wly_yaml *node, const char *example)
{
    if (node && node->kind != WLY_YAML_MAP) {
        return wly_yaml_fail(node, parser->error, "%s must be a map, such as %s", node->key,
                             example);
    }
    return 0;
}

static int parse_conditions(struct parser *parser, const struct wly_yaml *node,
                            struct wly_rule *rule)
{
    if (check_map(parser, node, "{status: 0}") < 0) {
        return -1;
    }
    for (size_t i = 0; node && i < node->count; i++) {
        struct wly_pair *condition = WLY_APPEND(&rule->conditions);
        condition->choices = node->items[i];
        condition->term = parse_text(parser, node->items[i], node->items[i]->key);
        if (!condition->term || check_scalars(parser, condition->choices) < 0) {
            return -1;
        }
    }
    return 0;
}

static struct wly_term *parse_slot(struct parser *parser, const struct wly_yaml *node,
                                   const char *text)
{
    struct wly_term *term = parse_text(parser, node, text);
    return term && term->kind != WLY_TERM_LOOK_UP
               ? fail(parser, "a place in a table is needed here; write TABLE[KEY]")
               : term;
}

static int parse_memory(struct parser *parser, const struct wly_yaml *node, struct wly_rule *rule)
{
    const struct wly_yaml *remember = wly_yaml_get(node, "remember");
    const struct wly_yaml *forget = wly_yaml_get(node, "forget");
    if (check_map(parser, remember, "{\"sent[address]\": $id}") < 0) {
        return -1;
    }
    if ((remember ? remember->count : 0) + wly_yaml_length(forget) > WLY_MAX_MEMORY_CHANGES) {
        return wly_yaml_fail(node, parser->error,
                             "a rule can remember and forget %d things at most",
                             WLY_MAX_MEMORY_CHANGES);
    }
    for (size_t i = 0; remember && i < remember->count; i++) {
        struct wly_pair *pair = WLY_APPEND(&rule->remembers);
        pair->term = parse_slot(parser, remember->items[i], remember->items[i]->key);
        if (!pair->term || parse_value(parser, remember->items[i], &pair->value) < 0) {
            return -1;
        }
        wly_names_add(&parser->stored, pair->term->text);
    }
    for (size_t i = 0; i < wly_yaml_length(forget); i++) {
        struct wly_pair *pair = WLY_APPEND(&rule->forgets);
        pair->term = parse_slot(parser, wly_yaml_at(forget, i), wly_yaml_at(forget, i)->text);
        if (!pair->term) {
            return -1;
        }
    }
    return 0;
}

static bool comes_from_input(const struct wly_term *id)
{
    return id && id->kind != WLY_TERM_NEW && id->kind != WLY_TERM_LOOK_UP;
}

/* Ids that only link, in a space apart from the rule's own, cannot be mistaken for new ones. */
static bool may_collide(const struct wly_rule *rule, const struct wly_relative *relative)
{
    return comes_from_input(relative->id) && (!relative->space || !*relative->space || rule->space);
}

static int parse_rule(struct parser *parser, const struct wly_yaml *node, struct wly_rule *rule)
{
    static const char *const keys[] = {"event",    "when",   "as",    "name",  "id",
                                       "space",    "parent", "child", "holds", "carries",
                                       "remember", "forget", NULL};
    static const char *const roles[] = {"stage",   "first", "middle",  "end", "drop",
                                        "discard", "note",  "nothing", NULL};
    struct whylate_error *error = parser->error;
    if (wly_yaml_check_keys(node, keys, error) < 0) {
        return -1;
    }
    rule->node = node;
    rule->events = wly_yaml_get(node, "event");
    if (!rule->events) {
        return wly_yaml_fail(node, error, "the rule names no event; add event: NAME");
    }
    int role = wly_yaml_get(node, "id") ? WLY_AS_STAGE : WLY_AS_BEFORE;
    if (check_scalars(parser, rule->events) < 0 ||
        parse_conditions(parser, wly_yaml_get(node, "when"), rule) < 0 ||
        wly_yaml_choice(wly_yaml_get(node, "as"), roles, &role, error) < 0 ||
        parse_name(parser, wly_yaml_get(node, "name"), &rule->name) < 0 ||
        parse_value(parser, wly_yaml_get(node, "id"), &rule->id) < 0 ||
        wly_yaml_text(wly_yaml_get(node, "space"), &rule->space, error) < 0 ||
        parse_relative(parser, wly_yaml_get(node, "parent"), &rule->parent) < 0 ||
        parse_relative(parser, wly_yaml_get(node, "child"), &rule->child) < 0 ||
        parse_range(parser, wly_yaml_get(node, "holds"), &rule->holds) < 0 ||
        parse_range(parser, wly_yaml_get(node, "carries"), &rule->carries) < 0 ||
        parse_memory(parser, node, rule) < 0) {
        return -1;
    }
    rule->role = (enum wly_role)role;
    parser->rules->has_given_ids |=
        comes_from_input(rule->id) || may_collide(rule, &rule->parent) ||
        may_collide(rule, &rule->child) || (!rule->id && role < WLY_AS_NOTE);
    return 0;
}

static int parse_all(struct parser *parser)
{
    static const char *const keys[] = {"rules", "others", NULL};
    static const char *const choices[] = {"note", "nothing", "keep", NULL};
    struct wly_rules *rules = parser->rules;
    const struct wly_yaml *list = wly_yaml_get(rules->root, "rules");
    int others = 0;
    if (wly_yaml_check_keys(rules->root, keys, parser->error) < 0 ||
        wly_yaml_choice(wly_yaml_get(rules->root, "others"), choices, &others, parser->error) < 0) {
        return -1;
    }
    rules->others = (enum wly_role)(WLY_AS_NOTE + others);
    rules->has_given_ids = rules->others == WLY_AS_BEFORE;
    if (!wly_yaml_length(list) || wly_yaml_length(list) > MAX_RULES) {
        return wly_yaml_fail(
            rules->root, parser->error,
            "it must list 1 to 1,000 rules under `rules:`, such as {event: NAME, id: FIELD}");
    }
    for (size_t i = 0; i < wly_yaml_length(list); i++) {
        if (parse_rule(parser, wly_yaml_at(list, i), WLY_APPEND(&rules->rules)) < 0) {
            return -1;
        }
    }
    for (size_t i = 0; i < rules->terms.count; i++) {
        const struct wly_term *term = rules->terms.items[i];
        if (term->kind == WLY_TERM_LOOK_UP &&
            wly_names_find(&parser->stored, term->text) == WLY_NO_NAME) {
            return wly_yaml_fail(term->node, parser->error,
                                 "no rule remembers anything in \"%s\"; check its spelling",
                                 term->text);
        }
    }
    return 0;
}

int wly_rules_parse(struct wly_rules *rules, struct whylate_error *error)
{
    struct parser parser = {.rules = rules, .error = error};
    int status = parse_all(&parser);
    wly_names_free(&parser.stored);
    return status;
}
