/* An incident's capture reports no loss where none was, also when a record from within its window
 * was stamped long after it. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <whylate/read.h>
#include <whylate/stream.h>

#include "../record/scratch.h"
#include "collect/excerpt.h"
#include "format/chunk.h"

#include <cmocka.h>

#define RECORDS (UINT64_C(5) * WLY_MAX_CHUNK_RECORDS)
#define BACKDATED_ID (RECORDS - WLY_MAX_CHUNK_RECORDS * 3 / 2)
#define FIRST_NS 1000U
#define WINDOW_RECORDS 10U

static void record(void)
{
    struct whylate_recorder *recorder = whylate_recorder_open(scratch_capture());
    struct whylate_probe probe;
    whylate_probe_define(recorder, &probe, &(struct whylate_event){.name = "e"});
    struct whylate_stream *stream = whylate_stream_open(
        recorder, &(struct whylate_stream_options){.role = "s", .ring_bytes = 1U << 20});
    for (uint64_t id = 0; id < RECORDS; id++) {
        whylate_stream_write(stream, &probe, FIRST_NS + (id == BACKDATED_ID ? 1 : id), id, NULL, 0);
    }
    whylate_stream_close(stream);
    whylate_recorder_close(recorder);
}

static void a_backdated_record_leaves_no_hole(void **state)
{
    (void)state;
    int capture = scratch_empty();
    record();
    char path[160];
    snprintf(path, sizeof path, "%s/incident", scratch_capture());
    struct wly_excerpt window = {FIRST_NS, FIRST_NS + WINDOW_RECORDS - 1};
    assert_int_equal(wly_capture_excerpt(capture, path, window, "a test", NULL), 0);
    struct whylate_reader *reader = whylate_reader_open(path, NULL, NULL);
    assert_non_null(reader);
    size_t count = 0;
    for (struct whylate_batch batch; whylate_reader_next(reader, &batch, NULL) > 0;) {
        for (size_t i = 0; i < batch.count; i++, count++) {
            assert_int_not_equal(batch.records[i].event, WHYLATE_EVENT_LOSS);
        }
    }
    assert_int_equal(count, WINDOW_RECORDS + 1);
    whylate_reader_close(reader);
    wly_capture_remove(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_backdated_record_leaves_no_hole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
