/* What each thread was doing, as far back as hops that are still open may need it.
 *
 * A thread's time is kept twice: its scheduler states, from the kernel's switch records, and its
 * spells, the stretches that it spent inside some message's hop. Both carry running totals, so that
 * a hop's causes come from two look-ups, however many messages were ahead of it.
 */
#ifndef WLY_ANALYSIS_TIMELINE_H
#define WLY_ANALYSIS_TIMELINE_H

#include "analysis/vocabulary.h"

/* Running, preempted and blocked; in enum whylate_cause and enum whylate_thread_state alike. */
#define WLY_KNOWN_STATES 3

struct wly_switch {
    uint64_t time_ns;
    uint64_t state_ns[WLY_KNOWN_STATES]; /* totals up to here, as are the next two */
    uint32_t migrations, page_faults;
    uint32_t state;
    int32_t cpu;
    const char *other;
};

struct wly_spell {
    uint64_t start_ns, end_ns;
    uint64_t total_ns;                   /* of all spells up to and with this one */
    uint64_t state_ns[WLY_KNOWN_STATES]; /* likewise */
    uint64_t message_id, journey;
    uint64_t last_switch; /* where a search for its states begins */
    uint32_t from_stage, to_stage;
    uint32_t culprit_distance; /* back to the spell that started its backlog */
    uint32_t cause;            /* declared, or WLY_NO_CAUSE */
};

/* The latest items of an endless series. `capacity` is a power of two. */
#define WLY_HISTORY(type)                 \
    struct {                              \
        __typeof__(type) *items;          \
        uint64_t count, oldest, capacity; \
    }

struct wly_schedule {
    WLY_HISTORY(struct wly_switch) switches;
};

struct wly_timeline {
    bool is_thread;
    WLY_HISTORY(struct wly_spell) spells;
    struct wly_schedule *schedule; /* NULL without a tid */
    uint64_t open_steps;           /* its records in journeys that have not been handed on */
    uint64_t free_ns;              /* the end of its last spell */
    uint64_t wait_ns;              /* of the message that it is serving */
};

struct wly_timelines {
    const struct wly_vocabulary *vocabulary;
    WLY_ARRAY(struct wly_timeline) by_stream;
    WLY_ARRAY(struct wly_schedule *) schedules;
    struct wly_map schedule_by_tid;
    struct wly_names other_tasks;
    uint64_t open_steps;
    uint64_t states_unknown_until_ns;
};

/* Takes in the streams that the reader has met since. Call it for each batch. */
void wly_timelines_update(struct wly_timelines *timelines);
void wly_timelines_free(struct wly_timelines *timelines);

void wly_timelines_switch(struct wly_timelines *timelines, const struct whylate_record *record);

/* Switch records were lost, so no thread's state is known until its next one after that. */
void wly_timelines_forget_states(struct wly_timelines *timelines, uint64_t time_ns,
                                 uint64_t until_ns);

struct wly_ended_hop {
    uint64_t start_ns, end_ns;
    uint64_t message_id, journey;
    uint32_t from_stage, to_stage, cause;
};

/* No journey that is still to be handed on began before `open_since_ns`. */
void wly_timeline_add_spell(struct wly_timeline *timeline, const struct wly_ended_hop *hop,
                            uint64_t open_since_ns);

static inline bool wly_timeline_has_switches(const struct wly_timeline *timeline)
{
    return timeline->schedule && timeline->schedule->switches.count;
}

/* The part of a hop from `start_ns` to `end_ns`. `spell` is the count of the thread's spells just
 * before the hop ended. */
struct wly_stretch {
    uint32_t stream;
    uint64_t spell, journey;
    uint64_t start_ns, end_ns;
    uint64_t free_ns; /* the end of the last of those spells */
};

/* Adds the stretch's time to `cause_ns`, which has a place for each cause up to queued.
 * `evidence` may be NULL. */
void wly_timelines_attribute(const struct wly_timelines *timelines,
                             const struct wly_stretch *stretch, uint64_t *cause_ns,
                             struct whylate_evidence *evidence);

#endif
