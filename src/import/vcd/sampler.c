/* An edge costs only its busy channels: one joins its clock's list when its valid changes, and
 * leaves when it is found idle. */
#include "import/vcd/sampler.h"

#include <inttypes.h>

#include "base/error.h"
#include "import/lines.h"
#include "import/vcd/blockers.h"
#include "import/vcd/doubt.h"
#include "import/vcd/records.h"
#include "import/vcd/requests.h"

#define SAMPLES_PER_READ 4096

/* Many slaves lower valid for a cycle or two between responses. */
#define MOST_GAP_CYCLES 4U

struct state {
    bool is_listed, is_offering;
    uint64_t message; /* being offered; 0 if it is a response without a request */
    uint64_t tag;
    uint64_t stall_cycles;
    uint64_t stalled_since; /* a time */

    /* A run is a stretch of edges at which valid is set. */
    uint64_t run_since, run_stalls, last_valid_edge, last_message;
    uint64_t busy_since; /* the same, across short gaps */
    uint64_t all_stalls;

    struct wly_requests requests;
    struct wly_requests addresses; /* an AXI write's, whose data is still to come */
    uint64_t early_bursts;         /* whose address is */
    bool has_data;
    uint64_t transfers, orphans;
    uint64_t
        withdrawals; /* at which ready was set, as if a transfer had been taken an edge early */

    /* Whether requests can have been under way when the dump began. All are times. */
    bool began_with_reset;
    uint64_t idle_since, longest_idle, longest_latency;
};

struct clock_state {
    WLY_ARRAY(uint32_t) busy; /* in order of depth, so that a request precedes its response */
    uint64_t edges;
    struct wly_vcd_edge edge; /* the latest */
};

struct wly_vcd_sampler {
    struct wly_waveform *waveform;
    struct wly_vcd_records records;
    struct wly_vcd_blockers *blockers;
    struct state *states;
    struct clock_state *clocks;
    struct wly_vcd_watchers *by_valid, *by_clock, *by_reset;
    uint64_t first_time; /* of the dump */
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
        .until_ticks = edge.ticks,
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
    const uint64_t stalls =
        WLY_MAX(now - state->run_since >= half ? state->run_stalls : 0,
                now - state->busy_since >= half ? state->all_stalls - request->stalls_before : 0);
    return half > 0 && stalls > 0 && stalls >= half / period_of(sampler, number);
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
    if (state->requests.count == 0) {
        state->longest_idle =
            WLY_MAX(state->longest_idle, now - WLY_MAX(state->idle_since, sampler->first_time));
    }
    const struct wly_request request = {.message = state->message,
                                        .since = now,
                                        .stalls_before =
                                            sampler->states[channel->response].all_stalls};
    wly_requests_add(&state->requests,
                     tag_of(sampler, channel, channel_at(sampler, channel->response)), request);
    sampler->outstanding++;
    if (state->has_data && state->early_bursts > 0) {
        state->early_bursts--;
    } else if (state->has_data) {
        wly_requests_add(&state->addresses, 0, request);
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
    wly_vcd_blockers_take(sampler->blockers, number, clock->edge, WLY_VCD_TRANSFERS,
                          state->message);
    wly_vcd_push(&sampler->records, number, ends_message ? WLY_VCD_TRANSFER : WLY_VCD_BEAT_TRANSFER,
                 clock->edge, state->message, state->stall_cycles);
    if (wly_vcd_answers(channel)) {
        struct state *asker = &sampler->states[channel->request];
        struct wly_requests *requests = &asker->requests;
        if (ends_message) {
            const uint64_t latency =
                clock->edge.time - wly_requests_first(requests, state->tag)->since;
            asker->longest_latency = WLY_MAX(asker->longest_latency, latency);
            asker->idle_since = clock->edge.time;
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
        wly_vcd_blockers_take(sampler->blockers, number, clock->edge, WLY_VCD_IDLE, state->message);
        if (state->is_offering) {
            state->withdrawals += wly_vcd_sample(changes, channel->pair.ready, 1);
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
    if (clock->edges - state->last_valid_edge > MOST_GAP_CYCLES + 1) {
        state->busy_since = clock->edge.time;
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
    wly_vcd_blockers_take(sampler->blockers, number, clock->edge, WLY_VCD_STALLS, state->message);
    state->run_stalls++;
    state->all_stalls++;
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
        state->is_listed = state->last_valid_edge == clock->edges ||
                           wly_vcd_cut(valid, changes->signals.items[valid.signal].value);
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
    response->message = 0;
    state->began_with_reset |= state->transfers == 0;
}

static size_t sample_step(struct wly_vcd_sampler *sampler)
{
    const struct wly_vcd_changes *changes = &sampler->waveform->changes;
    size_t samples = 1;
    sampler->first_time = WLY_MIN(sampler->first_time, changes->time);
    for (size_t i = 0; i < changes->changed.count; i++) {
        const uint32_t signal = changes->changed.items[i];
        if (sampler->by_clock[signal].channels.count > 0 && wly_vcd_has_risen(changes, signal)) {
            samples += sample_edge(sampler, sampler->by_clock[signal].channels.items[0]);
        }
    }
    if (samples > 1) {
        wly_vcd_blockers_settle(sampler->blockers, changes->time);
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

/* Requests that got no response: queued if the response channel stands still, else the slave's. A
 * write whose data is still to come waits for neither. */
static void push_unanswered(const struct wly_vcd_sampler *sampler, uint32_t number,
                            struct wly_vcd_edge edge)
{
    const struct wly_vcd_channel *channel = channel_at(sampler, number);
    const struct state *state = &sampler->states[number];
    const struct state *asker = &sampler->states[channel->request];
    const struct wly_request *write = wly_requests_first(&asker->addresses, 0);
    const bool is_queued = state->stall_cycles > 0;
    for (size_t i = 0; i < asker->requests.pool.count; i++) {
        const struct wly_request *request = &asker->requests.pool.items[i];
        if (!request->message || (is_queued && request->message == state->message) ||
            (write && request->message >= write->message)) {
            continue;
        }
        const uint64_t since = WLY_MAX(request->since, is_queued ? state->stalled_since : 0);
        const struct wly_vcd_wait wait = {
            .message = request->message,
            .cause = is_queued ? WLY_WAIT_QUEUED : WLY_WAIT_OWN,
            .since_ticks = wly_vcd_ticks(sampler->waveform, channel->clock, since),
            .until_ticks = edge.ticks,
            .link = WLY_NO_LINK,
            .on = is_queued ? number : WLY_NO_LINK,
            .behind = state->message,
            .is_open = true,
        };
        wly_vcd_push_wait(&sampler->records, sampler->records.voices[number].senders_stream, edge,
                          &wait);
    }
}

/* A response to a request from before the dump would have come while no other was awaited, if the
 * bus was ever idle for as long as any response took. */
static bool may_have_begun_busy(const struct wly_vcd_sampler *sampler, const struct state *asker)
{
    const uint64_t last_idle =
        asker->requests.count ? 0 : sampler->waveform->changes.time - asker->idle_since;
    return sampler->first_time > 0 && !asker->began_with_reset &&
           WLY_MAX(asker->longest_idle, last_idle) < asker->longest_latency;
}

static void doubt_responses(const struct wly_vcd_sampler *sampler, uint32_t number)
{
    const struct wly_vcd_channel *channel = channel_at(sampler, number);
    const uint64_t orphans = sampler->states[number].orphans;
    if (orphans > 0) {
        wly_vcd_doubt(
            sampler->waveform->source, "unasked_responses", WHYLATE_SEVERITY_SERIOUS,
            wly_format_text("%s gave %" PRIu64
                            " responses that no request awaited, so others may be joined wrongly",
                            channel->pair.name, orphans),
            "Begin the dump while the bus is idle");
    } else if (may_have_begun_busy(sampler, &sampler->states[channel->request])) {
        wly_vcd_doubt(sampler->waveform->source, "began_busy", WHYLATE_SEVERITY_SERIOUS,
                      wly_format_text("The dump begins late and %s is never idle for long, so its "
                                      "responses may belong to earlier requests",
                                      channel->pair.name),
                      "Begin the dump while the bus is idle");
    }
}

static void finish(struct wly_vcd_sampler *sampler)
{
    const struct wly_waveform *waveform = sampler->waveform;
    uint64_t transfers = 0;
    uint32_t most_withdrawn = 0;
    wly_vcd_blockers_settle(sampler->blockers, UINT64_MAX);
    for (uint32_t i = 0; i < waveform->channels.count; i++) {
        const struct wly_vcd_channel *channel = channel_at(sampler, i);
        /* A wait's last cycle ends at the edge that would have come next. */
        const uint32_t clock = channel->clock;
        const uint64_t ticks = WLY_MAX(sampler->clocks[clock].edge.ticks + 1,
                                       wly_vcd_ticks(waveform, clock, waveform->changes.time));
        wly_vcd_blockers_push_open(sampler->blockers, i, edge_at(waveform, clock, ticks));
        if (wly_vcd_answers(channel)) {
            push_unanswered(sampler, i, edge_at(waveform, clock, ticks));
            doubt_responses(sampler, i);
        }
        transfers += sampler->states[i].transfers;
        if (sampler->states[i].withdrawals > sampler->states[most_withdrawn].withdrawals) {
            most_withdrawn = i;
        }
    }
    if (sampler->states[most_withdrawn].withdrawals > 0) {
        wly_vcd_doubt(waveform->source, "withdrawn_offers", WHYLATE_SEVERITY_SERIOUS,
                      wly_format_text("The valid of %s fell %" PRIu64
                                      " times just as its ready rose, so transfers may be missed",
                                      channel_at(sampler, most_withdrawn)->pair.name,
                                      sampler->states[most_withdrawn].withdrawals),
                      "If the test bench sets inputs at the time of the edge that takes them, dump "
                      "them before that edge");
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
    wly_vcd_blockers_settle(sampler->blockers, changes->time);
    wly_source_promise(
        waveform->source,
        wly_vcd_ns(waveform, wly_vcd_blockers_reached(sampler->blockers, changes->time)));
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
    sampler->first_time = UINT64_MAX;
    wly_vcd_blockers_free(sampler->blockers);
}

void wly_vcd_sampler_rewind(struct wly_vcd_sampler *sampler)
{
    clear(sampler);
    sampler->blockers = wly_vcd_blockers_new(&sampler->records);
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
