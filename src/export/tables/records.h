/* The table of records: a row for each, and a column for each field. It knows no file format.
 *
 * Columns are added as the first record that needs them comes, so their order depends on the
 * records alone, and is the same live and afterwards.
 */
#ifndef WLY_EXPORT_TABLES_RECORDS_H
#define WLY_EXPORT_TABLES_RECORDS_H

#include "export/tables/columns.h"

struct wly_records_table;

/* `rows` has no columns yet. Gaps, context switches and derived records get rows only with
 * `all_records`. */
struct wly_records_table *
wly_records_table_new(struct wly_rows *rows, const struct whylate_reader *reader, bool all_records);

int wly_records_table_add(struct wly_records_table *table, const struct whylate_record *record,
                          struct whylate_error *error);

/* For callers that need every column before the first row: reads the input, then rewinds it. */
int wly_records_table_survey(struct wly_records_table *table, struct whylate_reader *reader,
                             struct whylate_error *error);

bool wly_records_table_lacks_derived(const struct wly_records_table *table);

/* Before the last flush: gives even an empty table its columns. */
void wly_records_table_end(struct wly_records_table *table);

void wly_records_table_free(struct wly_records_table *table); /* NULL is fine */

#endif
