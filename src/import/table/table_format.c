/* Tables of times: a row for each message, event or metric. See table.h. */
#include "import/table/table.h"

#include "base/error.h"
#include "import/json_walk.h"
#include "import/table/sheet.h"

static const struct wly_option options[] = {
    {"id-column", "NAME", "the column that names the message, or none for the row's number", 0},
    {"time-columns", "A,B", "the columns that hold times; * is a wildcard", 0},
    {"duration-column", "NAME", "the column that says how long a row took, or its parts as A,B", 0},
    {"stage-column", "NAME", "the column that names the stage, if a row is an event, or none", 0},
    {"time-unit", "UNIT", "of times that are numbers: days, s, ms, us, ns, ps, 100ns or 2.4GHz", 0},
    {"duration-unit", "UNIT", "the same for durations", 0},
    {"decimal-mark", "MARK", "point or comma, where 1,234 could mean either", 0},
    {"date-order", "ORDER", "dmy or mdy, where 01/02/2024 could mean either", 0},
    {"stages-by-file", NULL, "put each table's file name before the names of its stages", 0},
    {0},
};

/* An .xlsx or .ods file is a zip archive, and an .xls file a compound document, whose first
 * bytes are given here as Windows-1252 reads them. */
static bool is_workbook(const char *head)
{
    return strncmp(head, "PK\3\4", 4) == 0 || strncmp(head, "ÐÏ\x11à", strlen("ÐÏ\x11à")) == 0;
}

static enum wly_match recognise(const struct wly_glimpse *glimpse)
{
    /* A workbook, to say what to do with it. */
    if (is_workbook(glimpse->head) || wly_json_start(glimpse->head) ||
        strncmp(glimpse->head, "PAR1", 4) == 0) {
        return WLY_PLAUSIBLE;
    }
    const char *start = glimpse->head + strspn(glimpse->head, " \t\n");
    bool is_binary = strlen(glimpse->head) < WLY_MIN(glimpse->head_bytes, 16U);
    /* A column of durations has no delimiter. */
    const char *second_line = strchrnul(start, '\n');
    second_line += strspn(second_line, " \t\n\"");
    bool has_columns =
        wly_csv_detect_delimiter(glimpse->head) || (*second_line >= '0' && *second_line <= '9');
    return *start != '<' && !is_binary && has_columns ? WLY_PLAUSIBLE : WLY_NO_MATCH;
}

static void close_table(void *state)
{
    struct wly_table *table = state;
    wly_table_forget_columns(table);
    for (size_t i = 0; i < table->stages.count; i++) {
        free(table->stages.items[i].fields.items);
        free(table->stages.items[i].name);
    }
    wly_csv_close(table->csv);
    wly_map_free(&table->events);
    wly_map_free(&table->generations);
    wly_sheet_free(table->sheet);
    wly_numbered_free(table->numbered);
    free(table->times.items);
    free(table->parts.items);
    free(table->cells.items);
    free(table->split_times.items);
    free(table->stages.items);
    free(table->promises.items);
    free(table->title);
    free(table->stage_prefix);
    free(table->own_columns);
    free(table->key.items);
    free(table);
}

static int rewind_table(void *state, struct whylate_error *error)
{
    struct wly_table *table = state;
    wly_map_free(&table->generations);
    table->repeats = table->last_stream = table->phase = 0;
    table->bad_cells = table->backward_rows = table->repeated_ids = 0;
    table->last_id = table->elapsed_ns = 0;
    return wly_table_restart(table, error);
}

static int title_bytes(const char *name)
{
    return *name ? 1 + (int)strcspn(name + 1, ".") : 0;
}

/* The file's name without its endings; with the input's number if an earlier one has that too. */
static char *title_of(const struct wly_source *source)
{
    const char *name = basename(wly_source_path(source));
    int bytes = title_bytes(name);
    for (size_t i = 0; i < wly_source_input(source); i++) {
        const char *other = basename(wly_reader_path_at(wly_source_reader(source), i));
        if (title_bytes(other) == bytes && strncmp(other, name, (size_t)bytes) == 0) {
            return wly_format_text("%.*s#%zu", bytes, name, wly_source_input(source) + 1);
        }
    }
    return wly_format_text("%.*s", bytes, name);
}

/* A log or a report has lines with numbers too, but they do not line up under one header. */
static int check_regularity(const struct wly_table *table, struct whylate_error *error)
{
    size_t worded = 0;
    for (size_t i = 0; i < table->columns.count; i++) {
        worded += table->columns.items[i].texts > 0;
    }
    /* Between blanks, a missing cell moves all behind it; and so may it where nothing names them.
     */
    bool may_slip = worded && (table->delimiter == ' ' || !table->header_line);
    bool is_ragged = table->skipped_rows > table->row_count / 4 + 2 ||
                     (may_slip && table->short_rows * 10 > table->row_count);
    bool is_prose = !table->header_line && table->delimiter == ' ' && worded > 2 &&
                    worded * 2 >= table->columns.count;
    if (table->sheet || wly_source_setting(table->source, "time-columns") ||
        wly_source_setting(table->source, "duration-column") || (!is_ragged && !is_prose)) {
        return 0;
    }
    return wly_fail(error,
                    "%s: this is text, but no table: its lines %s. Save the times as CSV, with a "
                    "header and a row for each message or event",
                    table->path,
                    is_ragged ? "do not have the same columns"
                              : "are mostly words, under no header");
}

static int read_columns(struct wly_table *table, struct whylate_error *error)
{
    char head[4096];
    size_t bytes;
    wly_text_head(table->path, head, sizeof head, &bytes);
    if (is_workbook(head)) {
        return wly_fail(error, "%s: this is a workbook or a zip archive; save its table as CSV",
                        table->path);
    }
    bool is_parquet = strncmp(head, "PAR1", 4) == 0;
    if (!is_parquet && !wly_json_start(head)) {
        return wly_table_read_header(table, error);
    }
    table->is_json = !is_parquet;
    struct wly_sheet *sheet = is_parquet ? wly_sheet_from_parquet(table->source, error)
                                         : wly_sheet_from_json(table->source, error);
    if (sheet) {
        wly_table_use_sheet(table, sheet);
    }
    return sheet ? 0 : -1;
}

static void *open_table(struct wly_source *source, struct whylate_error *error)
{
    struct wly_table *table = wly_allocate(1, sizeof *table);
    table->source = source;
    table->path = wly_source_path(source);
    table->title = title_of(source);
    table->stage_prefix = wly_source_setting(source, "stages-by-file")
                              ? wly_format_text("%s.", table->title)
                              : wly_copy_text("");
    if (read_columns(table, error) < 0 || wly_table_survey(table, error) < 0 ||
        check_regularity(table, error) < 0 || wly_table_gather_metrics(table, error) < 0 ||
        wly_table_infer_layout(table, error) < 0 || rewind_table(table, error) < 0) {
        close_table(table);
        return NULL;
    }
    wly_table_declare_events(table);
    return table;
}

static int read_table(void *state, struct whylate_error *error)
{
    return wly_table_push_block(state, error);
}

const struct wly_format wly_format_table = {
    .name = "table",
    .description = "a table of times or durations: CSV, JSON records or Parquet",
    .options = options,
    .recognise = recognise,
    .open = open_table,
    .read = read_table,
    .rewind = rewind_table,
    .close = close_table,
};
