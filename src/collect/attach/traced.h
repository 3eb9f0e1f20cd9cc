/* The processes and threads that hit probes, and the streams of records that are written for them.
 */
#ifndef WLY_COLLECT_ATTACH_TRACED_H
#define WLY_COLLECT_ATTACH_TRACED_H

#include "collect/attach/allowance.h"
#include "collect/attach/stand_in.h"
#include "format/columns.h"

enum wly_moment {
    WLY_AT_ENTRY, /* or at a USDT probe */
    WLY_AT_RETURN,
    WLY_AT_THROW,
    WLY_AT_TAIL_CALL,
    WLY_NEVER_RETURNED,
    WLY_MOMENTS
};

struct wly_traced_thread {
    uint32_t tid;
    char name[16];
    struct wly_encoder *stream; /* NULL until it has a record */
    struct wly_map events;      /* the one whose hits count, by set and CPU */
    struct wly_sighting call;   /* the entry of the innermost that it is in, or zero */
    struct wly_hit_account account;
    struct {
        uint32_t wanted; /* plus 1 */
        uint64_t object;
    } deleting;         /* the destructor that it is in, until that calls its plain form */
    uint64_t throws[4]; /* the stack pointers of those under way, the latest first */
};

struct wly_traced_process {
    uint32_t pid;
    uint64_t gone_ns;       /* when it was seen to have ended, or 0 */
    uint64_t left_ns;       /* when the kernel reported the end of its first thread, or 0 */
    struct wly_map threads; /* by tid */
    struct wly_map slots;   /* see calls.c */
    struct wly_map callers; /* that the placer has been told of */

    struct wly_stand_in *stand_in; /* NULL until it has a record */
    char id_space[32];
    int events[WLY_MAX_WANTED][WLY_MOMENTS]; /* plus 1 */
    WLY_ARRAY(struct wly_encoder *) idle_streams;
    uint32_t stream_count;
};

struct wly_traced {
    const struct wly_wanteds *wanteds;
    struct wly_feeding *feeding;
    struct wly_map processes; /* by pid */
    size_t stand_in_count, stand_ins_made;
    uint64_t buffer_bytes, sufficient_bytes;
    uint64_t unreported_loss;
    size_t notes_written;
};

struct wly_traced_process *wly_traced_process_of(struct wly_traced *traced, uint32_t pid);
struct wly_traced_thread *wly_traced_thread_of(struct wly_traced_process *process, uint32_t tid);

/* An entry becomes the thread's `call`. */
void wly_traced_write(struct wly_traced *traced, struct wly_traced_process *process,
                      struct wly_traced_thread *thread, uint32_t wanted, enum wly_moment moment,
                      uint64_t time_ns, uint64_t id);

/* Puts the thread back into an enclosing call, so that a stall there is looked at. */
void wly_traced_resume(struct wly_traced *traced, struct wly_traced_thread *thread,
                       struct wly_sighting call);

/* Leaves a gap in the ordinals of some stream, now or with the next record. */
void wly_traced_lose(struct wly_traced *traced, uint64_t records);

void wly_traced_end_thread(struct wly_traced_process *process, uint32_t tid);

/* Its slots must have been emptied. */
void wly_traced_end_process(struct wly_traced *traced, struct wly_traced_process *process,
                            const struct wly_notes *notes, bool has_ended);

void wly_traced_flush(struct wly_traced *traced, const struct wly_notes *notes,
                      uint64_t written_ns);

#endif
