/* Copies the workload's records into a CTF 1.8 trace, for babeltrace2. It has the layout that is
 * easiest on a decoder: aligned 64-bit integers, large packets, and no context but the sizes. */
#include <stdio.h>
#include <stdlib.h>

#include <whylate/read.h>

#include "base/memory.h"

enum {
    PACKET_WORDS = 1 << 17,
    HEADER_WORDS = 4 /* first and last time, content and packet size in bits */
};

static const char preamble[] =
    "/* CTF 1.8 */\n"
    "typealias integer { size = 64; align = 64; signed = false; } := u64;\n"
    "trace { major = 1; minor = 8; byte_order = le; };\n"
    "clock { name = monotonic; freq = 1000000000; };\n"
    "typealias integer { size = 64; align = 64; map = clock.monotonic.value; } := time;\n"
    "stream {\n"
    "  packet.context := struct { time timestamp_begin; time timestamp_end;\n"
    "                             u64 content_size; u64 packet_size; };\n"
    "  event.header := struct { time timestamp; u64 id; };\n"
    "};\n";

struct stream {
    FILE *file;
    size_t used;
    uint64_t *packet;
};

static FILE *create(const char *directory, const char *name)
{
    char *path = wly_format_text("%s/%s", directory, name);
    FILE *file = fopen(path, "w");
    if (!file) {
        perror(path);
        exit(2);
    }
    free(path);
    return file;
}

static void write_packet(struct stream *stream)
{
    stream->packet[0] = stream->packet[HEADER_WORDS];
    stream->packet[2] = stream->packet[3] = stream->used * 64;
    fwrite(stream->packet, sizeof *stream->packet, stream->used, stream->file);
    stream->used = HEADER_WORDS;
}

static void add(struct stream *stream, const struct whylate_record *record, uint32_t field_count)
{
    if (stream->used + 3 + field_count > PACKET_WORDS) {
        write_packet(stream);
    }
    stream->packet[1] = stream->packet[stream->used++] = record->time_ns;
    stream->packet[stream->used++] = record->event;
    stream->packet[stream->used++] = record->id;
    for (uint32_t i = 0; i < field_count; i++) {
        stream->packet[stream->used++] = record->values[i];
    }
}

static void write_metadata(const struct whylate_reader *reader, const char *directory)
{
    FILE *file = create(directory, "metadata");
    fputs(preamble, file);
    for (uint32_t number = 0; number < whylate_reader_event_count(reader); number++) {
        const struct whylate_event *event = whylate_reader_event(reader, number);
        if (event->kind == WHYLATE_KIND_STAGE) {
            fprintf(file, "event { name = \"%s\"; id = %u; fields := struct { u64 message;",
                    event->name, number);
            for (uint32_t i = 0; i < event->field_count; i++) {
                fprintf(file, " u64 %s;", event->fields[i].name);
            }
            fputs(" }; };\n", file);
        }
    }
    fclose(file);
}

int main(int argc, char **argv)
{
    struct whylate_error error = {"usage: export-to-ctf CAPTURE DIRECTORY"};
    struct whylate_reader *reader = argc == 3 ? whylate_reader_open(argv[1], NULL, &error) : NULL;
    WLY_ARRAY(struct stream) streams = {0};
    struct whylate_batch batch;
    int status = -1;
    while (reader && (status = whylate_reader_next(reader, &batch, &error)) > 0) {
        for (size_t i = 0; i < batch.count; i++) {
            const struct whylate_record *record = &batch.records[i];
            const struct whylate_event *event = whylate_reader_event(reader, record->event);
            if (event->kind != WHYLATE_KIND_STAGE) {
                continue;
            }
            struct stream *stream = WLY_AT(&streams, record->stream);
            if (!stream->file) {
                stream->file = create(argv[2], whylate_reader_stream(reader, record->stream)->role);
                stream->packet = wly_allocate(PACKET_WORDS, sizeof *stream->packet);
                stream->used = HEADER_WORDS;
            }
            add(stream, record, event->field_count);
        }
    }
    for (size_t i = 0; i < streams.count; i++) {
        if (streams.items[i].file) {
            write_packet(&streams.items[i]);
            fclose(streams.items[i].file);
            free(streams.items[i].packet);
        }
    }
    free(streams.items);
    if (status < 0) {
        fprintf(stderr, "%s\n", error.message);
        return 2;
    }
    write_metadata(reader, argv[2]);
    whylate_reader_close(reader);
    return 0;
}
