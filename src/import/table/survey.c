/* One pass over the whole table, so that neither a column that is filled late nor rows that are out
 * of order can surprise the passes that follow. */
#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/progress.h"
#include "import/table/measure.h"

#define MAX_SAMPLES (1U << 20)
#define FEWEST_SUMMANDS 5     /* fewer add up by chance */
#define LEAST_TELLING_SUM 100 /* in its last digits */
#define HOUR_NS (WLY_DAY_NS / 24)
#define UNCLEAR (WLY_CLUE_EITHER_COMMA | WLY_CLUE_EITHER_ORDER)

struct survey {
    size_t samples;
    uint64_t next_sampled_row;
    size_t fewest_cells;
    size_t shortest_end, longest_end; /* of the rows' last cells */
};

static inline void note_value(struct wly_column *column, double value, size_t block)
{
    column->rises += value > column->last;
    column->falls += value < column->last;
    column->unit_steps += fabs(value - column->last) == 1;
    column->last = value;
    column->sum += value;
    double *least = &column->block_least.items[2 * block];
    least[0] = WLY_MIN(least[0], value);
    if (value > 0) {
        least[1] = WLY_MIN(least[1], value);
    } else {
        column->zeros += value == 0;
        column->minus_ones += value == -1;
        column->negatives += value < 0;
    }
    column->most = WLY_MAX(column->most, value);
}

/* Returns whether the cell is filled. */
static __attribute__((noinline)) bool
note_any_cell(struct wly_table *table, struct wly_column *column, const struct wly_row *row)
{
    const char *text = row->cells[column->number];
    if (column->texts && column->distinct.texts.count <= WLY_MAX_DISTINCT &&
        wly_label_find(&column->labels, text)) {
        column->texts++;
        return true;
    }
    struct wly_cell cell;
    wly_row_cell(row, column->number, table->dialect, &cell);
    if (cell.kind == WLY_CELL_MISSING) {
        return false;
    }
    if (cell.kind == WLY_CELL_TEXT) {
        column->texts++;
        if (column->distinct.texts.count <= WLY_MAX_DISTINCT) {
            uint32_t name = wly_names_add_bytes(&column->distinct, text, WHYLATE_MAX_TEXT_BYTES);
            wly_label_keep(&column->labels, column->distinct.texts.items[name], name);
        }
        return true;
    }
    column->numbers += cell.kind == WLY_CELL_NUMBER;
    column->dates += cell.kind == WLY_CELL_DATE;
    column->clues |= cell.clues;
    column->last_row = table->rows;
    if ((cell.clues & UNCLEAR) && !column->unclear_cells++) {
        column->unclear_text = wly_copy_text(text);
        column->unclear_line = row->line;
    }
    if (cell.clues & WLY_CLUE_NO_DATE) {
        column->hours |= 1U << (cell.number.digits / HOUR_NS % 24);
    }
    note_value(column, wly_cell_value(&cell), (table->rows - 1) / WLY_BLOCK_ROWS);
    return true;
}

static int decimals_of(struct wly_decimal number)
{
    for (; number.exponent < 0 && number.digits % 10 == 0; number.exponent++) {
        number.digits /= 10;
    }
    return WLY_MAX(-number.exponent, 0);
}

static void sample_row(struct wly_table *table, const struct wly_row *row, struct survey *survey)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_cell cell;
        wly_cell_read(row->cells[i], table->dialect, &cell);
        struct wly_column *column = &table->columns.items[i];
        long double value = NAN;
        if (cell.kind == WLY_CELL_NUMBER || cell.kind == WLY_CELL_DATE) {
            column->decimals = WLY_MAX(column->decimals, decimals_of(cell.number));
            value = (long double)cell.number.digits * powl(10, cell.number.exponent);
            value = cell.number.negative ? -value : value;
        }
        *WLY_APPEND(&column->samples) = (struct wly_sample){
            value, cell.kind == WLY_CELL_MISSING ? 0 : wly_mix_text(0, row->cells[i]) | 1};
        survey->samples++;
    }
}

static void begin_block(struct wly_table *table)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        *WLY_APPEND(&table->columns.items[i].block_least) = INFINITY;
        *WLY_APPEND(&table->columns.items[i].block_least) = INFINITY;
    }
    uint64_t done;
    uint64_t total;
    wly_text_progress(wly_csv_text(table->csv), &done, &total);
    wly_progress_show(table->path, (double)done / (double)WLY_MAX(total, 1U));
}

/* A last line without a line end is whole if it looks like the others. */
static bool is_cut_short(const struct wly_table *table, const struct wly_row *row,
                         const struct survey *survey)
{
    if (!row->is_open || table->rows < 3 || table->sheet) {
        return false;
    }
    if (wly_text_damage(wly_csv_text(table->csv)) || row->count < survey->fewest_cells) {
        return true;
    }
    const struct wly_column *column = &table->columns.items[table->columns.count - 1];
    const char *end = row->cells[column->number];
    if (!*end || column->texts || strlen(end) >= survey->shortest_end || survey->shortest_end < 6) {
        return false;
    }
    struct wly_cell cell;
    wly_cell_read(end, table->dialect, &cell);
    bool has_one_width = survey->shortest_end == survey->longest_end && table->rows > 20;
    return has_one_width || cell.kind == WLY_CELL_TEXT || wly_cell_value(&cell) < column->last / 5;
}

static void note_row(struct wly_table *table, const struct wly_row *row, struct survey *survey)
{
    if ((table->rows - 1) % WLY_BLOCK_ROWS == 0) {
        begin_block(table);
    }
    /* The first cells of each column, and then rows ever further apart. */
    bool is_wanted = table->rows >= survey->next_sampled_row;
    survey->next_sampled_row =
        is_wanted ? table->rows + 1 + table->rows / 16 : survey->next_sampled_row;
    const uint64_t rows = table->rows;
    struct wly_column *column = table->columns.items;
    for (size_t i = 0, count = table->columns.count; i < count; i++, column++) {
        /* The usual cell is a whole number, in a column that has had many. */
        const struct wly_plain_number *whole = &row->numbers[i];
        if (whole->text == row->cells[i] && !whole->decimals && *whole->text != '0' &&
            whole->digits <= INT64_MAX && column->numbers >= WLY_HEAD_SAMPLES) {
            column->numbers++;
            column->last_row = rows;
            note_value(column, (double)(int64_t)whole->digits, (rows - 1) / WLY_BLOCK_ROWS);
        } else {
            is_wanted |=
                note_any_cell(table, column, row) && wly_column_filled(column) <= WLY_HEAD_SAMPLES;
        }
    }
    if (is_wanted && survey->samples < MAX_SAMPLES) {
        sample_row(table, row, survey);
    }
    table->short_rows += row->count < table->columns.count;
    survey->fewest_cells = WLY_MIN(survey->fewest_cells, row->count);
    const struct wly_plain_number *number = &row->numbers[table->columns.count - 1];
    const char *end = row->cells[table->columns.count - 1];
    size_t end_bytes = number->text == end
                           ? number->whole_digits + number->decimals + !!number->decimals
                           : strlen(end);
    if (end_bytes) {
        survey->shortest_end = WLY_MIN(survey->shortest_end, end_bytes);
        survey->longest_end = WLY_MAX(survey->longest_end, end_bytes);
    }
}

void wly_column_forget(struct wly_column *column)
{
    wly_names_free(&column->distinct);
    free(column->samples.items);
    free(column->block_least.items);
    free(column->unclear_text);
    *column = (struct wly_column){.name = column->name,
                                  .number = column->number,
                                  .hints = column->hints,
                                  .least = INFINITY,
                                  .least_positive = INFINITY,
                                  .most = -INFINITY,
                                  .last = NAN};
}

/* Whether the last row has the sum of a column of durations, and no date of its own. Small numbers
 * add up by chance, so those also need a label where the rows have their first cell. */
static bool ends_with_sum(const struct wly_table *table)
{
    const struct wly_column *first = table->columns.items;
    bool has_sum = false;
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct wly_column *column = &first[i];
        if (column->last_row != table->rows) {
            continue;
        }
        double digit = pow(10, -column->decimals);
        bool is_sum = column->numbers + column->dates - column->zeros > FEWEST_SUMMANDS &&
                      fabs(column->sum - 2 * column->last) <=
                          (column->decimals ? digit : 0) + column->last * 1e-11;
        bool is_duration = wly_column_may_be_duration(column);
        if (!is_sum && !is_duration &&
            (column->dates || wly_column_epoch_power(column) != WLY_NO_UNIT)) {
            return false;
        }
        has_sum |=
            is_sum && is_duration &&
            (column->last >= LEAST_TELLING_SUM * digit || !i || first->last_row != table->rows);
    }
    return has_sum;
}

static int survey_once(struct wly_table *table, struct whylate_error *error)
{
    if (wly_table_restart(table, error) < 0) {
        return -1;
    }
    for (size_t i = 0; i < table->columns.count; i++) {
        wly_column_forget(&table->columns.items[i]);
    }
    table->short_rows = 0;
    struct survey survey = {.fewest_cells = SIZE_MAX, .shortest_end = SIZE_MAX};
    struct wly_row row;
    int status;
    while ((status = wly_table_row(table, &row, error)) > 0) {
        if (survey.longest_end && is_cut_short(table, &row, &survey)) {
            table->cut_line = row.line;
            table->rows--;
        } else {
            note_row(table, &row, &survey);
            table->last_line = row.line;
        }
    }
    table->row_count = table->rows;
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        for (size_t at = 0; at < column->block_least.count; at += 2) {
            column->least = fmin(column->least, column->block_least.items[at]);
            column->least_positive =
                fmin(column->least_positive, column->block_least.items[at + 1]);
        }
    }
    return status;
}

static int choose(const struct wly_table *table, const char *flag, const char *no, const char *yes,
                  bool *choice, struct whylate_error *error)
{
    const char *value = wly_source_setting(table->source, flag);
    if (!value) {
        return 0;
    }
    *choice = wly_is_one_of(value, yes);
    if (!*choice && !wly_is_one_of(value, no)) {
        return wly_fail(error, "%s: --%s cannot be \"%s\"; give %.*s or %.*s", table->path, flag,
                        value, (int)strcspn(no, " "), no, (int)strcspn(yes, " "), yes);
    }
    return 1;
}

/* A writer of three decimals gives them to every cell. A "1,450" among "43" and "55" rather parts
 * thousands. */
static bool has_fixed_decimals(const struct wly_table *table)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct wly_column *column = &table->columns.items[i];
        if ((column->clues & WLY_CLUE_EITHER_COMMA) &&
            column->unclear_cells + column->zeros + column->minus_ones >= column->numbers) {
            return true;
        }
    }
    return false;
}

/* Takes the dialect that the clear cells show, and forgets the doubts that this settles. Returns
 * whether any cell now reads differently. */
static bool settle_dialect(struct wly_table *table, bool mark_given, bool order_given)
{
    unsigned clues = 0;
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct wly_column *column = &table->columns.items[i];
        clues |= wly_column_holds_values(column) ? column->clues : 0;
    }
    table->clues = clues;
    unsigned marks = clues & (WLY_CLUE_DECIMAL_POINT | WLY_CLUE_DECIMAL_COMMA);
    unsigned orders = clues & (WLY_CLUE_DAY_FIRST | WLY_CLUE_MONTH_FIRST);
    if (!marks && table->delimiter == ';' && !(clues & WLY_CLUE_EITHER_POINT) &&
        has_fixed_decimals(table)) {
        marks = WLY_CLUE_DECIMAL_COMMA; /* which is why such files have semicolons */
    }
    bool mark_shown = marks == WLY_CLUE_DECIMAL_POINT || marks == WLY_CLUE_DECIMAL_COMMA;
    bool order_shown = orders == WLY_CLUE_DAY_FIRST || orders == WLY_CLUE_MONTH_FIRST;
    unsigned changed = 0;
    if (!mark_given && marks == WLY_CLUE_DECIMAL_COMMA && !table->dialect.decimal_comma) {
        table->dialect.decimal_comma = true;
        changed |= WLY_CLUE_EITHER_POINT | WLY_CLUE_EITHER_COMMA;
    }
    if (!order_given && orders == WLY_CLUE_DAY_FIRST && !table->dialect.day_first) {
        table->dialect.day_first = true;
        changed |= WLY_CLUE_EITHER_ORDER;
    }
    unsigned settled =
        (mark_given || mark_shown ? WLY_CLUE_EITHER_COMMA | WLY_CLUE_EITHER_POINT : 0U) |
        (order_given || order_shown ? WLY_CLUE_EITHER_ORDER : 0U);
    for (size_t i = 0; i < table->columns.count; i++) {
        table->columns.items[i].clues &= ~settled;
    }
    return clues & changed;
}

int wly_table_survey(struct wly_table *table, struct whylate_error *error)
{
    struct wly_dialect *dialect = &table->dialect;
    int mark = choose(table, "decimal-mark", "point .", "comma ,", &dialect->decimal_comma, error);
    int order = choose(table, "date-order", "mdy", "dmy", &dialect->day_first, error);
    if (mark < 0 || order < 0) {
        return -1;
    }
    /* Each of the dialect's two choices changes at most once. */
    do {
        if (survey_once(table, error) < 0) {
            return -1;
        }
    } while (settle_dialect(table, mark, order));
    if (!table->has_metrics && ends_with_sum(table)) {
        table->sum_line = table->last_line;
        if (survey_once(table, error) < 0) {
            return -1;
        }
        settle_dialect(table, mark, order);
    }
    if (!wly_table_find_split_times(table)) {
        return 0;
    }
    int status = survey_once(table, error);
    settle_dialect(table, mark, order);
    return status;
}
