/* A row for each metric, as load generators and monitors write:
 *
 *     metric,time,value,url                      time,url,duration,waiting
 *     duration,1633706790,245.5,/a      gives    1633706790,/a,245.5,242.0
 *     waiting,1633706790,242.0,/a
 *
 * Neighbouring rows are one request until a metric comes again or another cell changes.
 */
#include <stdio.h>

#include "base/hash.h"
#include "import/table/measure.h"
#include "import/table/sheet.h"

static bool names_a_duration(const char *name)
{
    struct wly_name_hints hints = wly_name_hints(name);
    return hints.meaning == WLY_MEANS_DURATION ||
           (hints.meaning == WLY_MEANS_NOTHING && hints.unit_power != WLY_NO_UNIT);
}

static const struct wly_column *find_values(const struct wly_table *table)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct wly_column *column = &table->columns.items[i];
        if (column->numbers * 2 > table->row_count &&
            wly_name_has_word(column->name, "value val")) {
            return column;
        }
    }
    return NULL;
}

static const struct wly_column *find_metrics(const struct wly_table *table)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct wly_column *column = &table->columns.items[i];
        size_t count = column->distinct.texts.count;
        bool may_be = column->texts * 2 > table->row_count && count <= WLY_MAX_DISTINCT &&
                      wly_name_has_word(column->name, "metric measurement variable field name key");
        for (size_t at = 0; may_be && at < count; at++) {
            if (names_a_duration(column->distinct.texts.items[at])) {
                return column;
            }
        }
    }
    return NULL;
}

/* The number of the column that gives each value's unit, or SIZE_MAX. */
static size_t find_units(const struct wly_table *table)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct wly_column *column = &table->columns.items[i];
        if (column->texts && wly_name_has_word(column->name, "unit units")) {
            for (size_t at = 0; at < column->distinct.texts.count; at++) {
                if (wly_unit_power(column->distinct.texts.items[at]) != WLY_NO_UNIT) {
                    return i;
                }
            }
        }
    }
    return SIZE_MAX;
}

static int copy_rows(struct wly_table *table, const struct wly_column *metrics,
                     const struct wly_column *values, struct wly_sheet *sheet,
                     struct whylate_error *error)
{
    uint64_t last_labels = 0;
    size_t units = find_units(table);
    struct wly_row row;
    int status;
    while ((status = wly_table_row(table, &row, error)) > 0) {
        const char *value = row.cells[values->number];
        if (!*value || !*row.cells[metrics->number]) {
            continue;
        }
        uint64_t labels = 0;
        for (size_t i = 0; i < table->columns.count; i++) {
            bool is_label = i != metrics->number && i != values->number && i != units;
            labels = wly_mix_text(labels + i, is_label ? row.cells[i] : "");
        }
        size_t metric = wly_sheet_column(sheet, row.cells[metrics->number]);
        if (sheet->width && (labels != last_labels || sheet->columns.items[metric].bytes)) {
            wly_sheet_end_row(sheet);
        }
        for (size_t i = 0, is_new = !sheet->width; is_new && i < table->columns.count; i++) {
            if (i != metrics->number && i != values->number && i != units) {
                wly_sheet_put(sheet, i, row.cells[i], strlen(row.cells[i]));
            }
        }
        char with_unit[64];
        if (units != SIZE_MAX && wly_unit_power(row.cells[units]) != WLY_NO_UNIT &&
            snprintf(with_unit, sizeof with_unit, "%s %s", value, row.cells[units]) <
                (int)sizeof with_unit) {
            value = with_unit;
        }
        wly_sheet_put(sheet, metric, value, strlen(value));
        last_labels = labels;
    }
    wly_sheet_end_row(sheet);
    return status;
}

int wly_table_gather_metrics(struct wly_table *table, struct whylate_error *error)
{
    const struct wly_column *values = find_values(table);
    const struct wly_column *metrics = values ? find_metrics(table) : NULL;
    const char *duration = wly_source_setting(table->source, "duration-column");
    if (!metrics || wly_source_setting(table->source, "stage-column") ||
        wly_source_setting(table->source, "rules") ||
        (duration && wly_names_alike(duration, values->name))) {
        return 0;
    }
    struct wly_sheet *sheet = wly_sheet_new(table->path, error);
    if (!sheet) {
        return -1;
    }
    for (size_t i = 0; i < table->columns.count; i++) {
        size_t column = wly_sheet_column(sheet, table->columns.items[i].name);
        sheet->columns.items[column].unit_power = table->columns.items[i].hints.unit_power;
    }
    int unit_power = values->hints.unit_power;
    int status = wly_table_restart(table, error);
    sheet = wly_sheet_finish(
        sheet, status < 0 ? -1 : copy_rows(table, metrics, values, sheet, error), error);
    if (!sheet) {
        return -1;
    }
    for (size_t i = table->columns.count; i < sheet->columns.count; i++) {
        sheet->columns.items[i].unit_power = unit_power;
    }
    wly_table_use_sheet(table, sheet);
    table->has_metrics = true;
    return wly_table_survey(table, error);
}
