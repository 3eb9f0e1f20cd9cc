/* Reading an input once for all of its figures, in memory that does not grow with its length. */
#include "analysis/explainer.h"
#include "base/error.h"
#include "present/draw/figures.h"

static void count_journey(struct whylate_figures *figures, const struct whylate_journey *journey)
{
    struct wly_column *column = wly_series_at(&figures->journeys, journey->start_ns);
    if (journey->flags) {
        column->troubles |= 1U << WLY_TROUBLE_FLAGGED;
        figures->troubles[WLY_TROUBLE_FLAGGED]++;
    }
    if (journey->status != WHYLATE_COMPLETE) {
        enum wly_trouble trouble =
            journey->status == WHYLATE_DROPPED ? WLY_TROUBLE_DROPPED : WLY_TROUBLE_INCOMPLETE;
        column->troubles |= 1U << trouble;
        figures->troubles[trouble]++;
        return;
    }
    if (!column->totals) {
        column->totals = whylate_histogram_new();
    }
    const struct whylate_summary *summary = figures->analysis.summary;
    uint64_t span = wly_span_from(summary, journey->total_ns, journey->total_ps);
    whylate_histogram_add(column->totals, span);
    wly_dots_add(&figures->dots, summary,
                 (struct wly_dot){journey->start_ns, span, journey->id, journey->kind});
}

static void take_journey(const struct whylate_journey *journey, void *context)
{
    struct whylate_figures *figures = context;
    count_journey(figures, journey);
    wly_held_offer(&figures->held, &figures->analysis, journey);
}

/* The results come first, so that this pass knows which journeys they blame. A live input has them
 * only at its end. */
static int take_journeys(struct whylate_figures *figures, struct whylate_error *error)
{
    struct wly_analysis *analysis = &figures->analysis;
    bool is_live = whylate_reader_is_live(analysis->reader);
    analysis->summary = whylate_explainer_summary(analysis->explainer);
    if (!is_live) {
        wly_held_choose(&figures->held, analysis, &figures->settings);
    }
    struct whylate_batch batch;
    int status;
    while ((status = whylate_reader_next(analysis->reader, &batch, error)) > 0) {
        if (whylate_explainer_feed(analysis->explainer, &batch, error) < 0) {
            return -1;
        }
    }
    if (status < 0 || whylate_explainer_finish(analysis->explainer, error) < 0) {
        return -1;
    }
    analysis->summary = whylate_explainer_summary(analysis->explainer);
    if (is_live) {
        wly_held_choose(&figures->held, analysis, &figures->settings);
    }
    wly_dots_finish(&figures->dots, analysis->summary);
    return 0;
}

/* A gap that comes before all records has no start, and one after them no end. */
static void take_losses(struct whylate_figures *figures, const struct wly_gaps *gaps)
{
    for (const struct wly_gap *gap = gaps->all.items;
         gap && gap < gaps->all.items + gaps->all.count; gap++) {
        uint64_t since_ns = WLY_MAX(gap->since_ns, figures->origin_ns);
        uint64_t until_ns = gap->until_ns == UINT64_MAX ? figures->journeys.last_ns : gap->until_ns;
        wly_series_mark(&figures->losses, since_ns, WLY_MAX(until_ns, since_ns), WLY_TROUBLE_LOSS);
        figures->troubles[WLY_TROUBLE_LOSS]++;
    }
}

static int explain(struct whylate_figures *figures, bool is_windowed, struct whylate_error *error)
{
    struct wly_analysis *analysis = &figures->analysis;
    struct whylate_explain_options options = figures->settings.explain;
    options.on_journey = take_journey;
    options.context = figures;
    if (!is_windowed) {
        options.since_ns = options.until_ns = 0;
    }
    analysis->explainer = whylate_explainer_new(analysis->reader, &options, error);
    if (!analysis->explainer || take_journeys(figures, error) < 0) {
        return -1;
    }
    figures->origin_ns = analysis->summary->first_ns;
    take_losses(figures, &analysis->explainer->engine.plan.rules.gaps);
    if (figures->journeys.is_used) {
        figures->origin_ns = WLY_MIN(figures->origin_ns, figures->journeys.first_ns);
    }
    if (options.keep_id && !whylate_explainer_kept(analysis->explainer, 0)) {
        return wly_fail(error, "%s has no message with the id %s; without --id, the worst is drawn",
                        whylate_reader_path(analysis->reader), options.keep_id);
    }
    return 0;
}

static int gather(struct whylate_figures *figures, struct whylate_error *error)
{
    struct whylate_reader *reader = figures->analysis.reader;
    const struct wly_draw_settings *settings = &figures->settings;
    if (!whylate_nr_is_trace(reader)) {
        if (settings->ue >= 0 || settings->direction >= 0 || settings->run >= 0) {
            return wly_fail(error, "%s is not a slot trace; leave out --ue, --direction and --run",
                            whylate_reader_path(reader));
        }
        return explain(figures, settings->has_window, error);
    }
    if (explain(figures, false, error) < 0 || whylate_reader_rewind(reader, error) < 0) {
        return -1;
    }
    const struct whylate_journey *chosen =
        settings->has_id ? whylate_explainer_kept(figures->analysis.explainer, 0) : NULL;
    return wly_radio_read(&figures->radio, reader, settings, chosen, error);
}

struct whylate_figures *whylate_figures_read(struct whylate_reader *reader,
                                             const struct whylate_draw_options *options,
                                             struct whylate_error *error)
{
    struct whylate_figures *figures = wly_allocate(1, sizeof *figures);
    figures->analysis.reader = reader;
    if (wly_draw_settings_parse(&figures->settings, options, error) < 0 ||
        gather(figures, error) < 0) {
        whylate_figures_free(figures);
        return NULL;
    }
    figures->command = wly_copy_text(figures->settings.command ? figures->settings.command
                                                               : "whylate report INPUT");
    return figures;
}

void whylate_figures_free(struct whylate_figures *figures)
{
    if (!figures) {
        return;
    }
    whylate_explainer_free(figures->analysis.explainer);
    whylate_nr_tables_free(figures->radio.tables);
    wly_series_free(&figures->journeys);
    wly_series_free(&figures->losses);
    free(figures->dots.all.items);
    wly_held_free(&figures->held);
    free(figures->command);
    free(figures);
}
