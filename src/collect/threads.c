#include "collect/threads.h"

#include <stdio.h>

#include "collect/proc.h"

/* A record has up to 1,023 words. The stack comes last, and takes what the others leave. */
#define MAX_EVIDENCE_WORDS 1000U
#define MAX_NAME_BYTES 500U

struct wly_thread *wly_thread_of(struct wly_threads *threads, uint32_t tid)
{
    struct wly_thread *thread = wly_thread_find(threads, tid);
    if (!thread) {
        thread = wly_allocate(1, sizeof *thread);
        thread->tid = tid;
        thread->stored.state = WHYLATE_STATE_UNKNOWN;
        wly_map_put(&threads->by_tid, tid, 0, (uintptr_t)thread);
    }
    return thread;
}

void wly_thread_make_ours(struct wly_threads *threads, struct wly_thread *thread)
{
    if (!thread->is_ours) {
        thread->is_ours = true;
        *WLY_APPEND(&threads->ours) = thread;
    }
}

void wly_thread_forget(struct wly_threads *threads, struct wly_thread *thread)
{
    for (size_t i = threads->ours.count; thread->is_ours && i-- > 0;) {
        if (threads->ours.items[i] == thread) {
            threads->ours.items[i] = threads->ours.items[--threads->ours.count];
            break;
        }
    }
    wly_map_remove(&threads->by_tid, thread->tid, 0);
    free(thread);
}

void wly_threads_free(struct wly_threads *threads)
{
    for (size_t i = 0; i < threads->by_tid.capacity; i++) {
        free((void *)(uintptr_t)threads->by_tid.slots[i].value);
    }
    wly_map_free(&threads->by_tid);
    free(threads->ours.items);
    free(threads->tracks.items);
}

/* Read again now and then, in case its renaming was lost. A task that has ended keeps what it had.
 */
const char *wly_thread_name(struct wly_thread *thread)
{
    uint64_t now_ns = wly_now_ns();
    if (!thread->named_ns || thread->named_ns + WLY_NS_PER_SECOND < now_ns) {
        thread->named_ns = now_ns;
        char name[WLY_TASK_NAME_BYTES];
        if (wly_read_text(name, sizeof name, "/proc/%u/comm", thread->tid) && *name) {
            snprintf(thread->name, sizeof thread->name, "%.*s", (int)strcspn(name, "\n"), name);
        } else if (!thread->name[0]) {
            snprintf(thread->name, sizeof thread->name, "tid %u", thread->tid);
        }
    }
    return thread->name;
}

static void put(struct wly_track *track, struct wly_encoder *encoder, uint32_t event,
                uint64_t time_ns, uint32_t tid, const uint64_t *values, uint32_t words)
{
    if (!wly_encoder_has_room(&encoder->cursor, words)) {
        wly_encoder_flush(encoder, &track->drain->sink);
    }
    wly_encoder_put_unchecked(encoder, &encoder->cursor, event, false, time_ns, tid, values, words);
}

static void put_state(struct wly_thread *thread, enum whylate_thread_state state, uint64_t time_ns,
                      const char *other)
{
    enum {
        FIELDS = WHYLATE_SWITCH_OTHER + 1
    };
    size_t length = strlen(other);
    uint64_t values[FIELDS + WLY_TASK_NAME_BYTES / 8] = {
        [WHYLATE_SWITCH_STATE] = state,
        [WHYLATE_SWITCH_CPU] = thread->stored.cpu,
        [WHYLATE_SWITCH_FAULTS] = thread->stored.faults,
        [WHYLATE_SWITCH_OTHER] = FIELDS * sizeof(uint64_t) << 32 | length,
    };
    memcpy(&values[FIELDS], other, length + 1);
    put(thread->track, &thread->track->states, 0, time_ns, thread->tid, values,
        FIELDS + (uint32_t)length / 8 + 1);
    thread->stored.faults = 0;
    thread->stored.time_ns = time_ns;
}

void wly_thread_store_state(struct wly_thread *thread, uint64_t time_ns, const char *other)
{
    bool is_wanted = thread->has_stamped || time_ns <= thread->stored.wanted_until_ns;
    if (is_wanted || thread->stored.is_shown) {
        put_state(thread, is_wanted ? thread->stored.state : WHYLATE_STATE_UNKNOWN, time_ns,
                  is_wanted ? other : "");
    }
    thread->stored.is_shown = is_wanted;
}

void wly_thread_show(struct wly_thread *thread, uint64_t time_ns)
{
    if (thread->track && !thread->stored.is_shown &&
        thread->stored.state != WHYLATE_STATE_UNKNOWN) {
        thread->stored.faults = 0;
        wly_thread_store_state(thread, WLY_MAX(time_ns, thread->stored.time_ns), "");
    }
}

void wly_thread_take_off_track(struct wly_thread *thread, uint64_t time_ns)
{
    if (thread->track && thread->stored.is_shown) {
        put_state(thread, WHYLATE_STATE_UNKNOWN, WLY_MAX(time_ns, thread->stored.time_ns), "");
    }
    thread->stored.is_shown = false;
    thread->track = NULL;
}

struct wly_evidence wly_evidence_of(enum wly_evidence_sort sort, struct wly_thread *thread,
                                    uint64_t time_ns)
{
    return (struct wly_evidence){.sort = sort,
                                 .tid = thread->tid,
                                 .time_ns = time_ns,
                                 .numbers[WLY_EVIDENCE_PID] = thread->pid,
                                 .texts[WLY_EVIDENCE_TASK] = wly_thread_name(thread)};
}

void wly_track_store(struct wly_track *track, const struct wly_evidence *evidence)
{
    uint64_t values[MAX_EVIDENCE_WORDS] = {0};
    memcpy(values, evidence->numbers, sizeof evidence->numbers);
    size_t at = WLY_EVIDENCE_FIELDS * sizeof *values;
    for (unsigned field = WLY_EVIDENCE_NUMBERS; field < WLY_EVIDENCE_FIELDS; field++) {
        const char *text = evidence->texts[field] ? evidence->texts[field] : "";
        size_t length =
            strnlen(text, field == WLY_EVIDENCE_STACK ? sizeof values - at - 1 : MAX_NAME_BYTES);
        values[field] = (uint64_t)at << 32 | length;
        memcpy((char *)values + at, text, length);
        at += length + 1;
    }
    put(track, &track->evidence, evidence->sort, evidence->time_ns, evidence->tid, values,
        (uint32_t)((at + sizeof *values - 1) / sizeof *values));
}

void wly_track_flush(struct wly_track *track)
{
    if (track->states.cursor.count) {
        wly_encoder_flush(&track->states, &track->drain->sink);
    }
    if (track->evidence.cursor.count) {
        wly_encoder_flush(&track->evidence, &track->drain->sink);
    }
}
