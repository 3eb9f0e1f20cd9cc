/* The one picture of a finding, which the terminal prints and the waterfall draws: a journey's hops
 * in rows, and beneath the slow one a lane for each step of its chain, all on one time axis. */
#ifndef WLY_PRESENT_ROWS_H
#define WLY_PRESENT_ROWS_H

#include "present/lanes.h"

#define WLY_NO_ROW SIZE_MAX

enum wly_row_kind {
    WLY_ROW_HOP,   /* or the hops of one passage through a FIFO */
    WLY_ROW_TURNS, /* every turn of the loop that the verdict blames */
    WLY_ROW_FOLD   /* neighbours that matter little */
};

struct wly_journey_row {
    enum wly_row_kind kind;
    char *name;
    size_t hop_count;
    /* From its first hop's start to its last one's end, with the sums of their times, and the
     * causes of the one that has the longest cause. Turns have the typical time of one. */
    struct whylate_hop sum;
};

struct wly_row_options {
    size_t limit;     /* so many hops, the longest, have a row of their own; SIZE_MAX: also turns */
    bool is_brief;    /* of those only the ones that matter, and a passage through a FIFO is one */
    size_t name_room; /* in characters */
};

struct wly_journey_rows {
    WLY_ARRAY(struct wly_journey_row) all;
    size_t *row_of_hop; /* WLY_NO_ROW for a hand-over between links that took no time */
    size_t blamed;      /* the verdict's row, or WLY_NO_ROW */
    struct wly_chain_lanes lanes;
    size_t rows_before_lanes;
    double low, high; /* of the axis, in spans from the journey's start */
    char *note;       /* on shortened names, or NULL */
};

struct wly_journey_rows wly_journey_rows_of(const struct wly_analysis *analysis,
                                            const struct whylate_journey *journey,
                                            struct wly_row_options options);
void wly_journey_rows_free(struct wly_journey_rows *rows);

/* Whether the verdict is of all turns of a loop, not of one hop. */
static inline bool wly_blames_turns(const struct whylate_verdict *verdict)
{
    return verdict->hop && !verdict->other_branch && verdict->excess_ns > verdict->hop->ns;
}

/* The one that took most of it, or NULL if that is unknown. */
const struct whylate_cause_time *wly_main_cause(const struct whylate_hop *hop);

#endif
