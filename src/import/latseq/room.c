/* Finds downlink packets that lack a segment, by the room in the RLC units that carry them. */
#include "import/latseq/edges.h"

static bool has_rsn(const struct wly_latseq_log *log, uint32_t line)
{
    const struct wly_latseq_shape *shape = wly_latseq_shape_of(log, line);
    return shape->kind == 'D' && shape->rsn >= 0;
}

/* An RLC header has at least 2 bytes in acknowledged mode, and 1 otherwise. */
static int64_t payload_of(const struct wly_latseq_log *log, uint32_t unit)
{
    return wly_latseq_length(log, unit) -
           (strstr(wly_latseq_shape_of(log, unit)->from, ".am") ? 2 : 1);
}

struct filling {
    uint32_t unit;  /* of a segment: the line of the unit that it is in, plus one */
    int64_t given;  /* of a unit: its bytes that packets have accounted for */
    int64_t unsent; /* of a packet */
    int64_t offset; /* of its latest segment */
    bool is_begun;
};

/* A packet whose last segment left no line looks whole, but the units that it is known to be in
 * have no room for all of it. Packets fill units in order, and get the benefit of any doubt. */
void wly_latseq_doubt_short_packets(struct wly_latseq_log *log, const struct wly_latseq_edge *edges,
                                    size_t edge_count)
{
    struct filling *fillings = wly_allocate(log->lines.count, sizeof *fillings);
    for (size_t i = edge_count; i-- > 0;) {
        const struct wly_latseq_edge *edge = &edges[i];
        if (has_rsn(log, edge->after) && wly_latseq_length(log, edge->after) > 0) {
            fillings[edge->before].unit = edge->after + 1;
        }
    }
    for (size_t i = 0; i < edge_count; i++) {
        uint32_t segment = edges[i].after;
        int64_t length = wly_latseq_length(log, edges[i].before);
        if (has_rsn(log, edges[i].before) || !has_rsn(log, segment) || length <= 0) {
            continue;
        }
        struct filling *packet = &fillings[edges[i].before];
        uint32_t unit = fillings[segment].unit - 1;
        int64_t offset = wly_latseq_value(log, segment, wly_latseq_shape_of(log, segment)->rso);
        /* An offset that does not rise is that of another packet, whose earlier line is lost. */
        log->lines.items[edges[i].before].is_doubtful |=
            packet->is_begun && offset >= 0 && offset <= packet->offset;
        packet->offset = offset;
        if (offset > 0 || !packet->is_begun) {
            packet->unsent = length - WLY_MIN(WLY_MAX(offset, 0), length);
        }
        packet->is_begun = true;
        /* Nothing can be told without the unit's length, or with one that leaves the header out. */
        if (unit == WLY_LATSEQ_NONE || wly_latseq_length(log, unit) == length) {
            packet->unsent = 0;
            continue;
        }
        int64_t room = WLY_MAX(payload_of(log, unit) - fillings[unit].given, 0);
        int64_t sent = WLY_MIN(room, packet->unsent);
        packet->unsent -= sent;
        fillings[unit].given += sent;
    }
    for (size_t i = 0; i < log->lines.count; i++) {
        log->lines.items[i].is_doubtful |= fillings[i].unsent > 0;
    }
    free(fillings);
}
