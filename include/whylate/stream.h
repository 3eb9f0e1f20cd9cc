/* Recording for simulators and language bindings: events defined at run time, and streams that
 * count the edges of their own clock. Part of the probe library.
 *
 *     struct whylate_recorder *recorder = whylate_recorder_open("run");
 *     struct whylate_probe miss;
 *     whylate_probe_define(recorder, &miss, &(struct whylate_event){.name = "l1.miss"});
 *     struct whylate_stream *cache = whylate_stream_open(recorder, &options);
 *     whylate_stream_write(cache, &miss, cycle, id, NULL, 0);
 *     whylate_stream_close(cache);
 *     whylate_recorder_close(recorder);
 *
 * Alone, a recorder keeps what its rings hold and saves that when it is closed. For a capture of
 * any length, start a collector on the directory first: see <whylate/collect.h>.
 * Functions that return a pointer give NULL and set errno on failure.
 */
#ifndef WHYLATE_STREAM_H
#define WHYLATE_STREAM_H

#include <whylate/detail/write.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WHYLATE_MAX_ROLE_BYTES 95

enum whylate_when_full {
    WHYLATE_FULL_DEFAULT, /* as WHYLATE_WHEN_FULL says; otherwise overwrite */
    WHYLATE_FULL_OVERWRITE,
    WHYLATE_FULL_DROP,
    WHYLATE_FULL_WAIT /* for the collector; without a live one, drop */
};

struct whylate_stream_options {
    const char *role;
    const struct whylate_exact_clock *clock; /* NULL: times are CLOCK_MONOTONIC nanoseconds */
    size_t ring_bytes;                       /* 0: as the environment says; otherwise 8 MiB */
    enum whylate_when_full when_full;
};

struct whylate_recorder;

/* One thread at a time may write a stream. Handing it over takes the usual synchronisation. */
struct whylate_stream {
    struct whylate_writer writer;
};

/* A recorder of its own, apart from the one that the probe macros use. After fork(), it and all
 * streams stay the parent's: the child may close them, and what it writes there is not recorded. */
struct whylate_recorder *whylate_recorder_open(const char *capture_directory);

/* The recorder of the probe macros, or NULL while recording is off. Do not close it. */
struct whylate_recorder *whylate_recorder_default(void);

/* Stores a property of the run, such as a seed, in the capture. A later value replaces an earlier
 * one. Returns 0 or a negative errno value. */
int whylate_recorder_set(struct whylate_recorder *recorder, const char *key, const char *value);

/* Each value that this property is given becomes a warning to whoever reads the capture. */
#define WHYLATE_PROPERTY_WARNING "warning"

/* The same for messages that the capture lacks, written as "what is missing; the remedy". It is
 * also a serious doubt, so `whylate check` does not pass. */
#define WHYLATE_PROPERTY_OMISSION "omission"

/* Ends every stream that is still open and frees the recorder. Unless a collector is running, it
 * saves the rings first. Returns 0 or a negative errno value. */
int whylate_recorder_close(struct whylate_recorder *recorder);

/* Makes `probe` stand for `event`, which is copied. With a NULL recorder the probe is off. Returns
 * 0 or a negative errno value. */
int whylate_probe_define(struct whylate_recorder *recorder, struct whylate_probe *probe,
                         const struct whylate_event *event);

WHYLATE_INLINE_ int whylate_probe_is_on(const struct whylate_probe *probe)
{
    return (whylate_gate_of(probe) & WHYLATE_GATE_ON) != 0;
}

/* whylate_thread_begin() with a ring size and a policy; `options->clock` is not used. */
void whylate_thread_begin_with(const struct whylate_stream_options *options);

/* As the macros, on this thread's stream, for a probe of the default recorder. `values` has a word
 * for each field: an integer, whylate_word_of_f64() or whylate_word_of_text(). */
void whylate_stamp(const struct whylate_probe *probe, uint64_t id, const uint64_t *values);
void whylate_stamp_at(const struct whylate_probe *probe, uint64_t monotonic_ns, uint64_t id,
                      const uint64_t *values);

struct whylate_stream *whylate_stream_open(struct whylate_recorder *recorder,
                                           const struct whylate_stream_options *options);

void whylate_stream_write_slow(struct whylate_stream *stream, const struct whylate_probe *probe,
                               uint64_t ticks, uint64_t id, const uint64_t *values);

/* Records `probe` at edge `ticks` of the stream's clock. `count` is the event's number of fields.
 */
WHYLATE_INLINE_ void whylate_stream_write(struct whylate_stream *stream,
                                          const struct whylate_probe *probe, uint64_t ticks,
                                          uint64_t id, const uint64_t *values, unsigned count)
{
    unsigned gate = whylate_gate_of(probe);
    if (WHYLATE_LIKELY_(gate == WHYLATE_GATE_ON &&
                        whylate_writer_has_room(&stream->writer, count))) {
        whylate_writer_put_unchecked(&stream->writer, probe->header | WHYLATE_HEADER_GIVEN_TIME,
                                     ticks, id, values, count);
    } else if (gate & WHYLATE_GATE_ON) {
        whylate_stream_write_slow(stream, probe, ticks, id, values);
    }
}

/* Promises that no later record of this stream is before edge `ticks`. A live reader cannot pass an
 * exact clock's stream until it has, so quiet streams must call this too. It never waits. */
void whylate_stream_advance(struct whylate_stream *stream, uint64_t ticks);

struct whylate_stream_counts {
    uint64_t written; /* with those dropped */
    uint64_t dropped;
    uint64_t waits;
    uint64_t waited_ns;
    uint64_t ring_bytes;
};

struct whylate_stream_counts whylate_stream_counts(const struct whylate_stream *stream);

/* Ends the stream and returns its ring to the recorder's pool. */
void whylate_stream_close(struct whylate_stream *stream);

#ifdef __cplusplus
}
#endif
#endif
