#include "analysis/excess.h"

#include <math.h>

#define PARTS_SEARCHED 256U /* for an earlier turn of a loop */

static double median_of(const struct wly_part_of_path *part)
{
    return part->typical ? (double)part->typical->typical_span : 0;
}

static int longest_first(const void *left, const void *right)
{
    const struct wly_part_of_path *a = left;
    const struct wly_part_of_path *b = right;
    int order = WLY_COMPARE(median_of(b), median_of(a));
    return order ? order : WLY_COMPARE(a->place, b->place);
}

void wly_share_excess(struct wly_part_of_path *parts, size_t count,
                      const struct wly_kind_tally *kind, uint64_t journeys)
{
    double detours = kind ? -(double)kind->typical_span * (double)journeys : INFINITY;
    for (size_t i = 0; i < count; i++) {
        detours += (double)parts[i].count * median_of(&parts[i]);
    }
    qsort(parts, count, sizeof *parts, longest_first);
    for (struct wly_part_of_path *part = parts; part < parts + count; part++) {
        uint64_t usual = part->typical ? part->typical->usual_count * journeys : 0;
        double unusual = (double)(part->count - WLY_MIN(part->count, usual)) * median_of(part);
        part->detour = fmax(fmin(unusual, detours), 0);
        detours -= part->detour;
        part->excess = fmax(part->span - (double)part->count * median_of(part) + part->detour, 0);
    }
}

double wly_cause_excess(const struct wly_part_of_path *part, uint32_t cause, double span)
{
    double typical = (double)part->count * median_of(part);
    if (typical <= 0 || cause >= part->typical->typical_cause_spans.count) {
        return span;
    }
    double share = part->typical->typical_cause_spans.items[cause] / median_of(part);
    return fmax(span - share * (typical - part->detour), 0);
}

uint32_t wly_peers_of(const struct wly_tally *baseline, const struct whylate_journey *journey)
{
    uint32_t peers = journey->kind;
    uint64_t most = 0;
    for (uint32_t kind = 0; journey->kind == WLY_NO_STAGE && kind < baseline->kinds.count; kind++) {
        const struct wly_kind_tally *other = wly_tally_kind(baseline, kind);
        if (other && whylate_histogram_count(other->times.ns) > most) {
            most = whylate_histogram_count(other->times.ns);
            peers = kind;
        }
    }
    return peers;
}

bool wly_journey_is_late(const struct wly_tally *baseline, const struct whylate_journey *journey)
{
    const struct wly_kind_tally *kind = wly_tally_kind(baseline, wly_peers_of(baseline, journey));
    uint64_t span = wly_span(journey->total_ns, journey->total_ps, baseline->has_ps);
    return kind ? span > kind->late_span : baseline->late_span && span > baseline->late_span;
}

int wly_compare_worst_first(const struct whylate_journey *a, const struct whylate_journey *b)
{
    bool has_ps = a->total_ps || a->typical_ps || b->total_ps || b->typical_ps;
    int order = WLY_COMPARE((__int128)wly_span(b->total_ns, b->total_ps, has_ps) -
                                wly_span(b->typical_ns, b->typical_ps, has_ps),
                            (__int128)wly_span(a->total_ns, a->total_ps, has_ps) -
                                wly_span(a->typical_ns, a->typical_ps, has_ps));
    order = order ? order : WLY_COMPARE(a->start_ns, b->start_ns);
    order = order ? order : WLY_COMPARE(a->id, b->id);
    order = order ? order : WLY_COMPARE(a->records[0]->generation, b->records[0]->generation);
    return order ? order : WLY_COMPARE(a->kind, b->kind);
}

/* Without an excess to explain, the cause is simply the largest. */
static void find_cause(struct whylate_journey *journey, struct wly_part_of_path part, bool has_ps)
{
    struct whylate_verdict *verdict = &journey->verdict;
    const struct whylate_hop *hop = verdict->hop;
    part.typical = part.excess > 0 ? part.typical : NULL;
    part.detour = fmin(part.detour, median_of(&part));
    part.count = 1;
    double most = -1;
    for (const struct whylate_cause_time *cause = hop->causes;
         cause < hop->causes + hop->cause_count; cause++) {
        double excess =
            wly_cause_excess(&part, cause->cause, (double)wly_span(cause->ns, cause->ps, has_ps));
        if (excess > most) {
            most = excess;
            verdict->cause = cause->cause;
            verdict->cause_ns = cause->ns;
            journey->cause_ps = cause->ps;
        }
    }
}

static void follow_backlog(struct whylate_journey *journey)
{
    struct whylate_verdict *verdict = &journey->verdict;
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
        journey->cause_ps = 0;
    } else if (!backlog->is_activity) {
        verdict->behind = backlog;
    }
}

/* The turns of a loop are one part if `joins_turns`, and its `place` is the longest of them.
 * Returns how many parts. */
static size_t list_parts(struct whylate_journey *journey, const struct wly_tally *baseline,
                         bool joins_turns, struct wly_part_of_path *parts)
{
    const struct wly_term *terms = baseline->vocabulary->terms.items;
    struct whylate_hop *hops = (struct whylate_hop *)journey->hops;
    uint32_t peers = wly_peers_of(baseline, journey);
    size_t count = 0;
    for (size_t i = 0; i < journey->hop_count; i++) {
        const struct wly_hop_tally *typical =
            wly_tally_hop(baseline, peers, terms[hops[i].from_record->event].stage,
                          terms[hops[i].to_record->event].stage, hops[i].number);
        typical = typical && whylate_histogram_count(typical->times.ns) ? typical : NULL;
        hops[i].is_rare = !typical;
        hops[i].typical_ns = typical ? typical->typical_ns : 0;
        hops[i].typical_ps = typical && baseline->has_ps ? typical->typical_span : 0;
        size_t at = typical && joins_turns ? count - WLY_MIN(count, PARTS_SEARCHED) : count;
        while (at < count && parts[at].typical != typical) {
            at++;
        }
        if (at == count) {
            parts[count++] = (struct wly_part_of_path){.typical = typical, .place = i};
        }
        uint64_t span = wly_span(hops[i].ns, hops[i].ps, baseline->has_ps);
        const struct whylate_hop *longest = &hops[parts[at].place];
        parts[at].place =
            span > wly_span(longest->ns, longest->ps, baseline->has_ps) ? i : parts[at].place;
        parts[at].span += (double)span;
        parts[at].count++;
    }
    return count;
}

void wly_journey_judge(struct whylate_journey *journey, const struct wly_tally *baseline)
{
    const struct wly_kind_tally *kind = wly_tally_kind(baseline, wly_peers_of(baseline, journey));
    bool has_ps = baseline->has_ps;
    journey->typical_ns = kind ? kind->typical_ns : 0;
    journey->typical_ps = kind && has_ps ? kind->typical_span : 0;
    journey->verdict = (struct whylate_verdict){.cause = WHYLATE_CAUSE_UNKNOWN};
    if (!journey->hop_count) {
        return;
    }
    struct wly_part_of_path *parts = wly_allocate(journey->hop_count, sizeof *parts);
    /* The only journey of a kind is its own typical one, however its loops' turns differ. */
    bool is_alone =
        kind && journey->status == WHYLATE_COMPLETE && whylate_histogram_count(kind->times.ns) == 1;
    size_t count = list_parts(journey, baseline, !is_alone, parts);
    wly_share_excess(parts, count, kind, 1);
    for (size_t i = 0; is_alone && i < count; i++) {
        parts[i].excess = 0;
    }
    struct wly_part_of_path worst = parts[0];
    for (size_t i = 1; i < count; i++) {
        bool is_longer = parts[i].excess == worst.excess && parts[i].span > worst.span;
        worst = parts[i].excess > worst.excess || is_longer ? parts[i] : worst;
    }
    free(parts);

    struct whylate_hop *hop = (struct whylate_hop *)&journey->hops[worst.place];
    struct whylate_verdict *verdict = &journey->verdict;
    /* Where one turn of a loop is most of it, the other turns' noise is left out. */
    uint64_t span = wly_span(hop->ns, hop->ps, has_ps);
    uint64_t own = span - WLY_MIN(span, wly_span(hop->typical_ns, hop->typical_ps, has_ps));
    bool is_own =
        !is_alone && (double)own * 2 >= worst.excess && (worst.count > 1 || worst.detour <= 0);
    uint64_t excess = is_own ? own : (uint64_t)fmin(worst.excess + 0.5, 0x1p63);
    verdict->hop = hop;
    verdict->from = hop->from;
    verdict->to = hop->to;
    verdict->excess_ns = has_ps ? excess / 1000 : excess;
    journey->excess_ps = has_ps ? excess : 0;
    verdict->unusual_hop =
        worst.typical && !worst.typical->usual_count && worst.detour > (double)own;
    hop->is_rare |= verdict->unusual_hop;
    find_cause(journey, worst, has_ps);
    follow_backlog(journey);
}
