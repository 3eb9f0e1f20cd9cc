/* The edge's servers, simulated in continuous time after a step's slots. */
#include "model.h"

#include "base/memory.h"

#include <string.h>

struct pool {
    const struct whylate_nr *nr;
    const struct nr_edge_config *config;
    struct nr_env *env;
    int64_t now_ns;
};

void wly_nr_edge_reset(const struct whylate_nr *nr, struct nr_env *env, uint64_t random)
{
    env->edge = (struct nr_edge){nr_child_stream(random, 0), nr_child_stream(random, 1), 0};
    for (int ue = 0; ue < nr->info.ues; ue++) {
        env->loops[ue] = (struct nr_loop){.result.capture_step = -1, .held.capture_step = -1};
    }
}

static bool shares_servers(const struct pool *pool)
{
    return pool->config->discipline == NR_PROCESSOR_SHARING;
}

/* The first this many jobs are being served. */
static int served_count(const struct pool *pool)
{
    int jobs = pool->env->edge.job_count;
    return shares_servers(pool) ? jobs : WLY_MIN(jobs, pool->config->servers_per_env);
}

/* How many times longer than alone a served job takes. */
static double slowdown(const struct pool *pool)
{
    return fmax(1, (double)served_count(pool) / pool->config->servers_per_env);
}

static bool can_miss_deadline(const struct pool *pool, const struct nr_job *job)
{
    return shares_servers(pool) || !job->is_started;
}

static int64_t time_left_ns(const struct pool *pool, const struct nr_job *job)
{
    return llround(fmax(0, job->left_ns * slowdown(pool)));
}

/* The next completion or deadline. */
static int64_t next_event_ns(const struct pool *pool)
{
    int64_t next_ns = NR_NEVER;
    for (const struct nr_job *job = pool->env->jobs;
         job < pool->env->jobs + pool->env->edge.job_count; job++) {
        if (job->is_started) {
            next_ns = nr_min(next_ns, pool->now_ns + time_left_ns(pool, job));
        }
        if (can_miss_deadline(pool, job)) {
            next_ns = nr_min(next_ns, job->deadline_ns);
        }
    }
    return next_ns;
}

/* Leaves nothing of the jobs that end by then, so that rounding cannot keep one. */
static void serve_until(struct pool *pool, int64_t until_ns)
{
    int64_t elapsed_ns = until_ns - pool->now_ns;
    for (int i = 0; i < served_count(pool); i++) {
        struct nr_job *job = &pool->env->jobs[i];
        job->left_ns = time_left_ns(pool, job) <= elapsed_ns
                           ? 0
                           : job->left_ns - (double)elapsed_ns / slowdown(pool);
    }
    pool->now_ns = until_ns;
}

/* `freed_by` is the number of the job whose server is taken over, or -1. */
static void start_jobs(const struct pool *pool, int64_t freed_by)
{
    for (int i = served_count(pool) - 1; i >= 0 && !pool->env->jobs[i].is_started; i--) {
        struct nr_job *job = &pool->env->jobs[i];
        wly_nr_observe_start(pool->env, job, pool->now_ns, freed_by);
        job->is_started = true;
        job->told_ns = pool->now_ns;
    }
}

static void remove_job(const struct pool *pool, int index, int record)
{
    struct nr_job *job = &pool->env->jobs[index];
    int64_t number = job->number;
    wly_nr_observe_job_end(pool->env, job, record, pool->now_ns);
    if (record == NR_RECORD_EDGE_DONE) {
        wly_nr_commands_take_result(pool->env, job, pool->now_ns);
    } else {
        pool->env->loops[job->ue].dropped_late++;
    }
    memmove(job, job + 1, (--pool->env->edge.job_count - index) * sizeof *job);
    start_jobs(pool, number);
}

/* Completions come first, so a job that a server takes at its very deadline is in time. */
static void end_jobs(const struct pool *pool)
{
    struct nr_env *env = pool->env;
    for (int i = 0; i < served_count(pool); i++) {
        if (env->jobs[i].left_ns == 0) {
            remove_job(pool, i--, NR_RECORD_EDGE_DONE);
        }
    }
    for (int i = 0; i < env->edge.job_count; i++) {
        if (can_miss_deadline(pool, &env->jobs[i]) && env->jobs[i].deadline_ns <= pool->now_ns) {
            remove_job(pool, i--, NR_RECORD_EDGE_DEADLINE);
        }
    }
}

static void run_until(struct pool *pool, int64_t until_ns)
{
    for (int64_t next_ns; (next_ns = next_event_ns(pool)) <= until_ns;) {
        serve_until(pool, next_ns);
        end_jobs(pool);
    }
    serve_until(pool, until_ns);
}

static double draw_service_ns(const struct pool *pool, int size_class)
{
    const struct nr_list *service_ms = &pool->config->service_ms;
    double mean_ns =
        1e6 * service_ms->values[service_ms->count > 1 ? WLY_MAX(size_class - 1, 0) : 0];
    return pool->config->service_dist == NR_SERVICE_EXPONENTIAL
               ? nr_exponential(&pool->env->edge.service_random, mean_ns)
               : mean_ns;
}

static void admit(const struct pool *pool, struct nr_job *job)
{
    struct nr_env *env = pool->env;
    job->left_ns = job->told_left_ns = draw_service_ns(pool, job->size_class);
    if (job->arrival_ns > job->deadline_ns) {
        env->loops[job->ue].dropped_late++;
        wly_nr_observe_job_end(env, job, NR_RECORD_EDGE_DEADLINE, pool->now_ns);
    } else if (env->edge.job_count == pool->config->queue_cap + pool->config->servers_per_env) {
        env->loops[job->ue].dropped_full++;
        wly_nr_observe_job_end(env, job, NR_RECORD_EDGE_FULL, pool->now_ns);
    } else {
        env->jobs[env->edge.job_count++] = *job;
        start_jobs(pool, -1);
    }
}

static int compare_arrivals(const void *left, const void *right)
{
    const struct nr_job *a = left;
    const struct nr_job *b = right;
    if (a->arrival_ns != b->arrival_ns) {
        return WLY_COMPARE(a->arrival_ns, b->arrival_ns);
    }
    return a->ue != b->ue ? WLY_COMPARE(a->ue, b->ue) : WLY_COMPARE(a->queue_index, b->queue_index);
}

static size_t list_arrivals(const struct pool *pool, struct nr_job *jobs)
{
    const struct nr_env *env = pool->env;
    double deadline_ms = pool->config->deadline_ms;
    size_t count = 0;
    for (size_t i = 0; i < env->outcome_count; i++) {
        const struct whylate_nr_outcome *ended = &env->outcomes[i];
        if (ended->direction != WHYLATE_NR_UL || ended->status != WHYLATE_NR_DELIVERED) {
            continue;
        }
        const struct nr_frame *frame =
            &env->links[WHYLATE_NR_UL][ended->ue].frames[ended->queue_index];
        int64_t step = nr_capture_step(pool->nr, frame);
        jobs[count++] = (struct nr_job){
            .capture_step = step,
            .arrival_ns = ended->end_ns,
            .deadline_ns = isnan(deadline_ms)
                               ? NR_NEVER
                               : step * nr_step_ns(pool->nr) + llround(deadline_ms * 1e6),
            .ue = ended->ue,
            .queue_index = ended->queue_index,
            .size_class = frame->size_class,
            .number = frame->number,
            .told_ns = ended->end_ns,
        };
    }
    qsort(jobs, count, sizeof *jobs, compare_arrivals);
    return count;
}

void wly_nr_edge_step(const struct whylate_nr *nr, struct nr_env *env, struct nr_work *work)
{
    int64_t start_ns = nr->info.step * nr_step_ns(nr);
    struct pool pool = {nr, &nr->scenario->edge, env, start_ns};
    size_t count = list_arrivals(&pool, work->arrivals);
    for (size_t i = 0; i < count; i++) {
        run_until(&pool, work->arrivals[i].arrival_ns);
        admit(&pool, &work->arrivals[i]);
    }
    run_until(&pool, start_ns + nr_step_ns(nr));
    wly_nr_commands_end_step(nr, env);
}
