/* What a column's name says about it. */
#ifndef WLY_READ_TABLE_WORDS_H
#define WLY_READ_TABLE_WORDS_H

#include <stdbool.h>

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

/* The place of `word`, in any letter case, in `list`, whose words are parted by blanks; or -1. */
int wly_word_index(const char *word, const char *list);
bool wly_is_one_of(const char *word, const char *list);

/* Whether one of the words of a name such as "net.txDone" is in `list`. */
bool wly_name_has_word(const char *name, const char *list);

/* Whether two names differ only in letter case, blanks and punctuation. */
bool wly_names_alike(const char *a, const char *b);

/* Whether two names are the same up to their last words, as "stamp.sec" and "stamp.nanosec" are. */
bool wly_names_differ_in_unit(const char *a, const char *b);

#endif
