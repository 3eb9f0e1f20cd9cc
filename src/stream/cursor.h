/* Cursors read a stretch of an input's time, several at once on different threads.
 *
 * Only a capture that is read alone and without rules can be entered in the middle. On any other
 * input a cursor is the reader itself, rewound: there can be one at a time, and it reads its way to
 * the stretch.
 */
#ifndef WLY_STREAM_CURSOR_H
#define WLY_STREAM_CURSOR_H

#include <whylate/read.h>

/* From `since_ns` to before `until_ns`, where UINT64_MAX is the input's end. */
struct wly_window {
    uint64_t since_ns, until_ns;
};

#define WLY_ALL_TIME ((struct wly_window){0, UINT64_MAX})

static inline bool wly_window_has(struct wly_window window, uint64_t time_ns)
{
    return time_ns >= window.since_ns &&
           (time_ns < window.until_ns || window.until_ns == UINT64_MAX);
}

static inline struct wly_window wly_window_widened(struct wly_window window, uint64_t by_ns)
{
    return (struct wly_window){window.since_ns > by_ns ? window.since_ns - by_ns : 0,
                               window.until_ns < UINT64_MAX - by_ns ? window.until_ns + by_ns
                                                                    : UINT64_MAX};
}

enum wly_cursor_mode {
    /* In time order. Earlier gaps and kernel's records come too, as they tell of later times. */
    WLY_CURSOR_ORDERED,
    /* These two are quicker, and may give more than was asked for. */
    WLY_CURSOR_UNORDERED, /* the program's records */
    WLY_CURSOR_GAPS
};

struct wly_cursor;

struct wly_cursor *wly_cursor_open(struct whylate_reader *reader, struct wly_window window,
                                   enum wly_cursor_mode mode);

/* Before the first batch: it need not give the kernel's records from before this time. */
void wly_cursor_skip_kernel_before(struct wly_cursor *cursor, uint64_t time_ns);

/* Before the first batch: lets a second thread read, where it can and on the terms of ahead.h. */
void wly_cursor_read_ahead(struct wly_cursor *cursor);

/* As whylate_reader_next(). It fails at a damaged chunk, after which the reader is not seekable:
 * only a pass from the start counts what was lost there. */
int wly_cursor_next(struct wly_cursor *cursor, struct whylate_batch *batch,
                    struct whylate_error *error);
void wly_cursor_close(struct wly_cursor *cursor);

bool wly_reader_is_seekable(const struct whylate_reader *reader);
void wly_reader_distrust_index(struct whylate_reader *reader);

/* For a seekable reader: sets each stream's counts as a whole pass would, and returns the number of
 * the program's records. */
uint64_t wly_reader_count_records(struct whylate_reader *reader);

/* For a seekable reader: up to `parts` + 1 ascending times, the first record's and the last one's
 * among them, with about equally many records between them. Returns how many. */
size_t wly_reader_cuts(const struct whylate_reader *reader, size_t parts, uint64_t *cuts_ns);

#endif
