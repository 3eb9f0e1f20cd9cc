/* What a row is, which column names its message, and which its stage.
 *
 * A row is a message if it has several times or a duration. It is an event if it has one time and
 * nothing else, or if a stage's name stands beside ids that repeat.
 */
#include "base/error.h"
#include "import/table/measure.h"

#define STAGES_COMPARED 200U
#define FEW_ROWS 4U /* so few have no turns */

/* Returns 1 if the flag was given, even as "none"; otherwise 0, or -1. */
static int take_flag(struct wly_table *table, const char *flag, struct wly_column **column,
                     struct whylate_error *error)
{
    const char *name = wly_source_setting(table->source, flag);
    if (!name || strcmp(name, "none") == 0) {
        return name != NULL;
    }
    *column = wly_table_column(table, flag, name, error);
    return *column ? 1 : -1;
}

static bool has_flag(const struct wly_table *table, const char *flag)
{
    return wly_source_setting(table->source, flag) != NULL;
}

/* It has no part yet, and most rows fill it. */
static bool is_available(const struct wly_table *table, const struct wly_column *column)
{
    return column->part == WLY_PART_FIELD && column != table->id && column != table->stage_name &&
           wly_column_filled(column) * 2 > table->row_count;
}

static bool varies(const struct wly_column *column)
{
    return column->least < column->most || column->distinct.texts.count + (column->numbers > 0) > 1;
}

static bool could_be_id(const struct wly_table *table, const struct wly_column *column)
{
    bool is_measured = wly_column_means(column, WLY_MEANS_QUANTITY) ||
                       wly_column_may_be_duration(column) || column == table->other_clock ||
                       (column->clues & WLY_CLUE_OWN_UNIT) ||
                       (!column->texts && (column->clues & WLY_CLUE_FRACTION) &&
                        !wly_name_has_word(column->name, WLY_ID_WORDS));
    return is_available(table, column) && !column->dates && !is_measured &&
           !wly_column_means(column, WLY_MEANS_WRITER);
}

/* The most varied of the columns with that meaning. An "id" that never changes names something
 * else, such as the device. */
static struct wly_column *find_named_id(struct wly_table *table, enum wly_meaning meaning)
{
    struct wly_column *id = NULL;
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (wly_column_means(column, meaning) && could_be_id(table, column) &&
            (varies(column) || table->row_count == 1) &&
            (!id || wly_column_variety(column, NULL) > wly_column_variety(id, NULL))) {
            id = column;
        }
    }
    return id;
}

/* Where a row is a message: a key, or the first column, that tells the rows apart. */
static struct wly_column *find_row_id(struct wly_table *table)
{
    struct wly_column *key = find_named_id(table, WLY_MEANS_KEY);
    if (key && wly_column_variety(key, NULL) > 0.9) {
        return key;
    }
    struct wly_column *first = table->columns.items;
    return could_be_id(table, first) && wly_column_variety(first, NULL) == 1 ? first : NULL;
}

/* Labels repeat: "request" may hold "GET /cart", and "msg" may hold "done". */
static bool is_label(const struct wly_column *column)
{
    return column->texts && !wly_name_has_word(column->name, WLY_ID_WORDS) &&
           wly_column_variety(column, NULL) < 0.3;
}

/* Where a row is an event: a key, or else the only column that is left, or that varies. */
static struct wly_column *find_event_id(struct wly_table *table)
{
    struct wly_column *key = find_named_id(table, WLY_MEANS_KEY);
    struct wly_column *id = NULL;
    size_t count = 0;
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        bool is_named = wly_column_means(column, WLY_MEANS_MESSAGE);
        if (could_be_id(table, column) && !wly_column_counts_rows(column) &&
            (varies(column) || is_named || table->columns.count == 3)) {
            id = column;
            count++;
        }
    }
    return key ? key : count == 1 ? id : NULL;
}

/* The first column with that meaning, and text before numbers. */
static struct wly_column *find_named_stage(struct wly_table *table, enum wly_meaning meaning)
{
    struct wly_column *found = NULL;
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        bool is_plain = meaning == WLY_MEANS_STAGE && column->texts && table->times.count == 1;
        if (wly_column_means(column, meaning) && is_available(table, column) &&
            (varies(column) || is_plain) && (column->texts || meaning == WLY_MEANS_STAGE) &&
            (!found || (column->texts && !found->texts))) {
            found = column;
        }
    }
    return found;
}

/* The label with the fewest values. */
static struct wly_column *find_unnamed_stage(struct wly_table *table)
{
    struct wly_column *fewest = NULL;
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        size_t names = column->distinct.texts.count;
        if (is_available(table, column) && varies(column) && column->texts > column->numbers &&
            names <= WLY_MAX_DISTINCT && !wly_column_means(column, WLY_MEANS_WRITER) &&
            (!fewest || names < fewest->distinct.texts.count)) {
            fewest = column;
        }
    }
    return fewest;
}

static bool has_duration(const struct wly_table *table)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        if (wly_column_may_be_duration(&table->columns.items[i])) {
            return true;
        }
    }
    return table->parts.count > 0;
}

static bool is_span(const struct wly_table *table)
{
    return table->times.count && table->times.items[0]->hints.is_start &&
           (table->times.count == 1 || table->times.items[1]->hints.is_end);
}

/* NULL if a row is a message. */
static struct wly_column *find_stage_column(struct wly_table *table)
{
    struct wly_column *stage = find_named_stage(table, WLY_MEANS_STAGE);
    bool is_event =
        table->times.count == 1 && !has_duration(table) && !wly_table_unnamed_duration(table);
    if (!stage && (is_event || is_span(table))) {
        stage = find_named_stage(table, WLY_MEANS_NAME);
    }
    if (is_event) {
        return stage ? stage : find_unnamed_stage(table);
    }
    const struct wly_column *id = table->id;
    if (!id && stage && wly_column_means(stage, WLY_MEANS_STAGE) &&
        (is_span(table) || wly_name_has_word(stage->name, "stage event"))) {
        /* A user makes many requests of one kind, but a message passes each stage once. */
        id = find_named_id(table, WLY_MEANS_KEY);
        id = id && wly_column_variety(id, stage) > 0.95 ? id : NULL;
    }
    bool ids_repeat = id ? wly_column_variety(id, NULL) < 0.7 : has_flag(table, "rules");
    return table->times.count && ids_repeat ? stage : NULL;
}

static int settle_events(struct wly_table *table, bool id_given, bool stage_given,
                         struct whylate_error *error)
{
    bool is_named = id_given || table->id;
    table->id = is_named ? table->id : find_event_id(table);
    if (!table->id && !id_given && !has_flag(table, "rules")) {
        return wly_table_fail(table,
                              "a row is an event, but it is unclear which column names its message",
                              "give --id-column NAME, or --duration-column NAME if a row is a "
                              "request",
                              error);
    }
    if (table->id && !is_named && !stage_given && !has_flag(table, "rules") &&
        !wly_column_means(table->stage_name, WLY_MEANS_STAGE) &&
        (wly_column_variety(table->id, table->stage_name) < 0.8 ||
         wly_column_scatters(table->id))) {
        return wly_table_fail(table,
                              "it has one time, but no column is plainly a stage or a duration",
                              "give --stage-column NAME and --id-column NAME if a row is an event, "
                              "or --duration-column NAME if it is a request",
                              error);
    }
    /* An event has one time, and a span two. Others are fields. */
    size_t kept = table->times.count > 1 && is_span(table) ? 2 : 1;
    for (; !has_flag(table, "time-columns") && table->times.count > kept; table->times.count--) {
        table->times.items[table->times.count - 1]->part = WLY_PART_FIELD;
    }
    for (size_t i = table->columns.count; i-- > 0 && !table->own_columns;) {
        struct wly_column *column = &table->columns.items[i];
        bool is_coarse = wly_name_has_word(column->name, "process host");
        if (wly_column_means(column, WLY_MEANS_WRITER) && column->part == WLY_PART_FIELD &&
            column != table->id && column != table->stage_name && wly_column_filled(column) &&
            column->distinct.texts.count <= WLY_MAX_DISTINCT && !(is_coarse && table->stream)) {
            table->stream = column;
        }
    }
    return 0;
}

static int settle_durations(struct wly_table *table, bool is_given, struct whylate_error *error)
{
    /* Among several inputs, a table may well hold just one stage. And beside events, a duration may
     * as well have ended at their time, or be anything else. */
    bool is_alone = !wly_source_options(table->source)->more_path_count;
    bool is_open = table->stage_name ? is_span(table) : is_alone || !table->times.count;
    if (!is_given && is_alone && table->times.count > 1 && !table->stage_name &&
        !table->own_columns && !has_flag(table, "time-columns")) {
        wly_table_weigh_times(table);
    }
    if (table->parts.count) {
        for (; table->times.count > 1; table->times.count--) {
            table->times.items[table->times.count - 1]->part = WLY_PART_FIELD;
        }
    }
    if (table->parts.count ||
        (!is_given && table->times.count < 2 && is_open && !table->own_columns)) {
        wly_table_find_durations(table);
    }
    if (table->total || table->parts.count) {
        return 0;
    }
    if (!table->times.count) {
        return wly_table_fail(table, "no column looks like a time or a duration",
                              "name them with --time-columns A,B or --duration-column NAME", error);
    }
    if (table->stage_name || table->times.count > 1 || !is_alone) {
        return 0;
    }
    char *problem = wly_format_text("only \"%.80s\" looks like a time, and no column like a "
                                    "duration or the name of a stage",
                                    table->times.items[0]->name);
    wly_table_fail(table, problem,
                   "give --time-columns A,B or --duration-column NAME if a row is a message, or "
                   "--stage-column NAME if a row is an event",
                   error);
    free(problem);
    return -1;
}

/* Where ids count up at a later stage but not at the first, that stage looks like the next use of
 * each id. A generation then holds the row together; as it costs memory, other tables have none. */
static bool begins_out_of_turn(const struct wly_table *table)
{
    if (table->stage_name || table->times.count < 2 || table->row_count <= FEW_ROWS ||
        table->own_columns || has_flag(table, "rules") ||
        wly_source_options(table->source)->more_path_count) {
        return false;
    }
    const struct wly_column *first = table->times.items[0];
    const struct wly_column *id = table->id;
    bool are_ids_shuffled = id && !id->texts && id->falls * 4 > id->rises &&
                            id->most - id->least < 2.0 * (double)table->row_count;
    return are_ids_shuffled || (first->falls * 4 > first->rises && !wly_column_drifts(first));
}

/* A date may be when a user signed up, and no stage of the request. */
static void doubt_stray_time(const struct wly_table *table)
{
    const struct wly_column *first = table->times.items[0];
    const struct wly_column *next = table->times.items[1];
    struct wly_comparison seen =
        wly_compare(first, wly_column_unit_ns(first) / wly_column_unit_ns(next), next);
    if (!wly_column_advances(first) && seen.other_spread > 0 &&
        seen.spread > 100 * seen.other_spread) {
        wly_table_doubt(table, "unknown_total",
                        "\"%s\" is taken as the first stage, though it keeps no pace with \"%s\"; "
                        "name the stages with --time-columns",
                        first->name, next->name);
    }
}

static void warn_of_twin_stages(const struct wly_table *table)
{
    char *const *names = table->stage_name->distinct.texts.items;
    size_t count = WLY_MIN(table->stage_name->distinct.texts.count, STAGES_COMPARED);
    for (size_t i = 1; i < count; i++) {
        for (size_t j = 0; j < i; j++) {
            if (wly_names_alike(names[i], names[j])) {
                wly_source_warn(
                    table->source,
                    "\"%s\" and \"%s\" are read as two stages; if they are one, spell them alike",
                    names[j], names[i]);
                return;
            }
        }
    }
}

static void warn_of_oddities(const struct wly_table *table)
{
    if (table->stage_name && !table->own_columns) {
        warn_of_twin_stages(table);
    }
    if (table->id && !table->id->texts && (table->id->clues & WLY_CLUE_ROUNDED) &&
        table->id->most > 1e11) {
        wly_source_warn(table->source,
                        "ids under \"%s\" are rounded to a few digits, as "
                        "spreadsheets do, so messages may be mixed up",
                        table->id->name);
    }
    const struct wly_column *first = table->columns.items;
    if (!table->stage_name && first->texts == table->row_count &&
        table->times.count > table->row_count && table->row_count > 1 &&
        (!table->header_line || wly_column_means(first, WLY_MEANS_STAGE))) {
        wly_source_warn(table->source, "it has more time columns than rows; a row is read as a "
                                       "message, so if a row is a stage, save it transposed");
    }
}

int wly_table_infer_layout(struct wly_table *table, struct whylate_error *error)
{
    if (!table->row_count) {
        return wly_table_fail(table, "it has no whole row below its header",
                              "check that its writer finished", error);
    }
    wly_table_recognise_export(table);
    int id_given = take_flag(table, "id-column", &table->id, error);
    int stage_given =
        id_given < 0 ? -1 : take_flag(table, "stage-column", &table->stage_name, error);
    int duration_given =
        stage_given < 0 ? -1
                        : wly_table_take_list(table, "duration-column", WLY_PART_DURATION, error);
    if (duration_given < 0 || wly_table_find_times(table, error) < 0) {
        return -1;
    }
    if (!id_given && !table->id) {
        table->id = find_named_id(table, WLY_MEANS_MESSAGE);
    }
    if (!stage_given && !table->stage_name) {
        table->stage_name = find_stage_column(table);
    }
    if ((table->stage_name && settle_events(table, id_given, stage_given, error) < 0) ||
        settle_durations(table, duration_given, error) < 0) {
        return -1;
    }
    if (!id_given && !table->stage_name && (!table->id || is_label(table->id))) {
        table->id = find_row_id(table);
    }
    if (wly_table_settle_times(table, error) < 0) {
        return -1;
    }
    table->begins_out_of_turn = begins_out_of_turn(table);
    if (table->begins_out_of_turn && !has_flag(table, "time-columns")) {
        doubt_stray_time(table);
    }
    wly_table_make_stages(table);
    wly_table_describe(table);
    warn_of_oddities(table);
    return 0;
}
