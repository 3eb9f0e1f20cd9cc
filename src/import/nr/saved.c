/* Finding the files of a saved slot trace, and reading its meta file. */
#include "import/nr/saved.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "base/words.h"
#include "import/nr/meta.h"
#include "import/parquet/parquet.h"

enum {
    HEAD_BYTES = 65536,
    LEAST_SHARED_COLUMNS = 4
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

/* A table is known by most of these, and by a column that only it has. One whose headers were
 * reworded is still known, so that it is refused rather than read as a plain table of times. */
static const char *const shared_columns[] = {"episode", "g", "t_ms", "env", "robot", "dir"};
static const struct {
    const char *name;
    enum wly_nr_part part;
} own_columns[] = {{"fidx", WLY_NR_EVENTS},
                   {"tbs", WLY_NR_EVENTS},
                   {"sinr_wb_db", WLY_NR_SAMPLES},
                   {"queue_bytes", WLY_NR_SAMPLES},
                   {"capped_by", WLY_NR_CAUSES}};

static bool cell_is(const char *cell, size_t width, const char *word)
{
    const size_t quotes = 2;
    return width <= strlen(word) + quotes && line_has_word(cell, width, word);
}

/* Whether the line is as wide as a row of events, and has a direction and then an event's name. */
static bool is_event_row(const char *line, size_t length)
{
    size_t cells = 0;
    bool follows_direction = false;
    bool has_both = false;
    for (size_t at = 0; at <= length; cells++) {
        size_t width = strcspn(line + at, ",;\t\n");
        for (int kind = 0; follows_direction && kind < WHYLATE_NR_EVENT_KINDS; kind++) {
            has_both |= cell_is(line + at, width, wly_nr_records[kind].name);
        }
        follows_direction = cell_is(line + at, width, "ul") || cell_is(line + at, width, "dl");
        at += width + 1;
    }
    return has_both && cells >= wly_nr_event_columns.count;
}

static enum wly_nr_part part_of_header(const char *line, size_t length)
{
    size_t shared = 0;
    for (size_t i = 0; i < WLY_COUNT_OF(shared_columns); i++) {
        shared += line_has_word(line, length, shared_columns[i]);
    }
    for (size_t i = 0; shared >= LEAST_SHARED_COLUMNS && i < WLY_COUNT_OF(own_columns); i++) {
        if (line_has_word(line, length, own_columns[i].name)) {
            return own_columns[i].part;
        }
    }
    return WLY_NR_NO_PART;
}

static enum wly_nr_part part_of_text(const char *head)
{
    if (head[strspn(head, " \t\n")] == '{') {
        bool is_meta = strstr(head, "\"slots_per_step\"") && strstr(head, "\"slot_ms\"");
        return is_meta ? WLY_NR_META : WLY_NR_NO_PART;
    }
    enum wly_nr_part part = WLY_NR_NO_PART;
    for (const char *line = head; *line && part == WLY_NR_NO_PART; line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        part = is_event_row(line, length) ? WLY_NR_EVENTS : part_of_header(line, length);
        line += length;
    }
    return part;
}

static enum wly_nr_part part_of_parquet(const char *path)
{
    struct wly_parquet *parquet = wly_parquet_open(path, NULL);
    size_t shared = 0;
    for (size_t i = 0; parquet && i < WLY_COUNT_OF(shared_columns); i++) {
        shared += wly_parquet_has_column(parquet, shared_columns[i]);
    }
    enum wly_nr_part found = WLY_NR_NO_PART;
    for (size_t i = 0;
         shared >= LEAST_SHARED_COLUMNS && found == WLY_NR_NO_PART && i < WLY_COUNT_OF(own_columns);
         i++) {
        found = wly_parquet_has_column(parquet, own_columns[i].name) ? own_columns[i].part : found;
    }
    wly_parquet_close(parquet);
    return found;
}

static const char *const middles[] = {[WLY_NR_EVENTS] = "",
                                      [WLY_NR_SAMPLES] = ".samples",
                                      [WLY_NR_CAUSES] = ".causes",
                                      [WLY_NR_META] = ".meta"};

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
    return without_suffix(path, length, middles[part]);
}

static bool is_parquet(const char *path)
{
    return without_suffix(path, strlen(path), ".parquet") < strlen(path);
}

/* The file of another part, preferably in the form of the one at `path`. NULL if there is none.
 * Parquet beside CSV was saved at another time, and so may be of another run. */
static char *find_beside(const char *path, enum wly_nr_part given, enum wly_nr_part wanted)
{
    if (given == wanted) {
        return wly_copy_text(path);
    }
    const char *own_ending =
        given == WLY_NR_META ? ".csv" : path + stem_length(path, WLY_NR_EVENTS);
    const char *const endings[] = {own_ending, ".csv", ".parquet", ".csv.gz", ".csv.zst"};
    for (size_t i = 0; i < WLY_COUNT_OF(endings); i++) {
        char *other =
            wly_format_text("%.*s%s%s", (int)stem_length(path, given), path, middles[wanted],
                            wanted == WLY_NR_META ? ".json" : endings[i]);
        bool is_alike =
            given == WLY_NR_META || wanted == WLY_NR_META || is_parquet(other) == is_parquet(path);
        if (is_alike && strcmp(other, path) != 0 && access(other, F_OK) == 0) {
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

static const char *const grant_models[] = {"unknown", "lumped", "bsr"};

/* What the meta file says, or else what the rows suggest. */
struct description {
    int64_t processes, cells;
    int64_t refused, cause_rows; /* -1 if unknown */
    bool dl;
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
    saved->interruption_ns = scaled(meta, "ho_interruption_ms", 1e6, INT64_C(100000000000000));
    about->processes = WLY_MAX(about->processes, scaled(meta, "n_harq", 1, 1024));
    saved->knows_n_harq = scaled(meta, "n_harq", 1, 1024) > 0;
    saved->ul_rtt_slots = scaled(meta, "ul_harq_rtt_slots", 1, 1000000);
    saved->rlc_retx_slots = scaled(meta, "rlc_retx_slots", 1, 1000000);
    saved->is_proactive =
        wly_is_one_of(wly_nr_meta_text(meta, "proactive_grant"), "every_ul_slot per_period");
    about->cells = WLY_MAX(about->cells, scaled(meta, "n_cells", 1, 1024));
    about->dl |= strcmp(wly_nr_meta_text(meta, "dl"), "true") == 0;
    const char *mode = wly_nr_meta_text(meta, "harq_fail");
    saved->loses_blocks |= strcmp(mode, "drop") == 0;
    for (size_t i = WLY_NR_GRANTS_LUMPED; i < WLY_COUNT_OF(grant_models); i++) {
        if (strcmp(wly_nr_meta_text(meta, "ul_grant_model"), grant_models[i]) == 0) {
            saved->grants = (enum wly_nr_grants)i;
        }
    }
    about->cause_rows = scaled(meta, "cause_rows", 1, INT64_C(1) << 53);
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
    struct description about = {
        .processes = 1, .cells = 1, .refused = -1, .cause_rows = -1, .truncated = "unknown"};
    saved->slot_ns = 500000;
    saved->slots_per_step = 1;
    saved->offset_ns = saved->ul_rtt_slots = saved->rlc_retx_slots = -1;
    saved->interruption_ns = -1;
    for (size_t i = 0; i < saved->events.count; i++) {
        const struct whylate_nr_event *row = &saved->events.items[i];
        infer_grid(saved, row->step, row->g, row->t_ms);
        about.processes = WLY_MAX(about.processes, WLY_MIN(row->pid + 1, 1024));
        about.dl |= row->dir == WHYLATE_NR_DL;
        saved->loses_blocks |= row->event == WHYLATE_NR_EVENT_HARQ_DROP;
        if (row->event == WHYLATE_NR_EVENT_TB_NEW && row->lo == row->hi) {
            saved->grants = WLY_NR_GRANTS_BSR;
        }
    }
    for (size_t i = 0; i < saved->samples.count; i++) {
        const struct whylate_nr_sample *row = &saved->samples.items[i];
        infer_grid(saved, row->step, row->g, row->t_ms);
        about.cells = WLY_MAX(about.cells, WLY_MIN(row->cell + 1, 1024));
    }
    return about;
}

/* Causes are inferred from blocks and samples, so with those filtered away they would be wrong. */
static void warn_of_missing_rows(const struct wly_nr_saved *saved, struct wly_source *source,
                                 bool has_samples)
{
    if (!has_samples) {
        wly_source_warn(
            source, "no .samples table lies beside it, so SINRs%s are missing",
            saved->has_causes ? "" : " and waits for the scheduler, a buffer report, RACH or DRX");
    }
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

/* Only the table of causes says whose they were, and when. */
static void doubt_refusals(struct wly_source *source, int64_t count)
{
    char *finding = wly_format_text("%s frame%s refused by a full queue, and not in these tables",
                                    wly_count(count).text, wly_plural(count));
    wly_source_warn(source, "%s", finding);
    wly_source_doubt(source,
                     &(struct whylate_doubt){WLY_UNLISTED_DROPS, WHYLATE_SEVERITY_SERIOUS, count,
                                             finding, "Keep the .causes table beside them"});
    free(finding);
}

static int describe(struct wly_nr_saved *saved, struct wly_source *source, char *const *paths,
                    struct whylate_error *error)
{
    const char *meta_path = paths[WLY_NR_META];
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
    if (about.refused >= 0) {
        wly_source_set(source, NR_PROPERTY_REFUSED, "%" PRId64, about.refused);
    }
    if (about.cause_rows >= 0 &&
        wly_nr_read_causes(saved, source, paths[WLY_NR_CAUSES], about.cause_rows, error) < 0) {
        return -1;
    }
    if (about.refused > 0 && !saved->has_causes) {
        doubt_refusals(source, about.refused);
    }
    warn_of_missing_rows(saved, source, paths[WLY_NR_SAMPLES] != NULL);
    if (!saved->has_causes) {
        wly_source_set(source, NR_PROPERTY_INFERRED, "true");
    }
    wly_source_set(source, NR_PROPERTY_GRANT_MODEL, "%s", grant_models[saved->grants]);
    wly_source_set(source, NR_PROPERTY_SLOT, "%" PRId64, saved->slot_ns);
    wly_source_set(source, NR_PROPERTY_STEP, "%" PRId64, saved->slots_per_step);
    saved->n_harq = about.processes;
    wly_source_set(source, NR_PROPERTY_HARQ, "%" PRId64, about.processes);
    wly_source_set(source, NR_PROPERTY_CELLS, "%" PRId64, about.cells);
    wly_source_set(source, NR_PROPERTY_DL, "%s", about.dl ? "true" : "false");
    wly_source_set(source, NR_PROPERTY_HARQ_FAIL, "%s", saved->loses_blocks ? "drop" : "rlc_am");
    wly_source_set(source, NR_PROPERTY_TRUNCATED, "%s", about.truncated);
    return 0;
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
        paths[part] = given == WLY_NR_META && part != WLY_NR_EVENTS && part != WLY_NR_META &&
                              paths[WLY_NR_EVENTS]
                          ? find_beside(paths[WLY_NR_EVENTS], WLY_NR_EVENTS, part)
                          : find_beside(path, given, part);
    }
    int status = read_tables(saved, source, paths, error);
    if (status == 0) {
        status = describe(saved, source, paths, error);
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
    free(saved->causes.items);
    free(saved->pairs.items);
    wly_map_free(&saved->frame_rows);
}
