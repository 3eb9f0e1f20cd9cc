/* Rules whose check values need a state that no call can set, or that no output shows. */
#include "networks.h"

#include "../../models/nr/model.h"

static void slots_split_into_the_nearest_number_of_mini_slots(void **state)
{
    (void)state;
    const struct {
        int symbols, each, count, last;
    } cases[] = {{12, 7, 2, 5}, {13, 2, 6, 3}, {13, 4, 3, 5},
                 {9, 4, 2, 5},  {12, 2, 6, 2}, {3, 7, 1, 3}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct whylate_nr *nr =
            network("ul_data_symbols=%d;ul_mini_slot_symbols=%d", cases[i].symbols, cases[i].each);
        const struct nr_occasion *last = &nr->carrier.links[WHYLATE_NR_UL].full[cases[i].count - 1];
        assert_true(last->is_last);
        assert_int_equal(last->symbols, cases[i].last);
        whylate_nr_free(nr);
    }
}

static void report_levels_are_those_of_the_standard(void **state)
{
    (void)state;
    struct whylate_nr *nr = network("ul_grant_model=bsr");
    const int32_t *levels = nr->carrier.report_levels_bytes;
    assert_memory_equal(levels, ((int32_t[]){10, 12, 14, 17}), 4 * sizeof *levels);
    assert_int_equal(levels[32], 1552);
    assert_int_equal(levels[58], 93479);
    assert_int_equal(levels[NR_REPORT_LEVELS - 1], 150000);
    whylate_nr_free(nr);
}

/* MCS 14 of table 1 has rate 553; MCS 10 to 13 have its modulation and 340, 378, 434 and 490. */
static void redundancy_reads_the_lowest_curve_above_its_rate(void **state)
{
    (void)state;
    assert_int_equal(wly_nr_redundant_mcs(1, 14, 1), 14);
    assert_int_equal(wly_nr_redundant_mcs(1, 14, 2), 10);
    assert_int_equal(wly_nr_redundant_mcs(1, 28, 2), 19); /* 517 is the first above 474 */
    assert_int_equal(wly_nr_redundant_mcs(1, 9, 3), 3);   /* 251 is the first above 226 */
}

static void submit(struct whylate_nr *nr, enum whylate_nr_direction direction, uint32_t bytes,
                   uint32_t priority, uint64_t tag)
{
    struct whylate_nr_requests requests = {.bytes = &bytes, .priorities = &priority, .tags = &tag};
    SUCCEEDS(whylate_nr_submit_all(nr, direction, &requests, NULL, &error));
}

static void frames_that_have_not_begun_are_sorted_by_class(void **state)
{
    (void)state;
    const uint32_t bytes[] = {10, 10, 5, 7, 3, 4};
    const uint32_t classes[] = {1, 1, 1, 0, 1, 0};
    const uint64_t order[] = {0, 1, 3, 5, 2, 4};
    const int64_t starts[] = {0, 10, 20, 27, 31, 36};
    struct whylate_nr *nr = network("ues=1;scheduler=qos");
    for (int i = 0; i < 6; i++) {
        submit(nr, WHYLATE_NR_UL, bytes[i], classes[i], i);
    }
    struct nr_link *link = nr->envs->links[WHYLATE_NR_UL];
    link->sent = 15;
    wly_nr_qos_begin_step(nr, nr->envs);
    for (int i = 0; i < 6; i++) {
        assert_int_equal(link->frames[i].tag, order[i]);
        assert_int_equal(link->frames[i].lo, starts[i]);
    }
    assert_int_equal(link->sent, 15);
    whylate_nr_free(nr);
}

/* The urgent class weighs 90 at any age. */
static void a_budget_raises_a_class_as_its_frame_ages(void **state)
{
    (void)state;
    struct whylate_nr *nr =
        network("snr_db=-60;dl=true;scheduler=qos;qos_pdb_ms=inf,30;control_step_ms=5");
    const struct nr_link *uplink = nr->envs->links[WHYLATE_NR_UL];
    const struct nr_link *downlink = nr->envs->links[WHYLATE_NR_DL];
    submit(nr, WHYLATE_NR_UL, 100000, 1, 0);
    submit(nr, WHYLATE_NR_DL, 100000, 0, 0);
    submit(nr, WHYLATE_NR_DL, 100000, 1, 0);
    const float weights[] = {30, 36, 45, 60, 90, 180, 9000};
    for (int step = 0; step < 7; step++) {
        whylate_nr_step(nr);
        assert_float_equal(uplink->weight, weights[step], 1e-3);
        assert_float_equal(downlink->weight, (weights[step] + 90), 1e-3);
    }
    submit(nr, WHYLATE_NR_UL, 10, 0, 0);
    whylate_nr_step(nr);
    assert_float_equal(uplink->weight, 90, 0);
    whylate_nr_free(nr);
}

/* One block of 10 bytes goes in the second of the step's 40 uplink slots. */
static void the_average_follows_its_switches(void **state)
{
    (void)state;
    const double block_bytes = 2976 / 8.0; /* one RBG at MCS 28 */
    const struct {
        const char *switches;
        double average_bytes;
    } cases[] = {
        {"pf_update=slot", 100 * pow(0.99, 40) + 0.01 * 10 * pow(0.99, 38)},
        {"pf_update=rbg", 100 * pow(0.99, 40) + 0.01 * block_bytes * pow(0.99, 38)},
        {"pf_avg_idle=freeze", 100 * 0.99 + 0.01 * 10},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct whylate_nr *nr =
            network("snr_db=40;fading=false;message_bytes=10;%s", cases[i].switches);
        whylate_nr_step(nr);
        assert_float_equal(nr->envs->links[WHYLATE_NR_UL]->average_bytes, cases[i].average_bytes,
                           1e-3);
        whylate_nr_free(nr);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slots_split_into_the_nearest_number_of_mini_slots),
        cmocka_unit_test(report_levels_are_those_of_the_standard),
        cmocka_unit_test(redundancy_reads_the_lowest_curve_above_its_rate),
        cmocka_unit_test(frames_that_have_not_begun_are_sorted_by_class),
        cmocka_unit_test(the_average_follows_its_switches),
        cmocka_unit_test(a_budget_raises_a_class_as_its_frame_ages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
