/* Counters against counts kept beside them, with recording off, on, switched off and sampled. */
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <whylate/counter.h>
#include <whylate/read.h>
#include <whylate/record.h>
#include <whylate/switch.h>

#include <cmocka.h>

#define RECORDS 5000

static const struct whylate_field fields[] = {
    {.name = "bytes", .type = WHYLATE_TYPE_U64},
    {.name = "kind", .type = WHYLATE_TYPE_ENUM, .labels = "read,write"},
    {.name = "who", .type = WHYLATE_TYPE_TEXT}};
static const struct whylate_event miss = {.name = "miss", .fields = fields, .field_count = 3};

struct overflows {
    uint64_t count;
    uint64_t latest_ticks, latest_id;
};

static void note_overflow(const struct whylate_overflow *overflow, void *context)
{
    struct overflows *overflows = context;
    *overflows = (struct overflows){overflows->count + 1, overflow->ticks, overflow->id};
    assert_int_equal(overflow->count, whylate_counter_value(overflow->counter));
}

static void write_miss(struct whylate_stream *stream, const struct whylate_probe *probe,
                       uint64_t ticks, uint64_t id, uint64_t bytes)
{
    const uint64_t values[] = {bytes, id % 3 == 0, whylate_word_of_text(id % 2 ? "dma" : "cpu0")};
    whylate_stream_write(stream, probe, ticks, id, values, 3);
}

static void check_counts(struct whylate_recorder *recorder, struct whylate_stream *stream)
{
    struct whylate_probe probe;
    assert_int_equal(whylate_probe_define(recorder, &probe, &miss), 0);
    struct whylate_counter *writes = whylate_counter_new(), *traffic = whylate_counter_new();
    assert_int_equal(whylate_counter_select(writes, &probe, &miss, "kind == write", NULL), 0);
    assert_int_equal(whylate_counter_select(traffic, &probe, &miss, "who ~ cpu*", "bytes"), 0);
    struct overflows overflows = {0};
    whylate_counter_on_overflow(writes, 7, note_overflow, &overflows);

    uint64_t write_count = 0, bytes = 0, writes_before_edge = 0;
    for (uint64_t id = 0; id < RECORDS; id++) {
        uint64_t ticks = id / 4;
        writes_before_edge = id % 4 == 0 ? write_count : writes_before_edge;
        write_miss(stream, &probe, ticks, id, id % 100);
        write_count += id % 3 == 0;
        bytes += id % 2 ? 0 : id % 100;
        assert_int_equal(whylate_counter_value(writes), write_count);
        assert_int_equal(whylate_counter_value_before(writes, ticks), writes_before_edge);
        assert_int_equal(overflows.count, write_count / 7);
        if (id % 3 == 0 && write_count % 7 == 0) {
            assert_true(overflows.latest_ticks == ticks && overflows.latest_id == id);
        }
        if (id % 500 == 499) {
            assert_int_equal(whylate_counter_reset(traffic), bytes);
            bytes = 0;
        }
    }
    whylate_counter_free(writes);
    write_miss(stream, &probe, RECORDS, 0, 9);
    assert_int_equal(whylate_counter_value(traffic), 9);
    whylate_counter_free(traffic);
    write_miss(stream, &probe, RECORDS, 0, 9);
}

static void counts_with_recording_off(void **state)
{
    (void)state;
    check_counts(NULL, NULL);
}

static void remove_capture(const char *directory)
{
    char command[64];
    snprintf(command, sizeof command, "rm -r %s", directory);
    assert_int_equal(system(command), 0);
}

/* Returns how many records were written. */
static uint64_t record_with(const char *setting, const char *value)
{
    char directory[] = "/tmp/whylate-counters-XXXXXX";
    assert_non_null(mkdtemp(directory));
    struct whylate_recorder *recorder = whylate_recorder_open(directory);
    assert_int_equal(whylate_switch(recorder, setting, value), 0);
    struct whylate_stream *stream = whylate_stream_open(
        recorder, &(struct whylate_stream_options){.role = "l1", .ring_bytes = 1 << 20});
    check_counts(recorder, stream);
    uint64_t written = whylate_stream_counts(stream).written;
    assert_int_equal(whylate_recorder_close(recorder), 0);
    remove_capture(directory);
    return written;
}

static void counts_whatever_is_recorded(void **state)
{
    (void)state;
    assert_int_equal(record_with("events", ""), RECORDS + 2);
    assert_int_equal(record_with("events", "!miss"), 0);
    assert_in_range(record_with("one-in", "10"), RECORDS / 13, RECORDS / 7);
}

static void refuses_what_could_never_count(void **state)
{
    (void)state;
    static const char *const cases[][3] = {{"byts > 1", NULL, "no field \"byts\""},
                                           {"kind == wrte", NULL, "use one of read,write"},
                                           {"bytes == big", NULL, "compare it with a number"},
                                           {"bytes >", NULL, "expected a number"},
                                           {NULL, "kind", "no u64 field \"kind\""}};
    struct whylate_probe probe;
    whylate_probe_define(NULL, &probe, &miss);
    struct whylate_counter *counter = whylate_counter_new();
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        assert_int_equal(whylate_counter_select(counter, &probe, &miss, cases[i][0], cases[i][1]),
                         -EINVAL);
        assert_non_null(strstr(whylate_counter_problem(counter), cases[i][2]));
        assert_false(whylate_probe_is_on(&probe));
    }
    whylate_counter_free(counter);
}

static void *stamp_many(void *probe)
{
    for (uint64_t id = 0; id < 20 * RECORDS; id++) {
        whylate_stamp(probe, id, (const uint64_t[]){1, 0, 0});
    }
    return NULL;
}

static void resetting_loses_no_record_of_other_threads(void **state)
{
    (void)state;
    struct whylate_probe probe;
    whylate_probe_define(NULL, &probe, &miss);
    struct whylate_counter *counter = whylate_counter_new();
    assert_int_equal(whylate_counter_select(counter, &probe, &miss, NULL, NULL), 0);
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, stamp_many, &probe);
    pthread_create(&threads[1], NULL, stamp_many, &probe);
    uint64_t total = 0;
    for (int i = 0; i < 100000; i++) {
        total += whylate_counter_reset(counter);
    }
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
    assert_int_equal(total + whylate_counter_reset(counter), 2 * 20 * RECORDS);
    whylate_counter_free(counter);
}

static void stamp_macros(uint64_t count)
{
    for (uint64_t id = 0; id < count; id++) {
        WHYLATE_STAMP("decode.begin", id);
        WHYLATE_STAMP("decode.done", id, WHYLATE_U64("bytes", id));
        WHYLATE_STAMP_AT(id, "decode.done", id, WHYLATE_F64("snr", 0), WHYLATE_U64("bytes", 1000));
    }
}

static void check_macro_counts(void)
{
    struct whylate_counter *large = whylate_counter_new(), *traffic = whylate_counter_new();
    struct whylate_counter *misfit = whylate_counter_new();
    struct overflows overflows = {0};
    stamp_macros(10);
    assert_int_equal(whylate_counter_select_named(large, "decode.done", "bytes >= 900", NULL), 0);
    assert_int_equal(whylate_counter_select_named(traffic, "decode.done", NULL, "bytes"), 0);
    assert_int_equal(whylate_counter_select_named(misfit, "decode.begin", "bytes > 0", NULL), 0);
    whylate_counter_on_overflow(large, 1100, note_overflow, &overflows);
    stamp_macros(1000);
    assert_int_equal(whylate_counter_reset(large), 100 + 1000);
    assert_int_equal(whylate_counter_value(traffic), 999 * 1000 / 2 + 1000 * 1000);
    assert_int_equal(overflows.count, 1);
    assert_int_equal(overflows.latest_ticks, 999);
    assert_non_null(strstr(whylate_counter_problem(misfit), "has no field \"bytes\""));

    assert_int_equal(whylate_counter_select_named(large, "decode.begin", NULL, NULL), 0);
    whylate_counter_free(traffic);
    whylate_counter_free(misfit);
    stamp_macros(7);
    whylate_switch(whylate_recorder_default(), "events", "!*");
    stamp_macros(5);
    assert_int_equal(whylate_counter_value(large), 7 + 5);
    whylate_counter_free(large);
}

static void counts_macros_by_name_with_recording_off_and_on(void **state)
{
    (void)state;
    check_macro_counts();
    char directory[] = "/tmp/whylate-counters-XXXXXX";
    assert_non_null(mkdtemp(directory));
    pid_t child = fork();
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", true);
        assert_int_equal(whylate_start(directory), 0);
        check_macro_counts();
        exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    struct whylate_reader *reader = whylate_reader_open(directory, NULL, NULL);
    assert_non_null(reader);
    size_t records = 0;
    for (struct whylate_batch batch; whylate_reader_next(reader, &batch, NULL) > 0;) {
        for (size_t i = 0; i < batch.count; i++) {
            records += !whylate_reader_stream(reader, batch.records[i].stream)->is_kernel;
        }
    }
    whylate_reader_close(reader);
    assert_int_equal(records, 3 * (10 + 1000 + 7));
    remove_capture(directory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_with_recording_off),
        cmocka_unit_test(counts_macros_by_name_with_recording_off_and_on),
        cmocka_unit_test(counts_whatever_is_recorded),
        cmocka_unit_test(refuses_what_could_never_count),
        cmocka_unit_test(resetting_loses_no_record_of_other_threads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
