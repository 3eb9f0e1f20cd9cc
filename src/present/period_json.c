#include "present/period.h"

#include "present/chain.h"
#include "present/json.h"

static void write_gap_json(struct wly_json *json, const struct wly_analysis *analysis,
                           struct wly_gap_answer answer)
{
    const struct whylate_gap *gap = answer.gap;
    struct wly_gap_stretch stretch;
    wly_json_begin_object(json, NULL);
    wly_json_text(json, "first_stage", answer.period->first_stage);
    wly_json_text(json, "stream", whylate_reader_stream(analysis->reader, gap->stream)->role);
    if (gap == answer.period->stop) {
        wly_json_text(json, "before", NULL);
    } else {
        wly_json_id(json, "before", analysis, gap->id);
    }
    wly_json_u64(json, "start_ns", gap->start_ns);
    wly_json_u64(json, "ns", gap->end_ns - gap->start_ns);
    wly_json_u64(json, "missed", gap->missed);
    wly_json_bool(json, "skips_ids", gap->skips_ids);
    wly_json_id(json, "id", analysis, gap->late_id);
    wly_json_u64(json, "late_ns", gap->late_ns);
    wly_json_chain(json, analysis, wly_gap_as_journey(&stretch, gap));
    wly_json_end_object(json);
}

static void write_times(struct wly_json *json, const struct wly_analysis *analysis, const char *key,
                        const struct whylate_distribution *times)
{
    if (!times->count) {
        wly_json_text(json, key, NULL);
        return;
    }
    /* Cycles are timed in whole nanoseconds. */
    struct whylate_summary without_ps = {0};
    wly_json_begin_object(json, key);
    wly_json_distribution(json, &(struct wly_analysis){analysis->reader, NULL, &without_ps}, times,
                          times);
    wly_json_end_object(json);
}

void wly_json_periods(struct wly_json *json, const struct wly_analysis *analysis)
{
    wly_json_begin_array(json, "periods");
    for (size_t i = 0; i < analysis->summary->period_count; i++) {
        const struct whylate_period *period = &analysis->summary->periods[i];
        wly_json_begin_object(json, NULL);
        wly_json_text(json, "first_stage", period->first_stage);
        wly_json_text(json, "stream", period->role);
        wly_json_u64(json, "period_ns", period->period_ns);
        if (period->given_ns) {
            wly_json_u64(json, "given_ns", period->given_ns);
        } else {
            wly_json_text(json, "given_ns", NULL);
        }
        wly_json_u64(json, "cycles", period->cycles);
        wly_json_u64(json, "missed", period->missed);
        wly_json_u64(json, "longest_gap_ns", period->gaps->end_ns - period->gaps->start_ns);
        write_times(json, analysis, "jitter", &period->jitter);
        write_times(json, analysis, "lateness", &period->lateness);
        write_times(json, analysis, "from_due", &period->from_due);
        wly_json_begin_array(json, "gaps");
        for (size_t n = 0; n < period->gap_count; n++) {
            write_gap_json(json, analysis, (struct wly_gap_answer){period, &period->gaps[n]});
        }
        if (period->stop) {
            write_gap_json(json, analysis, (struct wly_gap_answer){period, period->stop});
        }
        wly_json_end_array(json);
        wly_json_end_object(json);
    }
    wly_json_end_array(json);
}

void wly_json_gaps(struct wly_json *json, const struct wly_analysis *analysis)
{
    struct wly_gap_answers answers = wly_gap_answers_of(analysis);
    wly_json_begin_array(json, "gaps");
    for (size_t i = 0; i < answers.all.count; i++) {
        write_gap_json(json, analysis, answers.all.items[i]);
    }
    wly_json_end_array(json);
    free(answers.all.items);
}
