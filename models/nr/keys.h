/* How a scenario's keys are described, so that one table drives reading, copying and printing. */
#ifndef WHYLATE_NR_KEYS_H
#define WHYLATE_NR_KEYS_H

#include "config.h"

enum nr_key_kind {
    NR_KEY_INTEGER, /* these three are an int */
    NR_KEY_SWITCH,
    NR_KEY_CHOICE,
    NR_KEY_SEED,
    NR_KEY_REAL,
    NR_KEY_TEXT,
    NR_KEY_PATH,     /* text; in a file, relative to that file */
    NR_KEY_INTEGERS, /* these three are a struct nr_list */
    NR_KEY_REALS,
    NR_KEY_POINTS,
    NR_KEY_TRAFFIC
};

struct nr_key {
    const char *name;
    size_t offset;
    enum nr_key_kind kind;
    const char *usual; /* the default, as YAML; a key may be null only if this is */
    double least, most;
    const char *const *choices;
};

struct nr_keys {
    const struct nr_key *each;
    size_t count;
};

extern const struct nr_keys wly_nr_scenario_keys;
extern const struct nr_keys wly_nr_traffic_keys;

static inline bool nr_key_is_list(const struct nr_key *key)
{
    return key->kind == NR_KEY_INTEGERS || key->kind == NR_KEY_REALS || key->kind == NR_KEY_POINTS;
}

#endif
