/* What waited at each hardware link in a stretch of an input, simulated or from a waveform. Feed it
 * that stretch's records in order. base/waits.h describes them. */
#ifndef WLY_CAUSE_LINK_HISTORY_H
#define WLY_CAUSE_LINK_HISTORY_H

#include "base/waits.h"
#include "stream/link_names.h"

/* Some edges of one unit in which one transaction waited for one reason. */
struct wly_hold {
    double since_ns, until_ns; /* for weighing; the ticks are exact */
    uint64_t since_ticks, until_ticks;
    uint32_t stream;
    enum wly_wait_cause cause;
    uint64_t link, on; /* or WLY_NO_LINK */
    uint64_t id, behind;
    const char *activity; /* equal names are one pointer */
    bool has_id, has_behind;
    bool is_unshown; /* an output may have held it up */
    bool is_open;    /* it still waited when the trace ended */
};

struct wly_holds {
    WLY_ARRAY(struct wly_hold) all; /* by their ends */
};

struct wly_passage {
    double time_ns;
    uint64_t id;
};

struct wly_passages {
    struct wly_passage *items;
    size_t count, capacity;
};

struct wly_link_past {
    uint64_t number;
    uint32_t input;
    uint32_t sender, receiver; /* streams plus 1; 0 if not seen */
    struct wly_holds stalls;   /* in which the receiver left its head waiting */
    struct wly_holds stays;    /* of what had left it, until that left another link */
    struct wly_passages passages;
    struct wly_passages signals; /* what passed without an id, as credits do */
    bool is_channel;             /* of a waveform */
    struct wly_hold refusal;     /* open, if it kept what its sender held when the trace ended */
    uint64_t
        latest_came_ticks; /* of all that it was sent or refused, when that came to the sender */
};

/* Set the first two, and zero the rest. */
struct wly_link_history {
    const struct whylate_reader *reader;
    struct wly_names *texts; /* the caller's */
    WLY_ARRAY(struct wly_link_term) terms;
    WLY_ARRAY(struct wly_link_past *) links;
    struct wly_map by_number;               /* and input */
    struct wly_map transactions;            /* by id and input */
    WLY_ARRAY(struct wly_sending) sendings; /* by stream */
    struct wly_link_names names;
    size_t items, items_kept;
    bool has_loss;
};

/* Whether the input's events are those of links. */
bool wly_has_links(const struct whylate_reader *reader);

/* The wait that a record ends, if it is a wait's or a link's stage with such a cause. `previous` is
 * the transaction's record before it, or NULL. */
bool wly_hold_of(struct wly_link_history *history, const struct whylate_record *record,
                 const struct whylate_record *previous, struct wly_hold *hold);

bool wly_is_open_wait(struct wly_link_history *history, const struct whylate_record *record);

void wly_link_history_take(struct wly_link_history *history, const struct whylate_record *record);

/* Lets go of what ended before that time and is not open, once there is enough of it. */
void wly_link_history_forget(struct wly_link_history *history, uint64_t before_ns);

void wly_link_history_free(struct wly_link_history *history);

/* `stream` is any of that input's. NULL if nothing was seen of the link. */
const struct wly_link_past *wly_link_past_of(const struct wly_link_history *history,
                                             uint32_t stream, uint64_t link);

/* The longest that the transaction has been held up so far, or NULL. Its own time in a unit counts
 * only if that unit sent nothing for most of it. */
const struct wly_hold *wly_longest_hold_of(const struct wly_link_history *history, uint32_t stream,
                                           uint64_t id);

/* A module of a waveform has a stream for each of its clocks. */
bool wly_is_one_unit(const struct wly_link_history *history, uint32_t stream, uint32_t other);

static inline bool wly_is_output_of(const struct wly_link_history *history,
                                    const struct wly_link_past *link, uint32_t stream)
{
    return link->sender && wly_is_one_unit(history, link->sender - 1, stream);
}

/* Its label, or else "sender->receiver", or else its number. It lasts as long as the texts. */
const char *wly_link_text(struct wly_link_history *history, uint32_t stream, uint64_t link);

/* The index of the first item whose `member` is after a time. */
#define WLY_FIRST_PAST(array, member, time_ns)               \
    __extension__({                                          \
        size_t low = 0;                                      \
        for (size_t high = (array)->count; low < high;) {    \
            const size_t middle = low + (high - low) / 2;    \
            if ((array)->items[middle].member > (time_ns)) { \
                high = middle;                               \
            } else {                                         \
                low = middle + 1;                            \
            }                                                \
        }                                                    \
        low;                                                 \
    })

static inline double wly_hold_ns(const struct wly_hold *hold)
{
    return hold->until_ns - hold->since_ns;
}

static inline double wly_hold_overlap_ns(const struct wly_hold *hold, double since_ns,
                                         double until_ns)
{
    return WLY_MAX(WLY_MIN(hold->until_ns, until_ns) - WLY_MAX(hold->since_ns, since_ns), 0);
}

#endif
