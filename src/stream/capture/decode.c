/* From an index entry to a run of records. */
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "format/columns.h"
#include "stream/capture/capture.h"

#define MAX_OPEN_FILES 200

/* Behind the body each varint is one zero, so a column is read without a check for each record. */
#define PADDING_BYTES (WLY_MAX_CHUNK_RECORDS + 2 * WLY_MAX_VARINT_BYTES)

int wly_capture_file(struct wly_capture *capture, struct wly_chunk_file *file)
{
    if (file->file >= 0) {
        return file->file;
    }
    for (size_t i = 0; capture->open_files >= MAX_OPEN_FILES && i < capture->parts.count; i++) {
        struct wly_chunk_file *other =
            &capture->parts.items[(file->part->number + i) % capture->parts.count]->stored;
        if (other->file >= 0) {
            close(other->file);
            other->file = -1;
            capture->open_files--;
        }
    }
    int descriptor =
        wly_open_file(capture->directory, wly_chunks_name(file->part->number).text, O_RDONLY);
    if (descriptor >= 0) {
        file->file = descriptor;
        capture->open_files++;
    }
    return descriptor;
}

/* Threads take turns to read only where one might close another's file. */
static int hold_file(struct wly_capture *capture, struct wly_chunk_file *file)
{
    pthread_mutex_lock(&capture->files_lock);
    int descriptor = wly_capture_file(capture, file);
    if (capture->parts.count <= MAX_OPEN_FILES) {
        pthread_mutex_unlock(&capture->files_lock);
    }
    return descriptor;
}

static void release_file(struct wly_capture *capture)
{
    if (capture->parts.count > MAX_OPEN_FILES) {
        pthread_mutex_unlock(&capture->files_lock);
    }
}

void wly_capture_warn_of_damage(struct wly_capture *capture, const struct wly_chunk_file *file,
                                uint64_t offset)
{
    wly_source_warn(capture->source,
                    "%s has a damaged chunk at byte %" PRIu64
                    "; the rest was read, and any records in it count as lost",
                    wly_chunks_name(file->part->number).text, offset);
}

const uint8_t *wly_capture_body(struct wly_capture *capture, struct wly_decoder *decoder,
                                struct wly_chunk_file *file, uint64_t offset,
                                const struct wly_frame *frame)
{
    WLY_RESERVE(&decoder->stored, frame->stored_bytes + PADDING_BYTES);
    uint8_t *body = decoder->stored.items;
    off_t body_offset = (off_t)(offset + sizeof *frame + frame->head_bytes);
    ssize_t got = pread(hold_file(capture, file), body, frame->stored_bytes, body_offset);
    release_file(capture);
    if (got != frame->stored_bytes || wly_crc32c(0, body, frame->stored_bytes) != frame->body_crc) {
        return NULL;
    }
    size_t bytes = frame->stored_bytes;
    if (frame->codec == WLY_CODEC_ZSTD) {
        WLY_RESERVE(&decoder->body, frame->body_bytes + PADDING_BYTES);
        body = decoder->body.items;
        decoder->decompressor = decoder->decompressor ? decoder->decompressor : ZSTD_createDCtx();
        bytes = ZSTD_decompressDCtx(decoder->decompressor, body, frame->body_bytes,
                                    decoder->stored.items, frame->stored_bytes);
    }
    if (frame->codec > WLY_CODEC_ZSTD || bytes != frame->body_bytes) {
        return NULL;
    }
    memset(body + bytes, 0, PADDING_BYTES);
    return body;
}

void wly_decoder_free(struct wly_decoder *decoder)
{
    ZSTD_freeDCtx(decoder->decompressor);
    free(decoder->stored.items);
    free(decoder->body.items);
}

static bool text_is_sound(const struct wly_meaning *meaning, const uint64_t *values, uint32_t words)
{
    for (uint32_t left = meaning->text_fields; left; left &= left - 1) {
        uint64_t word = values[__builtin_ctz(left)];
        uint64_t terminator = (word >> 32) + (uint32_t)word;
        if (terminator >= words * sizeof word || ((const char *)values)[terminator]) {
            return false;
        }
    }
    return true;
}

struct meanings {
    const struct wly_meaning *items;
    size_t count;
};

/* The column of values, and where they go. */
struct value_column {
    const uint8_t *coded, *body_end;
    uint64_t *next;
    const uint64_t *end;
    uint64_t predicted[WLY_PREDICTED_EVENTS][WLY_PREDICTED_WORDS];
};

static bool decode_values(struct value_column *column, const struct wly_meaning *meaning,
                          uint64_t record_head)
{
    uint32_t words = WLY_HEAD_VALUE_WORDS(record_head);
    uint64_t *values = column->next;
    const uint8_t *coded = column->coded;
    if (!meaning->event || words < meaning->field_count || words > column->end - values ||
        coded > column->body_end) {
        return false;
    }
    uint64_t *last =
        column->predicted[(record_head >> WLY_HEAD_EVENT_SHIFT) % WLY_PREDICTED_EVENTS];
    for (uint32_t word = 0; word < words; word++) {
        values[word] = wly_take_measurement_unchecked(&coded);
        if (word < WLY_PREDICTED_WORDS) {
            values[word] = last[word] += wly_unzigzag(values[word]);
        }
    }
    column->coded = coded;
    column->next += words;
    return text_is_sound(meaning, values, words);
}

/* Two loops, since one over all four columns would not keep its variables in registers. */
__attribute__((noinline)) static bool decode_heads(struct meanings meanings, const uint8_t *heads,
                                                   struct value_column *column,
                                                   uint32_t flag_of_given_time, struct wly_run *run)
{
    const struct whylate_record *end = run->records.items + run->records.count;
    for (struct whylate_record *record = run->records.items; record < end; record++) {
        uint64_t record_head = wly_take_varint_unchecked(&heads);
        uint64_t number = record_head >> WLY_HEAD_EVENT_SHIFT;
        if (number >= meanings.count) {
            return false;
        }
        const struct wly_meaning *meaning = &meanings.items[number];
        record->values = column->next;
        record->event = meaning->event;
        record->generation = 0;
        record->flags = record_head & 1 ? flag_of_given_time : 0;
        if ((WLY_HEAD_VALUE_WORDS(record_head) | meaning->field_count || !meaning->event) &&
            !decode_values(column, meaning, record_head)) {
            return false;
        }
    }
    return heads <= column->body_end;
}

__attribute__((noinline)) static bool decode_times_and_ids(const uint8_t *times, const uint8_t *ids,
                                                           const uint8_t *body_end,
                                                           const struct wly_entry *entry,
                                                           struct wly_run *run)
{
    uint64_t time = 0;
    uint64_t id = 0;
    uint64_t ordinal = entry->ordinal - entry->skipped;
    uint32_t stream = entry->stream;
    const struct whylate_record *end = run->records.items + run->records.count;
    for (struct whylate_record *record = run->records.items; record < end; record++) {
        record->time_ns = time += wly_unzigzag(wly_take_measurement_unchecked(&times));
        record->id = id += wly_unzigzag(wly_take_varint_unchecked(&ids));
        record->ordinal = ordinal++;
        record->ticks = 0;
        record->stream = stream;
    }
    return times <= body_end && ids <= body_end;
}

static bool decode_columns(struct meanings meanings, const struct wly_records_head *head,
                           const uint8_t *body, const uint8_t *body_end,
                           const struct wly_entry *entry, struct wly_run *run)
{
    const uint8_t *times = body + head->column_bytes[WLY_COLUMN_HEADS];
    const uint8_t *ids = times + head->column_bytes[WLY_COLUMN_TIMES];
    struct value_column values = {.coded = ids + head->column_bytes[WLY_COLUMN_IDS],
                                  .body_end = body_end,
                                  .next = run->words.items,
                                  .end = run->words.items + head->value_words};
    run->records.count = head->count;
    bool is_sound =
        decode_heads(meanings, body, &values, head->clock ? 0 : WHYLATE_RECORD_BACKDATED, run) &&
        decode_times_and_ids(times, ids, body_end, entry, run);
    run->records.count = 0;
    return is_sound;
}

static void convert_edges(const struct wly_clock *clock, struct wly_run *run)
{
    uint64_t ticks = 0;
    uint64_t time_ns = wly_edge_ns(&clock->scale, 0);
    for (struct whylate_record *record = run->records.items;
         record < run->records.items + run->records.count; record++) {
        if (record->time_ns != ticks) {
            ticks = record->time_ns;
            time_ns = wly_edge_ns(&clock->scale, ticks);
        }
        record->ticks = ticks;
        record->time_ns = time_ns;
    }
}

void wly_run_keep_between(struct wly_run *run, uint64_t first_ns, uint64_t last_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < run->records.count; i++) {
        if (run->records.items[i].time_ns >= first_ns && run->records.items[i].time_ns <= last_ns) {
            run->records.items[kept++] = run->records.items[i];
        }
    }
    run->records.count = kept;
}

static bool decode_chunk(struct wly_capture *capture, struct wly_decoder *decoder,
                         const struct wly_entry *entry, struct wly_run *run)
{
    struct wly_chunk chunk;
    const struct wly_records_head *head = &chunk.head.records;
    enum wly_chunk_state state =
        wly_chunk_read(hold_file(capture, entry->file), entry->offset, UINT64_MAX, &chunk);
    release_file(capture);
    if (state != WLY_CHUNK_WHOLE || head->count != entry->count + entry->skipped ||
        head->count > WLY_MAX_CHUNK_RECORDS || head->value_words > WLY_MAX_CHUNK_VALUE_WORDS ||
        (uint64_t)head->column_bytes[0] + head->column_bytes[1] + head->column_bytes[2] >
            chunk.frame.body_bytes) {
        return false;
    }
    const uint8_t *body =
        wly_capture_body(capture, decoder, entry->file, entry->offset, &chunk.frame);
    const struct wly_part *part = entry->file->part;
    bool is_kernel = head->flags & WLY_RECORDS_KERNEL;
    struct meanings meanings = is_kernel
                                   ? (struct meanings){&capture->switch_meaning, 1}
                                   : (struct meanings){part->meanings.items, part->meanings.count};
    if (head->flags & WLY_RECORDS_EVIDENCE) {
        meanings = (struct meanings){capture->evidence_meanings, WLY_EVIDENCE_SORTS};
    }
    WLY_RESERVE(&run->records, head->count);
    WLY_RESERVE(&run->words, head->value_words + 1);
    if (!body || !decode_columns(meanings, head, body, body + chunk.frame.body_bytes, entry, run)) {
        return false;
    }
    run->records.count = entry->count;
    if (entry->skipped) {
        memmove(run->records.items, run->records.items + entry->skipped,
                entry->count * sizeof *run->records.items);
    }
    const struct wly_catalog *catalog = capture->source->catalog;
    const struct wly_clock *clock = catalog->streams.items[entry->stream]->clock;
    if (clock) {
        convert_edges(clock, run);
    }
    if (part->excerpt.until_ns) {
        wly_run_keep_between(run, is_kernel ? 0 : part->excerpt.since_ns, part->excerpt.until_ns);
    }
    run->is_sorted = head->flags & WLY_RECORDS_SORTED && !catalog->has_phases;
    return true;
}

static void describe_gap(const struct wly_entry *entry, struct wly_run *run)
{
    WLY_RESERVE(&run->words, 2);
    run->words.items[WHYLATE_LOSS_COUNT] = entry->count;
    run->words.items[WHYLATE_LOSS_UNTIL_NS] = entry->latest_ns;
    *WLY_APPEND(&run->records) = (struct whylate_record){
        .time_ns = entry->due_ns,
        .values = run->words.items,
        .ordinal = entry->ordinal,
        .ticks = entry->file ? 0 : entry->ticks,
        .stream = entry->stream,
        .event = WHYLATE_EVENT_LOSS,
    };
}

bool wly_capture_decode_run(struct wly_capture *capture, struct wly_decoder *decoder,
                            const struct wly_entry *entry, struct wly_run *run)
{
    if (!entry->file) {
        describe_gap(entry, run);
    }
    return !entry->file || decode_chunk(capture, decoder, entry, run);
}

void wly_capture_decode(struct wly_capture *capture, const struct wly_entry *entry)
{
    struct whylate_stream_info *stream = wly_source_stream_info(capture->source, entry->stream);
    struct wly_run *run = wly_merge_new_run(capture->source->merge);
    if (entry->file && decode_chunk(capture, &capture->decoder, entry, run)) {
        stream->records += run->records.count;
    } else {
        if (entry->file) {
            wly_capture_warn_of_damage(capture, entry->file, entry->offset);
        }
        describe_gap(entry, run);
        stream->lost += entry->count;
        stream->loss_unknown |= entry->count == 0;
    }
    wly_source_add_run(capture->source, run);
}
