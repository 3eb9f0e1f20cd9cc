/* What the inference counts, and from which the shape is concluded. */
#ifndef WLY_ANALYSIS_EVIDENCE_H
#define WLY_ANALYSIS_EVIDENCE_H

#include "analysis/shape.h"

#define WLY_ANY_KIND WLY_NO_STAGE

/* Better evidence, where there is any, shuts out worse. */
enum wly_tier {
    WLY_TIER_WITNESS, /* an early id, followed for as long as the inference runs */
    WLY_TIER_RECENT,  /* a later one, which may be forgotten before its journey ends */
    WLY_TIER_LOSSY,   /* one that began while records were being lost */
    WLY_TIER_COUNT
};

/* How often, on one use of an id, the stage... */
struct wly_counts {
    uint64_t seen;
    uint64_t opens;     /* came first, on an id that nothing linked to */
    uint64_t follows;   /* came after another stage, or first on an id that was linked later */
    uint64_t continues; /* had another stage after it */
    uint64_t ends;      /* came last */
    uint64_t hands_on;  /* came last, on an id that was linked onwards */
    uint32_t successor; /* the usual next stage, by the Boyer-Moore majority vote */
    uint64_t successor_lead;
};

struct wly_evidence {
    uint32_t kind, stage;
    struct wly_counts tiers[WLY_TIER_COUNT];
};

struct wly_evidence_table {
    WLY_ARRAY(struct wly_evidence) items;
    struct wly_map index; /* (kind, stage) */
};

/* Sets the starts and traits. The shape's successions must be there already. */
void wly_shape_from_evidence(struct wly_shape *shape, const struct wly_evidence_table *table);

#endif
