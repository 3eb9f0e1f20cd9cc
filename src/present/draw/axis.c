#include "present/draw/axis.h"

#include <math.h>

#include "base/units.h"
#include "present/draw/letters.h"

#define MAX_TICKS 40
#define X_TICK_ROOM 62
#define Y_TICK_ROOM 26
#define LEGEND_ROW 19
#define LEGEND_SYMBOL 18

struct ticks {
    double values[MAX_TICKS];
    size_t count;
};

/* Each is used from `least_ns` on. */
static const struct unit {
    const char *name;
    double ns, least_ns;
} units[] = {{"ps", 1e-3, 0}, {"ns", 1, 1},         {"µs", 1e3, 1e3},      {"ms", 1e6, 1e6},
             {"s", 1e9, 1e9}, {"min", 60e9, 600e9}, {"h", 3600e9, 18000e9}};

static double steps_per_ns(const struct wly_axis *axis)
{
    return axis->quantity == WLY_PICOSECONDS ? 1000 : 1;
}

/* An even axis keeps to one unit. A logarithmic one stays with powers of ten. */
static const struct unit *unit_of(const struct wly_axis *axis, double value)
{
    bool is_long = !axis->is_log && axis->high - axis->low > axis->high / 2;
    double scale = (axis->is_log ? value : axis->high) * 1.000001 / steps_per_ns(axis);
    const struct unit *unit = units + (axis->quantity != WLY_PICOSECONDS);
    while (unit + 1 < units + WLY_COUNT_OF(units) && scale >= unit[1].least_ns &&
           (is_long || unit->ns < 1e9)) {
        unit++;
    }
    return unit;
}

struct wly_axis wly_log_time_axis(enum wly_quantity unit, uint64_t least, uint64_t most,
                                  double from, double to)
{
    double low = fmax((double)least, 1);
    double high = fmax((double)most, low);
    double room = fmax(pow(high / low, 0.05), 1.05);
    return (struct wly_axis){low / room, high * room, from, to, unit, true};
}

double wly_axis_at(const struct wly_axis *axis, double value)
{
    value = fmin(fmax(value, axis->low), axis->high);
    double part = axis->is_log ? log(value / axis->low) / log(axis->high / axis->low)
                               : (value - axis->low) / (axis->high - axis->low);
    return axis->from + (isfinite(part) ? part : 0) * (axis->to - axis->from);
}

static void add_tick(struct ticks *ticks, const struct wly_axis *axis, double value)
{
    double slack = 1e-9 * (axis->is_log ? value : axis->high - axis->low);
    if (value >= axis->low - slack && value <= axis->high + slack && ticks->count < MAX_TICKS) {
        ticks->values[ticks->count++] = value;
    }
}

static struct ticks even_ticks(const struct wly_axis *axis, double most)
{
    double least_step = (axis->high - axis->low) / most;
    least_step = axis->quantity == WLY_SHARE ? least_step : fmax(least_step, 1);
    bool is_time = axis->quantity == WLY_NANOSECONDS || axis->quantity == WLY_PICOSECONDS;
    double unit = is_time ? round(unit_of(axis, axis->high)->ns * steps_per_ns(axis)) : 1;
    double step = unit * pow(10, floor(log10(least_step / unit)));
    step *= least_step <= step ? 1 : least_step <= 2 * step ? 2 : least_step <= 5 * step ? 5 : 10;
    struct ticks ticks = {0};
    for (int i = 0; i < MAX_TICKS; i++) {
        add_tick(&ticks, axis, (floor(axis->low / step) + i) * step);
    }
    return ticks;
}

/* Round values, at least about `room` pixels apart. */
static struct ticks ticks_of(const struct wly_axis *axis, double room)
{
    double most = fmax(fabs(axis->to - axis->from) / room, 2);
    double decades = axis->is_log ? log10(axis->high / axis->low) : 0;
    if (decades < 0.8) {
        return even_ticks(axis, axis->is_log ? most * 0.7 : most);
    }
    struct ticks ticks = {0};
    int stride = (int)ceil(decades / most);
    for (int power = (int)floor(log10(axis->low)); power <= log10(axis->high); power++) {
        if (power % stride == 0) {
            add_tick(&ticks, axis, pow(10, power));
        }
        if (decades * 3 <= most) {
            add_tick(&ticks, axis, 2 * pow(10, power));
            add_tick(&ticks, axis, 5 * pow(10, power));
        } else if (decades * 2 <= most || decades < 2) {
            add_tick(&ticks, axis, 3 * pow(10, power));
        }
    }
    return ticks;
}

static struct wly_words tick_words(const struct wly_axis *axis, double value)
{
    struct wly_words words = {"0"};
    if (axis->quantity == WLY_SHARE) {
        snprintf(words.text, sizeof words.text, "%.*f%%",
                 value > 0 && value < 0.0099 ? (int)ceil(-log10(value) - 2.001) : 0, 100 * value);
    } else if (axis->quantity == WLY_NUMBER) {
        snprintf(words.text, sizeof words.text, "%.10g", value);
    } else if (value != 0 && *wly_durations_shown_as()) {
        snprintf(words.text, sizeof words.text, "%.12g %s", value, wly_durations_shown_as());
    } else if (value != 0) {
        const struct unit *unit = unit_of(axis, value);
        snprintf(words.text, sizeof words.text, "%.12g %s", value / steps_per_ns(axis) / unit->ns,
                 unit->name);
    }
    return words;
}

static struct wly_label small_label(double x, double y, enum wly_anchor anchor)
{
    return (struct wly_label){x, y, anchor, WLY_INK_MUTED, .size = WLY_SMALL_TEXT_SIZE};
}

void wly_x_grid(struct wly_picture *picture, const struct wly_axis *axis, double top, double bottom)
{
    struct ticks ticks = ticks_of(axis, X_TICK_ROOM);
    for (size_t i = 0; i < ticks.count; i++) {
        double x = wly_axis_at(axis, ticks.values[i]);
        wly_line(picture, (struct wly_pen){.stroke = WLY_INK_GRID}, x, top, x, bottom);
    }
}

void wly_x_axis(struct wly_picture *picture, const struct wly_axis *axis, double y,
                const char *title)
{
    struct wly_pen pen = {.stroke = WLY_INK_MUTED};
    struct ticks ticks = ticks_of(axis, X_TICK_ROOM);
    double free_from = 0;
    bool is_zoomed = picture->plot.right > 0;
    wly_line(picture, pen, axis->from, y, axis->to, y);
    for (size_t i = 0; i < ticks.count; i++) {
        double x = wly_axis_at(axis, ticks.values[i]);
        struct wly_words words = tick_words(axis, ticks.values[i]);
        double half = wly_text_width(words.text, WLY_SMALL_TEXT_SIZE, false) / 2;
        picture->part = is_zoomed ? "whole" : NULL;
        wly_line(picture, pen, x, y, x, y + 4);
        /* A long label, as of a short time late in a run, takes the room of the next. */
        double middle = fmax(fmin(x, picture->width - half - 2), half + 2);
        picture->part = is_zoomed ? "tick" : NULL;
        if (middle - half >= free_from) {
            wly_text(picture, small_label(middle, y + 13, WLY_ANCHOR_MIDDLE), "%s", words.text);
            free_from = middle + half + 4;
        }
        picture->part = NULL;
    }
    if (title) {
        wly_text(picture,
                 (struct wly_label){(axis->from + axis->to) / 2, y + 31, WLY_ANCHOR_MIDDLE,
                                    .ink = WLY_INK_TEXT},
                 "%s", title);
    }
    picture->height = fmax(picture->height, y + (title ? 44 : 26));
}

static void upward_title(struct wly_picture *picture, const struct wly_axis *axis, double x,
                         const char *title)
{
    wly_text(
        picture,
        (struct wly_label){x, (axis->from + axis->to) / 2, WLY_ANCHOR_MIDDLE, .is_upward = true},
        "%s", title);
}

void wly_y_axis(struct wly_picture *picture, const struct wly_axis *axis, double left, double right,
                const char *title)
{
    struct ticks ticks = ticks_of(axis, Y_TICK_ROOM);
    for (size_t i = 0; i < ticks.count; i++) {
        double y = wly_axis_at(axis, ticks.values[i]);
        wly_line(picture, (struct wly_pen){.stroke = WLY_INK_GRID}, left, y, right, y);
        wly_text(picture, small_label(left - 6, y, WLY_ANCHOR_END), "%s",
                 tick_words(axis, ticks.values[i]).text);
    }
    upward_title(picture, axis, WLY_MARGIN + 5, title);
}

void wly_right_axis(struct wly_picture *picture, const struct wly_axis *axis, double x,
                    const char *title)
{
    struct wly_pen pen = {.stroke = WLY_INK_MUTED};
    struct ticks ticks = ticks_of(axis, Y_TICK_ROOM);
    wly_line(picture, pen, x, axis->from, x, axis->to);
    for (size_t i = 0; i < ticks.count; i++) {
        double y = wly_axis_at(axis, ticks.values[i]);
        wly_line(picture, pen, x, y, x + 4, y);
        wly_text(picture, small_label(x + 7, y, WLY_ANCHOR_START), "%s",
                 tick_words(axis, ticks.values[i]).text);
    }
    upward_title(picture, axis, x + 34, title);
}

/* Writes an entry's text, and returns the middle of the place for its symbol. */
static struct wly_point add_entry(struct wly_legend *legend, const char *text)
{
    struct wly_picture *picture = legend->picture;
    double max_width = fmax(picture->width / 2, 280);
    double width = fmin(wly_text_width(text, WLY_SMALL_TEXT_SIZE, false), max_width);
    if (legend->x <= 0 || legend->x + LEGEND_SYMBOL + 5 + width > picture->width - WLY_MARGIN) {
        legend->x = WLY_MARGIN;
        picture->height += LEGEND_ROW;
    }
    struct wly_point symbol = {legend->x + LEGEND_SYMBOL / 2.0, picture->height - LEGEND_ROW / 2.0};
    legend->x += LEGEND_SYMBOL + 5;
    legend->x += 16 + wly_text(picture,
                               (struct wly_label){legend->x, symbol.y, .size = WLY_SMALL_TEXT_SIZE,
                                                  .max_width = max_width},
                               "%s", text);
    return symbol;
}

void wly_legend_bar(struct wly_legend *legend, struct wly_paint paint, const char *text)
{
    struct wly_point at = add_entry(legend, text);
    wly_bar(legend->picture, (struct wly_box){at.x - 9, at.y - 5.5, at.x + 9, at.y + 5.5}, paint);
}

void wly_legend_line(struct wly_legend *legend, struct wly_pen pen, const char *text)
{
    struct wly_point at = add_entry(legend, text);
    wly_line(legend->picture, pen, at.x - 9, at.y, at.x + 9, at.y);
}

void wly_legend_marker(struct wly_legend *legend, enum wly_marker marker, enum wly_ink ink,
                       const char *text)
{
    struct wly_point at = add_entry(legend, text);
    bool is_large =
        marker != WLY_MARKER_DOT && marker != WLY_MARKER_CROSS && marker != WLY_MARKER_SQUARE;
    at.x += 4;
    wly_marker(legend->picture, marker, ink, at, is_large ? 4.5 : 3);
}
