#include "import/chrome/waits.h"

enum fact {
    SINCE_NS,
    BUSY_BEFORE_NS,
    LAUNCHED_NS /* when the call that launched a GPU kernel returned */
};

static void put_fact(struct wly_chrome_waits *waits, uint64_t order, enum fact fact, uint64_t ns)
{
    wly_map_put(&waits->facts, order, fact, WLY_MIN(ns, UINT64_MAX - 1) + 1);
}

/* 0 if it is not known. */
static uint64_t take_fact(struct wly_chrome_waits *waits, uint64_t order, enum fact fact)
{
    uint64_t found = wly_map_get(&waits->facts, order, fact);
    wly_map_remove(&waits->facts, order, fact);
    return found ? found - 1 : 0;
}

static void advance(struct wly_chrome_work *work, uint64_t time_ns)
{
    if (work->is_busy && work->end_ns <= time_ns) {
        work->busy_ns += work->end_ns - work->begin_ns;
        work->idle_since_ns = work->end_ns;
        work->is_busy = false;
    }
}

void wly_chrome_begin_work(struct wly_chrome_work *work, const struct wly_chrome_point *slice)
{
    advance(work, slice->time_ns);
    work->begin_ns = slice->time_ns;
    work->end_ns = slice->end_ns;
    work->is_busy = true;
}

void wly_chrome_begin_wait(struct wly_chrome_waits *waits, struct wly_chrome_work *work,
                           const struct wly_chrome_point *wait)
{
    advance(work, wait->time_ns);
    uint64_t begun_ns = work->is_busy ? wait->time_ns - work->begin_ns : 0;
    put_fact(waits, wait->order, SINCE_NS, wait->time_ns);
    put_fact(waits, wait->order, BUSY_BEFORE_NS, work->busy_ns + begun_ns);
}

void wly_chrome_note_launch(struct wly_chrome_waits *waits, const struct wly_chrome_point *start,
                            uint64_t returns_ns)
{
    put_fact(waits, start->launches, LAUNCHED_NS, returns_ns);
}

/* Gives the time from `*since_ns` on to a cause. */
static void add_cause(const struct wly_chrome_waits *waits, const struct wly_chrome_point *point,
                      const char *cause, uint64_t *since_ns, uint64_t until_ns)
{
    if (until_ns <= *since_ns) {
        return;
    }
    struct whylate_event event = {
        .name = cause, .kind = WHYLATE_KIND_CAUSE, .space = "flow", .cause = cause, .phase = 1};
    struct whylate_record record = {
        .time_ns = until_ns,
        .id = point->id,
        .stream = point->stream,
        .event = wly_source_event(waits->trace->source, &event),
        .generation = point->generation,
    };
    wly_spool_add_record(waits->trace->records, &record);
    *since_ns = until_ns;
}

/* Time that the receiving thread spent in slices that are over is time in its queue. Before that, a
 * GPU kernel waits for the call that launches it. */
void wly_chrome_end_wait(struct wly_chrome_waits *waits, struct wly_chrome_work *work,
                         const struct wly_chrome_point *point)
{
    if (!wly_map_get(&waits->facts, point->order, SINCE_NS)) {
        return;
    }
    uint64_t since_ns = take_fact(waits, point->order, SINCE_NS);
    uint64_t busy_before_ns = take_fact(waits, point->order, BUSY_BEFORE_NS);
    uint64_t launched_ns = take_fact(waits, point->order, LAUNCHED_NS);
    advance(work, point->time_ns);
    uint64_t busy_ns = work->idle_since_ns > since_ns ? work->busy_ns - busy_before_ns : 0;
    uint64_t queued_ns = busy_ns ? work->idle_since_ns - busy_ns : point->time_ns;
    add_cause(waits, point, "launch", &since_ns, WLY_MIN(launched_ns, queued_ns));
    if (busy_ns) {
        add_cause(waits, point, "unknown", &since_ns, queued_ns);
        add_cause(waits, point, "queued", &since_ns, work->idle_since_ns);
    }
}
