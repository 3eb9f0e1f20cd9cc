#include "format/drain.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "format/columns.h"
#include "format/definition.h"
#include "format/pauses.h"
#include "format/ring_reader.h"

#define WALL_CLOCK_PERIOD_NS (10 * WLY_NS_PER_SECOND)

void *wly_map_memory(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

struct wly_clock_map *wly_clock_map_new(void)
{
    struct wly_clock_map *map = wly_map_memory(sizeof *map);
    if (map) {
        map->sample = wly_clock_pair_now;
    }
    return map;
}

void wly_clock_map_free(struct wly_clock_map *map)
{
    if (map) {
        munmap(map, sizeof *map);
    }
}

static void write_wall_clock(struct wly_drain *drain)
{
    uint64_t before_ns = wly_now_ns();
    struct wly_wall_clock pair = {.realtime_ns = wly_clock_ns(CLOCK_REALTIME)};
    pair.monotonic_ns = before_ns + (wly_now_ns() - before_ns) / 2;
    wly_sink_write(&drain->sink, WLY_CHUNK_WALL_CLOCK, &pair, sizeof pair, NULL, 0);
    drain->wall_clock_due_ns = pair.monotonic_ns + WALL_CLOCK_PERIOD_NS;
}

/* One that the program wrote over is left out. That costs its own records, where a reader would
 * misname them or refuse the capture. */
static const uint8_t *intact_definition(const struct wly_area *area, uint32_t number,
                                        struct wly_area_definition *head)
{
    const uint8_t *bytes = wly_area_definition(area, number, head);
    return bytes && wly_definition_hash(bytes, head->bytes) == head->hash ? bytes : NULL;
}

void wly_drain_write_definitions(struct wly_drain *drain)
{
    const struct wly_area *area = drain->shared.area;
    uint32_t count = __atomic_load_n(&area->definition_count, __ATOMIC_RELAXED);
    size_t body_bytes = 0;
    for (uint32_t number = drain->definitions_done; number < count && number < WLY_MAX_DEFINITIONS;
         number++) {
        struct wly_area_definition head;
        const uint8_t *bytes =
            drain->definition_is_written[number] ? NULL : intact_definition(area, number, &head);
        uint32_t prefix[] = {number, bytes ? (uint32_t)head.bytes : 0};
        if (bytes && body_bytes + sizeof prefix + head.bytes <= sizeof drain->body) {
            memcpy(drain->body + body_bytes, prefix, sizeof prefix);
            memcpy(drain->body + body_bytes + sizeof prefix, bytes, head.bytes);
            body_bytes += sizeof prefix + head.bytes;
            drain->definition_is_written[number] = true;
        }
        drain->definitions_done +=
            number == drain->definitions_done && drain->definition_is_written[number];
    }
    if (body_bytes) {
        wly_sink_write_twice(&drain->sink, WLY_CHUNK_DEFINITIONS, NULL, 0, drain->body, body_bytes);
    }
}

static void write_process(struct wly_drain *drain)
{
    drain->process = drain->shared.area->process;
    wly_sink_write_twice(&drain->sink, WLY_CHUNK_PROCESS, &drain->process, sizeof drain->process,
                         NULL, 0);
}

static void find_rings(struct wly_drain *drain)
{
    uint32_t count = __atomic_load_n(&drain->shared.area->ring_count, __ATOMIC_ACQUIRE);
    /* A forked child may rename itself before it first stamps. */
    if (count && !drain->ring_count &&
        strncmp(drain->process.name, drain->shared.area->process.name,
                sizeof drain->process.name) != 0) {
        write_process(drain);
    }
    while (drain->ring_count < count && drain->ring_count < WLY_MAX_RINGS && !drain->sink.error &&
           !drain->finds_no_more_rings) {
        struct wly_ring_reader *ring = wly_ring_reader_open(drain, drain->ring_count);
        if (!ring) {
            drain->sink.error = errno;
            return;
        }
        drain->rings[drain->ring_count++] = ring;
    }
}

struct wly_drain *wly_drain_start(struct wly_shared *shared, struct wly_sink sink,
                                  struct wly_clock_map *clock_map, bool is_owner)
{
    struct wly_drain *drain = clock_map ? wly_map_memory(sizeof *drain) : NULL;
    if (!drain) {
        wly_shared_close(shared);
        close(sink.file);
        return NULL;
    }
    drain->shared = *shared;
    drain->sink = sink;
    drain->clock_map = clock_map;
    drain->is_owner = is_owner;
    drain->uses_counter = shared->area->process.clock != WLY_CLOCK_MONOTONIC;
    drain->shift_ns =
        (uint64_t)wly_time_namespace_offset_ns() - (uint64_t)shared->area->time_namespace_offset_ns;
    if (drain->uses_counter) {
        struct wly_clock_pair start = shared->area->start;
        start.ns += drain->shift_ns;
        wly_clock_map_add_past(clock_map, start);
    }
    write_process(drain);
    write_wall_clock(drain);
    wly_drain_beat(drain, true);
    find_rings(drain);
    return drain;
}

uint64_t wly_drain_poll(struct wly_drain *drain)
{
    find_rings(drain);
    uint64_t blocks = 0;
    for (uint32_t i = 0; i < drain->ring_count; i++) {
        blocks += wly_ring_reader_poll(drain->rings[i]);
    }
    return blocks;
}

struct wly_progress wly_drain_flush(struct wly_drain *drain)
{
    /* Times and watermarks are read first, so that the records before them are in this poll. */
    uint64_t now_ns = wly_now_ns();
    find_rings(drain);
    uint32_t known_rings = drain->ring_count;
    uint64_t watermark_ns = UINT64_MAX;
    for (uint32_t i = 0; i < known_rings; i++) {
        uint64_t ring_ns = wly_ring_reader_watermark(drain->rings[i]);
        watermark_ns = ring_ns < watermark_ns ? ring_ns : watermark_ns;
    }
    wly_drain_poll(drain);
    bool is_private = drain->shared.area->is_private;
    bool has_host_time = !is_private && !drain->ring_count;
    for (uint32_t i = 0; i < drain->ring_count; i++) {
        wly_ring_reader_flush(drain->rings[i]);
        has_host_time |= wly_ring_reader_has_host_time(drain->rings[i]);
    }
    wly_pauses_flush(drain);
    wly_drain_write_definitions(drain);
    if (now_ns >= drain->wall_clock_due_ns) {
        write_wall_clock(drain);
    }
    bool is_opening_streams = is_private && (!known_rings || known_rings < drain->ring_count);
    return (struct wly_progress){has_host_time ? now_ns : UINT64_MAX,
                                 is_opening_streams ? 0 : watermark_ns};
}

void wly_drain_finish(struct wly_drain *drain)
{
    wly_drain_poll(drain);
    for (uint32_t i = 0; i < drain->ring_count; i++) {
        wly_ring_reader_finish(drain->rings[i]);
    }
    wly_pauses_flush(drain);
    wly_drain_write_definitions(drain);
    write_wall_clock(drain);
    drain->end.unrecorded = __atomic_load_n(&drain->shared.area->unrecorded, __ATOMIC_RELAXED);
    drain->end.clock_steps += drain->uses_counter ? drain->clock_map->steps : 0;
    wly_sink_write_twice(&drain->sink, WLY_CHUNK_END, &drain->end, sizeof drain->end, NULL, 0);
}

void wly_drain_beat(struct wly_drain *drain, bool is_alive)
{
    struct wly_area *area = drain->shared.area;
    if (!drain->is_owner) {
        return;
    }
    uint64_t beat_ns =
        area->process.pid == (uint32_t)getpid() && area->pid_namespace == wly_pid_namespace()
            ? WLY_HEARTBEAT_FOREVER
            : wly_now_ns() - drain->shift_ns;
    uint64_t ticks = is_alive && drain->uses_counter ? whylate_counter_read() : 0;
    __atomic_store_n(&area->heartbeat_ns, is_alive ? beat_ns : 0, __ATOMIC_RELAXED);
    __atomic_store_n(&area->heartbeat_ticks, ticks, __ATOMIC_RELAXED);
}

void wly_drain_free(struct wly_drain *drain)
{
    if (!drain) {
        return;
    }
    wly_drain_beat(drain, false);
    for (uint32_t i = 0; i < drain->ring_count; i++) {
        wly_ring_reader_close(drain->rings[i]);
    }
    if (drain->pauses) {
        munmap(drain->pauses, sizeof *drain->pauses);
    }
    wly_shared_close(&drain->shared);
    close(drain->sink.file);
    munmap(drain, sizeof *drain);
}

int wly_capture_open_sink(int capture, uint32_t number, struct wly_sink *sink)
{
    sink->file = wly_open_file(capture, wly_chunks_name(number).text, O_RDWR | O_CREAT);
    if (sink->file < 0) {
        return sink->file;
    }
    /* Without its pointer, the previous holder of the lock has saved everything. */
    if (!wly_lock(sink->file) || faccessat(capture, wly_pointer_name(number).text, F_OK, 0) != 0) {
        close(sink->file);
        return -EBUSY;
    }
    wly_sink_resume(sink);
    return 0;
}

void wly_capture_release(int capture, uint32_t number, const struct wly_drain *drain)
{
    /* In this order, so that shared memory never lacks its pointer. */
    if (wly_shared_belongs_to(&drain->shared, capture)) {
        wly_shared_remove(drain->shared.path);
    }
    unlinkat(capture, wly_pointer_name(number).text, 0);
}

int wly_capture_save(int capture, uint32_t number, struct wly_sink sink)
{
    struct wly_shared shared;
    int result = wly_shared_open_in(&shared, capture, number);
    if (result == 0) {
        result = wly_capture_open_sink(capture, number, &sink);
    }
    if (result < 0) {
        wly_shared_close(&shared);
        return result;
    }
    struct wly_clock_map *clock_map = wly_clock_map_new();
    struct wly_drain *drain = wly_drain_start(&shared, sink, clock_map, false);
    if (drain) {
        wly_drain_finish(drain);
    }
    result = drain ? -drain->sink.error : -ENOMEM;
    if (result == 0) {
        wly_capture_release(capture, number, drain);
    }
    wly_drain_free(drain);
    wly_clock_map_free(clock_map);
    return result;
}
