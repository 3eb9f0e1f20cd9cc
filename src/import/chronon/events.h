/* What the rows of Chronon's logs mean: the same stages and causes as whylate's own simulator
 * records, which the logs leave to be worked out from their cycles. */
#ifndef WLY_IMPORT_CHRONON_EVENTS_H
#define WLY_IMPORT_CHRONON_EVENTS_H

#include "base/names.h"
#include "stream/source.h"

struct wly_chronon_row {
    uint64_t cycle, unit, phase, transaction, fifo, value, ordinal;
    const char *event;
};

struct wly_chronon_fifo {
    uint64_t read_cycle, read_transaction; /* of its last read */
};

/* Start with all zero but `source`. */
struct wly_chronon_events {
    struct wly_source *source;
    bool has_several_fifos; /* then a FIFO's number goes into the names of its stages */
    struct wly_names names;
    struct wly_map event_by_meaning;
    struct wly_map waiting_since; /* by transaction and FIFO: the cycle of its last stage, plus 1 */
    struct wly_map fifo_by_id;
    WLY_ARRAY(struct wly_chronon_fifo) fifos;
};

/* Fills in the record's event and id, and pushes it. A unit's rows must come in their order. */
void wly_chronon_push_row(struct wly_chronon_events *events, const struct wly_chronon_row *row,
                          struct whylate_record record);

/* Leaves it ready for another pass. */
void wly_chronon_events_clear(struct wly_chronon_events *events);

#endif
