/* Reading an input once for all of its figures, in memory that does not grow with its length. */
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

/* A gap lasts until its stream's next record. One that comes before all records has no start. */
static void take_loss(struct whylate_figures *figures, const struct whylate_record *gap,
                      bool has_origin)
{
    uint64_t until_ns = gap->values[WHYLATE_LOSS_UNTIL_NS];
    uint64_t since_ns = WLY_MAX(gap->time_ns, figures->origin_ns);
    until_ns = until_ns == UINT64_MAX ? since_ns : WLY_MAX(until_ns, since_ns);
    wly_series_mark(&figures->losses, has_origin ? since_ns : until_ns, until_ns, WLY_TROUBLE_LOSS);
    figures->troubles[WLY_TROUBLE_LOSS]++;
}

static void take_losses(struct whylate_figures *figures, const struct whylate_batch *batch,
                        bool has_origin)
{
    for (size_t i = 0; i < batch->count; i++) {
        const struct whylate_record *record = &batch->records[i];
        if (record->event == WHYLATE_EVENT_LOSS &&
            !whylate_reader_stream(figures->analysis.reader, record->stream)->is_kernel) {
            take_loss(figures, record, has_origin);
        }
    }
}

/* The time of the program's first record, if the batch holds it. */
static bool find_origin(struct whylate_figures *figures, const struct whylate_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        const struct whylate_record *record = &batch->records[i];
        if (record->event != WHYLATE_EVENT_LOSS &&
            !whylate_reader_stream(figures->analysis.reader, record->stream)->is_kernel) {
            figures->origin_ns = record->time_ns;
            return true;
        }
    }
    return false;
}

static uint64_t after_origin(const struct whylate_figures *figures, uint64_t ns)
{
    return figures->origin_ns + WLY_MIN(ns, UINT64_MAX - figures->origin_ns);
}

static int set_window(struct whylate_figures *figures, struct whylate_explain_options *options,
                      struct whylate_error *error)
{
    struct whylate_batch batch;
    int result;
    do {
        result = whylate_reader_next(figures->analysis.reader, &batch, error);
    } while (result > 0 && !find_origin(figures, &batch));
    options->since_ns = after_origin(figures, figures->settings.since_ns);
    options->until_ns = after_origin(figures, figures->settings.until_ns);
    return result < 0 ? -1 : whylate_reader_rewind(figures->analysis.reader, error);
}

static int explain(struct whylate_figures *figures, bool is_windowed, struct whylate_error *error)
{
    struct wly_analysis *analysis = &figures->analysis;
    struct whylate_explain_options options = figures->settings.explain;
    options.on_journey = take_journey;
    options.context = figures;
    if (is_windowed && set_window(figures, &options, error) < 0) {
        return -1;
    }
    analysis->explainer = whylate_explainer_new(analysis->reader, &options, error);
    if (!analysis->explainer) {
        return -1;
    }
    struct whylate_batch batch;
    bool has_origin = false;
    int result;
    while ((result = whylate_reader_next(analysis->reader, &batch, error)) > 0) {
        has_origin = has_origin || find_origin(figures, &batch);
        take_losses(figures, &batch, has_origin);
        if (whylate_explainer_feed(analysis->explainer, &batch, error) < 0) {
            return -1;
        }
    }
    if (result < 0 || whylate_explainer_finish(analysis->explainer, error) < 0) {
        return -1;
    }
    analysis->summary = whylate_explainer_summary(analysis->explainer);
    if (figures->journeys.is_used) {
        figures->origin_ns = WLY_MIN(figures->origin_ns, figures->journeys.first_ns);
    }
    if (options.keep_id && !whylate_explainer_kept(analysis->explainer, 0)) {
        return wly_fail(error,
                        "%s has no message with the id %s; without --id, the slowest is drawn",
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
