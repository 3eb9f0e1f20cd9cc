/* The calls that a format makes. */
#include <stdarg.h>
#include <stdio.h>

#include "stream/input.h"

#define RUN_RECORDS 8192
#define PRESORT_MOVES 16 /* for each record */
#define DEFAULT_WINDOW_NS WLY_NS_PER_SECOND
#define RECORDS_HELD_WITHOUT_WINDOW (1U << 18)

const struct whylate_reader *wly_source_reader(const struct wly_source *source)
{
    return source->reader;
}

size_t wly_source_input(const struct wly_source *source)
{
    return source->number;
}

const char *wly_source_path(const struct wly_source *source)
{
    return source->path;
}

const struct whylate_read_options *wly_source_options(const struct wly_source *source)
{
    return source->options;
}

const char *wly_source_setting(const struct wly_source *source, const char *name)
{
    for (size_t i = source->options->setting_count; i-- > 0;) {
        if (strcmp(source->options->settings[i].key, name) == 0) {
            return source->options->settings[i].value;
        }
    }
    return NULL;
}

uint32_t wly_source_event(struct wly_source *source, const struct whylate_event *event)
{
    return wly_catalog_event(source->catalog, event);
}

uint32_t wly_source_stream(struct wly_source *source, uint64_t key,
                           const struct whylate_stream_info *info)
{
    return wly_catalog_stream(source->catalog, source->number, key, info);
}

struct whylate_stream_info *wly_source_stream_info(struct wly_source *source, uint32_t stream)
{
    return &source->catalog->streams.items[stream]->info;
}

const char *wly_source_keep_text(struct wly_source *source, const char *text)
{
    return wly_catalog_keep_text(source->catalog, text);
}

uint64_t wly_source_correct(const struct wly_source *source, uint64_t time_ns)
{
    if (time_ns == UINT64_MAX) {
        return time_ns;
    }
    __int128 corrected_ns = wly_line_at(&source->correction.line, time_ns);
    return corrected_ns < 0 ? 0 : (uint64_t)WLY_MIN(corrected_ns, UINT64_MAX - 1);
}

static void correct_run(const struct wly_source *source, struct wly_run *run)
{
    for (size_t i = 0; i < run->records.count; i++) {
        struct whylate_record *record = &run->records.items[i];
        record->time_ns = wly_source_correct(source, record->time_ns);
        record->flags |= source->correction.is_skewed ? WHYLATE_RECORD_SKEWED : 0;
        if (record->event == WHYLATE_EVENT_LOSS) {
            uint64_t *until_ns = (uint64_t *)&record->values[WHYLATE_LOSS_UNTIL_NS];
            *until_ns = wly_source_correct(source, *until_ns);
        }
    }
}

void wly_source_add_run(struct wly_source *source, struct wly_run *run)
{
    const struct wly_correction *correction = &source->correction;
    if (correction->line.offset_ns || correction->line.drift != 0 || correction->is_skewed) {
        correct_run(source, run);
    }
    wly_merge_add(source->merge, run);
}

/* Most inputs are nearly in order, where insertion is many times faster than the merge's own sort.
 * It gives up on others, and leaves ties to the merge. */
static void presort(struct wly_run *run)
{
    struct whylate_record *records = run->records.items;
    size_t moves = 0;
    for (size_t i = 1; i < run->records.count && moves < PRESORT_MOVES * run->records.count; i++) {
        if (records[i - 1].time_ns <= records[i].time_ns) {
            continue;
        }
        struct whylate_record record = records[i];
        size_t place = i;
        for (; place > 0 && records[place - 1].time_ns > record.time_ns; place--) {
            records[place] = records[place - 1];
        }
        records[place] = record;
        moves += i - place;
    }
}

static void seal_pushed(struct wly_source *source)
{
    struct wly_run *run = source->pushed;
    WLY_RESERVE(&run->words, 1);
    for (size_t i = 0; i < run->records.count; i++) {
        struct whylate_record *record = &run->records.items[i];
        record->values = run->words.items + (uintptr_t)record->values;
    }
    source->pushed = NULL;
    presort(run);
    wly_source_add_run(source, run);
}

void wly_source_release_pushed(struct wly_source *source)
{
    if (source->pushed && source->pushed_earliest_ns <= source->promise_ns) {
        seal_pushed(source);
    }
}

static void copy_values(struct wly_run *run, const struct whylate_event *event,
                        const uint64_t *values)
{
    size_t first = run->words.count;
    run->words.count += event->field_count;
    WLY_RESERVE(&run->words, run->words.count);
    for (uint32_t i = 0; i < event->field_count; i++) {
        uint64_t word = values[i];
        if (event->fields[i].type == WHYLATE_TYPE_TEXT) {
            const char *text = word ? (const char *)(uintptr_t)word : "";
            size_t length = strlen(text);
            size_t at = run->words.count;
            run->words.count += length / sizeof word + 1;
            WLY_RESERVE(&run->words, run->words.count);
            run->words.items[run->words.count - 1] = 0;
            memcpy(&run->words.items[at], text, length + 1);
            word = (at - first) * sizeof word << 32 | length;
        }
        run->words.items[first + i] = word;
    }
}

static void append(struct wly_source *source, const struct whylate_record *record, uint64_t ordinal)
{
    if (source->catalog->problem) {
        return;
    }
    if (!source->pushed) {
        source->pushed = wly_merge_new_run(source->merge);
        source->pushed_earliest_ns = UINT64_MAX;
    }
    struct wly_run *run = source->pushed;
    struct whylate_record *copy = WLY_APPEND(&run->records);
    *copy = *record;
    copy->ordinal = ordinal;
    copy->values = (const uint64_t *)(uintptr_t)run->words.count;
    copy_values(run, source->catalog->events.items[record->event], record->values);
    source->pushed_earliest_ns = WLY_MIN(source->pushed_earliest_ns, record->time_ns);
    source->latest_ns = WLY_MAX(source->latest_ns, record->time_ns);
    if (run->records.count == RUN_RECORDS) {
        seal_pushed(source);
    }
}

void wly_source_push(struct wly_source *source, const struct whylate_record *record)
{
    struct wly_stream *stream = source->catalog->streams.items[record->stream];
    stream->info.records += !(record->flags & WHYLATE_RECORD_DERIVED);
    append(source, record, stream->next_ordinal++);
}

void wly_source_lose(struct wly_source *source, uint32_t stream, uint64_t count, uint64_t since_ns,
                     uint64_t until_ns)
{
    struct wly_stream *loser = source->catalog->streams.items[stream];
    uint64_t values[] = {[WHYLATE_LOSS_COUNT] = count, [WHYLATE_LOSS_UNTIL_NS] = until_ns};
    struct whylate_record record = {
        .time_ns = since_ns, .values = values, .stream = stream, .event = WHYLATE_EVENT_LOSS};
    append(source, &record, loser->next_ordinal);
    loser->next_ordinal += count;
    loser->info.lost += count;
    loser->info.loss_unknown |= count == 0;
}

void wly_source_promise(struct wly_source *source, uint64_t time_ns)
{
    source->promise_ns = WLY_MAX(source->promise_ns, time_ns);
}

void wly_source_promise_window(struct wly_source *source)
{
    uint64_t given_ns = source->options->window_ns;
    uint64_t window_ns = given_ns ? given_ns : DEFAULT_WINDOW_NS;
    bool is_needed =
        given_ns || source->promise_ns || source->merge->held_records > RECORDS_HELD_WITHOUT_WINDOW;
    if (is_needed && source->latest_ns > window_ns) {
        wly_source_promise(source, source->latest_ns - window_ns);
    }
}

void wly_source_events_complete(struct wly_source *source)
{
    source->events_complete = true;
}

void wly_source_streams_complete(struct wly_source *source)
{
    source->streams_complete = true;
}

uint64_t wly_source_named_id(struct wly_source *source, const char *name)
{
    return wly_catalog_named_id(source->catalog, name);
}

void wly_source_ready_rules(struct wly_source *source, const char *name, const char *yaml)
{
    source->ready_rules_name = name;
    source->ready_rules = yaml;
}

void wly_source_warn(struct wly_source *source, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    char *warning = wly_format_text("%s: %s", source->path, text);
    wly_catalog_warn(source->catalog, warning);
    free(warning);
}

void wly_source_doubt(struct wly_source *source, const struct whylate_doubt *doubt)
{
    struct wly_catalog *catalog = source->catalog;
    struct whylate_doubt kept = *doubt;
    kept.name = wly_catalog_keep_text(catalog, doubt->name);
    kept.finding = wly_catalog_keep_text(catalog, doubt->finding);
    kept.remedy = wly_catalog_keep_text(catalog, doubt->remedy);
    size_t at = 0;
    while (at < catalog->doubts.count && catalog->doubts.items[at].name != kept.name) {
        at++;
    }
    *WLY_AT(&catalog->doubts, at) = kept;
}

void wly_source_omit(struct wly_source *source, const char *omission)
{
    char *finding = wly_copy_text(omission);
    char *remedy = finding;
    strsep(&remedy, ";");
    wly_source_warn(source, "%s", omission);
    wly_source_doubt(source,
                     &(struct whylate_doubt){"omission", WHYLATE_SEVERITY_SERIOUS, 1, finding,
                                             remedy ? remedy + strspn(remedy, " ") : ""});
    free(finding);
}

/* Those of the second input end in ".2", and so on. Free it. */
static char *property_key(const struct wly_source *source, const char *key)
{
    return source->number ? wly_format_text("%s.%u", key, source->number + 1) : wly_copy_text(key);
}

const char *wly_source_property(const struct wly_source *source, const char *key)
{
    char *own_key = property_key(source, key);
    const char *kept_key = wly_catalog_keep_text(source->catalog, own_key);
    free(own_key);
    uint64_t found = wly_map_get(&source->catalog->property_by_key, (uintptr_t)kept_key, 0);
    return found ? source->catalog->properties.items[found - 1].value : NULL;
}

void wly_source_set(struct wly_source *source, const char *key, const char *format, ...)
{
    char *value = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&value, format, arguments);
    va_end(arguments);
    if (length >= 0) {
        char *own_key = property_key(source, key);
        wly_catalog_set(source->catalog, own_key, value);
        free(own_key);
        free(value);
    }
}

void wly_source_progress(struct wly_source *source, uint64_t done, uint64_t total)
{
    source->progress = total ? (double)done / (double)total : -1;
}
