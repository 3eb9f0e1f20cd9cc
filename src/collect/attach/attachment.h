/* Recording from outside: the calls of a program that has no probes, and a process that is running
 * already. docs/attaching.md says what users get. */
#ifndef WLY_COLLECT_ATTACH_ATTACHMENT_H
#define WLY_COLLECT_ATTACH_ATTACHMENT_H

#include "collect/attach/wanted.h"
#include "collect/feed.h"

/* What these point to must outlast the attachment. */
struct wly_attachment_options {
    uint32_t pid;         /* or 0, for */
    char *const *command; /* ended by NULL */
    const struct wly_wanteds *wanteds;
    const char *const *libraries;
    size_t library_count;
    size_t buffer_bytes; /* 0 for the default */
    uint64_t most_hits_per_second;
    const char *capture; /* that is to be written */
    /* From the collector's thread, for each warning that the capture gets. */
    void (*on_note)(const char *text, bool is_urgent);
};

struct wly_attachment;

/* Checks and prepares all that it can, and touches no process. Call it before there are threads.
 * If the capture is the process's own, `collecting` is changed so as to add to it. */
struct wly_attachment *wly_attachment_new(const struct wly_attachment_options *options,
                                          struct whylate_collect_options *collecting,
                                          struct whylate_error *error);

/* After the collector has stopped. */
void wly_attachment_free(struct wly_attachment *attachment);

struct wly_feed *wly_attachment_feed(struct wly_attachment *attachment);

/* Once the collector runs. `pid` is the options', or that of a child about to run the command. */
int wly_attachment_begin(struct wly_attachment *attachment, uint32_t pid,
                         struct whylate_error *error);

/* Whether there may be more to record of a running process. */
bool wly_attachment_goes_on(const struct wly_attachment *attachment);

#endif
