/* Whether a table is wide or long, which column names the message, and where the rest belong. */
#include <math.h>
#include <stdio.h>

#include "base/error.h"
#include "base/units.h"
#include "import/table/table.h"

#define NAMES_SHOWN 12
#define STAGES_COMPARED 200U

int wly_table_fail(const struct wly_table *table, const char *problem, const char *remedy,
                   struct whylate_error *error)
{
    char names[512] = "";
    for (size_t i = 0; i < table->columns.count && i <= NAMES_SHOWN; i++) {
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%.36s", i ? ", " : "",
                 i < NAMES_SHOWN ? table->columns.items[i].name : "...");
    }
    return wly_fail(error, "%s: %s; %s. Its columns are: %s", table->path, problem, remedy, names);
}

struct wly_column *wly_table_column(struct wly_table *table, const char *flag, const char *name,
                                    struct whylate_error *error)
{
    struct wly_column *alike = NULL;
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (strcmp(column->name, name) == 0) {
            return column;
        }
        alike = !alike && wly_names_alike(column->name, name) ? column : alike;
    }
    uint64_t number;
    if (!alike && wly_parse_u64(name, &number) && number >= 1 && number <= table->columns.count) {
        return &table->columns.items[number - 1];
    }
    if (!alike) {
        const char *nearest = wly_nearest_name(name, (const char *const *)table->names.texts.items,
                                               table->columns.count);
        char *problem = wly_format_text("it has no column \"%.80s\" for --%s", name, flag);
        char *remedy = nearest ? wly_format_text("try \"%.80s\"", nearest)
                               : wly_copy_text("give a name, or a number from 1");
        wly_table_fail(table, problem, remedy, error);
        free(problem);
        free(remedy);
    }
    return alike;
}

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

static bool is_free(const struct wly_table *table, const struct wly_column *column)
{
    return !column->is_time && column != table->id && column != table->stage_name &&
           column != table->stream && column->numbers + column->dates + column->texts > 0;
}

static bool is_mostly_filled(const struct wly_table *table, const struct wly_column *column)
{
    return (column->numbers + column->dates + column->texts) * 2 > table->row_count;
}

/* The share of the sampled cells that differ from all before them. */
static double variety(const struct wly_column *column)
{
    struct wly_map seen = {0};
    for (size_t i = 0; i < column->samples.count; i++) {
        wly_map_put(&seen, column->samples.items[i].hash, 0, 1);
    }
    double share = (double)seen.count / (double)WLY_MAX(column->samples.count, 1U);
    wly_map_free(&seen);
    return share;
}

static bool varies(const struct wly_column *column)
{
    return column->least < column->most || column->distinct.texts.count + (column->numbers > 0) > 1;
}

static bool could_be_id(const struct wly_table *table, const struct wly_column *column)
{
    return is_free(table, column) && is_mostly_filled(table, column) && !column->dates &&
           !column->hints.is_quantity && !column->hints.is_duration &&
           !(column->clues & WLY_CLUE_OWN_UNIT) &&
           (column->texts || !(column->clues & WLY_CLUE_FRACTION));
}

static struct wly_column *find_named_id(struct wly_table *table)
{
    struct wly_column *id = NULL;
    double best = 0;
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (column->hints.id_rank && could_be_id(table, column)) {
            /* An "id" that never changes names something else, such as the device. */
            double score = varies(column) ? column->hints.id_rank + variety(column) : 0.5;
            id = score > best ? column : id;
            best = fmax(best, score);
        }
    }
    return best > 0.5 || table->stages.count == 1 || table->row_count == 1 ? id : NULL;
}

/* In a wide table, the first column if it tells the rows apart. In a long one, the only column that
 * is left, or the only one that varies. */
static struct wly_column *find_unnamed_id(struct wly_table *table)
{
    if (!table->stage_name) {
        struct wly_column *first = table->columns.items;
        return could_be_id(table, first) && variety(first) == 1 ? first : NULL;
    }
    struct wly_column *id = NULL;
    size_t count = 0;
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (could_be_id(table, column) && !column->hints.stream_rank &&
            !wly_column_counts_rows(column) && (varies(column) || table->columns.count == 3)) {
            id = column;
            count++;
        }
    }
    return count == 1 ? id : NULL;
}

/* The best by name, or else the one text column with the fewest values. */
static struct wly_column *find_stage_column(struct wly_table *table)
{
    struct wly_column *named = NULL;
    struct wly_column *fewest = NULL;
    int best = 0;
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        bool is_plain = column->hints.stage_rank >= 3 && column->texts && table->stages.count == 1;
        if (!is_free(table, column) || !is_mostly_filled(table, column) ||
            !(varies(column) || is_plain)) {
            continue;
        }
        int rank = column->hints.stage_rank;
        rank = column->texts && rank ? rank + 2 : (rank > 1) * rank;
        if (rank > best) {
            named = column;
            best = rank;
        }
        size_t names = column->distinct.texts.count;
        if (column->texts > column->numbers && names <= WLY_MAX_DISTINCT &&
            !column->hints.stream_rank && (!fewest || names < fewest->distinct.texts.count)) {
            fewest = column;
        }
    }
    return named ? named : fewest;
}

/* With several time columns a table is wide, unless a column that is plainly the stage's name
 * stands beside ids that repeat, or that rules are to give. */
static bool is_long(const struct wly_table *table, const struct wly_column *stage_name)
{
    if (table->stages.count == 1) {
        return true;
    }
    bool is_span = table->stages.count == 2 && table->stages.items[0].time->hints.is_start &&
                   table->stages.items[1].time->hints.is_end;
    return stage_name && stage_name->hints.stage_rank >= (is_span ? 1 : 3) &&
           (table->id ? variety(table->id) < 0.7
                      : wly_source_setting(table->source, "rules") != NULL);
}

/* A long table has one time, or the start and end of a span. Others are fields. */
static void keep_long_times(struct wly_table *table)
{
    size_t kept = 1;
    if (table->stages.count > 1 && table->stages.items[0].time->hints.is_start &&
        table->stages.items[1].time->hints.is_end) {
        kept = 2;
    }
    for (; table->stages.count > kept; table->stages.count--) {
        table->stages.items[table->stages.count - 1].time->is_time = false;
    }
}

static void find_stream_column(struct wly_table *table)
{
    struct wly_column *best = NULL;
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (is_free(table, column) && column->distinct.texts.count <= WLY_MAX_DISTINCT &&
            column->hints.stream_rank > (best ? best->hints.stream_rank : 0)) {
            best = column;
        }
    }
    table->stream = best;
}

static size_t common_prefix(const char *a, const char *b)
{
    size_t words_end = 0;
    size_t at = 0;
    for (; a[at] && a[at] == b[at]; at++) {
        words_end = strchr("._- /", a[at]) ? at + 1 : words_end;
    }
    return !b[at] && a[at] && strchr("._- /", a[at]) ? at + 1 : words_end;
}

/* "gtp.out.length" belongs to "gtp.out.timestamp"; a column like none belongs to the first stage.
 */
static struct wly_stage *owner_of(struct wly_table *table, const struct wly_column *field)
{
    struct wly_stage *owner = table->stages.items;
    size_t best = 0;
    for (size_t i = 0; i < table->stages.count && !table->stage_name; i++) {
        const char *name = table->stages.items[i].time->name;
        size_t shared = common_prefix(field->name, name);
        if (shared > best ||
            (shared && shared == best && strlen(name) < strlen(owner->time->name))) {
            owner = &table->stages.items[i];
            best = shared;
        }
    }
    return owner;
}

static enum whylate_type type_of(const struct wly_column *column)
{
    if (column->texts || column->dates ||
        (column->clues & (WLY_CLUE_LEADING_ZERO | WLY_CLUE_OWN_UNIT))) {
        return WHYLATE_TYPE_TEXT;
    }
    if ((column->clues & (WLY_CLUE_FRACTION | WLY_CLUE_HUGE)) ||
        (column->negatives && (column->least < -0x1p63 || column->most > 0x1p63))) {
        return WHYLATE_TYPE_F64;
    }
    return column->negatives ? WHYLATE_TYPE_I64 : WHYLATE_TYPE_U64;
}

static void assign_fields(struct wly_table *table)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        column->type = type_of(column);
        /* Rules may name any column, whatever was inferred of it. */
        bool is_for_rules = (column == table->id || column == table->stream) &&
                            wly_source_setting(table->source, "rules");
        if ((is_free(table, column) || is_for_rules) && !column->is_reserved) {
            struct wly_stage *owner = owner_of(table, column);
            *WLY_APPEND(&owner->fields) = column;
        }
    }
}

static void publish(const struct wly_table *table)
{
    char *names = NULL;
    size_t bytes;
    FILE *list = open_memstream(&names, &bytes);
    int power = table->stages.items[0].time->power;
    for (size_t i = 0; list && i < table->stages.count; i++) {
        fprintf(list, "%s%s", i ? ", " : "", table->stages.items[i].time->name);
        power = power == table->stages.items[i].time->power ? power : WLY_NO_UNIT;
    }
    struct wly_source *source = table->source;
    wly_source_set(source, "layout", table->stage_name ? "long" : "wide");
    wly_source_set(source, "id_column", "%s", table->id ? table->id->name : "(row number)");
    if (table->stage_name) {
        wly_source_set(source, "stage_column", "%s", table->stage_name->name);
    }
    if (list && fclose(list) == 0) {
        wly_source_set(source, "time_columns", "%s", names);
    }
    free(names);
    const char *unit = table->factor > 1      ? "days"
                       : power == WLY_NO_UNIT ? "by column"
                                              : wly_unit_name(power);
    wly_source_set(source, "time_unit", "%s", table->stages.items[0].time->dates ? "date" : unit);
}

static int infer_shape(struct wly_table *table, bool id_given, bool stage_given,
                       struct whylate_error *error)
{
    table->id = id_given || table->id ? table->id : find_named_id(table);
    if (!stage_given && !table->stage_name) {
        struct wly_column *stage_name = find_stage_column(table);
        table->stage_name = is_long(table, stage_name) ? stage_name : NULL;
    }
    /* Among several inputs, a table may well hold just one stage. */
    bool is_alone = !wly_source_options(table->source)->more_path_count;
    if (!table->stage_name && table->stages.count == 1 && is_alone &&
        !wly_table_find_duration(table)) {
        char *problem = wly_format_text("only \"%.80s\" looks like a time, and no column like the "
                                        "name of a stage",
                                        table->stages.items[0].time->name);
        wly_table_fail(table, problem,
                       "give --time-columns A,B if a row is a message, or --stage-column NAME if a "
                       "row is an event",
                       error);
        free(problem);
        return -1;
    }
    table->id = id_given || table->id ? table->id : find_unnamed_id(table);
    if (table->stage_name && !table->id && !id_given &&
        !wly_source_setting(table->source, "rules")) {
        return wly_table_fail(table,
                              "a row is an event, but it is unclear which column names its "
                              "message",
                              "give --id-column NAME", error);
    }
    return 0;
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

static void warn_of_doubts(const struct wly_table *table)
{
    if (table->stage_name && !table->own_columns) {
        warn_of_twin_stages(table);
    }
    if (table->id && (table->id->clues & WLY_CLUE_ROUNDED) && table->id->most > 1e11) {
        wly_source_warn(table->source,
                        "ids under \"%s\" are rounded to a few digits, as "
                        "spreadsheets do, so messages may be mixed up",
                        table->id->name);
    }
    const struct wly_column *first = table->columns.items;
    if (!table->stage_name && first->texts == table->row_count &&
        table->stages.count > table->row_count && table->row_count > 1 &&
        (!table->header_line || first->hints.stage_rank >= 3)) {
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
    if (stage_given < 0 || wly_table_find_times(table, error) < 0 ||
        infer_shape(table, id_given, stage_given, error) < 0) {
        return -1;
    }
    if (table->stage_name && !wly_source_setting(table->source, "time-columns")) {
        keep_long_times(table);
    }
    if (table->stage_name && !table->own_columns) {
        find_stream_column(table);
    }
    if (wly_table_settle_times(table, error) < 0) {
        return -1;
    }
    publish(table);
    bool is_one_stage = !table->stage_name && wly_source_options(table->source)->more_path_count;
    struct wly_column *duration = is_one_stage ? NULL : wly_table_find_duration(table);
    if (duration) {
        wly_table_add_end(table, duration);
    }
    assign_fields(table);
    warn_of_doubts(table);
    return 0;
}
