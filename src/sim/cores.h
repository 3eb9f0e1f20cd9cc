/*
 * Keeping workers on cores of their own.
 *
 * Two workers that wake each other in turn look like one thread to the kernel, which may then leave
 * both on one core for good. Workers are nudged apart, but never pinned: other programs may need
 * the kernel to move them.
 */
#ifndef WLY_SIM_CORES_H
#define WLY_SIM_CORES_H

#include <pthread.h>
#include <sched.h>
#include <stdint.h>

uint32_t wly_usable_cores(void);

/* Moves a thread that has just been created off the caller's core, where it would have to queue. */
void wly_send_elsewhere(pthread_t thread);

/* Moves the calling thread to a core that is not in `taken`, if it may use one. */
void wly_leave_cores(const cpu_set_t *taken);

#endif
