/* A collector inside your own process: a thread that drains every ring of a capture into its files,
 * as `whylate record` does. Build with `pkg-config whylate-read`.
 *
 * Start it before opening recorders on the directory, and stop it after closing them.
 */
#ifndef WHYLATE_COLLECT_H
#define WHYLATE_COLLECT_H

#include <stdbool.h>

#include <whylate/error.h>

#ifdef __cplusplus
extern "C" {
#endif

struct whylate_collect_options {
    /* A directory that is not empty is refused, unless it is a capture and one of these is set. */
    bool replace;
    bool append;
    bool without_switches; /* else it records those of this thread and all that it starts */
};

struct whylate_collector;

/* `options` may be NULL. */
struct whylate_collector *whylate_collector_start(const char *capture_directory,
                                                  const struct whylate_collect_options *options,
                                                  struct whylate_error *error);

/* From now on, spends almost no time on compression. For records that are packed already. */
void whylate_collector_hurry(struct whylate_collector *collector);

/* Drains what is left and frees the collector. A collector that fails, on a full disk say, frees
 * waiting producers at once and reports the failure here. */
int whylate_collector_stop(struct whylate_collector *collector, struct whylate_error *error);

#ifdef __cplusplus
}
#endif
#endif
