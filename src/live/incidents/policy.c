#include "live/incidents/policy.h"

#include <string.h>

#include "format/definition.h"

#define RECENT_INCIDENTS 64U

/* Triggers that give no time are alike only if their reasons are. */
static uint64_t sort_of(const struct wly_trigger *trigger)
{
    return trigger->late_ns
               ? 0
               : wly_definition_hash((const uint8_t *)trigger->reason, strlen(trigger->reason)) | 1;
}

/* Of a run of ignored triggers the first is told, and each that is twice as late. */
static enum wly_trigger_fate ignore(struct wly_told *told, const struct wly_trigger *trigger,
                                    enum wly_trigger_fate fate)
{
    if (told->has_told && trigger->late_ns / 2 <= told->late_ns) {
        return WLY_TRIGGER_COUNTED;
    }
    *told = (struct wly_told){true, trigger->late_ns};
    return fate;
}

static struct wly_pending_incident pending_of(const struct wly_trigger *trigger,
                                              struct wly_excerpt window)
{
    return (struct wly_pending_incident){window, wly_copy_text(trigger->reason),
                                         trigger->id ? wly_copy_text(trigger->id) : NULL};
}

/* An incident goes by the latest of its messages, unless it is for a reason of the program's. */
static enum wly_trigger_fate join(struct wly_trigger_policy *policy,
                                  struct wly_recent_incident *incident,
                                  const struct wly_trigger *trigger)
{
    policy->counts.within_incidents++;
    if (trigger->late_ns <= incident->late_ns) {
        return WLY_TRIGGER_COUNTED;
    }
    incident->late_ns = trigger->late_ns;
    for (size_t i = 0; i < policy->pending.count && !incident->sort; i++) {
        struct wly_pending_incident *pending = &policy->pending.items[i];
        if (memcmp(&pending->window, &incident->window, sizeof incident->window) == 0) {
            free(pending->reason);
            free(pending->id);
            *pending = pending_of(trigger, incident->window);
            return WLY_TRIGGER_COUNTED;
        }
    }
    return ignore(&incident->told_within, trigger, WLY_TRIGGER_IN_INCIDENT);
}

static enum wly_trigger_fate judge(struct wly_trigger_policy *policy,
                                   const struct wly_trigger *trigger)
{
    const struct wly_trigger_rules *rules = &policy->rules;
    if (trigger->end_ns < policy->first_ns + rules->warm_up_ns) {
        policy->counts.in_warm_up++;
        return ignore(&policy->told_in_warm_up, trigger, WLY_TRIGGER_IN_WARM_UP);
    }
    struct wly_recent_incident *holder = NULL;
    for (size_t i = 0; i < policy->recent.count; i++) {
        struct wly_recent_incident *incident = &policy->recent.items[i];
        if (trigger->start_ns < incident->window.since_ns) {
            continue;
        }
        if (trigger->end_ns <= incident->window.until_ns) {
            return join(policy, incident, trigger);
        }
        bool is_no_worse = trigger->late_ns ? trigger->late_ns <= incident->late_ns
                                            : sort_of(trigger) == incident->sort;
        if (is_no_worse && trigger->end_ns <= incident->window.until_ns + rules->hold_off_ns) {
            holder = incident;
        }
    }
    policy->counts.in_hold_off += holder != NULL;
    return holder ? ignore(&holder->told_in_hold_off, trigger, WLY_TRIGGER_IN_HOLD_OFF)
                  : WLY_TRIGGER_KEPT;
}

enum wly_trigger_fate wly_trigger_fire(struct wly_trigger_policy *policy,
                                       const struct wly_trigger *trigger)
{
    enum wly_trigger_fate fate = trigger->is_by_hand ? WLY_TRIGGER_KEPT : judge(policy, trigger);
    if (fate != WLY_TRIGGER_KEPT) {
        return fate;
    }
    struct wly_excerpt window = {trigger->start_ns -
                                     WLY_MIN(trigger->start_ns, policy->rules.before_ns),
                                 trigger->end_ns + policy->rules.after_ns};
    if (policy->recent.count == RECENT_INCIDENTS) {
        memmove(policy->recent.items, policy->recent.items + 1,
                --policy->recent.count * sizeof *policy->recent.items);
    }
    *WLY_APPEND(&policy->recent) = (struct wly_recent_incident){
        .window = window, .late_ns = trigger->late_ns, .sort = sort_of(trigger)};
    *WLY_APPEND(&policy->pending) = pending_of(trigger, window);
    return fate;
}
