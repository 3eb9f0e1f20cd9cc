/* libarchive unpacks. But at a fault it drops what it has in hand, which is all of a small file;
 * it takes a damaged later stream for the end; and it does not check gzip's sums. So unless a file
 * is seen to end whole, it is unpacked once more, by codec.h, for the rest and for the verdict. */
#include "base/unpacker.h"

#include <archive.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/codec.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/pipes.h"

#define CHUNK_BYTES ((size_t)64 << 10)

static const struct {
    const char *name;
    int (*support)(struct archive *);
} packings[] = {[WLY_GZIP] = {"gzip", archive_read_support_filter_gzip},
                [WLY_ZSTD] = {"zstd", archive_read_support_filter_zstd},
                [WLY_XZ] = {"xz", archive_read_support_filter_xz},
                [WLY_BZIP2] = {"bzip2", archive_read_support_filter_bzip2}};

struct wly_unpacker {
    int file;
    uint64_t file_bytes, taken_bytes; /* as they are stored */
    uint64_t given_bytes;
    int read_errno;
    char damage[160];
    enum wly_packing packing;
    bool has_ended;

    struct archive *archive; /* NULL once it is done */
    uint32_t sum;            /* gzip's, of what that has given */

    struct wly_codec *codec;
    enum wly_codec_state state;
    struct wly_flow flow;
    uint64_t again_taken_bytes, again_bytes;
    char stored[CHUNK_BYTES], passed[CHUNK_BYTES];
};

static size_t read_at(struct wly_unpacker *unpacker, void *out, size_t capacity, uint64_t offset)
{
    ssize_t count = TEMP_FAILURE_RETRY(pread(unpacker->file, out, capacity, (off_t)offset));
    unpacker->read_errno = count < 0 ? errno : unpacker->read_errno;
    return (size_t)WLY_MAX(count, 0);
}

/* A gzip file of one member ends with the sum and the length of its text. */
static bool ends_whole(struct wly_unpacker *unpacker)
{
    uint32_t trailer[2] = {0};
    return unpacker->taken_bytes == unpacker->file_bytes &&
           (unpacker->packing != WLY_GZIP ||
            (read_at(unpacker, trailer, sizeof trailer, unpacker->file_bytes - sizeof trailer) &&
             le32toh(trailer[0]) == unpacker->sum &&
             le32toh(trailer[1]) == (uint32_t)unpacker->given_bytes));
}

static void leave_archive(struct wly_unpacker *unpacker, bool is_whole)
{
    archive_read_free(unpacker->archive);
    unpacker->archive = NULL;
    unpacker->has_ended = is_whole;
    unpacker->codec = is_whole ? NULL : wly_codec_new(unpacker->packing);
}

static size_t read_archive(struct wly_unpacker *unpacker, char *out, size_t capacity)
{
    la_ssize_t count = archive_read_data(unpacker->archive, out, capacity);
    unpacker->taken_bytes = (uint64_t)archive_filter_bytes(unpacker->archive, -1);
    if (count <= 0) {
        leave_archive(unpacker, count == 0 && ends_whole(unpacker));
        return 0;
    }
    if (unpacker->packing == WLY_GZIP) {
        unpacker->sum = (uint32_t)crc32_z(unpacker->sum, (const Bytef *)out, (size_t)count);
    }
    return (size_t)count;
}

/* One step of the second unpacking, which gives nothing until it is past the first. */
static size_t read_again(struct wly_unpacker *unpacker, char *out, size_t capacity)
{
    struct wly_flow *flow = &unpacker->flow;
    if (!flow->in_bytes) {
        flow->in = unpacker->stored;
        flow->in_bytes = read_at(unpacker, flow->in, CHUNK_BYTES, unpacker->again_taken_bytes);
        unpacker->again_taken_bytes += flow->in_bytes;
    }
    bool is_at_end = !flow->in_bytes;
    uint64_t known_bytes = unpacker->given_bytes - unpacker->again_bytes;
    out = flow->out = known_bytes ? unpacker->passed : out;
    flow->out_bytes = WLY_MIN(known_bytes ? known_bytes : capacity, CHUNK_BYTES);
    if (!is_at_end || unpacker->state == WLY_CODEC_IN_STREAM) {
        unpacker->state = wly_codec_step(unpacker->codec, flow);
    }
    size_t count = (size_t)(flow->out - out);
    uint64_t place = unpacker->again_taken_bytes - flow->in_bytes;
    unpacker->again_bytes += count;
    unpacker->taken_bytes = WLY_MAX(unpacker->taken_bytes, place);
    bool is_damaged = unpacker->state == WLY_CODEC_DAMAGED;
    unpacker->has_ended = is_damaged || (is_at_end && !count);
    if (unpacker->has_ended && unpacker->state != WLY_CODEC_BETWEEN_STREAMS) {
        snprintf(unpacker->damage, sizeof unpacker->damage,
                 "the %s data is %s byte %" PRIu64 "; the text before that is used%s",
                 packings[unpacker->packing].name, is_damaged ? "damaged before" : "cut off at",
                 place, is_damaged ? ", and may be wrong" : "");
    }
    return known_bytes ? 0 : count;
}

size_t wly_unpack(struct wly_unpacker *unpacker, char *out, size_t capacity)
{
    size_t total = 0;
    while (total < capacity && !unpacker->has_ended) {
        size_t count;
        if (unpacker->archive) {
            count = read_archive(unpacker, out + total, capacity - total);
        } else if (unpacker->codec) {
            count = read_again(unpacker, out + total, capacity - total);
        } else {
            count = read_at(unpacker, out + total, capacity - total, unpacker->taken_bytes);
            unpacker->taken_bytes += count;
            unpacker->has_ended = !count;
        }
        total += count;
        unpacker->given_bytes += count;
    }
    return total;
}

/* libarchive forgets what a file was when its first bytes fail. */
static enum wly_packing packing_of(int file)
{
    char magic[6] = {0};
    if (pread(file, magic, sizeof magic, 0) < 4) {
        return WLY_PLAIN;
    }
    if (memcmp(magic, "\xFD\x37zXZ", sizeof magic) == 0) {
        return WLY_XZ;
    }
    if (memcmp(magic, "BZh", 3) == 0 && (memcmp(magic + 4, "1A", 2) == 0 || magic[4] == '\x17')) {
        return WLY_BZIP2;
    }
    bool is_skippable_frame =
        (magic[0] & 0xF0) == 0x50 && memcmp(magic + 1, "\x2A\x4D\x18", 3) == 0;
    if (memcmp(magic, "\x28\xB5\x2F\xFD", 4) == 0 || is_skippable_frame) {
        return WLY_ZSTD;
    }
    return memcmp(magic, "\x1F\x8B", 2) == 0 ? WLY_GZIP : WLY_PLAIN;
}

bool wly_is_packed(int file)
{
    return packing_of(file) != WLY_PLAIN;
}

static void open_archive(struct wly_unpacker *unpacker)
{
    struct archive *archive = unpacker->archive = archive_read_new();
    struct archive_entry *entry;
    /* One that was built without a format warns, and would run a program for it. The two filters
     * are the file and its packing. */
    if (!archive || packings[unpacker->packing].support(archive) != ARCHIVE_OK ||
        archive_read_support_format_raw(archive) != ARCHIVE_OK ||
        archive_read_open_fd(archive, unpacker->file, CHUNK_BYTES) != ARCHIVE_OK ||
        archive_filter_count(archive) != 2 ||
        archive_read_next_header(archive, &entry) != ARCHIVE_OK) {
        leave_archive(unpacker, false);
    }
}

struct wly_unpacker *wly_unpacker_open(const char *path, struct whylate_error *error)
{
    struct wly_unpacker *unpacker = wly_allocate(1, sizeof *unpacker);
    /* Without O_NONBLOCK, opening a named pipe would wait for a writer. */
    unpacker->file = open(wly_readable_path(path), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (unpacker->file < 0 || fstat(unpacker->file, &status) < 0) {
        wly_error_set(error, "%s: cannot open it: %s", path, strerror(errno));
    } else if (S_ISDIR(status.st_mode)) {
        wly_error_set(error, "%s: this is a directory; name a file", path);
    } else if (!S_ISREG(status.st_mode)) {
        wly_error_set(error, "%s: a pipe or device cannot be read twice; save it to a file", path);
    } else {
        unpacker->file_bytes = (uint64_t)status.st_size;
        unpacker->packing = packing_of(unpacker->file);
        if (unpacker->packing != WLY_PLAIN) {
            open_archive(unpacker);
        }
        return unpacker;
    }
    wly_unpacker_close(unpacker);
    return NULL;
}

void wly_unpacker_close(struct wly_unpacker *unpacker)
{
    archive_read_free(unpacker->archive);
    wly_codec_free(unpacker->codec);
    if (unpacker->file >= 0) {
        close(unpacker->file);
    }
    free(unpacker);
}

int wly_unpacker_errno(const struct wly_unpacker *unpacker)
{
    return unpacker->read_errno;
}

const char *wly_unpacker_damage(const struct wly_unpacker *unpacker)
{
    return unpacker->damage[0] ? unpacker->damage : NULL;
}

void wly_unpacker_progress(const struct wly_unpacker *unpacker, uint64_t *done, uint64_t *total)
{
    *done = unpacker->taken_bytes;
    *total = WLY_MAX(unpacker->file_bytes, *done);
}
