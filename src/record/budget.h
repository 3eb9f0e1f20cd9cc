/* How much shared memory a recorder may take. Most of it must stay free: a program that finds it
 * full dies of SIGBUS on its own pages.
 *
 * The pool is what would be free without whylate. This user's recorders share a third of it. Past
 * that, a recorder or a thread still gets the least that it can work with, up to 45% in all. Each
 * recorder states its claim in its area, and finds the others' there.
 *
 * Call these inside a wly_guard.
 */
#ifndef WLY_RECORD_BUDGET_H
#define WLY_RECORD_BUDGET_H

#include <stdint.h>

struct whylate_recorder;
struct wly_area;

/* The latest look at the file system and the other recorders. */
struct wly_budget {
    struct wly_area *area; /* where the claim is stated; the recorder's, once that has started */
    uint64_t pool_bytes;
    uint64_t others_bytes;
    uint64_t others_rings, other_recorders; /* in the same capture */
    uint64_t unchecked_bytes;               /* what may still be claimed without another look */
};

enum wly_need {
    WLY_NEED_DEFINITIONS, /* may be cut a long way */
    WLY_NEED_SPARES,      /* and so may these */
    WLY_NEED_RING,        /* is cut the more, the more rings the capture has */
    WLY_NEED_LARGE_RING,  /* larger than the default, so someone has asked for it */
    WLY_NEED_GROWTH       /* `least_bytes` is what the ring has already */
};

/* Returns how much of `wanted_bytes` the caller may take: whole blocks, and but for growth at least
 * `least_bytes`. Or 0, if there is no room. */
uint64_t wly_budget_claim(struct whylate_recorder *recorder, enum wly_need need,
                          uint64_t wanted_bytes, uint64_t least_bytes);

/* Commits claimed pages. If that fails, the claim is given up. */
int wly_budget_commit(struct whylate_recorder *recorder, void *memory, uint64_t bytes);
void wly_budget_give_up(struct whylate_recorder *recorder, uint64_t bytes);

#endif
