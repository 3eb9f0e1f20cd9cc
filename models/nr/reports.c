/* How the gNB learns of uplink bytes with ul_grant_model bsr: a request earns a small bootstrap
 * grant, each transmission carries a buffer report, and reports are rounded up and come late. */
#include "model.h"

#include <string.h>

static int64_t visible_bytes(const struct nr_link *link, const struct nr_reporter *reporter)
{
    return nr_max(0, link->arrived - link->sent - reporter->hidden_bytes);
}

/* What the gNB makes of a report of that many bytes. */
static int64_t estimate_bytes(const struct whylate_nr *nr, int64_t bytes)
{
    if (bytes == 0) {
        return 0;
    }
    const int32_t *levels = nr->carrier.report_levels_bytes;
    int level = 0;
    for (int i = 0; i < NR_REPORT_LEVELS - 1; i++) {
        level += levels[i] < bytes + nr->scenario->bsr_hdr_bytes;
    }
    return levels[level] + nr->scenario->bsr_est_hdr_bytes;
}

static void notice_arrivals(const struct nr_link *link, struct nr_reporter *reporter)
{
    if (link->arrived > reporter->seen_bytes) {
        reporter->seen_bytes = link->arrived;
        reporter->hidden_bytes = 0;
        reporter->is_armed = true;
        reporter->is_at_tail = false;
    }
}

void wly_nr_reports_request(const struct whylate_nr *nr, struct nr_env *env, int64_t slot)
{
    for (int ue = 0; ue < nr->ue_count; ue++) {
        struct nr_link *link = &env->links[WHYLATE_NR_UL][ue];
        struct nr_reporter *reporter = &env->reporters[ue];
        notice_arrivals(link, reporter);
        if (slot >= reporter->tail_slot) {
            reporter->hidden_bytes = 0;
        }
        if (visible_bytes(link, reporter) > 0 && link->reported_bytes == 0 &&
            !reporter->is_owed_bootstrap && reporter->report_count == 0 && link->sr_slot < 0) {
            link->sr_slot = slot;
            link->counters[NR_COUNT_SR]++;
        }
    }
}

static void forget_oldest_report(struct nr_reporter *reporter)
{
    memmove(reporter->reports, reporter->reports + 1,
            (NR_MAX_REPORTS - 1) * sizeof *reporter->reports);
    reporter->report_count--;
}

/* At the start of an uplink data slot. */
void wly_nr_reports_receive(const struct whylate_nr *nr, struct nr_env *env, int64_t slot)
{
    for (int ue = 0; ue < nr->ue_count; ue++) {
        struct nr_link *link = &env->links[WHYLATE_NR_UL][ue];
        struct nr_reporter *reporter = &env->reporters[ue];
        notice_arrivals(link, reporter);
        if (link->sr_slot >= 0 && slot - link->sr_slot >= nr->carrier.sr_delay_slots) {
            link->sr_slot = -1;
            link->sr_granted_slot = slot;
            reporter->is_owed_bootstrap = true;
        }
        while (reporter->report_count > 0 &&
               slot - reporter->reports->slot >= nr->scenario->bsr_delay_slots) {
            link->reported_bytes = estimate_bytes(nr, reporter->reports->bytes);
            reporter->is_owed_bootstrap = false;
            forget_oldest_report(reporter);
        }
    }
}

/* The bytes that a new block takes, which may be none. RLC keeps back a tail of what it has, once
 * after each arrival. */
int64_t wly_nr_reports_fill(const struct whylate_nr *nr, struct nr_env *env, struct nr_grant *grant,
                            int64_t room_bytes, int64_t slot)
{
    struct nr_reporter *reporter = &env->reporters[grant->ue];
    int64_t visible = visible_bytes(&env->links[WHYLATE_NR_UL][grant->ue], reporter);
    if (room_bytes < visible || visible == 0 || !reporter->is_armed || reporter->hidden_bytes > 0) {
        return nr_min(room_bytes, visible);
    }
    reporter->is_armed = false;
    reporter->hidden_bytes = nr_min(nr->scenario->rlc_tail_bytes, visible - 1);
    reporter->tail_slot = slot + nr->carrier.tail_slots;
    reporter->is_at_tail = reporter->hidden_bytes > 0;
    grant->limit = reporter->is_at_tail ? NR_LIMIT_TAIL : grant->limit;
    return visible - reporter->hidden_bytes;
}

/* After each occasion. The mini-slots of a slot share one report, or six of them would push out
 * every report before it was due. */
void wly_nr_reports_send(struct nr_env *env, const struct nr_work *work, int64_t slot)
{
    for (const struct nr_grant *grant = work->grants; grant < work->grants + work->grant_count;
         grant++) {
        struct nr_link *link = &env->links[WHYLATE_NR_UL][grant->ue];
        struct nr_reporter *reporter = &env->reporters[grant->ue];
        if (grant->is_new) {
            link->reported_bytes =
                nr_max(0, link->reported_bytes - link->processes[grant->process].block.bits / 8);
            reporter->is_owed_bootstrap = false;
        }
        if (reporter->report_count > 0 &&
            reporter->reports[reporter->report_count - 1].slot == slot) {
            reporter->report_count--;
        } else if (reporter->report_count == NR_MAX_REPORTS) {
            forget_oldest_report(reporter);
        }
        reporter->reports[reporter->report_count].slot = slot;
        reporter->reports[reporter->report_count++].bytes = visible_bytes(link, reporter);
    }
}

/* For a new cell, which is told what waits. */
void wly_nr_reports_restart(const struct whylate_nr *nr, struct nr_env *env, int ue)
{
    struct nr_link *link = &env->links[WHYLATE_NR_UL][ue];
    struct nr_reporter *reporter = &env->reporters[ue];
    reporter->is_owed_bootstrap = false;
    reporter->report_count = 0;
    link->reported_bytes = estimate_bytes(nr, visible_bytes(link, reporter));
}

/* Whether the UE has bytes to send that only a report will tell the gNB of. A request for a frame
 * that has not begun is ordinary access. */
enum nr_hold wly_nr_reports_hold(const struct whylate_nr *nr, const struct nr_env *env, int ue)
{
    const struct nr_link *link = &env->links[WHYLATE_NR_UL][ue];
    const struct nr_reporter *reporter = &env->reporters[ue];
    bool is_served =
        nr_need_bytes(nr, env, ue, WHYLATE_NR_UL) > 0 && visible_bytes(link, reporter) > 0;
    if (link->arrived == link->sent || is_served) {
        return NR_HOLD_NONE;
    }
    if (reporter->is_at_tail) {
        return NR_HOLD_TAIL;
    }
    bool is_held = reporter->report_count > 0;
    for (int i = 0; !is_held && i < link->frame_count && link->frames[i].lo < link->sent; i++) {
        is_held = link->frames[i].hi > link->sent;
    }
    return is_held ? NR_HOLD_REPORT : NR_HOLD_NONE;
}
