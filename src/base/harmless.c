#include "base/harmless.h"

#include <string.h>

#include "base/json.h"
#include "base/memory.h"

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

static void replace_all_but(char *text, char kept)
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

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

/* It is formatted twice, once with the format's line breaks as spaces. A line break that both
 * results have came from an argument. */
char *wly_vformat_harmless(const char *format, va_list arguments)
{
    char *flat_format = wly_copy_text(format);
    for (char *at = flat_format; (at = strchr(at, '\n'));) {
        *at = ' ';
    }
    va_list again;
    va_copy(again, arguments);
    char *text = NULL;
    char *flat = NULL;
    int length = vasprintf(&text, format, arguments);
    int flat_length = vasprintf(&flat, flat_format, again);
    va_end(again);
    if (length < 0 || flat_length != length) {
        abort();
    }
    for (int i = 0; i < length; i++) {
        if (flat[i] == '\n') {
            text[i] = '?';
        }
    }
    replace_all_but(text, '\n');
    free(flat);
    free(flat_format);
    return text;
}

#pragma GCC diagnostic pop

char *wly_format_harmless(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = wly_vformat_harmless(format, arguments);
    va_end(arguments);
    return text;
}

void wly_print(FILE *file, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = wly_vformat_harmless(format, arguments);
    va_end(arguments);
    fputs(text, file);
    free(text);
}

void wly_print_lines(FILE *file, const char *text)
{
    char *copy = wly_copy_text(text);
    replace_all_but(copy, '\n');
    fputs(copy, file);
    free(copy);
}
