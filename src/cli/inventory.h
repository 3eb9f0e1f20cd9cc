/* What an input holds, as `info` and `record` tell it. */
#ifndef WLY_CLI_INVENTORY_H
#define WLY_CLI_INVENTORY_H

#include <stdio.h>

#include <whylate/read.h>

/* The program's records, without the kernel's switch records. */
struct wly_inventory {
    uint64_t records, lost, streams, switches;
    bool loss_unknown;
};

/* From the reader's counts, so after a whole pass. */
struct wly_inventory wly_inventory_of(const struct whylate_reader *reader);

/* For each role that lost records: how many, and the ring size that would have sufficed. */
void wly_print_loss_advice(const struct whylate_reader *reader, FILE *file);

#endif
