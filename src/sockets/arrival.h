/* The kernel's time of arrival of TCP data, got without the program seeing any of it. */
#ifndef WLY_SOCKETS_ARRIVAL_H
#define WLY_SOCKETS_ARRIVAL_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/* Whether the option is the one that this library sets, and whether a value of it is its own. */
bool wly_is_timestamp_option(int level, int name);
bool wly_is_our_timestamping(int flags);

/* Marks an accepted socket as such, also for other processes, and turns its times on or off.
 * Returns false if the program has times of its own there. */
bool wly_mark_accepted(int descriptor, bool with_times);
bool wly_is_marked_accepted(int descriptor);

/* As recvmsg() on a socket without times. `*realtime_ns` is when the last of the bytes arrived, or
 * 0. */
ssize_t wly_receive_timed(int descriptor, struct msghdr *message, int flags, uint64_t *realtime_ns);

/* The same instant on CLOCK_MONOTONIC, or 0 if the wall clock may have been set since. */
uint64_t wly_arrival_ns(uint64_t realtime_ns, uint64_t now_ns);

#endif
