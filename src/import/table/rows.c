/* Telling the header and the data from the titles, comments and totals around them. */
#include <inttypes.h>

#include "base/error.h"
#include "import/table/sheet.h"
#include "import/table/table.h"

#define HEAD_ROWS 200
#define MAX_SKIP_WARNINGS 5

/* What a row near the top looks like. */
struct shape {
    uint64_t line;
    size_t cells, filled, values, units;
    bool is_comment;
    bool is_numbering; /* 0, 1, 2, ..., as pandas heads columns that have no names */
};

static bool is_comment(const struct wly_row *row)
{
    return row->cells[0][0] == '#' || strncmp(row->cells[0], "//", 2) == 0;
}

/* numpy writes its header as a comment, and web servers and Zeek behind "#Fields:". */
static void uncomment(const struct wly_table *table, struct wly_row *row)
{
    if (row->cells[0][0] != '#') {
        return;
    }
    char *name = row->cells[0] + strspn(row->cells[0], "# ");
    bool is_announced = wly_is_one_of(name, "fields fields:") && row->count > 1;
    if (*name && !is_announced) {
        row->cells[0] = name;
    } else if (table->delimiter == ' ' || is_announced) {
        row->cells++;
        row->count--;
    }
}

static int unit_in_cell(const char *text)
{
    char word[16] = "";
    text += strspn(text, "[(");
    strncat(word, text, WLY_MIN(strcspn(text, "])"), sizeof word - 1));
    return wly_unit_power(word);
}

static struct shape shape_of(const struct wly_table *table, struct wly_row row)
{
    struct shape shape = {.line = row.line, .is_comment = is_comment(&row)};
    uncomment(table, &row);
    shape.is_numbering = row.count > 2;
    for (size_t i = 0; i < row.count; i++) {
        struct wly_cell cell;
        wly_cell_read(row.cells[i], table->dialect, &cell);
        bool is_value = cell.kind == WLY_CELL_NUMBER || cell.kind == WLY_CELL_DATE;
        bool is_rule = !row.cells[i][strspn(row.cells[i], "-=:+")];
        if (cell.kind != WLY_CELL_MISSING && !is_rule) {
            shape.is_numbering &= is_value && cell.clues == 0 && cell.number.digits == shape.filled;
            shape.filled++;
            shape.cells = i + 1;
        }
        shape.values += is_value;
        shape.units += cell.kind == WLY_CELL_TEXT && unit_in_cell(row.cells[i]) != WLY_NO_UNIT;
    }
    shape.is_numbering &= shape.filled + 1 >= row.count;
    return shape;
}

static bool holds_data(const struct shape *shape)
{
    return shape->values > 0 && !shape->is_comment;
}

/* The cells of the widest row of data, but for a stray one in a long table. */
static size_t data_width(const struct shape *shapes, size_t count)
{
    size_t widest = 0;
    size_t second = 0;
    for (size_t i = 0; i < count; i++) {
        if (holds_data(&shapes[i])) {
            second = WLY_MAX(second, WLY_MIN(widest, shapes[i].cells));
            widest = WLY_MAX(widest, shapes[i].cells);
        }
    }
    return count > 8 && second ? second : widest;
}

/* The row that names most columns, and of equals the one nearest above the data. */
static const struct shape *find_header(const struct shape *shapes, size_t count, size_t width)
{
    const struct shape *header = NULL;
    size_t best = 0;
    size_t full_rows = 0;
    for (const struct shape *shape = shapes; shape < shapes + count && full_rows < 20; shape++) {
        if (holds_data(shape) && shape->values * 4 > shape->filled) {
            full_rows += shape->cells >= width;
            continue;
        }
        size_t named = WLY_MIN(shape->filled - shape->values, width);
        bool is_header_like =
            named * 2 > width && shape->units < 2 &&
            (!shape->values || (shape == shapes && shape->filled >= 8 && count > 1 &&
                                shape[1].values > 2 * shape->values));
        size_t score = 2 * named + (!shape->is_comment && shape->filled + 1 >= width);
        bool is_repeat = header && shape->filled == header->filled && holds_data(header + 1);
        if (is_header_like && score >= best && !is_repeat && !(header && full_rows > 1)) {
            header = shape;
            best = score;
        }
    }
    return header || !count || !shapes->is_numbering ? header : shapes;
}

/* Without blanks around it, and with a blank for each odd one and each control character. */
static char *copy_name(const char *text)
{
    char *name = wly_allocate(strlen(text) + 1, 1);
    char *out = name;
    for (text += strspn(text, " "); *text; text++) {
        bool is_unbreakable = strncmp(text, "\xC2\xA0", 2) == 0;
        *out++ = is_unbreakable || (unsigned char)*text < ' ' ? ' ' : *text;
        text += is_unbreakable;
    }
    while (out > name && out[-1] == ' ') {
        *--out = '\0';
    }
    return name;
}

static void add_column(struct wly_table *table, const char *text)
{
    size_t number = table->columns.count;
    char *name = *text ? copy_name(text) : wly_format_text("column%zu", number + 1);
    struct wly_column *column = WLY_APPEND(&table->columns);
    column->number = number;
    column->hints = wly_name_hints(name);
    column->name = wly_copy_text(name);
    for (int repeat = 2; wly_names_find(&table->names, column->name) != WLY_NO_NAME; repeat++) {
        free(column->name);
        column->name = wly_format_text("%s.%d", name, repeat);
    }
    wly_names_add(&table->names, column->name);
    free(name);
}

/* Beside "latency_max", "latency_min" is not in minutes. */
static void tell_minima_from_minutes(struct wly_table *table)
{
    bool has_statistics = false;
    for (size_t i = 0; i < table->columns.count; i++) {
        has_statistics |= wly_name_has_word(table->columns.items[i].name, "max avg mean median");
    }
    for (size_t i = 0; i < table->columns.count && has_statistics; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (column->hints.unit_multiple == 60 && wly_name_has_word(column->name, "min")) {
            column->hints.unit_multiple = 0;
            column->hints.unit_power = WLY_NO_UNIT;
        }
    }
}

static int go_to_line(struct wly_table *table, uint64_t line, struct wly_row *row,
                      struct whylate_error *error)
{
    int status;
    while ((status = wly_csv_row(table->csv, row, error)) > 0 && row->line < line) {
    }
    return status ? status
                  : wly_fail(error, "%s: it changed while it was read; try again", table->path);
}

static int take_header(struct wly_table *table, const struct shape *header, const struct shape *end,
                       struct whylate_error *error)
{
    struct wly_row row;
    if (wly_table_restart(table, error) < 0 || go_to_line(table, header->line, &row, error) < 0) {
        return -1;
    }
    uncomment(table, &row);
    /* R writes no name above its row names. */
    bool has_row_names = header + 1 < end;
    for (const struct shape *shape = header + 1; shape < end; shape++) {
        has_row_names &= shape->cells == row.count + 1 || !holds_data(shape);
    }
    if (has_row_names && holds_data(header + 1)) {
        add_column(table, "");
    }
    for (size_t i = 0; i < row.count; i++) {
        add_column(table, row.cells[i]);
    }
    table->header_line = header->line;
    tell_minima_from_minutes(table);

    const struct shape *next = header + 1;
    if (next < end && next->units && !next->values) {
        if (go_to_line(table, next->line, &row, error) < 0) {
            return -1;
        }
        for (size_t i = 0; i < row.count && i < table->columns.count; i++) {
            if (unit_in_cell(row.cells[i]) != WLY_NO_UNIT) {
                table->columns.items[i].hints.unit_power = unit_in_cell(row.cells[i]);
                table->columns.items[i].hints.unit_multiple = 0;
            }
        }
        table->header_line = next->line;
    }
    return 0;
}

int wly_table_read_header(struct wly_table *table, struct whylate_error *error)
{
    if (wly_table_restart(table, error) < 0) {
        return -1;
    }
    struct shape shapes[HEAD_ROWS];
    size_t count = 0;
    struct wly_row row;
    int status = 0;
    while (count < HEAD_ROWS && (status = wly_csv_row(table->csv, &row, error)) > 0) {
        /* Of a long comment, only the last line can be the header. */
        count -= count > 0 && shapes[count - 1].is_comment && count > HEAD_ROWS / 2;
        shapes[count++] = shape_of(table, row);
    }
    if (status < 0) {
        return -1;
    }
    size_t width = data_width(shapes, count);
    if (!width) {
        return wly_fail(error,
                        "%s: it looks like a table, but no row holds a time; check that its "
                        "writer finished, and that times are numbers or dates",
                        table->path);
    }
    const struct shape *header = find_header(shapes, count, width);
    if (header) {
        return take_header(table, header, shapes + count, error);
    }
    for (size_t i = 0; i < count; i++) {
        width = WLY_MAX(width, holds_data(&shapes[i]) ? shapes[i].cells : 0);
    }
    while (table->columns.count < width) {
        add_column(table, "");
    }
    return 0;
}

void wly_table_forget_columns(struct wly_table *table)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        wly_column_forget(&table->columns.items[i]);
        free(table->columns.items[i].name);
    }
    free(table->columns.items);
    memset(&table->columns, 0, sizeof table->columns);
    wly_names_free(&table->names);
}

void wly_table_use_sheet(struct wly_table *table, struct wly_sheet *sheet)
{
    wly_table_forget_columns(table);
    wly_sheet_free(table->sheet);
    table->sheet = sheet;
    table->delimiter = ',';
    table->header_line = table->cut_line = table->sum_line = table->split_times.count = 0;
    for (size_t i = 0; i < sheet->columns.count; i++) {
        add_column(table, sheet->names.texts.items[i]);
        struct wly_name_hints *hints = &table->columns.items[i].hints;
        int power = sheet->columns.items[i].unit_power;
        if (power != WLY_NO_UNIT && power != hints->unit_power) {
            hints->unit_power = power;
            hints->unit_multiple = 0;
        }
    }
    tell_minima_from_minutes(table);
}

int wly_table_restart(struct wly_table *table, struct whylate_error *error)
{
    wly_csv_close(table->csv);
    table->csv =
        wly_csv_open(table->sheet ? table->sheet->path : table->path, table->delimiter, error);
    if (!table->csv) {
        return -1;
    }
    table->delimiter = wly_csv_delimiter(table->csv);
    table->rows = table->skipped_rows = 0;
    return 0;
}

void wly_table_skip(struct wly_table *table, uint64_t line, const char *reason)
{
    if (++table->skipped_rows <= MAX_SKIP_WARNINGS && table->stages.count) {
        wly_source_warn(table->source, "%s %" PRIu64 " %s, and is left out%s",
                        table->sheet ? "record" : "line", line, reason,
                        table->skipped_rows == MAX_SKIP_WARNINGS ? "; `info` counts the rest" : "");
    }
}

/* Comments, rules of dashes, and the header again where files were joined. */
static bool is_decoration(const struct wly_table *table, const struct wly_row *row)
{
    const char *first = row->cells[!row->cells[0][0] && row->count > 1];
    if (first[0] >= '0' && first[0] <= '9') {
        return false;
    }
    if (is_comment(row)) {
        /* An id may be written #17. */
        const char *cell = row->cells[0];
        return cell[0] != '#' || cell[1] == ' ' || row->count != table->columns.count ||
               table->delimiter == ' ' || !cell[1] || cell[1 + strspn(cell + 1, "0123456789")];
    }
    if (strncmp(first + (first[0] == ':'), "---", 3) == 0 || strncmp(first, "===", 3) == 0) {
        return true;
    }
    size_t last = WLY_MIN(row->count, table->columns.count) - 1;
    if (row->numbers[last].text && table->columns.items[last].name[0] > '9') {
        return false;
    }
    return last > 1 ? strcmp(row->cells[last - 1], table->columns.items[last - 1].name) == 0 &&
                          (!row->cells[last][0] ||
                           strcmp(row->cells[last], table->columns.items[last].name) == 0)
                    : strcmp(row->cells[last], table->columns.items[last].name) == 0;
}

/* Where unlike files were joined, a row has only names, half of them known from the header. Returns
 * the first that heads another column than before, or NULL. */
static const char *other_heading(const struct wly_table *table, const struct wly_row *row)
{
    if (!table->header_line || row->is_open || is_comment(row)) {
        return NULL;
    }
    for (size_t i = 0; i < row->count; i++) {
        if (row->numbers[i].text || (row->cells[i][0] >= '0' && row->cells[i][0] <= '9')) {
            return NULL;
        }
    }
    /* R writes no name above its row names. */
    size_t skipped = row->count + 1 == table->columns.count &&
                     strcmp(table->columns.items[0].name, "column1") == 0;
    const char *other = NULL;
    size_t known = 0;
    for (size_t i = 0; i < row->count; i++) {
        const char *text = row->cells[i];
        text += strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
        const char *name =
            i + skipped < table->columns.count ? table->columns.items[i + skipped].name : "";
        char *heading = copy_name(text);
        size_t length = strlen(heading);
        bool is_same = wly_names_alike(heading, name) ||
                       (strncmp(heading, name, length) == 0 && name[length] == '.');
        uint32_t number = wly_names_find(&table->names, heading);
        known += length && (is_same || number < table->columns.count ||
                            (wly_name_hints(heading).unit_power != WLY_NO_UNIT &&
                             wly_names_differ_in_unit(heading, name)));
        free(heading);
        struct wly_cell cell;
        wly_cell_read(text, table->dialect, &cell);
        if (cell.kind == WLY_CELL_NUMBER || cell.kind == WLY_CELL_DATE) {
            return NULL;
        }
        other = other || is_same || cell.kind == WLY_CELL_MISSING ? other : text;
    }
    return known * 2 >= row->count ? other : NULL;
}

/* A spreadsheet's sums, under a column that otherwise holds no such words. */
static bool is_total(const struct wly_table *table, const struct wly_row *row)
{
    const char *first = row->cells[0];
    bool could_be_stage = table->columns.items[0].hints.meaning == WLY_MEANS_STAGE;
    return first[0] >= 'A' && !could_be_stage && strchr("TtSsAaMmGg", first[0]) &&
           (wly_is_one_of(first,
                          "total totals total: sum subtotal average avg mean median min max") ||
            strcasecmp(first, "grand total") == 0);
}

static bool has_extra_cells(const struct wly_table *table, const struct wly_row *row)
{
    for (size_t i = table->columns.count; i < row->count; i++) {
        if (row->cells[i][0]) {
            return true;
        }
    }
    return false;
}

int wly_table_row(struct wly_table *table, struct wly_row *row, struct whylate_error *error)
{
    int status;
    while ((status = wly_csv_row(table->csv, row, error)) > 0) {
        bool is_usual = row->numbers[0].text && row->count == table->columns.count &&
                        row->line > table->header_line && row->line != table->cut_line &&
                        row->line != table->sum_line;
        if (is_usual || table->has_metrics) {
            break;
        }
        bool is_text = !table->sheet && row->line > table->header_line;
        const char *name = is_text ? other_heading(table, row) : NULL;
        if (name) {
            return wly_fail(
                error,
                "%s: line %" PRIu64 " is a second header, which differs from the first "
                "at \"%.80s\"; split the file there, or give both parts the same columns",
                table->path, row->line, name);
        }
        if (row->line <= table->header_line || (is_text && is_decoration(table, row))) {
            continue;
        }
        if (row->line == table->cut_line) {
            wly_table_skip(table, row->line, "is cut short");
        } else if (row->line == table->sum_line || is_total(table, row)) {
            wly_table_skip(table, row->line, "is a total");
        } else if (has_extra_cells(table, row)) {
            wly_table_skip(table, row->line, "has more cells than the header");
        } else {
            break;
        }
    }
    if (status > 0 && row->count < table->columns.count) {
        static char nothing[1];
        WLY_RESERVE(&table->cells, table->columns.count);
        for (size_t i = 0; i < table->columns.count; i++) {
            table->cells.items[i] = i < row->count ? row->cells[i] : nothing;
        }
        row->cells = table->cells.items;
    }
    if (status > 0 && table->split_times.count) {
        wly_table_join_split_times(table, row);
    }
    table->rows += status > 0;
    return status;
}
