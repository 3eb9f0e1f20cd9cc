/* Finds the lines of a window whose joins later lines may yet change. */
#include "import/latseq/edges.h"

/* Lines whose joins depend on each other form a group, which is known by one of them. */
static uint32_t find_group(uint32_t *groups, uint32_t line)
{
    while (groups[line] != line) {
        line = groups[line] = groups[groups[line]];
    }
    return line;
}

static void unite(uint32_t *groups, uint32_t a, uint32_t b)
{
    a = find_group(groups, a);
    b = find_group(groups, b);
    groups[WLY_MAX(a, b)] = WLY_MIN(a, b);
}

struct backlog {
    uint32_t size, newest_line;
};

/* Lines that wait in a queue together are taken by their order, so one more taker can shift all. */
static void unite_backlogs(struct wly_latseq_log *log, const struct wly_latseq_queues *queues,
                           uint32_t *groups)
{
    struct backlog *backlogs = wly_allocate(queues->queues.count, sizeof *backlogs);
    size_t next = 0;
    for (uint32_t line = 0; line < log->lines.count; line++) {
        uint32_t taken = queues->takers[line].queue;
        if (taken != WLY_LATSEQ_NONE && backlogs[taken].size) {
            unite(groups, line, backlogs[taken].newest_line);
            backlogs[taken].size -= !wly_latseq_continues(log, line);
        }
        for (; next < queues->offers.count && queues->offers.items[next].line == line; next++) {
            uint32_t number = queues->offers.items[next].queue;
            const struct wly_latseq_queue *queue = &queues->queues.items[number];
            struct wly_latseq_line *offered = &log->lines.items[line];
            offered->is_open |= queue->is_latest && queue->newest == line;
            if (offered->taken_from != WLY_LATSEQ_NONE && offered->taken_from != number) {
                continue;
            }
            if (backlogs[number].size++) {
                unite(groups, line, backlogs[number].newest_line);
            }
            backlogs[number].newest_line = line;
            offered->is_open |= offered->taken_from == WLY_LATSEQ_NONE && !queue->is_closed;
        }
    }
    free(backlogs);
}

/* A group stays open while one of its lines is recent, still waits, or is its bearer's latest. */
void wly_latseq_find_open(struct wly_latseq_log *log, const struct wly_latseq_queues *queues,
                          const struct wly_latseq_edge *edges, size_t edge_count)
{
    struct wly_latseq_line *lines = log->lines.items;
    uint32_t count = (uint32_t)log->lines.count;
    uint32_t *groups = wly_allocate(count, sizeof *groups);
    for (uint32_t i = 0; i < count; i++) {
        groups[i] = i;
        lines[i].is_open |= lines[count - 1].time_ns - lines[i].time_ns <= WLY_LATSEQ_HALF_WRAP_NS;
    }
    for (size_t i = 0; i < edge_count; i++) {
        unite(groups, edges[i].before, edges[i].after);
    }
    unite_backlogs(log, queues, groups);
    for (uint32_t i = 0; i < count; i++) {
        lines[find_group(groups, i)].is_open |= lines[i].is_open;
    }
    for (uint32_t i = 0; i < count; i++) {
        lines[i].is_open = lines[find_group(groups, i)].is_open;
    }
    free(groups);
}
