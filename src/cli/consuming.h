/* What the commands that run consumers share: their flags, and the pass. */
#ifndef WLY_CLI_CONSUMING_H
#define WLY_CLI_CONSUMING_H

#include <whylate/export.h>

#include "cli/command.h"

/* clang-format off */
#define WLY_FOLLOW_OPTION \
    {"follow", NULL, "read on while the program runs; Ctrl-C ends as if the input had", 'f'}
#define WLY_SELECTION_OPTIONS \
    {"events", "PATTERNS", "only these events, such as 'l1.*,!*.hit'", 'e'}, \
    {"streams", "PATTERNS", "only the streams with these roles", 0}, \
    {"where", "FILTER", "only these records, such as 'bytes >= 64 and kind == write'", 0}
#define WLY_TEXT_OPTIONS \
    {"line", "TEMPLATE", "lay each line out like '{time} miss at {address:x}'", 0}, \
    {"limit", "N", "stop after this many lines", 'n'}
#define WLY_STATISTICS_OPTIONS \
    {"declare", "FILE", "the statistics to keep, in YAML (default: every event and field)", 'd'}, \
    {"period", "DURATION", "dump this often on the input's clock, such as 10ms", 0}, \
    {"reset", NULL, "start from zero after each dump", 0}
/* clang-format on */

/* Adds one consumer to the pass, as the flags say. Returns an exit status, having printed why. */
typedef int wly_add_consumer(struct whylate_pass *pass, const struct wly_arguments *arguments,
                             const char *path);

wly_add_consumer wly_add_text, wly_add_statistics;

/* `format` may be NULL. The settings must include any --events, --streams and --where. */
int wly_add_export(struct whylate_pass *pass, const struct wly_arguments *arguments,
                   const char *format, const char *path,
                   const struct whylate_export_options *options);

/* Narrows the consumer that was added last to --events, --streams and --where. */
int wly_add_selection(struct whylate_pass *pass, const struct wly_arguments *arguments);

enum wly_consuming {
    WLY_ONE_CONSUMER = 0,
    WLY_SEVERAL_CONSUMERS = 1 << 0,
    WLY_ALWAYS_FOLLOW = 1 << 1 /* not only with --follow */
};

/* Opens the input, has `add` fill a pass, runs it and prints its warnings. Returns the exit status.
 */
int wly_run_consumers(const struct wly_arguments *arguments, unsigned how, wly_add_consumer *add);

#endif
