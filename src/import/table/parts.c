/* Times that take two columns: seconds and their fraction, or a start and a duration. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "import/table/table.h"

#define SECONDS_POWER 9
#define SPAN_WORDS "duration dur elapsed took"

static bool holds_counts(const struct wly_column *column)
{
    return column->numbers > column->texts && !column->dates && !column->negatives &&
           !(column->clues & (WLY_CLUE_FRACTION | WLY_CLUE_OWN_UNIT));
}

/* As "tv_nsec" is of "tv_sec". */
static bool is_fraction_of(const struct wly_column *fraction, const struct wly_column *seconds)
{
    int power = fraction->hints.unit_power;
    return power >= 0 && power < SECONDS_POWER && holds_counts(fraction) &&
           fraction->most < pow(10, SECONDS_POWER - power) &&
           wly_names_differ_in_unit(fraction->name, seconds->name);
}

bool wly_table_pair_fractions(struct wly_table *table)
{
    const struct wly_column *columns = table->columns.items;
    for (size_t i = 0; i < table->columns.count; i++) {
        bool is_wanted = columns[i].hints.unit_power == SECONDS_POWER && holds_counts(&columns[i]);
        for (size_t j = 0; is_wanted && j < table->columns.count; j++) {
            if (is_fraction_of(&columns[j], &columns[i])) {
                *WLY_APPEND(&table->split_times) =
                    (struct wly_split_time){.seconds = i, .fraction = j};
                is_wanted = false;
            }
        }
    }
    return table->split_times.count > 0;
}

static bool read_count(const struct wly_table *table, const char *text, uint64_t *count)
{
    struct wly_cell cell;
    wly_cell_read(text, table->dialect, &cell);
    __int128 whole = 0;
    bool is_count =
        cell.kind == WLY_CELL_NUMBER && wly_decimal_scale(&cell.number, 0, &whole) && whole >= 0;
    *count = (uint64_t)whole;
    return is_count;
}

void wly_table_join_fractions(struct wly_table *table, struct wly_row *row)
{
    static char nothing[1];
    for (size_t i = 0; i < table->split_times.count; i++) {
        struct wly_split_time *split = &table->split_times.items[i];
        char **cells = row->cells;
        int power = table->columns.items[split->fraction].hints.unit_power;
        uint64_t seconds;
        uint64_t fraction;
        bool has_seconds = read_count(table, cells[split->seconds], &seconds);
        if (has_seconds && read_count(table, cells[split->fraction], &fraction)) {
            snprintf(split->text, sizeof split->text, "%" PRIu64 "%c%0*" PRIu64 "%.*s", seconds,
                     table->dialect.decimal_comma ? ',' : '.', SECONDS_POWER - power, fraction,
                     power, "000000");
            cells[split->seconds] = split->text;
        } else if (has_seconds) {
            cells[split->seconds] = nothing; /* half a time is no time */
        }
        cells[split->fraction] = nothing;
    }
}

struct wly_column *wly_table_find_duration(struct wly_table *table)
{
    /* Beside events, a duration may as well have ended at their time, or be anything else. */
    if (table->stages.count != 1 || table->own_columns ||
        (table->stage_name && !table->stages.items[0].time->hints.is_start)) {
        return NULL;
    }
    struct wly_column *found = NULL;
    const char *words = table->stage_name ? SPAN_WORDS : SPAN_WORDS " latency delay rtt owd";
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (!column->is_time && column != table->id && column->numbers > column->texts &&
            wly_name_has_word(column->name, words)) {
            if (found) {
                return NULL;
            }
            found = column;
        }
    }
    return found;
}

void wly_table_add_end(struct wly_table *table, struct wly_column *duration)
{
    struct wly_column *start = table->stages.items[0].time;
    duration->is_time = true;
    duration->power = wly_column_stated_power(duration);
    if (duration->power == WLY_NO_UNIT) {
        bool is_plain = !start->dates && table->factor == 1;
        duration->power = is_plain ? start->power : SECONDS_POWER;
        const char *unit = wly_unit_name(duration->power);
        wly_source_warn(table->source,
                        "nothing says what unit \"%s\" is in, so it is taken as %s; put its unit "
                        "in its name, as in \"%s_ms\"",
                        duration->name, unit, duration->name);
    }
    *WLY_APPEND(&table->stages) = (struct wly_stage){.time = start, .duration = duration};
    wly_source_set(table->source, "duration_column", "%s", duration->name);
}

bool wly_table_read_duration(const struct wly_table *table, const struct wly_column *column,
                             const struct wly_row *row, uint64_t *ns)
{
    struct wly_cell cell;
    wly_cell_read(row->cells[column->number], table->dialect, &cell);
    __int128 scaled = 0;
    bool lacks_unit = (column->clues & ~cell.clues & WLY_CLUE_OWN_UNIT) != 0;
    bool is_duration = cell.kind == WLY_CELL_NUMBER && !(lacks_unit && cell.number.digits) &&
                       wly_decimal_scale(&cell.number, column->power, &scaled) && scaled >= 0;
    *ns = (uint64_t)scaled;
    return is_duration;
}
