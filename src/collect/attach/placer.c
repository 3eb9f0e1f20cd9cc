#include "collect/attach/placer.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/thread.h"
#include "base/units.h"
#include "collect/proc.h"
#include "format/clock.h"

/* Each costs a descriptor for every thread and CPU, and a little at every pthread_create(). */
#define MAX_SETS 32U
#define MAX_SITES 8192U
#define MAX_LISTINGS 16U

struct request {
    uint32_t pid;
    uint64_t time_ns;
    /* One of these: */
    uint64_t return_address;
    struct wly_mapping code;
    uint32_t parent; /* of a process that needs anchors */
};

struct requests {
    WLY_ARRAY(struct request) all;
};

struct wly_placer {
    struct wly_code_files files;
    struct wly_search search;
    struct wly_definitions *definitions;
    struct wly_hits *hits;
    uint32_t set; /* that is being defined */
    size_t first_of_set;
    WLY_ARRAY(uint64_t) tracepoints; /* of those that have been placed */
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t has_work;
    WLY_ARRAY(struct wly_placed_site) sites;
    struct wly_notes notes;
    struct wly_map pids; /* with the time from which each has had its anchors */
    struct requests requests;
    bool is_retired;
};

void wly_placer_lock(struct wly_placer *placer)
{
    pthread_mutex_lock(&placer->lock);
}

void wly_placer_unlock(struct wly_placer *placer)
{
    pthread_mutex_unlock(&placer->lock);
}

struct wly_hits *wly_placer_hits(struct wly_placer *placer)
{
    return placer->hits;
}

const struct wly_placed_site *wly_placer_site(const struct wly_placer *placer, uint64_t number)
{
    return number < placer->sites.count ? &placer->sites.items[number] : NULL;
}

struct wly_notes *wly_placer_notes(struct wly_placer *placer)
{
    return &placer->notes;
}

static void request(struct wly_placer *placer, struct request what)
{
    *WLY_APPEND(&placer->requests.all) = what;
    pthread_cond_signal(&placer->has_work);
}

void wly_placer_note_birth(struct wly_placer *placer, const struct wly_news *birth)
{
    wly_map_put(&placer->pids, birth->pid, 0, UINT64_MAX);
    if (wly_hits_need_anchors(placer->hits)) {
        request(placer, (struct request){.pid = birth->pid,
                                         .time_ns = birth->time_ns,
                                         .parent = birth->parent.pid});
    }
}

void wly_placer_note_end(struct wly_placer *placer, uint32_t pid)
{
    wly_map_remove(&placer->pids, pid, 0);
}

void wly_placer_note_code(struct wly_placer *placer, const struct wly_news *code)
{
    request(placer, (struct request){code->pid, code->time_ns, 0, code->code, 0});
}

void wly_placer_note_caller(struct wly_placer *placer, uint32_t pid, uint64_t return_address)
{
    request(placer, (struct request){.pid = pid, .return_address = return_address});
}

void wly_placer_retire(struct wly_placer *placer)
{
    placer->is_retired = true;
    pthread_cond_signal(&placer->has_work);
}

static void copy_names(struct wly_names *to, const struct wly_names *from)
{
    for (size_t i = 0; i < from->texts.count; i++) {
        wly_names_add(to, from->texts.items[i]);
    }
}

static void publish_notes(struct wly_placer *placer)
{
    wly_placer_lock(placer);
    copy_names(&placer->notes.warnings, &placer->search.notes.warnings);
    copy_names(&placer->notes.omissions, &placer->search.notes.omissions);
    wly_placer_unlock(placer);
}

/* Returns 0 or a negative errno value. */
static int define_sites(struct wly_placer *placer, struct wly_code_file *file)
{
    bool fits = placer->set < MAX_SETS && placer->sites.count + file->sites.all.count <= MAX_SITES;
    int result = fits || !file->sites.all.count ? 0 : -E2BIG;
    for (size_t i = 0; i < file->sites.all.count && result == 0; i++) {
        const struct wly_site *site = &file->sites.all.items[i];
        wly_placer_lock(placer);
        *WLY_APPEND(&placer->sites) = (struct wly_placed_site){*site, placer->set, UINT64_MAX};
        wly_placer_unlock(placer);
        result = wly_define_site(placer->definitions, placer->set, file->file, site,
                                 (uint32_t)placer->sites.count - 1);
    }
    file->sites.all.count = 0;
    return result;
}

/* A thread that is started meanwhile may or may not inherit the event, so it gets one too. */
static int follow_all(struct wly_placer *placer, uint64_t tracepoint, bool from_exec)
{
    struct wly_map followed = {0};
    int result = 0;
    size_t count_before = SIZE_MAX;
    for (unsigned i = 0; i < MAX_LISTINGS && result == 0 && followed.count != count_before; i++) {
        struct wly_tasks processes = {0};
        struct wly_tasks threads = {0};
        wly_sleep_ns(i && !from_exec ? 2 * WLY_NS_PER_MS : 0);
        wly_placer_lock(placer);
        WLY_MAP_EACH (slot, &placer->pids) {
            WLY_APPEND(&processes.all)->pid = (uint32_t)slot->key;
        }
        wly_placer_unlock(placer);
        for (size_t at = 0; at < processes.all.count; at++) {
            wly_list_threads(processes.all.items[at].pid, &threads);
        }
        count_before = followed.count;
        for (size_t at = 0; at < threads.all.count && result == 0; at++) {
            uint32_t tid = threads.all.items[at].tid;
            if (!wly_map_get(&followed, tid, 0)) {
                wly_map_put(&followed, tid, 0, 1);
                result = wly_hits_follow(placer->hits, tid, tracepoint, from_exec);
                if (tracepoint && tid == threads.all.items[at].pid &&
                    wly_hits_need_anchors(placer->hits)) {
                    wly_hits_anchor(placer->hits, tid, tracepoint);
                }
            }
        }
        free(processes.all.items);
        free(threads.all.items);
    }
    wly_map_free(&followed);
    return result;
}

static void close_set(struct wly_placer *placer)
{
    placer->set += placer->first_of_set < placer->sites.count;
    placer->first_of_set = placer->sites.count;
}

/* Sets the probes that have been defined since the last time. */
static int place_set(struct wly_placer *placer, bool from_exec)
{
    uint64_t tracepoint = wly_tracepoint_of_set(placer->definitions, placer->set);
    int result = tracepoint ? follow_all(placer, tracepoint, from_exec) : -ENOENT;
    *WLY_APPEND(&placer->tracepoints) = tracepoint;
    wly_placer_lock(placer);
    uint64_t now_ns = wly_now_ns();
    for (size_t i = placer->first_of_set; i < placer->sites.count && result == 0; i++) {
        placer->sites.items[i].since_ns = now_ns;
    }
    wly_placer_unlock(placer);
    close_set(placer);
    return result;
}

static const char *refusal_of(int result)
{
    return result == -E2BIG    ? "it takes too many probes; name fewer functions"
           : result == -EMFILE ? "each thread takes descriptors for each CPU; raise `ulimit -Hn`"
                               : strerror(-result);
}

static struct wly_code_file *open_mapped(struct wly_placer *placer, uint32_t pid,
                                         const struct wly_mapping *mapping)
{
    struct stat status;
    return wly_code_files_add(&placer->files, wly_mapping_open(pid, mapping, &status),
                              mapping->path);
}

static void look_at_code(struct wly_placer *placer, const struct request *request, bool may_place)
{
    struct stat status;
    int opened = wly_mapping_open(request->pid, &request->code, &status);
    struct wly_code_file *file = wly_code_files_add_new(&placer->files, opened, request->code.path);
    if (!file) {
        return;
    }
    struct whylate_error error;
    int result = wly_code_find(file->code, &placer->search, &file->sites, &error);
    bool has_names = file->sites.all.count > 0;
    if (result == 0 && has_names && may_place) {
        result = define_sites(placer, file);
        result = result < 0 ? result : place_set(placer, false);
        close_set(placer);
        wly_error_set(&error, "%s", refusal_of(result));
    }
    if (result < 0) {
        wly_note(
            &placer->search.notes.omissions,
            wly_format_text("calls in %.300s are not recorded: %.600s", file->path, error.message));
    } else if (has_names) {
        wly_note(&placer->search.notes.omissions,
                 wly_format_text("%.300s was loaded later, and calls in it are missing for %s; "
                                 "name it with --library",
                                 file->path, wly_duration(wly_now_ns() - request->time_ns).text));
    }
    wly_code_file_rest(file);
}

static void define_caller(struct wly_placer *placer, const struct request *request)
{
    char *maps = wly_mappings_of(request->pid);
    struct wly_mapping mapping;
    bool is_found = false;
    for (char *rest = maps, *line; !is_found && (line = strsep(&rest, "\n"));) {
        is_found = wly_mapping_read(line, &mapping) && mapping.is_code && mapping.inode &&
                   request->return_address - mapping.start < mapping.end - mapping.start;
    }
    struct wly_code_file *file = is_found ? open_mapped(placer, request->pid, &mapping) : NULL;
    uint64_t offset = file ? request->return_address - mapping.start + mapping.offset : 0;
    if (file && !wly_map_get(&file->callers, offset, 0)) {
        wly_map_put(&file->callers, offset, 0, 1);
        wly_code_find_caller(file->code, offset, &file->sites);
        define_sites(placer, file);
    }
    free(maps);
}

/* Only a parent that had no anchor yet can have swapped with it, as when a daemon forks twice. */
static void anchor(struct wly_placer *placer, const struct request *birth)
{
    for (size_t i = 0; i < placer->tracepoints.count; i++) {
        wly_hits_anchor(placer->hits, birth->pid, placer->tracepoints.items[i]);
    }
    uint64_t now_ns = wly_now_ns();
    wly_placer_lock(placer);
    uint64_t parents_ns = wly_map_get(&placer->pids, birth->parent, 0);
    if (wly_map_get(&placer->pids, birth->pid, 0)) {
        wly_map_put(&placer->pids, birth->pid, 0, now_ns);
    }
    wly_placer_unlock(placer);
    if ((!parents_ns || parents_ns > birth->time_ns) && !wly_process_runs(birth->parent)) {
        wly_names_add(&placer->search.notes.omissions,
                      "a process whose parent ended at once may lack the calls of its first "
                      "milliseconds; keep it in the foreground, or use Linux 6.12 or later");
    }
}

/* A caller that cannot be probed needs no note: its calls go on being reported as cut short. */
static void serve(struct wly_placer *placer, const struct requests *requests, bool may_place)
{
    for (size_t i = 0; i < requests->all.count && may_place; i++) {
        if (requests->all.items[i].parent) {
            anchor(placer, &requests->all.items[i]);
        }
    }
    wly_hits_drop_ended_anchors(placer->hits);
    for (size_t i = 0; i < requests->all.count; i++) {
        if (requests->all.items[i].code.path) {
            look_at_code(placer, &requests->all.items[i], may_place);
            free(requests->all.items[i].code.path);
        }
    }
    for (size_t i = 0; i < requests->all.count && may_place; i++) {
        if (requests->all.items[i].return_address) {
            define_caller(placer, &requests->all.items[i]);
        }
    }
    if (placer->first_of_set < placer->sites.count) {
        place_set(placer, false);
    }
    publish_notes(placer);
}

static void *place(void *argument)
{
    struct wly_placer *placer = argument;
    for (bool is_retired = false; !is_retired;) {
        wly_placer_lock(placer);
        while (!placer->requests.all.count && !placer->is_retired) {
            pthread_cond_wait(&placer->has_work, &placer->lock);
        }
        struct requests requests = placer->requests;
        placer->requests = (struct requests){0};
        is_retired = placer->is_retired;
        wly_placer_unlock(placer);
        if (is_retired) {
            wly_hits_follow_none(placer->hits);
        }
        serve(placer, &requests, !is_retired);
        free(requests.all.items);
    }
    return NULL;
}

struct wly_placer *wly_placer_new(struct wly_code_files *files, struct wly_search *search,
                                  size_t buffer_bytes, struct whylate_error *error)
{
    struct wly_placer *placer = wly_allocate(1, sizeof *placer);
    placer->files = *files;
    placer->search = *search;
    pthread_mutex_init(&placer->lock, NULL);
    pthread_cond_init(&placer->has_work, NULL);
    publish_notes(placer);
    placer->definitions = wly_definitions_open();
    placer->hits = placer->definitions ? wly_hits_open(buffer_bytes) : NULL;
    int result = placer->hits ? 0 : -errno;
    const char *path = "perf_event_open";
    for (size_t i = 0; i < files->all.count && result == 0; i++) {
        path = files->all.items[i]->path;
        result = define_sites(placer, files->all.items[i]);
        wly_code_file_rest(files->all.items[i]);
    }
    if (result < 0) {
        wly_error_set(error, "%s: the kernel will not set its probes: %s", path,
                      refusal_of(result));
        wly_placer_free(placer);
        return NULL;
    }
    return placer;
}

/* Code may have been loaded since the files were searched. */
static void note_all_code(struct wly_placer *placer, uint32_t pid)
{
    char *maps = wly_mappings_of(pid);
    struct wly_news news = {.time_ns = wly_now_ns(), .pid = pid};
    wly_placer_lock(placer);
    for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
        if (wly_mapping_read(line, &news.code) && news.code.is_code && news.code.inode) {
            news.code.path = wly_copy_text(news.code.path);
            wly_placer_note_code(placer, &news);
        }
    }
    wly_placer_unlock(placer);
    free(maps);
}

/* Returns whether any is new. */
static bool note_family(struct wly_placer *placer, uint32_t pid, struct wly_tasks *family)
{
    bool has_new = false;
    family->all.count = 0;
    wly_list_family(pid, family);
    wly_placer_lock(placer);
    for (size_t i = 0; i < family->all.count; i++) {
        has_new |= !wly_map_get(&placer->pids, family->all.items[i].pid, 0);
        wly_map_put(&placer->pids, family->all.items[i].pid, 0, 1);
    }
    wly_placer_unlock(placer);
    return has_new;
}

int wly_placer_begin(struct wly_placer *placer, uint32_t pid, bool from_exec,
                     struct whylate_error *error)
{
    struct wly_tasks family = {0};
    int result = 0;
    /* Once more if a child was born before its parent was followed. */
    for (unsigned i = 0; i < 2 && result == 0 && note_family(placer, pid, &family); i++) {
        result = follow_all(placer, 0, from_exec);
    }
    result = result < 0 ? result : place_set(placer, from_exec);
    for (size_t i = 0; i < family.all.count && !from_exec; i++) {
        note_all_code(placer, family.all.items[i].pid);
    }
    free(family.all.items);
    result = result < 0 ? result : -wly_thread_start(&placer->thread, place, placer);
    __atomic_store_n(&placer->has_thread, result == 0, __ATOMIC_RELEASE);
    return result < 0 ? wly_fail(error, "process %u: the kernel will not set the probes: %s", pid,
                                 refusal_of(result))
                      : 0;
}

void wly_placer_join(struct wly_placer *placer)
{
    wly_placer_lock(placer);
    wly_placer_retire(placer);
    wly_placer_unlock(placer);
    if (__atomic_exchange_n(&placer->has_thread, false, __ATOMIC_ACQUIRE)) {
        pthread_join(placer->thread, NULL);
    }
}

void wly_placer_free(struct wly_placer *placer)
{
    if (!placer) {
        return;
    }
    wly_placer_join(placer);
    wly_hits_close(placer->hits);
    wly_definitions_close(placer->definitions);
    for (size_t i = 0; i < placer->requests.all.count; i++) {
        free(placer->requests.all.items[i].code.path);
    }
    wly_code_files_free(&placer->files);
    wly_search_free(&placer->search);
    wly_notes_free(&placer->notes);
    wly_map_free(&placer->pids);
    free(placer->requests.all.items);
    free(placer->sites.items);
    free(placer->tracepoints.items);
    pthread_cond_destroy(&placer->has_work);
    pthread_mutex_destroy(&placer->lock);
    free(placer);
}
