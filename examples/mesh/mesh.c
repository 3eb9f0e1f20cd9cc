#include "mesh.h"

#include <stdio.h>
#include <stdlib.h>

#define PORT_DELAY 1
#define PORT_CAPACITY 3
#define FIFO_DEPTH 8
#define FIFO_STAGES 2
#define LOCAL MESH_NEIGHBOURS /* the fifth input and output of a router */

const char *const mesh_part_names[MESH_PARTS] = {"core", "router", "bank"};

struct packet {
    uint64_t bank;
    uint64_t id;
};

/* What every unit has. */
struct place {
    const struct mesh_shape *shape;
    enum mesh_part part;
    unsigned tile;
    size_t next_stall;
    struct whylate_unit *unit;
};

struct core {
    struct place place;
    struct whylate_fifo *inject;
    const struct whylate_sim_event *issue;
    uint64_t issued, sent; /* those between wait in the core's own queue */
};

struct router {
    struct place place;
    struct whylate_port *inputs[MESH_NEIGHBOURS], *outputs[MESH_NEIGHBOURS];
    struct whylate_fifo *inject, *eject;
    struct packet injected;
    bool has_injected;
};

struct bank {
    struct place place;
    struct whylate_fifo *eject;
    const struct whylate_sim_event *done;
    uint64_t delivered;
};

struct mesh {
    struct core cores[MESH_TILES];
    struct router routers[MESH_TILES];
    struct bank banks[MESH_TILES];
};

uint64_t mesh_random(uint64_t seed, uint64_t stream, uint64_t index)
{
    uint64_t mixed = seed;
    const uint64_t parts[] = {stream, index, 0};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        mixed = (mixed + parts[i] + 1) * UINT64_C(0x9e3779b97f4a7c15);
        mixed ^= mixed >> 32;
    }
    return mixed;
}

static bool is_stalled(struct place *place)
{
    const struct mesh_shape *shape = place->shape;
    const uint64_t cycle = whylate_unit_cycle(place->unit);
    for (; place->next_stall < shape->stall_count; place->next_stall++) {
        const struct mesh_stall *stall = &shape->stalls[place->next_stall];
        if (stall->part != place->part || stall->tile != place->tile) {
            continue;
        }
        if (shape->declares_stalls && cycle == stall->begin) {
            whylate_unit_begin_activity(place->unit,
                                        place->part == MESH_BANK ? "refresh" : "scrub");
        }
        if (cycle < stall->end) {
            return cycle >= stall->begin;
        }
        if (shape->declares_stalls) {
            whylate_unit_end_activity(place->unit);
        }
    }
    return false;
}

static struct packet packet_of(const struct place *place, uint64_t number)
{
    return (struct packet){
        .bank = mesh_random(place->shape->seed, MESH_TILES + place->tile, number) % MESH_TILES,
        .id = (place->tile + UINT64_C(1)) * MESH_IDS_PER_CORE + number};
}

static void core_tick(struct whylate_unit *unit, void *state)
{
    struct core *core = state;
    const struct mesh_shape *shape = core->place.shape;
    const uint64_t roll = mesh_random(shape->seed, core->place.tile, whylate_unit_cycle(unit));
    const bool stalled = is_stalled(&core->place);
    if (core->issued < shape->packets && roll % 100 < shape->load_percent) {
        const struct packet packet = packet_of(&core->place, core->issued++);
        whylate_unit_record(unit, core->issue, packet.id, &packet.bank);
    }
    if (!stalled && core->sent < core->issued) {
        const struct packet packet = packet_of(&core->place, core->sent);
        core->sent += whylate_fifo_write(core->inject, packet.id, &packet);
    }
}

/* East, west, south, north. */
static unsigned direction_to(unsigned tile, unsigned bank)
{
    if (bank % MESH_SIDE != tile % MESH_SIDE) {
        return bank % MESH_SIDE > tile % MESH_SIDE ? 0 : 1;
    }
    return bank == tile ? LOCAL : bank > tile ? 2 : 3;
}

/* An output takes one packet an edge. A FIFO refuses a second by itself. */
static bool forward(struct router *router, const struct packet *packet, bool *is_used)
{
    const unsigned out = direction_to(router->place.tile, (unsigned)packet->bank);
    if (out == LOCAL) {
        return whylate_fifo_write(router->eject, packet->id, packet);
    }
    if (is_used[out]) {
        whylate_port_hold_back(router->outputs[out], packet->id);
        return false;
    }
    is_used[out] = whylate_port_send_as(router->outputs[out], packet->id, packet);
    return is_used[out];
}

static void router_tick(struct whylate_unit *unit, void *state)
{
    struct router *router = state;
    if (is_stalled(&router->place)) {
        return;
    }
    if (!router->has_injected) {
        router->has_injected = whylate_fifo_take(router->inject, NULL, &router->injected);
    }
    whylate_fifo_read(router->inject);
    bool is_used[MESH_NEIGHBOURS] = {false};
    for (unsigned turn = 0; turn <= LOCAL; turn++) {
        const unsigned in = (unsigned)((whylate_unit_cycle(unit) + turn) % (LOCAL + 1));
        if (in == LOCAL) {
            router->has_injected =
                router->has_injected && !forward(router, &router->injected, is_used);
            continue;
        }
        const struct packet *packet =
            router->inputs[in] ? whylate_port_peek(router->inputs[in]) : NULL;
        if (packet && forward(router, packet, is_used)) {
            whylate_port_receive(router->inputs[in], NULL);
        }
    }
}

static void bank_tick(struct whylate_unit *unit, void *state)
{
    struct bank *bank = state;
    if (is_stalled(&bank->place)) {
        return;
    }
    uint64_t id;
    if (whylate_fifo_take(bank->eject, &id, NULL)) {
        whylate_unit_record(unit, bank->done, id, NULL);
        bank->delivered++;
    }
    whylate_fifo_read(bank->eject);
}

/* `state` begins with its place. */
static void add_unit(struct whylate_sim *sim, struct place place, void *state)
{
    static whylate_tick_function *const ticks[MESH_PARTS] = {core_tick, router_tick, bank_tick};
    const char *part = mesh_part_names[place.part];
    char path[32];
    snprintf(path, sizeof path, "%s%u", part, place.tile);
    place.unit = whylate_sim_add_unit(sim, whylate_sim_find_domain(sim, part), path,
                                      ticks[place.part], state);
    *(struct place *)state = place;
}

static struct whylate_fifo *add_fifo(struct whylate_sim *sim, const struct place *writer,
                                     const struct place *reader)
{
    const bool injects = writer->part == MESH_CORE;
    char name[32];
    snprintf(name, sizeof name, "%s%u", injects ? "inject" : "eject", writer->tile);
    struct whylate_fifo *fifo = whylate_sim_add_fifo(sim, writer->tile + (injects ? 0 : MESH_TILES),
                                                     name, FIFO_DEPTH, FIFO_STAGES);
    whylate_fifo_connect(fifo, writer->unit, reader->unit, sizeof(struct packet));
    return fifo;
}

static void add_ports(struct whylate_sim *sim, struct router *routers, unsigned tile)
{
    const unsigned x = tile % MESH_SIDE;
    const unsigned y = tile / MESH_SIDE;
    const bool exists[] = {x + 1 < MESH_SIDE, x > 0, y + 1 < MESH_SIDE, y > 0};
    const unsigned neighbours[] = {tile + 1, tile - 1, tile + MESH_SIDE, tile - MESH_SIDE};
    for (unsigned way = 0; way < MESH_NEIGHBOURS; way++) {
        if (exists[way]) {
            struct router *to = &routers[neighbours[way]];
            routers[tile].outputs[way] = to->inputs[way] =
                whylate_sim_add_port(sim, routers[tile].place.unit, to->place.unit,
                                     sizeof(struct packet), PORT_DELAY, PORT_CAPACITY);
        }
    }
}

struct mesh *mesh_build(struct whylate_sim *sim, const struct mesh_shape *shape)
{
    struct mesh *mesh = calloc(1, sizeof *mesh);
    if (!mesh) {
        return NULL;
    }
    for (enum mesh_part part = 0; part < MESH_PARTS; part++) {
        whylate_sim_add_domain(sim, part + 1, mesh_part_names[part], UINT64_C(1000000000000),
                               shape->period_ps[part], whylate_sim_picoseconds(0));
    }
    const struct whylate_field bank_field = {.name = "bank", .type = WHYLATE_TYPE_U64};
    const struct whylate_sim_event *issue =
        whylate_sim_add_event(sim, &(struct whylate_event){.name = "issue",
                                                           .fields = &bank_field,
                                                           .field_count = 1,
                                                           .place = WHYLATE_PLACE_FIRST});
    const struct whylate_sim_event *done = whylate_sim_add_event(
        sim, &(struct whylate_event){.name = "done", .place = WHYLATE_PLACE_END});
    for (unsigned tile = 0; tile < MESH_TILES; tile++) {
        struct core *core = &mesh->cores[tile];
        struct router *router = &mesh->routers[tile];
        struct bank *bank = &mesh->banks[tile];
        add_unit(sim, (struct place){.shape = shape, .part = MESH_CORE, .tile = tile}, core);
        add_unit(sim, (struct place){.shape = shape, .part = MESH_ROUTER, .tile = tile}, router);
        add_unit(sim, (struct place){.shape = shape, .part = MESH_BANK, .tile = tile}, bank);
        core->inject = router->inject = add_fifo(sim, &core->place, &router->place);
        router->eject = bank->eject = add_fifo(sim, &router->place, &bank->place);
        core->issue = issue;
        bank->done = done;
    }
    for (unsigned tile = 0; tile < MESH_TILES; tile++) {
        add_ports(sim, mesh->routers, tile);
    }
    return mesh;
}

uint64_t mesh_delivered(const struct mesh *mesh)
{
    uint64_t delivered = 0;
    for (unsigned tile = 0; tile < MESH_TILES; tile++) {
        delivered += mesh->banks[tile].delivered;
    }
    return delivered;
}
