/* Which columns are times: those that keep pace with the rows, or with one another.
 *
 * One of them leads: a date before others, then one with a time's name or a unit, then one far from
 * zero. The columns on its clock are the stages, unless a clock that keeps pace with it has more.
 */
#include <math.h>

#include "import/table/measure.h"

#define FEW_ROWS 4        /* fewer show no pace */
#define MAX_NEIGHBOURS 24 /* a column is held against this many others, to keep the cost linear */
#define MAX_OTHER_CLOCKS 8
#define HOUR_NS 3600e9L

/* Walks the columns that follow `column`, round the end of the row. */
#define FOR_EACH_NEIGHBOUR(other, table, column)                                                  \
    for (size_t nth_ = 1;                                                                         \
         nth_ < WLY_MIN((table)->columns.count, MAX_NEIGHBOURS) &&                                \
         ((other) = &(table)->columns.items[((column)->number + nth_) % (table)->columns.count]); \
         nth_++)

static bool is_date(const struct wly_column *column)
{
    return wly_column_holds_dates(column) ? !(column->clues & WLY_CLUE_NO_DATE)
                                          : wly_column_epoch_power(column) != WLY_NO_UNIT;
}

static bool is_named_duration(const struct wly_column *column)
{
    return wly_column_means(column, WLY_MEANS_DURATION) && wly_column_holds_values(column);
}

/* Durations advance too, in a sorted table or behind a backlog. So "elapsed" or "request_time" is a
 * clock only far from zero, or if it never falls beside a duration that does not advance. */
static bool is_clock_despite_name(const struct wly_table *table, const struct wly_column *column)
{
    if (!wly_name_has_word(column->name, "elapsed time") || !wly_column_advances(column) ||
        column->rises < 2 * FEW_ROWS) {
        return is_date(column);
    }
    const struct wly_column *other;
    FOR_EACH_NEIGHBOUR(other, table, column)
    {
        if (!column->falls && wly_column_may_be_duration(other) &&
            other->rises < 3 * other->falls) {
            return true;
        }
    }
    return is_date(column) || wly_column_is_far_from_zero(column);
}

static struct wly_comparison compare(const struct wly_column *column, const struct wly_column *lead)
{
    long double scale = wly_column_evident_ns(column) / wly_column_evident_ns(lead);
    return wly_compare(column, isnan(scale) ? 1 : scale, lead);
}

static bool is_near_zero(const struct wly_column *column)
{
    return !wly_column_holds_dates(column) && !is_date(column) &&
           !wly_column_is_far_from_zero(column);
}

static bool surely_advances(const struct wly_column *column)
{
    return column->numbers >= WLY_FEWEST_SURE_ROWS && wly_column_advances(column);
}

/* Whether `other` shows that a column which is named after work is a time. A "frame_ms" that waits
 * for "gpu_ms" keeps pace with it too, and behind a backlog "queue_ms" advances. */
static bool moves_like_time(const struct wly_column *column, const struct wly_column *other)
{
    if (!wly_column_is_timed(other) || wly_column_holds_dates(other) || is_date(other) ||
        (other->hints.is_whole && !surely_advances(other))) {
        return false;
    }
    struct wly_comparison seen = compare(column, other);
    if (surely_advances(column)) {
        return wly_keeps_pace(seen, 2) || (!column->hints.is_resource && surely_advances(other));
    }
    if (column->numbers >= WLY_FEWEST_SURE_ROWS) {
        return wly_keeps_pace(seen, 10); /* in rows that are out of order */
    }
    bool is_overtaken = column->hints.is_phase && !other->hints.is_phase; /* by a later message */
    return (!column->falls || is_overtaken) && !other->falls &&
           !wly_name_has_word(column->name, "cpu") &&
           wly_keeps_pace(seen, column->hints.is_resource ? 10 : 2);
}

/* For a column that is named after work. */
static bool is_time_spent(const struct wly_table *table, const struct wly_column *column)
{
    if (wly_column_means(column, WLY_MEANS_INSTANT) || !wly_column_is_timed(column) ||
        !is_near_zero(column) || wly_source_options(table->source)->more_path_count) {
        return false;
    }
    const struct wly_column *other;
    FOR_EACH_NEIGHBOUR(other, table, column)
    {
        if (moves_like_time(column, other)) {
            return false;
        }
    }
    return true;
}

/* "taken_ms" is how long a message took, or when it was taken. It is the latter if it advances in
 * step with a named instant that is never later. */
static bool says_when_taken(const struct wly_table *table, const struct wly_column *column)
{
    if (!wly_name_has_word(column->name, "taken") ||
        wly_name_has_word(column->name, "time total") || !wly_column_advances(column) ||
        column->rises < 2 * FEW_ROWS) {
        return false;
    }
    const struct wly_column *other;
    FOR_EACH_NEIGHBOUR(other, table, column)
    {
        if (wly_column_means(other, WLY_MEANS_INSTANT)) {
            struct wly_comparison seen = compare(column, other);
            if (seen.is_never_earlier && wly_keeps_pace(seen, 10)) {
                return true;
            }
        }
    }
    return false;
}

static bool could_be_time(const struct wly_table *table, const struct wly_column *column)
{
    if (!wly_column_holds_values(column) || column->part != WLY_PART_FIELD || column == table->id ||
        column == table->stage_name || (column->clues & WLY_CLUE_HUGE) ||
        wly_column_means(column, WLY_MEANS_AMOUNT)) {
        return false;
    }
    if (wly_column_holds_dates(column)) { /* a bare day is no stage beside finer times */
        return !wly_column_may_be_duration(column) &&
               (column->clues & WLY_CLUE_TIME_OF_DAY) == (table->clues & WLY_CLUE_TIME_OF_DAY);
    }
    if (is_named_duration(column)) {
        return is_clock_despite_name(table, column);
    }
    bool is_unsteady = column->hints.is_phase && column->falls && column->numbers >= FEW_ROWS &&
                       !wly_column_advances(column);
    if ((column->hints.is_resource || is_unsteady) && is_time_spent(table, column)) {
        return false;
    }
    if (wly_column_means(column, WLY_MEANS_NOTHING) || column->hints.meaning >= WLY_MEANS_INSTANT) {
        return wly_column_is_timed(column) || column->most > 1e8 || column->numbers < 3 ||
               !wly_column_counts_rows(column);
    }
    /* An id may lie among dates by chance, but has no fraction: "request" beside "response". */
    return is_date(column) && (column->clues & WLY_CLUE_FRACTION);
}

/* What never exceeds a total, or rises and falls with a duration, counts from its row's start. */
static bool follows_a_duration(const struct wly_table *table, const struct wly_column *column)
{
    const struct wly_column *other;
    FOR_EACH_NEIGHBOUR(other, table, column)
    {
        if (is_named_duration(other) && !is_clock_despite_name(table, other)) {
            struct wly_comparison seen = compare(column, other);
            if (wly_keeps_pace(seen, 10) || (other->hints.is_plain && seen.is_never_later)) {
                return true;
            }
        }
    }
    return false;
}

static bool differ_by_a_duration(const struct wly_table *table, const struct wly_column *a,
                                 const struct wly_column *b)
{
    const struct wly_column *other;
    FOR_EACH_NEIGHBOUR(other, table, b)
    {
        if (other != a && is_named_duration(other) && wly_difference_ratio(a, b, other) > 0) {
            return true;
        }
    }
    return false;
}

static bool shares_clock(const struct wly_table *table, const struct wly_column *column,
                         const struct wly_column *lead)
{
    if (wly_column_holds_dates(column) && wly_column_holds_dates(lead)) {
        return is_date(column) == is_date(lead);
    }
    struct wly_comparison seen = compare(column, lead);
    long double gap = fabsl(seen.gap);
    bool is_timed = wly_column_is_timed(column);
    bool keeps_pace = wly_keeps_pace(seen, 2);
    /* Far from zero, the same clock shows the same first digits. */
    if (is_date(lead) || is_date(column)) {
        return gap < seen.size / (is_timed || keeps_pace ? 100 : 1000);
    }
    if (wly_column_is_far_from_zero(lead) && gap < seen.size / (is_timed ? 10 : 1000)) {
        return true;
    }
    if ((seen.spread > 0 || table->row_count < FEW_ROWS) &&
        differ_by_a_duration(table, lead, column)) {
        return true;
    }
    if (seen.rows >= FEW_ROWS && follows_a_duration(table, column)) {
        return false;
    }
    bool units_agree = isnan(wly_column_evident_ns(column)) == isnan(wly_column_evident_ns(lead)) &&
                       !column->hints.counted == !lead->hints.counted;
    if (keeps_pace || !units_agree) {
        return wly_keeps_pace(seen, units_agree ? 2 : 10) &&
               gap < seen.size / 2 + 20 * seen.other_spread;
    }
    /* A few rows show no pace. Behind a backlog a time falls back, but is later in every row. */
    if (table->row_count < FEW_ROWS || seen.rows < 3) {
        return is_timed ? !wly_column_is_far_from_zero(lead) || gap < seen.size / 2
                        : seen.is_never_earlier && seen.rows && !wly_column_is_timed(lead);
    }
    bool moves = (seen.steps_agree && seen.spread < 20 * seen.other_spread) ||
                 wly_column_means(column, WLY_MEANS_INSTANT) ||
                 (is_timed && seen.spread > seen.other_spread / 2);
    bool has_other_zero = wly_column_is_far_from_zero(column) && !wly_column_is_far_from_zero(lead);
    return (moves && seen.is_never_earlier && !has_other_zero) ||
           (wly_column_means(column, WLY_MEANS_INSTANT) && seen.is_never_later &&
            (column->hints.is_start || gap < 20 * seen.other_spread));
}

/* As in rows that are out of order. Durations may rise and fall together too, but not so closely.
 */
static bool keeps_pace_with_another(const struct wly_table *table, const struct wly_column *column)
{
    bool is_far = wly_column_is_far_from_zero(column);
    const struct wly_column *other;
    FOR_EACH_NEIGHBOUR(other, table, column)
    {
        if (could_be_time(table, other)) {
            struct wly_comparison seen = compare(other, column);
            bool is_copy = seen.is_never_earlier && seen.is_never_later;
            if (!is_copy &&
                (wly_keeps_pace(seen, 10) || (is_far && fabsl(seen.gap) < seen.size / 1000))) {
                return !follows_a_duration(table, column);
            }
        }
    }
    return false;
}

static bool has_plain(const struct wly_table *table, enum wly_meaning meaning)
{
    bool has_one = false;
    for (size_t i = 0; i < table->columns.count; i++) {
        has_one |= wly_column_is_plainly(&table->columns.items[i], meaning);
    }
    return has_one;
}

/* Whether the rows of one id mostly pass each stage once, and all ids in the same order. */
static bool orders_stages(const struct wly_column *time, const struct wly_column *stage,
                          const struct wly_column *id)
{
    struct wly_map before = {0}; /* how often the first stage is before the second */
    size_t count = WLY_MIN(time->samples.count, WLY_HEAD_SAMPLES);
    size_t pairs = 0;
    size_t conflicts = 0;
    for (size_t pair = 0; pair < count * count; pair++) {
        size_t a = pair / count;
        size_t b = pair % count;
        if (!id->samples.items[a].hash || id->samples.items[a].hash != id->samples.items[b].hash ||
            !(time->samples.items[a].value < time->samples.items[b].value)) {
            continue;
        }
        uint64_t one = stage->samples.items[a].hash;
        uint64_t two = stage->samples.items[b].hash;
        uint64_t seen = wly_map_get(&before, one, two) + 1;
        wly_map_put(&before, one, two, seen);
        pairs++;
        conflicts += seen <= wly_map_get(&before, two, one);
    }
    wly_map_free(&before);
    return conflicts * 5 <= pairs;
}

/* A run's phases of 2, 30 and 8 ms are in the same order in each run, but as times they would go
 * backwards between neighbouring rows, and lie no nearer to one another than to other runs'. */
static bool lists_durations(const struct wly_column *time, const struct wly_column *id)
{
    size_t count = WLY_MIN(time->samples.count, WLY_HEAD_SAMPLES);
    size_t steps = 0;
    size_t falls = 0;
    long double distance = 0;
    for (size_t i = 1; i < count; i++) {
        long double step = time->samples.items[i].value - time->samples.items[i - 1].value;
        if (id->samples.items[i].hash == id->samples.items[i - 1].hash && isfinite(step)) {
            steps++;
            falls += step < 0;
            distance += fabsl(step);
        }
    }
    return steps >= WLY_FEWEST_SURE_ROWS && steps * 3 > count && falls * 5 > steps &&
           time->zeros * 10 < time->numbers && !wly_column_is_far_from_zero(time) &&
           2 * distance > steps * wly_compare(time, 1, time).spread;
}

/* Events may come in any order, but have a stage and an id that comes again. The "step" of
 * "step,data_time,step_time" only counts the rows. */
static bool may_be_events(const struct wly_table *table, const struct wly_column *time)
{
    if (table->stage_name || wly_source_options(table->source)->more_path_count) {
        return true;
    }
    if (wly_source_setting(table->source, "rules")) {
        return has_plain(table, WLY_MEANS_STAGE);
    }
    const struct wly_column *stage = NULL;
    const struct wly_column *id;
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct wly_column *column = &table->columns.items[i];
        if (wly_column_is_plainly(column, WLY_MEANS_STAGE) && !wly_column_counts_rows(column) &&
            (!stage || (column->texts && !stage->texts))) {
            stage = column;
        }
    }
    bool is_named = has_plain(table, WLY_MEANS_ID);
    FOR_EACH_NEIGHBOUR(id, table, time)
    {
        bool may_be_id = is_named ? wly_column_is_plainly(id, WLY_MEANS_ID)
                                  : !wly_column_is_timed(id) && !(id->clues & WLY_CLUE_FRACTION);
        /* In a long, shuffled table, no id need come twice among the first rows. */
        bool may_repeat = wly_column_variety(id, NULL) < 1 ||
                          (table->row_count > WLY_HEAD_SAMPLES && !wly_column_advances(id));
        if (stage && id != stage && (table->id ? id == table->id : may_be_id) && may_repeat &&
            orders_stages(time, stage, id) && !lists_durations(time, id)) {
            return true;
        }
    }
    return false;
}

static bool is_clock(const struct wly_table *table, const struct wly_column *column)
{
    bool is_timed = wly_column_is_timed(column);
    if (column->hints.is_phase && is_time_spent(table, column)) {
        return false;
    }
    /* In a few rows, what has only a unit or a whole's name to show must at least not fall. */
    bool is_few = column->numbers < WLY_FEWEST_SURE_ROWS;
    bool is_weak =
        is_timed && is_near_zero(column) &&
        (column->hints.is_whole || (is_few && wly_column_means(column, WLY_MEANS_NOTHING)));
    if (is_weak && (is_few ? column->falls : !wly_column_advances(column)) &&
        !may_be_events(table, column) &&
        (column->hints.is_whole || !keeps_pace_with_another(table, column))) {
        return false;
    }
    if (wly_column_holds_dates(column) || (is_date(column) && is_timed) ||
        table->row_count < FEW_ROWS) {
        return true;
    }
    /* A setting that is stepped up now and then repeats, as labels do. */
    bool may_run = is_timed || is_date(column) || wly_column_variety(column, NULL) > 0.1;
    if (may_run && (wly_column_advances(column) || wly_column_drifts(column))) {
        return true;
    }
    if (may_run && (is_timed || wly_column_is_far_from_zero(column)) &&
        keeps_pace_with_another(table, column)) {
        return true;
    }
    return wly_column_means(column, WLY_MEANS_INSTANT)
               ? (column->most == 0 && column->hints.is_start) || !follows_a_duration(table, column)
               : wly_column_means(column, WLY_MEANS_TIME) && may_be_events(table, column);
}

static bool leads_better(const struct wly_column *column, const struct wly_column *lead)
{
    bool (*const marks[])(const struct wly_column *) = {
        wly_column_is_surely_date, wly_column_is_timed, wly_column_is_far_from_zero};
    for (size_t i = 0; i < WLY_COUNT_OF(marks); i++) {
        if (marks[i](column) != marks[i](lead)) {
            return marks[i](column);
        }
    }
    return wly_column_filled(column) > 2 * wly_column_filled(lead);
}

/* A date beside the same time as a number, perhaps in another zone or cut to whole seconds. */
static bool repeats_lead(const struct wly_column *column, const struct wly_column *lead)
{
    if (wly_column_holds_dates(column) == wly_column_holds_dates(lead) || !is_date(column) ||
        !is_date(lead)) {
        return false;
    }
    const struct wly_column *date = wly_column_holds_dates(lead) ? lead : column;
    struct wly_comparison seen = compare(date == lead ? column : lead, date);
    long double off_ns = fabsl(remainderl(seen.gap, 900e9L)); /* zones are whole quarter hours */
    bool is_coarse = fmodl(wly_column_typical(date), 1e9L) == 0;
    return off_ns + seen.gap_spread < (is_coarse ? 2e9L : 1e3L);
}

static void take_clock(struct wly_table *table, struct wly_column *lead)
{
    wly_table_keep_times(table, 0);
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (column == lead || (could_be_time(table, column) && !repeats_lead(column, lead) &&
                               shares_clock(table, column, lead))) {
            wly_table_give_part(table, column, WLY_PART_TIME);
        }
    }
}

static bool is_other_clock(const struct wly_table *table, const struct wly_column *column,
                           const struct wly_column *lead)
{
    int power;
    if (column == table->other_clock || !could_be_time(table, column) ||
        repeats_lead(column, lead) || !is_clock(table, column)) {
        return false;
    }
    bool is_far = wly_column_is_far_from_zero(column);
    bool is_timed = wly_column_is_timed(column) && (is_far || !is_named_duration(column) ||
                                                    wly_keeps_pace(compare(column, lead), 10));
    /* Counters of packets keep pace with a clock too, so they do not displace a named latency. */
    return (is_timed && is_far && wly_column_advances(column)) ||
           ((is_timed || (is_far && !has_plain(table, WLY_MEANS_DURATION))) &&
            wly_find_pace(column, lead, &power));
}

/* Behind a backlog, what advances before the lead may be the first stage, or a wait that grows. */
static int check_lead(const struct wly_table *table, const struct wly_column *lead,
                      struct whylate_error *error)
{
    const struct wly_column *other;
    FOR_EACH_NEIGHBOUR(other, table, lead)
    {
        if (!could_be_time(table, other) || !wly_column_advances(other) ||
            wly_column_evident_ns(other) != wly_column_evident_ns(lead) ||
            wly_column_is_far_from_zero(other) != wly_column_is_far_from_zero(lead) ||
            other == table->other_clock || follows_a_duration(table, other) ||
            !compare(other, lead).is_never_later) {
            continue;
        }
        char *problem = wly_format_text("\"%.80s\" may be a time before \"%.80s\", or a duration",
                                        other->name, lead->name);
        wly_table_fail(table, problem, "name the stages with --time-columns A,B", error);
        free(problem);
        return -1;
    }
    return 0;
}

/* In a burst the first time stands still, so whatever is larger looks like a later stage. It is
 * borne out by its name, by keeping pace with another, or by advancing through many rows. */
static bool is_borne_out(const struct wly_table *table, const struct wly_column *column)
{
    bool is_sure = wly_column_means(column, WLY_MEANS_INSTANT) || wly_column_holds_dates(column) ||
                   wly_column_is_far_from_zero(column) || surely_advances(column);
    for (size_t i = 0; i < table->times.count && !is_sure; i++) {
        const struct wly_column *other = table->times.items[i];
        is_sure = other != column && wly_keeps_pace(compare(column, other), 2);
    }
    return is_sure;
}

static void doubt_loose_stage(const struct wly_table *table, const struct wly_column *lead)
{
    if (table->times.count < 3 || table->times.count > MAX_NEIGHBOURS || is_date(lead) ||
        wly_column_is_far_from_zero(lead)) {
        return;
    }
    for (size_t i = table->times.count; i-- > 0;) {
        const struct wly_column *column = table->times.items[i];
        if (column != lead && column->numbers >= FEW_ROWS && !is_borne_out(table, column)) {
            wly_table_doubt(
                table, "unknown_stage",
                "\"%.80s\" keeps pace with no other time: it is taken as a stage, but may "
                "be a duration; name the stages with --time-columns A,B",
                column->name);
            return;
        }
    }
}

/* A "query_time" of 00:00:02.5 is written like a time of day, but keeps no pace. */
static void find_stopwatches(struct wly_table *table)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (wly_column_means(column, WLY_MEANS_TIME) && wly_column_holds_dates(column) &&
            !is_date(column) && column->dates >= WLY_FEWEST_SURE_ROWS &&
            wly_column_typical(column) < HOUR_NS && !wly_column_advances(column) &&
            !keeps_pace_with_another(table, column) && !may_be_events(table, column)) {
            column->hints.meaning = WLY_MEANS_DURATION;
        }
    }
}

int wly_table_find_times(struct wly_table *table, struct whylate_error *error)
{
    find_stopwatches(table);
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (is_named_duration(column) && says_when_taken(table, column)) {
            column->hints.meaning = WLY_MEANS_INSTANT;
            column->hints.is_plain = false;
            column->hints.is_whole = false;
        }
    }
    int given = wly_table_take_list(table, "time-columns", WLY_PART_TIME, error);
    if (given) {
        return WLY_MIN(given, 0);
    }
    if (table->own_columns) {
        wly_table_give_part(table, wly_table_column(table, "", "time_ns", error), WLY_PART_TIME);
        return 0;
    }
    struct wly_column *lead = NULL;
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (could_be_time(table, column) && (!lead || leads_better(column, lead)) &&
            is_clock(table, column)) {
            lead = column;
        }
    }
    if (lead) {
        take_clock(table, lead);
    }
    for (size_t i = 0, tried = 0; lead && i < table->columns.count && tried < MAX_OTHER_CLOCKS;
         i++) {
        struct wly_column *column = &table->columns.items[i];
        if (!is_other_clock(table, column, lead)) {
            continue;
        }
        size_t stages = table->times.count;
        tried++;
        take_clock(table, column);
        if (table->times.count > stages) {
            table->other_clock = lead;
            lead = column;
        } else {
            table->other_clock = table->other_clock ? table->other_clock : column;
            take_clock(table, lead);
        }
    }
    bool is_open = table->times.count > 1 && table->row_count >= FEW_ROWS &&
                   !has_plain(table, WLY_MEANS_DURATION);
    if (!lead || !is_open) {
        return 0;
    }
    doubt_loose_stage(table, lead);
    return check_lead(table, lead, error);
}
