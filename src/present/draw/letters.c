#include "present/draw/letters.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "format/characters.h"

#define MAX_TEXT_BYTES 1000
#define ELLIPSIS "…"

/* Those that XML forbids, and those that would reorder the text around them. */
static bool is_harmful(const unsigned char *bytes, int length)
{
    if (length == 1) {
        return bytes[0] < ' ' || bytes[0] == 0x7F;
    }
    if (length == 2) {
        return bytes[0] == 0xC2 && bytes[1] < 0xA0;
    }
    unsigned code = (bytes[0] & 0x0FU) << 12 | (bytes[1] & 0x3FU) << 6 | (bytes[2] & 0x3FU);
    return length == 3 && (code >= 0xFFFE || (code >= 0x202A && code <= 0x202E) ||
                           (code >= 0x2066 && code <= 0x2069));
}

char *wly_clean_format(const char *format, va_list arguments)
{
    char raw[MAX_TEXT_BYTES + 8];
    char clean[sizeof raw + sizeof ELLIPSIS];
    vsnprintf(raw, sizeof raw, format, arguments);
    char *out = clean;
    const char *in = raw;
    while (*in && in < raw + MAX_TEXT_BYTES) {
        int length = wly_utf8_length(in);
        if (length > 0 && !is_harmful((const unsigned char *)in, length)) {
            out = mempcpy(out, in, length);
        } else {
            *out++ = *in == '\n' || *in == '\t' ? ' ' : '?';
        }
        in += WLY_MAX(length, 1);
    }
    stpcpy(out, *in ? ELLIPSIS : "");
    return wly_copy_text(clean);
}

/* In text sizes. A character's width is counted at its first byte. */
static double byte_width(unsigned char byte, bool is_bold)
{
    static const struct {
        const char *characters;
        double width;
    } classes[] = {{"'ijl|", 0.23},      {" !,./:;I[\\]ft", 0.28},
                   {"\"()*-`r{}", 0.35}, {"Jcksvxyz", 0.5},
                   {"+<=>FTZ~", 0.61},   {"&ABEKPSVXY", 0.67},
                   {"CDHNRUw", 0.73},    {"GOQ", 0.78},
                   {"Mm%", 0.86},        {"@W", 0.98}};
    double width = 0.556;
    if (byte >= 0x80) {
        width = byte < 0xC0 ? 0 : byte < 0xE0 ? 0.62 : 1;
    }
    for (size_t i = 0; byte < 0x80 && i < WLY_COUNT_OF(classes); i++) {
        if (strchr(classes[i].characters, byte)) {
            width = classes[i].width;
        }
    }
    return is_bold ? width * 1.09 : width;
}

double wly_text_width(const char *text, double size, bool is_bold)
{
    double width = 0;
    for (; *text; text++) {
        width += byte_width(*text, is_bold);
    }
    return width * size;
}

/* The bytes of the whole characters that fit. */
static size_t fitting_bytes(const char *text, double size, bool is_bold, double max_width)
{
    size_t bytes = 0;
    for (double width = 0; text[bytes]; bytes++) {
        width += byte_width(text[bytes], is_bold) * size;
        if (width > max_width) {
            break;
        }
    }
    return bytes;
}

char *wly_shorten(char *text, double size, bool is_bold, double max_width)
{
    double width = wly_text_width(text, size, is_bold);
    if (width <= max_width + 0.01) {
        return text;
    }
    double half = WLY_MAX(max_width - size, 0) / 2;
    size_t head = fitting_bytes(text, size, is_bold, half);
    const char *tail = text + fitting_bytes(text, size, is_bold, width - half);
    tail += *tail ? wly_utf8_length(tail) : 0;
    char *shorter = wly_format_text("%.*s" ELLIPSIS "%s", (int)head, text, tail);
    free(text);
    return shorter;
}

size_t wly_line_bytes(const char *text, double size, bool is_bold, double max_width)
{
    size_t bytes = fitting_bytes(text, size, is_bold, max_width);
    const char *space = text[bytes] ? memrchr(text, ' ', bytes + 1) : NULL;
    /* A number stays with its unit. */
    if (space && space > text && isdigit((unsigned char)space[-1])) {
        const char *earlier = memrchr(text, ' ', (size_t)(space - text));
        space = earlier && earlier > text ? earlier : space;
    }
    return space && space > text ? (size_t)(space - text) : bytes;
}

void wly_write_escaped(FILE *file, const char *text)
{
    for (; *text; text++) {
        if (strchr("<>&\"", *text)) {
            fprintf(file, "&#%d;", *text);
        } else {
            fputc(*text, file);
        }
    }
}
