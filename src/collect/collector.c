/* The collector: a thread that finds a capture's recorders, and drains each into its file. */
#include "collect/collector.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/thread.h"
#include "collect/capture.h"
#include "collect/courtesy.h"
#include "collect/feed.h"
#include "collect/spares.h"

/* A reader that spins slows the writer down; one that looks every millisecond does not. */
#define POLL_NS WLY_NS_PER_MS
#define BUSY_POLL_NS (POLL_NS / 10)
#define LIFE_CHECK_NS (10 * WLY_NS_PER_MS)
#define FLUSH_NS (100 * WLY_NS_PER_MS)

struct recorder {
    uint32_t number;
    uint64_t joined_ns;
    struct wly_drain *drain; /* NULL until its shared memory is ready */
};

struct whylate_collector {
    char *path;
    struct wly_claim claim;
    struct wly_compressor *compressor;
    struct wly_clock_map *clock_map;
    struct wly_switches *switches; /* may be NULL */
    uint64_t switches_stored_ns;
    struct wly_feed *feed; /* may be NULL */
    struct wly_feeding feeding;
    WLY_ARRAY(struct recorder) recorders;
    uint32_t numbers_seen;
    size_t recorder_count; /* for other threads, as is the next */
    bool has_had_records;
    pthread_t thread;
    bool should_stop;
    int error; /* an errno value */
};

size_t wly_collector_recorder_count(const struct whylate_collector *collector)
{
    return __atomic_load_n(&collector->recorder_count, __ATOMIC_RELAXED);
}

bool wly_collector_has_had_records(const struct whylate_collector *collector)
{
    return __atomic_load_n(&collector->has_had_records, __ATOMIC_RELAXED);
}

/* Returns false if there is nothing to wait for any more. */
static bool try_to_adopt(struct whylate_collector *collector, struct recorder *recorder,
                         uint64_t now_ns)
{
    int capture = collector->claim.directory;
    struct wly_shared shared;
    struct wly_sink sink = wly_compressing_sink(collector->compressor);
    int result = wly_shared_open_in(&shared, capture, recorder->number);
    if (result == 0) {
        result = wly_capture_open_sink(capture, recorder->number, &sink);
    }
    if (result == 0) {
        recorder->drain = wly_drain_start(&shared, sink, collector->clock_map, true);
        collector->error = recorder->drain ? collector->error : ENOMEM;
        if (recorder->drain && collector->switches) {
            wly_switches_attach(collector->switches, recorder->drain);
        }
        return recorder->drain != NULL;
    }
    wly_shared_close(&shared);
    if (result == -ENOSPC || result == -EDQUOT || result == -EMFILE) {
        collector->error = -result;
    }
    wly_capture_strike_off(capture, recorder->number);
    bool has_saved_itself =
        faccessat(capture, wly_chunks_name(recorder->number).text, F_OK, 0) == 0 &&
        faccessat(capture, wly_pointer_name(recorder->number).text, F_OK, 0) != 0;
    return !has_saved_itself && now_ns - recorder->joined_ns < WLY_JOINING_NS;
}

/* A recorder that is still running keeps its shared memory, and saves the rest itself. */
static void let_go(struct whylate_collector *collector, struct recorder *recorder)
{
    struct wly_drain *drain = recorder->drain;
    bool is_alive = wly_shared_stays_alive(&drain->shared);
    wly_drain_poll(drain);
    if (collector->switches) {
        wly_switches_detach(collector->switches, drain);
    }
    if (is_alive) {
        wly_drain_flush(drain);
    } else {
        wly_drain_finish(drain);
        if (!drain->sink.error) {
            wly_capture_release(collector->claim.directory, recorder->number, drain);
        }
    }
    collector->error = collector->error ? collector->error : drain->sink.error;
    wly_drain_free(drain);
    recorder->drain = NULL;
}

static void flush(const struct whylate_collector *collector, struct wly_drain *drain)
{
    struct wly_progress progress = wly_drain_flush(drain);
    if (collector->switches && progress.host_ns != UINT64_MAX) {
        progress.host_ns = collector->switches_stored_ns;
    }
    if (!drain->sink.error) {
        __atomic_store_n(&drain->shared.area->stored.host_ns, progress.host_ns, __ATOMIC_RELEASE);
        __atomic_store_n(&drain->shared.area->stored.exact_ns, progress.exact_ns, __ATOMIC_RELEASE);
    }
    wly_drain_beat(drain, true);
}

struct round {
    uint64_t now_ns, previous_flush_ns;
    bool checks_life, flushes;
    uint64_t blocks;
};

/* Returns false when it is done with the recorder. */
static bool serve(struct whylate_collector *collector, struct recorder *recorder,
                  struct round *round)
{
    if (!recorder->drain) {
        return try_to_adopt(collector, recorder, round->now_ns);
    }
    round->blocks += wly_drain_poll(recorder->drain);
    wly_deliver_spares(&recorder->drain->shared);
    if (recorder->drain->has_had_records) {
        __atomic_store_n(&collector->has_had_records, true, __ATOMIC_RELAXED);
    }
    if (round->flushes) {
        flush(collector, recorder->drain);
    }
    /* While the collector waited for one process's names, it would not see the others. */
    if (recorder->drain->sink.error ||
        (round->checks_life && !wly_shared_is_alive(&recorder->drain->shared) &&
         !(collector->switches && wly_switches_is_naming(collector->switches, recorder->drain)))) {
        let_go(collector, recorder);
    }
    return recorder->drain != NULL;
}

/* Returns how many processes the feed is recording. */
static size_t serve_feed(struct whylate_collector *collector, const struct round *round)
{
    if (!collector->feed) {
        return 0;
    }
    collector->feeding.flushes = round->flushes;
    collector->feeding.stored_ns = collector->switches_stored_ns;
    size_t count = collector->feed->serve(collector->feed, &collector->feeding);
    collector->error = collector->error ? collector->error : collector->feeding.error;
    return count;
}

static void run_round(struct whylate_collector *collector, struct round *round)
{
    for (uint32_t joined = wly_capture_process_count(collector->claim.directory);
         collector->numbers_seen < joined;) {
        uint32_t number = ++collector->numbers_seen;
        if (wly_map_get(&collector->feeding.numbers, number, 0)) {
            wly_map_remove(&collector->feeding.numbers, number, 0);
        } else {
            *WLY_APPEND(&collector->recorders) = (struct recorder){number, round->now_ns, NULL};
        }
    }
    if (collector->switches) {
        wly_switches_poll(collector->switches);
    }
    if (collector->switches && round->flushes) {
        collector->switches_stored_ns =
            wly_switches_store(collector->switches, round->previous_flush_ns);
    }
    bool uses_counter = false;
    size_t count = 0;
    for (size_t i = 0; i < collector->recorders.count;) {
        struct recorder *recorder = &collector->recorders.items[i];
        if (serve(collector, recorder, round)) {
            uses_counter |= recorder->drain && recorder->drain->uses_counter;
            /* Nobody waits for a forked helper that may never stamp. */
            count += !recorder->drain ||
                     !__atomic_load_n(&recorder->drain->shared.area->standby, __ATOMIC_RELAXED);
            i++;
        } else {
            *recorder = collector->recorders.items[--collector->recorders.count];
        }
    }
    count += serve_feed(collector, round);
    if (collector->switches) {
        wly_switches_look(collector->switches);
    }
    /* Also while nothing is stamped, so that no record falls between two distant pairs. */
    if (round->flushes && uses_counter) {
        wly_clock_map_sample(collector->clock_map);
    }
    __atomic_store_n(&collector->recorder_count, count, __ATOMIC_RELAXED);
}

/* A real-time policy is the user's choice, and stays. */
static void give_way_to_the_program(void)
{
    if (sched_getscheduler(0) == SCHED_OTHER) {
        wly_give_way(0);
    }
}

static void *collect(void *argument)
{
    struct whylate_collector *collector = argument;
    give_way_to_the_program();
    uint64_t life_check_ns = 0;
    uint64_t flush_ns = 0;
    for (bool is_last = false; !is_last && !collector->error;) {
        is_last = __atomic_load_n(&collector->should_stop, __ATOMIC_ACQUIRE);
        struct round round = {.now_ns = wly_now_ns(), .previous_flush_ns = flush_ns};
        round.checks_life = round.now_ns >= life_check_ns;
        round.flushes = round.now_ns >= flush_ns + FLUSH_NS;
        life_check_ns = round.checks_life ? round.now_ns + LIFE_CHECK_NS : life_check_ns;
        flush_ns = round.flushes ? round.now_ns : flush_ns;
        run_round(collector, &round);
        /* Blocks that fill between polls may be those of a small ring, or of one that waits. */
        bool is_behind = round.blocks && wly_now_ns() - round.now_ns > BUSY_POLL_NS * 5;
        if (!is_last && !is_behind) {
            wly_sleep_ns(round.blocks > 2 ? BUSY_POLL_NS : POLL_NS);
        }
    }
    for (size_t i = 0; i < collector->recorders.count; i++) {
        if (collector->recorders.items[i].drain) {
            let_go(collector, &collector->recorders.items[i]);
        }
    }
    if (collector->feed) {
        collector->feed->finish(collector->feed, &collector->feeding);
        collector->error = collector->error ? collector->error : collector->feeding.error;
    }
    /* Here, not at the stop, so that after a failure no program waits or counts on it. */
    wly_capture_unclaim(&collector->claim);
    __atomic_store_n(&collector->recorder_count, 0, __ATOMIC_RELAXED);
    return NULL;
}

static void free_collector(struct whylate_collector *collector)
{
    wly_switches_close(collector->switches);
    wly_compressor_free(collector->compressor);
    wly_clock_map_free(collector->clock_map);
    wly_map_free(&collector->feeding.numbers);
    free(collector->recorders.items);
    free(collector->path);
    free(collector);
}

struct whylate_collector *whylate_collector_start(const char *capture_directory,
                                                  const struct whylate_collect_options *options,
                                                  struct whylate_error *error)
{
    return wly_collector_start_fed(capture_directory, options, NULL, error);
}

struct whylate_collector *wly_collector_start_fed(const char *capture_directory,
                                                  const struct whylate_collect_options *options,
                                                  struct wly_feed *feed,
                                                  struct whylate_error *error)
{
    static const struct whylate_collect_options defaults;
    struct wly_claim claim;
    if (wly_capture_claim(&claim, capture_directory, options ? options : &defaults, error) < 0) {
        return NULL;
    }
    struct whylate_collector *collector = wly_allocate(1, sizeof *collector);
    collector->path = wly_copy_text(capture_directory);
    collector->claim = claim;
    collector->compressor = wly_compressor_new();
    collector->clock_map = wly_clock_map_new();

    if (!options || !options->without_switches) {
        collector->switches = feed ? feed->open_switches(feed) : wly_switches_open(NULL);
    }
    collector->feed = feed;
    collector->feeding = (struct wly_feeding){.capture = claim.directory,
                                              .path = collector->path,
                                              .compressor = collector->compressor,
                                              .clock_map = collector->clock_map,
                                              .switches = collector->switches};
    /* The thread blocks signals, so a SIGXFSZ from its own writes cannot kill the program. */
    int result =
        collector->clock_map ? wly_thread_start(&collector->thread, collect, collector) : ENOMEM;
    if (result != 0) {
        wly_error_set(error, "%s: cannot start the collector: %s", capture_directory,
                      strerror(result));
        wly_capture_unclaim(&claim);
        free_collector(collector);
        return NULL;
    }
    pthread_setname_np(collector->thread, "whylate-collect");
    return collector;
}

void whylate_collector_hurry(struct whylate_collector *collector)
{
    wly_compressor_hurry(collector->compressor);
}

int whylate_collector_stop(struct whylate_collector *collector, struct whylate_error *error)
{
    __atomic_store_n(&collector->should_stop, true, __ATOMIC_RELEASE);
    pthread_join(collector->thread, NULL);
    int result = 0;
    if (collector->error) {
        result = wly_fail(
            error,
            "%s: the collector stopped: %s. What it had stored is whole, and the rings stay in "
            "shared memory; mend the cause, and the next whylate command on the capture saves them",
            collector->path, strerror(collector->error));
    }
    free_collector(collector);
    return result;
}
