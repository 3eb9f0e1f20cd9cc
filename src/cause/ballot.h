/* Sums time by a key of two words, to find what took the most. */
#ifndef WLY_CAUSE_BALLOT_H
#define WLY_CAUSE_BALLOT_H

#include "base/map.h"
#include "base/memory.h"

struct wly_candidate {
    const void *item; /* the first that had the key */
    uint64_t ns;
    double weighted_ns;
    size_t number; /* in the order of first votes, which settles a draw */
};

/* All zero to begin with. */
struct wly_ballot {
    struct wly_map index;
    WLY_ARRAY(struct wly_candidate) candidates;
    uint64_t total_ns;
};

/* Returns the candidate's number. */
size_t wly_vote(struct wly_ballot *ballot, uint64_t key, uint64_t subkey, const void *item,
                uint64_t ns, double weight);

/* Ends the voting, and puts the longest first. The winner's item is NULL if there was no vote. */
struct wly_candidate wly_ballot_count(struct wly_ballot *ballot);

void wly_ballot_free(struct wly_ballot *ballot);

/* One word for two pointers, such that nearby texts give no equal sums. */
static inline uint64_t wly_key_of_both(const void *first, const void *second)
{
    return (uintptr_t)first + 0x9E3779B97F4A7C15U * (uintptr_t)second;
}

#endif
