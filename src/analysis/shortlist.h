/* Choosing the journeys to keep before anything is known to be typical. What is chosen does not
 * depend on their order, so the shortlists of several slices can be merged. */
#ifndef WLY_ANALYSIS_SHORTLIST_H
#define WLY_ANALYSIS_SHORTLIST_H

#include "analysis/keep.h"
#include "analysis/tally.h"

struct wly_kept_of_kind {
    struct wly_journeys slowest, sample;
    const struct whylate_journey
        *last;              /* a quicker one is not among the slowest; NULL while few are */
    uint64_t sample_margin; /* lots among this many highest are not in the sample */
};

struct wly_shortlist {
    const struct whylate_explain_options *options;
    WLY_ARRAY(struct wly_kept_of_kind) kinds;
    struct wly_journeys with_id, with_branch_id;

    /* With the option `diagnose`. */
    struct wly_journeys suspects; /* all that may turn out late, unless `has_too_many` */
    size_t suspect_bytes, most_suspect_bytes;
    bool has_too_many;
};

/* Offers it a path that `tally` has numbered. It is a suspect if its span exceeds `floor`. */
void wly_shortlist_consider(struct wly_shortlist *shortlist, const struct wly_path *path,
                            struct wly_builder *builder, const struct wly_tally *tally,
                            uint64_t floor);

/* A copy of the path's journey, with evidence, whose hops' numbers are their occurrences. */
struct whylate_journey *wly_keep_journey(const struct wly_path *path, struct wly_builder *builder,
                                         const struct wly_tally *tally);

/* Empties `from`. */
void wly_shortlist_merge(struct wly_shortlist *into, struct wly_shortlist *from);

/* Sorts those with the id, and gives the slowest and the samples of all kinds. */
void wly_shortlist_finish(struct wly_shortlist *shortlist, struct wly_journeys *slowest,
                          struct wly_journeys *sample);

/* Unpack into an empty shortlist. */
void wly_shortlist_pack(struct wly_pack *pack, struct wly_shortlist *shortlist,
                        struct wly_names *texts);
void wly_shortlist_free(struct wly_shortlist *shortlist);

#endif
