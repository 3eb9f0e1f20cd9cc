/* How the messages of a Chrome trace are found. Threads are written in any order, so what matters
 * of each event is sorted in spools, and no step holds more than one id's or one instant's points:
 *
 *   formats/chrome.c  reads the events: notes to `records`, slices to `edges` and `by_time`, and
 *                     the points of flows and async operations to `by_id`.
 *   messages.c        matches each id's points, with pair.c. Async stages go to `records`, and
 *                     those of flows to `by_time`.
 *   slices.c          follows each thread's slices through `by_time`. With waits.c it gives the
 *                     stages of flows their slices and causes, on the way to `records`.
 */
#ifndef WLY_IMPORT_CHROME_TRACE_H
#define WLY_IMPORT_CHROME_TRACE_H

#include "base/names.h"
#include "import/spool.h"

/* Writers put counters and addresses into names. Past so many kinds of event, the rest share one.
 */
#define WLY_CHROME_MAX_EVENT_KINDS 20000U

#define WLY_CHROME_NO_START UINT32_MAX

enum wly_chrome_kind {
    WLY_CHROME_SLICE, /* with its duration */
    WLY_CHROME_SLICE_BEGIN,
    WLY_CHROME_SLICE_END,
    WLY_CHROME_WAIT, /* a flow's hop begins; `stream` and `order` are those of the hop's end */
    WLY_CHROME_FLOW_START,
    WLY_CHROME_FLOW_STEP,
    WLY_CHROME_FLOW_FINISH,
    WLY_CHROME_ASYNC_BEGIN,
    WLY_CHROME_ASYNC_STEP,
    WLY_CHROME_ASYNC_END
};

/* `name`, `key` and `process` are numbers in the trace's `names`. */
struct wly_chrome_point {
    uint64_t time_ns;
    uint64_t end_ns;   /* of a slice; UINT64_MAX: never */
    uint64_t id;       /* 26 for "0x1a" too, until it is matched */
    uint64_t shown_id; /* as the file spells it, or 0 if that is the id */
    uint64_t order;    /* in the file, from 1 */
    uint32_t stream, process;
    uint32_t name;
    uint32_t key;       /* with `id`, equal for the points of one flow or one async operation */
    uint32_t queued_ms; /* how long a finish says that it waited, plus one; 0 if it does not say */
    uint8_t kind;
    bool is_own_slice;  /* it is carried by the slice `name` */
    bool binds_to_next; /* and not to the enclosing slice */
    bool can_nest;
    bool is_gpu_copy; /* PyTorch repeats an annotation on each GPU stream that works for it */

    /* Once it is matched. */
    uint32_t event, generation, flags;
    uint64_t launches; /* the `order` of the GPU kernel's point, if this is its launch call's */
};

struct wly_chrome_points {
    struct wly_chrome_point *items;
    size_t count, capacity;
};

struct wly_chrome_use {
    uint64_t count, ns;
};

struct wly_chrome_trace {
    struct wly_source *source;
    const char *slice_pattern; /* of the slices that are the only messages, or NULL */
    struct wly_spool *records, *edges, *by_id, *by_time;
    uint64_t point_count;
    bool has_messages;                     /* flows or async operations */
    bool has_original;                     /* a slice that fits the pattern, and is no GPU's copy */
    WLY_ARRAY(struct wly_chrome_use) uses; /* of each name by slices */
    struct wly_names names;
    WLY_ARRAY(uint64_t) last_slice_ns; /* by stream: when its last slice begins */
};

static inline const char *wly_chrome_name(const struct wly_chrome_trace *trace, uint32_t name)
{
    return name == WLY_NO_NAME ? "" : trace->names.texts.items[name];
}

/* points.c. */
void wly_chrome_spool_by_id(struct wly_spool *spool, const struct wly_chrome_point *point);
void wly_chrome_spool_by_time(struct wly_spool *spool, const struct wly_chrome_point *point);

/* Replaces `points` with all of the next id or instant. Returns 1, 0 at the end, or -1. */
int wly_chrome_next_points(struct wly_spool *spool, struct wly_chrome_points *points,
                           struct whylate_error *error);

/* Makes the record of a matched point. A flow's is bound to the slice of that name. */
void wly_chrome_add_stage(struct wly_chrome_trace *trace, const struct wly_chrome_point *point,
                          uint32_t slice);

/* pair.c. What a flow's point belongs to. */
struct wly_chrome_pairing {
    uint32_t start;   /* its place among the points, or WLY_CHROME_NO_START */
    bool is_doubtful; /* set for starts */
};

/* Pairs the points of one key and id, which are in time order, and may reorder those of one
 * instant. Free the result, which has an item for each point. */
struct wly_chrome_pairing *wly_chrome_pair_flows(struct wly_chrome_point *points, size_t count,
                                                 bool *overlaps);

/* messages.c. Sets the properties that count flows and operations. */
int wly_chrome_match(struct wly_chrome_trace *trace, struct whylate_error *error);

/* slices.c. With a `slice_pattern`, it adds those slices and their children to `by_id`. */
int wly_chrome_follow_slices(struct wly_chrome_trace *trace, struct whylate_error *error);

/* advice.c. "Step#12" gives "Step#*"; free it. */
char *wly_chrome_pattern_of(const char *name);

/* Sets the property "advice". */
void wly_chrome_advise(const struct wly_chrome_trace *trace);

#endif
