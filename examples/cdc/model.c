/* The source, the sink, and how they are wired. */
#include "model.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define WRITE_STEP_HZ 17000000
#define READ_STEP_HZ 13000000
#define PAIR_SHIFT 40 /* keeps the pairs' transaction ids apart */

const struct cdc_shape cdc_default_shape = {
    .write_hz = 914000000,
    .read_hz = 1326000000,
    .read_phase_ps = 137,
    .depth = 16,
    .stages = 2,
    .pairs = 1,
    .domains = 2,
    .skew = 1,
};

/* Stands in for the cost of a real unit. */
static void mix(struct cdc_end *end)
{
    for (uint64_t i = 0; i < end->work; i++) {
        end->mixed = (end->mixed ^ (end->mixed >> 29)) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    }
}

static void source_tick(struct whylate_unit *unit, void *state)
{
    (void)unit;
    struct cdc_end *source = state;
    const uint64_t payload = source->count + 1;
    if (whylate_fifo_write(source->fifo, source->first_transaction + source->count, &payload)) {
        source->count++;
    }
}

static void sink_tick(struct whylate_unit *unit, void *state)
{
    (void)unit;
    struct cdc_end *sink = state;
    uint64_t payload;
    if (whylate_fifo_take(sink->fifo, NULL, &payload)) {
        sink->count++;
        sink->checksum += payload;
    }
    whylate_fifo_read(sink->fifo);
}

static void working_source_tick(struct whylate_unit *unit, void *state)
{
    source_tick(unit, state);
    mix(state);
}

static void working_sink_tick(struct whylate_unit *unit, void *state)
{
    sink_tick(unit, state);
    mix(state);
}

struct name {
    char text[32];
};

/* "source", "source1", "source2", ... */
static struct name numbered(const char *stem, uint64_t number)
{
    struct name name;
    snprintf(name.text, sizeof name.text, number ? "%s%" PRIu64 : "%s", stem, number);
    return name;
}

static void add_domains(struct whylate_sim *sim, const struct cdc_shape *shape)
{
    for (uint32_t i = 0; i < shape->domains / 2; i++) {
        whylate_sim_add_domain(sim, 2 * i + 1, numbered("write", i).text,
                               shape->write_hz + (uint64_t)i * WRITE_STEP_HZ, 1,
                               whylate_sim_picoseconds(0));
        whylate_sim_add_domain(sim, 2 * i + 2, numbered("read", i).text,
                               shape->read_hz + (uint64_t)i * READ_STEP_HZ, 1,
                               whylate_sim_picoseconds(shape->read_phase_ps));
    }
}

static void add_pair(struct whylate_sim *sim, const struct cdc_shape *shape, uint32_t number,
                     struct cdc_pair *pair)
{
    const uint64_t clocks = number % (shape->domains / 2);
    struct whylate_domain *write = whylate_sim_find_domain(sim, numbered("write", clocks).text);
    struct whylate_domain *read = whylate_sim_find_domain(sim, numbered("read", clocks).text);
    pair->source = (struct cdc_end){
        .fifo = whylate_sim_add_fifo(sim, number + 1, numbered("fifo", number).text,
                                     (uint32_t)shape->depth, (uint32_t)shape->stages),
        .first_transaction = ((uint64_t)number << PAIR_SHIFT) + 1,
        .work = shape->work * (number == 0 ? shape->skew : 1),
    };
    pair->sink = pair->source;
    pair->source.unit =
        whylate_sim_add_unit(sim, write, numbered("source", number).text,
                             shape->work ? working_source_tick : source_tick, &pair->source);
    pair->sink.unit =
        whylate_sim_add_unit(sim, read, numbered("sink", number).text,
                             shape->work ? working_sink_tick : sink_tick, &pair->sink);
    whylate_fifo_connect(pair->source.fifo, pair->source.unit, pair->sink.unit, sizeof(uint64_t));
}

struct cdc_pair *cdc_build(struct whylate_sim *sim, const struct cdc_shape *shape)
{
    struct cdc_pair *pairs = aligned_alloc(_Alignof(struct cdc_pair), shape->pairs * sizeof *pairs);
    if (pairs) {
        add_domains(sim, shape);
        for (uint32_t i = 0; i < shape->pairs; i++) {
            add_pair(sim, shape, i, &pairs[i]);
        }
    }
    return pairs;
}

struct cdc_totals cdc_add_up(const struct cdc_pair *pairs, uint64_t pair_count)
{
    struct cdc_totals totals = {0};
    for (uint64_t i = 0; i < pair_count; i++) {
        totals.sent += pairs[i].source.count;
        totals.received += pairs[i].sink.count;
        totals.checksum += pairs[i].sink.checksum;
    }
    return totals;
}
