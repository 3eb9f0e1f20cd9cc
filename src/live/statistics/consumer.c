/* The statistics consumer: hands records to a router, and decides when to dump.
 *
 * Only records move its clock, never a batch's frontier, so live and offline dumps are the same. */
#include <whylate/builtin.h>

#include "base/error.h"
#include "format/evidence.h"
#include "format/pattern.h"
#include "live/statistics/dump.h"
#include "live/statistics/router.h"

/* What a record of an event does once it is counted. */
struct marker {
    bool dumps, resets;
};

struct tallier {
    struct wly_statistics statistics;
    struct wly_router router;
    WLY_ARRAY(struct marker) markers; /* by event */
    struct wly_dumper *dumper;
    struct wly_span span;
    bool has_begun, has_news, has_loss, has_dump_event, has_reset_event;
    uint64_t dump_at_ns; /* 0: never */
    struct wly_texts warnings;
};

static int begin(void *state, struct whylate_reader *reader, struct whylate_error *error)
{
    (void)error;
    ((struct tallier *)state)->router.reader = reader;
    return 0;
}

static int meet_event(void *state, uint32_t number, const struct whylate_event *event,
                      struct whylate_error *error)
{
    struct tallier *tallier = state;
    const struct wly_statistics *statistics = &tallier->statistics;
    *WLY_AT(&tallier->markers, number) = (struct marker){
        .dumps = statistics->dump_on && wly_patterns_match(statistics->dump_on, event->name),
        .resets = statistics->reset_on && wly_patterns_match(statistics->reset_on, event->name)};
    int feed_count = wly_router_connect(&tallier->router, number, event, error);
    if (feed_count < 0) {
        return -1;
    }
    /* The kernel's records are not the program's, and count only where they are asked for. */
    bool is_unwanted = wly_is_collectors(event) && tallier->router.is_declared && feed_count == 0;
    return is_unwanted ? WHYLATE_CONSUMER_SKIP : 0;
}

static void reset(struct tallier *tallier)
{
    const struct wly_span old = tallier->span;
    wly_statistics_reset(&tallier->statistics, old.end_ns + old.end_rest_ns);
    tallier->span = (struct wly_span){.start_ns = old.end_ns,
                                      .end_ns = old.end_ns,
                                      .start_rest_ns = old.end_rest_ns,
                                      .end_rest_ns = old.end_rest_ns};
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct wly_statistic *const *)a)->name,
                  (*(struct wly_statistic *const *)b)->name);
}

static int dump(struct tallier *tallier, struct whylate_error *error)
{
    struct wly_statistics *statistics = &tallier->statistics;
    if (!tallier->router.is_declared && statistics->all.count > 0) {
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
        bool is_simulated =
            whylate_reader_stream(tallier->router.reader, record->stream)->clock != NULL;
        tallier->span.start_ns = is_simulated ? period_start_ns : record->time_ns;
        tallier->has_begun = true;
    } else {
        tallier->span.end_ns = tallier->dump_at_ns;
        tallier->span.end_rest_ns = 0;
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

static int heed_marker(struct tallier *tallier, struct marker marker, struct whylate_error *error)
{
    tallier->has_dump_event |= marker.dumps;
    tallier->has_reset_event |= marker.resets;
    if (marker.dumps && dump(tallier, error) < 0) {
        return -1;
    }
    if (marker.resets) {
        reset(tallier);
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
            (is_loss && whylate_reader_stream(tallier->router.reader, record->stream)->is_kernel)) {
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
        if (record->time_ns >= tallier->span.end_ns) {
            tallier->span.end_ns = record->time_ns;
            tallier->span.end_rest_ns = wly_rest_ns(tallier->router.reader, record);
        }
        tallier->span.records++;
        wly_router_count(&tallier->router, record);
        if (heed_marker(tallier, tallier->markers.items[record->event], error) < 0) {
            return -1;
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
    warn(tallier, whylate_reader_property(tallier->router.reader, "switched.1") != NULL,
         "recording was narrowed, so these count only what was recorded; `whylate info` says how");
    warn(tallier, statistics->dump_on && !tallier->has_dump_event,
         "no record matched dump_on; `whylate info` lists the events, and --events, --streams and "
         "--where must let it pass");
    warn(tallier, statistics->reset_on && !tallier->has_reset_event,
         "no record matched reset_on; `whylate info` lists the events, and --events, --streams and "
         "--where must let it pass");
    for (size_t i = 0; tallier->has_begun && i < statistics->all.count; i++) {
        const struct wly_statistic *statistic = statistics->all.items[i];
        if (statistic->selection) {
            wly_selection_warn(statistic->selection, tallier->router.reader, statistic->name,
                               &tallier->warnings);
        }
        if (statistic->has_gone_below_zero) {
            wly_texts_take(&tallier->warnings,
                           wly_format_text("%s went below zero, so its average is too low; check "
                                           "that each `down` has an `up` with the same key",
                                           statistic->name));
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
    wly_router_free(&tallier->router);
    free(tallier->markers.items);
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
    tallier->router.statistics = statistics;
    tallier->router.is_declared = statistics->all.count > 0;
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
                                          .all_records = tallier->router.is_declared};
    return 0;
}
