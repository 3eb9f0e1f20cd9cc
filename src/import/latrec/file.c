/* Opening a .latrec file, and deciding where its records begin and how many are lost. */
#include "import/latrec/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/pipes.h"
#include "base/scratch.h"
#include "base/unpacker.h"

_Static_assert(sizeof(struct wly_latrec_header) == 128, "the layout on disk");
_Static_assert(sizeof(struct wly_latrec_slot) == 32, "the layout on disk");

#define MAX_COPY_BYTES (UINT64_C(64) << 20)
#define TORN_SEARCH_SLOTS 64

/* What one pass over the slots shows. */
struct survey {
    uint64_t latest_ns;
    uint64_t deepest_slot, deepest_ns; /* the longest step back, last slot to first included */
};

static int read_header(struct wly_latrec_file *file, int descriptor, const char *path,
                       struct whylate_error *error)
{
    struct wly_latrec_header *header = &file->header;
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
        return wly_fail(error, "%s: not a regular file; move it out of the directory", path);
    }
    if (status.st_size < WLY_LATREC_HEADER_BYTES ||
        pread(descriptor, header, sizeof *header, 0) != sizeof *header) {
        return wly_fail(error, "%s: shorter than a ring's header of 4096 bytes; copy it again",
                        path);
    }
    if (header->magic == __builtin_bswap32(WLY_LATREC_MAGIC)) {
        return wly_fail(error, "%s: written by a big-endian host; convert it there", path);
    }
    if (header->magic != WLY_LATREC_MAGIC) {
        return wly_fail(error, "%s: does not begin as a latrec ring does; copy it again, as binary",
                        path);
    }
    if (header->version < 2) {
        header->rec_size = sizeof(struct wly_latrec_slot);
        header->clock_ns_per_call = 0;
        header->t1_mono_ns = header->t1_real_ns = 0;
    }
    if (header->rec_size != 0 && header->rec_size != sizeof(struct wly_latrec_slot)) {
        return wly_fail(error, "%s: has records of %u bytes, not 32; use the tools of its writer",
                        path, header->rec_size);
    }
    uint64_t present = (status.st_size - WLY_LATREC_HEADER_BYTES) / sizeof *file->slots;
    file->slot_count = WLY_MIN(present, header->entries);
    file->map_bytes = WLY_LATREC_HEADER_BYTES + file->slot_count * sizeof *file->slots;
    return 0;
}

/* A ring that was never flushed may still have its writer. It is copied, so that every pass sees
 * the same records. */
static int map_slots(struct wly_latrec_file *file, int descriptor, const char *path,
                     struct whylate_error *error)
{
    file->is_copy = file->header.rec_count == 0 && file->map_bytes <= MAX_COPY_BYTES;
    void *map = file->is_copy ? mmap(NULL, file->map_bytes, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                              : mmap(NULL, file->map_bytes, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (map == MAP_FAILED) {
        return wly_fail(error, "%s: cannot map it: %s; copy it to a local disk", path,
                        strerror(errno));
    }
    if (file->is_copy && pread(descriptor, map, file->map_bytes, 0) != (ssize_t)file->map_bytes) {
        munmap(map, file->map_bytes);
        return wly_fail(error, "%s: cannot read all of it; copy it to a local disk", path);
    }
    file->map = map;
    file->slots = (const void *)((const char *)map + WLY_LATREC_HEADER_BYTES);
    return 0;
}

static struct survey survey_slots(struct wly_latrec_file *file)
{
    struct survey survey = {0};
    uint64_t previous_ns = 0;
    for (uint64_t slot = 0; slot < file->slot_count; slot++) {
        uint64_t time_ns = file->slots[slot].time_ns;
        if (slot % WLY_LATREC_RELEASE_SLOTS == WLY_LATREC_RELEASE_SLOTS - 1) {
            wly_latrec_file_release(file, slot);
        }
        if (time_ns == 0) {
            continue;
        }
        file->valid++;
        if (time_ns < previous_ns) {
            file->descents++;
            if (previous_ns - time_ns > survey.deepest_ns) {
                survey.deepest_ns = previous_ns - time_ns;
                survey.deepest_slot = slot;
            }
        }
        survey.latest_ns = WLY_MAX(survey.latest_ns, time_ns);
        previous_ns = time_ns;
    }
    file->reference_first_slot = file->descents == 1 ? survey.deepest_slot : 0;
    if (file->valid > 0 && previous_ns > file->slots[0].time_ns &&
        previous_ns - file->slots[0].time_ns >= survey.deepest_ns) {
        survey.deepest_slot = 0;
    }
    return survey;
}

static bool has_flush_time(const struct wly_latrec_header *header)
{
    return header->t1_mono_ns > header->t0_mono_ns;
}

/* How many records were written in all, or 0 if the file cannot tell. No slot is unused. */
static uint64_t count_written(const struct wly_latrec_file *file, const struct survey *survey)
{
    const struct wly_latrec_header *header = &file->header;
    if (header->rec_count == 0) {
        return 0;
    }
    if (!has_flush_time(header) || survey->latest_ns <= header->t1_mono_ns) {
        /* A count below the slots in use was not the last. */
        return header->rec_count >= file->slot_count ? header->rec_count : 0;
    }
    if (wly_latrec_is_cut_short(file)) {
        return 0;
    }
    /* The writer went on after its last flush. While a record from before that flush is left, the
     * records since have made less than a lap, and can be counted. */
    uint64_t flushed_slot = header->rec_count % header->entries;
    uint64_t since = header->entries;
    while (since > 0 && file->slots[(flushed_slot + since - 1) % header->entries].time_ns <=
                            header->t1_mono_ns) {
        since--;
    }
    return since < header->entries ? header->rec_count + since : 0;
}

static void add_gap(struct wly_latrec_file *file, uint64_t count, uint64_t since_ns,
                    uint64_t until_ns)
{
    file->gaps[file->gap_count++] =
        (struct wly_latrec_gap){count, WLY_MIN(since_ns, until_ns), until_ns};
    file->lost += count;
}

static uint64_t time_in(const struct wly_latrec_file *file, uint64_t slot, uint64_t otherwise_ns)
{
    return slot < file->slot_count ? file->slots[slot].time_ns : otherwise_ns;
}

/* A writer that is stopped within a stamp leaves a new payload under the previous lap's time. That
 * record is the oldest by its time, yet its seq is past that of the next record of its stage. */
static bool first_may_be_torn(const struct wly_latrec_file *file)
{
    uint64_t first = file->slots[file->first_slot].packed;
    for (uint64_t step = 1; step < WLY_MIN(file->slot_count, TORN_SEARCH_SLOTS); step++) {
        uint64_t later = file->slots[(file->first_slot + step) % file->slot_count].packed;
        if (later >> 56 == first >> 56) {
            return (later & WLY_LATREC_SEQ_MASK) < (first & WLY_LATREC_SEQ_MASK);
        }
    }
    return false;
}

static void place_counted_loss(struct wly_latrec_file *file, uint64_t written)
{
    uint64_t entries = file->header.entries;
    uint64_t present = file->slot_count;
    uint64_t newest_ns = time_in(file, present - 1, file->header.t0_mono_ns);
    if (written <= entries) {
        if (written > present) {
            add_gap(file, written - present, newest_ns, UINT64_MAX);
        }
        return;
    }
    uint64_t oldest = written % entries;
    file->wrapped = true;
    if (oldest < present) {
        file->first_slot = oldest;
        add_gap(file, written - entries, file->header.t0_mono_ns, time_in(file, oldest, 0));
        if (present < entries) {
            add_gap(file, entries - present, newest_ns, oldest ? time_in(file, 0, 0) : UINT64_MAX);
        }
    } else {
        /* The cut took the oldest records, and the newest. */
        add_gap(file, written - oldest, file->header.t0_mono_ns, time_in(file, 0, UINT64_MAX));
        if (oldest > present) {
            add_gap(file, oldest - present, newest_ns, UINT64_MAX);
        }
    }
}

static void place_unknown_loss(struct wly_latrec_file *file, const struct survey *survey)
{
    const struct wly_latrec_header *header = &file->header;
    uint64_t at_least = header->rec_count - WLY_MIN(header->rec_count, header->entries);
    file->loss_unknown = true;
    file->first_slot = survey->deepest_slot;
    file->wrapped = file->first_slot != 0 || at_least > 0;
    add_gap(file, at_least, header->t0_mono_ns, time_in(file, file->first_slot, UINT64_MAX));
    if (wly_latrec_is_cut_short(file) && file->slot_count > 0) {
        add_gap(file, 0, time_in(file, file->slot_count - 1, 0),
                file->first_slot ? time_in(file, 0, 0) : UINT64_MAX);
    }
}

static void decide_loss(struct wly_latrec_file *file, const struct survey *survey)
{
    const struct wly_latrec_header *header = &file->header;
    if (header->entries == 0) {
        return;
    }
    if (file->valid < file->slot_count) {
        /* An unused slot: the ring never wrapped, unless damage zeroed records that it counts. */
        if (header->rec_count > file->valid) {
            file->wrapped = header->rec_count > header->entries;
            add_gap(file, header->rec_count - file->valid, header->t0_mono_ns, UINT64_MAX);
        }
        return;
    }
    uint64_t written = count_written(file, survey);
    if (written > 0) {
        place_counted_loss(file, written);
    } else {
        place_unknown_loss(file, survey);
    }
    bool closed = written > 0 && written == header->rec_count;
    file->first_may_be_torn = file->wrapped && !closed && file->valid && first_may_be_torn(file);
}

/* Puts a temporary file with its content in place of a compressed one. Returns as
 * wly_unpack_into(). */
static int unpack(int *descriptor, const char *path, struct whylate_error *error)
{
    int packed = *descriptor;
    int plain = wly_scratch_file();
    int status = plain < 0 ? -1 : wly_unpack_into(path, plain);
    if (status < 0) {
        wly_error_set(error, "%s: cannot unpack it in %s: %s; unpack it yourself, or set TMPDIR",
                      path, wly_scratch_directory(), strerror(errno));
    }
    if (plain >= 0) {
        close(packed);
        *descriptor = plain;
    }
    return status;
}

int wly_latrec_file_open(struct wly_latrec_file *file, const char *path,
                         struct whylate_error *error)
{
    *file = (struct wly_latrec_file){0};
    int descriptor = open(wly_readable_path(path), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        return wly_fail(error, "%s: %s; check its permissions", path, strerror(errno));
    }
    int unpacked = wly_is_packed(descriptor) ? unpack(&descriptor, path, error) : 1;
    bool failed = unpacked < 0 || read_header(file, descriptor, path, error) != 0 ||
                  map_slots(file, descriptor, path, error) != 0;
    close(descriptor);
    if (failed) {
        return -1;
    }
    if (!unpacked && !wly_latrec_is_cut_short(file)) {
        wly_latrec_file_close(file);
        return wly_fail(error, "%s: its compressed data fails its check; copy it again", path);
    }
    struct survey survey = survey_slots(file);
    decide_loss(file, &survey);
    return 0;
}

void wly_latrec_file_close(struct wly_latrec_file *file)
{
    if (file->map) {
        munmap(file->map, file->map_bytes);
    }
}

void wly_latrec_file_release(const struct wly_latrec_file *file, uint64_t end_slot)
{
    if (!file->is_copy) {
        madvise(file->map, end_slot * sizeof *file->slots, MADV_DONTNEED);
    }
}

uint64_t wly_latrec_wall_ns(const struct wly_latrec_header *header, uint64_t time_ns)
{
    __int128 elapsed = (__int128)time_ns - header->t0_mono_ns;
    if (header->t1_real_ns != 0 && has_flush_time(header)) {
        __int128 span = header->t1_mono_ns - header->t0_mono_ns;
        __int128 scaled;
        if (__builtin_mul_overflow(elapsed, (__int128)header->t1_real_ns - header->t0_real_ns,
                                   &scaled)) {
            return UINT64_MAX;
        }
        elapsed = (scaled < 0 ? scaled - (span - 1) : scaled) / span;
    }
    if (elapsed > (__int128)(UINT64_MAX - header->t0_real_ns)) {
        return UINT64_MAX;
    }
    __int128 wall_ns = elapsed + header->t0_real_ns;
    return wall_ns < 1 ? 1 : (uint64_t)wall_ns;
}
