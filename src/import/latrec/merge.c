/* Merging rings by time. Equal times keep the order of the inputs, and within one their own.
 *
 * A file is nearly sorted as it lies. Its few back-dated records, the stragglers, are sorted apart
 * and merged back in, so memory follows their number and not the file's size.
 */
#include "base/error.h"
#include "base/heap.h"
#include "import/latrec/input.h"

#define PREFETCH_BYTES 1024U
#define NOT_A_STAMP (-1)

enum step {
    STEP_FAILED = -1,
    STEP_ENDED,
    STEP_RECORD,
    STEP_QUIET /* a live capture has nothing yet */
};

struct straggler {
    uint64_t time_ns;
    uint64_t position; /* slots after the first one */
};

struct file_cursor {
    const struct wly_latrec_file *file;
    uint32_t ring;
    uint64_t first_slot;
    uint64_t position;  /* of the next record that is in order */
    uint64_t latest_ns; /* its time */
    WLY_ARRAY(struct straggler) stragglers;
    size_t next_straggler;
};

struct capture_cursor {
    struct whylate_reader *reader;
    uint32_t path_index;
    bool has_begun;
    struct whylate_batch batch;
    size_t next;
    WLY_ARRAY(uint32_t) ring_of_stream;
    WLY_ARRAY(int) stage_of_event;
    struct wly_latrec_header clock;
};

struct cursor {
    struct wly_latrec_record record;
    bool has_record;
    struct file_cursor file;
    struct capture_cursor capture; /* if it has a reader */
};

struct wly_latrec_merge {
    WLY_ARRAY(struct cursor) cursors;
    WLY_ARRAY(struct cursor *) heap;
    struct wly_latrec_pass pass;
    uint64_t file_records, file_records_read;
};

static uint64_t slot_at(const struct file_cursor *cursor, uint64_t position)
{
    uint64_t slot = cursor->first_slot + position;
    return slot < cursor->file->slot_count ? slot : slot - cursor->file->slot_count;
}

/* 0 for an unused slot. */
static inline uint64_t time_at(const struct file_cursor *cursor, uint64_t position, bool wall_clock)
{
    uint64_t time_ns = cursor->file->slots[slot_at(cursor, position)].time_ns;
    return wall_clock && time_ns ? wly_latrec_wall_ns(&cursor->file->header, time_ns) : time_ns;
}

static int compare_stragglers(const void *left, const void *right)
{
    const struct straggler *a = left;
    const struct straggler *b = right;
    return a->time_ns != b->time_ns ? WLY_COMPARE(a->time_ns, b->time_ns)
                                    : WLY_COMPARE(a->position, b->position);
}

static void find_stragglers(struct file_cursor *cursor, bool wall_clock)
{
    uint64_t latest_ns = 0;
    for (uint64_t position = 0; position < cursor->file->slot_count; position++) {
        uint64_t time_ns = time_at(cursor, position, wall_clock);
        if (time_ns >= latest_ns) {
            latest_ns = time_ns;
        } else if (time_ns != 0) {
            *WLY_APPEND(&cursor->stragglers) = (struct straggler){time_ns, position};
        }
        if (position % WLY_LATREC_RELEASE_SLOTS == WLY_LATREC_RELEASE_SLOTS - 1) {
            wly_latrec_file_release(cursor->file, slot_at(cursor, position));
        }
    }
    if (cursor->stragglers.count > 1) {
        qsort(cursor->stragglers.items, cursor->stragglers.count, sizeof(struct straggler),
              compare_stragglers);
    }
}

static inline void skip_to_ordered(struct file_cursor *cursor, bool wall_clock)
{
    for (; cursor->position < cursor->file->slot_count; cursor->position++) {
        if (cursor->position % WLY_LATREC_RELEASE_SLOTS == WLY_LATREC_RELEASE_SLOTS - 1) {
            wly_latrec_file_release(cursor->file, slot_at(cursor, cursor->position));
        }
        uint64_t time_ns = time_at(cursor, cursor->position, wall_clock);
        if (time_ns >= cursor->latest_ns) {
            cursor->latest_ns = time_ns;
            return;
        }
    }
}

static void begin_file(struct file_cursor *cursor, const struct wly_latrec_file *file,
                       const struct wly_latrec_pass *pass)
{
    cursor->file = file;
    cursor->first_slot = pass->reference_order ? file->reference_first_slot : file->first_slot;
    cursor->position = cursor->next_straggler = cursor->stragglers.count = 0;
    cursor->latest_ns = 1;
    bool runs_backwards = pass->wall_clock && file->header.t1_real_ns < file->header.t0_real_ns;
    if (file->descents > 0 || cursor->first_slot > 0 || runs_backwards) {
        find_stragglers(cursor, pass->wall_clock);
    }
    skip_to_ordered(cursor, pass->wall_clock);
}

static enum step step_file(struct file_cursor *cursor, bool wall_clock,
                           struct wly_latrec_record *record)
{
    struct straggler next = {cursor->latest_ns, cursor->position};
    bool has_ordered = cursor->position < cursor->file->slot_count;
    uint16_t flags = 0;
    if (cursor->next_straggler < cursor->stragglers.count &&
        (!has_ordered ||
         compare_stragglers(&cursor->stragglers.items[cursor->next_straggler], &next) < 0)) {
        next = cursor->stragglers.items[cursor->next_straggler++];
        flags = WHYLATE_RECORD_BACKDATED;
    } else if (has_ordered) {
        cursor->position++;
        skip_to_ordered(cursor, wall_clock);
    } else {
        return STEP_ENDED;
    }
    if (next.position == 0 && cursor->file->first_may_be_torn) {
        flags |= WLY_LATREC_TORN;
    }
    const struct wly_latrec_slot *slot = &cursor->file->slots[slot_at(cursor, next.position)];
    __builtin_prefetch((const void *)((uintptr_t)slot + PREFETCH_BYTES));
    *record = (struct wly_latrec_record){.time_ns = next.time_ns,
                                         .seq = slot->packed & WLY_LATREC_SEQ_MASK,
                                         .aux = slot->aux,
                                         .aux2 = slot->aux2,
                                         .ring = cursor->ring,
                                         .flags = flags,
                                         .stage = slot->packed >> 56,
                                         .cpu = (uint8_t)(slot->packed >> 48)};
    return STEP_RECORD;
}

/* Takes note of the streams and events that the capture has shown since the last call. */
static void catch_up(struct wly_latrec_input *input, struct capture_cursor *cursor)
{
    while (cursor->ring_of_stream.count < whylate_reader_stream_count(cursor->reader)) {
        uint32_t ring = wly_latrec_add_stream(input, cursor->reader, cursor->ring_of_stream.count,
                                              cursor->path_index);
        *WLY_APPEND(&cursor->ring_of_stream) = ring;
        cursor->clock = wly_latrec_header_of(input->rings.items[ring]);
    }
    while (cursor->stage_of_event.count < whylate_reader_event_count(cursor->reader)) {
        const struct whylate_event *event =
            whylate_reader_event(cursor->reader, cursor->stage_of_event.count);
        bool is_stamp = strcmp(event->space, WHYLATE_LATREC_SPACE) == 0 && event->field_count == 3;
        int stage = is_stamp ? wly_latrec_find_stage(event->name) : NOT_A_STAMP;
        *WLY_APPEND(&cursor->stage_of_event) = stage;
    }
}

static enum step step_capture(struct wly_latrec_input *input, struct capture_cursor *cursor,
                              struct wly_latrec_record *record, struct whylate_error *error)
{
    const struct wly_latrec_pass *pass = &input->merge->pass;
    while (cursor->next < cursor->batch.count) {
        const struct whylate_record *from = &cursor->batch.records[cursor->next++];
        uint32_t ring = cursor->ring_of_stream.items[from->stream];
        int stage = cursor->stage_of_event.items[from->event];
        if (stage != NOT_A_STAMP) {
            uint64_t time_ns = pass->wall_clock ? wly_latrec_wall_ns(&cursor->clock, from->time_ns)
                                                : from->time_ns;
            *record =
                (struct wly_latrec_record){time_ns, from->id,    from->values[0], from->values[1],
                                           ring,    from->flags, stage,           from->values[2]};
            record->flags |= input->rings.items[ring]->is_after_gap ? WLY_LATREC_AFTER_GAP : 0;
            input->rings.items[ring]->is_after_gap = false;
            return STEP_RECORD;
        }
        input->rings.items[ring]->is_after_gap |= from->event == WHYLATE_EVENT_LOSS;
        if (pass->on_other) {
            pass->on_other(pass->context, ring, from);
        }
    }
    if (!pass->wall_clock) {
        record->time_ns = WLY_MAX(record->time_ns, cursor->batch.frontier_ns);
    }
    cursor->next = cursor->batch.count = 0;
    int result = whylate_reader_next(cursor->reader, &cursor->batch, error);
    catch_up(input, cursor);
    return result > 0 ? STEP_QUIET : (enum step)result;
}

struct wly_latrec_merge *wly_latrec_merge_new(void)
{
    return wly_allocate(1, sizeof(struct wly_latrec_merge));
}

void wly_latrec_merge_add_file(struct wly_latrec_merge *merge, uint32_t ring)
{
    WLY_APPEND(&merge->cursors)->file.ring = ring;
}

void wly_latrec_merge_add_capture(struct wly_latrec_merge *merge, struct whylate_reader *capture,
                                  uint32_t input)
{
    WLY_APPEND(&merge->cursors)->capture =
        (struct capture_cursor){.reader = capture, .path_index = input};
}

/* Every cursor starts at time 0 without a record, so the array is a heap as it stands. */
int wly_latrec_begin_pass(struct wly_latrec_input *input, const struct wly_latrec_pass *pass,
                          struct whylate_error *error)
{
    struct wly_latrec_merge *merge = input->merge;
    merge->pass = *pass;
    merge->heap.count = merge->file_records = merge->file_records_read = 0;
    input->frontier_ns = 0;
    for (size_t i = 0; i < merge->cursors.count; i++) {
        struct cursor *cursor = &merge->cursors.items[i];
        struct capture_cursor *capture = &cursor->capture;
        cursor->has_record = false;
        cursor->record.time_ns = 0;
        if (!capture->reader) {
            begin_file(&cursor->file, &input->rings.items[cursor->file.ring]->file, pass);
            merge->file_records += cursor->file.file->valid;
        } else if (pass->files_only) {
            continue;
        } else if (capture->has_begun && whylate_reader_rewind(capture->reader, error) != 0) {
            return -1;
        } else {
            capture->has_begun = true;
            capture->batch = (struct whylate_batch){0};
            capture->next = 0;
        }
        *WLY_APPEND(&merge->heap) = cursor;
    }
    return 0;
}

static bool comes_first(const void *context, struct cursor *const *a, struct cursor *const *b)
{
    (void)context;
    return (*a)->record.time_ns < (*b)->record.time_ns ||
           ((*a)->record.time_ns == (*b)->record.time_ns && *a < *b);
}

WLY_DEFINE_HEAP(cursors, struct cursor *, comes_first)

int wly_latrec_read(struct wly_latrec_input *input, struct wly_latrec_record *records,
                    size_t capacity, size_t *count, struct whylate_error *error)
{
    struct wly_latrec_merge *merge = input->merge;
    enum step step = STEP_RECORD;
    size_t taken = 0;
    while (taken < capacity && merge->heap.count > 0 && step != STEP_QUIET) {
        struct cursor *top = merge->heap.items[0];
        if (top->has_record) {
            records[taken++] = top->record;
        }
        if (top->capture.reader) {
            step = step_capture(input, &top->capture, &top->record, error);
        } else {
            step = step_file(&top->file, merge->pass.wall_clock, &top->record);
            merge->file_records_read++;
        }
        if (step == STEP_FAILED) {
            return -1;
        }
        top->has_record = step == STEP_RECORD;
        top = step == STEP_ENDED ? merge->heap.items[--merge->heap.count] : top;
        cursors_lower(NULL, merge->heap.items, merge->heap.count, 0, top);
    }
    if (merge->heap.count > 0) {
        input->frontier_ns = merge->heap.items[0]->record.time_ns;
    }
    *count = taken;
    return taken > 0 || merge->heap.count > 0;
}

double wly_latrec_progress(const struct wly_latrec_input *input)
{
    const struct wly_latrec_merge *merge = input->merge;
    if (input->captures.count > 0) {
        return whylate_reader_progress(input->captures.items[0]);
    }
    return (double)WLY_MIN(merge->file_records_read, merge->file_records) /
           (double)WLY_MAX(merge->file_records, 1);
}

void wly_latrec_merge_free(struct wly_latrec_merge *merge)
{
    for (size_t i = 0; i < merge->cursors.count; i++) {
        struct cursor *cursor = &merge->cursors.items[i];
        free(cursor->file.stragglers.items);
        free(cursor->capture.ring_of_stream.items);
        free(cursor->capture.stage_of_event.items);
    }
    free(merge->cursors.items);
    free(merge->heap.items);
    free(merge);
}
