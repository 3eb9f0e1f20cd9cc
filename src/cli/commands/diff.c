#include "analysis/comparison.h"
#include "analysis/explainer.h"
#include "base/output.h"
#include "base/units.h"
#include "base/words.h"
#include "cli/analysis.h"
#include "cli/terminal.h"
#include "present/chain.h"
#include "present/draw/comparison_page.h"

static const char *const change_names[] = {
    [WLY_WITHIN_NOISE] = "within noise",
    [WLY_SLOWER] = "slower",
    [WLY_FASTER] = "faster",
    [WLY_TOO_FEW] = "too few to tell",
    [WLY_ONLY_BEFORE] = "only before",
    [WLY_ONLY_AFTER] = "only after",
};

static bool has_moved(const struct wly_difference *difference)
{
    return difference->change == WLY_SLOWER || difference->change == WLY_FASTER;
}

static bool has_root_moved(const struct wly_root_difference *root)
{
    return root->change != WLY_WITHIN_NOISE && root->step->cause != WHYLATE_CAUSE_UNKNOWN;
}

static const struct wly_analysis *run_of(const struct wly_root_difference *root,
                                         const struct wly_analysis runs[2])
{
    return &runs[root->explainer == runs[1].explainer];
}

static void write_roots(struct wly_json *json, const struct wly_root_differences *roots,
                        const struct wly_analysis runs[2])
{
    wly_json_begin_array(json, "roots");
    for (size_t i = 0; i < roots->all.count; i++) {
        const struct wly_root_difference *root = &roots->all.items[i];
        wly_json_begin_object(json, NULL);
        wly_json_u64(json, "before_ns", root->before_ns);
        wly_json_u64(json, "after_ns", root->after_ns);
        wly_json_text(json, "change", change_names[root->change]);
        wly_json_step(json, "root", run_of(root, runs), root->step);
        wly_json_end_object(json);
    }
    wly_json_end_array(json);
}

static void print_roots(const struct wly_root_differences *roots, const struct wly_analysis runs[2])
{
    struct wly_columns columns = {.alignment = "rrll"};
    wly_titles(&columns, "before|after||root");
    size_t moved = 0;
    for (size_t i = 0; i < roots->all.count; i++) {
        const struct wly_root_difference *root = &roots->all.items[i];
        if (has_root_moved(root)) {
            char *words = wly_word_root(run_of(root, runs), root->step);
            wly_cell(&columns, "%s", root->before_ns ? wly_duration(root->before_ns).text : "");
            wly_cell(&columns, "%s", root->after_ns ? wly_duration(root->after_ns).text : "");
            wly_cell(&columns, "%s", change_names[root->change]);
            wly_cell(&columns, "%s", words);
            free(words);
            moved++;
        }
    }
    if (moved) {
        puts("\nRoots whose lateness moved:");
        wly_print_columns(&columns, stdout);
    }
    wly_clear_columns(&columns);
}

static void write_json(const struct wly_differences *differences,
                       const struct wly_root_differences *roots, const struct wly_analysis runs[2])
{
    struct wly_json json = {.file = stdout};
    wly_json_begin_object(&json, NULL);
    wly_json_begin_array(&json, "differences");
    for (size_t i = 0; i < differences->all.count; i++) {
        const struct wly_difference *difference = &differences->all.items[i];
        wly_json_begin_object(&json, NULL);
        wly_json_text(&json, "from", difference->from);
        wly_json_text(&json, "to", difference->to);
        wly_json_u64(&json, "occurrence", difference->occurrence);
        wly_json_text(&json, "statistic", difference->is_cause ? "mean" : difference->measure);
        wly_json_text(&json, "cause", difference->is_cause ? difference->measure : NULL);
        wly_json_u64(&json, "before_ns", difference->before_ns);
        wly_json_u64(&json, "after_ns", difference->after_ns);
        if (difference->before_ps || difference->after_ps) {
            wly_json_u64(&json, "before_ps", difference->before_ps);
            wly_json_u64(&json, "after_ps", difference->after_ps);
        }
        wly_json_text(&json, "change", change_names[difference->change]);
        wly_json_bool(&json, "beyond_noise", has_moved(difference));
        wly_json_end_object(&json);
    }
    wly_json_end_array(&json);
    write_roots(&json, roots, runs);
    for (int i = 0; i < 2; i++) {
        wly_json_begin_object(&json, i ? "after" : "before");
        wly_json_doubts(&json, runs[i].summary);
        wly_json_end_object(&json);
    }
    wly_json_end_object(&json);
}

static void add_row(struct wly_columns *columns, const struct wly_difference *difference)
{
    if (!difference->from) {
        wly_cell(columns, "total");
    } else if (difference->occurrence) {
        wly_cell(columns, "%s → %s (%u)", difference->from, difference->to,
                 difference->occurrence + 1);
    } else {
        wly_cell(columns, "%s → %s", difference->from, difference->to);
    }
    wly_cell(columns, "%s%s", difference->is_cause ? "mean " : "", difference->measure);
    wly_cell(columns, "%s",
             difference->change == WLY_ONLY_AFTER
                 ? ""
                 : wly_time(difference->before_ns, difference->before_ps).text);
    wly_cell(columns, "%s",
             difference->change == WLY_ONLY_BEFORE
                 ? ""
                 : wly_time(difference->after_ns, difference->after_ps).text);
    double before_ns = wly_exact_ns(difference->before_ns, difference->before_ps);
    if (before_ns > 0 && difference->change != WLY_ONLY_BEFORE) {
        wly_cell(columns, "%+.0f%%",
                 100 * (wly_exact_ns(difference->after_ns, difference->after_ps) / before_ns - 1));
    } else {
        wly_cell(columns, "%s", "");
    }
    wly_cell(columns, "%s", change_names[difference->change]);
}

static bool is_of_unknown_cause(const struct wly_difference *difference)
{
    return difference->is_cause && strcmp(difference->measure, "unknown") == 0;
}

static const char *finding_of(const struct wly_differences *differences,
                              const struct wly_root_differences *roots)
{
    size_t moved = 0;
    size_t unshared = 0;
    for (size_t i = 0; i < differences->all.count; i++) {
        const struct wly_difference *difference = &differences->all.items[i];
        moved += has_moved(difference) && !is_of_unknown_cause(difference);
        unshared += difference->change >= WLY_ONLY_BEFORE;
    }
    const char *finding = moved ? "Something moved beyond noise" : "Nothing moved beyond noise";
    if (!moved && differences->all.items[1].change == WLY_TOO_FEW) {
        finding = "The p99 moved, but on too few messages or stalls to tell that from noise";
    }
    for (size_t i = 0; !moved && i < roots->all.count; i++) {
        if (has_root_moved(&roots->all.items[i])) {
            finding = "Rare delays moved, but no percentile did beyond noise";
        }
    }
    finding = !moved && unshared
                  ? "The runs differ in their hops; what they share did not move beyond noise"
                  : finding;
    finding =
        !moved && differences->all.items->change == WLY_TOO_FEW
            ? "Each run needs 32 messages, and must be even enough, to tell a change from noise"
            : finding;
    return finding;
}

static void print_text(const struct wly_differences *differences,
                       const struct wly_root_differences *roots, const struct wly_analysis runs[2],
                       bool shows_all)
{
    struct wly_columns columns = {.alignment = "llrrrl"};
    wly_titles(&columns, "hop||before|after|change");
    size_t hidden = 0;
    for (size_t i = 0; i < differences->all.count; i++) {
        const struct wly_difference *difference = &differences->all.items[i];
        bool is_notable = (has_moved(difference) && !is_of_unknown_cause(difference)) ||
                          difference->change >= WLY_ONLY_BEFORE;
        hidden += difference->from && !is_notable && !shows_all;
        if (!difference->from || is_notable || shows_all) {
            add_row(&columns, difference);
        }
    }
    wly_say(stdout, "%s (%s messages before, %s after).\n\n", finding_of(differences, roots),
            wly_count(runs[0].summary->complete).text, wly_count(runs[1].summary->complete).text);
    wly_print_columns(&columns, stdout);
    if (hidden) {
        printf("  --all shows the other %zu measures.\n", hidden);
    }
    print_roots(roots, runs);
    for (int i = 0; i < 2; i++) {
        const struct whylate_summary *summary = runs[i].summary;
        if (summary->doubt_count && summary->doubts->severity >= WHYLATE_SEVERITY_SERIOUS) {
            wly_say(
                stdout,
                "\nNot compared, %s: %s dropped and %s incomplete messages, and %s lost records.\n",
                i ? "after" : "before", wly_count(summary->dropped).text,
                wly_count(summary->incomplete).text, wly_count(summary->lost).text);
            wly_print_doubts(&runs[i], WHYLATE_SEVERITY_SERIOUS);
        }
    }
    wly_say(
        stdout,
        "\nNoise is judged within each run. To see how runs differ on this host, diff two runs of "
        "the same program.\n");
}

struct excuses {
    uint64_t dropped, incomplete, lost, doubtful;
};

static uint64_t count_of(const struct wly_analysis *run, const char *name, uint64_t longest_ns)
{
    if (strcmp(name, "incomplete") == 0) {
        return wly_explainer_overdue(run->explainer, longest_ns);
    }
    for (size_t i = 0; i < run->summary->doubt_count; i++) {
        if (strcmp(run->summary->doubts[i].name, name) == 0) {
            return run->summary->doubts[i].count;
        }
    }
    return 0;
}

/* The name of a serious doubt that the second run has more of than the first, or NULL. */
static const char *more_untimed(const struct wly_analysis runs[2], struct excuses excuses)
{
    const struct whylate_summary *after = runs[1].summary;
    for (size_t i = 0;
         i < after->doubt_count && after->doubts[i].severity >= WHYLATE_SEVERITY_SERIOUS; i++) {
        const char *name = after->doubts[i].name;
        uint64_t excused = wly_is_one_of(name, "dropped partial") ? excuses.dropped
                           : wly_is_one_of(name, "incomplete")    ? excuses.incomplete
                           : wly_is_one_of(name, "lost_records")  ? excuses.lost
                           : wly_is_one_of(name, "lossy")         ? UINT64_MAX
                                                                  : excuses.doubtful;
        uint64_t count = count_of(&runs[1], name, after->total.max_ns);
        if (count > excused &&
            wly_share_has_grown(count_of(&runs[0], name, runs[0].summary->total.max_ns),
                                runs[0].summary->messages, count, after->messages)) {
            return name;
        }
    }
    return NULL;
}

static uint64_t arrivals_at(const struct whylate_hop_summary *hops, size_t count, const char *stage)
{
    uint64_t arrivals = 0;
    for (size_t i = 0; i < count; i++) {
        arrivals += strcmp(hops[i].to, stage) == 0 ? hops[i].time.count : 0;
    }
    return arrivals;
}

static const struct whylate_kind_summary *kind_from(const struct whylate_summary *summary,
                                                    const char *stage)
{
    for (size_t i = 0; stage && i < summary->kind_count; i++) {
        if (summary->kinds[i].first_stage && strcmp(summary->kinds[i].first_stage, stage) == 0) {
            return &summary->kinds[i];
        }
    }
    return NULL;
}

/* Where a consumer is wholly dead, the second run seems whole by itself, and only shorter. Returns
 * an end that most messages of some kind had in the first run, and none has in the second. */
static const char *vanished_end(const struct wly_analysis runs[2], struct excuses excuses)
{
    const struct whylate_summary *before = runs[0].summary;
    const struct whylate_summary *after = runs[1].summary;
    for (const char *const *end = before->end_stages; *end; end++) {
        for (size_t i = 0; i < before->kind_count; i++) {
            const struct whylate_kind_summary *kind = &before->kinds[i];
            if (2 * arrivals_at(kind->hops, kind->hop_count, *end) <= kind->total.count) {
                continue;
            }
            const struct whylate_kind_summary *same = kind_from(after, kind->first_stage);
            /* A rare kind may well be absent from a run. */
            uint64_t cut_short = same ? same->total.count
                                 : kind->total.count * WLY_USUAL_PART >= before->complete
                                     ? after->messages
                                     : 0;
            if (cut_short > excuses.incomplete &&
                !arrivals_at(after->hops, after->hop_count, *end)) {
                return *end;
            }
        }
    }
    return NULL;
}

static int compare(const struct wly_arguments *arguments, const struct wly_analysis runs[2],
                   struct wly_run_blocks *const blocks[2], struct excuses excuses,
                   double least_change)
{
    struct wly_compared_run compared[2];
    for (int i = 0; i < 2; i++) {
        if (!runs[i].summary->complete) {
            wly_print_why_empty(&runs[i], stderr);
            return WLY_EXIT_BAD_INPUT;
        }
        if (wly_flag(arguments, "fail") && !wly_can_judge(&runs[i])) {
            return WLY_EXIT_BAD_INPUT;
        }
        compared[i] = (struct wly_compared_run){runs[i].explainer, runs[i].summary, blocks[i]};
    }
    struct wly_differences differences = wly_compare_runs(&compared[0], &compared[1], least_change);
    struct wly_root_differences roots = wly_compare_roots(&compared[0], &compared[1]);
    const char *page = wly_flag(arguments, "output");
    struct wly_comparison comparison = {runs, &differences, &roots,
                                        finding_of(&differences, &roots), change_names};
    struct whylate_error error;
    if (page && wly_comparison_page_save(&comparison, page, &error) < 0) {
        free(roots.all.items);
        free(differences.all.items);
        return wly_complain("%s", error.message);
    }
    if (wly_flag(arguments, "json")) {
        write_json(&differences, &roots, runs);
    } else {
        print_text(&differences, &roots, runs, wly_flag(arguments, "all") != NULL);
    }
    free(roots.all.items);
    bool is_slower = false;
    for (size_t i = 0; i < differences.all.count; i++) {
        is_slower |=
            differences.all.items[i].change == WLY_SLOWER && !differences.all.items[i].is_cause;
    }
    const char *untimed = wly_flag(arguments, "fail") ? more_untimed(runs, excuses) : NULL;
    if (untimed) {
        wly_complain("%s has more of the doubt '%s' than %s, which may hide what is slower",
                     whylate_reader_path(runs[1].reader), untimed,
                     whylate_reader_path(runs[0].reader));
        free(differences.all.items);
        return WLY_EXIT_CHECK_FAILED;
    }
    const char *end = vanished_end(runs, excuses);
    if (end) {
        wly_complain(
            "no message of %s reached %s, where those of %s end, so their totals cannot be "
            "compared; if that is meant, give --to a stage that both have",
            whylate_reader_path(runs[1].reader), end, whylate_reader_path(runs[0].reader));
        is_slower = true;
    }
    bool is_undecided = !is_slower && differences.all.items->change == WLY_TOO_FEW;
    free(differences.all.items);
    if (is_undecided && wly_flag(arguments, "fail")) {
        return wly_complain("--fail cannot judge runs of fewer than 32 complete messages, or so "
                            "uneven that a doubled "
                            "p50 may be noise; record longer ones");
    }
    return is_slower && wly_flag(arguments, "fail") ? WLY_EXIT_CHECK_FAILED : WLY_EXIT_DONE;
}

static int run(const struct wly_arguments *arguments)
{
    uint64_t least_percent = 5;
    if (arguments->operand_count != 2) {
        return wly_complain("diff needs two inputs: whylate diff BEFORE AFTER");
    }
    const char *page = wly_flag(arguments, "output");
    if (page && !wly_has_ending(page, ".html .htm")) {
        return wly_complain("%s: -o writes a web page; end the name in .html", page);
    }
    if (page && (wly_output_would_replace(page, arguments->operands[0]) ||
                 wly_output_would_replace(page, arguments->operands[1]))) {
        return wly_complain("%s: the output would replace an input; give -o another path", page);
    }
    struct whylate_explain_options options;
    struct excuses excuses = {0};
    if (!wly_explain_options(arguments, &options) ||
        !wly_flag_u64(arguments, "least-change", &least_percent) ||
        !wly_flag_u64(arguments, "max-dropped", &excuses.dropped) ||
        !wly_flag_u64(arguments, "max-incomplete", &excuses.incomplete) ||
        !wly_flag_u64(arguments, "max-lost", &excuses.lost) ||
        !wly_flag_u64(arguments, "max-doubtful", &excuses.doubtful)) {
        return WLY_EXIT_BAD_INPUT;
    }
    struct wly_analysis runs[2] = {0};
    struct wly_run_blocks *blocks[2] = {wly_run_blocks_new(), wly_run_blocks_new()};
    bool is_read = true;
    for (size_t i = 0; i < 2 && is_read; i++) {
        options.diagnose = true;
        options.on_journey = wly_run_blocks_add;
        options.context = blocks[i];
        is_read = wly_analyse(&runs[i], arguments, i, 1, &options);
    }
    int status = is_read ? compare(arguments, runs, blocks, excuses, (double)least_percent / 100)
                         : WLY_EXIT_BAD_INPUT;
    for (size_t i = 0; i < 2; i++) {
        wly_analysis_close(&runs[i]);
        wly_run_blocks_free(blocks[i]);
    }
    return status;
}

const struct wly_command wly_command_diff = {
    .name = "diff",
    .summary = "Say which hops and causes moved between two runs, and whether beyond noise",
    .operands = "BEFORE AFTER",
    .examples = "whylate diff run-main run-branch\nwhylate diff run-main run-branch --fail "
                "--least-change 20\n",
    .options =
        (const struct wly_option[]){
            {"output", "PATH", "also write the comparison as a web page", 'o'},
            {"all", NULL, "also list what did not move", 0},
            {"least-change", "PERCENT", "a smaller change counts as noise (default: 5)", 0},
            {"fail", NULL,
             "exit with 1 if a percentile is slower beyond noise, or more was not timed", 0},
            {"max-dropped", "N", "with --fail: dropped messages that are excused (default: 0)", 0},
            {"max-incomplete", "N", "likewise, overdue ones", 0},
            {"max-lost", "N", "likewise, lost records", 0},
            {"max-doubtful", "N", "likewise, messages with each other serious doubt", 0},
            {"json", NULL, "print JSON", 0},
            {0}},
    .reads_input = true,
    .explains = true,
    .run = run,
};
