#include "base/harmless.h"

#include <string.h>

#include "base/memory.h"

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
    wly_make_harmless(text, '\n');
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
    wly_make_harmless(copy, '\n');
    fputs(copy, file);
    free(copy);
}
