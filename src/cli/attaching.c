#include "cli/attaching.h"

#include <limits.h>
#include <string.h>

#include "base/units.h"
#include "collect/attach/attachment.h"
#include "format/narrowing.h"
#include "format/ring_options.h"

/* A hit costs its thread 1 to 10 µs. */
#define DEFAULT_HITS_PER_SECOND 20000U

const struct wly_option wly_attaching_options[] = {
    {"function", "NAME[@ID]", "each call is a message, or with an id a stage; needs root", 0},
    {"usdt", "PROVIDER:NAME[@ID]", "a USDT probe is a stage; needs root", 0},
    {"library", "FILE", "seek those also here: it is loaded or started later", 0},
    {"max-hits", "N", "remove those probes if a CPU hits more a second (default: 20000)", 0},
    {"pid", "PID", "record this running process, and leave it as it was", 'p'},
    {"duration", "DURATION", "with -p, end after this long (default: at Ctrl-C)", 0},
    {0}};

static struct {
    struct wly_attachment *attachment;
    struct wly_attachment_options options;
    struct wly_wanteds wanteds;
    WLY_ARRAY(const char *) libraries;
    uint64_t duration_ns;
    bool reports_at_end; /* the capture's warnings are printed then */
} attaching;

static void say_note(const char *text, bool is_urgent)
{
    if (is_urgent == attaching.reports_at_end) {
        wly_complain("%s", text);
    }
}

static bool read_names(const struct wly_arguments *arguments)
{
    struct whylate_error error;
    int result = 0;
    for (size_t i = 0; i < arguments->flags.count && result == 0; i++) {
        const struct whylate_property *flag = &arguments->flags.items[i];
        bool is_usdt = strcmp(flag->key, "usdt") == 0;
        if (is_usdt || strcmp(flag->key, "function") == 0) {
            result = wly_wanteds_add(&attaching.wanteds, flag->value, is_usdt, &error);
        } else if (strcmp(flag->key, "library") == 0) {
            *WLY_APPEND(&attaching.libraries) = flag->value;
        }
    }
    if (result < 0 || wly_wanteds_check(&attaching.wanteds, &error) < 0) {
        wly_complain("%s", error.message);
        return false;
    }
    return true;
}

static bool lacks(const struct wly_arguments *arguments, const char *flag, const char *reason)
{
    if (wly_flag(arguments, flag)) {
        wly_complain("--%s %s; leave it out", flag, reason);
    }
    return !wly_flag(arguments, flag);
}

/* No flag is ignored silently. */
static bool go_together(const struct wly_arguments *arguments)
{
    static const char needs_names[] = "goes with --function or --usdt";
    static const char needs_start[] = "must be set as a program starts, so it cannot go with -p";
    bool has_names = attaching.wanteds.all.count > 0;
    bool has_pid = wly_flag(arguments, "pid") != NULL;
    if (has_pid && arguments->operand_count) {
        wly_complain("give either -p or a program, not both");
        return false;
    }
    bool is_good = (has_names || (lacks(arguments, "library", needs_names) &&
                                  lacks(arguments, "max-hits", needs_names))) &&
                   (has_pid || lacks(arguments, "duration", "goes with -p")) &&
                   (!has_pid || (lacks(arguments, "when-full", needs_start) &&
                                 lacks(arguments, "sockets", needs_start) &&
                                 (has_names || lacks(arguments, "ring-size", needs_start))));
    for (size_t i = 0; i < WLY_NARROWING_SETTINGS && (has_names || has_pid); i++) {
        is_good = is_good && lacks(arguments, wly_narrowing_settings[i].name,
                                   has_names ? "does not choose among calls" : needs_start);
    }
    return is_good;
}

static bool read_numbers(const struct wly_arguments *arguments)
{
    struct wly_attachment_options *options = &attaching.options;
    uint64_t pid = 0;
    options->most_hits_per_second = DEFAULT_HITS_PER_SECOND;
    attaching.duration_ns = UINT64_MAX / 2;
    if (!wly_flag_u64(arguments, "pid", &pid) ||
        !wly_flag_u64(arguments, "max-hits", &options->most_hits_per_second) ||
        !wly_flag_duration(arguments, "duration", &attaching.duration_ns)) {
        return false;
    }
    if (wly_flag(arguments, "pid") && (!pid || pid > INT_MAX)) {
        wly_complain("-p takes a process's number, not %s", wly_flag(arguments, "pid"));
        return false;
    }
    if (!options->most_hits_per_second) {
        wly_complain("--max-hits takes a number above 0");
        return false;
    }
    options->pid = (uint32_t)pid;
    for (size_t i = 0; i < arguments->flags.count; i++) {
        const struct whylate_property *flag = &arguments->flags.items[i];
        if (strcmp(flag->key, "ring-size") == 0 && !strchr(flag->value, '=')) {
            wly_parse_size(flag->value, &options->buffer_bytes);
        }
    }
    return true;
}

bool wly_prepare_attaching(const struct wly_arguments *arguments, const char *path,
                           struct whylate_collect_options *options, struct wly_feed **feed)
{
    *feed = NULL;
    if (!read_names(arguments) || !go_together(arguments) || !read_numbers(arguments)) {
        wly_end_attaching();
        return false;
    }
    if (!attaching.wanteds.all.count && !attaching.options.pid) {
        return true;
    }
    attaching.reports_at_end =
        strcmp(arguments->command->name, "record") == 0 && !wly_flag(arguments, "quiet");
    attaching.options.command = arguments->operands;
    attaching.options.wanteds = &attaching.wanteds;
    attaching.options.libraries = attaching.libraries.items;
    attaching.options.library_count = attaching.libraries.count;
    attaching.options.capture = path;
    attaching.options.on_note = say_note;
    if (attaching.options.pid) {
        wly_allow_many_files();
    }
    struct whylate_error error;
    attaching.attachment = wly_attachment_new(&attaching.options, options, &error);
    if (!attaching.attachment) {
        wly_complain("%s", error.message);
        wly_end_attaching();
        return false;
    }
    *feed = wly_attachment_feed(attaching.attachment);
    return true;
}

bool wly_attach_to_child(int pid)
{
    struct whylate_error error;
    if (attaching.attachment &&
        wly_attachment_begin(attaching.attachment, (uint32_t)pid, &error) < 0) {
        wly_complain("%s", error.message);
        return false;
    }
    return true;
}

bool wly_follow_process(const struct wly_arguments *arguments,
                        const struct wly_program_hooks *hooks)
{
    const uint64_t pause_ns = 10 * WLY_NS_PER_MS;
    uint32_t pid = attaching.options.pid;
    wly_program_catch_signals(hooks);
    if (!wly_attach_to_child((int)pid)) {
        return false;
    }
    if (hooks->on_start) {
        hooks->on_start();
    }
    if (!wly_flag(arguments, "quiet")) {
        wly_complain("attached to process %u; Ctrl-C ends the recording, and not the process", pid);
    }
    uint64_t end_ns = wly_now_ns() + attaching.duration_ns;
    for (uint64_t now_ns; (now_ns = wly_now_ns()) < end_ns && !wly_program_was_told_to_stop() &&
                          wly_process_runs(pid) && wly_attachment_goes_on(attaching.attachment);) {
        wly_sleep_ns(WLY_MIN(pause_ns, end_ns - now_ns));
    }
    return true;
}

void wly_end_attaching(void)
{
    wly_attachment_free(attaching.attachment);
    wly_wanteds_free(&attaching.wanteds);
    free(attaching.libraries.items);
    memset(&attaching, 0, sizeof attaching);
}

bool wly_explain_no_calls(const struct wly_arguments *arguments)
{
    const char *pid = wly_flag(arguments, "pid");
    if (wly_flag(arguments, "function") || wly_flag(arguments, "usdt")) {
        wly_complain("0 records: nothing that was named was called%s. Calls of an inlined copy are "
                     "not seen",
                     pid ? " while whylate was attached" : "");
    } else if (pid) {
        wly_complain("0 records: process %s stamped nothing while whylate was attached", pid);
    }
    return pid || wly_flag(arguments, "function") || wly_flag(arguments, "usdt");
}
