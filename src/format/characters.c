#include "format/characters.h"

#include <stdbool.h>
#include <string.h>

int wly_utf8_length(const char *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80) {
        return 1;
    }
    if (bytes[0] < 0xC0 || bytes[0] > 0xF4) {
        return 0;
    }
    int length = 2 + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
    uint32_t code = bytes[0] & (0x7FU >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80) {
            return 0;
        }
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code >= least[length] && code <= 0x10FFFF && !is_surrogate ? length : 0;
}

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

void wly_make_harmless(char *text, char kept)
{
    char *out = text;
    while (*text) {
        int length = wly_utf8_length(text);
        if (*text == kept || wly_harmless_length(text)) {
            memmove(out, text, (size_t)length);
            out += length;
        } else {
            *out++ = '?';
        }
        text += length ? length : 1;
    }
    *out = '\0';
}
