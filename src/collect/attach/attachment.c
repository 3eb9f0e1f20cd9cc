#include "collect/attach/attachment.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "collect/attach/onlooker.h"
#include "collect/attach/tracer.h"
#include "collect/proc.h"

#define MAX_LISTINGS 5U

struct wly_attachment {
    struct wly_feed feed; /* first */
    uint32_t pid;
    struct wly_tracer *tracer;
    struct wly_onlooker *onlooker;
    bool is_served, is_finished;
};

static void list_all_threads(uint32_t pid, struct wly_tasks *threads)
{
    struct wly_tasks family = {0};
    wly_list_family(pid, &family);
    for (size_t i = 0; i < family.all.count; i++) {
        wly_list_threads(family.all.items[i].pid, threads);
    }
    free(family.all.items);
}

static bool has_new_threads(uint32_t pid, const struct wly_tasks *known)
{
    struct wly_tasks threads = {0};
    struct wly_map tids = {0};
    list_all_threads(pid, &threads);
    for (size_t i = 0; i < known->all.count; i++) {
        wly_map_put(&tids, known->all.items[i].tid, 0, 1);
    }
    bool has_new = false;
    for (size_t i = 0; i < threads.all.count; i++) {
        has_new |= !wly_map_get(&tids, threads.all.items[i].tid, 0);
    }
    wly_map_free(&tids);
    free(threads.all.items);
    return has_new;
}

/* A thread that is started meanwhile may or may not have inherited the events. */
static struct wly_switches *open_switches(struct wly_feed *feed)
{
    const struct wly_attachment *attachment = (struct wly_attachment *)feed;
    if (!attachment->pid) {
        return wly_switches_open(NULL);
    }
    struct wly_switches *switches = NULL;
    struct wly_tasks threads = {0};
    for (unsigned i = 0; i < MAX_LISTINGS && (!i || has_new_threads(attachment->pid, &threads));
         i++) {
        threads.all.count = 0;
        list_all_threads(attachment->pid, &threads);
        wly_switches_close(switches);
        switches = wly_switches_open(&threads);
    }
    free(threads.all.items);
    return switches;
}

static size_t serve(struct wly_feed *feed, struct wly_feeding *feeding)
{
    struct wly_attachment *attachment = (struct wly_attachment *)feed;
    size_t count = attachment->onlooker ? wly_onlooker_serve(attachment->onlooker, feeding) : 0;
    count += attachment->tracer ? wly_tracer_serve(attachment->tracer, feeding) : 0;
    __atomic_store_n(&attachment->is_served, true, __ATOMIC_RELEASE);
    return count;
}

static void finish(struct wly_feed *feed, struct wly_feeding *feeding)
{
    struct wly_attachment *attachment = (struct wly_attachment *)feed;
    feeding->detached_ns = wly_now_ns();
    if (attachment->tracer) {
        wly_tracer_finish(attachment->tracer, feeding);
    }
    if (attachment->onlooker) {
        wly_onlooker_finish(attachment->onlooker, feeding);
    }
    __atomic_store_n(&attachment->is_finished, true, __ATOMIC_RELEASE);
}

static int check_process(uint32_t pid, struct whylate_error *error)
{
    char text[1024];
    wly_read_text(text, sizeof text, "/proc/%u/status", pid);
    uint64_t process = wly_number_after(text, "Tgid:");
    if (!wly_process_runs(pid) || pid == (uint32_t)getpid()) {
        return wly_fail(error, "there is no process %u; `pgrep NAME` gives a program's pid", pid);
    }
    if (process != pid) {
        return wly_fail(error, "%u is a thread; give its process, -p %u", pid, (uint32_t)process);
    }
    if (!wly_read_text(text, sizeof text, "/proc/%u/maps", wly_living_thread(pid))) {
        return wly_fail(error,
                        "process %u cannot be looked at (%s); run whylate as its user, or "
                        "with sudo",
                        pid, strerror(errno));
    }
    return 0;
}

/* A file that another user made there would keep the program from saving its rings at its end. */
static int share_capture(const struct wly_attachment_options *options,
                         struct whylate_collect_options *collecting, struct whylate_error *error)
{
    struct stat process;
    char path[32];
    snprintf(path, sizeof path, "/proc/%u", options->pid);
    if (collecting->replace || stat(path, &process) != 0 || process.st_uid != geteuid()) {
        return wly_fail(error, "%s is process %u's own capture; %s, or give another directory",
                        options->capture, options->pid,
                        collecting->replace ? "leave out --force" : "run whylate as its user");
    }
    collecting->append = true;
    return 0;
}

static int look_on(struct wly_attachment *attachment, const struct wly_attachment_options *options,
                   struct whylate_collect_options *collecting, struct whylate_error *error)
{
    struct wly_onlooker *onlooker = wly_onlooker_new(options->pid);
    if (onlooker && wly_onlooker_records_into(onlooker, options->capture)) {
        wly_onlooker_free(onlooker);
        return share_capture(options, collecting, error);
    }
    attachment->onlooker = onlooker;
    if (!onlooker && !options->wanteds->all.count) {
        return wly_fail(error,
                        "process %u records nothing, as it has no probes or was not started with "
                        "WHYLATE_DIR; say what to time with --function NAME",
                        options->pid);
    }
    return 0;
}

struct wly_attachment *wly_attachment_new(const struct wly_attachment_options *options,
                                          struct whylate_collect_options *collecting,
                                          struct whylate_error *error)
{
    struct wly_attachment *attachment = wly_allocate(1, sizeof *attachment);
    attachment->feed = (struct wly_feed){open_switches, serve, finish};
    attachment->pid = options->pid;
    bool is_good = !options->pid || (check_process(options->pid, error) == 0 &&
                                     look_on(attachment, options, collecting, error) == 0);
    if (is_good && options->wanteds->all.count) {
        attachment->tracer = wly_tracer_new(options, error);
        is_good = attachment->tracer != NULL;
    }
    if (!is_good) {
        wly_attachment_free(attachment);
    }
    return is_good ? attachment : NULL;
}

void wly_attachment_free(struct wly_attachment *attachment)
{
    if (attachment) {
        wly_tracer_free(attachment->tracer);
        wly_onlooker_free(attachment->onlooker);
    }
    free(attachment);
}

struct wly_feed *wly_attachment_feed(struct wly_attachment *attachment)
{
    return &attachment->feed;
}

int wly_attachment_begin(struct wly_attachment *attachment, uint32_t pid,
                         struct whylate_error *error)
{
    while (!__atomic_load_n(&attachment->is_served, __ATOMIC_ACQUIRE)) {
        wly_sleep_ns(WLY_NS_PER_MS);
    }
    return attachment->tracer ? wly_tracer_begin(attachment->tracer, pid, !attachment->pid, error)
                              : 0;
}

bool wly_attachment_goes_on(const struct wly_attachment *attachment)
{
    return !__atomic_load_n(&attachment->is_finished, __ATOMIC_ACQUIRE) &&
           !(attachment->tracer && wly_tracer_has_given_up(attachment->tracer));
}
