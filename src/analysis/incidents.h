/* Grouping every late journey by the episode that made it late. */
#ifndef WLY_ANALYSIS_INCIDENTS_H
#define WLY_ANALYSIS_INCIDENTS_H

#include "analysis/keep.h"
#include "analysis/tally.h"

/* A stretch of one stream's time, and the late journeys that it explains. */
struct wly_episode {
    struct whylate_backlog origin;
    uint64_t start_ns, end_ns;
    uint64_t late_count, lateness_ns;
    struct whylate_journey *worst; /* owned; NULL if it is too small to be listed on its own */
    bool is_pile_up;
};

/* All zero is empty. The result does not depend on the order of what is added. */
struct wly_incidents {
    WLY_ARRAY(struct wly_episode) episodes;
    WLY_ARRAY(uint64_t) late_by_kind;
    bool tidies; /* its journeys were not all in memory already */
    size_t kept_bytes, tidy_at_bytes;
    WLY_ARRAY(struct whylate_incident) listed;
};

/* Takes over a copy that has been judged late. */
void wly_incidents_add(struct wly_incidents *incidents, struct whylate_journey *late);

/* Empties `from`. */
void wly_incidents_merge(struct wly_incidents *into, struct wly_incidents *from);

/* Makes one of episodes that overlap on a stream. */
void wly_incidents_join(struct wly_incidents *incidents);

/* NULL if its worst journey has no chain. */
const struct whylate_step *wly_episode_root(const struct wly_episode *episode);

/* Makes one of episodes whose chains end in one thread at one time. */
void wly_incidents_join_by_root(struct wly_incidents *incidents);

/* Makes `listed`, worst first. Its journeys are the episodes' own. */
void wly_incidents_finish(struct wly_incidents *incidents, const struct wly_tally *baseline);

/* Unpack into an empty one. */
void wly_incidents_pack(struct wly_pack *pack, struct wly_incidents *incidents,
                        struct wly_names *texts);
void wly_incidents_free(struct wly_incidents *incidents);

#endif
