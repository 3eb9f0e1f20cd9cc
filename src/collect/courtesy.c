#include "collect/courtesy.h"

#include <sched.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's sched_attr, which glibc declares only from 2.41. */
struct scheduling {
    uint32_t bytes, policy;
    uint64_t flags;
    int32_t niceness;
    uint32_t priority;
    uint64_t slice_ns, deadline_ns, period_ns;
};

/* A thread that wakes must wait out the slice of the one that runs, a millisecond or more, unless
 * its own slice is shorter. Earlier kernels report no slice, and take 0 for their usual one. */
void wly_give_way(int niceness)
{
    struct scheduling own = {0};
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    if (syscall(SYS_sched_getattr, 0, &own, sizeof own, 0) == 0) {
        own.niceness += niceness;
        own.slice_ns += own.slice_ns / 8;
        syscall(SYS_sched_setattr, 0, &own, 0);
    }
}
