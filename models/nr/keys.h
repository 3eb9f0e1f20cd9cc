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
    NR_KEY_TRAFFIC,
    NR_KEY_SECTION,
    NR_KEY_PRESET /* it only sets other keys */
};

struct nr_key {
    const char *name;
    size_t offset;
    enum nr_key_kind kind;
    const char *usual; /* the default, as YAML; a key may be null only if this is */
    double least, most;
    const char *const *choices;
    const struct nr_keys *inner; /* of a section */
    const char *same_as;         /* for another name of an earlier key */
};

struct nr_keys {
    const struct nr_key *each;
    size_t count;
};

extern const struct nr_keys wly_nr_scenario_keys;
extern const struct nr_keys wly_nr_traffic_keys;

/* A named set of values for the keys, in presets.c. */
struct nr_preset {
    const char *base; /* a preset that is applied first, or NULL */
    const char *yaml;
    struct nr_preset_timing timing;
};

extern const char *const wly_nr_preset_names[]; /* ended by NULL */
extern const struct nr_preset wly_nr_presets[];

/* Sets the keys that `scenario->preset` still governs. */
void wly_nr_follow_preset_timing(struct whylate_nr_scenario *scenario);

/* Whether the key has a value of its own to copy and print. */
static inline bool nr_key_is_stored(const struct nr_key *key)
{
    return key->kind != NR_KEY_PRESET && key->same_as == NULL;
}

static inline bool nr_key_is_text(const struct nr_key *key)
{
    return key->kind == NR_KEY_TEXT || key->kind == NR_KEY_PATH;
}

static inline bool nr_key_is_list(const struct nr_key *key)
{
    return key->kind == NR_KEY_INTEGERS || key->kind == NR_KEY_REALS || key->kind == NR_KEY_POINTS;
}

#endif
