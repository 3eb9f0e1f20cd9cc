/* The shape of journeys: where they begin and end, as declared, given or inferred.
 * A kind of journey is named by the stage that began it. */
#ifndef WLY_ANALYSIS_SHAPE_H
#define WLY_ANALYSIS_SHAPE_H

#include "analysis/vocabulary.h"

enum wly_start {
    WLY_STARTS_NEVER,
    WLY_STARTS_SOMETIMES, /* it may also follow another stage */
    WLY_STARTS_ALWAYS
};

enum wly_trait {
    WLY_TRAIT_ENDS = 1 << 0,
    WLY_TRAIT_RESTS = 1 << 1, /* an id that has been linked on usually stops here */
    WLY_TRAIT_ALONE = 1 << 2, /* a first stage that nothing ever follows */
    WLY_TRAIT_SEEN = 1 << 3
};

struct wly_stage_shape {
    enum wly_start start;
    unsigned traits; /* over all kinds */
    bool varies_by_kind;
};

struct wly_shape {
    WLY_ARRAY(struct wly_stage_shape) stages;
    struct wly_map traits_by_kind; /* (kind, stage), where they differ from the stage's own */
    struct wly_map successions;    /* (stage, next stage) that have been seen on one id */
    uint32_t from, to;             /* given by the user, or WLY_NO_STAGE */
    uint64_t straggle_records;     /* the furthest that a link or a drop lay from its id's stages */
    bool ids_repeat;
    bool goes_on_after_end;
};

static inline unsigned wly_shape_traits(const struct wly_shape *shape, uint32_t kind,
                                        uint32_t stage)
{
    const struct wly_stage_shape *found = &shape->stages.items[stage];
    unsigned own =
        found->varies_by_kind ? (unsigned)wly_map_get(&shape->traits_by_kind, kind, stage) : 0;
    return own ? own : found->traits;
}

static inline bool wly_shape_completes(const struct wly_shape *shape, uint32_t kind, uint32_t stage)
{
    return shape->to == WLY_NO_STAGE ? wly_shape_traits(shape, kind, stage) & WLY_TRAIT_ENDS
                                     : stage == shape->to;
}

/* Gives every stage an entry, and lets what is declared or given override what is inferred. */
void wly_shape_complete(struct wly_shape *shape, const struct wly_vocabulary *vocabulary);
void wly_shape_free(struct wly_shape *shape);

/* Watches records, and infers the shape from the order of stages on each id. */
struct wly_inference;

struct wly_inference *wly_inference_new(const struct wly_vocabulary *vocabulary, const char *from);
void wly_inference_feed(struct wly_inference *inference, const struct whylate_batch *batch);

/* Whether it has seen every known stage and a link, and has learnt nothing new for a long while. */
bool wly_inference_is_settled(const struct wly_inference *inference);

/* With `has_ended`, it has seen all of the input, so an id's last stage is really its last. */
void wly_inference_conclude(struct wly_inference *inference, bool has_ended,
                            struct wly_shape *shape);
void wly_inference_free(struct wly_inference *inference);

#endif
