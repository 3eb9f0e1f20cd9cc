/* Text from a trace must stay text on a terminal. */
#ifndef WLY_BASE_HARMLESS_H
#define WLY_BASE_HARMLESS_H

#include <stdarg.h>
#include <stdio.h>

#include "format/characters.h"

/* As vasprintf, with a '?' for each character that is not harmless. Only the format's own line
 * breaks stay. The caller frees it. */
char *wly_vformat_harmless(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0)));
char *wly_format_harmless(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* As fprintf, in the same way. So a "\n" that is meant must stand in the format. */
void wly_print(FILE *file, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* For text of several lines that was put together by wly_print(). */
void wly_print_lines(FILE *file, const char *text);

#endif
