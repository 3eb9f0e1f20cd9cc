#include "present/draw/held.h"

#include "cause/chain.h"
#include "present/draw/spans.h"

/* Lesser incidents are listed, and the page gives the command that opens them. */
#define MAX_HELD_INCIDENTS 40
#define MAX_MENTIONS 100

size_t wly_held_place(const struct wly_held *held, const struct whylate_journey *journey)
{
    for (size_t i = 0; journey && i < held->all.count; i++) {
        const struct whylate_journey *other = held->all.items[i];
        if (other->id == journey->id && other->start_ns == journey->start_ns &&
            other->kind == journey->kind) {
            return i;
        }
    }
    return SIZE_MAX;
}

static bool is_meant(const struct whylate_journey *journey, uint64_t id, uint64_t start_ns,
                     uint64_t end_ns)
{
    return journey->id == id && journey->start_ns <= end_ns &&
           start_ns <= journey->start_ns + journey->total_ns;
}

const struct whylate_journey *wly_held_find(const struct wly_held *held, uint64_t id,
                                            uint64_t start_ns, uint64_t end_ns)
{
    for (size_t i = 0; i < held->all.count; i++) {
        if (is_meant(held->all.items[i], id, start_ns, end_ns)) {
            return held->all.items[i];
        }
    }
    return NULL;
}

static void hold(struct wly_held *held, const struct whylate_journey *journey)
{
    if (journey && wly_held_place(held, journey) == SIZE_MAX) {
        *WLY_APPEND(&held->all) = journey;
    }
}

static void mention(struct wly_held *held, uint64_t id, uint64_t start_ns, uint64_t end_ns)
{
    if (held->mentions.count < MAX_MENTIONS && !wly_held_find(held, id, start_ns, end_ns)) {
        *WLY_APPEND(&held->mentions) = (struct wly_mention){id, start_ns, end_ns};
        wly_map_put(&held->mentioned_ids, id, 0, 1);
    }
}

static void mention_blamed(struct wly_held *held, const struct whylate_journey *journey)
{
    const struct whylate_backlog *behind = journey->verdict.behind;
    if (behind && !behind->is_activity) {
        mention(held, behind->id, behind->start_ns, behind->end_ns);
    }
    for (size_t i = 1; i < journey->chain_count; i++) {
        if (journey->chain[i].has_id) {
            mention(held, journey->chain[i].id, journey->chain[i].start_ns,
                    journey->chain[i].end_ns);
        }
    }
}

/* The work that it waited for, or else its own slow hop. */
static struct whylate_backlog stall_of(const struct whylate_journey *journey)
{
    const struct whylate_hop *hop = journey->verdict.hop;
    const struct whylate_backlog *backlog = wly_backlog_of(&journey->verdict);
    return backlog && backlog->from
               ? *backlog
               : (struct whylate_backlog){.stream = hop->to_record->stream,
                                          .start_ns = hop->from_record->time_ns,
                                          .end_ns = hop->to_record->time_ns};
}

static bool is_another_victim(const struct wly_held *held, const struct whylate_journey *journey)
{
    const struct whylate_backlog *backlog =
        journey->verdict.hop ? wly_backlog_of(&journey->verdict) : NULL;
    for (size_t i = 0; backlog && backlog->from && i < held->all.count; i++) {
        if (held->all.items[i]->verdict.hop) {
            struct whylate_backlog stall = stall_of(held->all.items[i]);
            if (stall.stream == backlog->stream && stall.start_ns < backlog->end_ns &&
                backlog->start_ns < stall.end_ns) {
                return true;
            }
        }
    }
    return false;
}

static void choose_worst(struct wly_held *held, const struct wly_analysis *analysis,
                         const struct wly_draw_settings *settings)
{
    const struct whylate_summary *summary = analysis->summary;
    const struct whylate_journey *journey;
    held->first = whylate_explainer_kept(analysis->explainer, 0);
    for (size_t i = 1;
         settings->has_id && (journey = whylate_explainer_kept(analysis->explainer, i)); i++) {
        if (wly_span_from(summary, journey->total_ns, journey->total_ps) >
            wly_span_from(summary, held->first->total_ns, held->first->total_ps)) {
            held->first = journey;
        }
    }
    hold(held, held->first);
    for (size_t i = 0; held->all.count < settings->worst &&
                       (journey = whylate_explainer_kept(analysis->explainer, i));
         i++) {
        if (i && !settings->has_id && is_another_victim(held, journey)) {
            held->victim_count++;
        } else {
            hold(held, journey);
        }
    }
    for (size_t i = 0;
         held->victim_count && held->all.count < settings->worst && i < summary->incident_count;
         i++) {
        hold(held, summary->incidents[i].slowest);
    }
    held->worst_count = held->all.count;
}

void wly_held_choose(struct wly_held *held, const struct wly_analysis *analysis,
                     const struct wly_draw_settings *settings)
{
    const struct whylate_summary *summary = analysis->summary;
    size_t incident_count = WLY_MIN(summary->incident_count, MAX_HELD_INCIDENTS);
    choose_worst(held, analysis, settings);
    for (size_t i = 0; i < incident_count; i++) {
        hold(held, summary->incidents[i].slowest);
    }
    for (size_t i = 0; i < incident_count; i++) {
        const struct whylate_backlog *origin = &summary->incidents[i].origin;
        if (!origin->is_activity) {
            mention(held, origin->id, origin->start_ns, origin->end_ns);
        }
    }
    for (size_t i = 0; i < held->all.count; i++) {
        mention_blamed(held, held->all.items[i]);
    }
}

void wly_held_offer(struct wly_held *held, const struct wly_analysis *analysis,
                    const struct whylate_journey *journey)
{
    if (!wly_map_get(&held->mentioned_ids, journey->id, 0)) {
        return;
    }
    for (const struct wly_mention *one = held->mentions.items;
         one < held->mentions.items + held->mentions.count; one++) {
        if (is_meant(journey, one->id, one->start_ns, one->end_ns) &&
            !wly_held_find(held, one->id, one->start_ns, one->end_ns)) {
            hold(held, whylate_explainer_keep(analysis->explainer));
            return;
        }
    }
}

void wly_held_free(struct wly_held *held)
{
    free(held->all.items);
    free(held->mentions.items);
    wly_map_free(&held->mentioned_ids);
}
