/* What the analysis on one machine shares with that on a cluster. */
#ifndef WLY_PYTHON_ANALYSIS_H
#define WLY_PYTHON_ANALYSIS_H

#include "binding.h"

#include "analysis/explainer.h"
#include "present/json.h"

/* From the flags that shape an analysis, and the setting "diagnose". */
int wly_job_explain_options(struct wly_job *job, struct whylate_explain_options *options);

/* Sets the drive's `poll` and `context`. Free the explainer whatever it returns. */
int wly_job_explain(struct wly_job *job, struct wly_drive drive, struct wly_analysis *analysis);

/* What `write` writes, as a str. */
PyObject *wly_python_json(void (*write)(struct wly_json *, const struct wly_analysis *),
                          const struct wly_analysis *analysis);

#endif
