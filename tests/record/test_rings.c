/* Writers race each kind of reader on tiny rings. Whatever is read must be whole and in order, and
 * with the loss it must add up to what was written. */
#include <ftw.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include <whylate/collect.h>
#include <whylate/read.h>
#include <whylate/record.h>
#include <whylate/stream.h>

#include "stream/capture/capture.h"

#define WRITERS 3
#define RECORDS 40000

static char directory[64];

struct writer {
    pthread_t thread;
    struct whylate_stream *stream;
    struct whylate_probe probes[2];
};

struct run {
    struct whylate_recorder *recorder;
    struct writer writers[WRITERS];
    pthread_t closer;
};

static int make_directory(void **state)
{
    (void)state;
    snprintf(directory, sizeof directory, "/tmp/whylate-rings-XXXXXX");
    return mkdtemp(directory) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int remove_directory(void **state)
{
    (void)state;
    return nftw(directory, remove_entry, 4, FTW_DEPTH);
}

/* Records of two lengths, so that blocks end at every alignment. */
static void *write_records(void *argument)
{
    struct writer *writer = argument;
    for (uint64_t id = 0; id < RECORDS; id++) {
        uint64_t values[] = {~id, id * 3, id * 5};
        if (id % 7 < 3) {
            whylate_stream_write(writer->stream, &writer->probes[0], id, id, values, 1);
        } else {
            whylate_stream_write(writer->stream, &writer->probes[1], id, id, values, 3);
        }
        if (id % 64 == 0) {
            whylate_stream_advance(writer->stream, id);
        }
    }
    whylate_stream_close(writer->stream);
    return NULL;
}

static void *join_and_close(void *argument)
{
    struct run *run = argument;
    for (int i = 0; i < WRITERS; i++) {
        pthread_join(run->writers[i].thread, NULL);
    }
    whylate_recorder_close(run->recorder);
    return NULL;
}

static void start_run(struct run *run, enum whylate_when_full when_full)
{
    static const struct whylate_field fields[] = {{.name = "a", .type = WHYLATE_TYPE_U64},
                                                  {.name = "b", .type = WHYLATE_TYPE_U64},
                                                  {.name = "c", .type = WHYLATE_TYPE_U64}};
    run->recorder = whylate_recorder_open(directory);
    assert_non_null(run->recorder);
    for (uint32_t i = 0; i < WRITERS; i++) {
        struct writer *writer = &run->writers[i];
        struct whylate_exact_clock clock = {"clock",      i, 1, 914000000 + 206000000 * i, 137 * i,
                                            1000000000000};
        struct whylate_stream_options options = {"unit", &clock, 32768, when_full};
        writer->stream = whylate_stream_open(run->recorder, &options);
        assert_non_null(writer->stream);
        for (uint32_t kind = 0; kind < 2; kind++) {
            struct whylate_event event = {
                .name = "e", .fields = fields, .field_count = 1 + 2 * kind};
            assert_int_equal(whylate_probe_define(run->recorder, &writer->probes[kind], &event), 0);
        }
    }
    for (int i = 0; i < WRITERS; i++) {
        pthread_create(&run->writers[i].thread, NULL, write_records, &run->writers[i]);
    }
    pthread_create(&run->closer, NULL, join_and_close, run);
}

static long double seconds_of(const struct whylate_reader *reader,
                              const struct whylate_record *record)
{
    const struct whylate_exact_clock *clock = whylate_reader_stream(reader, record->stream)->clock;
    return (long double)record->ticks / clock->period_den +
           (long double)clock->phase_num / clock->phase_den;
}

/* Returns the records lost. */
static uint64_t check_records(struct whylate_reader *reader)
{
    assert_non_null(reader);
    uint64_t next_ordinal[WRITERS] = {0};
    uint64_t lost = 0;
    long double seconds = 0;
    struct whylate_batch batch;
    int result;
    while ((result = whylate_reader_next(reader, &batch, NULL)) > 0) {
        for (const struct whylate_record *record = batch.records;
             record < batch.records + batch.count; record++) {
            assert_in_range(record->stream, 0, WRITERS - 1);
            assert_int_equal(record->ordinal, next_ordinal[record->stream]);
            if (record->event == WHYLATE_EVENT_LOSS) {
                lost += record->values[WHYLATE_LOSS_COUNT];
                next_ordinal[record->stream] += record->values[WHYLATE_LOSS_COUNT];
                continue;
            }
            uint64_t id = next_ordinal[record->stream]++;
            assert_true(record->id == id && record->ticks == id && record->values[0] == ~id);
            assert_true(id % 7 < 3 || record->values[2] == id * 5);
            assert_true(seconds_of(reader, record) >= seconds - 1e-20L && !record->flags);
            seconds = seconds_of(reader, record);
        }
    }
    assert_int_equal(result, 0);
    for (int i = 0; i < WRITERS; i++) {
        assert_int_equal(next_ordinal[i], RECORDS);
    }
    assert_null(whylate_reader_warning(reader, 0));
    whylate_reader_close(reader);
    return lost;
}

static uint64_t run_with_collector(enum whylate_when_full when_full, bool follow)
{
    struct run run;
    struct whylate_collect_options options = {.replace = true, .without_switches = true};
    struct whylate_collector *collector = whylate_collector_start(directory, &options, NULL);
    assert_non_null(collector);
    struct whylate_reader *follower =
        follow
            ? whylate_reader_open(directory, &(struct whylate_read_options){.follow = true}, NULL)
            : NULL;
    start_run(&run, when_full);
    struct whylate_batch batch = {0};
    uint64_t followed = 0;
    while (follower && followed < (uint64_t)WRITERS * RECORDS / 2) {
        assert_int_equal(whylate_reader_next(follower, &batch, NULL), 1);
        followed += batch.count;
        assert_true(!batch.count || !batch.records->flags);
    }
    whylate_reader_close(follower);
    pthread_join(run.closer, NULL);
    assert_int_equal(whylate_collector_stop(collector, NULL), 0);
    return check_records(whylate_reader_open(directory, NULL, NULL));
}

static void waiting_loses_nothing(void **state)
{
    (void)state;
    assert_int_equal(run_with_collector(WHYLATE_FULL_WAIT, true), 0);
}

static void overwriting_and_dropping_count_their_loss(void **state)
{
    (void)state;
    for (int round = 0; round < 5; round++) {
        run_with_collector(WHYLATE_FULL_OVERWRITE, false);
        run_with_collector(WHYLATE_FULL_DROP, false);
    }
}

static void waiting_without_a_reader_drops(void **state)
{
    (void)state;
    struct run run;
    start_run(&run, WHYLATE_FULL_WAIT);
    pthread_join(run.closer, NULL);
    assert_true(check_records(whylate_reader_open(directory, NULL, NULL)) >
                (uint64_t)WRITERS * RECORDS / 2);
}

static void a_reader_that_owns_the_rings_loses_nothing(void **state)
{
    (void)state;
    struct run run;
    struct whylate_read_options options = {.follow = true, .own_rings = true};
    struct whylate_reader *reader =
        wly_reader_open_as(&wly_format_capture, directory, &options, NULL);
    start_run(&run, WHYLATE_FULL_WAIT);
    assert_int_equal(check_records(reader), 0);
    pthread_join(run.closer, NULL);
}

static void *stamp_from_a_thread(void *argument)
{
    for (uint64_t id = 0; id < RECORDS; id++) {
        WHYLATE_STAMP("shared.probe", whylate_unique_id(), WHYLATE_U64("n", id));
    }
    return argument;
}

/* They also race to start the recorder's pool and to define the probe. */
static void threads_share_probes_and_a_running_program_can_be_read(void **state)
{
    (void)state;
    stamp_from_a_thread(NULL); /* off: it leaves nothing */
    assert_int_equal(whylate_start(directory), 0);
    pthread_t threads[WRITERS];
    for (int i = 0; i < WRITERS; i++) {
        pthread_create(&threads[i], NULL, stamp_from_a_thread, NULL);
    }
    for (int i = 0; i < WRITERS; i++) {
        pthread_join(threads[i], NULL);
    }
    struct whylate_reader *reader = whylate_reader_open(directory, NULL, NULL);
    struct whylate_batch batch;
    uint64_t records = 0;
    while (whylate_reader_next(reader, &batch, NULL) > 0) {
        for (size_t i = 0; i < batch.count; i++) {
            records += !whylate_reader_stream(reader, batch.records[i].stream)->is_kernel;
        }
    }
    uint32_t streams = 0;
    for (uint32_t i = 0; i < whylate_reader_stream_count(reader); i++) {
        streams += !whylate_reader_stream(reader, i)->is_kernel;
    }
    assert_int_equal(records, WRITERS * RECORDS);
    assert_int_equal(streams, WRITERS);
    whylate_reader_close(reader);
}

__attribute__((destructor(101))) static void remove_last_capture(void)
{
    remove_directory(NULL);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_directory, remove_directory)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(waiting_loses_nothing),
        TEST(overwriting_and_dropping_count_their_loss),
        TEST(waiting_without_a_reader_drops),
        TEST(a_reader_that_owns_the_rings_loses_nothing),
        /* Its capture must be there when the program ends. */
        cmocka_unit_test_setup(threads_share_probes_and_a_running_program_can_be_read,
                               make_directory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
