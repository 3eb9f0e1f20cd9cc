/* One journey, hop by hop and cause by cause, beside a typical one. */
#include <math.h>

#include "analysis/journey_times.h"
#include "base/units.h"
#include "present/draw/figures.h"

#define ROW_HEIGHT 21
#define BAR_HEIGHT 13
#define THIN_BAR 3
#define VALUE_WIDTH 58
#define MAX_LEGEND_CAUSES 12

static const struct wly_paint until_drop_paint = {.ink = WLY_INK_RED, .is_hollow = true};

struct row {
    const struct whylate_hop *hops;
    size_t count;
    uint64_t ns, typical_ns;
    char *name;
};

struct waterfall {
    struct wly_picture *picture;
    const struct wly_analysis *analysis;
    const struct whylate_journey *journey;
    uint64_t until_drop_ns; /* from its last stage, if it was dropped */
    WLY_ARRAY(struct row) rows;
    struct wly_name_column names;
    struct wly_axis own, typical;
    bool *is_drawn; /* for each cause */
};

static int longest_first(const void *left, const void *right)
{
    const struct whylate_hop *a = *(const struct whylate_hop *const *)left;
    const struct whylate_hop *b = *(const struct whylate_hop *const *)right;
    return a->ns != b->ns ? WLY_COMPARE(b->ns, a->ns) : WLY_COMPARE(a, b);
}

/* For each hop, whether it has a row of its own. Runs of the others are folded into one row. */
static bool *choose_unfolded(const struct whylate_journey *journey, size_t limit)
{
    size_t count = journey->hop_count;
    bool *is_unfolded = wly_allocate(count, sizeof *is_unfolded);
    const void **order = wly_allocate(count, sizeof *order);
    for (size_t i = 0; i < count; i++) {
        order[i] = &journey->hops[i];
    }
    qsort(order, count, sizeof *order, longest_first);
    for (size_t i = 0; i < count; i++) {
        const struct whylate_hop *hop = order[i];
        is_unfolded[hop - journey->hops] = i < limit || hop == journey->verdict.hop;
    }
    free(order);
    return is_unfolded;
}

static void make_rows(struct waterfall *waterfall, size_t limit)
{
    const struct whylate_journey *journey = waterfall->journey;
    bool *is_unfolded = choose_unfolded(journey, limit);
    struct row *row = NULL;
    for (size_t i = 0; i < journey->hop_count; i++) {
        if (!row || is_unfolded[i] || is_unfolded[i - 1]) {
            row = WLY_APPEND(&waterfall->rows);
            row->hops = &journey->hops[i];
        }
        row->count++;
        row->ns += journey->hops[i].ns;
        row->typical_ns += journey->hops[i].is_rare ? 0 : journey->hops[i].typical_ns;
    }
    free(is_unfolded);
    for (size_t i = 0; i < waterfall->rows.count; i++) {
        row = &waterfall->rows.items[i];
        row->name = row->count > 1 ? wly_format_text("%s shorter hops", wly_count(row->count).text)
                                   : wly_format_text("%s → %s", row->hops->from, row->hops->to);
    }
}

static struct wly_box bar_box(const struct wly_axis *axis, uint64_t start_ns, uint64_t ns, double y)
{
    double left = wly_axis_at(axis, (double)start_ns);
    double right = wly_axis_at(axis, (double)start_ns + (double)ns);
    return (struct wly_box){left, y - BAR_HEIGHT / 2.0, fmax(right, left + 1.2),
                            y + BAR_HEIGHT / 2.0};
}

static void draw_cause(const struct waterfall *waterfall, uint32_t cause, uint64_t start_ns,
                       uint64_t ns, double y)
{
    struct wly_box box = bar_box(&waterfall->own, start_ns, ns, y);
    box.right = wly_axis_at(&waterfall->own, (double)start_ns + (double)ns);
    if (box.right - box.left >= 0.1) {
        waterfall->is_drawn[cause] = true;
        wly_bar(waterfall->picture, box, wly_cause_paint(cause));
        wly_tip_over(waterfall->picture, box, "%.80s %s",
                     whylate_cause_name(waterfall->analysis->explainer, cause),
                     wly_duration(ns).text);
    }
}

static void draw_causes(const struct waterfall *waterfall, const struct whylate_hop *hops,
                        size_t count, uint64_t start_ns, double y)
{
    uint64_t *sums = wly_sum_causes(waterfall->analysis->summary, hops, count);
    uint32_t cause_count = waterfall->analysis->summary->cause_count;
    uint32_t largest = WHYLATE_CAUSE_UNKNOWN;
    uint64_t total_ns = 0;
    for (uint32_t cause = 0; cause < cause_count; cause++) {
        largest = sums[cause] > sums[largest] ? cause : largest;
        total_ns += sums[cause];
    }
    struct wly_box whole = bar_box(&waterfall->own, start_ns, total_ns, y);
    if (whole.right - whole.left < THIN_BAR) {
        /* A bar too thin to divide goes to its main cause. */
        waterfall->is_drawn[largest] |= total_ns > 0;
        wly_bar(waterfall->picture, whole, (struct wly_paint){.ink = wly_cause_paint(largest).ink});
    } else if (count == 1 && hops->cause_count) {
        for (uint32_t i = 0; i < hops->cause_count; i++) {
            draw_cause(waterfall, hops->causes[i].cause, start_ns, hops->causes[i].ns, y);
            start_ns += hops->causes[i].ns;
        }
    } else {
        for (uint32_t cause = 0; cause < cause_count; cause++) {
            draw_cause(waterfall, cause, start_ns, sums[cause], y);
            start_ns += sums[cause];
        }
    }
    free(sums);
}

/* A whole journey in one bar. */
static void draw_whole(const struct waterfall *waterfall, const struct whylate_journey *journey,
                       double y)
{
    double width = wly_axis_at(&waterfall->own, (double)journey->total_ns) - waterfall->own.from;
    uint64_t start_ns = 0;
    for (size_t first = 0, count; first < journey->hop_count; first += count) {
        /* A hop that is wide enough stands alone. Narrow neighbours are taken together. */
        double least_ns = (double)journey->total_ns * THIN_BAR / fmax(width, THIN_BAR);
        uint64_t ns = journey->hops[first].ns;
        for (count = 1; first + count < journey->hop_count && (double)ns < least_ns &&
                        (double)journey->hops[first + count].ns < least_ns;
             count++) {
            ns += journey->hops[first + count].ns;
        }
        draw_causes(waterfall, &journey->hops[first], count, start_ns, y);
        start_ns += ns;
    }
}

static void draw_name_and_time(const struct waterfall *waterfall, const char *name, uint64_t ns,
                               double y, bool is_bold)
{
    wly_draw_name(waterfall->picture, &waterfall->names, name, y, is_bold);
    wly_text(waterfall->picture,
             (struct wly_label){waterfall->own.from - 8, y, WLY_ANCHOR_END, .is_bold = is_bold},
             "%s", wly_duration(ns).text);
}

static void draw_this_message(const struct waterfall *waterfall, double y)
{
    uint64_t total_ns = waterfall->journey->total_ns;
    draw_name_and_time(waterfall, "this message", total_ns + waterfall->until_drop_ns, y, false);
    draw_whole(waterfall, waterfall->journey, y);
    if (waterfall->until_drop_ns) {
        wly_bar(waterfall->picture, bar_box(&waterfall->own, total_ns, waterfall->until_drop_ns, y),
                until_drop_paint);
    }
}

static void draw_rows(const struct waterfall *waterfall, double top)
{
    struct wly_picture *picture = waterfall->picture;
    const struct whylate_verdict *verdict = &waterfall->journey->verdict;
    double bottom = top + (double)waterfall->rows.count * waterfall->names.row_height;
    uint64_t start_ns = 0;
    uint64_t typical_start_ns = 0;
    wly_x_grid(picture, &waterfall->typical, top, bottom);
    wly_x_axis(picture, &waterfall->typical, bottom, NULL);
    for (size_t i = 0; i < waterfall->rows.count; i++) {
        const struct row *row = &waterfall->rows.items[i];
        bool is_blamed = row->hops == verdict->hop;
        bool is_rare = row->count == 1 && row->hops->is_rare;
        double y = top + ((double)i + 0.5) * waterfall->names.row_height;
        draw_name_and_time(waterfall, row->name, row->ns, y, is_blamed);
        draw_causes(waterfall, row->hops, row->count, start_ns, y);
        wly_text(picture,
                 (struct wly_label){waterfall->typical.from - 8, y, WLY_ANCHOR_END,
                                    .ink = WLY_INK_MUTED},
                 "%s", is_rare ? "rare" : wly_duration(row->typical_ns).text);
        if (!is_rare) {
            wly_bar(picture, bar_box(&waterfall->typical, typical_start_ns, row->typical_ns, y),
                    (struct wly_paint){.ink = WLY_INK_MUTED, .is_hollow = true});
        }
        start_ns += row->ns;
        typical_start_ns += row->typical_ns;
    }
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

static void highlight_verdict(const struct waterfall *waterfall, double top)
{
    for (size_t i = 0; i < waterfall->rows.count; i++) {
        if (waterfall->rows.items[i].hops == waterfall->journey->verdict.hop) {
            double y = top + (double)i * waterfall->names.row_height;
            wly_bar(waterfall->picture,
                    (struct wly_box){WLY_MARGIN - 5, y, waterfall->picture->width - WLY_MARGIN + 5,
                                     y + waterfall->names.row_height},
                    (struct wly_paint){.ink = WLY_INK_WASH});
        }
    }
}

/* The causes that can be seen, with their sums in this journey, largest first. */
static void draw_legend(const struct waterfall *waterfall)
{
    const struct whylate_journey *journey = waterfall->journey;
    uint64_t *sums =
        wly_sum_causes(waterfall->analysis->summary, journey->hops, journey->hop_count);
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
                                     sums[next] ? wly_duration(sums[next]).text : "");
        wly_legend_bar(&legend, wly_cause_paint(next), text);
        free(text);
        waterfall->is_drawn[next] = false;
    }
    if (waterfall->until_drop_ns) {
        char *text =
            wly_format_text("until the drop %s", wly_duration(waterfall->until_drop_ns).text);
        wly_legend_bar(&legend, until_drop_paint, text);
        free(text);
    }
    free(sums);
}

static void set_axes(struct waterfall *waterfall, const struct whylate_journey *typical)
{
    double width = waterfall->picture->width;
    double typical_ns = 0;
    waterfall->names = wly_name_column(waterfall->picture);
    wly_fit_name(&waterfall->names, "a typical message", false);
    for (size_t i = 0; i < waterfall->rows.count; i++) {
        const struct row *row = &waterfall->rows.items[i];
        bool is_bold = row->hops == waterfall->journey->verdict.hop;
        wly_fit_name(&waterfall->names, row->name, is_bold);
        typical_ns += (double)row->typical_ns;
    }

    double left = WLY_MARGIN + waterfall->names.width + VALUE_WIDTH + 8;
    double right = width - WLY_MARGIN;
    double split = left + (right - left - VALUE_WIDTH - 12) * 0.7;
    uint64_t lived_ns = waterfall->journey->total_ns + waterfall->until_drop_ns;
    uint64_t longest_ns = WLY_MAX(lived_ns, typical ? typical->total_ns : 0);
    waterfall->own = (struct wly_axis){.high = fmax((double)longest_ns, 1),
                                       .from = left,
                                       .to = waterfall->rows.count ? split : right};
    waterfall->typical = (struct wly_axis){
        .high = fmax(typical_ns, 1), .from = split + VALUE_WIDTH + 12, .to = right};
}

static void draw_words(const struct waterfall *waterfall)
{
    char *text = wly_word_journey(waterfall->analysis, waterfall->journey);
    wly_heading(waterfall->picture, "%s", text);
    free(text);
    text = wly_word_verdict(waterfall->analysis, waterfall->journey);
    if (text) {
        wly_subheading(waterfall->picture, "%s", text);
        free(text);
    }
    waterfall->picture->height += 4;
}

void wly_lay_out_journey(struct wly_picture *picture, const struct whylate_figures *figures,
                         const struct whylate_journey *journey)
{
    const struct wly_analysis *analysis = &figures->analysis;
    struct waterfall waterfall = {.picture = picture, .analysis = analysis, .journey = journey};
    const struct whylate_journey *typical = whylate_explainer_typical(analysis->explainer);
    waterfall.until_drop_ns = wly_last_stage_to_drop_ns(analysis->reader, journey);
    waterfall.is_drawn = wly_allocate(analysis->summary->cause_count, sizeof(bool));
    draw_words(&waterfall);
    if (journey->hop_count > 1) {
        make_rows(&waterfall, figures->settings.hops);
    }
    set_axes(&waterfall, typical);
    if (waterfall.rows.count) {
        draw_column_titles(&waterfall);
    }
    double top = picture->height;
    double y =
        top + (double)waterfall.rows.count * waterfall.names.row_height + 6 + ROW_HEIGHT / 2.0;
    double bottom = y + (typical ? 1.5 : 0.5) * ROW_HEIGHT;
    highlight_verdict(&waterfall, top);
    wly_x_grid(picture, &waterfall.own, top, bottom);
    if (waterfall.rows.count) {
        draw_rows(&waterfall, top);
        double rule = y - ROW_HEIGHT / 2.0 - 3;
        wly_line(picture, (struct wly_pen){.stroke = WLY_INK_GREY}, WLY_MARGIN, rule,
                 waterfall.own.to, rule);
    }
    draw_this_message(&waterfall, y);
    if (typical) {
        draw_name_and_time(&waterfall, "a typical message", typical->total_ns, y + ROW_HEIGHT,
                           false);
        draw_whole(&waterfall, typical, y + ROW_HEIGHT);
    }
    wly_x_axis(picture, &waterfall.own, bottom, NULL);
    draw_legend(&waterfall);
    const struct whylate_doubt *doubt;
    for (size_t i = 0; (doubt = whylate_journey_doubt(analysis->explainer, journey, i)); i++) {
        wly_note(picture, "%s.", doubt->finding);
    }
    for (size_t i = 0; i < waterfall.rows.count; i++) {
        free(waterfall.rows.items[i].name);
    }
    free(waterfall.rows.items);
    free(waterfall.is_drawn);
}
