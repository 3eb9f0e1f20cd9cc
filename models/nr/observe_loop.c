/* Writes what became of a traced frame after its uplink: at the edge, and on the way back. */
#include "trace.h"

#include "nr_trace/columns.h"

#include <string.h>

void wly_nr_hold_back(struct nr_env_trace *trace, int record, uint64_t ticks, uint64_t id,
                      const uint64_t *values, unsigned count)
{
    /* A word more than it has, so that `first_value` also gives the order in which they came. */
    size_t first = trace->held_values.count;
    *WLY_APPEND(&trace->held) =
        (struct nr_held_record){ticks, id, (uint32_t)record, (uint32_t)first};
    *WLY_AT(&trace->held_values, first + count) = 0;
    memcpy(&trace->held_values.items[first], values, count * sizeof *values);
}

static int compare_held(const void *left, const void *right)
{
    const struct nr_held_record *a = left;
    const struct nr_held_record *b = right;
    NR_ORDER_BY(a, b, ticks)
    return WLY_COMPARE(a->first_value, b->first_value);
}

/* Writes what was held back before `until_ticks`, in the order of time, and keeps the rest. */
static void release(struct nr_env_trace *trace, uint64_t until_ticks)
{
    NR_SORT(&trace->held, compare_held);
    struct nr_held_record *held = trace->held.items;
    uint64_t *values = trace->held_values.items;
    size_t count = trace->held.count;
    size_t i = 0;
    trace->holds_back = false;
    for (; i < count && held[i].ticks < until_ticks; i++) {
        nr_write(trace, (int)held[i].record, held[i].ticks, held[i].id,
                 &values[held[i].first_value], wly_nr_records[held[i].record].field_count);
    }
    trace->held.count = 0;
    trace->held_values.count = 0;
    trace->held_from_ticks = until_ticks;
    trace->holds_back = until_ticks != UINT64_MAX;
    if (i < count) {
        memset(&trace->held_values, 0, sizeof trace->held_values);
        for (; i < count; i++) {
            wly_nr_hold_back(trace, (int)held[i].record, held[i].ticks, held[i].id,
                             &values[held[i].first_value],
                             wly_nr_records[held[i].record].field_count);
        }
        free(values);
    }
}

/* Where a job's `service` would end if it were told now. */
static int64_t served_until_ns(const struct nr_job *job, int64_t now_ns)
{
    return nr_min(now_ns, job->told_ns + llround(job->told_left_ns) - llround(job->left_ns));
}

static bool has_lost_time(const struct nr_job *job, int64_t now_ns)
{
    return job->number >= 0 && job->is_started && served_until_ns(job, now_ns) < now_ns;
}

/* Tells the service of shared jobs so far, so that nothing need be held back. */
void wly_nr_observe_settle(const struct nr_env *env, int64_t now_ns)
{
    for (int i = 0; i < env->edge.job_count; i++) {
        if (has_lost_time(&env->jobs[i], now_ns)) {
            wly_nr_observe_service(env, &env->jobs[i], now_ns);
        }
    }
    release(env->trace, UINT64_MAX);
}

/* At the end of a step. A shared job's `service` will be written when the job ends, but at an
 * earlier time, so all that may come after it stays held back. */
void wly_nr_observe_release(const struct nr_env *env, int64_t now_ns)
{
    uint64_t until_ticks = UINT64_MAX;
    for (int i = 0; i < env->edge.job_count; i++) {
        if (has_lost_time(&env->jobs[i], now_ns)) {
            until_ticks =
                WLY_MIN(until_ticks, nr_ticks(env->trace, served_until_ns(&env->jobs[i], now_ns)));
        }
    }
    release(env->trace, until_ticks);
    if (env->trace->held.count > NR_MAX_HELD_RECORDS) {
        wly_nr_observe_settle(env, now_ns);
    }
}

static void tell(const struct nr_env *env, int record, int64_t now_ns, int64_t number,
                 int64_t value)
{
    struct nr_env_trace *trace = env->trace;
    trace->teller.write(trace, record, nr_ticks(trace, now_ns), number, (const uint64_t[]){value});
}

static void tell_end(const struct nr_env *env, int record, int64_t now_ns, int64_t number)
{
    if (wly_nr_records[record].kind == WHYLATE_KIND_DROP) {
        tell(env, NR_RECORD_GIVEN_UP, now_ns, number, 0);
    }
    tell(env, record, now_ns, number, 0);
}

static void tell_wait(const struct nr_env *env, const struct nr_job *job, int64_t now_ns,
                      int64_t behind)
{
    if (now_ns > job->arrival_ns) {
        tell(env, behind >= 0 ? NR_RECORD_WAIT_JOB : NR_RECORD_WAIT_SERVER, now_ns, job->number,
             behind);
    }
}

void wly_nr_observe_start(const struct nr_env *env, const struct nr_job *job, int64_t now_ns,
                          int64_t behind)
{
    if (job->number >= 0) {
        tell_wait(env, job, now_ns, behind);
        tell(env, NR_RECORD_EDGE_START, now_ns, job->number, 0);
    }
}

/* A job that shares the servers is told as if it had one alone for its work, and then none. */
void wly_nr_observe_service(const struct nr_env *env, struct nr_job *job, int64_t now_ns)
{
    if (job->number < 0) {
        return;
    }
    int64_t served_ns = served_until_ns(job, now_ns);
    if (served_ns > job->told_ns) {
        tell(env, NR_RECORD_SERVICE, served_ns, job->number, 0);
    }
    if (now_ns > served_ns) {
        tell(env, NR_RECORD_WAIT_SHARED, now_ns, job->number, 0);
    }
    job->told_ns = now_ns;
    job->told_left_ns = job->left_ns;
}

void wly_nr_observe_job_end(const struct nr_env *env, struct nr_job *job, int record,
                            int64_t now_ns)
{
    if (job->number < 0) {
        return;
    }
    if (job->is_started) {
        wly_nr_observe_service(env, job, now_ns);
    } else {
        tell_wait(env, job, now_ns, env->edge.job_count > 0 ? env->jobs->number : -1);
    }
    tell_end(env, record, now_ns, job->number);
}

/* A result that never becomes a command, as another of its step is newer, ends where it was ready.
 * That is no drop. Nor is it a discard: the frames that waited longest in a stall end this way. */
void wly_nr_observe_result_end(const struct nr_env *env, const struct nr_command *result)
{
    if (result->number >= 0) {
        tell(env, NR_RECORD_SUPERSEDED, result->done_ns, result->number, 0);
    }
}

/* Once a command has a downlink frame, that frame's records tell the rest. */
void wly_nr_observe_command_end(const struct whylate_nr *nr, const struct nr_env *env,
                                const struct nr_command *command, int record, int64_t now_ns)
{
    if (command->number < 0 || command->serial != 0) {
        return;
    }
    if (now_ns > command->done_ns) {
        bool waits = nr->scenario->edge.return_path == NR_RETURN_DOWNLINK;
        tell(env, waits ? NR_RECORD_WAIT_STEP : NR_RECORD_WAIT_RETURN, now_ns, command->number, 0);
    }
    tell_end(env, record, now_ns, command->number);
}

/* The loop's own drop tells of it, so its downlink frame gets no `refused` as well. */
void wly_nr_observe_command_refused(const struct whylate_nr *nr, const struct nr_env *env, int ue,
                                    const struct nr_command *command)
{
    for (size_t i = 0; command->number >= 0 && i < env->trace->watches.count; i++) {
        struct nr_watch *watch = &env->trace->watches.items[i];
        watch->links[WHYLATE_NR_DL].refused += watch->ue == ue;
    }
    wly_nr_observe_command_end(nr, env, command, NR_RECORD_COMMAND_REFUSED,
                               nr->info.step * nr_step_ns(nr));
}

/* Before the env's reset. */
void wly_nr_observe_loops_flushed(const struct whylate_nr *nr, const struct nr_env *env)
{
    int64_t now_ns = nr->info.step * nr_step_ns(nr);
    for (int i = 0; i < env->edge.job_count; i++) {
        wly_nr_observe_job_end(env, &env->jobs[i], NR_RECORD_FLUSHED, now_ns);
    }
    for (int ue = 0; env->loops != NULL && ue < nr->info.ues; ue++) {
        const struct nr_command *commands = nr_commands_of(nr, env, ue);
        for (int i = 0; i < env->loops[ue].command_count; i++) {
            wly_nr_observe_command_end(nr, env, &commands[i], NR_RECORD_FLUSHED, now_ns);
        }
    }
    release(env->trace, UINT64_MAX);
}
