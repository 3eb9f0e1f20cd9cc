#include "analysis/warm_up.h"

#include "stream/held.h"

#define HELD_RECORDS (1U << 18)
#define HELD_NS UINT64_C(1000000000)
#define LEAST_RECORDS_PER_STAGE 8U

struct wly_warm_up {
    const struct wly_vocabulary *vocabulary;
    struct wly_inference *inference;
    size_t stages_known;
    bool is_holding;
    struct wly_held_records held;
};

struct wly_warm_up *wly_warm_up_new(const struct wly_vocabulary *vocabulary, const char *from)
{
    struct wly_warm_up *warm_up = wly_allocate(1, sizeof *warm_up);
    warm_up->vocabulary = vocabulary;
    warm_up->inference = wly_inference_new(vocabulary, from);
    return warm_up;
}

void wly_warm_up_free(struct wly_warm_up *warm_up)
{
    if (warm_up) {
        wly_inference_free(warm_up->inference);
        wly_held_records_free(&warm_up->held);
        free(warm_up);
    }
}

bool wly_warm_up_hold(struct wly_warm_up *warm_up, const struct whylate_batch *batch)
{
    wly_inference_feed(warm_up->inference, batch);
    warm_up->is_holding |= warm_up->stages_known < warm_up->vocabulary->stages.count;
    if (warm_up->is_holding) {
        wly_hold_records(&warm_up->held, warm_up->vocabulary->reader, batch);
    }
    return warm_up->is_holding;
}

bool wly_warm_up_is_holding(const struct wly_warm_up *warm_up)
{
    return warm_up->is_holding;
}

bool wly_warm_up_is_ripe(const struct wly_warm_up *warm_up, uint64_t frontier_ns)
{
    size_t held = warm_up->held.records.count;
    if (held < LEAST_RECORDS_PER_STAGE * warm_up->vocabulary->stages.count ||
        frontier_ns == UINT64_MAX) {
        return held >= HELD_RECORDS;
    }
    return held >= HELD_RECORDS || frontier_ns > warm_up->held.records.items->time_ns + HELD_NS;
}

struct wly_inference *wly_warm_up_inference(const struct wly_warm_up *warm_up)
{
    return warm_up->inference;
}

struct whylate_batch wly_warm_up_release(struct wly_warm_up *warm_up)
{
    warm_up->is_holding = false;
    warm_up->stages_known = warm_up->vocabulary->stages.count;
    return wly_release_records(&warm_up->held);
}
