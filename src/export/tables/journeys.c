/* The tables of journeys and of hops. */
#include "export/tables/journeys.h"

#include "analysis/explainer.h"
#include "base/error.h"

enum shared_column {
    JOURNEY,
    ID,
    STATUS,
    FLAGS,
    START,
    SHARED_COLUMNS
};

enum journey_column {
    TOTAL = SHARED_COLUMNS,
    FIRST_STAGE,
    LAST_STAGE,
    DROP_REASON,
    HOP_COUNT,
    RECORD_COUNT
};

enum hop_column {
    TIME = SHARED_COLUMNS,
    HOP,
    FROM_STAGE,
    TO_STAGE,
    ROLE,
    FIRST_CAUSE
};

static const struct whylate_column shared_columns[] = {
    [JOURNEY] = {"journey", WHYLATE_COLUMN_U64}, [ID] = {"id", 0 /* that of ids */},
    [STATUS] = {"status", WHYLATE_COLUMN_TEXT},  [FLAGS] = {"flags", WHYLATE_COLUMN_TEXT},
    [START] = {"start_ns", WHYLATE_COLUMN_U64},  {0},
};

static const struct whylate_column journey_columns[] = {
    {"total_ns", WHYLATE_COLUMN_U64},
    {"first_stage", WHYLATE_COLUMN_TEXT},
    {"last_stage", WHYLATE_COLUMN_TEXT},
    {"drop_reason", WHYLATE_COLUMN_TEXT},
    {"hops", WHYLATE_COLUMN_U64},
    {"records", WHYLATE_COLUMN_U64},
    {0},
};

/* The causes are in the order of enum whylate_cause. Those that a model declares follow. */
static const struct whylate_column hop_columns[] = {
    {"ns", WHYLATE_COLUMN_U64},           {"hop", WHYLATE_COLUMN_U64},
    {"from_stage", WHYLATE_COLUMN_TEXT},  {"to_stage", WHYLATE_COLUMN_TEXT},
    {"role", WHYLATE_COLUMN_TEXT},        {"running_ns", WHYLATE_COLUMN_U64},
    {"preempted_ns", WHYLATE_COLUMN_U64}, {"blocked_ns", WHYLATE_COLUMN_U64},
    {"unknown_ns", WHYLATE_COLUMN_U64},   {"queued_ns", WHYLATE_COLUMN_U64},
    {"retry_ns", WHYLATE_COLUMN_U64},     {0},
};

struct wly_journeys_table {
    struct wly_rows *rows;
    const struct whylate_reader *reader;
    bool of_hops;
    uint64_t journey_count;
    size_t ps_column; /* 0 unless the input has picoseconds */
    struct wly_column_names names;
    WLY_ARRAY(long) cause_columns; /* for declared causes; 0 until met */
};

struct wly_journeys_table *wly_journeys_table_new(struct wly_rows *rows,
                                                  const struct whylate_reader *reader, bool of_hops)
{
    struct wly_journeys_table *table = wly_allocate(1, sizeof *table);
    table->rows = table->names.rows = rows;
    table->reader = reader;
    table->of_hops = of_hops;
    return table;
}

static void add_columns(struct wly_journeys_table *table, const struct whylate_column *columns)
{
    for (; columns->name; columns++) {
        size_t index =
            wly_rows_add_column(table->rows, columns->name,
                                columns->type ? columns->type : wly_id_column_type(table->reader));
        table->rows->columns.items[index].is_sparse = table->of_hops && index >= FIRST_CAUSE;
        wly_column_names_reserve(&table->names, columns->name);
    }
}

static void add_first_columns(struct wly_journeys_table *table,
                              const struct whylate_explainer *explainer)
{
    if (table->rows->columns.count) {
        return;
    }
    add_columns(table, shared_columns);
    add_columns(table, table->of_hops ? hop_columns : journey_columns);
    if (explainer && explainer->engine.plan.has_ps) {
        const char *name = table->of_hops ? "ps" : "total_ps";
        table->ps_column = wly_rows_add_column(table->rows, name, WHYLATE_COLUMN_U64);
        wly_column_names_reserve(&table->names, name);
    }
}

static void put_time(struct wly_journeys_table *table, size_t column, uint64_t ns, uint64_t ps)
{
    wly_rows_put(table->rows, column, ns);
    if (table->ps_column) {
        wly_rows_put(table->rows, table->ps_column, ps);
    }
}

static void put_shared(struct wly_journeys_table *table, const struct whylate_journey *journey,
                       uint64_t start_ns)
{
    struct wly_rows *rows = table->rows;
    wly_rows_put(rows, JOURNEY, table->journey_count);
    wly_column_names_put_id(&table->names, ID, table->reader, journey->id);
    wly_rows_put_name(rows, STATUS, whylate_status_name(journey->status));
    if (journey->flags && !wly_rows_put_known(rows, FLAGS, journey->flags, 0)) {
        struct wly_flag_words words =
            wly_flag_words(journey->flags, WHYLATE_JOURNEY_FLAG_COUNT, whylate_journey_flag_name);
        uint64_t word = wly_rows_put_text(rows, FLAGS, words.text, strlen(words.text));
        wly_rows_remember(rows, FLAGS, journey->flags, 0, word);
    }
    wly_rows_put(rows, START, start_ns);
}

static int add_journey(struct wly_journeys_table *table, const struct whylate_journey *journey,
                       struct whylate_error *error)
{
    struct wly_rows *rows = table->rows;
    put_shared(table, journey, journey->start_ns);
    put_time(table, TOTAL, journey->total_ns, journey->total_ps);
    wly_rows_put_name(rows, FIRST_STAGE, journey->first_stage);
    wly_rows_put_name(rows, LAST_STAGE, journey->last_stage);
    wly_rows_put_name(rows, DROP_REASON, journey->drop_reason);
    wly_rows_put(rows, HOP_COUNT, journey->hop_count);
    wly_rows_put(rows, RECORD_COUNT, journey->record_count);
    return wly_rows_end_row(rows, error);
}

static long column_of_cause(struct wly_journeys_table *table,
                            const struct whylate_explainer *explainer, uint32_t cause)
{
    if (cause < WHYLATE_CAUSE_DECLARED) {
        return FIRST_CAUSE + cause;
    }
    long *column = WLY_AT(&table->cause_columns, cause);
    if (!*column) {
        char *name = wly_format_text("%s_ns", whylate_cause_name(explainer, cause));
        *column = wly_column_names_find(&table->names, name, WHYLATE_COLUMN_U64, 0);
        free(name);
    }
    return *column;
}

static int put_causes(struct wly_journeys_table *table, const struct whylate_explainer *explainer,
                      const struct whylate_hop *hop, struct whylate_error *error)
{
    struct wly_rows *rows = table->rows;
    for (uint32_t i = 0; i < hop->cause_count; i++) {
        long index = column_of_cause(table, explainer, hop->causes[i].cause);
        if (index < 0) {
            return wly_fail(error, "%s: its causes need over %d columns; add --no-causes",
                            whylate_reader_path(table->reader), WHYLATE_MAX_COLUMNS);
        }
        struct wly_column *column = &rows->columns.items[index];
        if (wly_column_has(column, rows->count)) {
            column->words.items[column->words.count - 1] += hop->causes[i].ns;
        } else {
            wly_rows_put(rows, (size_t)index, hop->causes[i].ns);
        }
    }
    return 0;
}

/* Only kept journeys know this. In a table of all, a column of nulls would say "behind nobody". */
static void put_behind(struct wly_journeys_table *table, uint64_t id)
{
    long index =
        wly_column_names_find(&table->names, "behind", table->rows->columns.items[ID].type, 0);
    if (index >= 0) {
        wly_column_names_put_id(&table->names, (size_t)index, table->reader, id);
    }
}

static int add_hops(struct wly_journeys_table *table, const struct whylate_explainer *explainer,
                    const struct whylate_journey *journey, struct whylate_error *error)
{
    struct wly_rows *rows = table->rows;
    uint64_t start_ns = journey->start_ns;
    for (size_t i = 0; i < journey->hop_count; i++) {
        const struct whylate_hop *hop = &journey->hops[i];
        put_shared(table, journey, start_ns);
        start_ns += hop->ns;
        put_time(table, TIME, hop->ns, hop->ps);
        wly_rows_put(rows, HOP, i);
        wly_rows_put_name(rows, FROM_STAGE, hop->from);
        wly_rows_put_name(rows, TO_STAGE, hop->to);
        wly_rows_put_name(rows, ROLE,
                          whylate_reader_stream(table->reader, hop->to_record->stream)->role);
        if (hop->evidence && hop->evidence->has_backlog) {
            put_behind(table, hop->evidence->backlog.id);
        }
        if (put_causes(table, explainer, hop, error) < 0 || wly_rows_end_row(rows, error) < 0) {
            return -1;
        }
    }
    return 0;
}

int wly_journeys_table_add(struct wly_journeys_table *table,
                           const struct whylate_explainer *explainer,
                           const struct whylate_journey *journey, struct whylate_error *error)
{
    add_first_columns(table, explainer);
    int result = table->of_hops ? add_hops(table, explainer, journey, error)
                                : add_journey(table, journey, error);
    table->journey_count++;
    return result;
}

void wly_journeys_table_end(struct wly_journeys_table *table,
                            const struct whylate_explainer *explainer)
{
    add_first_columns(table, explainer);
}

void wly_journeys_table_free(struct wly_journeys_table *table)
{
    if (table) {
        wly_column_names_free(&table->names);
        free(table->cause_columns.items);
        free(table);
    }
}
