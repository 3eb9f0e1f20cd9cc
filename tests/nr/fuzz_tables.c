/* Saved slot traces, as CSV or Parquet, through the reader, the explainer and the tables. */
#include "fuzz_file.h"

#include <whylate/nr_tables.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct whylate_error error;
    struct whylate_reader *reader = whylate_reader_open(file_holding(data, size), NULL, &error);
    if (reader != NULL) {
        whylate_nr_tables_free(whylate_nr_tables_read(reader, &error));
        whylate_reader_close(reader);
    }
    return 0;
}
