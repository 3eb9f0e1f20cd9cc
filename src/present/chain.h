/* Chains and roots, in words and as JSON. */
#ifndef WLY_PRESENT_CHAIN_H
#define WLY_PRESENT_CHAIN_H

#include <stdio.h>

#include "base/json.h"
#include "present/wording.h"

/* ", in fdatasync on journal.db, from write_snapshot (store.c:214)", or nothing. It follows the
 * step's time, and begins ", 30 ms of it in" where other waits took a part of that. */
void wly_write_place(FILE *out, const struct whylate_step *step);

/* " (cmd=KEYS)", or nothing. */
void wly_write_fields(FILE *out, const struct wly_analysis *analysis,
                      const struct whylate_step *step);

/* "was blocked for 41 ms", and the place. */
void wly_write_step(FILE *out, const struct wly_analysis *analysis,
                    const struct whylate_step *step);

/* A line for each step from `first` on, and then what more is known of the root. Each begins with a
 * line break. */
void wly_write_chain(FILE *out, const struct wly_analysis *analysis,
                     const struct whylate_journey *journey, size_t first);

/* "maintenance blocked in fdatasync, from write_snapshot (store.c:214)". The caller frees it. */
char *wly_word_root(const struct wly_analysis *analysis, const struct whylate_step *root);

/* "blocked in fdatasync", for a column. The caller frees it. */
char *wly_word_step_briefly(const struct wly_analysis *analysis, const struct whylate_step *step);

/* Whether a ranking of the roots says anything. */
bool wly_roots_say_more(const struct whylate_summary *summary);

/* Why the root has no function although it might have had one, or NULL. The caller frees it. */
char *wly_word_why_no_place(const struct wly_analysis *analysis,
                            const struct whylate_journey *journey);

/* The members "chain" and "root". */
void wly_json_chain(struct wly_json *json, const struct wly_analysis *analysis,
                    const struct whylate_journey *journey);
void wly_json_step(struct wly_json *json, const char *key, const struct wly_analysis *analysis,
                   const struct whylate_step *step);

/* An object of the record's fields. */
void wly_json_fields(struct wly_json *json, const char *key, const struct wly_analysis *analysis,
                     const struct whylate_record *const *records, size_t count);

static inline const struct whylate_step *wly_root_of(const struct whylate_journey *journey)
{
    return journey->chain_count ? &journey->chain[journey->chain_count - 1] : NULL;
}

#endif
