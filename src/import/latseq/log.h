/* A window on a LatSeq log, and the steps that turn its lines into packets.
 *
 * A line names no packet: it only shares some ids with the line before it, and those ids repeat.
 * Telling the uses of an id apart takes a look at later lines, and threads are written in turns.
 * So parse.c sorts the log in a spool, and points.c chooses the points. Then join.c joins a window
 * of lines at a time, and those that settle.c finds open stay for the next window.
 */
#ifndef WLY_IMPORT_LATSEQ_LOG_H
#define WLY_IMPORT_LATSEQ_LOG_H

#include "base/names.h"
#include "import/spool.h"

#define WLY_LATSEQ_MAX_ITEMS (WHYLATE_MAX_FIELDS - 1)
#define WLY_LATSEQ_MAX_SHAPES 1024U
#define WLY_LATSEQ_MAX_LINES 100000000U
#define WLY_LATSEQ_NONE UINT32_MAX

enum wly_latseq_group {
    WLY_LATSEQ_PROPERTY,
    WLY_LATSEQ_GLOBAL_ID,
    WLY_LATSEQ_LOCAL_ID
};

/* What the lines of one probe have in common: all but the time and the values. */
struct wly_latseq_shape {
    char kind;                     /* 'D', 'U' or 'I' */
    const char *where, *from, *to; /* text is from the log's `names`: compare it by address */
    uint32_t item_count;
    const char *names[WLY_LATSEQ_MAX_ITEMS];
    uint8_t groups[WLY_LATSEQ_MAX_ITEMS];
    int len, rnti, lcid, psn, rsn, rso, rfi; /* the items that have a meaning, or -1 */
    int sn, so, hqpid, hqround;              /* and those of NR */

    bool is_in, is_out; /* it leaves an in point; it reaches an out point */
    bool leads_back;    /* it reaches an in point, as before a HARQ round */
    bool is_drop;       /* that out point is where packets are thrown away */
    uint32_t depth;     /* the lines before it on the shortest way from an in point */
    bool is_inside;     /* it lies on a way from an in point */
};

struct wly_latseq_line {
    uint64_t time_ns;
    uint32_t number; /* in the file */
    uint32_t first_value;
    uint16_t shape;
    bool is_broadcast;

    /* The rest is what the join finds. */
    bool is_open; /* later lines may change it */
    bool is_joined_by_order;
    uint32_t taken_from; /* a queue */

    /* A packet is known by its line on the IP side: its first one in the downlink, its last one in
     * the uplink. From there, `toward_radio` follows the segment that takes longest. */
    bool in_packet;
    bool reaches_radio;
    bool is_doubtful; /* the join to `toward_radio` is */
    uint32_t toward_radio;
    uint32_t other_segment; /* the first segment sent or the last one received, if not that one */
    uint64_t radio_ns;      /* the time at the end of that way */
};

struct wly_latseq_log {
    struct wly_source *source;
    struct wly_names names;
    WLY_ARRAY(struct wly_latseq_shape) shapes;
    WLY_ARRAY(struct wly_latseq_line) lines; /* by time, then by place in the file */
    WLY_ARRAY(int64_t) values;
    struct wly_latseq_parser *parser; /* it has the lines after the window */
    bool follows_process;             /* HARQ rounds are tied by their process alone */
    bool is_at_end;
};

int wly_latseq_parse(struct wly_latseq_log *log, struct whylate_error *error);
/* Keeps the window's open lines, and adds later ones. */
int wly_latseq_move_window(struct wly_latseq_log *log, struct whylate_error *error);
void wly_latseq_free(struct wly_latseq_log *log);
int wly_latseq_choose_points(struct wly_latseq_log *log, struct whylate_error *error);
int wly_latseq_join(struct wly_latseq_log *log, struct whylate_error *error);

/* Whether a line of `before` can be followed by one of `after`, whatever their ids. */
bool wly_latseq_feeds(const struct wly_latseq_shape *before, const struct wly_latseq_shape *after);

static inline const struct wly_latseq_shape *wly_latseq_shape_of(const struct wly_latseq_log *log,
                                                                 uint32_t line)
{
    return &log->shapes.items[log->lines.items[line].shape];
}

/* The value of a line's item; -1 for the item -1. */
static inline int64_t wly_latseq_value(const struct wly_latseq_log *log, uint32_t line, int item)
{
    return item < 0 ? -1 : log->values.items[log->lines.items[line].first_value + (uint32_t)item];
}

/* A line's `len`, or -1. */
static inline int64_t wly_latseq_length(const struct wly_latseq_log *log, uint32_t line)
{
    return wly_latseq_value(log, line, wly_latseq_shape_of(log, line)->len);
}

#endif
