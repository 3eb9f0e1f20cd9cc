/* From a tally to the public summary's counts, distributions and shares of the tail. */
#ifndef WLY_ANALYSIS_SUMMARY_H
#define WLY_ANALYSIS_SUMMARY_H

#include "analysis/tally.h"

/* A hop of all kinds together. Its number never changes. */
struct wly_merged_hop {
    uint32_t from, to, occurrence;
};

/* The summary, and the memory that it points to. All zero is empty. */
struct wly_summary {
    struct whylate_summary public;
    WLY_ARRAY(struct wly_merged_hop) merged;
    struct wly_map merged_by_key;
    WLY_ARRAY(void *) blocks;
    WLY_ARRAY(struct whylate_histogram *) histograms;
};

/* The hop's index in the summary's hops, from the next wly_summarise() on. */
uint32_t wly_summary_hop_number(struct wly_summary *summary, uint32_t from, uint32_t to,
                                uint32_t occurrence);

/* Replaces what the last call made. `baseline` may be `shown` itself. */
void wly_summarise(struct wly_summary *summary, const struct wly_tally *shown,
                   const struct wly_tally *baseline);

/* It borrows the histogram. */
struct whylate_distribution wly_distribution_of(const struct whylate_histogram *histogram);

/* Zeroed memory that lasts until then. */
void *wly_summary_block(struct wly_summary *summary, size_t count, size_t item_bytes);

void wly_summary_free(struct wly_summary *summary);

#endif
