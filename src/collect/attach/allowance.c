#include "collect/attach/allowance.h"

#include "base/memory.h"
#include "collect/proc.h"
#include "format/clock.h"

#define MOST_DEBT_NS (5 * WLY_NS_PER_SECOND)

/* Below this a thread's waits are not worth reading. */
#define SMALL_DEBT_NS WLY_NS_PER_MS

void wly_account_charge(struct wly_hit_account *account, uint64_t time_ns, uint64_t cost_ns)
{
    if (!account->debt_ns) {
        *account = (struct wly_hit_account){.settled_ns = time_ns};
    }
    account->debt_ns += cost_ns;
}

/* A wait counts in schedstat once it has ended, so it may take back what it was credited with. */
bool wly_account_settle(struct wly_hit_account *account, uint64_t now_ns, uint32_t tid)
{
    char text[96];
    if (tid && account->debt_ns > SMALL_DEBT_NS &&
        wly_read_text(text, sizeof text, "/proc/%u/task/%u/schedstat", tid, tid)) {
        uint64_t waited_ns = wly_number_after(text, " ");
        if (!account->waited_ns) {
            account->settled_ns = now_ns;
        } else if (waited_ns > account->waited_ns) {
            account->settled_ns += waited_ns - account->waited_ns;
        }
        account->waited_ns = WLY_MAX(waited_ns, 1);
    }
    if (now_ns > account->settled_ns) {
        account->debt_ns -= WLY_MIN(account->debt_ns, now_ns - account->settled_ns);
        account->settled_ns = now_ns;
    }
    return account->debt_ns > MOST_DEBT_NS;
}
