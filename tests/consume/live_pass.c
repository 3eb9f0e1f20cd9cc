/* A pass inside the producing process, whose stream waits when its small ring is full.
 *
 * One consumer is stuck until another has finished, which can only happen if the stuck one holds up
 * neither the producer nor the others. No test depends on how long anything takes. */
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <whylate/consume.h>
#include <whylate/stream.h>

#include <cmocka.h>

#define RECORDS_FOR_EACH_EVENT 1000
#define EVENTS 50

struct observer {
    const struct whylate_reader *reader;
    sem_t *wait_for, *post_at_end;
    uint64_t fail_at; /* 0: never */
    uint64_t records, lost, next_id, latest_ns;
    unsigned events;
    bool is_sound, has_finished, is_freed;
};

static int begin(void *state, struct whylate_reader *reader, struct whylate_error *error)
{
    (void)error;
    struct observer *observer = state;
    observer->reader = reader;
    observer->is_sound = true;
    return 0;
}

static int meet(void *state, uint32_t number, const struct whylate_event *event,
                struct whylate_error *error)
{
    (void)number;
    ((struct observer *)state)->events++;
    return whylate_event_need_field(event, "text", WHYLATE_TYPE_TEXT, error) < 0 ? -1 : 0;
}

/* Ids count up, so each gap must be just as long as the loss record before it says. */
static int observe(void *state, const struct whylate_batch *batch, struct whylate_error *error)
{
    struct observer *observer = state;
    if (observer->wait_for) {
        sem_wait(observer->wait_for);
        observer->wait_for = NULL;
    }
    for (const struct whylate_record *record = batch->records;
         record && record < batch->records + batch->count; record++) {
        observer->is_sound &= record->time_ns >= observer->latest_ns;
        observer->latest_ns = record->time_ns;
        if (record->event == WHYLATE_EVENT_LOSS) {
            observer->lost += record->values[WHYLATE_LOSS_COUNT];
            observer->next_id += record->values[WHYLATE_LOSS_COUNT];
            continue;
        }
        observer->is_sound &=
            record->id == observer->next_id++ && record->values[0] == ~record->id &&
            strcmp(whylate_record_text(record, 1),
                   whylate_reader_event(observer->reader, record->event)->name) == 0 &&
            strcmp(whylate_reader_stream(observer->reader, record->stream)->role, "unit") == 0;
        if (++observer->records == observer->fail_at) {
            snprintf(error->message, sizeof error->message, "out of patience");
            return -1;
        }
    }
    return 0;
}

static int finish(void *state, struct whylate_error *error)
{
    (void)error;
    struct observer *observer = state;
    observer->has_finished = true;
    return observer->post_at_end ? sem_post(observer->post_at_end) : 0;
}

static void release(void *state)
{
    ((struct observer *)state)->is_freed = true;
}

/* New events keep appearing, while the consumers look into the reader's tables. */
static void produce(const char *directory, uint64_t records_for_each_event)
{
    static const struct whylate_exact_clock clock = {"clock", 0, 1, 1000000000, 0, 1};
    static const struct whylate_field fields[] = {{.name = "inverse", .type = WHYLATE_TYPE_U64},
                                                  {.name = "text", .type = WHYLATE_TYPE_TEXT}};
    struct whylate_recorder *recorder = whylate_recorder_open(directory);
    struct whylate_stream *stream = whylate_stream_open(
        recorder, &(struct whylate_stream_options){"unit", &clock, 256 << 10, WHYLATE_FULL_WAIT});
    assert_non_null(stream);
    uint64_t id = 0;
    for (int event = 0; event < EVENTS; event++) {
        char name[100];
        snprintf(name, sizeof name, "event.%090d", event);
        struct whylate_probe probe;
        whylate_probe_define(
            recorder, &probe,
            &(struct whylate_event){.name = name, .fields = fields, .field_count = 2});
        for (uint64_t i = 0; i < records_for_each_event; i++, id++) {
            const uint64_t values[] = {~id, whylate_word_of_text(name)};
            whylate_stream_write(stream, &probe, id, id, values, 2);
        }
        whylate_stream_advance(stream, id);
    }
    assert_int_equal(whylate_stream_counts(stream).dropped, 0);
    assert_int_equal(whylate_recorder_close(recorder), 0);
}

struct outcome {
    int status;
    struct whylate_error error, warning;
};

static struct outcome run(struct observer *observers, size_t count,
                          const struct whylate_pass_options *options,
                          uint64_t records_for_each_event)
{
    char directory[] = "/tmp/whylate-pass-XXXXXX";
    assert_non_null(mkdtemp(directory));
    struct outcome outcome = {0};
    struct whylate_reader *reader = whylate_reader_open(
        directory, &(struct whylate_read_options){.follow = true, .own_rings = true},
        &outcome.error);
    assert_string_equal(outcome.error.message, "");
    struct whylate_pass *pass = whylate_pass_new(reader, options);
    for (size_t i = 0; i < count; i++) {
        struct whylate_consumer consumer = {.name = "observer",
                                            .state = &observers[i],
                                            .begin = begin,
                                            .event = meet,
                                            .batch = observe,
                                            .finish = finish,
                                            .free = release};
        assert_int_equal(whylate_pass_add(pass, &consumer, NULL), 0);
    }
    assert_int_equal(whylate_pass_start(pass, NULL), 0);
    produce(directory, records_for_each_event);
    outcome.status = whylate_pass_wait(pass, &outcome.error);
    if (whylate_pass_warning(pass, 0)) {
        snprintf(outcome.warning.message, sizeof outcome.warning.message, "%s",
                 whylate_pass_warning(pass, 0));
    }
    whylate_pass_free(pass);
    whylate_reader_close(reader);
    for (size_t i = 0; i < count; i++) {
        assert_true(observers[i].is_sound && observers[i].is_freed);
        assert_int_equal(observers[i].has_finished, observers[i].fail_at == 0);
    }
    char command[64];
    snprintf(command, sizeof command, "rm -r %s", directory);
    assert_int_equal(system(command), 0);
    return outcome;
}

static void a_stuck_consumer_gets_loss_and_a_failing_one_its_message(void **state)
{
    (void)state;
    sem_t finished;
    sem_init(&finished, 0, 0);
    struct observer observers[] = {
        {.post_at_end = &finished}, {.wait_for = &finished}, {.fail_at = 1}};
    /* The failing consumer may lead for a moment, but only by far less than a queue. */
    struct outcome outcome =
        run(observers, 3, &(struct whylate_pass_options){.queue_bytes = 6 << 20},
            RECORDS_FOR_EACH_EVENT);
    assert_int_equal(outcome.status, -1);
    assert_string_equal(outcome.error.message, "observer: out of patience");
    assert_non_null(strstr(outcome.warning.message, "fell behind and missed"));
    assert_int_equal(observers[1].records + observers[1].lost, EVENTS * RECORDS_FOR_EACH_EVENT);
    assert_true(observers[1].lost > 0);
    assert_int_equal(observers[0].records, EVENTS * RECORDS_FOR_EACH_EVENT);
    assert_int_equal(observers[1].events, EVENTS);
}

static void a_backlog_past_memory_comes_back_whole(void **state)
{
    (void)state;
    const uint64_t records_for_each_event = 5000; /* of 176 bytes: 44 MB in all */
    sem_t finished;
    sem_init(&finished, 0, 0);
    struct observer observers[] = {{.post_at_end = &finished}, {.wait_for = &finished}};
    struct outcome outcome = run(observers, 2, NULL, records_for_each_event);
    assert_int_equal(outcome.status, 0);
    assert_string_equal(outcome.warning.message, "");
    assert_int_equal(observers[1].records, EVENTS * records_for_each_event);
}

static void waiting_for_the_slowest_loses_nothing(void **state)
{
    (void)state;
    struct observer observers[3] = {0};
    struct whylate_pass_options options = {.queue_bytes = 1, .wait_for_slowest = true};
    assert_int_equal(run(observers, 3, &options, 200).status, 0);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(observers[i].records, EVENTS * 200);
    }
}

static void the_producer_goes_on_when_every_consumer_has_failed(void **state)
{
    (void)state;
    struct observer observer = {.fail_at = 10};
    assert_int_equal(run(&observer, 1, NULL, RECORDS_FOR_EACH_EVENT).status, -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stuck_consumer_gets_loss_and_a_failing_one_its_message),
        cmocka_unit_test(a_backlog_past_memory_comes_back_whole),
        cmocka_unit_test(waiting_for_the_slowest_loses_nothing),
        cmocka_unit_test(the_producer_goes_on_when_every_consumer_has_failed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
