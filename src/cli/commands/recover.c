#include <errno.h>

#include "base/output.h"
#include "base/units.h"
#include "cli/command.h"
#include "export/perfetto/recover.h"

static void report(const char *path, const struct wly_recovery *recovery)
{
    if (recovery->is_damaged) {
        wly_complain("warning: %s is damaged after %s; kept that, and dropped the other %s", path,
                     wly_size(recovery->kept_bytes).text, wly_size(recovery->dropped_bytes).text);
    } else if (recovery->dropped_bytes) {
        wly_complain("%s was cut short; kept %s, and dropped a torn packet of %s", path,
                     wly_size(recovery->kept_bytes).text, wly_size(recovery->dropped_bytes).text);
    } else {
        wly_complain("%s has no torn packet; kept all %s", path,
                     wly_size(recovery->kept_bytes).text);
    }
}

static int recover(FILE *input, const char *path, const char *output_path)
{
    struct whylate_error error;
    struct wly_recovery recovery;
    struct wly_output *output = wly_output_open(output_path, &error);
    if (!output ||
        wly_perfetto_recover(input, path, wly_output_file(output), &recovery, &error) < 0) {
        wly_output_discard(output);
        return wly_complain("%s", error.message);
    }
    if (wly_output_commit(output, &error) < 0) {
        return wly_complain("%s", error.message);
    }
    report(path, &recovery);
    return WLY_EXIT_DONE;
}

static int run(const struct wly_arguments *arguments)
{
    const char *output_path = wly_flag(arguments, "output");
    if (arguments->operand_count != 1 || !output_path) {
        return wly_complain("recover needs one trace and -o PATH; see `whylate recover --help`");
    }
    const char *path = arguments->operands[0];
    if (wly_output_would_replace(output_path, path)) {
        return wly_complain("%s: the output would replace the input; give -o another path", path);
    }
    FILE *input = fopen(path, "rbe");
    if (!input) {
        return wly_complain("%s: cannot open: %s; check the path", path, strerror(errno));
    }
    int status = recover(input, path, output_path);
    fclose(input);
    return status;
}

const struct wly_command wly_command_recover = {
    .name = "recover",
    .summary = "Save the whole part of a Perfetto trace that was cut short",
    .operands = "TRACE",
    .examples = "whylate recover torn.pftrace -o whole.pftrace\n",
    .options = (const struct wly_option[]){{"output", "PATH", "the trace to write", 'o'}, {0}},
    .run = run,
};
