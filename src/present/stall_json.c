#include "present/json.h"
#include "present/stalls.h"

void wly_json_standstills(struct wly_json *json, const struct wly_analysis *analysis)
{
    const struct whylate_standstill *next = analysis->summary->standstills;
    size_t left = analysis->summary->standstill_count;
    wly_json_begin_array(json, "deadlocks");
    for (; left > 0 && next->is_deadlock; left--, next++) {
        wly_json_begin_object(json, NULL);
        wly_json_begin_array(json, "members");
        for (size_t i = 0; i < next->member_count; i++) {
            wly_json_step(json, NULL, analysis, &next->members[i]);
        }
        wly_json_end_array(json);
        wly_json_end_object(json);
    }
    wly_json_end_array(json);
    wly_json_begin_array(json, "standstills");
    for (; left > 0; left--, next++) {
        wly_json_step(json, NULL, analysis, next->members);
    }
    wly_json_end_array(json);
}

void wly_json_stall(struct wly_json *json, const struct wly_analysis *analysis,
                    const struct whylate_step *step)
{
    wly_json_u64(json, "ps", step->ps);
    if (step->cycles) {
        wly_json_u64(json, "cycles", step->cycles);
        wly_json_text(json, "clock", step->clock);
    }
    wly_json_u64(json, "start_ns", step->start_ns);
    wly_json_text(json, "link", step->link);
    if (step->has_behind) {
        wly_json_id(json, "behind", analysis, step->behind);
    }
    if (step->is_open) {
        wly_json_bool(json, "open", true);
    }
    if (step->is_unshown) {
        wly_json_bool(json, "output_unknown", true);
    }
    if (step->is_at_full_rate) {
        wly_json_bool(json, "at_full_rate", true);
    }
}
