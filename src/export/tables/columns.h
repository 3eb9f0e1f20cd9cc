/* What the tables of records, journeys and hops share: naming columns, and spelling ids and flags.
 */
#ifndef WLY_EXPORT_TABLES_COLUMNS_H
#define WLY_EXPORT_TABLES_COLUMNS_H

#include <whylate/read.h>

#include "export/tables/rows.h"
#include "stream/catalog.h"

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

/* Whether the input has named any message with text so far. */
static inline bool wly_ids_are_text(const struct whylate_reader *reader)
{
    return wly_reader_catalog(reader)->id_names.texts.count > 0;
}

static inline enum whylate_column_type wly_id_column_type(const struct whylate_reader *reader)
{
    return wly_ids_are_text(reader) ? WHYLATE_COLUMN_TEXT : WHYLATE_COLUMN_U64;
}

/* Puts an id as the input spells it. If the first id that is text comes when its column is one of
 * numbers already, it goes into a further column, NAME_text. */
void wly_column_names_put_id(struct wly_column_names *names, size_t index,
                             const struct whylate_reader *reader, uint64_t id);

/* Whether a field holds the id of a message. */
static inline bool wly_field_is_id(const struct whylate_event *event, uint32_t field)
{
    return event->kind == WHYLATE_KIND_LINK && field == 0;
}

/* The names of the bits that are set, between spaces. */
struct wly_flag_words {
    char text[96];
};
struct wly_flag_words wly_record_flag_words(uint32_t flags);
struct wly_flag_words wly_flag_words(uint32_t flags, unsigned count,
                                     const char *(*name_of)(unsigned bit));

#endif
