/* Choosing a format by an input's content. */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/pipes.h"
#include "base/text.h"
#include "stream/input.h"

#define HEAD_BYTES 65536
#define TAR_HEADER_BYTES 512U

static const struct wly_format *best_match(const struct wly_glimpse *glimpse,
                                           enum wly_match to_beat)
{
    const struct wly_format *best = NULL;
    for (const struct wly_format *const *format = wly_formats; *format; format++) {
        enum wly_match match = (*format)->recognise(glimpse);
        if (match > to_beat) {
            to_beat = match;
            best = *format;
        }
    }
    return best;
}

/* The first directory in `path` that is a trace, or NULL. The caller frees it. */
static char *trace_within(const char *path)
{
    DIR *listing = opendir(path);
    char *found = NULL;
    for (const struct dirent *entry; listing && !found && (entry = readdir(listing));) {
        found = wly_format_text("%s/%s", path, entry->d_name);
        if (entry->d_type != DT_DIR || entry->d_name[0] == '.' ||
            !best_match(&(struct wly_glimpse){found, true, "", 0}, WLY_NO_MATCH)) {
            free(found);
            found = NULL;
        }
    }
    if (listing) {
        closedir(listing);
    }
    return found;
}

/* The directory of a file, if that is a trace; else NULL. The caller frees it. */
static char *trace_around(const char *path)
{
    const char *slash = strrchr(path, '/');
    char *directory =
        slash ? wly_format_text("%.*s", (int)(slash - path), path) : wly_copy_text(".");
    if (best_match(&(struct wly_glimpse){directory, true, "", 0}, WLY_PLAUSIBLE)) {
        return directory;
    }
    free(directory);
    return NULL;
}

static void explain_unknown_file(const struct wly_glimpse *glimpse, const char *formats,
                                 struct whylate_error *error)
{
    const char *path = glimpse->path;
    char *directory = wly_readable_path(path) == path ? trace_around(path) : NULL;
    if (memmem(glimpse->head, WLY_MIN(glimpse->head_bytes, TAR_HEADER_BYTES), "ustar",
               strlen("ustar"))) {
        wly_error_set(error, "%s: this is a tar archive; unpack it, and give the trace in it",
                      path);
    } else if (directory && glimpse->head_bytes) {
        wly_error_set(error, "%s: this file is no trace by itself; did you mean %s?", path,
                      directory);
    } else if (!glimpse->head_bytes) {
        wly_error_set(error, "%s: the file is empty; check that its writer finished", path);
    } else {
        wly_error_set(error, "%s: its content is in no known format; give one of: %s", path,
                      formats);
    }
    free(directory);
}

static void explain_no_match(const struct wly_glimpse *glimpse, struct whylate_error *error)
{
    char names[512] = "";
    for (const struct wly_format *const *format = wly_formats; *format; format++) {
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "", (*format)->name);
    }
    char *inner = glimpse->is_directory ? trace_within(glimpse->path) : NULL;
    if (inner) {
        wly_error_set(error, "%s: this directory holds no trace itself; did you mean %s?",
                      glimpse->path, inner);
        free(inner);
    } else if (glimpse->is_directory) {
        wly_error_set(error,
                      "%s: this directory holds no trace. If it should be a capture, recording was "
                      "never on: run the program under `whylate record -o %s --`, or with "
                      "WHYLATE_DIR set. Known formats: %s",
                      glimpse->path, glimpse->path, names);
    } else {
        explain_unknown_file(glimpse, names, error);
    }
}

const struct wly_format *wly_recognise(const char *path, struct whylate_error *error)
{
    struct stat status;
    if (stat(wly_readable_path(path), &status) != 0 || access(wly_readable_path(path), R_OK) != 0) {
        wly_error_set(error, "%s: %s; check the path and its permissions", path, strerror(errno));
        return NULL;
    }
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode)) {
        wly_error_set(error, "%s: a pipe or device cannot be read twice; save it to a file first",
                      path);
        return NULL;
    }
    char *head = wly_allocate(HEAD_BYTES + 1, 1);
    struct wly_glimpse glimpse = {wly_readable_path(path), S_ISDIR(status.st_mode), head, 0};
    if (!glimpse.is_directory) {
        wly_text_head(path, head, HEAD_BYTES + 1, &glimpse.head_bytes);
    }
    const struct wly_format *format = best_match(&glimpse, WLY_NO_MATCH);
    if (!format) {
        glimpse.path = path;
        explain_no_match(&glimpse, error);
    }
    free(head);
    return format;
}
