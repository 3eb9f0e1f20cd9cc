/* libarchive is not used: it loses up to 128 KiB before the cut of a file that is cut off, and does
 * not check gzip's sums. */
#include "base/unpacker.h"

#include <bzlib.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <lzma.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/pipes.h"

#define CHUNK_BYTES ((size_t)64 << 10)
#define MAX_XZ_MEMORY_BYTES (256U << 20) /* four times what `xz -9` needs */

enum packing {
    PLAIN,
    GZIP,
    ZSTD,
    XZ,
    BZIP2
};

struct wly_unpacker {
    int file;
    uint64_t bytes_read, file_bytes;
    int read_errno;
    char damage[160];

    enum packing packing;
    char *stored; /* a chunk of packed bytes, of which [stored_start, stored_end) are waiting */
    size_t stored_start, stored_end;
    z_stream gzip;
    ZSTD_DStream *zstd;
    lzma_stream xz;
    bz_stream bzip2;
    bool in_frame;
};

static size_t waiting(const struct wly_unpacker *unpacker)
{
    return unpacker->stored_end - unpacker->stored_start;
}

static size_t read_file(struct wly_unpacker *unpacker, char *out, size_t capacity)
{
    ssize_t count;
    do {
        count = read(unpacker->file, out, capacity);
    } while (count < 0 && errno == EINTR);
    if (count < 0) {
        unpacker->read_errno = errno;
        return 0;
    }
    unpacker->bytes_read += (size_t)count;
    return (size_t)count;
}

static void note_damage(struct wly_unpacker *unpacker, const char *what)
{
    static const char *const names[] = {
        [GZIP] = "gzip", [ZSTD] = "zstd", [XZ] = "xz", [BZIP2] = "bzip2"};
    snprintf(unpacker->damage, sizeof unpacker->damage,
             "the %s data %s at byte %" PRIu64 "; the text before that is used",
             names[unpacker->packing], what, unpacker->bytes_read - waiting(unpacker));
}

static size_t inflate_some(struct wly_unpacker *unpacker, char *out, size_t capacity)
{
    z_stream *gzip = &unpacker->gzip;
    gzip->next_in = (Bytef *)unpacker->stored + unpacker->stored_start;
    gzip->avail_in = (uInt)waiting(unpacker);
    gzip->next_out = (Bytef *)out;
    gzip->avail_out = (uInt)capacity;
    int status = inflate(gzip, Z_NO_FLUSH);
    unpacker->stored_start = unpacker->stored_end - gzip->avail_in;
    unpacker->in_frame = status != Z_STREAM_END;
    if (status == Z_STREAM_END) {
        inflateReset(gzip); /* another member may follow */
    } else if (status != Z_OK && status != Z_BUF_ERROR) {
        note_damage(unpacker, "is damaged");
    }
    return capacity - gzip->avail_out;
}

static size_t decompress_some(struct wly_unpacker *unpacker, char *out, size_t capacity)
{
    ZSTD_inBuffer input = {unpacker->stored, unpacker->stored_end, unpacker->stored_start};
    ZSTD_outBuffer output = {out, capacity, 0};
    size_t status = ZSTD_decompressStream(unpacker->zstd, &output, &input);
    unpacker->stored_start = input.pos;
    unpacker->in_frame = status != 0;
    if (ZSTD_isError(status)) {
        note_damage(unpacker, "is damaged");
    }
    return output.pos;
}

static size_t unxz_some(struct wly_unpacker *unpacker, char *out, size_t capacity)
{
    lzma_stream *xz = &unpacker->xz;
    xz->next_in = (const uint8_t *)unpacker->stored + unpacker->stored_start;
    xz->avail_in = waiting(unpacker);
    xz->next_out = (uint8_t *)out;
    xz->avail_out = capacity;
    lzma_ret status = lzma_code(xz, xz->avail_in ? LZMA_RUN : LZMA_FINISH);
    unpacker->stored_start = unpacker->stored_end - xz->avail_in;
    unpacker->in_frame = status != LZMA_STREAM_END;
    if (status != LZMA_OK && status != LZMA_STREAM_END && status != LZMA_BUF_ERROR) {
        note_damage(unpacker, status == LZMA_MEMLIMIT_ERROR ? "needs over 256 MiB" : "is damaged");
    }
    return capacity - xz->avail_out;
}

static size_t bunzip_some(struct wly_unpacker *unpacker, char *out, size_t capacity)
{
    bz_stream *bzip2 = &unpacker->bzip2;
    bzip2->next_in = unpacker->stored + unpacker->stored_start;
    bzip2->avail_in = (unsigned)waiting(unpacker);
    bzip2->next_out = out;
    bzip2->avail_out = (unsigned)capacity;
    int status = BZ2_bzDecompress(bzip2);
    size_t count = capacity - bzip2->avail_out;
    unpacker->stored_start = unpacker->stored_end - bzip2->avail_in;
    unpacker->in_frame = status != BZ_STREAM_END;
    if (status == BZ_STREAM_END) {
        BZ2_bzDecompressEnd(bzip2);
        status = BZ2_bzDecompressInit(bzip2, 0, 0); /* another stream may follow */
    }
    if (status != BZ_OK) {
        note_damage(unpacker, "is damaged");
    }
    return count;
}

/* Some unpacked bytes, or none at the end. */
static size_t unpack_some(struct wly_unpacker *unpacker, char *out, size_t capacity)
{
    static size_t (*const unpackers[])(struct wly_unpacker *, char *, size_t) = {
        [GZIP] = inflate_some, [ZSTD] = decompress_some, [XZ] = unxz_some, [BZIP2] = bunzip_some};
    if (unpacker->packing == PLAIN) {
        return read_file(unpacker, out, capacity);
    }
    while (!unpacker->damage[0]) {
        if (!waiting(unpacker)) {
            unpacker->stored_start = 0;
            unpacker->stored_end = read_file(unpacker, unpacker->stored, CHUNK_BYTES);
        }
        bool file_ended = !waiting(unpacker);
        if (file_ended && !unpacker->in_frame) {
            break;
        }
        size_t count = unpackers[unpacker->packing](unpacker, out, capacity);
        if (count > 0) {
            return count;
        }
        if (file_ended && unpacker->in_frame && !unpacker->damage[0]) {
            note_damage(unpacker, "is cut off");
        }
    }
    return 0;
}

size_t wly_unpack(struct wly_unpacker *unpacker, char *out, size_t capacity)
{
    size_t total = 0;
    for (size_t count = 1; count > 0 && total < capacity; total += count) {
        count = unpack_some(unpacker, out + total, capacity - total);
    }
    return total;
}

static enum packing packing_of(int file)
{
    char magic[6] = {0};
    if (pread(file, magic, sizeof magic, 0) < 4) {
        return PLAIN;
    }
    if (memcmp(magic, "\xFD\x37zXZ", sizeof magic) == 0) {
        return XZ;
    }
    if (memcmp(magic, "BZh", 3) == 0 && (memcmp(magic + 4, "1A", 2) == 0 || magic[4] == '\x17')) {
        return BZIP2;
    }
    bool is_skippable_frame =
        (magic[0] & 0xF0) == 0x50 && memcmp(magic + 1, "\x2A\x4D\x18", 3) == 0;
    if (memcmp(magic, "\x28\xB5\x2F\xFD", 4) == 0 || is_skippable_frame) {
        return ZSTD;
    }
    return memcmp(magic, "\x1F\x8B", 2) == 0 ? GZIP : PLAIN;
}

bool wly_is_packed(int file)
{
    return packing_of(file) != PLAIN;
}

static bool start_unpacking(struct wly_unpacker *unpacker)
{
    unpacker->packing = packing_of(unpacker->file);
    if (unpacker->packing == PLAIN) {
        return true;
    }
    unpacker->stored = wly_allocate(CHUNK_BYTES, 1);
    if (unpacker->packing == GZIP) {
        return inflateInit2(&unpacker->gzip, 16 + MAX_WBITS) == Z_OK;
    }
    if (unpacker->packing == XZ) {
        return lzma_stream_decoder(&unpacker->xz, MAX_XZ_MEMORY_BYTES, LZMA_CONCATENATED) ==
               LZMA_OK;
    }
    if (unpacker->packing == BZIP2) {
        return BZ2_bzDecompressInit(&unpacker->bzip2, 0, 0) == BZ_OK;
    }
    unpacker->zstd = ZSTD_createDStream();
    return unpacker->zstd != NULL;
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
    } else if (!start_unpacking(unpacker)) {
        wly_error_set(error, "%s: there is no memory to decompress it", path);
    } else {
        unpacker->file_bytes = (uint64_t)status.st_size;
        return unpacker;
    }
    wly_unpacker_close(unpacker);
    return NULL;
}

void wly_unpacker_close(struct wly_unpacker *unpacker)
{
    if (unpacker->file >= 0) {
        close(unpacker->file);
    }
    if (unpacker->packing == GZIP) {
        inflateEnd(&unpacker->gzip);
    }
    lzma_end(&unpacker->xz);
    BZ2_bzDecompressEnd(&unpacker->bzip2);
    ZSTD_freeDStream(unpacker->zstd);
    free(unpacker->stored);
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
    *done = unpacker->bytes_read - waiting(unpacker);
    *total = WLY_MAX(unpacker->file_bytes, *done);
}
