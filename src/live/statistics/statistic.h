/* Statistics: what is declared, and what has been counted for it. */
#ifndef WLY_LIVE_STATISTICS_STATISTIC_H
#define WLY_LIVE_STATISTICS_STATISTIC_H

#include "base/names.h"
#include "base/yaml.h"
#include "live/statistics/tally.h"
#include "stream/selection.h"

#define WLY_MAX_STATISTICS 4096 /* in a file */
#define WLY_MAX_KEYS 65536
#define WLY_MAX_DISTRIBUTION_KEYS 1024
#define WLY_OTHER_KEYS "(other)"
#define WLY_KEY_SEPARATOR '\x1F' /* between the two keys of a cell */

/* What a dump covers: the time since the last reset. */
struct wly_span {
    uint64_t start_ns, end_ns;
    long double start_rest_ns, end_rest_ns; /* what exact clocks add below a nanosecond */
    uint64_t records, lost;
    uint64_t gaps; /* also those of unknown size */
};

static inline long double wly_span_ns(const struct wly_span *span)
{
    return (long double)(span->end_ns - span->start_ns) + span->end_rest_ns - span->start_rest_ns;
}

enum wly_measure {
    WLY_COUNT,
    WLY_SUM,
    WLY_DISTRIBUTION,
    WLY_AVERAGE, /* over time */
    WLY_RATE,
    WLY_RATIO,
    WLY_FORMULA
};

/* For the order. */
struct wly_key_rank {
    bool is_number; /* the key is, or stands for, `number` */
    __int128 number;
};

struct wly_cell {
    struct wly_key_rank ranks[2];
    struct wly_tally tally;
};

/* A statistic, or else an operation: + - * /, ~ to negate, n for a number, s for the seconds. */
struct wly_formula_term {
    const struct wly_statistic *operand;
    char *choice; /* one key of it; NULL for the formula's own key */
    int part;     /* of a distribution */
    char operation;
    double number;
};

struct wly_statistic {
    char *name;
    char *description, *unit; /* NULL until they are declared, or taken from the event */
    enum wly_measure measure;
    bool has_other_keys;                /* it went past the limit on keys */
    bool has_gone_below_zero;           /* more downs than ups */
    const struct wly_yaml *declaration; /* NULL for one that was not declared */
    struct wly_selection *selection;    /* likewise, and for a rate or a ratio */
    const char *field;                  /* of a sum, a distribution or an average */
    char *up, *down;     /* patterns of the events that move an average without a field */
    const char *by;      /* the key of a vector; otherwise NULL */
    const char *then_by; /* its second key, or NULL */
    struct wly_bucket_plan buckets;
    const struct wly_statistic *numerator, *denominator;
    long double cycle_ns; /* what a rate is per; 0 for a second */
    WLY_ARRAY(struct wly_formula_term) terms;

    struct wly_tally total; /* over all keys */
    struct wly_names keys;
    WLY_ARRAY(struct wly_cell) cells; /* one for each key */
    struct wly_map cell_of_word;      /* by value and event, to spare spelling the key each time */
};

struct wly_statistics {
    WLY_ARRAY(struct wly_statistic *) all;
    struct wly_yaml *file; /* NULL without declarations */
    uint64_t period_ns;
    bool reset;
    char *dump_on, *reset_on; /* patterns of events, or NULL */
};

struct wly_statistic *wly_statistics_add(struct wly_statistics *statistics, const char *name,
                                         enum wly_measure measure);

/* Reads the declarations from `statistics->file`. */
int wly_statistics_declare(struct wly_statistics *statistics, struct whylate_error *error);

/* Fails if both are vectors, with different keys. */
int wly_check_same_keys(const struct wly_statistic *a, const struct wly_statistic *b,
                        const struct wly_yaml *node, struct whylate_error *error);

/* The cell for a key. Past the limit on keys, it is the one for all others. `ranks` may be NULL. */
size_t wly_statistic_cell(struct wly_statistic *statistic, const char *key,
                          const struct wly_key_rank ranks[2]);

/* A statistic without keys has one tally for all, and NULL stands for the total. */
const struct wly_tally *wly_statistic_tally(const struct wly_statistic *statistic, const char *key);

/* Forgets what was counted, keys included. An average keeps its levels, from that time on. */
void wly_statistics_reset(struct wly_statistics *statistics, long double now_ns);

void wly_statistics_free(struct wly_statistics *statistics);

#endif
