/* What is kept of a Chrome trace to find its messages. Threads are written in any order, so they
 * can only be matched once all of it is read: formats/chrome.c, then slices.c, then messages.c. */
#ifndef WLY_READ_CHROME_TRACE_H
#define WLY_READ_CHROME_TRACE_H

#include "base/names.h"
#include "read/source.h"

/* Writers put counters and addresses into names. Past so many kinds of event, the rest share one.
 */
#define WLY_CHROME_MAX_EVENT_KINDS 20000U

enum wly_chrome_kind {
    WLY_CHROME_SLICE, /* with its duration */
    WLY_CHROME_SLICE_BEGIN,
    WLY_CHROME_SLICE_END,
    WLY_CHROME_FLOW_START,
    WLY_CHROME_FLOW_STEP,
    WLY_CHROME_FLOW_FINISH,
    WLY_CHROME_ASYNC_BEGIN,
    WLY_CHROME_ASYNC_STEP,
    WLY_CHROME_ASYNC_END
};

/* `name`, `slice`, `key` and `process` are numbers in the trace's `names`. */
struct wly_chrome_point {
    uint64_t time_ns;
    uint64_t end_ns; /* of a slice, or of the one that a flow's point begins; UINT64_MAX: never */
    uint64_t id;
    uint32_t order; /* in the file */
    uint32_t stream, process;
    uint32_t name;
    uint32_t key;   /* equal for the points of one flow or one async operation */
    uint32_t slice; /* the name of the slice that a flow's point is bound to, or WLY_NO_NAME */
    uint8_t kind;
    bool binds_to_next; /* and not to the enclosing slice */
    bool can_nest;
};

/* An outermost slice. */
struct wly_chrome_work {
    uint64_t begin_ns, end_ns;
    uint64_t busy_before_ns; /* the sum of the thread's earlier ones */
};

struct wly_chrome_thread {
    WLY_ARRAY(struct wly_chrome_work) work;
};

struct wly_chrome_trace {
    struct wly_source *source;
    struct wly_names names;
    WLY_ARRAY(struct wly_chrome_point) points;
    WLY_ARRAY(struct wly_chrome_thread) threads; /* by stream */
};

static inline const char *wly_chrome_name(const struct wly_chrome_trace *trace, uint32_t name)
{
    return name == WLY_NO_NAME ? "" : trace->names.texts.items[name];
}

/* Sorts the points, binds flows to slices and notes each thread's work. Slices with the name that
 * --slice gives, and their children, are added as async points. */
int wly_chrome_nest_slices(struct wly_chrome_trace *trace, struct whylate_error *error);

/* The time in (since, until] that a thread spent in slices that were over by then, and the end of
 * the last of those. */
uint64_t wly_chrome_busy_ns(const struct wly_chrome_trace *trace, uint32_t stream,
                            uint64_t since_ns, uint64_t until_ns, uint64_t *end_ns);

void wly_chrome_push_messages(struct wly_chrome_trace *trace);

#endif
