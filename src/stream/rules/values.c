/* The values that rules name, for one record. */
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/units.h"
#include "stream/rules/rule.h"

/* Ids that nobody reads, or that must not meet the input's own, count from here. */
#define FIRST_HIDDEN_ID 10000000000000000000U
#define SPELLING_BYTES 128

uint64_t wly_rules_path(struct wly_rules *rules, uint64_t path, uint64_t word)
{
    uint64_t longer = wly_map_get(&rules->paths, path, word);
    if (!longer) {
        longer = rules->paths.count + 1;
        wly_map_put(&rules->paths, path, word, longer);
    }
    return longer;
}

/* A field's text, or NULL if it is a whole number that is not negative. */
static const char *read_field(const struct wly_scope *scope, int index, uint64_t *number,
                              char *buffer)
{
    const struct whylate_field *field = &scope->event->fields[index];
    *number = scope->record->values[index];
    if (field->type == WHYLATE_TYPE_TEXT) {
        return whylate_record_text(scope->record, index);
    }
    size_t length;
    const char *label = field->type == WHYLATE_TYPE_ENUM
                            ? whylate_field_label(field, (int64_t)*number, &length)
                            : NULL;
    if (label) {
        snprintf(buffer, SPELLING_BYTES, "%.*s", (int)length, label);
        return buffer;
    }
    if (field->type == WHYLATE_TYPE_F64) {
        double real = whylate_record_f64(scope->record, index);
        if (real >= 0 && real < 0x1p64 && real == floor(real)) {
            *number = (uint64_t)real;
            return NULL;
        }
        snprintf(buffer, SPELLING_BYTES, "%.15g", real);
        if (strtod(buffer, NULL) != real) {
            snprintf(buffer, SPELLING_BYTES, "%.17g", real);
        }
        return buffer;
    }
    if (field->type != WHYLATE_TYPE_U64 && (int64_t)*number < 0) {
        snprintf(buffer, SPELLING_BYTES, "%" PRId64, (int64_t)*number);
        return buffer;
    }
    return NULL;
}

/* The number is taken for good only if the rule applies. */
static uint64_t new_id(struct wly_scope *scope)
{
    struct wly_rules *rules = scope->rules;
    const struct wly_term *id = scope->rule->id;
    bool is_shown =
        id && id->kind == WLY_TERM_NEW && !scope->rule->parent.id && !rules->has_given_ids;
    scope->new_counter = is_shown ? &rules->new_ids[0] : &rules->new_ids[1];
    return *scope->new_counter + (is_shown ? 1 : FIRST_HIDDEN_ID);
}

static bool look_up(struct wly_scope *scope, const struct wly_term *term, uint64_t *number)
{
    uint64_t path;
    uint64_t key;
    if (!wly_term_slot(scope, term, &path, &key)) {
        return false;
    }
    *number = wly_map_get(&scope->rules->memory, path, key) ^ WLY_MEMORY_MASK;
    if (*number == WLY_MEMORY_MASK) {
        scope->rule->lacked = term;
    }
    return *number != WLY_MEMORY_MASK;
}

/* Gives `*text`, or else sets it to NULL and gives `*number`. This spares a name for each text that
 * is only compared or spelt. */
static bool evaluate(struct wly_scope *scope, const struct wly_term *term, uint64_t *number,
                     const char **text, char *buffer)
{
    const struct whylate_record *record = scope->record;
    const struct whylate_stream_info *stream =
        &scope->rules->catalog->streams.items[record->stream]->info;
    *text = NULL;
    switch (term->kind) {
    case WLY_TERM_FIELD:
        if (scope->fields[term->number] < 0) {
            scope->rule->lacked = term;
            return false;
        }
        *text = read_field(scope, scope->fields[term->number], number, buffer);
        break;
    case WLY_TERM_LOOK_UP:
        return look_up(scope, term, number);
    case WLY_TERM_ID:
        *number = scope->id;
        break;
    case WLY_TERM_NEW:
        *number = new_id(scope);
        break;
    case WLY_TERM_TIME:
        *number = record->time_ns;
        break;
    case WLY_TERM_STREAM:
        *number = record->stream;
        break;
    case WLY_TERM_PID:
        *number = (uint64_t)stream->pid;
        break;
    case WLY_TERM_TID:
        *number = (uint64_t)stream->tid;
        break;
    case WLY_TERM_EVENT:
        *text = scope->event->name;
        break;
    case WLY_TERM_ROLE:
        *text = stream->role;
        break;
    case WLY_TERM_PROCESS:
        *text = stream->process;
        break;
    case WLY_TERM_HOST:
        *text = stream->host;
        break;
    case WLY_TERM_TEXT:
        *text = term->text;
        break;
    default:
        *number = term->number;
    }
    return true;
}

static const char *evaluate_as_text(struct wly_scope *scope, const struct wly_term *term,
                                    char *buffer)
{
    uint64_t number = 0;
    const char *text;
    if (!evaluate(scope, term, &number, &text, buffer)) {
        return NULL;
    }
    return text ? text : whylate_reader_id_text(scope->rules->reader, number, buffer);
}

bool wly_term_spell(struct wly_scope *scope, const struct wly_term *term, const char *separator,
                    char *text, size_t capacity)
{
    size_t used = 0;
    for (size_t i = 0; i < term->parts.count && used < capacity; i++) {
        char buffer[SPELLING_BYTES];
        const char *part = evaluate_as_text(scope, term->parts.items[i], buffer);
        if (!part) {
            return false;
        }
        used += (size_t)snprintf(text + used, capacity - used, "%s%s", i ? separator : "", part);
    }
    /* Text that was cut could make two ids one. */
    return used < capacity;
}

bool wly_term_value(struct wly_scope *scope, const struct wly_term *term, uint64_t *value)
{
    char buffer[WLY_MAX_RULE_TEXT_BYTES];
    const char *text = buffer;
    bool exists = term->kind == WLY_TERM_LIST
                      ? wly_term_spell(scope, term, "/", buffer, sizeof buffer)
                      : evaluate(scope, term, value, &text, buffer);
    if (exists && text) {
        *value = wly_catalog_named_id(scope->rules->catalog, text);
    }
    return exists;
}

bool wly_relative_id(struct wly_scope *scope, const struct wly_relative *relative, uint64_t *id)
{
    if (!relative->id || !relative->is_hashed) {
        return !relative->id || wly_term_value(scope, relative->id, id);
    }
    char buffer[WLY_MAX_RULE_TEXT_BYTES];
    const char *text = buffer;
    if (relative->id->kind != WLY_TERM_LIST) {
        text = evaluate_as_text(scope, relative->id, buffer);
    } else if (!wly_term_spell(scope, relative->id, "/", buffer, sizeof buffer)) {
        text = NULL;
    }
    /* Without its top bit, it is neither a hidden id nor one that stands for a name. */
    *id = text ? wly_mix_text(0, text) & INT64_MAX : 0;
    return text != NULL;
}

bool wly_term_slot(struct wly_scope *scope, const struct wly_term *term, uint64_t *path,
                   uint64_t *key)
{
    *path = 0;
    *key = term->number;
    for (size_t i = 0; i < term->parts.count; i++) {
        *path = wly_rules_path(scope->rules, *path, *key);
        if (!wly_term_value(scope, term->parts.items[i], key)) {
            return false;
        }
    }
    return true;
}

bool wly_condition_holds(struct wly_scope *scope, const struct wly_pair *condition)
{
    char buffer[SPELLING_BYTES];
    const char *text = evaluate_as_text(scope, condition->term, buffer);
    for (size_t i = 0; text && i < wly_yaml_length(condition->choices); i++) {
        const char *choice = wly_yaml_at(condition->choices, i)->text;
        uint64_t wanted;
        uint64_t found;
        if (strcmp(choice, text) == 0 || (strpbrk(choice, "*?") && fnmatch(choice, text, 0) == 0) ||
            (wly_parse_u64(choice, &wanted) && wly_parse_u64(text, &found) && wanted == found)) {
            return true;
        }
    }
    return false;
}
