#include "record/budget.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "format/pages.h"
#include "record/recorder.h"

#define UNLIMITED_BYTES (UINT64_C(1) << 56)

/* A look takes tens of microseconds for each recorder, so this part of the room is trusted to be
 * there without one. In 8 GiB of shared memory that is 10 MiB. */
#define UNCHECKED_PART 256

/* While there is room, the shares of many rings stop shrinking here. */
#define FAIR_RING_BYTES (WLY_RING_HEADER_BYTES + (128U << 10))

#define CLAIM_TRIES 4
#define COMMIT_PIECE_BYTES (256U << 10)

static uint64_t least_of(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

struct survey {
    const struct whylate_recorder *recorder;
    uint64_t claimed_bytes, committed_bytes, rings, recorders;
};

static void survey_recorder(int root, const char *name, void *context)
{
    struct survey *survey = context;
    const struct wly_area *own = survey->recorder->budget.area;
    char path[64];
    if (!wly_is_shared_name(name) ||
        strcmp(name, strrchr(survey->recorder->shared_path, '/') + 1) == 0) {
        return;
    }
    snprintf(path, sizeof path, "%.32s/" WLY_AREA_FILE, name);
    int file = wly_open_file(root, path, O_RDONLY);
    if (file < 0) {
        return;
    }
    uint64_t capture[2];
    struct wly_usage usage;
    if (pread(file, capture, sizeof capture, offsetof(struct wly_area, capture_device)) ==
            sizeof capture &&
        pread(file, &usage, sizeof usage, offsetof(struct wly_area, usage)) == sizeof usage) {
        survey->claimed_bytes += least_of(usage.claimed_bytes, UNLIMITED_BYTES);
        survey->committed_bytes += least_of(usage.committed_bytes, UNLIMITED_BYTES);
        if (capture[0] == own->capture_device && capture[1] == own->capture_inode) {
            survey->recorders++;
            survey->rings += least_of(usage.rings, WLY_MAX_RINGS);
        }
    }
    close(file);
}

static uint64_t claimed_by_all(const struct whylate_recorder *recorder)
{
    return recorder->budget.others_bytes +
           __atomic_load_n(&recorder->budget.area->usage.claimed_bytes, __ATOMIC_RELAXED);
}

static uint64_t room_below(const struct whylate_recorder *recorder, uint64_t limit_bytes)
{
    return limit_bytes - least_of(claimed_by_all(recorder), limit_bytes);
}

static uint64_t shared_limit(const struct wly_budget *budget)
{
    return budget->pool_bytes / 3;
}

static uint64_t hard_limit(const struct wly_budget *budget)
{
    return budget->pool_bytes / 100 * 45;
}

/* A program that has changed its root or used up its descriptors goes on with the last figures. */
static void look_around(struct whylate_recorder *recorder)
{
    struct wly_budget *budget = &recorder->budget;
    char root_path[WLY_SHARED_PATH_BYTES];
    snprintf(root_path, sizeof root_path, "%.*s/",
             (int)(strrchr(recorder->shared_path, '/') - recorder->shared_path),
             recorder->shared_path);
    int root = wly_open_directory(root_path, false);
    if (root >= 0) {
        /* Commitments before the free space: what is committed in between then counts too little,
         * and never twice. */
        struct survey survey = {
            .recorder = recorder,
            .committed_bytes =
                __atomic_load_n(&recorder->budget.area->usage.committed_bytes, __ATOMIC_RELAXED)};
        wly_list_directory(root, survey_recorder, &survey);
        struct statvfs space;
        bool is_limited = fstatvfs(root, &space) == 0 && space.f_blocks;
        close(root);
        budget->pool_bytes =
            is_limited
                ? least_of((uint64_t)space.f_bavail * space.f_frsize + survey.committed_bytes,
                           (uint64_t)space.f_blocks * space.f_frsize)
                : UNLIMITED_BYTES;
        budget->others_bytes = survey.claimed_bytes;
        budget->others_rings = survey.rings;
        budget->other_recorders = survey.recorders;
    }
    budget->unchecked_bytes = room_below(recorder, shared_limit(budget)) / UNCHECKED_PART;
}

/* In 64 MiB, the first ring of 8 MiB is whole, the second gets 1.5 MiB, and the fortieth 128 KiB.
 */
static uint64_t share_of(const struct whylate_recorder *recorder, enum wly_need need,
                         uint64_t least_bytes)
{
    uint64_t room = room_below(recorder, shared_limit(&recorder->budget));
    uint64_t rings = recorder->budget.others_rings + recorder->budget.area->usage.rings;
    uint64_t share = 2 * room / (5 + 12 * rings);
    uint64_t fair = least_of(room / 32, FAIR_RING_BYTES);
    switch (need) {
    case WLY_NEED_DEFINITIONS:
        return room / 128;
    case WLY_NEED_SPARES:
        return room / 12 / (1 + recorder->budget.other_recorders);
    case WLY_NEED_RING:
        return share > fair ? share : fair;
    case WLY_NEED_LARGE_RING:
        return room / 2;
    default:
        /* A ring leaves as much as it has, for those that come later. */
        return room - least_of(room, least_bytes);
    }
}

static uint64_t decide(const struct whylate_recorder *recorder, enum wly_need need,
                       uint64_t wanted_bytes, uint64_t least_bytes)
{
    uint64_t share = share_of(recorder, need, least_bytes) / WLY_BLOCK_BYTES * WLY_BLOCK_BYTES;
    uint64_t bytes = least_of(wanted_bytes, share);
    if (bytes >= least_bytes || need == WLY_NEED_GROWTH) {
        return bytes;
    }
    return least_bytes <= room_below(recorder, hard_limit(&recorder->budget)) ? least_bytes : 0;
}

/* Two processes may claim the same room at once. Each looks again after it has stated its claim,
 * so at least one sees the other's, and tries again. */
static uint64_t claim_checked(struct whylate_recorder *recorder, enum wly_need need,
                              uint64_t wanted_bytes, uint64_t least_bytes)
{
    look_around(recorder);
    for (int tries = 1;; tries++) {
        uint64_t bytes = decide(recorder, need, wanted_bytes, least_bytes);
        __atomic_fetch_add(&recorder->budget.area->usage.claimed_bytes, bytes, __ATOMIC_SEQ_CST);
        if (bytes <= least_bytes || bytes <= recorder->budget.unchecked_bytes) {
            return bytes;
        }
        look_around(recorder);
        if (room_below(recorder, shared_limit(&recorder->budget)) > 0) {
            return bytes;
        }
        wly_budget_give_up(recorder, bytes);
        wanted_bytes = tries < CLAIM_TRIES ? wanted_bytes : least_bytes;
    }
}

uint64_t wly_budget_claim(struct whylate_recorder *recorder, enum wly_need need,
                          uint64_t wanted_bytes, uint64_t least_bytes)
{
    pthread_mutex_lock(&recorder->lock);
    uint64_t bytes = wanted_bytes;
    if (bytes <= recorder->budget.unchecked_bytes &&
        decide(recorder, need, wanted_bytes, least_bytes) == bytes) {
        recorder->budget.unchecked_bytes -= bytes;
        __atomic_fetch_add(&recorder->budget.area->usage.claimed_bytes, bytes, __ATOMIC_RELAXED);
    } else {
        bytes = claim_checked(recorder, need, wanted_bytes, least_bytes);
    }
    /* Here, so that threads which begin at once do not all get the first one's share. */
    recorder->budget.area->usage.rings +=
        bytes && (need == WLY_NEED_RING || need == WLY_NEED_LARGE_RING);
    pthread_mutex_unlock(&recorder->lock);
    return bytes;
}

/* In pieces, since pages that are taken but not yet counted make the pool look smaller. */
int wly_budget_commit(struct whylate_recorder *recorder, void *memory, uint64_t bytes)
{
    for (uint64_t done = 0; done < bytes;) {
        uint64_t piece = least_of(bytes - done, COMMIT_PIECE_BYTES);
        int result = wly_pages_commit((char *)memory + done, piece);
        if (result < 0) {
            __atomic_fetch_sub(&recorder->budget.area->usage.committed_bytes, done,
                               __ATOMIC_RELAXED);
            wly_budget_give_up(recorder, bytes);
            return result;
        }
        __atomic_fetch_add(&recorder->budget.area->usage.committed_bytes, piece, __ATOMIC_RELAXED);
        done += piece;
    }
    return 0;
}

void wly_budget_give_up(struct whylate_recorder *recorder, uint64_t bytes)
{
    __atomic_fetch_sub(&recorder->budget.area->usage.claimed_bytes, bytes, __ATOMIC_RELAXED);
}
