#include "analysis/summary.h"

#include "analysis/excess.h"

#define TAIL_PART 100U

uint32_t wly_summary_hop_number(struct wly_summary *summary, uint32_t from, uint32_t to,
                                uint32_t occurrence)
{
    uint64_t found = wly_map_get(&summary->merged_by_key, (uint64_t)from << 32 | to, occurrence);
    if (!found) {
        *WLY_APPEND(&summary->merged) = (struct wly_merged_hop){from, to, occurrence};
        found = summary->merged.count;
        wly_map_put(&summary->merged_by_key, (uint64_t)from << 32 | to, occurrence, found);
    }
    return (uint32_t)found - 1;
}

void *wly_summary_block(struct wly_summary *summary, size_t count, size_t item_bytes)
{
    return *WLY_APPEND(&summary->blocks) = wly_allocate(count, item_bytes);
}

static void free_blocks(struct wly_summary *summary)
{
    while (summary->blocks.count) {
        free(summary->blocks.items[--summary->blocks.count]);
    }
    while (summary->histograms.count) {
        whylate_histogram_free(summary->histograms.items[--summary->histograms.count]);
    }
}

void wly_summary_free(struct wly_summary *summary)
{
    free_blocks(summary);
    free(summary->blocks.items);
    free(summary->histograms.items);
    free(summary->merged.items);
    wly_map_free(&summary->merged_by_key);
}

struct whylate_distribution wly_distribution_of(const struct whylate_histogram *histogram)
{
    return (struct whylate_distribution){
        .count = whylate_histogram_count(histogram),
        .min_ns = whylate_histogram_min(histogram),
        .p50_ns = whylate_histogram_quantile(histogram, 0.5),
        .p90_ns = whylate_histogram_quantile(histogram, 0.9),
        .p99_ns = whylate_histogram_quantile(histogram, 0.99),
        .p999_ns = whylate_histogram_quantile(histogram, 0.999),
        .max_ns = whylate_histogram_max(histogram),
        .mean_ns = whylate_histogram_mean(histogram),
        .histogram = histogram,
    };
}

/* `more` may be NULL. wly_distribution_of() then fills in the rest. */
static void add_to(struct wly_summary *summary, struct whylate_distribution *all,
                   const struct whylate_histogram *more)
{
    if (!all->histogram) {
        all->histogram = *WLY_APPEND(&summary->histograms) = whylate_histogram_new();
    }
    if (more) {
        whylate_histogram_merge((struct whylate_histogram *)all->histogram, more);
    }
}

/* The journeys of one kind that are in the tail: those of one class and all above it. */
struct tail {
    uint32_t first_class;
    uint64_t journeys;
};

struct class_of_kind {
    double excess;
    uint32_t kind, class;
    uint64_t journeys;
};

static int most_excess_first(const void *left, const void *right)
{
    const struct class_of_kind *a = left;
    const struct class_of_kind *b = right;
    int order = WLY_COMPARE(b->excess, a->excess);
    order = order ? order : WLY_COMPARE(a->kind, b->kind);
    return order ? order : WLY_COMPARE(b->class, a->class);
}

/* The tail is the 1% that most exceed their kind's typical total, in whole classes. */
static struct tail *find_tails(const struct wly_tally *shown, const struct wly_tally *baseline)
{
    struct tail *tails = wly_allocate(shown->kinds.count, sizeof *tails);
    WLY_ARRAY(struct class_of_kind) all = {0};
    for (uint32_t kind = 0; kind < shown->kinds.count; kind++) {
        const struct wly_classes *classes = &shown->kinds.items[kind].times.classes;
        tails[kind].first_class = UINT32_MAX;
        for (uint32_t class = classes->first; class - classes->first < classes->count; class ++) {
            uint64_t journeys = classes->words[class - classes->first];
            if (journeys) {
                double typical = (double)wly_tally_kind(baseline, kind)->typical_span;
                *WLY_APPEND(&all) = (struct class_of_kind){
                    (double)wly_least_span_of(class) - typical, kind, class, journeys};
            }
        }
    }
    if (all.count) {
        qsort(all.items, all.count, sizeof *all.items, most_excess_first);
    }
    for (uint64_t i = 0, taken = 0;
         i < all.count && taken <= shown->by_status[WHYLATE_COMPLETE] / TAIL_PART; i++) {
        tails[all.items[i].kind].first_class = all.items[i].class;
        tails[all.items[i].kind].journeys += all.items[i].journeys;
        taken += all.items[i].journeys;
    }
    free(all.items);
    return tails;
}

struct summing {
    struct wly_summary *summary;
    const struct wly_tally *shown, *baseline;
    size_t cause_count;
    uint64_t *row;
    double *cause_excesses;
};

static struct whylate_hop_summary describe_hop(const struct summing *summing, uint32_t from,
                                               uint32_t to, uint32_t occurrence)
{
    const struct wly_stage *stages = summing->shown->vocabulary->stages.items;
    return (struct whylate_hop_summary){
        .from = stages[from].name,
        .to = stages[to].name,
        .occurrence = occurrence,
        .cause_ns = wly_summary_block(summing->summary, summing->cause_count, sizeof(uint64_t)),
    };
}

static void set_clock(struct whylate_hop_summary *hop, struct wly_hop_clock clock)
{
    hop->clock = clock.varies ? NULL : clock.name;
    hop->cycle_ps = clock.varies ? 0 : clock.period_ps;
}

static struct whylate_hop_summary summarise_hop(const struct summing *summing,
                                                const struct wly_hop_tally *hop)
{
    struct whylate_hop_summary out = describe_hop(summing, hop->from, hop->to, hop->occurrence);
    set_clock(&out, hop->clock);
    out.time = wly_distribution_of(hop->times.ns);
    out.time_ps = wly_distribution_of(hop->times.ps);
    out.position = (double)hop->position_sum / (double)WLY_MAX(out.time.count, 1);
    wly_classes_sum(&hop->times.classes, 0, UINT32_MAX, summing->row, 1 + summing->cause_count);
    for (size_t cause = 0; cause < summing->cause_count; cause++) {
        ((uint64_t *)out.cause_ns)[cause] = !summing->shown->has_ps ? summing->row[1 + cause]
                                            : cause < hop->cause_ns.count
                                                ? hop->cause_ns.items[cause]
                                                : 0;
    }
    return out;
}

/* Leaves each hop's excess in its `tail_share`, and splits that among the causes. */
static void share_tail(const struct summing *summing, const struct wly_hop_tally *const *hops,
                       struct whylate_hop_summary *out, size_t count, struct tail tail)
{
    struct wly_part_of_path *parts = wly_allocate(count, sizeof *parts);
    uint64_t *row = summing->row;
    double span = 0;
    for (size_t i = 0; i < count; i++) {
        const struct wly_hop_tally *hop = hops[i];
        wly_classes_sum(&hop->times.classes, tail.first_class, UINT32_MAX, row,
                        1 + summing->cause_count);
        parts[i].typical =
            wly_tally_hop(summing->baseline, hop->kind, hop->from, hop->to, hop->occurrence);
        parts[i].count = row[0];
        parts[i].place = i;
        for (size_t cause = 0; cause < summing->cause_count; cause++) {
            parts[i].span += (double)row[1 + cause];
        }
        span += parts[i].span;
    }
    const struct wly_kind_tally *kind = wly_tally_kind(summing->baseline, hops[0]->kind);
    /* A lone message is the typical one, though some turns of its loops are above their median. */
    if (kind && span <= (double)kind->typical_span * (double)tail.journeys) {
        count = 0;
    }
    wly_share_excess(parts, count, kind, tail.journeys);
    for (const struct wly_part_of_path *part = parts; part < parts + count; part++) {
        out[part->place].tail_share = part->excess;
        wly_classes_sum(&hops[part->place]->times.classes, tail.first_class, UINT32_MAX, row,
                        1 + summing->cause_count);
        double all = 0;
        for (uint32_t cause = 0; cause < summing->cause_count; cause++) {
            all += wly_cause_excess(part, cause, (double)row[1 + cause]);
        }
        for (uint32_t cause = 0; cause < summing->cause_count && all > 0; cause++) {
            summing->cause_excesses[cause] +=
                wly_cause_excess(part, cause, (double)row[1 + cause]) / all * part->excess;
        }
    }
    free(parts);
}

static int by_kind_and_stages(const void *left, const void *right)
{
    const struct wly_hop_tally *a = *(struct wly_hop_tally *const *)left;
    const struct wly_hop_tally *b = *(struct wly_hop_tally *const *)right;
    int order = WLY_COMPARE(a->kind, b->kind);
    order = order ? order : WLY_COMPARE(a->from, b->from);
    order = order ? order : WLY_COMPARE(a->to, b->to);
    return order ? order : WLY_COMPARE(a->occurrence, b->occurrence);
}

static struct whylate_kind_summary summarise_kind(const struct summing *summing, uint32_t number)
{
    const struct wly_kind_tally *kind = wly_tally_kind(summing->shown, number);
    const struct wly_kind_tally *typical = wly_tally_kind(summing->baseline, number);
    bool has_ps = summing->shown->has_ps;
    return (struct whylate_kind_summary){
        .first_stage = summing->shown->vocabulary->stages.items[number].name,
        .kind = number,
        .total = wly_distribution_of(kind->times.ns),
        .total_ps = wly_distribution_of(kind->times.ps),
        .typical_ns = typical->typical_ns,
        .typical_ps = has_ps ? typical->typical_span : 0,
        .late_ns = has_ps ? typical->late_span / 1000 : typical->late_span,
        .late_ps = has_ps ? typical->late_span : 0,
    };
}

static __int128 worst_excess(const struct whylate_kind_summary *kind)
{
    return kind->total_ps.count ? (__int128)kind->total_ps.max_ns - kind->typical_ps
                                : (__int128)kind->total.max_ns - kind->typical_ns;
}

static int worst_kind_first(const void *left, const void *right)
{
    const struct whylate_kind_summary *a = left;
    const struct whylate_kind_summary *b = right;
    int order = WLY_COMPARE(worst_excess(b), worst_excess(a));
    return order ? order : WLY_COMPARE(a->kind, b->kind);
}

/* `own` has a summary for each of `hops`. */
static void merge_kinds(const struct summing *summing, const struct wly_hop_tally *const *hops,
                        struct whylate_hop_summary *own, size_t count)
{
    struct wly_summary *summary = summing->summary;
    double all_excess = 0;
    for (size_t i = 0; i < count; i++) {
        wly_summary_hop_number(summary, hops[i]->from, hops[i]->to, hops[i]->occurrence);
        all_excess += own[i].tail_share;
    }
    struct whylate_hop_summary *merged =
        wly_summary_block(summary, summary->merged.count, sizeof *merged);
    struct wly_hop_clock *clocks =
        wly_summary_block(summary, summary->merged.count, sizeof *clocks);
    for (size_t i = 0; i < summary->merged.count; i++) {
        const struct wly_merged_hop *key = &summary->merged.items[i];
        merged[i] = describe_hop(summing, key->from, key->to, key->occurrence);
        add_to(summary, &merged[i].time, NULL);
        add_to(summary, &merged[i].time_ps, NULL);
    }
    for (size_t i = 0; i < count; i++) {
        struct whylate_hop_summary *hop = &merged[wly_summary_hop_number(
            summary, hops[i]->from, hops[i]->to, hops[i]->occurrence)];
        own[i].tail_share /= all_excess > 0 ? all_excess : 1;
        wly_hop_clock_merge(&clocks[hop - merged], hops[i]->clock);
        hop->tail_share += own[i].tail_share;
        hop->position += (double)hops[i]->position_sum;
        add_to(summary, &hop->time, hops[i]->times.ns);
        add_to(summary, &hop->time_ps, hops[i]->times.ps);
        for (size_t cause = 0; cause < summing->cause_count; cause++) {
            ((uint64_t *)hop->cause_ns)[cause] += own[i].cause_ns[cause];
        }
    }
    for (size_t i = 0; i < summary->merged.count; i++) {
        set_clock(&merged[i], clocks[i]);
        merged[i].time = wly_distribution_of(merged[i].time.histogram);
        merged[i].time_ps = wly_distribution_of(merged[i].time_ps.histogram);
        merged[i].position /= (double)WLY_MAX(merged[i].time.count, 1);
    }
    for (size_t cause = 0; cause < summing->cause_count && all_excess > 0; cause++) {
        summing->cause_excesses[cause] /= all_excess;
    }
    summary->public.hops = merged;
    summary->public.hop_count = summary->merged.count;
}

static void summarise_kinds(const struct summing *summing)
{
    struct wly_summary *summary = summing->summary;
    struct whylate_summary *public = &summary->public;
    const struct wly_tally *shown = summing->shown;
    size_t count = shown->hops.count;
    const struct wly_hop_tally **hops = wly_copy(shown->hops.items, count * sizeof(void *));
    qsort(hops, count, sizeof(void *), by_kind_and_stages);
    struct whylate_hop_summary *own = wly_summary_block(summary, count, sizeof *own);
    struct whylate_kind_summary *kinds =
        wly_summary_block(summary, shown->kinds.count, sizeof *kinds);
    struct tail *tails = find_tails(shown, summing->baseline);
    add_to(summary, &public->total, NULL);
    add_to(summary, &public->total_ps, NULL);
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint32_t number = hops[first]->kind;
        for (; end < count && hops[end]->kind == number; end++) {
            own[end] = summarise_hop(summing, hops[end]);
        }
        if (wly_tally_kind(shown, number)) {
            struct whylate_kind_summary *kind = &kinds[public->kind_count++];
            *kind = summarise_kind(summing, number);
            kind->hops = &own[first];
            kind->hop_count = end - first;
            share_tail(summing, &hops[first], &own[first], end - first, tails[number]);
            add_to(summary, &public->total, kind->total.histogram);
            add_to(summary, &public->total_ps, kind->total_ps.histogram);
        }
    }
    merge_kinds(summing, hops, own, count);
    qsort(kinds, public->kind_count, sizeof *kinds, worst_kind_first);
    public->kinds = kinds;
    public->late_ns = kinds->late_ns;
    public->total = wly_distribution_of(public->total.histogram);
    public->total_ps = wly_distribution_of(public->total_ps.histogram);
    free(tails);
    free(hops);
}

static int compare_outcomes(const void *left, const void *right)
{
    const struct whylate_outcome *a = left;
    const struct whylate_outcome *b = right;
    int order = WLY_COMPARE(b->count, a->count);
    order = order ? order : WLY_COMPARE(a->example_id, b->example_id);
    order = order ? order
                  : strcmp(a->last_stage ? a->last_stage : "", b->last_stage ? b->last_stage : "");
    order =
        order ? order
              : strcmp(a->drop_reason ? a->drop_reason : "", b->drop_reason ? b->drop_reason : "");
    return order ? order : WLY_COMPARE(a->first_stage_missing, b->first_stage_missing);
}

void wly_summarise(struct wly_summary *summary, const struct wly_tally *shown,
                   const struct wly_tally *baseline)
{
    free_blocks(summary);
    size_t cause_count = shown->vocabulary->causes.texts.count;
    struct summing summing = {summary,
                              shown,
                              baseline,
                              cause_count,
                              wly_summary_block(summary, 1 + cause_count, sizeof(uint64_t)),
                              wly_summary_block(summary, cause_count, sizeof(double))};
    struct whylate_outcome *outcomes =
        wly_summary_block(summary, shown->outcomes.count, sizeof *outcomes);
    for (size_t i = 0; i < shown->outcomes.count; i++) {
        outcomes[i] = shown->outcomes.items[i].outcome;
    }
    qsort(outcomes, shown->outcomes.count, sizeof *outcomes, compare_outcomes);
    const uint64_t *counts = shown->by_status;
    summary->public = (struct whylate_summary){
        .messages = counts[WHYLATE_COMPLETE] + counts[WHYLATE_DROPPED] + counts[WHYLATE_INCOMPLETE],
        .complete = counts[WHYLATE_COMPLETE],
        .dropped = counts[WHYLATE_DROPPED],
        .incomplete = counts[WHYLATE_INCOMPLETE],
        .cause_tail_shares = summing.cause_excesses,
        .cause_count = (uint32_t)cause_count,
        .outcomes = outcomes,
        .outcome_count = shown->outcomes.count,
        .has_ps = shown->has_ps,
    };
    memcpy(summary->public.flagged, shown->flagged, sizeof shown->flagged);
    summarise_kinds(&summing);
}
