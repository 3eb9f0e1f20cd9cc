/* Chronon's clock-manifest.json: the clock domains and the units in them. */
#ifndef WLY_IMPORT_CHRONON_MANIFEST_H
#define WLY_IMPORT_CHRONON_MANIFEST_H

#include "base/map.h"
#include "base/memory.h"
#include "format/exact_clock.h"
#include "stream/source.h"

#define WLY_CHRONON_MANIFEST "clock-manifest.json"
#define WLY_CHRONON_MAX_DOMAINS 512 /* their logs are open together */

struct wly_chronon_domain {
    struct whylate_exact_clock clock;
    struct wly_edge_scale scale;
};

struct wly_chronon_unit {
    uint32_t domain; /* an index */
    uint32_t stream;
};

struct wly_chronon_manifest {
    WLY_ARRAY(struct wly_chronon_domain) domains;
    WLY_ARRAY(struct wly_chronon_unit) units;
    struct wly_map unit_by_id; /* the index plus one */
};

/* Also declares a stream for each unit. Free the manifest even if this fails. */
int wly_chronon_manifest_read(struct wly_chronon_manifest *manifest, struct wly_source *source,
                              struct whylate_error *error);
void wly_chronon_manifest_free(struct wly_chronon_manifest *manifest);

/* The counts of clock-stats.json. False if it is missing or damaged, as after a crash. */
bool wly_chronon_read_stats(struct wly_source *source, uint64_t *kept, uint64_t *dropped);

#endif
