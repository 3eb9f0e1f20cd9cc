/* In a table with one time or none: which duration is the whole of a row, and which are its parts.
 *
 * `tests` narrows the candidates until one is left. Only durations that sum to it are its parts;
 * others may overlap, and stay fields. If no test finds a whole, the candidates are weighed against
 * one another: they follow in turn, or one holds the rest, or the user must choose.
 */
#include <math.h>

#include "base/bytes.h"
#include "import/table/measure.h"

#define MAX_CANDIDATES 32
#define NAMES_SUGGESTED 6U
#define MAX_SUMMANDS 12 /* every subset of these is tried */

struct columns {
    struct wly_column *items[MAX_CANDIDATES];
    size_t count;
};

static bool holds_amounts(const struct wly_column *column)
{
    return column->part == WLY_PART_FIELD && column->numbers > column->texts && column->most > 0 &&
           column->negatives == column->minus_ones && !(column->clues & WLY_CLUE_HUGE) &&
           wly_column_epoch_power(column) == WLY_NO_UNIT;
}

bool wly_column_may_be_duration(const struct wly_column *column)
{
    if (wly_column_holds_dates(column)) { /* 00:01:30, or 2 days 00:01:30 */
        return column->part == WLY_PART_FIELD && column->least >= 0 &&
               column->most < 1000.0 * WLY_DAY_NS && wly_column_means(column, WLY_MEANS_DURATION);
    }
    bool has_other_part =
        !wly_column_means(column, WLY_MEANS_NOTHING) && column->hints.meaning < WLY_MEANS_DURATION;
    return !has_other_part && wly_column_is_timed(column) && holds_amounts(column);
}

/* Without a header, any numbers that scatter may be durations. */
static bool is_candidate(const struct wly_table *table, const struct wly_column *column)
{
    return column != table->id && column != table->stage_name && column != table->other_clock &&
           (wly_column_may_be_duration(column) ||
            (!table->header_line && !table->sheet && holds_amounts(column) &&
             (table->columns.count == 1 || wly_column_scatters(column))));
}

bool wly_table_may_have_durations(const struct wly_table *table)
{
    bool has_one = table->parts.count > 0;
    for (size_t i = 0; i < table->columns.count && !has_one; i++) {
        has_one = is_candidate(table, &table->columns.items[i]);
    }
    return has_one;
}

/* From the part's unit to the total's. One that states none is taken to have the other's. */
static long double scale_to(const struct wly_column *part, const struct wly_column *total)
{
    int from = wly_column_stated_power(part);
    int to = wly_column_stated_power(total);
    return from == WLY_NO_UNIT || to == WLY_NO_UNIT
               ? 1
               : powl(10, from - to) * wly_column_stated_multiple(part) /
                     wly_column_stated_multiple(total);
}

struct summands {
    const struct wly_column *total;
    struct columns parts;
    long double scales[MAX_SUMMANDS], roundings[MAX_SUMMANDS];
    long double rounding;
};

/* How far the chosen parts are from the total, over all rows; infinite unless rounding explains it.
 */
static long double error_of_sum(const struct summands *summands, unsigned chosen)
{
    long double error = 0;
    long double least_rest = INFINITY;
    long double most_rest = -INFINITY;
    size_t rows = 0;
    size_t misses = 0;
    for (size_t row = 0; row < summands->total->samples.count && misses <= 1 + rows / 20; row++) {
        long double total = summands->total->samples.items[row].value;
        long double rest = total;
        long double allowed = summands->rounding + total * 1e-9L;
        for (size_t i = 0; total > 0 && i < summands->parts.count; i++) {
            long double value = summands->parts.items[i]->samples.items[row].value;
            if ((chosen >> i & 1) && value >= 0) {
                rest -= value * summands->scales[i];
                allowed += summands->roundings[i];
            }
        }
        error += total > 0 ? fminl(fabsl(rest), 2 * allowed) : 0;
        least_rest = total > 0 ? fminl(least_rest, rest) : least_rest;
        most_rest = total > 0 ? fmaxl(most_rest, rest) : most_rest;
        rows += total > 10 * allowed;
        misses += total > 0 && fabsl(rest) > allowed;
    }
    /* What is left over alike in every row is no rounding. */
    bool is_biased =
        fabsl(least_rest) > summands->rounding && most_rest - least_rest < summands->rounding;
    return rows >= 2 && misses * 20 <= rows && !is_biased ? error : INFINITY;
}

/* The columns, two at least, that sum to `total` most closely. */
static struct columns find_parts(struct wly_table *table, const struct wly_column *total)
{
    struct summands summands = {.total = total, .rounding = powl(10, -total->decimals) / 2};
    for (size_t i = 0; i < table->columns.count && summands.parts.count < MAX_SUMMANDS; i++) {
        struct wly_column *column = &table->columns.items[i];
        bool may_be = wly_column_may_be_duration(column) ||
                      (wly_column_means(column, WLY_MEANS_NOTHING) && holds_amounts(column));
        long double scale = scale_to(column, total);
        if (!may_be || column == total || column == table->id) {
            continue;
        }
        struct wly_comparison seen = wly_compare(column, scale, total);
        if (!seen.is_never_earlier && seen.gap <= 0) {
            summands.scales[summands.parts.count] = scale;
            summands.roundings[summands.parts.count] = scale * powl(10, -column->decimals) / 2;
            summands.parts.items[summands.parts.count++] = column;
        }
    }
    unsigned best = 0;
    long double least_error = INFINITY;
    for (unsigned chosen = 1; chosen < 1U << summands.parts.count; chosen++) {
        long double error = chosen & (chosen - 1) ? error_of_sum(&summands, chosen) : INFINITY;
        if (error < least_error) {
            best = chosen;
            least_error = error;
        }
    }
    struct columns parts = {0};
    for (size_t i = 0; i < summands.parts.count; i++) {
        if (best >> i & 1) {
            parts.items[parts.count++] = summands.parts.items[i];
        }
    }
    return parts;
}

/* Whether no row has one of the others longer than `total`. What never varies is a setting. */
static bool holds_all(const struct wly_column *total, const struct columns *others)
{
    for (size_t i = 0; i < others->count; i++) {
        const struct wly_column *other = others->items[i];
        if (other->least < other->most &&
            !wly_compare(other, scale_to(other, total), total).is_never_later) {
            return false;
        }
    }
    return true;
}

struct choice {
    struct wly_table *table;
    struct columns all, left;
};

static bool is_named_or_summed_whole(const struct choice *choice, const struct wly_column *column)
{
    return wly_column_is_plainly(column, WLY_MEANS_DURATION) ||
           (wly_column_is_timed(column) && holds_all(column, &choice->all) &&
            find_parts(choice->table, column).count);
}

/* Of JMeter's "elapsed" and "Latency", the first. But "duration_s" beside "latency_ms" may be the
 * length of what was worked on, and what advances with the rows may be an unseen clock. */
static bool holds_the_others(const struct choice *choice, const struct wly_column *column)
{
    bool holds = holds_all(column, &choice->left) &&
                 (choice->table->times.count || !wly_column_advances(column));
    for (size_t i = 0; i < choice->left.count; i++) {
        const struct wly_column *other = choice->left.items[i];
        holds &= scale_to(other, column) == 1 && column->hints.is_plain >= other->hints.is_plain;
    }
    return holds && is_named_or_summed_whole(choice, column);
}

static bool is_step_between_rows(const struct choice *choice, const struct wly_column *column)
{
    return choice->table->times.count && wly_step_ratio(choice->table->times.items[0], column) != 0;
}

/* A whole rises and falls with a part, where stages that follow one another vary apart. */
static bool is_only_named_and_holds_all(const struct choice *choice,
                                        const struct wly_column *column)
{
    bool varies_along = false;
    for (size_t i = 0; i < choice->all.count; i++) {
        const struct wly_column *other = choice->all.items[i];
        if (wly_column_means(other, WLY_MEANS_DURATION) != (other == column)) {
            return false;
        }
        struct wly_comparison seen = wly_compare(other, 1, column);
        varies_along |= other != column && seen.steps_agree && seen.varies_along;
    }
    return varies_along && holds_all(column, &choice->all);
}

static bool is_alone(const struct choice *choice, const struct wly_column *column)
{
    const struct wly_table *table = choice->table;
    bool is_bare_list = table->columns.count == 1 && !table->header_line && !table->sheet;
    return choice->all.count == 1 && (column->hints.meaning >= WLY_MEANS_DURATION || is_bare_list ||
                                      (table->times.count && wly_pace_ratio(table, column) > 0));
}

static bool (*const tests[])(const struct choice *, const struct wly_column *) = {
    is_named_or_summed_whole, holds_the_others, is_step_between_rows, is_only_named_and_holds_all,
    is_alone};

static struct wly_column *longest_of(const struct columns *columns)
{
    struct wly_column *longest = columns->items[0];
    for (size_t i = 1; i < columns->count; i++) {
        struct wly_column *column = columns->items[i];
        longest =
            wly_compare(column, scale_to(column, longest), longest).gap > 0 ? column : longest;
    }
    return longest;
}

/* The flags that settle it. Free the text. */
static char *advise(const struct columns *columns)
{
    struct wly_bytes list = {0};
    for (size_t i = 0; i < WLY_MIN(columns->count, NAMES_SUGGESTED); i++) {
        char *word = wly_column_as_word(columns->items[i]);
        wly_bytes_add_text(&list, i ? "," : "");
        wly_bytes_add_text(&list, word);
        free(word);
    }
    char *word = wly_column_as_word(longest_of(columns));
    char *advice =
        columns->count == 1
            ? wly_format_text("if that is so of this one, give --duration-column '%s'", word)
            : wly_format_text("name the whole, as in --duration-column '%s', or its parts in "
                              "turn, as in --duration-column '%.*s'",
                              word, (int)list.count, list.items);
    free(word);
    free(list.items);
    return advice;
}

static int refuse(struct wly_table *table, const struct columns *columns,
                  struct whylate_error *error)
{
    char *advice = advise(columns);
    char *remedy = wly_format_text("%s; for times give --time-columns A,B", advice);
    wly_table_fail(table, "nothing shows that a column says how long a whole row took", remedy,
                   error);
    free(remedy);
    free(advice);
    return -1;
}

/* Whether a row may have spent it. What never varies is a setting, and what only grows with the
 * clock is a counter, though a queue may do either. */
static bool may_be_spent(const struct wly_table *table, const struct wly_column *column)
{
    bool is_setting = !wly_column_varies(column) && table->row_count > 1;
    bool is_counter = !column->falls && column->rises + 1 >= WLY_FEWEST_SURE_ROWS &&
                      table->times.count && wly_column_advances(table->times.items[0]);
    return wly_column_is_timed(column) && !column->hints.is_aside &&
           (column->hints.is_phase || (!is_setting && !is_counter));
}

/* A bare "total" may be money. It is time if it holds a duration and varies along with it. */
static struct wly_column *find_bare_total(struct wly_table *table, const struct columns *spent)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        struct wly_column *column = &table->columns.items[i];
        if (wly_is_one_of(column->name, "total overall response") && holds_amounts(column) &&
            holds_all(column, spent) && wly_compare(longest_of(spent), 1, column).varies_along) {
            return column;
        }
    }
    return NULL;
}

/* No name or sum shows the whole:
 *
 *     queue_ms, service_ms   phases, of which none holds the others and varies along: in turn
 *     frame_ms, gpu_ms       the longest is named like a whole
 *     db_ms, page_ms         one is never shorter: likely the whole, with a doubt
 *     read_ms, write_ms      none is: likely in turn, with a doubt
 *     cpu_ms, gpu_ms         they work side by side, so neither reading is likely
 */
static int weigh_durations(struct wly_table *table, const struct columns *spent,
                           struct whylate_error *error)
{
    struct wly_column *longest = longest_of(spent);
    table->total = spent->count == 1 || longest->hints.is_whole ? longest : NULL;
    struct wly_column *bare = find_bare_total(table, spent);
    table->total = bare ? bare : table->total;
    if (table->total) {
        return 0;
    }
    size_t phases = 0;
    bool varies_along = false;
    bool may_overlap = false;
    bool are_alternatives = false; /* no row has both */
    bool are_unlike = spent->count > NAMES_SUGGESTED;
    for (size_t i = 0; i < spent->count; i++) {
        const struct wly_column *column = spent->items[i];
        phases += column->hints.is_phase;
        varies_along |= column != longest && wly_compare(column, 1, longest).varies_along;
        may_overlap |=
            column->hints.is_whole || (column->hints.is_resource && !column->hints.is_phase);
        are_unlike |= scale_to(column, longest) != 1;
        are_alternatives |= !wly_compare(column, 1, longest).rows;
    }
    bool holds = holds_all(longest, spent);
    bool is_whole = holds && (varies_along || !phases || may_overlap);
    bool is_sure = !is_whole && !may_overlap &&
                   (phases == spent->count || (phases + 1 == spent->count && !are_unlike &&
                                               (!holds || longest->hints.is_phase)));
    if (are_alternatives || (!is_sure && (are_unlike || (may_overlap && !is_whole)))) {
        return refuse(table, spent, error);
    }
    table->total = is_whole ? longest : NULL;
    for (size_t i = 0; i < spent->count && !is_whole; i++) {
        wly_table_give_part(table, spent->items[i], WLY_PART_DURATION);
    }
    if (!is_sure) {
        char *advice = advise(spent);
        wly_table_doubt(
            table, "unknown_total", "no column is plainly a row's total: %s; %s",
            is_whole
                ? "the longest is taken to hold the others, but they may follow one another"
                : "the durations are taken to follow one another, but may overlap or be unrelated",
            advice);
        free(advice);
    }
    return 0;
}

/* Of "fetch_ms" and "render_ms" in five rows, one may well rise by chance. */
static bool is_chance_time(const struct wly_table *table)
{
    const struct wly_column *time = table->times.count ? table->times.items[0] : NULL;
    return time && table->row_count < WLY_FEWEST_SURE_ROWS &&
           !wly_source_setting(table->source, "time-columns") &&
           wly_column_means(time, WLY_MEANS_NOTHING) && time->hints.unit_power != WLY_NO_UNIT &&
           wly_column_epoch_power(time) == WLY_NO_UNIT && !wly_column_is_far_from_zero(time) &&
           time->least > 0;
}

static int find_total(struct wly_table *table, struct whylate_error *error)
{
    struct choice choice = {.table = table};
    /* Plain names come first, so that a wide table has room for them. */
    for (int is_plain = 1; is_plain >= 0; is_plain--) {
        for (size_t i = 0; i < table->columns.count && choice.all.count < MAX_CANDIDATES; i++) {
            struct wly_column *column = &table->columns.items[i];
            if (column->hints.is_plain == is_plain && is_candidate(table, column)) {
                choice.all.items[choice.all.count++] = column;
            }
        }
    }
    choice.left = choice.all;
    bool are_rivals = false;
    for (size_t test = 0; test < WLY_COUNT_OF(tests); test++) {
        struct columns passed = {0};
        for (size_t i = 0; i < choice.left.count; i++) {
            if (tests[test](&choice, choice.left.items[i])) {
                passed.items[passed.count++] = choice.left.items[i];
            }
        }
        /* Several that hold one another are equal. */
        if (passed.count == 1 || (passed.count && tests[test] == holds_the_others)) {
            table->total = passed.items[0];
            return 0;
        }
        are_rivals |= passed.count > 0;
        choice.left = passed.count ? passed : choice.left;
    }
    if (!choice.left.count) {
        return 0;
    }
    struct columns spent = {0};
    for (size_t i = 0; i < choice.left.count; i++) {
        if (may_be_spent(table, choice.left.items[i])) {
            spent.items[spent.count++] = choice.left.items[i];
        }
    }
    if (spent.count && is_chance_time(table)) {
        char *problem =
            wly_format_text("so few rows do not show whether \"%.80s\" is a time or a duration",
                            table->times.items[0]->name);
        wly_table_fail(table, problem,
                       "give --time-columns A,B for times, or --duration-column NAME for a "
                       "duration, or its parts as A,B",
                       error);
        free(problem);
        return -1;
    }
    /* Several that passed a test are rivals for the whole, and no parts. */
    return spent.count == 1 || (spent.count && !are_rivals) ? weigh_durations(table, &spent, error)
                                                            : refuse(table, &choice.left, error);
}

/* As a "run" of 1, 1, 2, 2, 3, 3 does, which advances but is no time. */
static bool numbers_runs(const struct wly_column *column)
{
    return !wly_column_is_timed(column) && column->least <= 1 && !column->falls &&
           column->unit_steps == column->rises && !(column->clues & WLY_CLUE_FRACTION);
}

int wly_table_find_durations(struct wly_table *table, struct whylate_error *error)
{
    if (table->parts.count == 1) {
        table->total = table->parts.items[--table->parts.count];
    } else if (!table->parts.count && find_total(table, error) < 0) {
        return -1;
    }
    if (table->total) {
        struct columns parts =
            table->stage_name ? (struct columns){0} : find_parts(table, table->total);
        table->total->part = WLY_PART_DURATION;
        for (size_t i = 0; i < parts.count; i++) {
            wly_table_give_part(table, parts.items[i], WLY_PART_DURATION);
        }
    }
    const struct wly_column *time = table->times.count ? table->times.items[0] : NULL;
    if (time && (table->total || table->parts.count) && !table->stage_name && numbers_runs(time) &&
        !wly_source_setting(table->source, "time-columns")) {
        wly_table_keep_times(table, 0);
        time = NULL;
    }
    table->ends_at_time =
        time && (table->total || table->parts.count) &&
        (time->hints.is_end || (table->total && wly_step_ratio(time, table->total) < 0));
    return 0;
}
