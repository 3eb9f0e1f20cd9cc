/*
 * A link's events are named after it while the trace has room for their definitions. In a larger
 * model all ports, or also all FIFOs, share one set, and only field 0 tells them apart.
 */
#include "sim/links.h"

#include "base/bytes.h"
#include "format/ring.h"
#include "sim/events.h"
#include "sim/fifo_trace.h"
#include "sim/port_trace.h"
#include "sim/trace.h"

#include <inttypes.h>
#include <stdio.h>

#define PORT_STAGES 3

/* For the waits, the shared events and the properties. */
#define RESERVED_BYTES (24U << 10)
#define RESERVED_DEFINITIONS 256U
#define MAX_LABEL_BYTES (256U << 10)

/* Each phase defines the model's events again. */
#define MAX_FIRST_PHASE (15 * WLY_PHASES_PER_UNIT)

struct room {
    size_t bytes, definitions;
};

static bool take_room(struct room *room, size_t bytes, size_t definitions)
{
    if (bytes > room->bytes || definitions > room->definitions) {
        return false;
    }
    room->bytes -= bytes;
    room->definitions -= definitions;
    return true;
}

/*
 * Readers order the records of an instant by phase and then by role. A port without delay takes a
 * transaction on within the instant, so where its receiver's path comes first, the receiver's
 * phases begin after the sender's. Returns the latest first phase.
 */
static uint32_t assign_phases(const struct whylate_sim *sim)
{
    uint32_t last = 0;
    for (size_t rank = 0; rank < sim->units.count; rank++) {
        struct whylate_unit *unit = sim->units.items[rank];
        for (const struct whylate_port *port = unit->inputs; port; port = port->next_input) {
            const bool is_against_roles = strcmp(port->sender->path, unit->path) > 0;
            const uint32_t phase =
                port->sender->first_phase + (is_against_roles ? WLY_PHASES_PER_UNIT : 0);
            if (port->delay == 0 && !port->is_left_untraced) {
                unit->first_phase = WLY_MAX(unit->first_phase, WLY_MIN(phase, MAX_FIRST_PHASE));
            }
        }
        last = WLY_MAX(last, unit->first_phase);
    }
    return last;
}

static int compare_ports(const void *a, const void *b)
{
    const struct whylate_port *left = *(struct whylate_port *const *)a;
    const struct whylate_port *right = *(struct whylate_port *const *)b;
    /* Only ports that are alike in everything go by the order in which they were made. */
    const uint64_t keys[][2] = {{left->sender->rank, right->sender->rank},
                                {left->receiver->rank, right->receiver->rank},
                                {left->delay, right->delay},
                                {left->capacity, right->capacity},
                                {left->payload_bytes, right->payload_bytes},
                                {left->serial, right->serial}};
    size_t key = 0;
    while (key + 1 < WLY_COUNT_OF(keys) && keys[key][0] == keys[key][1]) {
        key++;
    }
    return WLY_COMPARE(keys[key][0], keys[key][1]);
}

struct link {
    struct whylate_fifo *fifo; /* one of these two */
    struct whylate_port *port;
    uint64_t number;
    char *name;
};

typedef WLY_ARRAY(struct link) link_list;

/* Ports are numbered after the FIFOs, and called "sender->receiver", then "sender->receiver#2". */
static link_list list_links(struct whylate_sim *sim)
{
    link_list links = {0};
    uint64_t number = 0;
    for (size_t i = 0; i < sim->fifos.count; i++) {
        struct whylate_fifo *fifo = sim->fifos.items[i];
        number = fifo->id;
        fifo->reader.unit->waits->has_untraced_input |= fifo->is_left_untraced;
        if (!fifo->is_left_untraced) {
            *WLY_APPEND(&links) = (struct link){fifo, NULL, number, wly_copy_text(fifo->name)};
        }
    }
    if (sim->ports.count > 1) {
        qsort(sim->ports.items, sim->ports.count, sizeof(struct whylate_port *), compare_ports);
    }
    size_t nth = 0;
    for (size_t i = 0; i < sim->ports.count; i++) {
        struct whylate_port *port = sim->ports.items[i];
        const struct whylate_port *before = i > 0 ? sim->ports.items[i - 1] : NULL;
        const bool is_parallel =
            before && before->sender == port->sender && before->receiver == port->receiver;
        nth = is_parallel ? nth + 1 : 1;
        number++;
        port->receiver->waits->has_untraced_input |= port->is_left_untraced;
        if (!port->is_left_untraced) {
            char *name = wly_format_text(is_parallel ? "%s->%s#%zu" : "%s->%s", port->sender->path,
                                         port->receiver->path, nth);
            *WLY_APPEND(&links) = (struct link){NULL, port, number, name};
        }
    }
    return links;
}

static void define_names(struct whylate_sim *sim, const link_list *links, struct room *room)
{
    struct wly_bytes labels = {0};
    for (size_t i = 0; i < links->count && labels.count < MAX_LABEL_BYTES; i++) {
        wly_add_link_label(&labels, links->items[i].name, links->items[i].number);
    }
    wly_bytes_add_byte(&labels, '\0');
    if (take_room(room, labels.count, 1)) {
        struct whylate_field field;
        const struct whylate_event event = wly_links_event(labels.items, &field);
        struct whylate_probe unused;
        wly_trace_define(sim, &unused, &event);
    }
    free(labels.items);
}

static bool take_room_for_names(struct room *room, const link_list *links, bool of_fifos)
{
    const size_t events = of_fifos ? WLY_FIFO_EVENT_COUNT : PORT_STAGES;
    size_t bytes = 0;
    size_t count = 0;
    for (size_t i = 0; i < links->count; i++) {
        if ((links->items[i].fifo != NULL) == of_fifos) {
            bytes +=
                (of_fifos ? wly_fifo_events_bytes : wly_port_events_bytes)(links->items[i].name);
            count += events;
        }
    }
    return take_room(room, bytes, count);
}

static struct room room_for_links(const struct whylate_sim *sim, uint32_t last_phase)
{
    const size_t phases = 1 + last_phase / WLY_PHASES_PER_UNIT;
    const size_t clock_bytes = (size_t)2 * WLY_SIM_NAME_BYTES + sizeof(struct wly_area_definition);
    struct room room = {WLY_DEFINITION_BYTES, WLY_MAX_DEFINITIONS};
    const bool fits =
        take_room(&room,
                  RESERVED_BYTES +
                      phases * (wly_fifo_events_bytes("fifo") + 2 * wly_port_events_bytes("port")) +
                      sim->domains.count * clock_bytes + wly_events_bytes(sim, last_phase),
                  RESERVED_DEFINITIONS + sim->domains.count +
                      phases * (sim->events.count + WLY_FIFO_EVENT_COUNT + WLY_PORT_EVENT_COUNT));
    return fits ? room : (struct room){0};
}

static void open_links(struct whylate_sim *sim, uint32_t last_phase)
{
    link_list links = list_links(sim);
    struct room room = room_for_links(sim, last_phase);
    const bool fifos_are_named = take_room_for_names(&room, &links, true);
    if (links.count > 0) {
        define_names(sim, &links, &room);
    }
    const bool ports_are_named = take_room_for_names(&room, &links, false);
    for (size_t i = 0; i < links.count; i++) {
        const struct link *link = &links.items[i];
        if (!sim->failed && link->fifo) {
            wly_fifo_trace_open(link->fifo, fifos_are_named ? link->name : "fifo");
        } else if (!sim->failed) {
            wly_port_trace_open(link->port, link->number, ports_are_named ? link->name : "port");
        }
        free(link->name);
    }
    free(links.items);
}

bool wly_links_open(struct whylate_sim *sim)
{
    struct wly_wait_probes *probes = wly_sim_allocate(sim, sizeof *probes);
    for (size_t i = 0; i < sim->units.count && !sim->failed; i++) {
        struct whylate_unit *unit = sim->units.items[i];
        unit->waits = wly_sim_allocate(sim, sizeof *unit->waits);
        if (unit->waits) {
            const bool is_plain = !unit->inputs && !unit->outputs && sim->events.count == 0 &&
                                  !(unit->sides && unit->sides->next_in_unit);
            *unit->waits = (struct wly_waits){.unit = unit,
                                              .probes = probes,
                                              .is_active = !is_plain,
                                              .is_always_active = !is_plain};
        }
    }
    if (sim->failed) {
        return false;
    }
    const uint32_t last_phase = assign_phases(sim);
    open_links(sim, last_phase);
    wly_wait_probes_define(sim, probes);
    return wly_events_define_phases(sim, last_phase);
}

void wly_links_close(struct whylate_sim *sim)
{
    for (size_t i = 0; i < sim->units.count; i++) {
        struct whylate_unit *unit = sim->units.items[i];
        if (unit->waits) {
            wly_waits_close(unit->waits);
            unit->waits = NULL;
        }
    }
    for (size_t i = 0; i < sim->fifos.count; i++) {
        wly_fifo_trace_close(sim->fifos.items[i]);
    }
    for (size_t i = 0; i < sim->ports.count; i++) {
        wly_port_trace_close(sim->ports.items[i]);
    }
}
