#include "cli/recording.h"

#include "cli/attaching.h"
#include "cli/sockets.h"
#include "collect/capture.h"
#include "collect/program.h"
#include "format/narrowing.h"
#include "format/ring_options.h"

const struct wly_option wly_recording_options[] = {
    {"sockets", NULL, "each request to a server is a message; it needs no probes", 0},
    {"ring-size", "[ROLE=]SIZE", "of each ring, or those of one role (default: 8M)", 0},
    {"when-full", "[ROLE=]POLICY", "overwrite (default), drop, or wait", 0},
    {"events", "PATTERNS", "record only these events, such as 'l1.*,!*.hit'", 'e'},
    {"entities", "FIELD=VALUES", "record only these, such as ue=3,10-19 or id=217", 0},
    {"one-in", "N", "record one id in N, the same ones in every process", 0},
    {"no-switches", NULL, "leave out the kernel's context-switch records", 0},
    {"no-stacks", NULL, "do not look at the stacks, locks and wakers of late threads", 0},
    {0}};

/* Sets `variable` from VALUE, or its form for one role from ROLE=VALUE. Returns the value. */
static const char *set_for_role(const char *variable, const char *argument)
{
    const char *equals = strrchr(argument, '=');
    char name[WLY_SETTING_NAME_BYTES];
    if (equals) {
        wly_role_setting_name(name, variable, argument, (size_t)(equals - argument));
    }
    const char *value = equals ? equals + 1 : argument;
    setenv(equals ? name : variable, value, 1);
    return value;
}

static bool pass_ring_flags(const struct wly_arguments *arguments)
{
    for (size_t i = 0; i < arguments->flags.count; i++) {
        const struct whylate_property *flag = &arguments->flags.items[i];
        size_t bytes;
        enum whylate_when_full when_full;
        if (strcmp(flag->key, "ring-size") == 0 &&
            !wly_parse_size(set_for_role("WHYLATE_RING_SIZE", flag->value), &bytes)) {
            wly_complain("--ring-size takes a size such as 512K, 64M or decoder=1G, not '%s'",
                         flag->value);
            return false;
        }
        if (strcmp(flag->key, "when-full") == 0 &&
            !wly_parse_when_full(set_for_role("WHYLATE_WHEN_FULL", flag->value), &when_full)) {
            wly_complain("--when-full takes overwrite, drop or wait, not '%s'", flag->value);
            return false;
        }
    }
    return true;
}

static bool pass_narrowing_flags(const struct wly_arguments *arguments)
{
    struct wly_narrowing narrowing = {0};
    for (size_t i = 0; i < WLY_NARROWING_SETTINGS; i++) {
        const struct wly_narrowing_setting *setting = &wly_narrowing_settings[i];
        const char *value = wly_flag(arguments, setting->name);
        const char *remedy = value ? wly_narrowing_set(&narrowing, setting->name, value) : NULL;
        if (remedy) {
            wly_complain("--%s %.80s: %s", setting->name, value, remedy);
            return false;
        }
        if (value) {
            setenv(setting->variable, value, 1);
        }
    }
    return true;
}

static void say_waiting(size_t recorders)
{
    wly_complain("the program has ended, but %zu of its processes still record; Ctrl-C stops "
                 "waiting for them",
                 recorders);
}

/* A capture whose old content waits for the program to start, or NULL. */
static const char *replaced_path;

static void finish_replacing(void)
{
    if (replaced_path) {
        wly_capture_discard_aside(replaced_path);
        replaced_path = NULL;
    }
}

/* One that cannot be read may have some. */
static bool has_records(const char *path)
{
    struct whylate_reader *reader = whylate_reader_open(path, NULL, NULL);
    int status = reader ? 1 : -1;
    bool is_any = false;
    struct whylate_batch batch;
    while (status > 0 && !is_any && (status = whylate_reader_next(reader, &batch, NULL)) > 0) {
        for (size_t i = 0; i < batch.count; i++) {
            is_any |= !whylate_reader_stream(reader, batch.records[i].stream)->is_kernel;
        }
    }
    whylate_reader_close(reader);
    return is_any || status < 0;
}

static bool undo_replacing(void)
{
    bool is_undone =
        replaced_path && !has_records(replaced_path) && wly_capture_put_back(replaced_path);
    if (is_undone) {
        wly_complain("%s was not replaced, since the program failed before it recorded anything",
                     replaced_path);
        replaced_path = NULL;
    }
    return is_undone;
}

struct whylate_collector *wly_start_recording(const struct wly_arguments *arguments,
                                              const char *path,
                                              struct whylate_collect_options options)
{
    if (!pass_ring_flags(arguments) || !pass_narrowing_flags(arguments) ||
        !wly_preload_sockets(arguments)) {
        return NULL;
    }
    if (wly_flag(arguments, "no-stacks")) {
        setenv("WHYLATE_STACKS", "off", 1);
    }
    options.without_switches = wly_flag(arguments, "no-switches") != NULL;
    struct wly_feed *feed;
    if (!wly_prepare_attaching(arguments, path, &options, &feed)) {
        return NULL;
    }
    struct whylate_error error;
    if (options.replace && !options.append) {
        if (wly_capture_set_aside(path, &error) < 0) {
            wly_complain("%s", error.message);
            wly_end_attaching();
            return NULL;
        }
        replaced_path = path;
    }
    struct whylate_collector *collector = wly_collector_start_fed(path, &options, feed, &error);
    if (!collector) {
        bool is_in_the_way = strstr(error.message, "a capture here already");
        wly_complain("%s%s", error.message, is_in_the_way ? " (--force replaces it)" : "");
        undo_replacing();
        wly_end_attaching();
        return NULL;
    }
    char *absolute = realpath(path, NULL);
    setenv("WHYLATE_DIR", absolute ? absolute : path, 1);
    free(absolute);
    return collector;
}

int wly_record_program(const struct wly_arguments *arguments, struct whylate_collector *collector,
                       void (*on_user_signal)(void), bool *has_run)
{
    struct wly_program_hooks hooks = {.collector = collector,
                                      .on_start = replaced_path ? finish_replacing : NULL,
                                      .on_user_signal = on_user_signal,
                                      .before_exec = wly_attach_to_child};
    struct wly_program_end end = {0};
    if (arguments->operand_count) {
        end = wly_program_run(arguments->operands, &hooks);
    } else {
        end.was_held_back = !wly_follow_process(arguments, &hooks);
    }
    if (end.error) {
        wly_complain("%s: %s; check the program's path and permissions", arguments->operands[0],
                     strerror(end.error));
    }
    wly_program_wait_for_descendants(collector, say_waiting);
    wly_end_sockets();
    struct whylate_error error;
    if (whylate_collector_stop(collector, &error) < 0) {
        wly_complain("%s", error.message);
    }
    wly_end_attaching();
    bool is_undone = (end.was_held_back || end.status != 0) && undo_replacing();
    finish_replacing();
    *has_run = !end.error && !end.was_held_back && !is_undone;
    return end.was_held_back ? WLY_EXIT_BAD_INPUT : end.status;
}
