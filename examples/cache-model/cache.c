/* A small cache model that states a miss once. That one event feeds a statistic, a printed line, a
 * Parquet file and a counter, and stays in a capture for whatever is asked later.
 *
 *     build/examples/cache examples/cache-model/cache.yaml
 *
 * It writes cache-stats.txt, cache-misses.parquet and the capture cache-run, here.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <whylate/builtin.h>
#include <whylate/collect.h>
#include <whylate/counter.h>
#include <whylate/export.h>

#define CAPTURE "cache-run"
#define LINE_BYTES 64
#define SETS 64
#define ROW_BYTES 2048 /* of the memory behind the cache, which keeps one row open */
#define SIDE 96        /* of the matrices */

/* The model */

enum access_kind {
    READ,
    WRITE
};

static const struct whylate_field fields[] = {
    {.name = "address", .type = WHYLATE_TYPE_U64},
    {.name = "kind", .type = WHYLATE_TYPE_ENUM, .labels = "read,write"},
    {.name = "latency", .type = WHYLATE_TYPE_U64, .unit = "Cycle", .description = "Time to fill"}};

static const struct whylate_event hit_event = {
    .name = "l1.hit", .kind = WHYLATE_KIND_NOTE, .fields = fields, .field_count = 2};
static const struct whylate_event miss_event = {.name = "l1.miss",
                                                .kind = WHYLATE_KIND_NOTE,
                                                .fields = fields,
                                                .field_count = 3,
                                                .description = "The line was not in the cache"};

struct cache {
    struct whylate_stream *stream;
    struct whylate_probe hit, miss;
    uint64_t lines[SETS]; /* direct-mapped; 0 is empty */
    uint64_t open_row;
    uint64_t cycle, accesses;
};

static void access_memory(struct cache *cache, uint64_t address, enum access_kind kind)
{
    uint64_t line = address / LINE_BYTES;
    uint64_t id = cache->accesses++;
    if (cache->lines[line % SETS] == line) {
        whylate_stream_write(cache->stream, &cache->hit, cache->cycle, id,
                             (uint64_t[]){address, kind}, 2);
        cache->cycle++;
        return;
    }
    uint64_t latency = address / ROW_BYTES == cache->open_row ? 20 : 50;
    whylate_stream_write(cache->stream, &cache->miss, cache->cycle, id,
                         (uint64_t[]){address, kind, latency}, 3);
    cache->lines[line % SETS] = line;
    cache->open_row = address / ROW_BYTES;
    cache->cycle += latency;
}

/* Reads along rows and writes down columns, so it is the writes that miss. */
static void transpose(struct cache *cache)
{
    for (uint64_t row = 0; row < SIDE; row++) {
        for (uint64_t column = 0; column < SIDE; column++) {
            access_memory(cache, 0x10000 + (row * SIDE + column) * sizeof(double), READ);
            access_memory(cache, 0x80000 + (column * SIDE + row) * sizeof(double), WRITE);
        }
        whylate_stream_advance(cache->stream, cache->cycle);
    }
}

/* What is done with its events */

static struct whylate_error error;

static void need(bool succeeded)
{
    if (!succeeded) {
        fprintf(stderr, "cache: %s\n", *error.message ? error.message : strerror(errno));
        exit(2);
    }
}

static void add_consumers(struct whylate_pass *pass, const char *declarations)
{
    struct whylate_consumer statistics;
    struct whylate_statistics_options declared = {.declarations = declarations};
    need(whylate_statistics_consumer(&statistics, "cache-stats.txt", &declared, &error) == 0);
    need(whylate_pass_add(pass, &statistics, &error) == 0);

    struct whylate_consumer lines;
    struct whylate_text_options layout = {.line = "cycle {ticks}: {kind} miss at 0x{address:x}",
                                          .limit = 3};
    need(whylate_text_consumer(&lines, "-", &layout, &error) == 0);
    lines.events = "l1.miss";
    need(whylate_pass_add(pass, &lines, &error) == 0);

    struct whylate_consumer file;
    need(whylate_export_consumer(&file, NULL, "cache-misses.parquet", NULL, &error) == 0);
    file.events = "l1.miss";
    need(whylate_pass_add(pass, &file, &error) == 0);
}

static void interrupt(const struct whylate_overflow *overflow, void *context)
{
    (void)context;
    printf("cycle %" PRIu64 ": interrupt, after %" PRIu64 " write misses\n", overflow->ticks,
           overflow->count);
}

static void run_model(struct whylate_recorder *recorder)
{
    static const struct whylate_exact_clock clock = {
        .name = "cpu", .period_num = 1, .period_den = 2000000000, .phase_den = 1};
    struct whylate_stream_options options = {
        .role = "l1", .clock = &clock, .when_full = WHYLATE_FULL_WAIT};
    struct cache cache = {.stream = whylate_stream_open(recorder, &options)};
    need(cache.stream && whylate_probe_define(recorder, &cache.hit, &hit_event) == 0 &&
         whylate_probe_define(recorder, &cache.miss, &miss_event) == 0);

    struct whylate_counter *counter = whylate_counter_new();
    need(counter &&
         whylate_counter_select(counter, &cache.miss, &miss_event, "kind == write", NULL) == 0);
    whylate_counter_on_overflow(counter, 4000, interrupt, NULL);

    transpose(&cache);
    printf("cycle %" PRIu64 ": done, with %" PRIu64 " write misses\n", cache.cycle,
           whylate_counter_value(counter));
    whylate_counter_free(counter);
    whylate_stream_close(cache.stream);
}

int main(int argc, char **argv)
{
    struct whylate_collector *collector = whylate_collector_start(
        CAPTURE, &(struct whylate_collect_options){.replace = true}, &error);
    need(collector != NULL);
    struct whylate_recorder *recorder = whylate_recorder_open(CAPTURE);
    need(recorder != NULL);
    struct whylate_reader *reader =
        whylate_reader_open(CAPTURE, &(struct whylate_read_options){.follow = true}, &error);
    need(reader != NULL);
    struct whylate_pass *pass = whylate_pass_new(reader, NULL);
    add_consumers(pass, argc > 1 ? argv[1] : NULL);
    need(whylate_pass_start(pass, &error) == 0);

    run_model(recorder);

    need(whylate_recorder_close(recorder) == 0);
    need(whylate_collector_stop(collector, &error) == 0);
    need(whylate_pass_wait(pass, &error) == 0);
    for (size_t i = 0; whylate_pass_warning(pass, i); i++) {
        fprintf(stderr, "cache: %s\n", whylate_pass_warning(pass, i));
    }
    whylate_pass_free(pass);
    whylate_reader_close(reader);
    puts("Wrote cache-stats.txt and cache-misses.parquet. Next: whylate print " CAPTURE " -n 10");
    return 0;
}
