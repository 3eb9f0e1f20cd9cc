/* Sets of probes, as events in tracefs.
 *
 * perf_event_open(2) can also define a uprobe by itself, but a thread that inherits one reads the
 * file's name again from its own memory, and so fork() and pthread_create() fail. An event in
 * tracefs is inherited safely. Its definition does nothing until it is opened for a task, and
 * then changes only that task's memory. But it outlives whoever made it, and keeps its files
 * open; so a small process waits to remove it, should this one be killed.
 */
#ifndef WLY_COLLECT_ATTACH_DEFINITIONS_H
#define WLY_COLLECT_ATTACH_DEFINITIONS_H

#include "collect/attach/sites.h"

/* The words that follow the head of each trace record, in this order. */
struct wly_fetched_words {
    uint64_t instruction, site, stack, top_of_stack, id, flags;
};

struct wly_definitions;

/* Call it before there are other threads. NULL, with errno set, if the kernel refuses. */
struct wly_definitions *wly_definitions_open(void);

/* Removes them all. None may be open any more. */
void wly_definitions_close(struct wly_definitions *definitions);

/* Adds a site of the open `file` to a set. Its hits will give `number`. Returns 0 or -errno. */
int wly_define_site(struct wly_definitions *definitions, uint32_t set, int file,
                    const struct wly_site *site, uint32_t number);

/* The set's number as a tracepoint, or 0. */
uint64_t wly_tracepoint_of_set(const struct wly_definitions *definitions, uint32_t set);

/* NULL if this process can set probes, else why not and how to allow it. The caller frees it. */
char *wly_probing_refusal(void);

#endif
