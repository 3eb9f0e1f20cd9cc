/* whylate._native: what its files share. python/whylate/_native.pyi lists the functions.
 *
 * Each reading call is a job: it opens the input, works without the interpreter's lock, and closes
 * the input. Settings are the commands' flags without their dashes.
 */
#ifndef WLY_PYTHON_BINDING_H
#define WLY_PYTHON_BINDING_H

#include <Python.h>

#include <whylate/read.h>

#include "base/names.h"

#define WLY_UNUSED __attribute__((unused))

struct wly_job {
    WLY_ARRAY(const char *) paths;
    WLY_ARRAY(struct whylate_property) settings;
    struct whylate_reader *reader;
    struct wly_names warnings;
    struct whylate_error error;
    PyThreadState *thread; /* while the lock is released */
    unsigned batches;
    bool keeps_reader; /* the result has taken it over */
};

/* Opens `request`, a tuple of paths and a tuple of (key, value), all bytes, and releases the lock.
 * Whatever it returns, follow it with wly_job_resume() and wly_job_end(). */
int wly_job_begin(struct wly_job *job, PyObject *request);

/* Call it for each batch. Fails if a signal's handler raised, as on Ctrl-C. */
int wly_job_check_signals(struct wly_job *job);
int wly_job_check_signals_now(struct wly_job *job);

/* Takes the lock again. If `status` is negative, raises the job's error and returns false. */
bool wly_job_resume(struct wly_job *job, int status);

/* Closes the input. Takes over `result`, and returns (result, warnings), or NULL for NULL. */
PyObject *wly_job_end(struct wly_job *job, PyObject *result);

/* A setting's last value, or NULL. The second leaves `*ns` alone if there is none. */
const char *wly_job_setting(const struct wly_job *job, const char *key);
int wly_job_duration(struct wly_job *job, const char *key, uint64_t *ns);

/* Raises whylate.Error, and returns NULL. */
PyObject *wly_raise(const struct whylate_error *error);

/* Bytes that are not UTF-8 are replaced. NULL gives None. */
PyObject *wly_python_text(const char *text);

/* Appends `item` and releases it. A failure, or a NULL list or item, leaves the exception set. */
void wly_python_append(PyObject *list, PyObject *item);

extern PyObject *wly_python_error;
extern PyMethodDef wly_input_methods[], wly_table_methods[], wly_analysis_methods[],
    wly_figure_methods[], wly_nr_methods[], wly_slice_methods[];

#endif
