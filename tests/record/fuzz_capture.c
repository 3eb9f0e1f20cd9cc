/* Any bytes as a recorder's file. Their checksums are repaired first, or little would get past. */
#include <stdlib.h>
#include <string.h>

#include "format/chunk.h"
#include "scratch.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A chunk of version 0 is left as it is, so that damage is tried too. */
static void repair_checksums(uint8_t *bytes, size_t size)
{
    struct wly_frame frame;
    for (size_t at = 0; at + sizeof frame <= size;) {
        memcpy(&frame, bytes + at, sizeof frame);
        size_t end = at + sizeof frame + (size_t)frame.head_bytes + frame.stored_bytes;
        if (frame.magic != WLY_CHUNK_MAGIC || !frame.version || end > size) {
            at++;
            continue;
        }
        const uint8_t *head = bytes + at + sizeof frame;
        frame.body_crc = wly_crc32c(0, head + frame.head_bytes, frame.stored_bytes);
        frame.head_crc = wly_crc32c(wly_crc32c(0, &frame, offsetof(struct wly_frame, head_crc)),
                                    head, frame.head_bytes);
        memcpy(bytes + at, &frame, sizeof frame);
        at = end;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t *bytes = malloc(size + 1);
    memcpy(bytes, data, size);
    repair_checksums(bytes, size);
    scratch_store(bytes, size);
    free(bytes);
    scratch_read_all();
    return 0;
}
