#include "base/units.h"
#include "cli/recording.h"
#include "cli/sockets.h"
#include "cli/terminal.h"
#include "format/clock.h"
#include "format/ring_options.h"
#include "live/incidents/keeper.h"
#include "live/incidents/shelf.h"

static void say_saved(const char *path, const char *reason)
{
    wly_complain("saved %s: %s", path, reason);
}

static void say_trouble(const char *message)
{
    wly_complain("%s", message);
}

static bool read_options(const struct wly_arguments *arguments, struct wly_keeper_options *options)
{
    *options = (struct wly_keeper_options){
        .rules = {.before_ns = WLY_NS_PER_SECOND, .after_ns = WLY_NS_PER_SECOND},
        .from = wly_flag(arguments, "from"),
        .to = wly_flag(arguments, "to"),
        .on_saved = say_saved,
        .on_trouble = say_trouble,
    };
    struct wly_trigger_rules *rules = &options->rules;
    if (!wly_flag_duration(arguments, "before", &rules->before_ns)) {
        return false;
    }
    rules->warm_up_ns = rules->hold_off_ns = rules->before_ns;
    const char *max_disk = wly_flag(arguments, "max-disk");
    size_t max_bytes = (size_t)1 << 30;
    if (max_disk && !wly_parse_size(max_disk, &max_bytes)) {
        wly_complain("--max-disk takes a size such as 500M or 2G, not '%s'", max_disk);
        return false;
    }
    options->max_bytes = max_bytes;
    struct whylate_explain_options shared;
    if (!wly_explain_options(arguments, &shared)) {
        return false;
    }
    options->period_ns = shared.period_ns;
    /* A loop that is given its period is held to it from its first cycle. */
    rules->warm_up_ns = options->period_ns ? 0 : rules->warm_up_ns;
    if ((options->from || options->to) && !wly_flag(arguments, "deadline") && !options->period_ns) {
        wly_complain("--from and --to say what --deadline or --period applies to; give that too");
        return false;
    }
    if (!wly_flag_duration(arguments, "deadline", &options->deadline_ns)) {
        return false;
    }
    if (wly_flag(arguments, "deadline") && !options->deadline_ns) {
        wly_complain("--deadline takes a duration above 0; leave it out to have none");
        return false;
    }
    return wly_flag_duration(arguments, "after", &rules->after_ns) &&
           wly_flag_duration(arguments, "warm-up", &rules->warm_up_ns) &&
           wly_flag_duration(arguments, "hold-off", &rules->hold_off_ns);
}

static void report(const struct wly_keeper_report *kept, const struct wly_keeper_options *options,
                   const char *period)
{
    wly_complain("watched %s records (%s lost), and saved %s incident%s",
                 wly_count(kept->records).text, wly_count(kept->lost).text,
                 wly_count(kept->saved).text, wly_plural(kept->saved));
    const struct wly_trigger_counts *ignored = &kept->ignored;
    if (ignored->within_incidents || ignored->in_warm_up || ignored->in_hold_off) {
        wly_complain("of the other triggers, %s fell within an incident, %s in the warm-up, and %s "
                     "in a hold-off",
                     wly_count(ignored->within_incidents).text, wly_count(ignored->in_warm_up).text,
                     wly_count(ignored->in_hold_off).text);
    }
    if (kept->given_up) {
        wly_complain("%s message%s never ended, or not in time to be followed",
                     wly_count(kept->given_up).text, wly_plural(kept->given_up));
    }
    if (kept->removed) {
        wly_complain("the oldest %s of this run made way, to stay within --max-disk",
                     wly_count(kept->removed).text);
    }
    if (kept->latest_path) {
        wly_print(stderr, "Next: whylate explain %s", wly_shell_word(kept->latest_path).text);
        const char *flags[] = {"from",   options->from, "to", options->to,
                               "period", period,        "id", kept->latest_id};
        for (size_t i = 0; i < WLY_COUNT_OF(flags); i += 2) {
            if (flags[i + 1]) {
                wly_print(stderr, " --%s %s", flags[i], wly_shell_word(flags[i + 1]).text);
            }
        }
        fputc('\n', stderr);
    }
}

static void inherit(struct wly_shelf *shelf, const char *recent)
{
    struct wly_inheritance inheritance = wly_shelf_inherit(shelf, recent);
    if (inheritance.path) {
        say_saved(inheritance.path, "the last seconds of a watch that was killed");
    } else if (inheritance.error) {
        wly_complain("%s: the history of a killed watch cannot be kept as an incident: %s", recent,
                     strerror(inheritance.error));
    }
    if (inheritance.still_running) {
        wly_complain("%u of the killed watch's processes still ran, and %s no longer recorded",
                     inheritance.still_running, inheritance.still_running == 1 ? "is" : "are");
    }
    free(inheritance.path);
}

/* The next incident will be about as large as the earlier ones. */
static void check_room(const struct wly_shelf *shelf, uint64_t max_bytes)
{
    uint64_t bytes = wly_shelf_bytes(shelf);
    size_t count = shelf->incidents.count;
    if (count && bytes + bytes / count > max_bytes) {
        wly_complain("%s: %s earlier incident%s %s, and no room is left within --max-disk (%s). "
                     "This run will keep only its newest; move or remove some, or raise --max-disk",
                     shelf->directory, wly_count(count).text, count == 1 ? " takes" : "s take",
                     wly_size(bytes).text, wly_size(max_bytes).text);
    }
}

static int run(const struct wly_arguments *arguments)
{
    const char *directory = wly_flag(arguments, "output");
    struct wly_keeper_options options;
    if (!directory || (!arguments->operand_count && !wly_flag(arguments, "pid"))) {
        return wly_complain("watch needs a directory and a program: whylate watch -o DIRECTORY "
                            "--deadline 2ms -- PROGRAM..., or -p PID in its place");
    }
    if (!read_options(arguments, &options)) {
        return WLY_EXIT_BAD_INPUT;
    }
    char *recent = wly_format_text("%s/" WLY_RECENT_DIRECTORY, directory);
    struct wly_shelf earlier;
    wly_shelf_open(&earlier, directory);
    inherit(&earlier, recent);
    check_room(&earlier, options.max_bytes);
    wly_shelf_close(&earlier);
    /* Nothing that is left there may keep the program from starting. */
    struct whylate_collector *collector =
        wly_start_recording(arguments, recent, (struct whylate_collect_options){.append = true});
    free(recent);
    if (!collector) {
        return WLY_EXIT_BAD_INPUT;
    }
    struct whylate_error error;
    struct wly_keeper *keeper = wly_keeper_start(directory, &options, &error);
    if (!keeper) {
        whylate_collector_stop(collector, NULL);
        return wly_complain("%s", error.message);
    }
    bool has_run;
    int status = wly_record_program(arguments, collector, wly_keeper_signal, &has_run);
    struct wly_keeper_report kept = wly_keeper_stop(keeper, status);
    if (has_run) {
        wly_report_sockets(arguments, NULL, kept.records || kept.lost);
        report(&kept, &options, wly_flag(arguments, "period"));
    }
    free(kept.latest_path);
    free(kept.latest_id);
    return status;
}

const struct wly_command wly_command_watch = {
    .name = "watch",
    .summary = "Run a program for any length of time, and keep only its incidents",
    .operands = "-o DIRECTORY -- PROGRAM...",
    .examples = "whylate watch -o incidents --deadline 2ms -- ./pipeline\n"
                "whylate watch -o incidents --from enqueue --to deliver --deadline 500us --before "
                "5s -- ./pipeline\n"
                "whylate watch -o incidents --deadline 5ms --function handle_request -p 4711\n"
                "whylate trigger incidents      # or SIGUSR1 to whylate, or WHYLATE_TRIGGER() in "
                "the program\n",
    .options =
        (const struct wly_option[]){
            {"output", "DIRECTORY", "where incident-0001 and the next ones go", 'o'},
            {"deadline", "DURATION", "a message that takes longer, or never ends, is a trigger", 0},
            {"period", "DURATION",
             "a missed cycle is a trigger, or the deadline counts from when it was due", 0},
            {"from", "STAGE", "the deadline counts from here (default: inferred)", 0},
            {"to", "STAGE", "and up to here (default: inferred)", 0},
            {"before", "DURATION", "history to keep before a trigger (default: 1s)", 0},
            {"after", "DURATION", "and after it (default: 1s)", 0},
            {"warm-up", "DURATION",
             "ignore triggers for this long at the start (default: --before; 0 with --period)", 0},
            {"hold-off", "DURATION",
             "and after each incident, unless they are worse (default: --before)", 0},
            {"max-disk", "SIZE", "for all incidents; this run's oldest make way (default: 1G)", 0},
            {"force", NULL, "has no effect: a killed watch's history becomes an incident", 'f'},
            {0}},
    .runs_program = true,
    .run = run,
};
