/* The table of causes, which whylate saves beside isaac-net's tables. It is trusted only if its
 * frames begin and end as those of the events do; the events may have been cut down to fewer
 * frames.
 */
#include <math.h>

#include "import/nr/saved.h"
#include "nr_trace/story.h"

static bool has_event(int64_t record)
{
    return nr_row_kind_of((int)record) < WHYLATE_NR_EVENT_KINDS;
}

const struct whylate_nr_event *wly_nr_event_of(const struct wly_nr_saved *saved,
                                               const struct nr_cause_row *cause)
{
    bool ends = nr_row_kind_of((int)cause->record) != WHYLATE_NR_EVENT_ARRIVAL;
    return has_event(cause->record) ? wly_map_get_pointer(&saved->frame_rows, cause->frame, ends)
                                    : NULL;
}

/* Returns the number of rows that begin or end a frame. */
static size_t index_frames(struct wly_nr_saved *saved)
{
    size_t count = 0;
    for (size_t i = 0; i < saved->events.count; i++) {
        const struct whylate_nr_event *row = &saved->events.items[i];
        if (nr_is_frame_record(row->event)) {
            wly_map_put(&saved->frame_rows, row->frame, row->event != WHYLATE_NR_EVENT_ARRIVAL,
                        (uintptr_t)row);
            count++;
        }
    }
    return count;
}

static bool agrees(const struct nr_cause_row *cause, const struct whylate_nr_event *row)
{
    /* A spreadsheet may have saved fewer digits. */
    const double rounding_ms = 1e-3;
    return row && row->event == nr_row_kind_of((int)cause->record) && row->run == cause->run &&
           row->env == cause->env && row->robot == cause->robot && row->dir == cause->dir &&
           fabs(row->t_ms - cause->t_ms) < rounding_ms;
}

/* A refused frame has no event. It goes with the frames that had filled its queue. */
static bool is_cut_out(const struct wly_nr_saved *saved, const struct nr_cause_row *cause,
                       struct wly_map *cut_links)
{
    uint64_t link = nr_channel(cause->env, cause->robot, cause->dir, 0);
    if (cause->record != NR_RECORD_REFUSED) {
        wly_map_put(cut_links, link, 0, 1 + !wly_map_get(&saved->frame_rows, cause->frame, false));
    }
    return wly_map_get(cut_links, link, 0) > 1;
}

static bool keep_causes_of_events(struct wly_nr_saved *saved, struct wly_map *cut_links)
{
    size_t unmatched = index_frames(saved);
    /* A link's first refusals may come before its first arrival. */
    for (size_t i = saved->causes.count; i-- > 0;) {
        is_cut_out(saved, &saved->causes.items[i], cut_links);
    }
    size_t kept = 0;
    for (size_t i = 0; i < saved->causes.count; i++) {
        struct nr_cause_row cause = saved->causes.items[i];
        if (!nr_is_frame_record(cause.record)) {
            return false;
        }
        if (is_cut_out(saved, &cause, cut_links)) {
            continue;
        }
        if ((has_event(cause.record) && !agrees(&cause, wly_nr_event_of(saved, &cause))) ||
            (cause.command >= 0 && !wly_map_get(&saved->frame_rows, cause.command, false))) {
            return false;
        }
        unmatched -= has_event(cause.record);
        /* Each of these shares its name with the record after it, which names no frame. */
        cause.record += cause.behind < 0 && (cause.record == NR_RECORD_WAIT_BEHIND ||
                                             cause.record == NR_RECORD_WAIT_JOB);
        cause.capped_by = cause.capped_by < 0 ? NR_LIMIT_UNKNOWN : cause.capped_by;
        saved->causes.items[kept++] = cause;
    }
    saved->causes.count = kept;
    return unmatched == 0;
}

int wly_nr_read_causes(struct wly_nr_saved *saved, struct wly_source *source, const char *path,
                       int64_t row_count, struct whylate_error *error)
{
    if (path) {
        void *rows;
        int status = wly_nr_read_rows(source, path, &wly_nr_cause_columns, &rows,
                                      &saved->causes.count, error);
        saved->causes.items = rows;
        if (status < 0) {
            return -1;
        }
        struct wly_map cut_links = {0};
        saved->has_causes =
            (int64_t)saved->causes.count == row_count && keep_causes_of_events(saved, &cut_links);
        wly_map_free(&cut_links);
    }
    if (!saved->has_causes) {
        saved->causes.count = 0;
        wly_source_warn(source,
                        "%s, so causes were inferred from the events, and control loops end at "
                        "the edge; keep the files of a trace together and whole",
                        path ? "its .causes table does not match it"
                             : "no .causes table lies beside it");
    }
    return 0;
}
