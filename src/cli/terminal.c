#include "cli/terminal.h"

#include <ctype.h>
#include <locale.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "base/units.h"
#include "cli/command.h"

#define USUAL_WIDTH 100
#define LEAST_WIDTH 80
#define GREATEST_WIDTH 100000
#define NARROWEST_COLUMN 12
#define COLUMN_GAP 2
#define HANGING_INDENT 2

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

int wly_terminal_width(void)
{
    const char *asked = getenv("COLUMNS");
    uint64_t width = USUAL_WIDTH;
    struct winsize size;
    if (!asked || !wly_parse_u64(asked, &width) || !width) {
        bool is_known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col;
        width = is_known ? WLY_MIN(size.ws_col, USUAL_WIDTH) : USUAL_WIDTH;
    }
    return (int)WLY_MIN(WLY_MAX(width, LEAST_WIDTH), GREATEST_WIDTH);
}

/* The columns that the character at `*text` takes. Moves past it. */
static int step_over(const char **text)
{
    static locale_t utf8;
    const char *start = *text;
    while ((*++*text & 0xC0) == 0x80) {
    }
    if (*text - start == 1 || (!utf8 && !(utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL)))) {
        return 1;
    }
    locale_t before = uselocale(utf8);
    wchar_t character = L'?';
    (void)mbrtowc(&character, start, (size_t)(*text - start), &(mbstate_t){0});
    int columns = wcwidth(character);
    uselocale(before);
    return columns < 0 ? 1 : columns;
}

static int columns_between(const char *text, const char *end)
{
    int columns = 0;
    while (text < end) {
        columns += step_over(&text);
    }
    return columns;
}

int wly_text_columns(const char *text)
{
    return columns_between(text, text + strlen(text));
}

/* "20 ms", "2 dropped" and "message 7" stay on one line, and no "→" or "└" has one to itself. */
static bool joins_words(const char *line, const char *space)
{
    if ((size_t)(space - line) == strlen("→") &&
        (memcmp(line, "→", strlen("→")) == 0 || memcmp(line, "└", strlen("└")) == 0)) {
        return true;
    }
    const char *start = space;
    while (start > line && strchr("0123456789.,", start[-1])) {
        start--;
    }
    bool ends_number =
        isdigit((unsigned char)space[-1]) && (start == line || strchr(" (", start[-1]));
    size_t bytes = strlen("message");
    return ends_number ||
           ((size_t)(space - line) >= bytes && memcmp(space - bytes, "message", bytes) == 0 &&
            isdigit((unsigned char)space[1]));
}

/* Where the line that begins at `text` ends. A hop's name is broken before its arrow if
 * `is_cell`. A word that is longer than a line is broken between its parts, or else anywhere. */
static const char *line_end(const char *text, int width, bool is_cell)
{
    const char *space = NULL;
    const char *arrow = NULL;
    const char *part = NULL;
    const char *at = text;
    for (int columns = 0; *at && *at != '\n';) {
        const char *here = at;
        if (*here == ' ' && here > text && here[-1] != ' ' && !joins_words(text, here)) {
            space = here;
            arrow = is_cell && strncmp(here, " → ", strlen(" → ")) == 0 ? here : arrow;
        }
        part =
            here > text && strchr("./:_", here[-1]) && isalpha((unsigned char)*here) ? here : part;
        columns += step_over(&at);
        if (columns > width && here > text) {
            return arrow ? arrow : space ? space : part ? part : here;
        }
    }
    return at;
}

static void print_wrapped(FILE *file, const char *text)
{
    int width = wly_terminal_width();
    while (*text) {
        int indent = (int)WLY_MIN(strspn(text, " "), LEAST_WIDTH / 2) + HANGING_INDENT;
        const char *end = line_end(text, width, false);
        fwrite(text, 1, (size_t)(end - text), file);
        while (*(text = end + strspn(end, " ")) && *text != '\n') {
            end = line_end(text, width - indent, false);
            fprintf(file, "\n%*s%.*s", indent, "", (int)(end - text), text);
        }
        if (*text) {
            fputc(*text++, file);
        }
    }
}

void wly_say(FILE *file, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = wly_vformat_harmless(format, arguments);
    va_end(arguments);
    print_wrapped(file, text);
    free(text);
}

void wly_say_lines(FILE *file, const char *text)
{
    while (*text) {
        int length = (int)strcspn(text, "\n");
        wly_say(file, text[length] ? "%.*s\n" : "%.*s", length, text);
        text += length + (text[length] == '\n');
    }
}

/* Returns the columns that are left over, or lacking. */
static int measure(const struct wly_columns *columns, size_t count, int *widths)
{
    int room = wly_terminal_width();
    for (size_t i = 0; i < columns->cells.count; i++) {
        int width = wly_text_columns(columns->cells.items[i]);
        widths[i % count] = WLY_MAX(widths[i % count], WLY_MIN(width, room));
    }
    for (size_t i = 0; i < count; i++) {
        room -= widths[i] ? widths[i] + COLUMN_GAP : 0;
    }
    return room;
}

size_t wly_room_for_first_column(const struct wly_columns *columns)
{
    size_t count = strlen(columns->alignment);
    int *widths = wly_allocate(count, sizeof *widths);
    int room = measure(columns, count, widths);
    room += widths[0];
    free(widths);
    return (size_t)WLY_MAX(room, NARROWEST_COLUMN);
}

/* Takes from the widest columns of that alignment. Returns the room that is then left. */
static int narrow(const char *alignments, char alignment, int *widths, int room)
{
    for (; room < 0; room++) {
        int *widest = NULL;
        for (size_t i = 0; alignments[i]; i++) {
            if (alignments[i] == alignment &&
                widths[i] >= (widest ? *widest : NARROWEST_COLUMN + 1)) {
                widest = &widths[i];
            }
        }
        if (!widest) {
            break;
        }
        --*widest;
    }
    return room;
}

/* Prints a line of each cell, and moves `rests` past it. Returns whether more is left. */
static bool print_line_of_row(FILE *file, const char *alignment, const int *widths,
                              const char **rests, int indent)
{
    bool has_more = false;
    int spaces_owed = 0; /* written only before more text, so that no line ends in spaces */
    for (size_t i = 0; alignment[i]; i++) {
        int own_indent = alignment[i] == 'l' && *rests[i] ? indent : 0;
        const char *end = line_end(rests[i], widths[i] - own_indent, true);
        int padding = widths[i] - own_indent - columns_between(rests[i], end);
        spaces_owed += (widths[i] ? COLUMN_GAP : 0) + own_indent;
        spaces_owed += alignment[i] == 'r' ? padding : 0;
        if (end > rests[i]) {
            fprintf(file, "%*s%.*s", spaces_owed, "", (int)(end - rests[i]), rests[i]);
            spaces_owed = 0;
        }
        spaces_owed += alignment[i] == 'r' ? 0 : padding;
        rests[i] = end + strspn(end, " \n");
        has_more |= *rests[i] != '\0';
    }
    fputc('\n', file);
    return has_more;
}

void wly_print_columns(struct wly_columns *columns, FILE *file)
{
    size_t count = strlen(columns->alignment);
    int *widths = wly_allocate(count, sizeof *widths);
    int room = narrow(columns->alignment, 'l', widths, measure(columns, count, widths));
    narrow(columns->alignment, 'r', widths, room);
    const char **rests = wly_allocate(count, sizeof *rests);
    for (size_t row = 0; row + count <= columns->cells.count; row += count) {
        memcpy(rests, &columns->cells.items[row], count * sizeof *rests);
        for (int indent = 0; print_line_of_row(file, columns->alignment, widths, rests, indent);) {
            indent = HANGING_INDENT;
        }
    }
    free(rests);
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
    while (*text && out < word.text + sizeof word.text - 16) {
        size_t bytes = (size_t)wly_harmless_length(text);
        if (!bytes) {
            out += sprintf(out, "'$'\\%03o''", (unsigned char)*text);
        } else {
            out = *text == '\'' ? stpcpy(out, "'\\''") : mempcpy(out, text, bytes);
        }
        text += bytes ? bytes : 1;
    }
    stpcpy(out, quote);
    return word;
}
