/* What one reading of an input gathered, and the figures that are laid out from it. */
#ifndef WLY_PRESENT_DRAW_FIGURES_H
#define WLY_PRESENT_DRAW_FIGURES_H

#include "present/draw/axis.h"
#include "present/draw/dots.h"
#include "present/draw/held.h"
#include "present/draw/hop_rows.h"
#include "present/draw/radio.h"
#include "present/draw/series.h"
#include "present/draw/settings.h"
#include "present/draw/spans.h"
#include "present/wording.h"

struct whylate_figures {
    struct wly_draw_settings settings;
    struct wly_analysis analysis;
    uint64_t origin_ns; /* the time of the first record */
    struct wly_series journeys, losses;
    uint64_t troubles[WLY_TROUBLE_COUNT];
    struct wly_dots dots;
    struct wly_held held;
    char *command;          /* that reads the input in the same way */
    struct wly_radio radio; /* its tables are NULL unless the input is a slot trace */
};

/* Fails for a name that no input has. NULL is a valid name. */
int wly_check_figure_name(const char *name, struct whylate_error *error);

/* "svg", "png" or "pdf", if that can be written here; otherwise NULL. */
const char *wly_figure_format(const char *format, const char *path, struct whylate_error *error);

struct wly_picture wly_picture_begin(double width, bool is_untitled);
void wly_picture_end(struct wly_picture *picture);

/* `is_brief` folds the hops that matter little. */
void wly_lay_out_journey(struct wly_picture *picture, const struct whylate_figures *figures,
                         const struct whylate_journey *journey, bool is_brief);
void wly_lay_out_latency(struct wly_picture *picture, const struct whylate_figures *figures);
void wly_lay_out_distribution(struct wly_picture *picture, const struct whylate_figures *figures);
void wly_lay_out_hops(struct wly_picture *picture, const struct whylate_figures *figures);
void wly_lay_out_causes(struct wly_picture *picture, const struct whylate_figures *figures);
void wly_lay_out_flame(struct wly_picture *picture, const struct whylate_figures *figures);
void wly_lay_out_timeline(struct wly_picture *picture, const struct whylate_figures *figures);
void wly_lay_out_slots(struct wly_picture *picture, const struct whylate_figures *figures);

/* Whether any late time has a known root. */
bool wly_has_flame(const struct whylate_figures *figures);

/* The latency figure's axis of totals, between two pixels. */
struct wly_axis wly_latency_axis(const struct whylate_figures *figures, double bottom, double top);

/* From the first record, with digits enough to tell messages apart: "750.312 ms". */
struct wly_words wly_moment_words(const struct whylate_figures *figures, uint64_t time_ns);

static inline uint64_t wly_since_origin(const struct whylate_figures *figures, uint64_t time_ns)
{
    return time_ns - WLY_MIN(time_ns, figures->origin_ns);
}

/* A cause looks the same in every figure. */
struct wly_paint wly_cause_paint(uint32_t cause);

/* Says below a figure of complete journeys what it leaves out. */
void wly_note_left_out(struct wly_picture *picture, const struct whylate_figures *figures);

#endif
