#include "collect/attach/definitions.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collect/proc.h"
#include "collect/tracefs.h"
#include "format/directory.h"

#define TIDYING_ATTEMPTS 200U
#define TIDYING_PAUSE_NS (50 * WLY_NS_PER_MS)

struct wly_definitions {
    int tracefs, commands;
    char prefix[32]; /* of every group that is made in this pid namespace */
    char group[48];
    pid_t tidier;
    int tidiers_pipe;
};

/* Never with O_TRUNC, which would remove every uprobe on the host. */
static int open_commands(int tracefs)
{
    return tracefs < 0 ? -1 : openat(tracefs, "uprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC);
}

static int command(const struct wly_definitions *definitions, const char *line)
{
    return write(definitions->commands, line, strlen(line)) < 0 ? -errno : 0;
}

struct removal {
    const struct wly_definitions *definitions;
    const char *group;
    bool has_failed;
};

static void remove_set(int directory, const char *name, void *context)
{
    (void)directory;
    struct removal *removal = context;
    if (strncmp(name, "set", 3) == 0) {
        char line[128];
        snprintf(line, sizeof line, "-:%.63s/%.32s\n", removal->group, name);
        removal->has_failed |= command(removal->definitions, line) < 0;
    }
}

/* The kernel refuses to remove a set that is open. */
static bool remove_group(const struct wly_definitions *definitions, const char *group)
{
    char path[80];
    snprintf(path, sizeof path, "events/%.63s", group);
    struct removal removal = {definitions, group, false};
    int directory = openat(definitions->tracefs, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory >= 0) {
        wly_list_directory(directory, remove_set, &removal);
        close(directory);
    }
    return !removal.has_failed;
}

static void remove_own_group(const struct wly_definitions *definitions)
{
    for (unsigned i = 0; i < TIDYING_ATTEMPTS && !remove_group(definitions, definitions->group);
         i++) {
        wly_sleep_ns(TIDYING_PAUSE_NS);
    }
}

/* What is left when a whylate is killed together with its tidier. */
static void remove_if_orphaned(int directory, const char *group, void *context)
{
    (void)directory;
    const struct wly_definitions *definitions = context;
    size_t length = strlen(definitions->prefix);
    if (strncmp(group, definitions->prefix, length) == 0) {
        pid_t pid = (pid_t)strtol(group + length, NULL, 10);
        if (pid == getpid() || (kill(pid, 0) != 0 && errno == ESRCH)) {
            remove_group(definitions, group);
        }
    }
}

static void close_if_not_needed(int directory, const char *name, void *context)
{
    const struct wly_definitions *definitions = context;
    int file = *name == '.' ? directory : (int)strtol(name, NULL, 10);
    if (file != directory && file != definitions->tracefs && file != definitions->commands &&
        file != definitions->tidiers_pipe) {
        close(file);
    }
}

static void tidy_when_pipe_closes(struct wly_definitions *definitions)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "whylate-tidy");
    wly_list_directory(wly_open_directory("/proc/self/fd", false), close_if_not_needed,
                       definitions);
    char byte;
    (void)!read(definitions->tidiers_pipe, &byte, 1);
    remove_own_group(definitions);
    _exit(0);
}

/* It sends no SIGCHLD, so wait() never takes it for a descendant of the program. */
static void start_tidier(struct wly_definitions *definitions)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return;
    }
    definitions->tidier = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);
    if (definitions->tidier == 0) {
        definitions->tidiers_pipe = ends[0];
        close(ends[1]);
        tidy_when_pipe_closes(definitions);
    }
    definitions->tidiers_pipe = ends[1];
    close(ends[0]);
}

struct wly_definitions *wly_definitions_open(void)
{
    int tracefs = wly_tracefs_open();
    int commands = open_commands(tracefs);
    if (commands < 0) {
        int error = errno;
        close(tracefs);
        errno = error;
        return NULL;
    }
    struct wly_definitions *definitions = wly_allocate(1, sizeof *definitions);
    *definitions =
        (struct wly_definitions){.tracefs = tracefs, .commands = commands, .tidiers_pipe = -1};
    snprintf(definitions->prefix, sizeof definitions->prefix, "whylate_%" PRIx64 "_",
             wly_pid_namespace());
    snprintf(definitions->group, sizeof definitions->group, "%s%d", definitions->prefix, getpid());
    int events = openat(tracefs, "events", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (events >= 0) {
        wly_list_directory(events, remove_if_orphaned, definitions);
        close(events);
    }
    start_tidier(definitions);
    return definitions;
}

void wly_definitions_close(struct wly_definitions *definitions)
{
    if (!definitions) {
        return;
    }
    remove_own_group(definitions);
    if (definitions->tidier > 0) {
        kill(definitions->tidier, SIGKILL);
        waitpid(definitions->tidier, NULL, (int)__WCLONE);
    }
    close(definitions->tidiers_pipe);
    close(definitions->commands);
    close(definitions->tracefs);
    free(definitions);
}

int wly_define_site(struct wly_definitions *definitions, uint32_t set, int file,
                    const struct wly_site *site, uint32_t number)
{
    char semaphore[24] = "";
    if (site->semaphore_offset) {
        snprintf(semaphore, sizeof semaphore, "(%#" PRIx64 ")", site->semaphore_offset);
    }
    char line[320];
    snprintf(line, sizeof line,
             "p:%s/set%u /proc/self/fd/%d:%#" PRIx64
             "%s site=\\%u:u64 stack=%%sp:u64 top=+0(%%sp):u64 id=%s:u64 flags=%%flags:u64\n",
             definitions->group, set, file, site->offset, semaphore, number,
             *site->id.text ? site->id.text : "\\0");
    return command(definitions, line);
}

uint64_t wly_tracepoint_of_set(const struct wly_definitions *definitions, uint32_t set)
{
    char text[32];
    wly_read_text(text, sizeof text, "/proc/self/fd/%d/events/%s/set%u/id", definitions->tracefs,
                  definitions->group, set);
    return strtoull(text, NULL, 10);
}

char *wly_probing_refusal(void)
{
    if (wly_code_refusal) {
        return wly_copy_text(wly_code_refusal);
    }
    int tracefs = wly_tracefs_open();
    int commands = open_commands(tracefs);
    int error = errno;
    close(tracefs);
    if (commands >= 0) {
        close(commands);
        return NULL;
    }
    if (error == ENOENT || error == ENODEV) {
        return wly_copy_text("this kernel has no uprobe events (CONFIG_UPROBE_EVENTS)");
    }
    return wly_format_text("probes are set through tracefs, which the kernel refused (%s). That "
                           "needs root, and in a container the capability SYS_ADMIN; run whylate "
                           "with sudo",
                           strerror(error));
}
