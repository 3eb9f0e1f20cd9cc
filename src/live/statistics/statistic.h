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

enum wly_measure {
    WLY_COUNT,
    WLY_SUM,
    WLY_DISTRIBUTION,
    WLY_RATE,
    WLY_RATIO
};

struct wly_cell {
    bool is_number;  /* the key is, or stands for, `number` */
    __int128 number; /* for the order */
    struct wly_tally tally;
};

struct wly_statistic {
    char *name;
    char *description, *unit; /* NULL until they are declared, or taken from the event */
    enum wly_measure measure;
    bool has_other_keys;                /* it went past the limit on keys */
    const struct wly_yaml *declaration; /* NULL for one that was not declared */
    struct wly_selection *selection;    /* likewise, and for a rate or a ratio */
    const char *field;                  /* of a sum or a distribution */
    const char *by;                     /* the key of a vector; otherwise NULL */
    struct wly_bucket_plan buckets;
    const struct wly_statistic *numerator, *denominator;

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

/* The tally for a key. Past the limit on keys, it is the one for all others. `number` may be NULL.
 */
size_t wly_statistic_cell(struct wly_statistic *statistic, const char *key, const __int128 *number);

/* Forgets what was counted, keys included. */
void wly_statistics_reset(struct wly_statistics *statistics);

void wly_statistics_free(struct wly_statistics *statistics);

#endif
