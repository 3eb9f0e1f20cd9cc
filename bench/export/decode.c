/* Reads every record of an input in time order, with its fields, as babeltrace2 does for its dummy
 * sink. Prints their count, and a sum that shows each was handed over. */
#include <inttypes.h>
#include <stdio.h>

#include <whylate/read.h>

int main(int argc, char **argv)
{
    struct whylate_error error = {"usage: export-decode INPUT"};
    struct whylate_reader *reader = argc == 2 ? whylate_reader_open(argv[1], NULL, &error) : NULL;
    struct whylate_batch batch;
    uint64_t sum = 0;
    int status = -1;
    while (reader && (status = whylate_reader_next(reader, &batch, &error)) > 0) {
        for (size_t i = 0; i < batch.count; i++) {
            const struct whylate_record *record = &batch.records[i];
            sum += record->time_ns + record->id + record->event;
        }
    }
    if (status < 0) {
        fprintf(stderr, "%s\n", error.message);
        return 2;
    }
    uint64_t count = 0;
    for (uint32_t i = 0; i < whylate_reader_stream_count(reader); i++) {
        const struct whylate_stream_info *stream = whylate_reader_stream(reader, i);
        count += stream->is_kernel ? 0 : stream->records;
    }
    printf("%" PRIu64 " %" PRIu64 "\n", count, sum);
    whylate_reader_close(reader);
    return 0;
}
