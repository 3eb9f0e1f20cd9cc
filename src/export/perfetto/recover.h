/* Saving the whole packets of a Perfetto trace whose writer died. */
#ifndef WLY_EXPORT_PERFETTO_RECOVER_H
#define WLY_EXPORT_PERFETTO_RECOVER_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include <whylate/error.h>

struct wly_recovery {
    uint64_t kept_bytes, dropped_bytes;
    bool is_damaged; /* what was dropped is not just a packet cut short */
};

/* Copies packets from `input`, unchanged, up to the first that is torn or damaged. Fails if the
 * input, whose name is `path`, cannot be read or is no trace. */
int wly_perfetto_recover(FILE *input, const char *path, FILE *output, struct wly_recovery *recovery,
                         struct whylate_error *error);

#endif
