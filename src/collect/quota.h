/* CPU quotas of cgroups, version 1 or 2. In switch records a spent quota looks like a preemption,
 * but the kernel sums the time that a group was throttled, each time that it lets the group go on.
 */
#ifndef WLY_COLLECT_QUOTA_H
#define WLY_COLLECT_QUOTA_H

#include <stdbool.h>
#include <stdint.h>

struct wly_quotas;
struct wly_quota; /* those of one cgroup and its ancestors; it lasts as long as the set */

struct wly_quotas *wly_quotas_new(void);
void wly_quotas_free(struct wly_quotas *quotas);

/* Whether a quota may throttle threads, and no sum that can be read would show it. It may
 * become so as threads are met. */
bool wly_quotas_may_be_hidden(const struct wly_quotas *quotas);

/* A number that tasks share if they are in the same cgroups, or 0 if it has ended. */
uint64_t wly_cgroup_of(uint32_t tid);

/* NULL if the thread is under none. */
struct wly_quota *wly_quota_of(struct wly_quotas *quotas, uint32_t tid);

/* Reads every sum. */
void wly_quotas_poll(struct wly_quotas *quotas);

struct wly_throttling {
    uint64_t ns;      /* summed over the CPUs */
    uint64_t periods; /* in which the quota was spent; not every cgroup tells */
};

/* The sums as they were last read before `time_ns`. */
struct wly_throttling wly_quota_throttling(const struct wly_quota *quota, uint64_t time_ns);

#endif
