/* A simulation as a directory in Chronon's formats. Of a running one, the logs grow as it goes. */
#include <dirent.h>
#include <inttypes.h>
#include <libgen.h>

#include "base/error.h"
#include "export/chronon/directory.h"
#include "format/clock.h"
#include "import/chronon/manifest.h"

#define WRITE_BYTES (1U << 16)

static struct wly_output *open_file(const struct wly_chronon_directory *directory, const char *name,
                                    bool grows, struct whylate_error *error)
{
    char *path = wly_format_text("%s/%s", directory->export.path, name);
    struct wly_output *output =
        grows ? wly_output_open_growing(path, error) : wly_output_open(path, error);
    free(path);
    return output;
}

static bool has_entries(const char *path)
{
    DIR *listing = opendir(path);
    bool found = false;
    for (struct dirent *entry; listing && !found && (entry = readdir(listing));) {
        found = strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
    }
    if (listing) {
        closedir(listing);
    }
    return found;
}

static int begin(void *state, struct whylate_reader *reader, struct whylate_error *error)
{
    struct wly_chronon_directory *directory = state;
    const char *path = directory->export.path;
    wly_chronon_rows_init(&directory->rows, &directory->export, reader);
    directory->is_live = whylate_reader_is_live(reader);
    directory->begun_at_ns = wly_now_ns();
    if (has_entries(path) || strcmp(path, "-") == 0) {
        return wly_fail(error, "%s: two runs would be mixed; name a new or empty directory", path);
    }
    if (wly_make_directories(path, error) < 0) {
        return -1;
    }
    if (wly_export_setting(&directory->export, "timeline")) {
        directory->trace_output =
            open_file(directory, "timeline.pftrace", directory->is_live, error);
        if (!directory->trace_output) {
            return -1;
        }
        wly_scene_init(&directory->scene, reader, directory->trace_output, true,
                       WLY_TRACE_CHECKPOINT_EVENTS);
        directory->scene.flows_follow_ids = true;
    }
    return 0;
}

/* The property `run_id`, or else the input's name. */
static void name_run(struct wly_chronon_directory *directory)
{
    if (!directory->run_id) {
        const char *given = whylate_reader_property(directory->rows.reader, "run_id");
        char *path = wly_copy_text(whylate_reader_path(directory->rows.reader));
        directory->run_id = wly_copy_text(given ? given : basename(path));
        free(path);
    }
}

static int add_log(struct wly_chronon_directory *directory, const struct whylate_exact_clock *clock,
                   struct whylate_error *error)
{
    const char *input = whylate_reader_path(directory->rows.reader);
    if (strchr(clock->name, '/')) {
        return wly_fail(error, "%s: the domain %s cannot name a file; rename it without the slash",
                        input, clock->name);
    }
    if (directory->logs.count == WLY_CHRONON_MAX_DOMAINS) {
        return wly_fail(error, "%s: it has over %d domains; try --format chronon-merged", input,
                        WLY_CHRONON_MAX_DOMAINS);
    }
    char *name = wly_format_text("text-domain-%s.log", clock->name);
    struct wly_output *output = open_file(directory, name, directory->is_live, error);
    free(name);
    if (!output) {
        return -1;
    }
    struct wly_chronon_log *log = WLY_APPEND(&directory->logs);
    *log = (struct wly_chronon_log){.clock = clock, .output = output};
    name_run(directory);
    char *header = wly_format_text("# run=%s domain=%" PRIu32 " " WLY_CHRONON_MANIFEST
                                   "; rows are in time order",
                                   directory->run_id, clock->id);
    wly_chronon_add_name(&log->pending, header);
    wly_bytes_add_text(&log->pending, "\n# local_cycle\tunit_id\tevent\tphase\ttransaction_id\t"
                                      "fifo_id\tvalue\tordinal\n");
    free(header);
    return 0;
}

static int add_unit(struct wly_chronon_directory *directory, uint32_t stream,
                    struct whylate_error *error)
{
    const struct whylate_reader *reader = directory->rows.reader;
    const struct whylate_exact_clock *clock = whylate_reader_stream(reader, stream)->clock;
    uint32_t log = 0;
    for (; log < directory->logs.count && directory->logs.items[log].clock != clock; log++) {
        const struct whylate_exact_clock *other = directory->logs.items[log].clock;
        if (other->id == clock->id || strcmp(other->name, clock->name) == 0) {
            return wly_fail(error,
                            "%s: the domains %s and %s share an id or a name; export one "
                            "run at a time, and give each domain its own",
                            whylate_reader_path(reader), other->name, clock->name);
        }
    }
    if (log == directory->logs.count && add_log(directory, clock, error) < 0) {
        return -1;
    }
    *WLY_APPEND(&directory->unit_streams) = stream;
    *WLY_AT(&directory->places, stream) =
        (struct wly_chronon_place){(uint32_t)directory->unit_streams.count, log};
    return 0;
}

static int write_log(struct wly_chronon_log *log, struct whylate_error *error)
{
    fwrite(log->pending.items, 1, log->pending.count, wly_output_file(log->output));
    fflush(wly_output_file(log->output));
    log->pending.count = 0;
    return wly_output_check(log->output, error);
}

static int add_row(struct wly_chronon_directory *directory, const struct whylate_record *record,
                   struct whylate_error *error)
{
    const struct wly_chronon_event *event = wly_chronon_event_of(&directory->rows, record);
    if (!event) {
        bool is_gap = record->event == WHYLATE_EVENT_LOSS &&
                      whylate_reader_stream(directory->rows.reader, record->stream)->clock;
        directory->lost += is_gap ? record->values[WHYLATE_LOSS_COUNT] : 0;
        return 0;
    }
    if (!WLY_AT(&directory->places, record->stream)->unit_id &&
        add_unit(directory, record->stream, error) < 0) {
        return -1;
    }
    const struct wly_chronon_place *place = &directory->places.items[record->stream];
    struct wly_chronon_log *log = &directory->logs.items[place->log];
    char *at = wly_put_u64(wly_bytes_room(&log->pending, 2 * WLY_NUMBER_BYTES), record->ticks);
    *at++ = '\t';
    at = wly_put_u64(at, place->unit_id);
    *at++ = '\t';
    wly_bytes_end_at(&log->pending, at);
    wly_chronon_end_row(&log->pending, event, record);
    return log->pending.count >= WRITE_BYTES ? write_log(log, error) : 0;
}

static int write_pending(struct wly_chronon_directory *directory, struct whylate_error *error)
{
    for (size_t i = 0; i < directory->logs.count; i++) {
        if (write_log(&directory->logs.items[i], error) < 0) {
            return -1;
        }
    }
    if (directory->trace_output) {
        wly_trace_flush(&directory->scene.trace);
    }
    return 0;
}

/* Keeps the directory of a running simulation readable, should the run never end. */
static int publish(struct wly_chronon_directory *directory, struct whylate_error *error)
{
    size_t known = directory->unit_streams.count + directory->rows.names.texts.count;
    bool is_due = wly_export_flush_is_due(&directory->export);
    if (!directory->rows.count || (!is_due && directory->published)) {
        return 0;
    }
    if (write_pending(directory, error) < 0) {
        return -1;
    }
    if (known == directory->published) {
        return 0;
    }
    if (!directory->published) {
        directory->first_output_ns = wly_now_ns() - directory->begun_at_ns;
    }
    directory->published = known;
    struct wly_output *manifest = open_file(directory, WLY_CHRONON_MANIFEST, false, error);
    if (!manifest) {
        return -1;
    }
    wly_chronon_write_manifest(directory, wly_output_file(manifest));
    return wly_output_commit(manifest, error);
}

static int take_batch(void *state, const struct whylate_batch *batch, struct whylate_error *error)
{
    struct wly_chronon_directory *directory = state;
    for (size_t i = 0; i < batch->count; i++) {
        if (add_row(directory, &batch->records[i], error) < 0) {
            return -1;
        }
    }
    if (directory->trace_output &&
        (wly_scene_add_records(&directory->scene, batch->records, batch->count, error) < 0 ||
         wly_output_check(directory->trace_output, error) < 0)) {
        return -1;
    }
    return directory->is_live ? publish(directory, error) : 0;
}

static int compare_roles(const void *a, const void *b, void *reader)
{
    return strcmp(whylate_reader_stream(reader, *(const uint32_t *)a)->role,
                  whylate_reader_stream(reader, *(const uint32_t *)b)->role);
}

/* Units that recorded nothing are listed too, by name. */
static int add_quiet_units(struct wly_chronon_directory *directory, struct whylate_error *error)
{
    const struct whylate_reader *reader = directory->rows.reader;
    uint32_t *quiet = wly_allocate(whylate_reader_stream_count(reader), sizeof *quiet);
    size_t count = 0;
    for (uint32_t i = 0; i < whylate_reader_stream_count(reader); i++) {
        if (whylate_reader_stream(reader, i)->clock && !WLY_AT(&directory->places, i)->unit_id) {
            quiet[count++] = i;
        }
    }
    qsort_r(quiet, count, sizeof *quiet, compare_roles, (void *)reader);
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        result = add_unit(directory, quiet[i], error);
    }
    free(quiet);
    return result;
}

static int commit(struct wly_chronon_directory *directory, struct wly_output *manifest,
                  struct wly_output *stats, struct whylate_error *error)
{
    WLY_ARRAY(struct wly_output *) outputs = {0};
    for (size_t i = 0; i < directory->logs.count; i++) {
        *WLY_APPEND(&outputs) = directory->logs.items[i].output;
        directory->logs.items[i].output = NULL;
    }
    if (directory->trace_output) {
        *WLY_APPEND(&outputs) = directory->trace_output;
        directory->trace_output = NULL;
    }
    *WLY_APPEND(&outputs) = manifest;
    *WLY_APPEND(&outputs) = stats;
    int result = wly_output_commit_all(outputs.items, outputs.count, error);
    free(outputs.items);
    return result;
}

static int finish(void *state, struct whylate_error *error)
{
    struct wly_chronon_directory *directory = state;
    if (wly_chronon_rows_finish(&directory->rows, error) < 0 ||
        add_quiet_units(directory, error) < 0 || write_pending(directory, error) < 0) {
        return -1;
    }
    struct wly_output *manifest = open_file(directory, WLY_CHRONON_MANIFEST, false, error);
    struct wly_output *stats =
        manifest ? open_file(directory, "clock-stats.json", false, error) : NULL;
    if (!stats) {
        wly_output_discard(manifest);
        return -1;
    }
    if (!directory->rows.count) {
        wly_export_warn(&directory->export, "the input has no records; was recording on?");
    }
    name_run(directory);
    wly_chronon_write_manifest(directory, wly_output_file(manifest));
    wly_chronon_write_stats(directory, wly_output_file(stats));
    return commit(directory, manifest, stats, error);
}

static void release(void *state)
{
    struct wly_chronon_directory *directory = state;
    for (size_t i = 0; i < directory->logs.count; i++) {
        wly_output_discard(directory->logs.items[i].output);
        free(directory->logs.items[i].pending.items);
    }
    wly_scene_free(&directory->scene);
    wly_output_discard(directory->trace_output);
    wly_chronon_rows_free(&directory->rows);
    free(directory->logs.items);
    free(directory->places.items);
    free(directory->unit_streams.items);
    free(directory->run_id);
}

const struct wly_exporter wly_exporter_chronon = {
    .name = "chronon",
    .flags = "timeline",
    .state_bytes = sizeof(struct wly_chronon_directory),
    .calls = {.begin = begin, .batch = take_batch, .finish = finish, .free = release},
};
