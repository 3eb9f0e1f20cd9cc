/* Text from a trace must stay text on a terminal. */
#ifndef WLY_BASE_HARMLESS_H
#define WLY_BASE_HARMLESS_H

#include <stdint.h>

/* The character at `text` if it would move the cursor, begin a line or an escape sequence, or
 * reorder what follows; otherwise 0. `length` is its wly_utf8_length(), and not 0. */
uint32_t wly_steering_character(const char *text, int length);

/* The bytes of the character at `text` if it is UTF-8 that a terminal would only show; else 0. */
int wly_harmless_length(const char *text);

/* Puts a '?' in place of each other character or stray byte. */
void wly_make_harmless(char *text);

#endif
