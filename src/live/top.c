#include "live/top.h"

#include "base/names.h"
#include "format/clock.h"
#include "format/exact_clock.h"

struct top {
    struct wly_top_options options;
    const struct whylate_reader *reader;
    struct whylate_explainer *explainer;
    struct wly_top_frame frame;
    WLY_ARRAY(struct wly_top_role) roles;
    struct wly_map role_by_names;
    WLY_ARRAY(size_t) role_of_stream; /* plus 1 */
    WLY_ARRAY(struct wly_top_hop) hops;
    WLY_ARRAY(size_t) hop_of_number; /* its place in `hops`, or 0 */
    bool has_begun, is_over;
    uint64_t first_ns, shown_ns, now_ns; /* on the input's clock */
    uint64_t due_ns;                     /* on ours */
};

static void add_hop(struct top *top, const char *from, const char *to)
{
    *WLY_APPEND(&top->hops) =
        (struct wly_top_hop){from, to, whylate_histogram_new(), whylate_histogram_new()};
}

static void add_time(struct wly_top_hop *hop, uint64_t ns)
{
    whylate_histogram_add(hop->all, ns);
    whylate_histogram_add(hop->recent, ns);
}

static void count_journey(const struct whylate_journey *journey, void *context)
{
    struct top *top = context;
    top->frame.dropped += journey->status == WHYLATE_DROPPED;
    top->frame.incomplete += journey->status == WHYLATE_INCOMPLETE;
    top->frame.flagged += (journey->flags & ~(uint32_t)WHYLATE_JOURNEY_PARTIAL) != 0;
    if (journey->status != WHYLATE_COMPLETE) {
        return;
    }
    top->frame.complete++;
    add_time(&top->hops.items[0], journey->total_ns);
    for (size_t i = 0; i < journey->hop_count; i++) {
        const struct whylate_hop *hop = &journey->hops[i];
        size_t *place = WLY_AT(&top->hop_of_number, hop->number);
        if (!*place) {
            *place = top->hops.count;
            add_hop(top, hop->from, hop->to);
        }
        add_time(&top->hops.items[*place], hop->ns);
    }
}

static int begin(void *state, struct whylate_reader *reader, struct whylate_error *error)
{
    struct top *top = state;
    top->reader = reader;
    top->options.explain.without_causes = true;
    top->options.explain.only_on_journey = true;
    top->options.explain.on_journey = count_journey;
    top->options.explain.context = top;
    top->explainer = whylate_explainer_new(reader, &top->options.explain, error);
    top->due_ns = wly_now_ns() + top->options.interval_ns;
    return top->explainer ? 0 : -1;
}

static struct wly_top_role *role_of(struct top *top, uint32_t stream)
{
    size_t *place = WLY_AT(&top->role_of_stream, stream);
    if (!*place) {
        /* A reader keeps each text once, so names can be told by their addresses. */
        const struct whylate_stream_info *info = whylate_reader_stream(top->reader, stream);
        if (info->is_kernel) {
            return NULL;
        }
        *place = wly_map_get(&top->role_by_names, (uintptr_t)info->process, (uintptr_t)info->role);
        if (!*place) {
            *WLY_APPEND(&top->roles) =
                (struct wly_top_role){.process = info->process, .role = info->role};
            *place = top->roles.count;
            wly_map_put(&top->role_by_names, (uintptr_t)info->process, (uintptr_t)info->role,
                        *place);
        }
    }
    return &top->roles.items[*place - 1];
}

static void show(struct top *top, bool is_last)
{
    struct wly_top_frame *frame = &top->frame;
    frame->elapsed_ns = top->now_ns - top->first_ns;
    frame->recent_ns = top->now_ns - top->shown_ns;
    frame->evicted = whylate_explainer_summary(top->explainer)->evicted;
    frame->roles = top->roles.items;
    frame->role_count = top->roles.count;
    frame->hops = top->hops.items;
    frame->hop_count = top->hops.count;
    frame->is_last = is_last;
    top->is_over = !top->options.show(frame, top->options.context);

    top->shown_ns = top->now_ns;
    for (size_t i = 0; i < top->roles.count; i++) {
        top->roles.items[i].recent_records = top->roles.items[i].recent_lost = 0;
    }
    for (size_t i = 0; i < top->hops.count; i++) {
        whylate_histogram_free(top->hops.items[i].recent);
        top->hops.items[i].recent = whylate_histogram_new();
    }
}

static void count_record(struct top *top, const struct whylate_record *record)
{
    struct wly_top_role *role = role_of(top, record->stream);
    if (role && record->event == WHYLATE_EVENT_LOSS) {
        role->lost += record->values[WHYLATE_LOSS_COUNT];
        role->recent_lost += record->values[WHYLATE_LOSS_COUNT];
    } else if (role && !(record->flags & WHYLATE_RECORD_DERIVED)) {
        if (!top->has_begun) {
            top->first_ns = top->shown_ns = record->time_ns;
            top->has_begun = true;
        }
        top->now_ns = WLY_MAX(top->now_ns, record->time_ns);
        role->records++;
        role->recent_records++;
    }
}

static int take_batch(void *state, const struct whylate_batch *batch, struct whylate_error *error)
{
    struct top *top = state;
    for (size_t i = 0; i < batch->count; i++) {
        count_record(top, &batch->records[i]);
    }
    if (whylate_explainer_feed(top->explainer, batch, error) < 0) {
        return -1;
    }
    uint64_t now_ns = wly_now_ns();
    if (now_ns >= top->due_ns) {
        if (top->has_begun && batch->frontier_ns != UINT64_MAX) {
            top->now_ns = WLY_MAX(top->now_ns, batch->frontier_ns);
        }
        top->due_ns = now_ns + top->options.interval_ns;
        show(top, false);
    }
    return top->is_over ? WHYLATE_CONSUMER_SKIP : 0;
}

static int finish(void *state, struct whylate_error *error)
{
    struct top *top = state;
    if (top->is_over) {
        return 0;
    }
    if (whylate_explainer_finish(top->explainer, error) < 0) {
        return -1;
    }
    show(top, true);
    return 0;
}

static void free_top(void *state)
{
    struct top *top = state;
    if (top->explainer) {
        whylate_explainer_free(top->explainer);
    }
    for (size_t i = 0; i < top->hops.count; i++) {
        whylate_histogram_free(top->hops.items[i].all);
        whylate_histogram_free(top->hops.items[i].recent);
    }
    free(top->hops.items);
    free(top->hop_of_number.items);
    free(top->roles.items);
    free(top->role_of_stream.items);
    wly_map_free(&top->role_by_names);
    free(top);
}

struct whylate_consumer wly_top_consumer(const struct wly_top_options *options)
{
    struct top *top = wly_allocate(1, sizeof *top);
    top->options = *options;
    add_hop(top, NULL, NULL);
    return (struct whylate_consumer){.name = "top",
                                     .state = top,
                                     .begin = begin,
                                     .batch = take_batch,
                                     .finish = finish,
                                     .free = free_top,
                                     .all_records = true};
}
