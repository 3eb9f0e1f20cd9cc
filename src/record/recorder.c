#include "record/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "format/area.h"
#include "format/drain.h"
#include "format/pages.h"
#include "format/variables.h"
#include "record/choice.h"
#include "record/host.h"
#include "record/ring.h"

#define NEW_AREA_FILE WLY_AREA_FILE ".new"
#define AREA_HEAD_BYTES offsetof(struct wly_area, definitions)

/* For about 300 probes. Where there is room, all definitions get their pages at the start. */
#define LEAST_DEFINITION_BYTES (32U << 10)

struct shared_file {
    char path[WLY_SHARED_PATH_BYTES + 64];
};

static struct shared_file shared_file(const struct whylate_recorder *recorder, const char *name)
{
    struct shared_file file;
    snprintf(file.path, sizeof file.path, "%s/%s", recorder->shared_path, name);
    return file;
}

void *wly_recorder_map_new(const struct whylate_recorder *recorder, const char *name,
                           size_t file_bytes, size_t mapped_bytes)
{
    int file = wly_open_file(AT_FDCWD, shared_file(recorder, name).path, O_RDWR | O_CREAT | O_EXCL);
    if (file < 0) {
        errno = -file;
        return NULL;
    }
    char *memory = ftruncate(file, (off_t)file_bytes) == 0
                       ? mmap(NULL, mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    if (memory == MAP_FAILED) {
        int error = errno;
        wly_recorder_remove(recorder, name);
        close(file);
        errno = error;
        return NULL;
    }
    close(file);
    return memory;
}

void *wly_recorder_map(const struct whylate_recorder *recorder, const char *name, size_t bytes)
{
    int file = wly_open_file(AT_FDCWD, shared_file(recorder, name).path, O_RDWR);
    if (file < 0) {
        return NULL;
    }
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return memory == MAP_FAILED ? NULL : memory;
}

int wly_recorder_rename(const struct whylate_recorder *recorder, const char *from, const char *to)
{
    return rename(shared_file(recorder, from).path, shared_file(recorder, to).path) == 0 ? 0
                                                                                         : -errno;
}

void wly_recorder_remove(const struct whylate_recorder *recorder, const char *name)
{
    unlink(shared_file(recorder, name).path);
}

/* The parent may be defining more meanwhile, so what points is copied before what it points to. */
static int inherit_definitions(struct wly_area *area, const struct wly_area *parent)
{
    memcpy(area->by_hash, parent->by_hash, sizeof area->by_hash);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    memcpy(area->offsets, parent->offsets, sizeof area->offsets);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    area->definition_count = __atomic_load_n(&parent->definition_count, __ATOMIC_RELAXED);
    area->definition_bytes = __atomic_load_n(&parent->definition_bytes, __ATOMIC_RELAXED);
    size_t bytes = area->definition_bytes < WLY_DEFINITION_BYTES ? area->definition_bytes
                                                                 : WLY_DEFINITION_BYTES;
    if (!wly_area_commit_definitions(area, 0, bytes)) {
        return -ENOSPC;
    }
    memcpy(area->definitions, parent->definitions, bytes);
    memcpy(area->gates, parent->gates, sizeof area->gates);
    memcpy(area->selection, parent->selection, sizeof area->selection);
    return 0;
}

static void fill_area(const struct whylate_recorder *recorder, struct wly_area *area, int capture)
{
    memcpy(area->capture_path, recorder->capture_path, sizeof area->capture_path);
    wly_area_begin(area, capture, recorder->number,
                   recorder->uses_counter ? WLY_CLOCK_COUNTER : WLY_CLOCK_MONOTONIC);
    if (recorder->uses_counter) {
        area->start = wly_clock_pair_now();
    }
    /* A collector will be here within a millisecond, so a ring that waits may count on it. */
    if (wly_capture_has_collector(capture)) {
        area->heartbeat_ns = wly_now_ns();
        area->heartbeat_ticks = area->start.ticks;
    }
}

/* The lock says "alive". A mapping keeps its open file, and so the lock, even when a daemon closes
 * every descriptor; death and exec end it, and a forked child does not get it. */
static int hold_life_lock(struct whylate_recorder *recorder)
{
    int file = wly_open_file(AT_FDCWD, shared_file(recorder, NEW_AREA_FILE).path, O_RDWR);
    if (file < 0) {
        return file;
    }
    wly_lock(file);
    void *mapping = mmap(NULL, 1, PROT_NONE, MAP_SHARED, file, 0);
    int error = errno;
    close(file);
    if (mapping == MAP_FAILED) {
        return -error;
    }
    madvise(mapping, 1, MADV_DONTFORK);
    recorder->life_lock = mapping;
    return 0;
}

static int commit_area(struct whylate_recorder *recorder, struct wly_area *area)
{
    recorder->budget = (struct wly_budget){.area = area};
    const uint64_t least_bytes = AREA_HEAD_BYTES + LEAST_DEFINITION_BYTES;
    /* A forked child does this in its first stamp, and has most of its definitions already. */
    uint64_t bytes = wly_budget_claim(recorder, WLY_NEED_DEFINITIONS,
                                      recorder->area ? least_bytes : sizeof *area, least_bytes);
    area->sparse_definition_bytes = (uint32_t)(sizeof *area - bytes);
    return bytes ? wly_budget_commit(recorder, area, bytes) : -ENOSPC;
}

/* Probes point at gates in the parent's area, so the child's takes its address. */
static int replace_parents_area(struct whylate_recorder *recorder, struct wly_area *area)
{
    int result = inherit_definitions(area, recorder->area);
    if (result == 0 && mremap(area, sizeof *area, sizeof *area, MREMAP_MAYMOVE | MREMAP_FIXED,
                              recorder->area) == MAP_FAILED) {
        result = -errno;
    }
    return result;
}

static int make_area(struct whylate_recorder *recorder, int capture, bool is_private)
{
    struct wly_area *area =
        wly_recorder_map_new(recorder, NEW_AREA_FILE, sizeof *area, sizeof *area);
    if (!area) {
        return -errno;
    }
    /* The claim for the rest is stated in the first part. */
    int result = wly_pages_commit(area, offsetof(struct wly_area, selection));
    if (result == 0) {
        fill_area(recorder, area, capture);
        area->is_private = is_private;
        result = commit_area(recorder, area);
    }
    result = result < 0 ? result : hold_life_lock(recorder);
    if (result == 0) {
        area->undefined_gate = WHYLATE_GATE_ON | WHYLATE_GATE_UNDEFINED;
    }
    if (result == 0 && recorder->area) {
        result = replace_parents_area(recorder, area);
        area = result == 0 ? recorder->area : area;
    }
    result = result < 0 ? result : wly_recorder_rename(recorder, NEW_AREA_FILE, WLY_AREA_FILE);
    if (result == 0) {
        recorder->area = recorder->budget.area = area;
    } else if (area != recorder->area) {
        munmap(area, sizeof *area);
    }
    return result;
}

static int make_shared_memory(struct whylate_recorder *recorder, int capture, bool is_private)
{
    int pointer = wly_shared_make(capture, recorder->number, recorder->shared_path);
    if (pointer < 0) {
        return pointer;
    }
    int result = make_area(recorder, capture, is_private);
    if (result < 0) {
        wly_shared_remove(recorder->shared_path);
    }
    close(pointer);
    return result;
}

int wly_recorder_set_path(struct whylate_recorder *recorder, const char *path, const char *base)
{
    char *absolute = recorder->capture_path;
    size_t length = 0;
    if (path[0] != '/') {
        if (base && *base) {
            memcpy(absolute, base, strlen(base) + 1);
        } else if (!getcwd(absolute, WLY_PATH_BYTES)) {
            return -errno;
        }
        length = strlen(absolute);
        absolute[length++] = '/';
    }
    if (length + strlen(path) >= WLY_PATH_BYTES) {
        return -ENAMETOOLONG;
    }
    memcpy(absolute + length, path, strlen(path) + 1);
    return 0;
}

static void tell_why_not_started(const struct whylate_recorder *recorder, bool has_joined,
                                 int error)
{
    if (has_joined) {
        wly_report(WLY_TROUBLE_START,
                   "%s: %s; nothing is recorded. Make room there and in %s (`whylate clean`), "
                   "or set WHYLATE_SHM_DIR",
                   wly_shared_root(), wly_error_text(error), recorder->capture_path);
    } else {
        wly_report(WLY_TROUBLE_START,
                   "%s: %s; nothing is recorded. Give a directory that this program can write to",
                   recorder->capture_path, wly_error_text(error));
    }
}

int wly_recorder_start(struct whylate_recorder *recorder, enum wly_start start)
{
    bool is_private = start == WLY_START_PRIVATE;
    bool is_first_area = !recorder->area;
    if (is_first_area) {
        const char *clock = wly_variable("WHYLATE_CLOCK");
        recorder->uses_counter = !is_private && !(clock && strcasecmp(clock, "monotonic") == 0) &&
                                 wly_counter_is_trusted();
        recorder->calibration_ticks = recorder->uses_counter ? wly_counter_calibration_ticks() : 0;
    }
    pthread_mutex_init(&recorder->lock, NULL);
    /* A child in a chroot() jail would make a capture of its own there, and never fill it. */
    bool may_create = is_first_area || access(wly_shared_root(), F_OK) == 0;
    int capture = wly_open_directory(recorder->capture_path, may_create);
    int number = capture < 0 ? capture : wly_capture_join_tentatively(capture);
    int result = number;
    if (number >= 0) {
        recorder->number = (uint32_t)number;
        result = make_shared_memory(recorder, capture, is_private);
        if (result == 0 && is_first_area) {
            wly_narrowing_start(recorder, capture);
        }
        if (result < 0) {
            unlinkat(capture, wly_pointer_name(recorder->number).text, 0);
        }
        if (result == 0 || start != WLY_START_STANDBY) {
            wly_capture_confirm(capture, recorder->number);
        }
    }
    if (result < 0 && start != WLY_START_STANDBY) {
        tell_why_not_started(recorder, number >= 0, -result);
    }
    recorder->is_shut_out = number < 0 && !is_first_area;
    if (capture >= 0) {
        close(capture);
    }
    return result;
}

int wly_recorder_save(const struct whylate_recorder *recorder)
{
    /* What is at that path now may be another capture, with another recorder of this number. */
    int capture = wly_open_directory(recorder->capture_path, false);
    int result = capture < 0 ? capture
                 : wly_capture_points_to(capture, recorder->number, recorder->shared_path)
                     ? wly_capture_save(capture, recorder->number, (struct wly_sink){0})
                     : -ENOENT;
    if (capture >= 0) {
        close(capture);
    }
    /* A collector has the file, or has finished with it already. */
    if (result == -EBUSY || (result == -ENOENT && access(recorder->shared_path, F_OK) != 0)) {
        return 0;
    }
    if (result == -ENOENT) {
        wly_report(
            WLY_TROUBLE_SAVE,
            "%s: the capture is no longer there, so the records stay in %s. If it was moved, "
            "any whylate command on it saves them",
            recorder->capture_path, recorder->shared_path);
    } else if (result < 0 && !wly_collector_is_beating(recorder->area)) {
        wly_report(WLY_TROUBLE_SAVE,
                   "%s: cannot save the records: %s. They stay in %s; mend that, and any whylate "
                   "command on the capture saves them",
                   recorder->capture_path, wly_error_text(-result), recorder->shared_path);
    }
    return result;
}
