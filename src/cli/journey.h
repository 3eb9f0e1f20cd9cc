/* A journey, as `explain` shows it. */
#ifndef WLY_CLI_JOURNEY_H
#define WLY_CLI_JOURNEY_H

#include "cli/analysis.h"

/* `rank` is its place among the slowest, from 1, or 0. */
void wly_print_journey(const struct wly_analysis *analysis, const struct whylate_journey *journey,
                       size_t rank);
void wly_json_journey(struct wly_json *json, const struct wly_analysis *analysis,
                      const struct whylate_journey *journey);

/* The edges of the clock that ends the hop which fall within it. False unless both ends are exact.
 */
bool wly_hop_cycles(const struct whylate_reader *reader, const struct whylate_hop *hop,
                    uint64_t *cycles);

/* How far the hop may be off because its ends are on different hosts. */
uint64_t wly_hop_uncertainty_ns(const struct whylate_reader *reader, const struct whylate_hop *hop);

#endif
