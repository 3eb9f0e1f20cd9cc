/* Writing Chronon's clock-manifest.json and clock-stats.json. */
#include "base/json.h"
#include "base/units.h"
#include "export/chronon/directory.h"

#define FIFO_RECORD_BYTES 32 /* Chronon gives a ring's size in records */
#define TRACE_BUFFERS 3      /* the block being filled, the one before, and that compressed */

static const struct whylate_stream_info *unit_at(const struct wly_chronon_directory *directory,
                                                 size_t index)
{
    return whylate_reader_stream(directory->rows.reader, directory->unit_streams.items[index]);
}

static void write_domains(struct wly_json *json, const struct wly_chronon_directory *directory)
{
    wly_json_begin_array(json, "domains");
    for (int64_t last_id = -1;;) {
        const struct whylate_exact_clock *next = NULL;
        for (size_t i = 0; i < directory->logs.count; i++) {
            const struct whylate_exact_clock *clock = directory->logs.items[i].clock;
            next = clock->id > last_id && (!next || clock->id < next->id) ? clock : next;
        }
        if (!next) {
            break;
        }
        last_id = next->id;
        wly_json_begin_object(json, NULL);
        wly_json_u64(json, "id", next->id);
        wly_json_text(json, "name", next->name);
        wly_json_u64(json, "period_num", next->period_num);
        wly_json_u64(json, "period_den", next->period_den);
        wly_json_u64(json, "phase_num", next->phase_num);
        wly_json_u64(json, "phase_den", next->phase_den);
        wly_json_end_object(json);
    }
    wly_json_end_array(json);
}

static void write_streams(struct wly_json *json, const struct wly_chronon_directory *directory)
{
    const struct wly_tracks *tracks = &directory->scene.tracks;
    wly_json_begin_array(json, "streams");
    for (size_t i = 0; i < directory->unit_streams.count; i++) {
        uint32_t stream = directory->unit_streams.items[i];
        bool is_drawn = stream < tracks->sequences.count;
        wly_json_begin_object(json, NULL);
        wly_json_u64(json, "unit_id", i + 1);
        wly_json_text(json, "unit", unit_at(directory, i)->role);
        wly_json_u64(json, "domain_id", unit_at(directory, i)->clock->id);
        wly_json_u64(json, "sequence", is_drawn ? tracks->sequences.items[stream].id : 0);
        wly_json_u64(json, "track", is_drawn ? tracks->sequences.items[stream].track : 0);
        wly_json_u64(json, "producer_order", 0);
        wly_json_end_object(json);
    }
    wly_json_end_array(json);
}

static void write_events(struct wly_json *json, const struct wly_names *names)
{
    wly_json_begin_object(json, "events");
    for (size_t i = 0; i < names->texts.count; i++) {
        char code[WLY_NUMBER_BYTES];
        bool is_fifos = i < WLY_CHRONON_FIFO_EVENTS;
        *wly_put_u64(code, is_fifos ? i + 1 : WLY_CHRONON_USER_CODE + i - WLY_CHRONON_FIFO_EVENTS) =
            '\0';
        wly_json_text(json, code, names->texts.items[i]);
    }
    wly_json_end_object(json);
}

struct totals {
    uint64_t ring_bytes, largest_ring_bytes;
    bool loss_unknown;
};

static struct totals totals_of(const struct wly_chronon_directory *directory)
{
    struct totals totals = {0};
    for (size_t i = 0; i < directory->unit_streams.count; i++) {
        const struct whylate_stream_info *unit = unit_at(directory, i);
        totals.loss_unknown |= unit->loss_unknown;
        totals.ring_bytes += unit->ring_bytes;
        totals.largest_ring_bytes = WLY_MAX(totals.largest_ring_bytes, unit->ring_bytes);
    }
    return totals;
}

void wly_chronon_write_manifest(const struct wly_chronon_directory *directory, FILE *file)
{
    struct totals totals = totals_of(directory);
    const char *mode = whylate_reader_property(directory->rows.reader, "sim.lossless");
    struct wly_json json = {.file = file};
    wly_json_begin_object(&json, NULL);
    wly_json_u64(&json, "version", 1);
    wly_json_text(&json, "run_id", directory->run_id);
    wly_json_text(&json, "time_unit", "rational seconds");
    wly_json_text(&json, "perfetto_unit", "ns (floor)");
    wly_json_bool(&json, "lossless",
                  !directory->lost && !totals.loss_unknown && (!mode || strcmp(mode, "true") == 0));
    wly_json_u64(&json, "stream_capacity", totals.largest_ring_bytes / FIFO_RECORD_BYTES);
    write_domains(&json, directory);
    write_streams(&json, directory);
    write_events(&json, &directory->rows.names);
    wly_json_end_object(&json);
}

static uint64_t number_property(const struct whylate_reader *reader, const char *key)
{
    const char *text = whylate_reader_property(reader, key);
    uint64_t value = 0;
    return text && wly_parse_u64(text, &value) ? value : 0;
}

void wly_chronon_write_stats(const struct wly_chronon_directory *directory, FILE *file)
{
    /* These count the use of parts of Chronon that have no counterpart here. */
    static const char *const unused[] = {"admission_retries",    "progress_stalls",
                                         "progress_stall_ns",    "allocated_staging_bytes",
                                         "peak_staging_records", "native_buffer_peak_records",
                                         "temporary_disk_bytes"};
    const struct whylate_reader *reader = directory->rows.reader;
    const struct wly_trace *trace = &directory->scene.trace;
    struct totals totals = totals_of(directory);
    struct wly_json json = {.file = file};
    wly_json_begin_object(&json, NULL);
    wly_json_u64(&json, "events", directory->rows.count);
    wly_json_u64(&json, "dropped_events", directory->lost);
    wly_json_u64(&json, "producer_stalls", number_property(reader, "sim.producer_stalls"));
    wly_json_u64(&json, "producer_stall_ns", number_property(reader, "sim.producer_stall_ns"));
    wly_json_u64(&json, "allocated_ingress_bytes", totals.ring_bytes);
    wly_json_u64(&json, "peak_ingress_bytes_upper_bound", totals.ring_bytes);
    wly_json_u64(&json, "native_buffer_peak_bytes_upper_bound",
                 TRACE_BUFFERS * trace->block.capacity);
    wly_json_u64(&json, "first_output_ns", directory->first_output_ns);
    for (size_t i = 0; i < WLY_COUNT_OF(unused); i++) {
        wly_json_u64(&json, unused[i], 0);
    }
    wly_json_end_object(&json);
}
