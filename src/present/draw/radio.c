#include "present/draw/radio.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/units.h"

/* The slots shown: all of a short trace, else those around one frame, and never more than can be
 * told apart. */
#define WHOLE_TRACE_SLOTS 320
#define LEAST_SLOTS 200
#define MAX_SLOTS 2000

const struct wly_paint wly_new_block_paint = {WLY_INK_BLUE, WLY_HATCH_NONE, false};
const struct wly_paint wly_retransmission_paint = {WLY_INK_RED, WLY_HATCH_RISING, true};

const char *wly_direction_name(int64_t direction)
{
    return direction == WHYLATE_NR_DL ? "downlink" : "uplink";
}

static bool matches(int64_t wanted, int64_t value)
{
    return wanted < 0 || wanted == value;
}

static bool is_wanted(const struct wly_draw_settings *settings,
                      const struct whylate_nr_frame *frame)
{
    return matches(settings->env, frame->env) && matches(settings->ue, frame->robot) &&
           matches(settings->direction, frame->dir) && matches(settings->run, frame->run);
}

/* The slowest delivered frame that the settings allow, or else the first. */
static const struct whylate_nr_frame *choose_frame(const struct whylate_nr_tables *tables,
                                                   const struct wly_draw_settings *settings,
                                                   const struct whylate_journey *chosen)
{
    const struct whylate_nr_frame *best = NULL;
    double best_ms = -1;
    for (size_t i = 0; i < tables->frame_count; i++) {
        const struct whylate_nr_frame *frame = &tables->frames[i];
        bool is_outside = frame->arrival_ms * 1e6 >= (double)settings->until_ns ||
                          frame->end_ms * 1e6 < (double)settings->since_ns;
        if (!is_wanted(settings, frame) ||
            (chosen ? (uint64_t)frame->frame != chosen->id : is_outside)) {
            continue;
        }
        double delay_ms = frame->status == WHYLATE_NR_DELIVERED ? frame->delay_ms : 0;
        if (!best || delay_ms > best_ms) {
            best = frame;
            best_ms = delay_ms;
        }
    }
    return best;
}

static int choose_ue(struct wly_radio *radio, const struct wly_draw_settings *settings,
                     const char *path, struct whylate_error *error)
{
    const struct whylate_nr_tables *tables = radio->tables;
    const struct whylate_nr_frame *frame = radio->frame;
    radio->run = frame ? frame->run : WLY_MAX(settings->run, 0);
    radio->direction = frame ? frame->dir : WLY_MAX(settings->direction, 0);
    if (radio->direction == WHYLATE_NR_DL && !tables->dl) {
        return wly_fail(error, "%s has no downlink; leave out --direction", path);
    }
    for (size_t i = 0; i < tables->pair_count; i++) {
        const struct whylate_nr_pair *pair = &tables->pairs[i];
        if (matches(frame ? frame->env : settings->env, pair->env) &&
            matches(frame ? frame->robot : settings->ue, pair->robot)) {
            radio->env = pair->env;
            radio->ue = pair->robot;
            return 0;
        }
    }
    return wly_fail(error,
                    "%s does not trace that UE; give --ue one that it does, such as %" PRId64
                    ":%" PRId64,
                    path, tables->pairs->env, tables->pairs->robot);
}

/* When the trace of the chosen run begins and ends. False if it has no rows. */
static bool find_extent(const struct wly_radio *radio, double *first_ms, double *last_ms)
{
    const struct whylate_nr_tables *tables = radio->tables;
    *first_ms = INFINITY;
    *last_ms = -INFINITY;
    for (size_t i = 0; i < tables->event_count + tables->sample_count; i++) {
        bool is_event = i < tables->event_count;
        size_t row = is_event ? i : i - tables->event_count;
        if ((is_event ? tables->events[row].run : tables->samples[row].run) == radio->run) {
            double t_ms = is_event ? tables->events[row].t_ms : tables->samples[row].t_ms;
            *first_ms = fmin(*first_ms, t_ms);
            *last_ms = fmax(*last_ms, t_ms + tables->slot_ms);
        }
    }
    return *first_ms < *last_ms;
}

static void centre_on_frame(struct wly_radio *radio, double first_ms, double last_ms)
{
    double slot_ms = radio->tables->slot_ms;
    const struct whylate_nr_frame *frame = radio->frame;
    double arrival_ms = frame ? frame->arrival_ms : first_ms;
    double frame_ms = frame && isfinite(frame->end_ms) ? frame->end_ms - arrival_ms : 0;
    double span_ms = fmin(fmax(1.4 * frame_ms, LEAST_SLOTS * slot_ms), MAX_SLOTS * slot_ms);
    /* Of a frame too long to fit, the end is shown, where its blocks are. */
    double since_ms = arrival_ms + frame_ms + fmax(span_ms - frame_ms, span_ms / 5) / 2 - span_ms;
    radio->since_ms = fmax(first_ms, fmin(since_ms, last_ms - span_ms));
    radio->since_ms = floor(radio->since_ms / slot_ms) * slot_ms;
    radio->until_ms = fmin(last_ms, radio->since_ms + span_ms + slot_ms);
}

static int choose_window(struct wly_radio *radio, const struct wly_draw_settings *settings,
                         const char *path, struct whylate_error *error)
{
    double slot_ms = radio->tables->slot_ms;
    if (!find_extent(radio, &radio->since_ms, &radio->run_ms)) {
        radio->since_ms = 0;
        radio->until_ms = radio->run_ms = slot_ms;
        return settings->run < 0 ? 0
                                 : wly_fail(error, "%s has no run %" PRId64 "; runs count from 0",
                                            path, radio->run);
    }
    radio->until_ms = radio->run_ms;
    if (!settings->has_window) {
        if (radio->until_ms - radio->since_ms > WHOLE_TRACE_SLOTS * slot_ms) {
            centre_on_frame(radio, radio->since_ms, radio->until_ms);
        }
        return 0;
    }
    radio->since_ms = (double)settings->since_ns / 1e6;
    radio->until_ms = fmin(radio->run_ms, settings->until_ns == UINT64_MAX
                                              ? radio->since_ms + WHOLE_TRACE_SLOTS * slot_ms
                                              : (double)settings->until_ns / 1e6);
    if (radio->until_ms <= radio->since_ms) {
        return wly_fail(error, "%s ends at %g ms; give an earlier --since", path, radio->run_ms);
    }
    if (radio->until_ms - radio->since_ms > MAX_SLOTS * slot_ms) {
        return wly_fail(error,
                        "%s: at most %d slots can be drawn; keep --since and --until within "
                        "%g ms",
                        path, MAX_SLOTS, MAX_SLOTS * slot_ms);
    }
    return 0;
}

int wly_radio_read(struct wly_radio *radio, struct whylate_reader *reader,
                   const struct wly_draw_settings *settings, const struct whylate_journey *chosen,
                   struct whylate_error *error)
{
    const char *path = whylate_reader_path(reader);
    radio->tables = whylate_nr_tables_read(reader, error);
    if (!radio->tables || !radio->tables->pair_count) {
        return radio->tables ? 0 : -1;
    }
    radio->frame = choose_frame(radio->tables, settings, chosen);
    if (chosen && !radio->frame) {
        return wly_fail(error,
                        "%s: frame %" PRIu64 " is of another UE, direction or run; give "
                        "--id alone",
                        path, chosen->id);
    }
    return choose_ue(radio, settings, path, error) < 0
               ? -1
               : choose_window(radio, settings, path, error);
}

bool wly_radio_shows(const struct wly_radio *radio, int64_t run, int64_t direction, double t_ms)
{
    return run == radio->run && direction == radio->direction && t_ms >= radio->since_ms - 1e-9 &&
           t_ms < radio->until_ms;
}

struct wly_axis wly_radio_axis(const struct wly_radio *radio, double left, double right)
{
    return (struct wly_axis){radio->since_ms, radio->until_ms, left, right, WLY_NUMBER, false};
}

struct wly_box wly_slot_box(const struct wly_radio *radio, const struct wly_axis *time, double t_ms,
                            double top, double bottom)
{
    double left = wly_axis_at(time, t_ms);
    double right = wly_axis_at(time, t_ms + radio->tables->slot_ms);
    return (struct wly_box){left, top, right, bottom};
}

void wly_draw_step_lines(struct wly_picture *picture, const struct wly_radio *radio,
                         const struct wly_axis *time, double top, double bottom)
{
    double step_ms = radio->tables->step_ms;
    double steps = (radio->until_ms - radio->since_ms) / step_ms;
    if (!(step_ms > 0 && steps * 8 < time->to - time->from)) {
        return; /* they would be too close to help */
    }
    for (int i = 0; i <= steps; i++) {
        double t_ms = (ceil(radio->since_ms / step_ms) + i) * step_ms;
        if (t_ms <= radio->until_ms) {
            double x = wly_axis_at(time, t_ms);
            wly_line(picture, (struct wly_pen){.stroke = WLY_INK_GRID}, x, top, x, bottom);
        }
    }
}

void wly_note_radio_window(struct wly_picture *picture, const struct wly_radio *radio)
{
    if (radio->tables->truncated) {
        wly_note(picture, "The trace is truncated: it reached its cap on events.");
    }
    if (radio->run) {
        wly_note(picture, "Times count from the start of run %" PRId64 ".", radio->run);
    }
    if (!picture->is_untitled && radio->until_ms - radio->since_ms < 0.9 * radio->run_ms) {
        wly_note(picture, "The whole trace lasts %s.",
                 wly_duration((uint64_t)fmin(radio->run_ms * 1e6, 1e19)).text);
    }
}
