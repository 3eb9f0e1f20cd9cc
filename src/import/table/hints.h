/* What a column's name says: a unit, and a meaning that breaks ties between the values. */
#ifndef WLY_IMPORT_TABLE_HINTS_H
#define WLY_IMPORT_TABLE_HINTS_H

#include "base/words.h"

enum wly_meaning {
    WLY_MEANS_NOTHING,
    WLY_MEANS_THREAD,
    WLY_MEANS_ID,
    WLY_MEANS_STAGE,
    WLY_MEANS_AMOUNT, /* "bytes", and "deadline", at which nothing happened */
    WLY_MEANS_INSTANT,
    WLY_MEANS_DURATION,
    WLY_MEANS_TIME /* "decode_time" is an instant or a duration */
};

struct wly_name_hints {
    enum wly_meaning meaning;
    /* It is of the message itself: "latency_ms", "request_id" and "stage" are plain, and
     * "db_latency", "user_id" and "name" are not. */
    bool is_plain;
    bool is_start, is_end;
    /* These weigh durations of which none is plain. */
    bool is_whole;    /* "frame_ms" and "wall_time" */
    bool is_phase;    /* "queue_ms", which comes before or after others */
    bool is_resource; /* "cpu_time", which is spent during others */
    bool is_aside;    /* "cache_age_s" and "p99_ms", which no row spent */

    int unit_power;       /* or WLY_NO_UNIT */
    double unit_multiple; /* of that unit, as in minutes or "125us"; 0 for none */
    bool may_be_setting;  /* that multiple: "rtt_250ms" may be of a run with a period of 250 ms */
    const char *counted;  /* "ticks" or "cycles", or NULL */
};

struct wly_name_hints wly_name_hints(const char *name);

#endif
