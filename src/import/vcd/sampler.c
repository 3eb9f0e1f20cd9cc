/* An edge costs only its busy channels: one joins its clock's list when its valid changes, and
 * leaves when it is found idle. */
#include "import/vcd/sampler.h"

#include <inttypes.h>

#include "base/error.h"
#include "import/lines.h"
#include "import/vcd/doubt.h"
#include "import/vcd/records.h"
#include "import/vcd/requests.h"

#define SAMPLES_PER_READ 4096

/* A registered ready, or a synchronizer, passes a stall on about this many cycles later. */
#define LAG_CYCLES 4

struct state {
    bool is_listed, is_offering;
    uint64_t message; /* being offered; 0 if it is a response without a request */
    uint64_t tag;
    uint64_t stall_cycles;
    struct wly_vcd_wait stall;          /* open while `stall_cycles` is not 0 */
    uint64_t stalled_since, stalled_at; /* times; of the latest stall */
    bool has_stalled;

    /* A run is a stretch of edges at which valid is set. */
    uint64_t run_since, run_stalls, last_valid_edge, last_message;

    struct wly_requests requests;
    struct wly_requests addresses; /* an AXI write's, whose data is still to come */
    uint64_t early_bursts;         /* whose address is */
    bool has_data;
    uint64_t transfers, orphans;
};

struct clock_state {
    WLY_ARRAY(uint32_t) busy; /* in order of depth, so that a request precedes its response */
    uint64_t edges;
    struct wly_vcd_edge edge; /* the latest */
};

struct wly_vcd_sampler {
    struct wly_waveform *waveform;
    struct wly_vcd_records records;
    struct state *states;
    struct clock_state *clocks;
    struct wly_vcd_watchers *by_valid, *by_clock, *by_reset;
    uint64_t messages;
    size_t outstanding;
};

static const struct wly_vcd_channel *channel_at(const struct wly_vcd_sampler *sampler,
                                                uint32_t number)
{
    return &sampler->waveform->channels.items[number];
}

static uint64_t period_of(const struct wly_vcd_sampler *sampler, uint32_t channel)
{
    const struct wly_waveform *waveform = sampler->waveform;
    const uint32_t signal = waveform->clocks.items[channel_at(sampler, channel)->clock].signal;
    return waveform->changes.signals.items[signal].least_interval;
}

/* Ids are compared only if both sides have one. */
static uint64_t tag_of(const struct wly_vcd_sampler *sampler, const struct wly_vcd_channel *channel,
                       const struct wly_vcd_channel *other)
{
    return other->pair.id.signal == WLY_VCD_NONE
               ? 0
               : wly_vcd_sample(&sampler->waveform->changes, channel->pair.id, 0);
}

static void push_senders_wait(const struct wly_vcd_sampler *sampler, uint32_t number,
                              struct wly_vcd_edge edge, const struct wly_request *request,
                              enum wly_wait_cause cause)
{
    const struct wly_vcd_wait wait = {
        .message = request->message,
        .cause = cause,
        .since_ticks =
            wly_vcd_ticks(sampler->waveform, channel_at(sampler, number)->clock, request->since),
        .link = WLY_NO_LINK,
        .on = cause == WLY_WAIT_QUEUED ? number : WLY_NO_LINK,
        .behind = sampler->states[number].last_message,
    };
    wly_vcd_push_wait(&sampler->records, sampler->records.voices[number].senders_stream, edge,
                      &wait);
}

/* A response was queued, and not being worked on, if its channel was busy for most of the time
 * since the request, with stalls enough to account for half of that. */
static bool was_queued(const struct wly_vcd_sampler *sampler, uint32_t number,
                       const struct wly_request *request, uint64_t now)
{
    const struct state *state = &sampler->states[number];
    const uint64_t half = (now - request->since) / 2;
    return half > 0 && now - state->run_since >= half &&
           state->run_stalls >= half / period_of(sampler, number) && state->run_stalls > 0;
}

static void begin_response(struct wly_vcd_sampler *sampler, uint32_t number,
                           const struct clock_state *clock)
{
    const struct wly_vcd_channel *channel = channel_at(sampler, number);
    struct state *state = &sampler->states[number];
    state->tag = tag_of(sampler, channel, channel_at(sampler, channel->request));
    struct wly_request *request =
        wly_requests_first(&sampler->states[channel->request].requests, state->tag);
    state->message = request ? request->message : 0;
    if (!request || request->is_being_answered) {
        const bool follows_a_gap = request && request->beat_edge + 1 < clock->edges;
        const bool will_stall =
            !wly_vcd_sample(&sampler->waveform->changes, channel->pair.ready, 1);
        if (follows_a_gap || (request && will_stall)) {
            push_senders_wait(sampler, number, clock->edge, request,
                              follows_a_gap ? WLY_WAIT_OWN : WLY_WAIT_IN_FLIGHT);
        }
        wly_vcd_push(&sampler->records, number, WLY_VCD_BEAT_VALID, clock->edge, state->message, 0);
        return;
    }
    if (was_queued(sampler, number, request, clock->edge.time)) {
        push_senders_wait(sampler, number, clock->edge, request, WLY_WAIT_QUEUED);
    }
    request->is_being_answered = true;
    wly_vcd_push(&sampler->records, number, WLY_VCD_VALID, clock->edge, state->message, 0);
}

static void end_stall(const struct wly_vcd_sampler *sampler, uint32_t number,
                      struct wly_vcd_edge edge)
{
    const struct state *state = &sampler->states[number];
    if (state->stall_cycles > 0 && edge.ticks > state->stall.since_ticks) {
        wly_vcd_push_wait(&sampler->records, sampler->records.voices[number].receivers_stream, edge,
                          &state->stall);
    }
}

/* The time from a write's address to its last beat is the master's, not the slave's. */
static void end_write_burst(struct wly_vcd_sampler *sampler, uint32_t number,
                            struct wly_vcd_edge edge)
{
    struct state *address = &sampler->states[channel_at(sampler, number)->request];
    const struct wly_request *write = wly_requests_first(&address->addresses, 0);
    if (!write) {
        address->early_bursts++;
        return;
    }
    if (write->since < edge.time) {
        wly_vcd_push_plain(&sampler->records, sampler->records.voices[number].receivers_stream,
                           sampler->records.write_data, edge, write->message);
    }
    wly_requests_remove_first(&address->addresses, 0);
    sampler->outstanding--;
}

static void await_response(struct wly_vcd_sampler *sampler, uint32_t number, uint64_t now)
{
    const struct wly_vcd_channel *channel = channel_at(sampler, number);
    struct state *state = &sampler->states[number];
    wly_requests_add(&state->requests,
                     tag_of(sampler, channel, channel_at(sampler, channel->response)),
                     state->message, now);
    sampler->outstanding++;
    if (state->has_data && state->early_bursts > 0) {
        state->early_bursts--;
    } else if (state->has_data) {
        wly_requests_add(&state->addresses, 0, state->message, now);
        sampler->outstanding++;
    }
}

static void transfer(struct wly_vcd_sampler *sampler, uint32_t number,
                     const struct clock_state *clock)
{
    const struct wly_vcd_channel *channel = channel_at(sampler, number);
    struct state *state = &sampler->states[number];
    const bool is_last = wly_vcd_sample(&sampler->waveform->changes, channel->pair.last, 1);
    const bool ends_message = !wly_vcd_answers(channel) || (is_last && state->message);
    end_stall(sampler, number, clock->edge);
    wly_vcd_push(&sampler->records, number, ends_message ? WLY_VCD_TRANSFER : WLY_VCD_BEAT_TRANSFER,
                 clock->edge, state->message, state->stall_cycles);
    if (wly_vcd_answers(channel)) {
        struct wly_requests *requests = &sampler->states[channel->request].requests;
        if (ends_message) {
            wly_requests_remove_first(requests, state->tag);
            sampler->outstanding--;
        } else if (state->message) {
            wly_requests_first(requests, state->tag)->since = clock->edge.time;
            wly_requests_first(requests, state->tag)->beat_edge = clock->edges;
        }
        state->orphans += is_last && !state->message;
    } else if (channel->request != WLY_VCD_NONE && is_last) {
        end_write_burst(sampler, number, clock->edge);
    }
    if (channel->response != WLY_VCD_NONE && ends_message) {
        await_response(sampler, number, clock->edge.time);
    }
    state->last_message = state->message;
    state->transfers++;
    state->is_offering = false;
    state->stall_cycles = 0;
}

static void sample_channel(struct wly_vcd_sampler *sampler, uint32_t number,
                           const struct clock_state *clock)
{
    const struct wly_vcd_changes *changes = &sampler->waveform->changes;
    const struct wly_vcd_channel *channel = channel_at(sampler, number);
    struct state *state = &sampler->states[number];
    if (!wly_vcd_sample(changes, channel->pair.valid, 0)) {
        if (state->is_offering) {
            end_stall(sampler, number, clock->edge);
            wly_vcd_push(&sampler->records, number, WLY_VCD_WITHDRAWN, clock->edge, state->message,
                         0);
        }
        state->is_offering = false;
        state->stall_cycles = 0;
        return;
    }
    if (state->last_valid_edge + 1 != clock->edges) {
        state->run_since = clock->edge.time;
        state->run_stalls = 0;
    }
    state->last_valid_edge = clock->edges;
    if (!state->is_offering && wly_vcd_answers(channel)) {
        begin_response(sampler, number, clock);
    } else if (!state->is_offering) {
        state->message = ++sampler->messages;
        wly_vcd_push(&sampler->records, number, WLY_VCD_VALID, clock->edge, state->message, 0);
    }
    state->is_offering = true;
    if (wly_vcd_sample(changes, channel->pair.ready, 1)) {
        transfer(sampler, number, clock);
        return;
    }
    state->stalled_since = state->stall_cycles++ == 0 ? clock->edge.time : state->stalled_since;
    state->stalled_at = clock->edge.time;
    state->has_stalled = true;
    state->run_stalls++;
}

static bool holds_up(const struct wly_vcd_sampler *sampler, uint32_t output, uint32_t input,
                     uint64_t now)
{
    const struct state *state = &sampler->states[output];
    const uint64_t period = WLY_MAX(period_of(sampler, output), period_of(sampler, input));
    return state->has_stalled && (now - state->stalled_at) / LAG_CYCLES <= period;
}

/* A stall is put down to the output of its receiver that has been stalled for longest. */
static void explain_stall(struct wly_vcd_sampler *sampler, uint32_t number,
                          struct wly_vcd_edge edge)
{
    const struct wly_vcd_channel *channel = channel_at(sampler, number);
    struct state *state = &sampler->states[number];
    const bool goes_on = state->stall_cycles > 1;
    if (goes_on && state->stall.on != WLY_NO_LINK &&
        holds_up(sampler, (uint32_t)state->stall.on, number, edge.time)) {
        return;
    }
    uint64_t on = WLY_NO_LINK;
    for (size_t i = 0; i < channel->onward.count; i++) {
        const uint32_t output = channel->onward.items[i];
        if (holds_up(sampler, output, number, edge.time) &&
            (on == WLY_NO_LINK ||
             sampler->states[output].stalled_since < sampler->states[on].stalled_since)) {
            on = output;
        }
    }
    if (goes_on && on == state->stall.on) {
        return;
    }
    if (goes_on) {
        end_stall(sampler, number, edge);
    }
    state->stall = (struct wly_vcd_wait){.message = state->message,
                                         .cause = WLY_WAIT_BACKPRESSURE,
                                         .since_ticks = edge.ticks,
                                         .link = number,
                                         .on = on};
}

static uint64_t rank_of(const struct wly_vcd_sampler *sampler, uint32_t number)
{
    return (uint64_t)channel_at(sampler, number)->depth << 32 | number;
}

static void list_channel(struct wly_vcd_sampler *sampler, uint32_t number)
{
    struct clock_state *clock = &sampler->clocks[channel_at(sampler, number)->clock];
    sampler->states[number].is_listed = true;
    uint32_t *at = WLY_APPEND(&clock->busy);
    for (; at > clock->busy.items && rank_of(sampler, at[-1]) > rank_of(sampler, number); at--) {
        *at = at[-1];
    }
    *at = number;
}

/* Returns the number of channels sampled. */
static size_t sample_edge(struct wly_vcd_sampler *sampler, uint32_t number)
{
    const struct wly_waveform *waveform = sampler->waveform;
    const struct wly_vcd_changes *changes = &waveform->changes;
    struct clock_state *clock = &sampler->clocks[number];
    const size_t count = clock->busy.count;
    clock->edges++;
    if (count == 0) {
        return 0;
    }
    clock->edge = (struct wly_vcd_edge){changes->time, wly_vcd_ns(waveform, changes->time),
                                        wly_vcd_ticks(waveform, number, changes->time)};
    for (size_t i = 0; i < count; i++) {
        sample_channel(sampler, clock->busy.items[i], clock);
    }
    clock->busy.count = 0;
    for (size_t i = 0; i < count; i++) {
        const uint32_t channel = clock->busy.items[i];
        struct state *state = &sampler->states[channel];
        const struct wly_vcd_bits valid = channel_at(sampler, channel)->pair.valid;
        if (state->stall_cycles > 0) {
            explain_stall(sampler, channel, clock->edge);
        }
        state->is_listed =
            state->is_offering || wly_vcd_cut(valid, changes->signals.items[valid.signal].value);
        clock->busy.items[clock->busy.count] = channel;
        clock->busy.count += state->is_listed;
    }
    return count;
}

static struct wly_vcd_edge edge_at(const struct wly_waveform *waveform, uint32_t clock,
                                   uint64_t ticks)
{
    const struct wly_vcd_clock *known = &waveform->clocks.items[clock];
    const uint64_t first = waveform->changes.signals.items[known->signal].first_rise;
    const uint64_t time = first + ticks * known->period;
    return (struct wly_vcd_edge){time, wly_vcd_ns(waveform, time), ticks};
}

struct dropping {
    const struct wly_vcd_sampler *sampler;
    uint32_t channel;
};

static void drop_request(uint64_t message, void *context)
{
    const struct dropping *dropping = context;
    const struct wly_vcd_sampler *sampler = dropping->sampler;
    const struct wly_waveform *waveform = sampler->waveform;
    const uint32_t clock = channel_at(sampler, dropping->channel)->clock;
    const uint64_t ticks = wly_vcd_ticks(waveform, clock, waveform->changes.time);
    wly_vcd_push_plain(&sampler->records,
                       sampler->records.voices[dropping->channel].receivers_stream,
                       sampler->records.reset, edge_at(waveform, clock, ticks), message);
}

/* A reset forgets what is outstanding. Were it kept, every later response would be joined wrongly.
 */
static void reset_channel(struct wly_vcd_sampler *sampler, uint32_t number)
{
    struct state *state = &sampler->states[number];
    sampler->outstanding -= state->requests.count + state->addresses.count;
    wly_requests_clear(&state->requests, drop_request, &(struct dropping){sampler, number});
    wly_requests_clear(&state->addresses, NULL, NULL);
    state->early_bursts = 0;
    struct state *response = &sampler->states[channel_at(sampler, number)->response];
    response->message = response->stall.message = 0;
}

static size_t sample_step(struct wly_vcd_sampler *sampler)
{
    const struct wly_vcd_changes *changes = &sampler->waveform->changes;
    size_t samples = 1;
    for (size_t i = 0; i < changes->changed.count; i++) {
        const uint32_t signal = changes->changed.items[i];
        if (sampler->by_clock[signal].channels.count > 0 && wly_vcd_has_risen(changes, signal)) {
            samples += sample_edge(sampler, sampler->by_clock[signal].channels.items[0]);
        }
    }
    for (size_t i = 0; i < changes->changed.count; i++) {
        const uint32_t signal = changes->changed.items[i];
        const struct wly_vcd_signal *now = &changes->signals.items[signal];
        for (size_t k = 0; k < sampler->by_valid[signal].channels.count; k++) {
            const uint32_t channel = sampler->by_valid[signal].channels.items[k];
            if (!sampler->states[channel].is_listed) {
                list_channel(sampler, channel);
            }
        }
        for (size_t k = 0; k < sampler->by_reset[signal].channels.count; k++) {
            const uint32_t channel = sampler->by_reset[signal].channels.items[k];
            if (now->is_known &&
                wly_vcd_cut(channel_at(sampler, channel)->pair.reset, now->value)) {
                reset_channel(sampler, channel);
            }
        }
    }
    return samples;
}

static void finish(struct wly_vcd_sampler *sampler)
{
    const struct wly_waveform *waveform = sampler->waveform;
    uint64_t transfers = 0;
    for (uint32_t i = 0; i < waveform->channels.count; i++) {
        struct state *state = &sampler->states[i];
        const struct wly_vcd_channel *channel = channel_at(sampler, i);
        /* The stall's last cycle ends at the edge that would have come next. */
        const uint32_t clock = channel->clock;
        const uint64_t ticks = WLY_MAX(sampler->clocks[clock].edge.ticks + 1,
                                       wly_vcd_ticks(waveform, clock, waveform->changes.time));
        state->stall.is_open = true;
        end_stall(sampler, i, edge_at(waveform, clock, ticks));
        transfers += state->transfers;
        if (state->orphans > 0) {
            wly_vcd_doubt(waveform->source, "unasked_responses", WHYLATE_SEVERITY_SERIOUS,
                          wly_format_text(
                              "%s gave %" PRIu64
                              " responses that no request awaited, so others may be joined wrongly",
                              channel->pair.name, state->orphans),
                          "Begin the dump while the bus is idle");
        }
    }
    wly_source_set_count(waveform->source, "transfers", transfers);
}

int wly_vcd_sampler_read(struct wly_vcd_sampler *sampler, struct whylate_error *error)
{
    struct wly_waveform *waveform = sampler->waveform;
    struct wly_vcd_changes *changes = &waveform->changes;
    for (size_t samples = 0; samples < SAMPLES_PER_READ; samples += sample_step(sampler)) {
        const int status = wly_vcd_replay_step(changes, error);
        if (status == 0) {
            finish(sampler);
        }
        if (status <= 0) {
            return status;
        }
    }
    if (sampler->outstanding > WLY_VCD_MAX_OUTSTANDING) {
        return wly_fail(error,
                        "%s: more than 4,194,304 requests await a response; check the ids, and "
                        "which channel follows which, with --signals",
                        wly_source_path(waveform->source));
    }
    wly_source_promise(waveform->source, wly_vcd_ns(waveform, changes->time));
    wly_source_progress(waveform->source, changes->read_bytes, changes->file_bytes);
    return 1;
}

struct wly_vcd_sampler *wly_vcd_sampler_new(struct wly_waveform *waveform)
{
    struct wly_vcd_sampler *sampler = wly_allocate(1, sizeof *sampler);
    const size_t signal_count = waveform->changes.signals.count;
    sampler->waveform = waveform;
    sampler->states = wly_allocate(waveform->channels.count, sizeof *sampler->states);
    sampler->clocks = wly_allocate(waveform->clocks.count, sizeof *sampler->clocks);
    sampler->by_valid = wly_allocate(signal_count, sizeof *sampler->by_valid);
    sampler->by_clock = wly_allocate(signal_count, sizeof *sampler->by_clock);
    sampler->by_reset = wly_allocate(signal_count, sizeof *sampler->by_reset);
    for (uint32_t i = 0; i < waveform->channels.count; i++) {
        const struct wly_vcd_channel *channel = channel_at(sampler, i);
        wly_vcd_watch(sampler->by_valid, channel->pair.valid.signal, i);
        if (channel->response != WLY_VCD_NONE) {
            wly_vcd_watch(sampler->by_reset, channel->pair.reset.signal, i);
        }
    }
    for (uint32_t i = 0; i < waveform->clocks.count; i++) {
        wly_vcd_watch(sampler->by_clock, waveform->clocks.items[i].signal, i);
    }
    wly_vcd_declare(&sampler->records, waveform);
    wly_vcd_sampler_rewind(sampler);
    return sampler;
}

static void clear(struct wly_vcd_sampler *sampler)
{
    for (size_t i = 0; i < sampler->waveform->channels.count; i++) {
        wly_requests_clear(&sampler->states[i].requests, NULL, NULL);
        wly_requests_clear(&sampler->states[i].addresses, NULL, NULL);
        sampler->states[i] = (struct state){.last_valid_edge = UINT64_MAX - 1};
    }
    for (size_t i = 0; i < sampler->waveform->clocks.count; i++) {
        free(sampler->clocks[i].busy.items);
        sampler->clocks[i] = (struct clock_state){0};
    }
    sampler->messages = sampler->outstanding = 0;
}

void wly_vcd_sampler_rewind(struct wly_vcd_sampler *sampler)
{
    clear(sampler);
    for (uint32_t i = 0; i < sampler->waveform->channels.count; i++) {
        const struct wly_vcd_channel *channel = channel_at(sampler, i);
        if (channel->request != WLY_VCD_NONE && !wly_vcd_answers(channel)) {
            sampler->states[channel->request].has_data = true;
        }
    }
    wly_vcd_replay_begin(&sampler->waveform->changes);
}

void wly_vcd_sampler_free(struct wly_vcd_sampler *sampler)
{
    if (!sampler) {
        return;
    }
    const size_t signal_count = sampler->waveform->changes.signals.count;
    clear(sampler);
    wly_vcd_watchers_free(sampler->by_valid, signal_count);
    wly_vcd_watchers_free(sampler->by_clock, signal_count);
    wly_vcd_watchers_free(sampler->by_reset, signal_count);
    free(sampler->records.voices);
    free(sampler->states);
    free(sampler->clocks);
    free(sampler);
}
