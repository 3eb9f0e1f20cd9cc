/* Any bytes, as the header and slots of up to three rings, can be read and joined to the end. */
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "import/latrec/file.h"
#include "stream/source.h"

#define RINGS 3U
#define STAMP_BYTES 6U

extern const struct wly_format wly_format_latrec;
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *const names[RINGS] = {"e3controller.l1_kpm.1", "libe3.inbound.2",
                                         "e3controller.prb_block.3"};

/* Few and small values, so that stamps meet each other. The header's numbers may be anything. */
static void write_ring(const char *path, unsigned ring, const uint8_t *data, size_t size)
{
    char page[WLY_LATREC_HEADER_BYTES] = {0};
    struct wly_latrec_header header = {WLY_LATREC_MAGIC,      2,
                                       .entries = data[0],    .rec_count = data[1],
                                       .t0_mono_ns = data[2], .t1_mono_ns = data[3] * 4U};
    if (data[4] == UINT8_MAX) {
        memcpy(&header.entries, data + 5, WLY_MIN(size - 5, 4 * sizeof(uint64_t)));
    }
    snprintf(header.name, sizeof header.name, "%s", names[ring]);
    memcpy(page, &header, sizeof header);
    FILE *file = fopen(path, "w");
    fwrite(page, sizeof page, 1, file);
    for (const uint8_t *at = data; at + STAMP_BYTES <= data + size; at += STAMP_BYTES) {
        uint64_t time_ns = at[3] == UINT8_MAX ? UINT64_MAX : at[3] + (uint64_t)(at - data);
        struct wly_latrec_slot slot = {(uint64_t)(at[1] % 0x74) << 56 | at[2] % 4U,
                                       at[3] ? time_ns : 0, at[4] % 4U, at[5] % 12U};
        if (at[0] % RINGS == ring) {
            fwrite(&slot, sizeof slot, 1, file);
        }
    }
    fclose(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char directory[] = "/tmp/whylate-fuzz-latrec-XXXXXX";
    if (size < STAMP_BYTES || !mkdtemp(directory)) {
        return 0;
    }
    char *paths[RINGS];
    for (unsigned ring = 0; ring < RINGS; ring++) {
        paths[ring] = wly_format_text("%s/%s.latrec", directory, names[ring]);
        write_ring(paths[ring], ring, data, size);
    }
    struct whylate_reader *reader = wly_reader_open_as(&wly_format_latrec, directory, NULL, NULL);
    struct whylate_batch batch;
    int result = -1;
    while (reader && (result = whylate_reader_next(reader, &batch, NULL)) > 0) {
    }
    whylate_reader_close(reader);
    for (unsigned ring = 0; ring < RINGS; ring++) {
        unlink(paths[ring]);
        free(paths[ring]);
    }
    rmdir(directory);
    if (result != 0) {
        abort();
    }
    return 0;
}
