#include "graph.h"

#include "check.h"
#include "dice.h"

static void see(struct graph_node *node, uint64_t value)
{
    node->digest = scramble(node->digest, value);
}

static void send_on(struct graph_node *node, const struct graph_link *link)
{
    const uint64_t payload = node->digest;
    if (link->port && payload % 3 == 0) {
        see(node, whylate_port_send(link->port, &payload));
    } else if (link->port) {
        node->transactions += whylate_port_send_as(link->port, node->transactions, &payload);
    } else if (whylate_fifo_write(link->fifo, node->transactions, &payload)) {
        see(node, ++node->transactions);
    }
}

static void receive_on(struct graph_node *node, const struct graph_link *link)
{
    uint64_t payload = 0;
    uint64_t transaction = 0;
    if (link->port) {
        whylate_port_receive(link->port, &payload);
    } else {
        whylate_fifo_take(link->fifo, &transaction, &payload);
        see(node, whylate_fifo_read(link->fifo));
    }
    see(node, payload + transaction);
}

static void node_tick(struct whylate_unit *unit, void *state)
{
    struct graph_node *node = state;
    const struct graph *graph = node->graph;
    const uint64_t cycle = whylate_unit_cycle(unit);
    const uint64_t *staged = whylate_register_read(node->stage);
    whylate_register_write(node->stage, &node->digest);
    see(node, cycle + (staged ? *staged : 0));
    for (const struct graph_link *link = graph->links; link < graph->links + graph->link_count;
         link++) {
        while (link->from == node && roll(&node->digest, 2)) {
            send_on(node, link);
        }
        while (link->to == node && roll(&node->digest, 2)) {
            receive_on(node, link);
        }
    }
    if (roll(&node->digest, 4) == 0) {
        whylate_unit_record(unit, graph->event, cycle, &node->digest);
    }
    if (roll(&node->digest, 8) == 0) {
        whylate_unit_sleep_until(unit, cycle + roll(&node->digest, 30));
    }
    if (graph->migrates && node->digest % 16 == 0) {
        whylate_unit_pin(unit, (node->digest >> 8) % 8);
    }
    if (cycle >= node->stop_cycle) {
        node->stop_cycle = UINT64_MAX;
        whylate_unit_stop(unit, 0, NULL);
    }
}

static void add_graph_domain(struct graph *graph, uint32_t index, uint64_t dice)
{
    /* The slowest is all but quiet. */
    static const uint64_t mhz[] = {1000, 1000, 2000, 1500, 914, 1326, 1001, 4000, 333, 3};
    static const uint64_t phases_ps[] = {0, 0, 0, 137, 500, 30000};
    const uint64_t hz = mhz[roll(&dice, COUNT_OF(mhz))] * MHZ;
    graph->domains[index] =
        add_domain(graph->sim, index * 7 % 11, hz, phases_ps[roll(&dice, COUNT_OF(phases_ps))]);
}

static void add_node(struct graph *graph, uint32_t index, uint64_t dice)
{
    struct graph_node *node = &graph->nodes[index];
    char path[32];
    snprintf(path, sizeof path, "top.u%ju.%u", roll(&dice, 10), index);
    *node = (struct graph_node){.graph = graph,
                                .digest = dice,
                                .transactions = (uint64_t)index << 32,
                                .stop_cycle = UINT64_MAX};
    node->domain = roll(&dice, graph->domain_count);
    node->unit =
        whylate_sim_add_unit(graph->sim, graph->domains[node->domain], path, node_tick, node);
    node->stage = whylate_sim_add_register(graph->sim, node->unit, sizeof(uint64_t));
}

static void add_link(struct graph *graph, uint32_t index, uint64_t dice)
{
    struct graph_link *link = &graph->links[index];
    link->from = &graph->nodes[roll(&dice, graph->node_count)];
    link->to = &graph->nodes[roll(&dice, graph->node_count)];
    if (link->from->domain == link->to->domain && roll(&dice, 8) != 0) {
        /* Zero delays lead only to higher numbers, so they form no cycle. */
        const uint32_t delay = roll(&dice, 3) + (link->from >= link->to);
        link->port = whylate_sim_add_port(graph->sim, link->from->unit, link->to->unit,
                                          sizeof(uint64_t), delay, 1 + roll(&dice, 5));
    } else {
        char name[16];
        snprintf(name, sizeof name, "f%u", index);
        const uint32_t depth = 2U << roll(&dice, 4);
        link->fifo =
            whylate_sim_add_fifo(graph->sim, index * 13 % 23, name, depth, 2 + roll(&dice, 4));
        whylate_fifo_connect(link->fifo, link->from->unit, link->to->unit, sizeof(uint64_t));
    }
}

static void add_all(struct graph *graph, void (*add)(struct graph *, uint32_t, uint64_t),
                    uint32_t count, uint64_t seed, bool reversed)
{
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t index = reversed ? count - 1 - i : i;
        add(graph, index, scramble(seed, index));
    }
}

uint64_t graph_seed_count(void)
{
    const char *text = getenv("WHYLATE_SIM_SEEDS");
    return text ? strtoull(text, NULL, 10) : 96;
}

void graph_build(struct graph *graph, struct whylate_sim *sim, uint64_t seed, bool reversed)
{
    static const struct whylate_field field = {.name = "digest", .type = WHYLATE_TYPE_U64};
    static const struct whylate_event event = {
        .name = "node.state", .kind = WHYLATE_KIND_NOTE, .fields = &field, .field_count = 1};
    uint64_t dice = seed;
    *graph = (struct graph){.sim = sim, .event = whylate_sim_add_event(sim, &event)};
    graph->domain_count = 1 + roll(&dice, GRAPH_MAX_DOMAINS);
    graph->node_count = 3 + roll(&dice, GRAPH_MAX_UNITS - 2);
    graph->link_count = 1 + roll(&dice, GRAPH_MAX_LINKS);
    add_all(graph, add_graph_domain, graph->domain_count, dice, reversed);
    add_all(graph, add_node, graph->node_count, dice + 1, reversed);
    add_all(graph, add_link, graph->link_count, dice + 2, reversed);
    if (!whylate_sim_start(sim)) {
        fail_msg("%s", whylate_sim_error(sim));
    }
}

void graph_assert_equal(const struct graph *a, const struct graph *b)
{
    assert_int_equal(whylate_sim_batches(a->sim), whylate_sim_batches(b->sim));
    assert_int_equal(whylate_sim_time_compare(whylate_sim_now(a->sim), whylate_sim_now(b->sim)), 0);
    for (uint32_t i = 0; i < a->node_count; i++) {
        assert_int_equal(whylate_unit_cycle(a->nodes[i].unit),
                         whylate_unit_cycle(b->nodes[i].unit));
        assert_int_equal(a->nodes[i].digest, b->nodes[i].digest);
    }
    for (uint32_t i = 0; i < a->link_count; i++) {
        struct whylate_fifo_diagnostics left, right;
        if (a->links[i].fifo) {
            assert_true(whylate_fifo_diagnose(a->links[i].fifo, &left));
            assert_true(whylate_fifo_diagnose(b->links[i].fifo, &right));
            assert_memory_equal(&left, &right,
                                offsetof(struct whylate_fifo_diagnostics, output_valid) + 1);
        }
    }
}
