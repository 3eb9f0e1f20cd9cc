#include "sim/reasons.h"

#include "sim/fifo.h"
#include "sim/port.h"

static const char *activity_of(const struct wly_waits *waits)
{
    return waits->activities.count ? waits->activities.items[waits->activities.count - 1] : NULL;
}

static bool is_full(const struct wly_output *output, uint64_t cycle)
{
    return output->refused_until == cycle + 1 ||
           (output->port ? !wly_port_has_room(output->port)
                         : wly_side_blocked_after(output->side, cycle - 1));
}

static struct wly_wait_reason held_by(const struct wly_output *output)
{
    return (struct wly_wait_reason){.cause = WLY_WAIT_BACKPRESSURE, .on = output->link};
}

static struct wly_wait_reason lost(const struct wly_input *winners_input, bool has_id, uint64_t id)
{
    return (struct wly_wait_reason){.cause = WLY_WAIT_ARBITRATION,
                                    .on = winners_input ? winners_input->link : WLY_NO_LINK,
                                    .has_behind = has_id,
                                    .behind = id};
}

static struct wly_wait_reason lost_at(const struct wly_output *output)
{
    return lost(output->accepted_from, output->accepted_has_id, output->accepted_id);
}

struct wly_wait_reason wly_queued_reason(const struct wly_input *input)
{
    return (struct wly_wait_reason){.cause = WLY_WAIT_QUEUED,
                                    .on = input->link,
                                    .has_behind = input->taken_has_id,
                                    .behind = input->taken_id};
}

/* Nothing that the trace can see is in the way. */
static struct wly_wait_reason left_by_unit(const struct wly_waits *waits,
                                           const struct wly_wait *wait)
{
    struct wly_wait_reason reason =
        wly_plain_reason(wait->is_head ? WLY_WAIT_BACKPRESSURE : WLY_WAIT_OWN);
    reason.activity = activity_of(waits);
    return reason;
}

static struct wly_wait_reason reason_at(const struct wly_waits *waits, const struct wly_wait *wait,
                                        const struct wly_output *output)
{
    const uint64_t cycle = waits->unit->cycle;
    if (output->accepted_until == cycle + 1) {
        return lost_at(output);
    }
    return is_full(output, cycle) ? held_by(output) : left_by_unit(waits, wait);
}

/* The held transaction that came by the same input, and is still kept from its output. */
static const struct wly_wait *blocked_predecessor(const struct wly_waits *waits,
                                                  const struct wly_input *input)
{
    for (size_t i = 0; i < waits->watched.count; i++) {
        if (waits->watched.items[i]->input == input) {
            return waits->watched.items[i];
        }
    }
    return NULL;
}

/* For a head that the unit has not tried to send. */
static struct wly_wait_reason guess(const struct wly_waits *waits, const struct wly_wait *head)
{
    const struct wly_input *input = head->input;
    struct wly_wait_reason reason = left_by_unit(waits, head);
    if (input->found_full_until == waits->unit->cycle + 1) {
        reason = reason_at(waits, head, input->found_full);
    } else if (waits->full_output && waits->full_output->accepted_until <= waits->unit->cycle) {
        reason = held_by(waits->full_output);
    } else if (waits->served) {
        reason = lost(waits->served, waits->served->served_has_id, waits->served->served_id);
    } else {
        return reason;
    }
    reason.is_guess = true;
    return reason;
}

struct wly_wait_reason wly_reason_of(const struct wly_waits *waits, const struct wly_wait *wait)
{
    const uint64_t cycle = waits->unit->cycle;
    if (wait->tried_until == cycle + 1) {
        return reason_at(waits, wait, wait->wanted);
    }
    if (wait->is_head && wait->input->taken_until == cycle + 1) {
        return wly_queued_reason(wait->input);
    }
    if (activity_of(waits)) {
        return left_by_unit(waits, wait);
    }
    if (wait->wanted) {
        return reason_at(waits, wait, wait->wanted);
    }
    const struct wly_wait *ahead = blocked_predecessor(waits, wait->input);
    if (ahead) {
        return (struct wly_wait_reason){.cause = WLY_WAIT_QUEUED,
                                        .on = ahead->wanted->link,
                                        .has_behind = true,
                                        .behind = ahead->id};
    }
    if (wait->input->served_until == cycle + 1) {
        struct wly_wait_reason reason = wly_queued_reason(wait->input);
        reason.has_behind = wait->input->served_has_id;
        reason.behind = wait->input->served_id;
        return reason;
    }
    return guess(waits, wait);
}

/* A unit's own queue, such as a source's: the output was in use all the while, and its refusals
 * account for at least half of the wait. A pipeline that is merely full has no refusals. */
static bool was_in_backlog(const struct wly_wait *wait, const struct wly_output *output,
                           uint64_t cycle)
{
    const uint64_t refusals = output->run_refusals - (output->refused_until == cycle + 1);
    return output->run_until >= cycle && output->run_since <= wait->since &&
           2 * refusals >= cycle - wait->since;
}

void wly_review_reason(const struct wly_waits *waits, struct wly_wait *wait,
                       const struct wly_output *output)
{
    const uint64_t cycle = waits->unit->cycle;
    struct wly_wait_reason *reason = &wait->reason;
    if (wait->since == cycle) {
        return;
    }
    if (reason->cause == WLY_WAIT_OWN && !wait->wanted && was_in_backlog(wait, output, cycle)) {
        *reason = lost_at(output);
        reason->cause = WLY_WAIT_QUEUED;
        reason->on = output->link;
    } else if (reason->is_guess && output->accepted_until == cycle &&
               output->accepting_since <= wait->since) {
        *reason = lost_at(output);
    } else if (reason->is_guess && reason->on == output->link) {
        reason->is_guess = false;
    }
}

void wly_settle_reason(const struct wly_waits *waits, struct wly_wait *wait)
{
    const uint64_t cycle = waits->unit->cycle;
    if (wait->reason.cause == WLY_WAIT_OWN) {
        /* The activity that filled at least half of it. */
        const uint64_t half = (cycle - wait->since + 1) / 2;
        const uint64_t last_since = WLY_MAX(waits->last_activity_since, wait->since);
        if (activity_of(waits) && cycle - WLY_MAX(waits->activity_since, wait->since) >= half) {
            wait->reason.activity = activity_of(waits);
        } else {
            wait->reason.activity =
                waits->last_activity_end >= last_since + half ? waits->last_activity : NULL;
        }
    }
}
