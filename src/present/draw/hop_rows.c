#include "present/draw/hop_rows.h"

#include <math.h>

#include "present/draw/letters.h"
#include "present/draw/spans.h"

#define ONE_LINE_ROW 20
#define TWO_LINE_ROW 31
#define STACKED_ROW 36
#define STACKED_LINE 15
#define NAMES_PART 0.42
#define CHARACTER_WIDTH 6.4
#define TIME_WIDTH 60 /* beside a name that stands above its bar */

char *wly_hop_name(const struct whylate_hop_summary *hop)
{
    return hop->occurrence
               ? wly_format_text("%s → %s (%u)", hop->from, hop->to, hop->occurrence + 1)
               : wly_format_text("%s → %s", hop->from, hop->to);
}

static double weight_of(const struct whylate_hop_summary *hop,
                        const struct whylate_summary *summary)
{
    double all = fmax(wly_total_spans(summary)->mean_ns * (double)summary->total.count, 1);
    return hop->tail_share + wly_hop_spans(summary, hop)->mean_ns * (double)hop->time.count / all;
}

static int heaviest_first(const void *left, const void *right, void *summary)
{
    const struct whylate_hop_summary *a = *(const struct whylate_hop_summary *const *)left;
    const struct whylate_hop_summary *b = *(const struct whylate_hop_summary *const *)right;
    int order = WLY_COMPARE(weight_of(b, summary), weight_of(a, summary));
    return order ? order : WLY_COMPARE(a, b);
}

static int along_the_path(const void *left, const void *right)
{
    const struct whylate_hop_summary *a = *(const struct whylate_hop_summary *const *)left;
    const struct whylate_hop_summary *b = *(const struct whylate_hop_summary *const *)right;
    int order = WLY_COMPARE(a->position, b->position);
    return order ? order : WLY_COMPARE(a, b);
}

struct wly_hop_choice wly_choose_hops(const struct whylate_summary *summary, size_t limit)
{
    struct wly_hop_choice choice = {.items = wly_allocate(summary->hop_count, sizeof(void *))};
    for (size_t i = 0; i < summary->hop_count; i++) {
        if (summary->hops[i].time.count) {
            choice.items[choice.count++] = &summary->hops[i];
        }
    }
    qsort_r(choice.items, choice.count, sizeof(void *), heaviest_first, (void *)summary);
    choice.left_out = choice.count - WLY_MIN(choice.count, limit);
    choice.count -= choice.left_out;
    qsort(choice.items, choice.count, sizeof(void *), along_the_path);
    return choice;
}

struct wly_name_column wly_name_column(const struct wly_picture *picture)
{
    return wly_picture_is_narrow(picture)
               ? (struct wly_name_column){0, picture->width - 2 * WLY_MARGIN, STACKED_ROW, true}
               : (struct wly_name_column){0, picture->width * NAMES_PART, ONE_LINE_ROW, false};
}

size_t wly_name_room(const struct wly_picture *picture)
{
    struct wly_name_column column = wly_name_column(picture);
    return (size_t)((column.max_width - (column.is_above ? TIME_WIDTH : 0)) / CHARACTER_WIDTH);
}

double wly_bar_y(const struct wly_name_column *column, double top)
{
    return column->is_above ? top + column->row_height - (STACKED_ROW - WLY_NAME_ABOVE) / 2.0
                            : top + column->row_height / 2;
}

void wly_fit_name(struct wly_name_column *column, const char *name, bool is_bold)
{
    double width = wly_text_width(name, WLY_TEXT_SIZE, is_bold);
    if (column->is_above) {
        bool is_long = width > column->max_width - TIME_WIDTH && strstr(name, " → ");
        column->row_height = is_long ? STACKED_ROW + STACKED_LINE : column->row_height;
        return;
    }
    if (width > column->max_width) {
        column->row_height = TWO_LINE_ROW;
    }
    column->width = fmax(column->width, fmin(width, column->max_width));
}

void wly_draw_name(struct wly_picture *picture, const struct wly_name_column *column,
                   const char *name, double y, bool is_bold)
{
    struct wly_label label = {WLY_MARGIN, y, .max_width = column->width, .is_bold = is_bold};
    const char *arrow = strstr(name, " → ");
    if (column->is_above) {
        label.y -= WLY_NAME_ABOVE;
        label.max_width = column->max_width;
    }
    if (!arrow || (column->is_above && column->row_height == STACKED_ROW) ||
        wly_text_width(name, WLY_TEXT_SIZE, is_bold) <= column->max_width) {
        wly_text(picture, label, "%s", name);
        return;
    }
    label.size = WLY_SMALL_TEXT_SIZE;
    label.y = column->is_above ? label.y : y + 7;
    struct wly_label first = label;
    first.y -= STACKED_LINE - 1;
    first.max_width = column->is_above ? picture->width - 2 * WLY_MARGIN : first.max_width;
    wly_text(picture, first, "%.*s", (int)(arrow - name), name);
    wly_text(picture, label, "%s", arrow + 1);
}
