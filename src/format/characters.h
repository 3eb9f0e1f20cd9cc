/* Which characters a terminal would only show. The probes' warnings and all output go by this. */
#ifndef WLY_FORMAT_CHARACTERS_H
#define WLY_FORMAT_CHARACTERS_H

#include <stdint.h>

/* The bytes in the well-formed UTF-8 character at `text`, or 0 if there is none. */
int wly_utf8_length(const char *text);

/* The character at `text` if it would move the cursor, begin a line or an escape sequence, or
 * reorder what follows; otherwise 0. `length` is its wly_utf8_length(), and not 0. */
uint32_t wly_steering_character(const char *text, int length);

/* The bytes of the character at `text` if it is UTF-8 that a terminal would only show; else 0. */
int wly_harmless_length(const char *text);

/* Puts a '?' for each other character or stray byte, except `kept`, which may be '\0'. */
void wly_make_harmless(char *text, char kept);

#endif
