/* The rules that switch events and choose ids, as they lie in a recorder's area.
 *
 * The program and `whylate switch` both change them: under a lock, the new rules go into the unused
 * one of two slots, `generation` then points at it, and every event's gate and facts are set again.
 * Stamps take no lock. One that spans two changes may see a mix of rules, but stays within bounds.
 */
#ifndef WLY_FORMAT_NARROWING_H
#define WLY_FORMAT_NARROWING_H

#include <stdbool.h>

#include <whylate/event.h>

#include "format/ring.h"

#define WLY_MAX_ENTITY_RANGES 128
#define WLY_NARROWING_TEXT_BYTES 2048

/* All zero records everything. */
struct wly_narrowing {
    char events[WLY_NARROWING_TEXT_BYTES];
    char entities[WLY_NARROWING_TEXT_BYTES]; /* as it was given */
    uint64_t one_in;                         /* 0 and 1 take every id */
    uint64_t greatest_hash;                  /* with `one_in`: of an id that is taken */
    char entity_field[64];
    uint32_t range_count;
    struct {
        uint64_t first, last;
    } ranges[WLY_MAX_ENTITY_RANGES];
};

enum wly_entity_source {
    WLY_ENTITY_IN_ID = WHYLATE_MAX_FIELDS,
    WLY_ENTITY_ABSENT
};

/* What a stamp must know of its event in order to choose. It is loaded and stored as one word. */
union wly_event_facts {
    struct {
        uint64_t kind : 4;
        uint64_t entity : 6; /* a field's index, or a wly_entity_source */
        uint64_t space : 27; /* see wly_space_hash() */
        uint64_t child_space : 27;
    };
    uint64_t word;
};

struct wly_switchboard {
    uint64_t generation;
    uint64_t salt; /* keeps apart what recorders of one process remember of ids */
    uint32_t is_locked;
    uint32_t is_set_from_outside; /* so processes that join the capture later take these rules */
    struct wly_narrowing slots[2];
};
_Static_assert(sizeof(struct wly_switchboard) <= sizeof((struct wly_area *)0)->selection,
               "the rules must fit in the area");

static inline struct wly_switchboard *wly_switchboard_of(struct wly_area *area)
{
    return (struct wly_switchboard *)area->selection;
}

static inline const struct wly_narrowing *wly_narrowing_in_force(struct wly_area *area)
{
    const struct wly_switchboard *board = wly_switchboard_of(area);
    return &board->slots[__atomic_load_n(&board->generation, __ATOMIC_ACQUIRE) % 2];
}

#define WLY_NARROWING_SETTINGS 3

extern const struct wly_narrowing_setting {
    const char *name, *variable;
} wly_narrowing_settings[WLY_NARROWING_SETTINGS];

/* `setting` is "events", "entities" or "one-in". Returns NULL, or what to write instead. */
const char *wly_narrowing_set(struct wly_narrowing *rules, const char *setting, const char *value);

/* A copy that is safe to use even if the area is damaged. */
void wly_narrowing_copy(struct wly_narrowing *copy, struct wly_area *area);

/* Puts rules in force, and says so in a property of the capture. */
void wly_narrowing_publish(struct wly_area *area, const struct wly_narrowing *rules);

/* Sets the gate and facts of a new event. It takes no lock and makes no system call. */
void wly_narrowing_apply(struct wly_area *area, uint32_t number, const struct whylate_event *event);

uint32_t wly_space_hash(const char *space);

#endif
