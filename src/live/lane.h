/* One consumer's way through a pass.
 *
 * A lane has two ends. The reading end picks the subscribed records, and the consuming end makes
 * the calls. Offline one follows the other, and a batch that is wanted whole is not copied. Live, a
 * queue joins them, and the consuming end has a thread and a view of the reader of its own.
 */
#ifndef WLY_LIVE_LANE_H
#define WLY_LIVE_LANE_H

#include <pthread.h>
#include <stdatomic.h>

#include <whylate/consume.h>

#include "live/queue.h"
#include "stream/selection.h"

/* The events that one end of a lane takes. */
struct wly_sieve {
    WLY_ARRAY(bool) takes; /* by event; its count is the number of events met */
    bool refuses_some;
    WLY_ARRAY(struct whylate_record) kept;
};

struct wly_lane {
    struct whylate_pass *pass;
    const struct whylate_pass_options *options;
    struct whylate_consumer consumer;
    char *name;
    void *library;
    WLY_ARRAY(struct wly_selection *) selections; /* a record must satisfy all */
    WLY_ARRAY(char *) event_patterns;             /* theirs, for the consuming end */

    /* The reading end's. */
    const struct whylate_reader *source;
    struct wly_sieve subscribed;
    bool looks_at_records, takes_switches;
    atomic_bool filter_failed;
    struct whylate_error filter_error;

    /* The consuming end's. */
    struct whylate_reader *reader;
    struct wly_sieve accepted;
    bool failed, finished;
    struct whylate_error error;
    atomic_bool is_done; /* it wants no more records */

    struct wly_queue *queue; /* live only */
    pthread_t thread;
};

int wly_lane_narrow(struct wly_lane *lane, const char *events, const char *streams,
                    const char *where, struct whylate_error *error);
void wly_lane_free(struct wly_lane *lane);

/* The reading end. */
bool wly_lane_is_open(struct wly_lane *lane);
void wly_lane_feed(struct wly_lane *lane, struct whylate_batch batch);

/* The consuming end. A negative `status` fails the lane, whose `error` says why. */
bool wly_lane_succeeded(struct wly_lane *lane, int status);
void wly_lane_begin(struct wly_lane *lane);
void wly_lane_deliver(struct wly_lane *lane, struct whylate_batch batch);
void wly_lane_finish(struct wly_lane *lane);

/* For a finished lane, once both ends have stopped. */
void wly_lane_warn(struct wly_lane *lane, bool has_read_all, struct wly_texts *warnings);

#endif
