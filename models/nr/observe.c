/* Writes what traced UEs did, by looking at an env's state as its step goes by. */
#include "trace.h"

static struct nr_watch *first_watch(const struct nr_env *env)
{
    return env->trace->watches.items;
}

static const struct nr_watch *watches_end(const struct nr_env *env)
{
    return env->trace->watches.items + env->trace->watches.count;
}

static uint64_t slot_ticks(const struct nr_env_trace *trace, int64_t slot)
{
    return (uint64_t)trace->origin_ticks + (uint64_t)slot * trace->teller.slot_ticks;
}

static uint64_t real(double value)
{
    return whylate_word_of_f64(value);
}

/* When the next thing happens to the frame that has not been written. */
static int64_t due_ns_of(const struct whylate_nr *nr, const struct nr_frame *frame)
{
    if (frame->number < 0 || frame->told == NR_TOLD_DELIVERY) {
        return NR_NEVER;
    }
    if (frame->told == NR_TOLD_NOTHING) {
        return frame->arrival_slot * nr->carrier.slot_ns;
    }
    bool is_early = frame->told == NR_TOLD_ARRIVAL && frame->finish_ns != NR_NEVER;
    return frame->finish_ns - (is_early ? nr->carrier.proc_offset_ns : 0);
}

static int64_t next_due_ns(const struct whylate_nr *nr, const struct nr_link *link)
{
    int64_t due_ns = NR_NEVER;
    for (int i = 0; i < link->frame_count; i++) {
        due_ns = nr_min(due_ns, due_ns_of(nr, &link->frames[i]));
    }
    return due_ns;
}

/* A command's frame carries on the journey of the frame that it answers. */
static int link_command(const struct whylate_nr *nr, const struct nr_env *env, int ue,
                        const struct nr_frame *frame, uint64_t ticks)
{
    const struct nr_command *command = wly_nr_command_of(nr, env, ue, frame);
    if (command == NULL || command->number < 0) {
        return WHYLATE_NR_EVENT_ARRIVAL;
    }
    env->trace->teller.write(env->trace, NR_RECORD_COMMAND_LINK, ticks, command->number,
                             (const uint64_t[]){frame->number});
    return NR_RECORD_COMMAND_QUEUED;
}

static void write_next_of_frame(const struct whylate_nr *nr, const struct nr_env *env,
                                struct nr_watch *watch, int direction, int index, int64_t now_ns)
{
    struct nr_env_trace *trace = env->trace;
    struct nr_frame *frame = &env->links[direction][watch->ue].frames[index];
    struct nr_story *story = &watch->links[direction].story;
    uint64_t ticks = nr_ticks(trace, now_ns);
    bool is_job = env->loops != NULL && direction == WHYLATE_NR_UL && watch->ue < nr->info.ues;
    frame->told++;
    if (frame->told == NR_TOLD_ARRIVAL) {
        int record = is_job ? NR_RECORD_LOOP_BEGIN : link_command(nr, env, watch->ue, frame, ticks);
        NR_WRITE_ROW(trace, record, ticks, frame->number, watch->ue, direction, index, frame->bytes,
                     frame->lo, frame->hi);
        wly_nr_story_arrive(story, ticks, frame->number, frame->lo, frame->hi);
    } else if (frame->told == NR_TOLD_IN_ORDER) {
        wly_nr_story_in_order(story, ticks, frame->number);
    } else {
        wly_nr_story_leave(story, ticks, frame->number);
        NR_WRITE_ROW(trace, is_job ? NR_RECORD_EDGE_ARRIVE : WHYLATE_NR_EVENT_DELIVERED, ticks,
                     frame->number, watch->ue, direction, index, frame->bytes, frame->lo, frame->hi,
                     real((double)(now_ns - frame->arrival_slot * nr->carrier.slot_ns) / 1e6));
    }
}

static void write_frames_at(const struct whylate_nr *nr, const struct nr_env *env,
                            struct nr_watch *watch, int direction, int64_t now_ns)
{
    const struct nr_link *link = &env->links[direction][watch->ue];
    int64_t next_ns = NR_NEVER;
    for (int i = 0; i < link->frame_count; i++) {
        int64_t due_ns;
        while ((due_ns = due_ns_of(nr, &link->frames[i])) <= now_ns) {
            write_next_of_frame(nr, env, watch, direction, i, now_ns);
        }
        next_ns = nr_min(next_ns, due_ns);
    }
    watch->links[direction].due_ns = next_ns;
}

/* Arrivals and deliveries are known ahead of their time, and wait here so that the stream stays in
 * time order. */
static void write_frames_until(const struct whylate_nr *nr, const struct nr_env *env,
                               int64_t until_ns)
{
    struct nr_env_trace *trace = env->trace;
    while (trace->due_ns <= until_ns) {
        int64_t now_ns = trace->due_ns;
        trace->due_ns = NR_NEVER;
        for (struct nr_watch *watch = first_watch(env); watch < watches_end(env); watch++) {
            for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
                if (watch->links[direction].due_ns == now_ns) {
                    write_frames_at(nr, env, watch, direction, now_ns);
                }
                trace->due_ns = nr_min(trace->due_ns, watch->links[direction].due_ns);
            }
        }
    }
}

void wly_nr_observe_slot(const struct whylate_nr *nr, const struct nr_env *env, int64_t slot)
{
    write_frames_until(nr, env, slot * nr->carrier.slot_ns);
    if (env->wait_changed_slot != slot) {
        return;
    }
    for (struct nr_watch *watch = first_watch(env); watch < watches_end(env); watch++) {
        for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
            wly_nr_story_wait(&watch->links[direction].story, slot_ticks(env->trace, slot),
                              env->ues[watch->ue].wait);
        }
    }
}

void wly_nr_observe_reorder(const struct nr_env *env)
{
    for (struct nr_watch *watch = first_watch(env); watch < watches_end(env); watch++) {
        for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
            const struct nr_link *link = &env->links[direction][watch->ue];
            struct nr_story *story = &watch->links[direction].story;
            for (int i = 0; i < link->frame_count; i++) {
                const struct nr_frame *frame = &link->frames[i];
                wly_nr_story_move(story, frame->number, frame->lo, frame->hi);
            }
            wly_nr_story_reorder(story);
        }
    }
}

void wly_nr_observe_sr(const struct nr_env *env, int64_t slot)
{
    const struct nr_link *links = env->links[WHYLATE_NR_UL];
    for (const struct nr_watch *watch = first_watch(env), *end = watches_end(env); watch < end;
         watch++) {
        if (links[watch->ue].sr_slot == slot) {
            NR_WRITE_ROW(env->trace, WHYLATE_NR_EVENT_SR, slot_ticks(env->trace, slot), 0,
                         watch->ue, WHYLATE_NR_UL);
        }
    }
}

void wly_nr_observe_cqi(const struct whylate_nr *nr, const struct nr_env *env, int64_t slot)
{
    for (struct nr_watch *watch = first_watch(env); watch < watches_end(env); watch++) {
        float ref_db = nr_mean_db(nr, nr_row(nr, env->ref_db[WHYLATE_NR_DL], watch->ue));
        float csi_db = nr_mean_db(nr, nr_row(nr, env->csi_db[WHYLATE_NR_DL], watch->ue));
        NR_WRITE_ROW(env->trace, WHYLATE_NR_EVENT_CQI, slot_ticks(env->trace, slot), 0, watch->ue,
                     WHYLATE_NR_DL, real(ref_db + csi_db));
    }
}

enum {
    BATCH_UES = 64
};

/* One data slot, or one of its mini-slots. */
struct scene {
    const struct whylate_nr *nr;
    const struct nr_env *env;
    const struct nr_work *work;
    int direction;
    uint64_t ticks;
    int first_still; /* the UE of the first bit of `still` */
    uint64_t still;  /* UEs whose silent sample is like their last, and is yet to be written */
    /* Packed records are written in a run, which a capture compresses much faster. */
    int packed_count;
    uint64_t (*packed)[NR_PACKED_WORDS];
};

static void write_packed(struct scene *at)
{
    for (int i = 0; i < at->packed_count; i++) {
        nr_write(at->env->trace, NR_RECORD_PACKED, at->ticks, 0, at->packed[i], NR_PACKED_WORDS);
    }
    at->packed_count = 0;
}

static void write_changes(const struct scene *at, struct nr_watch *watch, const struct nr_ue *ue,
                          int access)
{
    struct nr_env_trace *trace = at->env->trace;
    if (watch->sampled && ue->cell != watch->cell) {
        NR_WRITE_ROW(trace, WHYLATE_NR_EVENT_HANDOVER, at->ticks, 0, watch->ue, at->direction,
                     ue->cell);
    }
    if (watch->sampled && ue->in_rlf != watch->in_rlf) {
        NR_WRITE_ROW(trace, ue->in_rlf ? WHYLATE_NR_EVENT_RLF : WHYLATE_NR_EVENT_RLF_END, at->ticks,
                     0, watch->ue, at->direction);
    }
    if (watch->sampled && access != watch->access) {
        NR_WRITE_ROW(trace, WHYLATE_NR_EVENT_ACCESS, at->ticks, 0, watch->ue, at->direction,
                     access);
    }
    watch->sampled = true;
    watch->cell = ue->cell;
    watch->in_rlf = ue->in_rlf;
    watch->access = access;
    watch->ul_queue_bytes = -1;
}

static void write_still(struct scene *at)
{
    if (at->still != 0) {
        NR_WRITE(at->env->trace, NR_RECORD_STILL_SILENT, at->ticks, 0, at->first_still, at->still);
        at->still = 0;
    }
}

static uint64_t block_id(struct nr_env_trace *trace, struct nr_link_watch *seen,
                         const struct nr_sighting *sighting)
{
    if (seen->blocks == NULL) {
        seen->blocks = wly_allocate(NR_MAX_HARQ, sizeof *seen->blocks);
    }
    uint64_t *block = &seen->blocks[sighting->process];
    if (sighting->rbgs > 0 && (sighting->is_new || *block == 0)) {
        *block = ++trace->last_block;
    }
    return *block;
}

WHYLATE_INLINE_ void write_sighting(struct scene *at, struct nr_watch *watch,
                                    const struct nr_sighting *sighting)
{
    struct nr_env_trace *trace = at->env->trace;
    struct nr_link_watch *seen = &watch->links[at->direction];
    if (at->direction == WHYLATE_NR_UL) {
        watch->ul_queue_bytes = sighting->queue_bytes;
    }
    if (!trace->packs) {
        wly_nr_tell_sighting(&trace->teller, at->ticks, block_id(trace, seen, sighting),
                             seen->story.channel, sighting);
        return;
    }
    if (seen->blocks != NULL) {
        free(seen->blocks);
        seen->blocks = NULL;
    }
    nr_pack(sighting, at->packed[at->packed_count++]);
}

static int64_t queue_bytes_of(const struct nr_link *link)
{
    return link->arrived - nr_in_order(link);
}

static void write_silence(struct scene *at, struct nr_watch *watch, const struct nr_link *link)
{
    const struct whylate_nr *nr = at->nr;
    int64_t queue_bytes = queue_bytes_of(link);
    if (!nr_take_rows(at->env->trace, 1)) {
        return;
    }
    if (at->direction == WHYLATE_NR_UL && at->env->trace->packs &&
        queue_bytes == watch->ul_queue_bytes) {
        if (watch->ue - at->first_still >= 64) {
            write_still(at);
            at->first_still = watch->ue;
        }
        at->still |= UINT64_C(1) << (watch->ue - at->first_still);
        return;
    }
    struct nr_sighting sighting = {.robot = watch->ue,
                                   .direction = at->direction,
                                   .cell = watch->cell,
                                   .access = watch->access,
                                   .queue_bytes = queue_bytes};
    if (at->direction == WHYLATE_NR_DL) {
        /* Only with a hook does the model work out the SINRs of silent UEs. */
        float unhooked_db[NR_MAX_RBGS];
        const float *sinr_db = nr_row(nr, at->work->sinr_db, watch->ue);
        if (nr->hook == NULL) {
            wly_nr_decoding_sinr(nr, at->env, at->work, watch->ue, at->direction, 0, unhooked_db);
            sinr_db = unhooked_db;
        }
        sighting.sinr_db = sighting.wideband_db = nr_mean_db(nr, sinr_db);
    }
    write_sighting(at, watch, &sighting);
}

static void write_aftermath(const struct scene *at, const struct nr_grant *grant,
                            const struct nr_process *process)
{
    if (grant->exhausted) {
        bool retried = at->nr->scenario->harq_fail == NR_RLC_AM;
        NR_WRITE_ROW(at->env->trace,
                     retried ? WHYLATE_NR_EVENT_RLC_RETX : WHYLATE_NR_EVENT_HARQ_DROP, at->ticks, 0,
                     grant->ue, at->direction, grant->process, grant->transmission, process->lo,
                     process->hi);
    }
    if (!isnan(grant->tpc_db)) {
        NR_WRITE_ROW(at->env->trace, WHYLATE_NR_EVENT_TPC, at->ticks, 0, grant->ue, at->direction,
                     real(grant->tpc_db));
    }
}

static void write_transmission(struct scene *at, struct nr_watch *watch, const struct nr_link *link,
                               const struct nr_grant *grant)
{
    struct nr_story *story = &watch->links[at->direction].story;
    const struct nr_process *process = &link->processes[grant->process];
    /* The cap never parts a block from its grant, its result and its sample. */
    if (!nr_take_rows(at->env->trace, 4)) {
        return;
    }
    const float *sinr_db = nr_row(at->nr, at->work->sinr_db, grant->ue);
    int rbgs = at->nr->carrier.rbgs;
    float granted_db = 0;
    float all_db = 0;
    for (int s = 0; s < rbgs; s++) {
        const float choices[] = {0, sinr_db[s]}; /* a branch would be mispredicted */
        granted_db += choices[grant->mask >> s & 1];
        all_db += sinr_db[s];
    }
    struct nr_sighting sighting = {
        .robot = grant->ue,
        .direction = at->direction,
        .cell = watch->cell,
        .access = watch->access,
        .queue_bytes = queue_bytes_of(link),
        .sinr_db = granted_db / (float)grant->rbgs,
        .wideband_db = all_db / (float)rbgs,
        .process = grant->process,
        .transmission = grant->transmission,
        .mcs = process->mcs,
        .rbgs = grant->rbgs,
        .prbs = grant->prbs,
        .lo = process->lo,
        .bytes = process->hi - process->lo,
        .bits = process->block.bits,
        .is_new = grant->is_new,
        .is_decoded = grant->decoded,
    };
    struct nr_sent_block sent = {process->lo,         process->hi,  grant->rbgs,  process->mcs,
                                 grant->transmission, grant->limit, grant->is_new};
    if (story->hold != NR_HOLD_NONE && process->hi > process->lo) {
        wly_nr_story_hold(story, at->ticks, NR_HOLD_NONE);
    }
    wly_nr_story_send(story, at->ticks, &sent);
    write_sighting(at, watch, &sighting);
    write_aftermath(at, grant, process);
}

static void write_requests_and_changes(const struct scene *at, struct nr_watch *watch, int64_t slot)
{
    const struct nr_ue *ue = &at->env->ues[watch->ue];
    if (at->env->links[at->direction][watch->ue].sr_granted_slot == slot &&
        at->work->occasion->is_first) {
        NR_WRITE_ROW(at->env->trace, WHYLATE_NR_EVENT_SR_GRANT, at->ticks, 0, watch->ue,
                     at->direction);
    }
    int access = at->nr->carrier.access ? (int)ue->access : -1;
    if (!watch->sampled || ue->cell != watch->cell || ue->in_rlf != watch->in_rlf ||
        access != watch->access) {
        write_changes(at, watch, ue, access);
    }
}

static void follow_frames(const struct scene *at, struct nr_watch *watch)
{
    const struct nr_link *link = &at->env->links[at->direction][watch->ue];
    struct nr_link_watch *seen = &watch->links[at->direction];
    if (at->direction == WHYLATE_NR_UL && at->env->reporters != NULL) {
        wly_nr_story_hold(&seen->story, at->ticks, wly_nr_reports_hold(at->nr, at->env, watch->ue));
    }
    if (link->finished_count != seen->finished_count) {
        seen->finished_count = link->finished_count;
        seen->due_ns = next_due_ns(at->nr, link);
        at->env->trace->due_ns = nr_min(at->env->trace->due_ns, seen->due_ns);
    }
}

/* A silent UE that the scheduler had reason to serve lost to others. */
static enum nr_silence silence_of(const struct scene *at, int ue, int64_t slot)
{
    const struct nr_link *link = &at->env->links[at->direction][ue];
    for (uint32_t busy = link->busy; busy != 0; busy &= busy - 1) {
        if (link->processes[__builtin_ctz(busy)].ready_slot <= slot) {
            return NR_SILENCE_LOST_RETRY;
        }
    }
    bool has_asked =
        link->arrived > link->sent && nr_need_bytes(at->nr, at->env, ue, at->direction) > 0 &&
        __builtin_ctzll(~(uint64_t)(link->busy | link->acked)) < at->nr->scenario->n_harq;
    return has_asked ? NR_SILENCE_LOST_BLOCK : NR_SILENCE_UNASKED;
}

/* Senders and silent UEs are taken apart, as no processor can predict which a UE is. */
static void write_batch(struct scene *at, struct nr_watch *watches, int count, int64_t slot)
{
    const struct nr_link *links = at->env->links[at->direction];
    const int32_t *grant_of = at->work->grant_of;
    uint64_t senders = 0;
    for (int i = 0; i < count; i++) {
        write_requests_and_changes(at, &watches[i], slot);
        senders |= (uint64_t)(grant_of[watches[i].ue] >= 0) << i;
    }
    for (uint64_t left = senders; left != 0; left &= left - 1) {
        struct nr_watch *watch = &watches[__builtin_ctzll(left)];
        write_transmission(at, watch, &links[watch->ue], &at->work->grants[grant_of[watch->ue]]);
        follow_frames(at, watch);
    }
    for (uint64_t left = ~senders & UINT64_MAX >> (BATCH_UES - count); left != 0;
         left &= left - 1) {
        struct nr_watch *watch = &watches[__builtin_ctzll(left)];
        write_silence(at, watch, &links[watch->ue]);
        follow_frames(at, watch);
        enum nr_silence silence = silence_of(at, watch->ue, slot);
        wly_nr_story_silence(&watch->links[at->direction].story, at->ticks,
                             (struct nr_silences){.unsent = silence, .sent = silence});
    }
    write_packed(at);
}

void wly_nr_observe_data(const struct whylate_nr *nr, const struct nr_env *env,
                         const struct nr_work *work, int64_t slot, int direction)
{
    uint64_t packed[BATCH_UES][NR_PACKED_WORDS];
    struct scene at = {.nr = nr,
                       .env = env,
                       .work = work,
                       .direction = direction,
                       .ticks = slot_ticks(env->trace, slot),
                       .packed = packed};
    int count = (int)env->trace->watches.count;
    for (int first = 0; first < count; first += BATCH_UES) {
        write_batch(&at, first_watch(env) + first, WLY_MIN(count - first, BATCH_UES), slot);
    }
    write_still(&at);
}

static void write_losses(const struct nr_env *env, struct nr_watch *watch, int direction,
                         uint64_t ticks)
{
    const struct nr_link *link = &env->links[direction][watch->ue];
    for (int i = 0; i < link->frame_count; i++) {
        const struct nr_frame *frame = &link->frames[i];
        bool timed_out = frame->status == WHYLATE_NR_TIMED_OUT;
        if (frame->number >= 0 && (timed_out || frame->status == WHYLATE_NR_DROPPED)) {
            wly_nr_story_leave(&watch->links[direction].story, ticks, frame->number);
            NR_WRITE_ROW(
                env->trace, timed_out ? WHYLATE_NR_EVENT_TIMEOUT : WHYLATE_NR_EVENT_DROPPED, ticks,
                frame->number, watch->ue, direction, i, frame->bytes, frame->lo, frame->hi);
        }
    }
}

void wly_nr_observe_step_end(const struct whylate_nr *nr, const struct nr_env *env)
{
    int64_t end_slot = nr_first_slot(nr) + nr->carrier.slots_per_step;
    uint64_t ticks = slot_ticks(env->trace, end_slot);
    write_frames_until(nr, env, end_slot * nr->carrier.slot_ns);
    for (struct nr_watch *watch = first_watch(env); watch < watches_end(env); watch++) {
        int64_t preambles = env->links[WHYLATE_NR_UL][watch->ue].counters[NR_COUNT_RACH_PREAMBLES];
        if (preambles > watch->preambles) {
            NR_WRITE_ROW(env->trace, WHYLATE_NR_EVENT_RACH_PREAMBLE, ticks, 0, watch->ue,
                         WHYLATE_NR_UL, preambles - watch->preambles);
            watch->preambles = preambles;
        }
        for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
            write_losses(env, watch, direction, ticks);
        }
    }
}
