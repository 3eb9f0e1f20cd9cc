/* The part of a slot trace that its two figures show. */
#ifndef WLY_PRESENT_DRAW_RADIO_H
#define WLY_PRESENT_DRAW_RADIO_H

#include <whylate/nr_tables.h>

#include "present/draw/axis.h"
#include "present/draw/settings.h"

struct wly_radio {
    struct whylate_nr_tables *tables;
    int64_t run, env, ue, direction;
    const struct whylate_nr_frame *frame; /* the chosen or the slowest one; may be NULL */
    double since_ms, until_ms;
    double run_ms; /* when the trace of this run ends */
};

extern const struct wly_paint wly_new_block_paint, wly_retransmission_paint;

/* `chosen` is the journey that was asked for by id, or NULL. */
int wly_radio_read(struct wly_radio *radio, struct whylate_reader *reader,
                   const struct wly_draw_settings *settings, const struct whylate_journey *chosen,
                   struct whylate_error *error);

/* Whether a row of the tables is of the run, direction and time shown. */
bool wly_radio_shows(const struct wly_radio *radio, int64_t run, int64_t direction, double t_ms);

/* In milliseconds. */
struct wly_axis wly_radio_axis(const struct wly_radio *radio, double left, double right);

/* The slot that begins at `t_ms`. */
struct wly_box wly_slot_box(const struct wly_radio *radio, const struct wly_axis *time, double t_ms,
                            double top, double bottom);

void wly_draw_step_lines(struct wly_picture *picture, const struct wly_radio *radio,
                         const struct wly_axis *time, double top, double bottom);

/* Says below a figure what part of the trace it shows, unless that is all. */
void wly_note_radio_window(struct wly_picture *picture, const struct wly_radio *radio);

const char *wly_direction_name(int64_t direction);

#endif
