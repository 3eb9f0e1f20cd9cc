/* Counting journeys, and the distributions of their hops, kind by kind. Tallies add up to the same
 * in any order.
 *
 * A *span* is a length of time in the input's finest unit: picoseconds if it has any, and otherwise
 * nanoseconds.
 */
#ifndef WLY_ANALYSIS_TALLY_H
#define WLY_ANALYSIS_TALLY_H

#include "analysis/hops.h"

static inline uint64_t wly_span(uint64_t ns, uint64_t ps, bool has_ps)
{
    return has_ps ? ps : ns;
}

/* Journeys are classed by their total, in steps of 3%. */
#define WLY_CLASSES_PER_OCTAVE 32U

static inline uint32_t wly_class_of(uint64_t span)
{
    unsigned octave = span < WLY_CLASSES_PER_OCTAVE ? 0 : 59 - (unsigned)__builtin_clzll(span);
    return octave * WLY_CLASSES_PER_OCTAVE +
           (uint32_t)((span >> (octave ? octave - 1 : 0)) % WLY_CLASSES_PER_OCTAVE);
}

static inline uint64_t wly_least_span_of(uint32_t class)
{
    uint32_t octave = class / WLY_CLASSES_PER_OCTAVE;
    return octave
               ? (uint64_t)(WLY_CLASSES_PER_OCTAVE + class % WLY_CLASSES_PER_OCTAVE) << (octave - 1)
               : class;
}

/* A row for each class: a count, and then a span for each cause. That is what tells, in a single
 * pass, which hops and causes make the slow journeys slow. It is stored by columns, as few are
 * used. */
struct wly_classes {
    uint64_t *words;
    uint32_t first, count, columns;
};

struct wly_times {
    struct whylate_histogram *ns, *ps;
    struct wly_classes classes;
    WLY_ARRAY(uint64_t) waiting_ns; /* for `ns`, whose buckets then stay in the cache for many */
};

/* The exact clock on which a hop ends. All zero before the first. */
struct wly_hop_clock {
    const char *name;
    double period_ps;
    bool varies; /* or it has no cycles */
};

void wly_hop_clock_merge(struct wly_hop_clock *into, struct wly_hop_clock other);

struct wly_hop_tally {
    uint32_t kind, from, to, occurrence;
    uint64_t numbered_in; /* the last path that had it */
    uint32_t times_taken; /* before, in that path */
    uint32_t turns;       /* of loops in that path, when it was last taken */
    uint64_t position_sum;
    struct wly_hop_clock clock;
    uint32_t clocked_stream; /* the last one merged into it, plus 1 */
    struct wly_times times;
    WLY_ARRAY(uint64_t) cause_ns; /* only where spans are picoseconds */

    /* From wly_tally_find_typical(). */
    uint64_t typical_ns, typical_span;
    uint64_t usual_count; /* how often a typical journey takes it */
    WLY_ARRAY(double) typical_cause_spans;
};

struct wly_kind_tally {
    struct wly_times times; /* `ns` is NULL if no journey of the kind is complete */
    uint64_t typical_ns, typical_span, late_span;
};

/* The earliest journey of some sort, and how many there are. */
struct wly_example {
    uint64_t count, id, start_ns;
    const char *first_stage, *last_stage;
    uint64_t
        hidden_ns; /* what its total may leave out; one with more comes before an earlier one */
};

struct wly_outcome_tally {
    struct whylate_outcome outcome;
    uint64_t start_ns; /* of its example */
};

struct wly_unfinished {
    uint64_t start_ns;
    uint64_t detached_ns; /* when whylate left the process of its last stage, or UINT64_MAX */
};

struct wly_tally {
    const struct wly_vocabulary *vocabulary;
    bool has_ps;
    bool is_endless; /* it is live, and so keeps nothing for each journey */
    uint64_t by_status[WHYLATE_INCOMPLETE + 1];
    uint64_t flagged[WHYLATE_JOURNEY_FLAG_COUNT];
    struct wly_example doubts[WLY_DOUBT_COUNT];
    WLY_ARRAY(struct wly_kind_tally) kinds; /* by first stage */
    WLY_ARRAY(struct wly_hop_tally *) hops;
    struct wly_map hop_by_key;
    WLY_ARRAY(struct wly_outcome_tally) outcomes;
    struct wly_map outcome_by_names;
    /* The incomplete journeys, and when those without a beginning that no loss explains were first
     * seen. */
    WLY_ARRAY(struct wly_unfinished) unfinished;
    WLY_ARRAY(uint64_t) unexplained_ns;
    /* The totals that journeys would have with their "send returned", or NULL. */
    struct whylate_histogram *until_send_returned_ns;
    uint64_t late_span; /* the user's threshold, or 0 */
    uint64_t paths_numbered;
    WLY_ARRAY(struct whylate_cause_time) causes; /* of the hop at hand */
};

void wly_tally_free(struct wly_tally *tally);

/* Gives each stage of the path its hop's place in `hops`. */
void wly_tally_number(struct wly_tally *tally, struct wly_path *path);

/* Counts a path that it has numbered. */
void wly_tally_add(struct wly_tally *tally, const struct wly_path *path,
                   const struct wly_builder *builder);

/* Stages and causes go by name, so another input's tally can be added. `vocabulary` is that of
 * `tally`, and learns their names, and `texts` keeps other names. Unpacking adds to what is there.
 */
void wly_tally_pack(struct wly_pack *pack, struct wly_tally *tally,
                    struct wly_vocabulary *vocabulary, struct wly_names *texts);

/* NULL if there is none. */
const struct wly_hop_tally *wly_tally_hop(const struct wly_tally *tally, uint32_t kind,
                                          uint32_t from, uint32_t to, uint32_t occurrence);
const struct wly_kind_tally *wly_tally_kind(const struct wly_tally *tally, uint32_t kind);

/* Sums the rows of the classes from `first` to `last` into `row`, which has `words` of them. */
void wly_classes_sum(const struct wly_classes *classes, uint32_t first, uint32_t last,
                     uint64_t *row, size_t words);

static inline const struct whylate_histogram *wly_spans_of(const struct wly_tally *tally,
                                                           const struct wly_times *times)
{
    return tally->has_ps ? times->ps : times->ns;
}

/* Makes the tally a baseline. */
void wly_tally_find_typical(struct wly_tally *tally, const struct whylate_explain_options *options);

#endif
