#include "sim/reasons.h"

#include "sim/fifo.h"
#include "sim/port.h"

static const char *activity_of(const struct wly_waits *waits)
{
    return waits->activities.count ? waits->activities.items[waits->activities.count - 1] : NULL;
}

bool wly_output_is_full(const struct wly_output *output, uint64_t cycle)
{
    return output->refused_until == cycle + 1 ||
           (output->port ? !wly_port_has_room(output->port)
                         : !wly_side_acted_at(output->side, cycle) &&
                               wly_side_blocked_after(output->side, cycle - 1));
}

bool wly_is_same_reason(const struct wly_wait_reason *a, const struct wly_wait_reason *b)
{
    return a->cause == b->cause && a->is_run == b->is_run && a->is_undecided == b->is_undecided &&
           a->activity == b->activity &&
           (a->is_run ||
            (a->on == b->on && a->has_behind == b->has_behind && a->behind == b->behind));
}

static struct wly_wait_reason lost(const struct wly_input *winners_input, bool has_id, uint64_t id)
{
    return (struct wly_wait_reason){.cause = WLY_WAIT_ARBITRATION,
                                    .on = winners_input ? winners_input->link : WLY_NO_LINK,
                                    .has_behind = has_id,
                                    .behind = id};
}

struct wly_wait_reason wly_lost_at(const struct wly_output *output)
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
        return wly_lost_at(output);
    }
    return wly_output_is_full(output, cycle) ? wly_held_by(output) : left_by_unit(waits, wait);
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
static struct wly_wait_reason untried(const struct wly_waits *waits, const struct wly_wait *head)
{
    const struct wly_input *served = waits->served;
    struct wly_wait_reason reason =
        served ? lost(served, served->served_has_id, served->served_id) : left_by_unit(waits, head);
    reason.is_run = served != NULL;
    reason.is_undecided = waits->outputs.count > 0;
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
    return untried(waits, wait);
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

/* Behind those that went since it came. If none did, it was the first that the output refused. */
static struct wly_wait_reason kept_from(const struct wly_output *output,
                                        const struct wly_wait *wait)
{
    if (output->accepted_until <= wait->came_at) {
        return wly_held_by(output);
    }
    struct wly_wait_reason reason = wly_lost_at(output);
    reason.cause = WLY_WAIT_QUEUED;
    reason.on = output->link;
    return reason;
}

/* Of any other stay, the edges at which the output was blocked are the queue's, if nothing overtook
 * the transaction, and as far as it stayed longer than the quickest: a fixed latency is its own. */
void wly_review_stay(const struct wly_waits *waits, struct wly_wait *wait,
                     struct wly_output *output)
{
    const uint64_t cycle = waits->unit->cycle;
    const uint64_t stay = cycle - wait->came_at;
    if (!output->least_stay_and_one || stay < output->least_stay_and_one) {
        output->least_stay_and_one = stay + 1;
    }
    if (wait->since < cycle && was_in_backlog(wait, output, cycle)) {
        wait->reason = kept_from(output, wait);
        return;
    }
    const uint64_t since = WLY_MAX(output->blocked_since, wait->since);
    const uint64_t until = WLY_MIN(output->blocked_until, cycle);
    const uint64_t excess = stay + 1 - output->least_stay_and_one;
    if (since >= until || excess == 0 || output->accepted_came_at > wait->came_at) {
        return;
    }
    const uint64_t queued_since = until - WLY_MIN(until - since, excess);
    wly_settle_reason(waits, wait, queued_since);
    wly_waits_put(waits, wait, queued_since, false);
    wait->since = queued_since;
    wait->reason = kept_from(output, wait);
    if (until < cycle) {
        wly_waits_put(waits, wait, until, false);
        wait->since = until;
        wait->reason = wly_plain_reason(WLY_WAIT_OWN);
    }
}

/* Whether an activity filled at least half of a wait. */
static bool fills_half(const struct wly_wait *wait, uint64_t until, uint64_t begin, uint64_t end)
{
    return WLY_MIN(end, until) >= WLY_MAX(begin, wait->since) + (until - wait->since + 1) / 2;
}

void wly_settle_reason(const struct wly_waits *waits, struct wly_wait *wait, uint64_t until)
{
    if (wait->reason.cause != WLY_WAIT_OWN) {
        return;
    }
    if (activity_of(waits) && fills_half(wait, until, waits->activity_since, until)) {
        wait->reason.activity = activity_of(waits);
    } else {
        wait->reason.activity =
            fills_half(wait, until, waits->last_activity_since, waits->last_activity_end)
                ? waits->last_activity
                : NULL;
    }
}
