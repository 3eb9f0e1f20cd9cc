/* The model through its C interface: inputs, outcomes, resets, the hook and reproducibility. The
 * MAC's timing rules are checked on slot traces, in test_mac.py. */
#include "networks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BUSY "envs=5;ues=7;control_step_ms=20;message_bytes=3000;dl=true"

static uint64_t digest_after(struct whylate_nr *nr, int steps)
{
    run_steps(nr, steps);
    uint64_t digest = whylate_nr_digest(nr);
    whylate_nr_free(nr);
    return digest;
}

static int compare_delays(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static void reference_medians_are_within_one_uplink_period(void **state)
{
    (void)state;
    enum {
        SEEDS = 60,
        UES = 4,
        PERIOD_NS = 2500000
    };
    const int64_t published_ns[UES] = {42500000, 17500000, 15000000, 12500000};
    int64_t first_ns[UES][SEEDS] = {0};
    for (int seed = 0; seed < SEEDS; seed++) {
        struct whylate_nr *nr = network("control_step_ms=20;snr_db=5,12,15,18;seed=%d", seed);
        for (int step = 0; step < 10; step++) {
            for (int ue = 0; step < 6 && ue < UES; ue++) {
                assert_int_equal(whylate_nr_submit(nr, 0, ue, WHYLATE_NR_UL, 2500, step, &error),
                                 1);
            }
            whylate_nr_step(nr);
            size_t count;
            const struct whylate_nr_outcome *outcome = whylate_nr_outcomes(nr, 0, &count);
            for (; count > 0; count--, outcome++) {
                assert_int_equal(outcome->arrival_ns, outcome->tag * 20000000);
                assert_int_equal(outcome->end_ns % PERIOD_NS, 0);
                if (outcome->tag == 0) {
                    first_ns[outcome->ue][seed] = outcome->end_ns;
                }
            }
        }
        whylate_nr_free(nr);
    }
    for (int ue = 0; ue < UES; ue++) {
        qsort(first_ns[ue], SEEDS, sizeof(int64_t), compare_delays);
        int64_t median_ns = (first_ns[ue][SEEDS / 2 - 1] + first_ns[ue][SEEDS / 2]) / 2;
        print_message("UE %d: median first delay %.2f ms\n", ue, (double)median_ns / 1e6);
        assert_true(first_ns[ue][0] > 0);
        assert_in_range(median_ns, published_ns[ue] - PERIOD_NS, published_ns[ue] + PERIOD_NS);
    }
}

static bool has_simd(const char *simd)
{
    struct whylate_nr_scenario *scenario = whylate_nr_scenario_new();
    SUCCEEDS(whylate_nr_scenario_set(scenario, "simd", simd, &error));
    struct whylate_nr *nr = whylate_nr_new(scenario, &error);
    whylate_nr_scenario_free(scenario);
    whylate_nr_free(nr);
    return nr != NULL;
}

static void results_follow_the_seed_alone(void **state)
{
    (void)state;
    const char *const variants[] = {
        "mu=1",
        "mu=0;bandwidth_mhz=50;scheduler=pf_wideband;mcs_table=2",
        "n_cells=3;noise_model=thermal;ul_tpc=true;li_alpha=0.5;scheduler=rr",
        "rbg_size=1;eff_sinr=mean_db;retx_priority=false;scheduler=maxci",
        "preset=lena_validation_v2;fading=true;ul_mini_slot_symbols=7;mini_slot_dl=true",
        "scheduler=qos;qos_gamma=0.7;pf_update=rbg;harq_combining=ir_lena;edge=true;energy=true",
        "background={n_background: 2, mobility: random_waypoint, dl_load_frac: 0.3}",
    };
    const char *const widths[] = {"128", "avx2", "avx512"};
    for (size_t i = 0; i < sizeof variants / sizeof *variants; i++) {
        uint64_t expected = digest_after(network(BUSY ";%s;simd=scalar;threads=1", variants[i]), 4);
        for (int width = 0; width < 3; width++) {
            if (has_simd(widths[width])) {
                struct whylate_nr *nr =
                    network(BUSY ";%s;simd=%s;threads=%d", variants[i], widths[width], width + 2);
                assert_int_equal(digest_after(nr, 4), expected);
            }
        }
        assert_int_not_equal(digest_after(network(BUSY ";%s;seed=1", variants[i]), 4), expected);
    }
}

/* Every byte that is changed, and every cut, must be noticed. */
static void a_damaged_checkpoint_is_refused(void **state)
{
    (void)state;
    struct whylate_nr *nr = network("ues=1;message_bytes=9000;control_step_ms=5;edge=true");
    run_steps(nr, 3);
    size_t bytes = whylate_nr_checkpoint_bytes(nr);
    char *checkpoint = malloc(bytes);
    whylate_nr_checkpoint_save(nr, checkpoint);
    uint64_t saved = whylate_nr_digest(nr);
    run_steps(nr, 1);
    for (size_t at = 0; at < bytes; at += 1 + at / 100) {
        assert_int_equal(whylate_nr_checkpoint_load(nr, checkpoint, at, false, &error), -1);
        checkpoint[at] ^= 4;
        assert_int_equal(whylate_nr_checkpoint_load(nr, checkpoint, bytes, false, &error), -1);
        checkpoint[at] ^= 4;
    }
    assert_int_not_equal(whylate_nr_digest(nr), saved);
    assert_int_equal(whylate_nr_checkpoint_load(nr, checkpoint, bytes, true, &error), 0);
    assert_int_equal(whylate_nr_digest(nr), saved);
    free(checkpoint);
    whylate_nr_free(nr);
}

static int64_t delivered_bytes(const struct whylate_nr *nr, int env, int ue)
{
    return whylate_nr_counter(nr, "delivered_bytes", env, ue, WHYLATE_NR_UL);
}

static int64_t blocks(const struct whylate_nr *nr, int env)
{
    return whylate_nr_counter(nr, "tb_new", env, WHYLATE_NR_ALL, WHYLATE_NR_UL);
}

static void a_partial_reset_touches_one_env(void **state)
{
    (void)state;
    struct whylate_nr *plain = network("envs=2;snr_db=10");
    struct whylate_nr *nr = network("envs=2;snr_db=10");
    for (int env = 0; env < 2; env++) {
        SUCCEEDS(whylate_nr_submit(plain, env, 0, WHYLATE_NR_UL, 200000, 0, &error));
        SUCCEEDS(whylate_nr_submit(nr, env, 0, WHYLATE_NR_UL, 200000, 0, &error));
    }
    run_steps(nr, 1);
    int64_t blocks_before = blocks(nr, 1);
    SUCCEEDS(whylate_nr_reset(nr, 1, &error));
    run_steps(nr, 15);
    run_steps(plain, 16);
    assert_int_equal(whylate_nr_info(nr)->step, 16);
    assert_int_equal(blocks(nr, 0), blocks(plain, 0));
    assert_int_equal(blocks(nr, 1), blocks_before);
    assert_int_equal(delivered_bytes(nr, 0, 0), 200000);
    assert_int_equal(delivered_bytes(nr, 1, 0), 0);

    SUCCEEDS(whylate_nr_reset(nr, WHYLATE_NR_ALL, &error));
    SUCCEEDS(whylate_nr_submit(nr, 1, 0, WHYLATE_NR_UL, 100, 0, &error));
    run_steps(nr, 1);
    size_t count;
    assert_int_equal(whylate_nr_outcomes(nr, 1, &count)->arrival_ns, 0);
    assert_int_equal(count, 1);
    whylate_nr_free(plain);
    whylate_nr_free(nr);
}

static void a_full_queue_refuses_until_the_step_ends(void **state)
{
    (void)state;
    struct whylate_nr *nr = network("snr_db=20;frame_buffer=3");
    for (int i = 0; i < 5; i++) {
        assert_int_equal(whylate_nr_submit(nr, 0, 0, WHYLATE_NR_UL, 100, i, &error), i < 3);
    }
    whylate_nr_step(nr);
    size_t count;
    const struct whylate_nr_outcome *outcomes = whylate_nr_outcomes(nr, 0, &count);
    assert_int_equal(count, 3);
    assert_int_equal(outcomes[2].tag, 2);
    assert_int_equal(outcomes[2].queue_index, 2);
    assert_int_equal(total(nr, "refused", WHYLATE_NR_UL), 2);
    assert_int_equal(whylate_nr_submit(nr, 0, 0, WHYLATE_NR_UL, 100, 0, &error), 1);
    whylate_nr_free(nr);
}

static void bad_arguments_are_refused(void **state)
{
    (void)state;
    struct whylate_nr *nr = network("ues=2");
    assert_int_equal(whylate_nr_submit(nr, 1, 0, WHYLATE_NR_UL, 1, 0, &error), -1);
    assert_int_equal(whylate_nr_submit(nr, 0, 2, WHYLATE_NR_UL, 1, 0, &error), -1);
    assert_int_equal(whylate_nr_submit(nr, 0, 0, WHYLATE_NR_DL, 1, 0, &error), -1);
    assert_int_equal(whylate_nr_submit(nr, 0, 0, WHYLATE_NR_UL, 0, 0, NULL), -1);
    assert_int_equal(whylate_nr_set_snr(nr, (float[]){1, 2, 3}, 3, &error), -1);
    assert_int_equal(whylate_nr_set_positions(nr, (float[]){1, 2}, 2, &error), -1);
    assert_int_equal(whylate_nr_set_snr(nr, (float[]){1, NAN}, 2, &error), -1);
    assert_non_null(strstr(error.message, "snr_db[1]"));
    assert_int_equal(whylate_nr_reset(nr, 1, &error), -1);
    assert_int_equal(whylate_nr_trace_attach(nr, 0, 0, &error), -1);
    assert_int_equal(whylate_nr_counter(nr, "no such", 0, 0, WHYLATE_NR_UL), -1);
    whylate_nr_free(nr);
}

/* Keeps the last downlink slot's SINRs of UE 0. */
static void copy_sinr(const struct whylate_nr_sinr *sinr, void *context)
{
    if (sinr->direction == WHYLATE_NR_DL) {
        memcpy(context, sinr->sinr_db, sinr->rbgs * sizeof(float));
    }
}

static void positions_and_snrs_set_the_channel(void **state)
{
    (void)state;
    struct whylate_nr *nr = network("ues=1;dl=true;fading=false;shadow_sigma_db=0");
    float seen_db[13];
    whylate_nr_set_sinr_hook(nr, copy_sinr, seen_db);
    SUCCEEDS(whylate_nr_set_positions(nr, (float[]){60, 80}, 2, &error));
    whylate_nr_step(nr);
    assert_float_equal(seen_db[12], (43 - 10 * log10(51) - (40 + 35 * 2) + 100), 1e-3);

    SUCCEEDS(whylate_nr_set_snr(nr, (float[]){7}, 1, &error));
    whylate_nr_step(nr);
    assert_float_equal(seen_db[12], 17, 1e-3);

    SUCCEEDS(whylate_nr_set_snr(nr, (float[13]){1, 2, 3}, 13, &error));
    whylate_nr_step(nr);
    assert_float_equal(seen_db[2], 13, 1e-3);
    assert_float_equal(seen_db[12], 10, 1e-3);
    whylate_nr_free(nr);
}

static void add_deviation(const struct whylate_nr_sinr *sinr, void *context)
{
    double *sums = context;
    if (sinr->slot == 0) {
        double deviation_db = sinr->sinr_db[0] - (43 - 10 * log10(51) - (40 + 35 * 2) + 100);
        sums[0] += deviation_db;
        sums[1] += deviation_db * deviation_db;
    }
}

static void shadowing_has_its_deviation(void **state)
{
    (void)state;
    struct whylate_nr *nr =
        network("envs=2000;threads=1;positions_m=[[100,0]];dl=true;fading=false;control_step_ms=1");
    double sums[2] = {0};
    whylate_nr_set_sinr_hook(nr, add_deviation, sums);
    whylate_nr_step(nr);
    assert_true(fabs(sums[0] / 2000) < 0.5);
    assert_true(fabs(sqrt(sums[1] / 2000) - 6) < 0.3);
    whylate_nr_free(nr);
}

static void jam_ue_one(const struct whylate_nr_sinr *sinr, void *context)
{
    (void)context;
    for (int rbg = 0; rbg < sinr->rbgs; rbg++) {
        sinr->sinr_db[sinr->stride + rbg] = -INFINITY;
    }
}

static void a_hook_changes_what_is_decoded(void **state)
{
    (void)state;
    struct whylate_nr *nr = network("snr_db=20,20;message_bytes=500;timeout_steps=2");
    whylate_nr_set_sinr_hook(nr, jam_ue_one, NULL);
    run_steps(nr, 4);
    assert_int_equal(delivered_bytes(nr, 0, 0), 2000);
    assert_int_equal(delivered_bytes(nr, 0, 1), 0);
    assert_int_equal(total(nr, "timeouts", WHYLATE_NR_UL), 3);
    whylate_nr_set_sinr_hook(nr, NULL, NULL);
    run_steps(nr, 2);
    assert_true(delivered_bytes(nr, 0, 1) >= 1000);
    whylate_nr_free(nr);
}

static void a_refused_setting_changes_nothing(void **state)
{
    (void)state;
    struct whylate_nr_scenario *scenario = whylate_nr_scenario_new();
    SUCCEEDS(whylate_nr_scenario_set(scenario, "snr_db", "1,2", &error));
    assert_int_equal(whylate_nr_scenario_set(scenario, "snr_db", "3,x", &error), -1);
    char *value = whylate_nr_scenario_get(scenario, "snr_db");
    assert_string_equal(value, "[1, 2]");
    free(value);
    assert_null(whylate_nr_scenario_get(scenario, "no_such"));
    whylate_nr_scenario_free(scenario);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reference_medians_are_within_one_uplink_period),
        cmocka_unit_test(results_follow_the_seed_alone),
        cmocka_unit_test(a_damaged_checkpoint_is_refused),
        cmocka_unit_test(a_partial_reset_touches_one_env),
        cmocka_unit_test(a_full_queue_refuses_until_the_step_ends),
        cmocka_unit_test(bad_arguments_are_refused),
        cmocka_unit_test(positions_and_snrs_set_the_channel),
        cmocka_unit_test(shadowing_has_its_deviation),
        cmocka_unit_test(a_hook_changes_what_is_decoded),
        cmocka_unit_test(a_refused_setting_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
