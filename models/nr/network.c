/* A network's life and its outputs: the public face of the model. */
#include "model.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/units.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

static const char *const counter_names[NR_COUNTERS] = {
    [NR_COUNT_TB_NEW] = "tb_new",
    [NR_COUNT_TB_RETX] = "tb_retx",
    [NR_COUNT_ACK] = "ack",
    [NR_COUNT_NACK] = "nack",
    [NR_COUNT_RLC_RETX] = "rlc_retx",
    [NR_COUNT_HARQ_DROP] = "harq_drop",
    [NR_COUNT_SR] = "sr",
    [NR_COUNT_FRAMES] = "frames",
    [NR_COUNT_REFUSED] = "refused",
    [NR_COUNT_DELIVERED] = "delivered",
    [NR_COUNT_DELIVERED_BYTES] = "delivered_bytes",
    [NR_COUNT_TIMEOUTS] = "timeouts",
    [NR_COUNT_DROPPED] = "dropped",
    [NR_COUNT_DEADLINE_MISSES] = "deadline_misses",
    [NR_COUNT_HANDOVERS] = "handovers",
    [NR_COUNT_RLF] = "rlf",
    [NR_COUNT_RACH_PREAMBLES] = "rach_preambles",
    [NR_COUNT_RACH_FAILURES] = "rach_failures",
};

/* NULL if this processor lacks the instructions. */
static const struct nr_kernels *kernels_for(int simd)
{
#ifdef __x86_64__
    bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
    if ((simd == NR_SIMD_AUTO || simd == NR_SIMD_AVX512) && has_avx512) {
        return &wly_nr_kernels_avx512;
    }
    if ((simd == NR_SIMD_AUTO || simd == NR_SIMD_AVX2) && __builtin_cpu_supports("avx2")) {
        return &wly_nr_kernels_avx2;
    }
#endif
    if (simd == NR_SIMD_AUTO || simd == NR_SIMD_128) {
        return &wly_nr_kernels_128;
    }
    return simd == NR_SIMD_SCALAR ? &wly_nr_kernels_scalar : NULL;
}

static int count_threads(const struct whylate_nr *nr)
{
    /* Waking a thread costs about as much as stepping a UE through this many slots. */
    const int64_t worthwhile_ue_slots = 8000;
    int64_t threads = nr->scenario->threads;
    if (threads == NR_UNSET) {
        cpu_set_t cpus;
        int64_t ue_slots = (int64_t)nr->scenario->envs * nr->ue_count * nr->carrier.slots_per_step;
        threads = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
        threads = nr_min(threads, nr_max(1, ue_slots / worthwhile_ue_slots));
    }
    return (int)nr_min(threads, nr->scenario->envs);
}

static void describe(struct whylate_nr *nr)
{
    const struct whylate_nr_scenario *scenario = nr->scenario;
    nr->ue_count = scenario->ues + nr_background_ues(scenario);
    nr->info = (struct whylate_nr_info){
        .envs = scenario->envs,
        .ues = scenario->ues,
        .background_ues = nr_background_ues(scenario),
        .cells = scenario->n_cells,
        .prbs = nr->carrier.prbs,
        .rbgs = nr->carrier.rbgs,
        .slots_per_step = nr->carrier.slots_per_step,
        .threads = count_threads(nr),
        .ul = scenario->ul,
        .dl = scenario->dl,
        .slot_ns = nr->carrier.slot_ns,
        .simd = nr->kernels->name,
    };
}

static void *allocate_lines(size_t count, size_t each_bytes)
{
    void *memory = aligned_alloc(NR_CACHE_LINE, count * each_bytes);
    return memory != NULL ? memset(memory, 0, count * each_bytes) : NULL;
}

static int make_envs(struct whylate_nr *nr, struct whylate_error *error)
{
    uint64_t bytes = wly_nr_env_bytes(nr) * nr->info.envs;
    bool fits = bytes < (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 4 * 3;
    nr->envs = allocate_lines(nr->info.envs, sizeof *nr->envs);
    nr->work = allocate_lines(nr->info.threads, sizeof *nr->work);
    fits &= nr->envs != NULL && nr->work != NULL;
    for (int i = 0; fits && i < nr->info.envs; i++) {
        fits = wly_nr_env_init(nr, &nr->envs[i], i) == 0;
    }
    for (int i = 0; fits && i < nr->info.threads; i++) {
        fits = wly_nr_work_init(nr, &nr->work[i]) == 0;
    }
    if (!fits) {
        return wly_fail(error,
                        "%d envs of %d UEs need %s, more than the memory allows; lower envs, ues "
                        "or frame_buffer",
                        nr->info.envs, nr->ue_count, wly_size(bytes).text);
    }
    return 0;
}

static int build(struct whylate_nr *nr, struct whylate_error *error)
{
    if (wly_nr_scenario_check(nr->scenario, error) < 0 ||
        wly_nr_carrier_init(&nr->carrier, nr->scenario, error) < 0) {
        return -1;
    }
    nr->kernels = kernels_for(nr->scenario->simd);
    if (nr->kernels == NULL) {
        return wly_fail(error, "simd asks for instructions that this processor lacks; use auto");
    }
    describe(nr);
    wly_nr_traffic_plan(nr);
    wly_nr_observations_lay_out(nr);
    nr->slots = wly_allocate(nr->carrier.slots_per_step, sizeof *nr->slots);
    nr->rho_after = wly_allocate(nr->carrier.slots_per_step + 1, sizeof *nr->rho_after);
    for (int slots = 0; slots <= nr->carrier.slots_per_step; slots++) {
        nr->rho_after[slots] = (float)pow(nr->carrier.rho_per_slot, slots);
    }
    if (make_envs(nr, error) < 0) {
        return -1;
    }
    nr->workers = wly_nr_workers_start(nr, error);
    return nr->workers != NULL ? 0 : -1;
}

struct whylate_nr *whylate_nr_new(const struct whylate_nr_scenario *scenario,
                                  struct whylate_error *error)
{
    struct whylate_nr *nr = wly_allocate(1, sizeof *nr);
    nr->scenario = wly_nr_scenario_copy(scenario);
    if (build(nr, error) < 0) {
        whylate_nr_free(nr);
        return NULL;
    }
    return nr;
}

void whylate_nr_free(struct whylate_nr *nr)
{
    if (nr == NULL) {
        return;
    }
    whylate_nr_trace_close(nr, NULL);
    wly_nr_workers_stop(nr->workers);
    for (int i = 0; nr->envs != NULL && i < nr->info.envs; i++) {
        free(nr->envs[i].memory);
    }
    for (int i = 0; nr->work != NULL && i < nr->info.threads; i++) {
        free(nr->work[i].memory);
    }
    free(nr->envs);
    free(nr->work);
    free(nr->observations);
    free(nr->slots);
    free(nr->rho_after);
    wly_nr_carrier_release(&nr->carrier);
    whylate_nr_scenario_free(nr->scenario);
    free(nr);
}

const struct whylate_nr_info *whylate_nr_info(const struct whylate_nr *nr)
{
    return &nr->info;
}

const double *whylate_nr_cell_position_m(const struct whylate_nr *nr, int cell)
{
    return cell >= 0 && cell < nr->info.cells ? nr->carrier.cell_m[cell] : NULL;
}

int wly_nr_select(const struct whylate_nr *nr, int env, int ue, struct nr_selection *selection,
                  struct whylate_error *error)
{
    if (env < WHYLATE_NR_ALL || env >= nr->info.envs) {
        return wly_fail(error, "there is no env %d; use 0 to %d", env, nr->info.envs - 1);
    }
    if (ue < WHYLATE_NR_ALL || ue >= nr->ue_count) {
        return wly_fail(error, "there is no UE %d; use 0 to %d", ue, nr->ue_count - 1);
    }
    *selection = (struct nr_selection){
        .first_env = env == WHYLATE_NR_ALL ? 0 : env,
        .end_env = env == WHYLATE_NR_ALL ? nr->info.envs : env + 1,
        .first_ue = ue == WHYLATE_NR_ALL ? 0 : ue,
        .end_ue = ue == WHYLATE_NR_ALL ? nr->info.ues : ue + 1,
    };
    return 0;
}

void whylate_nr_step(struct whylate_nr *nr)
{
    for (int i = 0; i < nr->carrier.slots_per_step; i++) {
        nr->slots[i] = wly_nr_slot(&nr->carrier, nr->scenario, nr_first_slot(nr) + i);
    }
    if (nr->trace != NULL) {
        wly_nr_trace_begin_step(nr);
    }
    if (nr->is_serial) {
        for (int i = 0; i < nr->info.envs; i++) {
            wly_nr_env_step(nr, &nr->envs[i], nr->work);
        }
    } else {
        wly_nr_workers_step(nr->workers);
    }
    nr->info.step++;
    if (nr->trace != NULL) {
        wly_nr_trace_end_step(nr);
    }
}

void whylate_nr_step_observed(struct whylate_nr *nr, void *block)
{
    nr->observed = block;
    whylate_nr_step(nr);
    nr->observed = NULL;
}

const struct whylate_nr_outcome *whylate_nr_outcomes(const struct whylate_nr *nr, int env,
                                                     size_t *count)
{
    bool exists = env >= 0 && env < nr->info.envs;
    *count = exists ? nr->envs[env].outcome_count : 0;
    return exists ? nr->envs[env].outcomes : NULL;
}

int whylate_nr_reset(struct whylate_nr *nr, int env, struct whylate_error *error)
{
    struct nr_selection chosen;
    if (wly_nr_select(nr, env, WHYLATE_NR_ALL, &chosen, error) < 0) {
        return -1;
    }
    if (nr->trace != NULL && wly_nr_trace_go_on(nr)) {
        for (int i = chosen.first_env; i < chosen.end_env; i++) {
            wly_nr_trace_before_reset(nr, &nr->envs[i]);
        }
    }
    if (env == WHYLATE_NR_ALL) {
        nr->earlier_runs_ns += nr_first_slot(nr) * nr->carrier.slot_ns;
        nr->info.step = 0;
        nr->run++;
    } else {
        nr->envs[env].episode++;
    }
    for (int i = chosen.first_env; i < chosen.end_env; i++) {
        wly_nr_env_reset(nr, &nr->envs[i]);
        if (nr->trace != NULL) {
            wly_nr_trace_reset(nr, &nr->envs[i]);
        }
    }
    return 0;
}

const char *whylate_nr_counter_name(size_t index)
{
    return index < NR_COUNTERS ? counter_names[index] : NULL;
}

int64_t whylate_nr_counter(const struct whylate_nr *nr, const char *name, int env, int ue,
                           enum whylate_nr_direction direction)
{
    size_t counter = 0;
    while (counter < NR_COUNTERS && strcmp(name, counter_names[counter]) != 0) {
        counter++;
    }
    struct nr_selection chosen;
    if (counter == NR_COUNTERS || (unsigned)direction >= NR_DIRECTIONS ||
        wly_nr_select(nr, env, ue, &chosen, NULL) < 0) {
        return -1;
    }
    int64_t total = 0;
    for (int i = chosen.first_env; i < chosen.end_env; i++) {
        for (int j = chosen.first_ue; j < chosen.end_ue; j++) {
            total += nr->envs[i].links[direction][j].counters[counter];
        }
    }
    return total;
}

void whylate_nr_set_sinr_hook(struct whylate_nr *nr,
                              void (*hook)(const struct whylate_nr_sinr *sinr, void *context),
                              void *context)
{
    nr->hook = hook;
    nr->hook_context = context;
}

void whylate_nr_set_serial(struct whylate_nr *nr, bool is_serial)
{
    nr->is_serial = is_serial;
}

static bool has_mcs(const struct whylate_nr *nr, int mcs)
{
    return mcs >= 0 && mcs < wly_nr_mcs_count(nr->scenario->mcs_table);
}

double whylate_nr_bler(const struct whylate_nr *nr, int mcs, double sinr_db, double code_block_bits)
{
    return has_mcs(nr, mcs)
               ? wly_nr_bler(nr->carrier.curves, mcs, (float)sinr_db, (float)code_block_bits)
               : NAN;
}

double whylate_nr_threshold_db(const struct whylate_nr *nr, int mcs)
{
    return has_mcs(nr, mcs) ? nr->carrier.threshold_db[mcs] : NAN;
}
