/* Grouping records into rows, and laying out the columns that the data calls for. */
#include "consume/latrec/component.h"

#include "base/map.h"

#define MAX_LEGS_OF_STAGE 3 /* DROP is in three */
#define MAX_TIME_COLUMNS (WLY_LATREC_LEG_COUNT * WLY_LATREC_LEG_STAGES)
#define MAX_ROW_BYTES ((2 * MAX_TIME_COLUMNS + 4) * WLY_NUMBER_BYTES)
#define ORIGIN_SLOT WLY_LATREC_LEG_STAGES
#define PROCESS_BITS 15
#define CHUNK_ROWS 1024U
#define FLUSH_BYTES (1U << 18)
#define PAGE_KEYS 16U
#define WAITING (1U << 31) /* with a row's number: extras that have no row yet */

struct row {
    uint64_t seq : 48;
    uint64_t process : PROCESS_BITS; /* its low bits, which is enough to tell processes apart */
    uint64_t is_mixed : 1;
    /* The chain, then the extras; 0 is empty. An outbound row ends with its origin. */
    uint64_t times_ns[];
};

/* Rows are numbered from 1. */
struct rows {
    WLY_ARRAY(uint64_t *) chunks;
    uint32_t count;
};

/* Counters run in order, so their current rows are kept in pages, and most need no hashing. */
struct page {
    uint32_t rows[PAGE_KEYS];
};

struct leg_rows {
    size_t row_words;
    struct rows rows, waiting;
    WLY_ARRAY(struct page) pages;
    struct wly_map page_numbers;
    uint64_t last_key, last_subkey, last_page;
    uint64_t mixed;
};

struct membership {
    uint8_t leg, slot;
    bool is_extra;
};

struct wly_latrec_component {
    struct leg_rows legs[WLY_LATREC_LEG_COUNT];
    bool has_stage[WLY_LATREC_STAGE_COUNT];
    uint8_t membership_count[WLY_LATREC_STAGE_COUNT];
    struct membership memberships[WLY_LATREC_STAGE_COUNT][MAX_LEGS_OF_STAGE];
};

/* A time if `to` is 0, and otherwise the hop from one stage to the other, in the rows of `leg`. */
struct column {
    uint8_t leg, from, to;
    bool is_total;
};

struct layout {
    struct column columns[2 * MAX_TIME_COLUMNS];
    size_t count;
    bool has_origin;
};

/* A column that the rows of one leg can fill, after `commas` separators. */
struct cell {
    unsigned commas;
    int from_slot, to_slot; /* `to_slot` is -1 for a time */
};

static size_t length_of(const uint8_t *stages)
{
    return strlen((const char *)stages);
}

/* Where the leg's rows keep the stage's time, or -1. */
static int slot_of(int leg, uint8_t stage)
{
    const struct wly_latrec_leg *known = &wly_latrec_legs[leg];
    const uint8_t *in_chain = memchr(known->chain, stage, length_of(known->chain));
    const uint8_t *in_extras = memchr(known->extras, stage, length_of(known->extras));
    if (in_chain) {
        return in_chain - known->chain;
    }
    return in_extras ? (int)length_of(known->chain) + (in_extras - known->extras) : -1;
}

struct wly_latrec_component *wly_latrec_component_new(void)
{
    struct wly_latrec_component *component = wly_allocate(1, sizeof *component);
    for (int leg = 0; leg < WLY_LATREC_LEG_COUNT; leg++) {
        const struct wly_latrec_leg *known = &wly_latrec_legs[leg];
        size_t slots = length_of(known->chain) + length_of(known->extras);
        component->legs[leg].row_words =
            1 + (slot_of(leg, LATREC_EMIT_ENTER) >= 0 ? ORIGIN_SLOT + 1 : slots);
    }
    for (int stage = 1; stage < WLY_LATREC_STAGE_COUNT; stage++) {
        for (int leg = 0; leg < WLY_LATREC_LEG_COUNT; leg++) {
            int slot = slot_of(leg, stage);
            if (slot >= 0) {
                component->memberships[stage][component->membership_count[stage]++] =
                    (struct membership){leg, slot,
                                        slot >= (int)length_of(wly_latrec_legs[leg].chain)};
            }
        }
    }
    return component;
}

static struct row *row_at(const struct leg_rows *leg, const struct rows *rows, uint32_t number)
{
    uint64_t *chunk = rows->chunks.items[(number - 1) / CHUNK_ROWS];
    return (struct row *)&chunk[(number - 1) % CHUNK_ROWS * leg->row_words];
}

static struct row *add_row(const struct leg_rows *leg, struct rows *rows)
{
    if (rows->count == rows->chunks.count * CHUNK_ROWS) {
        *WLY_APPEND(&rows->chunks) = wly_allocate(CHUNK_ROWS * leg->row_words, sizeof(uint64_t));
    }
    return row_at(leg, rows, ++rows->count);
}

/* Where the number of the key's current row is kept. */
static uint32_t *current_row_of(struct leg_rows *leg, uint64_t seq, uint32_t name)
{
    uint64_t key = seq / PAGE_KEYS;
    uint64_t subkey = seq == 0 ? name + UINT64_C(1) : 0;
    if (!leg->last_page || key != leg->last_key || subkey != leg->last_subkey) {
        leg->last_key = key;
        leg->last_subkey = subkey;
        leg->last_page = wly_map_get(&leg->page_numbers, key, subkey);
    }
    if (!leg->last_page) {
        *WLY_APPEND(&leg->pages) = (struct page){0};
        leg->last_page = leg->pages.count;
        wly_map_put(&leg->page_numbers, key, subkey, leg->last_page);
    }
    return &leg->pages.items[leg->last_page - 1].rows[seq % PAGE_KEYS];
}

/* Makes a new row current, with the extras that waited for it. */
static struct row *begin_row(struct leg_rows *leg, uint32_t *current)
{
    struct row *row = add_row(leg, &leg->rows);
    uint32_t waiting = *current & WAITING ? *current & ~WAITING : 0;
    if (waiting) {
        struct row *extras = row_at(leg, &leg->waiting, waiting);
        memcpy(row, extras, leg->row_words * sizeof(uint64_t));
        memset(extras, 0, leg->row_words * sizeof(uint64_t));
        leg->waiting.count -= waiting == leg->waiting.count;
        leg->mixed += row->is_mixed;
    }
    *current = leg->rows.count;
    return row;
}

/* The row that takes the stage: the key's current one, a new one, or its waiting extras. */
static struct row *row_for(struct leg_rows *leg, const struct membership *member, uint32_t *current,
                           uint32_t process)
{
    struct row *row;
    if (*current & WAITING) {
        return member->is_extra ? row_at(leg, &leg->waiting, *current & ~WAITING)
                                : begin_row(leg, current);
    }
    if (*current) {
        row = row_at(leg, &leg->rows, *current);
        if (member->is_extra || !row->times_ns[member->slot]) {
            return row;
        }
    }
    if (member->is_extra) {
        row = add_row(leg, &leg->waiting);
        *current = WAITING | leg->waiting.count;
    } else {
        row = begin_row(leg, current);
    }
    row->process = process;
    return row;
}

/* Only an ack's two stamps are meant to come from two processes. */
static bool mixes(const struct row *row, const struct membership *member,
                  const struct wly_latrec_record *record, uint32_t process)
{
    bool is_ack = record->stage == LATREC_ACK_SENT || record->stage == LATREC_ACK_RECV;
    return (row->process != process % (1U << PROCESS_BITS) && !is_ack) ||
           row->times_ns[member->slot] != 0;
}

void wly_latrec_component_add(struct wly_latrec_component *component,
                              const struct wly_latrec_record *record, uint32_t name,
                              uint32_t process)
{
    component->has_stage[record->stage] = true;
    for (unsigned i = 0; i < component->membership_count[record->stage]; i++) {
        const struct membership *member = &component->memberships[record->stage][i];
        struct leg_rows *leg = &component->legs[member->leg];
        uint32_t *current = current_row_of(leg, record->seq, name);
        struct row *row = row_for(leg, member, current, process);
        if (!row->is_mixed && mixes(row, member, record, process)) {
            row->is_mixed = true;
            leg->mixed += !(*current & WAITING);
        }
        row->seq = record->seq;
        row->times_ns[member->slot] = record->time_ns;
        if (record->stage == LATREC_EMIT_ENTER) {
            row->times_ns[ORIGIN_SLOT] = record->aux;
        }
    }
}

bool wly_latrec_component_has_rows(const struct wly_latrec_component *component)
{
    for (int leg = 0; leg < WLY_LATREC_LEG_COUNT; leg++) {
        if (component->legs[leg].rows.count > 0) {
            return true;
        }
    }
    return false;
}

uint64_t wly_latrec_component_mixed_rows(const struct wly_latrec_component *component, int leg)
{
    return component->legs[leg].mixed;
}

/* The stages of the list that the component has, ended by 0. Returns their number. */
static size_t keep_present(const struct wly_latrec_component *component, const uint8_t *stages,
                           uint8_t kept[WLY_LATREC_LEG_STAGES])
{
    size_t count = 0;
    for (; *stages; stages++) {
        if (component->has_stage[*stages]) {
            kept[count++] = *stages;
        }
    }
    kept[count] = 0;
    return count;
}

static void add_time_columns(const struct wly_latrec_component *component, const uint8_t *stages,
                             int leg, struct layout *layout)
{
    for (; *stages; stages++) {
        if (component->has_stage[*stages]) {
            layout->columns[layout->count++] = (struct column){leg, *stages, 0, false};
            layout->has_origin |= *stages == LATREC_EMIT_ENTER;
        }
    }
}

static void add_hop_columns(const struct wly_latrec_component *component, int leg,
                            struct layout *layout)
{
    uint8_t chain[WLY_LATREC_LEG_STAGES];
    size_t length = keep_present(component, wly_latrec_legs[leg].chain, chain);
    for (size_t i = 1; i < length; i++) {
        layout->columns[layout->count++] = (struct column){leg, chain[i - 1], chain[i], false};
    }
    const uint8_t *extra = wly_latrec_legs[leg].extra_hop;
    if (extra[0] && component->has_stage[extra[0]] && component->has_stage[extra[1]]) {
        layout->columns[layout->count++] = (struct column){leg, extra[0], extra[1], false};
    }
    if (length > 1) {
        layout->columns[layout->count++] = (struct column){leg, chain[0], chain[length - 1], true};
    }
}

static void lay_out(const struct wly_latrec_component *component, struct layout *layout)
{
    for (int leg = 0; leg < WLY_LATREC_LEG_COUNT; leg++) {
        if (component->legs[leg].rows.count > 0) {
            add_time_columns(component, wly_latrec_legs[leg].chain, leg, layout);
            add_time_columns(component, wly_latrec_legs[leg].extras, leg, layout);
        }
    }
    for (int leg = 0; leg < WLY_LATREC_LEG_COUNT; leg++) {
        if (component->legs[leg].rows.count > 0) {
            add_hop_columns(component, leg, layout);
        }
    }
}

static void write_head(const struct wly_latrec_component *component, const struct layout *layout,
                       FILE *file)
{
    for (int leg = 0; leg < WLY_LATREC_LEG_COUNT; leg++) {
        uint8_t chain[WLY_LATREC_LEG_STAGES];
        size_t length = keep_present(component, wly_latrec_legs[leg].chain, chain);
        for (size_t i = 0; i < length; i++) {
            if (i == 0) {
                fprintf(file, "# leg %s: seq is %s; stages ", wly_latrec_legs[leg].name,
                        wly_latrec_legs[leg].key);
            }
            fprintf(file, "%s%s", wly_latrec_stage_name(chain[i]).text,
                    i + 1 < length ? "->" : "\n");
        }
    }
    fputs("leg,seq", file);
    for (const struct column *column = layout->columns; column < layout->columns + layout->count;
         column++) {
        if (column->is_total) {
            fprintf(file, ",%s_total_us", wly_latrec_legs[column->leg].name);
        } else if (column->to) {
            fprintf(file, ",%s__%s_us", wly_latrec_stage_name(column->from).text,
                    wly_latrec_stage_name(column->to).text);
        } else {
            fprintf(file, ",%s_ns", wly_latrec_stage_name(column->from).text);
        }
    }
    fputs(layout->has_origin ? ",origin_seq\n" : "\n", file);
}

/* Returns the number of cells. The one after the last holds the commas that are left. */
static size_t plan_cells(const struct layout *layout, int leg, struct cell *cells)
{
    size_t count = 0;
    unsigned commas = 0;
    for (const struct column *column = layout->columns; column < layout->columns + layout->count;
         column++) {
        commas++;
        int from_slot = slot_of(leg, column->from);
        if (from_slot >= 0 && (!column->to || column->leg == leg)) {
            cells[count++] =
                (struct cell){commas, from_slot, column->to ? slot_of(leg, column->to) : -1};
            commas = 0;
        }
    }
    cells[count].commas = commas + layout->has_origin;
    return count;
}

static char *put_commas(char *at, unsigned count)
{
    for (unsigned done = 0; done < count; done += sizeof(uint64_t)) {
        wly_put(at + done, ",,,,,,,,", sizeof(uint64_t));
    }
    return at + count;
}

static char *put_microseconds(char *at, uint64_t ns)
{
    unsigned fraction = ns % 1000;
    at = wly_put_u64(at, ns / 1000);
    *at++ = '.';
    *at++ = (char)('0' + fraction / 100);
    *at++ = (char)('0' + fraction / 10 % 10);
    *at++ = (char)('0' + fraction % 10);
    return at;
}

static char *put_cells(char *at, const struct row *row, const struct cell *cells, size_t count)
{
    for (const struct cell *cell = cells; cell < cells + count; cell++) {
        uint64_t from_ns = row->times_ns[cell->from_slot];
        at = put_commas(at, cell->commas);
        if (from_ns != 0 && cell->to_slot < 0) {
            at = wly_put_u64(at, from_ns);
        } else if (from_ns != 0 && row->times_ns[cell->to_slot] >= from_ns) {
            at = put_microseconds(at, row->times_ns[cell->to_slot] - from_ns);
        }
    }
    return put_commas(at, cells[count].commas);
}

static void write_rows(const struct leg_rows *rows, const struct layout *layout, int leg,
                       FILE *file)
{
    struct cell cells[2 * MAX_TIME_COLUMNS + 1];
    size_t cell_count = plan_cells(layout, leg, cells);
    const char *name = wly_latrec_legs[leg].name;
    size_t name_bytes = strlen(name);
    int emit_slot = slot_of(leg, LATREC_EMIT_ENTER);
    struct wly_bytes text = {0};
    for (uint32_t number = 1; number <= rows->rows.count; number++) {
        const struct row *row = row_at(rows, &rows->rows, number);
        char *at = wly_put(wly_bytes_room(&text, MAX_ROW_BYTES), name, name_bytes);
        *at++ = ',';
        at = put_cells(wly_put_u64(at, row->seq), row, cells, cell_count);
        if (emit_slot >= 0 && row->times_ns[emit_slot] != 0) {
            at = wly_put_u64(at, row->times_ns[ORIGIN_SLOT]);
        }
        *at++ = '\n';
        wly_bytes_end_at(&text, at);
        if (text.count >= FLUSH_BYTES || number == rows->rows.count) {
            fwrite(text.items, 1, text.count, file);
            text.count = 0;
        }
    }
    free(text.items);
}

void wly_latrec_component_write(const struct wly_latrec_component *component, FILE *file)
{
    struct layout layout = {0};
    lay_out(component, &layout);
    write_head(component, &layout, file);
    for (int leg = 0; leg < WLY_LATREC_LEG_COUNT; leg++) {
        write_rows(&component->legs[leg], &layout, leg, file);
    }
}

static void free_rows(struct rows *rows)
{
    for (size_t i = 0; i < rows->chunks.count; i++) {
        free(rows->chunks.items[i]);
    }
    free(rows->chunks.items);
}

void wly_latrec_component_free(struct wly_latrec_component *component)
{
    for (int leg = 0; component && leg < WLY_LATREC_LEG_COUNT; leg++) {
        free_rows(&component->legs[leg].rows);
        free_rows(&component->legs[leg].waiting);
        free(component->legs[leg].pages.items);
        wly_map_free(&component->legs[leg].page_numbers);
    }
    free(component);
}
