#include "cli/summary.h"

#include "base/units.h"
#include "cli/terminal.h"
#include "present/chain.h"
#include "present/cycles.h"
#include "present/period.h"
#include "present/short_names.h"
#include "present/stalls.h"

#define MAX_LISTED 5U

/* Of a kind with more hops than this, those are folded that have little of its time and its tail.
 */
#define HOPS_NEVER_FOLDED 6U
#define NOTABLE_PART_OF_TIME 0.1
#define NOTABLE_PART_OF_TAIL 0.03

/* Totals with more values than this have percentiles that are not exact. */
#define EXACT_VALUES 8192

struct text {
    const struct wly_analysis *analysis;
    const struct whylate_summary *summary;
    size_t limit; /* of each list */
    bool shows_all;
    bool has_left_out;
};

static void print_item(char *sentence)
{
    wly_say(stdout, "  %s\n", sentence);
    free(sentence);
}

/* How many of a list are shown. */
static size_t shown_of(struct text *text, size_t count)
{
    text->has_left_out |= count > text->limit;
    return WLY_MIN(count, text->limit);
}

static void print_counts(struct text *text)
{
    const struct whylate_summary *summary = text->summary;
    char *from = wly_word_stages(" from ", summary->first_stages);
    char *to = wly_word_stages(" to ", summary->end_stages);
    wly_say(stdout, "%s message%s%s%s: %s complete, %s dropped, %s incomplete\n",
            wly_count(summary->messages).text, wly_plural(summary->messages), from, to,
            wly_count(summary->complete).text, wly_count(summary->dropped).text,
            wly_count(summary->incomplete).text);
    free(from);
    free(to);
    for (size_t i = 0; i < shown_of(text, summary->outcome_count); i++) {
        print_item(wly_word_outcome(text->analysis, &summary->outcomes[i]));
    }
    wly_print_doubts(text->analysis, WHYLATE_SEVERITY_NOTE);
}

static void add_distribution(struct wly_columns *columns, const struct whylate_distribution *time,
                             const struct whylate_distribution *exact)
{
    wly_cell(columns, "%s", wly_count(time->count).text);
    wly_cell(columns, "%s", wly_time(time->p50_ns, exact->p50_ns).text);
    wly_cell(columns, "%s", wly_time(time->p99_ns, exact->p99_ns).text);
    wly_cell(columns, "%s", wly_time(time->max_ns, exact->max_ns).text);
}

static void add_empty_cells(struct wly_columns *columns, int count)
{
    for (int i = 0; i < count; i++) {
        wly_cell(columns, "%s", "");
    }
}

static void add_cycles(struct wly_columns *columns, const struct whylate_hop_summary *hop)
{
    if (!hop->clock) {
        wly_cell(columns, "%s", "");
        return;
    }
    wly_cell(columns, "%s, %s, %s %s",
             wly_count(wly_cycles_of(hop, hop->time.p50_ns, hop->time_ps.p50_ns)).text,
             wly_count(wly_cycles_of(hop, hop->time.p99_ns, hop->time_ps.p99_ns)).text,
             wly_count(wly_cycles_of(hop, hop->time.max_ns, hop->time_ps.max_ns)).text, hop->clock);
}

static bool is_named_above(const struct text *text, const struct whylate_hop_summary *hop)
{
    for (size_t i = 0; i < WLY_MIN(text->summary->incident_count, text->limit); i++) {
        const struct whylate_backlog *origin = &text->summary->incidents[i].origin;
        if (origin->from && origin->to && strcmp(origin->from, hop->from) == 0 &&
            strcmp(origin->to, hop->to) == 0 && hop->time.max_ns >= origin->cause_ns) {
            return true;
        }
    }
    return false;
}

static double part_of_time(const struct text *text, const struct whylate_kind_summary *kind,
                           const struct whylate_hop_summary *hop)
{
    const struct whylate_distribution *time = text->summary->has_ps ? &hop->time_ps : &hop->time;
    const struct whylate_distribution *total =
        text->summary->has_ps ? &kind->total_ps : &kind->total;
    double all = total->mean_ns * (double)total->count;
    return all > 0 ? time->mean_ns * (double)time->count / all : 0;
}

/* For each of these hops of the kind, whether it has a row. The caller frees it. */
static bool *find_shown(const struct text *text, const struct whylate_kind_summary *kind,
                        const uint32_t *numbers, size_t count)
{
    bool *is_shown = wly_allocate(count, sizeof *is_shown);
    size_t shown = 0;
    double folded = 0;
    for (size_t i = 0; i < count; i++) {
        const struct whylate_hop_summary *hop = &kind->hops[numbers[i]];
        double part = part_of_time(text, kind, hop);
        is_shown[i] = text->shows_all || count <= HOPS_NEVER_FOLDED ||
                      part > NOTABLE_PART_OF_TIME || hop->tail_share >= NOTABLE_PART_OF_TAIL ||
                      is_named_above(text, hop);
        shown += is_shown[i];
        folded += is_shown[i] ? 0 : part;
    }
    /* Where most of the time would be folded, the longest of the others fill the table. */
    for (; folded > 0.5 && shown < HOPS_NEVER_FOLDED; shown++) {
        size_t longest = 0;
        double most = -1;
        for (size_t i = 0; i < count; i++) {
            double part = is_shown[i] ? -1 : part_of_time(text, kind, &kind->hops[numbers[i]]);
            longest = part > most ? i : longest;
            most = WLY_MAX(most, part);
        }
        is_shown[longest] = true;
        folded -= most;
    }
    return is_shown;
}

/* A kind's hops in order, less those that are folded. */
struct hop_choice {
    uint32_t *numbers;
    size_t count, folded_count;
    double folded_share;
    bool has_cycles;
};

static struct hop_choice choose_hops(const struct text *text,
                                     const struct whylate_kind_summary *kind)
{
    size_t count;
    struct hop_choice choice = {.numbers = wly_hops_in_order(kind->hops, kind->hop_count, &count)};
    bool *is_shown = find_shown(text, kind, choice.numbers, count);
    for (size_t i = 0; i < count; i++) {
        const struct whylate_hop_summary *hop = &kind->hops[choice.numbers[i]];
        if (is_shown[i]) {
            choice.numbers[choice.count++] = choice.numbers[i];
            choice.has_cycles |= hop->clock != NULL;
        } else {
            choice.folded_count++;
            choice.folded_share += hop->tail_share;
        }
    }
    free(is_shown);
    return choice;
}

static void add_hop(struct wly_columns *columns, const struct whylate_hop_summary *hop,
                    bool has_cycles)
{
    wly_cell(columns, "%s", "");
    add_distribution(columns, &hop->time, &hop->time_ps);
    wly_cell(columns, "%.0f%%", 100 * hop->tail_share);
    if (has_cycles) {
        add_cycles(columns, hop);
    }
}

/* Fills the first column, once the others show how much room it has. Returns the note on that. */
static char *name_hops(struct wly_columns *columns, const struct text *text,
                       const struct whylate_kind_summary *kind, const struct hop_choice *hops)
{
    struct wly_short_names names = {.room = text->shows_all ? SIZE_MAX
                                                            : wly_room_for_first_column(columns)};
    for (size_t i = 0; i < hops->count; i++) {
        wly_short_names_add(&names, kind->hops[hops->numbers[i]].from,
                            kind->hops[hops->numbers[i]].to);
    }
    wly_short_names_shorten(&names);
    for (size_t i = 0; i < hops->count; i++) {
        char **cell = &columns->cells.items[(i + 1) * strlen(columns->alignment)];
        char *name = wly_short_hop_name(&names, &kind->hops[hops->numbers[i]]);
        free(*cell);
        *cell = wly_format_harmless("%s", name);
        free(name);
    }
    char *note = names.note;
    names.note = NULL;
    wly_short_names_free(&names);
    return note;
}

static void print_hops(struct text *text, const struct whylate_kind_summary *kind)
{
    struct hop_choice hops = choose_hops(text, kind);
    struct wly_columns columns = {.alignment = hops.has_cycles ? "lrrrrrl" : "lrrrrr"};
    wly_titles(&columns, "hop|count|p50|p99|max|of the tail|in cycles");
    for (size_t i = 0; i < hops.count; i++) {
        add_hop(&columns, &kind->hops[hops.numbers[i]], hops.has_cycles);
    }
    if (hops.folded_count) {
        wly_cell(&columns, "%s more hop%s", wly_count(hops.folded_count).text,
                 wly_plural(hops.folded_count));
        add_empty_cells(&columns, 4);
        wly_cell(&columns, "%.0f%%", 100 * hops.folded_share);
        add_empty_cells(&columns, hops.has_cycles);
    }
    wly_cell(&columns, "total");
    add_distribution(&columns, &kind->total, &kind->total_ps);
    add_empty_cells(&columns, 1 + hops.has_cycles);
    char *note = name_hops(&columns, text, kind, &hops);
    wly_print_columns(&columns, stdout);
    text->has_left_out |= hops.folded_count || note;
    if (note) {
        print_item(note);
    }
    free(hops.numbers);
}

static void print_kinds(struct text *text)
{
    const struct whylate_summary *summary = text->summary;
    size_t count = shown_of(text, summary->kind_count);
    for (size_t i = 0; i < count; i++) {
        const struct whylate_kind_summary *kind = &summary->kinds[i];
        putchar('\n');
        if (summary->kind_count > 1) {
            wly_say(stdout, "From %s: %s complete, %s late\n", kind->first_stage,
                    wly_count(kind->total.count).text, wly_count(kind->late).text);
        }
        print_hops(text, kind);
    }
    if (count < summary->kind_count) {
        printf("\nAnd %s more kind%s.\n", wly_count(summary->kind_count - count).text,
               wly_plural(summary->kind_count - count));
    }
    if (summary->total.count > EXACT_VALUES) {
        wly_say(stdout, "  Percentiles are at most 0.4%% too high; counts and maxima are exact.\n");
    }
}

static void print_tail_causes(const struct wly_analysis *analysis)
{
    const double *shares = analysis->summary->cause_tail_shares;
    size_t count;
    uint32_t *causes = wly_tail_causes_in_order(analysis->summary, &count);
    if (count > 1 || (count == 1 && causes[0] != WHYLATE_CAUSE_UNKNOWN)) {
        char *list = wly_copy_text("");
        for (size_t i = 0; i < count && shares[causes[i]] >= 0.005; i++) {
            char *longer = wly_format_text("%s%s %s %.0f%%", list, i ? "," : "",
                                           whylate_cause_name(analysis->explainer, causes[i]),
                                           100 * shares[causes[i]]);
            free(list);
            list = longer;
        }
        wly_say(stdout, "\nWhat the worst 1%% take beyond typical:%s\n", list);
        free(list);
    }
    free(causes);
}

static void print_finding(const struct text *text)
{
    const struct whylate_summary *summary = text->summary;
    wly_print_sentence(wly_word_lateness(summary), summary->incident_count ? ".\n" : "\n");
    if (summary->incident_count) {
        char *worst = wly_word_journey(text->analysis, summary->incidents->slowest);
        wly_say(stdout, "The worst: %s.\n", worst);
        free(worst);
    }
}

static void print_roots(struct text *text)
{
    const struct whylate_summary *summary = text->summary;
    if (!wly_roots_say_more(summary)) {
        return;
    }
    puts("\nThe roots, by the lateness that they caused:");
    struct wly_columns columns = {.alignment = "rrrl"};
    wly_titles(&columns, "lateness|late|episodes|root");
    for (size_t i = 0; i < shown_of(text, summary->root_count); i++) {
        const struct whylate_root *root = &summary->roots[i];
        char *words = wly_word_root(text->analysis, root->step);
        wly_cell(&columns, "%s", wly_duration(root->lateness_ns).text);
        wly_cell(&columns, "%s", wly_count(root->late_count).text);
        wly_cell(&columns, "%s", wly_count(root->episodes).text);
        wly_cell(&columns, "%s", words);
        free(words);
    }
    wly_print_columns(&columns, stdout);
}

static void print_incidents(struct text *text)
{
    const struct whylate_summary *summary = text->summary;
    size_t count = shown_of(text, summary->incident_count);
    if (count) {
        printf("\nThe %sincident%s:\n", count < summary->incident_count ? "worst " : "",
               wly_plural(count));
    }
    for (size_t i = 0; i < count; i++) {
        print_item(wly_word_incident(text->analysis, &summary->incidents[i]));
    }
}

static void print_telling_fields(struct text *text)
{
    if (text->summary->finding_count) {
        wly_say(
            stdout,
            "\nWhat sets slow messages apart (it goes with slowness, and need not cause it):\n");
    }
    for (size_t i = 0; i < shown_of(text, text->summary->finding_count); i++) {
        print_item(wly_word_finding(&text->summary->findings[i]));
    }
}

void wly_print_summary(const struct wly_analysis *analysis, const struct wly_arguments *arguments)
{
    const struct whylate_summary *summary = analysis->summary;
    bool shows_all = wly_flag(arguments, "all") != NULL;
    struct text text = {analysis, summary, shows_all ? SIZE_MAX : MAX_LISTED, shows_all, false};
    wly_print_sentence(wly_word_standstills(analysis), "\n");
    if (!summary->complete) {
        if (summary->hop_count || summary->dropped) {
            print_counts(&text);
            putchar('\n');
        }
        wly_print_sentence(wly_word_periods(analysis), "\n\n");
        wly_print_why_empty(analysis, stdout);
        return;
    }
    const struct whylate_gap *gap = wly_gaps_lead(analysis) ? wly_worst_gap(analysis) : NULL;
    if (gap) {
        wly_print_sentence(wly_word_periods(analysis), summary->incident_count ? "\n\n" : "\n");
    }
    if (!gap || summary->incident_count) {
        print_finding(&text);
    }
    print_roots(&text);
    print_incidents(&text);
    print_telling_fields(&text);
    putchar('\n');
    print_counts(&text);
    print_kinds(&text);
    print_tail_causes(analysis);
    char *periods = gap ? NULL : wly_word_periods(analysis);
    fputs(periods ? "\n" : "", stdout);
    wly_print_sentence(periods, "\n");
    if (text.has_left_out || summary->incident_count || gap) {
        puts(text.has_left_out ? "\n--all shows what is left out." : "");
    }
    if (gap) {
        wly_print_next_explain(analysis, arguments, gap->id);
    } else if (summary->incident_count) {
        if (summary->cause_tail_shares[WHYLATE_CAUSE_UNKNOWN] > 0.5 &&
            !wly_flag(arguments, "no-causes")) {
            wly_print_why_unknown(analysis);
        }
        wly_print_next_explain(analysis, arguments, summary->incidents->slowest->id);
    }
}
