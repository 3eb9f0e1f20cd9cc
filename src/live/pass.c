/* One pass over the event stream for any number of consumers, each in a lane of its own. */
#include "live/pass.h"

#include <dlfcn.h>

#include "base/error.h"
#include "base/thread.h"
#include "format/clock.h"
#include "live/lane.h"
#include "stream/reader.h"
#include "stream/view.h"

#define DEFAULT_QUEUE_BYTES ((size_t)1 << 30)
#define STOP_WAIT_NS WLY_NS_PER_SECOND
#define SATED_SLEEP_NS (WLY_NS_PER_MS / 2)

_Static_assert(WHYLATE_MAX_EVENTS == WLY_MAX_EVENTS, "consumers size their tables by this");

struct whylate_pass {
    struct whylate_reader *reader;
    struct whylate_pass_options options;
    WLY_ARRAY(struct wly_lane *) lanes;
    struct wly_texts warnings;
    bool has_run;
    _Atomic uint64_t stopped_at_ns; /* 0 until it is stopped */
    uint64_t frontier_ns;
    atomic_bool read_failed;
    struct whylate_error read_error;

    pthread_mutex_t snapshot_lock;
    struct whylate_reader *snapshot; /* live: the reader's tables as of its latest batch */

    bool has_thread;
    pthread_t thread;
};

struct whylate_pass *whylate_pass_new(struct whylate_reader *reader,
                                      const struct whylate_pass_options *options)
{
    struct whylate_pass *pass = wly_allocate(1, sizeof *pass);
    pass->reader = reader;
    if (options) {
        pass->options = *options;
    }
    if (!pass->options.queue_bytes) {
        pass->options.queue_bytes = DEFAULT_QUEUE_BYTES;
    }
    pthread_mutex_init(&pass->snapshot_lock, NULL);
    return pass;
}

int wly_pass_narrow(struct whylate_pass *pass, const char *events, const char *streams,
                    const char *where, struct whylate_error *error)
{
    return wly_lane_narrow(pass->lanes.items[pass->lanes.count - 1], events, streams, where, error);
}

static int add_lane(struct whylate_pass *pass, const struct whylate_consumer *consumer,
                    void *library, struct whylate_error *error)
{
    struct wly_lane *lane = wly_allocate(1, sizeof *lane);
    lane->pass = pass;
    lane->options = &pass->options;
    lane->source = pass->reader;
    lane->consumer = *consumer;
    lane->name = wly_copy_text(consumer->name ? consumer->name : "consumer");
    lane->library = library;
    lane->reader = pass->reader;
    int status =
        pass->has_run
            ? wly_fail(error, "%s: the pass has begun; add consumers before", lane->name)
            : wly_lane_narrow(lane, consumer->events, consumer->streams, consumer->where, error);
    if (status < 0) {
        wly_lane_free(lane);
        return -1;
    }
    *WLY_APPEND(&pass->lanes) = lane;
    return 0;
}

int whylate_pass_add(struct whylate_pass *pass, const struct whylate_consumer *consumer,
                     struct whylate_error *error)
{
    return add_lane(pass, consumer, NULL, error);
}

int whylate_pass_load(struct whylate_pass *pass, const char *path, const char *argument,
                      struct whylate_error *error)
{
    /* Without a slash, dlopen() would search the system's libraries and not this directory. */
    char *file = wly_format_text("%s%s", strchr(path, '/') ? "" : "./", path);
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    free(file);
    if (!library) {
        return wly_fail(error, "%s; give the path of a plug-in built with `cc -shared -fPIC`",
                        dlerror());
    }
    __typeof__(whylate_plugin_v1) *describe = dlsym(library, "whylate_plugin_v1");
    struct whylate_consumer consumer = {0};
    struct whylate_error why = {"it does not define whylate_plugin_v1(); see docs/consumers.md"};
    if (describe) {
        wly_error_set(&why, "it refused to start, and gave no reason");
    }
    if (!describe || describe(&consumer, argument ? argument : "", &why) < 0) {
        dlclose(library);
        return wly_fail(error, "%s: %s", path, why.message);
    }
    consumer.name = consumer.name ? consumer.name : path;
    return add_lane(pass, &consumer, library, error);
}

static void refresh_view(struct wly_lane *lane)
{
    pthread_mutex_lock(&lane->pass->snapshot_lock);
    wly_view_update(lane->reader, lane->pass->snapshot);
    pthread_mutex_unlock(&lane->pass->snapshot_lock);
}

static void *consume_live(void *argument)
{
    struct wly_lane *lane = argument;
    refresh_view(lane);
    wly_lane_begin(lane);
    for (int status = 1; status > 0 && !atomic_load(&lane->is_done);) {
        struct whylate_batch batch;
        status = wly_queue_take(lane->queue, &batch, &lane->error);
        refresh_view(lane);
        if (wly_lane_succeeded(lane, status) && status > 0) {
            wly_lane_deliver(lane, batch);
        }
    }
    if (!atomic_load(&lane->pass->read_failed)) {
        wly_lane_finish(lane);
    }
    return NULL;
}

enum demand {
    DEMAND_NONE,
    DEMAND_LATER,
    DEMAND_NOW
};

/* A simulation's frontier says nothing of our clock, so there the wait runs to its limit. */
static bool has_stopped(struct whylate_pass *pass)
{
    uint64_t stopped_at_ns = atomic_load(&pass->stopped_at_ns);
    if (!stopped_at_ns || !pass->snapshot) {
        return stopped_at_ns != 0;
    }
    uint64_t waited_ns = wly_now_ns() - stopped_at_ns;
    return pass->frontier_ns > stopped_at_ns ||
           (waited_ns > STOP_WAIT_NS && waited_ns - STOP_WAIT_NS > pass->reader->options.window_ns);
}

/* Live, the fastest consumer sets the pace, so that a lone consumer never misses a record here. */
static enum demand demand_of(struct whylate_pass *pass)
{
    size_t open = 0, sated = 0;
    for (size_t i = 0; i < pass->lanes.count; i++) {
        struct wly_lane *lane = pass->lanes.items[i];
        if (wly_lane_is_open(lane)) {
            open++;
            sated += lane->queue && wly_queue_is_ample(lane->queue);
        }
    }
    if (has_stopped(pass)) {
        return DEMAND_NONE;
    }
    if (open == 0) {
        return pass->has_thread && pass->snapshot ? DEMAND_NOW : DEMAND_NONE;
    }
    return sated == open || (sated > 0 && pass->options.wait_for_slowest) ? DEMAND_LATER
                                                                          : DEMAND_NOW;
}

static void read_to_end(struct whylate_pass *pass)
{
    int status = 1;
    for (enum demand demand; status > 0 && (demand = demand_of(pass)) != DEMAND_NONE;) {
        if (demand == DEMAND_LATER) {
            wly_sleep_ns(SATED_SLEEP_NS);
            continue;
        }
        struct whylate_batch batch;
        status = whylate_reader_next(pass->reader, &batch, &pass->read_error);
        atomic_store(&pass->read_failed, status < 0);
        pass->frontier_ns = status > 0 ? batch.frontier_ns : 0;
        if (pass->snapshot) {
            pthread_mutex_lock(&pass->snapshot_lock);
            wly_view_update(pass->snapshot, pass->reader);
            pthread_mutex_unlock(&pass->snapshot_lock);
        }
        for (size_t i = 0; status > 0 && i < pass->lanes.count; i++) {
            wly_lane_feed(pass->lanes.items[i], batch);
        }
    }
}

static int start_thread(pthread_t *thread, void *(*run)(void *), void *argument,
                        struct whylate_error *error)
{
    int failure = wly_thread_start(thread, run, argument);
    if (failure) {
        return wly_fail(error, "cannot start a thread: %s; raise the limit on processes",
                        strerror(failure));
    }
    return 0;
}

static void run_live(struct whylate_pass *pass)
{
    pass->snapshot = wly_view_new(pass->reader);
    size_t started = 0;
    for (; started < pass->lanes.count; started++) {
        struct wly_lane *lane = pass->lanes.items[started];
        lane->reader = wly_view_new(pass->reader);
        lane->queue = wly_queue_new(pass->options.queue_bytes);
        if (start_thread(&lane->thread, consume_live, lane, &pass->read_error) < 0) {
            atomic_store(&pass->read_failed, true);
            break;
        }
    }
    if (started == pass->lanes.count) {
        read_to_end(pass);
    }
    for (size_t i = 0; i < started; i++) {
        wly_queue_close(pass->lanes.items[i]->queue);
    }
    for (size_t i = 0; i < started; i++) {
        pthread_join(pass->lanes.items[i]->thread, NULL);
    }
}

static void run_offline(struct whylate_pass *pass)
{
    for (size_t i = 0; i < pass->lanes.count; i++) {
        struct wly_lane *lane = pass->lanes.items[i];
        wly_lane_begin(lane);
        if (!lane->consumer.event && !lane->consumer.batch) {
            atomic_store(&lane->is_done, true); /* so nothing is read for its sake */
        }
    }
    read_to_end(pass);
    for (size_t i = 0; !atomic_load(&pass->read_failed) && i < pass->lanes.count; i++) {
        wly_lane_finish(pass->lanes.items[i]);
    }
}

static void *run(void *argument)
{
    struct whylate_pass *pass = argument;
    if (whylate_reader_is_live(pass->reader)) {
        run_live(pass);
    } else {
        run_offline(pass);
    }
    for (size_t i = 0; i < pass->lanes.count; i++) {
        if (pass->lanes.items[i]->finished) {
            wly_lane_warn(pass->lanes.items[i], pass->snapshot || !has_stopped(pass),
                          &pass->warnings);
        }
    }
    return NULL;
}

/* One line for each failure. */
static int report(struct whylate_pass *pass, struct whylate_error *error)
{
    struct whylate_error all = {""};
    if (atomic_load(&pass->read_failed)) {
        all = pass->read_error;
    }
    for (size_t i = 0; i < pass->lanes.count; i++) {
        struct wly_lane *lane = pass->lanes.items[i];
        if (lane->failed || atomic_load(&lane->filter_failed)) {
            const char *why = lane->failed ? lane->error.message : lane->filter_error.message;
            struct whylate_error before = all;
            wly_error_set(&all, "%s%s%s: %s", before.message, *before.message ? "; " : "",
                          lane->name, *why ? why : "it failed, and gave no reason");
        }
    }
    return *all.message ? wly_fail(error, "%s", all.message) : 0;
}

static int claim(struct whylate_pass *pass, struct whylate_error *error)
{
    if (pass->has_run) {
        return wly_fail(error, "the pass has already run; make a new one");
    }
    pass->has_run = true;
    return 0;
}

int whylate_pass_run(struct whylate_pass *pass, struct whylate_error *error)
{
    if (claim(pass, error) < 0) {
        return -1;
    }
    run(pass);
    return report(pass, error);
}

int whylate_pass_start(struct whylate_pass *pass, struct whylate_error *error)
{
    if (claim(pass, error) < 0) {
        return -1;
    }
    pass->has_thread = true;
    if (start_thread(&pass->thread, run, pass, error) < 0) {
        pass->has_thread = false;
        return -1;
    }
    return 0;
}

int whylate_pass_wait(struct whylate_pass *pass, struct whylate_error *error)
{
    if (pass->has_thread) {
        pthread_join(pass->thread, NULL);
        pass->has_thread = false;
    }
    return report(pass, error);
}

void whylate_pass_stop(struct whylate_pass *pass)
{
    uint64_t running = 0;
    atomic_compare_exchange_strong(&pass->stopped_at_ns, &running, wly_now_ns());
}

const char *whylate_pass_warning(const struct whylate_pass *pass, size_t index)
{
    return wly_texts_at(&pass->warnings, index);
}

void whylate_pass_free(struct whylate_pass *pass)
{
    if (!pass) {
        return;
    }
    whylate_pass_stop(pass);
    whylate_pass_wait(pass, NULL);
    for (size_t i = 0; i < pass->lanes.count; i++) {
        wly_lane_free(pass->lanes.items[i]);
    }
    free(pass->lanes.items);
    if (pass->snapshot) {
        wly_view_free(pass->snapshot);
    }
    wly_texts_free(&pass->warnings);
    pthread_mutex_destroy(&pass->snapshot_lock);
    free(pass);
}
