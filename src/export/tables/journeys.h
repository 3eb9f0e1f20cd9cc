/* The tables of journeys and of their hops. They know no file format.
 *
 * Rows come in the order in which journeys are added. The column `journey` counts them from 0, and
 * joins the two tables, as ids may repeat.
 */
#ifndef WLY_EXPORT_TABLES_JOURNEYS_H
#define WLY_EXPORT_TABLES_JOURNEYS_H

#include <whylate/explain.h>

#include "export/tables/columns.h"

struct wly_journeys_table;

/* `rows` has no columns yet. With `of_hops`, each hop is a row. */
struct wly_journeys_table *
wly_journeys_table_new(struct wly_rows *rows, const struct whylate_reader *reader, bool of_hops);

int wly_journeys_table_add(struct wly_journeys_table *table,
                           const struct whylate_explainer *explainer,
                           const struct whylate_journey *journey, struct whylate_error *error);

/* Before the last flush: gives even an empty table its columns. */
void wly_journeys_table_end(struct wly_journeys_table *table,
                            const struct whylate_explainer *explainer);

void wly_journeys_table_free(struct wly_journeys_table *table); /* NULL is fine */

#endif
