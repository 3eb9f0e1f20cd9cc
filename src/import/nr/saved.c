/* Finding the files of a saved slot trace, and reading its meta file. */
#include "import/nr/saved.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "import/nr/meta.h"
#include "import/parquet/parquet.h"

enum {
    HEAD_BYTES = 65536,
    USUAL_INTERRUPTION_NS = 40000000
};

static bool line_has_word(const char *line, size_t length, const char *word)
{
    for (size_t at = 0; at < length;) {
        size_t end = at;
        while (end < length && (isalnum((unsigned char)line[end]) || line[end] == '_')) {
            end++;
        }
        if (end - at == strlen(word) && strncasecmp(line + at, word, end - at) == 0) {
            return true;
        }
        at = end + 1;
    }
    return false;
}

/* A table is known by these, and by one column that only it has. */
static const char *const shared_columns[] = {"episode", "g", "t_ms", "env", "robot", "dir"};
static const char *const own_columns[] = {
    [WLY_NR_EVENTS] = "fidx", [WLY_NR_SAMPLES] = "sinr_wb_db"};

static enum wly_nr_part part_of_text(const char *head)
{
    if (head[strspn(head, " \t\n")] == '{') {
        bool is_meta = strstr(head, "\"slots_per_step\"") && strstr(head, "\"slot_ms\"");
        return is_meta ? WLY_NR_META : WLY_NR_NO_PART;
    }
    for (const char *line = head; *line; line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        bool is_header = true;
        for (size_t i = 0; is_header && i < WLY_COUNT_OF(shared_columns); i++) {
            is_header = line_has_word(line, length, shared_columns[i]);
        }
        for (int part = WLY_NR_EVENTS; is_header && part <= WLY_NR_SAMPLES; part++) {
            if (line_has_word(line, length, own_columns[part])) {
                return part;
            }
        }
        line += length;
    }
    return WLY_NR_NO_PART;
}

static enum wly_nr_part part_of_parquet(const char *path)
{
    struct wly_parquet *parquet = wly_parquet_open(path, NULL);
    bool is_ours = parquet != NULL;
    for (size_t i = 0; is_ours && i < WLY_COUNT_OF(shared_columns); i++) {
        is_ours = wly_parquet_has_column(parquet, shared_columns[i]);
    }
    enum wly_nr_part found = WLY_NR_NO_PART;
    for (int part = WLY_NR_EVENTS; is_ours && part <= WLY_NR_SAMPLES; part++) {
        found = wly_parquet_has_column(parquet, own_columns[part]) ? (enum wly_nr_part)part : found;
    }
    wly_parquet_close(parquet);
    return found;
}

static size_t without_suffix(const char *path, size_t length, const char *suffix)
{
    size_t count = strlen(suffix);
    bool has = length >= count && strncasecmp(path + length - count, suffix, count) == 0;
    return has ? length - count : length;
}

/* The length of what the names of the trace's files share. */
static size_t stem_length(const char *path, enum wly_nr_part part)
{
    size_t length = without_suffix(path, without_suffix(path, strlen(path), ".gz"), ".zst");
    const char *dot = memrchr(path, '.', length);
    if (dot && !strchr(dot, '/')) {
        length = dot - path;
    }
    return part == WLY_NR_EVENTS
               ? length
               : without_suffix(path, length, part == WLY_NR_META ? ".meta" : ".samples");
}

/* The file of another part, preferably in the form of the one at `path`. NULL if there is none. */
static char *find_beside(const char *path, enum wly_nr_part given, enum wly_nr_part wanted)
{
    if (given == wanted) {
        return wly_copy_text(path);
    }
    static const char *const middles[] = {
        [WLY_NR_EVENTS] = "", [WLY_NR_SAMPLES] = ".samples", [WLY_NR_META] = ".meta"};
    const char *own_ending =
        given == WLY_NR_META ? ".csv" : path + stem_length(path, WLY_NR_EVENTS);
    const char *const endings[] = {own_ending, ".csv", ".parquet", ".csv.gz", ".csv.zst"};
    for (size_t i = 0; i < WLY_COUNT_OF(endings); i++) {
        char *other =
            wly_format_text("%.*s%s%s", (int)stem_length(path, given), path, middles[wanted],
                            wanted == WLY_NR_META ? ".json" : endings[i]);
        if (strcmp(other, path) != 0 && access(other, F_OK) == 0) {
            return other;
        }
        free(other);
    }
    return NULL;
}

enum wly_nr_part wly_nr_part_of(const struct wly_glimpse *glimpse)
{
    if (strncmp(glimpse->head, "PAR1", 4) != 0) {
        return part_of_text(glimpse->head);
    }
    enum wly_nr_part part = part_of_parquet(glimpse->path);
    /* A damaged table beside a meta file deserves a better answer than "unknown format". */
    char *meta =
        part == WLY_NR_NO_PART ? find_beside(glimpse->path, WLY_NR_EVENTS, WLY_NR_META) : NULL;
    free(meta);
    return meta ? WLY_NR_EVENTS : part;
}

/* The member times `scale`, or -1 if it is absent or out of range. */
static int64_t scaled(const struct wly_nr_meta *meta, const char *key, double scale, int64_t most)
{
    double number;
    bool valid = wly_nr_read_real(wly_nr_meta_text(meta, key), &number) && number >= 0 &&
                 number * scale <= (double)most;
    return valid ? llround(number * scale) : -1;
}

/* What the meta file says, or else what the rows suggest. */
struct description {
    int64_t processes, cells;
    int64_t refused; /* -1 if unknown */
    bool dl, um, has_reports;
    const char *truncated;
};

static int read_meta(struct wly_nr_saved *saved, struct description *about, const char *path,
                     struct whylate_error *error)
{
    struct wly_nr_meta *meta = &(struct wly_nr_meta){0};
    if (wly_nr_meta_read(meta, saved, path, error) < 0) {
        wly_nr_meta_free(meta);
        return -1;
    }
    saved->slot_ns = scaled(meta, "slot_ms", 1e6, 1000000000);
    saved->slots_per_step = scaled(meta, "slots_per_step", 1, 1000000);
    saved->offset_ns = scaled(meta, "proc_offset_ms", 1e6, INT64_C(100000000000));
    int64_t interruption_ns = scaled(meta, "ho_interruption_ms", 1e6, INT64_C(100000000000000));
    saved->interruption_ns = interruption_ns >= 0 ? interruption_ns : USUAL_INTERRUPTION_NS;
    about->processes = WLY_MAX(about->processes, scaled(meta, "n_harq", 1, 1024));
    about->cells = WLY_MAX(about->cells, scaled(meta, "n_cells", 1, 1024));
    about->dl |= strcmp(wly_nr_meta_text(meta, "dl"), "true") == 0;
    const char *mode = wly_nr_meta_text(meta, "harq_fail");
    about->um |= strcmp(mode, "drop") == 0;
    const char *grants = wly_nr_meta_text(meta, "ul_grant_model");
    about->has_reports |= strcmp(grants, "bsr") == 0;
    about->refused = scaled(meta, "refused", 1, INT64_C(1) << 53);
    if (*wly_nr_meta_text(meta, "truncated")) {
        about->truncated =
            strcmp(wly_nr_meta_text(meta, "truncated"), "true") == 0 ? "true" : "false";
    }
    wly_nr_meta_free(meta);
    if (saved->slot_ns <= 0 || saved->slots_per_step <= 0) {
        return wly_fail(
            error,
            "%s: slot_ms or slots_per_step is missing or impossible; correct or remove the file",
            path);
    }
    return 0;
}

/* The shortest step that fits every row's slot and step. */
static void infer_grid(struct wly_nr_saved *saved, int64_t step, int64_t slot, double t_ms)
{
    if (slot > 0 && step >= 0 && t_ms / (double)slot <= 1000) {
        saved->slot_ns = WLY_MAX(1, llround(t_ms * 1e6 / (double)slot));
        saved->slots_per_step =
            WLY_MAX(saved->slots_per_step, WLY_MIN(slot / (step + 1) + 1, 1000000));
    }
}

static struct description survey(struct wly_nr_saved *saved)
{
    struct description about = {.processes = 1, .cells = 1, .refused = -1, .truncated = "unknown"};
    saved->slot_ns = 500000;
    saved->slots_per_step = 1;
    saved->offset_ns = -1;
    saved->interruption_ns = USUAL_INTERRUPTION_NS;
    for (size_t i = 0; i < saved->events.count; i++) {
        const struct whylate_nr_event *row = &saved->events.items[i];
        infer_grid(saved, row->step, row->g, row->t_ms);
        about.processes = WLY_MAX(about.processes, WLY_MIN(row->pid + 1, 1024));
        about.dl |= row->dir == WHYLATE_NR_DL;
        about.um |= row->event == WHYLATE_NR_EVENT_HARQ_DROP;
        about.has_reports |= row->event == WHYLATE_NR_EVENT_TB_NEW && row->lo == row->hi;
    }
    for (size_t i = 0; i < saved->samples.count; i++) {
        const struct whylate_nr_sample *row = &saved->samples.items[i];
        infer_grid(saved, row->step, row->g, row->t_ms);
        about.cells = WLY_MAX(about.cells, WLY_MIN(row->cell + 1, 1024));
    }
    return about;
}

static int describe(struct wly_nr_saved *saved, struct wly_source *source, const char *meta_path,
                    struct whylate_error *error)
{
    struct description about = survey(saved);
    if (!meta_path) {
        wly_source_warn(
            source,
            "no .meta.json lies beside it, so the lengths of a slot and a step were inferred");
    } else if (read_meta(saved, &about, meta_path, error) < 0) {
        return -1;
    }
    if (strcmp(about.truncated, "true") == 0) {
        wly_source_omit(source, NR_TRUNCATION_WARNING);
    }
    if (about.refused > 0) {
        char *omission = wly_format_text(
            "the queues of traced UEs refused frames, %" PRId64
            " in all, which are not in the tables; raise frame_buffer to see their delays",
            about.refused);
        wly_source_omit(source, omission);
        free(omission);
    }
    if (about.refused >= 0) {
        wly_source_set(source, NR_PROPERTY_REFUSED, "%" PRId64, about.refused);
    }
    if (about.has_reports) {
        wly_source_warn(source,
                        "tables have no rows for buffer reports, so waits for them count as "
                        "`transmit` or `access`; a capture of the run tells them apart");
    }
    wly_source_set(source, NR_PROPERTY_GRANT_MODEL, "%s", about.has_reports ? "bsr" : "lumped");
    wly_source_set(source, NR_PROPERTY_SLOT, "%" PRId64, saved->slot_ns);
    wly_source_set(source, NR_PROPERTY_STEP, "%" PRId64, saved->slots_per_step);
    wly_source_set(source, NR_PROPERTY_INTERRUPTION, "%" PRId64, saved->interruption_ns);
    saved->n_harq = about.processes;
    wly_source_set(source, NR_PROPERTY_HARQ, "%" PRId64, about.processes);
    wly_source_set(source, NR_PROPERTY_CELLS, "%" PRId64, about.cells);
    wly_source_set(source, NR_PROPERTY_DL, "%s", about.dl ? "true" : "false");
    wly_source_set(source, NR_PROPERTY_HARQ_FAIL, "%s", about.um ? "drop" : "rlc_am");
    wly_source_set(source, NR_PROPERTY_TRUNCATED, "%s", about.truncated);
    return 0;
}

/* Causes are worked out from the blocks, so with those filtered away they would be wrong. */
static void warn_of_missing_blocks(const struct wly_nr_saved *saved, struct wly_source *source)
{
    size_t counts[WHYLATE_NR_EVENT_KINDS] = {0};
    for (size_t i = 0; i < saved->events.count; i++) {
        counts[saved->events.items[i].event]++;
    }
    size_t blocks = counts[WHYLATE_NR_EVENT_TB_NEW] + counts[WHYLATE_NR_EVENT_TB_RETX];
    size_t results = counts[WHYLATE_NR_EVENT_ACK] + counts[WHYLATE_NR_EVENT_NACK];
    if (blocks < results || blocks < counts[WHYLATE_NR_EVENT_GRANT] ||
        (blocks == 0 && counts[WHYLATE_NR_EVENT_DELIVERED] > 0)) {
        wly_source_warn(source, "rows of tb_new or tb_retx are missing, so the causes of delays "
                                "cannot be trusted; save the whole table");
    }
}

static int read_tables(struct wly_nr_saved *saved, struct wly_source *source, char *const *paths,
                       struct whylate_error *error)
{
    if (!paths[WLY_NR_EVENTS]) {
        return wly_fail(error,
                        "%s: its events table does not lie beside it; give that file instead",
                        wly_source_path(source));
    }
    void *rows;
    int status = wly_nr_read_rows(source, paths[WLY_NR_EVENTS], &wly_nr_event_columns, &rows,
                                  &saved->events.count, error);
    saved->events.items = rows;
    if (status == 0 && paths[WLY_NR_SAMPLES]) {
        status = wly_nr_read_rows(source, paths[WLY_NR_SAMPLES], &wly_nr_sample_columns, &rows,
                                  &saved->samples.count, error);
        saved->samples.items = rows;
    } else if (status == 0) {
        wly_source_warn(
            source,
            "no .samples table lies beside it, so SINRs and waits for RACH or DRX are missing");
    }
    return status;
}

int wly_nr_saved_load(struct wly_nr_saved *saved, struct wly_source *source,
                      struct whylate_error *error)
{
    const char *path = wly_source_path(source);
    char *head = wly_allocate(HEAD_BYTES + 1, 1);
    struct wly_glimpse glimpse = {.path = path, .head = head};
    wly_text_head(path, head, HEAD_BYTES + 1, &glimpse.head_bytes);
    enum wly_nr_part given = WLY_MAX(wly_nr_part_of(&glimpse), WLY_NR_EVENTS);
    free(head);

    char *paths[WLY_NR_META + 1];
    for (int part = WLY_NR_EVENTS; part <= WLY_NR_META; part++) {
        paths[part] = find_beside(path, given, part);
    }
    int status = read_tables(saved, source, paths, error);
    if (status == 0) {
        warn_of_missing_blocks(saved, source);
        status = describe(saved, source, paths[WLY_NR_META], error);
    }
    for (int part = WLY_NR_EVENTS; part <= WLY_NR_META; part++) {
        free(paths[part]);
    }
    return status;
}

void wly_nr_saved_free(struct wly_nr_saved *saved)
{
    free(saved->events.items);
    free(saved->samples.items);
    free(saved->pairs.items);
}
