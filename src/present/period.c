#include "present/period.h"

#include "analysis/explainer.h"
#include "base/harmless.h"
#include "base/units.h"
#include "present/chain.h"

#define MAX_WORDED_PERIODS 5U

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
    const struct whylate_gap *a = ((const struct wly_gap_answer *)left)->gap;
    const struct whylate_gap *b = ((const struct wly_gap_answer *)right)->gap;
    int order = WLY_COMPARE(b->late_ns, a->late_ns);
    order = order ? order : WLY_COMPARE(a->end_ns, b->end_ns);
    return order ? order : WLY_COMPARE(a->stream, b->stream);
}

struct wly_gap_answers wly_gap_answers_of(const struct wly_analysis *analysis)
{
    const struct whylate_explain_options *options = &analysis->explainer->engine.options;
    struct wly_gap_answers answers = {0};
    for (size_t i = 0; i < analysis->summary->period_count; i++) {
        const struct whylate_period *period = &analysis->summary->periods[i];
        for (size_t n = 0; n < period->asked_for_count; n++) {
            *WLY_APPEND(&answers.all) = (struct wly_gap_answer){period, &period->asked_for[n]};
        }
        char buffer[WHYLATE_ID_TEXT_BYTES];
        if (period->stop &&
            (!options->keep_id ||
             strcmp(whylate_reader_id_text(analysis->reader, period->stop->id, buffer),
                    options->keep_id) == 0) &&
            (options->keep_id || is_explained(period->stop))) {
            *WLY_APPEND(&answers.all) = (struct wly_gap_answer){period, period->stop};
        }
        for (size_t n = 0; !options->keep_id && n < period->gap_count; n++) {
            if (is_an_answer(analysis, period, &period->gaps[n])) {
                *WLY_APPEND(&answers.all) = (struct wly_gap_answer){period, &period->gaps[n]};
            }
        }
    }
    if (answers.all.count && !options->keep_id) {
        qsort(answers.all.items, answers.all.count, sizeof(struct wly_gap_answer), latest_first);
        answers.all.count = WLY_MIN(answers.all.count, WLY_MAX(options->keep_worst, 1));
    }
    return answers;
}

const struct whylate_gap *wly_worst_gap(const struct wly_analysis *analysis)
{
    struct wly_gap_answers answers = wly_gap_answers_of(analysis);
    const struct whylate_gap *gap = answers.all.count ? answers.all.items->gap : NULL;
    free(answers.all.items);
    return gap;
}

struct whylate_journey wly_wait_in_gap(const struct whylate_gap *gap)
{
    uint64_t due_ns = gap->chain_count ? gap->chain->start_ns : gap->end_ns;
    return (struct whylate_journey){.id = gap->id,
                                    .start_ns = due_ns,
                                    .total_ns = gap->end_ns - WLY_MIN(due_ns, gap->end_ns),
                                    .kind = UINT32_MAX,
                                    .chain = gap->chain,
                                    .chain_count = gap->chain_count};
}

const struct whylate_journey *wly_gap_as_journey(struct wly_gap_stretch *stretch,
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
    struct wly_gap_stretch stretch;
    wly_write_chain(out, analysis, wly_gap_as_journey(&stretch, gap), 1);
    char *why_not = wly_word_why_no_place(analysis, &stretch.journey);
    wly_print(out, why_not ? "\n%s" : "%s", why_not ? why_not : "");
    free(why_not);
}

static void write_gap(FILE *out, const struct wly_analysis *analysis, struct wly_gap_answer answer)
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
    if (gap->skips_ids) {
        fputs("\nThe ids skip as many. If those cycles ran, and the input lacks them, this one was "
              "not that late.",
              out);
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
    fputs(gap->skips_ids ? " (the ids skip too, so the input may lack cycles that ran)" : "", out);
    if (is_explained(gap)) {
        char *root = wly_word_root(analysis, &gap->chain[gap->chain_count - 1]);
        wly_print(out, "; %s", root);
        free(root);
    }
    if (period->stop) {
        fputc('\n', out);
        write_id(out, analysis, "  it stopped after cycle ", period->stop->id);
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
    struct wly_gap_answers answers = wly_gap_answers_of(analysis);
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

size_t wly_first_gap_bytes(const char *words)
{
    const char *paragraph = strstr(words, "\n\n");
    const char *next = paragraph ? strstr(paragraph + 2, "\n\n") : NULL;
    return next ? (size_t)(next - words) : strlen(words);
}

bool wly_gaps_lead(const struct wly_analysis *analysis)
{
    const struct whylate_gap *gap = wly_worst_gap(analysis);
    const struct whylate_journey *first = whylate_explainer_kept(analysis->explainer, 0);
    first =
        !first && analysis->summary->incident_count ? analysis->summary->incidents->slowest : first;
    /* Whoever asks for one message is first told what delayed it most. */
    if (gap && first && analysis->explainer->engine.options.keep_id &&
        first->total_ns - WLY_MIN(first->total_ns, first->typical_ns) > gap->late_ns) {
        return false;
    }
    return gap && (is_explained(gap) || analysis->explainer->engine.options.period_ns || !first ||
                   !whylate_journey_is_late(analysis->explainer, first));
}
