#include "cli/consuming.h"

#include <signal.h>
#include <stdio.h>

#include <whylate/builtin.h>

#include "base/output.h"
#include "base/progress.h"
#include "live/pass.h"

static struct whylate_pass *running_pass;

/* Every value of a flag that may be repeated, with `joint` between them. The caller frees it. */
static char *join_flag(const struct wly_arguments *arguments, const char *name, const char *joint)
{
    char *joined = wly_copy_text("");
    for (size_t i = 0; i < arguments->flags.count; i++) {
        const struct whylate_property *flag = &arguments->flags.items[i];
        if (strcmp(flag->key, name) == 0) {
            char *before = joined;
            joined = wly_format_text("%s%s%s", before, *before ? joint : "", flag->value);
            free(before);
        }
    }
    return joined;
}

int wly_add_selection(struct whylate_pass *pass, const struct wly_arguments *arguments)
{
    char *events = join_flag(arguments, "events", ",");
    char *streams = join_flag(arguments, "streams", ",");
    struct whylate_error error;
    int status = wly_pass_narrow(pass, events, streams, NULL, &error);
    free(events);
    free(streams);
    for (size_t i = 0; status == 0 && i < arguments->flags.count; i++) {
        if (strcmp(arguments->flags.items[i].key, "where") == 0) {
            status = wly_pass_narrow(pass, NULL, NULL, arguments->flags.items[i].value, &error);
        }
    }
    return status < 0 ? wly_complain("%s", error.message) : WLY_EXIT_DONE;
}

/* Says so if an output at `path` would take the place of a file that the command reads. */
static bool spares_inputs(const struct wly_arguments *arguments, const char *path)
{
    bool replaces = false;
    for (size_t i = 0; i < arguments->operand_count; i++) {
        replaces |= wly_output_would_replace(path, arguments->operands[i]);
    }
    for (size_t i = 0; i < arguments->flags.count; i++) {
        const struct whylate_property *flag = &arguments->flags.items[i];
        bool is_read = strcmp(flag->key, "declare") == 0 || strcmp(flag->key, "rules") == 0;
        replaces |= is_read && wly_output_would_replace(path, flag->value);
    }
    if (replaces) {
        wly_complain("%s: the output would replace the input; give it another path", path);
    }
    return !replaces;
}

static int add_built_in(struct whylate_pass *pass, const struct wly_arguments *arguments,
                        const struct whylate_consumer *consumer)
{
    struct whylate_error error;
    if (whylate_pass_add(pass, consumer, &error) < 0) {
        return wly_complain("%s", error.message);
    }
    return wly_add_selection(pass, arguments);
}

int wly_add_text(struct whylate_pass *pass, const struct wly_arguments *arguments, const char *path)
{
    struct whylate_text_options options = {.line = wly_flag(arguments, "line")};
    if (!wly_flag_u64(arguments, "limit", &options.limit) || !spares_inputs(arguments, path)) {
        return WLY_EXIT_BAD_INPUT;
    }
    if (wly_flag(arguments, "limit") && options.limit == 0) {
        return wly_complain("--limit takes a number from 1; leave it out to print every line");
    }
    if (!options.line && wly_has_ending(path, ".csv .json .jsonl .ndjson .parquet")) {
        return wly_complain("%s: these are lines for people, not a table; use `whylate export`, or "
                            "end the name in .txt",
                            path);
    }
    if (strcmp(path, "-") == 0) {
        wly_progress_enable(false); /* the lines, or a pager, have the terminal */
    }
    struct whylate_consumer consumer;
    struct whylate_error error;
    if (whylate_text_consumer(&consumer, path, &options, &error) < 0) {
        return wly_complain("%s", error.message);
    }
    consumer.all_records = wly_flag(arguments, "all-records") != NULL;
    return add_built_in(pass, arguments, &consumer);
}

int wly_add_statistics(struct whylate_pass *pass, const struct wly_arguments *arguments,
                       const char *path)
{
    static const char *const formats[] = {"", "gem5", "json", "csv"};
    struct whylate_statistics_options options = {.declarations = wly_flag(arguments, "declare"),
                                                 .reset = wly_flag(arguments, "reset") != NULL};
    const char *format = wly_flag(arguments, "json") ? "json" : wly_flag(arguments, "format");
    while (format && strcasecmp(format, formats[options.format]) != 0) {
        if (++options.format == WLY_COUNT_OF(formats)) {
            return wly_complain("statistics have no format '%s'; use gem5, json or csv", format);
        }
    }
    if (!format && wly_has_ending(path, ".jsonl .ndjson .parquet .tsv .xlsx")) {
        return wly_complain("%s: statistics are not written in that format; end the name in .txt, "
                            ".json or .csv",
                            path);
    }
    if (!wly_flag_duration(arguments, "period", &options.period_ns) ||
        !spares_inputs(arguments, path)) {
        return WLY_EXIT_BAD_INPUT;
    }
    struct whylate_consumer consumer;
    struct whylate_error error;
    if (whylate_statistics_consumer(&consumer, path, &options, &error) < 0) {
        return wly_complain("%s", error.message);
    }
    return add_built_in(pass, arguments, &consumer);
}

int wly_add_export(struct whylate_pass *pass, const struct wly_arguments *arguments,
                   const char *format, const char *path,
                   const struct whylate_export_options *options)
{
    if (!spares_inputs(arguments, path)) {
        return WLY_EXIT_BAD_INPUT;
    }
    struct whylate_consumer consumer;
    struct whylate_error error;
    if (whylate_export_consumer(&consumer, format, path, options, &error) < 0) {
        return wly_complain("%s", error.message);
    }
    /* A setting is only the last of a repeated flag, and the pass is narrowed to all of them. */
    consumer.events = wly_flag(arguments, "events") ? NULL : consumer.events;
    consumer.streams = wly_flag(arguments, "streams") ? NULL : consumer.streams;
    consumer.where = wly_flag(arguments, "where") ? NULL : consumer.where;
    return add_built_in(pass, arguments, &consumer);
}

/* The others run on, perhaps for hours, so the user should not have to wait for the news. */
static void say_failed(const char *consumer, const char *message, void *context)
{
    (void)context;
    wly_complain("%s has stopped: %s", consumer, message);
}

/* A consumer's thread blocks signals. Letting this one in ends `print -f | head` quietly. */
static void heed_broken_pipe(const char *consumer, const char *message, void *context)
{
    (void)consumer;
    (void)message;
    (void)context;
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_UNBLOCK, &broken_pipe, NULL);
}

static void stop_pass(int signal_number)
{
    (void)signal_number;
    whylate_pass_stop(running_pass);
}

/* A second signal ends the command, in case a consumer is stuck. */
static void on_interrupt(void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

int wly_run_consumers(const struct wly_arguments *arguments, unsigned how, wly_add_consumer *add)
{
    bool follow = (how & WLY_ALWAYS_FOLLOW) || wly_flag(arguments, "follow");
    struct whylate_reader *reader =
        wly_open_operands(arguments, 0, arguments->operand_count, follow);
    if (!reader) {
        return WLY_EXIT_BAD_INPUT;
    }
    struct whylate_pass_options options = {.on_failure = heed_broken_pipe};
    if (how & WLY_SEVERAL_CONSUMERS) {
        options.on_failure = say_failed;
        signal(SIGPIPE, SIG_IGN); /* one consumer's closed pipe must not end the others */
    }
    running_pass = whylate_pass_new(reader, &options);
    const char *path = wly_flag(arguments, "output");
    int status = add(running_pass, arguments, path ? path : "-");
    if (follow) {
        on_interrupt(stop_pass);
    }
    struct whylate_error error;
    if (status == WLY_EXIT_DONE && whylate_pass_run(running_pass, &error) < 0) {
        wly_progress_clear();
        status = wly_complain("%s", error.message);
        clearerr(stdout); /* if that failed, it has just been said */
    }
    if (follow) {
        on_interrupt(SIG_DFL);
    }
    wly_progress_clear();
    const char *warning;
    for (size_t i = 0; (warning = whylate_pass_warning(running_pass, i)); i++) {
        wly_complain("warning: %s", warning);
    }
    whylate_pass_free(running_pass);
    wly_close_input(reader);
    return status;
}
