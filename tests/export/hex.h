/* Text reaches the test programs in hexadecimal, so that it may hold any byte. */
#ifndef TESTS_EXPORT_HEX_H
#define TESTS_EXPORT_HEX_H

#include <stdlib.h>
#include <string.h>

/* In place. */
static inline const char *decode_hex(char *hex)
{
    size_t length = strlen(hex) / 2;
    for (size_t i = 0; i < length; i++) {
        hex[i] = (char)strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    }
    hex[length] = '\0';
    return hex;
}

#endif
