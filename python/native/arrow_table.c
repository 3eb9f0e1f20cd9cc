/* Gathering batches of rows into Arrow's layout. */
#include "arrow.h"

#include <sys/mman.h>

#include "base/error.h"

#define FIRST_PAGES_BYTES (64U << 10)

static bool reserve(struct wly_pages *pages, size_t bytes)
{
    if (pages->start && bytes <= pages->bytes) {
        return true;
    }
    size_t grown = FIRST_PAGES_BYTES;
    while (grown < bytes) {
        grown *= 2;
    }
    void *start = pages->start ? mremap(pages->start, pages->bytes, grown, MREMAP_MAYMOVE)
                               : mmap(NULL, grown, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        return false;
    }
    madvise(start, grown, MADV_HUGEPAGE); /* page faults would otherwise be most of the work */
    *pages = (struct wly_pages){start, grown};
    return true;
}

static void release(struct wly_pages *pages)
{
    if (pages->start) {
        munmap(pages->start, pages->bytes);
    }
}

struct wly_arrow_table *wly_arrow_table_new(void)
{
    struct wly_arrow_table *table = wly_allocate(1, sizeof *table);
    table->references = 1;
    return table;
}

void wly_arrow_table_release(struct wly_arrow_table *table)
{
    if (__atomic_sub_fetch(&table->references, 1, __ATOMIC_ACQ_REL)) {
        return;
    }
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_arrow_column *column = &table->columns.items[i];
        release(&column->present);
        release(&column->cells);
        wly_names_free(&column->dictionary);
        free(column->text_offsets.items);
        free(column->text.items);
        free(column->name);
    }
    free(table->columns.items);
    free(table);
}

/* A batch that ended early leaves the next one to start in the middle of a byte. */
static void add_presence(uint8_t *bits, size_t first_row, const uint8_t *more, size_t count)
{
    bits += first_row / 8;
    for (size_t i = 0; i < (count + 7) / 8; i++) {
        unsigned shifted = (unsigned)more[i] << first_row % 8;
        bits[i] |= (uint8_t)shifted;
        bits[i + 1] = (uint8_t)(shifted >> 8);
    }
}

/* Says the rows whose cells are not null, in turn. Start with *row at SIZE_MAX. */
static inline size_t next_present(const struct wly_column *batch, size_t *row)
{
    do {
        ++*row;
    } while (!wly_column_has(batch, *row));
    return *row;
}

static void add_numbers(uint64_t *cells, const struct wly_column *batch, size_t row_count)
{
    if (batch->words.count == row_count) {
        memcpy(cells, batch->words.items, row_count * sizeof *cells);
        return;
    }
    for (size_t i = 0, row = SIZE_MAX; i < batch->words.count; i++) {
        cells[next_present(batch, &row)] = batch->words.items[i];
    }
}

static void add_texts(struct wly_arrow_column *column, uint32_t *cells,
                      const struct wly_column *batch, size_t row_count)
{
    uint32_t *indexes = wly_allocate(batch->dictionary.texts.count, sizeof *indexes);
    for (size_t i = 0; i < batch->dictionary.texts.count; i++) {
        const char *text = batch->dictionary.texts.items[i];
        indexes[i] = wly_names_add(&column->dictionary, text);
        if (indexes[i] + 1 == column->text_offsets.count) {
            wly_bytes_add_text(&column->text, text);
            *WLY_APPEND(&column->text_offsets) = (int64_t)column->text.count;
        }
    }
    bool is_dense = batch->words.count == row_count;
    for (size_t i = 0, row = SIZE_MAX; i < batch->words.count; i++) {
        cells[is_dense ? i : next_present(batch, &row)] = indexes[batch->words.items[i]];
    }
    free(indexes);
}

static bool add_batch(struct wly_arrow_column *column, const struct wly_column *batch,
                      size_t first_row, size_t row_count)
{
    bool is_text = column->type == WHYLATE_COLUMN_TEXT;
    size_t end_row = first_row + row_count;
    if (!reserve(&column->present, end_row / 8 + 2) ||
        !reserve(&column->cells, end_row * (is_text ? sizeof(uint32_t) : sizeof(uint64_t)))) {
        return false;
    }
    if (!batch->words.count) {
        return true;
    }
    column->present_count += batch->words.count;
    add_presence(column->present.start, first_row, batch->present, row_count);
    if (is_text) {
        add_texts(column, (uint32_t *)column->cells.start + first_row, batch, row_count);
    } else {
        add_numbers((uint64_t *)column->cells.start + first_row, batch, row_count);
    }
    return true;
}

int wly_arrow_table_take(void *context, const struct wly_rows *rows, struct whylate_error *error)
{
    struct wly_arrow_table *table = context;
    for (size_t i = 0; i < rows->columns.count; i++) {
        const struct wly_column *batch = &rows->columns.items[i];
        struct wly_arrow_column *column = WLY_AT(&table->columns, i);
        if (!column->name) {
            column->name = wly_copy_text(batch->name);
            column->type = batch->type;
            *WLY_APPEND(&column->text_offsets) = 0;
            WLY_RESERVE(&column->text, 1);
        }
        if (!add_batch(column, batch, table->row_count, rows->count)) {
            return wly_fail(error,
                            "the table does not fit in memory after %zu rows; narrow it with since "
                            "and until, or export it to Parquet",
                            table->row_count);
        }
    }
    table->row_count += rows->count;
    return 0;
}
