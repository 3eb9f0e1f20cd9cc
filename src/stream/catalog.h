/* What a reader has learnt besides records: events, streams, properties and warnings. */
#ifndef WLY_STREAM_CATALOG_H
#define WLY_STREAM_CATALOG_H

#include <whylate/read.h>

#include "base/names.h"
#include "format/exact_clock.h"

struct wly_clock {
    struct whylate_exact_clock definition;
    struct wly_edge_scale scale;
};

struct wly_stream {
    struct whylate_stream_info info;
    const struct wly_clock *clock; /* shared by the streams of one domain; NULL unless exact */
    uint64_t next_ordinal;
    uint64_t detached_ns; /* on its input's own clock; 0 unless it ran on unseen */
};

struct wly_catalog {
    WLY_ARRAY(struct whylate_event *) events;
    struct wly_map event_by_hash;
    WLY_ARRAY(struct wly_stream *) streams;
    struct wly_map stream_by_key;
    WLY_ARRAY(struct wly_clock *) clocks;
    WLY_ARRAY(struct whylate_property) properties;
    struct wly_map property_by_key;
    struct wly_names texts;    /* owns the text of all the above */
    struct wly_names id_names; /* for inputs that name messages with text */
    struct wly_names warnings;
    WLY_ARRAY(struct whylate_doubt) doubts; /* those that the formats have raised */
    bool events_complete;
    bool is_frozen;      /* another thread looks at the events and streams, so none may be added */
    bool has_phases;     /* so records in a stream's own order may not be in the merge's */
    const char *problem; /* a limit that the input went past */
};

void wly_catalog_init(struct wly_catalog *catalog);
void wly_catalog_free(struct wly_catalog *catalog);

const char *wly_catalog_keep_text(struct wly_catalog *catalog, const char *text);

/* On a problem these set `problem`, and return a number that is safe to use until it is seen. */
uint32_t wly_catalog_event(struct wly_catalog *catalog, const struct whylate_event *event);
uint32_t wly_catalog_stream(struct wly_catalog *catalog, uint32_t input, uint64_t key,
                            const struct whylate_stream_info *info);

/* The id that stands for `name`: the number itself, if it is one, else one far from any counter. */
uint64_t wly_catalog_named_id(struct wly_catalog *catalog, const char *name);

void wly_catalog_set(struct wly_catalog *catalog, const char *key, const char *value);
void wly_catalog_warn(struct wly_catalog *catalog, const char *warning);

/* Forgets the counts of the pass that has ended. */
void wly_catalog_restart(struct wly_catalog *catalog);

/* The picoseconds by which a record is later than its `time_ns`: 0 unless its clock is exact. */
static inline uint64_t wly_record_extra_ps(const struct wly_catalog *catalog,
                                           const struct whylate_record *record)
{
    const struct wly_clock *clock = catalog->streams.items[record->stream]->clock;
    return clock ? wly_edge_extra_ps(&clock->scale, record->ticks) : 0;
}

/* The catalog of a reader. */
const struct wly_catalog *wly_reader_catalog(const struct whylate_reader *reader);

/* The time after which the end of a message could not have been seen, since whylate had left all
 * that it recorded; otherwise UINT64_MAX. */
uint64_t wly_reader_detached_ns(const struct whylate_reader *reader);

/* The same for one stream, whatever other processes and inputs went on to record. */
uint64_t wly_stream_detached_ns(const struct whylate_reader *reader, uint32_t stream);

/* That of the first input which has it, or NULL. */
const char *wly_property_of_any_input(const struct whylate_reader *reader, const char *key);

#endif
