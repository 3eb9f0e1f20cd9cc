/* The shape of journeys: how each stage behaves, as declared or as the evidence shows. A kind is
 * named by its first stage, and a branch's kind by the stage that opens it. */
#ifndef WLY_JOURNEY_SHAPE_H
#define WLY_JOURNEY_SHAPE_H

#include "base/pack.h"
#include "journey/vocabulary.h"

#define WLY_ANY_KIND WLY_NO_STAGE
#define WLY_OF_LINKS (WLY_NO_STAGE - 1) /* in a kind's place, with a link's event as the stage */

/* One use in five makes a habit. A stage that comes again in one of ten is still a retry. */
#define WLY_USUAL_PART 5U

/* Of a stage within a kind. */
enum wly_trait {
    WLY_TRAIT_KNOWN = 1 << 0,
    WLY_TRAIT_ENDS = 1 << 1,
    WLY_TRAIT_MAY_NOT_END = 1 << 2,   /* some stop here and some go on */
    WLY_TRAIT_RESTS = 1 << 3,         /* an id that has been linked on may stop here */
    WLY_TRAIT_MAY_NOT_REST = 1 << 4,  /* but some go on */
    WLY_TRAIT_RACES = 1 << 5,         /* for the last place, with other ends */
    WLY_TRAIT_USUAL_END = 1 << 6,     /* an end that most of the kind pass */
    WLY_TRAIT_MAY_REQUEUE = 1 << 7,   /* an end after which the same message may begin again */
    WLY_TRAIT_MAY_SPLIT = 1 << 8,     /* what follows may be another task's, with the same id */
    WLY_TRAIT_SEND_RETURNED = 1 << 9, /* its sender stamps it after handing over */
    WLY_TRAIT_LOOPS = 1 << 10,        /* one stream usually stamps it again */
    WLY_TRAIT_SPREADS = 1 << 11,      /* other streams usually do */
    WLY_TRAIT_FANS_OUT = 1 << 12,     /* and side by side, rather than one after another */
    WLY_TRAIT_STAYS = 1 << 13,        /* its stream usually stamps another stage after it */
    WLY_TRAIT_COMMON = 1 << 14,       /* half of the kind or more pass it */
    WLY_TRAIT_FINAL = 1 << 15,        /* no record has come after it. This changes no answer. */
    /* For any kind only. */
    WLY_TRAIT_FIRST = 1 << 16,
    WLY_TRAIT_FOLLOWS = 1 << 17, /* a first stage that often comes second */
    WLY_TRAIT_ENDS_SOME_KIND = 1 << 18
};

/* With WLY_NO_STAGE as the stage. */
enum wly_kind_trait {
    WLY_KIND_OVERLAPS = 1 << 1, /* an id has begun again while it was open */
    WLY_KIND_COLLIDES = 1 << 2, /* often, and the earlier message has then gone on */
    WLY_KIND_MAY_LACK_FIRST = 1 << 3,
    WLY_KIND_MERGES = 1 << 4,
    WLY_KIND_REACHES_TO = 1 << 5,
    WLY_KIND_IDS_REPEAT = 1 << 6, /* for any kind only */
};
#define WLY_KIND_USUAL_ENDS_SHIFT 20 /* their number is in the bits from here on */

#define WLY_LINK_LEADS_NOWHERE (1 << 1) /* none of its children has a stage */

/* Of one stage against another. */
enum wly_order {
    WLY_ORDER_RACES = 1 << 0,       /* it has come both before and after it */
    WLY_ORDER_OFTEN_AFTER = 1 << 1, /* and after it in one use of five */
    WLY_ORDER_NOT_AWAITED = 1 << 2  /* it ends a branch whose parent usually goes on without it */
};

/* All zero but for `from` and `to` is the shape of which nothing is known. */
struct wly_shape {
    struct wly_map traits; /* by kind and stage */
    struct wly_map orders; /* by two stages */
    /* By kind and fact. For STEPS, STREAMS and DECLARED_ENDS, the least that nearly all of the kind
     * have; for LEAVES, how many branches end side by side under one id. */
    struct wly_map sizes;
    uint32_t from, to; /* given by the user, or WLY_NO_STAGE */
};

static inline unsigned wly_shape_traits(const struct wly_shape *shape, uint32_t kind,
                                        uint32_t stage)
{
    uint64_t own = wly_map_get(&shape->traits, kind, stage);
    return (unsigned)(own || stage == WLY_NO_STAGE || kind == WLY_OF_LINKS
                          ? own
                          : wly_map_get(&shape->traits, WLY_ANY_KIND, stage));
}

static inline unsigned wly_shape_order(const struct wly_shape *shape, uint32_t stage,
                                       uint32_t other)
{
    return (unsigned)wly_map_get(&shape->orders, stage, other);
}

/* An end that branches under one id reach in any order. */
static inline bool wly_ends_beside_others(unsigned traits)
{
    return traits & WLY_TRAIT_ENDS && traits & (WLY_TRAIT_RACES | WLY_TRAIT_FANS_OUT);
}

static inline unsigned wly_shape_usual_ends(const struct wly_shape *shape, uint32_t kind)
{
    return wly_shape_traits(shape, kind, WLY_NO_STAGE) >> WLY_KIND_USUAL_ENDS_SHIFT;
}

/* Replaces the shape by what the evidence shows, if that could change an answer, and says whether
 * it did. `reuse` is the evidence that only a sample gives; see evidence.h. */
bool wly_shape_conclude(struct wly_shape *shape, const struct wly_map *evidence,
                        const struct wly_map *reuse, const struct wly_vocabulary *vocabulary);

void wly_shape_pack(struct wly_pack *pack, struct wly_shape *shape);
void wly_shape_free(struct wly_shape *shape);

#endif
