/* From a format's name and flags to a consumer. */
#include "export/exporter.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/output.h"
#include "format/clock.h"

#define FLUSH_INTERVAL_NS 200000000U

const struct wly_option wly_export_options[] = {
    {"output", "PATH", "the file or directory to write; - is standard output", 'o'},
    {"format", "FORMAT",
     "csv, jsonl, parquet, perfetto, chronon, chronon-merged or latrec-csv (default: by PATH)", 0},
    {"follow", NULL, "keep reading a capture while its programs run", 'f'},
    {"table", "TABLE", "records (the default), journeys or hops", 0},
    {"since", "TIME", "start here: 1.5s after the first record, or a time_ns", 0},
    {"until", "TIME", "stop before this time", 0},
    {"worst", "N", "only the N slowest journeys", 0},
    {"id", "ID", "only the journeys that had this id", 0},
    {"events", "PATTERNS", "only these events, such as 'l1.*,!*.hit'", 0},
    {"streams", "PATTERNS", "only the streams with these roles", 0},
    {"where", "CONDITION", "only such records, as in 'bytes >= 64'", 0},
    {"all-records", NULL, "tables: also gaps, context switches and inferred links", 0},
    {"layout", "LAYOUT", "perfetto: journeys, or records (the default for a simulation)", 0},
    {"counters", "PATTERNS", "perfetto: also plot these fields, as in 'decode.done.snr_db'", 0},
    {"from-zero", NULL, "perfetto: count time from the first record", 0},
    {"checkpoint", "N", "perfetto: restate clocks and names every N events (default: 1000000)", 0},
    {"no-compression", NULL, "perfetto: write plain packets", 0},
    {"timeline", NULL, "chronon: also write timeline.pftrace", 0},
    {"wall", NULL, "latrec-csv: give times on the wall clock", 0},
    {0}};

bool wly_exporter_takes(const struct wly_exporter *exporter, const char *flag)
{
    for (const char *words = exporter->flags; words && *words;) {
        size_t length = strcspn(words, " ");
        if (length == strlen(flag) && strncmp(words, flag, length) == 0) {
            return true;
        }
        words += length + (words[length] == ' ');
    }
    return false;
}

const struct wly_exporter *wly_exporter_find(const char *format, const char *path,
                                             struct whylate_error *error)
{
    for (const struct wly_exporter *const *each = wly_exporters; *each; each++) {
        if (format ? strcasecmp((*each)->name, format) == 0
                   : wly_has_ending(path, (*each)->endings)) {
            return *each;
        }
    }
    struct wly_bytes names = {0};
    for (const struct wly_exporter *const *each = wly_exporters; *each; each++) {
        wly_bytes_add_text(&names, names.count ? ", " : "");
        wly_bytes_add_text(&names, (*each)->name);
    }
    wly_bytes_add_byte(&names, '\0');
    if (format) {
        wly_error_set(error, "%s: there is no format '%s'; choose from %s", path, format,
                      names.items);
    } else {
        wly_error_set(error, "%s: this name implies no format; add --format with one of %s", path,
                      names.items);
    }
    free(names.items);
    return NULL;
}

const char *wly_export_setting(const struct wly_export *export, const char *name)
{
    for (size_t i = export->options.setting_count; i-- > 0;) {
        if (strcmp(export->options.settings[i].key, name) == 0) {
            return export->options.settings[i].value;
        }
    }
    return NULL;
}

bool wly_export_flush_is_due(struct wly_export *export)
{
    uint64_t now_ns = wly_now_ns();
    bool is_due = now_ns - export->flushed_at_ns >= FLUSH_INTERVAL_NS;
    if (is_due) {
        export->flushed_at_ns = now_ns;
    }
    return is_due;
}

void wly_export_warn(const struct wly_export *export, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    char *message = wly_format_text("%s: %s", export->path, text);
    wly_names_add(export->warnings, message);
    free(message);
}

static const char *warning_at(void *state, size_t index)
{
    const struct wly_export *export = state;
    return index < export->warnings->texts.count ? export->warnings->texts.items[index] : NULL;
}

static const char *keep_text(struct wly_export *export, const char *text)
{
    uint32_t number = wly_names_add(&export->texts, text ? text : "");
    return export->texts.texts.items[number];
}

static void keep_options(struct wly_export *export, const struct whylate_export_options *options)
{
    struct whylate_property *settings = wly_allocate(options->setting_count, sizeof *settings);
    size_t count = 0;
    for (size_t i = 0; i < options->setting_count; i++) {
        const struct whylate_property *setting = &options->settings[i];
        if (wly_exporter_takes(export->exporter, setting->key)) {
            settings[count].key = keep_text(export, setting->key);
            settings[count++].value = keep_text(export, setting->value);
        }
    }
    export->options = *options;
    export->options.settings = settings;
    export->options.setting_count = count;
}

static void free_export(void *state)
{
    struct wly_export *export = state;
    if (export->exporter->calls.free) {
        export->exporter->calls.free(state);
    }
    free((void *)export->options.settings);
    wly_names_free(&export->texts);
    wly_names_free(export->warnings);
    free(export->warnings);
    free(state);
}

int whylate_export_consumer(struct whylate_consumer *consumer, const char *format, const char *path,
                            const struct whylate_export_options *options,
                            struct whylate_error *error)
{
    const struct wly_exporter *exporter = wly_exporter_find(format, path, error);
    if (!exporter) {
        return -1;
    }
    struct wly_export *export = wly_allocate(1, exporter->state_bytes);
    export->exporter = exporter;
    export->warnings = wly_allocate(1, sizeof *export->warnings);
    export->path = keep_text(export, path);
    if (options) {
        keep_options(export, options);
    }
    *consumer = exporter->calls;
    consumer->name = exporter->name;
    consumer->state = export;
    consumer->events = wly_export_setting(export, "events");
    consumer->streams = wly_export_setting(export, "streams");
    consumer->where = wly_export_setting(export, "where");
    consumer->all_records =
        true; /* journeys need them; a format leaves out what it does not show */
    consumer->warning = warning_at;
    consumer->free = free_export;
    return 0;
}
