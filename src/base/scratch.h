/* Temporary files for readers, and compressed binary files unpacked into them. */
#ifndef WLY_BASE_SCRATCH_H
#define WLY_BASE_SCRATCH_H

#include <stdbool.h>
#include <stddef.h>

/* TMPDIR, or /tmp. */
const char *wly_scratch_directory(void);

/* The descriptor of a new file without a name there, or -1 with errno. */
int wly_scratch_file(void);

/* Returns false with errno. */
bool wly_write_all(int descriptor, const void *bytes, size_t count);

/* The bytes of a file's name without its .gz, .zst, .xz or .bz2. */
size_t wly_unpacked_name_bytes(const char *name);

/* Writes the content of a packed file to `out`. Returns 1; 0 if it is damaged or cut off, after
 * writing what comes before; or -1 with errno if `out` cannot be written, or would exceed 8 GiB. */
int wly_unpack_into(const char *path, int out);

#endif
