/* The bytes of a regular file, with gzip, zstd, xz or bzip2 undone if it begins as one of them. */
#ifndef WLY_BASE_UNPACKER_H
#define WLY_BASE_UNPACKER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <whylate/error.h>

struct wly_unpacker;

/* Whether the open file begins like one of those. */
bool wly_is_packed(int file);

struct wly_unpacker *wly_unpacker_open(const char *path, struct whylate_error *error);
void wly_unpacker_close(struct wly_unpacker *unpacker);

/* Fills `out`. Returns less than `capacity` only at the end, at damage or after a failed read. */
size_t wly_unpack(struct wly_unpacker *unpacker, char *out, size_t capacity);

int wly_unpacker_errno(const struct wly_unpacker *unpacker);          /* of a failed read, or 0 */
const char *wly_unpacker_damage(const struct wly_unpacker *unpacker); /* in words, or NULL */

/* In bytes of the file as it is stored. */
void wly_unpacker_progress(const struct wly_unpacker *unpacker, uint64_t *done, uint64_t *total);

#endif
