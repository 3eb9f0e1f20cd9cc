/* A directory as Chronon writes it: a log for each domain, a manifest and statistics. */
#ifndef WLY_EXPORT_CHRONON_DIRECTORY_H
#define WLY_EXPORT_CHRONON_DIRECTORY_H

#include "export/chronon/rows.h"
#include "export/perfetto/scene.h"

struct wly_chronon_log {
    const struct whylate_exact_clock *clock;
    struct wly_output *output;
    struct wly_bytes pending;
};

struct wly_chronon_place {
    uint32_t unit_id; /* from 1, in the order of first records; 0 until then */
    uint32_t log;
};

struct wly_chronon_directory {
    struct wly_export export;
    struct wly_chronon_rows rows;
    bool is_live;
    char *run_id;
    WLY_ARRAY(struct wly_chronon_log) logs;
    WLY_ARRAY(struct wly_chronon_place) places; /* by stream */
    WLY_ARRAY(uint32_t) unit_streams;           /* by unit id - 1 */
    size_t published;                           /* units and names in the live manifest */
    struct wly_output *trace_output;            /* NULL without --timeline */
    struct wly_scene scene;
    uint64_t lost; /* in the gaps that it was given */
    uint64_t begun_at_ns, first_output_ns;
};

void wly_chronon_write_manifest(const struct wly_chronon_directory *directory, FILE *file);
void wly_chronon_write_stats(const struct wly_chronon_directory *directory, FILE *file);

#endif
