#include "read/foreign/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/memory.h"

#define CHUNK_BYTES (64U << 10)
#define GZIP_MAGIC "\x1F\x8B"
#define ZSTD_MAGIC "\x28\xB5\x2F\xFD"

const char *wly_scratch_directory(void)
{
    const char *directory = secure_getenv("TMPDIR");
    return directory && *directory ? directory : "/tmp";
}

int wly_scratch_file(void)
{
    char *path = wly_format_text("%s/whylate-XXXXXX", wly_scratch_directory());
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor >= 0) {
        unlink(path);
    }
    free(path);
    return descriptor;
}

bool wly_write_all(int descriptor, const void *bytes, size_t count)
{
    for (size_t done = 0; done < count;) {
        ssize_t written = write(descriptor, (const char *)bytes + done, count - done);
        if (written < 0 && errno != EINTR) {
            return false;
        }
        done += (size_t)WLY_MAX(written, 0);
    }
    return true;
}

size_t wly_unpacked_name_bytes(const char *name)
{
    const char *dot = strrchr(name, '.');
    bool has_ending = dot && (strcmp(dot, ".gz") == 0 || strcmp(dot, ".zst") == 0);
    return has_ending ? (size_t)(dot - name) : strlen(name);
}

static bool begins_with(int descriptor, const char *magic)
{
    char head[sizeof ZSTD_MAGIC] = "";
    return pread(descriptor, head, strlen(magic), 0) > 0 && strcmp(head, magic) == 0;
}

bool wly_is_packed(int descriptor)
{
    return begins_with(descriptor, GZIP_MAGIC) || begins_with(descriptor, ZSTD_MAGIC);
}

static int unpack_gzip(int descriptor, int out, char *buffer)
{
    gzFile file = gzdopen(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), "rb");
    bool is_written = file != NULL;
    int count = 0;
    while (is_written && (count = gzread(file, buffer, CHUNK_BYTES)) > 0) {
        is_written = wly_write_all(out, buffer, (size_t)count);
    }
    int failure = errno;
    bool is_whole = gzclose(file) == Z_OK && count == 0;
    errno = failure;
    return is_written ? is_whole : -1;
}

static int unpack_zstd(int descriptor, int out, char *buffer)
{
    ZSTD_DStream *stream = ZSTD_createDStream();
    char *packed = buffer + CHUNK_BYTES;
    bool is_written = stream != NULL;
    size_t status = 0; /* 0 between frames */
    ssize_t count;
    while (is_written && !ZSTD_isError(status) &&
           (count = read(descriptor, packed, CHUNK_BYTES)) > 0) {
        /* zstd keeps a frame's last byte until it has given all of the frame. */
        ZSTD_inBuffer input = {packed, (size_t)count, 0};
        while (is_written && !ZSTD_isError(status) && input.pos < input.size) {
            ZSTD_outBuffer output = {buffer, CHUNK_BYTES, 0};
            status = ZSTD_decompressStream(stream, &output, &input);
            is_written = wly_write_all(out, buffer, output.pos);
        }
    }
    ZSTD_freeDStream(stream);
    return is_written ? status == 0 : -1;
}

int wly_unpack(int descriptor, int out)
{
    char *buffer = wly_allocate(2, CHUNK_BYTES);
    int status = begins_with(descriptor, GZIP_MAGIC) ? unpack_gzip(descriptor, out, buffer)
                                                     : unpack_zstd(descriptor, out, buffer);
    free(buffer);
    return status;
}
