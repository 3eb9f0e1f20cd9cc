/* The joins of a window's lines, and what is learnt from them. */
#ifndef WLY_IMPORT_LATSEQ_EDGES_H
#define WLY_IMPORT_LATSEQ_EDGES_H

#include "import/latseq/queues.h"

struct wly_latseq_edge {
    uint32_t before, after;
    uint32_t earlier; /* the edge before it that relied on the same order, plus one */
    bool is_doubtful;
};

/* These take the edges in the order of their later lines. */
void wly_latseq_doubt_short_packets(struct wly_latseq_log *log, const struct wly_latseq_edge *edges,
                                    size_t edge_count);
void wly_latseq_find_ways(struct wly_latseq_log *log, const struct wly_latseq_edge *edges,
                          size_t count);

/* Sets each line's `is_open`. */
void wly_latseq_find_open(struct wly_latseq_log *log, const struct wly_latseq_queues *queues,
                          const struct wly_latseq_edge *edges, size_t edge_count);

#endif
