/* The reader's side of a source. Formats see only read/source.h, unless they make whole runs. */
#ifndef WLY_STREAM_INPUT_H
#define WLY_STREAM_INPUT_H

#include "stream/hosts/line.h"
#include "stream/merge.h"
#include "stream/source.h"

/* From an input's times to the first input's. All zero changes nothing. */
struct wly_correction {
    struct wly_line line;
    uint64_t uncertainty_ns;
    bool is_skewed;
};

struct wly_source {
    const char *path;
    uint32_t number;
    const struct whylate_reader *reader;
    const struct whylate_read_options *options;
    struct wly_catalog *catalog;
    struct wly_merge *merge;
    const struct wly_format *format;
    void *state;
    struct wly_run *pushed; /* not yet in the merge; its values are still offsets */
    uint64_t pushed_earliest_ns;
    uint64_t latest_ns;
    uint64_t promise_ns; /* like the two above, on the input's own clock */
    struct wly_correction correction;
    const char *ready_rules_name, *ready_rules;
    struct wly_rules *rules; /* the reader's, or NULL */
    double progress;
    bool ended;
    bool events_complete, streams_complete;
};

/* An input's time on the first input's clock. UINT64_MAX stays, as it means never. */
uint64_t wly_source_correct(const struct wly_source *source, uint64_t time_ns);

/* What the source set with wly_source_set(), or NULL. */
const char *wly_source_property(const struct wly_source *source, const char *key);

/* Hands the pushed records to the merge, if any of them is before the promise. */
void wly_source_release_pushed(struct wly_source *source);

/* Hands over a run whose records are complete, ordinals included, and counted in their streams. */
void wly_source_add_run(struct wly_source *source, struct wly_run *run);

/* The format that recognises `path` best, or NULL. */
const struct wly_format *wly_recognise(const char *path, struct whylate_error *error);

#endif
