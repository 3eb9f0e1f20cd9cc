/* Adding a spell to a thread's timeline. It is inlined, since nearly every stage ends one. */
#ifndef WLY_CAUSE_SPELLS_H
#define WLY_CAUSE_SPELLS_H

#include "cause/overtaking.h"

void wly_spell_add_states(const struct wly_timeline *timeline, struct wly_spell *spell,
                          const struct wly_spell *previous);

/* Within a backlog the blame passes to a later spell of the same message that is longer. It passes
 * to another's that matters beside both the culprit and the wait, and adds about as much as is left
 * of the culprit's delay. */
static inline bool wly_spell_takes_the_blame(const struct wly_timeline *timeline, uint32_t journey,
                                             uint64_t ns)
{
    if (journey == timeline->culprit_journey) {
        return ns > timeline->culprit_ns;
    }
    return ns > WLY_MAX(timeline->culprit_ns, timeline->wait_ns) / 4 &&
           ns + ns / 2 > WLY_MIN(timeline->culprit_ns, timeline->wait_ns);
}

/* A culprit's victims wait clearly longer than it did, but by no more than it can account for; or
 * less than all since, as the queue drains. A queue may never be empty. The culprit is then past
 * once a message that came after the last victim is none itself. */
static inline void wly_timeline_serve_next(struct wly_timeline *timeline, uint64_t ready_ns)
{
    uint64_t wait_ns = timeline->wait_ns = timeline->free_ns - ready_ns;
    uint64_t before_ns = timeline->culprit_wait_ns;
    timeline->victim_done_ns =
        timeline->serves_victim ? timeline->free_ns : timeline->victim_done_ns;
    timeline->serves_victim = wait_ns > before_ns + before_ns / 2
                                  ? (wait_ns - before_ns) / 4 <= timeline->culprit_ns
                                  : wait_ns < timeline->least_wait_ns;
    timeline->least_wait_ns = WLY_MIN(timeline->least_wait_ns, wait_ns);
    if (ready_ns > timeline->victim_done_ns && !timeline->serves_victim) {
        timeline->culprit_ns = timeline->culprit_journey = 0;
    }
}

WLY_ALWAYS_INLINE void wly_timeline_add_spell(struct wly_timeline *timeline,
                                              const struct wly_ended_hop *hop)
{
    static const struct wly_spell none;
    bool was_overtaken = wly_hop_was_overtaken(timeline, hop);
    struct wly_spell *spell = WLY_APPEND(&timeline->spells);
    const struct wly_spell *previous = timeline->spell_count ? spell - 1 : &none;
    uint64_t start_ns = WLY_MAX(hop->start_ns, timeline->free_ns);
    uint64_t end_ns = WLY_MAX(hop->end_ns, start_ns);
    /* Field by field: clearing it first, as an initializer would, takes longer than all the rest.
     */
    spell->start_ns = start_ns;
    spell->end_ns = end_ns;
    spell->total_ns = previous->total_ns + (end_ns - start_ns);
    spell->number = timeline->spell_count;
    spell->message_id = hop->message_id;
    /* An id that a link began is as old as the message that came with it. */
    spell->born_ns =
        hop->journey == previous->journey ? WLY_MIN(hop->born_ns, previous->born_ns) : hop->born_ns;
    timeline->youngest_ns = WLY_MAX(timeline->youngest_ns, spell->born_ns);
    spell->is_bounded = hop->start_ns == timeline->stamped_ns || hop->journey == WLY_ACTIVITY;
    spell->was_overtaken = was_overtaken;
    spell->journey = hop->journey;
    spell->from_event = (uint16_t)hop->from_event;
    spell->to_event = (uint16_t)hop->to_event;
    spell->cause = hop->cause;
    if (wly_timeline_has_switches(timeline)) {
        wly_spell_add_states(timeline, spell, previous);
    }
    bool was_ready = hop->start_ns <= timeline->free_ns && timeline->spell_count;
    if (hop->journey != previous->journey && was_ready) {
        wly_timeline_serve_next(timeline, hop->start_ns);
    } else if (hop->journey != previous->journey) {
        timeline->wait_ns = 0;
    }
    if (was_ready && !wly_spell_takes_the_blame(timeline, hop->journey, end_ns - start_ns)) {
        spell->culprit_distance = timeline->culprit_ns ? previous->culprit_distance + 1 : 0;
    } else {
        spell->culprit_distance = 0;
        timeline->culprit_start_ns = start_ns;
        timeline->culprit_ns = end_ns - start_ns;
        timeline->culprit_wait_ns = timeline->wait_ns;
        timeline->culprit_journey = hop->journey;
        timeline->least_wait_ns = UINT64_MAX;
        timeline->serves_victim = true;
    }
    timeline->spell_count++;
    timeline->free_ns = end_ns;
}

#endif
