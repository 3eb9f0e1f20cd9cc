#include "collect/family.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "collect/proc.h"
#include "format/directory.h"

#define MAX_GENERATIONS 1024U

/* "42 (a name) S 17 ...". Returns the state. */
static char read_stat(uint32_t tid, uint32_t *parent)
{
    char text[256];
    wly_read_text(text, sizeof text, "/proc/%u/task/%u/stat", tid, tid);
    const char *rest = strrchr(text, ')');
    bool is_whole = rest && strlen(rest) > 4;
    *parent = is_whole ? (uint32_t)strtoul(rest + 4, NULL, 10) : 0;
    return (char)(is_whole ? rest[2] : 0);
}

char wly_task_state(uint32_t tid)
{
    uint32_t parent;
    return read_stat(tid, &parent);
}

bool wly_descends_from(uint32_t pid, uint32_t ancestor)
{
    uint32_t own_pid = (uint32_t)getpid();
    for (unsigned i = 0; i < MAX_GENERATIONS && pid && pid != own_pid && pid != ancestor; i++) {
        read_stat(pid, &pid);
    }
    return pid == ancestor && pid != own_pid;
}

struct listing {
    uint32_t pid;
    struct wly_tasks *tasks;
};

static void add_if_descendant(int directory, const char *name, void *context)
{
    (void)directory;
    const struct listing *listing = context;
    uint32_t pid = (uint32_t)strtoul(name, NULL, 10);
    if (pid && pid != listing->pid && wly_descends_from(pid, listing->pid)) {
        *WLY_APPEND(&listing->tasks->all) = (struct wly_task){pid, pid};
    }
}

static void add_thread(int directory, const char *name, void *context)
{
    (void)directory;
    const struct listing *listing = context;
    uint32_t tid = (uint32_t)strtoul(name, NULL, 10);
    if (tid) {
        *WLY_APPEND(&listing->tasks->all) = (struct wly_task){listing->pid, tid};
    }
}

static void list(const char *path, void (*visit)(int, const char *, void *), struct listing listing)
{
    int directory = wly_open_directory(path, false);
    if (directory >= 0) {
        wly_list_directory(directory, visit, &listing);
        close(directory);
    }
}

void wly_list_family(uint32_t pid, struct wly_tasks *processes)
{
    *WLY_APPEND(&processes->all) = (struct wly_task){pid, pid};
    list("/proc", add_if_descendant, (struct listing){pid, processes});
}

void wly_list_threads(uint32_t pid, struct wly_tasks *threads)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/task", pid);
    list(path, add_thread, (struct listing){pid, threads});
}

bool wly_task_is_ending(uint32_t tid)
{
    const unsigned long exiting_flag = 4;
    char text[256];
    wly_read_text(text, sizeof text, "/proc/%u/task/%u/stat", tid, tid);
    const char *field = strrchr(text, ')');
    for (unsigned number = 2; field && number < 9; number++) {
        field = strchr(field + 1, ' ');
    }
    return !field || strtoul(field, NULL, 10) & exiting_flag;
}

bool wly_process_runs(uint32_t pid)
{
    char state = wly_task_state(pid);
    if (state != 'Z' && state != 'X') {
        return state != 0;
    }
    struct wly_tasks threads = {0};
    wly_list_threads(pid, &threads);
    free(threads.all.items);
    return threads.all.count > 1;
}

uint32_t wly_living_thread(uint32_t pid)
{
    if (!wly_task_is_ending(pid)) {
        return pid;
    }
    struct wly_tasks threads = {0};
    wly_list_threads(pid, &threads);
    uint32_t tid = pid;
    for (size_t i = 0; i < threads.all.count && tid == pid; i++) {
        tid = wly_task_is_ending(threads.all.items[i].tid) ? pid : threads.all.items[i].tid;
    }
    free(threads.all.items);
    return tid;
}

void wly_task_name(uint32_t tid, char name[16])
{
    wly_read_text(name, 16, "/proc/%u/comm", tid);
    name[strcspn(name, "\n")] = '\0';
}
