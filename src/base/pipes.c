#include "base/pipes.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/scratch.h"

#define CHUNK_BYTES (1U << 20)

struct saved {
    char *path, *copy;
};

static WLY_ARRAY(struct saved) pipes;

const char *wly_readable_path(const char *path)
{
    for (size_t i = 0; i < pipes.count; i++) {
        if (strcmp(pipes.items[i].path, path) == 0) {
            return pipes.items[i].copy;
        }
    }
    return path;
}

static int copy_all(const char *path, int in, int out, struct whylate_error *error)
{
    char *buffer = wly_allocate(CHUNK_BYTES, 1);
    int status = 0;
    for (ssize_t count; status == 0 && (count = read(in, buffer, CHUNK_BYTES)) != 0;) {
        if (count < 0 && errno != EINTR) {
            status = wly_fail(error, "%s: cannot read it: %s", path, strerror(errno));
        } else if (count > 0 && !wly_write_all(out, buffer, (size_t)count)) {
            status =
                wly_fail(error, "%s: cannot save it in %s: %s; set TMPDIR to a directory with room",
                         path, wly_scratch_directory(), strerror(errno));
        }
    }
    free(buffer);
    return status;
}

int wly_save_pipe(const char *path, struct whylate_error *error)
{
    bool is_standard = strcmp(path, "-") == 0;
    struct stat status;
    if (wly_readable_path(path) != path ||
        (!is_standard && (stat(path, &status) != 0 || !S_ISFIFO(status.st_mode)))) {
        return 0;
    }
    if (is_standard && isatty(STDIN_FILENO)) {
        return wly_fail(error, "-: standard input is a terminal; pipe a file into it, or name one");
    }
    int in = is_standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (in < 0) {
        return wly_fail(error, "%s: cannot open it: %s", path, strerror(errno));
    }
    int out = wly_scratch_file();
    int result = out < 0 ? wly_fail(error, "%s: cannot save it in %s: %s; set TMPDIR", path,
                                    wly_scratch_directory(), strerror(errno))
                         : copy_all(path, in, out, error);
    close(in);
    if (result == 0) {
        *WLY_APPEND(&pipes) =
            (struct saved){wly_copy_text(path), wly_format_text("/proc/self/fd/%d", out)};
    } else if (out >= 0) {
        close(out);
    }
    return result;
}
