/* How many hits the probes may have before they count as slowing the program.
 *
 * Each hit spends a share of a second, and time earns it back. Every CPU has an account, which
 * covers threads that come and go. So has every thread, which earns nothing while it waits for a
 * CPU: on a busy host it may spend all its own time in probes, and yet hit few in a second.
 */
#ifndef WLY_COLLECT_ATTACH_ALLOWANCE_H
#define WLY_COLLECT_ATTACH_ALLOWANCE_H

#include <stdbool.h>
#include <stdint.h>

struct wly_hit_account {
    uint64_t debt_ns, settled_ns;
    uint64_t waited_ns; /* a thread's whole wait for a CPU, as of then */
};

void wly_account_charge(struct wly_hit_account *account, uint64_t time_ns, uint64_t cost_ns);

/* Credits the time up to now, less the waits of thread `tid` unless that is 0. Returns whether the
 * debt is too great. */
bool wly_account_settle(struct wly_hit_account *account, uint64_t now_ns, uint32_t tid);

#endif
