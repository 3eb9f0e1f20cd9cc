/* Reading an input once for all of its figures, in memory that does not grow with its length. */
#include "analysis/explainer.h"
#include "base/error.h"
#include "present/draw/figures.h"

static void take_journey(const struct whylate_journey *journey, void *context)
{
    struct whylate_figures *figures = context;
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
    whylate_histogram_add(column->totals, journey->total_ns);
    struct wly_dot dot = {journey->start_ns, journey->total_ns};
    if (!figures->dots.count || dot.total_ns > figures->slowest.total_ns) {
        figures->slowest = dot;
        figures->slowest_id = journey->id;
    }
    if (figures->dots.count < WLY_MAX_DOTS) {
        *WLY_APPEND(&figures->dots) = dot;
    }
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
    analysis->explainer = whylate_explain(analysis->reader, &options, error);
    if (!analysis->explainer) {
        return -1;
    }
    analysis->summary = whylate_explainer_summary(analysis->explainer);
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
    free(figures->dots.items);
    free(figures);
}
