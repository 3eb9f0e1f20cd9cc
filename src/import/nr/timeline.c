/* The order in which a saved slot trace happened. */
#include "import/nr/timeline.h"

#include <math.h>

#include "base/map.h"
#include "nr_trace/story.h"

#define MAX_CLOCK_NS (INT64_C(1) << 62)

static int64_t ns_of(double ms)
{
    return llround(ms * 1e6);
}

static int compare_moments(const void *left, const void *right)
{
    const struct wly_nr_moment *a = left;
    const struct wly_nr_moment *b = right;
    NR_ORDER_BY(a, b, run)
    NR_ORDER_BY(a, b, time_ns)
    NR_ORDER_BY(a, b, episode)
    NR_ORDER_BY(a, b, kind)
    return WLY_COMPARE(a->row, b->row);
}

static void add_rows(struct wly_nr_timeline *timeline, const struct wly_nr_saved *saved)
{
    for (uint32_t i = 0; i < saved->events.count; i++) {
        const struct whylate_nr_event *row = &saved->events.items[i];
        enum wly_nr_moment_kind kind =
            row->event >= WHYLATE_NR_EVENT_RACH_PREAMBLE ? WLY_NR_STEP_END : WLY_NR_SLOT_EVENT;
        *WLY_APPEND(&timeline->moments) = (struct wly_nr_moment){
            .time_ns = ns_of(row->t_ms),
            .run = row->run,
            .episode = row->episode,
            .kind = row->event <= WHYLATE_NR_EVENT_ARRIVAL ? WLY_NR_STEP_START : kind,
            .row = i};
    }
    for (uint32_t i = 0; i < saved->samples.count; i++) {
        const struct whylate_nr_sample *row = &saved->samples.items[i];
        *WLY_APPEND(&timeline->moments) = (struct wly_nr_moment){.time_ns = ns_of(row->t_ms),
                                                                 .run = row->run,
                                                                 .episode = row->episode,
                                                                 .kind = WLY_NR_SLOT_SAMPLE,
                                                                 .row = i};
    }
}

/* A frame comes into order with the last decoded block that begins before its end, or later if
 * earlier bytes are given up. So the offset is the least time from such a slot to a delivery. */
static int64_t infer_offset_ns(const struct wly_nr_timeline *timeline,
                               const struct wly_nr_saved *saved)
{
    enum {
        MOST_LOOKED_BACK = 1024
    };
    struct wly_map last_ack = {0};
    size_t *earlier_ack = wly_allocate(saved->events.count + 1, sizeof *earlier_ack);
    int64_t least_ns = INT64_MAX;
    for (size_t i = 0; i < timeline->moments.count; i++) {
        const struct wly_nr_moment *moment = &timeline->moments.items[i];
        if (moment->kind == WLY_NR_SLOT_SAMPLE) {
            continue;
        }
        const struct whylate_nr_event *row = &saved->events.items[moment->row];
        uint64_t channel = nr_channel(row->env, row->robot, row->dir, row->run + row->episode);
        size_t ack = wly_map_get(&last_ack, channel, 0);
        if (row->event == WHYLATE_NR_EVENT_ACK) {
            earlier_ack[moment->row] = ack;
            wly_map_put(&last_ack, channel, 0, moment->row + 1);
        }
        for (int looked = 0;
             row->event == WHYLATE_NR_EVENT_DELIVERED && ack != 0 && looked < MOST_LOOKED_BACK;
             looked++) {
            if (saved->events.items[ack - 1].lo < row->hi) {
                least_ns =
                    WLY_MIN(least_ns, moment->time_ns - ns_of(saved->events.items[ack - 1].t_ms) -
                                          saved->slot_ns);
                break;
            }
            ack = earlier_ack[ack - 1];
        }
    }
    wly_map_free(&last_ack);
    free(earlier_ack);
    return least_ns == INT64_MAX ? 0 : WLY_MAX(least_ns, 0);
}

static void imply_from_event(struct wly_nr_timeline *timeline, const struct wly_nr_saved *saved,
                             struct wly_nr_moment moment)
{
    int64_t kind = saved->events.items[moment.row].event;
    if (kind == WHYLATE_NR_EVENT_DELIVERED) {
        /* Rounding to a slot boundary undoes the error of times saved from 32-bit floats. */
        int64_t slots =
            (moment.time_ns - timeline->offset_ns + saved->slot_ns / 2) / saved->slot_ns;
        moment.time_ns = WLY_MIN(moment.time_ns, WLY_MAX(slots, 0) * saved->slot_ns);
        moment.kind = WLY_NR_IN_ORDER;
        *WLY_APPEND(&timeline->moments) = moment;
    } else if (kind == WHYLATE_NR_EVENT_HANDOVER) {
        moment.time_ns += saved->interruption_ns;
        moment.kind = WLY_NR_RESUMED;
        *WLY_APPEND(&timeline->moments) = moment;
    }
}

/* A state is taken to have begun right after the sample before the first that shows it. */
static void imply_from_sample(struct wly_nr_timeline *timeline, const struct wly_nr_saved *saved,
                              struct wly_nr_moment moment, struct wly_map *last_sample)
{
    const struct whylate_nr_sample *row = &saved->samples.items[moment.row];
    if (row->access < 0) {
        return;
    }
    uint64_t ue = nr_channel(row->env, row->robot, 0, row->run + row->episode);
    uint64_t found = wly_map_get(last_sample, ue, 0);
    const struct whylate_nr_sample *last = found ? &saved->samples.items[found - 1] : NULL;
    wly_map_put(last_sample, ue, 0, moment.row + 1);
    if (!last || last->access != row->access) {
        int64_t step_ns = saved->slot_ns * saved->slots_per_step;
        moment.time_ns = last ? ns_of(last->t_ms) : moment.time_ns / step_ns * step_ns;
        moment.kind = WLY_NR_NEXT_ACCESS;
        *WLY_APPEND(&timeline->moments) = moment;
    }
}

/* Each run begins at the end of the last step of the one before. */
static bool join_runs(struct wly_nr_timeline *timeline, const struct wly_nr_saved *saved)
{
    int64_t step_ns = saved->slot_ns * saved->slots_per_step;
    int64_t origin_ns = 0;
    int64_t end_ns = 0;
    timeline->tick_ns = saved->slot_ns;
    for (size_t i = 0; i < timeline->moments.count && end_ns < MAX_CLOCK_NS; i++) {
        struct wly_nr_moment *moment = &timeline->moments.items[i];
        if (i > 0 && moment->run != moment[-1].run) {
            origin_ns = (end_ns + step_ns - 1) / step_ns * step_ns;
        }
        timeline->tick_ns = (int64_t)wly_nr_clock(timeline->tick_ns, moment->time_ns).period_num;
        moment->origin_ns = origin_ns;
        moment->time_ns += origin_ns;
        end_ns = moment->time_ns + (moment->kind >= WLY_NR_SLOT_EVENT);
    }
    return end_ns < MAX_CLOCK_NS;
}

bool wly_nr_timeline_build(struct wly_nr_timeline *timeline, const struct wly_nr_saved *saved)
{
    add_rows(timeline, saved);
    NR_SORT(&timeline->moments, compare_moments);
    timeline->offset_ns =
        saved->offset_ns >= 0 ? saved->offset_ns : infer_offset_ns(timeline, saved);
    struct wly_map last_sample = {0};
    for (size_t i = 0, rows = timeline->moments.count; i < rows; i++) {
        struct wly_nr_moment moment = timeline->moments.items[i];
        if (moment.kind == WLY_NR_SLOT_SAMPLE) {
            imply_from_sample(timeline, saved, moment, &last_sample);
        } else {
            imply_from_event(timeline, saved, moment);
        }
    }
    wly_map_free(&last_sample);
    NR_SORT(&timeline->moments, compare_moments);
    return join_runs(timeline, saved);
}
