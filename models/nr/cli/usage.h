/* The flags of whylate-nr, and its help, manual page and completion, which are made from them. */
#ifndef WHYLATE_NR_USAGE_H
#define WHYLATE_NR_USAGE_H

#include "base/error.h"
#include "base/option.h"

enum flag {
    FLAG_SET,
    FLAG_PRESET, /* from here to FLAG_THREADS, a flag sets the key of its own name */
    FLAG_SNR,
    FLAG_MESSAGE_BYTES,
    FLAG_STEPS,
    FLAG_ENVS,
    FLAG_SEED,
    FLAG_THREADS,
    FLAG_TRACE,
    FLAG_TABLES,
    FLAG_FORMAT,
    FLAG_TRACE_UES,
    FLAG_FROM,
    FLAG_SHOW,
    FLAG_JSON,
    FLAG_MANUAL,
    FLAG_COMPLETION,
    FLAG_VERSION,
    FLAG_HELP,
    FLAGS
};

extern const struct wly_option usage_options[FLAGS + 1];

void usage_print_help(void);
int usage_write_manual(const char *directory, struct whylate_error *error);
int usage_print_completion(const char *shell, struct whylate_error *error);

#endif
