#include "base/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/unpacker.h"
#include "base/words.h"

#define CHUNK_BYTES (64U << 10)
#define MAX_UNPACKED_BYTES (UINT64_C(8) << 30)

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
    bool has_ending = dot && wly_is_one_of(dot, ".gz .zst .xz .bz2");
    return has_ending ? (size_t)(dot - name) : strlen(name);
}

int wly_unpack_into(const char *path, int out)
{
    struct wly_unpacker *unpacker = wly_unpacker_open(path, NULL);
    if (!unpacker) {
        return 0;
    }
    char *buffer = wly_allocate(CHUNK_BYTES, 1);
    bool is_written = true;
    uint64_t total = 0;
    for (size_t count; is_written && (count = wly_unpack(unpacker, buffer, CHUNK_BYTES)) > 0;) {
        total += count;
        errno = EFBIG;
        is_written = total <= MAX_UNPACKED_BYTES && wly_write_all(out, buffer, count);
    }
    int write_errno = errno;
    bool is_whole = !wly_unpacker_damage(unpacker) && !wly_unpacker_errno(unpacker);
    free(buffer);
    wly_unpacker_close(unpacker);
    errno = write_errno;
    return is_written ? is_whole : -1;
}
