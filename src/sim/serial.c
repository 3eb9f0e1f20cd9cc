/* The serial scheduler: walks the calendar and runs each batch to its end. */
#include "sim/fifo_trace.h"
#include "sim/trace.h"
#include "sim/unit.h"

WLY_ALWAYS_INLINE void sample_first_side(const struct whylate_unit *unit, uint64_t cycle)
{
    unit->first_samples[cycle % WHYLATE_FIFO_SAMPLES_] = *unit->first_remote_gray;
}

WLY_ALWAYS_INLINE void sample_sides(const struct whylate_unit *unit)
{
    const uint64_t cycle = unit->cycle;
    for (struct wly_fifo_side *side = unit->sides; side; side = side->next_in_unit) {
        wly_side_set_sample(side, cycle, side->remote->circuit.gray);
    }
}

WLY_ALWAYS_INLINE void end_edge(struct whylate_unit *unit, bool traced)
{
    if (traced) {
        wly_trace_edge(unit);
    }
    unit->cycle++;
}

WLY_ALWAYS_INLINE void run_unit(struct whylate_unit *unit, bool traced)
{
    wly_unit_tick(unit);
    end_edge(unit, traced);
}

/* The loops cost most where a domain is one cheap unit, so that case has none. */
WLY_ALWAYS_INLINE void run_domain(struct whylate_unit *first, bool traced)
{
    if (__builtin_expect(first->cycle >= first->plain_from, 1)) {
        sample_first_side(first, first->cycle);
        wly_unit_call(first);
        end_edge(first, traced);
        return;
    }
    for (struct whylate_unit *unit = first; unit; unit = unit->next_in_domain) {
        sample_sides(unit);
        run_unit(unit, traced);
    }
}

/*
 * Runs entries that are within the limits, up to `end`, a joined entry or a halt, and returns where
 * it ended. The other side of a FIFO stands still in these, so a unit can sample just before its
 * tick.
 */
WLY_ALWAYS_INLINE const wly_entry *run_lone_edges(struct whylate_sim *sim, const wly_entry *entry,
                                                  const wly_entry *end, bool traced)
{
    struct whylate_unit *const *first_units = sim->first_units;
    struct whylate_unit *following = first_units[*entry];
    size_t following_entry;
    do {
        /* Fetched an edge early, since a mispredicted tick would otherwise wait for it. */
        struct whylate_unit *unit = following;
        following_entry = *++entry;
        following = first_units[following_entry & WLY_ENTRY_CLOCK];
        run_domain(unit, traced);
    } while (entry != end && !(following_entry & WLY_ENTRY_JOINED) && !wly_sim_halted(sim));
    return entry;
}

/*
 * The same for two clocks. With a loop body for each there is nothing to look up, and each call and
 * branch is predicted by its own history. A joined entry is neither 0 nor 1, and so ends the loop;
 * the caller makes `end` one for the while.
 */
WLY_ALWAYS_INLINE const wly_entry *run_two_clocks(struct whylate_sim *sim, const wly_entry *entry,
                                                  bool traced)
{
    struct whylate_unit *const first = sim->first_units[0];
    struct whylate_unit *const second = sim->first_units[1];
    for (;;) {
        while (*entry == 0) {
            run_domain(first, traced);
            entry++;
            if (WLY_UNLIKELY(wly_sim_halted(sim))) {
                return entry;
            }
        }
        if (WLY_UNLIKELY(*entry != 1)) {
            return entry;
        }
        run_domain(second, traced);
        entry++;
        if (WLY_UNLIKELY(wly_sim_halted(sim))) {
            return entry;
        }
    }
}

WLY_ALWAYS_INLINE void run_plain_edge(struct whylate_unit *unit, uint32_t *samples,
                                      wly_edge_tracer *tracer, bool traced)
{
    samples[unit->cycle % WHYLATE_FIFO_SAMPLES_] = *unit->first_remote_gray;
    wly_unit_call(unit);
    if (traced) {
        tracer(unit);
    }
    unit->cycle++;
}

WLY_ALWAYS_INLINE unsigned clock_of(const struct whylate_sim *sim, const wly_entry *entry)
{
    return *entry | atomic_load_explicit(&sim->interruption, memory_order_relaxed);
}

/* The same while both are plain and awake: one test stands for the end, a halt and a sleep. */
WLY_ALWAYS_INLINE const wly_entry *run_two_plain(struct whylate_sim *sim, const wly_entry *entry,
                                                 bool traced)
{
    struct whylate_unit *const first = sim->first_units[0];
    struct whylate_unit *const second = sim->first_units[1];
    uint32_t *const first_samples = first->first_samples;
    uint32_t *const second_samples = second->first_samples;
    wly_edge_tracer *const first_tracer = traced ? wly_edge_tracer_of(first) : NULL;
    wly_edge_tracer *const second_tracer = traced ? wly_edge_tracer_of(second) : NULL;
    for (unsigned clock = clock_of(sim, entry); clock <= 1;) {
        for (; clock == 0; clock = clock_of(sim, ++entry)) {
            run_plain_edge(first, first_samples, first_tracer, traced);
        }
        for (; clock == 1; clock = clock_of(sim, ++entry)) {
            run_plain_edge(second, second_samples, second_tracer, traced);
        }
    }
    return entry;
}

__attribute__((noinline)) static const wly_entry *run_plain_untraced(struct whylate_sim *sim,
                                                                     const wly_entry *entry)
{
    return run_two_plain(sim, entry, false);
}

__attribute__((noinline)) static const wly_entry *run_plain_traced(struct whylate_sim *sim,
                                                                   const wly_entry *entry)
{
    return run_two_plain(sim, entry, true);
}

static bool is_plain(const struct whylate_unit *unit)
{
    return unit->cycle >= unit->plain_from;
}

__attribute__((noinline)) static const wly_entry *run_two_untraced(struct whylate_sim *sim,
                                                                   const wly_entry *entry)
{
    return run_two_clocks(sim, entry, false);
}

__attribute__((noinline)) static const wly_entry *run_two_traced(struct whylate_sim *sim,
                                                                 const wly_entry *entry)
{
    return run_two_clocks(sim, entry, true);
}

WLY_ALWAYS_INLINE const wly_entry *run_unjoined(struct whylate_sim *sim, const wly_entry *entry,
                                                const wly_entry *end, bool traced)
{
    if (sim->calendar.clock_count != 2) {
        return run_lone_edges(sim, entry, end, traced);
    }
    wly_entry *mark = &sim->calendar.entries[end - sim->calendar.entries];
    const wly_entry marked = *mark;
    *mark |= WLY_ENTRY_JOINED;
    if (is_plain(sim->first_units[0]) && is_plain(sim->first_units[1])) {
        sim->interruption = 0; /* before `halt` is read, as another thread sets that first */
        if (!sim->halt) {
            entry = traced ? run_plain_traced(sim, entry) : run_plain_untraced(sim, entry);
        }
    }
    if (!wly_sim_halted(sim)) {
        entry = traced ? run_two_traced(sim, entry) : run_two_untraced(sim, entry);
    }
    *mark = marked;
    return entry;
}

/* Runs any batch: all sample before any ticks. Returns false if it lies past the limits. */
WLY_ALWAYS_INLINE bool run_batch(struct whylate_sim *sim, bool traced)
{
    const wly_entry *first = sim->calendar.next;
    const wly_entry *last = wly_batch_last(first);
    for (const wly_entry *entry = first; entry <= last; entry++) {
        const struct whylate_unit *unit = sim->first_units[*entry & WLY_ENTRY_CLOCK];
        if (unit->cycle >= sim->limits[*entry & WLY_ENTRY_CLOCK]) {
            return false; /* the samples taken so far are not yet in any chain */
        }
        for (; unit; unit = unit->next_in_domain) {
            sample_sides(unit);
        }
    }
    for (const wly_entry *entry = first; entry <= last; entry++) {
        struct whylate_unit *unit = sim->first_units[*entry & WLY_ENTRY_CLOCK];
        for (; unit; unit = unit->next_in_domain) {
            run_unit(unit, traced);
        }
    }
    sim->calendar.next = last + 1;
    return true;
}

/* Whether that many entries could take some clock past its limit. */
static bool is_near_a_limit(const struct whylate_sim *sim, uint64_t entry_count)
{
    for (size_t i = 0; i < sim->calendar.clock_count; i++) {
        const uint64_t cycle = sim->calendar.cycles[i];
        if (cycle > sim->limits[i] || sim->limits[i] - cycle < entry_count) {
            return true;
        }
    }
    return false;
}

/* Returns the batches left. The entries at hand are used up unless the run is over. */
WLY_ALWAYS_INLINE uint64_t run_entries(struct whylate_sim *sim, uint64_t left, bool traced)
{
    struct wly_calendar *calendar = &sim->calendar;
    const bool careful = sim->has_fifo_inside_domain ||
                         is_near_a_limit(sim, (uint64_t)(calendar->end - calendar->next));
    while (left > 0 && calendar->next != calendar->end && !wly_sim_halted(sim)) {
        const wly_entry *first = calendar->next;
        if (!careful && !(*first & WLY_ENTRY_JOINED)) {
            const uint64_t most = WLY_MIN(left, (uint64_t)(calendar->end - first));
            calendar->next = run_unjoined(sim, first, first + most, traced);
            left -= (uint64_t)(calendar->next - first);
        } else if (run_batch(sim, traced)) {
            left--;
        } else {
            break;
        }
    }
    return left;
}

__attribute__((noinline)) static uint64_t run_untraced(struct whylate_sim *sim, uint64_t batches)
{
    return run_entries(sim, batches, false);
}

__attribute__((noinline)) static uint64_t run_traced(struct whylate_sim *sim, uint64_t batches)
{
    return run_entries(sim, batches, true);
}

uint64_t wly_run_serial(struct whylate_sim *sim, uint64_t max_batches)
{
    struct wly_calendar *calendar = &sim->calendar;
    uint64_t left = max_batches;
    while (left > 0 && !wly_sim_halted(sim)) {
        if (calendar->next == calendar->end) {
            wly_calendar_refill(calendar);
            wly_trace_advance_all(sim);
        }
        left = sim->trace ? run_traced(sim, left) : run_untraced(sim, left);
        for (size_t i = 0; i < calendar->clock_count; i++) {
            calendar->cycles[i] = sim->first_units[i]->cycle;
        }
        if (calendar->next != calendar->end) {
            break;
        }
    }
    sim->batches += max_batches - left;
    return max_batches - left;
}
