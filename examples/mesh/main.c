/* mesh: runs the model of mesh.h with stalls at random units, and prints where they were. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mesh.h"

#define MAX_STALLS 100000
#define STALL_STREAM 100 /* of mesh_random() */

static const char usage[] =
    "usage: mesh [--trace DIRECTORY] [FLAG N]...\n"
    "  --stalls N        stalls of 150 to 300 router cycles, one in each spacing (1)\n"
    "  --spacing N       in router cycles; under 450, stalls may overlap (800)\n"
    "  --declare 0|1     whether a unit declares its stall as an activity (1)\n"
    "  --load N          packets that a core issues in 100 of its cycles (3)\n"
    "  --core-ps N, --router-ps N, --bank-ps N   the clocks' periods (400, 1000, 1250)\n"
    "  --text 0|1, --perfetto 0|1   also write these into the trace's directory, as it runs (0)\n"
    "  --seed N, --workers N\n"
    "Then try: whylate explain DIRECTORY\n";

#define SHORTEST_STALL 150

struct settings {
    struct mesh_shape shape;
    uint64_t stalls, spacing, declare, workers, text, perfetto;
    const char *trace;
};

static bool parse(char **words, struct settings *settings)
{
    const struct {
        const char *flag;
        uint64_t *value, least, most;
    } numbers[] = {
        {"--stalls", &settings->stalls, 0, MAX_STALLS},
        {"--spacing", &settings->spacing, 1, 100000},
        {"--declare", &settings->declare, 0, 1},
        {"--text", &settings->text, 0, 1},
        {"--perfetto", &settings->perfetto, 0, 1},
        {"--load", &settings->shape.load_percent, 1, 100},
        {"--core-ps", &settings->shape.period_ps[MESH_CORE], 100, 10000},
        {"--router-ps", &settings->shape.period_ps[MESH_ROUTER], 100, 10000},
        {"--bank-ps", &settings->shape.period_ps[MESH_BANK], 100, 10000},
        {"--seed", &settings->shape.seed, 0, UINT64_MAX},
        {"--workers", &settings->workers, 0, WHYLATE_SIM_MAX_WORKERS},
    };
    for (; words[0] && words[1]; words += 2) {
        bool is_good = strcmp(words[0], "--trace") == 0;
        settings->trace = is_good ? words[1] : settings->trace;
        for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
            if (strcmp(words[0], numbers[i].flag) == 0) {
                char *end;
                const uint64_t value = *numbers[i].value = strtoull(words[1], &end, 10);
                is_good =
                    *words[1] && !*end && value >= numbers[i].least && value <= numbers[i].most;
            }
        }
        if (!is_good) {
            return false;
        }
    }
    return !words[0];
}

static void plant_stalls(const struct mesh_shape *shape, uint64_t spacing,
                         struct mesh_stall *stalls)
{
    for (size_t i = 0; i < shape->stall_count; i++) {
        const uint64_t unit = mesh_random(shape->seed, STALL_STREAM, i) % (MESH_PARTS * MESH_TILES);
        const uint64_t delay = mesh_random(shape->seed, STALL_STREAM + 1, i) % SHORTEST_STALL;
        const uint64_t more = mesh_random(shape->seed, STALL_STREAM + 2, i) % SHORTEST_STALL;
        const uint64_t begin = i * spacing + SHORTEST_STALL + delay;
        const enum mesh_part part = (enum mesh_part)(unit / MESH_TILES);
        const uint64_t router_ps = shape->period_ps[MESH_ROUTER];
        stalls[i] = (struct mesh_stall){
            part, unit % MESH_TILES, begin * router_ps / shape->period_ps[part],
            (begin + SHORTEST_STALL + more) * router_ps / shape->period_ps[part]};
    }
}

static void print_result(const struct mesh_shape *shape, const struct mesh *mesh)
{
    printf("{\"packets\": %" PRIu64 ", \"stalls\": [", mesh_delivered(mesh));
    for (size_t i = 0; i < shape->stall_count; i++) {
        const struct mesh_stall *stall = &shape->stalls[i];
        const uint64_t period_ps = shape->period_ps[stall->part];
        printf("%s\n  {\"unit\": \"%s%u\", \"begin_ps\": %" PRIu64 ", \"end_ps\": %" PRIu64 "}",
               i ? "," : "", mesh_part_names[stall->part], stall->tile, stall->begin * period_ps,
               stall->end * period_ps);
    }
    puts("]}");
}

struct goal {
    const struct mesh *mesh;
    uint64_t packets;
};

static bool is_reached(void *state)
{
    const struct goal *goal = state;
    return mesh_delivered(goal->mesh) == goal->packets;
}

int main(int argc, char **argv)
{
    struct settings settings = {
        .shape = {.period_ps = {400, 1000, 1250}, .load_percent = 3, .seed = 1},
        .stalls = 1,
        .spacing = 800,
        .declare = 1,
    };
    const bool asks_for_help = argc == 2 && strcmp(argv[1], "--help") == 0;
    if (asks_for_help || !parse(argv + 1, &settings)) {
        fputs(usage, asks_for_help ? stdout : stderr);
        return asks_for_help ? 0 : 2;
    }
    static struct mesh_stall stalls[MAX_STALLS];
    struct mesh_shape *shape = &settings.shape;
    shape->stalls = stalls;
    shape->stall_count = settings.stalls;
    shape->declares_stalls = settings.declare;
    shape->packets = (settings.stalls + 1) * settings.spacing * shape->period_ps[MESH_ROUTER] /
                     shape->period_ps[MESH_CORE] * shape->load_percent / 100;
    if (shape->packets > MESH_IDS_PER_CORE) {
        fprintf(stderr, "mesh: a core has ids for %d packets; lower --stalls or --load\n",
                MESH_IDS_PER_CORE);
        return 2;
    }
    plant_stalls(shape, settings.spacing, stalls);

    struct whylate_sim *sim = whylate_sim_create();
    whylate_sim_set(sim, WHYLATE_SIM_WORKERS, settings.workers);
    if (settings.trace) {
        whylate_sim_trace(sim, settings.trace,
                          &(struct whylate_sim_trace_options){.text = settings.text,
                                                              .perfetto = settings.perfetto});
    }
    struct mesh *mesh = mesh_build(sim, shape);
    struct goal goal = {mesh, shape->packets * MESH_TILES};
    const bool ok =
        mesh &&
        whylate_sim_run_until(sim, is_reached, &goal, 1000, UINT64_MAX) == WHYLATE_SIM_DONE &&
        whylate_sim_close_trace(sim);
    if (ok) {
        print_result(shape, mesh);
    } else {
        fprintf(stderr, "mesh: %s\n", mesh ? whylate_sim_error(sim) : "out of memory");
    }
    whylate_sim_destroy(sim);
    free(mesh);
    return ok ? 0 : 1;
}
