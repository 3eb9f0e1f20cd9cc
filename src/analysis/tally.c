#include "analysis/tally.h"

#include <math.h>

/* Where a pair of stages comes more often than this in a journey, the rest count as one hop. */
#define MAX_OCCURRENCES 64U
#define TAIL_FRACTION 0.99

void wly_tally_init(struct wly_tally *tally, const struct wly_vocabulary *vocabulary)
{
    *tally = (struct wly_tally){.vocabulary = vocabulary, .total = whylate_histogram_new()};
}

static void free_hop(struct wly_hop_tally *hop)
{
    for (unsigned page = 0; page < WLY_CLASS_PAGES; page++) {
        for (unsigned i = 0; hop->pages[page] && i < WLY_CLASSES_PER_PAGE; i++) {
            if (hop->pages[page][i].declared) {
                free(hop->pages[page][i].declared->cause_ns.items);
                free(hop->pages[page][i].declared);
            }
        }
        free(hop->pages[page]);
    }
    whylate_histogram_free(hop->time);
    free(hop->cause_ns.items);
    free(hop->typical_cause_ns.items);
    free(hop);
}

void wly_tally_free(struct wly_tally *tally)
{
    for (size_t i = 0; i < tally->hops.count; i++) {
        free_hop(tally->hops.items[i]);
    }
    for (size_t i = 0; i < tally->total_by_kind.count; i++) {
        whylate_histogram_free(tally->total_by_kind.items[i]);
    }
    whylate_histogram_free(tally->total);
    free(tally->total_by_kind.items);
    free(tally->hops.items);
    free(tally->outcomes.items);
    free(tally->hop_summaries.items);
    free(tally->sorted_outcomes.items);
    free(tally->cause_tail_shares.items);
    wly_map_free(&tally->hop_by_stages);
    wly_map_free(&tally->outcome_by_names);
}

static uint32_t stage_of(const struct wly_tally *tally, const struct whylate_record *record)
{
    return tally->vocabulary->terms.items[record->event].stage;
}

static uint32_t add_hop(struct wly_tally *tally, uint32_t from, uint32_t to, uint32_t occurrence)
{
    struct wly_hop_tally *hop = wly_allocate(1, sizeof *hop);
    *hop = (struct wly_hop_tally){
        .from = from, .to = to, .occurrence = occurrence, .time = whylate_histogram_new()};
    *WLY_APPEND(&tally->hops) = hop;
    return (uint32_t)tally->hops.count;
}

/* The same pair of stages further down a journey is another hop, unless it is a retry. */
static uint32_t number_of(struct wly_tally *tally, const struct whylate_hop *hop)
{
    uint32_t from = stage_of(tally, hop->from_record);
    uint32_t to = stage_of(tally, hop->to_record);
    uint32_t found = (uint32_t)wly_map_get(&tally->hop_by_stages, from, to);
    if (!found) {
        found = add_hop(tally, from, to, 0);
        wly_map_put(&tally->hop_by_stages, from, to, found);
    }
    struct wly_hop_tally *known = tally->hops.items[found - 1];
    while (!hop->is_retry && known->last_journey == tally->summary.messages &&
           known->occurrence + 1 < MAX_OCCURRENCES) {
        found = known->next_occurrence ? known->next_occurrence
                                       : add_hop(tally, from, to, known->occurrence + 1);
        known->next_occurrence = found;
        known = tally->hops.items[found - 1];
    }
    known->last_journey = hop->is_retry ? known->last_journey : tally->summary.messages;
    return found - 1;
}

struct wly_hop_tally *wly_tally_hop(struct wly_tally *tally, uint32_t from, uint32_t to,
                                    uint32_t occurrence)
{
    uint32_t found = (uint32_t)wly_map_get(&tally->hop_by_stages, from, to);
    if (!found) {
        found = add_hop(tally, from, to, 0);
        wly_map_put(&tally->hop_by_stages, from, to, found);
    }
    struct wly_hop_tally *hop = tally->hops.items[found - 1];
    while (hop->occurrence < WLY_MIN(occurrence, MAX_OCCURRENCES - 1)) {
        if (!hop->next_occurrence) {
            hop->next_occurrence = add_hop(tally, from, to, hop->occurrence + 1);
        }
        hop = tally->hops.items[hop->next_occurrence - 1];
    }
    return hop;
}

static void add_time(const struct wly_tally *tally, struct whylate_histogram *histogram,
                     uint64_t ns)
{
    if (tally->additions) {
        *WLY_APPEND(&tally->additions->all) = (struct wly_addition){histogram, ns};
    } else {
        whylate_histogram_add(histogram, ns);
    }
}

static void add_causes(struct wly_hop_tally *tally, const struct whylate_hop *hop, unsigned class)
{
    struct wly_class_sums *sums = wly_hop_class(tally, class);
    sums->count++;
    tally->journeys += !hop->is_retry;
    for (const struct whylate_cause_time *cause = hop->causes;
         cause < hop->causes + hop->cause_count; cause++) {
        *wly_class_cause_ns(sums, cause->cause) += cause->ns;
    }
}

static void add_outcome(struct wly_tally *tally, const struct whylate_journey *journey)
{
    bool is_dropped = journey->status == WHYLATE_DROPPED;
    struct whylate_outcome outcome = {journey->status,
                                      journey->last_stage,
                                      is_dropped ? journey->drop_reason : NULL,
                                      journey->first_stage_missing && !is_dropped,
                                      0,
                                      journey->id};
    uint64_t subkey = (uintptr_t)outcome.drop_reason + outcome.first_stage_missing;
    uint64_t found = wly_map_get(&tally->outcome_by_names, (uintptr_t)outcome.last_stage, subkey);
    if (!found) {
        *WLY_APPEND(&tally->outcomes) = outcome;
        found = tally->outcomes.count;
        wly_map_put(&tally->outcome_by_names, (uintptr_t)outcome.last_stage, subkey, found);
    }
    tally->outcomes.items[found - 1].count++;
}

void wly_tally_add(struct wly_tally *tally, const struct whylate_journey *journey,
                   struct whylate_hop *unnumbered)
{
    const struct whylate_hop *hops = journey->hops;
    struct whylate_summary *summary = &tally->summary;
    summary->messages++;
    for (uint32_t flags = journey->flags; flags; flags &= flags - 1) {
        summary->flagged[__builtin_ctz(flags)]++;
    }
    for (size_t i = 0; unnumbered && i < journey->hop_count; i++) {
        unnumbered[i].number = number_of(tally, &unnumbered[i]);
    }
    if (journey->status != WHYLATE_COMPLETE) {
        summary->dropped += journey->status == WHYLATE_DROPPED;
        summary->incomplete += journey->status == WHYLATE_INCOMPLETE;
        add_outcome(tally, journey);
        return;
    }
    summary->complete++;
    struct whylate_histogram **peers = WLY_AT(&tally->total_by_kind, journey->kind);
    *peers = *peers ? *peers : whylate_histogram_new();
    add_time(tally, *peers, journey->total_ns);
    unsigned class = wly_class_of(journey->total_ns);
    for (size_t i = 0; i < journey->hop_count; i++) {
        struct wly_hop_tally *hop = tally->hops.items[hops[i].number];
        hop->position_sum += i;
        add_time(tally, hop->time, hops[i].ns);
        add_causes(hop, &hops[i], class);
    }
}

const struct whylate_histogram *wly_tally_peers(const struct wly_tally *tally,
                                                const struct whylate_journey *journey)
{
    uint32_t kind = journey->kind;
    return kind < tally->total_by_kind.count && tally->total_by_kind.items[kind]
               ? tally->total_by_kind.items[kind]
               : tally->total;
}

static struct whylate_distribution distribution_of(const struct whylate_histogram *histogram)
{
    uint64_t count = whylate_histogram_count(histogram);
    return (struct whylate_distribution){
        .count = count,
        .min_ns = count ? whylate_histogram_min(histogram) : 0,
        .p50_ns = whylate_histogram_quantile(histogram, 0.5),
        .p90_ns = whylate_histogram_quantile(histogram, 0.9),
        .p99_ns = whylate_histogram_quantile(histogram, 0.99),
        .p999_ns = whylate_histogram_quantile(histogram, 0.999),
        .max_ns = whylate_histogram_max(histogram),
        .mean_ns = count ? whylate_histogram_mean(histogram) : 0,
        .histogram = histogram,
    };
}

/* Sums the hop's causes over the classes from `first` to `last`, and returns its count in them. */
static uint64_t sum_classes(const struct wly_hop_tally *hop, unsigned first, unsigned last,
                            uint64_t *cause_ns, size_t cause_count)
{
    uint64_t count = 0;
    memset(cause_ns, 0, cause_count * sizeof *cause_ns);
    for (unsigned class = first; class <= last; class ++) {
        const struct wly_class_sums *page = hop->pages[class / WLY_CLASSES_PER_PAGE];
        if (!page) {
            class |= WLY_CLASSES_PER_PAGE - 1;
            continue;
        }
        const struct wly_class_sums *sums = &page[class % WLY_CLASSES_PER_PAGE];
        count += sums->count;
        for (unsigned cause = 0; cause < WHYLATE_CAUSE_DECLARED; cause++) {
            cause_ns[cause] += sums->cause_ns[cause];
        }
        for (size_t cause = WHYLATE_CAUSE_DECLARED;
             sums->declared && cause < sums->declared->cause_ns.count; cause++) {
            cause_ns[cause] += sums->declared->cause_ns.items[cause];
        }
    }
    return count;
}

/* The hop's median, split as its time is in the faster half of the journeys. */
static void find_typical_causes(struct wly_hop_tally *hop, uint64_t typical_ns,
                                unsigned median_class, size_t cause_count)
{
    uint64_t *cause_ns = hop->cause_ns.items;
    if (!sum_classes(hop, 0, median_class, cause_ns, cause_count)) {
        sum_classes(hop, 0, wly_class_of(UINT64_MAX), cause_ns, cause_count);
    }
    double all_ns = 0;
    for (size_t cause = 0; cause < cause_count; cause++) {
        all_ns += (double)cause_ns[cause];
    }
    for (size_t cause = 0; cause < cause_count; cause++) {
        hop->typical_cause_ns.items[cause] =
            all_ns > 0 ? (double)typical_ns * ((double)cause_ns[cause] / all_ns) : 0;
    }
}

/* What the hop takes in the tail beyond its typical time, which is added to each cause's share. */
static double tail_excess_ns(struct wly_tally *tally, struct wly_hop_tally *hop)
{
    size_t cause_count = tally->summary.cause_count;
    uint64_t *cause_ns = hop->cause_ns.items;
    unsigned median_class = wly_class_of(tally->summary.total.p50_ns);
    /* A hop that faster journeys hardly take, such as a retry, is all excess. */
    uint64_t in_faster_half = sum_classes(hop, 0, median_class, cause_ns, cause_count);
    bool is_usual = hop->journeys && (in_faster_half * 50 >= hop->journeys ||
                                      hop->journeys * 20 >= tally->summary.complete);
    uint64_t count =
        sum_classes(hop, wly_class_of(whylate_histogram_quantile(tally->total, TAIL_FRACTION)),
                    wly_class_of(UINT64_MAX), cause_ns, cause_count);
    double hop_excess_ns = 0;
    for (size_t cause = 0; cause < cause_count; cause++) {
        double excess_ns = (double)cause_ns[cause] -
                           (is_usual ? (double)count * hop->typical_cause_ns.items[cause] : 0);
        tally->cause_tail_shares.items[cause] += fmax(excess_ns, 0);
        hop_excess_ns += excess_ns;
    }
    return fmax(hop_excess_ns, 0);
}

static void summarise_hops(struct wly_tally *tally)
{
    struct whylate_summary *summary = &tally->summary;
    WLY_RESERVE(&tally->hop_summaries, tally->hops.count);
    double all_excess_ns = 0;
    for (size_t i = 0; i < tally->hops.count; i++) {
        struct wly_hop_tally *hop = tally->hops.items[i];
        WLY_RESERVE(&hop->cause_ns, summary->cause_count);
        WLY_RESERVE(&hop->typical_cause_ns, summary->cause_count);
        struct whylate_hop_summary *out = &tally->hop_summaries.items[i];
        *out = (struct whylate_hop_summary){
            .from = tally->vocabulary->stages.items[hop->from].name,
            .to = tally->vocabulary->stages.items[hop->to].name,
            .occurrence = hop->occurrence,
            .time = distribution_of(hop->time),
            .cause_ns = hop->cause_ns.items,
        };
        out->position = (double)hop->position_sum / (double)WLY_MAX(out->time.count, 1);
        find_typical_causes(hop, out->time.p50_ns, wly_class_of(summary->total.p50_ns),
                            summary->cause_count);
        out->tail_share = tail_excess_ns(tally, hop);
        all_excess_ns += out->tail_share;
        sum_classes(hop, 0, wly_class_of(UINT64_MAX), hop->cause_ns.items, summary->cause_count);
    }
    for (size_t i = 0; i < tally->hops.count; i++) {
        tally->hop_summaries.items[i].tail_share /= all_excess_ns > 0 ? all_excess_ns : 1;
    }
    summary->hops = tally->hop_summaries.items;
    summary->hop_count = tally->hops.count;
}

static int compare_outcomes(const void *left, const void *right)
{
    const struct whylate_outcome *a = left;
    const struct whylate_outcome *b = right;
    return a->count != b->count ? WLY_COMPARE(b->count, a->count)
                                : WLY_COMPARE(a->example_id, b->example_id);
}

void wly_tally_summarise(struct wly_tally *tally)
{
    struct whylate_summary *summary = &tally->summary;
    whylate_histogram_free(tally->total);
    tally->total = whylate_histogram_new();
    for (size_t kind = 0; kind < tally->total_by_kind.count; kind++) {
        if (tally->total_by_kind.items[kind]) {
            whylate_histogram_merge(tally->total, tally->total_by_kind.items[kind]);
        }
    }
    summary->total = distribution_of(tally->total);
    summary->cause_count = (uint32_t)tally->vocabulary->causes.texts.count;
    WLY_RESERVE(&tally->cause_tail_shares, summary->cause_count);
    double *shares = tally->cause_tail_shares.items;
    memset(shares, 0, summary->cause_count * sizeof *shares);
    summarise_hops(tally);
    double all_excess_ns = 0;
    for (uint32_t cause = 0; cause < summary->cause_count; cause++) {
        all_excess_ns += shares[cause];
    }
    for (uint32_t cause = 0; cause < summary->cause_count && all_excess_ns > 0; cause++) {
        shares[cause] /= all_excess_ns;
    }
    summary->cause_tail_shares = shares;

    summary->outcome_count = tally->outcomes.count;
    if (summary->outcome_count) {
        WLY_RESERVE(&tally->sorted_outcomes, summary->outcome_count);
        memcpy(tally->sorted_outcomes.items, tally->outcomes.items,
               summary->outcome_count * sizeof *summary->outcomes);
        qsort(tally->sorted_outcomes.items, summary->outcome_count, sizeof *summary->outcomes,
              compare_outcomes);
    }
    summary->outcomes = tally->sorted_outcomes.items;
}
