/*
 * A 4x4 mesh on three clocks. Each tile has a core, a router and a memory bank:
 *
 *     core5 ──FIFO inject5──► router5 ──FIFO eject5──► bank5
 *                             ▲ │ ports to and from its four neighbours
 *
 * Cores send packets to banks at random, and routers pass them along x and then y.
 */
#ifndef MESH_H
#define MESH_H

#include <whylate/sim.h>

#define MESH_SIDE 4
#define MESH_TILES 16
#define MESH_NEIGHBOURS 4
#define MESH_IDS_PER_CORE 1000000

enum mesh_part {
    MESH_CORE,
    MESH_ROUTER,
    MESH_BANK,
    MESH_PARTS
};

/* The unit does nothing at its edges from `begin` to before `end`. */
struct mesh_stall {
    enum mesh_part part;
    unsigned tile;
    uint64_t begin, end;
};

struct mesh_shape {
    uint64_t period_ps[MESH_PARTS];
    uint64_t load_percent; /* of a core's edges at which it issues a packet */
    uint64_t packets;      /* of each core */
    uint64_t seed;
    const struct mesh_stall *stalls; /* in order of time */
    size_t stall_count;
    bool declares_stalls; /* as an activity */
};

struct mesh;

extern const char *const mesh_part_names[MESH_PARTS];

/* A number that depends on its arguments alone, so that units share no state. */
uint64_t mesh_random(uint64_t seed, uint64_t stream, uint64_t index);

/* After whylate_sim_trace(). `shape` must outlast the result, which the caller frees. */
struct mesh *mesh_build(struct whylate_sim *sim, const struct mesh_shape *shape);

uint64_t mesh_delivered(const struct mesh *mesh);

#endif
