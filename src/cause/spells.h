/* Adding a spell to a thread's timeline. It is inlined, since nearly every stage ends one. */
#ifndef WLY_CAUSE_SPELLS_H
#define WLY_CAUSE_SPELLS_H

#include "cause/overtaking.h"

void wly_spell_add_states(const struct wly_timeline *timeline, struct wly_spell *spell,
                          const struct wly_spell *previous);

/* Within a backlog the blame passes to a later spell of the same message that is longer, to one
 * that is far longer and matters beside the queue's wait, or to a long one once the queue has
 * drained. */
static inline bool wly_spell_takes_the_blame(const struct wly_timeline *timeline, uint32_t journey,
                                             uint64_t ns)
{
    if (journey == timeline->culprit_journey) {
        return ns > timeline->culprit_ns;
    }
    return (ns / 4 > timeline->culprit_ns && ns > timeline->wait_ns / 4) ||
           (ns / 2 > timeline->wait_ns && ns > timeline->culprit_ns / 4);
}

/* Whether the message being served has waited clearly longer than the culprit did, but by no more
 * than the culprit can account for. */
static inline bool wly_timeline_serves_a_victim(const struct wly_timeline *timeline)
{
    return timeline->wait_ns > timeline->culprit_wait_ns + timeline->culprit_wait_ns / 2 &&
           (timeline->wait_ns - timeline->culprit_wait_ns) / 4 <= timeline->culprit_ns;
}

/* A queue may never be empty. Its culprit is then past once a message that came after the last
 * victim is none itself: the wait is back to what it was, or has piled up far beyond. */
static inline void wly_timeline_serve_next(struct wly_timeline *timeline, uint32_t last_journey,
                                           uint64_t ready_ns)
{
    if (last_journey == timeline->culprit_journey || wly_timeline_serves_a_victim(timeline)) {
        timeline->victim_done_ns = timeline->free_ns;
    }
    timeline->wait_ns = timeline->free_ns - ready_ns;
    if (ready_ns > timeline->victim_done_ns && !wly_timeline_serves_a_victim(timeline)) {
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
        wly_timeline_serve_next(timeline, previous->journey, hop->start_ns);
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
    }
    timeline->spell_count++;
    timeline->free_ns = end_ns;
}

#endif
