/* Output files that appear whole or not at all.
 *
 *     struct wly_output *output = wly_output_open(path, error);
 *     fprintf(wly_output_file(output), ...);
 *     return wly_output_commit(output, error);
 *
 * Until the commit the bytes are in a file without a name, so a failure or a kill leaves nothing
 * behind, and an older file at the path stays as it was. "-" is standard output. It, pipes and
 * devices are written directly.
 */
#ifndef WLY_BASE_OUTPUT_H
#define WLY_BASE_OUTPUT_H

#include <stdbool.h>
#include <stdio.h>

#include <whylate/error.h>

struct wly_output;

struct wly_output *wly_output_open(const char *path, struct whylate_error *error);

/* For a format whose every prefix is of use: the file is visible as it grows, and is kept even if
 * the output is discarded. */
struct wly_output *wly_output_open_growing(const char *path, struct whylate_error *error);

/* Writes need no checks: the first failure is kept for wly_output_check() and the commit. The
 * stream cannot seek, and has no descriptor. */
FILE *wly_output_file(const struct wly_output *output);

const char *wly_output_path(const struct wly_output *output);

/* Whether readers see the bytes before the commit. */
bool wly_output_is_direct(const struct wly_output *output);

/* Fails if a write has. Long jobs call it now and then, to stop early on a full disk. */
int wly_output_check(struct wly_output *output, struct whylate_error *error);

/* Reads back what was written to an output that is not direct. Returns the bytes read, or -1. */
long wly_output_read(struct wly_output *output, size_t offset, void *bytes, size_t count,
                     struct whylate_error *error);

/* Gives the file its name. Frees the output, also on failure. */
int wly_output_commit(struct wly_output *output, struct whylate_error *error);

/* The same for files that belong together: none is named unless all were written. */
int wly_output_commit_all(struct wly_output *const *outputs, size_t count,
                          struct whylate_error *error);

/* Frees the output and what was written. `output` may be NULL. */
void wly_output_discard(struct wly_output *output);

/* Whether the two paths name one regular file. */
bool wly_output_would_replace(const char *path, const char *input_path);

/* Whether two outputs would go to one place, though neither need exist yet. */
bool wly_output_is_same(const char *path, const char *other_path);

/* Whether the name ends in one of `endings`, such as ".csv .json", in any letter case. */
bool wly_has_ending(const char *path, const char *endings);

/* Makes a directory and its parents, unless they exist. */
int wly_make_directories(const char *path, struct whylate_error *error);

#endif
