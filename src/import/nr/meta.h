/* The meta file of a saved slot trace: a JSON object of plain values, and the traced UEs as
 * "pairs": [[0, 3], [0, 7]]. */
#ifndef WLY_IMPORT_NR_META_H
#define WLY_IMPORT_NR_META_H

#include "base/names.h"
#include "import/nr/saved.h"

/* All zero is empty. */
struct wly_nr_meta {
    struct wly_names texts;
    struct wly_map value_by_key; /* their numbers among the texts; the value's plus 1 */
};

/* Adds the pairs to `saved`. Free `meta` also after a failure. */
int wly_nr_meta_read(struct wly_nr_meta *meta, struct wly_nr_saved *saved, const char *path,
                     struct whylate_error *error);
void wly_nr_meta_free(struct wly_nr_meta *meta);

/* As it is written, without quotes; "" if it is absent or null. */
char *wly_nr_meta_text(const struct wly_nr_meta *meta, const char *key);

#endif
