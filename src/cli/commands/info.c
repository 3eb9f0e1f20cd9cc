#include <inttypes.h>

#include "base/json.h"
#include "base/names.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/inventory.h"
#include "cli/terminal.h"
#include "format/evidence.h"

#define MAX_LISTED 40

struct census {
    WLY_ARRAY(uint64_t) event_records;
    uint64_t first_ns, last_ns, late, clamped;
};

static int take_census(struct whylate_reader *reader, struct census *census,
                       struct whylate_error *error)
{
    struct whylate_batch batch;
    int result;
    census->first_ns = UINT64_MAX;
    while ((result = whylate_reader_next(reader, &batch, error)) > 0) {
        (void)WLY_AT(&census->event_records, whylate_reader_event_count(reader));
        for (const struct whylate_record *record = batch.records;
             record < batch.records + batch.count; record++) {
            if (record->event != WHYLATE_EVENT_LOSS) {
                census->event_records.items[record->event]++;
                census->first_ns = WLY_MIN(census->first_ns, record->time_ns);
                census->last_ns = WLY_MAX(census->last_ns, record->time_ns);
                census->late += (record->flags & WHYLATE_RECORD_LATE) != 0;
                census->clamped += (record->flags & WHYLATE_RECORD_CLAMPED) != 0;
            }
        }
    }
    (void)WLY_AT(&census->event_records, whylate_reader_event_count(reader));
    census->first_ns = WLY_MIN(census->first_ns, census->last_ns);
    return result;
}

static bool is_programs(const struct whylate_event *event)
{
    return event->kind != WHYLATE_KIND_LOSS && !wly_is_collectors(event);
}

static void write_stream(struct wly_json *json, const struct whylate_stream_info *stream)
{
    wly_json_begin_object(json, NULL);
    wly_json_text(json, "role", stream->role);
    wly_json_u64(json, "records", stream->records);
    wly_json_u64(json, "lost", stream->lost);
    wly_json_bool(json, "loss_unknown", stream->loss_unknown);
    wly_json_text(json, "process", stream->process);
    wly_json_i64(json, "pid", stream->pid);
    wly_json_i64(json, "tid", stream->tid);
    wly_json_text(json, "host", stream->host);
    wly_json_text(json, "clock", stream->clock_name);
    wly_json_u64(json, "uncertainty_ns", stream->uncertainty_ns);
    wly_json_u64(json, "ring_bytes", stream->ring_bytes);
    wly_json_u64(json, "sufficient_ring_bytes", stream->sufficient_ring_bytes);
    wly_json_end_object(json);
}

static void write_event(struct wly_json *json, const struct whylate_event *event, uint64_t records)
{
    wly_json_begin_object(json, NULL);
    wly_json_text(json, "name", event->name);
    wly_json_text(json, "kind", whylate_kind_name(event->kind));
    wly_json_text(json, "space", event->space);
    wly_json_u64(json, "records", records);
    wly_json_begin_array(json, "fields");
    for (uint32_t i = 0; i < event->field_count; i++) {
        wly_json_begin_object(json, NULL);
        wly_json_text(json, "name", event->fields[i].name);
        wly_json_text(json, "type", whylate_type_name(event->fields[i].type));
        wly_json_text(json, "unit", event->fields[i].unit);
        wly_json_text(json, "description", event->fields[i].description);
        wly_json_end_object(json);
    }
    wly_json_end_array(json);
    wly_json_end_object(json);
}

static void write_json(const struct whylate_reader *reader, const struct census *census)
{
    struct wly_inventory inventory = wly_inventory_of(reader);
    struct wly_json json = {.file = stdout};
    wly_json_begin_object(&json, NULL);
    wly_json_text(&json, "format", whylate_reader_format(reader));
    wly_json_u64(&json, "records", inventory.records);
    wly_json_u64(&json, "lost", inventory.lost);
    wly_json_bool(&json, "loss_unknown", inventory.loss_unknown);
    wly_json_u64(&json, "late", census->late);
    wly_json_u64(&json, "clamped", census->clamped);
    wly_json_u64(&json, "switches", inventory.switches);
    wly_json_u64(&json, "first_ns", census->first_ns);
    wly_json_u64(&json, "last_ns", census->last_ns);
    wly_json_begin_array(&json, "streams");
    for (uint32_t i = 0; i < whylate_reader_stream_count(reader); i++) {
        if (!whylate_reader_stream(reader, i)->is_kernel) {
            write_stream(&json, whylate_reader_stream(reader, i));
        }
    }
    wly_json_end_array(&json);
    wly_json_begin_array(&json, "events");
    for (uint32_t i = 0; i < whylate_reader_event_count(reader); i++) {
        if (is_programs(whylate_reader_event(reader, i))) {
            write_event(&json, whylate_reader_event(reader, i), census->event_records.items[i]);
        }
    }
    wly_json_end_array(&json);
    wly_json_begin_object(&json, "properties");
    const struct whylate_property *property;
    for (size_t i = 0; (property = whylate_reader_property_at(reader, i)); i++) {
        wly_json_text(&json, property->key, property->value);
    }
    wly_json_end_object(&json);
    wly_json_begin_array(&json, "warnings");
    for (size_t i = 0; whylate_reader_warning(reader, i); i++) {
        wly_json_text(&json, NULL, whylate_reader_warning(reader, i));
    }
    wly_json_end_array(&json);
    wly_json_end_object(&json);
}

static void print_listing(struct wly_columns *columns, uint64_t count)
{
    putchar('\n');
    wly_print_columns(columns, stdout);
    if (count > MAX_LISTED) {
        printf("  and %s more; --json lists all\n", wly_count(count - MAX_LISTED).text);
    }
}

static void print_streams(const struct whylate_reader *reader)
{
    struct wly_columns columns = {.alignment = "llrrrl"};
    wly_titles(&columns, "stream|process|pid|records|lost|clock");
    uint64_t count = 0;
    for (uint32_t i = 0; i < whylate_reader_stream_count(reader); i++) {
        const struct whylate_stream_info *stream = whylate_reader_stream(reader, i);
        if (stream->is_kernel || ++count > MAX_LISTED) {
            continue;
        }
        wly_cell(&columns, "%s", stream->role);
        wly_cell(&columns, "%s", stream->process);
        wly_cell(&columns, "%.0" PRId64, stream->pid);
        wly_cell(&columns, "%s", wly_count(stream->records).text);
        wly_cell(&columns, "%s%s", wly_count(stream->lost).text,
                 stream->loss_unknown ? " + unknown" : "");
        wly_cell(&columns, "%s", stream->clock_name);
    }
    print_listing(&columns, count);
}

/* Events with one name and kind, which differ in fields or space, make one row. */
struct event_row {
    const struct whylate_event *event;
    uint64_t records;
    struct wly_names fields;
};

static void add_event_row(struct wly_columns *columns, const struct event_row *row)
{
    char fields[100] = "";
    for (size_t i = 0; i < row->fields.texts.count; i++) {
        size_t used = strlen(fields);
        snprintf(fields + used, sizeof fields - used, "%s%s", used ? ", " : "",
                 row->fields.texts.items[i]);
    }
    wly_cell(columns, "%s", row->event->name);
    wly_cell(columns, "%s", whylate_kind_name(row->event->kind));
    wly_cell(columns, "%s", wly_count(row->records).text);
    wly_cell(columns, "%s%s", fields, strlen(fields) + 1 == sizeof fields ? "..." : "");
}

static void print_events(const struct whylate_reader *reader, const struct census *census)
{
    WLY_ARRAY(struct event_row) rows = {0};
    struct wly_map row_by_name = {0};
    for (uint32_t i = 0; i < whylate_reader_event_count(reader); i++) {
        const struct whylate_event *event = whylate_reader_event(reader, i);
        if (!is_programs(event) || !census->event_records.items[i]) {
            continue;
        }
        uint64_t found = wly_map_get(&row_by_name, (uintptr_t)event->name, event->kind);
        found = found ? found : rows.count + 1;
        wly_map_put(&row_by_name, (uintptr_t)event->name, event->kind, found);
        struct event_row *row = WLY_AT(&rows, found - 1);
        row->event = event;
        row->records += census->event_records.items[i];
        for (uint32_t field = 0; field < event->field_count; field++) {
            wly_names_add(&row->fields, event->fields[field].name);
        }
    }
    struct wly_columns columns = {.alignment = "llrl"};
    wly_titles(&columns, "event|kind|records|fields");
    for (size_t i = 0; i < rows.count; i++) {
        if (i < MAX_LISTED) {
            add_event_row(&columns, &rows.items[i]);
        }
        wly_names_free(&rows.items[i].fields);
    }
    print_listing(&columns, rows.count);
    free(rows.items);
    wly_map_free(&row_by_name);
}

static void print_properties(const struct whylate_reader *reader)
{
    struct wly_columns columns = {.alignment = "ll"};
    const struct whylate_property *property;
    size_t count = 0;
    for (; (property = whylate_reader_property_at(reader, count)); count++) {
        if (count < MAX_LISTED) {
            wly_cell(&columns, "%s", property->key);
            wly_cell(&columns, "%.200s", property->value);
        }
    }
    if (count) {
        print_listing(&columns, count);
    }
}

static void print_text(const struct whylate_reader *reader, const struct census *census)
{
    struct wly_inventory inventory = wly_inventory_of(reader);
    wly_say(stdout, "%s (%s): %s record%s in %s stream%s over %s; %s lost%s\n",
            whylate_reader_path(reader), whylate_reader_format(reader),
            wly_count(inventory.records).text, wly_plural(inventory.records),
            wly_count(inventory.streams).text, wly_plural(inventory.streams),
            wly_duration(census->last_ns - census->first_ns).text, wly_count(inventory.lost).text,
            inventory.loss_unknown ? ", and more that cannot be counted" : "");
    wly_print_loss_advice(reader, stdout);
    if (census->late) {
        printf("%s came too late to be put in order; try a longer --window.\n",
               wly_count(census->late).text);
    }
    if (census->clamped) {
        printf("%s had their time clamped by their writer.\n", wly_count(census->clamped).text);
    }
    if (inventory.streams) {
        print_streams(reader);
        print_events(reader, census);
    }
    print_properties(reader);
}

static int run(const struct wly_arguments *arguments)
{
    struct whylate_reader *reader = wly_open_input(arguments);
    if (!reader) {
        return WLY_EXIT_BAD_INPUT;
    }
    struct whylate_error error;
    struct census census = {0};
    int status = WLY_EXIT_DONE;
    if (take_census(reader, &census, &error) < 0) {
        status = wly_complain("%s", error.message);
    } else if (wly_flag(arguments, "json")) {
        write_json(reader, &census);
    } else {
        print_text(reader, &census);
    }
    free(census.event_records.items);
    wly_close_input(reader);
    return status;
}

const struct wly_command wly_command_info = {
    .name = "info",
    .summary = "List an input's streams, events and loss",
    .operands = "INPUT...",
    .examples = "whylate info run\nwhylate info times.csv --json\n",
    .options = (const struct wly_option[]){{"json", NULL, "print JSON", 0}, {0}},
    .reads_input = true,
    .run = run,
};
