#include "collect/capture.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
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

bool wly_capture_has_begun(const char *path)
{
    const uint64_t two_flushes_ns = 250 * WLY_NS_PER_MS;
    char *marker = wly_format_text("%s/%s", path, WLY_CAPTURE_FILE);
    struct stat status;
    bool has_recorder = stat(marker, &status) == 0 && status.st_size > 0;
    free(marker);
    return has_recorder &&
           (status.st_size > 8 ||
            wly_clock_ns(CLOCK_REALTIME) - ((uint64_t)status.st_mtim.tv_sec * WLY_NS_PER_SECOND +
                                            (uint64_t)status.st_mtim.tv_nsec) >
                two_flushes_ns);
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
            is_running = wly_shared_belongs_to(&shared, capture) && wly_shared_is_alive(&shared);
            wly_shared_close(&shared);
        }
    }
    return is_running;
}

/* Only the capture's own files go; whatever else the user keeps there stays. */
static int empty_capture(const struct wly_claim *claim)
{
    for (uint32_t number = wly_capture_process_count(claim->directory); number > 0; number--) {
        struct wly_shared shared;
        if (wly_shared_open_in(&shared, claim->directory, number) == 0 &&
            wly_shared_belongs_to(&shared, claim->directory)) {
            wly_shared_remove(shared.path);
        }
        wly_shared_close(&shared);
        wly_capture_sweep(claim->directory, number);
        unlinkat(claim->directory, wly_pointer_name(number).text, 0);
        unlinkat(claim->directory, wly_chunks_name(number).text, 0);
    }
    return ftruncate(claim->lock_file, 0);
}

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
    if (options->append || !wly_capture_process_count(claim->directory)) {
        return 0;
    }
    if (!options->replace) {
        return wly_fail(error,
                        "%s: there is a capture here already; remove it, or give another directory",
                        path);
    }
    if (has_running_recorder(claim->directory)) {
        return wly_fail(error,
                        "%s: a program is still recording here; end it, or give another directory",
                        path);
    }
    return empty_capture(claim) == 0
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

int wly_capture_rescue(int capture, uint32_t number)
{
    struct wly_compressor *compressor = wly_compressor_new();
    int result = wly_capture_save(capture, number, wly_compressing_sink(compressor));
    wly_compressor_free(compressor);
    return result;
}

/* Returns 0 if it was saved, -ENOENT if its capture is gone, or another negative errno value. */
static int rescue_into_its_capture(const struct wly_shared *shared)
{
    char *capture_path = wly_format_text("%.*s", WLY_PATH_BYTES - 1, shared->area->capture_path);
    int capture = wly_open_directory(capture_path, false);
    free(capture_path);
    if (capture < 0) {
        return capture == -ENOTDIR ? -ENOENT : capture;
    }
    uint32_t number = (uint32_t)shared->area->number;
    char pointed_to[WLY_SHARED_PATH_BYTES];
    bool is_its =
        wly_read_pointer(capture, number, pointed_to) == 0 && strcmp(pointed_to, shared->path) == 0;
    int result = is_its ? wly_capture_rescue(capture, number) : -ENOENT;
    close(capture);
    return result;
}

static uint64_t directory_bytes(const char *path)
{
    uint64_t bytes = 0;
    DIR *listing = opendir(path);
    struct stat status;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode)) {
            bytes += (uint64_t)status.st_size;
        }
    }
    if (listing) {
        closedir(listing);
    }
    return bytes;
}

static void clean_one(const char *path, bool discard, struct wly_cleaning *cleaning)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid()) {
        return;
    }
    uint64_t bytes = directory_bytes(path);
    struct wly_shared shared;
    int result = wly_shared_open(&shared, path);
    bool is_young = (uint64_t)status.st_mtime * WLY_NS_PER_SECOND + WLY_JOINING_NS >
                    wly_clock_ns(CLOCK_REALTIME);
    if (result == 0) {
        result = wly_shared_is_alive(&shared) ? -EBUSY : rescue_into_its_capture(&shared);
        wly_shared_close(&shared);
    } else if (result == -ENOENT && is_young) {
        result = -EBUSY;
    }
    if (result == -EBUSY) {
        cleaning->in_use++;
    } else if (result == 0 || result == -ENOENT || discard) {
        wly_shared_remove(path);
        cleaning->saved += result == 0;
        cleaning->removed += result != 0;
        cleaning->freed_bytes += bytes;
    } else {
        cleaning->failed++;
    }
}

struct wly_cleaning wly_clean_shared_memory(bool discard)
{
    struct wly_cleaning cleaning = {0};
    DIR *listing = opendir(wly_shared_root());
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const size_t prefix_length = strlen(WLY_SHARED_PREFIX);
        const size_t token_length = 16;
        if (strncmp(entry->d_name, WLY_SHARED_PREFIX, prefix_length) == 0 &&
            strlen(entry->d_name) == prefix_length + token_length &&
            strspn(entry->d_name + prefix_length, "0123456789abcdef") == token_length) {
            char *path = wly_format_text("%s/%s", wly_shared_root(), entry->d_name);
            clean_one(path, discard, &cleaning);
            free(path);
        }
    }
    if (listing) {
        closedir(listing);
    }
    return cleaning;
}
