/* Decides which waiting lines each line takes on, then finds every packet's slowest way.
 *
 * Lines are used up, so a repeated id multiplies nothing. Where ids leave a choice, lengths and
 * order make it; where those leave doubt, the join is marked.
 */
#include "read/foreign/lines.h"
#include "read/latseq/queues.h"

#define SEARCH_LINES 64   /* how far from its turn a line is looked for by its length */
#define RFI_ENDS_INSIDE 1 /* LTE's framing bits: the unit ends, or begins, inside a packet */
#define RFI_BEGINS_INSIDE 2
#define RLC_HEADER_BYTES 6 /* at most, for a unit with one packet */

struct edge {
    uint32_t before, after;
    bool is_doubtful;
};

/* The lines that wait in a queue are waiting[head] to waiting[tail - 1]. */
struct queue_state {
    uint32_t head, tail;
    uint32_t last_taken;
    bool is_doubtful; /* a line was passed over, and the queue has not been empty since */
    uint64_t last_taken_ns;
};

struct usage {
    uint32_t count, bytes; /* of the lines that took it on */
    bool tail_is_taken;    /* by a packet that ended in a later RLC unit */
};

struct joiner {
    struct wly_latseq_log *log;
    struct wly_latseq_queues queues;
    struct queue_state *states;
    uint32_t *waiting;
    uint32_t *last_served; /* for each lane, a queue */
    struct usage *usages;
    struct wly_map unit_by_rsn;
    WLY_ARRAY(struct edge) edges; /* in the order of their later lines */
    uint64_t joins_by_order;
};

static int64_t length_of(const struct joiner *joiner, uint32_t line)
{
    return wly_latseq_value(joiner->log, line, wly_latseq_shape_of(joiner->log, line)->len);
}

static uint64_t time_of(const struct joiner *joiner, uint32_t line)
{
    return joiner->log->lines.items[line].time_ns;
}

static uint32_t bytes_of(const struct joiner *joiner, uint32_t line)
{
    return (uint32_t)WLY_MAX(length_of(joiner, line), 0);
}

static void add_edge(struct joiner *joiner, uint32_t before, uint32_t after, bool is_doubtful)
{
    *WLY_APPEND(&joiner->edges) = (struct edge){before, after, is_doubtful};
}

static void take(struct joiner *joiner, uint32_t before, uint32_t after, bool is_doubtful)
{
    uint32_t number = joiner->queues.takers[after].queue;
    const struct wly_latseq_queue *queue = &joiner->queues.queues.items[number];
    if (queue->by_frame && !queue->by_packet &&
        time_of(joiner, after) - time_of(joiner, before) > WLY_LATSEQ_HALF_WRAP_NS) {
        if (joiner->last_served[queue->lane] > number) {
            return; /* later frames have passed it: this is the same number, a wrap later */
        }
        is_doubtful = true;
    }
    add_edge(joiner, before, after, is_doubtful);
    joiner->usages[before].count++;
    joiner->usages[before].bytes += bytes_of(joiner, after);
    joiner->last_served[queue->lane] = number;
    joiner->states[number].last_taken = before;
    joiner->states[number].last_taken_ns = time_of(joiner, after);
}

/* With nothing waiting, the line is a further segment or a further packet of the last one taken,
 * unless its ids have wrapped since, or that one has no bytes left to give. */
static void take_again(struct joiner *joiner, uint32_t line, uint32_t number)
{
    const struct wly_latseq_queue *queue = &joiner->queues.queues.items[number];
    const struct queue_state *state = &joiner->states[number];
    uint32_t before = state->last_taken;
    if (before == WLY_LATSEQ_NONE) {
        return;
    }
    bool is_fresh = time_of(joiner, line) - state->last_taken_ns <= WLY_LATSEQ_HALF_WRAP_NS;
    bool fits = is_fresh || (!queue->by_frame && joiner->last_served[queue->lane] == number);
    if (queue->by_frame && wly_latseq_shape_of(joiner->log, line)->kind == 'D') {
        fits = fits && joiner->usages[before].bytes < bytes_of(joiner, before);
    }
    if (fits) {
        take(joiner, before, line, false);
    }
}

/* Concatenation. A line that is longer than the unit cannot be in it, whatever the ids say. */
static void take_several(struct joiner *joiner, uint32_t line, struct queue_state *state,
                         uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        uint32_t before = joiner->waiting[state->head++];
        take(joiner, before, line, length_of(joiner, before) > length_of(joiner, line));
    }
}

static bool has_same_length(const struct joiner *joiner, uint32_t place, uint32_t line)
{
    return length_of(joiner, line) >= 0 &&
           length_of(joiner, joiner->waiting[place]) == length_of(joiner, line);
}

/* The place of the line of the same length that is nearest to its turn; else `turn` itself. */
static uint32_t find_by_length(const struct joiner *joiner, uint32_t line,
                               const struct queue_state *state, uint32_t turn)
{
    for (uint32_t place = turn; place < state->tail && place < turn + SEARCH_LINES; place++) {
        if (has_same_length(joiner, place, line)) {
            return place;
        }
    }
    for (uint32_t place = turn; place-- > state->head;) {
        if (has_same_length(joiner, place, line)) {
            return place;
        }
    }
    return turn;
}

/* First in, first out, after passing over the oldest lines if more wait than will be taken. */
static void take_one(struct joiner *joiner, uint32_t line, struct queue_state *state,
                     uint32_t surplus)
{
    uint32_t *waiting = joiner->waiting;
    uint32_t turn = state->head + surplus;
    state->head = surplus > SEARCH_LINES ? turn - SEARCH_LINES : state->head;
    uint32_t place = find_by_length(joiner, line, state, turn);
    uint32_t before = waiting[place];
    for (uint32_t rival = state->head; rival < turn; rival++) {
        state->is_doubtful |=
            rival != place && !joiner->usages[waiting[rival]].count &&
            (has_same_length(joiner, rival, line) || !has_same_length(joiner, place, line));
    }
    joiner->joins_by_order += !surplus && state->tail - state->head > 1;
    take(joiner, before, line, state->is_doubtful);

    state->head = WLY_MIN(turn, place);
    memmove(&waiting[state->head + 1], &waiting[state->head],
            (place - state->head) * sizeof *waiting);
    state->head++;
    state->is_doubtful &= state->head < state->tail;
}

/* The line of the RLC unit before `unit`, if the rest of a packet may still wait in it. */
static uint32_t previous_unit(const struct joiner *joiner, uint32_t unit, uint32_t lane)
{
    /* Sequence numbers have 5, 6, 10, 12, 16 or 18 bits, and the log does not say which. */
    static const uint64_t highest[] = {262143, 65535, 4095, 1023, 63, 31};
    uint64_t rsn =
        (uint64_t)wly_latseq_value(joiner->log, unit, wly_latseq_shape_of(joiner->log, unit)->rsn);
    uint64_t found = wly_map_get(&joiner->unit_by_rsn, rsn - 1, lane);
    for (size_t i = 0; !rsn && !found && i < WLY_COUNT_OF(highest); i++) {
        found = wly_map_get(&joiner->unit_by_rsn, highest[i], lane);
    }
    return found && !joiner->usages[found - 1].tail_is_taken ? (uint32_t)found - 1
                                                             : WLY_LATSEQ_NONE;
}

static int64_t framing_of(const struct joiner *joiner, uint32_t unit)
{
    return wly_latseq_value(joiner->log, unit, wly_latseq_shape_of(joiner->log, unit)->rfi);
}

/* Without framing bits, this is told by the bytes that no packet has accounted for. */
static bool ends_inside_packet(const struct joiner *joiner, uint32_t unit)
{
    const struct usage *usage = &joiner->usages[unit];
    return framing_of(joiner, unit) >= 0
               ? framing_of(joiner, unit) & RFI_ENDS_INSIDE
               : !usage->count || bytes_of(joiner, unit) >
                                      (uint64_t)usage->bytes + RLC_HEADER_BYTES + 2 * usage->count;
}

/* The line of a reassembled packet names only its last unit, which holds `bytes`. */
static void take_earlier_units(struct joiner *joiner, uint32_t line, uint32_t unit, uint32_t lane,
                               uint64_t bytes)
{
    uint64_t needed = bytes_of(joiner, line);
    for (bool is_last_unit = true;; is_last_unit = false) {
        int64_t framing = framing_of(joiner, unit);
        bool is_certain = framing >= 0 ? framing & RFI_BEGINS_INSIDE : bytes < needed;
        bool is_possible = framing < 0 && is_last_unit && bytes > needed + RLC_HEADER_BYTES;
        if (!is_certain && !is_possible) {
            return;
        }
        unit = previous_unit(joiner, unit, lane);
        if (unit == WLY_LATSEQ_NONE || !ends_inside_packet(joiner, unit)) {
            joiner->log->lines.items[line].is_doubtful |= is_certain;
            return;
        }
        add_edge(joiner, unit, line, !is_certain);
        joiner->usages[unit].tail_is_taken = true;
        if (joiner->usages[unit].count) {
            return; /* a packet ended in it, so this one began there */
        }
        bytes += bytes_of(joiner, unit);
    }
}

static void reassemble(struct joiner *joiner, uint32_t line, struct queue_state *state,
                       uint32_t lane)
{
    uint32_t first = joiner->waiting[state->head];
    uint64_t bytes = 0;
    while (state->head < state->tail) {
        uint32_t unit = joiner->waiting[state->head++];
        take(joiner, unit, line, false);
        bytes += bytes_of(joiner, unit);
    }
    take_earlier_units(joiner, line, first, lane, bytes);
}

static void take_from_queue(struct joiner *joiner, uint32_t line)
{
    struct wly_latseq_taker taker = joiner->queues.takers[line];
    const struct wly_latseq_queue *queue = &joiner->queues.queues.items[taker.queue];
    struct queue_state *state = &joiner->states[taker.queue];
    uint32_t count = state->tail - state->head;
    uint32_t surplus = count > taker.demand ? count - taker.demand : 0;
    bool continues = wly_latseq_continues(joiner->log, line) &&
                     state->last_taken != WLY_LATSEQ_NONE &&
                     length_of(joiner, state->last_taken) == length_of(joiner, line);
    if (!count || continues) {
        take_again(joiner, line, taker.queue);
    } else if (queue->reassembles) {
        reassemble(joiner, line, state, queue->lane);
    } else if (surplus && !queue->by_packet &&
               wly_latseq_shape_of(joiner->log, line)->kind == 'D') {
        take_several(joiner, line, state, surplus + 1);
    } else {
        take_one(joiner, line, state, surplus);
    }
}

static void accept_offer(struct joiner *joiner, struct wly_latseq_offer offer)
{
    const struct wly_latseq_queue *queue = &joiner->queues.queues.items[offer.queue];
    joiner->waiting[joiner->states[offer.queue].tail++] = offer.line;
    if (queue->reassembles) {
        int rsn = wly_latseq_shape_of(joiner->log, offer.line)->rsn;
        wly_map_put(&joiner->unit_by_rsn, (uint64_t)wly_latseq_value(joiner->log, offer.line, rsn),
                    queue->lane, offer.line + 1);
    }
}

static void find_edges(struct joiner *joiner)
{
    const struct wly_latseq_queues *queues = &joiner->queues;
    uint32_t start = 0;
    for (size_t i = 0; i < queues->queues.count; i++) {
        joiner->states[i] =
            (struct queue_state){.head = start, .tail = start, .last_taken = WLY_LATSEQ_NONE};
        start += queues->queues.items[i].size;
    }
    size_t offer = 0;
    for (uint32_t line = 0; line < joiner->log->lines.count; line++) {
        if (queues->takers[line].queue != WLY_LATSEQ_NONE) {
            take_from_queue(joiner, line);
        }
        for (; offer < queues->offers.count && queues->offers.items[offer].line == line; offer++) {
            accept_offer(joiner, queues->offers.items[offer]);
        }
    }
}

/* Offers `line` a way toward the radio through `next`, whose own way is settled. */
static void consider_way(struct wly_latseq_log *log, uint32_t line, uint32_t next, bool is_doubtful)
{
    struct wly_latseq_line *near = &log->lines.items[line];
    const struct wly_latseq_line *far = &log->lines.items[next];
    bool is_downlink = wly_latseq_shape_of(log, line)->kind == 'D';
    bool is_first = near->toward_radio == WLY_LATSEQ_NONE;
    bool is_slower = is_downlink ? far->radio_ns > near->radio_ns : far->radio_ns < near->radio_ns;
    bool one_is_cut_off = !is_first && far->reaches_radio != near->reaches_radio;
    if (is_first || (one_is_cut_off ? far->reaches_radio : is_slower)) {
        near->toward_radio = next;
        near->radio_ns = far->radio_ns;
        near->reaches_radio = far->reaches_radio;
    }
    near->is_doubtful |= is_doubtful || one_is_cut_off;
    if (is_first || (is_downlink ? next < near->other_segment : next > near->other_segment)) {
        near->other_segment = next;
    }
}

static void find_ways(struct wly_latseq_log *log, const struct edge *edges, size_t count)
{
    struct wly_latseq_line *lines = log->lines.items;
    for (uint32_t i = 0; i < log->lines.count; i++) {
        const struct wly_latseq_shape *shape = wly_latseq_shape_of(log, i);
        bool is_downlink = shape->kind == 'D';
        lines[i].toward_radio = lines[i].other_segment = WLY_LATSEQ_NONE;
        lines[i].radio_ns = lines[i].time_ns;
        lines[i].reaches_radio = is_downlink ? shape->is_out : shape->is_in;
        lines[i].in_packet = !lines[i].is_broadcast && (is_downlink ? shape->is_in : shape->is_out);
    }
    for (size_t i = 0; i < count; i++) {
        if (wly_latseq_shape_of(log, edges[i].before)->kind == 'D') {
            lines[edges[i].after].in_packet |= lines[edges[i].before].in_packet;
        } else {
            consider_way(log, edges[i].after, edges[i].before, edges[i].is_doubtful);
        }
    }
    for (size_t i = count; i-- > 0;) {
        if (wly_latseq_shape_of(log, edges[i].before)->kind == 'D') {
            consider_way(log, edges[i].before, edges[i].after, edges[i].is_doubtful);
        } else {
            lines[edges[i].before].in_packet |= lines[edges[i].after].in_packet;
        }
    }
}

int wly_latseq_join(struct wly_latseq_log *log, struct whylate_error *error)
{
    struct joiner joiner = {.log = log};
    int status = wly_latseq_queues_build(&joiner.queues, log, error);
    if (status == 0) {
        joiner.states = wly_allocate(joiner.queues.queues.count, sizeof *joiner.states);
        joiner.waiting = wly_allocate(joiner.queues.offers.count, sizeof *joiner.waiting);
        joiner.last_served = wly_allocate(joiner.queues.lane_count, sizeof *joiner.last_served);
        joiner.usages = wly_allocate(log->lines.count, sizeof *joiner.usages);
        find_edges(&joiner);
        find_ways(log, joiner.edges.items, joiner.edges.count);
        wly_source_set_count(log->source, "joins_by_order", joiner.joins_by_order);
    }
    wly_latseq_queues_free(&joiner.queues);
    wly_map_free(&joiner.unit_by_rsn);
    free(joiner.states);
    free(joiner.waiting);
    free(joiner.last_served);
    free(joiner.usages);
    free(joiner.edges.items);
    return status;
}
