/* Journeys as JSON. */
#include "base/units.h"
#include "base/waits.h"
#include "present/chain.h"
#include "present/digest.h"
#include "present/json.h"
#include "present/period.h"
#include "present/stalls.h"
#include "stream/catalog.h"

bool wly_hop_slots(const struct whylate_reader *reader, const struct whylate_hop *hop,
                   double *slots)
{
    const struct whylate_exact_clock *clock =
        whylate_reader_stream(reader, hop->to_record->stream)->clock;
    const char *text = whylate_reader_property(reader, "nr.slot_ns");
    uint64_t slot_ns;
    if (!clock || strcmp(clock->name, "slot") != 0 || !text || !wly_parse_u64(text, &slot_ns) ||
        !slot_ns) {
        return false;
    }
    *slots = (double)hop->ns / (double)slot_ns;
    return true;
}

bool wly_hop_cycles(const struct whylate_reader *reader, const struct whylate_hop *hop,
                    uint64_t *cycles)
{
    const struct wly_catalog *catalog = wly_reader_catalog(reader);
    const struct wly_clock *from = catalog->streams.items[hop->from_record->stream]->clock;
    const struct wly_clock *to = catalog->streams.items[hop->to_record->stream]->clock;
    if (!from || !to ||
        strcmp(whylate_reader_stream(reader, hop->to_record->stream)->clock->name,
               WLY_TICK_CLOCK) == 0) {
        return false;
    }
    /* The first edge after the hop's start, by bisection. */
    uint64_t low = 0;
    uint64_t high = hop->to_record->ticks + 1;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        int order = WLY_COMPARE(wly_edge_ns(&to->scale, middle), hop->from_record->time_ns);
        if ((order ? order
                   : wly_edge_compare_within_ns(&to->scale, middle, &from->scale,
                                                hop->from_record->ticks)) > 0) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    *cycles = hop->to_record->ticks + 1 - low;
    return true;
}

uint64_t wly_hop_uncertainty_ns(const struct whylate_reader *reader, const struct whylate_hop *hop)
{
    const struct whylate_stream_info *from =
        whylate_reader_stream(reader, hop->from_record->stream);
    const struct whylate_stream_info *to = whylate_reader_stream(reader, hop->to_record->stream);
    return from->input == to->input ? 0 : from->uncertainty_ns + to->uncertainty_ns;
}

static void write_evidence(struct wly_json *json, const struct wly_analysis *analysis,
                           const struct whylate_evidence *evidence)
{
    if (evidence->cpu >= 0) {
        wly_json_i64(json, "cpu", evidence->cpu);
        wly_json_u64(json, "migrations", evidence->migrations);
        if (evidence->faults_are_unknown) {
            wly_json_text(json, "page_faults", NULL);
        } else {
            wly_json_u64(json, "page_faults", evidence->page_faults);
        }
    }
    if (evidence->preempted_by) {
        wly_json_text(json, "preempted_by", evidence->preempted_by);
    }
    if (evidence->ahead_count) {
        wly_json_u64(json, "hops_ahead", evidence->ahead_count);
        wly_json_begin_array(json, "ahead");
        for (uint32_t i = 0; i < evidence->ahead_id_count; i++) {
            wly_json_id(json, NULL, analysis, evidence->ahead_ids[i]);
        }
        wly_json_end_array(json);
    }
    if (evidence->has_backlog) {
        wly_json_backlog(json, "backlog", analysis, &evidence->backlog);
    }
}

static void write_causes(struct wly_json *json, const struct wly_analysis *analysis,
                         const struct whylate_journey *journey, const struct whylate_hop *hop)
{
    wly_json_begin_array(json, "causes");
    for (uint32_t i = 0; i < hop->cause_count; i++) {
        const char *name = whylate_cause_name(analysis->explainer, hop->causes[i].cause);
        char *digest = wly_digest_cause(analysis->reader, journey, hop, name);
        wly_json_begin_object(json, NULL);
        wly_json_text(json, "cause", name);
        wly_json_time(json, analysis, "", hop->causes[i].ns, hop->causes[i].ps);
        if (digest) {
            wly_json_text(json, "detail", digest);
        }
        wly_json_end_object(json);
        free(digest);
    }
    wly_json_end_array(json);
}

static void write_hop(struct wly_json *json, const struct wly_analysis *analysis,
                      const struct whylate_journey *journey, const struct whylate_hop *hop)
{
    const struct whylate_stream_info *stream =
        whylate_reader_stream(analysis->reader, hop->to_record->stream);
    wly_json_begin_object(json, NULL);
    wly_json_text(json, "from", hop->from);
    wly_json_text(json, "to", hop->to);
    wly_json_time(json, analysis, "", hop->ns, hop->ps);
    wly_json_time(json, analysis, "typical", hop->typical_ns, hop->typical_ps);
    wly_json_id(json, "branch", analysis, hop->to_record->id);
    wly_json_text(json, "stream", stream->role);
    uint64_t cycles;
    double slots;
    if (wly_hop_slots(analysis->reader, hop, &slots)) {
        wly_json_f64(json, "cycles", slots);
        wly_json_text(json, "clock", stream->clock->name);
    } else if (wly_hop_cycles(analysis->reader, hop, &cycles)) {
        wly_json_u64(json, "cycles", cycles);
        wly_json_text(json, "clock", stream->clock->name);
    }
    if (wly_hop_uncertainty_ns(analysis->reader, hop)) {
        wly_json_u64(json, "uncertainty_ns", wly_hop_uncertainty_ns(analysis->reader, hop));
    }
    if (hop->is_merge) {
        wly_json_id(json, "last_input", analysis, hop->last_input_id);
    }
    write_causes(json, analysis, journey, hop);
    if (hop->evidence) {
        write_evidence(json, analysis, hop->evidence);
    }
    wly_json_end_object(json);
}

static void write_verdict(struct wly_json *json, const struct wly_analysis *analysis,
                          const struct whylate_journey *journey)
{
    const struct whylate_verdict *verdict = &journey->verdict;
    if (!verdict->hop) {
        wly_json_text(json, "verdict", NULL);
        if (journey->chain_count) {
            wly_json_chain(json, analysis, journey);
        }
        return;
    }
    wly_json_begin_object(json, "verdict");
    wly_json_text(json, "from", verdict->from);
    wly_json_text(json, "to", verdict->to);
    wly_json_time(json, analysis, "excess", verdict->excess_ns, journey->excess_ps);
    wly_json_text(json, "cause", whylate_cause_name(analysis->explainer, verdict->cause));
    wly_json_time(json, analysis, "cause", verdict->cause_ns, journey->cause_ps);
    if (verdict->behind) {
        if (journey->chain_count > 1 && journey->chain[1].shared_by) {
            wly_json_text(json, "behind", NULL);
        } else {
            wly_json_id(json, "behind", analysis, verdict->behind->id);
        }
        wly_json_backlog(json, "backlog", analysis, verdict->behind);
    } else {
        wly_json_text(json, "behind", NULL);
    }
    if (verdict->other_branch) {
        wly_json_backlog(json, "other_branch", analysis, verdict->other_branch);
    }
    if (verdict->hop->is_merge) {
        wly_json_id(json, "last_input", analysis, verdict->hop->last_input_id);
    }
    wly_json_fields(json, "from_fields", analysis, &verdict->hop->from_record, 1);
    wly_json_fields(json, "to_fields", analysis, &verdict->hop->to_record, 1);
    wly_json_chain(json, analysis, journey);
    wly_json_end_object(json);
}

void wly_json_journey(struct wly_json *json, const struct wly_analysis *analysis,
                      const struct whylate_journey *journey)
{
    wly_json_begin_object(json, NULL);
    wly_json_id(json, "id", analysis, journey->id);
    wly_json_text(json, "status", whylate_status_name(journey->status));
    wly_json_begin_array(json, "flags");
    for (unsigned bit = 0; bit < WHYLATE_JOURNEY_FLAG_COUNT; bit++) {
        if (journey->flags >> bit & 1) {
            wly_json_text(json, NULL, whylate_journey_flag_name(bit));
        }
    }
    wly_json_end_array(json);
    wly_json_begin_array(json, "doubts");
    const struct whylate_doubt *doubt;
    for (size_t i = 0; (doubt = whylate_journey_doubt(analysis->explainer, journey, i)); i++) {
        wly_json_text(json, NULL, doubt->name);
    }
    wly_json_end_array(json);
    wly_json_u64(json, "start_ns", journey->start_ns);
    wly_json_time(json, analysis, "total", journey->total_ns, journey->total_ps);
    wly_json_time(json, analysis, "typical", journey->typical_ns, journey->typical_ps);
    wly_json_bool(json, "late", whylate_journey_is_late(analysis->explainer, journey));
    wly_json_text(json, "first_stage", journey->first_stage);
    wly_json_text(json, "last_stage", journey->last_stage);
    wly_json_text(json, "drop_reason", journey->drop_reason);
    wly_json_begin_array(json, "hops");
    for (size_t i = 0; i < journey->hop_count; i++) {
        write_hop(json, analysis, journey, &journey->hops[i]);
    }
    wly_json_end_array(json);
    write_verdict(json, analysis, journey);
    wly_json_end_object(json);
}

void wly_json_explanation(struct wly_json *json, const struct wly_analysis *analysis)
{
    wly_json_begin_object(json, NULL);
    wly_json_begin_array(json, "messages");
    const struct whylate_journey *journey;
    for (size_t i = 0; (journey = whylate_explainer_kept(analysis->explainer, i)); i++) {
        wly_json_journey(json, analysis, journey);
    }
    wly_json_end_array(json);
    wly_json_u64(json, "complete", analysis->summary->complete);
    wly_json_u64(json, "dropped", analysis->summary->dropped);
    wly_json_u64(json, "incomplete", analysis->summary->incomplete);
    wly_json_u64(json, "lost", analysis->summary->lost);
    wly_json_doubts(json, analysis->summary);
    wly_json_standstills(json, analysis);
    wly_json_gaps(json, analysis);
    wly_json_end_object(json);
}
