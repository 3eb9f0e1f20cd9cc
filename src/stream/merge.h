/* The time merge: takes runs of records, and gives all of them back in order. */
#ifndef WLY_STREAM_MERGE_H
#define WLY_STREAM_MERGE_H

#include "stream/catalog.h"

/* Records, and the words that their values point into. */
struct wly_run {
    WLY_ARRAY(struct whylate_record) records;
    WLY_ARRAY(uint64_t) words;
    bool is_sorted; /* its maker knows that; otherwise the merge checks */
};

struct wly_merge_cursor {
    uint64_t time_ns; /* of `next`, kept here so that most comparisons stay within the heap */
    const struct whylate_record *next, *end;
    struct wly_run *run;
};

struct wly_merge {
    const struct wly_catalog *catalog;
    WLY_ARRAY(struct wly_merge_cursor) heap;
    WLY_ARRAY(struct wly_run *) spent; /* the last batch may still point into these */
    WLY_ARRAY(struct wly_run *) spare;
    uint64_t given_ns; /* the latest time given out */
    size_t held_records;
};

/* An empty run, which wly_merge_add() takes back. */
struct wly_run *wly_merge_new_run(struct wly_merge *merge);
void wly_merge_add(struct wly_merge *merge, struct wly_run *run);

/* Copies out up to `capacity` records from before `frontier_ns`; with UINT64_MAX, any. Their values
 * stay valid until the next call. */
size_t wly_merge_take(struct wly_merge *merge, uint64_t frontier_ns, struct whylate_record *out,
                      size_t capacity);

/* Drops everything that it holds. It can be used again. */
void wly_merge_clear(struct wly_merge *merge);

#endif
