/* Records of one instant come out by phase, wherever their runs and the batches happen to end. */
#include "check.h"
#include "stream/merge.h"

#define STREAMS 2U
#define PHASES 4U

/* Stream s has the phases s and s + 2 at each time. The first has each four times. */
static void add_run(struct wly_merge *merge, uint32_t stream, uint64_t count,
                    const uint32_t *events)
{
    struct wly_run *run = wly_merge_new_run(merge);
    const uint64_t per_phase = stream ? 1 : 4;
    for (uint64_t i = 0; i < count; i++) {
        *WLY_APPEND(&run->records) =
            (struct whylate_record){.time_ns = i / per_phase / 2,
                                    .event = events[stream + 2 * (i / per_phase % 2)],
                                    .stream = stream,
                                    .ordinal = i};
    }
    wly_merge_add(merge, run);
}

static void test_phases_keep_their_order(void **state)
{
    (void)state;
    struct wly_catalog catalog;
    wly_catalog_init(&catalog);
    uint32_t events[PHASES];
    static const char *const names[PHASES] = {"a", "b", "c", "d"};
    for (uint32_t i = 0; i < PHASES; i++) {
        events[i] =
            wly_catalog_event(&catalog, &(struct whylate_event){.name = names[i], .phase = i});
    }
    for (uint32_t i = 0; i < STREAMS; i++) {
        wly_catalog_stream(&catalog, 0, i, &(struct whylate_stream_info){.role = names[i]});
    }
    for (uint64_t count = 1; count < 100; count++) {
        for (size_t capacity = 1; capacity <= 16; capacity++) {
            struct wly_merge merge = {.catalog = &catalog};
            add_run(&merge, 0, count, events);
            add_run(&merge, 1, 40, events);
            struct whylate_record out[16];
            uint64_t last = 0;
            size_t total = 0;
            for (size_t n; (n = wly_merge_take(&merge, UINT64_MAX, out, capacity)); total += n) {
                for (size_t i = 0; i < n; i++) {
                    const uint64_t place =
                        out[i].time_ns * PHASES + catalog.events.items[out[i].event]->phase;
                    assert_true(place >= last);
                    last = place;
                }
            }
            assert_int_equal(total, count + 40);
            wly_merge_clear(&merge);
        }
    }
    wly_catalog_free(&catalog);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_phases_keep_their_order)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
