/* Building asynchronous FIFOs, and what units and the host can do with them. */
#include "sim/fifo.h"

#include "sim/fifo_trace.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_DEPTH (UINT32_C(1) << 30)

/* Owns the sides of a FIFO until it is connected. It never ticks, so any use is a misuse. */
static struct whylate_unit nobody = {.path = "(none)"};

static bool check_shape(struct whylate_sim *sim, const char *name, uint32_t depth, uint32_t stages)
{
    if (depth < 2 || depth > MAX_DEPTH || (depth & (depth - 1)) != 0) {
        return wly_sim_fail(sim, "FIFO %s: depth %" PRIu32 " is not a power of two from 2 to 2^30",
                            name, depth);
    }
    if (stages < 2 || stages > WHYLATE_FIFO_MAX_STAGES) {
        return wly_sim_fail(sim, "FIFO %s: a synchronizer has 2 to %d stages, not %" PRIu32, name,
                            WHYLATE_FIFO_MAX_STAGES, stages);
    }
    return true;
}

struct whylate_fifo *whylate_sim_add_fifo(struct whylate_sim *sim, uint32_t id, const char *name,
                                          uint32_t depth, uint32_t stages)
{
    if (!wly_sim_is_open(sim, __func__) || !wly_sim_check_name(sim, "FIFO", name) ||
        !check_shape(sim, name, depth, stages)) {
        return NULL;
    }
    struct whylate_fifo *fifo = wly_sim_allocate(sim, sizeof *fifo);
    if (!fifo) {
        return NULL;
    }
    const struct wly_fifo_side side = {.circuit = {.cycle = &nobody.cycle,
                                                   .plain_cycle = &nobody.cycle,
                                                   .pointer_mask = 2 * depth - 1,
                                                   .stages = stages},
                                       .unit = &nobody,
                                       .fifo = fifo};
    *fifo =
        (struct whylate_fifo){.depth = depth, .id = id, .sim = sim, .writer = side, .reader = side};
    fifo->writer.remote = &fifo->reader;
    fifo->writer.circuit.blocking_difference = depth | depth / 2;
    fifo->reader.remote = &fifo->writer;
    fifo->reader.is_reader = true;
    fifo->reader.circuit.acted_until = WHYLATE_FIFO_OUTPUT_FREE_;
    snprintf(fifo->name, sizeof fifo->name, "%s", name);
    *WLY_APPEND(&sim->fifos) = fifo;
    return fifo;
}

struct whylate_fifo *whylate_sim_find_fifo(struct whylate_sim *sim, const char *name)
{
    for (size_t i = 0; i < sim->fifos.count; i++) {
        if (strcmp(sim->fifos.items[i]->name, name) == 0) {
            return sim->fifos.items[i];
        }
    }
    wly_sim_refuse(sim, "there is no FIFO \"%.80s\"; add or load it first", name);
    return NULL;
}

static bool is_connected(const struct whylate_fifo *fifo)
{
    return fifo->writer.unit != &nobody;
}

static void connect_side(struct wly_fifo_side *side, struct whylate_unit *unit, uint64_t *entries,
                         size_t entry_words, size_t payload_bytes)
{
    struct whylate_fifo_side *circuit = &side->circuit;
    side->unit = unit;
    circuit->cycle = &unit->cycle;
    circuit->first_entry = entries;
    circuit->entry = circuit->last_entry = entries + side->fifo->depth * entry_words;
    circuit->entry_words = entry_words;
    circuit->payload_bytes = payload_bytes;
    circuit->plain_cycle = payload_bytes == sizeof(uint64_t) ? &unit->cycle : &nobody.cycle;
}

bool whylate_fifo_connect(struct whylate_fifo *fifo, struct whylate_unit *writer,
                          struct whylate_unit *reader, size_t payload_bytes)
{
    if (!fifo) {
        return writer && wly_sim_is_open(writer->sim, __func__) &&
               wly_sim_fail_on_null(writer->sim, writer->path, "FIFO");
    }
    struct whylate_sim *sim = fifo->sim;
    if (!wly_sim_is_open(sim, __func__) || !wly_sim_check_unit(sim, fifo->name, writer) ||
        !wly_sim_check_unit(sim, fifo->name, reader) ||
        !wly_sim_check_payload(sim, fifo->name, payload_bytes)) {
        return false;
    }
    if (is_connected(fifo)) {
        return wly_sim_fail(sim, "FIFO %s is connected twice; it has one writer and one reader",
                            fifo->name);
    }
    const size_t word_bytes = sizeof(uint64_t);
    const size_t entry_words = 1 + (payload_bytes + word_bytes - 1) / word_bytes;
    uint64_t *entries = wly_sim_allocate(sim, ((size_t)fifo->depth + 1) * entry_words * word_bytes);
    fifo->writer.notes = wly_sim_allocate(sim, fifo->depth * word_bytes);
    fifo->reader.notes = wly_sim_allocate(sim, fifo->depth * word_bytes);
    if (sim->failed) {
        return false;
    }
    connect_side(&fifo->writer, writer, entries, entry_words, payload_bytes);
    connect_side(&fifo->reader, reader, entries, entry_words, payload_bytes);
    return true;
}

static int compare_ids(const void *a, const void *b)
{
    return WLY_COMPARE((*(struct whylate_fifo *const *)a)->id,
                       (*(struct whylate_fifo *const *)b)->id);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct whylate_fifo *const *)a)->name,
                  (*(struct whylate_fifo *const *)b)->name);
}

static bool sort_without_ties(struct whylate_sim *sim, int (*compare)(const void *, const void *))
{
    struct whylate_fifo **fifos = sim->fifos.items;
    if (sim->fifos.count > 1) {
        qsort(fifos, sim->fifos.count, sizeof(struct whylate_fifo *), compare);
    }
    for (size_t i = 1; i < sim->fifos.count; i++) {
        if (compare(&fifos[i - 1], &fifos[i]) == 0) {
            return wly_sim_fail(sim,
                                "FIFO %s (id %" PRIu32 ") clashes with FIFO %s (id %" PRIu32
                                "); ids and names must be unique",
                                fifos[i]->name, fifos[i]->id, fifos[i - 1]->name, fifos[i - 1]->id);
        }
    }
    return true;
}

static void attach(struct wly_fifo_side *side)
{
    side->remote_notes = side->remote->notes;
    side->remote_clock = &side->remote->unit->domain->clock;
    struct whylate_unit *unit = side->unit;
    unit->further_sides = side->next_in_unit = unit->sides;
    unit->sides = side;
    unit->first_samples = side->circuit.samples;
    unit->first_remote_gray = &side->remote->circuit.gray;
}

bool wly_fifos_start(struct whylate_sim *sim)
{
    static const uint32_t no_gray;
    if (!sort_without_ties(sim, compare_names) || !sort_without_ties(sim, compare_ids)) {
        return false;
    }
    for (size_t i = 0; i < sim->units.count; i++) {
        sim->units.items[i]->first_samples = sim->spare_samples;
        sim->units.items[i]->first_remote_gray = &no_gray;
    }
    for (size_t i = sim->fifos.count; i-- > 0;) {
        struct whylate_fifo *fifo = sim->fifos.items[i];
        if (!is_connected(fifo)) {
            return wly_sim_fail(
                sim, "FIFO %s has no ends; call whylate_fifo_connect() or remove it", fifo->name);
        }
        attach(&fifo->reader);
        attach(&fifo->writer);
        sim->has_fifo_inside_domain |= fifo->writer.unit->domain == fifo->reader.unit->domain;
    }
    return true;
}

void whylate_fifo_fail_on_misuse(const struct whylate_fifo_side *side)
{
    const struct wly_fifo_side *misused = (const struct wly_fifo_side *)side;
    const struct whylate_fifo *fifo = misused->fifo;
    wly_sim_fail(fifo->sim, "FIFO %s: only the tick of unit %s may use its %s side", fifo->name,
                 misused->unit->path, misused->is_reader ? "read" : "write");
}

void whylate_fifo_copy_slow(void *to, const void *from, size_t bytes)
{
    wly_copy_payload(to, from, bytes);
}

static bool is_blocked(const struct wly_fifo_side *side)
{
    const uint64_t cycle = side->unit->cycle;
    return !wly_side_acted_at(side, cycle) && wly_side_blocked_after(side, cycle - 1);
}

static bool can_take(const struct wly_fifo_side *reader)
{
    return reader->circuit.acted_until <= reader->unit->cycle;
}

bool whylate_fifo_full(struct whylate_fifo *fifo)
{
    if (!whylate_fifo_may_use_(&fifo->writer.circuit)) {
        return true;
    }
    const bool is_full = is_blocked(&fifo->writer);
    struct wly_side_trace *trace = fifo->writer.circuit.trace;
    if (is_full && trace && fifo->writer.unit->waits->is_active) {
        wly_waits_find_full(fifo->writer.unit->waits, &trace->output);
    }
    return is_full;
}

bool whylate_fifo_empty(struct whylate_fifo *fifo)
{
    return !whylate_fifo_may_use_(&fifo->reader.circuit) || is_blocked(&fifo->reader);
}

bool whylate_fifo_output_valid(struct whylate_fifo *fifo)
{
    return whylate_fifo_may_use_(&fifo->reader.circuit) && can_take(&fifo->reader);
}

/* The parentheses keep the macros of these names away. */
bool(whylate_fifo_write)(struct whylate_fifo *fifo, uint64_t transaction, const void *payload)
{
    return whylate_fifo_write_(fifo, transaction, payload);
}

bool whylate_fifo_write_word_slow(struct whylate_fifo *fifo, uint64_t transaction, uint64_t word)
{
    return (whylate_fifo_write)(fifo, transaction, &word);
}

bool(whylate_fifo_read)(struct whylate_fifo *fifo)
{
    return whylate_fifo_read_(fifo);
}

bool(whylate_fifo_take)(struct whylate_fifo *fifo, uint64_t *transaction, void *payload)
{
    return whylate_fifo_take_(fifo, transaction, payload);
}

static uint32_t chain_stage(const struct wly_fifo_side *side, uint32_t stage)
{
    return side->circuit.samples[(side->unit->cycle - 1 - stage) % WHYLATE_FIFO_SAMPLES_];
}

bool whylate_fifo_diagnose(const struct whylate_fifo *fifo,
                           struct whylate_fifo_diagnostics *diagnostics)
{
    if (fifo->sim->running || !is_connected(fifo)) {
        return wly_sim_refuse(fifo->sim, "FIFO %s: diagnose it once connected, and between runs",
                              fifo->name);
    }
    *diagnostics = (struct whylate_fifo_diagnostics){
        .writes = fifo->writer.circuit.count,
        .reads = fifo->reader.circuit.count,
        .takes = fifo->reader.circuit.count - can_take(&fifo->reader),
        .depth = fifo->depth,
        .stages = fifo->writer.circuit.stages,
        .write_gray = fifo->writer.circuit.gray,
        .read_gray = fifo->reader.circuit.gray,
        .full = is_blocked(&fifo->writer),
        .empty = is_blocked(&fifo->reader),
        .output_valid = can_take(&fifo->reader),
    };
    for (uint32_t stage = 0; stage < diagnostics->stages; stage++) {
        diagnostics->write_gray_chain[stage] = chain_stage(&fifo->reader, stage);
        diagnostics->read_gray_chain[stage] = chain_stage(&fifo->writer, stage);
    }
    return true;
}

static bool is_drained(const struct whylate_fifo *fifo)
{
    const struct wly_fifo_side *writer = &fifo->writer;
    const struct wly_fifo_side *reader = &fifo->reader;
    if (writer->circuit.count != reader->circuit.count || can_take(reader) || is_blocked(writer) ||
        !is_blocked(reader)) {
        return false;
    }
    for (uint32_t stage = 0; stage < writer->circuit.stages; stage++) {
        if (chain_stage(writer, stage) != reader->circuit.gray ||
            chain_stage(reader, stage) != writer->circuit.gray) {
            return false;
        }
    }
    return true;
}

bool whylate_sim_drained(const struct whylate_sim *sim)
{
    for (size_t i = 0; sim->started && i < sim->fifos.count; i++) {
        if (!is_drained(sim->fifos.items[i])) {
            return false;
        }
    }
    return true;
}
