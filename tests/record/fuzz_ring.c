/* A program that writes anything into its ring and its definitions, while they are drained. Its
 * capture must still be written, and open. The input is a series of steps. */
#include <stdlib.h>
#include <string.h>

#include "format/drain.h"
#include "record/ring.h"
#include "scratch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define MAX_STEPS 64

enum action {
    STAMP,
    REOPEN,
    POLL,
    SPOIL_HEADER,
    SPOIL_BLOCK,
    FORGE_MARKER,
    SPOIL_DEFINITION,
    ACTION_COUNT
};

struct __attribute__((packed)) step {
    uint8_t action;
    uint16_t place;
    uint64_t word;
};

struct run {
    struct whylate_recorder *recorder;
    struct whylate_probe probe;
    struct whylate_stream *stream;
    struct wly_drain *drain;
};

static void open_stream(struct run *run, unsigned variant)
{
    static const struct whylate_exact_clock clock = {.name = "c", .period_num = 1, .period_den = 3};
    struct whylate_stream_options options = {.role = "r",
                                             .clock = variant & 1 ? &clock : NULL,
                                             .ring_bytes = 1,
                                             .when_full = variant & 2 ? WHYLATE_FULL_DROP
                                                                      : WHYLATE_FULL_OVERWRITE};
    run->stream = whylate_stream_open(run->recorder, &options);
}

static void take_step(struct run *run, struct step step)
{
    struct wly_ring *ring = run->stream->writer.ring;
    struct wly_area *area = run->recorder->area;
    uint64_t *block = &ring->blocks[(size_t)(step.place >> 14) * WLY_BLOCK_WORDS];
    struct wly_marker *marker = (struct wly_marker *)&block[WLY_BLOCK_HEAD_WORDS];
    const size_t header_words = offsetof(struct wly_ring_header, tenants[4]) / 8;
    switch (step.action % ACTION_COUNT) {
    case STAMP:
        for (uint64_t i = 0; i < step.place % 1024U; i++) {
            const uint64_t values[] = {i, whylate_word_of_text("text")};
            whylate_stream_write(run->stream, &run->probe, step.word + i, i, values, 2);
        }
        break;
    case REOPEN:
        whylate_stream_close(run->stream);
        open_stream(run, step.place);
        break;
    case POLL:
        wly_drain_flush(run->drain);
        break;
    case SPOIL_HEADER:
        ((uint64_t *)ring->header)[step.place % header_words] = step.word;
        break;
    case SPOIL_BLOCK:
        block[step.place % WLY_BLOCK_WORDS] = step.word;
        break;
    case FORGE_MARKER:
        block[WLY_BLOCK_HEAD_WORDS + step.place % WLY_MARKER_WORDS] = step.word;
        marker->check = wly_marker_check(marker);
        break;
    default:
        area->definitions[step.place % 256] = (uint8_t)step.word;
        area->offsets[step.place >> 14] += (uint32_t)(step.word >> 32);
    }
}

static struct wly_drain *start_drain(int capture, struct wly_clock_map *clock_map)
{
    struct wly_shared shared;
    struct wly_sink sink = {0};
    if (wly_shared_open_in(&shared, capture, 1) < 0 ||
        wly_capture_open_sink(capture, 1, &sink) < 0) {
        abort();
    }
    struct wly_drain *drain = wly_drain_start(&shared, sink, clock_map, true);
    drain->uses_counter = true; /* for records that have lost their "given time" flag */
    return drain;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct whylate_field fields[] = {{.name = "n", .type = WHYLATE_TYPE_U64},
                                                  {.name = "t", .type = WHYLATE_TYPE_TEXT}};
    int capture = scratch_empty();
    struct run run = {.recorder = whylate_recorder_open(scratch_capture())};
    whylate_probe_define(run.recorder, &run.probe,
                         &(struct whylate_event){.name = "e", .fields = fields, .field_count = 2});
    open_stream(&run, 1);
    struct wly_clock_map *clock_map = wly_clock_map_new();
    run.drain = start_drain(capture, clock_map);
    struct step step = {.action = STAMP, .place = 300};
    take_step(&run, step);
    for (size_t i = 0; i < size / sizeof step && i < MAX_STEPS; i++) {
        memcpy(&step, data + i * sizeof step, sizeof step);
        take_step(&run, step);
    }
    wly_drain_free(run.drain);
    wly_clock_map_free(clock_map);
    if (whylate_recorder_close(run.recorder) != 0 || !scratch_read_all()) {
        abort();
    }
    return 0;
}
