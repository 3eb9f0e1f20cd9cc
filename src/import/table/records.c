/* From rows to records. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/error.h"
#include "base/waits.h"
#include "import/table/table.h"

#define MAX_VARIANTS 20000U /* of events, by the fields that rows fill */
#define MAX_PHASES 16

static uint64_t field_word(const struct wly_column *column, const struct wly_cell *cell)
{
    __int128 whole = 0;
    if (column->type != WHYLATE_TYPE_F64) {
        wly_decimal_scale(&cell->number, 0, &whole);
        return (uint64_t)whole;
    }
    double value = wly_cell_value(cell);
    if (cell->number.digits >> 53 || abs(cell->number.exponent) > 20) {
        /* Here the quick way would round twice. Without a point, the locale has no say. */
        char text[48];
        snprintf(text, sizeof text, "%" PRIu64 "e%d", cell->number.digits, cell->number.exponent);
        value = copysign(strtod(text, NULL), value);
    }
    uint64_t word;
    memcpy(&word, &value, sizeof word);
    return word;
}

static void read_fields(struct wly_table *table, const struct wly_stage *stage,
                        const struct wly_row *row, struct wly_filled *filled)
{
    filled->count = 0;
    filled->hash = 0;
    for (size_t i = 0; i < stage->fields.count; i++) {
        const struct wly_column *column = stage->fields.items[i];
        const char *text = row->cells[column->number];
        uint64_t word = (uintptr_t)text;
        if (!*text) {
            continue;
        }
        if (column->type != WHYLATE_TYPE_TEXT) {
            struct wly_cell cell;
            wly_row_cell(row, column->number, table->dialect, &cell);
            if (cell.kind != WLY_CELL_NUMBER) {
                continue;
            }
            word = field_word(column, &cell);
        }
        if (filled->count == WHYLATE_MAX_FIELDS) {
            table->has_unread_fields = true;
            break;
        }
        filled->columns[filled->count] = column;
        filled->types[filled->count] = column->type;
        filled->values[filled->count++] = word;
        filled->hash = (filled->hash + column->number + 1) * 0x9E3779B97F4A7C15U;
        filled->hash ^= filled->hash >> 29;
    }
}

static uint32_t declare_event(struct wly_table *table, const struct wly_stage *stage,
                              struct whylate_event event, const struct wly_filled *filled)
{
    struct whylate_field fields[WHYLATE_MAX_FIELDS];
    for (uint32_t i = 0; i < filled->count; i++) {
        const struct wly_column *column = filled->columns[i];
        int power = column->hints.unit_multiple > 0 ? WLY_NO_UNIT : column->hints.unit_power;
        fields[i] =
            (struct whylate_field){.name = column->name,
                                   .type = filled->types[i],
                                   .unit = power == WLY_NO_UNIT ? NULL : wly_unit_name(power)};
    }
    if (!table->own_columns) {
        event.kind = stage->is_note ? WHYLATE_KIND_NOTE : event.kind;
        event.cause = stage->cause;
        event.place = stage->place;
    }
    event.fields = fields;
    event.field_count = filled->count;
    bool is_span = table->stage_name && table->stages.count > 1;
    char *joined = wly_format_text("%s%s%s%s", table->stage_prefix, event.name, is_span ? "." : "",
                                   is_span ? stage->name : "");
    event.name = joined;
    uint32_t number = wly_source_event(table->source, &event);
    free(joined);
    return number;
}

/* An empty cell is no value, not a zero, so each set of filled cells is an event of its own. They
 * are one stage all the same, since they have one name. */
static uint32_t find_event(struct wly_table *table, struct wly_stage *stage,
                           const struct whylate_event *event, uint64_t event_key,
                           struct wly_filled *filled)
{
    uint64_t key = event_key * WLY_MAX_TABLE_STAGES + (uint64_t)(stage - table->stages.items);
    if (stage->last_event && stage->last_key == key && stage->last_hash == filled->hash) {
        return stage->last_event - 1;
    }
    uint64_t found = wly_map_get(&table->events, key, filled->hash);
    if (!found && table->events.count >= MAX_VARIANTS && filled->count && !table->own_columns) {
        table->has_unread_fields = true;
        filled->count = 0;
        filled->hash = 0;
        found = wly_map_get(&table->events, key, 0);
    }
    if (!found) {
        found = 1 + (uint64_t)declare_event(table, stage, *event, filled);
        wly_map_put(&table->events, key, filled->hash, found);
    }
    stage->last_key = key;
    stage->last_hash = filled->hash;
    stage->last_event = (uint32_t)found;
    return (uint32_t)found - 1;
}

static bool is_full(const struct wly_table *table, const struct wly_column *column)
{
    return column->numbers + column->dates + column->texts == table->row_count;
}

/* Whether the survey has seen all that tells one event from another. */
static bool knows_all_events(const struct wly_table *table)
{
    bool knows = !table->own_columns && !table->stream;
    for (size_t i = 0; i < table->stages.count; i++) {
        const struct wly_stage *stage = &table->stages.items[i];
        knows &= stage->fields.count <= WHYLATE_MAX_FIELDS;
        for (size_t field = 0; field < stage->fields.count; field++) {
            knows &= is_full(table, stage->fields.items[field]);
        }
    }
    const struct wly_column *names = table->stage_name;
    for (size_t i = 0; names && i < names->distinct.texts.count; i++) {
        knows &= strlen(names->distinct.texts.items[i]) < WHYLATE_MAX_TEXT_BYTES;
    }
    return knows &&
           (!names || (names->texts == table->row_count &&
                       names->distinct.texts.count * table->stages.count <= WLY_MAX_DISTINCT &&
                       table->id && is_full(table, table->id)));
}

static uint32_t number_of_name(struct wly_table *table, const char *name)
{
    const struct wly_label *label = wly_label_find(&table->labels, name);
    if (label) {
        return label->number;
    }
    uint32_t number = wly_names_add(&table->names, name);
    wly_label_keep(&table->labels, table->names.texts.items[number], number);
    return number;
}

static uint32_t find_stream(struct wly_table *table, const struct wly_row *row)
{
    static const struct whylate_exact_clock picoseconds = {
        .name = WLY_TICK_CLOCK, .period_num = 1, .period_den = 1000000000000, .phase_den = 1};
    if (table->only_stream) {
        return table->only_stream - 1;
    }
    const char *role = table->stream && row ? row->cells[table->stream->number] : "";
    uint64_t key = *role ? 1 + (uint64_t)number_of_name(table, role) : 0;
    uint32_t stream = wly_source_stream(
        table->source, key,
        &(struct whylate_stream_info){.role = *role ? role : table->title,
                                      .clock = table->has_picoseconds ? &picoseconds : NULL});
    table->only_stream = table->stream ? 0 : stream + 1;
    return stream;
}

void wly_table_declare_events(struct wly_table *table)
{
    if (!knows_all_events(table)) {
        return;
    }
    const struct wly_names *names = table->stage_name ? &table->stage_name->distinct : NULL;
    for (size_t i = 0; i < (names ? names->texts.count : 1) * table->stages.count; i++) {
        const struct wly_stage *stage = &table->stages.items[i % table->stages.count];
        struct wly_filled filled = {0};
        for (; filled.count < stage->fields.count; filled.count++) {
            filled.columns[filled.count] = stage->fields.items[filled.count];
            filled.types[filled.count] = stage->fields.items[filled.count]->type;
        }
        const char *name = names ? names->texts.items[i / table->stages.count] : stage->name;
        declare_event(table, stage, (struct whylate_event){.name = name}, &filled);
    }
    find_stream(table, NULL);
    wly_source_events_complete(table->source);
    wly_source_streams_complete(table->source);
}

bool wly_table_read_id(struct wly_table *table, const char *text, uint64_t *id)
{
    struct wly_cell cell;
    wly_cell_read(text, table->dialect, &cell);
    __int128 whole;
    unsigned not_plain = WLY_CLUE_FRACTION | WLY_CLUE_LEADING_ZERO | WLY_CLUE_OWN_UNIT;
    /* 1017e2 is hexadecimal; a spreadsheet that shortens a number writes 1.017E+05. */
    const char *after_digits = text + strspn(text, "0123456789");
    bool is_name = ((*after_digits == 'e' || *after_digits == 'E') && after_digits[1] != '+') ||
                   (*text == '0' && after_digits > text + 1);
    if (cell.kind == WLY_CELL_NUMBER && !(cell.clues & not_plain) && !is_name &&
        wly_decimal_scale(&cell.number, 0, &whole) && whole >= 0) {
        *id = (uint64_t)whole;
    } else if (cell.kind != WLY_CELL_MISSING) {
        *id = wly_source_named_id(table->source, text);
    }
    return cell.kind != WLY_CELL_MISSING;
}

static inline bool read_row_id(struct wly_table *table, const struct wly_row *row, uint64_t *id)
{
    const struct wly_plain_number *number = &row->numbers[table->id->number];
    const char *text = row->cells[table->id->number];
    if (number->text == text && !number->decimals && *text != '0') {
        *id = number->digits;
        return true;
    }
    return wly_table_read_id(table, text, id);
}

/* How many earlier rows had this id. Sorted ids need no memory for that. */
static uint32_t next_generation(struct wly_table *table, uint64_t id)
{
    /* Another input's count would be out of step after one lost row, so time must tell instead. */
    if (wly_source_options(table->source)->more_path_count) {
        return 0;
    }
    const struct wly_column *column = table->id;
    if (!column->texts && (!column->falls || !column->rises) && column->most < 0x1p53) {
        table->repeats = table->last_id == id ? table->repeats + 1 : 1;
        table->last_id = id;
        return table->repeats - 1;
    }
    uint64_t uses = wly_map_get(&table->generations, id, 0);
    wly_map_put(&table->generations, id, 0, uses + 1);
    return (uint32_t)uses;
}

static void identify_message(struct wly_table *table, const struct wly_row *row,
                             struct whylate_record *record)
{
    if (!table->id) {
        record->id = table->has_metrics ? ++table->last_id : table->rows;
    } else if (read_row_id(table, row, &record->id)) {
        record->generation = next_generation(table, record->id);
        table->repeated_ids += record->generation > 0;
    } else {
        char name[32];
        snprintf(name, sizeof name, "row-%" PRIu64, table->rows);
        record->id = wly_source_named_id(table->source, name);
    }
    record->generation += table->begins_out_of_turn;
}

/* The merge orders the records of one instant by stream. Where the file has them otherwise, a later
 * phase keeps its order. */
static uint32_t phase_of(struct wly_table *table, const struct whylate_record *record)
{
    if (record->time_ns != table->last_time_ns) {
        table->phase = 0;
    } else if (record->stream < table->last_stream && table->phase + 1 < MAX_PHASES) {
        table->phase++;
    }
    table->last_time_ns = record->time_ns;
    table->last_stream = record->stream;
    return table->phase;
}

/* Returns whether the row gave a record for this stage. */
static bool push_stage(struct wly_table *table, struct wly_stage *stage, const struct wly_row *row,
                       struct whylate_event *event, uint64_t event_key,
                       struct whylate_record record)
{
    record.time_ns = stage->time_ns;
    if (record.time_ns == WLY_NEVER) {
        return false;
    }
    if (table->has_picoseconds) {
        record.ticks = wly_table_picoseconds(table, stage, row);
    }
    struct wly_filled filled;
    read_fields(table, stage, row, &filled);
    if (table->own_columns && !wly_table_arrange_exported(table, event->kind, &filled)) {
        return false;
    }
    if (event->kind == WHYLATE_KIND_LOSS) {
        wly_source_lose(table->source, record.stream, filled.values[WHYLATE_LOSS_COUNT],
                        record.time_ns, filled.values[WHYLATE_LOSS_UNTIL_NS]);
        return true;
    }
    if (table->stage_name) {
        event->phase = phase_of(table, &record);
    } else {
        event->name = stage->name;
    }
    record.event = find_event(table, stage, event, event_key * MAX_PHASES + event->phase, &filled);
    record.values = filled.values;
    wly_source_push(table->source, &record);
    return true;
}

static bool has_duration(const struct wly_table *table, const struct wly_row *row)
{
    bool has_any = !table->total && !table->parts.count;
    const struct wly_column *part;
    WLY_FOR_EACH(part, &table->parts)
    {
        has_any |= *row->cells[part->number] != '\0';
    }
    return has_any || (table->total && *row->cells[table->total->number]);
}

static void count_if_backward(struct wly_table *table, const struct wly_row *row)
{
    uint64_t begin_ns = table->stages.items[0].time_ns;
    if (begin_ns != WLY_NEVER && table->stages.items[table->stages.count - 1].time_ns < begin_ns) {
        table->backward_line = table->backward_rows++ ? table->backward_line : row->line;
    }
}

static void push_row(struct wly_table *table, const struct wly_row *row)
{
    struct whylate_record record = {0};
    struct whylate_event event = {0};
    uint64_t event_key = 0;
    if (table->has_metrics && !has_duration(table, row)) {
        return; /* metrics of something else, such as the users that are active */
    }
    if (table->stage_name && !*row->cells[table->stage_name->number]) {
        wly_table_skip(table, row->line, "names no stage");
        return;
    }
    if (table->own_columns) {
        event_key = wly_table_describe_exported(table, row, &event, &record);
        if (table->id) {
            read_row_id(table, row, &record.id);
        }
    } else if (table->stage_name) {
        bool has_id = table->id && read_row_id(table, row, &record.id);
        event.name = row->cells[table->stage_name->number];
        event.kind = has_id ? WHYLATE_KIND_STAGE : WHYLATE_KIND_NOTE;
        event_key = 2 * (uint64_t)number_of_name(table, event.name) + has_id;
        record.stream = find_stream(table, row);
    } else {
        identify_message(table, row, &record);
        record.stream = find_stream(table, row);
    }
    bool is_used = false;
    if (wly_table_read_times(table, row)) {
        for (size_t i = 0; i < table->stages.count; i++) {
            is_used |= push_stage(table, &table->stages.items[i], row, &event, event_key, record);
        }
        count_if_backward(table, row);
    }
    if (!is_used) {
        wly_table_skip(table, row->line, table->own_columns ? "lacks a value" : "holds no time");
    }
}

static void report_end(const struct wly_table *table)
{
    struct wly_source *source = table->source;
    const char *damage = wly_text_damage(wly_csv_text(table->csv));
    if (damage) {
        wly_source_warn(source, "%s", damage);
    }
    if (table->backward_rows) {
        wly_source_warn(
            source,
            "\"%s\" is before \"%s\" in %" PRIu64 " of its rows, first in line %" PRIu64
            "; if two clocks wrote them, give each clock's columns as a file of its own",
            table->stages.items[table->stages.count - 1].name, table->stages.items[0].name,
            table->backward_rows, table->backward_line);
    }
    if (table->has_unread_fields) {
        wly_source_warn(source,
                        "some columns are not kept as fields: a stage holds %d at most, in "
                        "%u combinations in all",
                        WHYLATE_MAX_FIELDS, MAX_VARIANTS);
    }
    wly_table_describe(table);
    wly_source_set(source, "rows", "%" PRIu64, table->rows);
    wly_source_set(source, "lines_skipped", "%" PRIu64, table->skipped_rows);
    if (table->bad_cells) {
        wly_source_set(source, "times_skipped", "%" PRIu64, table->bad_cells);
    }
}

int wly_table_push_block(struct wly_table *table, struct whylate_error *error)
{
    do {
        /* Rows that were appended since the survey could break its promises. */
        struct wly_row row;
        int status = wly_table_row(table, &row, error);
        if (status > 0 && table->rows > table->row_count) {
            wly_source_warn(table->source, "it grew while it was read; the new rows are left out");
            table->rows--;
            status = 0;
        }
        if (status == 0) {
            report_end(table);
        }
        if (status <= 0) {
            return status;
        }
        push_row(table, &row);
    } while (table->rows % WLY_BLOCK_ROWS);

    if (!table->times.count) {
        wly_source_promise(table->source, table->elapsed_ns);
    } else if (table->rows / WLY_BLOCK_ROWS < table->promises.count) {
        wly_source_promise(table->source, table->promises.items[table->rows / WLY_BLOCK_ROWS]);
    }
    wly_source_progress(table->source, table->rows, table->row_count);
    return 1;
}
