/* The tables of latrec's converter: rings.csv, records.csv, and one for each component.
 *
 * Scripts depend on them, so they are the same to the byte but for the # lines, mistakes included.
 * They want the stamps before the join and in the converter's own order, so they are made from the
 * layer below the event stream, which the join reads too.
 */
#include <inttypes.h>
#include <unistd.h>

#include "base/error.h"
#include "base/output.h"
#include "base/progress.h"
#include "export/exporter.h"
#include "export/latrec/component.h"
#include "export/latrec/records.h"

#define MAX_OUTPUTS (2 + WLY_LATREC_COMPONENT_COUNT)

struct ring_facts {
    unsigned component;
    uint32_t name, process;
    uint64_t valid;
};

struct tables {
    struct wly_export export;
    struct wly_latrec_input *input;
    WLY_ARRAY(struct ring_facts) rings;
    struct wly_names ring_names;
    struct wly_latrec_records_table *records;
    struct wly_latrec_component *components[WLY_LATREC_COMPONENT_COUNT];
    struct wly_output *outputs[MAX_OUTPUTS];
    size_t output_count;
    uint64_t late_records, other_records;
};

static int begin(void *state, struct whylate_reader *reader, struct whylate_error *error)
{
    struct tables *tables = state;
    if (whylate_reader_is_live(reader)) {
        return wly_fail(error,
                        "%s: latrec's tables cannot follow a run; export it when it has ended",
                        tables->export.path);
    }
    if (strcmp(tables->export.path, "-") == 0) {
        return wly_fail(error, "latrec-csv writes several files; give a directory with -o");
    }
    tables->input = wly_latrec_open(reader, error);
    return tables->input ? 0 : -1;
}

static struct wly_output *open_table(struct tables *tables, const char *name,
                                     struct whylate_error *error)
{
    char *path = wly_format_text("%s/%s.csv", tables->export.path, name);
    struct wly_output *output = wly_output_open(path, error);
    free(path);
    if (output) {
        tables->outputs[tables->output_count++] = output;
    }
    return output;
}

static void meet_new_rings(struct tables *tables)
{
    while (tables->rings.count < tables->input->rings.count) {
        const struct wly_latrec_ring *ring = tables->input->rings.items[tables->rings.count];
        struct ring_facts *facts = WLY_APPEND(&tables->rings);
        facts->component = wly_latrec_component_of(ring->name);
        facts->name = wly_names_add(&tables->ring_names, ring->name);
        facts->process = ring->process;
        wly_latrec_records_add_ring(tables->records, ring->name);
        if (!tables->components[facts->component]) {
            tables->components[facts->component] = wly_latrec_component_new();
        }
        if (strpbrk(ring->name, ",\"\r\n")) {
            wly_export_warn(&tables->export,
                            "the ring name '%s' is not quoted, as in latrec's tables, and shifts "
                            "the columns of its rows; give the thread another role",
                            ring->name);
        }
    }
}

static void add_record(struct tables *tables, const struct wly_latrec_record *record)
{
    struct ring_facts *ring = &tables->rings.items[record->ring];
    ring->valid++;
    tables->late_records += (record->flags & WHYLATE_RECORD_LATE) != 0;
    wly_latrec_component_add(tables->components[ring->component], record, ring->name,
                             ring->process);
}

static void count_other(void *context, uint32_t ring, const struct whylate_record *record)
{
    struct tables *tables = context;
    tables->other_records +=
        record->event != WHYLATE_EVENT_LOSS && !tables->input->rings.items[ring]->stream->is_kernel;
}

static int check_wall_clocks(const struct tables *tables, struct whylate_error *error)
{
    for (size_t i = 0; i < tables->rings.count; i++) {
        const struct wly_latrec_ring *ring = tables->input->rings.items[i];
        if (tables->rings.items[i].valid > 0 && wly_latrec_header_of(ring).t0_real_ns == 0) {
            return wly_fail(error, "%s: this ring has no wall-clock reading; leave out --wall",
                            ring->name);
        }
    }
    return 0;
}

/* Returns 1 with a batch that is full or the last, 0 at the end, or -1. */
static int fill_batch(struct tables *tables, struct wly_latrec_record *records, size_t *count,
                      struct whylate_error *error)
{
    int result = 1;
    for (*count = 0; result > 0 && *count < WLY_LATREC_BATCH_RECORDS;) {
        size_t more = 0;
        result = wly_latrec_read(tables->input, records + *count, WLY_LATREC_BATCH_RECORDS - *count,
                                 &more, error);
        *count += more;
    }
    meet_new_rings(tables);
    return result < 0 ? -1 : *count > 0;
}

/* The file is made with the first record, as the converter makes none without. */
static int write_records(struct tables *tables, struct whylate_error *error)
{
    struct wly_latrec_pass pass = {.reference_order = true,
                                   .wall_clock = wly_export_setting(&tables->export, "wall"),
                                   .on_other = count_other,
                                   .context = tables};
    struct wly_output *output = NULL;
    int result = wly_latrec_begin_pass(tables->input, &pass, error) == 0 ? 1 : -1;
    while (result > 0) {
        struct wly_latrec_record *records = wly_latrec_records_batch(tables->records);
        size_t count;
        if ((result = fill_batch(tables, records, &count, error)) <= 0) {
            break;
        }
        if ((!output && !(output = open_table(tables, "records", error))) ||
            wly_latrec_records_write(tables->records, count, output, error) != 0) {
            return -1;
        }
        for (size_t i = 0; i < count; i++) {
            add_record(tables, &records[i]);
        }
        wly_progress_show(tables->export.path, wly_latrec_progress(tables->input));
    }
    wly_latrec_records_wait(tables->records);
    return result == 0 && pass.wall_clock ? check_wall_clocks(tables, error) : result;
}

static void warn_of_ring(const struct tables *tables, const struct wly_latrec_ring *ring,
                         bool wrapped, uint64_t lost)
{
    const struct wly_latrec_file *file = &ring->file;
    if (wrapped != file->wrapped) {
        wly_export_warn(
            &tables->export,
            "rings.csv says wrapped=%d for %s, as latrec's converter does, but the ring "
            "%s; `whylate info` has it right",
            wrapped, ring->file_name, file->wrapped ? "did wrap" : "did not wrap");
    }
    if (lost != file->lost || file->loss_unknown) {
        wly_export_warn(&tables->export,
                        "rings.csv says lost_records=%" PRIu64 " for %s, as latrec's converter "
                        "does, but the loss is %s",
                        lost, ring->file_name,
                        file->loss_unknown ? "unknown" : wly_count(file->lost).text);
    }
}

static void write_ring(const struct tables *tables, size_t number, FILE *file)
{
    const struct wly_latrec_ring *ring = tables->input->rings.items[number];
    struct wly_latrec_header header = wly_latrec_header_of(ring);
    uint64_t lost = header.rec_count - WLY_MIN(header.rec_count, header.entries);
    bool wrapped = ring->file.descents == 1;
    if (ring->stream) {
        lost = ring->stream->lost;
        wrapped = lost > 0 || ring->stream->loss_unknown;
        fprintf(file, "%s" WLY_LATREC_SUFFIX, ring->name);
    } else {
        warn_of_ring(tables, ring, wrapped, lost);
        fputs(ring->file_name, file);
    }
    bool is_behind = header.t0_real_ns != 0 && header.t0_real_ns < header.t0_mono_ns;
    uint64_t offset_ns = is_behind           ? header.t0_mono_ns - header.t0_real_ns
                         : header.t0_real_ns ? header.t0_real_ns - header.t0_mono_ns
                                             : 0;
    fprintf(file, ",%s,%u,%" PRIu64 ",%" PRIu64 ",%u,%" PRIu64 ",%" PRIu64 ",%d,%" PRIu64 ",%u",
            ring->name, header.version, header.entries,
            WLY_LATREC_HEADER_BYTES + sizeof(struct wly_latrec_slot) * header.entries,
            header.rec_size, header.rec_count, tables->rings.items[number].valid, wrapped, lost,
            header.clock_ns_per_call);
    fprintf(file, ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%s%" PRIu64 "\n",
            header.t0_mono_ns, header.t0_real_ns, header.t1_mono_ns, header.t1_real_ns,
            is_behind ? "-" : "", offset_ns);
}

static int write_rings(struct tables *tables, struct whylate_error *error)
{
    struct wly_output *output = open_table(tables, "rings", error);
    if (!output) {
        return -1;
    }
    fputs("file,ring,version,entries,bytes,rec_size,rec_count,valid,wrapped,lost_records,"
          "clock_ns_per_call,t0_mono_ns,t0_real_ns,t1_mono_ns,t1_real_ns,mono_real_offset_ns\n",
          wly_output_file(output));
    for (size_t i = 0; i < tables->rings.count; i++) {
        const struct whylate_stream_info *stream = tables->input->rings.items[i]->stream;
        if (!stream || !stream->is_kernel) {
            write_ring(tables, i, wly_output_file(output));
        }
    }
    return 0;
}

/* A script that reads every table of the directory would mix two runs. */
static void warn_if_left_over(const struct tables *tables, const char *name)
{
    char *path = wly_format_text("%s/%s.csv", tables->export.path, name);
    if (access(path, F_OK) == 0) {
        wly_export_warn(
            &tables->export,
            "%s.csv is left from an earlier export, as this input has no rows for it; remove it",
            name);
    }
    free(path);
}

static int write_component(struct tables *tables, unsigned number, struct whylate_error *error)
{
    const struct wly_latrec_component *component = tables->components[number];
    const char *name = wly_latrec_component_name(number);
    if (!component || !wly_latrec_component_has_rows(component)) {
        warn_if_left_over(tables, name);
        return 0;
    }
    struct wly_output *output = open_table(tables, name, error);
    if (!output) {
        return -1;
    }
    wly_latrec_component_write(component, wly_output_file(output));
    struct wly_bytes legs = {0};
    uint64_t total = 0;
    for (int leg = 0; leg < WLY_LATREC_LEG_COUNT; leg++) {
        uint64_t mixed = wly_latrec_component_mixed_rows(component, leg);
        if (mixed > 0) {
            wly_bytes_add_text(&legs, total ? ", " : "");
            wly_bytes_add_text(&legs, wly_latrec_legs[leg].name);
            total += mixed;
        }
    }
    if (total > 0) {
        wly_export_warn(
            &tables->export,
            "%s rows of %s.csv (%.*s) mix unrelated messages that have one seq, as "
            "latrec's converter does; `whylate explain` and `--table hops` keep them apart",
            wly_count(total).text, name, (int)legs.count, legs.items);
    }
    free(legs.items);
    return 0;
}

static int finish(void *state, struct whylate_error *error)
{
    struct tables *tables = state;
    tables->records = wly_latrec_records_new();
    wly_latrec_infer_processes(tables->input);
    bool failed = wly_make_directories(tables->export.path, error) != 0 ||
                  write_records(tables, error) != 0 || write_rings(tables, error) != 0;
    for (unsigned number = 0; !failed && number < WLY_LATREC_COMPONENT_COUNT; number++) {
        failed = write_component(tables, number, error) != 0;
    }
    wly_progress_clear();
    if (failed) {
        return -1;
    }
    if (tables->late_records > 0) {
        wly_export_warn(&tables->export, "%s records are dated too far back to be put in order",
                        wly_count(tables->late_records).text);
    }
    if (tables->other_records > 0) {
        wly_export_warn(
            &tables->export,
            "%s records are not latrec's stamps and are left out; --format csv has them",
            wly_count(tables->other_records).text);
    }
    size_t count = tables->output_count;
    tables->output_count = 0;
    return wly_output_commit_all(tables->outputs, count, error);
}

static void free_tables(void *state)
{
    struct tables *tables = state;
    wly_latrec_records_free(tables->records);
    for (size_t i = 0; i < tables->output_count; i++) {
        wly_output_discard(tables->outputs[i]);
    }
    for (unsigned number = 0; number < WLY_LATREC_COMPONENT_COUNT; number++) {
        wly_latrec_component_free(tables->components[number]);
    }
    wly_latrec_close(tables->input);
    wly_names_free(&tables->ring_names);
    free(tables->rings.items);
}

const struct wly_exporter wly_exporter_latrec_csv = {
    .name = "latrec-csv",
    .description = "a directory with the tables of latrec's converter",
    .flags = "wall",
    .state_bytes = sizeof(struct tables),
    .calls = {.begin = begin, .finish = finish, .free = free_tables},
};
