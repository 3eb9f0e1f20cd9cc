#include "present/lanes.h"

#include "cause/chain.h"
#include "present/spans.h"

static double offset_of(const struct whylate_summary *summary,
                        const struct whylate_journey *journey, uint64_t time_ns)
{
    return time_ns >= journey->start_ns
               ? (double)wly_span_from(summary, time_ns - journey->start_ns, 0)
               : -(double)wly_span_from(summary, journey->start_ns - time_ns, 0);
}

/* The hop of another message or branch that the journey waited for, or NULL. */
static const struct whylate_backlog *hop_ahead_of(const struct whylate_journey *journey)
{
    const struct whylate_backlog *backlog =
        journey->verdict.hop ? wly_backlog_of(&journey->verdict) : NULL;
    return backlog && backlog->from && !backlog->is_activity ? backlog : NULL;
}

/* In a pile-up the step ahead is the whole wait, and no one hop. */
static bool is_hop_ahead(const struct whylate_journey *journey, const struct whylate_step *step)
{
    const struct whylate_backlog *ahead = hop_ahead_of(journey);
    if (journey->verdict.other_branch) {
        return ahead && step == journey->chain;
    }
    return ahead && !step->clock && step->tie == WHYLATE_TIE_AHEAD &&
           step->start_ns >= ahead->start_ns && step->end_ns <= ahead->end_ns;
}

bool wly_step_serves_another(const struct whylate_journey *journey, const struct whylate_step *step,
                             uint64_t *id)
{
    while (step > journey->chain && step->tie == WHYLATE_TIE_BENEATH) {
        step--;
    }
    if (step->has_id && is_hop_ahead(journey, step)) {
        *id = hop_ahead_of(journey)->id;
        return *id != journey->id;
    }
    *id = step->id;
    /* A step in hardware has the id that its unit stamped, which may be a branch's. */
    for (size_t i = 0; step->has_id && step->clock && i < journey->record_count; i++) {
        if (journey->records[i]->id == step->id) {
            return false;
        }
    }
    return step->has_id && step->id != journey->id;
}

static char *name_of(const struct wly_analysis *analysis, const struct whylate_journey *journey,
                     const struct whylate_step *step, const struct wly_short_names *names)
{
    char buffer[WHYLATE_ID_TEXT_BYTES];
    const char *role = step->role ? step->role : "a thread";
    uint64_t id;
    if (is_hop_ahead(journey, step)) {
        const struct whylate_backlog *ahead = hop_ahead_of(journey);
        char *hop = wly_short_name(names, ahead->from, ahead->to);
        char *name =
            journey->verdict.other_branch
                ? wly_format_text("other branch: %s", hop)
                : wly_format_text("message %s: %s",
                                  whylate_reader_id_text(analysis->reader, ahead->id, buffer), hop);
        free(hop);
        return name;
    }
    if (wly_step_serves_another(journey, step, &id)) {
        return wly_format_text("%s, on message %s", role,
                               whylate_reader_id_text(analysis->reader, id, buffer));
    }
    return step->activity ? wly_format_text("%s, in %s", role, step->activity)
                          : wly_copy_text(role);
}

/* The slow hop's own bar shows the first step, unless that has more to tell. */
static bool repeats_the_hop(const struct whylate_journey *journey, const struct whylate_step *step)
{
    const struct whylate_verdict *verdict = &journey->verdict;
    bool has_place = step->function || step->call || (step->on && step->on != step->activity) ||
                     (step->activity && journey->chain_count == 1);
    return step == journey->chain && !step->is_open && !verdict->other_branch && !has_place &&
           (step->cause == WHYLATE_CAUSE_UNKNOWN ||
            (step->cause == verdict->cause && step->ns == verdict->cause_ns));
}

void wly_chain_lanes_add_names(const struct whylate_journey *journey, struct wly_short_names *names)
{
    const struct whylate_backlog *ahead = hop_ahead_of(journey);
    if (ahead) {
        wly_short_names_add(names, ahead->from, ahead->to);
    }
}

struct wly_chain_lanes wly_chain_lanes_of(const struct wly_analysis *analysis,
                                          const struct whylate_journey *journey,
                                          const struct wly_short_names *names)
{
    const struct whylate_summary *summary = analysis->summary;
    struct wly_chain_lanes lanes = {0};
    for (size_t i = 0; i < journey->chain_count; i++) {
        const struct whylate_step *step = &journey->chain[i];
        if (!repeats_the_hop(journey, step)) {
            *WLY_APPEND(&lanes.all) =
                (struct wly_chain_lane){step, name_of(analysis, journey, step, names),
                                        wly_span_from(summary, step->ns, step->ps),
                                        offset_of(summary, journey, step->start_ns),
                                        offset_of(summary, journey, step->end_ns)};
        }
    }
    return lanes;
}

void wly_chain_lanes_free(struct wly_chain_lanes *lanes)
{
    for (size_t i = 0; i < lanes->all.count; i++) {
        free(lanes->all.items[i].name);
    }
    free(lanes->all.items);
}
