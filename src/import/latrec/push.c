/* Declares events and streams as they are first needed, and pushes records. */
#include "import/latrec/push.h"

/* The first key of the map of events. A stamp's is its stage. */
enum {
    KEY_LINK = WLY_LATREC_STAGE_COUNT,
    KEY_SUB_HOP,
    KEY_FOREIGN_ACK,
    KEY_OTHER /* plus the input's number */
};

static const char *const sub_hop_names[] = {NULL, "jbpf_dispatch", "convert_and_write",
                                            "ring_transit", "queue_wait"};

static const struct whylate_field stamp_fields[] = {
    {.name = "seq", .type = WHYLATE_TYPE_U64, .description = "as stamped"},
    {.name = "cpu", .type = WHYLATE_TYPE_U64},
    {.name = "aux", .type = WHYLATE_TYPE_U64},
    {.name = "aux2", .type = WHYLATE_TYPE_U64},
};

static const struct whylate_field link_fields[] = {
    {.name = "child", .type = WHYLATE_TYPE_U64},
    {.name = "child_generation", .type = WHYLATE_TYPE_U64},
};

static const char *space_name(uint8_t space)
{
    static const char *const names[] = {NULL, NULL, "pdu", "work", "control"};
    return space < WLY_SPACE_LEG ? names[space] : wly_latrec_legs[space - WLY_SPACE_LEG].name;
}

static struct whylate_stream_info describe_ring(const struct wly_latrec_ring *ring)
{
    const struct wly_latrec_file *file = &ring->file;
    if (ring->stream) {
        return *ring->stream;
    }
    return (struct whylate_stream_info){
        .role = ring->role,
        .process = ring->process_name,
        .clock_name = "CLOCK_MONOTONIC",
        .tid = ring->tid,
        .is_thread = true,
        .ring_bytes = file->header.entries * sizeof *file->slots,
    };
}

static void declare_new_streams(struct wly_latrec_pusher *pusher)
{
    while (pusher->streams.count < pusher->input->rings.count) {
        size_t number = pusher->streams.count;
        const struct wly_latrec_ring *ring = pusher->input->rings.items[number];
        struct whylate_stream_info info = describe_ring(ring);
        info.records = info.lost = 0;
        uint32_t stream = wly_source_stream(pusher->source, number, &info);
        *WLY_APPEND(&pusher->streams) = stream;
        for (unsigned i = 0; i < ring->file.gap_count; i++) {
            const struct wly_latrec_gap *gap = &ring->file.gaps[i];
            wly_source_lose(pusher->source, stream, gap->count, gap->since_ns, gap->until_ns);
        }
    }
}

void wly_latrec_declare_streams(struct wly_latrec_pusher *pusher)
{
    declare_new_streams(pusher);
    for (size_t i = 0; i < pusher->streams.count; i++) {
        const struct wly_latrec_ring *ring = pusher->input->rings.items[i];
        struct whylate_stream_info *info =
            wly_source_stream_info(pusher->source, pusher->streams.items[i]);
        info->loss_unknown |= ring->stream ? ring->stream->loss_unknown : ring->file.loss_unknown;
        if (ring->stream) {
            info->sufficient_ring_bytes = ring->stream->sufficient_ring_bytes;
        }
    }
}

static uint32_t stream_of(struct wly_latrec_pusher *pusher, uint32_t ring)
{
    if (ring >= pusher->streams.count) {
        declare_new_streams(pusher);
    }
    return pusher->streams.items[ring];
}

/* The map holds each event's number plus one, as this returns it. */
static uint64_t declare(struct wly_latrec_pusher *pusher, uint64_t key, uint64_t subkey,
                        const struct whylate_event *event)
{
    uint64_t known = wly_source_event(pusher->source, event) + UINT64_C(1);
    wly_map_put(&pusher->events, key, subkey, known);
    return known;
}

static uint64_t declare_stamp(struct wly_latrec_pusher *pusher,
                              const struct wly_latrec_record *record, uint8_t space,
                              enum wly_latrec_sub_hop ends, uint64_t subkey)
{
    struct wly_words stage = wly_latrec_stage_name(record->stage);
    struct whylate_event event = {.name = stage.text,
                                  .space = space_name(space),
                                  .fields = stamp_fields,
                                  .field_count = WLY_COUNT_OF(stamp_fields),
                                  .cause = sub_hop_names[ends]};
    if (wly_latrec_gives_up(record)) {
        const char *reason = wly_latrec_reason_name(record->stage, record->aux2);
        bool is_routine = record->stage == LATREC_DROP && (record->aux2 == LATREC_DROP_FILTERED ||
                                                           record->aux2 == LATREC_DROP_SHUTDOWN);
        event.name = reason ? reason : stage.text;
        event.kind = is_routine ? WHYLATE_KIND_DISCARD : WHYLATE_KIND_DROP;
    }
    /* A handler goes back to waiting after it has sent, perhaps long after the delivery. */
    if (space == WLY_SPACE_NOTE || record->stage == LATREC_WAIT_ENTER) {
        event.kind = WHYLATE_KIND_NOTE;
    } else if (record->stage == LATREC_RECORD_BEGIN) {
        event.place = WHYLATE_PLACE_FIRST;
    }
    return declare(pusher, record->stage, subkey, &event);
}

void wly_latrec_push_stamp(struct wly_latrec_pusher *pusher, const struct wly_latrec_record *record,
                           const struct wly_latrec_branch *branch, enum wly_latrec_sub_hop ends)
{
    /* Reasons past the catalog share one event. */
    uint64_t reason = wly_latrec_gives_up(record) ? WLY_MIN(record->aux2, UINT8_MAX) : 0;
    uint64_t subkey = reason << 16 | (unsigned)ends << 8 | branch->space;
    uint64_t known = wly_map_get(&pusher->events, record->stage, subkey);
    if (!known) {
        known = declare_stamp(pusher, record, branch->space, ends, subkey);
    }
    const uint64_t values[] = {record->seq, record->cpu, record->aux, record->aux2};
    wly_source_push(pusher->source,
                    &(struct whylate_record){.time_ns = record->time_ns,
                                             .id = branch->id,
                                             .values = values,
                                             .stream = stream_of(pusher, record->ring),
                                             .event = known - 1,
                                             .generation = branch->generation,
                                             .flags = record->flags &
                                                      ~(WLY_LATREC_TORN | WLY_LATREC_AFTER_GAP)});
}

static void push_derived(struct wly_latrec_pusher *pusher, const struct wly_latrec_branch *branch,
                         uint64_t known, const uint64_t *values, uint32_t flags)
{
    wly_source_push(pusher->source, &(struct whylate_record){
                                        .time_ns = WLY_MAX(branch->time_ns, pusher->promised_ns),
                                        .id = branch->id,
                                        .values = values,
                                        .stream = stream_of(pusher, branch->ring),
                                        .event = known - 1,
                                        .generation = branch->generation,
                                        .flags = flags | WHYLATE_RECORD_DERIVED});
}

void wly_latrec_push_sub_hop(struct wly_latrec_pusher *pusher,
                             const struct wly_latrec_branch *branch,
                             enum wly_latrec_sub_hop sub_hop, uint64_t end_ns)
{
    uint64_t known = wly_map_get(&pusher->events, KEY_SUB_HOP, sub_hop);
    if (!known) {
        struct whylate_event event = {.name = sub_hop_names[sub_hop],
                                      .kind = WHYLATE_KIND_CAUSE,
                                      .cause = sub_hop_names[sub_hop]};
        known = declare(pusher, KEY_SUB_HOP, sub_hop, &event);
    }
    struct wly_latrec_branch at_end = *branch;
    at_end.time_ns = end_ns;
    push_derived(pusher, &at_end, known, NULL, 0);
}

void wly_latrec_push_link(struct wly_latrec_pusher *pusher, const struct wly_latrec_branch *parent,
                          const struct wly_latrec_branch *child, uint32_t flags)
{
    if (parent->space == WLY_SPACE_NOTE || child->space == WLY_SPACE_NOTE) {
        return;
    }
    uint64_t subkey = (unsigned)parent->space << 8 | child->space;
    uint64_t known = wly_map_get(&pusher->events, KEY_LINK, subkey);
    if (!known) {
        struct whylate_event event = {.name = "link",
                                      .kind = WHYLATE_KIND_LINK,
                                      .space = space_name(parent->space),
                                      .child_space = space_name(child->space),
                                      .fields = link_fields,
                                      .field_count = WLY_COUNT_OF(link_fields)};
        known = declare(pusher, KEY_LINK, subkey, &event);
    }
    push_derived(pusher, parent, known, (const uint64_t[]){child->id, child->generation}, flags);
}

void wly_latrec_push_foreign_ack(struct wly_latrec_pusher *pusher,
                                 const struct wly_latrec_branch *branch)
{
    uint64_t known = wly_map_get(&pusher->events, KEY_FOREIGN_ACK, 0);
    if (!known) {
        struct whylate_event event = {.name = "foreign_ack",
                                      .kind = WHYLATE_KIND_DISCARD,
                                      .space = space_name(WLY_SPACE_PDU)};
        known = declare(pusher, KEY_FOREIGN_ACK, 0, &event);
    }
    push_derived(pusher, branch, known, NULL, 0);
}

void wly_latrec_push_other(struct wly_latrec_pusher *pusher, uint32_t ring,
                           const struct whylate_record *record)
{
    const struct wly_latrec_ring *from = pusher->input->rings.items[ring];
    uint32_t stream = stream_of(pusher, ring);
    if (record->event == WHYLATE_EVENT_LOSS) {
        wly_source_lose(pusher->source, stream, record->values[WHYLATE_LOSS_COUNT], record->time_ns,
                        record->values[WHYLATE_LOSS_UNTIL_NS]);
        return;
    }
    const struct whylate_event *event = whylate_reader_event(from->capture, record->event);
    uint64_t known = wly_map_get(&pusher->events, KEY_OTHER + from->input, record->event);
    if (!known) {
        known = declare(pusher, KEY_OTHER + from->input, record->event, event);
    }
    uint64_t values[WHYLATE_MAX_FIELDS];
    for (uint32_t i = 0; i < event->field_count && i < WHYLATE_MAX_FIELDS; i++) {
        bool is_text = event->fields[i].type == WHYLATE_TYPE_TEXT;
        values[i] = is_text ? (uintptr_t)whylate_record_text(record, i) : record->values[i];
    }
    struct whylate_record copy = *record;
    copy.values = values;
    copy.stream = stream;
    copy.event = known - 1;
    wly_source_push(pusher->source, &copy);
}

void wly_latrec_promise(struct wly_latrec_pusher *pusher, uint64_t time_ns)
{
    pusher->promised_ns = WLY_MAX(pusher->promised_ns, time_ns);
    wly_source_promise(pusher->source, pusher->promised_ns);
}

void wly_latrec_pusher_free(struct wly_latrec_pusher *pusher)
{
    free(pusher->streams.items);
    wly_map_free(&pusher->events);
}
