/* The slot trace's tables in the making. */
#ifndef WHYLATE_NR_TABLES_INTERNAL_H
#define WHYLATE_NR_TABLES_INTERNAL_H

#include "nr_trace/columns.h"

#include "base/memory.h"

/* A row, and its place in the input, which keeps the mini-slots of a slot in order. */
struct nr_event_row {
    struct whylate_nr_event row;
    size_t read_order;
};

struct nr_sample_row {
    struct whylate_nr_sample row;
    size_t read_order;
};

/* The bytes that a frame held when the first of them were sent. */
struct nr_holding {
    int64_t frame, lo, hi;
};

struct nr_tables {
    struct whylate_nr_tables view; /* first, so that its address is the whole's */
    WLY_ARRAY(struct nr_event_row) rows;
    WLY_ARRAY(struct nr_sample_row) sample_rows;
    WLY_ARRAY(struct nr_holding) holdings;
    WLY_ARRAY(struct whylate_nr_span) spans;
    WLY_ARRAY(struct nr_cause_row) causes; /* in the order of the input */
    WLY_ARRAY(struct whylate_nr_pair) pairs;
    WLY_ARRAY(struct whylate_nr_event) events;
    WLY_ARRAY(struct whylate_nr_sample) samples;
    WLY_ARRAY(struct whylate_nr_frame) frames;
    WLY_ARRAY(size_t) frame_blocks;
    WLY_ARRAY(struct whylate_nr_summary) summaries;
    char *harq_fail;
    bool has_causes; /* as the model told them, not as tables suggested */
};

int wly_nr_compare_pairs(const void *left, const void *right);

/* In this order, once `events`, `samples` and `pairs` are sorted. */
void wly_nr_join_frames(struct nr_tables *tables);
void wly_nr_summarise(struct nr_tables *tables);

#endif
