/* Splitting lines into cells, and finding the delimiter. */
#include "base/csv.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"

#define MAX_PLAIN_DIGITS 19 /* always fit in 64 bits */
#define EACH_BYTE 0x0101010101010101U
#define HEAD_BYTES ((size_t)64 << 10)

struct wly_csv {
    struct wly_text *text;
    char *path;
    char delimiter;
    WLY_ARRAY(char) quoted; /* the cells of a row with quotes, one behind the other */
    char *cells[WLY_MAX_COLUMNS];
    struct wly_plain_number numbers[WLY_MAX_COLUMNS];
};

/* How a text looks when it is split at one delimiter. */
struct fit {
    size_t lines;        /* that have it */
    size_t number_bytes; /* in those lines' cells that could be numbers or times */
};

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static size_t number_bytes(const char *start, const char *end)
{
    size_t digits = 0;
    size_t commas = 0;
    for (const char *at = start; at < end; at++) {
        digits += isdigit((unsigned char)*at) != 0;
        commas += *at == ',';
        if (!isdigit((unsigned char)*at) && !strchr(".,:+-/eETZ\" ", *at)) {
            return 0;
        }
    }
    return commas <= 1 ? digits : 0;
}

static struct fit measure_fit(const char *head, char delimiter)
{
    struct fit fit = {0};
    while (*head) {
        const char *end = strchrnul(head, '\n');
        const char *cell = head;
        size_t bytes = 0;
        bool in_quotes = false;
        for (const char *at = head; at < end; at++) {
            in_quotes ^= *at == '"';
            if (*at == delimiter && !in_quotes) {
                bytes += number_bytes(cell, at);
                cell = at + 1;
            }
        }
        if (cell != head && *head != '#') {
            fit.lines++;
            fit.number_bytes += bytes + number_bytes(cell, end);
        }
        head = end + (*end != '\0');
    }
    return fit;
}

/* Excel's way of naming the delimiter, in a first line of its own. */
static char declared_delimiter(const char *head)
{
    bool declared = strncasecmp(head, "sep=", 4) == 0 && head[4] &&
                    !strchr("0123456789.\"", head[4]) && (!head[5] || head[5] == '\n');
    return declared ? head[4] : 0;
}

/* Counting delimiters cannot tell "1,5;2,5" from "1,5,a;b". The right one leaves the numbers whole.
 */
char wly_csv_detect_delimiter(const char *head)
{
    static const char delimiters[] = {'\t', ';', '|', ',', ' '};
    if (declared_delimiter(head)) {
        return declared_delimiter(head);
    }
    struct fit fits[WLY_COUNT_OF(delimiters)];
    size_t most_lines = 0;
    for (size_t i = 0; i < WLY_COUNT_OF(delimiters); i++) {
        fits[i] = measure_fit(head, delimiters[i]);
        most_lines = WLY_MAX(most_lines, fits[i].number_bytes ? fits[i].lines : 0);
    }
    char best = 0;
    struct fit best_fit = {0};
    for (size_t i = 0; i < WLY_COUNT_OF(delimiters); i++) {
        bool is_last_resort =
            delimiters[i] == ' ' && (best_fit.number_bytes || (best && !most_lines));
        if (fits[i].lines * 3 <= most_lines || is_last_resort) {
            continue;
        }
        if (fits[i].number_bytes > best_fit.number_bytes ||
            (fits[i].number_bytes == best_fit.number_bytes && fits[i].lines > best_fit.lines)) {
            best = delimiters[i];
            best_fit = fits[i];
        }
    }
    return best;
}

struct wly_csv *wly_csv_open(const char *path, char delimiter, struct whylate_error *error)
{
    struct wly_text *text = wly_text_open(path, error);
    if (!text) {
        return NULL;
    }
    if (!delimiter) {
        char *head = wly_allocate(HEAD_BYTES, 1);
        size_t bytes;
        wly_text_head(path, head, HEAD_BYTES, &bytes);
        delimiter = wly_csv_detect_delimiter(head);
        free(head);
    }
    struct wly_csv *csv = wly_allocate(1, sizeof *csv);
    csv->text = text;
    csv->path = wly_copy_text(path);
    csv->delimiter = delimiter ? delimiter : ',';
    return csv;
}

void wly_csv_close(struct wly_csv *csv)
{
    if (csv) {
        wly_text_close(csv->text);
        free(csv->quoted.items);
        free(csv->path);
        free(csv);
    }
}

static int too_many_columns(const struct wly_csv *csv, const struct wly_row *row,
                            struct whylate_error *error)
{
    return wly_fail(error, "%s: line %" PRIu64 " has more than %u columns; leave some out",
                    csv->path, row->line, WLY_MAX_COLUMNS);
}

/* The number that eight bytes of 0 to 9 spell, the first in the lowest byte. */
static inline uint64_t join_digits(uint64_t word)
{
    word = (word * (10 << 8 | 1) >> 8) & 0x00FF00FF00FF00FFU;
    word = (word * (100 << 16 | 1) >> 16) & 0x0000FFFF0000FFFFU;
    return word * (10000ULL << 32 | 1) >> 32;
}

/* Appends the digits at `at` to `*digits`, which may overflow. Returns the place behind them. */
static inline char *read_digits(char *at, uint64_t *digits)
{
    static const uint32_t powers[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000};
    for (;; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        word ^= '0' * EACH_BYTE;
        uint64_t others = ((word + (0x80 - 10) * EACH_BYTE) | word) & 0x80 * EACH_BYTE;
        if (others) {
            unsigned count = (unsigned)__builtin_ctzll(others) / 8;
            *digits = *digits * powers[count] + join_digits(word << 8 << (56 - 8 * count));
            return at + count;
        }
        *digits = *digits * 100000000 + join_digits(word);
    }
}

/* Returns the place behind as much of a number as there is. */
static inline char *read_number(char *cell, struct wly_plain_number *number)
{
    uint64_t digits = 0;
    char *at = read_digits(cell, &digits);
    size_t whole = (size_t)(at - cell);
    size_t decimals = 0;
    if (*at == '.') {
        at = read_digits(at + 1, &digits);
        decimals = (size_t)(at - cell) - whole - 1;
    }
    *number = (struct wly_plain_number){whole + decimals <= MAX_PLAIN_DIGITS ? cell : NULL, digits,
                                        (uint32_t)whole, (uint32_t)decimals};
    return at;
}

/* The usual line, without quotes, is split where it lies. A delimiter behind it ends its last cell.
 */
static int split_plain(struct wly_csv *csv, char *at, char *line_end, struct wly_row *row,
                       struct whylate_error *error)
{
    const char delimiter = csv->delimiter;
    *line_end = delimiter;
    for (size_t count = 0; count < WLY_MAX_COLUMNS; count++) {
        while ((unsigned char)*at <= ' ' && is_blank(*at) && *at != delimiter) {
            at++;
        }
        csv->cells[count] = at;
        char *next = *at >= '0' && *at <= '9' ? read_number(at, &csv->numbers[count]) : at;
        if (*next != delimiter || next == at) {
            csv->numbers[count].text = NULL;
            while (*next != delimiter) {
                next++;
            }
            for (char *end = next; end > at && is_blank(end[-1]);) {
                *--end = '\0';
            }
        }
        *next = '\0';
        if (next == line_end) {
            row->count = count + 1;
            return 1;
        }
        at = next + 1;
    }
    return too_many_columns(csv, row, error);
}

/* Copies a quoted cell from just behind its opening quote, through further lines if need be.
 * Returns the place behind the closing quote, or NULL. */
static const char *copy_quoted(struct wly_csv *csv, const char *at, const struct wly_row *row,
                               struct whylate_error *error)
{
    for (;;) {
        for (; *at; at++) {
            if (*at == '"' && *++at != '"') {
                return at;
            }
            *WLY_APPEND(&csv->quoted) = *at;
        }
        if (wly_text_line_is_open(csv->text) && wly_text_line_number(csv->text) == row->line) {
            return at;
        }
        char *line;
        size_t length;
        int status = wly_text_line(csv->text, &line, &length, error);
        if (status < 0) {
            return NULL;
        }
        if (status == 0 || csv->quoted.count > WLY_MAX_LINE_BYTES) {
            wly_error_set(error,
                          "%s: line %" PRIu64 " opens a quote that is never closed; close it",
                          csv->path, row->line);
            return NULL;
        }
        *WLY_APPEND(&csv->quoted) = '\n';
        at = line;
    }
}

static bool ends_cell(const struct wly_csv *csv, char c)
{
    return !c || c == csv->delimiter || (csv->delimiter == ' ' && c == '\t');
}

static const char *skip_blanks(const struct wly_csv *csv, const char *at)
{
    while (is_blank(*at) && (*at != csv->delimiter || csv->delimiter == ' ')) {
        at++;
    }
    return at;
}

static int split_carefully(struct wly_csv *csv, const char *at, struct wly_row *row,
                           struct whylate_error *error)
{
    csv->quoted.count = 0;
    row->count = 0;
    do {
        if (row->count++ == WLY_MAX_COLUMNS) {
            return too_many_columns(csv, row, error);
        }
        at = skip_blanks(csv, at);
        if (*at == '"' && !(at = copy_quoted(csv, at + 1, row, error))) {
            return -1;
        }
        size_t quoted_end = csv->quoted.count;
        for (; !ends_cell(csv, *at); at++) {
            *WLY_APPEND(&csv->quoted) = *at;
        }
        while (csv->quoted.count > quoted_end &&
               is_blank(csv->quoted.items[csv->quoted.count - 1])) {
            csv->quoted.count--;
        }
        *WLY_APPEND(&csv->quoted) = '\0';
    } while (*at++ && (csv->delimiter != ' ' || *skip_blanks(csv, at)));

    char *cell = csv->quoted.items;
    for (size_t i = 0; i < row->count; i++) {
        csv->cells[i] = cell;
        csv->numbers[i].text = NULL;
        cell += strlen(cell) + 1;
    }
    return 1;
}

static bool is_empty(const struct wly_row *row)
{
    for (size_t i = 0; i < row->count; i++) {
        /* 0x1A is the end-of-file mark of old Windows tools. */
        if (row->cells[i][0] && row->cells[i][0] != '\x1A') {
            return false;
        }
    }
    return true;
}

static bool has_quoted_cell(const struct wly_csv *csv, const char *line, const char *end)
{
    for (const char *at = line; (at = memchr(at, '"', (size_t)(end - at))); at++) {
        if (at == line || at[-1] == csv->delimiter || is_blank(at[-1])) {
            return true;
        }
    }
    return false;
}

int wly_csv_row(struct wly_csv *csv, struct wly_row *row, struct whylate_error *error)
{
    row->cells = csv->cells;
    row->numbers = csv->numbers;
    for (;;) {
        char *line;
        size_t length;
        int status = wly_text_line(csv->text, &line, &length, error);
        if (status <= 0) {
            return status;
        }
        row->line = wly_text_line_number(csv->text);
        row->is_open = wly_text_line_is_open(csv->text);
        if (row->line == 1 && declared_delimiter(line)) {
            continue;
        }
        if (csv->delimiter != ' ' && !has_quoted_cell(csv, line, line + length)) {
            status = split_plain(csv, line, line + length, row, error);
        } else {
            status = split_carefully(csv, line, row, error);
            row->is_open = wly_text_line_is_open(csv->text);
        }
        if (status < 0 || csv->numbers[0].text || !is_empty(row)) {
            return status;
        }
    }
}

char wly_csv_delimiter(const struct wly_csv *csv)
{
    return csv->delimiter;
}

const struct wly_text *wly_csv_text(const struct wly_csv *csv)
{
    return csv->text;
}
