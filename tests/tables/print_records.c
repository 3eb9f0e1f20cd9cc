/* Prints an input's event stream as JSON, for tests: print-records INPUT... [FLAG=VALUE]...
 * It prints the second pass, so that every test also covers rewinding. */
#include <stdlib.h>

#include <whylate/read.h>

#include "base/json.h"

#define MAX_ARGUMENTS 16

static void print_record(struct wly_json *json, const struct whylate_reader *reader,
                         const struct whylate_record *record)
{
    const struct whylate_event *event = whylate_reader_event(reader, record->event);
    const struct whylate_stream_info *stream = whylate_reader_stream(reader, record->stream);
    char id[WHYLATE_ID_TEXT_BYTES];
    wly_json_begin_object(json, NULL);
    wly_json_u64(json, "ns", record->time_ns);
    wly_json_text(json, "event", event->name);
    wly_json_text(json, "id", whylate_reader_id_text(reader, record->id, id));
    wly_json_u64(json, "generation", record->generation);
    wly_json_u64(json, "kind", event->kind);
    wly_json_u64(json, "place", event->place);
    wly_json_text(json, "space", event->space);
    wly_json_text(json, "child_space", event->child_space);
    wly_json_u64(json, "flags", record->flags);
    wly_json_text(json, "role", stream->role);
    wly_json_u64(json, "uncertainty_ns", stream->uncertainty_ns);
    wly_json_begin_object(json, "fields");
    for (int i = 0; i < (int)event->field_count; i++) {
        const struct whylate_field *field = &event->fields[i];
        if (field->type == WHYLATE_TYPE_TEXT) {
            wly_json_text(json, field->name, whylate_record_text(record, i));
        } else if (field->type == WHYLATE_TYPE_F64) {
            wly_json_f64(json, field->name, whylate_record_f64(record, i));
        } else if (field->type == WHYLATE_TYPE_U64) {
            wly_json_u64(json, field->name, record->values[i]);
        } else {
            wly_json_i64(json, field->name, (int64_t)record->values[i]);
        }
    }
    wly_json_end_object(json);
    wly_json_end_object(json);
}

static int print_input(struct whylate_reader *reader, struct whylate_error *error)
{
    struct whylate_batch batch;
    int status;
    while ((status = whylate_reader_next(reader, &batch, error)) > 0) {
    }
    if (status < 0 || whylate_reader_rewind(reader, error) < 0) {
        return -1;
    }
    struct wly_json json = {.file = stdout, .one_line = true};
    wly_json_begin_object(&json, NULL);
    wly_json_begin_array(&json, "records");
    while ((status = whylate_reader_next(reader, &batch, error)) > 0) {
        for (size_t i = 0; i < batch.count; i++) {
            print_record(&json, reader, &batch.records[i]);
        }
    }
    wly_json_end_array(&json);
    wly_json_begin_array(&json, "warnings");
    for (size_t i = 0; whylate_reader_warning(reader, i); i++) {
        wly_json_text(&json, NULL, whylate_reader_warning(reader, i));
    }
    wly_json_end_array(&json);
    const struct whylate_property *property;
    for (size_t i = 0; (property = whylate_reader_property_at(reader, i)); i++) {
        wly_json_text(&json, property->key, property->value);
    }
    wly_json_end_object(&json);
    return status;
}

int main(int count, char **arguments)
{
    struct whylate_property settings[MAX_ARGUMENTS];
    const char *paths[MAX_ARGUMENTS];
    struct whylate_read_options options = {.settings = settings, .more_paths = paths};
    for (int i = 2; i < count && i < MAX_ARGUMENTS; i++) {
        char *equals = strchr(arguments[i], '=');
        if (equals) {
            *equals = '\0';
            settings[options.setting_count++] = (struct whylate_property){arguments[i], equals + 1};
        } else {
            paths[options.more_path_count++] = arguments[i];
        }
    }
    struct whylate_error error;
    struct whylate_reader *reader = whylate_reader_open(arguments[1], &options, &error);
    int status = reader ? print_input(reader, &error) : -1;
    whylate_reader_close(reader);
    if (status < 0) {
        fprintf(stderr, "%s\n", error.message);
    }
    return status < 0 ? 2 : 0;
}
