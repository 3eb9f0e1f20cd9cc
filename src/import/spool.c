/* An item is stored as its key, its number of words and its words, each as a varint. */
#include "import/spool.h"

#include <errno.h>
#include <unistd.h>

#include "base/error.h"
#include "base/heap.h"
#include "base/memory.h"
#include "base/scratch.h"
#include "format/columns.h"

#define RUN_BYTES (2U << 20)
#define READ_BYTES (16U << 10)
#define RECORDS_PER_READ 4096

/* The words of a record. Its values follow, and then its texts. */
enum record_word {
    WORD_ID,
    WORD_STREAM,
    WORD_EVENT,
    WORD_GENERATION,
    WORD_FLAGS,
    WORD_VALUES
};

struct entry {
    uint64_t key;
    uint32_t offset, bytes;
};

struct run {
    uint64_t begin, end, offset; /* in the file; `offset` is the first byte not yet read */
    WLY_ARRAY(uint8_t) buffer;
    const uint8_t *at;
    uint64_t key; /* of its next item, whose other parts begin at `at` */
};

struct wly_spool {
    struct wly_source *source;
    int file, failure; /* -1 until it is needed; an errno */
    uint64_t file_bytes;
    WLY_ARRAY(uint8_t) bytes; /* the items that are in no run yet */
    WLY_ARRAY(struct entry) entries;
    WLY_ARRAY(struct run) runs;
    WLY_ARRAY(struct run *) heap; /* the runs that have items left */
    WLY_ARRAY(uint64_t) words;
    size_t longest_bytes;
    uint64_t added, given;
};

struct wly_spool *wly_spool_new(struct wly_source *source)
{
    struct wly_spool *spool = wly_allocate(1, sizeof *spool);
    spool->source = source;
    spool->file = -1;
    return spool;
}

void wly_spool_free(struct wly_spool *spool)
{
    if (!spool) {
        return;
    }
    if (spool->file >= 0) {
        close(spool->file);
    }
    for (size_t i = 0; i < spool->runs.count; i++) {
        free(spool->runs.items[i].buffer.items);
    }
    free(spool->bytes.items);
    free(spool->entries.items);
    free(spool->runs.items);
    free(spool->heap.items);
    free(spool->words.items);
    free(spool);
}

static void write_bytes(struct wly_spool *spool, const uint8_t *bytes, size_t count)
{
    if (spool->failure) {
        return;
    }
    spool->file = spool->file < 0 ? wly_scratch_file() : spool->file;
    spool->failure = spool->file < 0 || !wly_write_all(spool->file, bytes, count) ? errno : 0;
    spool->file_bytes += count;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    return a->key != b->key ? WLY_COMPARE(a->key, b->key) : WLY_COMPARE(a->offset, b->offset);
}

/* The last run stays in memory, so a small input needs no file. */
static void end_run(struct wly_spool *spool, bool is_last)
{
    qsort(spool->entries.items, spool->entries.count, sizeof(struct entry), compare_entries);
    uint8_t *sorted = wly_resize(NULL, spool->bytes.count, 1);
    size_t count = 0;
    for (size_t i = 0; i < spool->entries.count; i++) {
        const struct entry *entry = &spool->entries.items[i];
        memcpy(sorted + count, spool->bytes.items + entry->offset, entry->bytes);
        count += entry->bytes;
    }
    struct run *run = WLY_APPEND(&spool->runs);
    if (is_last) {
        run->buffer.items = sorted;
        run->buffer.count = run->buffer.capacity = count;
    } else {
        run->begin = spool->file_bytes;
        write_bytes(spool, sorted, count);
        run->end = spool->file_bytes;
        free(sorted);
    }
    spool->bytes.count = spool->entries.count = 0;
}

void wly_spool_add(struct wly_spool *spool, uint64_t key, const uint64_t *words, size_t count)
{
    if (spool->bytes.count + (count + 2) * WLY_MAX_VARINT_BYTES > RUN_BYTES &&
        spool->entries.count) {
        end_run(spool, false);
    }
    WLY_RESERVE(&spool->bytes, spool->bytes.count + (count + 2) * WLY_MAX_VARINT_BYTES);
    uint8_t *start = spool->bytes.items + spool->bytes.count;
    uint8_t *end = wly_put_varint(wly_put_varint(start, key), count);
    for (size_t i = 0; i < count; i++) {
        end = wly_put_varint(end, words[i]);
    }
    size_t bytes = (size_t)(end - start);
    *WLY_APPEND(&spool->entries) =
        (struct entry){key, (uint32_t)spool->bytes.count, (uint32_t)bytes};
    spool->bytes.count += bytes;
    spool->longest_bytes = WLY_MAX(spool->longest_bytes, bytes);
    spool->added++;
}

/* Has the run's next item whole in its buffer, and reads its key. False if there is none. */
static bool advance(struct wly_spool *spool, struct run *run)
{
    size_t left = run->buffer.count - (size_t)(run->at - run->buffer.items);
    if (left < spool->longest_bytes && run->offset < run->end) {
        memmove(run->buffer.items, run->at, left);
        size_t wanted = WLY_MIN(run->buffer.capacity - left, run->end - run->offset);
        ssize_t got = pread(spool->file, run->buffer.items + left, wanted, (off_t)run->offset);
        if (got != (ssize_t)wanted) {
            spool->failure = got < 0 ? errno : EIO;
            return false;
        }
        run->offset += wanted;
        run->at = run->buffer.items;
        run->buffer.count = left += wanted;
    }
    run->key = left ? wly_take_varint_unchecked(&run->at) : 0;
    return left > 0;
}

static bool is_earlier(const void *context, struct run *const *a, struct run *const *b)
{
    (void)context;
    return (*a)->key != (*b)->key ? (*a)->key < (*b)->key : *a < *b;
}

WLY_DEFINE_HEAP(runs, struct run *, is_earlier)

static int check_file(const struct wly_spool *spool, struct whylate_error *error)
{
    return spool->failure
               ? wly_fail(error,
                          "%s: it is sorted in a temporary file, which fails in %s: %s; set TMPDIR "
                          "to a directory with room",
                          wly_source_path(spool->source), wly_scratch_directory(),
                          strerror(spool->failure))
               : 0;
}

int wly_spool_rewind(struct wly_spool *spool, struct whylate_error *error)
{
    if (spool->entries.count) {
        end_run(spool, true);
        free(spool->bytes.items);
        free(spool->entries.items);
        memset(&spool->bytes, 0, sizeof spool->bytes);
        memset(&spool->entries, 0, sizeof spool->entries);
    }
    spool->heap.count = spool->given = 0;
    for (size_t i = 0; i < spool->runs.count && !spool->failure; i++) {
        struct run *run = &spool->runs.items[i];
        if (run->end) {
            WLY_RESERVE(&run->buffer, WLY_MAX(READ_BYTES, 2 * spool->longest_bytes));
            run->buffer.count = 0;
        }
        run->offset = run->begin;
        run->at = run->buffer.items;
        if (advance(spool, run)) {
            WLY_RESERVE(&spool->heap, spool->heap.count + 1);
            runs_raise(NULL, spool->heap.items, spool->heap.count++, run);
        }
    }
    return check_file(spool, error);
}

int wly_spool_next(struct wly_spool *spool, struct wly_spool_item *item,
                   struct whylate_error *error)
{
    if (!spool->heap.count || spool->failure) {
        return check_file(spool, error) < 0 ? -1 : 0;
    }
    struct run *run = spool->heap.items[0];
    size_t count = wly_take_varint_unchecked(&run->at);
    WLY_RESERVE(&spool->words, count);
    for (size_t i = 0; i < count; i++) {
        spool->words.items[i] = wly_take_varint_unchecked(&run->at);
    }
    *item = (struct wly_spool_item){run->key, spool->words.items, count};
    if (!advance(spool, run)) {
        run = spool->heap.items[--spool->heap.count];
    }
    runs_lower(NULL, spool->heap.items, spool->heap.count, 0, run);
    spool->given++;
    return 1;
}

bool wly_spool_is_at(const struct wly_spool *spool, uint64_t key)
{
    return spool->heap.count && spool->heap.items[0]->key == key;
}

static const struct whylate_event *event_of(const struct wly_spool *spool, uint32_t number)
{
    return whylate_reader_event(wly_source_reader(spool->source), number);
}

void wly_spool_add_record(struct wly_spool *spool, const struct whylate_record *record)
{
    if (record->event == WHYLATE_EVENT_LOSS) {
        return; /* there was no room for its event, and the reader is about to say so */
    }
    const struct whylate_event *event = event_of(spool, record->event);
    size_t count = WORD_VALUES + event->field_count;
    WLY_RESERVE(&spool->words, count);
    spool->words.items[WORD_ID] = record->id;
    spool->words.items[WORD_STREAM] = record->stream;
    spool->words.items[WORD_EVENT] = record->event;
    spool->words.items[WORD_GENERATION] = record->generation;
    spool->words.items[WORD_FLAGS] = record->flags;
    for (uint32_t i = 0; i < event->field_count; i++) {
        uint64_t word = record->values[i];
        if (event->fields[i].type == WHYLATE_TYPE_TEXT) {
            const char *text = word ? (const char *)(uintptr_t)word : "";
            size_t length = strlen(text);
            word = count;
            count += length / sizeof word + 1;
            WLY_RESERVE(&spool->words, count);
            spool->words.items[count - 1] = 0;
            memcpy(&spool->words.items[word], text, length + 1);
        }
        spool->words.items[WORD_VALUES + i] = word;
    }
    wly_spool_add(spool, record->time_ns, spool->words.items, count);
}

static void push_record(const struct wly_spool *spool, const struct wly_spool_item *item)
{
    uint64_t *values = item->words + WORD_VALUES;
    struct whylate_record record = {
        .time_ns = item->key,
        .id = item->words[WORD_ID],
        .values = values,
        .stream = (uint32_t)item->words[WORD_STREAM],
        .event = (uint32_t)item->words[WORD_EVENT],
        .generation = (uint32_t)item->words[WORD_GENERATION],
        .flags = (uint32_t)item->words[WORD_FLAGS],
    };
    const struct whylate_event *event = event_of(spool, record.event);
    for (uint32_t i = 0; i < event->field_count; i++) {
        if (event->fields[i].type == WHYLATE_TYPE_TEXT) {
            values[i] = (uintptr_t)&item->words[values[i]];
        }
    }
    wly_source_push(spool->source, &record);
}

void *wly_spool_finish_records(struct wly_spool *spool, int status, struct whylate_error *error)
{
    if (status < 0 || wly_spool_rewind(spool, error) < 0) {
        wly_spool_free(spool);
        return NULL;
    }
    wly_source_events_complete(spool->source);
    return spool;
}

int wly_spool_rewind_records(void *state, struct whylate_error *error)
{
    return wly_spool_rewind(state, error);
}

void wly_spool_close_records(void *state)
{
    wly_spool_free(state);
}

int wly_spool_read_records(void *state, struct whylate_error *error)
{
    struct wly_spool *spool = state;
    struct wly_spool_item item = {0};
    for (size_t i = 0; i < RECORDS_PER_READ; i++) {
        int status = wly_spool_next(spool, &item, error);
        if (status <= 0) {
            return status;
        }
        push_record(spool, &item);
    }
    wly_source_promise(spool->source, item.key);
    wly_source_progress(spool->source, spool->given, spool->added);
    return 1;
}
