#include "live/incidents/policy.h"

#include <string.h>

#define RECENT_WINDOWS 64U

static bool is_ignored(struct wly_trigger_policy *policy, uint64_t start_ns, uint64_t end_ns)
{
    const struct wly_trigger_rules *rules = &policy->rules;
    if (end_ns < policy->first_ns + rules->warm_up_ns) {
        policy->counts.in_warm_up++;
        return true;
    }
    for (size_t i = 0; i < policy->recent.count; i++) {
        const struct wly_excerpt *window = &policy->recent.items[i];
        if (start_ns >= window->since_ns && end_ns <= window->until_ns) {
            policy->counts.within_incidents++;
            return true;
        }
        if (start_ns >= window->since_ns && end_ns <= window->until_ns + rules->hold_off_ns) {
            policy->counts.in_hold_off++;
            return true;
        }
    }
    return false;
}

void wly_trigger_fire(struct wly_trigger_policy *policy, uint64_t start_ns, uint64_t end_ns,
                      bool is_by_hand, const char *reason)
{
    if (!is_by_hand && is_ignored(policy, start_ns, end_ns)) {
        return;
    }
    struct wly_excerpt window = {start_ns - WLY_MIN(start_ns, policy->rules.before_ns),
                                 end_ns + policy->rules.after_ns};
    if (policy->recent.count == RECENT_WINDOWS) {
        memmove(policy->recent.items, policy->recent.items + 1,
                --policy->recent.count * sizeof window);
    }
    *WLY_APPEND(&policy->recent) = window;
    *WLY_APPEND(&policy->pending) =
        (struct wly_pending_incident){window, wly_copy_text(reason), NULL};
}
