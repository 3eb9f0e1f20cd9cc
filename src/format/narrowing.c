#include "format/narrowing.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "format/area.h"
#include "format/evidence.h"
#include "format/pattern.h"

#define LOCK_TRIES 2000 /* of half a millisecond; after that its holder is taken for dead */

const struct wly_narrowing_setting wly_narrowing_settings[WLY_NARROWING_SETTINGS] = {
    {"events", "WHYLATE_EVENTS"}, {"entities", "WHYLATE_ENTITIES"}, {"one-in", "WHYLATE_ONE_IN"}};

static bool take_number(const char **at, uint64_t *value)
{
    *at += strspn(*at, " ");
    const char *start = *at;
    for (*value = 0; **at >= '0' && **at <= '9'; ++*at) {
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, **at - '0', value)) {
            return false;
        }
    }
    bool has_digits = *at > start;
    *at += strspn(*at, " ");
    return has_digits;
}

static bool parse_entities(struct wly_narrowing *rules, const char *text)
{
    const char *at = text + strspn(text, " ");
    size_t length = strcspn(at, " =");
    memset(rules->entity_field, 0, sizeof rules->entity_field);
    rules->range_count = 0;
    if (!*at) {
        return true;
    }
    if (length == 0 || length >= sizeof rules->entity_field) {
        return false;
    }
    memcpy(rules->entity_field, at, length);
    at += length + strspn(at + length, " ");
    for (char separator = '='; *at == separator; separator = ',') {
        at++;
        uint64_t first, last;
        if (rules->range_count == WLY_MAX_ENTITY_RANGES || !take_number(&at, &first)) {
            return false;
        }
        last = first;
        if (*at == '-') {
            at++;
            if (!take_number(&at, &last) || last < first) {
                return false;
            }
        }
        rules->ranges[rules->range_count].first = first;
        rules->ranges[rules->range_count++].last = last;
    }
    return !*at && rules->range_count > 0;
}

const char *wly_narrowing_set(struct wly_narrowing *rules, const char *setting, const char *value)
{
    size_t length = strlen(value);
    if (length >= WLY_NARROWING_TEXT_BYTES) {
        return "write it in at most 2,047 bytes";
    }
    if (strcmp(setting, "events") == 0) {
        memcpy(rules->events, value, length + 1);
        return NULL;
    }
    if (strcmp(setting, "entities") == 0) {
        if (!parse_entities(rules, value)) {
            parse_entities(rules, rules->entities);
            return "write a field and up to 128 numbers or ranges, such as ue=3,10-19 or id=217";
        }
        memcpy(rules->entities, value, length + 1);
        return NULL;
    }
    uint64_t one_in = 1;
    if (strcmp(setting, "one-in") != 0 ||
        (*value && (!take_number(&value, &one_in) || *value || one_in == 0))) {
        return "write a whole number from 1, such as 100";
    }
    rules->one_in = one_in;
    rules->greatest_hash = UINT64_MAX / one_in;
    return NULL;
}

void wly_narrowing_copy(struct wly_narrowing *copy, struct wly_area *area)
{
    *copy = *wly_narrowing_in_force(area);
    copy->events[sizeof copy->events - 1] = '\0';
    copy->entities[sizeof copy->entities - 1] = '\0';
    if (!parse_entities(copy, copy->entities)) {
        wly_narrowing_set(copy, "entities", "");
    }
}

uint32_t wly_space_hash(const char *space)
{
    uint32_t hash = 0;
    for (; space && *space; space++) {
        hash = (hash + (unsigned char)*space) * 0x9E3779B1U;
        hash ^= hash >> 15;
    }
    return hash >> 5;
}

/* Journeys fall apart without their links, so those stay on unless a pattern leaves them out. */
static bool is_switched_on(const struct wly_narrowing *rules, const struct whylate_event *event)
{
    if (event->kind != WHYLATE_KIND_LINK && event->kind != WHYLATE_KIND_RANGE_HELD &&
        event->kind != WHYLATE_KIND_RANGE_CARRIED) {
        return wly_patterns_match(rules->events, event->name);
    }
    bool is_on = true, is_by_default = false;
    struct wly_glob glob;
    for (const char *patterns = rules->events; wly_patterns_next(&patterns, &glob);) {
        /* "!*" leaves links out only while nothing is switched on again behind it. */
        bool is_everything = glob.length == 1 && glob.text[0] == '*';
        if (wly_glob_matches(&glob, event->name)) {
            is_on = !glob.leaves_out;
            is_by_default = is_everything;
        } else if (!glob.leaves_out && is_by_default) {
            is_on = true;
        }
    }
    return is_on;
}

static unsigned entity_source(const struct wly_narrowing *rules, const struct whylate_event *event)
{
    for (unsigned i = 0; rules->range_count && i < event->field_count; i++) {
        enum whylate_type type = event->fields[i].type;
        if (strcmp(event->fields[i].name, rules->entity_field) == 0 && type != WHYLATE_TYPE_F64 &&
            type != WHYLATE_TYPE_TEXT) {
            return i;
        }
    }
    bool is_activity = event->space && strcmp(event->space, WLY_ACTIVITY_SPACE) == 0;
    return strcmp(rules->entity_field, "id") == 0 && !is_activity ? WLY_ENTITY_IN_ID
                                                                  : WLY_ENTITY_ABSENT;
}

static void apply(struct wly_area *area, const struct wly_narrowing *rules, uint32_t number,
                  const struct whylate_event *event)
{
    union wly_event_facts facts = {.kind = event->kind,
                                   .entity = entity_source(rules, event),
                                   .space = wly_space_hash(event->space),
                                   .child_space = wly_space_hash(event->child_space)};
    uint64_t *place = wly_area_facts(area, number);
    if (place) {
        __atomic_store_n(place, facts.word, __ATOMIC_RELAXED);
    }

    bool is_narrowed = event->kind == WHYLATE_KIND_NOTE ? facts.entity != WLY_ENTITY_ABSENT
                                                        : rules->range_count || rules->one_in > 1;
    uint8_t ruled = is_switched_on(rules, event) ? WHYLATE_GATE_ON : 0;
    ruled |= is_narrowed ? WHYLATE_GATE_FILTERED : 0;
    /* The other bits are the program's, which may be setting one now. */
    const uint8_t kept = WHYLATE_GATE_SLOW | WHYLATE_GATE_UNDEFINED;
    uint8_t gate = __atomic_load_n(&area->gates[number], __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&area->gates[number], &gate, (gate & kept) | ruled, true,
                                        __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) {
    }
}

/* The definition is published before the generation is read, and a change stores the generation
 * before it looks for definitions. So either the change sees the event, or this sees the change. */
void wly_narrowing_apply(struct wly_area *area, uint32_t number, const struct whylate_event *event)
{
    struct wly_switchboard *board = wly_switchboard_of(area);
    uint64_t generation;
    do {
        generation = __atomic_load_n(&board->generation, __ATOMIC_SEQ_CST);
        apply(area, &board->slots[generation % 2], number, event);
    } while (generation != __atomic_load_n(&board->generation, __ATOMIC_SEQ_CST));
}

/* The last value of a property is the one that is kept, so each change gets a key of its own. */
static void leave_note(struct wly_area *area, const struct wly_narrowing *rules,
                       uint64_t generation)
{
    char key[64], value[2 * WLY_NARROWING_TEXT_BYTES + 80];
    snprintf(key, sizeof key, generation > 100 ? "switched.later" : "switched.%" PRIu64,
             generation);
    snprintf(value, sizeof value, "events %s; entities %s; one id in %" PRIu64,
             *rules->events ? rules->events : "*", *rules->entities ? rules->entities : "all",
             rules->one_in ? rules->one_in : 1);
    /* A program that switches in a loop must not fill the area with these. */
    if (generation <= 101) {
        wly_area_define(area,
                        &(struct wly_definition){.type = WLY_DEFINES_PROPERTY,
                                                 .key = key,
                                                 .value = generation > 100 ? "not listed" : value},
                        false);
    }
}

void wly_narrowing_publish(struct wly_area *area, const struct wly_narrowing *rules)
{
    struct wly_switchboard *board = wly_switchboard_of(area);
    for (int i = 0; i < LOCK_TRIES && __atomic_exchange_n(&board->is_locked, 1, __ATOMIC_ACQUIRE);
         i++) {
        nanosleep(&(struct timespec){.tv_nsec = 500000}, NULL);
    }
    uint64_t generation = __atomic_load_n(&board->generation, __ATOMIC_RELAXED) + 1;
    board->slots[generation % 2] = *rules;
    __atomic_store_n(&board->generation, generation, __ATOMIC_SEQ_CST);

    uint32_t count = __atomic_load_n(&area->definition_count, __ATOMIC_SEQ_CST);
    for (uint32_t number = 0; number < count && number < WLY_MAX_DEFINITIONS; number++) {
        struct wly_definition definition;
        struct whylate_field fields[WHYLATE_MAX_FIELDS];
        if (wly_area_facts(area, number) && wly_area_event(area, number, &definition, fields)) {
            apply(area, rules, number, &definition.event);
        }
    }
    leave_note(area, rules, generation);
    __atomic_store_n(&board->is_locked, 0, __ATOMIC_RELEASE);
}
