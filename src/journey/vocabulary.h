/* What each event of a reader means to a journey, with names turned into small numbers. */
#ifndef WLY_JOURNEY_VOCABULARY_H
#define WLY_JOURNEY_VOCABULARY_H

#include <whylate/explain.h>

#include "base/names.h"

#define WLY_NO_STAGE UINT32_MAX
#define WLY_NO_CAUSE UINT32_MAX

struct wly_term {
    const struct whylate_event *event;
    const char *name;
    uint32_t field_count;
    enum whylate_kind kind;
    enum whylate_place place;
    uint32_t stage; /* events with one name are one stage */
    uint32_t space, child_space;
    uint32_t cause;
    int behind_field; /* or -1 */
    uint32_t doubts;  /* that its records raise */
    bool has_text, has_child_generation;
    bool is_wait;          /* of hardware: see base/waits.h */
    bool is_arrival;       /* its thread did nothing at that time */
    bool is_on_host_clock; /* though its writer gives the time */
};

struct wly_stage {
    const char *name;
    unsigned places; /* a bit for each place that one of its events has */
    unsigned traits; /* those that are known beforehand, in place of all that are inferred; or 0 */
};

struct wly_vocabulary {
    const struct whylate_reader *reader;
    WLY_ARRAY(struct wly_term) terms; /* by event */
    WLY_ARRAY(struct wly_stage) stages;
    struct wly_names stage_names, spaces, causes;
    bool has_links, has_ranges, has_discards;
};

void wly_vocabulary_init(struct wly_vocabulary *vocabulary, const struct whylate_reader *reader);
void wly_vocabulary_free(struct wly_vocabulary *vocabulary);

/* Takes in the events that the reader has met since. Call it for each batch. */
void wly_vocabulary_update(struct wly_vocabulary *vocabulary);

/* The stage of that name, new if need be. The name must outlast the vocabulary. */
uint32_t wly_vocabulary_stage(struct wly_vocabulary *vocabulary, const char *name);

/* The stage that a user means: by its name, or else by a prefix, in any case, that only it has. */
uint32_t wly_vocabulary_find_stage(const struct wly_vocabulary *vocabulary, const char *name);

static inline bool wly_stage_is_declared(const struct wly_vocabulary *vocabulary, uint32_t stage,
                                         enum whylate_place place)
{
    return vocabulary->stages.items[stage].places >> place & 1;
}

/* With the id, the key of a message. */
static inline uint64_t wly_subkey(const struct wly_term *term, const struct whylate_record *record)
{
    return (uint64_t)record->generation << 32 | term->space;
}

static inline uint64_t wly_child_subkey(const struct wly_term *term,
                                        const struct whylate_record *link)
{
    return (term->has_child_generation ? link->values[1] << 32 : 0) | term->child_space;
}

#endif
