/* The lines or bytes of a text file, however it was saved.
 *
 * Compression is undone, UTF-16, UTF-32 and Windows-1252 become UTF-8, a byte order mark is left
 * out, and CRLF and CR become LF. Memory follows the longest line. The file must be a regular one,
 * since readers make several passes.
 */
#ifndef WLY_BASE_TEXT_H
#define WLY_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <whylate/error.h>

#define WLY_MAX_LINE_BYTES (4U << 20)
#define WLY_LINE_SLACK_BYTES 8U /* from its terminator on, so that a line may be read in words */

/* Compressed text may expand this many times, once it is past the first bytes. */
#define WLY_MAX_EXPANSION 500U
#define WLY_FREELY_UNPACKED_BYTES (16U << 20)

struct wly_text;

struct wly_text *wly_text_open(const char *path, struct whylate_error *error);
void wly_text_close(struct wly_text *text); /* NULL is fine */

/* The next line, terminated and without its line end. The caller may change it, and it lasts until
 * the next call. Returns 1, 0 at the end, or -1, as for a line longer than the limit. */
int wly_text_line(struct wly_text *text, char **line, size_t *length, struct whylate_error *error);

/* The next stretch of text, of any length and not terminated. Returns 1, 0 at the end, or -1. */
int wly_text_bytes(struct wly_text *text, const char **bytes, size_t *length,
                   struct whylate_error *error);

/* From 1: the line last given, or the one in which the last stretch begins. */
uint64_t wly_text_line_number(const struct wly_text *text);

/* Whether the line last given had no line end, so that it may have been cut short. */
bool wly_text_line_is_open(const struct wly_text *text);

/* Damaged or cut-off compression ends the text early, without an error. At the end, this gives the
 * words for a warning, or NULL if all was well. */
const char *wly_text_damage(const struct wly_text *text);

/* In bytes of the file as it is stored. */
void wly_text_progress(const struct wly_text *text, uint64_t *done, uint64_t *total);

/* The first `capacity` - 1 bytes of the text at most, terminated; none if it cannot be read. */
void wly_text_head(const char *path, char *buffer, size_t capacity, size_t *bytes);

#endif
