/* A thread's registers and the top of its stack at one instant. It never leaves the collector: what
 * is stored is the names that it leads to. */
#ifndef WLY_COLLECT_EVIDENCE_GLIMPSE_H
#define WLY_COLLECT_EVIDENCE_GLIMPSE_H

#include "collect/threads.h"

/* Nearly all stacks of ordinary programs reach their own code within this much. */
#define WLY_GLIMPSE_STACK_BYTES 8192U

/* By their DWARF numbers. */
#define WLY_REGISTERS 32U
#if defined(__x86_64__)
#define WLY_STACK_POINTER 7U
#define WLY_FRAME_POINTER 6U
#else
#define WLY_STACK_POINTER 31U
#define WLY_FRAME_POINTER 29U
#endif

struct wly_registers {
    uint64_t pc;
    uint64_t values[WLY_REGISTERS];
    uint32_t known;    /* a bit for each */
    bool is_unchecked; /* `pc` was found by a prologue, and must follow a call: */
    uint64_t callee;   /* of this address in the callee's file, unless it is 0 */
};

struct wly_thread_glimpse {
    struct wly_track *track;
    struct wly_evidence evidence; /* with what needs no symbols; its texts are set last */
    char task[WLY_TASK_NAME_BYTES];
    char *maps; /* the text of /proc/PID/maps, if that has been read anew */

    /* Of a wait. */
    bool is_in_a_call;
    const char *call;     /* NULL if it is a rare one */
    char file[256];       /* what its descriptor refers to */
    uint64_t futex;       /* the address that it waits on, or 0 */
    bool is_bitset_wait;  /* as all of a condition's own are */
    uint32_t owner;       /* who holds it, if it is a mutex, */
    uint32_t writer;      /* or a read-write lock, */
    uint32_t interpreter; /* or Python's, */
    uint32_t joined;      /* or the word that a thread clears as it ends */

    struct wly_registers registers;
    size_t stack_bytes;
    uint8_t stack[WLY_GLIMPSE_STACK_BYTES];
};

#endif
