/* Where the time of all messages goes: by hop and by cause. */
#include <math.h>

#include "base/units.h"
#include "present/draw/figures.h"
#include "present/short_names.h"

#define ROW_HEIGHT 20
#define BAR_HEIGHT 12
#define MAX_STACKED_HOPS 12
#define MAX_CAUSES 16
#define PERCENT_WIDTH 42

struct wly_paint wly_cause_paint(uint32_t cause)
{
    static const struct wly_paint built_in[] = {
        [WHYLATE_CAUSE_RUNNING] = {WLY_INK_BLUE, WLY_HATCH_NONE, false},
        [WHYLATE_CAUSE_PREEMPTED] = {WLY_INK_RED, WLY_HATCH_FALLING, false},
        [WHYLATE_CAUSE_BLOCKED] = {WLY_INK_PURPLE, WLY_HATCH_LEVEL, false},
        [WHYLATE_CAUSE_UNKNOWN] = {WLY_INK_GREY, WLY_HATCH_NONE, false},
        [WHYLATE_CAUSE_QUEUED] = {WLY_INK_AMBER, WLY_HATCH_RISING, false},
        [WHYLATE_CAUSE_RETRY] = {WLY_INK_RED, WLY_HATCH_RISING | WLY_HATCH_FALLING, true},
        [WHYLATE_CAUSE_THROTTLED] = {WLY_INK_RED, WLY_HATCH_UPRIGHT, false},
        [WHYLATE_CAUSE_AWAITING] = {WLY_INK_SKY, WLY_HATCH_LEVEL, false},
        [WHYLATE_CAUSE_STOLEN] = {WLY_INK_RED, WLY_HATCH_LEVEL, true},
        [WHYLATE_CAUSE_RECORDER] = {WLY_INK_GREY, WLY_HATCH_UPRIGHT, true},
    };
    /* More than the NR model declares. Past these they repeat, and only the tips tell. */
    static const struct wly_paint declared[] = {
        {WLY_INK_GREEN, WLY_HATCH_UPRIGHT, false},
        {WLY_INK_BLUE, WLY_HATCH_RISING | WLY_HATCH_FALLING, false},
        {WLY_INK_PURPLE, WLY_HATCH_FALLING, true},
        {WLY_INK_SKY, WLY_HATCH_FALLING, false},
        {WLY_INK_GREEN, WLY_HATCH_NONE, true},
        {WLY_INK_MUTED, WLY_HATCH_UPRIGHT | WLY_HATCH_LEVEL, false},
        {WLY_INK_BLUE, WLY_HATCH_UPRIGHT, true},
        {WLY_INK_AMBER, WLY_HATCH_LEVEL, true},
        {WLY_INK_SKY, WLY_HATCH_RISING, true},
        {WLY_INK_GREEN, WLY_HATCH_RISING | WLY_HATCH_LEVEL, false},
        {WLY_INK_MUTED, WLY_HATCH_FALLING | WLY_HATCH_LEVEL, true},
        {WLY_INK_AMBER, WLY_HATCH_FALLING | WLY_HATCH_UPRIGHT, false},
        {WLY_INK_PURPLE, WLY_HATCH_RISING | WLY_HATCH_UPRIGHT, false},
        {WLY_INK_BLUE, WLY_HATCH_RISING | WLY_HATCH_LEVEL, true},
        {WLY_INK_GREEN, WLY_HATCH_FALLING | WLY_HATCH_UPRIGHT, true},
        {WLY_INK_PURPLE, WLY_HATCH_UPRIGHT | WLY_HATCH_LEVEL, true},
        {WLY_INK_SKY, WLY_HATCH_FALLING | WLY_HATCH_LEVEL, false},
        {WLY_INK_MUTED, WLY_HATCH_RISING | WLY_HATCH_UPRIGHT, true},
        {WLY_INK_AMBER, WLY_HATCH_RISING | WLY_HATCH_FALLING | WLY_HATCH_LEVEL, true},
        {WLY_INK_MUTED, WLY_HATCH_RISING | WLY_HATCH_FALLING | WLY_HATCH_UPRIGHT, false},
    };
    return cause < WLY_COUNT_OF(built_in)
               ? built_in[cause]
               : declared[(cause - WLY_COUNT_OF(built_in)) % WLY_COUNT_OF(declared)];
}

void wly_note_left_out(struct wly_picture *picture, const struct whylate_figures *figures)
{
    const struct whylate_summary *summary = figures->analysis.summary;
    uint64_t flagged = figures->troubles[WLY_TROUBLE_FLAGGED];
    if (summary->dropped || summary->incomplete || summary->lost || flagged) {
        wly_note(picture,
                 "Times are those of complete messages (%s). Dropped: %s. Incomplete: %s. "
                 "Flagged: %s. Records lost: %s.",
                 wly_count(summary->complete).text, wly_count(summary->dropped).text,
                 wly_count(summary->incomplete).text, wly_count(flagged).text,
                 wly_count(summary->lost).text);
    }
}

struct rows {
    double top, height, left; /* the plot can begin at `left` */
};

static double row_middle(struct rows rows, size_t row)
{
    return rows.top + ((double)row + 0.5) * rows.height;
}

/* `note` gets the sentence on shortened names, or NULL. */
static struct rows draw_hop_names(struct wly_picture *picture, const struct wly_hop_choice *hops,
                                  double top, char **note)
{
    struct wly_short_names names = {.room = wly_name_room(picture)};
    for (size_t i = 0; i < hops->count; i++) {
        wly_short_names_add(&names, hops->items[i]->from, hops->items[i]->to);
    }
    wly_short_names_shorten(&names);
    struct wly_name_column column = wly_name_column(picture);
    for (size_t i = 0; i < hops->count; i++) {
        char *name = wly_short_hop_name(&names, hops->items[i]);
        wly_fit_name(&column, name, false);
        free(name);
    }
    struct rows rows = {wly_bar_y(&column, top) - column.row_height / 2, column.row_height,
                        WLY_MARGIN + (column.is_above ? 0 : column.width + 14)};
    for (size_t i = 0; i < hops->count; i++) {
        char *name = wly_short_hop_name(&names, hops->items[i]);
        wly_draw_name(picture, &column, name, row_middle(rows, i), false);
        free(name);
    }
    *note = names.note;
    names.note = NULL;
    wly_short_names_free(&names);
    return rows;
}

/* Frees `note`. */
static void note_hops_left_out(struct wly_picture *picture, const struct wly_hop_choice *hops,
                               char *note)
{
    if (note) {
        wly_note(picture, "%s", note);
        free(note);
    }
    if (hops->left_out) {
        wly_note(picture, "Hops that weigh less and are left out: %s.",
                 wly_count(hops->left_out).text);
    }
}

static void draw_column_title(struct wly_picture *picture, double x, double top, const char *title)
{
    wly_text(picture,
             (struct wly_label){x, top - 10, .ink = WLY_INK_MUTED, .size = WLY_SMALL_TEXT_SIZE},
             "%s", title);
}

static void draw_share(struct wly_picture *picture, double left, double right, double y,
                       double share, struct wly_paint paint)
{
    struct wly_box box = {left, y - BAR_HEIGHT / 2.0, right - PERCENT_WIDTH, y + BAR_HEIGHT / 2.0};
    wly_bar(picture, box, (struct wly_paint){.ink = WLY_INK_WASH});
    struct wly_label label = {box.right + PERCENT_WIDTH - 6, y, .anchor = WLY_ANCHOR_END};
    if (share > 0) {
        box.right = left + (box.right - left) * fmin(share, 1);
        wly_bar(picture, box, paint);
    }
    wly_tip_over(picture, (struct wly_box){left, box.top, right, box.bottom}, "%.3g%%",
                 100 * share);
    if (share > 0 && share < 0.005) {
        label.ink = WLY_INK_MUTED;
        wly_text(picture, label, "<1%%");
    } else {
        label.ink = share > 0 ? WLY_INK_TEXT : WLY_INK_MUTED;
        wly_text(picture, label, "%.0f%%", 100 * share);
    }
}

static void draw_range(struct wly_picture *picture, const struct whylate_summary *summary,
                       const struct wly_axis *axis, const struct whylate_distribution *time,
                       double y)
{
    double median = wly_axis_at(axis, (double)time->p50_ns);
    double p99 = wly_axis_at(axis, (double)time->p99_ns);
    double slowest = wly_axis_at(axis, (double)time->max_ns);
    wly_line(picture, (struct wly_pen){.stroke = WLY_INK_MUTED}, p99, y, slowest, y);
    wly_bar(picture, (struct wly_box){median, y - 4, p99, y + 4},
            (struct wly_paint){.ink = WLY_INK_SKY});
    wly_marker(picture, WLY_MARKER_DIAMOND, WLY_INK_TEXT, (struct wly_point){slowest, y}, 3.6);
    wly_marker(picture, WLY_MARKER_TICK, WLY_INK_BLUE, (struct wly_point){median, y}, 6);
    wly_tip_over(picture, (struct wly_box){axis->from, y - 9, axis->to, y + 9},
                 "median %s, p99 %s, slowest %s, of %s", wly_span_words(summary, time->p50_ns).text,
                 wly_span_words(summary, time->p99_ns).text,
                 wly_span_words(summary, time->max_ns).text, wly_count(time->count).text);
}

void wly_lay_out_hops(struct wly_picture *picture, const struct whylate_figures *figures)
{
    const struct whylate_summary *summary = figures->analysis.summary;
    struct wly_hop_choice hops = wly_choose_hops(summary, figures->settings.hops);
    uint64_t least = UINT64_MAX;
    uint64_t most = 0;
    for (size_t i = 0; i < hops.count; i++) {
        const struct whylate_distribution *spans = wly_hop_spans(summary, hops.items[i]);
        least = WLY_MIN(least, spans->p50_ns ? spans->p50_ns : least);
        most = WLY_MAX(most, spans->max_ns);
    }
    wly_heading(picture, "Each hop's time, and its part in the tail");
    double top = picture->height + 22;
    char *note;
    struct rows lanes = draw_hop_names(picture, &hops, top, &note);
    double bottom = top + (double)hops.count * lanes.height;
    double right = picture->width - WLY_MARGIN;
    double shares_left = right - fmax(picture->width * 0.15, 80);
    struct wly_axis time = wly_log_time_axis(wly_span_unit(summary), least <= most ? least : 1,
                                             most, lanes.left, shares_left - 20);
    draw_column_title(picture, time.from, top, "time (log scale)");
    draw_column_title(picture, shares_left, top, "part of the tail");
    wly_x_grid(picture, &time, top, bottom);
    for (size_t i = 0; i < hops.count; i++) {
        draw_range(picture, summary, &time, wly_hop_spans(summary, hops.items[i]),
                   row_middle(lanes, i));
        draw_share(picture, shares_left, right, row_middle(lanes, i), hops.items[i]->tail_share,
                   (struct wly_paint){.ink = WLY_INK_RED});
    }
    wly_x_axis(picture, &time, bottom, NULL);
    struct wly_legend legend = {.picture = picture};
    wly_legend_marker(&legend, WLY_MARKER_TICK, WLY_INK_BLUE, "median");
    wly_legend_bar(&legend, (struct wly_paint){.ink = WLY_INK_SKY}, "up to the 99th percentile");
    wly_legend_marker(&legend, WLY_MARKER_DIAMOND, WLY_INK_TEXT, "slowest");
    wly_note(picture, "The tail is the time that the slowest 1%% of messages take beyond typical.");
    note_hops_left_out(picture, &hops, note);
    wly_note_left_out(picture, figures);
    free(hops.items);
}

struct cause_row {
    uint32_t cause;
    double share, tail_share;
};

static int largest_cause_first(const void *left, const void *right)
{
    const struct cause_row *a = left;
    const struct cause_row *b = right;
    int order = WLY_COMPARE(b->share + b->tail_share, a->share + a->tail_share);
    return order ? order : WLY_COMPARE(a->cause, b->cause);
}

/* Of all messages, in spans. Causes are summed in rounded nanoseconds, so with picoseconds they
 * share out the hop's exact time, and one that never crossed a nanosecond is unknown. */
static double cause_span(const struct whylate_summary *summary,
                         const struct whylate_hop_summary *hop, uint32_t cause)
{
    if (!hop->time.count || !summary->has_ps) {
        return hop->time.count ? (double)hop->cause_ns[cause] : 0;
    }
    double all_ns = hop->time.mean_ns * (double)hop->time.count;
    double part =
        all_ns > 0 ? (double)hop->cause_ns[cause] / all_ns : cause == WHYLATE_CAUSE_UNKNOWN;
    return part * hop->time_ps.mean_ns * (double)hop->time.count;
}

/* The causes that took any time, largest first. The caller frees them. */
static struct cause_row *rank_causes(const struct whylate_summary *summary, size_t *count)
{
    struct cause_row *rows = wly_allocate(summary->cause_count, sizeof *rows);
    double all = fmax(wly_total_spans(summary)->mean_ns * (double)summary->total.count, 1);
    *count = 0;
    for (uint32_t cause = 0; cause < summary->cause_count; cause++) {
        struct cause_row row = {cause, 0, summary->cause_tail_shares[cause]};
        for (size_t i = 0; i < summary->hop_count; i++) {
            row.share += cause_span(summary, &summary->hops[i], cause) / all;
        }
        if (row.share > 0) {
            rows[(*count)++] = row;
        }
    }
    qsort(rows, *count, sizeof *rows, largest_cause_first);
    return rows;
}

static void draw_cause_shares(struct wly_picture *picture, const struct wly_analysis *analysis,
                              const struct cause_row *rows, size_t count)
{
    double top = picture->height + 22;
    struct rows lanes = {.top = top, .height = ROW_HEIGHT};
    double left = 0;
    for (size_t i = 0; i < count; i++) {
        double y = row_middle(lanes, i);
        wly_bar(picture, (struct wly_box){WLY_MARGIN, y - 5.5, WLY_MARGIN + 18, y + 5.5},
                wly_cause_paint(rows[i].cause));
        left = fmax(
            left, wly_text(picture,
                           (struct wly_label){WLY_MARGIN + 24, y, .max_width = picture->width / 4},
                           "%s", whylate_cause_name(analysis->explainer, rows[i].cause)));
    }
    left += WLY_MARGIN + 40;
    double right = picture->width - WLY_MARGIN;
    double middle = (left + right) / 2;
    draw_column_title(picture, left, top, "part of all time");
    draw_column_title(picture, middle + 8, top, "part of the tail");
    for (size_t i = 0; i < count; i++) {
        struct wly_paint paint = wly_cause_paint(rows[i].cause);
        draw_share(picture, left, middle - 8, row_middle(lanes, i), rows[i].share, paint);
        draw_share(picture, middle + 8, right, row_middle(lanes, i), rows[i].tail_share, paint);
    }
    picture->height = top + (double)count * ROW_HEIGHT + 8;
}

static void draw_causes_by_hop(struct wly_picture *picture, const struct wly_analysis *analysis,
                               const struct wly_hop_choice *hops, const struct cause_row *rows,
                               size_t count)
{
    const struct whylate_summary *summary = analysis->summary;
    double top = picture->height + 26;
    char *note;
    struct rows lanes = draw_hop_names(picture, hops, top, &note);
    double bottom = top + (double)hops->count * lanes.height;
    double messages = (double)summary->total.count;
    struct wly_axis time = {.high = 1,
                            .from = lanes.left,
                            .to = picture->width - WLY_MARGIN,
                            .quantity = wly_span_unit(summary)};
    for (size_t i = 0; i < hops->count; i++) {
        const struct whylate_distribution *hop = wly_hop_spans(summary, hops->items[i]);
        time.high = fmax(time.high, hop->mean_ns * (double)hop->count / messages);
    }
    draw_column_title(picture, time.from, top, "mean time for each message");
    wly_x_grid(picture, &time, top, bottom);
    for (size_t i = 0; i < hops->count; i++) {
        double y = row_middle(lanes, i);
        struct wly_box box = {0, y - BAR_HEIGHT / 2.0, time.from, y + BAR_HEIGHT / 2.0};
        double end = 0;
        for (const struct cause_row *row = rows; row < rows + count; row++) {
            double mean = cause_span(summary, hops->items[i], row->cause) / messages;
            end += mean;
            box.left = box.right;
            box.right = wly_axis_at(&time, end);
            if (box.right - box.left >= 0.1) {
                wly_bar(picture, box, wly_cause_paint(row->cause));
                wly_tip_over(picture, box, "%.80s %s",
                             whylate_cause_name(analysis->explainer, row->cause),
                             wly_span_words(summary, (uint64_t)round(mean)).text);
            }
        }
    }
    wly_x_axis(picture, &time, bottom, NULL);
    note_hops_left_out(picture, hops, note);
}

void wly_lay_out_causes(struct wly_picture *picture, const struct whylate_figures *figures)
{
    const struct whylate_summary *summary = figures->analysis.summary;
    struct wly_hop_choice hops =
        wly_choose_hops(summary, WLY_MIN(figures->settings.hops, MAX_STACKED_HOPS));
    size_t count;
    struct cause_row *rows = rank_causes(summary, &count);
    size_t shown = WLY_MIN(count, MAX_CAUSES);
    wly_heading(picture, "What filled the time");
    draw_cause_shares(picture, &figures->analysis, rows, shown);
    if (hops.count > 1) {
        draw_causes_by_hop(picture, &figures->analysis, &hops, rows, shown);
    }
    wly_note(picture, "The tail is the time that the slowest 1%% of messages take beyond typical.");
    if (shown < count) {
        wly_note(picture, "Smaller causes that are left out: %zu.", count - shown);
    }
    if (count && rows->cause == WHYLATE_CAUSE_UNKNOWN) {
        wly_note(picture, "Time is unknown where the input has neither the kernel's records of a "
                          "thread nor a model's causes.");
    }
    wly_note_left_out(picture, figures);
    free(rows);
    free(hops.items);
}
