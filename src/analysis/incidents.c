/* Groups late journeys by the episode that made them late. */
#include "analysis/diagnosis.h"

#define SPREADS_THAT_ARE_LATE 10

uint64_t wly_late_threshold_ns(const struct whylate_histogram *peers)
{
    uint64_t median_ns = whylate_histogram_quantile(peers, 0.5);
    /* The faster side's spread, which even a stall that delays a third of a run leaves alone. */
    uint64_t spread_ns = median_ns - whylate_histogram_quantile(peers, 0.25);
    unsigned __int128 threshold_ns =
        median_ns +
        WLY_MAX((unsigned __int128)median_ns, (unsigned __int128)spread_ns * SPREADS_THAT_ARE_LATE);
    return (uint64_t)WLY_MIN(threshold_ns, UINT64_MAX);
}

/* The episode is the slow hop of the message that it waited for, or else its own. */
static struct whylate_incident episode_of(const struct whylate_journey *journey)
{
    const struct whylate_verdict *verdict = &journey->verdict;
    const struct whylate_hop *hop = verdict->hop;
    const struct whylate_backlog *backlog =
        verdict->behind ? verdict->behind : verdict->other_branch;
    struct whylate_incident incident = {.late_count = 1, .slowest = journey};
    if (backlog && backlog->from) {
        incident.origin = *backlog;
        incident.is_pile_up = backlog->end_ns - backlog->start_ns < verdict->excess_ns / 2;
        return incident;
    }
    incident.origin = (struct whylate_backlog){
        .id = journey->id,
        .from = hop->from,
        .to = hop->to,
        .stream = hop->to_record->stream,
        .cause = verdict->cause,
        .start_ns = hop->from_record->time_ns,
        .end_ns = hop->to_record->time_ns,
        .cause_ns = verdict->cause_ns,
        .cpu = hop->evidence ? hop->evidence->cpu : -1,
        .preempted_by = hop->evidence && verdict->cause == WHYLATE_CAUSE_PREEMPTED
                            ? hop->evidence->preempted_by
                            : NULL,
    };
    return incident;
}

static int by_stream_and_start(const void *left, const void *right)
{
    const struct whylate_incident *a = left;
    const struct whylate_incident *b = right;
    int order = WLY_COMPARE(a->origin.stream, b->origin.stream);
    order = order ? order : WLY_COMPARE(a->origin.start_ns, b->origin.start_ns);
    return order ? order : WLY_COMPARE(a->slowest->id, b->slowest->id);
}

static int slowest_first(const void *left, const void *right)
{
    const struct whylate_incident *a = left;
    const struct whylate_incident *b = right;
    int order = WLY_COMPARE(b->slowest->total_ns, a->slowest->total_ns);
    return order ? order : by_stream_and_start(left, right);
}

static void absorb(struct whylate_incident *incident, const struct whylate_incident *other)
{
    incident->late_count++;
    bool both_pile_up = incident->is_pile_up && other->is_pile_up;
    if (!both_pile_up && other->origin.cause_ns > incident->origin.cause_ns) {
        incident->origin = other->origin;
    }
    if (other->slowest->total_ns > incident->slowest->total_ns) {
        incident->slowest = other->slowest;
    }
    incident->is_pile_up = incident->origin.end_ns - incident->origin.start_ns <
                           incident->slowest->verdict.excess_ns / 2;
}

/* A pile-up's origin is only its first hop. It lasts for as long as messages wait in it. */
static uint64_t end_of(const struct whylate_incident *episode)
{
    return episode->is_pile_up ? episode->slowest->verdict.hop->to_record->time_ns
                               : episode->origin.end_ns;
}

/* Episodes that overlap on one stream are one. */
static void merge_episodes(struct wly_diagnosis *diagnosis)
{
    struct whylate_incident *incidents = diagnosis->incidents.items;
    qsort(incidents, diagnosis->incidents.count, sizeof *incidents, by_stream_and_start);
    size_t kept = 0;
    uint64_t end_ns = 0;
    for (size_t i = 0; i < diagnosis->incidents.count; i++) {
        struct whylate_incident episode = incidents[i];
        if (kept && incidents[kept - 1].origin.stream == episode.origin.stream &&
            episode.origin.start_ns < end_ns) {
            absorb(&incidents[kept - 1], &episode);
            end_ns = WLY_MAX(end_ns, end_of(&episode));
        } else {
            incidents[kept++] = episode;
            end_ns = end_of(&episode);
        }
    }
    diagnosis->incidents.count = kept;
    qsort(incidents, kept, sizeof *incidents, slowest_first);
}

static uint64_t count_above(const struct whylate_histogram *histogram, uint64_t threshold_ns)
{
    uint64_t above = 0;
    uint64_t value;
    uint64_t count;
    for (size_t cursor = 0; whylate_histogram_next(histogram, &cursor, &value, &count);) {
        above += value > threshold_ns ? count : 0;
    }
    return above;
}

void wly_find_incidents(struct wly_diagnosis *diagnosis, struct wly_tally *tally,
                        const struct wly_journeys *slowest, uint64_t late_ns)
{
    struct whylate_summary *summary = &tally->summary;
    for (size_t i = 0; i < slowest->all.count; i++) {
        const struct whylate_journey *journey = slowest->all.items[i];
        if (journey->total_ns >
            (late_ns ? late_ns : wly_late_threshold_ns(wly_tally_peers(tally, journey)))) {
            *WLY_APPEND(&diagnosis->incidents) = episode_of(journey);
        }
    }
    summary->late_ns = late_ns ? late_ns : wly_late_threshold_ns(tally->total);
    summary->late = summary->late_examined = diagnosis->incidents.count;
    if (slowest->all.count >= WLY_DIAGNOSED_JOURNEYS) {
        uint64_t late = 0;
        for (size_t kind = 0; kind < tally->total_by_kind.count; kind++) {
            const struct whylate_histogram *peers = tally->total_by_kind.items[kind];
            late +=
                peers ? count_above(peers, late_ns ? late_ns : wly_late_threshold_ns(peers)) : 0;
        }
        summary->late = WLY_MAX(summary->late, late);
    }
    if (diagnosis->incidents.count) {
        merge_episodes(diagnosis);
    }
    summary->incidents = diagnosis->incidents.items;
    summary->incident_count = diagnosis->incidents.count;
}
