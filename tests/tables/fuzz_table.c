/* Any bytes as a table. Whatever it makes of them, its records must come in time order. */
#include "../text/memory_file.h"
#include "stream/source.h"

extern const struct wly_format wly_format_table;

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    struct whylate_reader *reader =
        wly_reader_open_as(&wly_format_table, memory_file(bytes, count), NULL, NULL);
    struct whylate_batch batch;
    uint64_t latest_ns = 0;
    while (reader && whylate_reader_next(reader, &batch, NULL) > 0) {
        for (size_t i = 0; i < batch.count; i++) {
            if (batch.records[i].time_ns < latest_ns) {
                abort();
            }
            latest_ns = batch.records[i].time_ns;
        }
    }
    whylate_reader_close(reader);
    return 0;
}
