/* The export of records, journeys or hops, which the three table formats share. */
#ifndef WLY_EXPORT_TABLE_EXPORT_H
#define WLY_EXPORT_TABLE_EXPORT_H

#include "export/scope.h"
#include "export/tables/file.h"
#include "export/tables/journeys.h"
#include "export/tables/records.h"

struct wly_table_export {
    struct wly_export export;
    struct wly_scope scope;
    struct wly_rows rows;
    struct wly_table_file file;
    struct wly_records_table *records; /* one of these two */
    struct wly_journeys_table *journeys;
    bool flushes_often, can_be_read_back;
};

int wly_table_export_begin(struct wly_table_export *table, enum whylate_table_format format,
                           struct whylate_reader *reader, struct whylate_error *error);
int wly_table_export_batch(void *state, const struct whylate_batch *batch,
                           struct whylate_error *error);
int wly_table_export_finish(void *state, struct whylate_error *error);
void wly_table_export_free(void *state);

/* The parts of `begin` and `finish` that touch no file, for rows that go to another sink. The first
 * comes before wly_scope_begin(), and the second before the last flush. */
int wly_table_export_choose(struct wly_table_export *table, const struct whylate_reader *reader,
                            struct whylate_error *error);
int wly_table_export_end_rows(struct wly_table_export *table, struct whylate_error *error);

/* The members of a struct wly_exporter that do not depend on the format. */
#define WLY_TABLE_EXPORTER(begin_function)                                                         \
    .flags = WLY_SCOPE_FLAGS " table all-records", .state_bytes = sizeof(struct wly_table_export), \
    .calls = {.begin = (begin_function),                                                           \
              .batch = wly_table_export_batch,                                                     \
              .finish = wly_table_export_finish,                                                   \
              .free = wly_table_export_free}

#endif
