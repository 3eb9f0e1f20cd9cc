#include "live/incidents/shelf.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"
#include "collect/capture.h"
#include "collect/excerpt.h"
#include "live/incidents/keeper.h"

#define PREFIX "incident-"
#define STAT_BLOCK_BYTES 512U

char *wly_shelf_path(const struct wly_shelf *shelf, uint64_t number)
{
    size_t length = strlen(shelf->directory);
    const char *slash = length && shelf->directory[length - 1] == '/' ? "" : "/";
    return wly_format_text("%s%s" PREFIX "%04" PRIu64, shelf->directory, slash, number);
}

/* In whole blocks, as du counts: for small incidents that is several times their length. */
static uint64_t disk_bytes_of(const char *path)
{
    uint64_t bytes = 0;
    DIR *directory = opendir(path);
    for (struct dirent *entry; directory && (entry = readdir(directory));) {
        struct stat status;
        if (strcmp(entry->d_name, "..") != 0 &&
            fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
            bytes += (uint64_t)status.st_blocks * STAT_BLOCK_BYTES;
        }
    }
    if (directory) {
        closedir(directory);
    }
    return bytes;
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
        *WLY_APPEND(&shelf->incidents) = (struct wly_shelved_incident){number, disk_bytes_of(path)};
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

uint64_t wly_shelf_add(struct wly_shelf *shelf, uint64_t number, uint64_t max_bytes)
{
    shelve(shelf, number);
    struct wly_shelved_incident *incidents = shelf->incidents.items;
    uint64_t bytes = 0;
    for (size_t i = 0; i < shelf->incidents.count; i++) {
        bytes += incidents[i].disk_bytes;
    }
    uint64_t removed = 0;
    while (bytes > max_bytes && shelf->incidents.count > 1) {
        char *path = wly_shelf_path(shelf, incidents->number);
        if (is_incident(path)) {
            wly_capture_remove(path);
            removed++;
        }
        free(path);
        bytes -= incidents->disk_bytes;
        memmove(incidents, incidents + 1, --shelf->incidents.count * sizeof *incidents);
    }
    return removed;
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
