#include "base/harmless.h"

#include <string.h>

#include "base/json.h"

uint32_t wly_steering_character(const char *text, int length)
{
    const unsigned char *bytes = (const unsigned char *)text;
    uint32_t code = length == 1 ? bytes[0] : bytes[0] & (0x7FU >> length);
    for (int i = 1; i < length; i++) {
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    bool is_control = code < 0x20 || (code >= 0x7F && code < 0xA0);
    bool is_line_break = code == 0x2028 || code == 0x2029;
    bool sets_direction = code == 0x061C || code == 0x200E || code == 0x200F ||
                          (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    return is_control || is_line_break || sets_direction ? code : 0;
}

int wly_harmless_length(const char *text)
{
    if (*text >= ' ' && *text <= '~') {
        return 1;
    }
    int length = *text ? wly_utf8_length(text) : 0;
    return length && !wly_steering_character(text, length) ? length : 0;
}

void wly_make_harmless(char *text)
{
    char *out = text;
    while (*text) {
        int length = wly_utf8_length(text);
        if (wly_harmless_length(text)) {
            memmove(out, text, (size_t)length);
            out += length;
        } else {
            *out++ = '?';
        }
        text += length ? length : 1;
    }
    *out = '\0';
}
