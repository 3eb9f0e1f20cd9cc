/* What a simulation records, read back through the event stream. */
#include "check.h"
#include "crossing.h"
#include "graph.h"

#include <whylate/read.h>
#include <whylate/stream.h>

#include <ftw.h>
#include <pthread.h>

#define TINY_RING_BYTES 4096

static char directory[256];
static char capture[300];
static unsigned capture_count;
static struct oracle oracle;
static struct crossing crossing;
static struct graph serial, parallel;

static int set_up(void **unused)
{
    (void)unused;
    const char *parent = getenv("TMPDIR");
    snprintf(directory, sizeof directory, "%s/sim-trace-XXXXXX", parent ? parent : "/tmp");
    return mkdtemp(directory) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int tear_down(void **unused)
{
    (void)unused;
    return nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static const char *new_capture(void)
{
    snprintf(capture, sizeof capture, "%s/%u", directory, capture_count++);
    return capture;
}

static struct whylate_reader *open_capture(const struct whylate_read_options *options)
{
    struct whylate_error error;
    struct whylate_reader *reader = whylate_reader_open(capture, options, &error);
    if (!reader) {
        fail_msg("%s", error.message);
    }
    return reader;
}

static void close_trace(struct whylate_sim *sim)
{
    if (!whylate_sim_close_trace(sim)) {
        fail_msg("%s", whylate_sim_error(sim));
    }
}

/* The cause that the documentation gives for packet n's stage, from the oracle's cycles alone. */
static const char *expected_cause(const char *name, uint64_t n)
{
    if (strcmp(name, "fifo.visible") == 0) {
        return "synchronizer";
    }
    if (strcmp(name, "fifo.consume") == 0) {
        return oracle.take_cycle[n] > oracle.read_cycle[n] + 1 ? "backpressure" : "in_flight";
    }
    if (strcmp(name, "fifo.write") == 0) {
        for (uint64_t cycle = n > 0 ? oracle.write_cycle[n - 1] + 1 : 0;
             cycle < oracle.write_cycle[n]; cycle++) {
            if (oracle_wishes(oracle.setup.seed, WISH_WRITE, cycle)) {
                return "backpressure";
            }
        }
        return "";
    }
    if (strcmp(name, "fifo.read") == 0 && oracle.read_cycle[n] > oracle.visible_cycle[n] + 1) {
        return n > 0 && oracle.take_cycle[n - 1] > oracle.visible_cycle[n] + 1 ? "queued"
                                                                               : "backpressure";
    }
    return "in_flight";
}

struct stage {
    const char *name;
    const uint64_t *cycles;
    uint64_t expected_count, count;
};

static void assert_stage(struct stage *stage, const struct whylate_reader *reader,
                         const struct whylate_record *record)
{
    const struct whylate_event *event = whylate_reader_event(reader, record->event);
    const bool is_write = stage->cycles == oracle.write_cycle;
    const uint64_t n = stage->count++;
    const uint64_t hz = is_write ? oracle.setup.write_hz : oracle.setup.read_hz;
    const uint64_t phase_ps = is_write ? 0 : oracle.setup.read_phase_ps;
    assert_string_equal(whylate_reader_stream(reader, record->stream)->role,
                        is_write ? "writer" : "reader");
    assert_int_equal(record->id, n + 1);
    assert_int_equal(record->ticks, stage->cycles[n]);
    assert_int_equal(record->time_ns, (stage->cycles[n] * 1000 * GHZ + phase_ps * hz) / hz / 1000);
    assert_int_equal(record->values[0], 17);
    assert_string_equal(event->cause, expected_cause(stage->name, n));
    if (strcmp(event->cause, "queued") == 0) {
        assert_int_equal(record->values[whylate_event_find_field(event, "behind")], n);
    }
}

static void assert_capture_matches_oracle(void)
{
    struct stage stages[] = {
        {"fifo.write", oracle.write_cycle, oracle.writes, 0},
        {"fifo.visible", oracle.visible_cycle, oracle.visible, 0},
        {"fifo.read", oracle.read_cycle, oracle.reads, 0},
        {"fifo.output", oracle.read_cycle, oracle.reads, 0},
        {"fifo.consume", oracle.take_cycle, oracle.takes, 0},
    };
    struct whylate_reader *reader = open_capture(NULL);
    struct whylate_batch batch;
    while (whylate_reader_next(reader, &batch, NULL) > 0) {
        for (const struct whylate_record *record = batch.records;
             record < batch.records + batch.count; record++) {
            for (size_t i = 0; i < COUNT_OF(stages); i++) {
                if (strcmp(whylate_reader_event(reader, record->event)->name, stages[i].name) ==
                    0) {
                    assert_stage(&stages[i], reader, record);
                    assert_true(i == 0 ||
                                stages[i].count <= stages[i - 1].count); /* causal order */
                }
            }
        }
    }
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        assert_int_equal(stages[i].count, stages[i].expected_count);
    }
    whylate_reader_close(reader);
}

static void events_and_causes_agree_with_the_oracle(void **unused)
{
    (void)unused;
    static const struct oracle_setup setups[] = {
        {914 * MHZ, 1326 * MHZ, 137, 16, 2, 0},
        {4 * GHZ, 4 * GHZ, 0, 4, 2, 1},
        {3 * GHZ, 500 * MHZ, 0, 8, 3, 2},
        {GHZ, 1001 * MHZ, 500, 2, 5, 3},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(setups); i++) {
        oracle_reset(&oracle, &setups[i / 2]);
        crossing_build(&crossing, &setups[i / 2]);
        whylate_sim_set(crossing.sim, WHYLATE_SIM_WORKERS, 1 + i % 2);
        assert_true(whylate_sim_trace(crossing.sim, new_capture(),
                                      &(struct whylate_sim_trace_options){.ring_bytes = 1 << 16}));
        run_batches(crossing.sim, 3000);
        for (int batch = 0; batch < 3000; batch++) {
            oracle_batch(&oracle);
        }
        assert_int_equal(whylate_sim_workers(crossing.sim), 1 + i % 2);
        close_trace(crossing.sim);
        assert_capture_matches_oracle();
        whylate_sim_destroy(crossing.sim);
    }
}

/* The merged trace as text. It is filled on another thread when the reader is live. */
struct listing {
    struct whylate_reader *reader;
    size_t most_records; /* the consumer fails after this many */
    char *text;
    size_t bytes, records;
    uint64_t lost;
    int result;
};

static void list_record(struct listing *listing, FILE *file, const struct whylate_record *record)
{
    const struct whylate_event *event = whylate_reader_event(listing->reader, record->event);
    if (event->kind == WHYLATE_KIND_LOSS) {
        listing->lost += record->values[WHYLATE_LOSS_COUNT];
        return;
    }
    fprintf(file, "%ju %s %ju #%ju %s %s %ju", record->time_ns,
            whylate_reader_stream(listing->reader, record->stream)->role, record->ticks,
            record->ordinal, event->name, event->cause, record->id);
    for (uint32_t i = 0; i < event->field_count; i++) {
        fprintf(file, " %ju", record->values[i]);
    }
    fputc('\n', file);
    listing->records++;
}

static void *list_records(void *argument)
{
    struct listing *listing = argument;
    FILE *file = open_memstream(&listing->text, &listing->bytes);
    struct whylate_batch batch;
    while (listing->records < listing->most_records &&
           (listing->result = whylate_reader_next(listing->reader, &batch, NULL)) > 0) {
        for (size_t i = 0; i < batch.count; i++) {
            list_record(listing, file, &batch.records[i]);
        }
    }
    fclose(file);
    whylate_reader_close(listing->reader);
    return NULL;
}

static void build_graph(struct graph *graph, struct whylate_sim *sim, uint64_t seed,
                        uint64_t workers)
{
    whylate_sim_set(sim, WHYLATE_SIM_WORKERS, workers);
    graph_build(graph, sim, seed, workers > 1 && seed % 2);
    graph->migrates = true;
}

static struct listing record_graph(struct graph *graph, uint64_t seed, uint64_t workers,
                                   uint64_t batches, struct whylate_sim_trace_options options)
{
    struct whylate_sim *sim = whylate_sim_create();
    assert_true(whylate_sim_trace(sim, new_capture(), &options));
    build_graph(graph, sim, seed, workers);
    run_batches(sim, batches / 2);
    run_batches(sim, batches / 2);
    close_trace(sim);
    struct listing listing = {.reader = open_capture(NULL), .most_records = SIZE_MAX};
    list_records(&listing);
    assert_int_equal(listing.result, 0);
    return listing;
}

/* Streams through tiny rings to a live consumer. Returns the result of closing the trace. */
static bool stream_graph(struct listing *listing, uint64_t seed, uint64_t workers, uint64_t batches)
{
    new_capture();
    listing->reader =
        open_capture(&(struct whylate_read_options){.follow = true, .own_rings = true});
    struct whylate_recorder *recorder = whylate_recorder_open(capture);
    struct whylate_sim *sim = whylate_sim_create();
    assert_true(whylate_sim_trace_into(
        sim, recorder, &(struct whylate_sim_trace_options){.ring_bytes = TINY_RING_BYTES}));
    build_graph(&parallel, sim, seed, workers);
    pthread_t consumer;
    assert_int_equal(pthread_create(&consumer, NULL, list_records, listing), 0);
    run_batches(sim, batches);
    const bool closed = whylate_sim_close_trace(sim);
    whylate_recorder_close(recorder);
    pthread_join(consumer, NULL);
    return closed;
}

static const struct whylate_sim_trace_options roomy = {.ring_bytes = 1 << 17};

static void assert_same_run(struct listing *expected, struct listing *actual)
{
    graph_assert_equal(&serial, &parallel);
    assert_int_equal(actual->lost, 0);
    assert_int_equal(actual->bytes, expected->bytes);
    assert_true(memcmp(actual->text, expected->text, expected->bytes) == 0);
    whylate_sim_destroy(parallel.sim);
    free(actual->text);
}

static void merged_traces_are_the_same_however_they_are_run(void **unused)
{
    (void)unused;
    for (uint64_t seed = 0; seed < graph_seed_count() / 12; seed++) {
        struct listing expected = record_graph(&serial, seed, 1, 1000, roomy);
        assert_true(expected.records > 50);
        for (uint64_t workers = 2; workers <= 8; workers *= 2) {
            const struct whylate_sim_trace_options options = {
                .ring_bytes = workers == 4 ? TINY_RING_BYTES : roomy.ring_bytes};
            struct listing actual = record_graph(&parallel, seed, workers, 1000, options);
            assert_same_run(&expected, &actual);
        }
        struct listing live = {.most_records = SIZE_MAX};
        assert_true(stream_graph(&live, seed, 1U << seed % 4, 1000));
        assert_same_run(&expected, &live);

        /* Nor does tracing change the result. */
        build_graph(&parallel, whylate_sim_create(), seed, 1);
        run_batches(parallel.sim, 1000);
        graph_assert_equal(&serial, &parallel);
        whylate_sim_destroy(parallel.sim);
        whylate_sim_destroy(serial.sim);
        free(expected.text);
    }
}

static void a_lossy_trace_is_a_counted_part_of_the_lossless_one(void **unused)
{
    (void)unused;
    struct listing whole = record_graph(&serial, 3, 1, 20000, roomy);
    for (uint64_t workers = 1; workers <= 2; workers++) {
        const struct whylate_sim_trace_options options = {.ring_bytes = TINY_RING_BYTES,
                                                          .lossy = true};
        struct listing part = record_graph(&parallel, 3, workers, 20000, options);
        graph_assert_equal(&serial, &parallel);
        assert_int_equal(part.records + part.lost, whole.records);

        /* Each line that was kept, ordinal and all, comes in the same order in the whole. */
        const char *rest = whole.text;
        for (const char *line = part.text; *line; line = strchr(line, '\n') + 1) {
            const size_t length = (size_t)(strchr(line, '\n') - line) + 1;
            while (*rest && strncmp(rest, line, length) != 0) {
                rest = strchr(rest, '\n') + 1;
            }
            assert_true(*rest);
        }
        whylate_sim_destroy(parallel.sim);
        free(part.text);
    }
    whylate_sim_destroy(serial.sim);
    free(whole.text);
}

static void a_failing_consumer_frees_the_run_and_is_reported(void **unused)
{
    (void)unused;
    build_graph(&serial, whylate_sim_create(), 3, 1);
    run_batches(serial.sim, 20000);
    for (uint64_t workers = 1; workers <= 4; workers *= 4) {
        struct listing live = {.most_records = 100};
        assert_false(stream_graph(&live, 3, workers, 20000));
        assert_contains(whylate_sim_error(parallel.sim), "the lossless trace lost");
        graph_assert_equal(&serial, &parallel);
        whylate_sim_destroy(parallel.sim);
        free(live.text);
    }
    whylate_sim_destroy(serial.sim);
}

enum {
    CONTENDERS = 100
};

struct arbiter {
    struct whylate_fifo *fifo;
    bool written[CONTENDERS];
};

static void arbiter_tick(struct whylate_unit *unit, void *state)
{
    (void)unit;
    struct arbiter *arbiter = state;
    for (uint64_t i = 0; i < CONTENDERS; i++) {
        arbiter->written[i] = arbiter->written[i] || whylate_fifo_write(arbiter->fifo, i, NULL);
    }
    whylate_fifo_take(arbiter->fifo, NULL, NULL);
    whylate_fifo_read(arbiter->fifo);
}

/* All try from the first edge on, so all but one are refused there and then held back. */
static void many_waiting_writes_all_meet_backpressure(void **unused)
{
    (void)unused;
    struct whylate_sim *sim = whylate_sim_create();
    struct arbiter arbiter = {.fifo = whylate_sim_add_fifo(sim, 0, "fifo", 4, 2)};
    struct whylate_unit *unit =
        whylate_sim_add_unit(sim, add_domain(sim, 0, GHZ, 0), "u", arbiter_tick, &arbiter);
    whylate_fifo_connect(arbiter.fifo, unit, unit, 0);
    whylate_sim_trace(sim, new_capture(), NULL);
    run_batches(sim, 1000);
    close_trace(sim);
    whylate_sim_destroy(sim);

    struct whylate_reader *reader = open_capture(NULL);
    unsigned refused = 0;
    unsigned held_back = 0;
    struct whylate_batch batch;
    while (whylate_reader_next(reader, &batch, NULL) > 0) {
        for (size_t i = 0; i < batch.count; i++) {
            const struct whylate_event *event =
                whylate_reader_event(reader, batch.records[i].event);
            refused += strcmp(event->name, "fifo.refused") == 0;
            held_back +=
                strcmp(event->name, "fifo.write") == 0 && strcmp(event->cause, "backpressure") == 0;
        }
    }
    whylate_reader_close(reader);
    assert_int_equal(refused, CONTENDERS - 1);
    assert_int_equal(held_back, CONTENDERS - 1);
}

static void a_model_can_be_traced_in_part(void **unused)
{
    (void)unused;
    struct whylate_sim *sim = whylate_sim_create();
    struct arbiter arbiters[2] = {0};
    struct whylate_domain *domain = add_domain(sim, 0, GHZ, 0);
    struct whylate_unit *units[] = {
        whylate_sim_add_unit(sim, domain, "a", arbiter_tick, &arbiters[0]),
        whylate_sim_add_unit(sim, domain, "b", arbiter_tick, &arbiters[1]),
    };
    for (uint32_t id = 0; id < 2000; id++) {
        char name[16];
        snprintf(name, sizeof name, "f%u", id);
        struct whylate_fifo *fifo = whylate_sim_add_fifo(sim, id, name, 4, 2);
        whylate_fifo_connect(fifo, units[id % 2], units[id % 2], 0);
        arbiters[id % 2].fifo = fifo;
        assert_true(id == 1999 || whylate_fifo_leave_untraced(fifo));
    }
    whylate_sim_trace(sim, new_capture(), NULL);
    run_batches(sim, 20);
    close_trace(sim);
    whylate_sim_destroy(sim);
    assert_memory_equal(arbiters[0].written, arbiters[1].written, sizeof arbiters[0].written);

    struct whylate_reader *reader = open_capture(NULL);
    struct whylate_batch batch;
    assert_true(whylate_reader_next(reader, &batch, NULL) > 0);
    for (size_t i = 0; i < batch.count; i++) {
        const struct whylate_event *event = whylate_reader_event(reader, batch.records[i].event);
        assert_true(event->kind == WHYLATE_KIND_CAUSE || batch.records[i].values[0] == 1999);
    }
    whylate_reader_close(reader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_and_causes_agree_with_the_oracle),
        cmocka_unit_test(many_waiting_writes_all_meet_backpressure),
        cmocka_unit_test(a_model_can_be_traced_in_part),
        cmocka_unit_test(merged_traces_are_the_same_however_they_are_run),
        cmocka_unit_test(a_lossy_trace_is_a_counted_part_of_the_lossless_one),
        cmocka_unit_test(a_failing_consumer_frees_the_run_and_is_reported),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
