/* The slot heatmap: the traced UEs against the slots, and what each did in each. */
#include <inttypes.h>
#include <math.h>

#include "base/map.h"
#include "base/units.h"
#include "present/draw/figures.h"

#define PLOT_LEFT 80
#define COUNTS_WIDTH 76
#define MAX_ROWS 48
#define LEAST_CELL_WIDTH 4.5
#define TIP_WIDTH 16

/* These differ in lightness and height as well as in colour. */
enum cell {
    CELL_IDLE,
    CELL_WAITING,
    CELL_NEW,
    CELL_RETRANSMISSION,
    CELL_KINDS
};

struct heatmap {
    struct wly_picture *picture;
    const struct wly_radio *radio;
    struct wly_axis time;
    const struct whylate_nr_pair *pairs;
    size_t row_count;
    double top, row_height;
    WLY_ARRAY(const struct whylate_nr_sample *) rows[MAX_ROWS];
};

static const struct wly_paint idle_paint = {.ink = WLY_INK_GRID};
static const struct wly_paint waiting_paint = {.ink = WLY_INK_AMBER};

/* As many pairs as fit, from the start of the chosen UE's env if that leaves room for the UE. */
static void select_pairs(struct heatmap *map)
{
    const struct wly_radio *radio = map->radio;
    const struct whylate_nr_tables *tables = radio->tables;
    size_t first = 0;
    for (size_t i = 0; i < tables->pair_count; i++) {
        if (tables->pairs[i].env < radio->env) {
            first = i + 1;
        } else if (tables->pairs[i].env == radio->env && tables->pairs[i].robot == radio->ue) {
            first = i - first < MAX_ROWS ? first : i - MAX_ROWS / 2;
        }
    }
    map->row_count = WLY_MIN(tables->pair_count, MAX_ROWS);
    map->pairs = tables->pairs + WLY_MIN(first, tables->pair_count - map->row_count);
}

static void select_samples(struct heatmap *map)
{
    struct wly_map row_of = {0};
    for (size_t row = 0; row < map->row_count; row++) {
        wly_map_put(&row_of, map->pairs[row].env, map->pairs[row].robot, row + 1);
    }
    for (size_t i = 0; i < map->radio->tables->sample_count; i++) {
        const struct whylate_nr_sample *sample = &map->radio->tables->samples[i];
        uint64_t row = wly_map_get(&row_of, sample->env, sample->robot);
        if (row && wly_radio_shows(map->radio, sample->run, sample->dir, sample->t_ms)) {
            *WLY_APPEND(&map->rows[row - 1]) = sample;
        }
    }
    wly_map_free(&row_of);
}

static enum cell cell_of(const struct whylate_nr_sample *sample)
{
    if (sample->tx > 0) {
        return sample->tx == 1 ? CELL_NEW : CELL_RETRANSMISSION;
    }
    return sample->queue_bytes > 0 ? CELL_WAITING : CELL_IDLE;
}

/* Draws a row's cells of one kind, and returns how many there are. */
static size_t draw_cells(const struct heatmap *map, size_t row, enum cell kind)
{
    static const enum wly_ink inks[] = {WLY_INK_GRID, WLY_INK_AMBER, WLY_INK_BLUE, WLY_INK_NONE};
    double top = map->top + (double)row * map->row_height + 3;
    double bottom = top + map->row_height - 6;
    size_t count = 0;
    wly_path(map->picture, (struct wly_pen){.fill = inks[kind]});
    for (size_t i = 0; i < map->rows[row].count; i++) {
        const struct whylate_nr_sample *sample = map->rows[row].items[i];
        if (cell_of(sample) != kind) {
            continue;
        }
        struct wly_box box = wly_slot_box(map->radio, &map->time, sample->t_ms, top, bottom);
        count++;
        /* A thin slot may spread over the blank ones that follow it. */
        double room = i + 1 < map->rows[row].count
                          ? wly_axis_at(&map->time, map->rows[row].items[i + 1]->t_ms) - box.left
                          : 0;
        box.right = fmax(box.right, box.left + fmin(room * 0.7, LEAST_CELL_WIDTH));
        if (kind == CELL_RETRANSMISSION) {
            box.top -= 2;
            box.bottom += 2;
            wly_bar(map->picture, box, wly_retransmission_paint);
        } else {
            box.top = kind == CELL_WAITING ? (top + bottom) / 2 : top;
            wly_add_box(map->picture, box);
        }
    }
    return count;
}

/* One for each short stretch of the row, since a tip for each slot would fill the page. */
static void add_tips(const struct heatmap *map, size_t row)
{
    const struct whylate_nr_sample *const *samples = map->rows[row].items;
    double top = map->top + (double)row * map->row_height;
    for (size_t first = 0, end = 0; first < map->rows[row].count; first = end) {
        double left = wly_axis_at(&map->time, samples[first]->t_ms);
        size_t counts[CELL_KINDS] = {0};
        for (; end < map->rows[row].count &&
               wly_axis_at(&map->time, samples[end]->t_ms) < left + TIP_WIDTH;
             end++) {
            counts[cell_of(samples[end])]++;
        }
        wly_tip_over(map->picture,
                     (struct wly_box){left, top, left + TIP_WIDTH, top + map->row_height},
                     "%.6g to %.6g ms: %zu new, %zu again, %zu silent with bytes",
                     samples[first]->t_ms, samples[end - 1]->t_ms + map->radio->tables->slot_ms,
                     counts[CELL_NEW], counts[CELL_RETRANSMISSION], counts[CELL_WAITING]);
    }
}

static struct wly_label count_label(const struct heatmap *map, int column, double y)
{
    return (struct wly_label){map->time.to + (column + 1) * COUNTS_WIDTH / 2.0, y, WLY_ANCHOR_END,
                              WLY_INK_MUTED, .size = WLY_SMALL_TEXT_SIZE};
}

static void draw_row(const struct heatmap *map, size_t row)
{
    const struct whylate_nr_pair *pair = &map->pairs[row];
    double y = map->top + ((double)row + 0.5) * map->row_height;
    struct wly_label label = {PLOT_LEFT - 7, y, WLY_ANCHOR_END, .size = WLY_SMALL_TEXT_SIZE};
    if (map->pairs->env == map->pairs[map->row_count - 1].env) {
        wly_text(map->picture, label, "UE %" PRId64, pair->robot);
    } else {
        wly_text(map->picture, label, "UE %" PRId64 ":%" PRId64, pair->env, pair->robot);
    }
    for (int kind = 0; kind < CELL_KINDS; kind++) {
        size_t count = draw_cells(map, row, kind);
        if (kind >= CELL_NEW) {
            wly_text(map->picture, count_label(map, kind - CELL_NEW, y), "%zu", count);
        }
    }
    add_tips(map, row);
}

void wly_lay_out_slots(struct wly_picture *picture, const struct whylate_figures *figures)
{
    const struct wly_radio *radio = &figures->radio;
    struct heatmap map = {
        picture, radio,
        .time = wly_radio_axis(radio, PLOT_LEFT, picture->width - WLY_MARGIN - COUNTS_WIDTH)};
    select_pairs(&map);
    select_samples(&map);
    wly_heading(picture, "Who used each %s slot", wly_direction_name(radio->direction));
    map.top = picture->height + 18;
    map.row_height = map.row_count <= 12 ? 28 : 18;
    double bottom = map.top + (double)map.row_count * map.row_height + 2;
    wly_text(picture, count_label(&map, 0, map.top - 7), "new");
    wly_text(picture, count_label(&map, 1, map.top - 7), "again");
    for (size_t row = 0; row < map.row_count; row++) {
        draw_row(&map, row);
        free(map.rows[row].items);
    }
    wly_x_axis(picture, &map.time, bottom, "time (ms)");
    struct wly_legend legend = {.picture = picture};
    wly_legend_bar(&legend, wly_new_block_paint, "new block");
    wly_legend_bar(&legend, wly_retransmission_paint, "retransmission");
    wly_legend_line(&legend, (struct wly_pen){.stroke = waiting_paint.ink, .width = 5.5},
                    "silent, with bytes undelivered");
    wly_legend_bar(&legend, idle_paint, "idle");
    wly_note(picture, "Blank slots carry no %s data.%s", wly_direction_name(radio->direction),
             radio->tables->sample_count ? "" : " This input has no table of samples.");
    if (map.row_count < radio->tables->pair_count) {
        wly_note(picture, "Of the %s traced UEs, %zu have a row.",
                 wly_count(radio->tables->pair_count).text, map.row_count);
    }
    wly_note_radio_window(picture, radio);
}
