#include "collect/attach/tracer.h"

#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/units.h"
#include "collect/attach/calls.h"

#define BUFFER_BYTES (8U << 20)
#define ALL_BUFFERS_BYTES (128U << 20)
#define HIT_BYTES 96U

/* An exec by another thread also ends the first, and its own news follows. */
#define LONGEST_EXEC_NS (50 * WLY_NS_PER_MS)

struct wly_tracer {
    struct wly_attachment_options options;
    struct wly_calls calls;
    struct wly_all_news news;
    uint32_t root;            /* the process that it began with, once it has */
    uint64_t losing_until_ns; /* the end of the latest loss */
    WLY_ARRAY(struct wly_hit_account) cpus;
    bool has_given_up;
    size_t warnings_told, omissions_told;
};

static int find_files(const struct wly_attachment_options *options, struct wly_code_files *files,
                      struct whylate_error *error)
{
    struct wly_tasks family = {0};
    if (options->pid) {
        wly_list_family(options->pid, &family);
    }
    for (size_t i = 0; i < family.all.count; i++) {
        wly_code_files_add_mapped(files, family.all.items[i].pid);
    }
    free(family.all.items);
    /* Any word, since the program may follow taskset or the like. */
    for (char *const *word = options->command; *word; word++) {
        if (!wly_code_files_add_command(files, *word, true) && word == options->command) {
            return wly_fail(error, "%s is no x86-64 program that can be run; check its path",
                            *word);
        }
    }
    for (size_t i = 0; i < options->library_count; i++) {
        if (!wly_code_files_add_command(files, options->libraries[i], false)) {
            return wly_fail(error, "--library %s is no x86-64 library or program; give its path",
                            options->libraries[i]);
        }
    }
    return 0;
}

struct wly_tracer *wly_tracer_new(const struct wly_attachment_options *options,
                                  struct whylate_error *error)
{
    char *refusal = wly_probing_refusal();
    if (refusal) {
        wly_error_set(error, "calls cannot be recorded: %s", refusal);
        free(refusal);
        return NULL;
    }
    struct wly_code_files files = {0};
    struct wly_search search = {.wanteds = options->wanteds};
    char *program = options->pid ? wly_format_text("process %u", options->pid)
                                 : wly_copy_text(options->command[0]);
    int result = find_files(options, &files, error);
    result = result < 0 ? result : wly_code_files_search(&files, &search, program, error);
    free(program);
    if (result < 0) {
        wly_code_files_free(&files);
        wly_search_free(&search);
        return NULL;
    }
    size_t share = ALL_BUFFERS_BYTES / (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    size_t bytes =
        options->buffer_bytes ? options->buffer_bytes : WLY_MIN(BUFFER_BYTES, share / 2 + 1);
    struct wly_placer *placer = wly_placer_new(&files, &search, bytes, error);
    if (!placer) {
        return NULL;
    }
    struct wly_tracer *tracer = wly_allocate(1, sizeof *tracer);
    tracer->options = *options;
    tracer->calls.placer = placer;
    tracer->calls.traced.wanteds = options->wanteds;
    tracer->calls.traced.buffer_bytes = wly_hits_buffer_bytes(wly_placer_hits(placer));
    return tracer;
}

void wly_tracer_free(struct wly_tracer *tracer)
{
    if (!tracer) {
        return;
    }
    for (size_t i = 0; i < tracer->news.all.count; i++) {
        if (tracer->news.all.items[i].sort == WLY_NEWS_CODE) {
            free(tracer->news.all.items[i].code.path);
        }
    }
    wly_placer_free(tracer->calls.placer);
    wly_map_free(&tracer->calls.traced.processes);
    free(tracer->news.all.items);
    free(tracer->cpus.items);
    free(tracer);
}

int wly_tracer_begin(struct wly_tracer *tracer, uint32_t pid, bool from_exec,
                     struct whylate_error *error)
{
    int result = wly_placer_begin(tracer->calls.placer, pid, from_exec, error);
    __atomic_store_n(&tracer->root, result == 0 ? pid : 0, __ATOMIC_RELEASE);
    return result;
}

bool wly_tracer_has_given_up(const struct wly_tracer *tracer)
{
    return __atomic_load_n(&tracer->has_given_up, __ATOMIC_RELAXED);
}

static struct wly_notes *notes_of(struct wly_tracer *tracer)
{
    return wly_placer_notes(tracer->calls.placer);
}

static void give_up(struct wly_tracer *tracer)
{
    if (tracer->has_given_up) {
        return;
    }
    __atomic_store_n(&tracer->has_given_up, true, __ATOMIC_RELAXED);
    wly_placer_retire(tracer->calls.placer);
    /* Without a gap, the calls that are under way would seem to hang. */
    wly_traced_lose(&tracer->calls.traced, 1);
    char *text = wly_format_text(
        "the probes were hit more than %s times a second on one CPU or thread, which "
        "slows the program, so they were removed and later calls are "
        "missing; name a function that is called less, or raise --max-hits",
        wly_count(tracer->options.most_hits_per_second).text);
    tracer->options.on_note(text, true);
    wly_note(&notes_of(tracer)->omissions, text);
}

static struct wly_traced_thread *thread_of(struct wly_tracer *tracer, uint32_t pid, uint32_t tid)
{
    return wly_traced_thread_of(wly_traced_process_of(&tracer->calls.traced, pid), tid);
}

static void charge(struct wly_tracer *tracer, const struct wly_news *news, uint64_t hits)
{
    struct wly_hit_account *cpu = WLY_AT(&tracer->cpus, news->cpu);
    uint64_t cost_ns = hits * (WLY_NS_PER_SECOND / tracer->options.most_hits_per_second);
    if (news->sort == WLY_NEWS_HIT) {
        wly_account_charge(&thread_of(tracer, news->pid, news->tid)->account, news->time_ns,
                           cost_ns);
    }
    wly_account_charge(cpu, news->time_ns, cost_ns);
    if (wly_account_settle(cpu, news->time_ns, 0)) {
        give_up(tracer);
    }
}

static void settle_threads(struct wly_tracer *tracer, uint64_t now_ns)
{
    WLY_MAP_EACH (each, &tracer->calls.traced.processes) {
        struct wly_traced_process *process = (void *)(uintptr_t)each->value;
        WLY_MAP_EACH (slot, &process->threads) {
            struct wly_traced_thread *thread = (void *)(uintptr_t)slot->value;
            if (wly_account_settle(&thread->account, now_ns, thread->tid)) {
                give_up(tracer);
            }
        }
    }
}

/* A thread that had inherited an event when it was given its own reports each hit twice. */
static bool is_copy(struct wly_tracer *tracer, const struct wly_news *hit, uint32_t set)
{
    struct wly_traced_thread *thread = thread_of(tracer, hit->pid, hit->tid);
    uint64_t event = wly_map_get(&thread->events, set, hit->cpu);
    if (!event) {
        wly_map_put(&thread->events, set, hit->cpu, hit->event);
    }
    return event && event != hit->event;
}

static void take_hit(struct wly_tracer *tracer, const struct wly_news *hit)
{
    const struct wly_placed_site *placed = wly_placer_site(tracer->calls.placer, hit->hit.site);
    if (tracer->has_given_up || !placed || hit->time_ns < placed->since_ns ||
        is_copy(tracer, hit, placed->set)) {
        return;
    }
    if (hit->time_ns <= tracer->losing_until_ns) {
        wly_traced_lose(&tracer->calls.traced, 1);
    } else {
        wly_calls_take(&tracer->calls, &placed->site, hit);
    }
    charge(tracer, hit, 1);
}

/* The end of one call and the start of the next may both be lost, which would make one long call.
 */
static void begin_loss(struct wly_tracer *tracer, const struct wly_news *loss)
{
    struct wly_traced *traced = &tracer->calls.traced;
    tracer->losing_until_ns = WLY_MAX(tracer->losing_until_ns, loss->until_ns);
    WLY_MAP_EACH (slot, &traced->processes) {
        wly_calls_forget((void *)(uintptr_t)slot->value);
    }
    traced->sufficient_bytes = WLY_MAX(traced->sufficient_bytes, 2 * traced->buffer_bytes);
    wly_traced_lose(traced, 1);
    wly_note(&notes_of(tracer)->omissions,
             wly_copy_text("the kernel's buffer for calls overflowed, and those of that time are "
                           "missing; give a larger --ring-size"));
}

static void end_process(struct wly_tracer *tracer, uint32_t pid, bool has_ended)
{
    struct wly_traced_process *process = wly_traced_process_of(&tracer->calls.traced, pid);
    wly_calls_forget(process);
    wly_traced_end_process(&tracer->calls.traced, process, notes_of(tracer), has_ended);
}

static void take_birth(struct wly_tracer *tracer, const struct wly_news *news)
{
    struct wly_traced_thread *parent = thread_of(tracer, news->parent.pid, news->parent.tid);
    if (!*parent->name) {
        wly_task_name(parent->tid, parent->name);
    }
    if (news->pid == news->tid) {
        end_process(tracer, news->pid, true); /* its number may be used again */
        wly_placer_note_birth(tracer->calls.placer, news);
    }
    memcpy(thread_of(tracer, news->pid, news->tid)->name, parent->name, sizeof parent->name);
}

static void take_exit(struct wly_tracer *tracer, const struct wly_news *news)
{
    struct wly_traced_process *process = wly_traced_process_of(&tracer->calls.traced, news->pid);
    wly_traced_end_thread(process, news->tid);
    process->left_ns = news->tid == news->pid ? news->time_ns : process->left_ns;
}

static void take(struct wly_tracer *tracer, const struct wly_news *news)
{
    struct wly_traced *traced = &tracer->calls.traced;
    if (news->sort == WLY_NEWS_HIT) {
        take_hit(tracer, news);
    } else if (news->sort == WLY_NEWS_BIRTH) {
        take_birth(tracer, news);
    } else if (news->sort == WLY_NEWS_EXEC || news->sort == WLY_NEWS_NAME) {
        if (news->sort == WLY_NEWS_EXEC) {
            end_process(tracer, news->pid, true);
        }
        memcpy(thread_of(tracer, news->pid, news->tid)->name, news->name, sizeof news->name);
    } else if (news->sort == WLY_NEWS_EXIT) {
        take_exit(tracer, news);
    } else if (news->sort == WLY_NEWS_CODE) {
        wly_placer_note_code(tracer->calls.placer, news);
    } else if (news->sort == WLY_NEWS_LOSS) {
        begin_loss(tracer, news);
    } else if (!tracer->has_given_up) {
        traced->sufficient_bytes =
            WLY_MAX(traced->sufficient_bytes, traced->buffer_bytes + news->lost * HIT_BYTES);
        wly_traced_lose(traced, news->lost - (news->lost > 0)); /* one was counted at its start */
        charge(tracer, news, news->lost);
    }
}

/* A thread's earlier hit may lie in a buffer that has just been read, so only what is older than
 * the whole reading is certain to be in order. Returns that time. */
static uint64_t take_news(struct wly_tracer *tracer)
{
    uint64_t until_ns = wly_now_ns();
    struct wly_all_news *news = &tracer->news;
    wly_hits_read(wly_placer_hits(tracer->calls.placer), news);
    size_t done = 0;
    for (; done < news->all.count && news->all.items[done].time_ns < until_ns; done++) {
        take(tracer, &news->all.items[done]);
    }
    news->all.count -= done;
    if (done) {
        memmove(news->all.items, news->all.items + done, news->all.count * sizeof *news->all.items);
    }
    return until_ns;
}

/* The kernel drops the events of a process that gains privileges, and reports that as its exit. */
static void check_for_escape(struct wly_tracer *tracer, struct wly_traced_process *process,
                             uint64_t taken_ns)
{
    if (!process->left_ns || process->left_ns + LONGEST_EXEC_NS > taken_ns) {
        return;
    }
    process->left_ns = 0;
    if (!wly_task_is_ending(process->pid)) {
        char name[16];
        wly_task_name(process->pid, name);
        wly_note(&notes_of(tracer)->omissions,
                 wly_format_text("%s gained privileges as it started, so the kernel removed its "
                                 "probes; attach to it with -p once it runs",
                                 name));
    }
}

/* Not by the news of exits, which may be lost. */
static void end_gone_processes(struct wly_tracer *tracer, uint64_t taken_ns)
{
    WLY_ARRAY(uint32_t) gone = {0};
    WLY_MAP_EACH (slot, &tracer->calls.traced.processes) {
        struct wly_traced_process *process = (void *)(uintptr_t)slot->value;
        check_for_escape(tracer, process, taken_ns);
        if (process->gone_ns && process->gone_ns < taken_ns) {
            *WLY_APPEND(&gone) = process->pid;
        } else if (!process->gone_ns && !wly_process_runs(process->pid)) {
            process->gone_ns = wly_now_ns();
            wly_placer_note_end(tracer->calls.placer, process->pid);
        }
    }
    for (size_t i = 0; i < gone.count; i++) {
        end_process(tracer, gone.items[i], true);
    }
    free(gone.items);
}

static void tell_new(const struct wly_tracer *tracer, const struct wly_names *notes, size_t *told)
{
    for (; *told < notes->texts.count; ++*told) {
        tracer->options.on_note(notes->texts.items[*told], false);
    }
}

static void tell_of_notes(struct wly_tracer *tracer)
{
    tell_new(tracer, &notes_of(tracer)->warnings, &tracer->warnings_told);
    tell_new(tracer, &notes_of(tracer)->omissions, &tracer->omissions_told);
}

size_t wly_tracer_serve(struct wly_tracer *tracer, struct wly_feeding *feeding)
{
    struct wly_traced *traced = &tracer->calls.traced;
    traced->feeding = feeding;
    wly_placer_lock(tracer->calls.placer);
    uint64_t taken_ns = take_news(tracer);
    if (feeding->flushes) {
        end_gone_processes(tracer, taken_ns);
        settle_threads(tracer, taken_ns);
        wly_traced_flush(traced, notes_of(tracer), taken_ns);
        tell_of_notes(tracer);
    }
    wly_placer_unlock(tracer->calls.placer);
    /* A daemon that the program leaves behind may make its first call at any time. */
    uint32_t root = __atomic_load_n(&tracer->root, __ATOMIC_ACQUIRE);
    bool has_outlived_root = root && !wly_map_get(&traced->processes, root, 0);
    return has_outlived_root && !tracer->has_given_up ? traced->processes.count
                                                      : traced->stand_in_count;
}

static void note_what_was_missed(struct wly_tracer *tracer)
{
    const struct wly_wanteds *wanteds = tracer->options.wanteds;
    for (size_t i = 0; i < wanteds->all.count && tracer->calls.seen; i++) {
        if (!(tracer->calls.seen >> i & 1)) {
            wly_note(&notes_of(tracer)->warnings,
                     wly_format_text("%s was never reached", wanteds->all.items[i].name));
        }
    }
    if (wly_hits_miss_a_cpu(wly_placer_hits(tracer->calls.placer))) {
        wly_note(&notes_of(tracer)->omissions,
                 wly_copy_text("a CPU came online, and calls on it were not seen; record again"));
    }
}

void wly_tracer_finish(struct wly_tracer *tracer, struct wly_feeding *feeding)
{
    struct wly_traced *traced = &tracer->calls.traced;
    traced->feeding = feeding;
    wly_placer_lock(tracer->calls.placer);
    take_news(tracer);
    wly_placer_unlock(tracer->calls.placer);
    wly_placer_join(tracer->calls.placer);
    note_what_was_missed(tracer);
    while (traced->processes.count) {
        uint32_t pid = (uint32_t)wly_map_next(&traced->processes, NULL)->key;
        end_process(tracer, pid, !wly_process_runs(pid));
    }
    const struct wly_notes *notes = notes_of(tracer);
    uint32_t root = __atomic_load_n(&tracer->root, __ATOMIC_ACQUIRE);
    if (root &&
        traced->notes_written < notes->warnings.texts.count + notes->omissions.texts.count) {
        struct wly_stand_in *bearer = wly_stand_in_open(feeding, root, "whylate", NULL);
        if (bearer) {
            wly_stand_in_write_notes(bearer, notes);
            wly_stand_in_close(bearer, feeding, true);
        }
    }
    tell_of_notes(tracer);
}
