/* The rows and lanes of present/rows.h, as a table with bars. */
#include <inttypes.h>
#include <math.h>

#include "cli/journey.h"
#include "cli/terminal.h"
#include "present/chain.h"
#include "present/rows.h"
#include "present/spans.h"

#define BAR_CELLS 20
#define MAX_UNFOLDED_HOPS 10

/* A hop's main cause is shown if the hop is at least this part of the journey. */
#define NOTABLE_PART 10

/* How much of each cell of the axis is taken, from 0 to 1. */
struct bar {
    double cells[BAR_CELLS];
    int first_cell;
    bool is_begun;
};

struct table {
    const struct wly_analysis *analysis;
    const struct whylate_journey *journey;
    struct wly_journey_rows rows;
    struct wly_columns columns;
    bool has_fold;
};

static void extend(struct bar *bar, const struct wly_journey_rows *rows, double start, double end)
{
    double left = (start - rows->low) / (rows->high - rows->low) * BAR_CELLS;
    double right = (end - rows->low) / (rows->high - rows->low) * BAR_CELLS;
    if (!bar->is_begun) {
        bar->first_cell = (int)fmin(fmax(left, 0), BAR_CELLS - 1);
        bar->is_begun = true;
    }
    for (int i = 0; i < BAR_CELLS; i++) {
        bar->cells[i] += fmax(fmin(right, i + 1) - fmax(left, i), 0);
    }
}

/* A bar that fills no cell is a thin line where it begins. */
static void add_bar(struct table *table, const struct bar *bar, const char *block)
{
    int count = BAR_CELLS;
    while (count && bar->cells[count - 1] < 0.5) {
        count--;
    }
    char text[BAR_CELLS * sizeof "█"];
    char *end = text;
    for (int i = 0; i < count; i++) {
        end = stpcpy(end, bar->cells[i] < 0.5 ? " " : block);
    }
    if (count) {
        wly_cell(&table->columns, "%s", text);
    } else {
        wly_cell(&table->columns, "%*s▏", bar->first_cell, "");
    }
}

static void add_time(struct table *table, const struct wly_journey_row *row)
{
    const struct whylate_reader *reader = table->analysis->reader;
    const struct whylate_hop *hop = &row->sum;
    struct wly_words time = wly_time(hop->ns, hop->ps);
    uint64_t uncertainty_ns = row->kind == WLY_ROW_HOP ? wly_hop_uncertainty_ns(reader, hop) : 0;
    uint64_t cycles;
    double slots;
    if (row->kind == WLY_ROW_HOP && wly_hop_slots(reader, hop, &slots) && hop->ns) {
        wly_cell(&table->columns, "%s (%.12g slot%s)", time.text, round(slots * 100) / 100,
                 slots == 1 ? "" : "s");
    } else if (row->kind == WLY_ROW_HOP && wly_hop_cycles(reader, hop, &cycles) && cycles &&
               !whylate_reader_property(reader, "times_are")) {
        wly_cell(&table->columns, "%s (%" PRIu64 " %s cycle%s)", time.text, cycles,
                 whylate_reader_stream(reader, hop->to_record->stream)->clock->name,
                 wly_plural(cycles));
    } else {
        wly_cell(&table->columns, "%s%s%s", time.text, uncertainty_ns ? " ± " : "",
                 uncertainty_ns ? wly_duration(uncertainty_ns).text : "");
    }
}

/* The slow hop has the verdict's cause, which need not be its longest. */
static void add_cause(struct table *table, const struct wly_journey_row *row)
{
    const struct whylate_journey *journey = table->journey;
    const struct whylate_verdict *verdict = &journey->verdict;
    struct whylate_cause_time blamed = {verdict->cause, verdict->cause_ns, journey->cause_ps};
    const struct whylate_cause_time *cause =
        row->sum.ns >= journey->total_ns / NOTABLE_PART ? wly_main_cause(&row->sum) : NULL;
    if ((size_t)(row - table->rows.all.items) == table->rows.blamed && !verdict->other_branch &&
        verdict->cause != WHYLATE_CAUSE_UNKNOWN) {
        cause = &blamed;
    }
    if (cause && row->kind == WLY_ROW_HOP) {
        wly_cell(&table->columns, "%s %s",
                 whylate_cause_name(table->analysis->explainer, cause->cause),
                 wly_time(cause->ns, cause->ps).text);
    } else {
        wly_cell(&table->columns, "%s", "");
    }
}

static void add_row(struct table *table, const struct wly_journey_row *row, const struct bar *bar)
{
    wly_cell(&table->columns, "%s", row->name);
    add_time(table, row);
    wly_cell(&table->columns, "%s",
             row->sum.is_rare ? "rare" : wly_time(row->sum.typical_ns, row->sum.typical_ps).text);
    add_bar(table, bar, "█");
    add_cause(table, row);
}

static void add_lanes(struct table *table)
{
    for (size_t i = 0; i < table->rows.lanes.all.count; i++) {
        const struct wly_chain_lane *lane = &table->rows.lanes.all.items[i];
        struct bar bar = {0};
        extend(&bar, &table->rows, lane->start, lane->end);
        wly_cell(&table->columns, "└ %s", lane->name);
        wly_cell(&table->columns, "%s", wly_span_words(table->analysis->summary, lane->span).text);
        wly_cell(&table->columns, "%s", "");
        add_bar(table, &bar, "▒");
        char *doing = wly_word_step_briefly(table->analysis, lane->step);
        wly_cell(&table->columns, "%s", doing);
        free(doing);
    }
}

static void add_titles(struct table *table)
{
    const struct whylate_summary *summary = table->analysis->summary;
    char *low =
        table->rows.low < 0
            ? wly_format_text("-%s", wly_span_words(summary, (uint64_t)-table->rows.low).text)
            : wly_copy_text("0");
    struct wly_words high = wly_span_words(summary, (uint64_t)fmin(table->rows.high, 1.8e19));
    int gap = BAR_CELLS - wly_text_columns(low) - wly_text_columns(high.text);
    char *titles = wly_format_text("hop|time|typical|%s%*s%s", gap > 0 ? low : "", WLY_MAX(gap, 0),
                                   "", gap > 0 ? high.text : "");
    wly_titles(&table->columns, titles);
    free(titles);
    free(low);
}

/* One for each row. The caller frees them. */
static struct bar *bars_of(const struct table *table)
{
    struct bar *bars = wly_allocate(table->rows.all.count, sizeof *bars);
    double start = 0;
    for (size_t i = 0; i < table->journey->hop_count; i++) {
        const struct whylate_hop *hop = &table->journey->hops[i];
        double end = start + (double)wly_span_from(table->analysis->summary, hop->ns, hop->ps);
        if (table->rows.row_of_hop[i] != WLY_NO_ROW) {
            extend(&bars[table->rows.row_of_hop[i]], &table->rows, start, end);
        }
        start = end;
    }
    return bars;
}

static struct table table_of(const struct wly_analysis *analysis,
                             const struct whylate_journey *journey, struct wly_row_options options)
{
    struct table table = {analysis,
                          journey,
                          wly_journey_rows_of(analysis, journey, options),
                          {.alignment = "lrrkl"},
                          false};
    struct bar *bars = bars_of(&table);
    add_titles(&table);
    for (size_t i = 0; i <= table.rows.all.count; i++) {
        if (i == table.rows.rows_before_lanes) {
            add_lanes(&table);
        }
        if (i < table.rows.all.count) {
            add_row(&table, &table.rows.all.items[i], &bars[i]);
            table.has_fold |= table.rows.all.items[i].kind != WLY_ROW_HOP;
        }
    }
    free(bars);
    return table;
}

static void free_table(struct table *table)
{
    wly_clear_columns(&table->columns);
    wly_journey_rows_free(&table->rows);
}

void wly_print_picture(const struct wly_analysis *analysis, const struct whylate_journey *journey,
                       bool shows_all)
{
    struct wly_row_options options = {shows_all ? SIZE_MAX : MAX_UNFOLDED_HOPS, !shows_all,
                                      SIZE_MAX};
    struct table table = table_of(analysis, journey, options);
    if (!shows_all) {
        options.name_room = wly_room_for_first_column(&table.columns);
        free_table(&table);
        table = table_of(analysis, journey, options);
    }
    if (table.rows.all.count || table.rows.lanes.all.count) {
        putchar('\n');
        wly_print_columns(&table.columns, stdout);
    }
    if (!shows_all && (table.has_fold || table.rows.note)) {
        wly_say(stdout, "  %s%s--all shows %s.\n", table.rows.note ? table.rows.note : "",
                table.rows.note ? " " : "", table.has_fold ? "every hop" : "them whole");
    }
    free_table(&table);
}
