/* The order in which a saved slot trace happened. */
#include "import/nr/timeline.h"

#include <math.h>

#include "base/map.h"
#include "nr_trace/story.h"

#define MAX_CLOCK_NS (INT64_C(1) << 62)
#define USUAL_INTERRUPTION_NS INT64_C(40000000)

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

/* Tables list a slot's new blocks before its retransmissions, which had its first mini-slots. */
static enum wly_nr_moment_kind kind_of(int64_t event)
{
    if (event <= WHYLATE_NR_EVENT_ARRIVAL) {
        return WLY_NR_STEP_START;
    }
    if (event <= WHYLATE_NR_EVENT_GRANT || event == WHYLATE_NR_EVENT_TB_RETX) {
        return WLY_NR_SLOT_START;
    }
    return event >= WHYLATE_NR_EVENT_RACH_PREAMBLE ? WLY_NR_STEP_END : WLY_NR_SLOT_EVENT;
}

static void add_rows(struct wly_nr_timeline *timeline, const struct wly_nr_saved *saved)
{
    for (uint32_t i = 0; i < saved->events.count; i++) {
        const struct whylate_nr_event *row = &saved->events.items[i];
        if (saved->has_causes && nr_is_frame_record(row->event)) {
            continue;
        }
        *WLY_APPEND(&timeline->moments) = (struct wly_nr_moment){.time_ns = ns_of(row->t_ms),
                                                                 .run = row->run,
                                                                 .episode = row->episode,
                                                                 .kind = kind_of(row->event),
                                                                 .row = i};
    }
    for (uint32_t i = 0; i < saved->causes.count; i++) {
        const struct nr_cause_row *row = &saved->causes.items[i];
        *WLY_APPEND(&timeline->moments) = (struct wly_nr_moment){.time_ns = ns_of(row->t_ms),
                                                                 .run = row->run,
                                                                 .episode = row->episode,
                                                                 .kind = WLY_NR_CAUSE,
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

/* How far off a time may be that was saved from a 32-bit float. */
static int64_t rounding_ns(int64_t time_ns)
{
    return 1 + (time_ns >> 22);
}

/* From the start of the slot that completed a frame to its delivery. */
struct lag {
    int64_t ns, rounding_ns;
};

struct lags {
    WLY_ARRAY(struct lag) each;
    int64_t least_ns;
};

/* A frame comes into order with the last decoded block that begins before its end, or some slots
 * later if earlier bytes are given up. */
static struct lags measure_lags(const struct wly_nr_timeline *timeline,
                                const struct wly_nr_saved *saved)
{
    enum {
        MOST_LOOKED_BACK = 1024
    };
    struct wly_map last_ack = {0};
    size_t *earlier_ack = wly_allocate(saved->events.count + 1, sizeof *earlier_ack);
    struct lags lags = {.least_ns = INT64_MAX};
    for (size_t i = 0; i < timeline->moments.count; i++) {
        const struct wly_nr_moment *moment = &timeline->moments.items[i];
        if (moment->kind == WLY_NR_SLOT_SAMPLE) {
            continue;
        }
        const struct whylate_nr_event *row = &saved->events.items[moment->row];
        uint64_t channel = nr_channel_of(row);
        size_t ack = wly_map_get(&last_ack, channel, 0);
        if (row->event == WHYLATE_NR_EVENT_ACK) {
            earlier_ack[moment->row] = ack;
            wly_map_put(&last_ack, channel, 0, moment->row + 1);
        }
        for (int looked = 0;
             row->event == WHYLATE_NR_EVENT_DELIVERED && ack != 0 && looked < MOST_LOOKED_BACK;
             looked++) {
            if (saved->events.items[ack - 1].lo < row->hi) {
                int64_t lag_ns = moment->time_ns - ns_of(saved->events.items[ack - 1].t_ms);
                *WLY_APPEND(&lags.each) = (struct lag){lag_ns, rounding_ns(moment->time_ns)};
                lags.least_ns = WLY_MIN(lags.least_ns, lag_ns);
                break;
            }
            ack = earlier_ack[ack - 1];
        }
    }
    wly_map_free(&last_ack);
    free(earlier_ack);
    return lags;
}

/* Each mini-slot has a sample of its own. */
static bool has_mini_slots(const struct wly_nr_saved *saved)
{
    struct wly_map last_slot = {0};
    bool is_split = false;
    for (size_t i = 0; !is_split && i < saved->samples.count; i++) {
        const struct whylate_nr_sample *row = &saved->samples.items[i];
        uint64_t channel = nr_channel(row->env, row->robot, row->dir, row->run + row->episode);
        is_split = row->g >= 0 && wly_map_get(&last_slot, channel, 0) == (uint64_t)row->g + 1;
        wly_map_put(&last_slot, channel, 0, (uint64_t)WLY_MAX(row->g, 0) + 1);
    }
    wly_map_free(&last_slot);
    return is_split;
}

/* A lag is the offset plus the time to the end of the block: a slot, or less with mini-slots. So of
 * the lags within a slot of the least, the greatest is the offset and at most a slot. */
static void infer_offset(struct wly_nr_timeline *timeline, const struct wly_nr_saved *saved)
{
    struct lags lags = measure_lags(timeline, saved);
    int64_t half_symbol_ns = saved->slot_ns / NR_SYMBOLS_PER_SLOT / 2;
    int64_t greatest_ns = lags.least_ns;
    for (size_t i = 0; i < lags.each.count; i++) {
        const struct lag *lag = &lags.each.items[i];
        int64_t excess_ns = lag->ns - lags.least_ns;
        if (excess_ns > half_symbol_ns + 2 * lag->rounding_ns &&
            excess_ns < saved->slot_ns - half_symbol_ns - 2 * lag->rounding_ns) {
            greatest_ns = WLY_MAX(greatest_ns, lag->ns);
        }
    }
    if (lags.each.count > 0) {
        timeline->offset_ns = WLY_MAX(greatest_ns - saved->slot_ns, 0);
        double symbols = (double)lags.least_ns * NR_SYMBOLS_PER_SLOT / (double)saved->slot_ns;
        bool has_offset = timeline->offset_ns > 0 || fabs(symbols - round(symbols)) > 0.05;
        timeline->is_offset_unsure =
            has_offset && (greatest_ns > lags.least_ns || has_mini_slots(saved));
    }
    free(lags.each.items);
}

/* The default, unless some UE sent sooner after a handover. The change of cell that ends a link
 * failure brings no interruption. */
static int64_t infer_interruption_ns(const struct wly_nr_timeline *timeline,
                                     const struct wly_nr_saved *saved)
{
    struct wly_map handovers = {0}; /* by UE, to the time of its latest plus one */
    int64_t least_ns = USUAL_INTERRUPTION_NS;
    for (size_t i = 0; i < timeline->moments.count; i++) {
        const struct wly_nr_moment *moment = &timeline->moments.items[i];
        if (moment->kind != WLY_NR_SLOT_EVENT) {
            continue;
        }
        const struct whylate_nr_event *row = &saved->events.items[moment->row];
        uint64_t ue = nr_channel(row->env, row->robot, 0, row->run + row->episode);
        int64_t after_ns = (int64_t)wly_map_get(&handovers, ue, 0);
        if (row->event == WHYLATE_NR_EVENT_HANDOVER) {
            wly_map_put(&handovers, ue, 0, moment->time_ns + 1);
        } else if (row->event == WHYLATE_NR_EVENT_RLF_END && after_ns > 0) {
            wly_map_remove(&handovers, ue, 0);
        } else if (row->event == WHYLATE_NR_EVENT_TB_NEW && after_ns > 0) {
            least_ns = WLY_MIN(least_ns, WLY_MAX(moment->time_ns + 1 - after_ns, 0));
        }
    }
    wly_map_free(&handovers);
    return least_ns;
}

static void imply_from_event(struct wly_nr_timeline *timeline, const struct wly_nr_saved *saved,
                             struct wly_nr_moment moment)
{
    int64_t kind = saved->events.items[moment.row].event;
    if (kind == WHYLATE_NR_EVENT_DELIVERED) {
        /* The end of a slot, but for rounding; or else that of a mini-slot. */
        int64_t ordered_ns = WLY_MAX(moment.time_ns - timeline->offset_ns, 0);
        int64_t boundary_ns = (ordered_ns + saved->slot_ns / 2) / saved->slot_ns * saved->slot_ns;
        int64_t slack_ns = saved->slot_ns / NR_SYMBOLS_PER_SLOT / 2 + rounding_ns(moment.time_ns);
        bool ends_slot = llabs(ordered_ns - boundary_ns) <= slack_ns;
        moment.time_ns = WLY_MIN(moment.time_ns, ends_slot ? boundary_ns : ordered_ns);
        moment.kind = WLY_NR_IN_ORDER;
        *WLY_APPEND(&timeline->moments) = moment;
    } else if (kind == WHYLATE_NR_EVENT_HANDOVER) {
        moment.time_ns += timeline->interruption_ns;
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
        end_ns = moment->time_ns + (moment->kind >= WLY_NR_SLOT_START);
    }
    return end_ns < MAX_CLOCK_NS;
}

bool wly_nr_timeline_build(struct wly_nr_timeline *timeline, const struct wly_nr_saved *saved)
{
    add_rows(timeline, saved);
    NR_SORT(&timeline->moments, compare_moments);
    timeline->offset_ns = WLY_MAX(saved->offset_ns, 0);
    timeline->interruption_ns = saved->interruption_ns >= 0
                                    ? saved->interruption_ns
                                    : infer_interruption_ns(timeline, saved);
    if (saved->has_causes) {
        return join_runs(timeline, saved);
    }
    if (saved->offset_ns < 0) {
        infer_offset(timeline, saved);
    }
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
