/*
 * crossbar STYLE DIRECTORY: three sources, a switch and three sinks, for test_untried.py.
 *
 * Every style moves the same packets at the same edges, and differs only in what the units show
 * of why they leave one. The sinks' stalls overlap, and sink 2 stops for good near the end. The
 * program prints, for each edge at which a head is left: its id, the edge, its output, and why.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <whylate/sim.h>

#include "dice.h"

#define WAYS 3
#define CYCLES 4000
#define IDS_PER_SOURCE 10000

struct packet {
    uint64_t way;
    uint64_t id;
};

static struct end {
    struct whylate_port *port;
    uint64_t issued, sent;
} sources[WAYS], sinks[WAYS];

static const char *style;
static struct whylate_sim_event *issue, *routed, *done;

static bool is(const char *name)
{
    return strcmp(style, name) == 0;
}

static uint64_t mix(uint64_t number)
{
    return scramble(number, 0);
}

static void source_tick(struct whylate_unit *unit, void *state)
{
    struct end *source = state;
    const uint64_t first = (uint64_t)(source - sources + 1) * IDS_PER_SOURCE;
    if (mix(first * CYCLES + whylate_unit_cycle(unit)) % 4 == 0) {
        whylate_unit_record(unit, issue, first + source->issued++, NULL);
    }
    const struct packet packet = {mix(first + source->sent) % WAYS, first + source->sent};
    if (source->sent < source->issued && (is("trying") || whylate_port_can_send(source->port))) {
        source->sent += whylate_port_send_as(source->port, packet.id, &packet);
    }
}

static void forward(struct whylate_unit *unit, struct whylate_port *in, struct packet packet)
{
    struct whylate_port *out = sinks[packet.way].port;
    if (is("stamping")) {
        char text[] = "a text that does not last";
        whylate_unit_record(unit, routed, packet.id, &(uint64_t){whylate_word_of_text(text)});
        memset(text, '?', sizeof text - 1);
    }
    if (!is("peeking")) {
        whylate_port_receive(in, NULL);
    }
    if (is("unnamed")) {
        whylate_port_send(out, &packet);
    } else {
        whylate_port_send_as(out, packet.id, &packet);
    }
    if (is("peeking")) {
        whylate_port_receive(in, NULL);
    }
}

static void switch_tick(struct whylate_unit *unit, void *state)
{
    (void)state;
    const uint64_t cycle = whylate_unit_cycle(unit);
    bool has_room[WAYS], is_used[WAYS] = {false};
    for (size_t way = 0; way < WAYS && !is("peeking"); way++) {
        has_room[way] = whylate_port_can_send(sinks[way].port);
    }
    for (size_t turn = 0; turn < WAYS; turn++) {
        struct whylate_port *in = sources[(cycle + turn) % WAYS].port;
        const struct packet *head = whylate_port_peek(in);
        if (!head) {
            continue;
        }
        const uint64_t way = head->way;
        if (!is_used[way] &&
            (is("peeking") ? whylate_port_can_send(sinks[way].port) : has_room[way])) {
            is_used[way] = true;
            forward(unit, in, *head);
        } else {
            printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %s\n", head->id, cycle, way,
                   is_used[way] ? "arbitration" : "backpressure");
        }
    }
}

static void sink_tick(struct whylate_unit *unit, void *state)
{
    const struct end *sink = state;
    const uint64_t way = (uint64_t)(sink - sinks);
    const uint64_t cycle = whylate_unit_cycle(unit);
    const uint64_t into = cycle % 500;
    const bool stalls = into >= 100 && into < 130 + mix(cycle / 500 * WAYS + way) % 100;
    struct packet packet;
    if (!stalls && (way < 2 || cycle < CYCLES - 200) && whylate_port_receive(sink->port, &packet) &&
        !is("unnamed")) {
        whylate_unit_record(unit, done, packet.id, NULL);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        return 2;
    }
    style = argv[1];
    struct whylate_sim *sim = whylate_sim_create();
    struct whylate_domain *domain =
        whylate_sim_add_domain(sim, 1, "core", 1000000000, 1, whylate_sim_picoseconds(0));
    whylate_sim_trace(sim, argv[2], NULL);
    struct whylate_unit *middle = whylate_sim_add_unit(sim, domain, "switch", switch_tick, NULL);
    for (unsigned way = 0; way < WAYS; way++) {
        char path[16];
        snprintf(path, sizeof path, "source%u", way);
        struct whylate_unit *unit =
            whylate_sim_add_unit(sim, domain, path, source_tick, &sources[way]);
        sources[way].port = whylate_sim_add_port(sim, unit, middle, sizeof(struct packet), 1, 2);
        snprintf(path, sizeof path, "sink%u", way);
        unit = whylate_sim_add_unit(sim, domain, path, sink_tick, &sinks[way]);
        sinks[way].port = whylate_sim_add_port(sim, middle, unit, sizeof(struct packet), 1, 2);
    }
    const struct whylate_field note = {.name = "note", .type = WHYLATE_TYPE_TEXT};
    issue = whylate_sim_add_event(sim, &(struct whylate_event){.name = "issue"});
    routed = whylate_sim_add_event(
        sim, &(struct whylate_event){.name = "routed", .fields = &note, .field_count = 1});
    done = whylate_sim_add_event(sim, &(struct whylate_event){.name = "done"});
    const bool ok =
        whylate_sim_run_batches(sim, CYCLES) == WHYLATE_SIM_DONE && whylate_sim_close_trace(sim);
    whylate_sim_destroy(sim);
    return !ok;
}
