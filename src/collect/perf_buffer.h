/* One event of perf_event_open(2), and the buffer that the kernel fills for it. */
#ifndef WLY_COLLECT_PERF_BUFFER_H
#define WLY_COLLECT_PERF_BUFFER_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/memory.h"

struct wly_perf_buffer {
    int file;
    struct perf_event_mmap_page *control;
    uint64_t start;         /* of the last reading that has ended */
    uint64_t position, end; /* of the reading that is under way */
};

/* Fills in what all our events share: records give their task and CLOCK_MONOTONIC. Returns a
 * descriptor, or a negative errno value. */
int wly_perf_event_open(struct perf_event_attr attributes, int tid, int cpu);

/* Takes over `file`. Where the kernel will not lock `bytes` it settles for as little as
 * `least_bytes`; both are powers of two. Returns 0 or a negative errno value, as `file` may be. */
int wly_perf_buffer_map(struct wly_perf_buffer *buffer, int file, size_t bytes, size_t least_bytes);

/* Opens another event of the buffer's CPU, whose records go there too. */
int wly_perf_event_open_into(const struct wly_perf_buffer *buffer,
                             struct perf_event_attr attributes, int tid, int cpu);

/* The mapping keeps the event alive, so one that needs no ioctl needs no descriptor. */
void wly_perf_buffer_close_file(struct wly_perf_buffer *buffer);
void wly_perf_buffer_close(struct wly_perf_buffer *buffer);

/* Copies the next record, or its first `capacity` bytes. Returns false after the last that had come
 * when this reading began, and then gives the room back. */
bool wly_perf_buffer_next(struct wly_perf_buffer *buffer, void *record, size_t capacity);

/* After a reading: whether the kernel may have found too little room for a record of `bytes`. */
bool wly_perf_buffer_was_full(const struct wly_perf_buffer *buffer, size_t bytes);

struct wly_cpus {
    WLY_ARRAY(uint16_t) online;
};

/* Empty if `sysfs` does not say. Free `online.items`. */
struct wly_cpus wly_online_cpus(const char *sysfs);

#endif
