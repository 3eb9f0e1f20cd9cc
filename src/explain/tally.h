/* Counting journeys, and the distributions of their hops. */
#ifndef WLY_EXPLAIN_TALLY_H
#define WLY_EXPLAIN_TALLY_H

#include "explain/vocabulary.h"

/* Journeys are classed by their total, in steps of 3%. */
#define WLY_CLASSES_PER_PAGE 32U
#define WLY_CLASS_PAGES 60U

static inline unsigned wly_class_of(uint64_t total_ns)
{
    unsigned page = total_ns < WLY_CLASSES_PER_PAGE ? 0 : 59 - (unsigned)__builtin_clzll(total_ns);
    return page * WLY_CLASSES_PER_PAGE + (total_ns >> (page ? page - 1 : 0)) % WLY_CLASSES_PER_PAGE;
}

/* One hop's time in one class of journeys. That is what tells, in a single pass, which hops and
 * causes make the slow journeys slow. */
struct wly_class_sums {
    uint64_t count;
    uint64_t cause_ns[WHYLATE_CAUSE_DECLARED];
    struct wly_declared_sums *declared;
};

struct wly_hop_tally {
    uint32_t from, to, occurrence;
    uint32_t next_occurrence; /* its number plus 1 */
    uint64_t last_journey, position_sum;
    uint64_t journeys; /* the complete ones that took it */
    struct whylate_histogram *time;
    struct wly_class_sums *pages[WLY_CLASS_PAGES];
    WLY_ARRAY(uint64_t) cause_ns;
    WLY_ARRAY(double) typical_cause_ns;
};

struct wly_tally {
    const struct wly_vocabulary *vocabulary;
    struct whylate_summary summary;
    struct whylate_histogram *total;
    WLY_ARRAY(struct whylate_histogram *) total_by_kind;
    WLY_ARRAY(struct wly_hop_tally *) hops;
    struct wly_map hop_by_stages;
    WLY_ARRAY(struct whylate_outcome) outcomes;
    struct wly_map outcome_by_names;

    /* What the summary points to. */
    WLY_ARRAY(struct whylate_hop_summary) hop_summaries;
    WLY_ARRAY(struct whylate_outcome) sorted_outcomes;
    WLY_ARRAY(double) cause_tail_shares;
};

void wly_tally_init(struct wly_tally *tally, const struct wly_vocabulary *vocabulary);
void wly_tally_free(struct wly_tally *tally);

/* Counts the journey, and numbers its hops. */
void wly_tally_add(struct wly_tally *tally, const struct whylate_journey *journey,
                   struct whylate_hop *hops);

/* Brings `summary`, and each hop's typical causes, up to date. */
void wly_tally_summarise(struct wly_tally *tally);

/* The totals of the journeys that begin as this one does. */
const struct whylate_histogram *wly_tally_peers(const struct wly_tally *tally,
                                                const struct whylate_journey *journey);

#endif
