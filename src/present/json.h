/* Summaries and journeys as JSON, for the commands and the Python package alike. */
#ifndef WLY_PRESENT_JSON_H
#define WLY_PRESENT_JSON_H

#include "base/json.h"
#include "present/wording.h"

/* The whole answers of `summary` and of `explain`. */
void wly_json_summary(struct wly_json *json, const struct wly_analysis *analysis);
void wly_json_explanation(struct wly_json *json, const struct wly_analysis *analysis);

void wly_json_journey(struct wly_json *json, const struct wly_analysis *analysis,
                      const struct whylate_journey *journey);

/* The edges of the clock that ends the hop which fall within it. False unless both ends are exact.
 */
bool wly_hop_cycles(const struct whylate_reader *reader, const struct whylate_hop *hop,
                    uint64_t *cycles);

/* The hop's length in radio slots, which need not be whole. False unless it is of a slot trace,
 * whose clock may tick many times in a slot. */
bool wly_hop_slots(const struct whylate_reader *reader, const struct whylate_hop *hop,
                   double *slots);

/* How far the hop may be off because its ends are on different hosts. */
uint64_t wly_hop_uncertainty_ns(const struct whylate_reader *reader, const struct whylate_hop *hop);

/* Its members, in the object that is open. `exact` is the same in picoseconds. */
void wly_json_distribution(struct wly_json *json, const struct wly_analysis *analysis,
                           const struct whylate_distribution *time,
                           const struct whylate_distribution *exact);

void wly_json_doubts(struct wly_json *json, const struct whylate_summary *summary);

/* NAME_ns, and NAME_ps where the input has picoseconds. With "", they are "ns" and "ps". */
void wly_json_time(struct wly_json *json, const struct wly_analysis *analysis, const char *name,
                   uint64_t ns, uint64_t ps);

void wly_json_id(struct wly_json *json, const char *key, const struct wly_analysis *analysis,
                 uint64_t id);
void wly_json_backlog(struct wly_json *json, const char *key, const struct wly_analysis *analysis,
                      const struct whylate_backlog *backlog);

/* The numbers of the hops that complete journeys took, in path order. The caller frees them. */
uint32_t *wly_hops_in_order(const struct whylate_hop_summary *hops, size_t hop_count,
                            size_t *count);

/* The same for the causes that have a share in the tail, largest first. */
uint32_t *wly_tail_causes_in_order(const struct whylate_summary *summary, size_t *count);

#endif
