/* The requests of a channel that await their responses: in order for each id. */
#ifndef WLY_IMPORT_VCD_REQUESTS_H
#define WLY_IMPORT_VCD_REQUESTS_H

#include <stdbool.h>

#include "base/map.h"
#include "base/memory.h"

#define WLY_VCD_MAX_OUTSTANDING (1U << 22)

struct wly_request {
    uint64_t message;
    uint64_t since; /* the time of its last record, or of its response's last beat */
    uint64_t beat_edge;
    uint64_t stalls_before; /* the cycles for which the response channel had stalled by then */
    bool is_being_answered;
    uint32_t next; /* plus 1 */
};

/* All zero is empty. */
struct wly_requests {
    WLY_ARRAY(struct wly_request) pool;
    struct wly_map ends; /* by id: the first << 32 | the last, each plus 1 */
    uint32_t first_free;
    size_t count;
};

void wly_requests_add(struct wly_requests *requests, uint64_t id, struct wly_request request);

/* NULL if there is none. The pointer lasts until the next addition. */
struct wly_request *wly_requests_first(const struct wly_requests *requests, uint64_t id);
void wly_requests_remove_first(struct wly_requests *requests, uint64_t id);

/* Leaves it empty. Unless `visit` is NULL, it sees each message. */
void wly_requests_clear(struct wly_requests *requests,
                        void (*visit)(uint64_t message, void *context), void *context);

#endif
