/* What an export format is.
 *
 * A file src/export/FOLDER/NAME_exporter.c defines `const struct wly_exporter wly_exporter_NAME`,
 * and the build registers it. Its state begins with a `struct wly_export`, which is filled in, and
 * is zero otherwise. It opens its files in `begin`, and commits them in `finish`.
 */
#ifndef WLY_EXPORT_EXPORTER_H
#define WLY_EXPORT_EXPORTER_H

#include <whylate/export.h>

#include "base/names.h"
#include "base/option.h"

struct wly_export {
    const struct wly_exporter *exporter;
    const char *path;
    struct whylate_export_options options;
    struct wly_names texts; /* owns the text of the above */
    struct wly_names *warnings;
    uint64_t flushed_at_ns;
    const struct wly_drive *drive; /* for one slice of an analysis that is done; otherwise NULL */
};

struct wly_exporter {
    const char *name;
    const char *description;
    bool is_binary;
    const char *endings; /* of the paths that imply it, between spaces; may be NULL */
    const char *flags;   /* those of wly_export_options that it takes, between spaces */
    size_t state_bytes;
    /* Only the callbacks. `free` releases what the state holds, but not the state itself. */
    struct whylate_consumer calls;
};

extern const struct wly_exporter *const wly_exporters[]; /* ended by NULL */

/* The flags of `whylate export`, ended by {0}. */
extern const struct wly_option wly_export_options[];

/* By name, or by the ending of `path` if `format` is NULL. */
const struct wly_exporter *wly_exporter_find(const char *format, const char *path,
                                             struct whylate_error *error);

bool wly_exporter_takes(const struct wly_exporter *exporter, const char *flag);

/* A flag's last value: "" for one that takes none, NULL if it was not given. */
const char *wly_export_setting(const struct wly_export *export, const char *name);

/* True five times a second. A slow program would take long to fill the buffer of a growing file. */
bool wly_export_flush_is_due(struct wly_export *export);

/* The pass hands it to the user at the end. The path is put in front, and repeats are left out. */
void wly_export_warn(const struct wly_export *export, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
