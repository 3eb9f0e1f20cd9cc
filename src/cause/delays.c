#include "cause/delays.h"

/* A hop or a cause with less than this part of a message's lateness is noise. */
#define LEAST_PART 16U

static uint64_t excess_of(const struct whylate_journey *journey, const struct whylate_hop *hop)
{
    return hop == journey->verdict.hop ? WLY_MIN(journey->verdict.excess_ns, hop->ns)
                                       : hop->ns - WLY_MIN(hop->ns, hop->typical_ns);
}

static uint64_t usual_ns_on(const struct whylate_journey *journey, uint32_t stream)
{
    uint64_t usual_ns = 0;
    for (size_t i = 0; i < journey->hop_count; i++) {
        const struct whylate_hop *hop = &journey->hops[i];
        if (hop->from_record->stream == stream && hop->to_record->stream == stream) {
            usual_ns = WLY_MAX(usual_ns, hop->typical_ns);
        }
    }
    return usual_ns;
}

/* The verdict's, which knows what is typical of each cause, or else the longest. */
static const struct whylate_cause_time *first_cause(const struct whylate_verdict *verdict,
                                                    const struct whylate_hop *hop)
{
    uint32_t wanted = verdict->other_branch ? WHYLATE_CAUSE_QUEUED : verdict->cause;
    const struct whylate_cause_time *longest = hop->causes;
    for (const struct whylate_cause_time *at = hop->causes; at < hop->causes + hop->cause_count;
         at++) {
        if (hop == verdict->hop && at->cause == wanted) {
            return at;
        }
        longest = at->ns > longest->ns ? at : longest;
    }
    return longest;
}

/* The hop's excess goes first to one cause, and what is left to the others by their times. So the
 * usual work of a hop has no part in a stall:
 *
 *     typical   running 20                 now   running 20, blocked 15: all 15 are `blocked`
 */
static void add_hop(struct wly_delays *delays, const struct whylate_journey *journey,
                    const struct whylate_hop *hop, uint64_t least_ns)
{
    const struct whylate_evidence *evidence = hop->evidence;
    bool has_backlog = evidence && evidence->has_backlog && evidence->backlog.from;
    struct wly_delay delay = {
        .rank = (journey->id ^ journey->start_ns) * 0x9E3779B97F4A7C15U,
        .from = {hop->from_record->time_ns, hop->from_record->stream,
                 evidence && evidence->was_overtaken},
        .end_ns = hop->to_record->time_ns,
        .backlog_ns = has_backlog ? evidence->backlog.start_ns : hop->from_record->time_ns,
        .usual_ns = usual_ns_on(journey, hop->to_record->stream),
        .stream = hop->to_record->stream,
        .backlog_cause = has_backlog ? evidence->backlog.cause : WHYLATE_CAUSE_QUEUED,
    };
    delay.rank = (delay.rank ^ delay.rank >> 32) * 0xD6E8FEB86659FD93U;
    const struct whylate_cause_time *first = first_cause(&journey->verdict, hop);
    uint64_t excess_ns = excess_of(journey, hop);
    uint64_t first_ns = WLY_MIN(first->ns, excess_ns);
    double share =
        hop->ns > first->ns ? (double)(excess_ns - first_ns) / (double)(hop->ns - first->ns) : 0;
    for (const struct whylate_cause_time *at = hop->causes; at < hop->causes + hop->cause_count;
         at++) {
        delay.cause = at->cause;
        delay.lateness_ns = at == first ? first_ns : (uint64_t)((double)at->ns * share);
        delay.is_verdicts = at == first && hop == journey->verdict.hop;
        if (delay.lateness_ns > least_ns || delay.is_verdicts) {
            *WLY_APPEND(&delays->all) = delay;
        }
    }
}

void wly_delays_add(struct wly_delays *delays, const struct whylate_journey *journey)
{
    uint64_t lateness_ns = journey->total_ns - WLY_MIN(journey->total_ns, journey->typical_ns);
    uint64_t sum_ns = 0;
    for (size_t i = 0; i < journey->hop_count; i++) {
        sum_ns += excess_of(journey, &journey->hops[i]);
    }
    uint64_t least_ns = WLY_MAX(lateness_ns, sum_ns) / LEAST_PART;
    for (const struct whylate_hop *hop = journey->hops; hop < journey->hops + journey->hop_count;
         hop++) {
        if (hop->cause_count &&
            (hop == journey->verdict.hop || excess_of(journey, hop) > least_ns)) {
            add_hop(delays, journey, hop, least_ns);
        }
    }
}

static int by_rank(const void *left, const void *right)
{
    const struct wly_delay *a = left;
    const struct wly_delay *b = right;
    int order = WLY_COMPARE(a->rank, b->rank);
    order = order ? order : WLY_COMPARE(a->end_ns, b->end_ns);
    order = order ? order : WLY_COMPARE(a->cause, b->cause);
    return order ? order : WLY_COMPARE(a->lateness_ns, b->lateness_ns);
}

void wly_delays_sample(struct wly_delays *delays)
{
    if (delays->all.count > 1) {
        qsort(delays->all.items, delays->all.count, sizeof *delays->all.items, by_rank);
    }
    delays->all.count = WLY_MIN(delays->all.count, WLY_SAMPLED_DELAYS);
}
