/* From the cells of a row to the times of its stages. */
#include <inttypes.h>
#include <math.h>

#include "import/table/measure.h"

#define MAX_CELL_WARNINGS 5
#define FACTOR_BITS \
    40 /* of a tick's length in ns, behind the point; rounded up, to keep promises */

static bool scale(const struct wly_column *column, const struct wly_cell *cell, int power,
                  __int128 *ns)
{
    if (!wly_decimal_scale(&cell->number, power, ns)) {
        /* Ticks of 100 ns since the year 1 pass 64 bits, until the table's shift is added. */
        if (power < 1 || power > 3 || cell->number.exponent < 0 ||
            !wly_decimal_scale(&cell->number, 0, ns)) {
            return false;
        }
        *ns *= power == 1 ? 10 : power == 2 ? 100 : 1000;
    }
    if (column->factor > 0 && cell->kind == WLY_CELL_NUMBER) {
        __int128 factor = (__int128)ceil(ldexp(column->factor, FACTOR_BITS));
        if (__builtin_mul_overflow(*ns, factor, ns)) {
            return false;
        }
        *ns >>= FACTOR_BITS;
    }
    return true;
}

/* Reads a time or a duration, in nanoseconds. */
static bool read_any_cell(struct wly_table *table, const struct wly_column *column,
                          const struct wly_row *row, uint64_t *result_ns)
{
    const char *text = row->cells[column->number];
    struct wly_cell cell;
    wly_row_cell(row, column->number, table->dialect, &cell);
    bool is_date = cell.kind == WLY_CELL_DATE;
    bool is_number = cell.kind == WLY_CELL_NUMBER;
    if (cell.kind == WLY_CELL_MISSING ||
        (is_number && (cell.number.negative || !cell.number.digits) &&
         wly_cell_value(&cell) <= column->missing_up_to)) {
        return false;
    }
    /* Where the other cells carry their unit, a bare number has at best that of the column's name.
     */
    bool lacks_unit =
        (column->clues & ~cell.clues & WLY_CLUE_OWN_UNIT) && is_number && cell.number.digits;
    int named_power = column->hints.unit_multiple > 0 ? WLY_NO_UNIT : column->hints.unit_power;
    int power = lacks_unit ? named_power : column->power;
    if (column->unit_column) {
        power = wly_unit_power(row->cells[column->unit_column->number]);
        lacks_unit = power == WLY_NO_UNIT;
    }
    __int128 ns = 0;
    if ((wly_column_holds_dates(column) ? is_date : is_number) && power != WLY_NO_UNIT &&
        scale(column, &cell, power, &ns)) {
        if (column->part == WLY_PART_TIME) {
            ns += table->shift_ns;
            ns += (cell.clues & WLY_CLUE_NO_DATE) && ns < table->midnight_ns ? WLY_DAY_NS : 0;
        } else if (column->has_minutes_first && (cell.clues & WLY_CLUE_TWO_PARTS)) {
            ns /= 60;
        }
        *result_ns = (uint64_t)ns;
        if (ns >= 0 && ns < WLY_NEVER) {
            return true;
        }
    }
    if (++table->bad_cells <= MAX_CELL_WARNINGS) {
        wly_source_warn(table->source,
                        "%s %" PRIu64 " has \"%.40s\" under \"%s\", which is %s, and is left out",
                        table->sheet ? "record" : "line", row->line, text, column->name,
                        lacks_unit                    ? "without a unit"
                        : ns < 0                      ? "negative"
                        : is_number && !column->dates ? "too large for its unit"
                                                      : "not a time");
    }
    return false;
}

/* The usual cell takes one multiplication. */
static inline bool read_cell(struct wly_table *table, const struct wly_column *column,
                             const struct wly_row *row, uint64_t *ns)
{
    static const uint64_t powers[] = {1,      10,      100,      1000,      10000,
                                      100000, 1000000, 10000000, 100000000, 1000000000};
    const struct wly_plain_number *number = &row->numbers[column->number];
    unsigned power = (unsigned)column->power - number->decimals;
    return (column->is_plain && number->text == row->cells[column->number] && number->digits &&
            power < WLY_COUNT_OF(powers) &&
            !__builtin_mul_overflow(number->digits, powers[power], ns) && *ns != WLY_NEVER) ||
           read_any_cell(table, column, row, ns);
}

static uint64_t sum_ns(uint64_t a_ns, uint64_t b_ns)
{
    uint64_t ns;
    return __builtin_add_overflow(a_ns, b_ns, &ns) ? WLY_NEVER : ns;
}

/* The parts follow one another. Where there is a total it has the last word, as they are rounded.
 */
static bool read_durations(struct wly_table *table, const struct wly_row *row)
{
    struct wly_stage *first = table->stages.items;
    struct wly_stage *last = first + table->stages.count - 1;
    uint64_t passed_ns = 0;
    uint64_t ns;
    for (struct wly_stage *stage = first + 1; stage <= last; stage++) {
        bool is_there = table->parts.count && read_cell(table, stage->column, row, &ns);
        passed_ns = is_there ? sum_ns(passed_ns, ns) : passed_ns;
        stage->time_ns = is_there ? passed_ns : WLY_NEVER;
    }
    if (table->total) {
        bool has_total = read_cell(table, table->total, row, &ns);
        last->time_ns = has_total ? ns : WLY_NEVER;
        passed_ns = has_total ? ns : passed_ns;
    }
    uint64_t begin_ns = table->elapsed_ns;
    if (!table->times.count) {
        table->elapsed_ns = sum_ns(begin_ns, passed_ns);
    } else if (!read_cell(table, table->times.items[0], row, &begin_ns)) {
        return false;
    }
    begin_ns -= table->ends_at_time ? WLY_MIN(passed_ns, begin_ns) : 0;
    first->time_ns = begin_ns;
    for (struct wly_stage *stage = first + 1; stage <= last; stage++) {
        if (stage->time_ns != WLY_NEVER) {
            stage->time_ns = sum_ns(begin_ns, WLY_MIN(stage->time_ns, passed_ns));
        }
    }
    return begin_ns != WLY_NEVER;
}

bool wly_table_read_times(struct wly_table *table, const struct wly_row *row)
{
    if (table->total || table->parts.count) {
        return read_durations(table, row);
    }
    bool has_any = false;
    for (size_t i = 0; i < table->stages.count; i++) {
        struct wly_stage *stage = &table->stages.items[i];
        if (stage->column && read_cell(table, stage->column, row, &stage->time_ns)) {
            has_any = true;
        } else {
            stage->time_ns = WLY_NEVER;
        }
    }
    if (table->numbered) {
        wly_table_time_numbered(table);
    }
    return has_any;
}

uint64_t wly_table_picoseconds(const struct wly_table *table, const struct wly_stage *stage,
                               const struct wly_row *row)
{
    __int128 ps = (__int128)stage->time_ns * 1000;
    if (stage->column) {
        struct wly_cell cell;
        wly_row_cell(row, stage->column->number, table->dialect, &cell);
        wly_decimal_scale(&cell.number, 0, &ps);
    }
    return (uint64_t)ps;
}
