/* Naming columns, and spelling ids and flags. */
#include "export/tables/columns.h"

#include <ctype.h>
#include <stdio.h>

#include "stream/record_columns.h"

/* Returns false if the name was taken already. */
static bool take(struct wly_column_names *names, const char *name)
{
    struct wly_bytes lower = {0};
    wly_bytes_add_utf8(&lower, name, strlen(name));
    wly_bytes_add_byte(&lower, '\0');
    for (char *letter = lower.items; *letter; letter++) {
        *letter = (char)(isascii(*letter) ? tolower(*letter) : *letter);
    }
    size_t count_before = names->taken.texts.count;
    bool is_new = wly_names_add(&names->taken, lower.items) == count_before;
    free(lower.items);
    return is_new;
}

void wly_column_names_reserve(struct wly_column_names *names, const char *name)
{
    take(names, name);
}

static size_t add_column(struct wly_column_names *names, const char *name,
                         enum whylate_column_type type)
{
    static const char *const endings[] = {"", "u64", "i64", "f64", "bool", "text"};
    char *candidate = wly_copy_text(*name ? name : "field");
    for (int attempt = 0; !take(names, candidate); attempt++) {
        free(candidate);
        candidate = attempt ? wly_format_text("%s_%s_%d", name, endings[type], attempt + 1)
                            : wly_format_text("%s_%s", name, endings[type]);
    }
    size_t index = wly_rows_add_column(names->rows, candidate, type);
    names->rows->columns.items[index].is_sparse = true;
    free(candidate);
    return index;
}

long wly_column_names_find(struct wly_column_names *names, const char *name,
                           enum whylate_column_type type, uint32_t repeat)
{
    uint64_t key = wly_names_add(&names->wanted, name);
    uint64_t subkey = (uint64_t)repeat << 32 | type;
    uint64_t found = wly_map_get(&names->found, key, subkey);
    if (!found && names->taken.texts.count < WHYLATE_MAX_COLUMNS) {
        found = add_column(names, name, type) + 1;
        wly_map_put(&names->found, key, subkey, found);
    }
    return (long)found - 1;
}

void wly_column_names_free(struct wly_column_names *names)
{
    wly_names_free(&names->taken);
    wly_names_free(&names->wanted);
    wly_map_free(&names->found);
}

void wly_column_names_put_id(struct wly_column_names *names, size_t index,
                             const struct whylate_reader *reader, uint64_t id)
{
    const struct wly_column *column = &names->rows->columns.items[index];
    bool holds_text = column->type == WHYLATE_COLUMN_TEXT;
    char digits[WHYLATE_ID_TEXT_BYTES];
    const char *text = holds_text || wly_ids_are_text(reader)
                           ? whylate_reader_id_text(reader, id, digits)
                           : digits;
    if (!holds_text && text == digits) {
        wly_rows_put(names->rows, index, id);
        return;
    }
    /* No field repeats this often, so the column is not shared with one. */
    long found = holds_text ? (long)index
                            : wly_column_names_find(names, column->name, WHYLATE_COLUMN_TEXT,
                                                    WHYLATE_MAX_FIELDS);
    if (found >= 0) {
        wly_rows_put_text(names->rows, (size_t)found, text, strlen(text));
    }
}

struct wly_flag_words wly_flag_words(uint32_t flags, unsigned count,
                                     const char *(*name_of)(unsigned bit))
{
    struct wly_flag_words words = {""};
    for (unsigned bit = 0; bit < count; bit++) {
        size_t used = strlen(words.text);
        if (flags >> bit & 1) {
            snprintf(words.text + used, sizeof words.text - used, "%s%s", used ? " " : "",
                     name_of(bit));
        }
    }
    return words;
}

static const char *record_flag_name(unsigned bit)
{
    return wly_record_flag_names[bit];
}

struct wly_flag_words wly_record_flag_words(uint32_t flags)
{
    return wly_flag_words(flags, WLY_RECORD_FLAG_COUNT, record_flag_name);
}
