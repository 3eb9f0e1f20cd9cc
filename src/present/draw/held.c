#include "present/draw/held.h"

#include "cause/chain.h"
#include "present/chain.h"
#include "present/draw/spans.h"
#include "present/lanes.h"

/* Lesser incidents are listed, and the page gives the command that opens them. */
#define MAX_HELD_INCIDENTS 200
#define MAX_MENTIONS 300

/* Two rows of a table may share their id and their start. A dot has no hops to compare. */
static bool have_same_hops(const struct whylate_journey *held, const struct whylate_journey *other)
{
    for (size_t i = 0; i < other->hop_count; i++) {
        if (held->hop_count != other->hop_count || held->hops[i].ns != other->hops[i].ns) {
            return false;
        }
    }
    return true;
}

size_t wly_held_place(const struct wly_held *held, const struct whylate_journey *journey)
{
    for (size_t i = 0; journey && i < held->all.count; i++) {
        const struct whylate_journey *other = held->all.items[i];
        if (other->id == journey->id && other->start_ns == journey->start_ns &&
            other->kind == journey->kind && have_same_hops(other, journey)) {
            return i;
        }
    }
    return SIZE_MAX;
}

static bool is_meant(const struct wly_held *held, const struct whylate_journey *journey,
                     struct wly_mention mention)
{
    if (journey->id != mention.id || journey->start_ns > mention.end_ns ||
        mention.start_ns > journey->start_ns + journey->total_ns) {
        return false;
    }
    for (size_t i = 0; mention.end_stage && i < journey->record_count; i++) {
        const struct whylate_record *record = journey->records[i];
        if (record->time_ns == mention.end_ns &&
            strcmp(whylate_reader_event(held->reader, record->event)->name, mention.end_stage) ==
                0) {
            return true;
        }
    }
    return !mention.end_stage;
}

const struct whylate_journey *wly_held_find(const struct wly_held *held, struct wly_mention mention)
{
    for (size_t i = 0; i < held->all.count; i++) {
        if (is_meant(held, held->all.items[i], mention)) {
            return held->all.items[i];
        }
    }
    return NULL;
}

size_t wly_mentions_of(const struct whylate_journey *journey,
                       struct wly_mention mentions[WLY_MAX_MENTIONS_OF_ONE])
{
    const struct whylate_backlog *behind = journey->verdict.behind;
    size_t count = 0;
    if (behind && !behind->is_activity) {
        mentions[count++] = wly_mention_of_hop(behind);
    }
    for (size_t i = journey->chain_count; i-- > 0 && count + 2 <= WLY_MAX_MENTIONS_OF_ONE;) {
        const struct whylate_step *step = &journey->chain[i];
        struct wly_mention mention = {0, step->start_ns, step->end_ns, NULL};
        if (wly_step_serves_another(journey, step, &mention.id)) {
            mentions[count++] = mention;
        }
        if (step->has_behind && step->behind != journey->id) {
            mention.id = step->behind;
            mentions[count++] = mention;
        }
    }
    return count;
}

static void hold(struct wly_held *held, const struct whylate_journey *journey)
{
    if (journey && wly_held_place(held, journey) == SIZE_MAX) {
        *WLY_APPEND(&held->all) = journey;
    }
}

static void mention(struct wly_held *held, struct wly_mention one)
{
    if (held->mentions.count < MAX_MENTIONS && !wly_held_find(held, one)) {
        *WLY_APPEND(&held->mentions) = one;
        wly_map_put(&held->mentioned_ids, one.id, 0, 1);
    }
}

static void mention_blamed(struct wly_held *held, const struct whylate_journey *journey)
{
    struct wly_mention mentions[WLY_MAX_MENTIONS_OF_ONE];
    for (size_t i = wly_mentions_of(journey, mentions); i-- > 0;) {
        mention(held, mentions[i]);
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

static bool waited_behind(const struct whylate_journey *journey,
                          const struct whylate_journey *other)
{
    const struct whylate_backlog *backlog = wly_backlog_of(&journey->verdict);
    struct whylate_backlog stall = stall_of(other);
    return backlog && backlog->from && stall.stream == backlog->stream &&
           stall.start_ns < backlog->end_ns && backlog->start_ns < stall.end_ns;
}

/* One thread or unit did one thing at one time. A table's or a model's own steps have neither. */
static bool share_a_root(const struct whylate_journey *journey, const struct whylate_journey *other)
{
    const struct whylate_step *a = wly_root_of(journey);
    const struct whylate_step *b = wly_root_of(other);
    return a && b && (a->tid || a->clock) && a->tid == b->tid && a->role && b->role &&
           strcmp(a->role, b->role) == 0 && a->cause == b->cause &&
           a->cause != WHYLATE_CAUSE_UNKNOWN && a->cause != WHYLATE_CAUSE_AWAITING &&
           a->start_ns < b->end_ns && b->start_ns < a->end_ns;
}

static bool is_another_victim(const struct wly_held *held, const struct whylate_journey *journey)
{
    for (size_t i = 0; journey->verdict.hop && i < held->all.count; i++) {
        const struct whylate_journey *other = held->all.items[i];
        if (other->verdict.hop && (waited_behind(journey, other) || share_a_root(journey, other))) {
            return true;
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
         !settings->has_id && held->all.count < settings->worst && i < summary->incident_count;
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
    held->reader = analysis->reader;
    choose_worst(held, analysis, settings);
    for (size_t i = 0; i < incident_count; i++) {
        hold(held, summary->incidents[i].slowest);
    }
    for (size_t i = 0; i < incident_count; i++) {
        const struct whylate_backlog *origin = &summary->incidents[i].origin;
        if (!origin->is_activity) {
            mention(held, wly_mention_of_hop(origin));
        }
    }
    for (size_t i = 0; i < WLY_MIN(summary->root_count, WLY_PAGE_ROOTS); i++) {
        mention(held, wly_mention_of_example(&summary->roots[i]));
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
        if (is_meant(held, journey, *one) && !wly_held_find(held, *one)) {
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
