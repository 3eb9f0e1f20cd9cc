/* Journeys, their hops and causes, and the verdict. Build with `pkg-config whylate-read`.
 *
 *     struct whylate_explainer *explainer = whylate_explain(reader, &options, &error);
 *     const struct whylate_journey *worst = whylate_explainer_kept(explainer, 0);
 *
 * docs/journeys.md gives the rules. Names in the results live as long as the reader.
 */
#ifndef WHYLATE_EXPLAIN_H
#define WHYLATE_EXPLAIN_H

#include <whylate/chain.h>
#include <whylate/histogram.h>
#include <whylate/read.h>

#ifdef __cplusplus
extern "C" {
#endif

enum whylate_status {
    WHYLATE_COMPLETE,
    WHYLATE_DROPPED,
    WHYLATE_INCOMPLETE
};

enum whylate_journey_flag {
    WHYLATE_JOURNEY_LOSSY = 1 << 0,
    WHYLATE_JOURNEY_SKEWED = 1 << 1,
    WHYLATE_JOURNEY_AMBIGUOUS = 1 << 2,
    WHYLATE_JOURNEY_PARTIAL = 1 << 3,
    WHYLATE_JOURNEY_REORDERED = 1 << 4, /* holds a record that came too late to be put in order */
    WHYLATE_JOURNEY_CLAMPED = 1 << 5
};
#define WHYLATE_JOURNEY_FLAG_COUNT 6

/* Causes from WHYLATE_CAUSE_DECLARED on are known by their names. whylate declares the first four,
 * and models the rest. */
enum whylate_cause {
    WHYLATE_CAUSE_RUNNING,
    WHYLATE_CAUSE_PREEMPTED,
    WHYLATE_CAUSE_BLOCKED,
    WHYLATE_CAUSE_UNKNOWN,
    WHYLATE_CAUSE_QUEUED,
    WHYLATE_CAUSE_RETRY,
    WHYLATE_CAUSE_DECLARED,
    WHYLATE_CAUSE_THROTTLED = WHYLATE_CAUSE_DECLARED,
    WHYLATE_CAUSE_AWAITING,
    WHYLATE_CAUSE_STOLEN,  /* in a chain's steps; a hop counts it as running */
    WHYLATE_CAUSE_RECORDER /* whylate's own time: preparing a ring, or waiting for room in it */
};

/* Members that end in "ps" are 0 unless the summary `has_ps`. Those in "ns" are always there, and
 * are differences of times that were rounded down. */
struct whylate_cause_time {
    uint32_t cause;
    uint64_t ns, ps;
};

/* The message that started the backlog in which a hop queued, and what held that message up. */
struct whylate_backlog {
    uint64_t id;
    const char *from, *to; /* its slow hop; NULL if a model named the message */
    uint32_t stream;
    uint32_t cause;
    uint64_t start_ns, end_ns, cause_ns;
    int32_t cpu;              /* -1 if unknown */
    const char *preempted_by; /* NULL if unknown */
    bool same_journey;        /* it is another branch of the journey that waited */
    bool is_activity; /* and no message: `from` is the note that began it, such as "flush.begin" */
};

#define WHYLATE_NAMED_AHEAD 4

/* What is known of a hop besides its time. */
struct whylate_evidence {
    int32_t cpu; /* -1 if unknown */
    uint32_t migrations, page_faults;
    uint32_t ahead_count;                    /* hops of others that the thread served meanwhile */
    uint64_t ahead_ids[WHYLATE_NAMED_AHEAD]; /* the first of their messages */
    uint32_t ahead_id_count;
    bool has_backlog;
    struct whylate_backlog backlog;
    const char *preempted_by; /* NULL if unknown */
    bool was_overtaken;       /* by later messages, while its thread was free */
    bool faults_are_unknown;  /* there may have been more than `page_faults` */
};

struct whylate_hop {
    const char *from, *to;
    const struct whylate_record *from_record, *to_record;
    uint64_t ns;
    uint64_t typical_ns; /* in kept journeys only */
    uint32_t number;     /* its index in the summary's hops */
    uint32_t cause_count;
    const struct whylate_cause_time *causes; /* they sum to `ns` */
    const struct whylate_evidence *evidence; /* in kept journeys only; may be NULL */
    bool is_retry;                           /* it leads from a stage to its repetition */
    bool is_merge;                           /* it ends in an output of several inputs */
    uint64_t last_input_id;                  /* then, the input that came last */
    uint64_t ps, typical_ps;
    bool is_rare; /* in kept journeys only: typical journeys of its kind do not take it */
};

/* A hop of a branch that is not the critical path, between two of its journey's `records`. It may
 * end after the total does. */
struct whylate_side_hop {
    uint32_t from, to;
};

struct whylate_verdict {
    const struct whylate_hop *hop; /* on the critical path; NULL if the journey has no hop */
    const char *from, *to;         /* that hop, or the slow hop of the branch that it waited for */
    uint64_t excess_ns;
    uint32_t cause;
    uint64_t cause_ns;
    bool unusual_hop; /* typical journeys do not take this hop, so all of it is excess */
    const struct whylate_backlog *behind;       /* NULL unless it queued behind another message */
    const struct whylate_backlog *other_branch; /* NULL unless `from` and `to` are off the path */
};

struct whylate_journey {
    uint64_t id;
    enum whylate_status status;
    uint32_t flags;
    uint64_t start_ns, total_ns; /* up to the last stage, if it is not complete */
    const char *first_stage, *last_stage;
    bool first_stage_missing;
    bool is_given_up;        /* live: it was still under way after `give_up_ns` */
    const char *drop_reason; /* NULL if no branch was dropped */
    const struct whylate_hop *hops;
    size_t hop_count;
    const struct whylate_record *const *records; /* of every branch, root first */
    size_t record_count;
    uint64_t typical_ns;            /* in kept journeys only */
    struct whylate_verdict verdict; /* likewise */
    uint32_t kind; /* shared by journeys with one first stage; UINT32_MAX if that is missing */
    uint64_t total_ps, typical_ps;
    uint64_t excess_ps, cause_ps; /* of the verdict */
    uint32_t doubts;              /* why it is flagged; see whylate_journey_doubt() */
    /* In kept journeys and incidents: its own step first, and the root last. */
    const struct whylate_step *chain;
    size_t chain_count;
    const struct whylate_side_hop *side_hops; /* with the option `with_side_hops` */
    size_t side_hop_count;
};

/* Percentiles are nearest-rank, and exact up to 8,192 values; see histogram.h. */
struct whylate_distribution {
    uint64_t count, min_ns, p50_ns, p90_ns, p99_ns, p999_ns, max_ns;
    double mean_ns;
    const struct whylate_histogram *histogram;
};

struct whylate_hop_summary {
    const char *from, *to;
    uint32_t occurrence; /* 0, or how often the pair came earlier in the journey */
    double position;     /* its mean place along the path, from 0, to list hops in order */
    struct whylate_distribution time;    /* its count is 0 if no complete journey took it */
    double tail_share;                   /* its part of what the slowest 1% take beyond typical */
    const uint64_t *cause_ns;            /* the total for each cause */
    struct whylate_distribution time_ps; /* the same in picoseconds, despite its members' names */
    const char *clock;                   /* the exact clock on which it always ends, or NULL */
    double cycle_ps;
};

/* The complete journeys that share a first stage. */
struct whylate_kind_summary {
    const char *first_stage;
    uint32_t kind; /* as in its journeys */
    struct whylate_distribution total, total_ps;
    const struct whylate_hop_summary *hops;
    size_t hop_count;
    uint64_t typical_ns, typical_ps; /* over the whole input, whatever the window */
    uint64_t late_ns, late_ps;       /* a longer total is late */
    uint64_t late;                   /* with the option `diagnose` */
};

/* Journeys that were dropped for one reason, or stopped, after one stage. */
struct whylate_outcome {
    enum whylate_status status;
    const char *last_stage, *drop_reason; /* either may be NULL */
    bool first_stage_missing;
    uint64_t count;
    uint64_t example_id;
};

/* Late journeys that one episode explains. */
struct whylate_incident {
    uint64_t late_count;
    const struct whylate_journey *slowest;
    struct whylate_backlog origin; /* its longest stall, or the first hop of a pile-up */
    bool is_pile_up;   /* that hop was not long: work came faster than the thread did it */
    uint64_t episodes; /* more than 1 where lesser ones of one hop and cause are counted together */
    uint64_t lateness_ns; /* what its messages took beyond typical, together */
};

/* One thread doing one thing, and its part of the lateness of the episodes that it held up. */
struct whylate_root {
    const struct whylate_step *step; /* of the worst of them */
    uint64_t lateness_ns, late_count, episodes;
    uint64_t example_id;
};

/* A field that sets slow journeys apart. It goes with slowness, and need not cause it. */
struct whylate_finding {
    const char *event, *field, *unit;
    const char *label;              /* NULL for a quantity */
    double slow_value, other_value; /* the shares that have the label, or the quantity's medians */
    uint64_t slow_count, other_count; /* the journeys compared */
    double chance;                    /* of such a difference in any field, were none related */
};

/* The time between the starts of two cycles of periodic work. */
struct whylate_gap {
    uint64_t id; /* of the cycle after it */
    uint32_t stream;
    uint64_t start_ns, end_ns;
    uint64_t missed; /* the whole periods in it, beyond the one that is expected */
    /* That cycle, or a later one that was asked for and was still catching up; and how long after
     * it was due that began. */
    uint64_t late_id, late_ns;
    const struct whylate_step *chain; /* what its thread did once the cycle was due; may be empty */
    size_t chain_count;
    bool skips_ids; /* by as many as were missed, so those may have run and not be in the input */
};

/* A first stage that keeps a period. docs/periodic.md gives the rules. */
struct whylate_period {
    const char *first_stage;
    const char *role;             /* of its stream; NULL if the cycles begin on several */
    uint64_t period_ns, given_ns; /* as measured, and the option's or 0 */
    uint64_t cycles, missed;
    struct whylate_distribution jitter;   /* how far each interval is from the period */
    struct whylate_distribution lateness; /* from when a cycle was due to its start */
    struct whylate_distribution from_due; /* and to its end; only with the option `period_ns` */
    const struct whylate_gap *gaps;       /* the longest, and up to four more with missed cycles */
    size_t gap_count;
    const struct whylate_gap *asked_for; /* those that made the cycles with `keep_id` late */
    size_t asked_for_count;
    /* With the option `period_ns`: from the last cycle, which has its ids, to the input's end, if
     * that is long. Else NULL. */
    const struct whylate_gap *stop;
};

/* Times are those of complete journeys. */
struct whylate_summary {
    uint64_t messages, complete, dropped, incomplete;
    uint64_t flagged[WHYLATE_JOURNEY_FLAG_COUNT]; /* by the flag's bit */
    uint64_t evicted; /* open journeys given up to bound memory, when live */
    uint64_t records, lost;
    struct whylate_distribution total;
    const struct whylate_hop_summary *hops;
    size_t hop_count;
    const double *cause_tail_shares; /* for each cause */
    uint32_t cause_count;
    const struct whylate_outcome *outcomes; /* of the journeys that are not complete, most first */
    size_t outcome_count;
    const char *const *first_stages, *const *end_stages; /* each ended by NULL */
    /* After the end, with the option `diagnose`. `late_ns` is that of the worst message's kind, and
     * `late_examined` equals `late`. */
    uint64_t late_ns, late, late_examined;
    const struct whylate_incident *incidents; /* worst first */
    size_t incident_count;
    const struct whylate_finding *findings;
    size_t finding_count;
    const struct whylate_kind_summary *kinds; /* the one with the worst message first */
    size_t kind_count;
    const struct whylate_doubt *doubts; /* the most severe first */
    size_t doubt_count;
    bool has_ps; /* some clock has edges between nanoseconds */
    struct whylate_distribution total_ps;
    uint64_t first_ns;                /* of the program's first record */
    const struct whylate_root *roots; /* with the option `diagnose`; by lateness, the most first */
    size_t root_count;
    uint64_t lost_switches; /* the kernel's records, which `lost` leaves out */
    const struct whylate_standstill *standstills; /* deadlocks first */
    size_t standstill_count;
    const struct whylate_period *periods; /* after the end; the one with the latest cycle first */
    size_t period_count;
    /* With the option `period_ns`: `total`, but cycles count from when they were due. */
    struct whylate_distribution from_due;
};

struct whylate_explain_options {
    const char *from, *to; /* NULL: inferred */
    size_t keep_worst;     /* how many of the worst complete journeys to keep */
    const char *keep_id;   /* instead, keep every journey that had this id */
    bool without_causes;
    /* Count only journeys that start in [since, until); 0: no limit. What is typical or late is
     * still taken from all. */
    uint64_t since_ns, until_ns;
    /* Sees every journey once, in no particular order. It is valid during the call. */
    void (*on_journey)(const struct whylate_journey *journey, void *context);
    void *context;
    bool diagnose;    /* find incidents and telling fields */
    uint64_t late_ns; /* a longer total is late; 0: twice the typical one, or more if totals vary */
    uint64_t give_up_ns;  /* live: end journeys that have been open for this long; 0: never */
    bool only_on_journey; /* faster: no kept journeys or causes, and incidents only at the end */
    bool since_is_relative, until_is_relative; /* they count from the program's first record */
    unsigned threads;                          /* 0: one for each CPU */
    bool with_side_hops;
    uint64_t period_ns; /* a cycle is due this often; 0: a period is sought */
    uint64_t late_ps;   /* in place of `late_ns`, where the input has picoseconds */
};

struct whylate_explainer;

/* Reads the whole input. */
struct whylate_explainer *whylate_explain(struct whylate_reader *reader,
                                          const struct whylate_explain_options *options,
                                          struct whylate_error *error);

/* The same in steps, to share a pass with other consumers. Unless the reader is live, `new` reads
 * all of it and then rewinds it, so call it before the pass begins. */
struct whylate_explainer *whylate_explainer_new(struct whylate_reader *reader,
                                                const struct whylate_explain_options *options,
                                                struct whylate_error *error);
int whylate_explainer_feed(struct whylate_explainer *explainer, const struct whylate_batch *batch,
                           struct whylate_error *error);
int whylate_explainer_finish(struct whylate_explainer *explainer, struct whylate_error *error);

/* Live, it counts the journeys that have ended so far. Valid until the explainer's next call of
 * feed, finish or summary. */
const struct whylate_summary *whylate_explainer_summary(struct whylate_explainer *explainer);

/* After the end: kept journeys, by how far they exceed their kind's typical total (by start for
 * `keep_id`). NULL after the last. */
const struct whylate_journey *whylate_explainer_kept(const struct whylate_explainer *explainer,
                                                     size_t index);

/* After the end: a complete journey whose total is near the median, of the first kept one's kind;
 * or NULL. */
const struct whylate_journey *whylate_explainer_typical(const struct whylate_explainer *explainer);

/* Call it last in `on_journey`: a copy of that journey with its verdict, which lives as long as the
 * explainer and has its chain after the end. NULL if the reader is live. */
const struct whylate_journey *whylate_explainer_keep(struct whylate_explainer *explainer);

/* After the end: whether the journey took longer than `late_ns` allows. */
bool whylate_journey_is_late(const struct whylate_explainer *explainer,
                             const struct whylate_journey *journey);

/* The doubts that touch a journey. NULL after the last. */
const struct whylate_doubt *whylate_journey_doubt(const struct whylate_explainer *explainer,
                                                  const struct whylate_journey *journey,
                                                  size_t index);

const char *whylate_cause_name(const struct whylate_explainer *explainer, uint32_t cause);
const char *whylate_status_name(enum whylate_status status);
const char *whylate_journey_flag_name(unsigned bit);

void whylate_explainer_free(struct whylate_explainer *explainer);

#ifdef __cplusplus
}
#endif
#endif
