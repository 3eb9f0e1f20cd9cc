/* Flips each bit of a stored capture, and cuts it at each length. What is read must be exactly the
 * records of the chunks that were spared, with a warning and an account of the rest. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <whylate/read.h>
#include <whylate/stream.h>

#include "format/directory.h"
#include "scratch.h"

#include <cmocka.h>

#define STREAMS 3
#define RECORDS_EACH 20
#define ALL_IDS ((UINT64_C(1) << STREAMS * RECORDS_EACH) - 1)

static uint8_t stored[8192];
static size_t stored_bytes;

/* For each byte of the file, a bit for each id in its chunk. */
static uint64_t ids_at[sizeof stored];

static void record_streams(void)
{
    static const struct whylate_field field = {.name = "square", .type = WHYLATE_TYPE_U64};
    struct whylate_recorder *recorder = whylate_recorder_open(scratch_capture());
    struct whylate_probe probe;
    whylate_probe_define(recorder, &probe,
                         &(struct whylate_event){.name = "e", .fields = &field, .field_count = 1});
    for (uint64_t id = 0, turn = 0; turn < STREAMS; turn++) {
        struct whylate_stream *stream = whylate_stream_open(
            recorder, &(struct whylate_stream_options){.role = "s", .ring_bytes = 1});
        for (int i = 0; i < RECORDS_EACH; i++, id++) {
            whylate_stream_write(stream, &probe, 1000 + id, id, &(uint64_t){id * id}, 1);
        }
        whylate_stream_close(stream);
    }
    whylate_recorder_close(recorder);
}

static int make_capture(void **state)
{
    (void)state;
    record_streams();
    char path[128];
    snprintf(path, sizeof path, "%s/%s", scratch_capture(), wly_chunks_name(1).text);
    FILE *file = fopen(path, "rb");
    if (!file) {
        return -1;
    }
    stored_bytes = fread(stored, 1, sizeof stored, file);
    struct wly_chunk chunk;
    for (size_t at = 0;
         wly_chunk_read(fileno(file), at, stored_bytes, &chunk) == WLY_CHUNK_WHOLE;) {
        const struct wly_records_head *head = &chunk.head.records;
        uint64_t ids = chunk.frame.type == WLY_CHUNK_RECORDS
                           ? ((UINT64_C(1) << head->count) - 1) << head->first_ordinal
                           : 0;
        for (size_t end = at + wly_chunk_bytes(&chunk); at < end; at++) {
            ids_at[at] = ids;
        }
    }
    return fclose(file);
}

struct reading {
    uint64_t ids, accounted_for;
    bool has_warning, is_loss_unknown;
};

static struct reading read_back(size_t bytes)
{
    scratch_store(stored, bytes);
    struct whylate_error error;
    struct whylate_reader *reader = whylate_reader_open(scratch_capture(), NULL, &error);
    assert_non_null(reader);
    struct reading reading = {0};
    struct whylate_batch batch;
    while (whylate_reader_next(reader, &batch, &error) > 0) {
        for (size_t i = 0; i < batch.count; i++) {
            const struct whylate_record *record = &batch.records[i];
            if (record->event != WHYLATE_EVENT_LOSS) {
                assert_int_equal(record->time_ns, 1000 + record->id);
                assert_int_equal(record->values[0], record->id * record->id);
                reading.ids |= UINT64_C(1) << record->id;
            }
        }
    }
    for (uint32_t i = 0; i < whylate_reader_stream_count(reader); i++) {
        const struct whylate_stream_info *stream = whylate_reader_stream(reader, i);
        reading.accounted_for += stream->records + stream->lost;
        reading.is_loss_unknown |= stream->loss_unknown;
    }
    reading.has_warning = whylate_reader_warning(reader, 0) != NULL;
    whylate_reader_close(reader);
    return reading;
}

static void an_undamaged_capture_has_everything_and_no_warning(void **state)
{
    (void)state;
    struct reading reading = read_back(stored_bytes);
    assert_int_equal(reading.ids, ALL_IDS);
    assert_false(reading.has_warning || reading.is_loss_unknown);
}

static void a_flipped_bit_costs_only_its_own_chunk(void **state)
{
    (void)state;
    for (size_t bit = 0; bit < 8 * stored_bytes; bit++) {
        stored[bit / 8] ^= 1U << bit % 8;
        struct reading reading = read_back(stored_bytes);
        stored[bit / 8] ^= 1U << bit % 8;
        assert_int_equal(reading.ids, ALL_IDS & ~ids_at[bit / 8]);
        assert_int_equal(reading.accounted_for, STREAMS * RECORDS_EACH);
        assert_true(reading.has_warning);
        assert_false(reading.is_loss_unknown);
    }
}

static void a_file_cut_short_gives_its_whole_prefix(void **state)
{
    (void)state;
    const size_t end_chunk_bytes = sizeof(struct wly_frame) + sizeof(struct wly_end);
    uint64_t cut_off = 0;
    for (size_t bytes = stored_bytes; bytes-- > 0;) {
        cut_off |= ids_at[bytes];
        struct reading reading = read_back(bytes);
        assert_int_equal(reading.ids, ALL_IDS & ~cut_off);
        /* Without only the second copy of its end, a file is whole. */
        assert_int_equal(reading.has_warning, bytes != stored_bytes - end_chunk_bytes);
        assert_int_equal(reading.is_loss_unknown, bytes < stored_bytes - end_chunk_bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_undamaged_capture_has_everything_and_no_warning),
        cmocka_unit_test(a_flipped_bit_costs_only_its_own_chunk),
        cmocka_unit_test(a_file_cut_short_gives_its_whole_prefix),
    };
    return cmocka_run_group_tests(tests, make_capture, NULL);
}
