/* A summary as JSON. */
#include <stdlib.h>

#include "present/cycles.h"
#include "present/json.h"
#include "present/period.h"
#include "present/stalls.h"

#include "present/chain.h"

void wly_json_distribution(struct wly_json *json, const struct wly_analysis *analysis,
                           const struct whylate_distribution *time,
                           const struct whylate_distribution *exact)
{
    wly_json_u64(json, "count", time->count);
    wly_json_time(json, analysis, "min", time->min_ns, exact->min_ns);
    wly_json_time(json, analysis, "p50", time->p50_ns, exact->p50_ns);
    wly_json_time(json, analysis, "p90", time->p90_ns, exact->p90_ns);
    wly_json_time(json, analysis, "p99", time->p99_ns, exact->p99_ns);
    wly_json_time(json, analysis, "p999", time->p999_ns, exact->p999_ns);
    wly_json_time(json, analysis, "max", time->max_ns, exact->max_ns);
    wly_json_f64(json, "mean_ns", time->mean_ns);
    if (analysis->summary->has_ps) {
        wly_json_f64(json, "mean_ps", exact->mean_ns);
    }
}

static void write_cycles(struct wly_json *json, const struct whylate_hop_summary *hop)
{
    const struct whylate_distribution *ns = &hop->time;
    const struct whylate_distribution *ps = &hop->time_ps;
    wly_json_text(json, "clock", hop->clock);
    wly_json_u64(json, "min_cycles", wly_cycles_of(hop, ns->min_ns, ps->min_ns));
    wly_json_u64(json, "p50_cycles", wly_cycles_of(hop, ns->p50_ns, ps->p50_ns));
    wly_json_u64(json, "p90_cycles", wly_cycles_of(hop, ns->p90_ns, ps->p90_ns));
    wly_json_u64(json, "p99_cycles", wly_cycles_of(hop, ns->p99_ns, ps->p99_ns));
    wly_json_u64(json, "p999_cycles", wly_cycles_of(hop, ns->p999_ns, ps->p999_ns));
    wly_json_u64(json, "max_cycles", wly_cycles_of(hop, ns->max_ns, ps->max_ns));
}

static void write_hop(struct wly_json *json, const struct wly_analysis *analysis,
                      const struct whylate_hop_summary *hop)
{
    wly_json_begin_object(json, NULL);
    wly_json_text(json, "from", hop->from);
    wly_json_text(json, "to", hop->to);
    wly_json_u64(json, "occurrence", hop->occurrence);
    wly_json_distribution(json, analysis, &hop->time, &hop->time_ps);
    if (hop->clock) {
        write_cycles(json, hop);
    }
    wly_json_f64(json, "tail_share", hop->tail_share);
    wly_json_begin_array(json, "causes");
    for (uint32_t cause = 0; cause < analysis->summary->cause_count; cause++) {
        if (hop->cause_ns[cause]) {
            wly_json_begin_object(json, NULL);
            wly_json_text(json, "cause", whylate_cause_name(analysis->explainer, cause));
            wly_json_u64(json, "ns", hop->cause_ns[cause]);
            wly_json_end_object(json);
        }
    }
    wly_json_end_array(json);
    wly_json_end_object(json);
}

/* Of all kinds together, or of one. */
static void write_times(struct wly_json *json, const struct wly_analysis *analysis,
                        const struct whylate_kind_summary *kind)
{
    wly_json_begin_object(json, "total");
    wly_json_distribution(json, analysis, &kind->total, &kind->total_ps);
    wly_json_end_object(json);
    size_t count;
    uint32_t *numbers = wly_hops_in_order(kind->hops, kind->hop_count, &count);
    wly_json_begin_array(json, "hops");
    for (size_t i = 0; i < count; i++) {
        write_hop(json, analysis, &kind->hops[numbers[i]]);
    }
    wly_json_end_array(json);
    free(numbers);
}

static void write_kinds(struct wly_json *json, const struct wly_analysis *analysis)
{
    wly_json_begin_array(json, "kinds");
    for (size_t i = 0; i < analysis->summary->kind_count; i++) {
        const struct whylate_kind_summary *kind = &analysis->summary->kinds[i];
        wly_json_begin_object(json, NULL);
        wly_json_text(json, "first_stage", kind->first_stage);
        wly_json_time(json, analysis, "typical", kind->typical_ns, kind->typical_ps);
        wly_json_time(json, analysis, "late", kind->late_ns, kind->late_ps);
        wly_json_u64(json, "late", kind->late);
        write_times(json, analysis, kind);
        wly_json_end_object(json);
    }
    wly_json_end_array(json);
}

static void write_tail_causes(struct wly_json *json, const struct wly_analysis *analysis)
{
    size_t count;
    uint32_t *numbers = wly_tail_causes_in_order(analysis->summary, &count);
    wly_json_begin_array(json, "tail_causes");
    for (size_t i = 0; i < count; i++) {
        wly_json_begin_object(json, NULL);
        wly_json_text(json, "cause", whylate_cause_name(analysis->explainer, numbers[i]));
        wly_json_f64(json, "share", analysis->summary->cause_tail_shares[numbers[i]]);
        wly_json_end_object(json);
    }
    wly_json_end_array(json);
    free(numbers);
}

static void write_names(struct wly_json *json, const char *key, const char *const *names)
{
    wly_json_begin_array(json, key);
    for (; *names; names++) {
        wly_json_text(json, NULL, *names);
    }
    wly_json_end_array(json);
}

static void write_outcomes(struct wly_json *json, const struct wly_analysis *analysis)
{
    wly_json_begin_array(json, "unfinished");
    for (size_t i = 0; i < analysis->summary->outcome_count; i++) {
        const struct whylate_outcome *outcome = &analysis->summary->outcomes[i];
        wly_json_begin_object(json, NULL);
        wly_json_text(json, "status", whylate_status_name(outcome->status));
        wly_json_text(json, "last_stage", outcome->last_stage);
        wly_json_text(json, "drop_reason", outcome->drop_reason);
        wly_json_bool(json, "first_stage_missing", outcome->first_stage_missing);
        wly_json_u64(json, "count", outcome->count);
        wly_json_id(json, "example", analysis, outcome->example_id);
        wly_json_end_object(json);
    }
    wly_json_end_array(json);
}

static void write_incidents(struct wly_json *json, const struct wly_analysis *analysis)
{
    const struct whylate_summary *summary = analysis->summary;
    wly_json_time(json, analysis, "late", summary->late_ns, summary->kinds->late_ps);
    wly_json_u64(json, "late", summary->late);
    wly_json_u64(json, "late_examined", summary->late_examined);
    wly_json_begin_array(json, "incidents");
    for (const struct whylate_incident *incident = summary->incidents;
         incident && incident < summary->incidents + summary->incident_count; incident++) {
        wly_json_begin_object(json, NULL);
        wly_json_u64(json, "late", incident->late_count);
        wly_json_id(json, "slowest", analysis, incident->slowest->id);
        wly_json_time(json, analysis, "max", incident->slowest->total_ns,
                      incident->slowest->total_ps);
        wly_json_u64(json, "episodes", incident->episodes);
        wly_json_bool(json, "pile_up", incident->is_pile_up);
        wly_json_backlog(json, "origin", analysis, &incident->origin);
        wly_json_u64(json, "lateness_ns", incident->lateness_ns);
        wly_json_step(json, "root", analysis, wly_root_of(incident->slowest));
        wly_json_end_object(json);
    }
    wly_json_end_array(json);
    wly_json_begin_array(json, "roots");
    for (size_t i = 0; i < summary->root_count; i++) {
        const struct whylate_root *root = &summary->roots[i];
        wly_json_begin_object(json, NULL);
        wly_json_u64(json, "lateness_ns", root->lateness_ns);
        wly_json_u64(json, "late", root->late_count);
        wly_json_u64(json, "episodes", root->episodes);
        wly_json_id(json, "example", analysis, root->example_id);
        wly_json_step(json, "root", analysis, root->step);
        wly_json_end_object(json);
    }
    wly_json_end_array(json);
}

static void write_findings(struct wly_json *json, const struct whylate_summary *summary)
{
    wly_json_begin_array(json, "telling_fields");
    for (size_t i = 0; i < summary->finding_count; i++) {
        const struct whylate_finding *finding = &summary->findings[i];
        wly_json_begin_object(json, NULL);
        wly_json_text(json, "event", finding->event);
        wly_json_text(json, "field", finding->field);
        wly_json_text(json, "value", finding->label);
        wly_json_f64(json, finding->label ? "slow_share" : "slow_median", finding->slow_value);
        wly_json_f64(json, finding->label ? "other_share" : "other_median", finding->other_value);
        wly_json_u64(json, "slow_count", finding->slow_count);
        wly_json_u64(json, "other_count", finding->other_count);
        wly_json_f64(json, "chance", finding->chance);
        wly_json_end_object(json);
    }
    wly_json_end_array(json);
}

void wly_json_summary(struct wly_json *json, const struct wly_analysis *analysis)
{
    const struct whylate_summary *summary = analysis->summary;
    wly_json_begin_object(json, NULL);
    wly_json_u64(json, "messages", summary->messages);
    wly_json_u64(json, "complete", summary->complete);
    wly_json_u64(json, "dropped", summary->dropped);
    wly_json_u64(json, "incomplete", summary->incomplete);
    wly_json_u64(json, "records", summary->records);
    wly_json_u64(json, "lost", summary->lost);
    wly_json_u64(json, "lost_switches", summary->lost_switches);
    wly_json_begin_object(json, "flagged");
    for (unsigned bit = 0; bit < WHYLATE_JOURNEY_FLAG_COUNT; bit++) {
        wly_json_u64(json, whylate_journey_flag_name(bit), summary->flagged[bit]);
    }
    wly_json_end_object(json);
    write_names(json, "first_stages", summary->first_stages);
    write_names(json, "end_stages", summary->end_stages);
    write_times(json, analysis,
                &(struct whylate_kind_summary){.total = summary->total,
                                               .total_ps = summary->total_ps,
                                               .hops = summary->hops,
                                               .hop_count = summary->hop_count});
    write_kinds(json, analysis);
    write_tail_causes(json, analysis);
    wly_json_doubts(json, summary);
    write_outcomes(json, analysis);
    write_incidents(json, analysis);
    wly_json_standstills(json, analysis);
    wly_json_periods(json, analysis);
    write_findings(json, summary);
    wly_json_end_object(json);
}
