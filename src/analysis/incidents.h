/* Grouping every late journey by the episode that made it late. */
#ifndef WLY_ANALYSIS_INCIDENTS_H
#define WLY_ANALYSIS_INCIDENTS_H

#include "analysis/keep.h"
#include "analysis/tally.h"
#include "cause/blame.h"
#include "cause/link_history.h"
#include "stream/cursor.h"

/* What an episode knows beyond its worst journey. */
struct wly_episode_rest {
    struct wly_delays delays; /* of the other journeys: a sample, if they are many */
    struct wly_blames blames; /* once it has had a second look */
};

/* What a transaction waited for. A unit of hardware waits for many things at once, so only episodes
 * of one lane are joined before their roots are known. All zero for a thread. */
struct wly_lane {
    uint64_t link, on;
    uint32_t cause; /* an enum wly_wait_cause, plus 1 */
    uint32_t size;  /* of the wait of a link's head: the base-4 digits of its cycles */
};

/* A stretch of one stream's time, and the late journeys that it explains. */
struct wly_episode {
    struct whylate_backlog origin;
    struct wly_lane lane;
    uint64_t start_ns, end_ns;
    uint64_t drained_ns; /* when the last of its journeys ended */
    uint64_t late_count, lateness_ns;
    struct whylate_journey *worst; /* owned; NULL if it is too small to be listed on its own */
    struct wly_episode_rest *rest; /* owned; may be NULL */
    uint64_t folded;               /* further small episodes, which it stands for */
    bool is_of_hardware;
    bool is_pile_up;
    bool is_whole;       /* no other journey can join it */
    bool joins_previous; /* see wly_incidents_group_by_root() */
};

/* All zero is empty. The result does not depend on the order of what is added. */
struct wly_incidents {
    WLY_ARRAY(struct wly_episode) episodes;
    WLY_ARRAY(uint64_t) late_by_kind;
    size_t kept_bytes, tidy_at_bytes;
    WLY_ARRAY(struct whylate_incident) listed;
    struct wly_link_history waits; /* is fed nothing, and only tells what a record means */
    struct wly_names activities;
};

/* Takes over a copy that has been judged late. */
void wly_incidents_add(struct wly_incidents *incidents, struct whylate_journey *late,
                       const struct wly_vocabulary *vocabulary,
                       const struct whylate_reader *reader);

/* Empties `from`. */
void wly_incidents_merge(struct wly_incidents *into, struct wly_incidents *from);

/* Joins episodes that overlap on a stream, and sums the many small ones that are whole. `settled`
 * has, by stream, the time in which nothing more will be added; NULL if nothing will at all. */
void wly_incidents_tidy(struct wly_incidents *incidents, const struct wly_window *settled);
bool wly_incidents_are_untidy(const struct wly_incidents *incidents);

/* NULL if its worst journey has no chain. */
const struct whylate_step *wly_episode_root(const struct wly_episode *episode);

/* The stretch of the input that its chain and its roots need. It must have its worst journey. */
void wly_episode_times(const struct wly_episode *episode, uint64_t *since_ns, uint64_t *until_ns);

/* Finds the shares of its roots. It writes only to the episode and the store. */
void wly_episode_share_out(struct wly_episode *episode, const struct wly_history *history,
                           struct wly_step_store *store);

/* Whether it is of a unit that was at work, and did not stall: the root was busy, or each of
 * several transactions in a row waited for about as long. */
bool wly_episode_is_congestion(const struct wly_episode *episode);

/* Makes neighbours of episodes whose chains end in one thread at one time, and marks them. */
void wly_incidents_group_by_root(struct wly_incidents *incidents);

/* Makes one episode of each group. */
void wly_incidents_join_by_root(struct wly_incidents *incidents);

/* Makes `listed`, worst first. Its journeys are the episodes' own. */
void wly_incidents_finish(struct wly_incidents *incidents, const struct wly_tally *baseline);

/* Unpack into an empty one. */
void wly_incidents_pack(struct wly_pack *pack, struct wly_incidents *incidents,
                        struct wly_names *texts);
void wly_incidents_free(struct wly_incidents *incidents);

#endif
