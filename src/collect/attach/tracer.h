/* Records calls: takes the kernel's news in order, follows processes and threads through it, and
 * keeps watch over what is lost and what the probes cost. */
#ifndef WLY_COLLECT_ATTACH_TRACER_H
#define WLY_COLLECT_ATTACH_TRACER_H

#include "collect/attach/attachment.h"
#include "collect/attach/placer.h"

struct wly_tracer;

/* Finds the sites, and sets no probe yet. */
struct wly_tracer *wly_tracer_new(const struct wly_attachment_options *options,
                                  struct whylate_error *error);
void wly_tracer_free(struct wly_tracer *tracer);

int wly_tracer_begin(struct wly_tracer *tracer, uint32_t pid, bool from_exec,
                     struct whylate_error *error);

/* Returns how many processes it is recording. */
size_t wly_tracer_serve(struct wly_tracer *tracer, struct wly_feeding *feeding);
void wly_tracer_finish(struct wly_tracer *tracer, struct wly_feeding *feeding);

/* For other threads: whether it has removed its probes for what they cost. */
bool wly_tracer_has_given_up(const struct wly_tracer *tracer);

#endif
