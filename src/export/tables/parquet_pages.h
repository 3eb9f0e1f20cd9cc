/* The bodies of Parquet pages, before compression, and the bounds of their values. */
#ifndef WLY_EXPORT_TABLES_PARQUET_PAGES_H
#define WLY_EXPORT_TABLES_PARQUET_PAGES_H

#include "export/tables/rows.h"

enum wly_parquet_encoding {
    WLY_PARQUET_PLAIN = 0,
    WLY_PARQUET_RLE = 3,
    WLY_PARQUET_DELTA_BINARY_PACKED = 5,
    WLY_PARQUET_RLE_DICTIONARY = 8
};

/* The least and greatest of a column's words, in the order of its type. */
struct wly_bounds {
    bool exist;
    uint64_t least, greatest;
};

struct wly_bounds wly_parquet_bounds(const struct wly_column *column);

/* Both replace what `page` holds. */
void wly_parquet_dictionary_page(struct wly_bytes *page, const struct wly_column *column);
enum wly_parquet_encoding wly_parquet_data_page(struct wly_bytes *page,
                                                const struct wly_column *column, size_t row_count,
                                                struct wly_bounds bounds);

#endif
