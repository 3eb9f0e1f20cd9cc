/* The evidence for a shape: a map that counts facts, each at most once for a use of an id. The maps
 * of several slices simply add up. */
#ifndef WLY_JOURNEY_EVIDENCE_H
#define WLY_JOURNEY_EVIDENCE_H

#include "journey/node.h"

enum wly_fact_sort {
    /* In a use of this kind, the stage... */
    WLY_FACT_SEEN,
    WLY_FACT_OPENS,          /* came first, on an id that nothing linked to */
    WLY_FACT_FOLLOWS,        /* came after another stage, or first on an id that was linked later */
    WLY_FACT_SECOND,         /* came after the use's first stage, on an id that nothing linked to */
    WLY_FACT_STOPS,          /* came last */
    WLY_FACT_HANDS_ON,       /* came last, on an id that was linked on */
    WLY_FACT_CHAINS,         /* the same, to another of its own kind */
    WLY_FACT_OUTLIVES_LINKS, /* the same, after its own stream had stamped the last link */
    WLY_FACT_CALLED,         /* the same, and after all stages of its branches */
    WLY_FACT_TRAILED,        /* had any record after it */
    WLY_FACT_REPEATS,
    WLY_FACT_SPREADS,
    WLY_FACT_CROSSES, /* opened visits that overlapped without nesting */
    WLY_FACT_STAYS,   /* had another stage after it on its stream; once for each visit */
    WLY_FACT_LEAVES,  /* had none; likewise */
    WLY_FACT_MOVES,   /* was followed by two or more stages, none of them on its stream */
    /* With WLY_NO_STAGE, the use... */
    WLY_FACT_OVERLAPPED, /* began while its id was open */
    WLY_FACT_SURPLUS,    /* holds what may be the rest of such an earlier use */
    WLY_FACT_MERGED,
    WLY_FACT_REACHES_TO,
    /* Only a sample, in which no id is forgotten, can tell that after this last stage the id... */
    WLY_FACT_WAS_LAST,
    WLY_FACT_CAME_AGAIN,
    WLY_FACT_OUT_OF_TURN, /* came again, and not as a counter comes round */
    WLY_FACT_COUNT,
    /* These tell of another stage too. */
    WLY_FACT_NEXT = WLY_FACT_COUNT, /* the other came next after its last occurrence */
    WLY_FACT_NEXT_LINKED,           /* the same, on an id that was linked on */
    WLY_FACT_SENDS,                 /* it came on a sender, before the receiver stamped the other */
    WLY_FACT_BEFORE,                /* it first came before the other did */
    WLY_FACT_AWAITED,               /* it ended a branch just before the other stage's turn */
    WLY_FACT_NOT_AWAITED,           /* it ended a branch after that */
    /* With WLY_NO_STAGE, `other` is the use's size. */
    WLY_FACT_STEPS,
    WLY_FACT_STREAMS,
    WLY_FACT_DECLARED_ENDS
};

struct wly_fact {
    uint32_t kind, stage, other;
    uint16_t sort;
    uint16_t is_lossy; /* records were lost meanwhile, so it counts only for want of better */
};

struct wly_facts {
    WLY_ARRAY(struct wly_fact) all;
};

void wly_evidence_add(struct wly_map *evidence, struct wly_fact fact, uint64_t count);
uint64_t wly_evidence_count(const struct wly_map *evidence, struct wly_fact fact);
struct wly_fact wly_fact_of(const struct wly_map_slot *slot);

/* What a concluded node's own steps show. It is the same for nodes with one signature. With
 * `may_go_on`, the input was cut short, so that its last stage says nothing. */
void wly_list_facts(const struct wly_node *node, bool is_lossy, bool may_go_on,
                    struct wly_facts *facts);

/* Counts what its links show. */
void wly_evidence_add_links(struct wly_map *evidence, const struct wly_node *node);

#endif
