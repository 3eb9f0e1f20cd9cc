/* What a command is, and what commands share.
 *
 * A file src/cli/commands/NAME.c defines `const struct wly_command wly_command_NAME`, and the build
 * registers it. A command holds arguments and printing only.
 */
#ifndef WLY_CLI_COMMAND_H
#define WLY_CLI_COMMAND_H

#include <whylate/explain.h>

#include "base/memory.h"
#include "base/option.h"

enum wly_exit {
    WLY_EXIT_DONE,
    WLY_EXIT_CHECK_FAILED,
    WLY_EXIT_BAD_INPUT
};

struct wly_arguments {
    const struct wly_command *command;
    WLY_ARRAY(struct whylate_property) flags; /* in the order given; "" for one without a value */
    char **operands;                          /* ended by NULL */
    size_t operand_count;
};

struct wly_command {
    const char *name;
    const char *summary;              /* one line */
    const char *operands;             /* such as "INPUT..." */
    const char *examples;             /* lines for its help, each ended by a newline */
    const struct wly_option *options; /* ended by {0}; may be NULL */
    bool reads_input;                 /* it also takes --window and the flags of every format */
    bool explains;                    /* it also takes --from, --to, --no-causes and --threads */
    bool runs_program; /* it also takes the flags that shape rings; they end at the first operand */
    int (*run)(const struct wly_arguments *arguments); /* returns the exit status */
};

extern const struct wly_command *const wly_commands[]; /* ended by NULL */

/* Every flag that the command takes, ended by {0}. The caller frees it. */
struct wly_option *wly_command_options(const struct wly_command *command);

/* A flag's last value: "" for one that takes none, NULL if it was not given. */
const char *wly_flag(const struct wly_arguments *arguments, const char *name);

/* These leave `*value` alone if the flag was not given. On a bad value they print why, and return
 * false. */
bool wly_flag_u64(const struct wly_arguments *arguments, const char *name, uint64_t *value);
bool wly_flag_duration(const struct wly_arguments *arguments, const char *name, uint64_t *ns);

/* Prints "whylate: " and the message to standard error. Returns WLY_EXIT_BAD_INPUT. */
int wly_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Opens `count` operands from `first` as one input, with the reading flags. Prints why not. */
struct whylate_reader *wly_open_operands(const struct wly_arguments *arguments, size_t first,
                                         size_t count, bool follow);

/* The same for all operands, without following. */
struct whylate_reader *wly_open_input(const struct wly_arguments *arguments);

/* Prints the reader's warnings to standard error, and closes it. */
void wly_close_input(struct whylate_reader *reader);
void wly_note_shown_doubt(const struct whylate_doubt *doubt); /* so that it is not repeated there */

/* From the flags that shape an analysis. Prints why not. */
bool wly_explain_options(const struct wly_arguments *arguments,
                         struct whylate_explain_options *options);

#endif
