/* What the tables of records, journeys and hops share: naming columns, and spelling ids and flags.
 */
#ifndef WLY_CONSUME_TABLES_COLUMNS_H
#define WLY_CONSUME_TABLES_COLUMNS_H

#include <whylate/read.h>

#include "consume/tables/rows.h"

/* Finds the columns for names that come from the input. Start with {.rows = ...}. */
struct wly_column_names {
    struct wly_rows *rows;
    struct wly_names taken;  /* in lower case, as SQL would confuse the others */
    struct wly_names wanted; /* as the input spells them */
    struct wly_map found;    /* (wanted name, repeat and type) to the column's index + 1 */
};

/* Keeps a name for a column of the table's own. */
void wly_column_names_reserve(struct wly_column_names *names, const char *name);

/* The sparse column for the `repeat`th value of this name and type in a row, which is added if need
 * be. A name that is taken gets the type behind it. Returns its index, or -1 past the limit. */
long wly_column_names_find(struct wly_column_names *names, const char *name,
                           enum whylate_column_type type, uint32_t repeat);

void wly_column_names_free(struct wly_column_names *names);

/* Whether the input names its messages with text. It is known from the first record on. */
bool wly_ids_are_text(const struct whylate_reader *reader);

static inline enum whylate_column_type wly_id_column_type(const struct whylate_reader *reader)
{
    return wly_ids_are_text(reader) ? WHYLATE_COLUMN_TEXT : WHYLATE_COLUMN_U64;
}

void wly_rows_put_id_text(struct wly_rows *rows, size_t index, const struct whylate_reader *reader,
                          uint64_t id);

static inline void wly_rows_put_id(struct wly_rows *rows, size_t index,
                                   const struct whylate_reader *reader, uint64_t id)
{
    if (rows->columns.items[index].type == WHYLATE_COLUMN_TEXT) {
        wly_rows_put_id_text(rows, index, reader, id);
    } else {
        wly_rows_put(rows, index, id);
    }
}

/* Whether a field holds the id of a message. */
bool wly_field_is_id(const struct whylate_event *event, uint32_t field);

/* The names of the bits that are set, between spaces. */
struct wly_flag_words {
    char text[96];
};
struct wly_flag_words wly_record_flag_words(uint32_t flags);
struct wly_flag_words wly_flag_words(uint32_t flags, unsigned count,
                                     const char *(*name_of)(unsigned bit));

#endif
