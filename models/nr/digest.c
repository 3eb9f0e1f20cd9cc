/* A hash of a network's state. It leaves out what may differ between equal runs: addresses, the
 * padding of rows, and the numbers that a trace gives to frames. */
#include "model.h"

#include <string.h>

static void add_words(uint64_t *hash, const int64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        *hash = nr_child_stream(*hash, (uint64_t)words[i]);
    }
}

#define ADD(hash, ...)                              \
    add_words(hash, (const int64_t[]){__VA_ARGS__}, \
              sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

static int64_t bits_of(double value)
{
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static void add_rows(uint64_t *hash, const struct whylate_nr *nr, float *rows, int count)
{
    for (int row = 0; row < count; row++) {
        for (int s = 0; s < nr->carrier.rbgs; s++) {
            ADD(hash, bits_of(nr_row(nr, rows, row)[s]));
        }
    }
}

static void add_link(uint64_t *hash, const struct nr_link *link)
{
    ADD(hash, link->arrived, link->sent, link->reported_bytes, link->sr_slot, link->busy,
        link->acked, bits_of(link->olla_db), bits_of(link->average_bytes), link->last_sent_slot,
        link->floor, link->queued, bits_of(link->weight), link->last_prbs);
    add_words(hash, link->counters, NR_COUNTERS);
    for (int i = 0; i < link->frame_count; i++) {
        const struct nr_frame *frame = &link->frames[i];
        ADD(hash, frame->hi, frame->arrival_slot, frame->finish_ns, frame->lost, frame->tag,
            frame->priority);
    }
    for (uint32_t held = link->busy | link->acked; held != 0; held &= held - 1) {
        const struct nr_process *process = &link->processes[__builtin_ctz(held)];
        ADD(hash, process->lo, process->hi, process->ready_slot, process->block.bits,
            bits_of(process->combined_sinr), process->transmissions, process->mcs, process->rbgs);
    }
}

static void add_ue(uint64_t *hash, const struct nr_ue *ue)
{
    ADD(hash, ue->cell, ue->access, ue->wait, bits_of(ue->closed_loop_db), ue->tpc_slot,
        ue->last_active_slot, bits_of(ue->position_m[0]), bits_of(ue->position_m[1]), ue->a3_cell,
        ue->a3_slots, ue->resume_slot, ue->out_of_sync, ue->in_sync, ue->t310_slot, ue->t311_slot,
        ue->reestablish_slot, ue->rach_attempts, ue->preamble_slot, ue->served_slot,
        bits_of(ue->start_m[0]), bits_of(ue->start_m[1]));
}

static void add_reporter(uint64_t *hash, const struct nr_reporter *reporter)
{
    ADD(hash, reporter->hidden_bytes, reporter->tail_slot, reporter->is_owed_bootstrap,
        reporter->is_armed);
    for (int i = 0; i < reporter->report_count; i++) {
        ADD(hash, reporter->reports[i].slot, reporter->reports[i].bytes);
    }
}

static void add_edge(uint64_t *hash, const struct whylate_nr *nr, const struct nr_env *env)
{
    ADD(hash, env->edge.service_random, env->edge.return_random);
    for (int i = 0; i < env->edge.job_count; i++) {
        ADD(hash, env->jobs[i].ue, env->jobs[i].arrival_ns, bits_of(env->jobs[i].left_ns));
    }
    for (int ue = 0; ue < nr->info.ues; ue++) {
        ADD(hash, env->loops[ue].held.capture_step, env->loops[ue].held.due_ns);
        for (int i = 0; i < env->loops[ue].command_count; i++) {
            const struct nr_command *command = &nr_commands_of(nr, env, ue)[i];
            ADD(hash, command->capture_step, command->due_ns, command->serial);
        }
    }
}

static void add_env(uint64_t *hash, const struct whylate_nr *nr, const struct nr_env *env)
{
    ADD(hash, env->episode, env->fading_random, env->decode_random, env->access_random,
        env->background_random);
    add_rows(hash, nr, env->fading.real, nr->ue_count * nr->info.cells);
    add_rows(hash, nr, env->fading.imaginary, nr->ue_count * nr->info.cells);
    for (int direction = 0; direction < NR_DIRECTIONS; direction++) {
        add_rows(hash, nr, env->ref_db[direction], nr->ue_count);
        add_rows(hash, nr, env->csi_db[direction], nr->ue_count);
        for (int ue = 0; ue < nr->ue_count; ue++) {
            add_link(hash, &env->links[direction][ue]);
        }
    }
    for (int ue = 0; ue < nr->ue_count; ue++) {
        add_ue(hash, &env->ues[ue]);
        if (env->reporters != NULL) {
            add_reporter(hash, &env->reporters[ue]);
        }
        if (env->meters != NULL) {
            ADD(hash, bits_of(env->meters[ue].used_j), bits_of(env->meters[ue].battery_j));
        }
    }
    if (env->loops != NULL) {
        add_edge(hash, nr, env);
    }
    for (int i = 0; i < nr->ue_count * nr->traffic_count; i++) {
        ADD(hash, env->sources[i].random, bits_of(env->sources[i].next_ms));
    }
}

uint64_t whylate_nr_digest(const struct whylate_nr *nr)
{
    uint64_t hash = 0;
    ADD(&hash, nr->run, nr->info.step);
    for (int env = 0; env < nr->info.envs; env++) {
        add_env(&hash, nr, &nr->envs[env]);
    }
    return hash;
}
