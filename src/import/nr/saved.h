/* A saved slot trace in memory: its tables of events, samples and causes, and its meta file. */
#ifndef WLY_IMPORT_NR_SAVED_H
#define WLY_IMPORT_NR_SAVED_H

#include "base/map.h"
#include "base/memory.h"
#include "nr_trace/columns.h"
#include "stream/source.h"

#define WLY_NR_MAX_ROWS 50000000U
#define WLY_NR_MAX_INDEX 65535     /* of an env or a UE */
#define WLY_NR_MAX_RESETS 50000000 /* runs, or episodes */
#define WLY_NR_MAX_MS 1e11

enum wly_nr_grants {
    WLY_NR_GRANTS_UNKNOWN,
    WLY_NR_GRANTS_LUMPED,
    WLY_NR_GRANTS_BSR
};

struct wly_nr_saved {
    WLY_ARRAY(struct whylate_nr_event) events;
    WLY_ARRAY(struct whylate_nr_sample) samples;
    WLY_ARRAY(struct nr_cause_row) causes; /* only of the frames that the events have */
    bool has_causes;                       /* otherwise they must be inferred from the events */
    struct wly_map frame_rows; /* with causes: by frame and whether it ends it, to an event */
    enum wly_nr_grants grants;
    WLY_ARRAY(struct whylate_nr_pair) pairs;
    int64_t slot_ns, slots_per_step;
    int64_t offset_ns, interruption_ns; /* -1 if the meta file does not say */
    int64_t n_harq; /* at least; without a meta file, as many as the events show */
    int64_t ul_rtt_slots, rlc_retx_slots; /* -1 if the meta file does not say */
    bool knows_n_harq, is_proactive;
    bool loses_blocks; /* RLC UM */
};

enum wly_nr_part {
    WLY_NR_NO_PART,
    WLY_NR_EVENTS,
    WLY_NR_SAMPLES,
    WLY_NR_CAUSES,
    WLY_NR_META
};

/* Which of a trace's files this is, by its content. */
enum wly_nr_part wly_nr_part_of(const struct wly_glimpse *glimpse);

/* Reads the source's file and those beside it, and sets the source's properties. */
int wly_nr_saved_load(struct wly_nr_saved *saved, struct wly_source *source,
                      struct whylate_error *error);
void wly_nr_saved_free(struct wly_nr_saved *saved);

/* causes.c: reads the table of causes, for which the meta file promised `row_count` rows. If it
 * is absent, or is not that of these events, warns and leaves `has_causes` false. */
int wly_nr_read_causes(struct wly_nr_saved *saved, struct wly_source *source, const char *path,
                       int64_t row_count, struct whylate_error *error);

/* The row of the events table that has the fields of a row of causes, or NULL. */
const struct whylate_nr_event *wly_nr_event_of(const struct wly_nr_saved *saved,
                                               const struct nr_cause_row *cause);

/* rows.c: one table, as CSV or Parquet. `*rows` must be freed, also after a failure. */
int wly_nr_read_rows(struct wly_source *source, const char *path, const struct nr_columns *columns,
                     void **rows, size_t *count, struct whylate_error *error);

#endif
