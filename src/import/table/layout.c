/* What a row is, which column names its message, and which its stage.
 *
 * A row is a message if it has several times or a duration. It is an event if it has one time and
 * nothing else, or if a stage's name stands beside ids that repeat.
 */
#include <math.h>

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

static bool could_be_id(const struct wly_table *table, const struct wly_column *column)
{
    bool is_measured = wly_column_means(column, WLY_MEANS_AMOUNT) ||
                       wly_column_may_be_duration(column) || column == table->other_clock ||
                       (column->clues & WLY_CLUE_OWN_UNIT) ||
                       (!column->texts && (column->clues & WLY_CLUE_FRACTION) &&
                        !wly_column_means(column, WLY_MEANS_ID));
    return is_available(table, column) && !column->dates && !is_measured &&
           !wly_column_means(column, WLY_MEANS_THREAD);
}

/* The most varied of the columns that are named like an id. One that never changes names something
 * else, such as the device. */
static struct wly_column *find_named_id(struct wly_table *table, bool is_plain)
{
    struct wly_column *id = NULL;
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (wly_column_means(column, WLY_MEANS_ID) && column->hints.is_plain == is_plain &&
            could_be_id(table, column) && (wly_column_varies(column) || table->row_count == 1) &&
            (!id || wly_column_variety(column, NULL) > wly_column_variety(id, NULL))) {
            id = column;
        }
    }
    return id;
}

/* Where a row is a message: a key, or the first column, that tells the rows apart. */
static struct wly_column *find_row_id(struct wly_table *table)
{
    struct wly_column *key = find_named_id(table, false);
    if (key && wly_column_variety(key, NULL) > 0.9) {
        return key;
    }
    struct wly_column *first = table->columns.items;
    return could_be_id(table, first) && wly_column_variety(first, NULL) == 1 ? first : NULL;
}

/* Where a row is an event: a key, or else the only column that is left, or that varies. */
static struct wly_column *find_event_id(struct wly_table *table)
{
    struct wly_column *key = find_named_id(table, false);
    struct wly_column *id = NULL;
    size_t count = 0;
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (could_be_id(table, column) && !wly_column_counts_rows(column) &&
            (wly_column_varies(column) || wly_column_is_plainly(column, WLY_MEANS_ID) ||
             table->columns.count == 3)) {
            id = column;
            count++;
        }
    }
    return key ? key : count == 1 ? id : NULL;
}

static bool could_be_stage(const struct wly_table *table, const struct wly_column *column)
{
    if (!is_available(table, column) || wly_column_means(column, WLY_MEANS_THREAD)) {
        return false;
    }
    if (wly_column_is_plainly(column, WLY_MEANS_STAGE)) {
        return wly_column_varies(column) || (column->texts && table->times.count == 1);
    }
    return wly_column_varies(column) && column->texts > column->numbers &&
           column->distinct.texts.count <= WLY_MAX_DISTINCT;
}

/* A message passes each stage once, so the stage is the text that best tells one id's rows apart.
 */
static bool is_better_stage(const struct wly_table *table, const struct wly_column *column,
                            const struct wly_column *best)
{
    bool is_plain = wly_column_is_plainly(column, WLY_MEANS_STAGE);
    if (is_plain != wly_column_is_plainly(best, WLY_MEANS_STAGE) || is_plain) {
        return is_plain && (!best->hints.is_plain || (column->texts && !best->texts));
    }
    double gain =
        table->id ? wly_column_variety(table->id, column) - wly_column_variety(table->id, best) : 0;
    if (fabs(gain) > 0.1) {
        return gain > 0;
    }
    bool is_named = wly_column_means(column, WLY_MEANS_STAGE);
    return is_named != wly_column_means(best, WLY_MEANS_STAGE)
               ? is_named
               : column->distinct.texts.count < best->distinct.texts.count;
}

static bool is_span(const struct wly_table *table)
{
    return table->times.count && table->times.items[0]->hints.is_start &&
           (table->times.count == 1 || table->times.items[1]->hints.is_end);
}

/* NULL if a row is a message. */
static struct wly_column *find_stage_column(struct wly_table *table)
{
    struct wly_column *stage = NULL;
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (could_be_stage(table, column) && (!stage || is_better_stage(table, column, stage))) {
            stage = column;
        }
    }
    if (!stage || (table->times.count == 1 && !wly_table_may_have_durations(table))) {
        return stage;
    }
    /* Beside a duration or more times, only a name says that rows with one id belong together. */
    if (!wly_column_means(stage, WLY_MEANS_STAGE) || (!stage->hints.is_plain && !is_span(table))) {
        return NULL;
    }
    const struct wly_column *id = table->id;
    if (!id && stage->hints.is_plain &&
        (is_span(table) || wly_name_has_word(stage->name, "stage event"))) {
        /* A user makes many requests of one kind, but a message passes each stage once. */
        id = find_named_id(table, false);
        id = id && wly_column_variety(id, stage) > 0.95 ? id : NULL;
    }
    return (id ? wly_column_variety(id, NULL) < 0.7 : has_flag(table, "rules")) ? stage : NULL;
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
        !wly_column_is_plainly(table->stage_name, WLY_MEANS_STAGE) &&
        (wly_column_variety(table->id, table->stage_name) < 0.8 ||
         wly_column_scatters(table->id))) {
        return wly_table_fail(table,
                              "it has one time, but no column is plainly a stage or a duration",
                              "give --stage-column NAME and --id-column NAME if a row is an event, "
                              "or --duration-column NAME if it is a request",
                              error);
    }
    /* An event has one time, and a span two. Others are fields. */
    if (!has_flag(table, "time-columns")) {
        wly_table_keep_times(table, is_span(table) ? 2 : 1);
    }
    for (size_t i = table->columns.count; i-- > 0 && !table->own_columns;) {
        struct wly_column *column = &table->columns.items[i];
        bool is_coarse = wly_name_has_word(column->name, "process host");
        if (wly_column_means(column, WLY_MEANS_THREAD) && column->part == WLY_PART_FIELD &&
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
        !table->own_columns && !has_flag(table, "time-columns") &&
        wly_table_weigh_times(table, error) < 0) {
        return -1;
    }
    if (table->parts.count) {
        wly_table_keep_times(table, 1);
    }
    bool is_wanted = table->parts.count ||
                     (!is_given && table->times.count < 2 && is_open && !table->own_columns);
    if (is_wanted && wly_table_find_durations(table, error) < 0) {
        return -1;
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
static int check_first_time(const struct wly_table *table, struct whylate_error *error)
{
    const struct wly_column *first = table->times.items[0];
    const struct wly_column *next = table->times.items[1];
    struct wly_comparison seen =
        wly_compare(first, wly_column_unit_ns(first) / wly_column_unit_ns(next), next);
    if (wly_column_advances(first) || seen.other_spread <= 0 ||
        seen.spread <= 100 * seen.other_spread) {
        return 0;
    }
    char *problem = wly_format_text("\"%.80s\" keeps no pace with \"%.80s\", and may be no stage",
                                    first->name, next->name);
    wly_table_fail(table, problem, "name the stages with --time-columns A,B", error);
    free(problem);
    return -1;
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
        (!table->header_line || wly_column_is_plainly(first, WLY_MEANS_STAGE))) {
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
        table->id = find_named_id(table, true);
    }
    if (!stage_given && !table->stage_name && table->times.count) {
        table->stage_name = find_stage_column(table);
    }
    if ((table->stage_name && settle_events(table, id_given, stage_given, error) < 0) ||
        settle_durations(table, duration_given, error) < 0) {
        return -1;
    }
    /* Labels repeat: "request" may hold "GET /cart". */
    if (!id_given && !table->stage_name &&
        (!table->id || (table->id->texts && wly_column_may_be_label(table->id)))) {
        table->id = find_row_id(table);
    }
    if (wly_table_settle_times(table, error) < 0) {
        return -1;
    }
    table->begins_out_of_turn = begins_out_of_turn(table);
    if (table->begins_out_of_turn && !has_flag(table, "time-columns") &&
        check_first_time(table, error) < 0) {
        return -1;
    }
    wly_table_make_stages(table);
    wly_table_describe(table);
    warn_of_oddities(table);
    return 0;
}
