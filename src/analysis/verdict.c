/* The verdict: the hop that most exceeds its typical time, and the cause of most of that excess. */
#include "analysis/keep.h"

static uint64_t beyond(uint64_t ns, uint64_t typical_ns)
{
    return ns > typical_ns ? ns - typical_ns : 0;
}

static const struct whylate_hop *most_excessive(const struct whylate_journey *journey)
{
    const struct whylate_hop *worst = journey->hops;
    for (const struct whylate_hop *hop = worst; hop < journey->hops + journey->hop_count; hop++) {
        __int128 lead =
            ((__int128)hop->ns - hop->typical_ns) - ((__int128)worst->ns - worst->typical_ns);
        if (lead > 0 || (lead == 0 && hop->ns > worst->ns)) {
            worst = hop;
        }
    }
    return worst;
}

/* The longest hop that most journeys of this kind do not take, or NULL. */
static const struct whylate_hop *longest_unusual(const struct whylate_journey *journey,
                                                 const struct wly_tally *tally)
{
    uint64_t peers = whylate_histogram_count(wly_tally_peers(tally, journey));
    const struct whylate_hop *longest = NULL;
    for (const struct whylate_hop *hop = journey->hops; hop < journey->hops + journey->hop_count;
         hop++) {
        bool is_unusual = hop->is_retry || tally->hops.items[hop->number]->journeys * 2 < peers;
        if (is_unusual && (!longest || hop->ns > longest->ns)) {
            longest = hop;
        }
    }
    return longest;
}

static void find_cause(struct whylate_verdict *verdict, const struct wly_hop_tally *tally)
{
    const struct whylate_hop *hop = verdict->hop;
    double most_excess_ns = 0;
    verdict->cause = WHYLATE_CAUSE_UNKNOWN;
    for (uint32_t i = 0; i < hop->cause_count; i++) {
        /* Without an excess to explain, the cause is simply the largest. */
        bool against_typical = verdict->excess_ns && !verdict->unusual_hop;
        double excess_ns =
            (double)hop->causes[i].ns -
            (against_typical ? tally->typical_cause_ns.items[hop->causes[i].cause] : 0);
        if (i == 0 || excess_ns > most_excess_ns) {
            most_excess_ns = excess_ns;
            verdict->cause = hop->causes[i].cause;
            verdict->cause_ns = hop->causes[i].ns;
        }
    }
}

static void follow_backlog(struct whylate_verdict *verdict)
{
    const struct whylate_evidence *evidence = verdict->hop->evidence;
    if (verdict->cause != WHYLATE_CAUSE_QUEUED || !evidence || !evidence->has_backlog) {
        return;
    }
    const struct whylate_backlog *backlog = &evidence->backlog;
    if (backlog->same_journey && backlog->end_ns - backlog->start_ns >= verdict->excess_ns / 2) {
        verdict->from = backlog->from;
        verdict->to = backlog->to;
        verdict->cause = backlog->cause;
        verdict->cause_ns = backlog->cause_ns;
        verdict->other_branch = backlog;
    } else {
        verdict->behind = backlog;
    }
}

void wly_journey_judge(struct whylate_journey *journey, const struct wly_tally *tally)
{
    struct whylate_hop *hops = (struct whylate_hop *)journey->hops;
    journey->typical_ns = whylate_histogram_quantile(wly_tally_peers(tally, journey), 0.5);
    journey->verdict = (struct whylate_verdict){.cause = WHYLATE_CAUSE_UNKNOWN};
    if (!journey->hop_count) {
        return;
    }
    for (size_t i = 0; i < journey->hop_count; i++) {
        hops[i].typical_ns = tally->summary.hops[hops[i].number].time.p50_ns;
    }
    struct whylate_verdict *verdict = &journey->verdict;
    verdict->hop = most_excessive(journey);
    verdict->excess_ns = beyond(verdict->hop->ns, verdict->hop->typical_ns);

    /* A hop that only slow journeys take is as long as its own median, and so never exceeds it. */
    const struct whylate_hop *unusual = longest_unusual(journey, tally);
    uint64_t lateness_ns = beyond(journey->total_ns, journey->typical_ns);
    if (unusual && verdict->excess_ns < lateness_ns / 2 &&
        WLY_MIN(unusual->ns, lateness_ns) > verdict->excess_ns) {
        verdict->hop = unusual;
        verdict->excess_ns = WLY_MIN(unusual->ns, lateness_ns);
        verdict->unusual_hop = true;
    }
    verdict->from = verdict->hop->from;
    verdict->to = verdict->hop->to;
    find_cause(verdict, tally->hops.items[verdict->hop->number]);
    follow_backlog(verdict);
}
