/* The sorts of doubt that can touch one journey. analysis/doubts.c has their words. */
#ifndef WLY_JOURNEY_DOUBT_H
#define WLY_JOURNEY_DOUBT_H

#include <whylate/explain.h>

enum wly_doubt {
    WLY_DOUBT_LOSSY,
    WLY_DOUBT_SKEWED,
    WLY_DOUBT_REUSED_ID,
    WLY_DOUBT_SHARED_IDS,
    WLY_DOUBT_OPTIONAL_END,
    WLY_DOUBT_OPTIONAL_FIRST,
    WLY_DOUBT_TWO_TASKS,
    WLY_DOUBT_MISSING_BRANCH,
    WLY_DOUBT_UNCERTAIN_LINK,
    WLY_DOUBT_PARTIAL,
    WLY_DOUBT_REORDERED,
    WLY_DOUBT_CLAMPED,
    WLY_DOUBT_PIPELINED,
    WLY_DOUBT_PUSHED,
    /* The rest raise no flag. */
    WLY_DOUBT_ARRIVAL_UNKNOWN,
    WLY_DOUBT_FRAMING_UNKNOWN,
    WLY_DOUBT_MAYBE_ABANDONED,
    WLY_DOUBT_AFTER_END,
    WLY_DOUBT_SEND_RETURNED,
    WLY_DOUBT_FOLDED,
    WLY_DOUBT_COUNT
};

#define WLY_DOUBT(name) (1U << WLY_DOUBT_##name)

static inline uint32_t wly_flags_of_doubts(uint32_t doubts)
{
    const uint32_t ambiguous = WLY_DOUBT(REUSED_ID) | WLY_DOUBT(SHARED_IDS) |
                               WLY_DOUBT(OPTIONAL_END) | WLY_DOUBT(OPTIONAL_FIRST) |
                               WLY_DOUBT(TWO_TASKS) | WLY_DOUBT(MISSING_BRANCH) |
                               WLY_DOUBT(UNCERTAIN_LINK) | WLY_DOUBT(PIPELINED) | WLY_DOUBT(PUSHED);
    return (doubts & WLY_DOUBT(LOSSY) ? WHYLATE_JOURNEY_LOSSY : 0) |
           (doubts & WLY_DOUBT(SKEWED) ? WHYLATE_JOURNEY_SKEWED : 0) |
           (doubts & ambiguous ? WHYLATE_JOURNEY_AMBIGUOUS : 0) |
           (doubts & WLY_DOUBT(PARTIAL) ? WHYLATE_JOURNEY_PARTIAL : 0) |
           (doubts & WLY_DOUBT(REORDERED) ? WHYLATE_JOURNEY_REORDERED : 0) |
           (doubts & WLY_DOUBT(CLAMPED) ? WHYLATE_JOURNEY_CLAMPED : 0);
}

#endif
