/* Adding a record to its node. Every stage of an input comes through here, so the usual case is
 * inlined, and whatever needs a rule is left to uses.c. */
#ifndef WLY_JOURNEY_STEPS_H
#define WLY_JOURNEY_STEPS_H

#include "base/invariant.h"
#include "journey/tracker.h"

/* What an event does to a use. */
enum wly_role {
    WLY_ROLE_BEGINS = 1 << 0,
    WLY_ROLE_DECLARED_FIRST = 1 << 1,
    WLY_ROLE_UNKNOWN = 1 << 2, /* no evidence has been seen yet */
    WLY_ROLE_FROM = 1 << 3,
    WLY_ROLE_MAY_END = 1 << 4,
    WLY_ROLE_CLOSES = 1 << 5
};

/* `node` is the current use of the record's id, or NULL. */
struct wly_node *wly_tracker_use_for_stage(struct wly_tracker *tracker, struct wly_node *node,
                                           const struct wly_term *term,
                                           const struct whylate_record *record);
void wly_tracker_may_end(struct wly_tracker *tracker, struct wly_node *node, uint32_t stage,
                         unsigned role);
struct wly_step *wly_node_make_room_before(struct wly_node *node, struct wly_step *step,
                                           uint64_t time_ns);
void wly_node_keep_values(struct wly_node *node, const struct wly_term *term,
                          const struct whylate_record *record);

static inline void wly_tracker_touch(struct wly_tracker *tracker, struct wly_node *node)
{
    node->touched_at = tracker->records;
    node->begun_at = tracker->uses_begun;
    node->last_ns = WLY_MAX(node->last_ns, tracker->now_ns);
}

/* As its node's last step, unless it came late. */
WLY_ALWAYS_INLINE struct wly_step *wly_tracker_add_step(struct wly_tracker *tracker,
                                                        struct wly_node *node,
                                                        const struct wly_term *term,
                                                        const struct whylate_record *record)
{
    struct wly_step *step = WLY_APPEND(&node->steps);
    if (WLY_RARELY(record->flags & WHYLATE_RECORD_LATE)) {
        step = wly_node_make_room_before(node, step, record->time_ns);
    }
    step->record = *record;
    step->stage = term->stage;
    step->words_at = (uint32_t)node->words.count;
    uint64_t mixed =
        (node->signature ^ ((uint64_t)record->event << 32 | record->stream)) * 0x9E3779B97F4A7C15U;
    node->signature = mixed << 29 | mixed >> 35;
    node->record_flags |= record->flags;
    if (term->field_count) {
        wly_node_keep_values(node, term, record);
    }
    tracker->unplaced_steps += WLY_CHECKS_INVARIANTS;
    wly_tracker_touch(tracker, node);
    return step;
}

static inline bool wly_stage_may_begin_again(const struct wly_node *node,
                                             const struct wly_term *term, unsigned role)
{
    return role & (WLY_ROLE_BEGINS | WLY_ROLE_UNKNOWN | WLY_ROLE_FROM) ||
           node->passed >> term->stage % 64 & 1 || node->next_use || node->is_dropped;
}

/* The use that a stage belongs to. The caller adds the step, may look at the node's `ready_ns` and
 * `ready_event`, and must then call wly_tracker_passed(). */
WLY_ALWAYS_INLINE struct wly_node *wly_tracker_use_of(struct wly_tracker *tracker,
                                                      const struct wly_term *term,
                                                      const struct whylate_record *record,
                                                      unsigned role)
{
    struct wly_node *node =
        wly_map_get_pointer(&tracker->node_by_id, record->id, wly_subkey(term, record));
    return node && node->opener != WLY_NO_STAGE && !wly_stage_may_begin_again(node, term, role)
               ? node
               : wly_tracker_use_for_stage(tracker, node, term, record);
}

WLY_ALWAYS_INLINE void wly_tracker_passed(struct wly_tracker *tracker, struct wly_node *node,
                                          const struct wly_term *term,
                                          const struct whylate_record *record, unsigned role)
{
    node->passed |= UINT64_C(1) << term->stage % 64;
    node->has_stage_since_link = true;
    if (WLY_RARELY(record->flags & WHYLATE_RECORD_LATE) && record->time_ns < node->ready_ns) {
        role &= WLY_ROLE_CLOSES;
    } else {
        node->last_stage = term->stage;
        node->ready_ns = record->time_ns;
        node->ready_event = record->event;
    }
    if (role & (WLY_ROLE_MAY_END | WLY_ROLE_CLOSES) || node->is_at_end) {
        wly_tracker_may_end(tracker, node, term->stage, role);
    }
}

#endif
