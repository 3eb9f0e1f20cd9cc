/* What a column's name says about it. The values decide what they can; see times.c. */
#ifndef WLY_IMPORT_TABLE_HINTS_H
#define WLY_IMPORT_TABLE_HINTS_H

#include "base/words.h"

#define WLY_ID_WORDS "id seq seqno sn uid" /* whatever its values, such a column is no time */

enum wly_meaning {
    WLY_MEANS_NOTHING,
    WLY_MEANS_TIME,     /* "timestamp", "t_send"; "decode_time" may still be a duration */
    WLY_MEANS_DURATION, /* "queue_delay" */
    WLY_MEANS_TOTAL,    /* "latency": the duration of a whole message */
    WLY_MEANS_QUANTITY, /* "bytes", and "deadline", at which nothing happened */
    WLY_MEANS_MESSAGE,  /* "request_id", "seqno" */
    WLY_MEANS_KEY,      /* "user_id": the id of something, perhaps of the message */
    WLY_MEANS_STAGE,    /* "event" */
    WLY_MEANS_NAME,     /* "op", "label": perhaps of the stage */
    WLY_MEANS_WRITER    /* "thread" */
};

struct wly_name_hints {
    enum wly_meaning meaning;
    int unit_power;       /* or WLY_NO_UNIT */
    double unit_multiple; /* of that unit, as in minutes or "125us"; 0 for none */
    bool may_be_setting;  /* that multiple: "rtt_250ms" may be of a run with a period of 250 ms */
    const char *counted;  /* "ticks" or "cycles", or NULL */
    bool is_start, is_end;
    bool is_qualified; /* "db_latency", which may be the total of only a part */
    bool is_bare; /* "latency_ms" or "response_time": nothing says that it is of something else */
};

struct wly_name_hints wly_name_hints(const char *name);

#endif
