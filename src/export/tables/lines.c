/* Tables as lines of text: CSV and JSON Lines. */
#include <math.h>

#include "base/error.h"
#include "base/json.h"
#include "export/tables/file.h"

enum {
    WRITE_BYTES = 1 << 18
};

/* A run of CSV rows that have the same columns. */
struct stretch {
    uint64_t rows;
    size_t columns;
};

/* Where a column is up to in the batch. */
struct cursor {
    const uint64_t *word;
    size_t first_spelling; /* its name; its dictionary follows */
};

struct lines {
    struct wly_bytes pending;
    struct wly_bytes spellings; /* names and texts, quoted once for the batch */
    WLY_ARRAY(size_t) spelling_starts;
    WLY_ARRAY(struct cursor) cursors;
    WLY_ARRAY(struct stretch) stretches;
};

typedef void spell_function(struct wly_bytes *into, const char *text);

/* A spreadsheet would run these. A plain number is harmless. */
static bool looks_like_formula(const char *text)
{
    return *text && strchr("=+-@\t\r", *text) && text[1 + strspn(text + 1, "0123456789.")];
}

static void spell_for_csv(struct wly_bytes *into, const char *text)
{
    /* Quotes tell empty text from null. Some spreadsheets also split at semicolons and tabs. */
    bool needs_quotes = !*text || strpbrk(text, "\",;\t\r\n");
    if (needs_quotes) {
        wly_bytes_add_byte(into, '"');
    }
    if (looks_like_formula(text)) {
        wly_bytes_add_byte(into, '\'');
    }
    for (; *text; text++) {
        wly_bytes_add(into, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
    }
    if (needs_quotes) {
        wly_bytes_add_byte(into, '"');
    }
}

static void spell_for_json(struct wly_bytes *into, const char *text)
{
    char *at = wly_bytes_room(into, strlen(text) * WLY_JSON_CHARACTER_BYTES + 2);
    *at++ = '"';
    while (*text) {
        at = wly_put_json_character(at, &text);
    }
    *at++ = '"';
    wly_bytes_end_at(into, at);
}

/* Returns the bytes that the text takes. */
static size_t add_spelling(struct lines *lines, const char *text, spell_function *spell)
{
    size_t start = lines->spellings.count;
    spell(&lines->spellings, text);
    *WLY_APPEND(&lines->spelling_starts) = lines->spellings.count;
    return lines->spellings.count - start;
}

/* Returns the most bytes that a row of the batch can take. */
static size_t begin_batch(struct lines *lines, const struct wly_rows *rows, spell_function *spell)
{
    lines->spellings.count = lines->spelling_starts.count = lines->cursors.count = 0;
    *WLY_APPEND(&lines->spelling_starts) = 0;
    size_t row_bytes = strlen("{}\r\n");
    for (size_t i = 0; i < rows->columns.count; i++) {
        const struct wly_column *column = &rows->columns.items[i];
        *WLY_APPEND(&lines->cursors) =
            (struct cursor){column->words.items, lines->spelling_starts.count - 1};
        row_bytes += add_spelling(lines, column->name, spell) + strlen(":,");
        size_t longest = WLY_NUMBER_BYTES;
        for (size_t j = 0; j < column->dictionary.texts.count; j++) {
            size_t length = add_spelling(lines, column->dictionary.texts.items[j], spell);
            longest = WLY_MAX(longest, length);
        }
        row_bytes += longest;
    }
    return row_bytes;
}

static inline char *put_spelling(char *at, const struct lines *lines, size_t number)
{
    const size_t *start = &lines->spelling_starts.items[number];
    return wly_put(at, lines->spellings.items + start[0], start[1] - start[0]);
}

static inline char *put_cell(char *at, const struct lines *lines, enum whylate_column_type type,
                             struct cursor *cursor, bool finite_only)
{
    uint64_t word = *cursor->word++;
    double number;
    switch (type) {
    case WHYLATE_COLUMN_U64:
        return wly_put_u64(at, word);
    case WHYLATE_COLUMN_I64:
        return wly_put_i64(at, (int64_t)word);
    case WHYLATE_COLUMN_F64:
        memcpy(&number, &word, sizeof number);
        return finite_only && !isfinite(number) ? stpcpy(at, "null") : wly_put_f64(at, number);
    case WHYLATE_COLUMN_BOOL:
        return stpcpy(at, word ? "true" : "false");
    default:
        return put_spelling(at, lines, cursor->first_spelling + 1 + word);
    }
}

static void write_pending(struct lines *lines, struct wly_output *output)
{
    if (lines->pending.count) {
        fwrite(lines->pending.items, 1, lines->pending.count, wly_output_file(output));
    }
    lines->pending.count = 0;
}

static void end_line(struct wly_table_file *file, char *at, bool crlf)
{
    struct lines *lines = file->state;
    if (crlf) {
        *at++ = '\r';
    }
    *at++ = '\n';
    wly_bytes_end_at(&lines->pending, at);
    if (lines->pending.count >= WRITE_BYTES) {
        write_pending(lines, file->output);
    }
}

static int write_jsonl(struct wly_table_file *file, const struct wly_rows *rows,
                       struct whylate_error *error)
{
    (void)error;
    struct lines *lines = file->state;
    size_t row_bytes = begin_batch(lines, rows, spell_for_json);
    for (size_t row = 0; row < rows->count; row++) {
        char *at = wly_bytes_room(&lines->pending, row_bytes);
        *at++ = '{';
        for (size_t i = 0; i < rows->columns.count; i++) {
            const struct wly_column *column = &rows->columns.items[i];
            struct cursor *cursor = &lines->cursors.items[i];
            bool is_present = wly_column_has(column, row);
            if (is_present || !column->is_sparse) {
                at = put_spelling(at, lines, cursor->first_spelling);
                *at++ = ':';
                at = is_present ? put_cell(at, lines, column->type, cursor, true)
                                : stpcpy(at, "null");
                *at++ = ',';
            }
        }
        at -= at[-1] == ',';
        *at++ = '}';
        end_line(file, at, false);
    }
    write_pending(lines, file->output);
    return 0;
}

static void write_header(struct wly_table_file *file, const struct wly_rows *rows)
{
    struct lines *lines = file->state;
    for (size_t i = 0; i < rows->columns.count; i++) {
        spell_for_csv(&lines->pending, rows->columns.items[i].name);
        wly_bytes_add_byte(&lines->pending, ',');
    }
    end_line(file, wly_bytes_room(&lines->pending, 2) - 1, file->options.crlf);
}

/* Writes the header before the first batch, and notes columns that come after it. */
static int note_stretch(struct wly_table_file *file, const struct wly_rows *rows,
                        struct whylate_error *error)
{
    struct lines *lines = file->state;
    size_t count = lines->stretches.count;
    size_t known = count ? lines->stretches.items[count - 1].columns : 0;
    if (count == 0) {
        write_header(file, rows);
    } else if (known < rows->columns.count && wly_output_is_direct(file->output)) {
        return wly_fail(error,
                        "%s: the column %s appeared after the header was sent; write to a file, "
                        "or use JSON Lines",
                        wly_output_path(file->output), rows->columns.items[known].name);
    }
    if (known < rows->columns.count) {
        *WLY_APPEND(&lines->stretches) = (struct stretch){0, rows->columns.count};
    }
    lines->stretches.items[lines->stretches.count - 1].rows += rows->count;
    return 0;
}

static int write_csv(struct wly_table_file *file, const struct wly_rows *rows,
                     struct whylate_error *error)
{
    if (note_stretch(file, rows, error) < 0) {
        return -1;
    }
    struct lines *lines = file->state;
    size_t row_bytes = begin_batch(lines, rows, spell_for_csv);
    for (size_t row = 0; row < rows->count; row++) {
        char *at = wly_bytes_room(&lines->pending, row_bytes);
        for (size_t i = 0; i < rows->columns.count; i++) {
            const struct wly_column *column = &rows->columns.items[i];
            if (wly_column_has(column, row)) {
                at = put_cell(at, lines, column->type, &lines->cursors.items[i], false);
            }
            *at++ = ',';
        }
        end_line(file, at - 1, file->options.crlf);
    }
    write_pending(lines, file->output);
    return 0;
}

/* The state of copying a CSV file's rows while giving them all the final columns. */
struct widening {
    bool in_header, in_quotes;
    struct stretch *stretch;
    size_t columns;
};

static void widen(struct wly_table_file *file, struct widening *widening, const char *text,
                  size_t count)
{
    struct lines *lines = file->state;
    for (size_t i = 0; i < count; i++) {
        widening->in_quotes ^= text[i] == '"';
        if (widening->in_quotes || (text[i] != '\n' && text[i] != '\r')) {
            if (!widening->in_header) {
                wly_bytes_add_byte(&lines->pending, text[i]);
            }
        } else if (text[i] == '\n' && widening->in_header) {
            widening->in_header = false;
        } else if (text[i] == '\n') {
            while (widening->stretch->rows == 0) {
                widening->stretch++;
            }
            widening->stretch->rows--;
            size_t missing = widening->columns - widening->stretch->columns;
            char *at = memset(wly_bytes_room(&lines->pending, missing + 2), ',', missing);
            end_line(file, at + missing, file->options.crlf);
        }
    }
}

/* If columns came after the header, writes the file again. That is rare, and spares every export a
 * first pass, which a running program would not allow. */
static int finish_csv(struct wly_table_file *file, const struct wly_rows *rows,
                      struct whylate_error *error)
{
    struct lines *lines = file->state;
    if (lines->stretches.count == 1) {
        return 0;
    }
    struct wly_output *narrow = file->output;
    file->output = wly_output_open(wly_output_path(narrow), error);
    long got = -1;
    if (file->output) {
        write_header(file, rows);
        struct widening widening = {true, false, lines->stretches.items, rows->columns.count};
        char *text = wly_allocate(WRITE_BYTES, 1);
        for (size_t at = 0; (got = wly_output_read(narrow, at, text, WRITE_BYTES, error)) > 0;
             at += (size_t)got) {
            widen(file, &widening, text, (size_t)got);
        }
        free(text);
        write_pending(lines, file->output);
    }
    wly_output_discard(narrow);
    return got < 0 ? -1 : 0;
}

static void release(void *state)
{
    struct lines *lines = state;
    free(lines->pending.items);
    free(lines->spellings.items);
    free(lines->spelling_starts.items);
    free(lines->cursors.items);
    free(lines->stretches.items);
}

const struct wly_table_encoder wly_csv_encoder = {sizeof(struct lines), write_csv, finish_csv,
                                                  release};
const struct wly_table_encoder wly_jsonl_encoder = {sizeof(struct lines), write_jsonl, NULL,
                                                    release};
