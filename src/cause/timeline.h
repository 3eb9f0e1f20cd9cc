/* What each thread was doing.
 *
 * A thread's time is kept twice: its scheduler states, from the kernel's switch records, and its
 * spells, the stretches that it spent inside some message's hop. Both carry running totals, so that
 * a hop's causes come from two look-ups, however many messages were ahead of it. Of the
 * past, only the items at the times of open journeys' stages are kept, so the totals stay exact.
 */
#ifndef WLY_CAUSE_TIMELINE_H
#define WLY_CAUSE_TIMELINE_H

#include <whylate/explain.h>

#include "base/names.h"

#include "cause/evidence.h"
#include "cause/pauses.h"
#include "cause/uncounted.h"

#define WLY_ACTIVITY UINT32_MAX   /* in place of a journey */
#define WLY_UNDECLARED UINT32_MAX /* in place of a cause */

/* The states that have running totals. */
enum wly_slot {
    WLY_SLOT_RUNNING = WHYLATE_STATE_RUNNING,
    WLY_SLOT_PREEMPTED = WHYLATE_STATE_PREEMPTED,
    WLY_SLOT_BLOCKED = WHYLATE_STATE_BLOCKED,
    WLY_SLOT_THROTTLED,
    WLY_SLOT_IDLE, /* blocked, where a snapshot shows that it waited for input */
    WLY_KNOWN_STATES
};

struct wly_switch {
    uint64_t time_ns;
    uint64_t state_ns[WLY_KNOWN_STATES]; /* totals up to here, as are the next two */
    uint32_t migrations, page_faults;
    uint16_t state; /* a slot, or WLY_KNOWN_STATES if it is unknown */
    bool polls;     /* its latest idle wait was for any of several inputs */
    int32_t cpu;
    const char *other;
};

struct wly_spell {
    uint64_t start_ns, end_ns;
    uint64_t total_ns; /* of all spells up to and with this one */
    uint64_t number;   /* among its thread's, from 0 */
    uint64_t message_id, born_ns;
    uint32_t journey;          /* WLY_ACTIVITY for an activity */
    uint32_t culprit_distance; /* back to the spell that started its backlog, if one did */
    uint16_t from_event, to_event;
    bool is_bounded;    /* its message had the thread's previous stamp too */
    bool was_overtaken; /* see overtaking.h */
    uint32_t cause;     /* declared, or WLY_UNDECLARED */
    /* Only on a thread with switches. */
    uint64_t state_ns[WLY_KNOWN_STATES]; /* totals, like `total_ns` */
    uint64_t switches;                   /* how many the thread had had */
};

struct wly_schedule {
    WLY_ARRAY(struct wly_switch) switches;
    uint64_t count;      /* forgotten ones included */
    size_t sparse_count; /* the leading ones, between which some are forgotten */
    struct wly_thread_pauses pauses;
};

struct wly_stall {
    uint64_t until_ns, ns;
};

struct wly_timeline {
    bool is_thread;
    WLY_ARRAY(struct wly_spell) spells;
    struct wly_schedule *schedule; /* NULL without a tid */
    uint64_t spell_count;          /* forgotten ones included */
    uint64_t free_ns;              /* the end of its last spell */
    uint64_t wait_ns;              /* of the message that it is serving */
    uint64_t culprit_start_ns;
    uint64_t culprit_ns; /* the length of the spell that started its backlog; 0 in a pile-up */
    uint64_t culprit_wait_ns, least_wait_ns, victim_done_ns;
    bool serves_victim;
    uint32_t culprit_journey;
    uint64_t stamped_ns, begun_ns; /* its last stage, and the last that began a message */
    uint64_t youngest_ns;          /* the latest beginning of a message that it has stamped */
    WLY_ARRAY(struct wly_stall) stalls;
    WLY_ARRAY(uint32_t) activities; /* the events that began those that are open */
    uint64_t activity_ns;           /* when the innermost became that */
};

struct wly_timelines {
    const struct whylate_reader *reader;
    WLY_ARRAY(struct wly_timeline) by_stream;
    WLY_ARRAY(struct wly_schedule *) schedules;
    struct wly_map schedule_by_tid;
    struct wly_names *other_tasks; /* the caller's, since kept journeys point into it */
    uint64_t states_unknown_until_ns;
    struct wly_notes notes;
    struct wly_uncounted uncounted;
};

/* Takes in the streams that the reader has met since. Call it for each batch. */
void wly_timelines_update(struct wly_timelines *timelines);
void wly_timelines_free(struct wly_timelines *timelines);

void wly_timelines_switch(struct wly_timelines *timelines, const struct whylate_record *record);

/* Takes evidence and activities, and passes over other notes. */
void wly_timelines_note(struct wly_timelines *timelines, const struct whylate_record *record);

/* Switch records were lost, so no thread's state is known until its next one after that. */
void wly_timelines_forget_states(struct wly_timelines *timelines, uint64_t time_ns,
                                 uint64_t until_ns);

struct wly_ended_hop {
    uint64_t start_ns, end_ns;
    uint64_t message_id, born_ns;
    uint32_t journey, from_event, to_event, cause;
};

/* The earliest time at which a backlog began that a hop from `since_ns` on may wait in. */
uint64_t wly_timeline_backlog_start(const struct wly_timeline *timeline, uint64_t since_ns);

/* Forgets what lies before `since_ns`, except around `times_ns`, which ascend. */
void wly_timelines_forget(struct wly_timelines *timelines, uint64_t since_ns,
                          const uint64_t *times_ns, size_t time_count);

static inline bool wly_timeline_has_switches(const struct wly_timeline *timeline)
{
    return timeline->schedule && timeline->schedule->switches.count;
}

static inline bool wly_timeline_has_paused(const struct wly_timeline *timeline, uint64_t since_ns)
{
    size_t count = timeline->schedule ? timeline->schedule->pauses.all.count : 0;
    return count && timeline->schedule->pauses.all.items[count - 1].until_ns > since_ns;
}

/* The part of a hop from `start_ns` to `end_ns`. `spell` is the count of the thread's spells just
 * before the hop ended. */
struct wly_stretch {
    uint32_t stream;
    uint32_t journey;
    uint64_t spell;
    uint64_t start_ns, end_ns;
    uint64_t free_ns;    /* the end of the last of those spells */
    bool is_handed_over; /* it began on another stream */
};

/* Adds the stretch's time to `cause_ns`, which has a place for each cause up to the recorder.
 * `evidence` may be NULL. */
void wly_timelines_attribute(const struct wly_timelines *timelines,
                             const struct wly_stretch *stretch, uint64_t *cause_ns,
                             struct whylate_evidence *evidence);

#endif
