/* Hops' names for a column that has too little room for them.
 *
 * First the parts go that two thirds of the stages share, as long as the stages stay distinct:
 *
 *     rlc.decoded.timestamp → pdcp.decoded.timestamp      rlc.decoded → pdcp.decoded
 *
 * In a name that is still too long, the second stage loses the beginning that it repeats:
 *
 *     redis: GetDriver start → redis: GetDriver finish    redis: GetDriver start → …finish
 */
#ifndef WLY_PRESENT_SHORT_NAMES_H
#define WLY_PRESENT_SHORT_NAMES_H

#include <whylate/explain.h>

#include "base/names.h"

/* Start with {.room = characters}, add every hop, shorten, and then ask for the names. */
struct wly_short_names {
    size_t room;
    struct wly_names whole, shortened; /* of stages, by the same numbers */
    WLY_ARRAY(uint32_t) ends;          /* two for each hop */
    char *note;                        /* a sentence on what was left out, or NULL */
};

void wly_short_names_add(struct wly_short_names *names, const char *from, const char *to);
void wly_short_names_shorten(struct wly_short_names *names);

/* "a → b", of a hop that was added. The caller frees it. */
char *wly_short_name(const struct wly_short_names *names, const char *from, const char *to);

/* The same, with "(2)" for the pair's second time in a journey. */
char *wly_short_hop_name(const struct wly_short_names *names,
                         const struct whylate_hop_summary *hop);

void wly_short_names_free(struct wly_short_names *names);

#endif
