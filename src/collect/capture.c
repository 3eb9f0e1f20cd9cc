#include "collect/capture.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"
#include "collect/compress.h"

bool wly_is_capture(const char *path)
{
    char *marker = wly_format_text("%s/%s", path, WLY_CAPTURE_FILE);
    bool is_there = access(marker, F_OK) == 0;
    free(marker);
    return is_there;
}

/* A recorder joins when its library is loaded, which may be long before it stamps. */
static bool has_begun(int capture, uint32_t number)
{
    const uint64_t two_flushes_ns = 250 * WLY_NS_PER_MS;
    struct wly_shared shared;
    if (wly_shared_open_in(&shared, capture, number) < 0) {
        return faccessat(capture, wly_chunks_name(number).text, F_OK, 0) == 0;
    }
    bool is_old =
        (__atomic_load_n(&shared.area->ring_count, __ATOMIC_ACQUIRE) || shared.area->is_stand_in) &&
        wly_clock_ns(CLOCK_REALTIME) - shared.area->first_ring_realtime_ns > two_flushes_ns;
    wly_shared_close(&shared);
    return is_old;
}

bool wly_capture_has_begun(const char *path)
{
    int capture = wly_open_directory(path, false);
    if (capture < 0) {
        return false;
    }
    bool is_any = false;
    for (uint32_t number = wly_capture_process_count(capture); number > 0 && !is_any; number--) {
        is_any = has_begun(capture, number);
    }
    close(capture);
    return is_any;
}

static bool is_empty_directory(const char *path)
{
    DIR *listing = opendir(path);
    bool is_empty = true;
    for (const struct dirent *entry; listing && is_empty && (entry = readdir(listing));) {
        is_empty = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
    }
    if (listing) {
        closedir(listing);
    }
    return is_empty;
}

static bool has_running_recorder(int capture)
{
    bool is_running = false;
    for (uint32_t number = wly_capture_process_count(capture); number > 0 && !is_running;
         number--) {
        struct wly_shared shared;
        if (wly_shared_open_in(&shared, capture, number) == 0) {
            is_running = wly_shared_belongs_to(&shared, capture) && wly_shared_stays_alive(&shared);
            wly_shared_close(&shared);
        }
    }
    return is_running;
}

/* Only the capture's own files go; whatever else the user keeps there stays. They lie in `files`,
 * and their rings were made for the directory `owner`. */
static void remove_recorders(int files, int owner)
{
    for (uint32_t number = wly_capture_process_count(files); number > 0; number--) {
        struct wly_shared shared;
        if (wly_shared_open_in(&shared, files, number) == 0 &&
            wly_shared_belongs_to(&shared, owner)) {
            wly_shared_remove(shared.path);
        }
        wly_shared_close(&shared);
        wly_capture_sweep(files, number);
        unlinkat(files, wly_pointer_name(number).text, 0);
        unlinkat(files, wly_chunks_name(number).text, 0);
    }
}

int wly_capture_empty(const struct wly_claim *claim)
{
    remove_recorders(claim->directory, claim->directory);
    return ftruncate(claim->lock_file, 0);
}

static int refuse_if_running(const struct wly_claim *claim, const char *path,
                             struct whylate_error *error)
{
    return has_running_recorder(claim->directory)
               ? wly_fail(
                     error,
                     "%s: a program is still recording here; end it, or give another directory",
                     path)
               : 0;
}

static int move_aside_or_back(const struct wly_claim *claim, bool is_back);

static int claim_directory(struct wly_claim *claim, const char *path,
                           const struct whylate_collect_options *options,
                           struct whylate_error *error)
{
    if (!wly_is_capture(path) && !is_empty_directory(path)) {
        return wly_fail(error, "%s: this directory holds other files; give a new or empty one",
                        path);
    }
    claim->lock_file = wly_open_file(claim->directory, WLY_CAPTURE_FILE, O_RDWR | O_CREAT);
    if (claim->lock_file < 0) {
        return wly_fail(error, "%s/%s: %s; give a directory that you can write to", path,
                        WLY_CAPTURE_FILE, strerror(-claim->lock_file));
    }
    if (!wly_lock(claim->lock_file)) {
        return wly_fail(
            error,
            "%s: another collector is writing this capture; wait for it, or give another directory",
            path);
    }
    /* What was set aside for a program that never started is the capture still. */
    if (!options->replace && !wly_capture_process_count(claim->directory)) {
        move_aside_or_back(claim, true);
    }
    if (options->append || !wly_capture_process_count(claim->directory)) {
        return 0;
    }
    if (!options->replace) {
        return wly_fail(error,
                        "%s: there is a capture here already; remove it, or give another directory",
                        path);
    }
    if (refuse_if_running(claim, path, error) < 0) {
        return -1;
    }
    return wly_capture_empty(claim) == 0
               ? 0
               : wly_fail(error, "%s: cannot replace it: %s", path, strerror(errno));
}

int wly_capture_claim(struct wly_claim *claim, const char *path,
                      const struct whylate_collect_options *options, struct whylate_error *error)
{
    *claim = (struct wly_claim){wly_open_directory(path, true), -1};
    if (claim->directory < 0) {
        return wly_fail(
            error, "%s: %s; a capture is a directory, so give one that you can make or write to",
            path, strerror(-claim->directory));
    }
    if (claim_directory(claim, path, options, error) < 0) {
        wly_capture_unclaim(claim);
        return -1;
    }
    return 0;
}

void wly_capture_unclaim(const struct wly_claim *claim)
{
    if (claim->lock_file >= 0) {
        close(claim->lock_file);
    }
    close(claim->directory);
}

static int open_aside(int capture)
{
    return openat(capture, WLY_ASIDE_DIRECTORY, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void remove_aside(int capture)
{
    int aside = open_aside(capture);
    if (aside >= 0) {
        remove_recorders(aside, capture);
        unlinkat(aside, WLY_CAPTURE_FILE, 0);
        close(aside);
        unlinkat(capture, WLY_ASIDE_DIRECTORY, AT_REMOVEDIR);
    }
}

static bool move_file(int from, int to, struct wly_file_name name)
{
    return renameat(from, name.text, to, name.text) == 0 || errno == ENOENT;
}

/* Both directories count the recorders until all have moved, so none is ever unaccounted for. */
static bool move_recorders(int from, int from_count_file, int to, int to_count_file)
{
    uint32_t count = wly_capture_process_count(from);
    bool has_moved = ftruncate(to_count_file, count) == 0;
    for (uint32_t number = 1; has_moved && number <= count; number++) {
        has_moved = move_file(from, to, wly_chunks_name(number)) &&
                    move_file(from, to, wly_pointer_name(number));
    }
    return has_moved && ftruncate(from_count_file, 0) == 0;
}

/* Returns 0 or an errno value. */
static int move_aside_or_back(const struct wly_claim *claim, bool is_back)
{
    int aside = open_aside(claim->directory);
    int count_file = aside < 0 ? -errno : wly_open_file(aside, WLY_CAPTURE_FILE, O_RDWR | O_CREAT);
    int error = count_file < 0 ? -count_file : 0;
    if (!error) {
        bool has_moved =
            is_back ? move_recorders(aside, count_file, claim->directory, claim->lock_file)
                    : move_recorders(claim->directory, claim->lock_file, aside, count_file);
        error = has_moved ? 0 : errno;
        close(count_file);
    }
    if (aside >= 0) {
        close(aside);
    }
    if (is_back && !error) {
        remove_aside(claim->directory);
    }
    return error;
}

int wly_capture_set_aside(const char *path, struct whylate_error *error)
{
    const struct whylate_collect_options as_it_is = {.append = true};
    struct wly_claim claim;
    if (wly_capture_claim(&claim, path, &as_it_is, error) < 0) {
        return -1;
    }
    int result = refuse_if_running(&claim, path, error);
    if (result == 0 && wly_capture_process_count(claim.directory)) {
        remove_aside(claim.directory);
        mkdirat(claim.directory, WLY_ASIDE_DIRECTORY, 0700);
        int why_not = move_aside_or_back(&claim, false);
        if (why_not) {
            move_aside_or_back(&claim, true);
            result = wly_fail(error,
                              "%s: cannot replace it: %s; remove it, or give another "
                              "directory",
                              path, strerror(why_not));
        }
    }
    wly_capture_unclaim(&claim);
    return result;
}

static bool has_aside(int capture)
{
    return faccessat(capture, WLY_ASIDE_DIRECTORY, F_OK, 0) == 0;
}

bool wly_capture_put_back(const char *path)
{
    const struct whylate_collect_options while_replacing = {.replace = true, .append = true};
    struct wly_claim claim;
    if (wly_capture_claim(&claim, path, &while_replacing, NULL) < 0) {
        return false;
    }
    bool is_back = has_aside(claim.directory) && !has_running_recorder(claim.directory) &&
                   wly_capture_empty(&claim) == 0 && move_aside_or_back(&claim, true) == 0;
    wly_capture_unclaim(&claim);
    return is_back;
}

void wly_capture_discard_aside(const char *path)
{
    int capture = wly_open_directory(path, false);
    if (capture >= 0) {
        remove_aside(capture);
        close(capture);
    }
}

int wly_capture_rescue(int capture, uint32_t number)
{
    struct wly_compressor *compressor = wly_compressor_new();
    int result = wly_capture_save(capture, number, wly_compressing_sink(compressor));
    wly_compressor_free(compressor);
    return result;
}

static void add_bytes(int directory, const char *name, void *bytes)
{
    const uint64_t stat_block_bytes = 512;
    struct stat status;
    if (strcmp(name, "..") != 0 && fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        *(uint64_t *)bytes += (uint64_t)status.st_blocks * stat_block_bytes;
    }
}

uint64_t wly_directory_bytes(const char *path)
{
    uint64_t bytes = 0;
    int directory = wly_open_directory(path, false);
    if (directory >= 0) {
        wly_list_directory(directory, add_bytes, &bytes);
        close(directory);
    }
    return bytes;
}
