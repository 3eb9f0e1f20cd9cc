#include "collect/attach/traced.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "collect/family.h"
#include "format/area.h"
#include "format/calls.h"

struct wly_traced_process *wly_traced_process_of(struct wly_traced *traced, uint32_t pid)
{
    struct wly_traced_process *process = wly_map_get_pointer(&traced->processes, pid, 0);
    if (!process) {
        process = wly_allocate(1, sizeof *process);
        process->pid = pid;
        wly_map_put(&traced->processes, pid, 0, (uintptr_t)process);
    }
    return process;
}

struct wly_traced_thread *wly_traced_thread_of(struct wly_traced_process *process, uint32_t tid)
{
    struct wly_traced_thread *thread = wly_map_get_pointer(&process->threads, tid, 0);
    if (!thread) {
        thread = wly_allocate(1, sizeof *thread);
        thread->tid = tid;
        wly_map_put(&process->threads, tid, 0, (uintptr_t)thread);
    }
    return thread;
}

static const char *name_of(struct wly_traced_thread *thread)
{
    if (!*thread->name) {
        wly_task_name(thread->tid, thread->name);
    }
    return *thread->name ? thread->name : "thread";
}

/* An argument means something only within its process, and the program may have ids of its own. */
static bool begin_process(struct wly_traced *traced, struct wly_traced_process *process)
{
    process->stand_in = wly_stand_in_open(
        traced->feeding, process->pid, name_of(wly_traced_thread_of(process, process->pid)), NULL);
    if (traced->stand_ins_made && traced->wanteds->all.items->id != WLY_ID_COUNTED) {
        snprintf(process->id_space, sizeof process->id_space, WLY_CALLS_SPACE ".%u", process->pid);
    } else {
        snprintf(process->id_space, sizeof process->id_space, WLY_CALLS_SPACE);
    }
    traced->stand_in_count += process->stand_in != NULL;
    traced->stand_ins_made += process->stand_in != NULL;
    return process->stand_in != NULL;
}

/* Each stream is numbered as a ring, which passes from an ended thread to a new one. */
static bool begin_stream(struct wly_traced *traced, struct wly_traced_process *process,
                         struct wly_traced_thread *thread, uint64_t time_ns)
{
    struct wly_encoder *stream = NULL;
    if (process->idle_streams.count) {
        stream = process->idle_streams.items[--process->idle_streams.count];
    } else if (process->stream_count < WLY_MAX_RINGS && (stream = wly_map_memory(sizeof *stream))) {
        stream->head.ring = process->stream_count++;
        wly_encoder_reset(stream);
    }
    if (!stream) {
        return false;
    }
    stream->head.tenant++;
    stream->head.tid = thread->tid;
    stream->head.tenant_first_ordinal = stream->head.first_ordinal;
    stream->head.begin_ns = time_ns;
    stream->head.ring_bytes = traced->buffer_bytes;
    stream->head.sufficient_ring_bytes = 0;
    snprintf(stream->role, sizeof stream->role, "%s", name_of(thread));
    thread->stream = stream;
    struct wly_drain *drain = process->stand_in->drain;
    if (drain->on_thread) {
        drain->on_thread(drain->on_thread_context, thread->tid);
    }
    return true;
}

/* Stages may nest, so the return of the last function need not be the end. */
static enum whylate_place place_of(const struct wly_wanteds *wanteds, uint32_t number,
                                   enum wly_moment moment)
{
    const struct wly_wanted *wanted = &wanteds->all.items[number];
    bool stands_alone = wanted->id == WLY_ID_COUNTED || wanteds->all.count == 1;
    if (moment == WLY_AT_ENTRY && (stands_alone || number == 0)) {
        return WHYLATE_PLACE_FIRST;
    }
    if (stands_alone || (wanted->is_usdt && number + 1 == wanteds->all.count)) {
        return WHYLATE_PLACE_END;
    }
    return moment == WLY_AT_ENTRY && !wanted->is_usdt ? WHYLATE_PLACE_MIDDLE
                                                      : WHYLATE_PLACE_INFERRED;
}

static int define(struct wly_traced *traced, struct wly_traced_process *process, uint32_t wanted,
                  enum wly_moment moment)
{
    static const char *const suffixes[WLY_MOMENTS] = {"", ".return", ".throw", ".tail_call",
                                                      ".unreturned"};
    char *name = wly_format_text("%s%s", traced->wanteds->all.items[wanted].name, suffixes[moment]);
    struct wly_definition definition = {.type = WLY_DEFINES_EVENT,
                                        .event = {.name = name, .space = process->id_space}};
    if (moment == WLY_NEVER_RETURNED) {
        definition.event.kind = WHYLATE_KIND_DISCARD;
    } else {
        definition.event.place = place_of(traced->wanteds, wanted, moment);
        definition.event.phase = moment == WLY_AT_ENTRY ? 0 : WLY_CALL_END_PHASE;
    }
    int number = wly_area_define(process->stand_in->drain->shared.area, &definition, false);
    wly_drain_write_definitions(process->stand_in->drain);
    free(name);
    return number < 0 ? 0 : number + 1;
}

static void flush_stream(struct wly_traced_process *process, struct wly_encoder *stream)
{
    if (stream && stream->cursor.count) {
        wly_encoder_flush(stream, &process->stand_in->drain->sink);
    }
}

static void leave_gap(struct wly_traced *traced, struct wly_traced_process *process,
                      struct wly_encoder *stream)
{
    flush_stream(process, stream);
    stream->head.first_ordinal += traced->unreported_loss;
    stream->head.sufficient_ring_bytes = traced->sufficient_bytes;
    wly_encoder_flush(stream, &process->stand_in->drain->sink);
    traced->unreported_loss = 0;
}

void wly_traced_write(struct wly_traced *traced, struct wly_traced_process *process,
                      struct wly_traced_thread *thread, uint32_t wanted, enum wly_moment moment,
                      uint64_t time_ns, uint64_t id)
{
    if (!process->stand_in && !begin_process(traced, process)) {
        return;
    }
    int *event = &process->events[wanted][moment];
    *event = *event ? *event : define(traced, process, wanted, moment);
    if (!*event || (!thread->stream && !begin_stream(traced, process, thread, time_ns))) {
        process->stand_in->own.area->unrecorded++;
        return;
    }
    struct wly_encoder *stream = thread->stream;
    if (traced->unreported_loss) {
        leave_gap(traced, process, stream);
    }
    if (!wly_encoder_has_room(&stream->cursor, 0)) {
        flush_stream(process, stream);
    }
    uint32_t number = (uint32_t)*event - 1;
    wly_encoder_put_unchecked(stream, &stream->cursor, number, false, time_ns, id, NULL, 0);
    struct wly_drain *drain = process->stand_in->drain;
    struct wly_sighting sighting = {
        .time_ns = time_ns, .id = id, .definition = number, .tid = thread->tid};
    if (drain->on_records) {
        drain->on_records(drain->on_thread_context, &sighting, 1);
    }
    if (moment == WLY_AT_ENTRY && !traced->wanteds->all.items[wanted].is_usdt) {
        thread->call = sighting;
    }
}

void wly_traced_resume(struct wly_traced *traced, struct wly_traced_thread *thread,
                       struct wly_sighting call)
{
    thread->call = call.tid == thread->tid ? call : (struct wly_sighting){0};
    if (thread->call.tid && traced->feeding->switches) {
        wly_switches_resume(traced->feeding->switches, &call);
    }
}

void wly_traced_lose(struct wly_traced *traced, uint64_t records)
{
    traced->unreported_loss += records;
}

/* An empty chunk ends it, so that damage to its last records shows as a gap. */
static void end_stream(struct wly_traced_process *process, struct wly_encoder *stream)
{
    wly_encoder_flush(stream, &process->stand_in->drain->sink);
    munmap(stream, sizeof *stream);
}

void wly_traced_end_thread(struct wly_traced_process *process, uint32_t tid)
{
    struct wly_traced_thread *thread = wly_map_get_pointer(&process->threads, tid, 0);
    if (!thread) {
        return;
    }
    if (thread->stream) {
        flush_stream(process, thread->stream);
        *WLY_APPEND(&process->idle_streams) = thread->stream;
    }
    wly_map_remove(&process->threads, tid, 0);
    wly_map_free(&thread->events);
    free(thread);
}

static void write_notes(struct wly_traced *traced, struct wly_traced_process *process,
                        const struct wly_notes *notes)
{
    wly_stand_in_write_notes(process->stand_in, notes);
    traced->notes_written = notes->warnings.texts.count + notes->omissions.texts.count;
}

void wly_traced_end_process(struct wly_traced *traced, struct wly_traced_process *process,
                            const struct wly_notes *notes, bool has_ended)
{
    while (process->threads.count) {
        wly_traced_end_thread(process, (uint32_t)wly_map_next(&process->threads, NULL)->key);
    }
    for (size_t i = 0; i < process->idle_streams.count; i++) {
        if (traced->unreported_loss) {
            leave_gap(traced, process, process->idle_streams.items[i]);
        }
        end_stream(process, process->idle_streams.items[i]);
    }
    if (process->stand_in) {
        write_notes(traced, process, notes);
        wly_stand_in_close(process->stand_in, traced->feeding, has_ended);
        traced->stand_in_count--;
    }
    wly_map_remove(&traced->processes, process->pid, 0);
    wly_map_free(&process->threads);
    wly_map_free(&process->slots);
    wly_map_free(&process->callers);
    free(process->idle_streams.items);
    free(process);
}

void wly_traced_flush(struct wly_traced *traced, const struct wly_notes *notes, uint64_t written_ns)
{
    WLY_MAP_EACH (each, &traced->processes) {
        struct wly_traced_process *process = (void *)(uintptr_t)each->value;
        if (!process->stand_in) {
            continue;
        }
        WLY_MAP_EACH (slot, &process->threads) {
            struct wly_traced_thread *thread = (void *)(uintptr_t)slot->value;
            if (thread->stream && traced->unreported_loss) {
                leave_gap(traced, process, thread->stream);
            }
            flush_stream(process, thread->stream);
        }
        write_notes(traced, process, notes);
        wly_stand_in_flush(process->stand_in, traced->feeding, written_ns);
    }
}
