/* The statistics consumer: feeds records to statistics, and decides when to dump them.
 *
 * Only records move its clock, never a batch's frontier, so live and offline dumps are the same. */
#include <whylate/builtin.h>

#include "base/error.h"
#include "consume/statistics/dump.h"
#include "consume/statistics/rows.h"
#include "format/pattern.h"

#define KEY_NONE (WLY_SUBJECT_ABSENT - 1)
#define KEY_STREAM (WLY_SUBJECT_ABSENT - 2)
#define KEY_EVENT (WLY_SUBJECT_ABSENT - 3)

/* How the records of one event reach one statistic. */
struct feed {
    struct wly_statistic *statistic;
    int value, key; /* subjects */
    bool is_filtered;
};

struct route {
    const struct whylate_event *event;
    WLY_ARRAY(struct feed) feeds;
    bool is_ready; /* without declarations, feeds are made at the first record */
    bool dumps, resets;
};

struct tallier {
    struct wly_statistics statistics;
    bool is_declared;
    struct wly_names default_names; /* without declarations: one for each statistic */
    WLY_ARRAY(struct wly_statistic *) defaults;
    const struct whylate_reader *reader;
    WLY_ARRAY(struct route) routes; /* by event */
    struct wly_dumper *dumper;
    struct wly_span span;
    bool has_begun, has_news, has_loss, has_dump_event, has_reset_event;
    uint64_t dump_at_ns; /* 0: never */
    struct wly_texts warnings;
};

static int begin(void *state, struct whylate_reader *reader, struct whylate_error *error)
{
    (void)error;
    ((struct tallier *)state)->reader = reader;
    return 0;
}

static enum whylate_type type_of(const struct whylate_event *event, int subject)
{
    return subject >= 0 ? event->fields[subject].type : WHYLATE_TYPE_U64;
}

static int key_named(const struct whylate_event *event, const char *name)
{
    int subject = name ? wly_subject_named(event, name) : KEY_NONE;
    if (subject == WLY_SUBJECT_ABSENT && strcmp(name, "stream") == 0) {
        return KEY_STREAM;
    }
    return subject == WLY_SUBJECT_ABSENT && strcmp(name, "event") == 0 ? KEY_EVENT : subject;
}

static void add_feed(struct route *route, struct wly_statistic *statistic, int value, int key)
{
    *WLY_APPEND(&route->feeds) =
        (struct feed){statistic, value, key,
                      statistic->selection && wly_selection_looks_at_records(statistic->selection)};
    const struct whylate_field *field = value >= 0 ? &route->event->fields[value] : NULL;
    const char *description = field ? field->description : route->event->description;
    if (!statistic->description && *description) {
        statistic->description = wly_copy_text(description);
    }
    if (!statistic->unit && field && *field->unit) {
        statistic->unit = wly_copy_text(field->unit);
    }
}

/* Probes of one name may differ in their fields. One that lacks a field just adds nothing. */
static bool namesake_has(const struct whylate_reader *reader, const struct whylate_event *event,
                         const char *field)
{
    for (uint32_t i = 0; i < whylate_reader_event_count(reader); i++) {
        const struct whylate_event *other = whylate_reader_event(reader, i);
        if (strcmp(other->name, event->name) == 0 && whylate_event_find_field(other, field) >= 0) {
            return true;
        }
    }
    return false;
}

static int connect_declared(struct tallier *tallier, struct wly_statistic *statistic,
                            uint32_t number, struct whylate_error *error)
{
    struct route *route = &tallier->routes.items[number];
    const struct whylate_event *event = route->event;
    if (event->kind == WHYLATE_KIND_SWITCH && !wly_selection_names(statistic->selection, event)) {
        return 0;
    }
    int is_wanted = wly_selection_offer(statistic->selection, number, event, error);
    if (is_wanted <= 0) {
        return is_wanted;
    }
    int value = statistic->field ? wly_subject_named(event, statistic->field) : KEY_NONE;
    int key = key_named(event, statistic->by);
    if (value == WLY_SUBJECT_ABSENT || key == WLY_SUBJECT_ABSENT) {
        const char *field = value == WLY_SUBJECT_ABSENT ? statistic->field : statistic->by;
        return namesake_has(tallier->reader, event, field) ? 0
                                                           : wly_fail_no_field(event, field, error);
    }
    if (type_of(event, value) == WHYLATE_TYPE_TEXT) {
        return wly_fail(error,
                        "field \"%s\" of event %s is text, but a number is needed; to count its "
                        "values, use `by`",
                        statistic->field, event->name);
    }
    if (type_of(event, key) == WHYLATE_TYPE_F64) {
        return wly_fail(error,
                        "field \"%s\" of event %s is f64, which is no key; use `distribution`",
                        statistic->by, event->name);
    }
    add_feed(route, statistic, value, key);
    return 0;
}

static int meet_event(void *state, uint32_t number, const struct whylate_event *event,
                      struct whylate_error *error)
{
    struct tallier *tallier = state;
    const struct wly_statistics *statistics = &tallier->statistics;
    struct route *route = WLY_AT(&tallier->routes, number);
    route->event = event;
    route->is_ready = tallier->is_declared;
    route->dumps = statistics->dump_on && wly_patterns_match(statistics->dump_on, event->name);
    route->resets = statistics->reset_on && wly_patterns_match(statistics->reset_on, event->name);
    tallier->has_dump_event |= route->dumps;
    tallier->has_reset_event |= route->resets;
    for (size_t i = 0; tallier->is_declared && i < statistics->all.count; i++) {
        struct wly_statistic *statistic = statistics->all.items[i];
        struct whylate_error why;
        if (statistic->selection && connect_declared(tallier, statistic, number, &why) < 0) {
            return wly_yaml_fail(statistic->declaration, error, "%s: %s", statistic->name,
                                 why.message);
        }
    }
    /* The kernel's records are not the program's, and count only where they are asked for. */
    bool is_unwanted =
        event->kind == WHYLATE_KIND_SWITCH && tallier->is_declared && route->feeds.count == 0;
    return is_unwanted ? WHYLATE_CONSUMER_SKIP : 0;
}

/* EVENT.SUFFIX, with a number behind it if that is the name of another kind of statistic. */
static struct wly_statistic *default_statistic(struct tallier *tallier, const char *event,
                                               const char *suffix, enum wly_measure measure,
                                               const char *by)
{
    struct wly_statistic *statistic = NULL;
    for (int clashes = 0; !statistic; clashes++) {
        char *name = clashes ? wly_format_text("%s.%s_%d", event, suffix, clashes + 1)
                             : wly_format_text("%s.%s", event, suffix);
        uint32_t number = wly_names_add(&tallier->default_names, name);
        if (number == tallier->defaults.count) {
            statistic = wly_statistics_add(&tallier->statistics, name, measure);
            statistic->by = by;
            *WLY_APPEND(&tallier->defaults) = statistic;
        }
        statistic = tallier->defaults.items[number];
        statistic = statistic->measure == measure && !statistic->by == !by ? statistic : NULL;
        free(name);
    }
    return statistic;
}

static void connect_defaults(struct tallier *tallier, struct route *route)
{
    const struct whylate_event *event = route->event;
    struct wly_statistic *count = default_statistic(tallier, event->name, "count", WLY_COUNT, NULL);
    add_feed(route, count, KEY_NONE, KEY_NONE);
    default_statistic(tallier, event->name, "rate", WLY_RATE, NULL)->numerator = count;
    bool holds_ids = event->kind == WHYLATE_KIND_LINK || event->kind == WHYLATE_KIND_RANGE_HELD ||
                     event->kind == WHYLATE_KIND_RANGE_CARRIED;
    for (int i = 0; !holds_ids && i < (int)event->field_count; i++) {
        const char *name = event->fields[i].name;
        if (event->fields[i].type == WHYLATE_TYPE_ENUM) {
            add_feed(route, default_statistic(tallier, event->name, name, WLY_COUNT, name),
                     KEY_NONE, i);
        } else if (event->fields[i].type != WHYLATE_TYPE_TEXT) {
            add_feed(route, default_statistic(tallier, event->name, name, WLY_DISTRIBUTION, NULL),
                     i, KEY_NONE);
        }
    }
    route->is_ready = true;
}

static size_t spell_cell(const struct tallier *tallier, const struct feed *feed,
                         const struct whylate_event *event, uint64_t word)
{
    enum whylate_type type = type_of(event, feed->key);
    __int128 number = type == WHYLATE_TYPE_U64 ? (__int128)word : (__int128)(int64_t)word;
    struct wly_figure_text digits = wly_figure_text((struct wly_figure){.whole = number});
    size_t length = 0;
    const char *label = type == WHYLATE_TYPE_ENUM
                            ? whylate_field_label(&event->fields[feed->key], (int64_t)word, &length)
                            : NULL;
    if (feed->key == WLY_SUBJECT_ID) {
        label = whylate_reader_id_text(tallier->reader, word, digits.text);
        length = strlen(label);
    }
    char *key = label ? wly_format_text("%.*s", (int)length, label) : wly_copy_text(digits.text);
    size_t cell = wly_statistic_cell(feed->statistic, key, &number);
    free(key);
    return cell;
}

static size_t cell_of(const struct tallier *tallier, const struct feed *feed,
                      const struct whylate_event *event, const struct whylate_record *record)
{
    struct wly_statistic *statistic = feed->statistic;
    if (feed->key == KEY_STREAM) {
        const char *role = whylate_reader_stream(tallier->reader, record->stream)->role;
        return wly_statistic_cell(statistic, role, NULL);
    }
    if (feed->key == KEY_EVENT) {
        return wly_statistic_cell(statistic, event->name, NULL);
    }
    if (type_of(event, feed->key) == WHYLATE_TYPE_TEXT) {
        return wly_statistic_cell(statistic, whylate_record_text(record, feed->key), NULL);
    }
    struct wly_filtered_record filtered = wly_filtered(record);
    uint64_t word = wly_subject_word(feed->key, &filtered);
    uint64_t known = wly_map_get(&statistic->cell_of_word, word, record->event);
    if (known) {
        return known - 1;
    }
    size_t cell = spell_cell(tallier, feed, event, word);
    if (statistic->cell_of_word.count < WLY_MAX_KEYS) {
        wly_map_put(&statistic->cell_of_word, word, record->event, cell + 1);
    }
    return cell;
}

static void add_to(struct wly_tally *tally, const struct feed *feed,
                   const struct whylate_event *event, const struct whylate_record *record)
{
    if (feed->value == KEY_NONE) {
        tally->count++;
        return;
    }
    struct wly_filtered_record filtered = wly_filtered(record);
    uint64_t word = wly_subject_word(feed->value, &filtered);
    if (feed->statistic->measure == WLY_SUM) {
        wly_tally_sum(tally, type_of(event, feed->value), word);
    } else {
        wly_tally_sample(tally, &feed->statistic->buckets, type_of(event, feed->value), word);
    }
}

static void count_record(struct tallier *tallier, struct route *route,
                         const struct whylate_record *record)
{
    if (!route->is_ready) {
        connect_defaults(tallier, route);
    }
    tallier->span.records++;
    for (size_t i = 0; i < route->feeds.count; i++) {
        const struct feed *feed = &route->feeds.items[i];
        struct wly_statistic *statistic = feed->statistic;
        if (feed->is_filtered &&
            !wly_selection_takes(statistic->selection, tallier->reader, record)) {
            continue;
        }
        add_to(&statistic->total, feed, route->event, record);
        if (feed->key != KEY_NONE) {
            size_t cell = cell_of(tallier, feed, route->event, record);
            add_to(&statistic->cells.items[cell].tally, feed, route->event, record);
        }
    }
}

static void reset(struct tallier *tallier)
{
    wly_statistics_reset(&tallier->statistics);
    tallier->span =
        (struct wly_span){.start_ns = tallier->span.end_ns, .end_ns = tallier->span.end_ns};
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct wly_statistic *const *)a)->name,
                  (*(struct wly_statistic *const *)b)->name);
}

static int dump(struct tallier *tallier, struct whylate_error *error)
{
    struct wly_statistics *statistics = &tallier->statistics;
    if (!tallier->is_declared && statistics->all.count > 0) {
        qsort(statistics->all.items, statistics->all.count, sizeof(struct wly_statistic *),
              compare_names);
    }
    int status = wly_dump(tallier->dumper, statistics, &tallier->span, error);
    tallier->has_news = false;
    if (statistics->reset) {
        reset(tallier);
    }
    return status;
}

/* Periods end at multiples of their length. A run of empty ones makes one dump. */
static int advance_to(struct tallier *tallier, const struct whylate_record *record,
                      struct whylate_error *error)
{
    uint64_t period_ns = tallier->statistics.period_ns;
    uint64_t period_start_ns = period_ns ? record->time_ns - record->time_ns % period_ns : 0;
    if (!tallier->has_begun) {
        bool is_simulated = whylate_reader_stream(tallier->reader, record->stream)->clock != NULL;
        tallier->span.start_ns = is_simulated ? period_start_ns : record->time_ns;
        tallier->has_begun = true;
    } else {
        tallier->span.end_ns = tallier->dump_at_ns;
        if (dump(tallier, error) < 0) {
            return -1;
        }
        tallier->span.end_ns = period_start_ns;
        if (period_start_ns > tallier->dump_at_ns && dump(tallier, error) < 0) {
            return -1;
        }
    }
    if (__builtin_add_overflow(period_start_ns, period_ns, &tallier->dump_at_ns)) {
        tallier->dump_at_ns = 0;
    }
    return 0;
}

static int count_batch(void *state, const struct whylate_batch *batch, struct whylate_error *error)
{
    struct tallier *tallier = state;
    for (size_t i = 0; i < batch->count; i++) {
        const struct whylate_record *record = &batch->records[i];
        bool is_loss = record->event == WHYLATE_EVENT_LOSS;
        if ((record->flags & WHYLATE_RECORD_DERIVED) ||
            (is_loss && whylate_reader_stream(tallier->reader, record->stream)->is_kernel)) {
            continue;
        }
        bool is_due = tallier->dump_at_ns && record->time_ns >= tallier->dump_at_ns;
        /* A stream that lost its first records has no time to give the gap. */
        if ((is_due || (!tallier->has_begun && !is_loss)) &&
            advance_to(tallier, record, error) < 0) {
            return -1;
        }
        tallier->has_news = true;
        if (is_loss) {
            tallier->span.lost += record->values[WHYLATE_LOSS_COUNT];
            tallier->span.gaps++;
            tallier->has_loss = true;
            continue;
        }
        struct route *route = &tallier->routes.items[record->event];
        tallier->span.end_ns = WLY_MAX(tallier->span.end_ns, record->time_ns);
        count_record(tallier, route, record);
        if (route->dumps && dump(tallier, error) < 0) {
            return -1;
        }
        if (route->resets) {
            reset(tallier);
        }
    }
    return 0;
}

static void warn(struct tallier *tallier, bool applies, const char *text)
{
    if (applies) {
        wly_texts_take(&tallier->warnings, wly_copy_text(text));
    }
}

static int finish(void *state, struct whylate_error *error)
{
    struct tallier *tallier = state;
    const struct wly_statistics *statistics = &tallier->statistics;
    if ((tallier->has_news || !tallier->has_begun) && dump(tallier, error) < 0) {
        return -1;
    }
    warn(tallier, !tallier->has_begun, "there was no record to count; was recording on?");
    warn(tallier, tallier->has_loss,
         "records were lost, so counts are too low; each dump says how many");
    warn(tallier, whylate_reader_property(tallier->reader, "switched.1") != NULL,
         "recording was narrowed, so these count only what was recorded; `whylate info` says how");
    warn(tallier, statistics->dump_on && !tallier->has_dump_event,
         "no event matches dump_on; `whylate info` lists them");
    warn(tallier, statistics->reset_on && !tallier->has_reset_event,
         "no event matches reset_on; `whylate info` lists them");
    for (size_t i = 0; tallier->has_begun && i < statistics->all.count; i++) {
        const struct wly_statistic *statistic = statistics->all.items[i];
        if (statistic->selection) {
            wly_selection_warn(statistic->selection, tallier->reader, statistic->name,
                               &tallier->warnings);
        }
        if (statistic->has_other_keys) {
            wly_texts_take(&tallier->warnings,
                           wly_format_text("%s has too many keys, and the later ones are together "
                                           "under \"" WLY_OTHER_KEYS "\"; narrow it with `where`",
                                           statistic->name));
        }
    }
    struct wly_dumper *dumper = tallier->dumper;
    tallier->dumper = NULL;
    return wly_dumper_commit(dumper, error);
}

static const char *warning(void *state, size_t index)
{
    return wly_texts_at(&((struct tallier *)state)->warnings, index);
}

static void free_tallier(void *state)
{
    struct tallier *tallier = state;
    wly_dumper_discard(tallier->dumper);
    wly_statistics_free(&tallier->statistics);
    for (size_t i = 0; i < tallier->routes.count; i++) {
        free(tallier->routes.items[i].feeds.items);
    }
    free(tallier->routes.items);
    free(tallier->defaults.items);
    wly_names_free(&tallier->default_names);
    wly_texts_free(&tallier->warnings);
    free(tallier);
}

static int configure(struct tallier *tallier, const struct whylate_statistics_options *options,
                     struct whylate_error *error)
{
    struct wly_statistics *statistics = &tallier->statistics;
    if (options->declarations) {
        statistics->file = wly_yaml_load(options->declarations, error);
        if (!statistics->file || wly_statistics_declare(statistics, error) < 0) {
            return -1;
        }
    }
    tallier->is_declared = statistics->all.count > 0;
    statistics->period_ns = options->period_ns ? options->period_ns : statistics->period_ns;
    statistics->reset |= options->reset;
    return 0;
}

int whylate_statistics_consumer(struct whylate_consumer *consumer, const char *path,
                                const struct whylate_statistics_options *options,
                                struct whylate_error *error)
{
    static const struct whylate_statistics_options defaults;
    options = options ? options : &defaults;
    struct tallier *tallier = wly_allocate(1, sizeof *tallier);
    if (configure(tallier, options, error) == 0) {
        tallier->dumper = wly_dumper_open(path, options->format, error);
    }
    if (!tallier->dumper) {
        free_tallier(tallier);
        return -1;
    }
    *consumer = (struct whylate_consumer){.name = "statistics",
                                          .state = tallier,
                                          .begin = begin,
                                          .event = meet_event,
                                          .batch = count_batch,
                                          .finish = finish,
                                          .warning = warning,
                                          .free = free_tallier,
                                          /* A declared statistic may name the context switches. */
                                          .all_records = tallier->is_declared};
    return 0;
}
