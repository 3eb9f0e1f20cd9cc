/* A recorder: one process's place in a capture, its area of definitions, and its pool of rings.
 *
 * Functions that make system calls or take the lock must run inside a wly_guard.
 */
#ifndef WLY_RECORD_RECORDER_H
#define WLY_RECORD_RECORDER_H

#include <pthread.h>

#include "format/definition.h"
#include "format/directory.h"
#include "record/budget.h"

struct wly_ring;

struct whylate_recorder {
    struct wly_area *area;
    void *life_lock; /* a mapping that holds the area's lock, and so needs no descriptor */
    uint32_t number;
    bool uses_counter;
    bool is_shut_out; /* a child that could not join: it counts its loss in the parent's area */
    uint64_t calibration_ticks;
    char capture_path[WLY_PATH_BYTES];
    char shared_path[WLY_SHARED_PATH_BYTES];

    pthread_mutex_t lock; /* for the pool and the budget */
    struct wly_budget budget;
    struct wly_ring *rings, *idle_rings, *spare_rings;
    uint32_t rings_made;
    size_t spare_asked_bytes;
    uint32_t spare_count, ordered_rings, fetched_rings;
    bool is_ordering;
    struct wly_ring_batch *batch;
    struct whylate_recorder *next_open; /* of the private ones */
};

/* Sets `capture_path` from `path` and, if that is relative, `base` or the working directory. */
int wly_recorder_set_path(struct whylate_recorder *recorder, const char *path, const char *base);

enum wly_start {
    WLY_START_DEFAULT,
    WLY_START_PRIVATE,
    WLY_START_STANDBY /* it may never be needed, so a failure is no loss, and is not told */
};

/* Joins the capture at `capture_path`. A recorder that has an area already, from before a fork,
 * keeps its definitions and its address. Returns 0 or a negative errno value, having said why. */
int wly_recorder_start(struct whylate_recorder *recorder, enum wly_start start);

/* Saves the rings, unless a collector has taken them on. */
int wly_recorder_save(const struct whylate_recorder *recorder);

/* Makes a sparse file in the recorder's shared memory, and maps its start. No page may be touched
 * before it is committed. Returns NULL and sets errno. */
void *wly_recorder_map_new(const struct whylate_recorder *recorder, const char *name,
                           size_t file_bytes, size_t mapped_bytes);
/* The same for a file that is there already. */
void *wly_recorder_map(const struct whylate_recorder *recorder, const char *name, size_t bytes);
int wly_recorder_rename(const struct whylate_recorder *recorder, const char *from, const char *to);
void wly_recorder_remove(const struct whylate_recorder *recorder, const char *name);

/* The number of a definition, which is added if it is new, or -ENOSPC. It takes no lock. */
int wly_recorder_define(struct whylate_recorder *recorder, const struct wly_definition *definition);

/* The recorder of the macros, started or restarted after a fork if need be. NULL while it is off.
 */
struct whylate_recorder *wly_default_recorder(void);

/* The same recorder, in whatever state. */
extern struct whylate_recorder wly_process_recorder;

#endif
