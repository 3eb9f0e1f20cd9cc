/* Writes the slot trace's tables and its meta file. */
#include "tables.h"

#include "base/bytes.h"
#include "base/error.h"
#include "base/json.h"
#include "base/output.h"

#include <whylate/table.h>

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_COLUMNS = 32
};

struct saving {
    const char *stem, *format;
    const struct whylate_nr_tables *tables;
    struct whylate_error *error;
};

/* `list_name` adds a last column of text. */
static struct whylate_table *open_table(const struct saving *saving, const char *part,
                                        const struct nr_columns *columns, const char *list_name)
{
    struct whylate_column described[MAX_COLUMNS];
    for (size_t i = 0; i < columns->count; i++) {
        const struct nr_column *column = &columns->each[i];
        enum whylate_column_type number = column->is_real ? WHYLATE_COLUMN_F64 : WHYLATE_COLUMN_I64;
        described[i] = (struct whylate_column){
            column->name, column->label != NULL ? WHYLATE_COLUMN_TEXT : number};
    }
    described[columns->count] = (struct whylate_column){list_name, WHYLATE_COLUMN_TEXT};
    char *path = wly_format_text("%s%s.%s", saving->stem, part, saving->format);
    struct whylate_table *table =
        whylate_table_open(path, described, columns->count + (list_name != NULL),
                           &(struct whylate_table_options){.crlf = true}, saving->error);
    free(path);
    return table;
}

static void put_cells(struct whylate_table *table, const struct nr_columns *columns,
                      const void *row)
{
    for (size_t i = 0; i < columns->count; i++) {
        const struct nr_column *column = &columns->each[i];
        const void *cell = (const char *)row + column->offset;
        if (column->label != NULL) {
            const char *label = column->label(*(const int64_t *)cell);
            if (label != NULL) {
                whylate_table_text(table, i, label);
            }
        } else if (!column->is_real) {
            whylate_table_i64(table, i, *(const int64_t *)cell);
        } else if (!isnan(*(const double *)cell)) {
            whylate_table_f64(table, i, *(const double *)cell);
        }
    }
}

static int save_rows(const struct saving *saving, const char *part,
                     const struct nr_columns *columns, const void *rows, size_t count)
{
    struct whylate_table *table = open_table(saving, part, columns, NULL);
    if (table == NULL) {
        return -1;
    }
    for (size_t i = 0; i < count; i++) {
        put_cells(table, columns, (const char *)rows + i * columns->row_bytes);
        whylate_table_end_row(table, NULL);
    }
    return whylate_table_close(table, saving->error);
}

static const char *list_blocks(struct wly_bytes *text, const struct whylate_nr_frame *frame)
{
    text->count = 0;
    char *at = wly_bytes_room(text, (frame->tb_count + 1) * WLY_NUMBER_BYTES);
    *at++ = '[';
    for (size_t i = 0; i < frame->tb_count; i++) {
        at = wly_put_u64(i > 0 ? wly_put(at, ", ", 2) : at, frame->tbs[i]);
    }
    wly_put(at, "]", sizeof "]");
    return text->items;
}

static int save_frames(const struct saving *saving, const char *part, int direction)
{
    struct whylate_table *table = open_table(saving, part, &wly_nr_frame_columns, "tbs");
    if (table == NULL) {
        return -1;
    }
    struct wly_bytes text = {0};
    for (size_t i = 0; i < saving->tables->frame_count; i++) {
        const struct whylate_nr_frame *frame = &saving->tables->frames[i];
        if (frame->dir == direction) {
            put_cells(table, &wly_nr_frame_columns, frame);
            whylate_table_text(table, wly_nr_frame_columns.count, list_blocks(&text, frame));
            whylate_table_end_row(table, NULL);
        }
    }
    free(text.items);
    return whylate_table_close(table, saving->error);
}

/* Without a downlink, the table of an earlier run must not pass for this one's. */
static int save_downlink_frames(const struct saving *saving)
{
    if (saving->tables->dl) {
        return save_frames(saving, ".dl-frames", WHYLATE_NR_DL);
    }
    char *path = wly_format_text("%s.dl-frames.%s", saving->stem, saving->format);
    int status = 0;
    if (unlink(path) < 0 && errno != ENOENT) {
        status = wly_fail(saving->error, "%s: %s; it is of an earlier run, so remove it", path,
                          strerror(errno));
    }
    free(path);
    return status;
}

static const struct nr_tables *whole_of(const struct saving *saving)
{
    return (const struct nr_tables *)saving->tables;
}

static int save_causes(const struct saving *saving)
{
    const struct nr_tables *whole = whole_of(saving);
    return whole->has_causes ? save_rows(saving, ".causes", &wly_nr_cause_columns,
                                         whole->causes.items, whole->causes.count)
                             : 0;
}

static int save_meta(const struct saving *saving)
{
    const struct whylate_nr_tables *tables = saving->tables;
    char *path = wly_format_text("%s.meta.json", saving->stem);
    struct wly_output *output = wly_output_open(path, saving->error);
    free(path);
    if (output == NULL) {
        return -1;
    }
    struct wly_json json = {.file = wly_output_file(output), .one_line = true};
    wly_json_begin_object(&json, NULL);
    wly_json_f64(&json, "slot_ms", tables->slot_ms);
    wly_json_f64(&json, "step_ms", tables->step_ms);
    wly_json_i64(&json, "slots_per_step", tables->slots_per_step);
    wly_json_i64(&json, "n_harq", tables->n_harq);
    wly_json_i64(&json, "n_cells", tables->n_cells);
    wly_json_bool(&json, "dl", tables->dl);
    wly_json_begin_array(&json, "pairs");
    for (size_t i = 0; i < tables->pair_count; i++) {
        wly_json_begin_array(&json, NULL);
        wly_json_i64(&json, NULL, tables->pairs[i].env);
        wly_json_i64(&json, NULL, tables->pairs[i].robot);
        wly_json_end_array(&json);
    }
    wly_json_end_array(&json);
    wly_json_text(&json, "harq_fail", tables->harq_fail);
    wly_json_bool(&json, "truncated", tables->truncated);
    wly_json_f64(&json, "proc_offset_ms", tables->proc_offset_ms);
    wly_json_f64(&json, "ho_interruption_ms", tables->ho_interruption_ms);
    wly_json_text(&json, "ul_grant_model", tables->ul_grant_model);
    if (tables->refused >= 0) {
        wly_json_i64(&json, "refused", tables->refused);
    }
    if (whole_of(saving)->has_causes) {
        wly_json_u64(&json, "cause_rows", whole_of(saving)->causes.count);
    }
    wly_json_end_object(&json);
    return wly_output_commit(output, saving->error);
}

int whylate_nr_tables_save(const struct whylate_nr_tables *tables, const char *stem,
                           const char *format, struct whylate_error *error)
{
    if (strcmp(format, "csv") != 0 && strcmp(format, "parquet") != 0) {
        return wly_fail(error, "tables cannot be saved as \"%s\"; use csv or parquet", format);
    }
    struct saving saving = {stem, format, tables, error};
    bool fails =
        save_rows(&saving, "", &wly_nr_event_columns, tables->events, tables->event_count) < 0 ||
        save_rows(&saving, ".samples", &wly_nr_sample_columns, tables->samples,
                  tables->sample_count) < 0 ||
        save_frames(&saving, ".frames", WHYLATE_NR_UL) < 0 || save_downlink_frames(&saving) < 0 ||
        save_rows(&saving, ".summary", &wly_nr_summary_columns, tables->summaries,
                  tables->summary_count) < 0 ||
        save_causes(&saving) < 0 || save_meta(&saving) < 0;
    return fails ? -1 : 0;
}
