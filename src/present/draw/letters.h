/* Text from a trace, made fit to draw: clean, measured, and no longer than there is room for. */
#ifndef WLY_PRESENT_DRAW_LETTERS_H
#define WLY_PRESENT_DRAW_LETTERS_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

/* Formats one line of valid UTF-8 without control characters, cut at about 1,000 bytes. */
char *wly_clean_format(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/* In Helvetica and the fonts that share its widths, so that layout needs no font. */
double wly_text_width(const char *text, double size, bool is_bold);

/* Replaces the middle of clean text with an ellipsis if it is too wide. Takes over `text`. */
char *wly_shorten(char *text, double size, bool is_bold, double max_width);

/* The bytes of the first line of clean text, broken at a space where there is one. */
size_t wly_line_bytes(const char *text, double size, bool is_bold, double max_width);

/* Writes clean text as the content or an attribute of an XML or HTML element. */
void wly_write_escaped(FILE *file, const char *text);

#endif
