/* Finding the messages that two inputs share, without knowing how their clocks relate. */
#include "base/hash.h"
#include "stream/hosts/hosts.h"

#define MAX_STAMPS (1U << 19) /* beyond this, a sample of the ids is kept */
#define MAX_ROUTES 4096
#define MAX_INPUTS_PER_MESSAGE 16
#define COARSEST_TICK_NS 1000000

struct stamp {
    uint64_t message; /* a hash of its space, id and generation */
    uint64_t time_ns, order;
    const struct whylate_event *event;
    uint32_t input;
};

/* A link makes the stage beside it in its stream a stamp of the other id too. */
struct stream_memory {
    struct stamp last;
    uint64_t parent, child;
    bool awaits_child;
};

struct collection {
    WLY_ARRAY(struct stamp) stamps;
    WLY_ARRAY(struct stream_memory) streams;
    uint64_t sample_mask, order;
};

/* By its text and not its address, so that the sample is the same in every run. */
static uint64_t message_of(const char *space, uint64_t id, uint64_t generation)
{
    return wly_mix_text(wly_mix(wly_mix(1, id), generation), space);
}

static void keep(struct collection *collection, struct stamp stamp, uint64_t message)
{
    if (message & collection->sample_mask) {
        return;
    }
    if (collection->stamps.count < MAX_STAMPS) {
        stamp.message = message;
        *WLY_APPEND(&collection->stamps) = stamp;
    }
    if (collection->stamps.count == MAX_STAMPS) {
        collection->sample_mask = collection->sample_mask << 1 | 1;
        size_t kept = 0;
        for (size_t i = 0; i < MAX_STAMPS; i++) {
            collection->stamps.items[kept] = collection->stamps.items[i];
            kept += !(collection->stamps.items[i].message & collection->sample_mask);
        }
        collection->stamps.count = kept;
    }
}

static void collect(struct collection *collection, const struct whylate_event *event,
                    const struct whylate_record *record, uint32_t input)
{
    struct stream_memory *stream = WLY_AT(&collection->streams, record->stream);
    uint64_t message = message_of(event->space, record->id, record->generation);
    if (event->kind == WHYLATE_KIND_LINK) {
        bool has_generation = whylate_event_find_field(event, "child_generation") == 1;
        stream->parent = message;
        stream->child = message_of(event->child_space, record->values[0],
                                   has_generation ? record->values[1] : 0);
        stream->awaits_child = !stream->last.event || stream->last.message != message;
        if (!stream->awaits_child) {
            keep(collection, stream->last, stream->child);
        }
        return;
    }
    stream->last = (struct stamp){message, record->time_ns, collection->order++, event, input};
    keep(collection, stream->last, message);
    if (stream->awaits_child && stream->child == message) {
        keep(collection, stream->last, stream->parent);
    }
    stream->awaits_child = false;
}

static void note_time(struct wly_input_times *input, const struct whylate_stream_info *stream,
                      uint64_t time_ns)
{
    if (!input->has_records) {
        *input = (struct wly_input_times){true, {time_ns, time_ns}, COARSEST_TICK_NS, stream->host};
    }
    input->span_ns[0] = WLY_MIN(input->span_ns[0], time_ns);
    input->span_ns[1] = WLY_MAX(input->span_ns[1], time_ns);
    while (input->tick_ns > 1 && time_ns % input->tick_ns) {
        input->tick_ns /= 10;
    }
}

static int compare_stamps(const void *left, const void *right)
{
    const struct stamp *a = left;
    const struct stamp *b = right;
    if (a->message != b->message) {
        return WLY_COMPARE(a->message, b->message);
    }
    return a->input != b->input ? WLY_COMPARE(a->input, b->input) : WLY_COMPARE(a->order, b->order);
}

/* One message's stamps in one input. */
struct side {
    const struct stamp *stamps;
    uint32_t count;
};

/* With a retry or a reused id, it is not known which stamps belong together. */
static bool is_plain(struct side side)
{
    for (uint32_t i = 0; i < side.count && side.count <= WLY_MAX_ROUTE_STAGES; i++) {
        for (uint32_t earlier = 0; earlier < i; earlier++) {
            if (side.stamps[earlier].event->name == side.stamps[i].event->name) {
                return false;
            }
        }
    }
    return side.count <= WLY_MAX_ROUTE_STAGES;
}

static void add_to_route(struct wly_routes *routes, struct wly_map *numbers,
                         const struct side sides[2])
{
    uint64_t keys[2];
    for (int side = 0; side < 2; side++) {
        keys[side] = wly_mix(sides[side].count, (uint64_t)sides[side].stamps->input << 32);
        for (uint32_t i = 0; i < sides[side].count; i++) {
            keys[side] = wly_mix(keys[side], (uintptr_t)sides[side].stamps[i].event->name);
        }
    }
    uint64_t number = wly_map_get(numbers, keys[0], keys[1]);
    if (!number && routes->routes.count == MAX_ROUTES) {
        return;
    }
    struct wly_route *route =
        number ? &routes->routes.items[number - 1] : WLY_APPEND(&routes->routes);
    if (!number) {
        wly_map_put(numbers, keys[0], keys[1], routes->routes.count);
    }
    for (int side = 0; side < 2; side++) {
        route->inputs[side] = sides[side].stamps->input;
        route->stage_counts[side] = sides[side].count;
        for (uint32_t i = 0; i < sides[side].count; i++) {
            const struct stamp *stamp = &sides[side].stamps[i];
            route->stages[side][i] =
                (struct wly_route_stage){stamp->event->name, stamp->event->place};
            *WLY_APPEND(&route->times) = stamp->time_ns;
        }
    }
    route->message_count++;
}

static int compare_rows(const void *a, const void *b)
{
    return WLY_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void group(struct collection *collection, struct wly_routes *routes)
{
    struct stamp *stamp = collection->stamps.items;
    const struct stamp *end = stamp + collection->stamps.count;
    qsort(stamp, collection->stamps.count, sizeof *stamp, compare_stamps);
    struct wly_map numbers = {0};
    while (stamp < end) {
        struct side sides[MAX_INPUTS_PER_MESSAGE];
        size_t count = 0;
        for (uint64_t message = stamp->message; stamp < end && stamp->message == message;) {
            struct side side = {stamp, 0};
            for (; stamp < end && stamp->message == message && stamp->input == side.stamps->input;
                 stamp++) {
                side.count++;
            }
            if (count < MAX_INPUTS_PER_MESSAGE && is_plain(side)) {
                for (size_t i = 0; i < count; i++) {
                    add_to_route(routes, &numbers, (struct side[2]){sides[i], side});
                }
                sides[count++] = side;
            }
        }
    }
    wly_map_free(&numbers);
    for (size_t i = 0; i < routes->routes.count; i++) {
        struct wly_route *route = &routes->routes.items[i];
        size_t row_bytes = (route->stage_counts[0] + route->stage_counts[1]) * sizeof(uint64_t);
        qsort(route->times.items, route->message_count, row_bytes, compare_rows);
    }
}

int wly_routes_find(struct whylate_reader *reader, struct wly_routes *routes,
                    struct whylate_error *error)
{
    *routes =
        (struct wly_routes){.inputs = wly_allocate(reader->source_count, sizeof *routes->inputs)};
    struct collection collection = {0};
    struct whylate_batch batch;
    int status;
    while ((status = whylate_reader_next(reader, &batch, error)) > 0) {
        for (const struct whylate_record *record = batch.records;
             record < batch.records + batch.count; record++) {
            const struct whylate_event *event = reader->catalog.events.items[record->event];
            const struct whylate_stream_info *stream =
                &reader->catalog.streams.items[record->stream]->info;
            /* Switch records are on the kernel's clock, which a program that gives its own times
             * need not use; they would stretch the span that the bound must cover. */
            if (!stream->is_kernel) {
                note_time(&routes->inputs[stream->input], stream, record->time_ns);
            }
            if (event->kind == WHYLATE_KIND_STAGE || event->kind == WHYLATE_KIND_LINK) {
                collect(&collection, event, record, stream->input);
            }
        }
    }
    if (status == 0 && collection.stamps.count) {
        group(&collection, routes);
    }
    free(collection.stamps.items);
    free(collection.streams.items);
    return status;
}

const char *wly_route_shared_stage(const struct wly_route *route)
{
    for (uint32_t i = 0; i < route->stage_counts[0]; i++) {
        for (uint32_t j = 0; j < route->stage_counts[1]; j++) {
            if (route->stages[0][i].name == route->stages[1][j].name) {
                return route->stages[0][i].name;
            }
        }
    }
    return NULL;
}

void wly_routes_free(struct wly_routes *routes)
{
    for (size_t i = 0; i < routes->routes.count; i++) {
        free(routes->routes.items[i].times.items);
    }
    free(routes->routes.items);
    free(routes->inputs);
}
