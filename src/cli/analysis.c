#include "cli/analysis.h"

#include "base/pipes.h"
#include "base/units.h"
#include "base/words.h"
#include "cli/inventory.h"
#include "cli/terminal.h"
#include "present/advice.h"
#include "stream/rules/suggest.h"
#include "stream/source.h"

bool wly_analyse(struct wly_analysis *analysis, const struct wly_arguments *arguments, size_t first,
                 size_t count, const struct whylate_explain_options *options)
{
    *analysis = (struct wly_analysis){.reader = wly_open_operands(arguments, first, count, false)};
    if (!analysis->reader) {
        return false;
    }
    struct whylate_error error;
    analysis->explainer = whylate_explain(analysis->reader, options, &error);
    if (!analysis->explainer) {
        wly_complain("%s", error.message);
        return false;
    }
    analysis->summary = whylate_explainer_summary(analysis->explainer);
    return true;
}

void wly_analysis_close(struct wly_analysis *analysis)
{
    whylate_explainer_free(analysis->explainer);
    wly_close_input(analysis->reader);
}

void wly_print_reading(const struct wly_analysis *analysis)
{
    const struct whylate_property *property;
    for (size_t i = 0; (property = whylate_reader_property_at(analysis->reader, i)); i++) {
        if (strncmp(property->key, "read_as", strlen("read_as")) == 0) {
            const char *number = strchr(property->key, '.');
            const char *path = wly_reader_path_at(analysis->reader,
                                                  number ? strtoul(number + 1, NULL, 10) - 1 : 0);
            wly_say(stdout, "In %s, %s.\n",
                    !path || strcmp(path, "-") == 0 ? "this input" : basename(path),
                    property->value);
        }
    }
}

void wly_print_why_empty(const struct wly_analysis *analysis, FILE *file)
{
    const struct whylate_summary *summary = analysis->summary;
    struct wly_why_empty why = wly_why_empty(summary, analysis->reader);
    const char *path = whylate_reader_path(analysis->reader);
    if (why.lacks_shared_ids) {
        wly_say(file, "%s in %s, among %s record%s.\n", why.finding, path,
                wly_count(summary->records).text, wly_plural(summary->records));
    } else if (summary->dropped || summary->incomplete) {
        wly_say(file, "%s in %s: %s dropped, %s incomplete.\n", why.finding, path,
                wly_count(summary->dropped).text, wly_count(summary->incomplete).text);
    } else {
        wly_say(file, "%s in %s.\n", why.finding, path);
    }
    wly_say_lines(file, why.advice);
    fputc('\n', file);
    if (why.lacks_shared_ids) {
        char *hints = wly_describe_possible_ids(analysis->reader);
        fputc('\n', file);
        wly_print_lines(file, hints ? hints : "");
        free(hints);
    }
}

void wly_print_doubts(const struct wly_analysis *analysis, enum whylate_severity least)
{
    const struct whylate_summary *summary = analysis->summary;
    struct wly_columns columns = {.alignment = "kl"};
    for (size_t i = 0; i < summary->doubt_count && summary->doubts[i].severity >= least; i++) {
        const struct whylate_doubt *doubt = &summary->doubts[i];
        fputs(i ? "" : "Doubts:\n", stdout);
        wly_cell(&columns, "%-7s", wly_severity_name(doubt->severity));
        wly_cell(&columns, "%s.", doubt->finding);
        wly_cell(&columns, "%s", "");
        wly_cell(&columns, "%s.", doubt->remedy);
        wly_note_shown_doubt(doubt);
    }
    wly_print_columns(&columns, stdout);
    if (least <= WHYLATE_SEVERITY_SERIOUS) {
        wly_print_loss_advice(analysis->reader, stdout);
    }
}

bool wly_can_judge(const struct wly_analysis *analysis)
{
    const struct whylate_doubt *worst = analysis->summary->doubts;
    if (analysis->summary->doubt_count && worst->severity == WHYLATE_SEVERITY_FATAL) {
        wly_complain("%s cannot be judged: %s. %s", whylate_reader_path(analysis->reader),
                     worst->finding, worst->remedy);
        wly_note_shown_doubt(worst);
        return false;
    }
    return true;
}

void wly_print_why_unknown(const struct wly_analysis *analysis)
{
    const char *refusal = whylate_reader_property(analysis->reader, "switches_refused");
    bool has_switches = wly_inventory_of(analysis->reader).switches > 0;
    if (refusal) {
        wly_say(stdout, "Causes are unknown: %s\n", refusal);
    } else if (analysis->summary->lost_switches) {
        wly_say(stdout,
                "Some causes are unknown: the kernel dropped %s switch records, as the collector "
                "did not get to run. Leave it a CPU, or raise its priority.\n",
                wly_count(analysis->summary->lost_switches).text);
    } else if (whylate_reader_property(analysis->reader, "quotas_hidden")) {
        wly_say(
            stdout,
            "A wait for a CPU is unknown where the thread was either preempted, or throttled by "
            "a quota that cannot be read. Record on Linux 6.6 or later with the cgroup file "
            "system mounted, or from the host.\n");
    } else if (!has_switches && whylate_reader_property(analysis->reader, "format_version")) {
        wly_say(stdout,
                "To tell running from preempted and blocked, record with `whylate record`.\n");
    } else if (has_switches && whylate_reader_property(analysis->reader, "sockets_listened")) {
        wly_say(stdout,
                "A thread has no states from before it began to record. Where a server starts a "
                "thread or a process for each connection, a request's wait for that is unknown.\n");
    }
}

static bool shapes_analysis(const char *flag)
{
    return !wly_is_one_of(flag, "json id worst all threads help");
}

static bool reads_a_pipe(const struct wly_arguments *arguments)
{
    for (size_t i = 0; i < arguments->operand_count; i++) {
        if (strcmp(wly_readable_path(arguments->operands[i]), arguments->operands[i]) != 0) {
            return true;
        }
    }
    return false;
}

void wly_print_next_explain(const struct wly_analysis *analysis,
                            const struct wly_arguments *arguments, uint64_t id)
{
    fputs(reads_a_pipe(arguments) ? "Next, with the same input piped in: whylate explain"
                                  : "Next: whylate explain",
          stdout);
    for (size_t i = 0; i < arguments->operand_count; i++) {
        const char *path = arguments->operands[i];
        wly_print(stdout, " %s%s", path[0] == '-' && path[1] ? "./" : "",
                  wly_shell_word(path).text);
    }
    for (size_t i = 0; i < arguments->flags.count; i++) {
        const struct whylate_property *flag = &arguments->flags.items[i];
        if (shapes_analysis(flag->key)) {
            wly_print(stdout, " --%s%s%s", flag->key, *flag->value ? " " : "",
                      *flag->value ? wly_shell_word(flag->value).text : "");
        }
    }
    char buffer[WHYLATE_ID_TEXT_BYTES];
    wly_print(stdout, " --id %s\n",
              wly_shell_word(whylate_reader_id_text(analysis->reader, id, buffer)).text);
}

void wly_print_sentence(char *text, const char *after)
{
    if (text) {
        char *whole = wly_format_text("%s%s", text, after);
        wly_say_lines(stdout, whole);
        free(whole);
        free(text);
    }
}
