#include "collect/attach/files.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "collect/executable.h"
#include "collect/mappings.h"
#include "collect/proc.h"
#include "format/clock.h"

/* The host's own, never one that a file asks for: a mere operand must not get to run anything. */
#define DYNAMIC_LINKER "/lib64/ld-linux-x86-64.so.2"
#define MAX_LISTED_BYTES 300U

static struct wly_code_file *add(struct wly_code_files *files, int file, const char *path,
                                 bool only_if_new)
{
    struct stat status;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) {
        close(file);
        return NULL;
    }
    uint64_t version = status.st_dev ^ ((uint64_t)status.st_mtim.tv_sec * WLY_NS_PER_SECOND +
                                        (uint64_t)status.st_mtim.tv_nsec);
    struct wly_code_file *known = wly_map_get_pointer(&files->by_identity, status.st_ino, version);
    if (known && (known->code || only_if_new)) {
        close(file);
        return only_if_new ? NULL : known;
    }
    struct wly_code *code = wly_code_open(file, path);
    if (code && !known) {
        known = *WLY_APPEND(&files->all) = wly_allocate(1, sizeof *known);
        known->path = wly_copy_text(path);
        wly_map_put(&files->by_identity, status.st_ino, version, (uintptr_t)known);
    }
    if (code) {
        known->code = code;
        known->file = file;
    }
    return code ? known : NULL;
}

struct wly_code_file *wly_code_files_add(struct wly_code_files *files, int file, const char *path)
{
    return add(files, file, path, false);
}

struct wly_code_file *wly_code_files_add_new(struct wly_code_files *files, int file,
                                             const char *path)
{
    return add(files, file, path, true);
}

static struct wly_code_file *add_path(struct wly_code_files *files, const char *path)
{
    struct stat status;
    char *real = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? realpath(path, NULL) : NULL;
    struct wly_code_file *file =
        real ? wly_code_files_add(files, open(real, O_RDONLY | O_CLOEXEC), real) : NULL;
    free(real);
    return file;
}

/* As ldd does. Its lines are "libm.so.6 => /lib/libm.so.6 (0x7f...)". */
static void add_libraries(struct wly_code_files *files, const char *path)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return;
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    const char *const words[] = {DYNAMIC_LINKER, "--list", path, NULL};
    pid_t pid;
    bool runs = posix_spawn(&pid, *words, &actions, NULL, (char *const *)words, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    FILE *listing = fdopen(ends[0], "r");
    char *line = NULL;
    for (size_t capacity = 0; listing && getline(&line, &capacity, listing) > 0;) {
        char *arrow = strstr(line, " => ");
        char *end = strrchr(line, '(');
        if (end && end > line) {
            end[-1] = '\0';
            add_path(files, arrow ? arrow + strlen(" => ") : line + strspn(line, "\t"));
        }
    }
    free(line);
    if (listing) {
        fclose(listing);
    }
    if (runs) {
        waitpid(pid, NULL, 0);
    }
}

static bool add_program(struct wly_code_files *files, const char *path)
{
    struct wly_code_file *file = add_path(files, path);
    if (file && !file->is_named) {
        file->is_named = true;
        add_libraries(files, file->path);
    }
    return file != NULL;
}

static bool add_word(struct wly_code_files *files, const char *word)
{
    char *path = wly_find_command(word);
    bool is_code = path && add_program(files, path);
    free(path);
    return is_code;
}

bool wly_code_files_add_command(struct wly_code_files *files, const char *word, bool searches_path)
{
    if (!searches_path) {
        return add_program(files, word);
    }
    char *path = wly_find_command(word);
    bool is_code = path && add_program(files, path);
    char line[256] = "";
    if (path && !is_code) {
        wly_read_text(line, sizeof line, "%s", path);
    }
    free(path);
    line[strcspn(line, "\n")] = '\0';
    char *rest = strncmp(line, "#!", 2) == 0 ? line + 2 : NULL;
    for (const char *interpreter; (interpreter = strsep(&rest, " \t"));) {
        is_code |= add_word(files, interpreter);
    }
    return is_code;
}

void wly_code_files_add_mapped(struct wly_code_files *files, uint32_t pid)
{
    char *maps = wly_mappings_of(pid);
    bool is_first = true;
    for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
        struct wly_mapping mapping;
        struct stat status;
        if (wly_mapping_read(line, &mapping) && mapping.is_code && mapping.inode) {
            struct wly_code_file *file =
                wly_code_files_add(files, wly_mapping_open(pid, &mapping, &status), mapping.path);
            if (file && is_first) {
                file->is_named = true;
            }
            is_first = false;
        }
    }
    free(maps);
}

void wly_code_file_rest(struct wly_code_file *file)
{
    wly_code_close(file->code);
    file->code = NULL;
    free(file->sites.all.items);
    file->sites = (struct wly_sites){0};
}

void wly_code_files_free(struct wly_code_files *files)
{
    for (size_t i = 0; i < files->all.count; i++) {
        wly_code_file_rest(files->all.items[i]);
        wly_map_free(&files->all.items[i]->callers);
        free(files->all.items[i]->path);
        free(files->all.items[i]);
    }
    free(files->all.items);
    wly_map_free(&files->by_identity);
}

/* The name that was most likely meant: one in a class or a namespace, or else a near one. */
static const char *meant_by(const char *name, const struct wly_names *names)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < names->texts.count; i++) {
        const char *other = names->texts.items[i];
        size_t start = strlen(other) - WLY_MIN(strlen(other), length);
        if (start && other[start - 1] == ':' && strcmp(other + start, name) == 0) {
            return other;
        }
    }
    const char *nearest =
        wly_nearest_name(name, (const char *const *)names->texts.items, names->texts.count);
    return nearest && strcmp(nearest, name) != 0 ? nearest : NULL;
}

static void explain_missing(struct wly_code_files *files, const struct wly_wanted *wanted,
                            const char *program, struct whylate_error *error)
{
    struct wly_names names = {0};
    for (size_t i = 0; i < files->all.count; i++) {
        struct wly_code_file *file = files->all.items[i];
        if (!wanted->is_usdt && file->is_named &&
            wly_code_count_inlined(file->code, wanted->name)) {
            wly_error_set(error,
                          "%s is inlined wherever %s calls it, so it has no calls to record; mark "
                          "it __attribute__((noinline)), or name its caller",
                          wanted->name, file->path);
            wly_names_free(&names);
            return;
        }
        wly_code_list_names(file->code, wanted->is_usdt, &names);
    }
    const char *meant = meant_by(wanted->name, &names);
    wly_error_set(
        error,
        "%s and its libraries have no %s %s; %s%.*s%sIf it is in a file that is loaded or "
        "started later, give that with --library. %s",
        program, wanted->is_usdt ? "USDT probe" : "function", wanted->name,
        meant ? "did you mean " : "check the spelling. ", MAX_LISTED_BYTES, meant ? meant : "",
        meant ? "? " : "",
        wanted->is_usdt ? "`readelf -n` lists a file's probes"
                        : "A function that was inlined or stripped has no symbol");
    wly_names_free(&names);
}

int wly_code_files_search(struct wly_code_files *files, struct wly_search *search,
                          const char *program, struct whylate_error *error)
{
    for (size_t i = 0; i < files->all.count; i++) {
        struct wly_code_file *file = files->all.items[i];
        uint32_t found_before = search->found;
        search->found = 0;
        if (wly_code_find(file->code, search, &file->sites, error) < 0) {
            return -1;
        }
        for (size_t at = 0; at < search->wanteds->all.count && file->is_named; at++) {
            const struct wly_wanted *wanted = &search->wanteds->all.items[at];
            if (!wanted->is_usdt && !(search->found >> at & 1)) {
                wly_code_note_inlining(file->code, wanted->name, &search->notes);
            }
        }
        search->found |= found_before;
    }
    bool has_functions = false;
    for (size_t i = 0; i < search->wanteds->all.count; i++) {
        has_functions |= !search->wanteds->all.items[i].is_usdt;
        if (!(search->found >> i & 1)) {
            explain_missing(files, &search->wanteds->all.items[i], program, error);
            return -1;
        }
    }
    for (size_t i = 0; i < files->all.count && has_functions; i++) {
        wly_code_find_endings(files->all.items[i]->code, search, &files->all.items[i]->sites);
    }
    return 0;
}
