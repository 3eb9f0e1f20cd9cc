#include "collect/attach/stand_in.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/calls.h"
#include "format/pages.h"

#define NEW_AREA_FILE WLY_AREA_FILE ".new"

static void fill_area(struct wly_stand_in *stand_in, const struct wly_feeding *feeding,
                      uint32_t pid, const char *name)
{
    struct wly_area *area = stand_in->own.area;
    wly_area_begin(area, feeding->capture, stand_in->number, WLY_CLOCK_MONOTONIC);
    area->process.pid = pid;
    snprintf(area->process.name, sizeof area->process.name, "%s", name);
    char *path = realpath(feeding->path, NULL);
    snprintf(area->capture_path, sizeof area->capture_path, "%s", path ? path : "");
    free(path);
    area->sparse_definition_bytes = WLY_DEFINITION_BYTES;
    area->first_ring_realtime_ns = wly_clock_ns(CLOCK_REALTIME);
    area->is_stand_in = 1;
}

/* Returns 0 or a negative errno value. */
static int make_area(struct wly_stand_in *stand_in, const struct wly_feeding *feeding, uint32_t pid,
                     const char *name)
{
    struct wly_shared *own = &stand_in->own;
    int directory = wly_open_directory(own->path, false);
    int file = wly_open_file(directory, NEW_AREA_FILE, O_RDWR | O_CREAT | O_EXCL);
    void *memory = file >= 0 && ftruncate(file, sizeof *own->area) == 0
                       ? mmap(NULL, sizeof *own->area, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    int result = memory == MAP_FAILED
                     ? -errno
                     : wly_pages_commit(memory, offsetof(struct wly_area, definitions));
    if (memory == MAP_FAILED) {
        close(file);
    } else {
        own->area = memory;
        own->area_file = file;
    }
    if (result == 0) {
        fill_area(stand_in, feeding, pid, name);
        wly_lock(file);
        result = renameat(directory, NEW_AREA_FILE, directory, WLY_AREA_FILE) == 0 ? 0 : -errno;
    }
    close(directory);
    return result;
}

static int join(struct wly_stand_in *stand_in, struct wly_feeding *feeding, uint32_t pid,
                const char *name)
{
    int number = wly_capture_join(feeding->capture);
    if (number < 0) {
        return number;
    }
    stand_in->number = (uint32_t)number;
    wly_map_put(&feeding->numbers, stand_in->number, 0, 1);
    int pointer = wly_shared_make(feeding->capture, stand_in->number, stand_in->own.path);
    if (pointer < 0) {
        return pointer;
    }
    int result = make_area(stand_in, feeding, pid, name);
    close(pointer);
    return result;
}

static void leave(struct wly_stand_in *stand_in, const struct wly_feeding *feeding)
{
    wly_shared_remove(stand_in->own.path);
    unlinkat(feeding->capture, wly_pointer_name(stand_in->number).text, 0);
    wly_shared_close(&stand_in->own);
}

struct wly_stand_in *wly_stand_in_open(struct wly_feeding *feeding, uint32_t pid, const char *name,
                                       struct wly_shared *rings)
{
    struct wly_stand_in *stand_in = wly_allocate(1, sizeof *stand_in);
    struct wly_shared shared = rings ? *rings : (struct wly_shared){0};
    struct wly_sink sink = wly_compressing_sink(feeding->compressor);
    int result = feeding->error ? -feeding->error : join(stand_in, feeding, pid, name);
    result = result < 0 || rings ? result : wly_shared_open(&shared, stand_in->own.path);
    result = result < 0 ? result : wly_capture_open_sink(feeding->capture, stand_in->number, &sink);
    if (result == 0) {
        stand_in->drain = wly_drain_start(&shared, sink, feeding->clock_map, false);
    } else {
        wly_shared_close(&shared);
    }
    if (!stand_in->drain) {
        feeding->error = result < 0 ? -result : ENOMEM;
        leave(stand_in, feeding);
        free(stand_in);
        return NULL;
    }
    if (feeding->switches) {
        wly_switches_attach(feeding->switches, stand_in->drain);
    }
    return stand_in;
}

static void write_new(struct wly_sink *sink, const char *key, const struct wly_names *notes,
                      size_t *written)
{
    for (; *written < notes->texts.count; ++*written) {
        wly_sink_write_property(sink, key, notes->texts.items[*written]);
    }
}

void wly_stand_in_write_notes(struct wly_stand_in *stand_in, const struct wly_notes *notes)
{
    struct wly_sink *sink = &stand_in->drain->sink;
    write_new(sink, WHYLATE_PROPERTY_WARNING, &notes->warnings, &stand_in->warnings_written);
    write_new(sink, WHYLATE_PROPERTY_OMISSION, &notes->omissions, &stand_in->omissions_written);
}

void wly_stand_in_flush(struct wly_stand_in *stand_in, struct wly_feeding *feeding,
                        uint64_t written_ns)
{
    struct wly_progress progress = wly_drain_flush(stand_in->drain);
    if (progress.host_ns != UINT64_MAX) {
        progress.host_ns =
            WLY_MIN(written_ns, feeding->switches ? feeding->stored_ns : progress.host_ns);
    }
    if (stand_in->drain->sink.error) {
        feeding->error = stand_in->drain->sink.error;
        return;
    }
    __atomic_store_n(&stand_in->own.area->stored.host_ns, progress.host_ns, __ATOMIC_RELEASE);
    __atomic_store_n(&stand_in->own.area->stored.exact_ns, progress.exact_ns, __ATOMIC_RELEASE);
}

void wly_stand_in_close(struct wly_stand_in *stand_in, struct wly_feeding *feeding, bool has_ended)
{
    struct wly_drain *drain = stand_in->drain;
    __atomic_store_n(&stand_in->own.area->is_closed, has_ended, __ATOMIC_RELEASE);
    wly_drain_poll(drain);
    if (feeding->detached_ns) {
        char *text = wly_format_text("%" PRIu64, feeding->detached_ns);
        wly_sink_write_property(&drain->sink, WLY_DETACHED_PROPERTY, text);
        free(text);
    }
    if (feeding->switches) {
        wly_switches_detach(feeding->switches, drain);
    }
    wly_drain_finish(drain);
    feeding->error = feeding->error ? feeding->error : drain->sink.error;
    leave(stand_in, feeding);
    wly_drain_free(drain);
    free(stand_in);
}
