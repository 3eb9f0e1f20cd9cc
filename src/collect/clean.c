#include "collect/clean.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "collect/capture.h"

struct cleaner {
    bool discard;
    void (*on_kept)(const struct wly_kept_rings *rings);
    struct wly_cleaning cleaning;
};

/* Returns 0 if it was saved, -ENOENT if its capture is not there, or another negative errno. */
static int rescue_into(const char *capture_path, const struct wly_shared *shared)
{
    int capture = wly_open_directory(capture_path, false);
    if (capture < 0) {
        return capture == -ENOTDIR ? -ENOENT : capture;
    }
    uint32_t number = (uint32_t)shared->area->number;
    int result = wly_capture_points_to(capture, number, shared->path)
                     ? wly_capture_rescue(capture, number)
                     : -ENOENT;
    close(capture);
    return result;
}

static void conclude(struct cleaner *cleaner, const struct wly_kept_rings *rings)
{
    struct wly_cleaning *cleaning = &cleaner->cleaning;
    if (rings->error == EBUSY) {
        cleaning->in_use++;
        return;
    }
    bool lacks_area = rings->error == ENOENT && !rings->capture_path;
    if (!rings->error || lacks_area || cleaner->discard) {
        wly_shared_remove(rings->shared_path);
        cleaning->saved += !rings->error;
        cleaning->removed += rings->error != 0;
        cleaning->freed_bytes += rings->bytes;
    } else {
        cleaning->homeless += rings->error == ENOENT;
        cleaning->failed += rings->error != ENOENT;
        cleaner->on_kept(rings);
    }
}

static void clean_one(struct cleaner *cleaner, const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid()) {
        return;
    }
    struct wly_kept_rings rings = {.shared_path = path, .bytes = wly_directory_bytes(path)};
    struct wly_shared shared;
    rings.error = -wly_shared_open(&shared, path);
    if (rings.error) {
        bool is_young = (uint64_t)status.st_mtime * WLY_NS_PER_SECOND + WLY_JOINING_NS >
                        wly_clock_ns(CLOCK_REALTIME);
        rings.error = rings.error == ENOENT && is_young ? EBUSY : rings.error;
        conclude(cleaner, &rings);
        return;
    }
    const struct wly_area *area = shared.area;
    char *capture_path = wly_format_text("%.*s", WLY_PATH_BYTES - 1, area->capture_path);
    char *program = wly_format_text("%.*s", (int)sizeof area->process.name, area->process.name);
    rings.capture_path = capture_path;
    rings.program = program;
    rings.error = wly_shared_is_alive(&shared) ? EBUSY : -rescue_into(capture_path, &shared);
    wly_shared_close(&shared);
    /* Somebody else may have saved them meanwhile. */
    rings.error = rings.error == ENOENT && access(path, F_OK) != 0 ? 0 : rings.error;
    conclude(cleaner, &rings);
    free(capture_path);
    free(program);
}

static void visit(int root, const char *name, void *cleaner)
{
    (void)root;
    if (wly_is_shared_name(name)) {
        char *path = wly_format_text("%s/%s", wly_shared_root(), name);
        clean_one(cleaner, path);
        free(path);
    }
}

struct wly_cleaning wly_clean_shared_memory(bool discard,
                                            void (*on_kept)(const struct wly_kept_rings *rings))
{
    struct cleaner cleaner = {.discard = discard, .on_kept = on_kept};
    int root = wly_open_directory(wly_shared_root(), false);
    if (root >= 0) {
        wly_list_directory(root, visit, &cleaner);
        close(root);
    }
    return cleaner.cleaning;
}
