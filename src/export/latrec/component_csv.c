/* Writing a component's rows, under the columns that its data calls for. */
#include "export/latrec/component_rows.h"

#define MAX_TIME_COLUMNS (WLY_LATREC_LEG_COUNT * WLY_LATREC_LEG_STAGES)
#define MAX_ROW_BYTES ((2 * MAX_TIME_COLUMNS + 4) * WLY_NUMBER_BYTES)
#define FLUSH_BYTES (1U << 18)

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
        int from_slot = wly_latrec_slot_of(leg, column->from);
        if (from_slot >= 0 && (!column->to || column->leg == leg)) {
            cells[count++] = (struct cell){commas, from_slot,
                                           column->to ? wly_latrec_slot_of(leg, column->to) : -1};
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
    int emit_slot = wly_latrec_slot_of(leg, LATREC_EMIT_ENTER);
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
