/* Joins a scope, one of the tables and a file. */
#include "export/table_export.h"

#include <strings.h>

#include "base/error.h"

static int add_records(void *state, const struct whylate_record *records, size_t count,
                       struct whylate_error *error)
{
    struct wly_table_export *table = state;
    for (size_t i = 0; i < count; i++) {
        if (wly_records_table_add(table->records, &records[i], error) < 0) {
            return -1;
        }
    }
    return 0;
}

static int add_journey(void *state, const struct whylate_journey *journey,
                       struct whylate_error *error)
{
    struct wly_table_export *table = state;
    return wly_journeys_table_add(table->journeys, table->scope.explainer, journey, error);
}

int wly_table_export_choose(struct wly_table_export *table, const struct whylate_reader *reader,
                            struct whylate_error *error)
{
    const char *name = wly_export_setting(&table->export, "table");
    if (!name || strcasecmp(name, "records") == 0) {
        table->scope.shows_loss = wly_export_setting(&table->export, "all-records") != NULL;
        table->scope.calls.records = add_records;
        table->records = wly_records_table_new(&table->rows, reader, table->scope.shows_loss);
    } else if (strcasecmp(name, "journeys") == 0 || strcasecmp(name, "hops") == 0) {
        table->scope.calls.journey = add_journey;
        table->journeys =
            wly_journeys_table_new(&table->rows, reader, strcasecmp(name, "hops") == 0);
    } else {
        return wly_fail(error, "there is no table '%s'; choose records, journeys or hops", name);
    }
    return 0;
}

int wly_table_export_begin(struct wly_table_export *table, enum whylate_table_format format,
                           struct whylate_reader *reader, struct whylate_error *error)
{
    struct whylate_table_options options = {.format = format};
    if (wly_table_export_choose(table, reader, error) < 0 ||
        wly_table_file_open(&table->file, table->export.path, options, &table->rows, error) < 0) {
        return -1;
    }
    bool is_direct = wly_output_is_direct(table->file.output);
    bool is_live = whylate_reader_is_live(reader);
    table->flushes_often = is_direct && is_live && format == WHYLATE_TABLE_JSONL;
    table->can_be_read_back = table->records && format == WHYLATE_TABLE_CSV;
    /* A header that has gone down a pipe cannot be mended. */
    if (is_direct && !is_live && format == WHYLATE_TABLE_CSV && table->records &&
        wly_records_table_survey(table->records, reader, error) < 0) {
        return -1;
    }
    return wly_scope_begin(&table->scope, &table->export, reader, error);
}

int wly_table_export_batch(void *state, const struct whylate_batch *batch,
                           struct whylate_error *error)
{
    struct wly_table_export *table = state;
    if (wly_scope_feed(&table->scope, batch, error) < 0) {
        return -1;
    }
    return table->flushes_often && table->rows.count ? wly_rows_flush(&table->rows, error) : 0;
}

int wly_table_export_end_rows(struct wly_table_export *table, struct whylate_error *error)
{
    if (wly_scope_finish(&table->scope, error) < 0) {
        return -1;
    }
    if (table->records) {
        wly_records_table_end(table->records);
    } else {
        wly_journeys_table_end(table->journeys, table->scope.explainer);
    }
    return 0;
}

int wly_table_export_finish(void *state, struct whylate_error *error)
{
    struct wly_table_export *table = state;
    if (wly_table_export_end_rows(table, error) < 0) {
        return -1;
    }
    if (table->can_be_read_back && wly_records_table_lacks_derived(table->records)) {
        wly_export_warn(&table->export,
                        "the links that were inferred are left out; add --all-records "
                        "if whylate is to explain this file");
    }
    return wly_table_file_commit(&table->file, &table->rows, error);
}

void wly_table_export_free(void *state)
{
    struct wly_table_export *table = state;
    wly_scope_free(&table->scope);
    wly_records_table_free(table->records);
    wly_journeys_table_free(table->journeys);
    wly_table_file_free(&table->file);
    wly_rows_free(&table->rows);
}
