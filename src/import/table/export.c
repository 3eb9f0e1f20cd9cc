/* The table of records that `whylate export --format csv` writes, whose own columns say what an
 * ordinary table cannot: kinds of event, id spaces, threads and loss. */
#include <strings.h>

#include "base/units.h"
#include "format/evidence.h"
#include "import/table/table.h"
#include "stream/record_columns.h"

#define THREAD_STATES "running preempted blocked unknown throttled"

static struct wly_column *find_column(const struct wly_table *table, const char *name)
{
    uint32_t number = wly_names_find(&table->names, name);
    return number < table->columns.count ? &table->columns.items[number] : NULL;
}

void wly_table_recognise_export(struct wly_table *table)
{
    for (size_t i = 0; i < WLY_ALWAYS_WRITTEN_COLUMNS; i++) {
        if (!find_column(table, wly_own_columns[i].name)) {
            return;
        }
    }
    table->own_columns = wly_allocate(WLY_OWN_COLUMNS, sizeof(struct wly_column *));
    for (size_t i = 0; i < WLY_OWN_COLUMNS; i++) {
        table->own_columns[i] = find_column(table, wly_own_columns[i].name);
        if (table->own_columns[i] && i != WLY_OWN_CYCLE) {
            table->own_columns[i]->part = WLY_PART_RESERVED;
        }
    }
    table->id = table->own_columns[WLY_OWN_ID];
    table->stage_name = table->own_columns[WLY_OWN_EVENT];
}

static const char *cell_of(const struct wly_row *row, const struct wly_column *column)
{
    return column ? row->cells[column->number] : "";
}

static uint64_t number_of(const struct wly_row *row, const struct wly_column *column)
{
    uint64_t value;
    return wly_parse_u64(cell_of(row, column), &value) ? value : 0;
}

/* A number for the texts in some of the row's own columns. */
static uint64_t key_of(struct wly_table *table, const struct wly_row *row,
                       const enum wly_own_column *which, size_t count)
{
    table->key.count = 0;
    for (size_t i = 0; i < count; i++) {
        const char *text = cell_of(row, table->own_columns[which[i]]);
        size_t length = strlen(text);
        WLY_RESERVE(&table->key, table->key.count + length + 1);
        memcpy(table->key.items + table->key.count, text, length);
        table->key.count += length;
        table->key.items[table->key.count++] = '\n';
    }
    return wly_names_add_bytes(&table->names, table->key.items, table->key.count);
}

static uint32_t find_stream(struct wly_table *table, const struct wly_row *row, bool is_kernel)
{
    static const enum wly_own_column identity[] = {WLY_OWN_ROLE, WLY_OWN_PROCESS, WLY_OWN_PID,
                                                   WLY_OWN_TID,  WLY_OWN_HOST,    WLY_OWN_CLOCK};
    struct wly_column *const *own = table->own_columns;
    struct whylate_stream_info info = {
        .role = cell_of(row, own[WLY_OWN_ROLE]),
        .process = cell_of(row, own[WLY_OWN_PROCESS]),
        .host = cell_of(row, own[WLY_OWN_HOST]),
        .clock_name = cell_of(row, own[WLY_OWN_CLOCK]),
        .pid = (int64_t)number_of(row, own[WLY_OWN_PID]),
        .tid = (int64_t)number_of(row, own[WLY_OWN_TID]),
        .is_kernel = is_kernel,
    };
    info.is_thread = info.tid && !is_kernel && !*info.clock_name;
    return wly_source_stream(table->source, key_of(table, row, identity, WLY_COUNT_OF(identity)),
                             &info);
}

static enum whylate_kind read_kind(const char *name)
{
    for (enum whylate_kind kind = WHYLATE_KIND_STAGE; kind <= WHYLATE_KIND_SWITCH; kind++) {
        if (strcasecmp(name, whylate_kind_name(kind)) == 0) {
            return kind;
        }
    }
    return WHYLATE_KIND_NOTE;
}

/* The index of the name that the `length` bytes at `word` spell, or -1. */
static int find_name(const char *const *names, int count, const char *word, size_t length)
{
    for (int i = 0; i < count; i++) {
        if (strlen(names[i]) == length && strncasecmp(names[i], word, length) == 0) {
            return i;
        }
    }
    return -1;
}

static uint32_t read_flags(const char *words)
{
    uint32_t flags = 0;
    while (*words) {
        size_t length = strcspn(words, " ");
        int bit = find_name(wly_record_flag_names, WLY_RECORD_FLAG_COUNT, words, length);
        flags |= bit < 0 ? 0 : 1U << bit;
        words += length + (words[length] == ' ');
    }
    return flags;
}

/* The writer puts an apostrophe before text that a spreadsheet would run. */
static void unguard(const struct wly_row *row)
{
    for (size_t i = 0; i < row->count; i++) {
        const char *cell = row->cells[i];
        row->cells[i] += cell[0] == '\'' && cell[1] && strchr("=+-@\t\n", cell[1]);
    }
}

uint64_t wly_table_describe_exported(struct wly_table *table, const struct wly_row *row,
                                     struct whylate_event *event, struct whylate_record *record)
{
    static const enum wly_own_column identity[] = {WLY_OWN_EVENT, WLY_OWN_KIND,
                                                   WLY_OWN_SPACE, WLY_OWN_CHILD_SPACE,
                                                   WLY_OWN_PLACE, WLY_OWN_CAUSE};
    struct wly_column *const *own = table->own_columns;
    unguard(row);

    const char *place_name = cell_of(row, own[WLY_OWN_PLACE]);
    int place = find_name(wly_place_names, WLY_PLACE_COUNT, place_name, strlen(place_name));
    *event = (struct whylate_event){
        .name = cell_of(row, table->stage_name),
        .kind = read_kind(cell_of(row, own[WLY_OWN_KIND])),
        .space = cell_of(row, own[WLY_OWN_SPACE]),
        .child_space = cell_of(row, own[WLY_OWN_CHILD_SPACE]),
        .cause = cell_of(row, own[WLY_OWN_CAUSE]),
        .place = place < 0 ? WHYLATE_PLACE_INFERRED : (enum whylate_place)place,
    };
    record->stream = find_stream(table, row, wly_is_collectors(event));
    record->generation = (uint32_t)number_of(row, own[WLY_OWN_GENERATION]);
    record->flags = read_flags(cell_of(row, own[WLY_OWN_FLAGS]));
    return key_of(table, row, identity, WLY_COUNT_OF(identity));
}

/* Moves the field called `name`, or else whichever is there, to `place`. A column whose name the
 * writer had to lengthen, to part two types, counts too. */
static bool put_in_place(struct wly_filled *filled, uint32_t place, const char *name)
{
    uint32_t found = place;
    for (uint32_t i = filled->count; i-- > place;) {
        const char *candidate = filled->columns[i]->name;
        bool is_generation = strcmp(candidate, "child_generation") == 0 && place == 0;
        found = strncmp(candidate, name, strlen(name)) == 0 && !is_generation ? i : found;
    }
    if (found >= filled->count) {
        return false;
    }
    const struct wly_column *column = filled->columns[found];
    uint64_t value = filled->values[found];
    filled->columns[found] = filled->columns[place];
    filled->values[found] = filled->values[place];
    filled->columns[place] = column;
    filled->values[place] = value;
    return true;
}

/* Makes field `place` a number, though its column holds text. */
static void retype(struct wly_filled *filled, uint32_t place, uint64_t value)
{
    filled->types[place] = WHYLATE_TYPE_U64;
    filled->values[place] = value;
}

static bool arrange_switch(struct wly_filled *filled)
{
    static const struct wly_column other = {
        .name = "other", .type = WHYLATE_TYPE_TEXT, .hints.unit_power = WLY_NO_UNIT};
    if (filled->count == WHYLATE_SWITCH_OTHER) {
        filled->columns[filled->count] = &other;
        filled->values[filled->count++] = (uintptr_t) "";
    }
    return put_in_place(filled, WHYLATE_SWITCH_STATE, "state") &&
           put_in_place(filled, WHYLATE_SWITCH_CPU, "cpu") &&
           put_in_place(filled, WHYLATE_SWITCH_FAULTS, "faults") &&
           put_in_place(filled, WHYLATE_SWITCH_OTHER, "other") &&
           filled->columns[WHYLATE_SWITCH_OTHER]->type == WHYLATE_TYPE_TEXT;
}

bool wly_table_arrange_exported(struct wly_table *table, enum whylate_kind kind,
                                struct wly_filled *filled)
{
    bool is_whole = true;
    if (kind == WHYLATE_KIND_LINK) {
        is_whole = put_in_place(filled, 0, "child");
        put_in_place(filled, 1, "child_generation");
    } else if (kind == WHYLATE_KIND_RANGE_HELD || kind == WHYLATE_KIND_RANGE_CARRIED) {
        is_whole = put_in_place(filled, 0, "channel") && put_in_place(filled, 1, "lo") &&
                   put_in_place(filled, 2, "hi");
    } else if (kind == WHYLATE_KIND_LOSS) {
        is_whole = put_in_place(filled, WHYLATE_LOSS_COUNT, "count") &&
                   put_in_place(filled, WHYLATE_LOSS_UNTIL_NS, "until_ns");
    } else if (kind == WHYLATE_KIND_SWITCH) {
        is_whole = arrange_switch(filled);
    }
    for (uint32_t i = 0; i < filled->count; i++) {
        filled->types[i] = filled->columns[i]->type;
    }
    if (!is_whole || !filled->count || filled->types[0] != WHYLATE_TYPE_TEXT) {
        return is_whole;
    }
    const char *text = (const char *)(uintptr_t)filled->values[0];
    if (kind == WHYLATE_KIND_SWITCH) {
        int state = wly_word_index(text, THREAD_STATES);
        retype(filled, 0, state < 0 ? WHYLATE_STATE_UNKNOWN : (uint64_t)state);
    } else if (kind == WHYLATE_KIND_LINK) {
        uint64_t child = 0;
        is_whole = wly_table_read_id(table, text, &child);
        retype(filled, 0, child);
    }
    return is_whole;
}
