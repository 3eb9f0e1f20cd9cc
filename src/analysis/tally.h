/* Counting journeys, and the distributions of their hops. */
#ifndef WLY_ANALYSIS_TALLY_H
#define WLY_ANALYSIS_TALLY_H

#include "analysis/vocabulary.h"
#include "stream/ahead.h"

/* Journeys are classed by their total, in steps of 3%. */
#define WLY_CLASSES_PER_PAGE 32U
#define WLY_CLASS_PAGES 60U

static inline unsigned wly_class_of(uint64_t total_ns)
{
    unsigned page = total_ns < WLY_CLASSES_PER_PAGE ? 0 : 59 - (unsigned)__builtin_clzll(total_ns);
    return page * WLY_CLASSES_PER_PAGE + (total_ns >> (page ? page - 1 : 0)) % WLY_CLASSES_PER_PAGE;
}

struct wly_declared_sums {
    WLY_ARRAY(uint64_t) cause_ns;
};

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

/* These two make room for what they return. */
static inline struct wly_class_sums *wly_hop_class(struct wly_hop_tally *hop, unsigned class)
{
    struct wly_class_sums **page = &hop->pages[class / WLY_CLASSES_PER_PAGE];
    *page = *page ? *page : wly_allocate(WLY_CLASSES_PER_PAGE, sizeof **page);
    return &(*page)[class % WLY_CLASSES_PER_PAGE];
}

static inline uint64_t *wly_class_cause_ns(struct wly_class_sums *sums, uint32_t cause)
{
    if (cause < WHYLATE_CAUSE_DECLARED) {
        return &sums->cause_ns[cause];
    }
    sums->declared = sums->declared ? sums->declared : wly_allocate(1, sizeof *sums->declared);
    return WLY_AT(&sums->declared->cause_ns, cause);
}

struct wly_tally {
    const struct wly_vocabulary *vocabulary;
    struct whylate_summary summary;
    struct whylate_histogram *total;
    WLY_ARRAY(struct whylate_histogram *) total_by_kind;
    WLY_ARRAY(struct wly_hop_tally *) hops;
    struct wly_map hop_by_stages;
    WLY_ARRAY(struct whylate_outcome) outcomes;
    struct wly_map outcome_by_names;
    struct wly_additions *additions; /* while another thread fills the histograms */

    /* What the summary points to. */
    WLY_ARRAY(struct whylate_hop_summary) hop_summaries;
    WLY_ARRAY(struct whylate_outcome) sorted_outcomes;
    WLY_ARRAY(double) cause_tail_shares;
};

void wly_tally_init(struct wly_tally *tally, const struct wly_vocabulary *vocabulary);
void wly_tally_free(struct wly_tally *tally);

/* Counts the journey. `unnumbered` is its hops, to be numbered, or NULL if they have been. */
void wly_tally_add(struct wly_tally *tally, const struct whylate_journey *journey,
                   struct whylate_hop *unnumbered);

/* For merging the tallies of several processes: an explainer's, and a hop of it, new if need be. */
struct wly_tally *wly_explainer_tally(struct whylate_explainer *explainer);
struct wly_hop_tally *wly_tally_hop(struct wly_tally *tally, uint32_t from, uint32_t to,
                                    uint32_t occurrence);

/* Brings `summary`, and each hop's typical causes, up to date. */
void wly_tally_summarise(struct wly_tally *tally);

/* The totals of the journeys that begin as this one does. */
const struct whylate_histogram *wly_tally_peers(const struct wly_tally *tally,
                                                const struct whylate_journey *journey);

#endif
