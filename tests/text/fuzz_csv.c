/* Any bytes through decompression, decoding and splitting, and each cell through the time parsers.
 */
#include "base/csv.h"
#include "base/date.h"
#include "base/decimal.h"
#include "memory_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
    struct wly_csv *csv = wly_csv_open(memory_file(bytes, count), 0, NULL);
    struct wly_row row;
    while (wly_csv_row(csv, &row, NULL) > 0) {
        for (size_t i = 0; i < row.count; i++) {
            struct wly_date date;
            uint64_t ns;
            wly_date_read(row.cells[i], i % 2, &date);
            wly_decimal_read_ns(row.cells[i], 9, &ns);
        }
    }
    wly_csv_close(csv);
    return 0;
}
