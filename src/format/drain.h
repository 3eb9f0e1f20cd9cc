/* Turns one recorder's shared memory into chunks.
 *
 * The collector, a live reader, the rescue of a killed program and the save at exit all use this
 * one drain. The last runs inside the program, which is why it is here and never calls malloc().
 */
#ifndef WLY_FORMAT_DRAIN_H
#define WLY_FORMAT_DRAIN_H

#include "format/directory.h"

struct wly_encoder;
struct wly_ring_reader;

/* A record, as far as it tells that its thread and its message have moved on. */
struct wly_sighting {
    uint64_t time_ns, id;
    uint64_t first_value; /* a link's child */
    uint32_t definition, tid;
};

struct wly_drain {
    struct wly_shared shared;
    struct wly_sink sink;
    struct wly_clock_map *clock_map; /* one for all drains, so that order across them is kept */
    bool is_owner;                   /* it frees blocks for rings that drop or wait when full */
    bool uses_counter;
    bool has_had_records;
    bool finds_no_more_rings; /* their files have gone */
    uint64_t shift_ns;        /* from the program's CLOCK_MONOTONIC to ours, modulo 2^64 */
    void (*on_thread)(void *context, uint32_t tid); /* optional: told of each that has stamped */
    /* Optional: told of the records of threads on the host's clock. */
    void (*on_records)(void *context, const struct wly_sighting *sightings, size_t count);
    void *on_thread_context;    /* for both */
    struct wly_encoder *pauses; /* NULL until there is one */
    struct wly_process process; /* as it was written */
    struct wly_end end;
    uint64_t wall_clock_due_ns;
    uint32_t definitions_done; /* all below this are written, and those above that are marked */
    uint8_t definition_is_written[WLY_MAX_DEFINITIONS];
    uint32_t ring_count;
    struct wly_ring_reader *rings[WLY_MAX_RINGS];
    uint8_t body[WLY_MAX_BODY_BYTES];
};

/* Zeroed memory straight from the kernel, or NULL. Pages that are never touched cost nothing. */
void *wly_map_memory(size_t bytes);

struct wly_clock_map *wly_clock_map_new(void);
void wly_clock_map_free(struct wly_clock_map *map);

/* Takes over `shared` and the sink's file, also when it returns NULL for want of memory. */
struct wly_drain *wly_drain_start(struct wly_shared *shared, struct wly_sink sink,
                                  struct wly_clock_map *clock_map, bool is_owner);

/* Takes what the rings hold. Returns how many blocks had filled since the last time. */
uint64_t wly_drain_poll(struct wly_drain *drain);

/* The same, and then writes every chunk that has been begun. */
struct wly_progress wly_drain_flush(struct wly_drain *drain);

/* Drains to the end, and writes the last counts. */
void wly_drain_finish(struct wly_drain *drain);

/* Tells waiting writers that their reader is alive, or that it is gone. */
void wly_drain_beat(struct wly_drain *drain, bool is_alive);

void wly_drain_free(struct wly_drain *drain);

/* Opens and locks recorder `number`'s file, to go on where it ends. -EBUSY: somebody is writing it.
 */
int wly_capture_open_sink(int capture, uint32_t number, struct wly_sink *sink);

/* Once the drain has finished without an error: removes the shared memory and its pointer. */
void wly_capture_release(int capture, uint32_t number, const struct wly_drain *drain);

/* All of the above for a recorder that has ended. Only the sink's compressor is used. */
int wly_capture_save(int capture, uint32_t number, struct wly_sink sink);

/* For the ring reader: writes the definitions that a chunk about to be written may use. */
void wly_drain_write_definitions(struct wly_drain *drain);

#endif
