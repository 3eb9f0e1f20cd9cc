#include "import/vcd/records.h"

#include "format/exact_clock.h"

/* At one edge: waits end, then each depth's valids and transfers come, then a reset. */
#define PHASES_PER_DEPTH 2U
#define FIRST_PHASE 1U
#define RESET_PHASE (FIRST_PHASE + PHASES_PER_DEPTH * WLY_VCD_MAX_FOLLOWED)

static const struct wly_vcd_signal *signal_of(const struct wly_waveform *waveform,
                                              const struct wly_vcd_clock *clock)
{
    return &waveform->changes.signals.items[clock->signal];
}

uint64_t wly_vcd_ns(const struct wly_waveform *waveform, uint64_t time)
{
    const struct wly_vcd_design *design = &waveform->design;
    const uint64_t step_ns = design->step_num * WLY_NS_PER_SECOND;
    uint64_t scaled;
    if (!__builtin_mul_overflow(time, step_ns, &scaled)) {
        return scaled / design->step_den;
    }
    const unsigned __int128 ns = (unsigned __int128)time * step_ns / design->step_den;
    return (uint64_t)WLY_MIN(ns, UINT64_MAX);
}

uint64_t wly_vcd_ticks(const struct wly_waveform *waveform, uint32_t clock, uint64_t time)
{
    const struct wly_vcd_clock *known = &waveform->clocks.items[clock];
    const uint64_t first = signal_of(waveform, known)->first_rise;
    return time <= first ? 0 : (time - first - 1) / known->period + 1;
}

static uint32_t stream_of(const struct wly_waveform *waveform, struct wly_map *keys,
                          const char *unit, uint32_t number)
{
    const struct wly_vcd_design *design = &waveform->design;
    const struct wly_vcd_clock *clock = &waveform->clocks.items[number];
    const struct whylate_exact_clock exact = {
        .name = clock->is_regular ? clock->name : WLY_TICK_CLOCK,
        .id = number,
        .period_num = clock->period * design->step_num,
        .period_den = design->step_den,
        .phase_num = signal_of(waveform, clock)->first_rise * design->step_num,
        .phase_den = design->step_den,
    };
    if (!wly_map_get(keys, (uintptr_t)unit, number)) {
        wly_map_put(keys, (uintptr_t)unit, number, keys->count + 1);
    }
    return wly_source_stream(waveform->source, wly_map_get(keys, (uintptr_t)unit, number),
                             &(struct whylate_stream_info){.role = unit, .clock = &exact});
}

static struct whylate_event event_of(const struct wly_vcd_channel *channel,
                                     enum wly_vcd_event which)
{
    const uint32_t phase = FIRST_PHASE + PHASES_PER_DEPTH * channel->depth;
    const enum whylate_place end =
        channel->response != WLY_VCD_NONE ? WHYLATE_PLACE_MIDDLE : WHYLATE_PLACE_END;
    switch (which) {
    case WLY_VCD_VALID:
        return (struct whylate_event){
            .description = "the first edge at which it is offered",
            .place = wly_vcd_answers(channel) ? WHYLATE_PLACE_MIDDLE : WHYLATE_PLACE_FIRST,
            .cause = wly_vcd_answers(channel) ? wly_wait_cause_name(WLY_WAIT_OWN) : NULL,
            .phase = phase};
    case WLY_VCD_TRANSFER:
        return (struct whylate_event){.description = "the edge at which valid and ready are set",
                                      .place = end,
                                      .cause = wly_wait_cause_name(WLY_WAIT_IN_FLIGHT),
                                      .phase = phase + 1};
    case WLY_VCD_WITHDRAWN:
        return (struct whylate_event){.kind = wly_vcd_answers(channel) ? WHYLATE_KIND_NOTE
                                                                       : WHYLATE_KIND_DROP,
                                      .phase = phase};
    default:
        return (struct whylate_event){.kind = WHYLATE_KIND_NOTE,
                                      .phase = phase + (which == WLY_VCD_BEAT_TRANSFER)};
    }
}

static void declare_channel(const struct wly_waveform *waveform,
                            const struct wly_vcd_channel *channel, struct wly_vcd_voice *voice)
{
    static const char *const endings[WLY_VCD_EVENT_COUNT] = {"valid", "transfer", "withdrawn",
                                                             "beat.valid", "beat.transfer"};
    const int count = wly_vcd_answers(channel) ? WLY_VCD_EVENT_COUNT : WLY_VCD_BEAT_VALID;
    for (int which = 0; which < count; which++) {
        struct whylate_field fields[4] = {{.name = WLY_PORT_FIELD, .type = WHYLATE_TYPE_U64}};
        struct whylate_event event = event_of(channel, which);
        event.fields = fields;
        event.field_count = 1;
        const bool is_transfer = which == WLY_VCD_TRANSFER || which == WLY_VCD_BEAT_TRANSFER;
        const char *const names[] = {
            "stall_cycles", channel->pair.id.signal != WLY_VCD_NONE ? "tag" : NULL,
            channel->pair.data.signal != WLY_VCD_NONE ? channel->pair.data_name : NULL};
        for (size_t i = 0; is_transfer && i < WLY_COUNT_OF(names); i++) {
            if (names[i]) {
                fields[event.field_count++] =
                    (struct whylate_field){.name = names[i], .type = WHYLATE_TYPE_U64};
            }
        }
        char *name = wly_format_text("%s.%s", channel->pair.name, endings[which]);
        event.name = name;
        voice->events[which] = wly_source_event(waveform->source, &event);
        free(name);
    }
}

static void declare_shared(struct wly_vcd_records *records, const char *labels)
{
    struct wly_source *source = records->waveform->source;
    for (int has_id = 0; has_id < 2; has_id++) {
        for (enum wly_wait_cause cause = 0; cause < WLY_WAIT_ARBITRATION; cause++) {
            struct whylate_field fields[WLY_WAIT_DETAIL + 1];
            const struct whylate_event event = wly_wait_event(
                cause, cause == WLY_WAIT_QUEUED ? WLY_DETAIL_BEHIND : WLY_DETAIL_NONE, has_id,
                fields);
            records->waits[has_id][cause] = wly_source_event(source, &event);
        }
    }
    struct whylate_field field;
    const struct whylate_event links = wly_links_event(labels, &field);
    wly_source_event(source, &links);
    records->write_data = wly_source_event(
        source, &(struct whylate_event){.name = "wait.write_data",
                                        .kind = WHYLATE_KIND_CAUSE,
                                        .cause = "write_data",
                                        .description = "the write's last beat has been taken"});
    records->reset = wly_source_event(
        source,
        &(struct whylate_event){.name = "reset", .kind = WHYLATE_KIND_DROP, .phase = RESET_PHASE});
}

/* What was inferred, for `info`. */
static void describe(const struct wly_waveform *waveform, const struct wly_vcd_channel *channel)
{
    const struct wly_vcd_channel *request =
        wly_vcd_answers(channel) ? &waveform->channels.items[channel->request] : NULL;
    char *key = wly_format_text("channel.%s", channel->pair.name);
    wly_source_set(waveform->source, key, "from %s to %s on %s%s%s", channel->sender,
                   channel->receiver, waveform->clocks.items[channel->clock].name,
                   request ? ", following " : "", request ? request->pair.name : "");
    free(key);
}

void wly_vcd_declare(struct wly_vcd_records *records, const struct wly_waveform *waveform)
{
    records->waveform = waveform;
    records->voices = wly_allocate(waveform->channels.count, sizeof *records->voices);
    struct wly_bytes labels = {0};
    struct wly_map keys = {0};
    for (size_t i = 0; i < waveform->channels.count; i++) {
        const struct wly_vcd_channel *channel = &waveform->channels.items[i];
        struct wly_vcd_voice *voice = &records->voices[i];
        declare_channel(waveform, channel, voice);
        voice->senders_stream = stream_of(waveform, &keys, channel->sender, channel->clock);
        voice->receivers_stream = stream_of(waveform, &keys, channel->receiver, channel->clock);
        wly_add_link_label(&labels, channel->pair.name, i);
        describe(waveform, channel);
    }
    wly_bytes_add_byte(&labels, '\0');
    declare_shared(records, labels.items);
    wly_source_events_complete(waveform->source);
    free(labels.items);
    wly_map_free(&keys);
}

static void push(const struct wly_vcd_records *records, uint32_t stream, uint32_t event,
                 struct wly_vcd_edge edge, uint64_t message, const uint64_t *values)
{
    wly_source_push(records->waveform->source, &(struct whylate_record){.time_ns = edge.ns,
                                                                        .ticks = edge.ticks,
                                                                        .id = message,
                                                                        .values = values,
                                                                        .stream = stream,
                                                                        .event = event});
}

void wly_vcd_push(const struct wly_vcd_records *records, uint32_t channel, enum wly_vcd_event event,
                  struct wly_vcd_edge edge, uint64_t message, uint64_t stall_cycles)
{
    const struct wly_vcd_voice *voice = &records->voices[channel];
    const bool is_transfer = event == WLY_VCD_TRANSFER || event == WLY_VCD_BEAT_TRANSFER;
    uint64_t values[4] = {channel, stall_cycles};
    if (is_transfer) {
        const struct wly_vcd_changes *changes = &records->waveform->changes;
        const struct wly_vcd_pair *pair = &records->waveform->channels.items[channel].pair;
        values[2] = wly_vcd_sample(changes, pair->id, 0);
        values[2 + (pair->id.signal != WLY_VCD_NONE)] = wly_vcd_sample(changes, pair->data, 0);
    }
    push(records, is_transfer ? voice->receivers_stream : voice->senders_stream,
         voice->events[event], edge, message, values);
}

void wly_vcd_push_wait(const struct wly_vcd_records *records, uint32_t stream,
                       struct wly_vcd_edge edge, const struct wly_vcd_wait *wait)
{
    const uint64_t values[] = {wait->since_ticks, wait->until_ticks, wait->link,
                               wait->on,          wait->is_open,     wait->behind};
    push(records, stream, records->waits[wait->message != 0][wait->cause], edge, wait->message,
         values);
}

void wly_vcd_push_plain(const struct wly_vcd_records *records, uint32_t stream, uint32_t event,
                        struct wly_vcd_edge edge, uint64_t message)
{
    push(records, stream, event, edge, message, &message);
}
