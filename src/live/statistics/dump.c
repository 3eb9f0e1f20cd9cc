#include "live/statistics/dump.h"

#include <inttypes.h>
#include <math.h>

#include <whylate/table.h>

#include "base/harmless.h"
#include "base/json.h"
#include "base/output.h"
#include "base/progress.h"
#include "live/statistics/rows.h"

struct wly_dumper {
    enum whylate_statistics_format format;
    struct wly_output *output;   /* for gem5 and JSON */
    struct whylate_table *table; /* for CSV */
    struct wly_json json;
    struct wly_rows rows;
    uint64_t dump_count;
};

enum column {
    COLUMN_DUMP,
    COLUMN_START_NS,
    COLUMN_END_NS,
    COLUMN_STATISTIC,
    COLUMN_KEY,
    COLUMN_PART,
    COLUMN_VALUE,
    COLUMN_UNIT
};

/* Values are text, since no one type holds both 64-bit counts and reals. */
static const struct whylate_column columns[] = {
    {"dump", WHYLATE_COLUMN_U64},   {"start_ns", WHYLATE_COLUMN_U64},
    {"end_ns", WHYLATE_COLUMN_U64}, {"statistic", WHYLATE_COLUMN_TEXT},
    {"key", WHYLATE_COLUMN_TEXT},   {"part", WHYLATE_COLUMN_TEXT},
    {"value", WHYLATE_COLUMN_TEXT}, {"unit", WHYLATE_COLUMN_TEXT}};

static enum whylate_statistics_format format_of(const char *path)
{
    if (wly_has_ending(path, ".json")) {
        return WHYLATE_STATISTICS_JSON;
    }
    return wly_has_ending(path, ".csv") ? WHYLATE_STATISTICS_CSV : WHYLATE_STATISTICS_GEM5;
}

struct wly_dumper *wly_dumper_open(const char *path, enum whylate_statistics_format format,
                                   struct whylate_error *error)
{
    struct wly_dumper *dumper = wly_allocate(1, sizeof *dumper);
    dumper->format = format == WHYLATE_STATISTICS_BY_NAME ? format_of(path) : format;
    if (dumper->format == WHYLATE_STATISTICS_CSV) {
        struct whylate_table_options options = {.format = WHYLATE_TABLE_CSV};
        dumper->table = whylate_table_open(path, columns, WLY_COUNT_OF(columns), &options, error);
    } else {
        dumper->output = wly_output_open(path, error);
    }
    if (!dumper->table && !dumper->output) {
        free(dumper);
        return NULL;
    }
    return dumper;
}

static const char *plain_unit(const struct wly_statistic *statistic)
{
    if (statistic->unit && *statistic->unit) {
        return statistic->unit;
    }
    return statistic->measure == WLY_COUNT || statistic->up ? "Count" : "Unspecified";
}

/* In gem5's words. The caller frees it. */
static char *unit_of(const struct wly_statistic *statistic)
{
    if (statistic->unit || !statistic->numerator) {
        return wly_copy_text(plain_unit(statistic));
    }
    const char *above = plain_unit(statistic->numerator);
    const char *below = statistic->denominator ? plain_unit(statistic->denominator) : "Second";
    return strcmp(above, below) == 0 ? wly_copy_text("Ratio")
                                     : wly_format_text("(%s/%s)", above, below);
}

/* Readers of stats.txt split a row at spaces and at "#". */
static void blank_out(char *text, const char *unwanted, char instead)
{
    for (int length; *text; text += length ? length : 1) {
        length = wly_harmless_length(text);
        if (!length || strchr(unwanted, *text)) {
            *text = instead;
        }
    }
}

static void write_gem5_row(FILE *file, const char *name, const struct wly_row *row,
                           const char *note)
{
    struct wly_figure_text value = wly_figure_text(row->value);
    double real = row->value.real;
    if (row->value.is_real && isnan(real)) {
        strcpy(value.text, "nan");
    } else if (row->value.is_real && fabs(real) < 1e30 && (real == 0 || fabs(real) >= 1e-4)) {
        snprintf(value.text, sizeof value.text, "%.*f", real == floor(real) ? 0 : 6, real);
    }
    char shares[2][32] = {"", ""};
    if (!isnan(row->share)) {
        snprintf(shares[0], sizeof shares[0], "%.2f%%", row->share * 100);
        snprintf(shares[1], sizeof shares[1], "%.2f%%", row->cumulative_share * 100);
    }
    fprintf(file, "%-40s %12s %10s %10s # %s\n", name, value.text, shares[0], shares[1], note);
}

/* With two keys, `between` parts them. The caller frees it. */
static char *key_text(const struct wly_statistic *statistic, const char *key, const char *between)
{
    const char *second = key && statistic->then_by ? strchr(key, WLY_KEY_SEPARATOR) : NULL;
    return second ? wly_format_text("%.*s%s%s", (int)(second - key), key, between, second + 1)
                  : wly_copy_text(key);
}

static void write_gem5(struct wly_dumper *dumper, const struct wly_statistic *statistic,
                       const char *unit)
{
    const char *description = statistic->description ? statistic->description : "";
    char *note = wly_format_text("%s%s(%s)", description, *description ? " " : "", unit);
    blank_out(note, "", ' ');
    for (size_t i = 0; i < dumper->rows.list.count; i++) {
        const struct wly_row *row = &dumper->rows.list.items[i];
        char *key = key_text(statistic, row->key, *row->part ? "_" : "::");
        char *name;
        if (*row->part) {
            name =
                wly_format_text("%s%s%s::%s", statistic->name, row->key ? "_" : "", key, row->part);
        } else if (statistic->by) {
            name = wly_format_text(row->key && statistic->then_by ? "%s_%s" : "%s::%s",
                                   statistic->name, row->key ? key : "total");
        } else {
            name = wly_copy_text(statistic->name);
        }
        blank_out(name, " #", '_');
        write_gem5_row(wly_output_file(dumper->output), name, row, note);
        free(name);
        free(key);
    }
    free(note);
}

static void write_json_figure(struct wly_json *json, const char *key, struct wly_figure figure)
{
    if (figure.is_real || figure.whole < INT64_MIN || figure.whole > (__int128)UINT64_MAX) {
        wly_json_f64(json, key, figure.is_real ? figure.real : (double)figure.whole);
    } else if (figure.whole < 0) {
        wly_json_i64(json, key, (int64_t)figure.whole);
    } else {
        wly_json_u64(json, key, (uint64_t)figure.whole);
    }
}

/* Writes the rows of one key: a number, or an object for a distribution. Returns the next row. */
static const struct wly_row *write_json_key(struct wly_json *json, const char *name,
                                            const struct wly_row *row, const struct wly_row *end)
{
    if (!*row->part) {
        write_json_figure(json, name, row->value);
        return row + 1;
    }
    wly_json_begin_object(json, name);
    bool in_buckets = false;
    for (const char *key = row->key; row < end && row->key == key; row++) {
        if (row->is_bucket && !in_buckets) {
            wly_json_begin_object(json, "buckets");
        } else if (!row->is_bucket && in_buckets) {
            wly_json_end_object(json);
        }
        in_buckets = row->is_bucket;
        write_json_figure(json, row->part, row->value);
    }
    wly_json_end_object(json);
    return row;
}

/* The rows that share this one's first key, as an object by their second. Returns the next row. */
static const struct wly_row *write_json_group(struct wly_json *json, const struct wly_row *row,
                                              const struct wly_row *end)
{
    const char *first = row->key;
    size_t length = (size_t)(strchr(first, WLY_KEY_SEPARATOR) - first);
    char *name = wly_format_text("%.*s", (int)length, first);
    wly_json_begin_object(json, name);
    while (row->key && strncmp(row->key, first, length + 1) == 0) {
        row = write_json_key(json, row->key + length + 1, row, end);
    }
    wly_json_end_object(json);
    free(name);
    return row;
}

static void write_json(struct wly_dumper *dumper, const struct wly_statistic *statistic,
                       const char *unit)
{
    struct wly_json *json = &dumper->json;
    const struct wly_row *row = dumper->rows.list.items;
    const struct wly_row *end = row + dumper->rows.list.count;
    wly_json_begin_object(json, statistic->name);
    if (statistic->by) {
        wly_json_begin_object(json, "values");
        while (row->key) {
            row = statistic->then_by ? write_json_group(json, row, end)
                                     : write_json_key(json, row->key, row, end);
        }
        wly_json_end_object(json);
    }
    write_json_key(json, "value", row, end);
    wly_json_text(json, "unit", unit);
    wly_json_text(json, "description", statistic->description ? statistic->description : "");
    wly_json_end_object(json);
}

static int write_csv(struct wly_dumper *dumper, const struct wly_statistic *statistic,
                     const char *unit, const struct wly_span *span, struct whylate_error *error)
{
    struct whylate_table *table = dumper->table;
    for (size_t i = 0; i < dumper->rows.list.count; i++) {
        const struct wly_row *row = &dumper->rows.list.items[i];
        struct wly_figure_text value = wly_figure_text(row->value);
        whylate_table_u64(table, COLUMN_DUMP, dumper->dump_count);
        whylate_table_u64(table, COLUMN_START_NS, span->start_ns);
        whylate_table_u64(table, COLUMN_END_NS, span->end_ns);
        whylate_table_text(table, COLUMN_STATISTIC, statistic->name);
        char *key = key_text(statistic, row->key, "::");
        whylate_table_text(table, COLUMN_KEY, row->key ? key : NULL);
        whylate_table_text(table, COLUMN_PART, *row->part ? row->part : NULL);
        whylate_table_text(table, COLUMN_VALUE, isnan(row->value.real) ? NULL : value.text);
        whylate_table_text(table, COLUMN_UNIT, unit);
        int status = whylate_table_end_row(table, error);
        free(key);
        if (status < 0) {
            return -1;
        }
    }
    return 0;
}

static int write_statistic(struct wly_dumper *dumper, const struct wly_statistic *statistic,
                           const struct wly_span *span, struct whylate_error *error)
{
    wly_rows_of(&dumper->rows, statistic, span);
    char *unit = unit_of(statistic);
    int status = 0;
    if (dumper->format == WHYLATE_STATISTICS_CSV) {
        status = write_csv(dumper, statistic, unit, span, error);
    } else if (dumper->format == WHYLATE_STATISTICS_JSON) {
        write_json(dumper, statistic, unit);
    } else {
        write_gem5(dumper, statistic, unit);
    }
    free(unit);
    return status;
}

/* The span as statistics, for the formats that have only rows. */
static int write_span(struct wly_dumper *dumper, const struct wly_span *span,
                      struct whylate_error *error)
{
    const struct wly_statistic figures[] = {
        {"whylate.start", "Start of what this dump covers", "ns", .total.count = span->start_ns},
        {"whylate.end", "End of what this dump covers", "ns", .total.count = span->end_ns},
        {"whylate.records", "Records seen", .total.count = span->records},
        {"whylate.lost", "Records known to be lost", .total.count = span->lost},
        {"whylate.gaps", "Places where records were lost", .total.count = span->gaps}};
    for (size_t i = dumper->table ? 2 : 0; i < WLY_COUNT_OF(figures); i++) {
        if (write_statistic(dumper, &figures[i], span, error) < 0) {
            return -1;
        }
    }
    return 0;
}

static void begin_json_dump(struct wly_dumper *dumper, const struct wly_span *span)
{
    struct wly_json *json = &dumper->json;
    if (dumper->dump_count == 0) {
        json->file = wly_output_file(dumper->output);
        wly_json_begin_object(json, NULL);
        wly_json_begin_array(json, "dumps");
    }
    wly_json_begin_object(json, NULL);
    wly_json_u64(json, "start_ns", span->start_ns);
    wly_json_u64(json, "end_ns", span->end_ns);
    wly_json_u64(json, "records", span->records);
    wly_json_u64(json, "lost", span->lost);
    wly_json_u64(json, "gaps", span->gaps);
    wly_json_begin_object(json, "statistics");
}

int wly_dump(struct wly_dumper *dumper, const struct wly_statistics *statistics,
             const struct wly_span *span, struct whylate_error *error)
{
    FILE *file = dumper->output ? wly_output_file(dumper->output) : NULL;
    if (file && wly_output_is_direct(dumper->output)) {
        wly_progress_clear();
    }
    if (dumper->format == WHYLATE_STATISTICS_GEM5) {
        fputs("\n---------- Begin Simulation Statistics ----------\n", file);
    }
    if (dumper->format == WHYLATE_STATISTICS_JSON) {
        begin_json_dump(dumper, span);
    } else if (write_span(dumper, span, error) < 0) {
        return -1;
    }
    for (size_t i = 0; i < statistics->all.count; i++) {
        if (write_statistic(dumper, statistics->all.items[i], span, error) < 0) {
            return -1;
        }
    }
    dumper->dump_count++;
    if (!dumper->output) {
        return 0;
    }
    if (dumper->format == WHYLATE_STATISTICS_JSON) {
        wly_json_end_object(&dumper->json);
        wly_json_end_object(&dumper->json);
    } else {
        fputs("\n---------- End Simulation Statistics   ----------\n", file);
    }
    if (wly_output_is_direct(dumper->output)) {
        fflush(file);
    }
    return wly_output_check(dumper->output, error);
}

int wly_dumper_commit(struct wly_dumper *dumper, struct whylate_error *error)
{
    if (dumper->json.file) {
        wly_json_end_array(&dumper->json);
        wly_json_end_object(&dumper->json);
    }
    int status = dumper->table ? whylate_table_close(dumper->table, error)
                               : wly_output_commit(dumper->output, error);
    free(dumper->rows.list.items);
    free(dumper);
    return status;
}

void wly_dumper_discard(struct wly_dumper *dumper)
{
    if (dumper) {
        whylate_table_discard(dumper->table);
        wly_output_discard(dumper->output);
        free(dumper->rows.list.items);
        free(dumper);
    }
}
