/* What the JSON of summaries and journeys shares, and the order of hops and causes. */
#include "present/json.h"

#include "present/advice.h"

void wly_json_id(struct wly_json *json, const char *key, const struct wly_analysis *analysis,
                 uint64_t id)
{
    char buffer[WHYLATE_ID_TEXT_BYTES];
    wly_json_text(json, key, whylate_reader_id_text(analysis->reader, id, buffer));
}

void wly_json_time(struct wly_json *json, const struct wly_analysis *analysis, const char *name,
                   uint64_t ns, uint64_t ps)
{
    char key[32];
    snprintf(key, sizeof key, "%s%sns", name, *name ? "_" : "");
    wly_json_u64(json, key, ns);
    if (analysis->summary->has_ps) {
        snprintf(key, sizeof key, "%s%sps", name, *name ? "_" : "");
        wly_json_u64(json, key, ps);
    }
}

void wly_json_doubts(struct wly_json *json, const struct whylate_summary *summary)
{
    wly_json_begin_array(json, "doubts");
    for (size_t i = 0; i < summary->doubt_count; i++) {
        const struct whylate_doubt *doubt = &summary->doubts[i];
        wly_json_begin_object(json, NULL);
        wly_json_text(json, "name", doubt->name);
        wly_json_text(json, "severity", wly_severity_name(doubt->severity));
        wly_json_u64(json, "count", doubt->count);
        wly_json_text(json, "finding", doubt->finding);
        wly_json_text(json, "remedy", doubt->remedy);
        wly_json_end_object(json);
    }
    wly_json_end_array(json);
}

void wly_json_backlog(struct wly_json *json, const char *key, const struct wly_analysis *analysis,
                      const struct whylate_backlog *backlog)
{
    wly_json_begin_object(json, key);
    if (backlog->is_activity) {
        wly_json_text(json, "id", NULL);
    } else {
        wly_json_id(json, "id", analysis, backlog->id);
    }
    wly_json_text(json, "from", backlog->from);
    wly_json_text(json, "to", backlog->to);
    wly_json_text(json, "stream", whylate_reader_stream(analysis->reader, backlog->stream)->role);
    wly_json_text(json, "cause", whylate_cause_name(analysis->explainer, backlog->cause));
    wly_json_u64(json, "cause_ns", backlog->cause_ns);
    wly_json_u64(json, "start_ns", backlog->start_ns);
    wly_json_u64(json, "end_ns", backlog->end_ns);
    if (backlog->cpu >= 0) {
        wly_json_i64(json, "cpu", backlog->cpu);
    }
    if (backlog->preempted_by) {
        wly_json_text(json, "preempted_by", backlog->preempted_by);
    }
    wly_json_end_object(json);
}

static int by_position(const void *left, const void *right, void *hops)
{
    const struct whylate_hop_summary *a =
        (const struct whylate_hop_summary *)hops + *(const uint32_t *)left;
    const struct whylate_hop_summary *b =
        (const struct whylate_hop_summary *)hops + *(const uint32_t *)right;
    return a->position != b->position ? WLY_COMPARE(a->position, b->position) : WLY_COMPARE(a, b);
}

uint32_t *wly_hops_in_order(const struct whylate_hop_summary *hops, size_t hop_count, size_t *count)
{
    uint32_t *numbers = wly_allocate(hop_count, sizeof *numbers);
    *count = 0;
    for (uint32_t number = 0; number < hop_count; number++) {
        if (hops[number].time.count) {
            numbers[(*count)++] = number;
        }
    }
    qsort_r(numbers, *count, sizeof *numbers, by_position, (void *)hops);
    return numbers;
}

static int largest_share_first(const void *left, const void *right, void *shares)
{
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    int order = WLY_COMPARE(((const double *)shares)[b], ((const double *)shares)[a]);
    return order ? order : WLY_COMPARE(a, b);
}

uint32_t *wly_tail_causes_in_order(const struct whylate_summary *summary, size_t *count)
{
    uint32_t *causes = wly_allocate(summary->cause_count, sizeof *causes);
    *count = 0;
    for (uint32_t cause = 0; cause < summary->cause_count; cause++) {
        if (summary->cause_tail_shares[cause] > 0) {
            causes[(*count)++] = cause;
        }
    }
    qsort_r(causes, *count, sizeof *causes, largest_share_first,
            (void *)summary->cause_tail_shares);
    return causes;
}
