#include "cli/terminal.h"

#include <stdarg.h>

#include "cli/command.h"

int wly_complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = wly_vformat_harmless(format, arguments);
    va_end(arguments);
    fflush(stdout);
    fprintf(stderr, "whylate: %s\n", text);
    free(text);
    return WLY_EXIT_BAD_INPUT;
}

void wly_cell(struct wly_columns *columns, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = wly_vformat_harmless(format, arguments);
    va_end(arguments);
    *WLY_APPEND(&columns->cells) = text;
}

void wly_titles(struct wly_columns *columns, const char *titles)
{
    for (size_t i = 0; columns->alignment[i]; i++) {
        int length = (int)strcspn(titles, "|");
        wly_cell(columns, "%.*s", length, titles);
        titles += length + (titles[length] == '|');
    }
}

static int width_of(const char *text)
{
    int width = 0;
    for (; *text; text++) {
        width += (*text & 0xC0) != 0x80;
    }
    return width;
}

void wly_print_columns(struct wly_columns *columns, FILE *file)
{
    size_t column_count = strlen(columns->alignment);
    int *widths = wly_allocate(column_count, sizeof *widths);
    for (size_t i = 0; i < columns->cells.count; i++) {
        widths[i % column_count] =
            WLY_MAX(widths[i % column_count], width_of(columns->cells.items[i]));
    }
    int spaces_owed = 0; /* written only before more text, so that no line ends in spaces */
    for (size_t i = 0; i < columns->cells.count; i++) {
        size_t column = i % column_count;
        char *cell = columns->cells.items[i];
        int padding = widths[column] - width_of(cell);
        bool is_right = columns->alignment[column] == 'r';
        spaces_owed += 2 + (is_right ? padding : 0);
        if (*cell) {
            fprintf(file, "%*s%s", spaces_owed, "", cell);
            spaces_owed = 0;
        }
        spaces_owed += is_right ? 0 : padding;
        if (column + 1 == column_count) {
            fputc('\n', file);
            spaces_owed = 0;
        }
    }
    free(widths);
    wly_clear_columns(columns);
}

void wly_clear_columns(struct wly_columns *columns)
{
    for (size_t i = 0; i < columns->cells.count; i++) {
        free(columns->cells.items[i]);
    }
    free(columns->cells.items);
    *columns = (struct wly_columns){.alignment = columns->alignment};
}

struct wly_shell_word wly_shell_word(const char *text)
{
    struct wly_shell_word word = {{0}};
    const char *plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:@,=%";
    const char *quote = *text && !text[strspn(text, plain)] ? "" : "'";
    char *out = stpcpy(word.text, quote);
    for (; *text && out < word.text + sizeof word.text - 8; text++) {
        out = *text == '\'' ? stpcpy(out, "'\\''") : mempcpy(out, text, 1);
    }
    stpcpy(out, quote);
    return word;
}
