/* Keeps only the incidents of a run.
 *
 * The collector writes DIRECTORY/recent as usual. The keeper follows it, copies the history around
 * each trigger to DIRECTORY/incident-N, and frees the disk under what has grown too old for that.
 */
#ifndef WLY_LIVE_INCIDENTS_KEEPER_H
#define WLY_LIVE_INCIDENTS_KEEPER_H

#include <whylate/error.h>

#include "live/incidents/policy.h"

#define WLY_RECENT_DIRECTORY "recent"

/* Making this file in the recent capture is a trigger. Its content is the reason. */
#define WLY_TRIGGER_FILE "trigger"

struct wly_keeper_options {
    struct wly_trigger_rules rules;
    uint64_t deadline_ns, period_ns; /* 0: none */
    const char *from, *to;
    uint64_t max_bytes; /* of all incidents; the oldest make way */
    /* Both are called on the keeper's thread, or by wly_keeper_stop() once that has ended. */
    void (*on_saved)(const char *path, const char *reason);
    void (*on_trouble)(const char *message);
};

struct wly_keeper_report {
    uint64_t saved, removed, records, lost;
    struct wly_trigger_counts ignored;
    char *latest_path; /* NULL if none was saved; the caller frees it */
    char *latest_id;   /* of the message that it was saved for, or NULL; likewise */
    uint64_t given_up; /* messages that were still open when they had to be forgotten */
};

struct wly_keeper;

/* After the collector has started on DIRECTORY/recent. */
struct wly_keeper *wly_keeper_start(const char *directory, const struct wly_keeper_options *options,
                                    struct whylate_error *error);

/* A trigger, for a signal handler. */
void wly_keeper_signal(void);

/* After the collector has stopped. Saves what is pending, and removes the recent capture.
 * `status` is the program's, as a shell gives it. */
struct wly_keeper_report wly_keeper_stop(struct wly_keeper *keeper, int status);

#endif
