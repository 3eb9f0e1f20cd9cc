/* Chronon's log directories: a manifest, and a text log for each clock domain.
 *
 * Only each unit's rows are in order. A first pass measures how far a log's rows lag, so that the
 * second can merge the logs in flat memory.
 */
#include <inttypes.h>
#include <unistd.h>

#include "base/error.h"
#include "import/chronon/events.h"
#include "import/chronon/manifest.h"
#include "import/lines.h"

#define ROWS_PER_READ 1024

struct log {
    char *name;
    struct wly_lines lines;
    uint64_t lag_cycles, latest_cycle;
    uint64_t frontier_ns; /* no later row is before this; UINT64_MAX at its end */
};

struct unit_state {
    uint64_t next_ordinal, cycle, time_ns;
};

struct chronon {
    struct wly_source *source;
    struct wly_chronon_manifest manifest;
    struct wly_chronon_events events;
    struct log *logs; /* one for each domain */
    struct unit_state *units;
    uint64_t rows, lost;
};

static bool cut_number(char **rest, uint64_t *value)
{
    const char *end = wly_read_digits(wly_cut_word(rest), value);
    return end && !*end;
}

static bool parse_row(char *rest, struct wly_chronon_row *row)
{
    if (!cut_number(&rest, &row->cycle) || !cut_number(&rest, &row->unit)) {
        return false;
    }
    /* A model's own event names may hold spaces. */
    char *tab = strchr(rest, '\t');
    if (!tab || tab == rest) {
        return false;
    }
    row->event = rest;
    *tab = '\0';
    rest = tab + 1;
    return cut_number(&rest, &row->phase) && cut_number(&rest, &row->transaction) &&
           cut_number(&rest, &row->fifo) && cut_number(&rest, &row->value) &&
           cut_number(&rest, &row->ordinal) && !*rest && row->phase <= 1;
}

/* Returns what is wrong with the row, or NULL. */
static const char *read_row(struct chronon *chronon, uint32_t domain, char *line)
{
    struct wly_chronon_row row;
    if (!parse_row(line, &row)) {
        return "it is not the eight columns of a row, between tabs";
    }
    uint64_t found = wly_map_get(&chronon->manifest.unit_by_id, row.unit, 0);
    if (!found || chronon->manifest.units.items[found - 1].domain != domain) {
        return "the manifest has no such unit in this domain";
    }
    struct unit_state *unit = &chronon->units[found - 1];
    struct whylate_record record = {
        .time_ns = wly_edge_ns(&chronon->manifest.domains.items[domain].scale, row.cycle),
        .ticks = row.cycle,
        .stream = chronon->manifest.units.items[found - 1].stream,
    };
    if (record.time_ns > INT64_MAX || row.cycle > INT64_MAX || row.ordinal > INT64_MAX) {
        return "its cycle or ordinal is too large";
    }
    if (row.ordinal < unit->next_ordinal || row.cycle < unit->cycle) {
        return "its cycle or ordinal is before that of its unit's last row";
    }
    if (row.ordinal > unit->next_ordinal) {
        wly_source_lose(chronon->source, record.stream, row.ordinal - unit->next_ordinal,
                        unit->time_ns, record.time_ns);
        chronon->lost += row.ordinal - unit->next_ordinal;
    }
    *unit = (struct unit_state){row.ordinal + 1, row.cycle, record.time_ns};
    chronon->logs[domain].latest_cycle = WLY_MAX(chronon->logs[domain].latest_cycle, row.cycle);
    chronon->rows++;
    wly_chronon_push_row(&chronon->events, &row, record);
    return NULL;
}

static int read_log(struct chronon *chronon, uint32_t domain, struct whylate_error *error)
{
    struct log *log = &chronon->logs[domain];
    for (int i = 0; i < ROWS_PER_READ; i++) {
        char *line;
        int status = wly_lines_next(&log->lines, &line, error);
        if (status <= 0) {
            log->frontier_ns = UINT64_MAX;
            return status;
        }
        const char *problem = *line == '#' ? NULL : read_row(chronon, domain, line);
        if (problem) {
            wly_lines_damaged(&log->lines, problem);
        }
    }
    if (log->latest_cycle > log->lag_cycles) {
        log->frontier_ns = wly_edge_ns(&chronon->manifest.domains.items[domain].scale,
                                       log->latest_cycle - log->lag_cycles);
    }
    wly_lines_show_progress(&log->lines);
    return 0;
}

/* Rows that were dropped or cut off after a unit's last one leave no gap in its ordinals. */
static void check_totals(const struct chronon *chronon)
{
    uint64_t kept = 0;
    uint64_t dropped = 0;
    if (!wly_chronon_read_stats(chronon->source, &kept, &dropped)) {
        wly_source_warn(chronon->source, "clock-stats.json is missing or damaged, so the run may "
                                         "not have ended, and the logs may lack their last rows");
    } else if (kept + dropped > chronon->rows + chronon->lost) {
        wly_source_warn(chronon->source,
                        "clock-stats.json counts %" PRIu64 " events that are missing from the ends "
                        "of the logs",
                        kept + dropped - chronon->rows - chronon->lost);
        for (size_t i = 0; i < chronon->manifest.units.count; i++) {
            uint32_t stream = chronon->manifest.units.items[i].stream;
            wly_source_stream_info(chronon->source, stream)->loss_unknown = true;
        }
    }
}

static void finish(const struct chronon *chronon)
{
    uint64_t lines = 0;
    uint64_t damaged = 0;
    for (size_t i = 0; i < chronon->manifest.domains.count; i++) {
        lines += chronon->logs[i].lines.count;
        damaged += chronon->logs[i].lines.damaged;
    }
    wly_source_set_count(chronon->source, "lines_read", lines);
    wly_source_set_count(chronon->source, "lines_skipped", damaged);
    check_totals(chronon);
}

static uint32_t hindmost_log(const struct chronon *chronon, uint64_t *frontier_ns)
{
    uint32_t hindmost = 0;
    *frontier_ns = UINT64_MAX;
    for (uint32_t i = 0; i < chronon->manifest.domains.count; i++) {
        if (chronon->logs[i].frontier_ns < *frontier_ns) {
            *frontier_ns = chronon->logs[i].frontier_ns;
            hindmost = i;
        }
    }
    return hindmost;
}

static int read_chronon(void *state, struct whylate_error *error)
{
    struct chronon *chronon = state;
    uint64_t frontier_ns;
    uint32_t domain = hindmost_log(chronon, &frontier_ns);
    if (frontier_ns == UINT64_MAX) {
        finish(chronon);
        return 0;
    }
    wly_source_promise(chronon->source, frontier_ns);
    return read_log(chronon, domain, error) < 0 ? -1 : 1;
}

static int rewind_chronon(void *state, struct whylate_error *error)
{
    struct chronon *chronon = state;
    wly_chronon_events_clear(&chronon->events);
    memset(chronon->units, 0, chronon->manifest.units.count * sizeof *chronon->units);
    chronon->rows = chronon->lost = 0;
    for (size_t i = 0; i < chronon->manifest.domains.count; i++) {
        struct log *log = &chronon->logs[i];
        log->latest_cycle = log->frontier_ns = 0;
        if (wly_lines_open(&log->lines, chronon->source, log->name, error) < 0) {
            return -1;
        }
    }
    return 0;
}

static void survey_row(struct chronon *chronon, struct log *log, const struct wly_chronon_row *row)
{
    uint64_t found = wly_map_get(&chronon->manifest.unit_by_id, row->unit, 0);
    if (found) {
        /* A gap is a record too, at the time of the unit's row before it. */
        struct unit_state *unit = &chronon->units[found - 1];
        uint64_t earliest =
            row->ordinal > unit->next_ordinal ? WLY_MIN(unit->cycle, row->cycle) : row->cycle;
        *unit = (struct unit_state){.next_ordinal = row->ordinal + 1, .cycle = row->cycle};
        log->latest_cycle = WLY_MAX(log->latest_cycle, row->cycle);
        log->lag_cycles = WLY_MAX(log->lag_cycles, log->latest_cycle - earliest);
    }
}

static int survey_logs(struct chronon *chronon, struct whylate_error *error)
{
    uint64_t last_fifo = UINT64_MAX;
    int status = 0;
    for (size_t i = 0; status == 0 && i < chronon->manifest.domains.count; i++) {
        char *line;
        while ((status = wly_lines_next(&chronon->logs[i].lines, &line, error)) > 0) {
            struct wly_chronon_row row;
            if (!parse_row(line, &row)) {
                continue;
            }
            survey_row(chronon, &chronon->logs[i], &row);
            if (strncmp(row.event, "fifo.", strlen("fifo.")) == 0) {
                chronon->events.has_several_fifos |=
                    last_fifo != UINT64_MAX && row.fifo != last_fifo;
                last_fifo = row.fifo;
            }
        }
    }
    return status;
}

static bool exists(const char *directory, const char *name)
{
    char *path = wly_format_text("%s/%s", directory, name);
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

static int find_log(struct chronon *chronon, size_t domain, struct whylate_error *error)
{
    static const char *const endings[] = {"", ".gz", ".zst", ".xz", ".bz2"};
    const char *directory = wly_source_path(chronon->source);
    const char *name = chronon->manifest.domains.items[domain].clock.name;
    struct log *log = &chronon->logs[domain];
    for (size_t i = 0; i < WLY_COUNT_OF(endings); i++) {
        free(log->name);
        log->name = wly_format_text("text-domain-%s.log%s", name, endings[i]);
        if (exists(directory, log->name)) {
            return 0;
        }
    }
    return wly_fail(error,
                    "%s: text-domain-%s.log is missing; copy the whole directory, or run Chronon "
                    "with text output on",
                    directory, name);
}

static int start(struct chronon *chronon, struct whylate_error *error)
{
    const char *path = wly_source_path(chronon->source);
    if (!exists(path, WLY_CHRONON_MANIFEST)) {
        return wly_fail(error,
                        "%s: this is one file of a Chronon run; give the directory that holds "
                        "its " WLY_CHRONON_MANIFEST " and logs",
                        path);
    }
    if (wly_chronon_manifest_read(&chronon->manifest, chronon->source, error) < 0) {
        return -1;
    }
    chronon->logs = wly_allocate(chronon->manifest.domains.count, sizeof *chronon->logs);
    chronon->units = wly_allocate(chronon->manifest.units.count, sizeof *chronon->units);
    for (size_t i = 0; i < chronon->manifest.domains.count; i++) {
        if (find_log(chronon, i, error) < 0) {
            return -1;
        }
    }
    if (rewind_chronon(chronon, error) < 0 || survey_logs(chronon, error) < 0) {
        return -1;
    }
    return rewind_chronon(chronon, error);
}

static void close_chronon(void *state)
{
    struct chronon *chronon = state;
    for (size_t i = 0; chronon->logs && i < chronon->manifest.domains.count; i++) {
        wly_lines_close(&chronon->logs[i].lines);
        free(chronon->logs[i].name);
    }
    wly_chronon_events_clear(&chronon->events);
    wly_chronon_manifest_free(&chronon->manifest);
    free(chronon->logs);
    free(chronon->units);
    free(chronon);
}

static void *open_chronon(struct wly_source *source, struct whylate_error *error)
{
    struct chronon *chronon = wly_allocate(1, sizeof *chronon);
    chronon->source = chronon->events.source = source;
    if (start(chronon, error) < 0) {
        close_chronon(chronon);
        return NULL;
    }
    return chronon;
}

/* A single file is recognised only to say that the directory is needed. */
static enum wly_match recognise_chronon(const struct wly_glimpse *glimpse)
{
    bool matches = glimpse->is_directory
                       ? exists(glimpse->path, WLY_CHRONON_MANIFEST)
                       : (*glimpse->head == '#' && strstr(glimpse->head, "local_cycle\tunit_id")) ||
                             (*glimpse->head == '{' && strstr(glimpse->head, "\"perfetto_unit\""));
    return matches ? WLY_CERTAIN : WLY_NO_MATCH;
}

const struct wly_format wly_format_chronon = {
    .name = "chronon",
    .description = "Chronon's directories of clock-domain logs",
    .recognise = recognise_chronon,
    .open = open_chronon,
    .read = read_chronon,
    .rewind = rewind_chronon,
    .close = close_chronon,
};
