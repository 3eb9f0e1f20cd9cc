/* Records as the rows of Chronon's logs, which its per-domain and merged forms share. */
#ifndef WLY_EXPORT_CHRONON_ROWS_H
#define WLY_EXPORT_CHRONON_ROWS_H

#include "base/bytes.h"
#include "export/exporter.h"

/* Chronon's own events come first among the names, with the codes from 1. */
#define WLY_CHRONON_FIFO_EVENTS 7
#define WLY_CHRONON_USER_CODE 256

struct wly_chronon_event {
    const char *name; /* NULL until its first record */
    size_t name_length;
    unsigned phase;
    int fifo_field, value_field; /* or -1 */
};

struct wly_chronon_rows {
    const struct wly_export *export;
    const struct whylate_reader *reader;
    struct wly_names names;
    WLY_ARRAY(struct wly_chronon_event) events;
    uint64_t count, left_out;
};

void wly_chronon_rows_init(struct wly_chronon_rows *rows, const struct wly_export *export,
                           const struct whylate_reader *reader);

/* NULL for a record that gets no row: a gap, or one that is not on an exact clock. The pointer is
 * valid until the next call. */
const struct wly_chronon_event *wly_chronon_event_of(struct wly_chronon_rows *rows,
                                                     const struct whylate_record *record);

/* Adds the columns from `event` to `ordinal`, and the line's end. */
void wly_chronon_end_row(struct wly_bytes *line, const struct wly_chronon_event *event,
                         const struct whylate_record *record);

/* Adds `name` with "?" for each character that would break a row. */
void wly_chronon_add_name(struct wly_bytes *line, const char *name);

/* Fails if the input had records, but none on an exact clock. */
int wly_chronon_rows_finish(const struct wly_chronon_rows *rows, struct whylate_error *error);

void wly_chronon_rows_free(struct wly_chronon_rows *rows);

#endif
