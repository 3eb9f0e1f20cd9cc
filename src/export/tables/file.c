/* What the table formats share: choosing one, and the life of the file. */
#include "export/tables/file.h"

#include <strings.h>

static const struct wly_table_encoder *encoder_for(const char *path,
                                                   enum whylate_table_format format)
{
    const char *dot = strrchr(path, '.');
    const char *ending = format == WHYLATE_TABLE_BY_NAME && dot ? dot + 1 : "";
    if (format == WHYLATE_TABLE_PARQUET || strcasecmp(ending, "parquet") == 0) {
        return &wly_parquet_encoder;
    }
    if (format == WHYLATE_TABLE_JSONL || strcasecmp(ending, "jsonl") == 0 ||
        strcasecmp(ending, "ndjson") == 0) {
        return &wly_jsonl_encoder;
    }
    return &wly_csv_encoder;
}

static int take_batch(void *context, const struct wly_rows *rows, struct whylate_error *error)
{
    struct wly_table_file *file = context;
    if (file->encoder->write(file, rows, error) < 0) {
        return -1;
    }
    fflush(wly_output_file(file->output));
    return wly_output_check(file->output, error);
}

int wly_table_file_open(struct wly_table_file *file, const char *path,
                        struct whylate_table_options options, struct wly_rows *rows,
                        struct whylate_error *error)
{
    file->encoder = encoder_for(path, options.format);
    file->options = options;
    file->state = wly_allocate(1, file->encoder->state_bytes);
    file->output = wly_output_open(path, error);
    rows->sink = (struct wly_rows_sink){take_batch, file};
    return file->output ? 0 : -1;
}

int wly_table_file_commit(struct wly_table_file *file, struct wly_rows *rows,
                          struct whylate_error *error)
{
    if (wly_rows_flush(rows, error) < 0 ||
        (file->encoder->finish && file->encoder->finish(file, rows, error) < 0)) {
        return -1;
    }
    struct wly_output *output = file->output;
    file->output = NULL;
    return wly_output_commit(output, error);
}

void wly_table_file_free(struct wly_table_file *file)
{
    if (file->state) {
        file->encoder->release(file->state);
    }
    free(file->state);
    wly_output_discard(file->output);
}
