#include "cause/history.h"

#include "format/sockets.h"

/* Stamps that are closer together hide nothing that could make a message late. */
#define SHORTEST_SILENCE_NS 20000U
#define SHORTEST_SILENCE_WITH_FIELDS_NS 200000U
#define FIELD_SLOT_BITS 12U
#define MAX_OPEN_ACTIVITIES 64U

size_t wly_first_after(const void *items, size_t count, size_t item_bytes, uint64_t time_ns)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (*(const uint64_t *)((const char *)items + middle * item_bytes) <= time_ns) {
            low = middle + 1;
        } else {
            count = middle;
        }
    }
    return low;
}

const struct wly_thread_history *wly_history_thread(const struct wly_history *history,
                                                    uint32_t input, uint64_t tid)
{
    return wly_map_get_pointer(&history->threads, tid, input);
}

static struct wly_thread_history *thread_of(struct wly_history *history, uint32_t stream,
                                            uint64_t tid)
{
    uint32_t input = whylate_reader_stream(history->reader, stream)->input;
    struct wly_thread_history *thread = wly_map_get_pointer(&history->threads, tid, input);
    if (!thread) {
        thread = wly_allocate(1, sizeof *thread);
        thread->input = input;
        thread->tid = (uint32_t)tid;
        wly_map_put(&history->threads, tid, input, (uintptr_t)thread);
    }
    return thread;
}

static const char *keep_bytes(struct wly_history *history, const char *text, size_t length)
{
    uint32_t number = length ? wly_names_add_bytes(history->texts, text, length) : 0;
    return length ? history->texts->texts.items[number] : NULL;
}

static const char *keep_text(struct wly_history *history, const struct wly_note *note,
                             const struct whylate_record *record, enum wly_evidence_field field)
{
    const char *text = wly_evidence_text(note, record, field);
    return keep_bytes(history, text, strlen(text));
}

/* Of the time before the stretch, only the last state matters. */
static void add_span(const struct wly_history *history, struct wly_thread_history *thread,
                     struct wly_span span)
{
    if (span.time_ns <= history->since_ns && thread->spans.count) {
        thread->spans.count = 0;
        thread->snapshots.count = 0;
    }
    if (thread->spans.count) {
        const struct wly_span *last = &thread->spans.items[thread->spans.count - 1];
        if (last->state == span.state && span.state == WHYLATE_STATE_RUNNING) {
            return; /* it only counts page faults */
        }
        span.time_ns = WLY_MAX(span.time_ns, last->time_ns);
    }
    *WLY_APPEND(&thread->spans) = span;
}

static void take_switch(struct wly_history *history, const struct whylate_record *record)
{
    uint64_t state = record->values[WHYLATE_SWITCH_STATE];
    bool is_known =
        state <= WHYLATE_STATE_THROTTLED && record->time_ns >= history->unknown_until_ns;
    add_span(history, thread_of(history, record->stream, record->id),
             (struct wly_span){record->time_ns, is_known ? state : WHYLATE_STATE_UNKNOWN,
                               (uint32_t)record->values[WHYLATE_SWITCH_CPU]});
}

static void take_gap(struct wly_history *history, const struct whylate_record *record)
{
    history->unknown_until_ns =
        WLY_MAX(history->unknown_until_ns, record->values[WHYLATE_LOSS_UNTIL_NS]);
    for (size_t i = 0; i < history->threads.capacity; i++) {
        struct wly_thread_history *thread = (void *)(uintptr_t)history->threads.slots[i].value;
        if (thread && thread->spans.count) {
            add_span(history, thread, (struct wly_span){record->time_ns, WHYLATE_STATE_UNKNOWN, 0});
        }
    }
}

static struct wly_sight sight_of(struct wly_history *history, const struct wly_note *note,
                                 const struct whylate_record *record)
{
    return (struct wly_sight){
        .time_ns = record->time_ns,
        .ns = wly_evidence_number(note, record, WLY_EVIDENCE_NS),
        .holder = (uint32_t)wly_evidence_number(note, record, WLY_EVIDENCE_OTHER),
        .line = (uint32_t)wly_evidence_number(note, record, WLY_EVIDENCE_LINE),
        .function = keep_text(history, note, record, WLY_EVIDENCE_FUNCTION),
        .file = keep_text(history, note, record, WLY_EVIDENCE_FILE),
        .call = keep_text(history, note, record, WLY_EVIDENCE_CALL),
        .on = keep_text(history, note, record, WLY_EVIDENCE_ON),
        .stack = keep_text(history, note, record, WLY_EVIDENCE_STACK),
    };
}

static void take_evidence(struct wly_history *history, const struct wly_note *note,
                          const struct whylate_record *record)
{
    if (record->time_ns < history->since_ns && note->evidence != WLY_SEEN_WAITING) {
        return;
    }
    struct wly_thread_history *thread = thread_of(history, record->stream, record->id);
    thread->task = keep_text(history, note, record, WLY_EVIDENCE_TASK);
    thread->pid = (uint32_t)wly_evidence_number(note, record, WLY_EVIDENCE_PID);
    struct wly_period period = {
        .time_ns = record->time_ns,
        .since_ns = wly_evidence_number(note, record, WLY_EVIDENCE_SINCE_NS),
        .ns = wly_evidence_number(note, record, WLY_EVIDENCE_NS),
        .input = thread->input,
        .cpu = (uint32_t)wly_evidence_number(note, record, WLY_EVIDENCE_CPU),
        .pid = thread->pid,
        .name = thread->task,
    };
    /* Its last switch may be from before all that was read. */
    if (!thread->spans.count && (note->evidence == WLY_SEEN_RUNNING ||
                                 (note->evidence == WLY_SEEN_WAITING && period.since_ns))) {
        bool waits = note->evidence == WLY_SEEN_WAITING;
        *WLY_APPEND(&thread->spans) =
            (struct wly_span){waits ? period.since_ns : history->since_ns,
                              waits ? WHYLATE_STATE_BLOCKED : WHYLATE_STATE_RUNNING, 0};
    }
    if (note->evidence == WLY_SEEN_WAITING) {
        *WLY_APPEND(&thread->snapshots) = sight_of(history, note, record);
    } else if (note->evidence == WLY_SEEN_RUNNING) {
        *WLY_APPEND(&thread->samples) = sight_of(history, note, record);
    } else if (note->evidence == WLY_SEEN_WAKING) {
        struct wly_thread_history *woken = thread_of(
            history, record->stream, wly_evidence_number(note, record, WLY_EVIDENCE_OTHER));
        *WLY_APPEND(&woken->wakings) = (struct wly_waking){record->time_ns, thread->tid};
    } else if (note->evidence == WLY_SEEN_TURN || note->evidence == WLY_SEEN_STOLEN) {
        struct wly_periods *periods =
            note->evidence == WLY_SEEN_TURN ? &history->turns : &thread->stolen;
        *WLY_APPEND(&periods->all) = period;
    }
}

/* An end also ends those inside it that were left open. One whose beginning was not read began
 * before the stretch, unless the thread has stamped since. */
static void take_activity(struct wly_history *history, struct wly_thread_history *thread,
                          const struct wly_note *note, uint64_t time_ns)
{
    struct wly_period activity = {.time_ns = time_ns,
                                  .since_ns = time_ns,
                                  .name =
                                      keep_bytes(history, note->activity, note->activity_length)};
    size_t *open_count = &thread->open_activities.all.count;
    if (note->sort == WLY_NOTE_ACTIVITY_BEGINS) {
        *open_count -= *open_count == MAX_OPEN_ACTIVITIES;
        *WLY_APPEND(&thread->open_activities.all) = activity;
        return;
    }
    size_t at = *open_count;
    while (at && thread->open_activities.all.items[at - 1].name != activity.name) {
        at--;
    }
    if (at) {
        activity.since_ns = thread->open_activities.all.items[at - 1].since_ns;
        *open_count = at - 1;
    } else if (!thread->open.since_ns && !thread->activities.all.count) {
        activity.since_ns = WLY_MIN(history->since_ns, time_ns);
    }
    *WLY_APPEND(&thread->activities.all) = activity;
}

/* Messages share a few thousand slots, so one whose slot was taken has lost its earlier fields. */
static const struct wly_fields *keep_fields(struct wly_history *history,
                                            const struct whylate_event *event,
                                            const struct whylate_record *record)
{
    uint64_t slot = record->id * 0x9E3779B97F4A7C15U >> (64 - FIELD_SLOT_BITS);
    struct wly_fields *fields = wly_map_get_pointer(&history->fields, slot, 0);
    bool is_its_own = fields && fields->id == record->id && fields->space == event->space;
    if (event->kind != WHYLATE_KIND_STAGE || !event->field_count) {
        return is_its_own ? fields : NULL;
    }
    if (!fields) {
        fields = wly_allocate(1, sizeof *fields);
        wly_map_put(&history->fields, slot, 0, (uintptr_t)fields);
    }
    const size_t head_words = sizeof *record / sizeof(uint64_t);
    size_t words = whylate_record_words(event, record);
    if (!is_its_own || fields->word_count + head_words + words > WLY_KEPT_FIELD_WORDS) {
        *fields = (struct wly_fields){.id = record->id, .space = event->space};
    }
    if (head_words + words <= WLY_KEPT_FIELD_WORDS) {
        memcpy(fields->words + fields->word_count, record, sizeof *record);
        memcpy(fields->words + fields->word_count + head_words, record->values,
               words * sizeof(uint64_t));
        fields->word_count += head_words + words;
    }
    return fields;
}

/* Each reply of a batch may well take a system call, but far less than what they waited for. */
static void count_burst(struct wly_thread_history *thread, const struct whylate_record *record,
                        uint64_t gap_ns)
{
    struct wly_silence *before = &thread->silences.items[thread->burst_after - 1];
    if (record->event == before->event_after && record->id != thread->open.id_before &&
        gap_ns < (before->time_ns - before->since_ns) / 8) {
        before->burst++;
    } else {
        thread->burst_after = 0;
    }
}

static void take_stamp(struct wly_history *history, struct wly_thread_history *thread,
                       const struct whylate_event *event, const struct whylate_record *record)
{
    const struct wly_fields *fields = keep_fields(history, event, record);
    struct wly_silence *open = &thread->open;
    uint64_t ns = record->time_ns - WLY_MIN(open->since_ns, record->time_ns);
    if (thread->burst_after) {
        count_burst(thread, record, ns);
    }
    if (ns >= SHORTEST_SILENCE_NS) {
        open->time_ns = record->time_ns;
        open->id_after = record->id;
        open->event_after = record->event;
        open->burst = 1;
        open->fields = fields && ns >= SHORTEST_SILENCE_WITH_FIELDS_NS
                           ? wly_copy(fields, offsetof(struct wly_fields, words) +
                                                  fields->word_count * sizeof(uint64_t))
                           : NULL;
        *WLY_APPEND(&thread->silences) = *open;
        if (!thread->burst_after && open->since_ns) {
            thread->burst_after = thread->silences.count;
        }
    }
    *open = (struct wly_silence){
        .since_ns = record->time_ns, .id_before = record->id, .event_before = record->event};
}

static struct wly_thread_history *stamper_of(struct wly_history *history, uint32_t stream)
{
    struct wly_thread_history **thread = WLY_AT(&history->by_stream, stream);
    if (!*thread) {
        const struct whylate_stream_info *info = whylate_reader_stream(history->reader, stream);
        *thread = info->tid ? thread_of(history, stream, (uint64_t)info->tid) : NULL;
    }
    return *thread;
}

void wly_history_take(struct wly_history *history, const struct whylate_record *record)
{
    const struct whylate_event *event = whylate_reader_event(history->reader, record->event);
    if (event->kind == WHYLATE_KIND_SWITCH) {
        take_switch(history, record);
    } else if (event->kind == WHYLATE_KIND_LOSS) {
        if (whylate_reader_stream(history->reader, record->stream)->is_kernel) {
            take_gap(history, record);
        }
    } else if (event->kind == WHYLATE_KIND_NOTE) {
        const struct wly_note *note = wly_note_of(&history->notes, history->reader, record->event);
        struct wly_thread_history *thread = stamper_of(history, record->stream);
        if (note->sort == WLY_NOTE_EVIDENCE) {
            take_evidence(history, note, record);
        } else if (thread && note->sort != WLY_NOTE_OTHER && record->time_ns >= history->since_ns) {
            take_activity(history, thread, note, record->time_ns);
        }
    } else if (record->time_ns >= history->since_ns && stamper_of(history, record->stream) &&
               !wly_is_socket_arrival(event)) {
        take_stamp(history, stamper_of(history, record->stream), event, record);
    }
}

static void forget_stretch(struct wly_thread_history *thread)
{
    while (thread->silences.count) {
        free(thread->silences.items[--thread->silences.count].fields);
    }
    thread->samples.count = thread->wakings.count = thread->stolen.all.count = 0;
    thread->activities.all.count = thread->open_activities.all.count = 0;
    thread->open = (struct wly_silence){0};
    thread->burst_after = 0;
}

void wly_history_move_to(struct wly_history *history, uint64_t since_ns)
{
    history->since_ns = since_ns;
    history->turns.all.count = 0;
    for (size_t i = 0; i < history->threads.capacity; i++) {
        struct wly_thread_history *thread = (void *)(uintptr_t)history->threads.slots[i].value;
        if (thread) {
            forget_stretch(thread);
        }
    }
}

void wly_history_forget_states(struct wly_history *history)
{
    for (size_t i = 0; i < history->threads.capacity; i++) {
        struct wly_thread_history *thread = (void *)(uintptr_t)history->threads.slots[i].value;
        if (thread) {
            thread->spans.count = thread->snapshots.count = 0;
        }
    }
}

void wly_history_free(struct wly_history *history)
{
    for (size_t i = 0; i < history->threads.capacity; i++) {
        struct wly_thread_history *thread = (void *)(uintptr_t)history->threads.slots[i].value;
        if (!thread) {
            continue;
        }
        forget_stretch(thread);
        free(thread->spans.items);
        free(thread->snapshots.items);
        free(thread->samples.items);
        free(thread->wakings.items);
        free(thread->silences.items);
        free(thread->stolen.all.items);
        free(thread->activities.all.items);
        free(thread->open_activities.all.items);
        free(thread);
    }
    for (size_t i = 0; i < history->fields.capacity; i++) {
        free((void *)(uintptr_t)history->fields.slots[i].value);
    }
    wly_map_free(&history->threads);
    wly_map_free(&history->fields);
    free(history->notes.by_event.items);
    free(history->by_stream.items);
    free(history->turns.all.items);
}
