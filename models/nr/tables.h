/* The slot trace's tables in the making. */
#ifndef WHYLATE_NR_TABLES_INTERNAL_H
#define WHYLATE_NR_TABLES_INTERNAL_H

#include "nr_trace/columns.h"

#include "base/memory.h"

/* An event's row, with what orders it and joins it to frames. */
struct nr_event_row {
    struct whylate_nr_event row;
    uint64_t block; /* of a transmission */
    size_t read_order;
};

/* The explainer found that this block carried bytes of this frame. */
struct nr_carriage {
    uint64_t frame, block;
};

struct nr_tables {
    struct whylate_nr_tables view; /* first, so that its address is the whole's */
    WLY_ARRAY(struct nr_event_row) rows;
    WLY_ARRAY(struct nr_carriage) carriages;
    WLY_ARRAY(struct whylate_nr_pair) pairs;
    WLY_ARRAY(struct whylate_nr_event) events;
    WLY_ARRAY(struct whylate_nr_sample) samples;
    WLY_ARRAY(struct whylate_nr_frame) frames;
    WLY_ARRAY(size_t) frame_blocks;
    WLY_ARRAY(struct whylate_nr_summary) summaries;
    char *harq_fail;
};

int wly_nr_compare_pairs(const void *left, const void *right);

/* In this order, once `rows`, `samples` and `pairs` are sorted. */
void wly_nr_join_frames(struct nr_tables *tables);
void wly_nr_summarise(struct nr_tables *tables);

#endif
