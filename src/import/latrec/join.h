/* The end-to-end join: from latrec's stamps, each keyed by some counter of its own process, to
 * journeys whose id is the source's seq.
 *
 *     source ──► sent PDU ──► received PDU ──► sent control ──► received control ──► on air
 *        (origin_seq)   (message id)    (origin_seq)      (message id)       └──► ack ──► ...
 *
 * Every box is a branch with a generation of its own, and every arrow is a derived link.
 * join.c holds the source's side and the frame, pdus.c the library's stages, and handlers.c what
 * applications stamp on a received message.
 */
#ifndef WLY_IMPORT_LATREC_JOIN_H
#define WLY_IMPORT_LATREC_JOIN_H

#include "import/latrec/recent.h"
#include "import/latrec/wire.h"

/* What one ring's thread is working on. A generation of 0 is nothing. */
struct wly_latrec_thread {
    uint32_t process;
    bool is_known, is_controller, dequeues_controls, is_doubtful;
    uint64_t controller_ns; /* its last stamp of a source's stage */

    struct wly_latrec_message source;
    struct wly_latrec_message work; /* a message that another thread received */

    struct wly_latrec_message received;
    struct wly_latrec_record held_recv; /* until its type is known; stage 0 if none */
    uint64_t handler_key;               /* the seq of the handler's last stamp on it */
    uint8_t received_type;
    bool in_handler, awaits_ack;

    struct wly_latrec_branch emitted; /* until it is enqueued */
    struct wly_latrec_transfer sending;
};

#define WLY_LATREC_KEPT_INSTALLS 64

struct wly_latrec_install {
    uint32_t process;
    struct wly_latrec_branch branch;
};

struct wly_latrec_join {
    struct wly_latrec_pusher pusher;
    struct wly_latrec_wire *wire;
    WLY_ARRAY(struct wly_latrec_thread) threads;
    struct wly_latrec_recent recent;
    struct wly_map queued; /* (seq, process): generation << 8 | space, from ENQUEUE to DEQUEUE */
    struct wly_latrec_install installs[WLY_LATREC_KEPT_INSTALLS]; /* not on air yet, newest first */
    uint32_t last_generation;
    bool has_ack_stamps;
    uint64_t clamped, stale_origins, unknown_stages;
};

void wly_latrec_join_init(struct wly_latrec_join *join, struct wly_source *source,
                          const struct wly_latrec_input *input);
void wly_latrec_join_stamp(struct wly_latrec_join *join, const struct wly_latrec_record *record);

/* Stops waiting for what would follow stamps from before `until_ns`; UINT64_MAX ends the input.
 * Returns the time of the earliest stamp that still waits. */
uint64_t wly_latrec_join_settle(struct wly_latrec_join *join, uint64_t until_ns);

/* The time at which the earliest unfinished send was framed, or UINT64_MAX. */
uint64_t wly_latrec_join_sending_since(const struct wly_latrec_join *join);

void wly_latrec_join_free(struct wly_latrec_join *join);

/* The rest is shared by the three files. */

struct wly_latrec_message wly_latrec_new_message(struct wly_latrec_join *join, uint8_t space,
                                                 const struct wly_latrec_record *record);
void wly_latrec_stamp_message(struct wly_latrec_join *join, const struct wly_latrec_record *record,
                              struct wly_latrec_message *message);
void wly_latrec_stamp_note(struct wly_latrec_join *join, const struct wly_latrec_record *record);

/* The source that some process keeps under `kind`, as it is now. */
struct wly_latrec_message *wly_latrec_recall_source(const struct wly_latrec_join *join,
                                                    enum wly_latrec_key kind, uint64_t key);

void wly_latrec_stamp_leg(struct wly_latrec_join *join, struct wly_latrec_thread *thread,
                          const struct wly_latrec_record *record, uint8_t first_stage);
void wly_latrec_stamp_pdu(struct wly_latrec_join *join, struct wly_latrec_thread *thread,
                          const struct wly_latrec_record *record);
void wly_latrec_stamp_handler(struct wly_latrec_join *join, struct wly_latrec_thread *thread,
                              const struct wly_latrec_record *record);

/* Pushes a RECV that was held for its type. `decoded` is its DECODE_E3AP_DONE, or NULL. */
void wly_latrec_release_recv(struct wly_latrec_join *join, struct wly_latrec_thread *thread,
                             const struct wly_latrec_record *decoded);

/* The thread has gone on from the PDU that it received last. */
void wly_latrec_leave_received(struct wly_latrec_join *join, struct wly_latrec_thread *thread);

static inline bool wly_latrec_is(const struct wly_latrec_branch *branch, uint64_t id)
{
    return branch->generation != 0 && branch->id == id;
}

static inline bool wly_latrec_is_open(const struct wly_latrec_message *message)
{
    return message->branch.generation != 0 && !message->is_closed;
}

#endif
