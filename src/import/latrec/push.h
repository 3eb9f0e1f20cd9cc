/* Turning latrec's stamps, and what the join makes of them, into records of the event stream. */
#ifndef WLY_IMPORT_LATREC_PUSH_H
#define WLY_IMPORT_LATREC_PUSH_H

#include "base/map.h"
#include "import/latrec/input.h"
#include "stream/source.h"

enum wly_latrec_space {
    WLY_SPACE_NOTE,    /* no part of a journey */
    WLY_SPACE_SOURCE,  /* a source's counter: the roots */
    WLY_SPACE_PDU,     /* a process's counter of PDUs, sent and received */
    WLY_SPACE_WORK,    /* a message in the hands of a worker thread */
    WLY_SPACE_CONTROL, /* an installed control, by message id */
    WLY_SPACE_LEG      /* plus the leg's number */
};

/* One branch of a journey, at its latest stamp. */
struct wly_latrec_branch {
    uint64_t id;
    uint64_t time_ns;
    uint32_t generation; /* unique in the input; 0 for no branch */
    uint32_t ring;
    uint8_t space;
};

/* The parts of E3Controller's first two hops, whose borders lie in its payloads. */
enum wly_latrec_sub_hop {
    WLY_SUB_HOP_NONE,
    WLY_SUB_HOP_DISPATCH,
    WLY_SUB_HOP_CONVERT,
    WLY_SUB_HOP_TRANSIT,
    WLY_SUB_HOP_QUEUE
};

struct wly_latrec_pusher {
    struct wly_source *source;
    const struct wly_latrec_input *input;
    WLY_ARRAY(uint32_t) streams; /* by ring */
    struct wly_map events;
    uint64_t promised_ns;
};

static inline bool wly_latrec_gives_up(const struct wly_latrec_record *record)
{
    return record->stage == LATREC_DROP || record->stage == LATREC_SKIPPED ||
           (record->stage == LATREC_ADMITTED && record->aux2 != LATREC_OUT_PROCESSED);
}

/* Declares the rings that are new as streams, and brings the others up to date. */
void wly_latrec_declare_streams(struct wly_latrec_pusher *pusher);

/* `ends` is the sub-hop that the stamp ends, if any. */
void wly_latrec_push_stamp(struct wly_latrec_pusher *pusher, const struct wly_latrec_record *record,
                           const struct wly_latrec_branch *branch, enum wly_latrec_sub_hop ends);

void wly_latrec_push_sub_hop(struct wly_latrec_pusher *pusher,
                             const struct wly_latrec_branch *branch,
                             enum wly_latrec_sub_hop sub_hop, uint64_t end_ns);

/* The link is dated at the parent's stamp, so that the critical path leaves the parent there. */
void wly_latrec_push_link(struct wly_latrec_pusher *pusher, const struct wly_latrec_branch *parent,
                          const struct wly_latrec_branch *child, uint32_t flags);

/* For a broadcast ack that was another dApp's, which libe3 passes over without a stamp. */
void wly_latrec_push_foreign_ack(struct wly_latrec_pusher *pusher,
                                 const struct wly_latrec_branch *branch);

/* A capture's record that is not one of latrec's stamps goes on as it is. */
void wly_latrec_push_other(struct wly_latrec_pusher *pusher, uint32_t ring,
                           const struct whylate_record *record);

void wly_latrec_promise(struct wly_latrec_pusher *pusher, uint64_t time_ns);
void wly_latrec_pusher_free(struct wly_latrec_pusher *pusher);

#endif
