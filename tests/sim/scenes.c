/*
 * scenes NAME DIRECTORY [COUNT]: small models whose causes are known, for test_backpressure.py.
 *
 * Each is a line of units: a source, relays and a sink, on one clock of 4 GHz. The source issues a
 * transaction every 10 cycles, and the sink takes nothing in cycles 400 to 599.
 * In the scenes "silent...", units count credits and do not say when they have none.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <whylate/sim.h>

#define MAX_UNITS 8
#define TRANSACTIONS 200
#define CYCLES 3000

/* The scene "long" stalls until the source has issued all of these. */
#define LONG_TRANSACTIONS 9000
#define LONG_STALL_END 90000
#define LONG_CYCLES 100000

struct node {
    struct whylate_unit *unit;
    struct whylate_port *in, *out;
    struct whylate_port *credit_in, *credit_out;
    uint64_t issued, sent, credits, owed, held;
};

static const char *scene;
static struct node nodes[MAX_UNITS];
static struct whylate_port *chatter;
static struct whylate_sim_event *issue, *carry, *hop, *done;

static bool is(const char *name)
{
    return strcmp(scene, name) == 0;
}

static bool is_silent(void)
{
    return strncmp(scene, "silent", strlen("silent")) == 0;
}

/* In the scene "branched", links carry a transaction under another id. */
static uint64_t id_of(uint64_t transaction)
{
    return transaction + (is("branched") ? 5000 : 0);
}

static bool has_credits(void)
{
    return is("credits") || is_silent();
}

static bool send(struct node *node, uint64_t id)
{
    if (node->credit_in && node->credits == 0) {
        if (!is_silent()) {
            whylate_port_hold_back(node->out, id);
        }
        return false;
    }
    const bool is_sent = is("unnamed") || is("acknowledged")
                             ? whylate_port_send(node->out, &id)
                             : whylate_port_send_as(node->out, id, &id);
    node->credits -= is_sent;
    return is_sent;
}

static void take_credits(struct node *node)
{
    while (node->credit_in && whylate_port_receive(node->credit_in, NULL)) {
        node->credits++;
    }
}

static void source_tick(struct whylate_unit *unit, void *state)
{
    struct node *node = state;
    take_credits(node);
    if (whylate_unit_cycle(unit) % 10 == 0 &&
        node->issued < (is("long") ? LONG_TRANSACTIONS : TRANSACTIONS)) {
        whylate_unit_record(unit, issue, ++node->issued, NULL);
        if (is("branched")) {
            whylate_unit_record(unit, carry, node->issued, &(uint64_t){id_of(node->issued)});
        }
    }
    if (is("paced") && whylate_unit_cycle(unit) % 5 != 0) {
        return;
    }
    node->sent += node->sent < node->issued && send(node, id_of(node->sent + 1));
}

static void relay_tick(struct whylate_unit *unit, void *state)
{
    struct node *node = state;
    take_credits(node);
    const uint64_t cycle = whylate_unit_cycle(unit);
    if (node == &nodes[3] && cycle >= 420 &&
        cycle < (is("silent_longer")   ? 800U
                 : is("silent_nearly") ? 640U
                                       : 0U)) {
        return;
    }
    const uint64_t *head = whylate_port_peek(node->in);
    if (!head || (is("asking") && !whylate_port_can_send(node->out))) {
        return;
    }
    const uint64_t id = *head;
    if (is("acknowledged") && whylate_port_can_send(node->out)) {
        whylate_port_send(node->credit_out, &id);
    }
    if (send(node, id)) {
        if (is("unnamed") || is("acknowledged")) {
            whylate_unit_record(unit, hop, id, NULL);
        }
        whylate_port_receive(node->in, NULL);
        if (has_credits()) {
            whylate_port_send(node->credit_out, &(uint64_t){0});
        }
    }
}

/* Sends an edge after it takes, and serves a second input all the while. */
static void sharing_tick(struct whylate_unit *unit, void *state)
{
    struct node *node = state;
    (void)unit;
    take_credits(node);
    whylate_port_receive(chatter, NULL);
    if (node->held && whylate_port_send_as(node->out, node->held, &node->held)) {
        node->held = 0;
    }
    if (node->credits > 0 && whylate_port_receive(node->in, &node->held)) {
        node->credits--;
        whylate_port_send(node->credit_out, &(uint64_t){0});
    }
}

static void chatter_tick(struct whylate_unit *unit, void *state)
{
    (void)unit;
    (void)state;
    whylate_port_send(chatter, &(uint64_t){0});
}

static void sink_tick(struct whylate_unit *unit, void *state)
{
    struct node *node = state;
    const uint64_t cycle = whylate_unit_cycle(unit);
    const uint64_t end = is("hang") || is("silent_hang") ? UINT64_MAX
                         : is("long")                    ? LONG_STALL_END
                                                         : 600;
    if (cycle == 400 && is("named")) {
        whylate_unit_begin_activity(unit, "refresh");
    } else if (cycle == end && is("named")) {
        whylate_unit_end_activity(unit);
    }
    uint64_t id;
    const bool is_stalled = cycle >= 400 && cycle < end;
    if ((!is_stalled || is("silent_owing")) && whylate_port_receive(node->in, &id)) {
        whylate_unit_record(unit, done, id, NULL);
        node->owed++;
    }
    if (node->credit_out && node->owed > 0 && !is_stalled) {
        node->owed -= whylate_port_send(node->credit_out, &(uint64_t){0});
    }
}

/* Each injects before it forwards, so the ring fills and locks. */
static void ring_tick(struct whylate_unit *unit, void *state)
{
    struct node *node = state;
    const uint64_t id = (uint64_t)(node - nodes + 1) * 100 + node->sent;
    if (node->sent < 2) {
        node->sent += send(node, id);
    } else {
        relay_tick(unit, state);
    }
}

static void idle_tick(struct whylate_unit *unit, void *state)
{
    (void)state;
    whylate_unit_sleep_until(unit, WHYLATE_SIM_FOREVER);
}

/* So many more ports and FIFOs that they cannot all have events of their own. */
static void add_idle_links(struct whylate_sim *sim, uint32_t count)
{
    struct whylate_domain *domain =
        whylate_sim_add_domain(sim, 2, "slow", 1000000, 1, whylate_sim_picoseconds(0));
    struct whylate_unit *idle = whylate_sim_add_unit(sim, domain, "idle", idle_tick, NULL);
    for (uint32_t i = 0; i < count; i++) {
        char name[16];
        snprintf(name, sizeof name, "f%u", i);
        whylate_fifo_connect(whylate_sim_add_fifo(sim, i, name, 2, 2), idle, idle, 0);
        whylate_sim_add_port(sim, idle, idle, 0, 1, 1);
    }
}

static void build(struct whylate_sim *sim, struct whylate_domain *domain)
{
    /* Without delays, the order of the paths is the reverse of the transactions'. */
    static const char *const paths[] = {"source", "r3", "r2", "r1", "dram"};
    const size_t count = sizeof paths / sizeof *paths;
    for (size_t i = 0; i < count; i++) {
        whylate_tick_function *tick = i == 0 ? source_tick : i + 1 < count ? relay_tick : sink_tick;
        tick = i == 3 && is("silent_sharing") ? sharing_tick : tick;
        nodes[i].unit =
            whylate_sim_add_unit(sim, domain, paths[i], is("ring") ? ring_tick : tick, &nodes[i]);
    }
    for (size_t i = 0; i < count - !is("ring"); i++) {
        struct node *next = &nodes[(i + 1) % count];
        nodes[i].out = next->in = whylate_sim_add_port(sim, nodes[i].unit, next->unit, 8,
                                                       !is("combinational"), has_credits() ? 8 : 2);
        if (has_credits() || is("acknowledged")) {
            next->credit_out = whylate_sim_add_port(sim, next->unit, nodes[i].unit, 8, 1, 1024);
            nodes[i].credit_in = has_credits() ? next->credit_out : NULL;
            nodes[i].credits = 2;
        }
    }
    if (is("silent_sharing")) {
        chatter = whylate_sim_add_port(
            sim, whylate_sim_add_unit(sim, domain, "chatter", chatter_tick, NULL), nodes[3].unit, 8,
            1, 4);
    }
    issue = whylate_sim_add_event(sim, &(struct whylate_event){.name = "issue"});
    if (is("branched")) {
        const struct whylate_field flit = {.name = "flit", .type = WHYLATE_TYPE_U64};
        carry = whylate_sim_add_event(sim, &(struct whylate_event){.name = "carry",
                                                                   .kind = WHYLATE_KIND_LINK,
                                                                   .fields = &flit,
                                                                   .field_count = 1});
    }
    hop = whylate_sim_add_event(sim, &(struct whylate_event){.name = "hop"});
    done = whylate_sim_add_event(sim, &(struct whylate_event){.name = "done"});
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        return 2;
    }
    scene = argv[1];
    struct whylate_sim *sim = whylate_sim_create();
    struct whylate_domain *domain =
        whylate_sim_add_domain(sim, 1, "core", 4000000000, 1, whylate_sim_picoseconds(0));
    whylate_sim_trace(sim, argv[2], NULL);
    build(sim, domain);
    if (argc > 3) {
        add_idle_links(sim, (uint32_t)strtoul(argv[3], NULL, 10));
    }
    const bool ok =
        whylate_sim_run_batches(sim, is("long") ? LONG_CYCLES : CYCLES) == WHYLATE_SIM_DONE &&
        whylate_sim_close_trace(sim);
    if (!ok) {
        fprintf(stderr, "%s\n", whylate_sim_error(sim));
    }
    whylate_sim_destroy(sim);
    return !ok;
}
