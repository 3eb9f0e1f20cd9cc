#include <unistd.h>

#include "base/output.h"
#include "cli/command.h"
#include "format/directory.h"
#include "live/incidents/keeper.h"

static bool is_watched(const char *recent_path)
{
    int recent = wly_open_directory(recent_path, false);
    bool has_collector = recent >= 0 && wly_capture_has_collector(recent);
    if (recent >= 0) {
        close(recent);
    }
    return has_collector;
}

static int run(const struct wly_arguments *arguments)
{
    if (arguments->operand_count < 1 || arguments->operand_count > 2) {
        return wly_complain(
            "trigger needs the directory of a running `whylate watch`, and perhaps a reason");
    }
    char *recent_path = wly_format_text("%s/" WLY_RECENT_DIRECTORY, arguments->operands[0]);
    char *path = wly_format_text("%s/" WLY_TRIGGER_FILE, recent_path);
    struct whylate_error error;
    int status = WLY_EXIT_DONE;
    if (is_watched(recent_path)) {
        struct wly_output *output = wly_output_open(path, &error);
        if (output && arguments->operands[1]) {
            fputs(arguments->operands[1], wly_output_file(output));
        }
        status = output && wly_output_commit(output, &error) == 0
                     ? status
                     : wly_complain("%s", error.message);
    } else {
        status =
            wly_complain("%s: no `whylate watch` is running there; give the directory of its -o",
                         arguments->operands[0]);
    }
    free(path);
    free(recent_path);
    return status;
}

const struct wly_command wly_command_trigger = {
    .name = "trigger",
    .summary = "Make a running `whylate watch` save the history around this moment",
    .operands = "DIRECTORY [REASON]",
    .examples = "whylate trigger incidents 'the robot stopped'\n",
    .run = run,
};
