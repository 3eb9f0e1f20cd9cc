#include "import/vcd/requests.h"

void wly_requests_add(struct wly_requests *requests, uint64_t id, struct wly_request request)
{
    if (!requests->first_free) {
        *WLY_APPEND(&requests->pool) = (struct wly_request){0};
        requests->first_free = (uint32_t)requests->pool.count;
    }
    const uint64_t added = requests->first_free;
    requests->first_free = requests->pool.items[added - 1].next;
    requests->pool.items[added - 1] = request;
    const uint64_t ends = wly_map_get(&requests->ends, id, 0);
    if (ends) {
        requests->pool.items[(uint32_t)ends - 1].next = (uint32_t)added;
    }
    wly_map_put(&requests->ends, id, 0, (ends ? ends >> 32 : added) << 32 | added);
    requests->count++;
}

struct wly_request *wly_requests_first(const struct wly_requests *requests, uint64_t id)
{
    const uint64_t ends = wly_map_get(&requests->ends, id, 0);
    return ends ? &requests->pool.items[(ends >> 32) - 1] : NULL;
}

void wly_requests_remove_first(struct wly_requests *requests, uint64_t id)
{
    const uint64_t ends = wly_map_get(&requests->ends, id, 0);
    struct wly_request *first = &requests->pool.items[(ends >> 32) - 1];
    if (first->next) {
        wly_map_put(&requests->ends, id, 0, (uint64_t)first->next << 32 | (uint32_t)ends);
    } else {
        wly_map_remove(&requests->ends, id, 0);
    }
    *first = (struct wly_request){.next = requests->first_free};
    requests->first_free = (uint32_t)(ends >> 32);
    requests->count--;
}

void wly_requests_clear(struct wly_requests *requests,
                        void (*visit)(uint64_t message, void *context), void *context)
{
    for (size_t i = 0; visit && i < requests->pool.count; i++) {
        if (requests->pool.items[i].message) {
            visit(requests->pool.items[i].message, context);
        }
    }
    free(requests->pool.items);
    wly_map_free(&requests->ends);
    *requests = (struct wly_requests){0};
}
