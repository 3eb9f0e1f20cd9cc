/* What the analysis of a whole input shares with that of a piece. */
#ifndef WLY_PYTHON_ANALYSIS_H
#define WLY_PYTHON_ANALYSIS_H

#include "binding.h"

#include "present/json.h"

/* From the settings from, to, no-causes, worst, id, late and diagnose. */
int wly_job_explain_options(struct wly_job *job, struct whylate_explain_options *options);

/* What `write` writes, as a str. */
PyObject *wly_python_json(void (*write)(struct wly_json *, const struct wly_analysis *),
                          const struct wly_analysis *analysis);

struct wly_tally;

/* tallies.c. Adding raises, and returns false, if `saved` is not what saving gave. */
PyObject *wly_save_tally(const struct wly_tally *tally);
bool wly_add_tally(struct wly_tally *tally, PyObject *saved);

#endif
