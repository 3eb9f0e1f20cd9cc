/*
 * stream_trace: runs the two-clock model of examples/cdc, and exports it while it runs. No capture
 * is stored, and the simulation waits when the export falls behind.
 *
 *     stream_trace 500000 run perfetto run.pftrace chronon logs
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <whylate/export.h>
#include <whylate/stream.h>

#include "../cdc/model.h"

static bool fail(const char *message)
{
    fprintf(stderr, "stream_trace: %s\n", message);
    return false;
}

static bool simulate(const char *directory, uint64_t batches)
{
    struct whylate_recorder *recorder = whylate_recorder_open(directory);
    if (!recorder) {
        perror(directory);
        return false;
    }
    struct whylate_sim *sim = whylate_sim_create();
    struct cdc_pair *pair = cdc_build(sim, &cdc_default_shape);
    bool ok = pair && whylate_sim_trace_into(sim, recorder, NULL) && whylate_sim_start(sim) &&
              whylate_sim_run_batches(sim, batches) == WHYLATE_SIM_DONE &&
              whylate_sim_close_trace(sim);
    if (ok) {
        struct cdc_totals totals = cdc_add_up(pair, 1);
        printf("{\"sent\": %" PRIu64 ", \"received\": %" PRIu64 ", \"checksum\": %" PRIu64 "}\n",
               totals.sent, totals.received, totals.checksum);
    } else {
        fail(pair ? whylate_sim_error(sim) : "out of memory");
    }
    whylate_sim_destroy(sim);
    free(pair);
    return whylate_recorder_close(recorder) == 0 && ok;
}

/* `outputs` is pairs of a format and a path. */
static bool export_while_simulating(struct whylate_pass *pass, char **outputs,
                                    const char *directory, uint64_t batches)
{
    struct whylate_error error;
    for (; *outputs; outputs += 2) {
        struct whylate_consumer consumer;
        if (whylate_export_consumer(&consumer, outputs[0], outputs[1], NULL, &error) < 0 ||
            whylate_pass_add(pass, &consumer, &error) < 0) {
            return fail(error.message);
        }
    }
    if (whylate_pass_start(pass, &error) < 0) {
        return fail(error.message);
    }
    if (!simulate(directory, batches)) {
        return false;
    }
    if (whylate_pass_wait(pass, &error) < 0) {
        return fail(error.message);
    }
    for (size_t i = 0; whylate_pass_warning(pass, i); i++) {
        fprintf(stderr, "stream_trace: warning: %s\n", whylate_pass_warning(pass, i));
    }
    return true;
}

int main(int argc, char **argv)
{
    char *end = NULL;
    uint64_t batches = argc > 1 ? strtoull(argv[1], &end, 10) : 0;
    if (argc < 5 || argc % 2 == 0 || *end) {
        fputs("usage: stream_trace BATCHES DIRECTORY FORMAT PATH [FORMAT PATH]...\n", stderr);
        return 2;
    }
    /* This reader drains the rings itself, so it comes before the recorder. */
    const struct whylate_read_options following = {.follow = true, .own_rings = true};
    struct whylate_error error;
    struct whylate_reader *reader = whylate_reader_open(argv[2], &following, &error);
    if (!reader) {
        fail(error.message);
        return 2;
    }
    const struct whylate_pass_options lossless = {.wait_for_slowest = true};
    struct whylate_pass *pass = whylate_pass_new(reader, &lossless);
    bool ok = export_while_simulating(pass, argv + 3, argv[2], batches);
    whylate_pass_free(pass);
    whylate_reader_close(reader);
    return ok ? 0 : 2;
}
