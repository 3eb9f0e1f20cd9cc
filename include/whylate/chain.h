/* Who waited for whom, from a late message on. <whylate/explain.h> gives these; docs/causes.md has
 * the rules. What is not known is NULL, or 0. */
#ifndef WHYLATE_CHAIN_H
#define WHYLATE_CHAIN_H

#include <whylate/read.h>

/* Why the step before waited for this one. */
enum whylate_tie {
    WHYLATE_TIE_NONE,     /* it is the late message's own */
    WHYLATE_TIE_AHEAD,    /* it is the work that was ahead in the queue */
    WHYLATE_TIE_BENEATH,  /* it is the thread's state during a cause that was declared */
    WHYLATE_TIE_HOLDER,   /* its thread held the lock */
    WHYLATE_TIE_SENDER,   /* its thread had not yet handed the message over */
    WHYLATE_TIE_WAKER,    /* its thread ended the wait */
    WHYLATE_TIE_RECEIVER, /* its unit did not take from the link */
    WHYLATE_TIE_TIMING /* it is downstream and stood still until just before, so it is inferred */
};

/* Why a chain goes no further. */
enum whylate_ending {
    WHYLATE_ENDS_AT_EDGE, /* of what was recorded */
    WHYLATE_ENDS_AT_WORK,
    WHYLATE_ENDS_AT_SLEEP,
    WHYLATE_ENDS_AT_IO,
    WHYLATE_ENDS_AT_DEADLOCK /* it waits for a link that the chain has passed */
};

/* A task's part of a wait for a CPU, or a function's part of the time that was sampled. */
struct whylate_share {
    const char *name;
    int64_t pid; /* of a task */
    double share;
};

struct whylate_step {
    const char *role; /* the thread's or the unit's; for a thread that never stamps, its name */
    uint32_t cause;
    uint64_t ns; /* of that cause */
    const char *function, *file;
    uint32_t line;
    const char *call;
    const char *on; /* the lock, file, socket or port; or else the activity */
    bool has_id;
    uint64_t id; /* of the message that it was serving */

    enum whylate_tie tie;
    enum whylate_ending ending; /* of the last step */
    int64_t pid, tid;
    uint64_t start_ns, end_ns;
    const char *stack; /* "main (main.c:9);handle (main.c:31)", outermost first */
    const char *activity;
    uint32_t shared_by;  /* more than 1 if that many messages waited for this one piece of work */
    uint64_t running_ns; /* whatever the cause */
    uint32_t preemptions;
    const struct whylate_share *tasks, *functions; /* the largest first */
    size_t task_count, function_count;
    const struct whylate_record *const *records; /* of the message `id`: its latest with fields */
    size_t record_count;

    /* In hardware; see docs/hardware.md. `clock` is NULL for a thread. */
    const char *clock;
    uint64_t ps, cycles;
    const char *link, *output; /* whose head waited, and that held it up */
    bool has_behind;
    uint64_t behind;      /* the transaction ahead, or the last winner */
    bool is_open;         /* it lasted to the end of the trace */
    bool is_at_full_rate; /* the unit left nothing waiting, and was too slow all the same */
    bool is_unshown;      /* an output may have held the unit up, but nothing shows which */
    bool is_busy; /* of a root: it went on moving others, so this was congestion and no stall */

    /* The named wait's own part of `ns`, where a blocked thread had other waits too. */
    uint64_t wait_ns;
    bool may_have_waited_more; /* than `wait_ns`, in blocks that were not seen */
    bool may_be_usual;         /* its place was seen for no longer than the hop typically takes */
    bool lacks_samples;        /* of most of its work, as in a long system call without root */
    bool may_be_awaiting; /* most of its blocked time was not seen, and may be a wait for input */
    uint32_t also_on;     /* other locks or files of the named wait, if they took a tenth of it */
};

/* Hardware that still waited when the trace ended: a circle of units, or one that took nothing. */
struct whylate_standstill {
    const struct whylate_step *members;
    size_t member_count;
    bool is_deadlock;
};

#endif
