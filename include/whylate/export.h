/* The formats of `whylate export` as consumers, to write them in a pass of your own, such as while
 * a simulation runs. Build with `pkg-config whylate-read`; docs/export.md is the manual.
 *
 *     struct whylate_consumer trace;
 *     whylate_export_consumer(&trace, "perfetto", "run.pftrace", NULL, &error);
 *     whylate_pass_add(pass, &trace, &error);
 */
#ifndef WHYLATE_EXPORT_H
#define WHYLATE_EXPORT_H

#include <whylate/consume.h>

#ifdef __cplusplus
extern "C" {
#endif

struct whylate_export_options {
    /* The command's flags without their dashes, such as {"table", "hops"} or {"wall", ""}. Those
     * that the format does not take are ignored. */
    const struct whylate_property *settings;
    size_t setting_count;
    void *reserved[4]; /* leave these zero */
};

/* Fills in `consumer`. With a NULL `format`, the ending of `path` decides. `options` may be NULL,
 * and is copied. Nothing is opened until the pass begins. */
int whylate_export_consumer(struct whylate_consumer *consumer, const char *format, const char *path,
                            const struct whylate_export_options *options,
                            struct whylate_error *error);

#ifdef __cplusplus
}
#endif
#endif
