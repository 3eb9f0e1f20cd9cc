/* What a column's name says about it. */
#ifndef WLY_IMPORT_TABLE_HINTS_H
#define WLY_IMPORT_TABLE_HINTS_H

#include "base/words.h"

/* The ranks are 0 where the name says nothing for that part, and higher the more it does. */
struct wly_name_hints {
    int unit_power;   /* or WLY_NO_UNIT */
    bool is_time;     /* "timestamp", "t_send", "created_at" */
    bool is_duration; /* "latency_ms" */
    bool is_quantity; /* "bytes", "cpu": never a time */
    bool is_plan;     /* "deadline": a time at which nothing happened */
    bool is_start, is_end;
    int id_rank, stage_rank, stream_rank;
};

struct wly_name_hints wly_name_hints(const char *name);

#endif
