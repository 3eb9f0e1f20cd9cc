#include "analysis/budget.h"
#include "analysis/explainer.h"
#include "base/units.h"
#include "cli/analysis.h"
#include "cli/inventory.h"
#include "cli/terminal.h"
#include "present/period.h"
#include "stream/source.h"

struct check {
    const char *name;
    struct wly_budget budget;
    bool is_time;
    uint64_t measured, limit;
    uint64_t measured_ps; /* 0 without picoseconds */
    bool has_failed;
};

struct checks {
    WLY_ARRAY(struct check) all;
    const struct wly_analysis *analysis;
};

static bool read_budgets(const struct wly_arguments *arguments, struct checks *checks)
{
    for (size_t i = 0; i < arguments->flags.count; i++) {
        const struct whylate_property *flag = &arguments->flags.items[i];
        if (strcmp(flag->key, "budget") != 0) {
            continue;
        }
        struct check *check = WLY_APPEND(&checks->all);
        struct whylate_error error;
        if (wly_budget_parse(flag->value, &check->budget, &error) < 0) {
            wly_complain("%s", error.message);
            return false;
        }
        check->name = flag->value;
        check->is_time = true;
        check->limit = check->budget.limit_ns;
    }
    return true;
}

static void add_count(struct checks *checks, const char *name, uint64_t measured, uint64_t limit)
{
    if (limit != UINT64_MAX) {
        *WLY_APPEND(&checks->all) = (struct check){
            .name = name, .measured = measured, .limit = limit, .has_failed = measured > limit};
    }
}

static void add_journey(const struct whylate_journey *journey, void *context)
{
    struct checks *checks = context;
    for (size_t i = 0; i < checks->all.count; i++) {
        wly_budget_add(&checks->all.items[i].budget, checks->analysis->reader, journey);
    }
}

/* What was not timed may have broken any budget, unless the user excuses it. */
static bool count_untimed(const struct wly_analysis *analysis,
                          const struct wly_arguments *arguments, struct checks *checks)
{
    const struct whylate_summary *summary = analysis->summary;
    size_t budget_count = checks->all.count;
    uint64_t max_lost = 0;
    uint64_t max_doubtful = 0;
    uint64_t max_dropped = budget_count ? 0 : UINT64_MAX;
    uint64_t max_incomplete = UINT64_MAX;
    if (!wly_flag_u64(arguments, "max-lost", &max_lost) ||
        !wly_flag_u64(arguments, "max-doubtful", &max_doubtful) ||
        !wly_flag_u64(arguments, "max-dropped", &max_dropped) ||
        !wly_flag_u64(arguments, "max-incomplete", &max_incomplete)) {
        return false;
    }
    uint64_t dropped = summary->dropped + summary->flagged[__builtin_ctz(WHYLATE_JOURNEY_PARTIAL)];
    for (size_t i = 0; i < summary->doubt_count; i++) {
        const struct whylate_doubt *doubt = &summary->doubts[i];
        dropped += strcmp(doubt->name, WLY_UNLISTED_DROPS) == 0 ? doubt->count : 0;
    }
    uint64_t most_overdue = 0;
    bool senders_exceed = false;
    for (struct check *check = checks->all.items; check && check < checks->all.items + budget_count;
         check++) {
        uint64_t overdue = wly_explainer_overdue(analysis->explainer, check->limit);
        check->has_failed |=
            dropped > max_dropped || overdue > (max_incomplete == UINT64_MAX ? 0 : max_incomplete);
        most_overdue = WLY_MAX(most_overdue, overdue);
        senders_exceed |=
            wly_explainer_senders_exceed(analysis->explainer, check->budget.fraction, check->limit);
    }
    add_count(checks, "lost records", summary->lost, max_lost);
    add_count(checks, "dropped messages", dropped,
              dropped || wly_flag(arguments, "max-dropped") ? max_dropped : UINT64_MAX);
    add_count(checks, "incomplete messages", summary->incomplete, max_incomplete);
    if (most_overdue && max_incomplete == UINT64_MAX) {
        add_count(checks, "incomplete messages that are overdue", most_overdue, 0);
    }
    for (size_t i = 0; budget_count && i < summary->doubt_count; i++) {
        const struct whylate_doubt *doubt = &summary->doubts[i];
        if ((doubt->severity == WHYLATE_SEVERITY_SERIOUS && !wly_doubt_has_own_check(doubt)) ||
            (senders_exceed && strcmp(doubt->name, "send_returned") == 0)) {
            add_count(checks, doubt->name, doubt->count, max_doubtful);
        }
    }
    if (wly_inventory_of(analysis->reader).loss_unknown) {
        add_count(checks, "loss of unknown size", 1, 0);
    }
    if (!summary->records) {
        add_count(checks, "an input without records", 1, 0);
    }
    return true;
}

/* A loop that sleeps for a period after its work misses no cycle, and yet runs too seldom. */
static bool check_periods(const struct wly_analysis *analysis,
                          const struct wly_arguments *arguments, uint64_t period_ns,
                          struct checks *checks)
{
    const uint64_t forgiven_part = 50;
    const struct whylate_summary *summary = analysis->summary;
    uint64_t max_missed = 0;
    if (!wly_flag_u64(arguments, "max-missed", &max_missed)) {
        return false;
    }
    if (!period_ns && wly_flag(arguments, "max-missed")) {
        wly_complain("--max-missed counts the cycles of --period; give that too");
        return false;
    }
    uint64_t missed = 0;
    uint64_t longest_ns = 0;
    uint64_t too_fast = 0;
    for (size_t i = 0; i < summary->period_count; i++) {
        too_fast += summary->periods[i].period_ns < period_ns - period_ns / 4;
        missed += summary->periods[i].missed;
        longest_ns = WLY_MAX(longest_ns, summary->periods[i].period_ns);
    }
    if (period_ns && !summary->period_count) {
        add_count(checks, "an input without two cycles", 1, 0);
    } else if (period_ns) {
        uint64_t limit_ns = period_ns + WLY_MIN(period_ns / forgiven_part, UINT64_MAX - period_ns);
        add_count(checks, "missed cycles", missed, max_missed);
        add_count(checks, "loops with a far shorter period", too_fast, too_fast ? 0 : UINT64_MAX);
        *WLY_APPEND(&checks->all) = (struct check){.name = "period",
                                                   .is_time = true,
                                                   .measured = longest_ns,
                                                   .limit = limit_ns,
                                                   .has_failed = longest_ns > limit_ns};
    }
    return true;
}

static bool measure(const struct wly_analysis *analysis, struct checks *checks)
{
    const struct whylate_summary *summary = analysis->summary;
    struct whylate_error error;
    for (struct check *check = checks->all.items;
         check && check < checks->all.items + checks->all.count; check++) {
        if (summary->complete && wly_budget_measure(&check->budget, summary, &check->measured,
                                                    &check->measured_ps, &error) < 0) {
            wly_complain("%s: %s", whylate_reader_path(analysis->reader), error.message);
            return false;
        }
        bool is_exact = check->measured_ps && check->budget.limit_ps;
        check->has_failed =
            !summary->complete || (is_exact ? check->measured_ps > check->budget.limit_ps
                                            : check->measured > check->limit);
    }
    return true;
}

static void write_json(const struct wly_analysis *analysis, const struct checks *checks,
                       bool has_failed)
{
    struct wly_json json = {.file = stdout};
    wly_json_begin_object(&json, NULL);
    wly_json_bool(&json, "passed", !has_failed);
    wly_json_begin_array(&json, "checks");
    for (size_t i = 0; i < checks->all.count; i++) {
        const struct check *check = &checks->all.items[i];
        wly_json_begin_object(&json, NULL);
        wly_json_text(&json, "name", check->name);
        wly_json_bool(&json, "passed", !check->has_failed);
        wly_json_u64(&json, check->is_time ? "measured_ns" : "count", check->measured);
        wly_json_u64(&json, check->is_time ? "limit_ns" : "limit", check->limit);
        if (check->measured_ps) {
            wly_json_u64(&json, "measured_ps", check->measured_ps);
            wly_json_u64(&json, "limit_ps", check->budget.limit_ps);
        }
        wly_json_end_object(&json);
    }
    wly_json_end_array(&json);
    wly_json_doubts(&json, analysis->summary);
    wly_json_end_object(&json);
}

static void print_text(const struct wly_analysis *analysis, const struct checks *checks,
                       bool has_failed)
{
    const struct whylate_summary *summary = analysis->summary;
    wly_say(stdout, "%s %s: %s complete, %s dropped and %s incomplete messages\n\n",
            whylate_reader_path(analysis->reader), has_failed ? "FAILED" : "passed",
            wly_count(summary->complete).text, wly_count(summary->dropped).text,
            wly_count(summary->incomplete).text);
    struct wly_columns columns = {.alignment = "llrr"};
    wly_titles(&columns, "|check|measured|limit");
    for (size_t i = 0; i < checks->all.count; i++) {
        const struct check *check = &checks->all.items[i];
        wly_cell(&columns, "%s", check->has_failed ? "FAIL" : "ok");
        wly_cell(&columns, "%s", check->name);
        wly_cell(&columns, "%s",
                 check->is_time
                     ? (summary->complete ? wly_time(check->measured, check->measured_ps).text
                                          : "nothing")
                     : wly_count(check->measured).text);
        wly_cell(&columns, "%s",
                 check->is_time ? wly_time(check->limit, check->budget.limit_ps).text
                                : wly_count(check->limit).text);
    }
    wly_print_columns(&columns, stdout);
    if (summary->period_count && (summary->periods->missed || summary->periods->given_ns)) {
        putchar('\n');
        wly_print_sentence(wly_word_periods(analysis), summary->periods->given_ns
                                                           ? "\n"
                                                           : "\nTo fail on that, give --period.\n");
    }
    wly_print_doubts(analysis, WHYLATE_SEVERITY_NOTE);
    if (!summary->complete && has_failed) {
        wly_print_why_empty(analysis, stdout);
    }
}

static int run(const struct wly_arguments *arguments)
{
    struct wly_analysis analysis = {0};
    struct checks checks = {.analysis = &analysis};
    struct whylate_explain_options options;
    bool is_ready = wly_explain_options(arguments, &options) && read_budgets(arguments, &checks);
    options.without_causes = options.only_on_journey = true;
    options.context = &checks;
    for (size_t i = 0; i < checks.all.count; i++) {
        options.on_journey = checks.all.items[i].budget.from ? add_journey : options.on_journey;
    }
    options.with_side_hops = options.on_journey != NULL;
    int status = WLY_EXIT_BAD_INPUT;
    if (is_ready && wly_analyse(&analysis, arguments, 0, arguments->operand_count, &options) &&
        wly_can_judge(&analysis) && measure(&analysis, &checks) &&
        count_untimed(&analysis, arguments, &checks) &&
        check_periods(&analysis, arguments, options.period_ns, &checks)) {
        bool has_failed = false;
        for (size_t i = 0; i < checks.all.count; i++) {
            has_failed |= checks.all.items[i].has_failed;
        }
        if (wly_flag(arguments, "json")) {
            write_json(&analysis, &checks, has_failed);
        } else {
            print_text(&analysis, &checks, has_failed);
        }
        status = has_failed ? WLY_EXIT_CHECK_FAILED : WLY_EXIT_DONE;
    }
    for (size_t i = 0; i < checks.all.count; i++) {
        wly_budget_free(&checks.all.items[i].budget);
    }
    free(checks.all.items);
    wly_analysis_close(&analysis);
    return status;
}

const struct wly_command wly_command_check = {
    .name = "check",
    .summary = "Fail if a budget is broken, or may be by what was not timed",
    .operands = "INPUT...",
    .examples = "whylate check run --budget p99=2ms --budget max=10ms\n"
                "whylate check run --budget enqueue..dequeue:p99.9=100us --max-dropped 10\n",
    .options =
        (const struct wly_option[]){
            {"budget", "[FROM..TO:]STATISTIC=DURATION",
             "of the total, or between two stages; the statistic is pN or max", 'b'},
            {"period", "DURATION", "a cycle is due this often; budgets count from then", 0},
            {"max-missed", "N", "cycles that may be missed (default: 0)", 0},
            {"max-lost", "N", "records that may be lost (default: 0)", 0},
            {"max-dropped", "N", "messages that may be dropped (default: 0, with a budget)", 0},
            {"max-incomplete", "N",
             "messages that may be incomplete (default: any that break no budget)", 0},
            {"max-doubtful", "N", "messages that may have each other serious doubt (default: 0)",
             0},
            {"json", NULL, "print JSON", 0},
            {0}},
    .reads_input = true,
    .explains = true,
    .run = run,
};
