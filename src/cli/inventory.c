#include "cli/inventory.h"

#include <string.h>

#include "cli/terminal.h"
#include "format/pauses.h"
#include "present/advice.h"

struct wly_inventory wly_inventory_of(const struct whylate_reader *reader)
{
    struct wly_inventory inventory = {0};
    for (uint32_t i = 0; i < whylate_reader_stream_count(reader); i++) {
        const struct whylate_stream_info *stream = whylate_reader_stream(reader, i);
        if (stream->is_kernel) {
            inventory.switches += strcmp(stream->role, WLY_PAUSES_ROLE) != 0 ? stream->records : 0;
            continue;
        }
        inventory.streams++;
        inventory.records += stream->records;
        inventory.lost += stream->lost;
        inventory.loss_unknown |= stream->loss_unknown;
    }
    return inventory;
}

void wly_print_loss_advice(const struct whylate_reader *reader, FILE *file)
{
    struct wly_names losses = {0};
    wly_word_losses(reader, &losses);
    for (size_t i = 0; i < losses.texts.count; i++) {
        wly_say(file, "%s.\n", losses.texts.items[i]);
    }
    wly_names_free(&losses);
}
