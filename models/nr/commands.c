/* The edge loop's way back: from a job's result to the command that a UE holds. */
#include "model.h"

#include <string.h>

#define LOWEST_RETURN_SNR_DB (-20.0)

static void remove_command(struct nr_loop *loop, struct nr_command *commands, int index)
{
    memmove(&commands[index], &commands[index + 1],
            (--loop->command_count - index) * sizeof *commands);
}

/* NULL unless the downlink frame carries a command that is still under way. */
struct nr_command *wly_nr_command_of(const struct whylate_nr *nr, const struct nr_env *env, int ue,
                                     const struct nr_frame *frame)
{
    for (int i = 0; frame->source == NR_COMMAND && i < env->loops[ue].command_count; i++) {
        if (nr_commands_of(nr, env, ue)[i].serial == frame->mark) {
            return &nr_commands_of(nr, env, ue)[i];
        }
    }
    return NULL;
}

/* The last step's command, if it goes by the downlink, is the last in the list. */
static void queue_command(const struct whylate_nr *nr, struct nr_env *env, int ue)
{
    struct nr_loop *loop = &env->loops[ue];
    struct nr_command *command = &nr_commands_of(nr, env, ue)[loop->command_count - 1];
    if (command->due_ns != NR_NEVER || command->serial != 0) {
        return;
    }
    loop->last_serial = loop->last_serial % INT32_MAX + 1;
    struct nr_frame frame = {.arrival_slot = nr_first_slot(nr),
                             .deadline_ns = NR_NEVER,
                             .bytes = (uint32_t)nr->scenario->edge.cmd_bytes,
                             .mark = loop->last_serial,
                             .source = NR_COMMAND};
    if (wly_nr_enqueue(nr, env, &env->links[WHYLATE_NR_DL][ue], &frame)) {
        command->serial = loop->last_serial;
        return;
    }
    wly_nr_observe_command_refused(nr, env, ue, command);
    loop->command_count--;
    loop->dropped_commands++;
}

void wly_nr_commands_begin_step(const struct whylate_nr *nr, struct nr_env *env)
{
    for (int ue = 0; ue < nr->info.ues; ue++) {
        struct nr_loop *loop = &env->loops[ue];
        *loop = (struct nr_loop){.result.capture_step = -1,
                                 .held = loop->held,
                                 .command_count = loop->command_count,
                                 .last_serial = loop->last_serial};
        if (loop->command_count > 0) {
            queue_command(nr, env, ue);
        }
    }
}

/* Of two results from one capture step, the later has the fresher frame. */
void wly_nr_commands_take_result(struct nr_env *env, const struct nr_job *job, int64_t done_ns)
{
    struct nr_loop *loop = &env->loops[job->ue];
    struct nr_command result = {.capture_step = job->capture_step,
                                .edge_ns = job->arrival_ns,
                                .done_ns = done_ns,
                                .due_ns = NR_NEVER,
                                .number = job->number};
    bool is_newest = result.capture_step >= loop->result.capture_step;
    loop->done++;
    if (loop->result.capture_step >= 0) {
        wly_nr_observe_result_end(env, is_newest ? &loop->result : &result);
    }
    if (is_newest) {
        loop->result = result;
    }
}

static int64_t draw_return_ns(const struct whylate_nr *nr, struct nr_env *env, int ue)
{
    const struct nr_edge_config *edge = &nr->scenario->edge;
    double snr_db =
        nr_mean_db(nr, nr_row(nr, env->ref_db[WHYLATE_NR_UL], ue)) + edge->ret_snr_offset_db;
    double snr = pow(10, fmin(fmax(snr_db, LOWEST_RETURN_SNR_DB), 1000) / 10);
    double share = isnan(edge->ret_share) ? 1.0 / nr->info.ues : edge->ret_share;
    double band_hz = nr->carrier.prbs * ldexp(12 * 15000, nr->scenario->mu);
    double rate_bps = edge->ret_rate_eta * share * band_hz * log2(1 + snr);
    double wait_ms =
        edge->ret_fixed_ms + edge->ret_jitter_ms * nr_uniform(&env->edge.return_random);
    return llround(fmin(1e6 * wait_ms + 8e9 * edge->cmd_bytes / rate_bps, 1e18));
}

static void follow_downlink(const struct whylate_nr *nr, struct nr_env *env, int ue)
{
    const struct nr_link *link = &env->links[WHYLATE_NR_DL][ue];
    for (const struct nr_frame *frame = link->frames; frame < link->frames + link->frame_count;
         frame++) {
        struct nr_command *command =
            frame->status != WHYLATE_NR_QUEUED ? wly_nr_command_of(nr, env, ue, frame) : NULL;
        if (command != NULL && frame->status == WHYLATE_NR_DELIVERED) {
            command->due_ns = frame->finish_ns;
        } else if (command != NULL) {
            struct nr_command *commands = nr_commands_of(nr, env, ue);
            remove_command(&env->loops[ue], commands, (int)(command - commands));
            env->loops[ue].dropped_commands++;
        }
    }
}

/* The UE keeps the newest of the commands that have come. */
static void receive_until(const struct whylate_nr *nr, struct nr_env *env, int ue, int64_t until_ns)
{
    struct nr_loop *loop = &env->loops[ue];
    struct nr_command *commands = nr_commands_of(nr, env, ue);
    for (int i = 0; i < loop->command_count; i++) {
        if (commands[i].due_ns > until_ns) {
            continue;
        }
        if (commands[i].capture_step > loop->held.capture_step) {
            loop->held = commands[i];
            loop->has_new_command = true;
        }
        wly_nr_observe_command_end(nr, env, &commands[i], NR_RECORD_COMMAND_ARRIVED,
                                   commands[i].due_ns);
        remove_command(loop, commands, i--);
    }
}

static void send_result(const struct whylate_nr *nr, struct nr_env *env, int ue)
{
    const struct nr_edge_config *edge = &nr->scenario->edge;
    struct nr_loop *loop = &env->loops[ue];
    struct nr_command *commands = nr_commands_of(nr, env, ue);
    struct nr_command command = loop->result;
    receive_until(nr, env, ue, command.done_ns);
    if (loop->command_count == edge->ret_inflight) {
        wly_nr_observe_command_end(nr, env, commands, NR_RECORD_COMMAND_REPLACED, command.done_ns);
        remove_command(loop, commands, 0);
        loop->dropped_commands++;
    }
    if (edge->return_path != NR_RETURN_DOWNLINK) {
        bool is_instant = edge->return_path == NR_RETURN_INSTANT;
        command.due_ns = command.done_ns + (is_instant ? 0 : draw_return_ns(nr, env, ue));
    }
    commands[loop->command_count++] = command;
}

void wly_nr_commands_end_step(const struct whylate_nr *nr, struct nr_env *env)
{
    for (int ue = 0; ue < nr->info.ues; ue++) {
        if (nr->scenario->edge.return_path == NR_RETURN_DOWNLINK) {
            follow_downlink(nr, env, ue);
        }
        if (env->loops[ue].result.capture_step >= 0) {
            send_result(nr, env, ue);
        }
        receive_until(nr, env, ue, (nr->info.step + 1) * nr_step_ns(nr));
    }
}
