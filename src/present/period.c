#include "present/period.h"

#include "analysis/explainer.h"
#include "base/harmless.h"
#include "base/units.h"
#include "present/chain.h"
#include "present/json.h"

#define MAX_WORDED_PERIODS 5U

struct answer {
    const struct whylate_period *period;
    const struct whylate_gap *gap;
};

struct answers {
    WLY_ARRAY(struct answer) all;
};

/* A cycle that overruns delays the next by less than its own excess, and is then the answer itself.
 * Where nobody gave the period, a gap counts only if a cycle was missed. */
static bool is_an_answer(const struct wly_analysis *analysis, const struct whylate_period *period,
                         const struct whylate_gap *gap)
{
    uint64_t excess_ns = 0;
    for (size_t i = 0; i < analysis->summary->kind_count; i++) {
        const struct whylate_kind_summary *kind = &analysis->summary->kinds[i];
        uint64_t max_ns = kind->total.max_ns;
        excess_ns = WLY_MAX(excess_ns, max_ns - WLY_MIN(max_ns, kind->typical_ns));
    }
    return period->given_ns ? gap->missed || (period->missed && gap == period->gaps) ||
                                  gap->late_ns > WLY_MAX(excess_ns, period->given_ns / 2)
                            : gap->missed && gap->late_ns > excess_ns;
}

static bool is_explained(const struct whylate_gap *gap)
{
    return gap->chain_count && (gap->chain->cause != WHYLATE_CAUSE_UNKNOWN || gap->chain->activity);
}

static int latest_first(const void *left, const void *right)
{
    const struct whylate_gap *a = ((const struct answer *)left)->gap;
    const struct whylate_gap *b = ((const struct answer *)right)->gap;
    int order = WLY_COMPARE(b->late_ns, a->late_ns);
    order = order ? order : WLY_COMPARE(a->end_ns, b->end_ns);
    return order ? order : WLY_COMPARE(a->stream, b->stream);
}

static struct answers answers_of(const struct wly_analysis *analysis)
{
    const struct whylate_explain_options *options = &analysis->explainer->engine.options;
    struct answers answers = {0};
    for (size_t i = 0; i < analysis->summary->period_count; i++) {
        const struct whylate_period *period = &analysis->summary->periods[i];
        for (size_t n = 0; n < period->asked_for_count; n++) {
            *WLY_APPEND(&answers.all) = (struct answer){period, &period->asked_for[n]};
        }
        char buffer[WHYLATE_ID_TEXT_BYTES];
        if (period->stop &&
            (!options->keep_id ||
             strcmp(whylate_reader_id_text(analysis->reader, period->stop->id, buffer),
                    options->keep_id) == 0) &&
            (options->keep_id || is_explained(period->stop))) {
            *WLY_APPEND(&answers.all) = (struct answer){period, period->stop};
        }
        for (size_t n = 0; !options->keep_id && n < period->gap_count; n++) {
            if (is_an_answer(analysis, period, &period->gaps[n])) {
                *WLY_APPEND(&answers.all) = (struct answer){period, &period->gaps[n]};
            }
        }
    }
    if (answers.all.count && !options->keep_id) {
        qsort(answers.all.items, answers.all.count, sizeof(struct answer), latest_first);
        answers.all.count = WLY_MIN(answers.all.count, WLY_MAX(options->keep_worst, 1));
    }
    return answers;
}

const struct whylate_gap *wly_worst_gap(const struct wly_analysis *analysis)
{
    struct answers answers = answers_of(analysis);
    const struct whylate_gap *gap = answers.all.count ? answers.all.items->gap : NULL;
    free(answers.all.items);
    return gap;
}

/* Chains are worded as a journey's. */
struct stretch {
    struct whylate_journey journey;
    struct whylate_hop hop;
};

static const struct whylate_journey *as_journey(struct stretch *stretch,
                                                const struct whylate_gap *gap)
{
    stretch->hop = (struct whylate_hop){.is_rare = true};
    stretch->journey = (struct whylate_journey){.id = gap->id,
                                                .chain = gap->chain,
                                                .chain_count = gap->chain_count,
                                                .verdict.hop = &stretch->hop};
    return &stretch->journey;
}

static void write_id(FILE *out, const struct wly_analysis *analysis, const char *before,
                     uint64_t id)
{
    char buffer[WHYLATE_ID_TEXT_BYTES];
    wly_print(out, "%s%s", before, whylate_reader_id_text(analysis->reader, id, buffer));
}

static void write_doing(FILE *out, const struct wly_analysis *analysis,
                        const struct whylate_gap *gap)
{
    const struct whylate_step *own = gap->chain;
    wly_print(out, "\nOnce it was due, its thread (%s) ", own->role);
    wly_write_step(out, analysis, own);
    if (own->activity) {
        wly_print(out, ", during %s", own->activity);
    }
    if (own->has_id && own->id != gap->id) {
        write_id(out, analysis, ", for message ", own->id);
    }
    fputc('.', out);
    struct stretch stretch;
    wly_write_chain(out, analysis, as_journey(&stretch, gap), 1);
    char *why_not = wly_word_why_no_place(analysis, &stretch.journey);
    wly_print(out, why_not ? "\n%s" : "%s", why_not ? why_not : "");
    free(why_not);
}

static void write_gap(FILE *out, const struct wly_analysis *analysis, struct answer answer)
{
    const struct whylate_period *period = answer.period;
    const struct whylate_gap *gap = answer.gap;
    if (gap == period->stop) {
        write_id(out, analysis, "the loop stopped after cycle ", gap->id);
        wly_print(out, "; %s is due every %s\n\nNo cycle began in the last %s of the input.",
                  period->first_stage, wly_duration(period->given_ns).text,
                  wly_duration(gap->end_ns - gap->start_ns).text);
        if (is_explained(gap)) {
            write_doing(out, analysis, gap);
        }
        return;
    }
    write_id(out, analysis, "cycle ", gap->late_id);
    wly_print(out, " began %s late; %s %s every %s\n\n", wly_duration(gap->late_ns).text,
              period->first_stage, period->given_ns ? "is due" : "comes",
              wly_duration(period->given_ns ? period->given_ns : period->period_ns).text);
    if (gap->late_id != gap->id) {
        write_id(out, analysis, "It was still catching up. Before cycle ", gap->id);
    } else {
        fputs("Before it", out);
    }
    wly_print(out, " came a gap of %s", wly_duration(gap->end_ns - gap->start_ns).text);
    if (gap->missed) {
        wly_print(out, ", in which %s cycle%s missed", wly_count(gap->missed).text,
                  gap->missed == 1 ? " was" : "s were");
    }
    fputc('.', out);
    if (period->missed > gap->missed && gap->late_id == gap->id) {
        wly_print(out, " The loop missed %s in all.", wly_count(period->missed).text);
    }
    if (is_explained(gap)) {
        write_doing(out, analysis, gap);
    } else if (gap->chain_count && whylate_reader_stream(analysis->reader, gap->stream)->tid &&
               !analysis->explainer->engine.options.without_causes) {
        fputs("\nWhat its thread did meanwhile is unknown: the kernel's records of that time are "
              "missing.",
              out);
    }
}

static void write_period(FILE *out, const struct wly_analysis *analysis,
                         const struct whylate_period *period)
{
    bool is_one_of_several = period->role && analysis->summary->period_count > 1;
    wly_print(out, "%s%s%s came every %s", period->first_stage, is_one_of_several ? " on " : "",
              is_one_of_several ? period->role : "", wly_duration(period->period_ns).text);
    if (period->given_ns) {
        wly_print(out, ", and is due every %s", wly_duration(period->given_ns).text);
    }
    wly_print(out, ": %s cycles, %s missed\n  jitter: p50 %s, p99 %s",
              wly_count(period->cycles).text,
              period->missed ? wly_count(period->missed).text : "none",
              wly_duration(period->jitter.p50_ns).text, wly_duration(period->jitter.p99_ns).text);
    if (period->from_due.count) {
        wly_print(out, "\n  from due to done: p50 %s, p99 %s, max %s",
                  wly_duration(period->from_due.p50_ns).text,
                  wly_duration(period->from_due.p99_ns).text,
                  wly_duration(period->from_due.max_ns).text);
    }
    const struct whylate_gap *gap = period->gaps;
    wly_print(out, "\n  longest gap: %s", wly_duration(gap->end_ns - gap->start_ns).text);
    write_id(out, analysis, ", before cycle ", gap->id);
    if (is_explained(gap)) {
        char *root = wly_word_root(analysis, &gap->chain[gap->chain_count - 1]);
        wly_print(out, "; %s", root);
        free(root);
    }
    if (period->stop) {
        write_id(out, analysis, "\n  it stopped after cycle ", period->stop->id);
        wly_print(out, ", %s before the input ends",
                  wly_duration(period->stop->end_ns - period->stop->start_ns).text);
    }
}

static FILE *open_text(char **text, size_t *bytes)
{
    FILE *out = open_memstream(text, bytes);
    if (!out) {
        abort();
    }
    return out;
}

char *wly_word_periods(const struct wly_analysis *analysis)
{
    const struct whylate_summary *summary = analysis->summary;
    if (!summary->period_count) {
        return analysis->explainer->engine.options.period_ns
                   ? wly_copy_text("No first stage came twice, so --period has no cycles to judge.")
                   : NULL;
    }
    char *text;
    size_t bytes;
    FILE *out = open_text(&text, &bytes);
    for (size_t i = 0; i < summary->period_count && i < MAX_WORDED_PERIODS; i++) {
        fputs(i ? "\n" : "", out);
        write_period(out, analysis, &summary->periods[i]);
    }
    if (summary->period_count > MAX_WORDED_PERIODS) {
        wly_print(out, "\n%zu more loops were less late; --json has them.",
                  summary->period_count - MAX_WORDED_PERIODS);
    }
    fclose(out);
    return text;
}

char *wly_word_gaps(const struct wly_analysis *analysis)
{
    struct answers answers = answers_of(analysis);
    if (!answers.all.count) {
        return NULL;
    }
    char *text;
    size_t bytes;
    FILE *out = open_text(&text, &bytes);
    for (size_t i = 0; i < answers.all.count; i++) {
        fputs(i ? "\n\n" : "", out);
        write_gap(out, analysis, answers.all.items[i]);
    }
    fclose(out);
    free(answers.all.items);
    return text;
}

static void write_gap_json(struct wly_json *json, const struct wly_analysis *analysis,
                           struct answer answer)
{
    const struct whylate_gap *gap = answer.gap;
    struct stretch stretch;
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
    wly_json_id(json, "id", analysis, gap->late_id);
    wly_json_u64(json, "late_ns", gap->late_ns);
    wly_json_chain(json, analysis, as_journey(&stretch, gap));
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
            write_gap_json(json, analysis, (struct answer){period, &period->gaps[n]});
        }
        if (period->stop) {
            write_gap_json(json, analysis, (struct answer){period, period->stop});
        }
        wly_json_end_array(json);
        wly_json_end_object(json);
    }
    wly_json_end_array(json);
}

void wly_json_gaps(struct wly_json *json, const struct wly_analysis *analysis)
{
    struct answers answers = answers_of(analysis);
    wly_json_begin_array(json, "gaps");
    for (size_t i = 0; i < answers.all.count; i++) {
        write_gap_json(json, analysis, answers.all.items[i]);
    }
    wly_json_end_array(json);
    free(answers.all.items);
}
