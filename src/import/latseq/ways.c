/* Finds every packet's slowest way, from the joins between lines. */
#include "import/latseq/edges.h"

/* Offers `line` a way toward the radio through `next`, whose own way is settled. */
static void consider_way(struct wly_latseq_log *log, uint32_t line, uint32_t next, bool is_doubtful)
{
    struct wly_latseq_line *near = &log->lines.items[line];
    const struct wly_latseq_line *far = &log->lines.items[next];
    bool is_downlink = wly_latseq_shape_of(log, line)->kind == 'D';
    bool is_first = near->toward_radio == WLY_LATSEQ_NONE;
    bool is_slower = is_downlink ? far->radio_ns > near->radio_ns : far->radio_ns < near->radio_ns;
    bool one_is_cut_off = !is_first && far->reaches_radio != near->reaches_radio;
    if (is_first || (one_is_cut_off ? far->reaches_radio : is_slower)) {
        near->toward_radio = next;
        near->radio_ns = far->radio_ns;
        near->reaches_radio = far->reaches_radio;
    }
    near->is_doubtful |= is_doubtful || one_is_cut_off;
    if (is_first || (is_downlink ? next < near->other_segment : next > near->other_segment)) {
        near->other_segment = next;
    }
}

void wly_latseq_find_ways(struct wly_latseq_log *log, const struct wly_latseq_edge *edges,
                          size_t count)
{
    struct wly_latseq_line *lines = log->lines.items;
    for (uint32_t i = 0; i < log->lines.count; i++) {
        const struct wly_latseq_shape *shape = wly_latseq_shape_of(log, i);
        bool is_downlink = shape->kind == 'D';
        lines[i].toward_radio = lines[i].other_segment = WLY_LATSEQ_NONE;
        lines[i].radio_ns = lines[i].time_ns;
        lines[i].reaches_radio = is_downlink ? shape->is_out : shape->is_in;
        lines[i].in_packet = !lines[i].is_broadcast && (is_downlink ? shape->is_in : shape->is_out);
    }
    for (size_t i = 0; i < count; i++) {
        if (wly_latseq_shape_of(log, edges[i].before)->kind == 'D') {
            lines[edges[i].after].in_packet |= lines[edges[i].before].in_packet;
        } else {
            consider_way(log, edges[i].after, edges[i].before, edges[i].is_doubtful);
        }
    }
    for (size_t i = count; i-- > 0;) {
        if (wly_latseq_shape_of(log, edges[i].before)->kind == 'D') {
            consider_way(log, edges[i].before, edges[i].after, edges[i].is_doubtful);
        } else {
            lines[edges[i].before].in_packet |= lines[edges[i].after].in_packet;
        }
    }
}
