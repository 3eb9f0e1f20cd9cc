/* A live reader cannot be rewound, so its records are held back while the shape is inferred from
 * them: at the start, and again whenever a new stage appears. */
#ifndef WLY_ANALYSIS_WARM_UP_H
#define WLY_ANALYSIS_WARM_UP_H

#include "analysis/shape.h"

struct wly_warm_up;

struct wly_warm_up *wly_warm_up_new(const struct wly_vocabulary *vocabulary, const char *from);
void wly_warm_up_free(struct wly_warm_up *warm_up);

/* Returns whether it has held the batch back. */
bool wly_warm_up_hold(struct wly_warm_up *warm_up, const struct whylate_batch *batch);
bool wly_warm_up_is_holding(const struct wly_warm_up *warm_up);
bool wly_warm_up_is_ripe(const struct wly_warm_up *warm_up, uint64_t frontier_ns);

struct wly_inference *wly_warm_up_inference(const struct wly_warm_up *warm_up);

/* The held records, valid until it holds more. */
struct whylate_batch wly_warm_up_release(struct wly_warm_up *warm_up);

#endif
