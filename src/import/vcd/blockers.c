#include "import/vcd/blockers.h"

/* A registered ready, or a synchronizer, passes a stall on about this many cycles later. */
#define LAG_CYCLES 4U

/* A payload is looked for at the outputs for this long after its transfer, among their latest. */
#define LOOK_CYCLES 16U
#define KEPT_OFFERS 64U

/* Shorter stalls end together by chance. */
#define LEAST_TELLING_LAGS 3U

/* An output that goes idle and starts again this often does not depend on a stalled input. */
#define LEAST_RESTARTS 3U

#define NO_OUTPUT SIZE_MAX
#define UNSHOWN (SIZE_MAX - 1)

struct offer {
    uint64_t payload;
    uint64_t since, until; /* times; `until` is UINT64_MAX while it is stalled */
};

/* The edges of a stall, in its own ticks, at which one output was stalled too, or had just been. */
struct overlap {
    uint64_t edges;
    uint64_t since, until;
    uint64_t spell_since; /* of the latest edges in a row */
    uint64_t longest_since, longest_until;
    uint64_t standstill, standstill_end; /* times: the output's longest stall, within this one */
};

struct suspect {
    struct overlap all;
    struct overlap ended; /* without the stall that the output is in now */
    uint64_t moved_at;
    bool was_idle, was_in_use;
    uint64_t closed_edges, closed_at; /* at which it had neither valid nor ready; the last's time */
    bool is_closed, is_idle;
    uint64_t restarts; /* from idle, since the longest overlap */

    /* When the stall has ended. */
    bool has_just_moved, was_released, is_on_route;
};

struct stall {
    uint32_t channel;
    uint64_t message;
    struct wly_vcd_edge first, end;
    uint64_t edges, previous_ticks;
    uint64_t offer;           /* its number among the channel's */
    uint64_t due_at;          /* when its payload has been looked for */
    struct suspect *suspects; /* for each onward channel */
};

struct wire {
    uint64_t period;
    enum wly_vcd_sample latest;
    bool has_stalled, has_moved;
    uint64_t stalled_since, stalled_at, moved_at; /* times */
    struct stall stall;
    struct offer *offers; /* NULL unless its payload could tell a route */
    uint64_t offer_count;
    uint64_t payloads_found, payloads_missed;
};

struct wly_vcd_blockers {
    const struct wly_vcd_records *records;
    const struct wly_vcd_channel *channels;
    struct wire *wires;
    WLY_ARRAY(uint32_t) stalled;     /* at this time, or until it */
    WLY_ARRAY(struct stall) pending; /* ended, with their payloads still to be looked for */
};

static size_t output_count(const struct wly_vcd_blockers *blockers, uint32_t channel)
{
    const size_t count = blockers->channels[channel].onward.count;
    return count <= WLY_VCD_MAX_OUTPUTS ? count : 0;
}

static const struct wire *output_of(const struct wly_vcd_blockers *blockers, uint32_t channel,
                                    size_t i)
{
    return &blockers->wires[blockers->channels[channel].onward.items[i]];
}

static uint64_t lag_between(const struct wire *input, const struct wire *output)
{
    return WLY_MIN(WLY_MAX(input->period, output->period), UINT64_MAX / 128) * LAG_CYCLES;
}

/* Whether what one channel carries could come out at the other. */
static bool are_comparable(const struct wly_vcd_pair *input, const struct wly_vcd_pair *output)
{
    return input->payload.signal != WLY_VCD_NONE && output->payload.signal != WLY_VCD_NONE &&
           input->part == output->part;
}

static void keep_offers(struct wire *wire)
{
    wire->offers = wire->offers ? wire->offers : wly_allocate(KEPT_OFFERS, sizeof *wire->offers);
}

struct wly_vcd_blockers *wly_vcd_blockers_new(const struct wly_vcd_records *records)
{
    const struct wly_waveform *waveform = records->waveform;
    struct wly_vcd_blockers *blockers = wly_allocate(1, sizeof *blockers);
    blockers->records = records;
    blockers->channels = waveform->channels.items;
    blockers->wires = wly_allocate(waveform->channels.count, sizeof *blockers->wires);
    for (uint32_t i = 0; i < waveform->channels.count; i++) {
        const struct wly_vcd_channel *channel = &blockers->channels[i];
        const uint32_t clock = waveform->clocks.items[channel->clock].signal;
        blockers->wires[i].period =
            WLY_MAX(waveform->changes.signals.items[clock].least_interval, 1);
        for (size_t k = 0; output_count(blockers, i) > 1 && k < channel->onward.count; k++) {
            const uint32_t output = channel->onward.items[k];
            if (are_comparable(&channel->pair, &blockers->channels[output].pair)) {
                keep_offers(&blockers->wires[i]);
                keep_offers(&blockers->wires[output]);
            }
        }
    }
    return blockers;
}

void wly_vcd_blockers_free(struct wly_vcd_blockers *blockers)
{
    if (!blockers) {
        return;
    }
    for (size_t i = 0; i < blockers->records->waveform->channels.count; i++) {
        free(blockers->wires[i].offers);
        free(blockers->wires[i].stall.suspects);
    }
    for (size_t i = 0; i < blockers->pending.count; i++) {
        free(blockers->pending.items[i].suspects);
    }
    free(blockers->pending.items);
    free(blockers->stalled.items);
    free(blockers->wires);
    free(blockers);
}

static void begin_stall(struct wly_vcd_blockers *blockers, uint32_t channel,
                        struct wly_vcd_edge edge)
{
    struct wire *wire = &blockers->wires[channel];
    const size_t count = output_count(blockers, channel);
    struct suspect *suspects = wire->stall.suspects
                                   ? memset(wire->stall.suspects, 0, count * sizeof *suspects)
                                   : wly_allocate(count + 1, sizeof *suspects);
    wire->stall = (struct stall){
        .channel = channel, .first = edge, .offer = wire->offer_count - 1, .suspects = suspects};
    wire->stalled_since = edge.time;
    wire->has_stalled = true;
}

void wly_vcd_blockers_take(struct wly_vcd_blockers *blockers, uint32_t channel,
                           struct wly_vcd_edge edge, enum wly_vcd_sample sample, uint64_t message)
{
    struct wire *wire = &blockers->wires[channel];
    const bool was_stalled = wire->latest == WLY_VCD_STALLS;
    if (wire->offers && (was_stalled || sample != WLY_VCD_IDLE)) {
        wire->offer_count += !was_stalled;
        struct offer *offer = &wire->offers[(wire->offer_count - 1) % KEPT_OFFERS];
        offer->since = was_stalled ? offer->since : edge.time;
        offer->until = sample == WLY_VCD_STALLS ? UINT64_MAX : edge.time;
        if (sample != WLY_VCD_IDLE) {
            offer->payload = wly_vcd_sample(&blockers->records->waveform->changes,
                                            blockers->channels[channel].pair.payload, 0);
        }
    }
    if (sample == WLY_VCD_STALLS) {
        if (!was_stalled) {
            begin_stall(blockers, channel, edge);
        }
        wire->stalled_at = edge.time;
    } else if (was_stalled || sample == WLY_VCD_TRANSFERS) {
        wire->moved_at = edge.time;
        wire->has_moved = true;
    }
    if (was_stalled || sample == WLY_VCD_STALLS) {
        wire->stall.end = edge;
        wire->stall.message = message;
        *WLY_APPEND(&blockers->stalled) = channel;
    }
    wire->latest = sample;
}

/* An edge lasts until the next, which is more than one tick away on a gated or irregular clock. */
static void extend_overlap(struct overlap *overlap, const struct stall *stall)
{
    if (overlap->edges > 0 && overlap->until > stall->previous_ticks) {
        overlap->longest_until =
            overlap->longest_until == overlap->until ? stall->end.ticks : overlap->longest_until;
        overlap->until = stall->end.ticks;
    }
}

static void add_edge(struct overlap *overlap, const struct stall *stall, const struct wire *output)
{
    const uint64_t ticks = stall->end.ticks;
    const uint64_t until = ticks + 1;
    overlap->since = overlap->edges++ == 0 ? ticks : overlap->since;
    overlap->spell_since =
        overlap->edges == 1 || overlap->until < ticks ? ticks : overlap->spell_since;
    overlap->until = until;
    if (until - overlap->spell_since >= overlap->longest_until - overlap->longest_since) {
        overlap->longest_since = overlap->spell_since;
        overlap->longest_until = until;
    }
    const uint64_t end = output->stalled_at + output->period;
    const uint64_t begin = WLY_MAX(output->stalled_since, stall->first.time);
    if (end - WLY_MIN(begin, end) >= overlap->standstill) {
        overlap->standstill = end - WLY_MIN(begin, end);
        overlap->standstill_end = end;
    }
}

static bool is_ready(const struct wly_vcd_blockers *blockers, const struct stall *stall, size_t i)
{
    const uint32_t output = blockers->channels[stall->channel].onward.items[i];
    return wly_vcd_sample(&blockers->records->waveform->changes,
                          blockers->channels[output].pair.ready, 1);
}

/* At each edge of a stall, and at the one that ends it. */
static void watch_outputs(const struct wly_vcd_blockers *blockers, struct wire *wire)
{
    struct stall *stall = &wire->stall;
    const bool goes_on = wire->latest == WLY_VCD_STALLS;
    const uint64_t now = stall->end.time;
    for (size_t i = 0; i < output_count(blockers, stall->channel); i++) {
        const struct wire *output = output_of(blockers, stall->channel, i);
        struct suspect *suspect = &stall->suspects[i];
        extend_overlap(&suspect->all, stall);
        if (output->latest != WLY_VCD_STALLS || output->moved_at != suspect->moved_at) {
            suspect->ended = suspect->all;
        }
        suspect->moved_at = output->moved_at;
        suspect->was_in_use |=
            output->latest != WLY_VCD_IDLE ||
            (output->has_moved && now - output->moved_at <= lag_between(wire, output));
        suspect->was_idle |= goes_on && output->latest == WLY_VCD_IDLE;
        suspect->is_closed = output->latest == WLY_VCD_IDLE && !is_ready(blockers, stall, i);
        if (goes_on && suspect->is_closed) {
            suspect->closed_edges++;
            suspect->closed_at = now;
        }
        if (goes_on && output->has_stalled &&
            now - output->stalled_at <= lag_between(wire, output)) {
            add_edge(&suspect->all, stall, output);
        }
        suspect->restarts =
            suspect->all.longest_until > stall->end.ticks
                ? 0
                : suspect->restarts + (suspect->is_idle && output->latest != WLY_VCD_IDLE);
        suspect->is_idle = output->latest == WLY_VCD_IDLE;
    }
    stall->previous_ticks = stall->end.ticks;
    stall->edges += goes_on;
}

static void push_part(const struct wly_vcd_blockers *blockers, const struct stall *stall,
                      uint64_t since, uint64_t until, uint64_t on, bool is_open)
{
    const struct wly_vcd_wait wait = {.message = stall->message,
                                      .cause = WLY_WAIT_BACKPRESSURE,
                                      .since_ticks = since,
                                      .until_ticks = until,
                                      .link = stall->channel,
                                      .on = on,
                                      .is_open = is_open && until == stall->end.ticks};
    if (since < until) {
        wly_vcd_push_wait(blockers->records,
                          blockers->records->voices[stall->channel].receivers_stream, stall->end,
                          &wait);
    }
}

/* The output went back to its traffic, and the input stood on: they may have met by chance. */
static bool has_outlasted(const struct stall *stall, const struct suspect *suspect)
{
    const uint64_t end = stall->end.ticks;
    return suspect->restarts >= LEAST_RESTARTS &&
           end - WLY_MIN(end, suspect->all.longest_until) >= (end - stall->first.ticks) / 4 &&
           suspect->all.longest_until - suspect->all.longest_since >=
               (uint64_t)LAG_CYCLES * LEAST_TELLING_LAGS;
}

/* The output gets the stretch in which it was mostly stalled, and the receiver the rest. */
static void push_stall(const struct wly_vcd_blockers *blockers, const struct stall *stall,
                       size_t output, bool is_open)
{
    const uint64_t first = stall->first.ticks;
    const uint64_t end = stall->end.ticks;
    output = output < UNSHOWN && has_outlasted(stall, &stall->suspects[output]) ? UNSHOWN : output;
    if (output >= UNSHOWN || stall->suspects[output].ended.edges == 0) {
        push_part(blockers, stall, first, end, output == UNSHOWN ? WLY_UNSHOWN_LINK : WLY_NO_LINK,
                  is_open);
        return;
    }
    const struct overlap *overlap = &stall->suspects[output].ended;
    const bool is_mostly = 2.0 * (double)overlap->edges * (double)(end - first) >=
                           (double)(overlap->until - overlap->since) * (double)stall->edges;
    const uint64_t since = is_mostly ? overlap->since : overlap->longest_since;
    const uint64_t until = is_mostly ? overlap->until : overlap->longest_until;
    push_part(blockers, stall, first, since, WLY_NO_LINK, is_open);
    push_part(blockers, stall, since, until,
              blockers->channels[stall->channel].onward.items[output], is_open);
    push_part(blockers, stall, until, end, WLY_NO_LINK, is_open);
}

static bool fills_a_quarter(const struct stall *stall, size_t output)
{
    return 4 * stall->suspects[output].ended.edges >= stall->edges;
}

static bool has_suspect(const struct wly_vcd_blockers *blockers, const struct stall *stall)
{
    bool has = false;
    for (size_t i = 0; i < output_count(blockers, stall->channel); i++) {
        has |= fills_a_quarter(stall, i);
    }
    return has;
}

static const struct offer *offer_at(const struct wire *wire, uint64_t number)
{
    return number < wire->offer_count && wire->offer_count - number <= KEPT_OFFERS
               ? &wire->offers[number % KEPT_OFFERS]
               : NULL;
}

/* The output's first offer of the payload that lasted until `since` or later, or NULL. */
static const struct offer *find_offer(const struct wly_vcd_blockers *blockers,
                                      const struct stall *stall, size_t i, uint64_t payload,
                                      uint64_t since)
{
    const struct wly_vcd_channel *input = &blockers->channels[stall->channel];
    const struct wly_vcd_pair *pair = &blockers->channels[input->onward.items[i]].pair;
    if (!are_comparable(&input->pair, pair)) {
        return NULL;
    }
    const uint64_t mask =
        UINT64_MAX >> (64 - WLY_MIN(input->pair.payload.width, pair->payload.width));
    const struct wire *output = output_of(blockers, stall->channel, i);
    const struct offer *found = NULL;
    const struct offer *offer;
    for (uint64_t n = output->offer_count - 1;
         (offer = offer_at(output, n)) && offer->until >= since; n--) {
        found = (offer->payload ^ payload) & mask ? found : offer;
    }
    return found;
}

enum route {
    ROUTE_UNKNOWN,
    ROUTE_BUFFERED,
    ROUTE_DIRECT /* the payload left at the edge at which it came */
};

/* Marks the outputs that it could have waited for. In a queue it waits for those ahead of it, so
 * the outputs by which they left meanwhile count too. */
static enum route find_route(struct wly_vcd_blockers *blockers, struct stall *stall)
{
    const struct wly_vcd_channel *channel = &blockers->channels[stall->channel];
    struct wire *wire = &blockers->wires[stall->channel];
    const struct offer *own = wire->offers ? offer_at(wire, stall->offer) : NULL;
    const struct offer *before = own ? offer_at(wire, stall->offer - 1) : NULL;
    if (!own || (before && before->payload == own->payload)) {
        return ROUTE_UNKNOWN;
    }
    const uint64_t end = stall->end.time;
    size_t found = 0;
    uint64_t left_at = end;
    for (size_t i = 0; i < channel->onward.count; i++) {
        const struct offer *offer = find_offer(blockers, stall, i, own->payload, end);
        stall->suspects[i].is_on_route =
            offer ||
            !are_comparable(&channel->pair, &blockers->channels[channel->onward.items[i]].pair);
        found += offer != NULL;
        left_at = offer ? WLY_MAX(left_at, WLY_MIN(offer->until, stall->due_at)) : left_at;
    }
    /* Where payloads seldom come out, one that does is there by chance. */
    *(found ? &wire->payloads_found : &wire->payloads_missed) += 1;
    if (!found || wire->payloads_missed > wire->payloads_found) {
        return ROUTE_UNKNOWN;
    }
    if (left_at == end) {
        return ROUTE_DIRECT;
    }
    const uint64_t ahead = (left_at - end) / wire->period + LAG_CYCLES;
    for (uint64_t n = 1; n <= ahead && (before = offer_at(wire, stall->offer - n)); n++) {
        for (size_t i = 0; i < channel->onward.count; i++) {
            const uint64_t lag = lag_between(wire, output_of(blockers, stall->channel, i));
            stall->suspects[i].is_on_route |=
                find_offer(blockers, stall, i, before->payload, end - WLY_MIN(end, lag)) != NULL;
        }
    }
    return ROUTE_BUFFERED;
}

/* 3 for an output that stood still and then moved just before the stall ended, 2 if it had gone
 * idle since, and 1 for any that had just moved. */
static unsigned fit_of(const struct suspect *suspect)
{
    return 2U * suspect->was_released + suspect->has_just_moved;
}

static size_t choose(struct wly_vcd_blockers *blockers, struct stall *stall)
{
    const size_t count = output_count(blockers, stall->channel);
    const enum route route = find_route(blockers, stall);
    unsigned best[2] = {0}; /* off the route, and on it */
    size_t on_route = 0, in_use = 0;
    for (size_t i = 0; i < count; i++) {
        struct suspect *suspect = &stall->suspects[i];
        suspect->is_on_route |= route == ROUTE_UNKNOWN;
        best[suspect->is_on_route] = WLY_MAX(best[suspect->is_on_route], fit_of(suspect));
        on_route += suspect->is_on_route;
        in_use += suspect->is_on_route && suspect->was_in_use;
    }
    if (route == ROUTE_BUFFERED && best[false] == 3 && best[true] < 2) {
        return UNSHOWN; /* a shared buffer fills for any output */
    }
    size_t chosen = UNSHOWN;
    for (size_t i = 0; i < count; i++) {
        const struct suspect *suspect = &stall->suspects[i];
        const bool could_starve = suspect->has_just_moved && !suspect->was_idle;
        if (suspect->is_on_route && on_route == 1) {
            return i;
        }
        if (suspect->is_on_route && best[true] >= (in_use == 1 ? 1U : 2U) &&
            (fit_of(suspect) == best[true] || could_starve)) {
            if (chosen != UNSHOWN) {
                return UNSHOWN;
            }
            chosen = i;
        }
    }
    return chosen != UNSHOWN && fills_a_quarter(stall, chosen) ? chosen : UNSHOWN;
}

/* For a stall that no transfer ended: the output that shows its payload, or else the only one that
 * could be in the way, if that has stood still since it began. */
static size_t choose_standing(const struct wly_vcd_blockers *blockers, const struct stall *stall)
{
    const struct wire *wire = &blockers->wires[stall->channel];
    const struct offer *own = wire->offers ? offer_at(wire, stall->offer) : NULL;
    const struct offer *before = own ? offer_at(wire, stall->offer - 1) : NULL;
    size_t showing = 0, rivals = 0, shown = 0, standing = UNSHOWN;
    for (size_t i = 0; i < output_count(blockers, stall->channel); i++) {
        const struct wire *output = output_of(blockers, stall->channel, i);
        if (own && !(before && before->payload == own->payload) &&
            find_offer(blockers, stall, i, own->payload, stall->end.time)) {
            showing++;
            shown = i;
        }
        rivals += fills_a_quarter(stall, i) || !stall->suspects[i].was_idle;
        if (output->latest == WLY_VCD_STALLS &&
            output->stalled_since <= stall->first.time + lag_between(wire, output)) {
            standing = i;
        }
    }
    return showing == 1 ? shown : rivals == 1 ? standing : UNSHOWN;
}

/* A module may set valid only once it sees ready, and another ready only once it sees valid. With
 * neither set until the stall ends, nothing shows which of the two waited. */
static bool has_closed_output(const struct wly_vcd_blockers *blockers, const struct wire *wire)
{
    const struct stall *stall = &wire->stall;
    for (size_t i = 0; i < output_count(blockers, stall->channel); i++) {
        const struct wire *output = output_of(blockers, stall->channel, i);
        const struct suspect *suspect = &stall->suspects[i];
        const bool has_opened = !suspect->is_closed && output->latest != WLY_VCD_STALLS;
        if (stall->edges > LAG_CYCLES && 2 * suspect->closed_edges >= stall->edges &&
            suspect->closed_at + lag_between(wire, output) >= stall->end.time &&
            (has_opened || (wire->latest == WLY_VCD_STALLS && suspect->is_closed))) {
            return true;
        }
    }
    return false;
}

static void end_stall(struct wly_vcd_blockers *blockers, struct wire *wire, bool is_open)
{
    struct stall *stall = &wire->stall;
    const size_t count = output_count(blockers, stall->channel);
    const bool has_moved = wire->latest == WLY_VCD_TRANSFERS;
    const uint64_t end = stall->end.time;
    uint64_t longest_lag = 0;
    for (size_t i = 0; i < count; i++) {
        const struct wire *output = output_of(blockers, stall->channel, i);
        const uint64_t lag = lag_between(wire, output);
        struct suspect *suspect = &stall->suspects[i];
        const struct overlap *overlap = &suspect->ended;
        suspect->ended = has_moved ? suspect->ended : suspect->all;
        suspect->has_just_moved = output->has_moved && end - WLY_MIN(end, output->moved_at) <= lag;
        suspect->was_released =
            overlap->standstill >=
                WLY_MAX(lag * LEAST_TELLING_LAGS, (end - stall->first.time) / 2) &&
            overlap->standstill_end + WLY_MAX(lag, overlap->standstill / 4) >= end;
        longest_lag = WLY_MAX(longest_lag, lag);
    }
    if (count < blockers->channels[stall->channel].onward.count ||
        (!has_suspect(blockers, stall) && has_closed_output(blockers, wire))) {
        push_stall(blockers, stall, UNSHOWN, is_open);
    } else if (count == 1 || !has_suspect(blockers, stall)) {
        push_stall(blockers, stall, count == 1 ? 0 : NO_OUTPUT, is_open);
    } else if (!has_moved) {
        push_stall(blockers, stall, choose_standing(blockers, stall), is_open);
    } else if (!wire->offers) {
        push_stall(blockers, stall, choose(blockers, stall), false);
    } else {
        stall->due_at = end + longest_lag * (LOOK_CYCLES / LAG_CYCLES);
        *WLY_APPEND(&blockers->pending) = *stall;
        stall->suspects = NULL;
    }
}

void wly_vcd_blockers_settle(struct wly_vcd_blockers *blockers, uint64_t now)
{
    for (size_t i = 0; i < blockers->stalled.count; i++) {
        struct wire *wire = &blockers->wires[blockers->stalled.items[i]];
        watch_outputs(blockers, wire);
        if (wire->latest != WLY_VCD_STALLS) {
            end_stall(blockers, wire, false);
        }
    }
    blockers->stalled.count = 0;
    size_t kept = 0;
    for (size_t i = 0; i < blockers->pending.count; i++) {
        struct stall *stall = &blockers->pending.items[i];
        if (stall->due_at <= now) {
            push_stall(blockers, stall, choose(blockers, stall), false);
            free(stall->suspects);
        } else {
            blockers->pending.items[kept++] = *stall;
        }
    }
    blockers->pending.count = kept;
}

uint64_t wly_vcd_blockers_reached(const struct wly_vcd_blockers *blockers, uint64_t now)
{
    return blockers->pending.count ? blockers->pending.items[0].end.time : now;
}

void wly_vcd_blockers_push_open(struct wly_vcd_blockers *blockers, uint32_t channel,
                                struct wly_vcd_edge edge)
{
    struct wire *wire = &blockers->wires[channel];
    if (wire->latest == WLY_VCD_STALLS) {
        wire->stall.end = edge;
        for (size_t i = 0; i < output_count(blockers, channel); i++) {
            extend_overlap(&wire->stall.suspects[i].all, &wire->stall);
        }
        end_stall(blockers, wire, true);
    }
}
