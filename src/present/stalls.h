/* Hardware's chains and standstills, in words and as JSON. */
#ifndef WLY_PRESENT_STALLS_H
#define WLY_PRESENT_STALLS_H

#include "present/chain.h"

static inline bool wly_chain_is_of_links(const struct whylate_journey *journey)
{
    return journey->chain_count && journey->chain->clock;
}

/* "was queued in r0->r1 for 190 noc cycles (190 ns), behind message 41". */
void wly_write_own_stall(FILE *out, const struct wly_analysis *analysis,
                         const struct whylate_step *step);

/* "dram, in refresh, left memreq waiting for 240 mem cycles (300 ns)". */
void wly_write_root_stall(FILE *out, const struct wly_analysis *analysis,
                          const struct whylate_step *step);

/* The root, and then the way to it. Each line begins with a line break. */
void wly_write_stalls(FILE *out, const struct wly_analysis *analysis,
                      const struct whylate_journey *journey);

/* What stood still when the trace ended, in whole lines; or NULL. The caller frees it. */
char *wly_word_standstills(const struct wly_analysis *analysis);

/* The members "deadlocks" and "standstills". */
void wly_json_standstills(struct wly_json *json, const struct wly_analysis *analysis);

/* What a step of hardware has beyond a thread's. */
void wly_json_stall(struct wly_json *json, const struct wly_analysis *analysis,
                    const struct whylate_step *step);

#endif
