/* From events to Chronon's names, and from records to its columns. */
#include "export/chronon/rows.h"

#include "base/error.h"
#include "base/units.h"

static const char *const own_names[WLY_CHRONON_FIFO_EVENTS + 1] = {
    "fifo.write",   "fifo.visible", "fifo.read",  "fifo.output",
    "fifo.consume", "fifo.full",    "fifo.empty", "user"};

void wly_chronon_rows_init(struct wly_chronon_rows *rows, const struct wly_export *export,
                           const struct whylate_reader *reader)
{
    rows->export = export;
    rows->reader = reader;
    for (size_t i = 0; i < WLY_COUNT_OF(own_names); i++) {
        wly_names_add(&rows->names, own_names[i]);
    }
}

void wly_chronon_add_name(struct wly_bytes *line, const char *name)
{
    for (; *name; name++) {
        wly_bytes_add_byte(line, (unsigned char)*name < ' ' ? '?' : *name);
    }
}

/* Our FIFOs give their events their own name, where Chronon's are all called "fifo". */
static const char *name_of(struct wly_chronon_rows *rows, const struct whylate_event *event,
                           bool has_fifo)
{
    const char *last_part = strrchr(event->name, '.');
    for (size_t i = 0; has_fifo && last_part && i < WLY_CHRONON_FIFO_EVENTS; i++) {
        if (strcmp(last_part, own_names[i] + strlen("fifo")) == 0) {
            return own_names[i];
        }
    }
    struct wly_bytes name = {0};
    wly_chronon_add_name(&name, event->name);
    wly_bytes_add_byte(&name, '\0');
    uint32_t number = wly_names_add(&rows->names, name.items);
    free(name.items);
    return rows->names.texts.items[number];
}

static bool is_integer(const struct whylate_field *field)
{
    return field->type != WHYLATE_TYPE_F64 && field->type != WHYLATE_TYPE_TEXT;
}

static int find_integer(const struct whylate_event *event, const char *name)
{
    int field = whylate_event_find_field(event, name);
    return field >= 0 && is_integer(&event->fields[field]) ? field : -1;
}

static void meet_event(struct wly_chronon_rows *rows, struct wly_chronon_event *met,
                       const struct whylate_event *event)
{
    met->fifo_field = find_integer(event, "fifo_id");
    met->value_field = find_integer(event, "value");
    met->phase = WLY_MIN(event->phase, 1);
    met->name = name_of(rows, event, met->fifo_field >= 0);
    met->name_length = strlen(met->name);
    for (int i = 0; i < (int)event->field_count; i++) {
        /* Which transaction a read queued behind can be told from the rows. */
        bool is_implied = met->fifo_field >= 0 && strcmp(event->fields[i].name, "behind") == 0;
        if (i == met->fifo_field || i == met->value_field || is_implied) {
            continue;
        }
        if (met->value_field < 0 && is_integer(&event->fields[i])) {
            met->value_field = i;
        } else {
            wly_export_warn(rows->export, "a row has room for one integer, so %s lacks its %s",
                            event->name, event->fields[i].name);
        }
    }
}

const struct wly_chronon_event *wly_chronon_event_of(struct wly_chronon_rows *rows,
                                                     const struct whylate_record *record)
{
    const struct whylate_stream_info *stream = whylate_reader_stream(rows->reader, record->stream);
    if (record->event == WHYLATE_EVENT_LOSS || stream->is_kernel) {
        return NULL;
    }
    if (!stream->clock) {
        rows->left_out++;
        return NULL;
    }
    struct wly_chronon_event *event = WLY_AT(&rows->events, record->event);
    if (!event->name) {
        meet_event(rows, event, whylate_reader_event(rows->reader, record->event));
    }
    rows->count++;
    return event;
}

void wly_chronon_end_row(struct wly_bytes *line, const struct wly_chronon_event *event,
                         const struct whylate_record *record)
{
    const uint64_t numbers[] = {
        event->phase,
        record->id,
        event->fifo_field < 0 ? 0 : record->values[event->fifo_field],
        event->value_field < 0 ? 0 : record->values[event->value_field],
        record->ordinal,
    };
    char *at = wly_bytes_room(line, event->name_length + WLY_COUNT_OF(numbers) * WLY_NUMBER_BYTES);
    at = wly_put(at, event->name, event->name_length);
    for (size_t i = 0; i < WLY_COUNT_OF(numbers); i++) {
        *at++ = '\t';
        at = wly_put_u64(at, numbers[i]);
    }
    *at++ = '\n';
    wly_bytes_end_at(line, at);
}

int wly_chronon_rows_finish(const struct wly_chronon_rows *rows, struct whylate_error *error)
{
    if (rows->left_out && !rows->count) {
        return wly_fail(
            error, "%s: it has no clock domains, which Chronon's formats need; try --format csv",
            whylate_reader_path(rows->reader));
    }
    if (rows->left_out) {
        wly_export_warn(rows->export, "it lacks the records that are in no clock domain (%s)",
                        wly_count(rows->left_out).text);
    }
    return 0;
}

void wly_chronon_rows_free(struct wly_chronon_rows *rows)
{
    wly_names_free(&rows->names);
    free(rows->events.items);
}
