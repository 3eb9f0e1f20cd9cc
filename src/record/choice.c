/* An id's own choice is a function of its value, so every process agrees on it. Where a link or an
 * entity's field says otherwise, the process remembers that as a mark. Marks are kept in a table of
 * fixed size, in which the newest push out the oldest. */
#include "record/choice.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <whylate/switch.h>

#include "format/area.h"
#include "format/narrowing.h"
#include "format/variables.h"
#include "record/host.h"

#define MARK_LINES 8192U
#define MARKS_IN_LINE 7U
#define HELD_RANGES 1024U
#define NEAR_PROCESSES 8U

/* In the low bits of a word whose other bits are the id's hash. */
enum mark {
    MARK_NONE,
    MARK_OF_ENTITY, /* one of its records named a chosen entity */
    MARK_LINKED_OUT,
    MARK_LINKED_IN,
    MARK_BITS = 3
};

static struct mark_line {
    alignas(64) uint64_t next;
    uint64_t marks[MARKS_IN_LINE];
} mark_lines[MARK_LINES];
static bool has_marks;

/* The latest byte ranges that chosen ids hold. */
static struct held_range {
    uint64_t channel, lo, hi;
} held_ranges[HELD_RANGES];
static uint64_t held_count;

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)

/* SplitMix64's, and part of the interface: processes of different builds must choose alike. */
static inline uint64_t mix(uint64_t value)
{
    value += 0x9E3779B97F4A7C15U;
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9U;
    value = (value ^ value >> 27) * 0x94D049BB133111EBU;
    return value ^ value >> 31;
}

static inline uint64_t key_of(struct wly_area *area, uint64_t space, uint64_t id)
{
    return mix(id ^ (space << 32 ^ wly_switchboard_of(area)->salt) * 0xD6E8FEB86659FD93U) &
           ~(uint64_t)MARK_BITS;
}

static struct mark_line *line_of(uint64_t key)
{
    return &mark_lines[(key >> 32) % MARK_LINES];
}

static inline uint64_t *find_mark(uint64_t key)
{
    struct mark_line *line = line_of(key);
    uint64_t used = LOAD(line->next);
    for (unsigned i = 0; i < MARKS_IN_LINE && i < used; i++) {
        if ((LOAD(line->marks[i]) & ~(uint64_t)MARK_BITS) == key) {
            return &line->marks[i];
        }
    }
    return NULL;
}

static inline enum mark mark_of(uint64_t key)
{
    const uint64_t *found = find_mark(key);
    uint64_t word = found ? LOAD(*found) : 0;
    return (word & ~(uint64_t)MARK_BITS) == key ? (enum mark)(word & MARK_BITS) : MARK_NONE;
}

static void set_mark(uint64_t key, enum mark mark)
{
    struct mark_line *line = line_of(key);
    uint64_t *place = find_mark(key);
    if (!LOAD(has_marks)) {
        STORE(has_marks, true);
    }
    if (!place) {
        place = &line->marks[__atomic_fetch_add(&line->next, 1, __ATOMIC_RELAXED) % MARKS_IN_LINE];
    }
    STORE(*place, key | mark);
}

static inline bool is_sampled(const struct wly_narrowing *rules, uint64_t id)
{
    return rules->one_in <= 1 || mix(id) <= rules->greatest_hash;
}

static bool is_entity(const struct wly_narrowing *rules, uint64_t value)
{
    for (uint32_t i = 0; i < rules->range_count && i < WLY_MAX_ENTITY_RANGES; i++) {
        if (value >= rules->ranges[i].first && value <= rules->ranges[i].last) {
            return true;
        }
    }
    return false;
}

/* For an id of which nothing is remembered. */
static inline bool is_chosen_unmarked(const struct wly_narrowing *rules, uint64_t id)
{
    bool names_ids = memcmp(rules->entity_field, "id", sizeof "id") == 0;
    return is_sampled(rules, id) && (!rules->range_count || (names_ids && is_entity(rules, id)));
}

static inline bool is_chosen(const struct wly_narrowing *rules, uint64_t key, uint64_t id)
{
    enum mark mark = mark_of(key);
    if (mark == MARK_NONE || (mark == MARK_OF_ENTITY && !is_sampled(rules, id))) {
        return is_chosen_unmarked(rules, id);
    }
    return mark != MARK_LINKED_OUT;
}

/* A record that names its entity decides for the id's later records that do not. */
static bool is_chosen_by_entity(const struct wly_narrowing *rules, uint64_t key, uint64_t id,
                                uint64_t entity)
{
    enum mark mark = mark_of(key);
    bool is_linked = mark >= MARK_LINKED_OUT;
    bool chosen =
        is_entity(rules, entity) &&
        (rules->one_in <= 1 || (is_linked ? mark == MARK_LINKED_IN : is_sampled(rules, id)));
    if (chosen ? mark == MARK_NONE || mark == MARK_LINKED_OUT : mark == MARK_OF_ENTITY) {
        set_mark(key, chosen ? MARK_OF_ENTITY : MARK_NONE);
    }
    return chosen;
}

/* A child of several parents is chosen if any is, since a chosen journey must stay whole. */
static void pass_on(const struct wly_narrowing *rules, uint64_t key, uint64_t id, bool chosen)
{
    if (chosen) {
        set_mark(key, MARK_LINKED_IN);
    } else if (is_chosen_unmarked(rules, id) && mark_of(key) == MARK_NONE) {
        set_mark(key, MARK_LINKED_OUT);
    }
}

static void hold_range(uint64_t channel, const uint64_t *values)
{
    struct held_range *range =
        &held_ranges[__atomic_fetch_add(&held_count, 1, __ATOMIC_RELAXED) % HELD_RANGES];
    STORE(range->channel, channel);
    STORE(range->lo, values[1]);
    STORE(range->hi, values[2]);
}

static bool carries_held_range(uint64_t channel, const uint64_t *values)
{
    uint64_t count = LOAD(held_count);
    for (uint64_t age = 1; age <= count && age <= HELD_RANGES; age++) {
        const struct held_range *range = &held_ranges[(count - age) % HELD_RANGES];
        if (LOAD(range->channel) == channel && LOAD(range->lo) < values[2] &&
            values[1] < LOAD(range->hi)) {
            return true;
        }
    }
    return false;
}

bool wly_is_record_chosen(const uint8_t *gate, uint32_t event, uint64_t id, const uint64_t *values)
{
    struct wly_area *area = (struct wly_area *)(gate - event - offsetof(struct wly_area, gates));
    const struct wly_narrowing *rules = wly_narrowing_in_force(area);
    const uint64_t *place = wly_area_facts(area, event);
    if (!place) {
        return true;
    }
    union wly_event_facts facts = {.word = LOAD(*place)};
    bool names_entity = facts.entity < WLY_ENTITY_IN_ID && rules->range_count;
    if (facts.kind == WHYLATE_KIND_NOTE) {
        return !rules->range_count || facts.entity == WLY_ENTITY_ABSENT ||
               is_entity(rules, names_entity ? values[facts.entity] : id);
    }
    if (facts.kind == WHYLATE_KIND_STAGE && !names_entity && !LOAD(has_marks)) {
        return is_chosen_unmarked(rules, id);
    }
    uint64_t key = key_of(area, facts.space, id);
    if (facts.kind == WHYLATE_KIND_RANGE_CARRIED) {
        bool carries = carries_held_range(key_of(area, 0, values[0]), values);
        pass_on(rules, key, id, carries);
        return carries;
    }
    bool chosen = names_entity ? is_chosen_by_entity(rules, key, id, values[facts.entity])
                               : is_chosen(rules, key, id);
    if (facts.kind == WHYLATE_KIND_LINK) {
        pass_on(rules, key_of(area, facts.child_space, values[0]), values[0], chosen);
    } else if (facts.kind == WHYLATE_KIND_RANGE_HELD && chosen) {
        hold_range(key_of(area, 0, values[0]), values);
    }
    return chosen;
}

static struct wly_area *area_of(struct whylate_recorder *recorder)
{
    recorder = recorder == &wly_process_recorder ? wly_default_recorder() : recorder;
    return recorder ? recorder->area : NULL;
}

static bool is_narrowed(const struct wly_narrowing *rules)
{
    return rules->range_count || rules->one_in > 1;
}

bool whylate_is_chosen(struct whylate_recorder *recorder, const char *space, uint64_t id)
{
    struct wly_area *area = area_of(recorder);
    const struct wly_narrowing *rules = area ? wly_narrowing_in_force(area) : NULL;
    return rules &&
           (!is_narrowed(rules) || is_chosen(rules, key_of(area, wly_space_hash(space), id), id));
}

void whylate_choose(struct whylate_recorder *recorder, const char *space, uint64_t id, bool chosen)
{
    struct wly_area *area = area_of(recorder);
    const struct wly_narrowing *rules = area ? wly_narrowing_in_force(area) : NULL;
    if (rules && is_narrowed(rules)) {
        uint64_t key = key_of(area, wly_space_hash(space), id);
        if (chosen || is_chosen(rules, key, id)) {
            set_mark(key, chosen ? MARK_LINKED_IN : MARK_LINKED_OUT);
        }
    }
}

static void put_in_force(struct wly_area *area, const struct wly_narrowing *rules)
{
    /* Fault the tables in now, rather than in stamps. */
    for (size_t i = 0; is_narrowed(rules) && i < MARK_LINES; i += 4096 / sizeof mark_lines[0]) {
        __atomic_fetch_add(&mark_lines[i].next, 0, __ATOMIC_RELAXED);
    }
    wly_narrowing_publish(area, rules);
}

int whylate_switch(struct whylate_recorder *recorder, const char *setting, const char *value)
{
    struct wly_area *area = area_of(recorder);
    struct wly_narrowing rules = {0};
    if (area) {
        wly_narrowing_copy(&rules, area);
    }
    if (wly_narrowing_set(&rules, setting, value ? value : "")) {
        return -EINVAL;
    }
    if (area) {
        put_in_force(area, &rules);
    }
    return 0;
}

/* The first processes of a capture are the likeliest to run still, and then the latest. */
static bool take_switched_rules(struct wly_narrowing *rules, uint32_t own_number, int capture)
{
    bool is_found = false;
    for (uint32_t number = 1; number < own_number && !is_found; number++) {
        if (number > NEAR_PROCESSES && number + NEAR_PROCESSES < own_number) {
            number = own_number - NEAR_PROCESSES;
        }
        struct wly_shared shared;
        if (wly_shared_open_in(&shared, capture, number) == 0) {
            is_found = LOAD(wly_switchboard_of(shared.area)->is_set_from_outside) &&
                       wly_shared_is_alive(&shared);
            if (is_found) {
                wly_narrowing_copy(rules, shared.area);
            }
            wly_shared_close(&shared);
        }
    }
    return is_found;
}

void wly_narrowing_start(struct whylate_recorder *recorder, int capture)
{
    static uint64_t recorders_started;
    struct wly_switchboard *board = wly_switchboard_of(recorder->area);
    board->salt = __atomic_fetch_add(&recorders_started, 1, __ATOMIC_RELAXED);
    struct wly_narrowing rules = {0};
    bool is_switched = take_switched_rules(&rules, recorder->number, capture);
    bool has_rules = is_switched;
    for (size_t i = 0; !is_switched && i < WLY_NARROWING_SETTINGS; i++) {
        const struct wly_narrowing_setting *setting = &wly_narrowing_settings[i];
        const char *value = wly_variable(setting->variable);
        const char *remedy = value ? wly_narrowing_set(&rules, setting->name, value) : NULL;
        if (remedy) {
            wly_report(WLY_TROUBLE_SETTING, "%s=%.80s is not understood, and is ignored; %s",
                       setting->variable, value, remedy);
        }
        has_rules |= value && *value && !remedy;
    }
    if (has_rules) {
        put_in_force(recorder->area, &rules);
        STORE(board->is_set_from_outside, is_switched);
    }
}
