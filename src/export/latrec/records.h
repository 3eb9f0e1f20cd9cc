/* latrec's records.csv. It is half of a conversion's work, so each batch is spelled and written on
 * a second thread while the caller groups it into rows and reads the next. */
#ifndef WLY_EXPORT_LATREC_RECORDS_H
#define WLY_EXPORT_LATREC_RECORDS_H

#include "base/output.h"
#include "import/latrec/input.h"

#define WLY_LATREC_BATCH_RECORDS 32768U

struct wly_latrec_records_table;

struct wly_latrec_records_table *wly_latrec_records_new(void);

/* Rings are added in the order of their numbers. */
void wly_latrec_records_add_ring(struct wly_latrec_records_table *table, const char *name);

/* Room for the next batch. The caller may go on reading it until it asks for another. */
struct wly_latrec_record *wly_latrec_records_batch(struct wly_latrec_records_table *table);

/* Begins to write that batch. Fails if writing an earlier one did. */
int wly_latrec_records_write(struct wly_latrec_records_table *table, size_t count,
                             struct wly_output *output, struct whylate_error *error);

/* Returns once the output is no longer in use. */
void wly_latrec_records_wait(struct wly_latrec_records_table *table);

/* `table` may be NULL. */
void wly_latrec_records_free(struct wly_latrec_records_table *table);

#endif
