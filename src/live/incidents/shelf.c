#include "live/incidents/shelf.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"
#include "collect/capture.h"
#include "collect/excerpt.h"
#include "live/incidents/keeper.h"

#define PREFIX "incident-"
#define KILLED_REASON "the last seconds before a watch was killed"

char *wly_shelf_path(const struct wly_shelf *shelf, uint64_t number)
{
    size_t length = strlen(shelf->directory);
    const char *slash = length && shelf->directory[length - 1] == '/' ? "" : "/";
    return wly_format_text("%s%s" PREFIX "%04" PRIu64, shelf->directory, slash, number);
}

/* A link is somebody's way to keep an incident elsewhere, and is not ours to empty. */
static bool is_incident(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && wly_is_capture(path);
}

static void shelve(struct wly_shelf *shelf, uint64_t number)
{
    char *path = wly_shelf_path(shelf, number);
    if (is_incident(path)) {
        *WLY_APPEND(&shelf->incidents) =
            (struct wly_shelved_incident){number, wly_directory_bytes(path)};
        shelf->latest_number = WLY_MAX(shelf->latest_number, number);
    }
    free(path);
}

static int has_prefix(const struct dirent *entry)
{
    return strncmp(entry->d_name, PREFIX, strlen(PREFIX)) == 0;
}

static int oldest_first(const void *left, const void *right)
{
    return WLY_COMPARE(((const struct wly_shelved_incident *)left)->number,
                       ((const struct wly_shelved_incident *)right)->number);
}

void wly_shelf_open(struct wly_shelf *shelf, const char *directory)
{
    *shelf = (struct wly_shelf){.directory = wly_copy_text(directory)};
    struct dirent **entries = NULL;
    int count = scandir(directory, &entries, has_prefix, NULL);
    for (int i = 0; i < count; i++) {
        uint64_t number;
        if (wly_parse_u64(entries[i]->d_name + strlen(PREFIX), &number)) {
            shelve(shelf, number);
        }
        free(entries[i]);
    }
    free(entries);
    if (shelf->incidents.count) {
        qsort(shelf->incidents.items, shelf->incidents.count, sizeof *shelf->incidents.items,
              oldest_first);
    }
    shelf->earlier_count = shelf->incidents.count;
}

void wly_shelf_close(struct wly_shelf *shelf)
{
    free(shelf->incidents.items);
    free(shelf->directory);
}

uint64_t wly_shelf_next_number(const struct wly_shelf *shelf)
{
    uint64_t number = shelf->latest_number;
    for (bool is_taken = true; is_taken;) {
        char *path = wly_shelf_path(shelf, ++number);
        struct stat status;
        is_taken = lstat(path, &status) == 0;
        free(path);
    }
    return number;
}

uint64_t wly_shelf_bytes(const struct wly_shelf *shelf)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < shelf->incidents.count; i++) {
        bytes += shelf->incidents.items[i].disk_bytes;
    }
    return bytes;
}

/* Somebody who makes room by hand, as `watch` advises, need not start it again. */
static void forget_departed(struct wly_shelf *shelf)
{
    size_t kept = 0;
    size_t earlier_count = 0;
    for (size_t i = 0; i < shelf->incidents.count; i++) {
        char *path = wly_shelf_path(shelf, shelf->incidents.items[i].number);
        if (is_incident(path)) {
            shelf->incidents.items[kept++] = shelf->incidents.items[i];
            earlier_count += i < shelf->earlier_count;
        }
        free(path);
    }
    shelf->incidents.count = kept;
    shelf->earlier_count = earlier_count;
}

uint64_t wly_shelf_add(struct wly_shelf *shelf, uint64_t number, uint64_t max_bytes)
{
    shelve(shelf, number);
    if (wly_shelf_bytes(shelf) > max_bytes) {
        forget_departed(shelf);
    }
    uint64_t removed = 0;
    for (uint64_t bytes = wly_shelf_bytes(shelf);
         bytes > max_bytes && shelf->incidents.count > shelf->earlier_count + 1; removed++) {
        struct wly_shelved_incident *oldest = &shelf->incidents.items[shelf->earlier_count];
        char *path = wly_shelf_path(shelf, oldest->number);
        wly_capture_remove(path);
        free(path);
        bytes -= oldest->disk_bytes;
        memmove(oldest, oldest + 1,
                (--shelf->incidents.count - shelf->earlier_count) * sizeof *oldest);
    }
    return removed;
}

/* Returns false if a recorder's rings could not be saved, as after a reboot. */
static bool rescue_all(int recent, struct wly_inheritance *inheritance)
{
    bool is_whole = true;
    for (uint32_t number = 1; number <= wly_capture_process_count(recent); number++) {
        struct wly_shared shared;
        if (wly_shared_open_in(&shared, recent, number) == 0) {
            inheritance->still_running += wly_shared_stays_alive(&shared);
            wly_shared_close(&shared);
            wly_capture_rescue(recent, number);
        }
        wly_capture_sweep(recent, number);
        is_whole &= faccessat(recent, wly_pointer_name(number).text, F_OK, 0) != 0;
    }
    return is_whole;
}

static bool has_recorders(const char *path)
{
    int capture = wly_open_directory(path, false);
    bool has_any = capture >= 0 && wly_capture_process_count(capture) > 0;
    if (capture >= 0) {
        close(capture);
    }
    return has_any;
}

/* A copy is compact, where the files of a long watch are mostly holes. But moving the directory
 * needs no room, and keeps the way to rings that are not saved yet. */
struct wly_inheritance wly_shelf_inherit(struct wly_shelf *shelf, const char *recent_path)
{
    struct wly_inheritance inheritance = {0};
    struct wly_claim claim;
    if (!has_recorders(recent_path) ||
        wly_capture_claim(&claim, recent_path, &(struct whylate_collect_options){.append = true},
                          NULL) < 0) {
        return inheritance;
    }
    unlinkat(claim.directory, WLY_TRIGGER_FILE, 0);
    uint64_t number = wly_shelf_next_number(shelf);
    char *path = wly_shelf_path(shelf, number);
    bool is_copied = rescue_all(claim.directory, &inheritance) &&
                     wly_capture_excerpt(claim.directory, path, (struct wly_excerpt){0, INT64_MAX},
                                         KILLED_REASON, NULL) == 0;
    if (is_copied) {
        wly_capture_empty(&claim);
    } else if (rename(recent_path, path) != 0) {
        inheritance.error = errno;
    }
    wly_capture_unclaim(&claim);
    if (has_recorders(path)) {
        shelve(shelf, number);
        shelf->earlier_count = shelf->incidents.count;
        inheritance.path = path;
    } else {
        wly_capture_remove(path);
        free(path);
    }
    return inheritance;
}

char *wly_shelf_advice(const char *directory)
{
    struct wly_shelf shelf;
    wly_shelf_open(&shelf, directory);
    char *advice = NULL;
    char *path = shelf.incidents.count ? wly_shelf_path(&shelf, shelf.latest_number)
                                       : wly_format_text("%s/" WLY_RECENT_DIRECTORY, directory);
    if (shelf.incidents.count) {
        advice = wly_format_text("%s is the directory of a watch, with %s incident%s; give one of "
                                 "them, such as the latest: %s",
                                 directory, wly_count(shelf.incidents.count).text,
                                 wly_plural(shelf.incidents.count), path);
    } else if (wly_is_capture(path)) {
        advice = wly_format_text("%s is the directory of a watch that has saved no incident; its "
                                 "last seconds are in %s",
                                 directory, path);
    }
    free(path);
    wly_shelf_close(&shelf);
    return advice;
}
