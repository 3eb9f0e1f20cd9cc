/* Choosing a rule for each record, and making the records that it calls for. */
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#include "stream/rules/rule.h"

#include "format/evidence.h"

#define FIELD(field_name)                              \
    {                                                  \
        .name = (field_name), .type = WHYLATE_TYPE_U64 \
    }

/* The events that one rule makes of one event. */
enum made {
    MADE_RECORD,
    MADE_PARENT,
    MADE_CHILD,
    MADE_HELD,
    MADE_CARRIED,
    MADE_KINDS
};

struct change {
    uint64_t path, key, value; /* a value of 0 forgets */
};

/* All that a rule needs, gathered before any of it takes effect. */
struct outcome {
    uint64_t parent, child;
    uint64_t held[3], carried[3];
    uint64_t name_path;
    struct change changes[WLY_MAX_MEMORY_CHANGES];
    size_t change_count;
};

struct wly_rules *wly_rules_new(struct wly_yaml *root, bool is_users, struct whylate_reader *reader,
                                uint64_t new_ids[2], struct whylate_error *error)
{
    if (!root) {
        return NULL;
    }
    struct wly_rules *rules = wly_allocate(1, sizeof *rules);
    rules->root = root;
    rules->is_users = is_users;
    rules->reader = reader;
    rules->catalog = &reader->catalog;
    rules->new_ids = new_ids;
    if (wly_rules_parse(rules, error) < 0) {
        wly_rules_free(rules);
        return NULL;
    }
    return rules;
}

void wly_rules_free(struct wly_rules *rules)
{
    if (!rules) {
        return;
    }
    for (size_t i = 0; i < rules->rules.count; i++) {
        free(rules->rules.items[i].conditions.items);
        free(rules->rules.items[i].remembers.items);
        free(rules->rules.items[i].forgets.items);
    }
    for (size_t i = 0; i < rules->terms.count; i++) {
        free(rules->terms.items[i]->parts.items);
        free(rules->terms.items[i]);
    }
    for (size_t i = 0; i < rules->bindings.count; i++) {
        free(rules->bindings.items[i].rules.items);
        free(rules->bindings.items[i].fields);
    }
    free(rules->rules.items);
    free(rules->terms.items);
    free(rules->bindings.items);
    wly_names_free(&rules->fields);
    wly_names_free(&rules->tables);
    wly_map_free(&rules->paths);
    wly_map_free(&rules->memory);
    wly_map_free(&rules->events);
    wly_yaml_free(rules->root);
    free(rules);
}

static bool names_event(const struct wly_rule *rule, const char *name)
{
    for (size_t i = 0; i < wly_yaml_length(rule->events); i++) {
        const char *pattern = wly_yaml_at(rule->events, i)->text;
        if (strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0) {
            return true;
        }
    }
    return false;
}

static void take_role(struct whylate_event *event, enum wly_role role)
{
    static const enum whylate_kind kinds[] = {[WLY_AS_DROP] = WHYLATE_KIND_DROP,
                                              [WLY_AS_DISCARD] = WHYLATE_KIND_DISCARD,
                                              [WLY_AS_NOTE] = WHYLATE_KIND_NOTE};
    if (role < WLY_AS_NOTHING) {
        event->kind = kinds[role];
        event->place = role == WLY_AS_FIRST    ? WHYLATE_PLACE_FIRST
                       : role == WLY_AS_MIDDLE ? WHYLATE_PLACE_MIDDLE
                       : role == WLY_AS_END    ? WHYLATE_PLACE_END
                                               : WHYLATE_PLACE_INFERRED;
    }
}

/* Loss and switch records are the reader's own, and no rule sees them. */
static void bind(struct wly_rules *rules, struct wly_binding *binding, uint32_t number)
{
    struct whylate_event event = *rules->catalog->events.items[number];
    binding->is_known = true;
    binding->is_exempt = event.kind == WHYLATE_KIND_LOSS || wly_is_collectors(&event);
    for (size_t i = 0; i < rules->rules.count && !binding->is_exempt; i++) {
        if (names_event(&rules->rules.items[i], event.name)) {
            *WLY_APPEND(&binding->rules) = &rules->rules.items[i];
        }
    }
    size_t field_count = binding->rules.count ? rules->fields.texts.count : 0;
    binding->fields = wly_allocate(field_count, sizeof *binding->fields);
    for (size_t i = 0; i < field_count; i++) {
        binding->fields[i] = whylate_event_find_field(&event, rules->fields.texts.items[i]);
    }
}

static bool gather_range(struct wly_scope *scope, const struct wly_range *range, uint64_t words[3])
{
    words[0] = 0;
    if (!range->from) {
        return true;
    }
    if ((range->channel && !wly_term_value(scope, range->channel, &words[0])) ||
        !wly_term_value(scope, range->from, &words[1]) ||
        !wly_term_value(scope, range->to ? range->to : range->length, &words[2])) {
        return false;
    }
    words[2] += range->to ? 0 : words[1];
    return true;
}

static bool gather_changes(struct wly_scope *scope, struct outcome *outcome)
{
    const struct wly_rule *rule = scope->rule;
    outcome->change_count = 0;
    for (size_t i = 0; i < rule->forgets.count; i++) {
        struct change *change = &outcome->changes[outcome->change_count];
        change->value = 0;
        outcome->change_count +=
            wly_term_slot(scope, rule->forgets.items[i].term, &change->path, &change->key);
    }
    for (size_t i = 0; i < rule->remembers.count; i++) {
        struct change *change = &outcome->changes[outcome->change_count++];
        if (!wly_term_slot(scope, rule->remembers.items[i].term, &change->path, &change->key) ||
            !wly_term_value(scope, rule->remembers.items[i].value, &change->value)) {
            return false;
        }
        change->value ^= WLY_MEMORY_MASK;
    }
    return true;
}

/* The values in a name decide it, so it need be spelt only the first time. */
static bool gather_name(struct wly_scope *scope, uint64_t *path)
{
    const struct wly_term *name = scope->rule->name;
    *path = 0;
    for (size_t i = 0; name && i < name->parts.count; i++) {
        uint64_t value;
        if (name->parts.items[i]->kind == WLY_TERM_TEXT) {
            continue;
        }
        if (!wly_term_value(scope, name->parts.items[i], &value)) {
            return false;
        }
        *path = wly_rules_path(scope->rules, *path, value);
    }
    return true;
}

static bool gather(struct wly_scope *scope, struct outcome *outcome)
{
    struct wly_rule *rule = scope->rule;
    rule->matched++;
    for (size_t i = 0; i < rule->conditions.count; i++) {
        if (!wly_condition_holds(scope, &rule->conditions.items[i])) {
            return false;
        }
    }
    uint64_t id = scope->id;
    if (rule->id && !wly_term_value(scope, rule->id, &id)) {
        return false;
    }
    scope->id = id;
    return wly_relative_id(scope, &rule->parent, &outcome->parent) &&
           wly_relative_id(scope, &rule->child, &outcome->child) &&
           gather_range(scope, &rule->holds, outcome->held) &&
           gather_range(scope, &rule->carries, outcome->carried) &&
           gather_name(scope, &outcome->name_path) && gather_changes(scope, outcome);
}

static uint32_t declare(struct wly_scope *scope, enum made made)
{
    static const struct whylate_field link_fields[] = {FIELD("child"), FIELD("child_generation")};
    static const struct whylate_field range_fields[] = {FIELD("channel"), FIELD("lo"), FIELD("hi")};
    const struct wly_rule *rule = scope->rule;
    const char *space = rule->space ? rule->space : scope->event->space;
    struct whylate_event event = {
        .space = space, .child_space = space, .phase = scope->event->phase};
    char name[WLY_MAX_RULE_TEXT_BYTES];
    if (made == MADE_RECORD) {
        event = *scope->event;
        event.space = space;
        take_role(&event, rule->role);
        if (rule->name) {
            wly_term_spell(scope, rule->name, "", name, sizeof name);
            event.name = name;
        }
    } else if (made == MADE_PARENT || made == MADE_CHILD) {
        event.name = "rules.link";
        event.kind = WHYLATE_KIND_LINK;
        event.fields = link_fields;
        event.field_count = WLY_COUNT_OF(link_fields);
        event.space = made == MADE_PARENT && rule->parent.space ? rule->parent.space : space;
        event.child_space = made == MADE_CHILD && rule->child.space ? rule->child.space : space;
    } else {
        event.name = made == MADE_HELD ? "rules.holds" : "rules.carries";
        event.kind = made == MADE_HELD ? WHYLATE_KIND_RANGE_HELD : WHYLATE_KIND_RANGE_CARRIED;
        event.fields = range_fields;
        event.field_count = WLY_COUNT_OF(range_fields);
    }
    return wly_catalog_event(scope->rules->catalog, &event);
}

static uint32_t find_event(struct wly_scope *scope, enum made made, uint64_t name_path)
{
    struct wly_rules *rules = scope->rules;
    uint64_t rule = (uint64_t)(scope->rule - rules->rules.items);
    uint64_t key = (rule * MADE_KINDS + made) << 32 | scope->record->event;
    uint64_t found = wly_map_get(&rules->events, key, name_path);
    if (!found) {
        found = 1 + (uint64_t)declare(scope, made);
        wly_map_put(&rules->events, key, name_path, found);
    }
    return (uint32_t)found - 1;
}

static void derive(struct wly_scope *scope, enum made made, const uint64_t values[3],
                   struct whylate_record *record, uint64_t *words)
{
    record->event = find_event(scope, made, 0);
    record->flags |= WHYLATE_RECORD_DERIVED;
    record->values = memcpy(words, values, 3 * sizeof *words);
}

/* What leads to the message comes before its record, and what leads on from it comes after. */
static size_t emit(struct wly_scope *scope, const struct outcome *outcome,
                   struct whylate_record *out, uint64_t *words)
{
    const struct wly_rule *rule = scope->rule;
    struct whylate_record record = *scope->record;
    record.id = scope->id;
    record.generation = rule->id && rule->id->kind != WLY_TERM_ID ? 0 : record.generation;
    size_t count = 0;
    if (rule->parent.id) {
        out[count] = record;
        out[count].id = outcome->parent;
        out[count].generation = 0;
        derive(scope, MADE_PARENT, (uint64_t[3]){record.id, record.generation}, &out[count], words);
        count++;
    }
    if (rule->carries.from) {
        out[count] = record;
        derive(scope, MADE_CARRIED, outcome->carried, &out[count], words + 3 * count);
        count++;
    }
    if (rule->role != WLY_AS_NOTHING) {
        out[count] = record;
        out[count++].event = find_event(scope, MADE_RECORD, outcome->name_path);
    }
    if (rule->holds.from) {
        out[count] = record;
        derive(scope, MADE_HELD, outcome->held, &out[count], words + 3 * count);
        count++;
    }
    if (rule->child.id) {
        out[count] = record;
        derive(scope, MADE_CHILD, (uint64_t[3]){outcome->child}, &out[count], words + 3 * count);
        count++;
    }
    return count;
}

static void commit(const struct wly_scope *scope, const struct outcome *outcome)
{
    for (size_t i = 0; i < outcome->change_count; i++) {
        const struct change *change = &outcome->changes[i];
        if (change->value) {
            wly_map_put(&scope->rules->memory, change->path, change->key, change->value);
        } else {
            wly_map_remove(&scope->rules->memory, change->path, change->key);
        }
    }
    if (scope->new_counter) {
        ++*scope->new_counter;
    }
    scope->rule->applied++;
}

size_t wly_rules_apply(struct wly_rules *rules, const struct whylate_record *record,
                       struct whylate_record *out, uint64_t *words)
{
    struct wly_binding *binding = WLY_AT(&rules->bindings, record->event);
    if (!binding->is_known) {
        bind(rules, binding, record->event);
    }
    const struct whylate_event *event = rules->catalog->events.items[record->event];
    for (size_t i = 0; i < binding->rules.count; i++) {
        struct wly_scope scope = {
            rules, binding->rules.items[i], record, event, binding->fields, record->id, NULL};
        struct outcome outcome;
        if (gather(&scope, &outcome)) {
            size_t count = emit(&scope, &outcome, out, words);
            commit(&scope, &outcome);
            return count;
        }
    }
    rules->unmatched += binding->rules.count > 0;
    *out = *record;
    if (rules->others == WLY_AS_NOTE && !binding->is_exempt) {
        if (!binding->as_note) {
            struct whylate_event note = *event;
            take_role(&note, WLY_AS_NOTE);
            binding->as_note = wly_catalog_event(rules->catalog, &note);
        }
        out->event = binding->as_note;
    }
    return rules->others != WLY_AS_NOTHING || binding->is_exempt;
}

static char *explain_no_event(const struct wly_rules *rules, const struct wly_rule *rule)
{
    const struct wly_catalog *catalog = rules->catalog;
    const char **names = wly_allocate(catalog->events.count, sizeof *names);
    bool is_shadowed = false;
    for (size_t i = 0; i < catalog->events.count; i++) {
        names[i] = catalog->events.items[i]->name;
        is_shadowed |= i < rules->bindings.count && rules->bindings.items[i].is_known &&
                       names_event(rule, names[i]);
    }
    const char *wanted = wly_yaml_at(rule->events, 0)->text;
    const char *nearest = wly_nearest_name(wanted, names, catalog->events.count);
    free(names);
    if (is_shadowed) {
        return wly_copy_text("an earlier rule takes all of its records; put it first");
    }
    return nearest ? wly_format_text("no record is a \"%s\"; did you mean \"%s\"?", wanted, nearest)
                   : wly_format_text("no record is a \"%s\"; `info --rules none` lists the events",
                                     wanted);
}

static char *explain_disuse(const struct wly_rules *rules, const struct wly_rule *rule)
{
    if (!rule->matched) {
        return explain_no_event(rules, rule);
    }
    if (!rule->lacked) {
        return wly_copy_text("its `when` never holds");
    }
    return wly_format_text(
        rule->lacked->kind == WLY_TERM_FIELD
            ? "its event has no field \"%s\"; `info --rules none` lists the fields"
            : "it finds nothing remembered in \"%s\"; check the keys",
        rule->lacked->text);
}

uint64_t wly_rules_finish(struct wly_rules *rules)
{
    for (size_t i = 0; rules->is_users && i < rules->rules.count; i++) {
        const struct wly_rule *rule = &rules->rules.items[i];
        if (!rule->applied) {
            char *reason = explain_disuse(rules, rule);
            char *warning = wly_format_text("%s:%u: this rule never applies: %s", rule->node->path,
                                            rule->node->line, reason);
            wly_catalog_warn(rules->catalog, warning);
            free(warning);
            free(reason);
        }
    }
    return rules->unmatched;
}

void wly_rules_restart(struct wly_rules *rules)
{
    wly_map_free(&rules->memory);
    rules->unmatched = 0;
}
