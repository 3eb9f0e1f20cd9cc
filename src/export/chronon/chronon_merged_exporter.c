/* A simulation as one log with exact times, as Chronon's merge script writes it.
 *
 * The reader's order is the log's, except that within an instant and phase the log goes by domain
 * first. Only such a group of rows is held, and sorted.
 */
#include <inttypes.h>

#include "base/error.h"
#include "base/output.h"
#include "export/chronon/rows.h"
#include "export/scope.h"

struct instant {
    uint64_t numerator, denominator;
    uint64_t phase;
};

struct held_row {
    const struct whylate_stream_info *stream;
    size_t start, length; /* in `text` */
};

struct merged {
    struct wly_export export;
    struct wly_scope scope;
    struct wly_chronon_rows rows;
    struct wly_output *output;
    struct instant instant;
    const struct whylate_exact_clock *clock; /* with `ticks`, the last edge that was reduced */
    uint64_t ticks;
    WLY_ARRAY(struct held_row) held;
    struct wly_bytes text;
};

static int compare_rows(const void *left, const void *right)
{
    const struct held_row *a = left;
    const struct held_row *b = right;
    int order = WLY_COMPARE(a->stream->clock->id, b->stream->clock->id);
    if (!order && a->stream != b->stream) {
        order = strcmp(a->stream->role, b->stream->role);
    }
    return order ? order : WLY_COMPARE(a->start, b->start);
}

static void write_held(struct merged *merged)
{
    if (merged->held.count > 1) {
        qsort(merged->held.items, merged->held.count, sizeof *merged->held.items, compare_rows);
    }
    for (size_t i = 0; i < merged->held.count; i++) {
        const struct held_row *row = &merged->held.items[i];
        fwrite_unlocked(merged->text.items + row->start, 1, row->length,
                        wly_output_file(merged->output));
    }
    merged->held.count = merged->text.count = 0;
}

static void add_number(struct wly_bytes *text, uint64_t number)
{
    char *at = wly_put_u64(wly_bytes_room(text, WLY_NUMBER_BYTES), number);
    *at++ = '\t';
    wly_bytes_end_at(text, at);
}

static int add_row(struct merged *merged, const struct wly_chronon_event *event,
                   const struct whylate_record *record, struct whylate_error *error)
{
    const struct whylate_stream_info *stream =
        whylate_reader_stream(merged->rows.reader, record->stream);
    struct instant instant = merged->instant;
    instant.phase = event->phase;
    if ((stream->clock != merged->clock || record->ticks != merged->ticks) &&
        !whylate_clock_edge(stream->clock, record->ticks, &instant.numerator,
                            &instant.denominator)) {
        return wly_fail(error,
                        "%s: the time of cycle %" PRIu64 " of %s passes 64 bits; add --until",
                        whylate_reader_path(merged->rows.reader), record->ticks, stream->role);
    }
    if (memcmp(&instant, &merged->instant, sizeof instant) != 0) {
        write_held(merged);
    }
    merged->instant = instant;
    merged->clock = stream->clock;
    merged->ticks = record->ticks;

    struct wly_bytes *text = &merged->text;
    size_t start = text->count;
    add_number(text, instant.numerator);
    add_number(text, instant.denominator);
    add_number(text, record->time_ns);
    add_number(text, stream->clock->id);
    wly_chronon_add_name(text, stream->role);
    wly_bytes_add_byte(text, '\t');
    add_number(text, record->ticks);
    wly_chronon_end_row(text, event, record);
    *WLY_APPEND(&merged->held) = (struct held_row){stream, start, text->count - start};
    return 0;
}

static int add_records(void *state, const struct whylate_record *records, size_t count,
                       struct whylate_error *error)
{
    struct merged *merged = state;
    for (size_t i = 0; i < count; i++) {
        const struct wly_chronon_event *event = wly_chronon_event_of(&merged->rows, &records[i]);
        if (event && add_row(merged, event, &records[i], error) < 0) {
            return -1;
        }
    }
    return wly_output_check(merged->output, error);
}

static int begin(void *state, struct whylate_reader *reader, struct whylate_error *error)
{
    struct merged *merged = state;
    wly_chronon_rows_init(&merged->rows, &merged->export, reader);
    merged->scope.calls.records = add_records;
    if (wly_scope_begin(&merged->scope, &merged->export, reader, error) < 0 ||
        !(merged->output = wly_output_open(merged->export.path, error))) {
        return -1;
    }
    fputs("time_num\ttime_den\tts\tdomain_id\tunit\tlocal_cycle\tevent\tphase\ttransaction_id\t"
          "fifo_id\tvalue\tordinal\n",
          wly_output_file(merged->output));
    return 0;
}

static int take_batch(void *state, const struct whylate_batch *batch, struct whylate_error *error)
{
    struct merged *merged = state;
    return wly_scope_feed(&merged->scope, batch, error);
}

static int finish(void *state, struct whylate_error *error)
{
    struct merged *merged = state;
    if (wly_scope_finish(&merged->scope, error) < 0 ||
        wly_chronon_rows_finish(&merged->rows, error) < 0) {
        return -1;
    }
    write_held(merged);
    struct wly_output *output = merged->output;
    merged->output = NULL;
    return wly_output_commit(output, error);
}

static void release(void *state)
{
    struct merged *merged = state;
    wly_scope_free(&merged->scope);
    wly_chronon_rows_free(&merged->rows);
    wly_output_discard(merged->output);
    free(merged->held.items);
    free(merged->text.items);
}

const struct wly_exporter wly_exporter_chronon_merged = {
    .name = "chronon-merged",
    .flags = WLY_WINDOW_FLAGS,
    .state_bytes = sizeof(struct merged),
    .calls = {.begin = begin, .batch = take_batch, .finish = finish, .free = release},
};
