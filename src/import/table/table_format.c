/* Timestamp tables: a row for each message, or a row for each event. See read/table/table.h. */
#include "import/table/table.h"

#include "base/error.h"

static const struct wly_option options[] = {
    {"id-column", "NAME", "the column that names the message, or none for the row's number", 0},
    {"time-columns", "A,B", "the columns that hold times; * is a wildcard", 0},
    {"stage-column", "NAME", "the column that names the stage, if a row is an event, or none", 0},
    {"time-unit", "UNIT", "the unit of times that are numbers: days, s, ms, us, ns or ps", 0},
    {"decimal-mark", "MARK", "point or comma, where 1,234 could mean either", 0},
    {"date-order", "ORDER", "dmy or mdy, where 01/02/2024 could mean either", 0},
    {"stages-by-file", NULL, "put each table's file name before the names of its stages", 0},
    {0},
};

/* An .xlsx or .ods file is a zip archive, and an .xls file a compound document. */
static bool is_workbook(const char *head)
{
    return strncmp(head, "PK\3\4", 4) == 0 || strncmp(head, "\xD0\xCF\x11\xE0", 4) == 0;
}

static enum wly_match recognise(const struct wly_glimpse *glimpse)
{
    if (is_workbook(glimpse->head)) {
        return WLY_PLAUSIBLE; /* to say what to do with it */
    }
    const char *start = glimpse->head + strspn(glimpse->head, " \t\n");
    bool is_markup = *start == '{' || *start == '<' || strncmp(start, "[{", 2) == 0;
    bool is_binary = strlen(glimpse->head) < WLY_MIN(glimpse->head_bytes, 16U);
    return !is_markup && !is_binary && wly_csv_detect_delimiter(glimpse->head) ? WLY_PLAUSIBLE
                                                                               : WLY_NO_MATCH;
}

static void close_table(void *state)
{
    struct wly_table *table = state;
    for (size_t i = 0; i < table->columns.count; i++) {
        wly_column_forget(&table->columns.items[i]);
        free(table->columns.items[i].name);
    }
    for (size_t i = 0; i < table->stages.count; i++) {
        free(table->stages.items[i].fields.items);
    }
    wly_csv_close(table->csv);
    wly_map_free(&table->events);
    wly_map_free(&table->generations);
    wly_names_free(&table->names);
    free(table->columns.items);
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
    table->bad_cells = table->backward_rows = 0;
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

static void *open_table(struct wly_source *source, struct whylate_error *error)
{
    char head[8];
    size_t bytes;
    wly_text_head(wly_source_path(source), head, sizeof head, &bytes);
    if (is_workbook(head)) {
        wly_error_set(error, "%s: this is a workbook or a zip archive; save its table as CSV",
                      wly_source_path(source));
        return NULL;
    }
    struct wly_table *table = wly_allocate(1, sizeof *table);
    table->source = source;
    table->path = wly_source_path(source);
    table->title = title_of(source);
    table->stage_prefix = wly_source_setting(source, "stages-by-file")
                              ? wly_format_text("%s.", table->title)
                              : wly_copy_text("");
    if (wly_table_read_header(table, error) < 0 || wly_table_survey(table, error) < 0 ||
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
    .description = "a CSV or similar table of timestamps",
    .options = options,
    .recognise = recognise,
    .open = open_table,
    .read = read_table,
    .rewind = rewind_table,
    .close = close_table,
};
