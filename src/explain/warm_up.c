#include "explain/warm_up.h"

#define HELD_RECORDS (1U << 18)
#define HELD_NS UINT64_C(1000000000)
#define LEAST_RECORDS_PER_STAGE 8U

struct wly_warm_up {
    const struct wly_vocabulary *vocabulary;
    struct wly_inference *inference;
    size_t stages_known;
    bool is_holding;
    WLY_ARRAY(struct whylate_record) records; /* `values` are offsets until they are released */
    WLY_ARRAY(uint64_t) words;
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
        free(warm_up->records.items);
        free(warm_up->words.items);
        free(warm_up);
    }
}

bool wly_warm_up_hold(struct wly_warm_up *warm_up, const struct whylate_batch *batch)
{
    wly_inference_feed(warm_up->inference, batch);
    if (!warm_up->is_holding && warm_up->stages_known < warm_up->vocabulary->stages.count) {
        warm_up->is_holding = true;
        warm_up->records.count = warm_up->words.count = 0;
    }
    for (size_t i = 0; warm_up->is_holding && i < batch->count; i++) {
        struct whylate_record *record = WLY_APPEND(&warm_up->records);
        *record = batch->records[i];
        size_t words = whylate_record_words(warm_up->vocabulary->terms.items[record->event].event, record);
        WLY_RESERVE(&warm_up->words, warm_up->words.count + words + 1);
        for (size_t word = 0; word < words; word++) {
            warm_up->words.items[warm_up->words.count + word] = record->values[word];
        }
        record->values = (const uint64_t *)(uintptr_t)warm_up->words.count;
        warm_up->words.count += words;
    }
    return warm_up->is_holding;
}

bool wly_warm_up_is_holding(const struct wly_warm_up *warm_up)
{
    return warm_up->is_holding;
}

bool wly_warm_up_is_ripe(const struct wly_warm_up *warm_up, uint64_t frontier_ns)
{
    size_t held = warm_up->records.count;
    if (held < LEAST_RECORDS_PER_STAGE * warm_up->vocabulary->stages.count || frontier_ns == UINT64_MAX) {
        return held >= HELD_RECORDS;
    }
    return held >= HELD_RECORDS || frontier_ns > warm_up->records.items->time_ns + HELD_NS;
}

struct wly_inference *wly_warm_up_inference(const struct wly_warm_up *warm_up)
{
    return warm_up->inference;
}

struct whylate_batch wly_warm_up_release(struct wly_warm_up *warm_up)
{
    for (size_t i = 0; i < warm_up->records.count; i++) {
        struct whylate_record *record = &warm_up->records.items[i];
        record->values = warm_up->words.items + (uintptr_t)record->values;
    }
    warm_up->is_holding = false;
    warm_up->stages_known = warm_up->vocabulary->stages.count;
    return (struct whylate_batch){warm_up->records.items, warm_up->records.count, 0};
}
