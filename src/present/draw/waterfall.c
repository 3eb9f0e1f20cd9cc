/* One journey, hop by hop and cause by cause, beside a typical one. */
#include <math.h>

#include "analysis/journey_times.h"
#include "base/units.h"
#include "present/chain.h"
#include "present/draw/figures.h"
#include "present/draw/letters.h"
#include "present/rows.h"

#define CAPTION_HEIGHT 15
#define LANE_INDENT 14
#define BAR_HEIGHT 13
#define THIN_BAR 3
#define VALUE_WIDTH 58
#define MAX_LEGEND_CAUSES 12

static const struct wly_paint until_drop_paint = {.ink = WLY_INK_RED, .is_hollow = true};

struct waterfall {
    struct wly_picture *picture;
    const struct wly_analysis *analysis;
    const struct whylate_journey *journey;
    uint64_t until_drop; /* from its last stage, if it was dropped */
    struct wly_journey_rows rows;
    size_t row_count; /* 0 where the one hop is the whole message */
    struct wly_name_column names;
    struct wly_axis own, typical;
    bool *is_drawn; /* for each cause */
};

static struct wly_words words_of(const struct waterfall *waterfall, uint64_t span)
{
    return wly_span_words(waterfall->analysis->summary, span);
}

static uint64_t span_of(const struct waterfall *waterfall, const struct whylate_hop *hop)
{
    return waterfall->analysis->summary->has_ps ? hop->ps : hop->ns;
}

static uint64_t cause_span(const struct waterfall *waterfall, const struct whylate_cause_time *time)
{
    return waterfall->analysis->summary->has_ps ? time->ps : time->ns;
}

static uint64_t total_of(const struct waterfall *waterfall, const struct whylate_journey *journey)
{
    return wly_span_from(waterfall->analysis->summary, journey->total_ns, journey->total_ps);
}

/* The caller frees it. */
static uint64_t *sum_causes(const struct waterfall *waterfall, const struct whylate_hop *hops,
                            size_t count)
{
    uint64_t *sums = wly_allocate(waterfall->analysis->summary->cause_count, sizeof *sums);
    for (size_t i = 0; i < count; i++) {
        sums[WHYLATE_CAUSE_UNKNOWN] += hops[i].cause_count ? 0 : span_of(waterfall, &hops[i]);
        for (uint32_t j = 0; j < hops[i].cause_count; j++) {
            sums[hops[i].causes[j].cause] += cause_span(waterfall, &hops[i].causes[j]);
        }
    }
    return sums;
}

static struct wly_box bar_box(const struct wly_axis *axis, uint64_t start, uint64_t span, double y)
{
    double left = wly_axis_at(axis, (double)start);
    double right = wly_axis_at(axis, (double)start + (double)span);
    return (struct wly_box){left, y - BAR_HEIGHT / 2.0, fmax(right, left + 1.2),
                            y + BAR_HEIGHT / 2.0};
}

static void draw_cause(const struct waterfall *waterfall, uint32_t cause, uint64_t start,
                       uint64_t span, double y)
{
    struct wly_box box = bar_box(&waterfall->own, start, span, y);
    box.right = wly_axis_at(&waterfall->own, (double)start + (double)span);
    if (box.right - box.left >= 0.1) {
        waterfall->is_drawn[cause] = true;
        wly_bar(waterfall->picture, box, wly_cause_paint(cause));
        wly_tip_over(waterfall->picture, box, "%.80s %s",
                     whylate_cause_name(waterfall->analysis->explainer, cause),
                     words_of(waterfall, span).text);
    }
}

static void draw_causes(const struct waterfall *waterfall, const struct whylate_hop *hops,
                        size_t count, uint64_t start, double y)
{
    uint64_t *sums = sum_causes(waterfall, hops, count);
    uint32_t cause_count = waterfall->analysis->summary->cause_count;
    uint32_t largest = WHYLATE_CAUSE_UNKNOWN;
    uint64_t total = 0;
    for (uint32_t cause = 0; cause < cause_count; cause++) {
        largest = sums[cause] > sums[largest] ? cause : largest;
        total += sums[cause];
    }
    struct wly_box whole = bar_box(&waterfall->own, start, total, y);
    if (whole.right - whole.left < THIN_BAR) {
        /* A bar too thin to divide goes to its main cause. */
        waterfall->is_drawn[largest] |= total > 0;
        wly_bar(waterfall->picture, whole, (struct wly_paint){.ink = wly_cause_paint(largest).ink});
    } else if (count == 1 && hops->cause_count) {
        for (uint32_t i = 0; i < hops->cause_count; i++) {
            draw_cause(waterfall, hops->causes[i].cause, start,
                       cause_span(waterfall, &hops->causes[i]), y);
            start += cause_span(waterfall, &hops->causes[i]);
        }
    } else {
        for (uint32_t cause = 0; cause < cause_count; cause++) {
            draw_cause(waterfall, cause, start, sums[cause], y);
            start += sums[cause];
        }
    }
    free(sums);
}

/* A whole journey in one bar. */
static void draw_whole(const struct waterfall *waterfall, const struct whylate_journey *journey,
                       double y)
{
    double width = wly_axis_at(&waterfall->own, (double)total_of(waterfall, journey)) -
                   wly_axis_at(&waterfall->own, 0);
    uint64_t start = 0;
    for (size_t first = 0, count; first < journey->hop_count; first += count) {
        /* A hop that is wide enough stands alone. Narrow neighbours are taken together. */
        double least = (double)total_of(waterfall, journey) * THIN_BAR / fmax(width, THIN_BAR);
        uint64_t span = span_of(waterfall, &journey->hops[first]);
        for (count = 1; first + count < journey->hop_count && (double)span < least &&
                        (double)span_of(waterfall, &journey->hops[first + count]) < least;
             count++) {
            span += span_of(waterfall, &journey->hops[first + count]);
        }
        draw_causes(waterfall, &journey->hops[first], count, start, y);
        start += span;
    }
}

/* A narrow picture has no column for the `typical` time, so a pointer shows it. It may be NULL. */
static void draw_name_and_time(const struct waterfall *waterfall, const char *name, uint64_t span,
                               const char *typical, double y, bool is_bold)
{
    struct wly_name_column names = waterfall->names;
    struct wly_label label = {waterfall->own.from - 8, y, WLY_ANCHOR_END, .is_bold = is_bold};
    if (names.is_above) {
        label.x = waterfall->own.to;
        label.y -= WLY_NAME_ABOVE;
    }
    struct wly_words time = words_of(waterfall, span);
    names.max_width -= names.is_above ? wly_text_width(time.text, WLY_TEXT_SIZE, is_bold) + 8 : 0;
    wly_draw_name(waterfall->picture, &names, name, y, is_bold);
    wly_text(waterfall->picture, label, "%s", time.text);
    if (names.is_above && typical) {
        wly_tip_over(waterfall->picture,
                     (struct wly_box){WLY_MARGIN, label.y - 7, label.x, label.y + 7},
                     "%s; typical: %s", name, typical);
    }
}

static void draw_this_message(const struct waterfall *waterfall, double y)
{
    uint64_t total = total_of(waterfall, waterfall->journey);
    draw_name_and_time(waterfall,
                       waterfall->journey->record_count ? "this message" : "since it was due",
                       total + waterfall->until_drop, NULL, y, false);
    draw_whole(waterfall, waterfall->journey, y);
    if (waterfall->until_drop) {
        wly_bar(waterfall->picture, bar_box(&waterfall->own, total, waterfall->until_drop, y),
                until_drop_paint);
    }
}

static double lane_height(const struct waterfall *waterfall)
{
    return waterfall->names.row_height + CAPTION_HEIGHT;
}

static double lanes_height(const struct waterfall *waterfall)
{
    return (double)waterfall->rows.lanes.all.count * lane_height(waterfall);
}

static void draw_lane(const struct waterfall *waterfall, const struct wly_chain_lane *lane,
                      double top)
{
    struct wly_picture *picture = waterfall->picture;
    double y = wly_bar_y(&waterfall->names, top);
    char *name = wly_format_text("› %s", lane->name);
    draw_name_and_time(waterfall, name, lane->span, NULL, y, false);
    free(name);
    struct wly_box box = {wly_axis_at(&waterfall->own, lane->start), y - BAR_HEIGHT / 2.0,
                          wly_axis_at(&waterfall->own, lane->end), y + BAR_HEIGHT / 2.0};
    /* The outline is how long the step lasted, and the bar how much of that its cause took. */
    double part = fmin((double)lane->span / fmax(lane->end - lane->start, 1), 1);
    if (part < 0.99) {
        wly_bar(picture, box, (struct wly_paint){.ink = WLY_INK_GREY, .is_hollow = true});
    }
    box.right = box.left + fmax((box.right - box.left) * part, 1.2);
    wly_bar(picture, box, wly_cause_paint(lane->step->cause));
    waterfall->is_drawn[lane->step->cause] = true;
    char *caption = lane->step->clock ? wly_word_step_briefly(waterfall->analysis, lane->step)
                                      : wly_word_root(waterfall->analysis, lane->step);
    box.right = fmax(box.right, box.left + 6);
    wly_tip_over(picture, box, "%s, %s", caption, words_of(waterfall, lane->span).text);
    wly_text(picture,
             (struct wly_label){WLY_MARGIN + LANE_INDENT, top + waterfall->names.row_height + 6,
                                .ink = WLY_INK_MUTED, .size = WLY_SMALL_TEXT_SIZE,
                                .max_width = waterfall->own.to - WLY_MARGIN - LANE_INDENT},
             "%s%s", caption, lane->start < waterfall->own.low ? " (began earlier)" : "");
    free(caption);
}

static void draw_lanes(const struct waterfall *waterfall, double top)
{
    for (size_t i = 0; i < waterfall->rows.lanes.all.count; i++) {
        draw_lane(waterfall, &waterfall->rows.lanes.all.items[i],
                  top + (double)i * lane_height(waterfall));
    }
}

/* Of all the row's hops, though the words for turns are of one. */
static uint64_t typical_span(const struct waterfall *waterfall, const struct wly_journey_row *row)
{
    uint64_t span =
        wly_span_from(waterfall->analysis->summary, row->sum.typical_ns, row->sum.typical_ps);
    return row->sum.is_rare ? 0 : span * (row->kind == WLY_ROW_TURNS ? row->hop_count : 1);
}

static void draw_typical(const struct waterfall *waterfall, const struct wly_journey_row *row,
                         uint64_t start, const char *time, double y)
{
    wly_text(
        waterfall->picture,
        (struct wly_label){waterfall->typical.from - 8, y, WLY_ANCHOR_END, .ink = WLY_INK_MUTED},
        "%s", time);
    if (!row->sum.is_rare) {
        wly_bar(waterfall->picture,
                bar_box(&waterfall->typical, start, typical_span(waterfall, row), y),
                (struct wly_paint){.ink = WLY_INK_MUTED, .is_hollow = true});
    }
}

static double top_of_row(const struct waterfall *waterfall, double top, size_t row)
{
    return top + (double)row * waterfall->names.row_height +
           (row >= waterfall->rows.rows_before_lanes ? lanes_height(waterfall) : 0);
}

/* A row's hops need not be neighbours. Those that would fall on one pixel are drawn once. */
static void draw_hops(const struct waterfall *waterfall, double top)
{
    const struct whylate_journey *journey = waterfall->journey;
    const size_t *row_of = waterfall->rows.row_of_hop;
    double *drawn_to = wly_allocate(waterfall->row_count, sizeof *drawn_to);
    uint64_t end = 0;
    for (size_t first = 0, count; first < journey->hop_count; first += count) {
        uint64_t start = end;
        size_t row = row_of[first];
        for (count = 0; first + count < journey->hop_count && row_of[first + count] == row;
             count++) {
            end += span_of(waterfall, &journey->hops[first + count]);
        }
        if (row != WLY_NO_ROW && wly_axis_at(&waterfall->own, (double)end) >= drawn_to[row] + 1) {
            drawn_to[row] = wly_axis_at(&waterfall->own, (double)end);
            draw_causes(waterfall, &journey->hops[first], count, start,
                        wly_bar_y(&waterfall->names, top_of_row(waterfall, top, row)));
        }
    }
    free(drawn_to);
}

static void draw_rows(const struct waterfall *waterfall, double top, double bottom)
{
    uint64_t typical_start = 0;
    if (!waterfall->names.is_above) {
        wly_x_grid(waterfall->picture, &waterfall->typical, top, bottom);
        wly_x_axis(waterfall->picture, &waterfall->typical, bottom, NULL);
    }
    for (size_t i = 0; i < waterfall->row_count; i++) {
        const struct wly_journey_row *row = &waterfall->rows.all.items[i];
        struct wly_words typical =
            row->sum.is_rare
                ? (struct wly_words){"rare"}
                : words_of(waterfall, wly_span_from(waterfall->analysis->summary,
                                                    row->sum.typical_ns, row->sum.typical_ps));
        double y = wly_bar_y(&waterfall->names, top_of_row(waterfall, top, i));
        draw_name_and_time(waterfall, row->name, span_of(waterfall, &row->sum), typical.text, y,
                           i == waterfall->rows.blamed);
        if (!waterfall->names.is_above) {
            draw_typical(waterfall, row, typical_start, typical.text, y);
        }
        typical_start += typical_span(waterfall, row);
    }
    draw_hops(waterfall, top);
}

static void draw_column_titles(const struct waterfall *waterfall)
{
    struct wly_picture *picture = waterfall->picture;
    struct wly_label label = {WLY_MARGIN, picture->height + 8, .ink = WLY_INK_MUTED,
                              .size = WLY_SMALL_TEXT_SIZE};
    wly_text(picture, label, "hop");
    label.x = waterfall->own.from;
    wly_text(picture, label, "this message");
    label.x = waterfall->typical.to;
    label.anchor = WLY_ANCHOR_END;
    wly_text(picture, label, "typical, on its own scale");
    picture->height += 18;
}

static double top_of_lanes(const struct waterfall *waterfall, double top)
{
    return top + (double)waterfall->rows.rows_before_lanes * waterfall->names.row_height;
}

static void highlight_finding(const struct waterfall *waterfall, double top)
{
    bool has_row = waterfall->row_count && waterfall->rows.blamed != WLY_NO_ROW &&
                   waterfall->rows.blamed + 1 == waterfall->rows.rows_before_lanes;
    double y = top_of_lanes(waterfall, top);
    if (has_row || waterfall->rows.lanes.all.count) {
        wly_bar(waterfall->picture,
                (struct wly_box){WLY_MARGIN - 5, y - (has_row ? waterfall->names.row_height : 0),
                                 waterfall->picture->width - WLY_MARGIN + 5,
                                 y + lanes_height(waterfall)},
                (struct wly_paint){.ink = WLY_INK_WASH});
    }
}

/* Beside a holder that ran for 70 ms, the message's own "running 12 µs" would mislead. */
static bool is_of_another_step(const struct waterfall *waterfall, uint32_t cause)
{
    for (size_t i = 0; i < waterfall->rows.lanes.all.count; i++) {
        if (waterfall->rows.lanes.all.items[i].step->cause == cause) {
            return cause != waterfall->journey->verdict.cause;
        }
    }
    return false;
}

/* The causes that can be seen, with their sums in this journey, largest first. */
static void draw_legend(const struct waterfall *waterfall)
{
    const struct whylate_journey *journey = waterfall->journey;
    uint64_t *sums = sum_causes(waterfall, journey->hops, journey->hop_count);
    struct wly_legend legend = {.picture = waterfall->picture};
    for (int shown = 0; shown < MAX_LEGEND_CAUSES; shown++) {
        uint32_t next = UINT32_MAX;
        for (uint32_t cause = 0; cause < waterfall->analysis->summary->cause_count; cause++) {
            if (waterfall->is_drawn[cause] && (next == UINT32_MAX || sums[cause] > sums[next])) {
                next = cause;
            }
        }
        if (next == UINT32_MAX) {
            break;
        }
        char *text = wly_format_text("%s%s %s", next == WHYLATE_CAUSE_UNKNOWN ? "cause " : "",
                                     whylate_cause_name(waterfall->analysis->explainer, next),
                                     sums[next] && !is_of_another_step(waterfall, next)
                                         ? words_of(waterfall, sums[next]).text
                                         : "");
        wly_legend_bar(&legend, wly_cause_paint(next), text);
        free(text);
        waterfall->is_drawn[next] = false;
    }
    if (waterfall->until_drop) {
        char *text =
            wly_format_text("until the drop %s", words_of(waterfall, waterfall->until_drop).text);
        wly_legend_bar(&legend, until_drop_paint, text);
        free(text);
    }
    free(sums);
}

static void fit_names(struct waterfall *waterfall)
{
    waterfall->names = wly_name_column(waterfall->picture);
    wly_fit_name(&waterfall->names, "a typical message", false);
    for (size_t i = 0; i < waterfall->row_count; i++) {
        wly_fit_name(&waterfall->names, waterfall->rows.all.items[i].name,
                     i == waterfall->rows.blamed);
    }
    for (size_t i = 0; i < waterfall->rows.lanes.all.count; i++) {
        char *name = wly_format_text("› %s", waterfall->rows.lanes.all.items[i].name);
        wly_fit_name(&waterfall->names, name, false);
        free(name);
    }
}

static void set_axes(struct waterfall *waterfall, const struct whylate_journey *typical)
{
    bool is_narrow = waterfall->names.is_above;
    double left = WLY_MARGIN + (is_narrow ? 0 : waterfall->names.width + VALUE_WIDTH + 8);
    double right = waterfall->picture->width - WLY_MARGIN;
    double split = left + (right - left - VALUE_WIDTH - 12) * 0.7;
    uint64_t lived = total_of(waterfall, waterfall->journey) + waterfall->until_drop;
    enum wly_quantity unit = wly_span_unit(waterfall->analysis->summary);
    waterfall->own = (struct wly_axis){
        .low = waterfall->rows.low,
        .high = fmax((double)WLY_MAX(lived, typical ? total_of(waterfall, typical) : 0),
                     waterfall->rows.high),
        .from = left,
        .to = waterfall->row_count && !is_narrow ? split : right,
        .quantity = unit};
    waterfall->typical =
        (struct wly_axis){.from = split + VALUE_WIDTH + 12, .to = right, .quantity = unit};
    for (size_t i = 0; i < waterfall->row_count; i++) {
        waterfall->typical.high += (double)typical_span(waterfall, &waterfall->rows.all.items[i]);
    }
    waterfall->typical.high = fmax(waterfall->typical.high, 1);
}

static void draw_words(const struct waterfall *waterfall)
{
    char *text = wly_word_journey(waterfall->analysis, waterfall->journey);
    wly_heading(waterfall->picture, "%s", text);
    free(text);
    text = wly_word_verdict(waterfall->analysis, waterfall->journey);
    /* An indented line is an item of a list. */
    for (const char *line = text, *end; line; line = end ? end + strspn(end, "\n ") : NULL) {
        end = strstr(line, "\n ");
        wly_subheading(waterfall->picture, "%.*s", (int)(end ? (size_t)(end - line) : strlen(line)),
                       line);
    }
    free(text);
    waterfall->picture->height += 4;
}

void wly_lay_out_journey(struct wly_picture *picture, const struct whylate_figures *figures,
                         const struct whylate_journey *journey, bool is_brief)
{
    const struct wly_analysis *analysis = &figures->analysis;
    struct waterfall waterfall = {.picture = picture, .analysis = analysis, .journey = journey};
    const struct whylate_journey *typical = whylate_explainer_typical(analysis->explainer);
    typical = typical && (typical->kind == journey->kind || journey->first_stage_missing) ? typical
                                                                                          : NULL;
    waterfall.until_drop =
        wly_span_from(analysis->summary, wly_last_stage_to_drop_ns(analysis->reader, journey), 0);
    waterfall.is_drawn = wly_allocate(analysis->summary->cause_count, sizeof(bool));
    waterfall.rows = wly_journey_rows_of(
        analysis, journey,
        (struct wly_row_options){figures->settings.hops, is_brief, wly_name_room(picture)});
    draw_words(&waterfall);
    if (journey->hop_count > 1 || waterfall.rows.lanes.all.count) {
        waterfall.row_count = waterfall.rows.all.count;
    }
    fit_names(&waterfall);
    set_axes(&waterfall, typical);
    if (waterfall.row_count && !waterfall.names.is_above) {
        draw_column_titles(&waterfall);
    }
    double row_height = waterfall.names.row_height;
    double top = picture->height;
    double rule = top + (double)waterfall.row_count * row_height + lanes_height(&waterfall);
    double y = wly_bar_y(&waterfall.names, rule + 6);
    double bottom = rule + 6 + (typical ? 2 : 1) * row_height;
    highlight_finding(&waterfall, top);
    wly_x_grid(picture, &waterfall.own, top, bottom);
    if (waterfall.row_count) {
        draw_rows(&waterfall, top, rule);
    }
    draw_lanes(&waterfall, top_of_lanes(&waterfall, top));
    if (rule > top) {
        wly_line(picture, (struct wly_pen){.stroke = WLY_INK_GREY}, WLY_MARGIN, rule + 3,
                 waterfall.own.to, rule + 3);
    }
    draw_this_message(&waterfall, y);
    if (typical) {
        draw_name_and_time(&waterfall, "a typical message", total_of(&waterfall, typical), NULL,
                           y + row_height, false);
        draw_whole(&waterfall, typical, y + row_height);
    }
    wly_x_axis(picture, &waterfall.own, bottom, NULL);
    draw_legend(&waterfall);
    const struct whylate_doubt *doubt;
    for (size_t i = 0; (doubt = whylate_journey_doubt(analysis->explainer, journey, i)); i++) {
        wly_note(picture, "%s.", doubt->finding);
    }
    if (waterfall.row_count && waterfall.rows.note) {
        wly_note(picture, "%s", waterfall.rows.note);
    }
    wly_journey_rows_free(&waterfall.rows);
    free(waterfall.is_drawn);
}
