/* One UE slot by slot: a lane for each frame, a lane for each HARQ process, and SINR and MCS. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/map.h"
#include "base/units.h"
#include "present/draw/figures.h"

#define PLOT_LEFT 80
#define RIGHT_ROOM 62
#define MAX_FRAME_LANES 16
#define MAX_HARQ_LANES 32
#define FRAME_LANE 25
#define HARQ_LANE 13
#define SIGNAL_HEIGHT 112
#define PANEL_GAP 12
#define LEAST_TIP_WIDTH 4.0
#define LEAST_BLOCK_WIDTH 3.4

static const struct wly_pen wideband_pen = {.stroke = WLY_INK_GREY, .width = 1.3};
static const struct wly_paint waiting_paint = {.ink = WLY_INK_GREY};
static const struct wly_paint empty_paint = {.ink = WLY_INK_GREY, .is_hollow = true};
static const struct wly_paint nack_paint = {.ink = WLY_INK_RED, .is_hollow = true};

/* The causes that the tables' spans may have. */
static const struct {
    const char *cause, *title;
    struct wly_paint paint;
} span_kinds[] = {
    {"buffer_report", "waiting for a buffer report", {WLY_INK_AMBER, WLY_HATCH_NONE, false}},
    {"scheduler", "slots lost to other UEs", {WLY_INK_TEXT, WLY_HATCH_FALLING, true}},
    {"unknown", "cause not in the tables", {WLY_INK_MUTED, WLY_HATCH_NONE, true}},
    {"overtaken", "overtaken", {WLY_INK_PURPLE, WLY_HATCH_FALLING, false}},
    {"edge_queue", "queued at the edge", {WLY_INK_MUTED, WLY_HATCH_UPRIGHT, true}},
    {"service", "served", {WLY_INK_GREEN, WLY_HATCH_NONE, false}},
    {"return", "returning", {WLY_INK_SKY, WLY_HATCH_NONE, false}},
};

struct timeline {
    struct wly_picture *picture;
    const struct wly_radio *radio;
    struct wly_axis time;
    WLY_ARRAY(const struct whylate_nr_event *) events; /* the UE's, in the window */
    WLY_ARRAY(const struct whylate_nr_sample *) samples;
    WLY_ARRAY(const struct whylate_nr_frame *) frames;
    size_t first_lane, lane_count; /* the frames that have a lane */
    struct wly_map failed;         /* by slot, and HARQ process and first byte */
    struct wly_map
        occasions; /* by block: its mini-slot from 1, and in the next 32 bits their number */
    bool has_loop, has_lost_frame, has_empty_block, has_span[WLY_COUNT_OF(span_kinds)];
};

static bool is_block(const struct whylate_nr_event *event)
{
    return event->event == WHYLATE_NR_EVENT_TB_NEW || event->event == WHYLATE_NR_EVENT_TB_RETX;
}

/* These concern the UE in both directions. */
static bool is_link_change(const struct whylate_nr_event *event)
{
    return event->event == WHYLATE_NR_EVENT_HANDOVER || event->event == WHYLATE_NR_EVENT_RLF ||
           event->event == WHYLATE_NR_EVENT_RLF_END || event->event == WHYLATE_NR_EVENT_ACCESS ||
           event->event == WHYLATE_NR_EVENT_RESET;
}

/* With mini-slots, a process may send several blocks in one slot. */
static uint64_t block_key(const struct whylate_nr_event *event)
{
    return (uint64_t)event->lo * MAX_HARQ_LANES + (uint64_t)event->pid;
}

static void select_rows(struct timeline *timeline)
{
    const struct wly_radio *radio = timeline->radio;
    const struct whylate_nr_tables *tables = radio->tables;
    for (size_t i = 0; i < tables->event_count; i++) {
        const struct whylate_nr_event *event = &tables->events[i];
        int64_t direction = is_link_change(event) ? radio->direction : event->dir;
        if (event->env == radio->env && (event->robot == radio->ue || event->robot < 0) &&
            wly_radio_shows(radio, event->run, direction, event->t_ms)) {
            *WLY_APPEND(&timeline->events) = event;
            if (event->event == WHYLATE_NR_EVENT_NACK) {
                wly_map_put(&timeline->failed, event->g, block_key(event), 1);
            }
        }
    }
    for (size_t i = 0; i < tables->sample_count; i++) {
        const struct whylate_nr_sample *sample = &tables->samples[i];
        if (sample->env == radio->env && sample->robot == radio->ue &&
            wly_radio_shows(radio, sample->run, sample->dir, sample->t_ms)) {
            *WLY_APPEND(&timeline->samples) = sample;
        }
    }
}

/* Each mini-slot has a sample, which says whether it carried a new block or a repeated one. Blocks
 * of one sort are listed in the same order. */
static void find_occasions(struct timeline *timeline)
{
    struct wly_map slots = {
        0}; /* by slot and tx, a bit for each such mini-slot; under 0, their number */
    for (size_t i = 0; i < timeline->samples.count; i++) {
        const struct whylate_nr_sample *sample = timeline->samples.items[i];
        uint64_t earlier = wly_map_get(&slots, sample->g, 0);
        wly_map_put(&slots, sample->g, 0, earlier + 1);
        if (sample->tx > 0 && earlier < 32) {
            wly_map_put(&slots, sample->g, sample->tx,
                        wly_map_get(&slots, sample->g, sample->tx) | UINT64_C(1) << 32 |
                            UINT64_C(1) << earlier);
        }
    }
    for (size_t i = 0; i < timeline->events.count; i++) {
        const struct whylate_nr_event *block = timeline->events.items[i];
        uint64_t tx = block->event == WHYLATE_NR_EVENT_TB_NEW ? 1 : 2;
        uint64_t left = wly_map_get(&slots, block->g, tx);
        if (is_block(block) && (uint32_t)left != 0) {
            wly_map_put(&timeline->occasions, (uintptr_t)block, 0,
                        wly_map_get(&slots, block->g, 0) << 32 | (__builtin_ctzll(left) + 1));
            wly_map_put(&slots, block->g, tx, left & (left - 1));
        }
    }
    wly_map_free(&slots);
}

static void select_frames(struct timeline *timeline)
{
    const struct wly_radio *radio = timeline->radio;
    size_t chosen = 0;
    for (size_t i = 0; i < radio->tables->frame_count; i++) {
        const struct whylate_nr_frame *frame = &radio->tables->frames[i];
        if (frame->env == radio->env && frame->robot == radio->ue && frame->run == radio->run &&
            frame->dir == radio->direction && frame->arrival_ms < radio->until_ms &&
            !(frame->end_ms <= radio->since_ms)) {
            chosen = frame == radio->frame ? timeline->frames.count : chosen;
            *WLY_APPEND(&timeline->frames) = frame;
        }
    }
    /* The frames before the chosen one explain it, so they get most lanes. */
    timeline->lane_count = WLY_MIN(timeline->frames.count, MAX_FRAME_LANES);
    timeline->first_lane = chosen - WLY_MIN(chosen, MAX_FRAME_LANES - 4);
    timeline->first_lane =
        WLY_MIN(timeline->first_lane, timeline->frames.count - timeline->lane_count);
}

static bool has_failed(const struct timeline *timeline, const struct whylate_nr_event *block)
{
    return wly_map_get(&timeline->failed, block->g, block_key(block)) != 0;
}

static double slot_middle(const struct timeline *timeline, double t_ms)
{
    return wly_axis_at(&timeline->time, t_ms + timeline->radio->tables->slot_ms / 2);
}

/* Mini-slots share their slot's width equally. */
static struct wly_box block_box(const struct timeline *timeline,
                                const struct whylate_nr_event *block, double y, double height)
{
    struct wly_box box =
        wly_slot_box(timeline->radio, &timeline->time, block->t_ms, y - height / 2, y + height / 2);
    double width = box.right - box.left;
    double more = (fmin(fmax(width, LEAST_BLOCK_WIDTH), 3 * width) - width) / 2;
    box = (struct wly_box){box.left - more, box.top, box.right + more, box.bottom};
    uint64_t occasion = wly_map_get(&timeline->occasions, (uintptr_t)block, 0);
    if (occasion >> 32 > 1) {
        double part = (box.right - box.left) / (double)(occasion >> 32);
        box.right = box.left + part * (uint32_t)occasion;
        box.left = box.right - part * 0.85;
    }
    return box;
}

static double end_of(const struct timeline *timeline, const struct whylate_nr_frame *frame)
{
    return isfinite(frame->end_ms) ? frame->end_ms : timeline->radio->run_ms;
}

static double first_block_of(const struct timeline *timeline, const struct whylate_nr_frame *frame)
{
    return frame->tb_count ? timeline->radio->tables->events[frame->tbs[0]].t_ms
                           : end_of(timeline, frame);
}

/* Returns where the last ends, which with an edge is past the frame's delivery. */
static double draw_spans(struct timeline *timeline, const struct whylate_nr_frame *frame, double y)
{
    const struct wly_radio *radio = timeline->radio;
    double right = 0;
    for (size_t i = 0; i < radio->tables->span_count; i++) {
        const struct whylate_nr_span *span = &radio->tables->spans[i];
        if (span->frame != frame->frame || span->until_ms <= radio->since_ms ||
            span->since_ms >= radio->until_ms) {
            continue;
        }
        for (size_t kind = 0; kind < WLY_COUNT_OF(span_kinds); kind++) {
            if (strcmp(span->cause, span_kinds[kind].cause) == 0) {
                right = wly_axis_at(&timeline->time, span->until_ms);
                struct wly_box box = {wly_axis_at(&timeline->time, span->since_ms), y - 3.5, right,
                                      y + 3.5};
                wly_bar(timeline->picture, box, span_kinds[kind].paint);
                timeline->has_span[kind] = true;
                timeline->has_loop |= span->until_ms > frame->end_ms;
            }
        }
    }
    return right;
}

static void draw_frame_end(struct timeline *timeline, const struct whylate_nr_frame *frame,
                           double y, double spans_right)
{
    struct wly_point at = {wly_axis_at(&timeline->time, end_of(timeline, frame)), y};
    struct wly_label label = {fmax(at.x + 10, spans_right + 5), y, .size = WLY_SMALL_TEXT_SIZE,
                              .is_bold = frame == timeline->radio->frame};
    bool is_shown = frame->end_ms <= timeline->radio->until_ms;
    if (!is_shown) {
        label.ink = WLY_INK_MUTED;
        label.x -= 5;
    }
    if (frame->status == WHYLATE_NR_DELIVERED) {
        if (is_shown) {

            wly_marker(timeline->picture, WLY_MARKER_DIAMOND, WLY_INK_GREEN, at, 4.6);
        }
        wly_text(timeline->picture, label, "%.4g ms", frame->delay_ms);
    } else if (frame->status == WHYLATE_NR_QUEUED) {
        wly_text(timeline->picture, label, "queued");
    } else {
        if (is_shown) {
            timeline->has_lost_frame = true;
            wly_marker(timeline->picture, WLY_MARKER_SQUARE, WLY_INK_RED, at, 4);
        }
        wly_text(timeline->picture, label, "%s",
                 frame->status == WHYLATE_NR_TIMED_OUT ? "timeout" : "dropped");
    }
}

static void draw_frame(struct timeline *timeline, const struct whylate_nr_frame *frame, double y)
{
    struct wly_picture *picture = timeline->picture;
    const struct wly_radio *radio = timeline->radio;
    double arrival = wly_axis_at(&timeline->time, frame->arrival_ms);
    double first_block = wly_axis_at(&timeline->time, first_block_of(timeline, frame));
    wly_text(picture,
             (struct wly_label){PLOT_LEFT - 7, y, WLY_ANCHOR_END, .size = WLY_SMALL_TEXT_SIZE,
                                .is_bold = frame == radio->frame},
             "%" PRId64, frame->frame);
    wly_line(picture, (struct wly_pen){.stroke = WLY_INK_GREY}, arrival, y,
             wly_axis_at(&timeline->time, end_of(timeline, frame)), y);
    wly_bar(picture, (struct wly_box){arrival, y - 3.5, fmax(arrival, first_block), y + 3.5},
            waiting_paint);
    double spans_right = draw_spans(timeline, frame, y);
    for (size_t i = 0; i < frame->tb_count; i++) {
        const struct whylate_nr_event *block = &radio->tables->events[frame->tbs[i]];
        if (!wly_radio_shows(radio, block->run, block->dir, block->t_ms)) {
            continue;
        }
        wly_bar(picture, block_box(timeline, block, y, 12),
                block->event == WHYLATE_NR_EVENT_TB_NEW ? wly_new_block_paint
                                                        : wly_retransmission_paint);
        if (has_failed(timeline, block)) {
            struct wly_point above = {slot_middle(timeline, block->t_ms), y - 10.5};
            wly_marker(picture, WLY_MARKER_CROSS, WLY_INK_RED, above, 2.6);
        }
    }
    draw_frame_end(timeline, frame, y, spans_right);
    wly_tip_over(picture,
                 (struct wly_box){arrival, y - 7,
                                  wly_axis_at(&timeline->time, end_of(timeline, frame)), y + 7},
                 "frame %" PRId64 ": from %.6g to %.6g ms, in %zu block%s", frame->frame,
                 frame->arrival_ms, end_of(timeline, frame), (size_t)frame->tb_count,
                 frame->tb_count == 1 ? "" : "s");
}

/* An SR goes on the oldest frame that still waits for its first block, or else on the newest. */
static void draw_request(const struct timeline *timeline, double t_ms, double top)
{
    size_t lane = SIZE_MAX;
    for (size_t i = 0; i < timeline->frames.count; i++) {
        const struct whylate_nr_frame *frame = timeline->frames.items[i];
        if (frame->arrival_ms <= t_ms && t_ms < end_of(timeline, frame)) {
            lane = i - timeline->first_lane;
            if (t_ms <= first_block_of(timeline, frame)) {
                break;
            }
        }
    }
    if (lane < timeline->lane_count) {
        struct wly_point at = {slot_middle(timeline, t_ms),
                               top + ((double)lane + 0.6) * FRAME_LANE};
        wly_marker(timeline->picture, WLY_MARKER_TRIANGLE, WLY_INK_TEXT, at, 4.2);
    }
}

/* Frames a panel that begins at `top`, and returns its bottom. */
static double begin_panel(const struct timeline *timeline, double top, double height,
                          const char *title)
{
    struct wly_box box = {timeline->time.from, top, timeline->time.to, top + height};
    wly_draw_step_lines(timeline->picture, timeline->radio, &timeline->time, box.top, box.bottom);
    wly_line(timeline->picture, (struct wly_pen){.stroke = WLY_INK_MUTED}, box.left, box.top,
             box.left, box.bottom);
    wly_line(timeline->picture, (struct wly_pen){.stroke = WLY_INK_MUTED}, box.left, box.bottom,
             box.right, box.bottom);
    if (title) {
        wly_text(timeline->picture,
                 (struct wly_label){WLY_MARGIN + 5, top + height / 2, WLY_ANCHOR_MIDDLE,
                                    .is_upward = true},
                 "%s", title);
    }
    return box.bottom;
}

static double draw_frames(struct timeline *timeline, double top)
{
    double height = (double)WLY_MAX(timeline->lane_count, 2) * FRAME_LANE + 3;
    double bottom = begin_panel(timeline, top, height, "frame");
    for (size_t i = 0; i < timeline->lane_count; i++) {
        draw_frame(timeline, timeline->frames.items[timeline->first_lane + i],
                   top + ((double)i + 0.6) * FRAME_LANE);
    }
    for (size_t i = 0; i < timeline->events.count; i++) {
        if (timeline->events.items[i]->event == WHYLATE_NR_EVENT_SR) {
            draw_request(timeline, timeline->events.items[i]->t_ms, top);
        }
    }
    return bottom;
}

static void draw_process(struct timeline *timeline, int64_t pid, double y)
{
    struct wly_picture *picture = timeline->picture;
    const struct whylate_nr_event *previous = NULL;
    wly_text(picture,
             (struct wly_label){PLOT_LEFT - 7, y, WLY_ANCHOR_END, WLY_INK_MUTED,
                                .size = WLY_SMALL_TEXT_SIZE},
             "%" PRId64, pid);
    for (size_t i = 0; i < timeline->events.count; i++) {
        const struct whylate_nr_event *block = timeline->events.items[i];
        if (!is_block(block) || block->pid != pid) {
            continue;
        }
        struct wly_box box = block_box(timeline, block, y, HARQ_LANE - 4);
        if (previous && block->ntx > 1) {
            wly_line(picture, (struct wly_pen){.stroke = WLY_INK_RED},
                     block_box(timeline, previous, y, 0).right, y, box.left, y);
        }
        timeline->has_empty_block |= block->bytes == 0;
        struct wly_paint decoded_paint = block->bytes == 0 ? empty_paint : wly_new_block_paint;
        wly_bar(picture, box, has_failed(timeline, block) ? nack_paint : decoded_paint);
        wly_tip_over(picture, box, "%.6g ms: %" PRId64 " bytes, transmission %" PRId64 ", %s",
                     block->t_ms, block->bytes, block->ntx,
                     has_failed(timeline, block) ? "not decoded" : "decoded");
        previous = block;
    }
}

static double draw_harq(struct timeline *timeline, double top)
{
    bool is_used[MAX_HARQ_LANES] = {0};
    int lanes = 0;
    for (size_t i = 0; i < timeline->events.count; i++) {
        const struct whylate_nr_event *event = timeline->events.items[i];
        if (is_block(event) && event->pid >= 0 && event->pid < MAX_HARQ_LANES) {
            lanes += !is_used[event->pid];
            is_used[event->pid] = true;
        }
    }
    double height = fmax(lanes * HARQ_LANE + 4, 44);
    double bottom = begin_panel(timeline, top, height, "HARQ");
    double y = top + (height - (lanes - 1) * HARQ_LANE) / 2;
    for (int pid = 0; pid < MAX_HARQ_LANES; pid++) {
        if (is_used[pid]) {
            draw_process(timeline, pid, y);
            y += HARQ_LANE;
        }
    }
    return bottom;
}

static struct wly_axis sinr_axis(const struct timeline *timeline, double bottom, double top)
{
    double low = INFINITY;
    double high = -INFINITY;
    for (size_t i = 0; i < timeline->samples.count; i++) {
        const struct whylate_nr_sample *sample = timeline->samples.items[i];
        low = fmin(low, fmin(sample->sinr_db, sample->sinr_wb_db));
        high = fmax(high, fmax(sample->sinr_db, sample->sinr_wb_db));
    }
    if (!isfinite(high - low)) {
        low = 0;
        high = 20;
    }
    return (struct wly_axis){floor(low) - 2, ceil(high) + 2, bottom, top, WLY_NUMBER, false};
}

/* Of slots that a pointer cannot tell apart, the first speaks. */
static void add_signal_tips(const struct timeline *timeline, double top, double bottom)
{
    double free_x = 0;
    for (size_t i = 0; i < timeline->samples.count; i++) {
        const struct whylate_nr_sample *sample = timeline->samples.items[i];
        double x = slot_middle(timeline, sample->t_ms);
        struct wly_box box = {x - LEAST_TIP_WIDTH / 2, top, x + LEAST_TIP_WIDTH / 2, bottom};
        if (box.left < free_x) {
            continue;
        }
        if (isfinite(sample->sinr_db) && sample->mcs >= 0) {
            wly_tip_over(timeline->picture, box, "%.6g ms: SINR %.1f dB, MCS %" PRId64,
                         sample->t_ms, sample->sinr_db, sample->mcs);
        } else if (isfinite(sample->sinr_wb_db)) {
            wly_tip_over(timeline->picture, box, "%.6g ms: SINR %.1f dB over all RBGs",
                         sample->t_ms, sample->sinr_wb_db);
        }
        free_x = box.right;
    }
}

static double draw_signal(const struct timeline *timeline, double top)
{
    struct wly_picture *picture = timeline->picture;
    struct wly_axis sinr = sinr_axis(timeline, top + SIGNAL_HEIGHT, top);
    struct wly_axis mcs = {-1, 30, sinr.from, top, WLY_NUMBER, false};
    wly_y_axis(picture, &sinr, timeline->time.from, timeline->time.to, "SINR (dB)");
    wly_right_axis(picture, &mcs, timeline->time.to, "MCS");
    double bottom = begin_panel(timeline, top, SIGNAL_HEIGHT, NULL);
    add_signal_tips(timeline, top, bottom);
    wly_path(picture, wideband_pen);
    for (size_t i = 0; i < timeline->samples.count; i++) {
        const struct whylate_nr_sample *sample = timeline->samples.items[i];
        if (isfinite(sample->sinr_wb_db)) {
            wly_line_to(picture, slot_middle(timeline, sample->t_ms),
                        wly_axis_at(&sinr, sample->sinr_wb_db));
        }
    }
    for (size_t i = 0; i < timeline->events.count; i++) {
        const struct whylate_nr_event *block = timeline->events.items[i];
        if (is_block(block)) {
            double x = slot_middle(timeline, block->t_ms);
            wly_marker(picture, WLY_MARKER_SQUARE, WLY_INK_PURPLE,
                       (struct wly_point){x, wly_axis_at(&mcs, (double)block->mcs)}, 2.2);
            if (isfinite(block->value)) {
                wly_marker(picture, WLY_MARKER_DOT, WLY_INK_BLUE,
                           (struct wly_point){x, wly_axis_at(&sinr, block->value)}, 2.2);
            }
        }
    }
    return bottom;
}

static const char *link_change_name(const struct whylate_nr_event *event)
{
    static const char *const states[] = {"idle", "RACH", "connected", "dormant"};
    if (event->event == WHYLATE_NR_EVENT_ACCESS && event->value >= 0 && event->value <= 3) {
        return states[(int)event->value];
    }
    return whylate_nr_event_name(event->event);
}

/* A dashed line through all panels for each, named where there is room. */
static void draw_link_changes(const struct timeline *timeline, double top, double bottom)
{
    double free_x = 0;
    for (size_t i = 0; i < timeline->events.count; i++) {
        const struct whylate_nr_event *event = timeline->events.items[i];
        if (!is_link_change(event) || event->t_ms <= 0) {
            continue;
        }
        double x = wly_axis_at(&timeline->time, event->t_ms);
        wly_line(timeline->picture, (struct wly_pen){.stroke = WLY_INK_MUTED, .is_dashed = true}, x,
                 top - 2, x, bottom);
        wly_tip_over(timeline->picture, (struct wly_box){x - 2, top, x + 2, bottom}, "%s",
                     link_change_name(event));
        if (x >= free_x) {
            free_x = x + 5 +
                     wly_text(timeline->picture,
                              (struct wly_label){x - 2, top - 9, .ink = WLY_INK_MUTED,
                                                 .size = WLY_SMALL_TEXT_SIZE},
                              "%s", link_change_name(event));
        }
    }
}

static void draw_legend(const struct timeline *timeline)
{
    struct wly_legend frames = {.picture = timeline->picture};
    wly_legend_bar(&frames, waiting_paint, "waiting");
    if (timeline->radio->direction == WHYLATE_NR_UL) {
        wly_legend_marker(&frames, WLY_MARKER_TRIANGLE, WLY_INK_TEXT, "SR");
    }
    wly_legend_bar(&frames, wly_new_block_paint, "new block");
    wly_legend_bar(&frames, wly_retransmission_paint, "retransmission");
    wly_legend_marker(&frames, WLY_MARKER_CROSS, WLY_INK_RED, "not decoded");
    wly_legend_marker(&frames, WLY_MARKER_DIAMOND, WLY_INK_GREEN, "delivered");
    if (timeline->has_lost_frame) {
        wly_legend_marker(&frames, WLY_MARKER_SQUARE, WLY_INK_RED, "given up");
    }
    for (size_t kind = 0; kind < WLY_COUNT_OF(span_kinds); kind++) {
        if (timeline->has_span[kind]) {
            wly_legend_bar(&frames, span_kinds[kind].paint, span_kinds[kind].title);
        }
    }
    struct wly_legend others = {.picture = timeline->picture};
    wly_legend_bar(&others, wly_new_block_paint, "HARQ ACK");
    wly_legend_bar(&others, nack_paint, "HARQ NACK");
    if (timeline->has_empty_block) {
        wly_legend_bar(&others, empty_paint, "empty block");
    }
    wly_legend_marker(&others, WLY_MARKER_DOT, WLY_INK_BLUE, "SINR on the granted RBGs");
    wly_legend_line(&others, wideband_pen, "SINR over all RBGs");
    wly_legend_marker(&others, WLY_MARKER_SQUARE, WLY_INK_PURPLE, "MCS");
}

void wly_lay_out_timeline(struct wly_picture *picture, const struct whylate_figures *figures)
{
    const struct wly_radio *radio = &figures->radio;
    struct timeline timeline = {
        picture, radio, .time = wly_radio_axis(radio, PLOT_LEFT, picture->width - RIGHT_ROOM - 6)};
    select_rows(&timeline);
    find_occasions(&timeline);
    select_frames(&timeline);
    wly_heading(picture, "The %s of UE %" PRId64 " in env %" PRId64 ", slot by slot",
                wly_direction_name(radio->direction), radio->ue, radio->env);
    double top = picture->height + 14;
    double bottom = draw_frames(&timeline, top);
    bottom = draw_harq(&timeline, bottom + PANEL_GAP);
    bottom = draw_signal(&timeline, bottom + PANEL_GAP);
    draw_link_changes(&timeline, top, bottom);
    wly_x_axis(picture, &timeline.time, bottom, "time (ms)");
    draw_legend(&timeline);
    if (timeline.lane_count < timeline.frames.count) {
        wly_note(picture, "Of the %s frames in this time, %zu have a lane.",
                 wly_count(timeline.frames.count).text, timeline.lane_count);
    }
    if (timeline.has_loop) {
        wly_note(picture, "The time beside a frame is that of its uplink alone.");
    }
    wly_note_radio_window(picture, radio);
    free(timeline.events.items);
    free(timeline.samples.items);
    free(timeline.frames.items);
    wly_map_free(&timeline.failed);
    wly_map_free(&timeline.occasions);
}
