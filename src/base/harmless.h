/* Text from a trace must stay text on a terminal. */
#ifndef WLY_BASE_HARMLESS_H
#define WLY_BASE_HARMLESS_H

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

/* The character at `text` if it would move the cursor, begin a line or an escape sequence, or
 * reorder what follows; otherwise 0. `length` is its wly_utf8_length(), and not 0. */
uint32_t wly_steering_character(const char *text, int length);

/* The bytes of the character at `text` if it is UTF-8 that a terminal would only show; else 0. */
int wly_harmless_length(const char *text);

/* As vasprintf, with a '?' for each other character or stray byte. Only the format's own line
 * breaks stay. The caller frees it. */
char *wly_vformat_harmless(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0)));
char *wly_format_harmless(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* As fprintf, in the same way. So a "\n" that is meant must stand in the format. */
void wly_print(FILE *file, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* For text of several lines that was put together by wly_print(). */
void wly_print_lines(FILE *file, const char *text);

#endif
