/* Sorts the lines of a LatSeq log into queues: the lines that reach a point with the same ids, and
 * those that take them on from there. An id that wraps and comes again opens a new queue. */
#ifndef WLY_IMPORT_LATSEQ_QUEUES_H
#define WLY_IMPORT_LATSEQ_QUEUES_H

#include "import/latseq/log.h"

/* Frame numbers wrap after 10.24 s, so ids that agree across half of that say little. */
#define WLY_LATSEQ_HALF_WRAP_NS 5120000000U

struct wly_latseq_queue {
    bool by_frame;    /* the shared ids hold a frame number, which many packets can have */
    bool by_packet;   /* they hold a packet's number, so one line takes on one packet */
    bool reassembles; /* RLC units go in and packets come out */
    bool gathers;     /* NR's segments of one packet go in */
    bool has_takers;
    bool is_closed;  /* no later line can take from it */
    bool is_latest;  /* its lane's newest, or the one served last */
    uint32_t lane;   /* the queues of one point and bearer follow each other in a lane */
    uint32_t newest; /* the last line that joined it */
    uint32_t size;   /* how many lines ever do */
};

struct wly_latseq_offer {
    uint32_t line, queue;
};

struct wly_latseq_taker {
    uint32_t queue; /* WLY_LATSEQ_NONE if no earlier line has its ids */
    /* How many of the lines waiting now will be needed, by this line and by later ones, if each
     * takes one. More than that were merged into one unit, or went nowhere. */
    uint32_t demand;
};

struct wly_latseq_queues {
    WLY_ARRAY(struct wly_latseq_queue) queues;
    WLY_ARRAY(struct wly_latseq_offer) offers; /* in the order of the lines */
    struct wly_latseq_taker *takers;           /* one for each line */
    uint32_t lane_count;
};

int wly_latseq_queues_build(struct wly_latseq_queues *queues, const struct wly_latseq_log *log,
                            struct whylate_error *error);
void wly_latseq_queues_free(struct wly_latseq_queues *queues);

/* Whether a line carries a further part of a downlink packet, by its offset. */
static inline bool wly_latseq_continues(const struct wly_latseq_log *log, uint32_t line)
{
    const struct wly_latseq_shape *shape = wly_latseq_shape_of(log, line);
    return shape->kind == 'D' && wly_latseq_value(log, line, shape->rso) > 0;
}

#endif
