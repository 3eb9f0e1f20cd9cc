#include "present/draw/lanes.h"

#include "cause/chain.h"
#include "present/chain.h"
#include "present/draw/spans.h"

static double offset_of(const struct whylate_summary *summary,
                        const struct whylate_journey *journey, uint64_t time_ns)
{
    return time_ns >= journey->start_ns
               ? (double)wly_span_from(summary, time_ns - journey->start_ns, 0)
               : -(double)wly_span_from(summary, journey->start_ns - time_ns, 0);
}

/* `backlog` is the hop that the step was part of, or NULL. */
static char *name_of(const struct wly_analysis *analysis, const struct whylate_journey *journey,
                     const struct whylate_step *step, const struct whylate_backlog *backlog)
{
    char buffer[WHYLATE_ID_TEXT_BYTES];
    const char *role = step->role ? step->role : "a thread";
    if (backlog && journey->verdict.other_branch) {
        return wly_format_text("other branch: %s → %s", backlog->from, backlog->to);
    }
    if (backlog) {
        return wly_format_text("message %s: %s → %s",
                               whylate_reader_id_text(analysis->reader, backlog->id, buffer),
                               backlog->from, backlog->to);
    }
    if (step->has_id && step->id != journey->id) {
        return wly_format_text("%s, on message %s", role,
                               whylate_reader_id_text(analysis->reader, step->id, buffer));
    }
    return wly_copy_text(step->activity ? step->activity : role);
}

struct wly_chain_lanes wly_chain_lanes_of(const struct wly_analysis *analysis,
                                          const struct whylate_journey *journey)
{
    const struct whylate_summary *summary = analysis->summary;
    struct wly_chain_lanes lanes = {0};
    if (!journey->verdict.hop) {
        return lanes;
    }
    const struct whylate_backlog *backlog = wly_backlog_of(&journey->verdict);
    backlog = backlog && backlog->from && !backlog->is_activity ? backlog : NULL;
    for (size_t i = 0; i < journey->chain_count; i++) {
        const struct whylate_step *step = &journey->chain[i];
        bool is_ahead = journey->verdict.other_branch ? !i : step->tie == WHYLATE_TIE_AHEAD;
        /* The hop's own bar shows the first step, unless that has a place to tell. */
        if (!i && !is_ahead && !step->function && !step->call && !step->on) {
            continue;
        }
        *WLY_APPEND(&lanes.all) =
            (struct wly_chain_lane){name_of(analysis, journey, step, is_ahead ? backlog : NULL),
                                    wly_word_root(analysis, step),
                                    step->cause,
                                    wly_span_from(summary, step->ns, i ? 0 : journey->cause_ps),
                                    offset_of(summary, journey, step->start_ns),
                                    offset_of(summary, journey, step->end_ns)};
        backlog = is_ahead ? NULL : backlog;
    }
    return lanes;
}

void wly_chain_lanes_free(struct wly_chain_lanes *lanes)
{
    for (size_t i = 0; i < lanes->all.count; i++) {
        free(lanes->all.items[i].name);
        free(lanes->all.items[i].caption);
    }
    free(lanes->all.items);
}
