/* Sorts any number of items by a key, such as their time, in a few megabytes, for formats that come
 * in any order.
 *
 * An item is a few words. Those of one key keep the order in which they were added. What does not
 * fit goes, in sorted runs, to a file without a name in TMPDIR.
 */
#ifndef WLY_IMPORT_SPOOL_H
#define WLY_IMPORT_SPOOL_H

#include "stream/source.h"

struct wly_spool;

struct wly_spool_item {
    uint64_t key;
    uint64_t *words; /* they last until the next item is asked for */
    size_t word_count;
};

struct wly_spool *wly_spool_new(struct wly_source *source);
void wly_spool_free(struct wly_spool *spool); /* NULL is fine */

/* A failure to write is reported by wly_spool_rewind(). */
void wly_spool_add(struct wly_spool *spool, uint64_t key, const uint64_t *words, size_t count);

/* Ends the adding, and goes to the first item. */
int wly_spool_rewind(struct wly_spool *spool, struct whylate_error *error);

/* Returns 1, 0 at the end, or -1. */
int wly_spool_next(struct wly_spool *spool, struct wly_spool_item *item,
                   struct whylate_error *error);

/* Whether there is a next item, and it has this key. */
bool wly_spool_is_at(const struct wly_spool *spool, uint64_t key);

/* A format may spool all its records in `open`, in place of pushing them. */
void wly_spool_add_record(struct wly_spool *spool, const struct whylate_record *record);

/* What that `open` returns: the spool, or NULL after freeing it if `status` is negative. */
void *wly_spool_finish_records(struct wly_spool *spool, int status, struct whylate_error *error);

/* Its `read`, `rewind` and `close`. */
int wly_spool_read_records(void *state, struct whylate_error *error);
int wly_spool_rewind_records(void *state, struct whylate_error *error);
void wly_spool_close_records(void *state);

#endif
