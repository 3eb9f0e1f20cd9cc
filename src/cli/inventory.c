#include "cli/inventory.h"

#include "base/names.h"
#include "base/units.h"
#include "cli/terminal.h"

struct wly_inventory wly_inventory_of(const struct whylate_reader *reader)
{
    struct wly_inventory inventory = {0};
    for (uint32_t i = 0; i < whylate_reader_stream_count(reader); i++) {
        const struct whylate_stream_info *stream = whylate_reader_stream(reader, i);
        if (stream->is_kernel) {
            inventory.switches += stream->records;
            continue;
        }
        inventory.streams++;
        inventory.records += stream->records;
        inventory.lost += stream->lost;
        inventory.loss_unknown |= stream->loss_unknown;
    }
    return inventory;
}

struct role_loss {
    uint64_t lost, ring_bytes, sufficient_ring_bytes;
};

static void print_role_loss(const char *role, const struct role_loss *loss, FILE *file)
{
    const uint64_t mebibyte = 1 << 20;
    wly_print(file, "%s lost %s record%s", role, wly_count(loss->lost).text,
              wly_plural(loss->lost));
    if (loss->sufficient_ring_bytes > loss->ring_bytes) {
        unsigned long long mebibytes = (loss->sufficient_ring_bytes - 1) / mebibyte + 1;
        wly_print(file, " from a ring of %s; %llu MiB would have sufficed",
                  wly_size(loss->ring_bytes).text, mebibytes);
        wly_print(file, " (--ring-size %lluM, or WHYLATE_RING_SIZE=%lluM)", mebibytes, mebibytes);
    }
    fputs(".\n", file);
}

void wly_print_loss_advice(const struct whylate_reader *reader, FILE *file)
{
    struct wly_names roles = {0};
    WLY_ARRAY(struct role_loss) losses = {0};
    for (uint32_t i = 0; i < whylate_reader_stream_count(reader); i++) {
        const struct whylate_stream_info *stream = whylate_reader_stream(reader, i);
        if (stream->lost && !stream->is_kernel) {
            uint32_t role = wly_names_add(&roles, stream->role);
            struct role_loss *loss = WLY_AT(&losses, role);
            loss->lost += stream->lost;
            loss->ring_bytes = WLY_MAX(loss->ring_bytes, stream->ring_bytes);
            loss->sufficient_ring_bytes =
                WLY_MAX(loss->sufficient_ring_bytes, stream->sufficient_ring_bytes);
        }
    }
    for (size_t i = 0; i < losses.count; i++) {
        print_role_loss(roles.texts.items[i], &losses.items[i], file);
    }
    free(losses.items);
    wly_names_free(&roles);
}
