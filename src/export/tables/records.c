/* The table of records. */
#include "export/tables/records.h"

#include "base/error.h"
#include "format/evidence.h"
#include "stream/record_columns.h"

/* Where an event's fields go. */
struct layout {
    const struct whylate_event *event; /* NULL until its first record */
    bool is_left_out;
    uint16_t columns[WHYLATE_MAX_FIELDS];
};

struct wly_records_table {
    struct wly_rows *rows;
    const struct whylate_reader *reader;
    bool all_records, left_derived_out;
    bool is_surveying; /* rows only add their columns */
    struct wly_column_names names;
    size_t optional[WLY_OWN_COLUMNS]; /* the index of each optional column, or 0 */
    WLY_ARRAY(struct layout) layouts;
};

struct wly_records_table *
wly_records_table_new(struct wly_rows *rows, const struct whylate_reader *reader, bool all_records)
{
    struct wly_records_table *table = wly_allocate(1, sizeof *table);
    table->rows = table->names.rows = rows;
    table->reader = reader;
    table->all_records = all_records;
    for (size_t i = 0; i < WLY_OWN_COLUMNS; i++) {
        wly_column_names_reserve(&table->names, wly_own_columns[i].name);
    }
    return table;
}

static void add_first_columns(struct wly_records_table *table)
{
    for (size_t i = table->rows->columns.count; i < WLY_ALWAYS_WRITTEN_COLUMNS; i++) {
        wly_rows_add_column(table->rows, wly_own_columns[i].name,
                            i == WLY_OWN_ID ? wly_id_column_type(table->reader)
                                            : wly_own_columns[i].type);
    }
}

static enum whylate_column_type type_of_field(const struct wly_records_table *table,
                                              const struct whylate_event *event, uint32_t field)
{
    if (wly_field_is_id(event, field)) {
        return table->rows->columns.items[WLY_OWN_ID].type;
    }
    switch (event->fields[field].type) {
    case WHYLATE_TYPE_U64:
        return WHYLATE_COLUMN_U64;
    case WHYLATE_TYPE_I64:
        return WHYLATE_COLUMN_I64;
    case WHYLATE_TYPE_F64:
        return WHYLATE_COLUMN_F64;
    default:
        return WHYLATE_COLUMN_TEXT;
    }
}

static int lay_out(struct wly_records_table *table, struct layout *layout, uint32_t number,
                   struct whylate_error *error)
{
    const struct whylate_event *event = layout->event = whylate_reader_event(table->reader, number);
    layout->is_left_out =
        !table->all_records && (event->kind == WHYLATE_KIND_LOSS || wly_is_collectors(event));
    if (layout->is_left_out) {
        return 0;
    }
    add_first_columns(table);
    for (uint32_t i = 0; i < event->field_count; i++) {
        uint32_t repeat = 0;
        for (uint32_t earlier = 0; earlier < i; earlier++) {
            repeat += strcmp(event->fields[earlier].name, event->fields[i].name) == 0;
        }
        long column = wly_column_names_find(&table->names, event->fields[i].name,
                                            type_of_field(table, event, i), repeat);
        if (column < 0) {
            return wly_fail(error, "%s: its fields need over %d columns; choose some --events",
                            whylate_reader_path(table->reader), WHYLATE_MAX_COLUMNS);
        }
        layout->columns[i] = (uint16_t)column;
    }
    return 0;
}

/* The index of an optional column, or 0 if nothing is to be put. */
static inline size_t use(struct wly_records_table *table, enum wly_own_column which)
{
    if (!table->optional[which]) {
        const struct whylate_column *column = &wly_own_columns[which];
        table->optional[which] = wly_rows_add_column(table->rows, column->name, column->type);
        table->rows->columns.items[table->optional[which]].is_sparse = true;
    }
    return table->is_surveying ? 0 : table->optional[which];
}

static inline void put_optional_name(struct wly_records_table *table, enum wly_own_column which,
                                     const char *name)
{
    if (*name && use(table, which)) {
        wly_rows_put_name(table->rows, table->optional[which], name);
    }
}

static void put_optional(struct wly_records_table *table, const struct whylate_record *record,
                         const struct whylate_event *event,
                         const struct whylate_stream_info *stream)
{
    struct wly_rows *rows = table->rows;
    put_optional_name(table, WLY_OWN_HOST, stream->host);
    put_optional_name(table, WLY_OWN_CLOCK, stream->clock ? stream->clock->name : "");
    if (stream->clock && use(table, WLY_OWN_CYCLE)) {
        wly_rows_put(rows, table->optional[WLY_OWN_CYCLE], record->ticks);
    }
    put_optional_name(table, WLY_OWN_SPACE, event->space);
    put_optional_name(table, WLY_OWN_CHILD_SPACE, event->child_space);
    put_optional_name(table, WLY_OWN_PLACE, wly_place_names[event->place]);
    put_optional_name(table, WLY_OWN_CAUSE, event->cause);
    if (record->generation && use(table, WLY_OWN_GENERATION)) {
        wly_rows_put(rows, table->optional[WLY_OWN_GENERATION], record->generation);
    }
    size_t flags = record->flags ? use(table, WLY_OWN_FLAGS) : 0;
    if (flags && !wly_rows_put_known(rows, flags, record->flags, 0)) {
        struct wly_flag_words words = wly_record_flag_words(record->flags);
        uint64_t word = wly_rows_put_text(rows, flags, words.text, strlen(words.text));
        wly_rows_remember(rows, flags, record->flags, 0, word);
    }
}

/* The value's label, or else its digits. */
static void put_enum(struct wly_rows *rows, size_t column, const struct whylate_field *field,
                     uint64_t value)
{
    if (wly_rows_put_known(rows, column, (uintptr_t)field, value)) {
        return;
    }
    size_t length = 0;
    char digits[WLY_NUMBER_BYTES];
    const char *label = whylate_field_label(field, (int64_t)value, &length);
    if (!label) {
        length = (size_t)(wly_put_i64(digits, (int64_t)value) - digits);
        digits[length] = '\0';
    }
    uint64_t word = wly_rows_put_text(rows, column, label ? label : digits, length);
    wly_rows_remember(rows, column, (uintptr_t)field, value, word);
}

static void put_fields(struct wly_records_table *table, const struct whylate_record *record,
                       const struct layout *layout)
{
    struct wly_rows *rows = table->rows;
    for (uint32_t i = 0; i < layout->event->field_count; i++) {
        const struct whylate_field *field = &layout->event->fields[i];
        size_t column = layout->columns[i];
        if (wly_field_is_id(layout->event, i)) {
            wly_column_names_put_id(&table->names, column, table->reader, record->values[i]);
        } else if (field->type == WHYLATE_TYPE_TEXT) {
            wly_rows_put_text(rows, column, whylate_record_text(record, (int)i),
                              (uint32_t)record->values[i]);
        } else if (field->type == WHYLATE_TYPE_ENUM) {
            put_enum(rows, column, field, record->values[i]);
        } else {
            wly_rows_put(rows, column, record->values[i]);
        }
    }
}

int wly_records_table_add(struct wly_records_table *table, const struct whylate_record *record,
                          struct whylate_error *error)
{
    if ((record->flags & WHYLATE_RECORD_DERIVED) && !table->all_records) {
        table->left_derived_out = true;
        return 0;
    }
    struct layout *layout = WLY_AT(&table->layouts, record->event);
    if (!layout->event && lay_out(table, layout, record->event, error) < 0) {
        return -1;
    }
    if (layout->is_left_out) {
        return 0;
    }
    const struct whylate_event *event = layout->event;
    const struct whylate_stream_info *stream = whylate_reader_stream(table->reader, record->stream);
    put_optional(table, record, event, stream);
    if (table->is_surveying) {
        return 0;
    }
    struct wly_rows *rows = table->rows;
    wly_rows_put(rows, WLY_OWN_TIME, record->time_ns);
    wly_rows_put_name(rows, WLY_OWN_EVENT, event->name);
    if (event->kind != WHYLATE_KIND_LOSS) {
        wly_column_names_put_id(&table->names, WLY_OWN_ID, table->reader, record->id);
    }
    wly_rows_put_name(rows, WLY_OWN_KIND, whylate_kind_name(event->kind));
    wly_rows_put_name(rows, WLY_OWN_ROLE, stream->role);
    wly_rows_put_name(rows, WLY_OWN_PROCESS, stream->process);
    if (stream->pid) {
        wly_rows_put(rows, WLY_OWN_PID, (uint64_t)stream->pid);
    }
    if (stream->tid) {
        wly_rows_put(rows, WLY_OWN_TID, (uint64_t)stream->tid);
    }
    wly_rows_put(rows, WLY_OWN_ORDINAL, record->ordinal);
    put_fields(table, record, layout);
    return wly_rows_end_row(rows, error);
}

int wly_records_table_survey(struct wly_records_table *table, struct whylate_reader *reader,
                             struct whylate_error *error)
{
    table->is_surveying = true;
    struct whylate_batch batch;
    int result;
    while ((result = whylate_reader_next(reader, &batch, error)) > 0) {
        for (size_t i = 0; i < batch.count; i++) {
            if (wly_records_table_add(table, &batch.records[i], error) < 0) {
                return -1;
            }
        }
    }
    table->is_surveying = false;
    return result < 0 ? -1 : whylate_reader_rewind(reader, error);
}

bool wly_records_table_lacks_derived(const struct wly_records_table *table)
{
    return table->left_derived_out;
}

void wly_records_table_end(struct wly_records_table *table)
{
    add_first_columns(table);
}

void wly_records_table_free(struct wly_records_table *table)
{
    if (table) {
        wly_column_names_free(&table->names);
        free(table->layouts.items);
        free(table);
    }
}
