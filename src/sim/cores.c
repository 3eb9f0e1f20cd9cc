/* Each nudge narrows a thread's affinity, which moves it at once, and then restores it. */
#include "sim/cores.h"

#include <stdbool.h>

uint32_t wly_usable_cores(void)
{
    cpu_set_t usable;
    return sched_getaffinity(0, sizeof usable, &usable) == 0 ? (uint32_t)CPU_COUNT(&usable) : 1;
}

/* Finds the caller's usable cores, and those of them that are not taken. */
static bool find_vacant(const cpu_set_t *taken, cpu_set_t *usable, cpu_set_t *vacant)
{
    if (sched_getaffinity(0, sizeof *usable, usable) != 0) {
        return false;
    }
    CPU_AND(vacant, usable, taken);
    CPU_XOR(vacant, usable, vacant);
    return CPU_COUNT(vacant) > 0;
}

static void nudge(pthread_t thread, const cpu_set_t *taken)
{
    cpu_set_t usable;
    cpu_set_t vacant;
    if (find_vacant(taken, &usable, &vacant) &&
        pthread_setaffinity_np(thread, sizeof vacant, &vacant) == 0) {
        pthread_setaffinity_np(thread, sizeof usable, &usable);
    }
}

void wly_leave_cores(const cpu_set_t *taken)
{
    nudge(pthread_self(), taken);
}

void wly_send_elsewhere(pthread_t thread)
{
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    nudge(thread, &here);
}
