/* A trace is invisible to the run, and complete. Each configuration runs twice in step, with every
 * UE traced and with none, through partial and full resets; then the tables are held against the
 * outcomes and counters of the run, and are saved and loaded again. */
#include "networks.h"

#include <whylate/explain.h>
#include <whylate/nr_tables.h>

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define COMMON "envs=3;ues=3;control_step_ms=20;timeout_steps=4;max_harq_tx=2;rlc_retx_slots=20"
#define CELLS \
    "n_cells=3;noise_model=thermal;velocities_mps=[[300,100]];a3_ttt_ms=10;ho_interruption_ms=10"
#define TRAFFIC                                                                                  \
    "traffic=[{model: poisson, rate_hz: 40, bytes: 900, priority: 1}, {model: bursty, rate_hz: " \
    "100, "                                                                                      \
    "burst_size: 2, on_off: [0.01, 0.05], bytes: 400, dir: dl}]"

enum {
    STEPS = 18,
    MOST_FRAMES = 4096
};

static char directory[] = "nr-trace-XXXXXX";

static struct whylate_nr_tables *read_tables(const char *path)
{
    struct whylate_reader *reader = whylate_reader_open(path, NULL, &error);
    SUCCEEDS(reader != NULL ? 0 : -1);
    struct whylate_nr_tables *tables = whylate_nr_tables_read(reader, &error);
    SUCCEEDS(tables != NULL ? 0 : -1);
    whylate_reader_close(reader);
    return tables;
}

static struct whylate_nr_tables *close_and_read(struct whylate_nr *nr)
{
    SUCCEEDS(whylate_nr_trace_close(nr, &error));
    return read_tables("capture");
}

static void trace_all(struct whylate_nr *nr)
{
    SUCCEEDS(whylate_nr_trace_open(nr, "capture", &error));
    SUCCEEDS(whylate_nr_trace_attach(nr, WHYLATE_NR_ALL, WHYLATE_NR_ALL, &error));
}

/* Returns the step's observations, to be freed. */
static void *drive(struct whylate_nr *nr, int step)
{
    if (step == 5 || step == 6 || step == 12) {
        SUCCEEDS(whylate_nr_reset(nr, step == 12 ? WHYLATE_NR_ALL : 1, &error));
    }
    int direction = step % 2 == 1 && whylate_nr_info(nr)->dl ? WHYLATE_NR_DL : WHYLATE_NR_UL;
    const uint32_t bytes[9] = {[1] = 6000, [5] = step % 3 * 3000};
    const uint32_t priorities[9] = {[1] = 1, [5] = 1};
    struct whylate_nr_requests bulk = {.bytes = bytes, .priorities = priorities};
    SUCCEEDS(whylate_nr_submit_all(nr, direction, &bulk, NULL, &error));
    for (int i = 0; i < 4; i++) {
        SUCCEEDS(
            whylate_nr_submit(nr, (step + i) % 3, i % 3, direction, 500 + 4000 * i, step, &error));
    }
    void *observed = calloc(1, whylate_nr_observation_bytes(nr));
    whylate_nr_step_observed(nr, observed);
    return observed;
}

/* Keeps the traced run's outcomes by frame number. */
static void compare_outcomes(const struct whylate_nr *traced, const struct whylate_nr *plain,
                             struct whylate_nr_outcome *kept)
{
    for (int env = 0; env < whylate_nr_info(traced)->envs; env++) {
        size_t count;
        size_t plain_count;
        const struct whylate_nr_outcome *outcomes = whylate_nr_outcomes(traced, env, &count);
        const struct whylate_nr_outcome *plain_outcomes =
            whylate_nr_outcomes(plain, env, &plain_count);
        assert_int_equal(count, plain_count);
        for (size_t i = 0; i < count; i++) {
            struct whylate_nr_outcome outcome = outcomes[i];
            assert_in_range(outcome.frame, 0, MOST_FRAMES - 1);
            kept[outcome.frame] = outcome;
            outcome.frame = -1;
            assert_memory_equal(&outcome, &plain_outcomes[i], sizeof outcome);
        }
    }
}

static int64_t count_events(const struct whylate_nr_tables *tables, int kind, int direction)
{
    int64_t count = 0;
    for (size_t i = 0; i < tables->event_count; i++) {
        count += tables->events[i].event == kind && tables->events[i].dir == direction;
    }
    return count;
}

static void check_counts(const struct whylate_nr_tables *tables, const struct whylate_nr *nr)
{
    static const struct {
        int kind;
        const char *counter;
    } pairs[] = {
        {WHYLATE_NR_EVENT_ARRIVAL, "frames"},
        {WHYLATE_NR_EVENT_SR, "sr"},
        {WHYLATE_NR_EVENT_TB_NEW, "tb_new"},
        {WHYLATE_NR_EVENT_TB_RETX, "tb_retx"},
        {WHYLATE_NR_EVENT_ACK, "ack"},
        {WHYLATE_NR_EVENT_NACK, "nack"},
        {WHYLATE_NR_EVENT_RLC_RETX, "rlc_retx"},
        {WHYLATE_NR_EVENT_HARQ_DROP, "harq_drop"},
        {WHYLATE_NR_EVENT_DELIVERED, "delivered"},
        {WHYLATE_NR_EVENT_TIMEOUT, "timeouts"},
        {WHYLATE_NR_EVENT_DROPPED, "dropped"},
    };
    for (int direction = WHYLATE_NR_UL; direction <= WHYLATE_NR_DL; direction++) {
        for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++) {
            assert_int_equal(count_events(tables, pairs[i].kind, direction),
                             total(nr, pairs[i].counter, direction));
        }
    }
    assert_true(total(nr, "tb_retx", WHYLATE_NR_UL) > 0);
    assert_int_equal(count_events(tables, WHYLATE_NR_EVENT_RESET, WHYLATE_NR_UL), 3 + 3 + 9);
}

static bool is_block(const struct whylate_nr_event *event)
{
    return event->event == WHYLATE_NR_EVENT_TB_NEW || event->event == WHYLATE_NR_EVENT_TB_RETX;
}

static void check_grants(const struct whylate_nr_tables *tables, bool has_mini_slots)
{
    for (const struct whylate_nr_event *block = tables->events;
         block < tables->events + tables->event_count; block++) {
        int grants = 0;
        for (const struct whylate_nr_event *row = block;
             row-- > tables->events && row->t_ms == block->t_ms;) {
            grants += row->event == WHYLATE_NR_EVENT_GRANT && row->env == block->env &&
                      row->robot == block->robot && row->dir == block->dir &&
                      row->pid == block->pid && row->n_rbg == block->n_rbg;
        }
        assert_true(!is_block(block) || grants == 1 || (grants > 1 && has_mini_slots));
    }
}

/* The join, as the tables define it, by brute force. A frame that is yet to begin may have moved.
 */
static void check_blocks(const struct whylate_nr_tables *tables,
                         const struct whylate_nr_frame *frame, bool is_reordered)
{
    if (is_reordered && frame->status != WHYLATE_NR_DELIVERED && frame->tb_count == 0) {
        return;
    }
    size_t found = 0;
    for (size_t i = 0; i < tables->event_count; i++) {
        const struct whylate_nr_event *row = &tables->events[i];
        if (is_block(row) && row->run == frame->run && row->episode == frame->episode &&
            row->env == frame->env && row->robot == frame->robot && row->dir == frame->dir &&
            row->lo < frame->hi && row->hi > frame->lo && row->bytes > 0 &&
            row->t_ms >= frame->arrival_ms) {
            assert_true(found < frame->tb_count);
            assert_int_equal(frame->tbs[found++], i);
        }
    }
    assert_int_equal(found, frame->tb_count);
}

static void check_frames(const struct whylate_nr_tables *tables,
                         const struct whylate_nr_outcome *outcomes, bool is_reordered)
{
    for (size_t i = 0; i < tables->frame_count; i++) {
        const struct whylate_nr_frame *frame = &tables->frames[i];
        const struct whylate_nr_outcome *outcome = &outcomes[frame->frame];
        check_blocks(tables, frame, is_reordered);
        assert_int_equal(frame->status, outcome->bytes > 0 ? outcome->status : WHYLATE_NR_QUEUED);
        if (frame->status == WHYLATE_NR_DELIVERED) {
            assert_true(frame->tb_count > 0);
            assert_true(frame->arrival_ms == (double)outcome->arrival_ns / 1e6);
            assert_true(frame->delay_ms == (double)(outcome->end_ns - outcome->arrival_ns) / 1e6);
        }
    }
}

struct journeys {
    const struct whylate_nr_outcome *outcomes;
    int64_t complete, loops;
};

static void check_journey(const struct whylate_journey *journey, void *context)
{
    struct journeys *journeys = context;
    if (journey->status != WHYLATE_COMPLETE) {
        return;
    }
    uint64_t explained_ns = 0;
    for (size_t i = 0; i < journey->hop_count; i++) {
        for (uint32_t j = 0; j < journey->hops[i].cause_count; j++) {
            const struct whylate_cause_time *cause = &journey->hops[i].causes[j];
            explained_ns += cause->cause != WHYLATE_CAUSE_UNKNOWN ? cause->ns : 0;
        }
    }
    const struct whylate_nr_outcome *outcome = &journeys->outcomes[journey->id];
    assert_int_equal(explained_ns, journey->total_ns);
    assert_int_equal(journey->hops[0].ns, outcome->end_ns - outcome->arrival_ns);
    assert_int_equal(journey->flags, 0);
    journeys->complete++;
    journeys->loops += journey->hop_count > 1;
}

static void check_causes(const char *path, const struct whylate_nr_outcome *outcomes,
                         const struct whylate_nr *nr, bool has_loops)
{
    struct journeys journeys = {.outcomes = outcomes};
    struct whylate_explain_options options = {.on_journey = check_journey, .context = &journeys};
    struct whylate_reader *reader = whylate_reader_open(path, NULL, &error);
    whylate_explainer_free(whylate_explain(reader, &options, &error));
    whylate_reader_close(reader);
    assert_int_equal(journeys.loops > 0, has_loops);
    if (!has_loops) {
        assert_int_equal(journeys.complete, total(nr, "delivered", WHYLATE_NR_UL) +
                                                total(nr, "delivered", WHYLATE_NR_DL));
    }
}

static void assert_same_rows(const struct whylate_nr_tables *a, const struct whylate_nr_tables *b)
{
    assert_int_equal(a->event_count, b->event_count);
    assert_int_equal(a->sample_count, b->sample_count);
    assert_int_equal(a->summary_count, b->summary_count);
    assert_int_equal(a->truncated, b->truncated);
    assert_memory_equal(a->events, b->events, a->event_count * sizeof *a->events);
    assert_memory_equal(a->samples, b->samples, a->sample_count * sizeof *a->samples);
    assert_memory_equal(a->summaries, b->summaries, a->summary_count * sizeof *a->summaries);
}

static void check_round_trip(const struct whylate_nr_tables *tables, const char *path)
{
    SUCCEEDS(whylate_nr_tables_save(tables, "saved", strchr(path, '.') + 1, &error));
    struct whylate_nr_tables *loaded = read_tables(path);
    assert_same_rows(tables, loaded);
    whylate_nr_tables_free(loaded);
}

static void trace_is_invisible_and_complete(void **state)
{
    const char *settings = *state;
    struct whylate_nr *plain = network(COMMON ";%s;threads=1;simd=scalar", settings);
    struct whylate_nr *traced = network(COMMON ";%s;threads=3", settings);
    struct whylate_nr_outcome *outcomes = calloc(MOST_FRAMES, sizeof *outcomes);
    trace_all(traced);
    for (int step = 0; step < STEPS; step++) {
        void *expected = drive(plain, step);
        void *observed = drive(traced, step);
        assert_memory_equal(observed, expected, whylate_nr_observation_bytes(plain));
        free(expected);
        free(observed);
        if (step % 7 == 4) {
            SUCCEEDS(whylate_nr_trace_flush(traced, &error));
            struct whylate_nr_tables *so_far = read_tables("capture");
            assert_int_equal(count_events(so_far, WHYLATE_NR_EVENT_ACK, WHYLATE_NR_UL),
                             total(plain, "ack", WHYLATE_NR_UL));
            whylate_nr_tables_free(so_far);
        }
        compare_outcomes(traced, plain, outcomes);
        assert_int_equal(whylate_nr_digest(traced), whylate_nr_digest(plain));
    }
    struct whylate_nr_tables *tables = close_and_read(traced);
    assert_false(tables->truncated);
    check_counts(tables, plain);
    check_grants(tables, strstr(settings, "mini_slot") != NULL);
    check_frames(tables, outcomes, strstr(settings, "qos") != NULL);
    check_causes("capture", outcomes, plain, strstr(settings, "edge") != NULL);
    check_round_trip(tables, "saved.parquet");
    check_round_trip(tables, "saved.csv");
    check_causes("saved.csv", outcomes, plain, strstr(settings, "edge") != NULL);
    whylate_nr_tables_free(tables);
    free(outcomes);
    whylate_nr_free(traced);
    whylate_nr_free(plain);
}

static struct whylate_nr_tables *trace_of(struct whylate_nr *nr)
{
    trace_all(nr);
    for (int step = 0; step < 8; step++) {
        free(drive(nr, step));
    }
    bool truncated = whylate_nr_trace_truncated(nr);
    struct whylate_nr_tables *tables = close_and_read(nr);
    assert_int_equal(tables->truncated, truncated);
    whylate_nr_free(nr);
    return tables;
}

static void the_cap_truncates_alike_on_any_threads(void **state)
{
    (void)state;
    struct whylate_nr_tables *one = trace_of(network(COMMON ";max_events=900;threads=1"));
    struct whylate_nr_tables *many = trace_of(network(COMMON ";max_events=900;threads=3"));
    assert_true(one->truncated);
    assert_in_range(one->event_count + one->sample_count, 750, 900);
    assert_same_rows(one, many);
    check_grants(one, false);
    check_round_trip(one, "saved.csv");
    whylate_nr_tables_free(one);
    whylate_nr_tables_free(many);
}

static void only_attached_ues_are_traced(void **state)
{
    (void)state;
    const char *settings = "envs=2;snr_db=5,5;control_step_ms=20;message_bytes=2500";
    struct whylate_nr *nr = network("%s", settings);
    SUCCEEDS(whylate_nr_trace_open(nr, "capture", &error));
    run_steps(nr, 2);
    SUCCEEDS(whylate_nr_trace_attach(nr, 1, 1, &error));
    run_steps(nr, 8);
    SUCCEEDS(whylate_nr_trace_detach(nr, 1, 1, &error));
    run_steps(nr, 2);
    SUCCEEDS(whylate_nr_trace_attach(nr, 1, 1, &error));
    run_steps(nr, 1);
    struct whylate_nr_tables *tables = close_and_read(nr);
    assert_int_equal(tables->pair_count, 1);
    assert_int_equal(tables->sample_count, 9 * 8);
    assert_int_equal(tables->frame_count, 9);
    assert_true(tables->frames[0].arrival_ms == 40 && tables->frames[0].frame == 0);
    assert_int_equal(tables->frames[0].status, WHYLATE_NR_DELIVERED);
    assert_int_equal(tables->frames[7].status, WHYLATE_NR_QUEUED);
    for (size_t i = 0; i < tables->event_count; i++) {
        const struct whylate_nr_event *row = &tables->events[i];
        assert_true(row->env == 1 && row->robot == 1);
        assert_true((row->step >= 2 && row->step < 10) || row->step == 12);
    }
    struct whylate_nr *plain = network("%s", settings);
    run_steps(plain, 13);
    assert_int_equal(whylate_nr_digest(nr), whylate_nr_digest(plain));
    whylate_nr_tables_free(tables);
    whylate_nr_free(plain);
    whylate_nr_free(nr);
}

static void lower_by_ten(const struct whylate_nr_sinr *sinr, void *context)
{
    (void)context;
    for (int i = 0; i < sinr->ues * sinr->stride; i++) {
        sinr->sinr_db[i] -= 10;
    }
}

static void samples_show_the_hooked_sinr(void **state)
{
    (void)state;
    struct whylate_nr *nr = network("snr_db=20;ul=false;dl=true;fading=false;message_bytes=100");
    whylate_nr_set_sinr_hook(nr, lower_by_ten, NULL);
    trace_all(nr);
    run_steps(nr, 1);
    struct whylate_nr_tables *tables = close_and_read(nr);
    assert_int_equal(tables->sample_count, 160);
    for (size_t i = 0; i < tables->sample_count; i++) {
        assert_true(tables->samples[i].sinr_db == 20 && tables->samples[i].sinr_wb_db == 20);
    }
    whylate_nr_tables_free(tables);
    whylate_nr_free(nr);
}

static int enter_directory(void **state)
{
    (void)state;
    const char *parent = getenv("TMPDIR");
    return chdir(parent != NULL ? parent : "/tmp") != 0 || mkdtemp(directory) == NULL ||
           chdir(directory) != 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int leave_directory(void **state)
{
    (void)state;
    return chdir("..") != 0 || nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0;
}

#define CONFIGURATION(title, settings)                                                             \
    {                                                                                              \
        .name = (title), .test_func = trace_is_invisible_and_complete, .initial_state = (settings) \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONFIGURATION("uplink", "dl=false"),
        CONFIGURATION("both directions", "dl=true"),
        CONFIGURATION("uplink in three cells", CELLS),
        CONFIGURATION("both directions in three cells", CELLS ";dl=true"),
        CONFIGURATION(
            "traffic with RACH, DRX and TPC", TRAFFIC
            ";dl=true;rach=true;rach_initial=idle;rach_preambles=2;rach_release_after_ms=15;"
            "drx=true;drx_inactivity_ms=3;drx_cycle_ms=20;drx_on_ms=3;ul_pc=true;ul_tpc=true"),
        CONFIGURATION(
            "UM with link failures and a processing offset",
            CELLS ";dl=true;harq_fail=drop;proc_offset_ms=3.3;rlf=true;rlf_qout_db=0;rlf_qin_db=1;"
                  "t310_ms=5;t311_ms=20;reest_delay_ms=8;duplex=fdd"),
        CONFIGURATION(
            "mini-slots", CELLS
            ";dl=true;ul_mini_slot_symbols=4;mini_slot_dl=true;proc_offset_ms=0.3;ul_tpc=true"),
        CONFIGURATION("the switches of 5G-LENA",
                      CELLS ";preset=lena_match_v2;dl=true;frame_buffer=8"),
        CONFIGURATION("buffer reports in mini-slots", "ul_grant_model=bsr;ul_mini_slot_symbols=2"),
        CONFIGURATION("classes", TRAFFIC
                      ";dl=true;scheduler=qos;qos_pdb_ms=inf,50;qos_gamma=0.5;pf_update=rbg"),
        CONFIGURATION(
            "a shared edge, energy and background UEs",
            "edge={discipline: ps, service_dist: exponential, service_ms: 15, deadline_ms: 90, "
            "return_path: delay, ret_jitter_ms: 60, ret_inflight: 1};energy=true;"
            "background={n_background: 2, mobility: random_waypoint, arena_m: [0, 0, 60, 60]}"),
        CONFIGURATION("commands by the downlink",
                      TRAFFIC ";dl=true;frame_buffer=3;edge={queue_cap: 1, return_path: nr_dl}"),
        cmocka_unit_test(the_cap_truncates_alike_on_any_threads),
        cmocka_unit_test(only_attached_ues_are_traced),
        cmocka_unit_test(samples_show_the_hooked_sinr),
    };
    return cmocka_run_group_tests(tests, enter_directory, leave_directory);
}
