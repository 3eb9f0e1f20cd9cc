/* The reader: drives its sources, and gives out what all of them have promised. */
#include "stream/reader.h"

#include "base/error.h"
#include "base/progress.h"
#include "stream/capture/capture.h"
#include "stream/hosts/hosts.h"
#include "stream/rules/rewriter.h"

const struct wly_option wly_reader_options[] = {
    {"rules", "FILE", "rules that make stages, ids and links of the input's events, or none", 0},
    {"crossings", "SEND=RECEIVE,...", "the stages at which messages pass from one input to another",
     0},
    {"clock-error", "DURATION", "how far the clocks of several inputs may differ; 0 for one clock",
     0},
    {0},
};

static void copy_options(struct whylate_reader *reader, const struct whylate_read_options *options)
{
    reader->options = *options;
    struct whylate_property *settings = wly_allocate(options->setting_count, sizeof *settings);
    for (size_t i = 0; i < options->setting_count; i++) {
        settings[i].key = wly_catalog_keep_text(&reader->catalog, options->settings[i].key);
        settings[i].value = wly_catalog_keep_text(&reader->catalog, options->settings[i].value);
    }
    reader->options.settings = settings;
    reader->options.more_paths = NULL;
}

static int check_limits(const struct wly_source *source, struct whylate_error *error)
{
    const char *problem = source->catalog->problem;
    return problem ? wly_fail(error, "%s: %s", source->path, problem) : 0;
}

static int start_source(struct wly_source *source, struct whylate_error *error)
{
    source->latest_ns = source->promise_ns = 0;
    source->progress = -1;
    source->ended = false;
    if (source->state && source->format->rewind) {
        return source->format->rewind(source->state, error);
    }
    if (source->state) {
        source->format->close(source->state);
    }
    source->state = source->format->open(source, error);
    return source->state ? check_limits(source, error) : -1;
}

static bool has_option(const struct wly_format *format, const char *name)
{
    for (const struct wly_option *option = format->options; option && option->name; option++) {
        if (strcmp(option->name, name) == 0) {
            return true;
        }
    }
    return false;
}

static void warn_if_for_another_format(struct whylate_reader *reader, const char *setting)
{
    for (size_t i = 0; i < reader->source_count; i++) {
        if (has_option(reader->sources[i].format, setting)) {
            return;
        }
    }
    for (const struct wly_format *const *format = wly_formats; *format; format++) {
        if (has_option(*format, setting)) {
            wly_source_warn(
                reader->sources,
                "--%s is for %s input and this is %s, so it has no effect; leave it out", setting,
                (*format)->name, reader->sources->format->name);
            return;
        }
    }
}

/* Running programs share this host's clock. */
static int align_inputs(struct whylate_reader *reader, struct whylate_error *error)
{
    if (reader->source_count == 1 || reader->options.follow) {
        return 0;
    }
    reader->is_aligning = true;
    int status = wly_align_inputs(reader, error);
    reader->is_aligning = false;
    return status < 0 ? -1 : whylate_reader_rewind(reader, error);
}

/* Only a capture's index shows whether another format takes it. */
static const struct wly_format *better_format(const struct wly_source *source)
{
    for (const struct wly_format *const *format = wly_formats; *format; format++) {
        const char *property = (*format)->takes_captures_with;
        if (source->format == &wly_format_capture && property &&
            wly_source_property(source, property)) {
            return *format;
        }
    }
    return source->format;
}

/* Recognises the inputs whose format is NULL. */
static struct whylate_reader *open_sources(const struct wly_format *const *formats,
                                           const char *path,
                                           const struct whylate_read_options *options,
                                           struct whylate_error *error)
{
    struct whylate_reader *reader = wly_allocate(1, sizeof *reader);
    wly_catalog_init(&reader->catalog);
    reader->merge.catalog = &reader->catalog;
    copy_options(reader, options);
    reader->source_count = 1 + options->more_path_count;
    reader->sources = wly_allocate(reader->source_count, sizeof *reader->sources);
    reader->catalog.events_complete = true;

    for (uint32_t i = 0; i < reader->source_count; i++) {
        struct wly_source *source = &reader->sources[i];
        source->path =
            wly_catalog_keep_text(&reader->catalog, i ? options->more_paths[i - 1] : path);
        source->number = i;
        source->options = &reader->options;
        source->catalog = &reader->catalog;
        source->merge = &reader->merge;
        source->reader = reader;
    }
    for (uint32_t i = 0; i < reader->source_count; i++) {
        struct wly_source *source = &reader->sources[i];
        source->format = formats[i] ? formats[i] : wly_recognise(source->path, error);
        if (!source->format || start_source(source, error) < 0) {
            whylate_reader_close(reader);
            return NULL;
        }
        reader->catalog.events_complete &= source->events_complete;
    }
    return reader;
}

struct whylate_reader *wly_reader_open_as(const struct wly_format *format, const char *path,
                                          const struct whylate_read_options *options,
                                          struct whylate_error *error)
{
    static const struct whylate_read_options defaults;
    options = options ? options : &defaults;
    /* A reader inside a format must leave the user's rules to the one around it. */
    bool is_inner = format != NULL;
    if (!format && options->own_rings) {
        format = &wly_format_capture; /* there is no directory to recognise yet */
    }
    const struct wly_format **formats =
        wly_allocate(1 + options->more_path_count, sizeof(struct wly_format *));
    for (size_t i = 0; i <= options->more_path_count; i++) {
        formats[i] = format;
    }
    struct whylate_reader *reader = open_sources(formats, path, options, error);
    bool is_taken = false;
    for (size_t i = 0; reader && !format && i < reader->source_count; i++) {
        formats[i] = better_format(&reader->sources[i]);
        is_taken |= formats[i] != reader->sources[i].format;
    }
    if (is_taken) {
        whylate_reader_close(reader);
        reader = open_sources(formats, path, options, error);
    }
    free(formats);
    if (!reader) {
        return NULL;
    }
    for (size_t i = 0; !is_inner && i < options->setting_count; i++) {
        warn_if_for_another_format(reader, options->settings[i].key);
    }
    if ((!is_inner && wly_rewriter_attach(reader, error) < 0) || align_inputs(reader, error) < 0) {
        whylate_reader_close(reader);
        return NULL;
    }
    return reader;
}

struct whylate_reader *whylate_reader_open(const char *path,
                                           const struct whylate_read_options *options,
                                           struct whylate_error *error)
{
    return wly_reader_open_as(NULL, path, options, error);
}

static uint64_t promise_of(const struct wly_source *source)
{
    return wly_source_correct(source, source->promise_ns);
}

/* The source that holds the stream back, or NULL if all have ended. */
static struct wly_source *hindmost_source(const struct whylate_reader *reader)
{
    struct wly_source *hindmost = NULL;
    for (size_t i = 0; i < reader->source_count; i++) {
        struct wly_source *source = &reader->sources[i];
        if (!source->ended && (!hindmost || promise_of(source) < promise_of(hindmost))) {
            hindmost = source;
        }
    }
    return hindmost;
}

static int read_source(struct wly_source *source, struct whylate_error *error)
{
    int result = source->format->read(source->state, error);
    if (result < 0 || check_limits(source, error) < 0) {
        return -1;
    }
    if (result == 0) {
        source->ended = true;
        source->progress = 1;
        source->promise_ns = UINT64_MAX;
    }
    wly_source_release_pushed(source);
    return 0;
}

static int next_batch(struct whylate_reader *reader, struct whylate_batch *batch,
                      struct whylate_error *error)
{
    for (bool has_read = false;; has_read = true) {
        struct wly_source *source = hindmost_source(reader);
        uint64_t frontier_ns = source ? promise_of(source) : UINT64_MAX;
        size_t count =
            wly_merge_take(&reader->merge, frontier_ns, reader->batch, WLY_BATCH_RECORDS);
        if (reader->merge.heap.count) {
            frontier_ns = WLY_MIN(frontier_ns, reader->merge.heap.items[0].time_ns);
        }
        *batch = (struct whylate_batch){reader->batch, count, frontier_ns};
        if (count || !source) {
            return count > 0;
        }
        if (has_read && reader->options.follow) {
            return 1;
        }
        if (read_source(source, error) < 0) {
            return -1;
        }
    }
}

static int next_rewritten(struct whylate_reader *reader, struct whylate_batch *batch,
                          struct whylate_error *error)
{
    int result;
    do {
        result = next_batch(reader, batch, error);
        if (result > 0) {
            wly_rewriter_apply(reader, batch);
        } else if (result == 0 && !reader->is_aligning) {
            wly_rewriter_finish(reader);
        }
    } while (result > 0 && !batch->count && !reader->options.follow);
    return result > 0 && check_limits(reader->sources, error) < 0 ? -1 : result;
}

int whylate_reader_next(struct whylate_reader *reader, struct whylate_batch *batch,
                        struct whylate_error *error)
{
    int result =
        reader->rewriter ? next_rewritten(reader, batch, error) : next_batch(reader, batch, error);
    if (result <= 0) {
        wly_progress_clear();
    } else if (!reader->options.follow) {
        wly_progress_show(reader->sources->path, whylate_reader_progress(reader));
    }
    return result;
}

static void drop_held_records(struct whylate_reader *reader)
{
    for (size_t i = 0; i < reader->source_count; i++) {
        reader->sources[i].promise_ns = UINT64_MAX;
        wly_source_release_pushed(&reader->sources[i]);
    }
    wly_merge_clear(&reader->merge);
}

int whylate_reader_rewind(struct whylate_reader *reader, struct whylate_error *error)
{
    if (reader->options.follow) {
        return wly_fail(
            error, "%s: a running program cannot be read twice; read its capture when it has ended",
            reader->sources->path);
    }
    drop_held_records(reader);
    wly_catalog_restart(&reader->catalog);
    wly_rewriter_restart(reader->rewriter);
    for (size_t i = 0; i < reader->source_count; i++) {
        if (start_source(&reader->sources[i], error) < 0) {
            return -1;
        }
    }
    return 0;
}

void whylate_reader_close(struct whylate_reader *reader)
{
    if (!reader) {
        return;
    }
    wly_progress_clear();
    drop_held_records(reader);
    for (size_t i = 0; i < reader->source_count; i++) {
        if (reader->sources[i].state) {
            reader->sources[i].format->close(reader->sources[i].state);
        }
    }
    wly_rewriter_free(reader->rewriter);
    wly_catalog_free(&reader->catalog);
    free((void *)reader->options.settings);
    free(reader->sources);
    free(reader);
}

const struct wly_catalog *wly_reader_catalog(const struct whylate_reader *reader)
{
    return &reader->catalog;
}

uint64_t wly_stream_detached_ns(const struct whylate_reader *reader, uint32_t stream)
{
    const struct wly_stream *own = reader->catalog.streams.items[stream];
    return own->detached_ns
               ? wly_source_correct(&reader->sources[own->info.input], own->detached_ns)
               : UINT64_MAX;
}

const char *wly_property_of_any_input(const struct whylate_reader *reader, const char *key)
{
    const char *value = whylate_reader_property(reader, key);
    for (size_t i = 1; !value && i < reader->source_count; i++) {
        value = wly_source_property(&reader->sources[i], key);
    }
    return value;
}

const char *whylate_reader_path(const struct whylate_reader *reader)
{
    return reader->sources->path;
}

const char *wly_reader_path_at(const struct whylate_reader *reader, size_t input)
{
    return input < reader->source_count ? reader->sources[input].path : NULL;
}

const char *whylate_reader_format(const struct whylate_reader *reader)
{
    return reader->sources->format->name;
}

bool whylate_reader_is_live(const struct whylate_reader *reader)
{
    return reader->options.follow;
}

double whylate_reader_progress(const struct whylate_reader *reader)
{
    double sum = 0;
    for (size_t i = 0; i < reader->source_count; i++) {
        if (reader->sources[i].progress < 0) {
            return -1;
        }
        sum += reader->sources[i].progress;
    }
    return sum / (double)reader->source_count;
}
