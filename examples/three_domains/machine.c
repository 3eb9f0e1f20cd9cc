/* The units of the three-domain model, and their wiring. */
#include "machine.h"

#define LOADS_IN_FLIGHT 8
#define ACCESS_CYCLES 20
#define BANKS 4

struct load {
    uint64_t id;
    uint64_t address;
    uint64_t data;
};

static uint64_t data_at(uint64_t address)
{
    return address * address + 1;
}

/* Mostly a small loop, with a burst of cold addresses every 256 loads. */
static uint64_t address_of(uint64_t id)
{
    return id % 256 < 6 ? 4096 + id : id % 48;
}

static void core_tick(struct whylate_unit *unit, void *state)
{
    struct core *core = state;
    struct load load;
    if (whylate_fifo_take(core->reply, NULL, &load)) {
        whylate_unit_record(unit, core->retire, load.id, NULL);
        core->wrong_replies += load.data != data_at(address_of(load.id));
        if (++core->retired == core->loads) {
            whylate_unit_stop(unit, 0, "every load has returned");
        }
    }
    whylate_fifo_read(core->reply);

    if (core->issued == core->sent && core->issued < core->loads &&
        core->issued - core->retired < LOADS_IN_FLIGHT) {
        const uint64_t address = address_of(++core->issued);
        whylate_unit_record(unit, core->issue, core->issued, &address);
    }
    if (core->sent < core->issued) {
        load = (struct load){.id = core->issued, .address = address_of(core->issued)};
        core->sent += whylate_fifo_write(core->request, load.id, &load);
    }
}

/* Returns whether the load has left the lookup stage. */
static bool look_up(struct cache *cache, struct load load)
{
    const size_t line = load.address % CACHE_LINES;
    const bool is_hit = cache->lines[line].valid && cache->lines[line].address == load.address;
    load.data = is_hit ? cache->lines[line].data : 0;
    if (!whylate_fifo_write(is_hit ? cache->reply : cache->miss, load.id, &load)) {
        return false;
    }
    ++*(is_hit ? &cache->hits : &cache->misses);
    return true;
}

static void cache_tick(struct whylate_unit *unit, void *state)
{
    (void)unit;
    struct cache *cache = state;
    struct load load;

    /* A fill goes first, since it has waited longest. It takes this edge's write of the reply. */
    if (!whylate_fifo_full(cache->reply) && whylate_fifo_take(cache->fill, NULL, &load)) {
        const size_t line = load.address % CACHE_LINES;
        cache->lines[line].valid = true;
        cache->lines[line].address = load.address;
        cache->lines[line].data = load.data;
        whylate_fifo_write(cache->reply, load.id, &load);
    }
    whylate_fifo_read(cache->fill);

    const struct load *waiting = whylate_register_read(cache->lookup);
    if (!waiting || look_up(cache, *waiting)) {
        const bool has_next = whylate_fifo_take(cache->request, NULL, &load);
        whylate_register_write(cache->lookup, has_next ? &load : NULL);
    }
    whylate_fifo_read(cache->request);
}

static void controller_tick(struct whylate_unit *unit, void *state)
{
    const struct memory *memory = state;
    struct load load;
    if (whylate_port_can_send(memory->access) && whylate_fifo_take(memory->miss, NULL, &load)) {
        whylate_port_send(memory->access, &load);
    }
    whylate_fifo_read(memory->miss);

    /* Whatever could give it more to do will wake it. */
    whylate_unit_sleep_until(unit, WHYLATE_SIM_FOREVER);
}

static void bank_tick(struct whylate_unit *unit, void *state)
{
    struct memory *memory = state;
    const struct load *arrived = whylate_port_peek(memory->access);
    if (!arrived) {
        whylate_unit_sleep_until(unit, WHYLATE_SIM_FOREVER);
        return;
    }
    const struct load load = {arrived->id, arrived->address, data_at(arrived->address)};
    if (memory->reported != load.id) {
        memory->reported = load.id;
        whylate_unit_record(unit, memory->done, load.id, NULL);
    }
    if (whylate_fifo_write(memory->fill, load.id, &load)) {
        whylate_port_receive(memory->access, NULL);
    }
}

void machine_add_default_clocks(struct whylate_sim *sim)
{
    whylate_sim_add_domain(sim, 1, "core", 2400000000, 1, whylate_sim_picoseconds(0));
    whylate_sim_add_domain(sim, 2, "cache", 1326000000, 1, whylate_sim_picoseconds(137));
    whylate_sim_add_domain(sim, 3, "memory", 2000000000, 3, whylate_sim_picoseconds(0));
    whylate_sim_add_fifo(sim, 1, "request", 4, 2);
    whylate_sim_add_fifo(sim, 2, "miss", 2, 3);
    whylate_sim_add_fifo(sim, 3, "fill", 4, 3);
    whylate_sim_add_fifo(sim, 4, "reply", 8, 2);
}

static struct whylate_sim_event *add_stage(struct whylate_sim *sim, const char *name,
                                           const char *cause, enum whylate_place place)
{
    const struct whylate_event event = {.name = name, .cause = cause, .place = place};
    return whylate_sim_add_event(sim, &event);
}

static void add_events(struct machine *machine, struct whylate_sim *sim)
{
    static const struct whylate_field address = {.name = "address", .type = WHYLATE_TYPE_U64};
    static const struct whylate_event issue = {
        .name = "core.issue", .fields = &address, .field_count = 1, .place = WHYLATE_PLACE_FIRST};
    machine->core.issue = whylate_sim_add_event(sim, &issue);
    machine->core.retire = add_stage(sim, "core.retire", "running", WHYLATE_PLACE_END);
    machine->memory.done = add_stage(sim, "memory.done", "memory_access", WHYLATE_PLACE_MIDDLE);
}

static struct whylate_fifo *connect(struct whylate_sim *sim, const char *name,
                                    struct whylate_unit *writer, struct whylate_unit *reader)
{
    struct whylate_fifo *fifo = whylate_sim_find_fifo(sim, name);
    whylate_fifo_connect(fifo, writer, reader, sizeof(struct load));
    return fifo;
}

static struct whylate_unit *add_unit(struct whylate_sim *sim, const char *domain, const char *path,
                                     whylate_tick_function *tick, void *state)
{
    return whylate_sim_add_unit(sim, whylate_sim_find_domain(sim, domain), path, tick, state);
}

void machine_build(struct machine *machine, struct whylate_sim *sim, uint64_t loads)
{
    *machine = (struct machine){.core.loads = loads};
    struct whylate_unit *core = add_unit(sim, "core", "core", core_tick, &machine->core);
    struct whylate_unit *cache = add_unit(sim, "cache", "cache", cache_tick, &machine->cache);
    struct whylate_unit *controller =
        add_unit(sim, "memory", "memory.controller", controller_tick, &machine->memory);
    struct whylate_unit *bank = add_unit(sim, "memory", "memory.bank", bank_tick, &machine->memory);

    machine->core.request = machine->cache.request = connect(sim, "request", core, cache);
    machine->cache.miss = machine->memory.miss = connect(sim, "miss", cache, controller);
    machine->memory.fill = machine->cache.fill = connect(sim, "fill", bank, cache);
    machine->cache.reply = machine->core.reply = connect(sim, "reply", cache, core);
    machine->cache.lookup = whylate_sim_add_register(sim, cache, sizeof(struct load));
    machine->memory.access =
        whylate_sim_add_port(sim, controller, bank, sizeof(struct load), ACCESS_CYCLES, BANKS);
    add_events(machine, sim);
}
