/* What the collector saw of late threads, and what programs say of their own work. Both are notes
 * in id spaces of their own. docs/capture-format.md gives the stored form. */
#ifndef WLY_FORMAT_EVIDENCE_H
#define WLY_FORMAT_EVIDENCE_H

#include <stdbool.h>
#include <string.h>

#include <whylate/event.h>

/* The id of a piece of evidence is the tid of the thread that it is about. */
#define WLY_EVIDENCE_SPACE "whylate.thread"

/* The activity "flush" is the notes "flush.begin" and "flush.end" in this space. */
#define WLY_ACTIVITY_SPACE "whylate.activity"

/* The call of a sample that stands for running time of which the kernel gave none. */
#define WLY_UNSAMPLED "unsampled"

/* What a wait for a condition variable is on begins with the first; a join is on the second. */
#define WLY_ON_A_CONDITION "a condition variable"
#define WLY_ON_A_JOIN "a thread to end"

/* A thread whose timed wait has run out, and that waits again at once, runs for less than this. */
#define WLY_RENEWAL_NS 100000U

/* Stored as these numbers. */
enum wly_evidence_sort {
    WLY_SEEN_WAITING,   /* a snapshot of a blocked thread */
    WLY_SEEN_RUNNING,   /* a sample, which stands for the `ns` before it */
    WLY_SEEN_WAKING,    /* it woke the thread `other` */
    WLY_SEEN_TURN,      /* it had `cpu` for `ns` from `since_ns`, while a recorded thread waited */
    WLY_SEEN_STOLEN,    /* a hypervisor took at least `ns` of its running time from `since_ns` */
    WLY_SEEN_UNCOUNTED, /* page faults from `since_ns` on are missing; the id is 0 */
    WLY_SEEN_RECORDING, /* it spent the `ns` from `since_ns` in the recorder; the drain says so */
    WLY_EVIDENCE_SORTS
};

/* Every sort has all of these. Those that it does not use are 0, or empty. */
enum wly_evidence_field {
    WLY_EVIDENCE_PID,
    WLY_EVIDENCE_OTHER, /* of a wait, the holder of the lock */
    WLY_EVIDENCE_CPU,
    WLY_EVIDENCE_SINCE_NS,
    WLY_EVIDENCE_NS,
    WLY_EVIDENCE_LINE,
    WLY_EVIDENCE_TASK, /* text from here on */
    WLY_EVIDENCE_FUNCTION,
    WLY_EVIDENCE_FILE,
    WLY_EVIDENCE_CALL,
    WLY_EVIDENCE_ON,
    WLY_EVIDENCE_STACK, /* "main (main.c:9);handle (main.c:31)", outermost first */
    WLY_EVIDENCE_FIELDS
};

#define WLY_EVIDENCE_NUMBERS WLY_EVIDENCE_TASK

/* Not the program's own: a switch, or evidence. */
static inline bool wly_is_collectors(const struct whylate_event *event)
{
    return event->kind == WHYLATE_KIND_SWITCH ||
           (event->kind == WHYLATE_KIND_NOTE && event->space &&
            strcmp(event->space, WLY_EVIDENCE_SPACE) == 0);
}

#endif
