/* Whole-or-nothing files: written with O_TMPFILE, linked to a hidden name, then renamed. Where the
 * file system lacks O_TMPFILE, the hidden name is used from the start. */
#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"

enum {
    BUFFER_BYTES = 1 << 16,
    NAME_ATTEMPTS = 100
};

struct wly_output {
    FILE *file;
    int descriptor;
    int failure;  /* errno of the first write that failed */
    char *path;   /* as the user gave it */
    char *target; /* with symbolic links resolved; NULL if the output is direct */
    char *hidden; /* the name that the unfinished file has, if any */
    char buffer[BUFFER_BYTES];
};

static int fail_to_write(const char *path, int number, struct whylate_error *error)
{
    const char *remedy = "choose another path";
    if (number == ENOSPC || number == EDQUOT || number == EFBIG) {
        remedy = "free some space, or write to another disk";
    } else if (number == ENOENT) {
        remedy = "make its directory first";
    } else if (number == EISDIR) {
        remedy = "name a file inside it";
    } else if (number == EPIPE) {
        remedy = "its reader has gone";
    }
    return wly_fail(error, "%s: cannot write: %s; %s", path, strerror(number), remedy);
}

/* stdio keeps only the fact of a failure, so the writes come through here to keep its cause. */
static ssize_t write_all(void *cookie, const char *bytes, size_t count)
{
    struct wly_output *output = cookie;
    size_t done = 0;
    while (done < count && !output->failure) {
        ssize_t written = write(output->descriptor, bytes + done, count - done);
        if (written > 0) {
            done += (size_t)written;
        } else if (written == 0 || errno != EINTR) {
            output->failure = written ? errno : EIO;
        }
    }
    return (ssize_t)done;
}

static char *directory_of(const char *path)
{
    char *copy = wly_copy_text(path);
    char *directory = wly_copy_text(dirname(copy));
    free(copy);
    return directory;
}

/* Gives the output a hidden name beside its target: its open file if it has one, or a new file. */
static int take_hidden_name(struct wly_output *output)
{
    static atomic_uint serial;
    char *directory = directory_of(output->target);
    char *unnamed = wly_format_text("/proc/self/fd/%d", output->descriptor);
    int number = EEXIST;
    for (int attempt = 0; attempt < NAME_ATTEMPTS && number == EEXIST; attempt++) {
        char *name = wly_format_text("%s/.whylate-%d-%u.part", directory, (int)getpid(), serial++);
        int result = 0;
        if (output->descriptor >= 0) {
            result = linkat(AT_FDCWD, unnamed, AT_FDCWD, name, AT_SYMLINK_FOLLOW);
        } else {
            result = output->descriptor = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        }
        number = result < 0 ? errno : 0;
        if (number) {
            free(name);
        } else {
            output->hidden = name;
        }
    }
    free(unnamed);
    free(directory);
    return number;
}

/* Returns 0 or an errno value. `old` is the file that it will replace, or NULL. */
static int open_unfinished(struct wly_output *output, const struct stat *old)
{
    if (old && access(output->path, W_OK) < 0) {
        return errno;
    }
    output->target = old ? realpath(output->path, NULL) : wly_copy_text(output->path);
    if (!output->target) {
        return errno;
    }
    if (access("/proc/self/fd", X_OK) == 0) {
        char *directory = directory_of(output->target);
        output->descriptor = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
        free(directory);
    }
    int number = output->descriptor < 0 ? take_hidden_name(output) : 0;
    if (!number && old) {
        (void)fchmod(output->descriptor, old->st_mode & 0777); /* not every file system can */
    }
    return number;
}

static int open_descriptor(struct wly_output *output, bool growing)
{
    const char *path = output->path;
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (!exists && (errno != ENOENT || !*path)) {
        return errno;
    }
    if (growing || (exists && !S_ISREG(old.st_mode)) || path[strlen(path) - 1] == '/') {
        output->descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
        return output->descriptor < 0 ? errno : 0;
    }
    return open_unfinished(output, exists ? &old : NULL);
}

static struct wly_output *open_output(const char *path, bool growing, struct whylate_error *error)
{
    struct wly_output *output = wly_allocate(1, sizeof *output);
    output->descriptor = -1;
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0) {
        output->path = wly_copy_text("standard output");
        output->file = stdout;
        return output;
    }
    output->path = wly_copy_text(path);
    int number = open_descriptor(output, growing);
    if (!number) {
        output->file = fopencookie(output, "w", (cookie_io_functions_t){.write = write_all});
    }
    if (!output->file) {
        fail_to_write(path, number ? number : ENOMEM, error);
        wly_output_discard(output);
        return NULL;
    }
    setvbuf(output->file, output->buffer, _IOFBF, sizeof output->buffer);
    return output;
}

struct wly_output *wly_output_open(const char *path, struct whylate_error *error)
{
    return open_output(path, false, error);
}

struct wly_output *wly_output_open_growing(const char *path, struct whylate_error *error)
{
    return open_output(path, true, error);
}

FILE *wly_output_file(const struct wly_output *output)
{
    return output->file;
}

const char *wly_output_path(const struct wly_output *output)
{
    return output->path;
}

bool wly_output_is_direct(const struct wly_output *output)
{
    return !output->target;
}

int wly_output_check(struct wly_output *output, struct whylate_error *error)
{
    if (!output->failure && ferror(output->file)) {
        output->failure = errno ? errno : EIO;
    }
    return output->failure ? fail_to_write(output->path, output->failure, error) : 0;
}

static int flush(struct wly_output *output, struct whylate_error *error)
{
    fflush(output->file);
    return wly_output_check(output, error);
}

long wly_output_read(struct wly_output *output, size_t offset, void *bytes, size_t count,
                     struct whylate_error *error)
{
    if (flush(output, error) < 0) {
        return -1;
    }
    long got = pread(output->descriptor, bytes, count, (off_t)offset);
    return got < 0 ? fail_to_write(output->path, errno, error) : got;
}

/* Everything that can fail for want of space. */
static int complete(struct wly_output *output, struct whylate_error *error)
{
    if (flush(output, error) < 0) {
        return -1;
    }
    int number = output->target && !output->hidden ? take_hidden_name(output) : 0;
    /* Network file systems report a failed write only now. */
    if (output->descriptor >= 0 && close(output->descriptor) < 0 && !number) {
        number = errno;
    }
    output->descriptor = -1;
    return number ? fail_to_write(output->path, number, error) : 0;
}

static int publish(struct wly_output *output, struct whylate_error *error)
{
    if (output->hidden && rename(output->hidden, output->target) < 0) {
        return fail_to_write(output->path, errno, error);
    }
    free(output->hidden);
    output->hidden = NULL;
    return 0;
}

int wly_output_commit_all(struct wly_output *const *outputs, size_t count,
                          struct whylate_error *error)
{
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        result = complete(outputs[i], error);
    }
    for (size_t i = 0; i < count && result == 0; i++) {
        result = publish(outputs[i], error);
    }
    for (size_t i = 0; i < count; i++) {
        wly_output_discard(outputs[i]);
    }
    return result;
}

int wly_output_commit(struct wly_output *output, struct whylate_error *error)
{
    return wly_output_commit_all(&output, 1, error);
}

void wly_output_discard(struct wly_output *output)
{
    if (!output) {
        return;
    }
    if (output->file && output->file != stdout) {
        fclose(output->file);
    }
    if (output->descriptor >= 0) {
        close(output->descriptor);
    }
    if (output->hidden) {
        unlink(output->hidden);
    }
    free(output->hidden);
    free(output->target);
    free(output->path);
    free(output);
}

bool wly_output_would_replace(const char *path, const char *input_path)
{
    struct stat output;
    struct stat input;
    return stat(path, &output) == 0 && stat(input_path, &input) == 0 && S_ISREG(output.st_mode) &&
           output.st_dev == input.st_dev && output.st_ino == input.st_ino;
}

/* The path with its directory resolved, if that exists. The caller frees it. */
static char *place_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    char *directory =
        slash ? wly_format_text("%.*s/", (int)(slash - path), path) : wly_copy_text(".");
    char *resolved = realpath(directory, NULL);
    char *place =
        wly_format_text("%s/%s", resolved ? resolved : directory, slash ? slash + 1 : path);
    free(resolved);
    free(directory);
    return place;
}

bool wly_output_is_same(const char *path, const char *other_path)
{
    char *place = place_of(path);
    char *other_place = place_of(other_path);
    bool is_same = strcmp(place, other_place) == 0 || wly_output_would_replace(path, other_path);
    free(other_place);
    free(place);
    return is_same;
}

bool wly_has_ending(const char *path, const char *endings)
{
    const char *ending = strrchr(path, '.');
    while (ending && endings && *endings) {
        size_t length = strcspn(endings, " ");
        if (length == strlen(ending) && strncasecmp(endings, ending, length) == 0) {
            return true;
        }
        endings += length + (endings[length] == ' ');
    }
    return false;
}

int wly_make_directories(const char *path, struct whylate_error *error)
{
    char *prefix = wly_copy_text(path);
    for (char *slash = strchr(prefix, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(prefix, 0777); /* a failure that matters shows below */
        *slash = '/';
    }
    free(prefix);
    int number = mkdir(path, 0777) < 0 ? errno : 0;
    struct stat status;
    if (!number || (stat(path, &status) == 0 && S_ISDIR(status.st_mode))) {
        return 0;
    }
    return wly_fail(error, "%s: cannot make this directory: %s; choose another path", path,
                    strerror(number));
}
