/* The settings of figures and of the report, checked and in their own types. */
#ifndef WLY_PRESENT_DRAW_SETTINGS_H
#define WLY_PRESENT_DRAW_SETTINGS_H

#include <whylate/draw.h>
#include <whylate/explain.h>

#include "present/draw/writers.h"

struct wly_draw_settings {
    struct whylate_explain_options explain; /* its texts are the caller's, and last while reading */
    uint64_t since_ns, until_ns;            /* from the first record; until UINT64_MAX: no limit */
    const char *command;                    /* likewise the caller's; may be NULL */
    uint64_t worst, hops, width;
    enum wly_theme theme;
    bool has_theme, has_id, has_window, is_untitled;
    int64_t env, ue, direction, run; /* -1 if not given */
};

int wly_draw_settings_parse(struct wly_draw_settings *settings,
                            const struct whylate_draw_options *options,
                            struct whylate_error *error);

#endif
