/* From a command's arguments to a reader and an explainer's options. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analysis/options.h"
#include "base/map.h"
#include "base/names.h"
#include "base/pipes.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "collect/capture.h"
#include "live/incidents/shelf.h"

/* A follower waits this long for the first program, whose records decide the format. */
#define PAUSE_NS (20 * WLY_NS_PER_MS)
#define MAX_PAUSES 100

/* As overlapping globs may give. Every record of that input would count twice. */
static const char *repeated_input(char *const *paths, size_t count)
{
    struct wly_map seen = {0};
    const char *repeated = NULL;
    for (size_t i = 0; !repeated && i < count; i++) {
        struct stat status;
        if ((strcmp(paths[i], "-") == 0 ? fstat(STDIN_FILENO, &status) : stat(paths[i], &status)) ==
            0) {
            repeated = wly_map_get(&seen, status.st_ino, status.st_dev) ? paths[i] : NULL;
            wly_map_put(&seen, status.st_ino, status.st_dev, 1);
        }
    }
    wly_map_free(&seen);
    return repeated;
}

struct whylate_reader *wly_open_operands(const struct wly_arguments *arguments, size_t first,
                                         size_t count, bool follow)
{
    if (!count || first + count > arguments->operand_count) {
        wly_complain("%s needs an input: a capture, a table or a trace; see `whylate %s --help`",
                     arguments->command->name, arguments->command->name);
        return NULL;
    }
    const char *repeated = repeated_input(arguments->operands + first, count);
    if (repeated) {
        wly_complain("%s is given twice, and its records would count twice; give it once",
                     repeated);
        return NULL;
    }
    struct whylate_read_options options = {
        .follow = follow,
        .settings = arguments->flags.items,
        .setting_count = arguments->flags.count,
        .more_paths = (const char *const *)arguments->operands + first + 1,
        .more_path_count = count - 1,
    };
    if (!wly_flag_duration(arguments, "window", &options.window_ns)) {
        return NULL;
    }
    if (wly_flag(arguments, "window") && !options.window_ns) {
        options.window_ns = 1; /* to the reader, 0 means its default */
    }
    const char *path = arguments->operands[first];
    for (int pauses = 0;
         follow && pauses < MAX_PAUSES && wly_is_capture(path) && !wly_capture_has_begun(path);
         pauses++) {
        wly_sleep_ns(PAUSE_NS);
    }
    struct whylate_error error;
    for (size_t i = 0; i < count; i++) {
        if (wly_save_pipe(arguments->operands[first + i], &error) < 0) {
            wly_complain("%s", error.message);
            return NULL;
        }
    }
    struct whylate_reader *reader = whylate_reader_open(path, &options, &error);
    if (!reader) {
        char *advice = wly_shelf_advice(path);
        wly_complain("%s", advice ? advice : error.message);
        free(advice);
    } else if (whylate_reader_property(reader, "times_are")) {
        wly_show_durations_as(whylate_reader_property(reader, "times_are"));
    }
    return reader;
}

struct whylate_reader *wly_open_input(const struct wly_arguments *arguments)
{
    return wly_open_operands(arguments, 0, arguments->operand_count, false);
}

/* An input's doubt is a warning too, for the commands that show no doubts. */
static struct wly_names shown_findings;

void wly_note_shown_doubt(const struct whylate_doubt *doubt)
{
    wly_names_add(&shown_findings, doubt->finding);
}

static bool is_shown(const char *warning)
{
    for (size_t i = 0; i < shown_findings.texts.count; i++) {
        if (strcasestr(warning, shown_findings.texts.items[i])) {
            return true;
        }
    }
    return false;
}

void wly_close_input(struct whylate_reader *reader)
{
    const char *warning;
    for (size_t i = 0; reader && (warning = whylate_reader_warning(reader, i)); i++) {
        if (!is_shown(warning)) {
            fflush(stdout);
            wly_say(stderr, "whylate: warning: %s\n", warning);
        }
    }
    whylate_reader_close(reader);
}

bool wly_explain_options(const struct wly_arguments *arguments,
                         struct whylate_explain_options *options)
{
    struct whylate_error error;
    if (wly_explain_options_parse(options, arguments->flags.items, arguments->flags.count, &error) <
        0) {
        wly_complain("%s", error.message);
        return false;
    }
    return true;
}
