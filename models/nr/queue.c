/* Frames on a link's byte stream: admission, in-order delivery, loss and deadlines. */
#include "model.h"

static int64_t age_in_steps(const struct whylate_nr *nr, const struct nr_frame *frame, int64_t step)
{
    return step - nr_capture_step(nr, frame);
}

static bool refuses_frames(const struct whylate_nr *nr, const struct nr_link *link)
{
    const struct whylate_nr_scenario *scenario = nr->scenario;
    if (link->frame_count == scenario->frame_buffer) {
        return true;
    }
    /* The QoS scheduler may have moved the oldest frame back. */
    int suspects = scenario->scheduler == NR_QOS ? link->frame_count : link->frame_count > 0;
    for (int i = 0; scenario->discard == NR_DISCARD_AT_ARRIVAL && i < suspects; i++) {
        if (age_in_steps(nr, &link->frames[i], nr->info.step) >= scenario->timeout_steps) {
            return true;
        }
    }
    return false;
}

uint16_t wly_nr_size_class(const struct whylate_nr *nr, uint32_t bytes)
{
    const struct nr_list *sizes = &nr->scenario->msg_sizes;
    for (int i = 0; i < sizes->count && i < UINT16_MAX; i++) {
        if (sizes->values[i] == bytes) {
            return (uint16_t)(i + 1);
        }
    }
    return 0;
}

/* `given` has the bytes, the arrival and what its maker knows. Arrivals must come in order. */
bool wly_nr_enqueue(const struct whylate_nr *nr, struct nr_env *env, struct nr_link *link,
                    const struct nr_frame *given)
{
    if (refuses_frames(nr, link)) {
        link->counters[NR_COUNT_REFUSED]++;
        return false;
    }
    struct nr_frame *frame = &link->frames[link->frame_count++];
    *frame = *given;
    frame->lo = link->queued;
    frame->hi = frame->lo + given->bytes;
    if (nr->scenario->pkt_overhead_bytes > 0) {
        int64_t payload_bytes = nr->scenario->pkt_payload_bytes;
        int64_t packets = (given->bytes + payload_bytes - 1) / payload_bytes;
        frame->hi += packets * nr->scenario->pkt_overhead_bytes;
    }
    frame->finish_ns = NR_NEVER;
    frame->number = -1;
    frame->status = WHYLATE_NR_QUEUED;
    link->queued = frame->hi;
    link->counters[NR_COUNT_FRAMES]++;
    env->next_arrival_slot = nr_min(env->next_arrival_slot, given->arrival_slot);
    return true;
}

/* Returns the slot of the link's next arrival. */
static int64_t reveal(struct nr_link *link, int64_t slot)
{
    int64_t next_slot = NR_NEVER;
    for (int i = link->frame_count - 1; i >= 0; i--) {
        if (link->frames[i].arrival_slot <= slot) {
            link->arrived = nr_max(link->arrived, link->frames[i].hi);
            break;
        }
        next_slot = link->frames[i].arrival_slot;
    }
    return next_slot;
}

void wly_nr_reveal_arrivals(const struct whylate_nr *nr, struct nr_env *env, int64_t slot)
{
    env->next_arrival_slot = NR_NEVER;
    for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
        for (int ue = 0; nr->carrier.active[direction] && ue < nr->ue_count; ue++) {
            struct nr_link *link = &env->links[direction][ue];
            if (link->arrived < link->queued) {
                env->next_arrival_slot = nr_min(env->next_arrival_slot, reveal(link, slot));
            }
        }
    }
}

/* `end_ns` is that of the occasion. */
void wly_nr_finish_frames(const struct whylate_nr *nr, struct nr_link *link, int64_t end_ns)
{
    int64_t in_order = nr_in_order(link);
    for (int i = 0; i < link->frame_count && link->frames[i].hi <= in_order; i++) {
        struct nr_frame *frame = &link->frames[i];
        if (frame->finish_ns == NR_NEVER && !frame->lost) {
            frame->finish_ns = end_ns + nr->carrier.proc_offset_ns;
            link->finished_count++;
        }
    }
    link->recheck_order = false;
}

void wly_nr_lose_bytes(struct nr_link *link, int64_t lo, int64_t hi)
{
    for (int i = 0; lo < hi && i < link->frame_count; i++) {
        struct nr_frame *frame = &link->frames[i];
        if (frame->lo < hi && frame->hi > lo && frame->finish_ns == NR_NEVER) {
            frame->lost = true;
        }
    }
    link->recheck_order = true;
}

static enum whylate_nr_status judge(const struct whylate_nr *nr, const struct nr_frame *frame,
                                    int64_t in_order, int64_t end_ns)
{
    if (frame->finish_ns != NR_NEVER) {
        return frame->finish_ns <= end_ns ? WHYLATE_NR_DELIVERED : WHYLATE_NR_QUEUED;
    }
    if (nr->scenario->discard == NR_DISCARD_PURGE &&
        age_in_steps(nr, frame, nr->info.step + 1) >= nr->scenario->timeout_steps) {
        return WHYLATE_NR_TIMED_OUT;
    }
    return frame->lost && frame->hi <= in_order ? WHYLATE_NR_DROPPED : WHYLATE_NR_QUEUED;
}

/* For a frame that has been judged. */
bool wly_nr_misses_deadline(const struct whylate_nr *nr, const struct nr_frame *frame)
{
    if (frame->deadline_ns == NR_NEVER || frame->status == WHYLATE_NR_QUEUED) {
        return false;
    }
    return frame->status != WHYLATE_NR_DELIVERED ||
           frame->finish_ns - frame->arrival_slot * nr->carrier.slot_ns > frame->deadline_ns;
}

static void judge_link(const struct whylate_nr *nr, struct nr_env *env, int ue, int direction)
{
    static const enum nr_counter counter_of[] = {[WHYLATE_NR_DELIVERED] = NR_COUNT_DELIVERED,
                                                 [WHYLATE_NR_TIMED_OUT] = NR_COUNT_TIMEOUTS,
                                                 [WHYLATE_NR_DROPPED] = NR_COUNT_DROPPED};
    struct nr_link *link = &env->links[direction][ue];
    int64_t in_order = nr_in_order(link);
    int64_t step_end_ns = (nr_first_slot(nr) + nr->carrier.slots_per_step) * nr->carrier.slot_ns;
    for (int i = 0; i < link->frame_count; i++) {
        struct nr_frame *frame = &link->frames[i];
        frame->status = judge(nr, frame, in_order, step_end_ns);
        if (frame->status == WHYLATE_NR_QUEUED) {
            continue;
        }
        bool delivered = frame->status == WHYLATE_NR_DELIVERED;
        struct whylate_nr_outcome outcome = {
            .tag = frame->tag,
            .frame = frame->number,
            .arrival_ns = frame->arrival_slot * nr->carrier.slot_ns,
            .end_ns = delivered ? frame->finish_ns : step_end_ns,
            .bytes = frame->bytes,
            .ue = ue,
            .direction = direction,
            .status = frame->status,
            .queue_index = i,
            .missed_deadline = wly_nr_misses_deadline(nr, frame),
        };
        link->counters[counter_of[frame->status]]++;
        link->counters[NR_COUNT_DELIVERED_BYTES] += delivered ? frame->bytes : 0;
        link->counters[NR_COUNT_DEADLINE_MISSES] += outcome.missed_deadline;
        if (ue < nr->info.ues) {
            env->outcomes[env->outcome_count++] = outcome;
        }
    }
}

void wly_nr_judge_frames(const struct whylate_nr *nr, struct nr_env *env)
{
    env->outcome_count = 0;
    for (int ue = 0; ue < nr->ue_count; ue++) {
        for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
            judge_link(nr, env, ue, direction);
        }
    }
}

static void remove_from_link(struct nr_link *link, struct nr_reporter *reporter)
{
    int kept = 0;
    for (int i = 0; i < link->frame_count; i++) {
        if (link->frames[i].status == WHYLATE_NR_QUEUED) {
            link->frames[kept++] = link->frames[i];
        }
    }
    if (kept == link->frame_count) {
        return;
    }
    link->frame_count = kept;
    link->floor = kept > 0 ? link->frames[0].lo : link->queued;
    link->sent = nr_max(link->sent, link->floor);
    for (uint32_t busy = link->busy; busy != 0; busy &= busy - 1) {
        int process = __builtin_ctz(busy);
        if (link->processes[process].hi <= link->floor) {
            link->busy &= ~(1U << process);
        }
    }
    /* With buffer reports, the gNB does not learn that bytes were purged. */
    int64_t *lowered = reporter != NULL ? &reporter->hidden_bytes : &link->reported_bytes;
    *lowered = nr_min(*lowered, link->arrived - link->sent);
    link->recheck_order = true;
}

void wly_nr_remove_frames(const struct whylate_nr *nr, struct nr_env *env)
{
    for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
        for (int ue = 0; nr->carrier.active[direction] && ue < nr->ue_count; ue++) {
            bool reports = direction == WHYLATE_NR_UL && env->reporters != NULL;
            remove_from_link(&env->links[direction][ue], reports ? &env->reporters[ue] : NULL);
        }
    }
}
