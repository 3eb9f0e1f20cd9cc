/* Jobs, and what can be asked of an input without reading it. */
#include "binding.h"

#include "base/error.h"
#include "base/units.h"
#include "stream/source.h"

#define BATCHES_PER_SIGNAL_CHECK 2048U

static bool parse_request(struct wly_job *job, PyObject *request)
{
    PyObject *paths;
    PyObject *settings;
    if (!PyArg_ParseTuple(request, "O!O!", &PyTuple_Type, &paths, &PyTuple_Type, &settings)) {
        return false;
    }
    for (Py_ssize_t i = 0; i < PyTuple_Size(paths); i++) {
        const char **path = WLY_APPEND(&job->paths);
        if (!PyArg_Parse(PyTuple_GetItem(paths, i), "y", path)) {
            return false;
        }
    }
    for (Py_ssize_t i = 0; i < PyTuple_Size(settings); i++) {
        struct whylate_property *setting = WLY_APPEND(&job->settings);
        if (!PyArg_ParseTuple(PyTuple_GetItem(settings, i), "yy", &setting->key, &setting->value)) {
            return false;
        }
    }
    return true;
}

const char *wly_job_setting(const struct wly_job *job, const char *key)
{
    for (size_t i = job->settings.count; i-- > 0;) {
        if (strcmp(job->settings.items[i].key, key) == 0) {
            return job->settings.items[i].value;
        }
    }
    return NULL;
}

int wly_job_duration(struct wly_job *job, const char *key, uint64_t *ns)
{
    const char *text = wly_job_setting(job, key);
    if (text && !wly_parse_u64(text, ns) && !wly_parse_duration(text, ns)) {
        return wly_fail(&job->error,
                        "%s takes nanoseconds, or a duration such as '250us' or '1.5s', not '%s'",
                        key, text);
    }
    return 0;
}

int wly_job_begin(struct wly_job *job, PyObject *request)
{
    *job = (struct wly_job){0};
    bool is_parsed = parse_request(job, request);
    job->thread = PyEval_SaveThread();
    if (!is_parsed || !job->paths.count) {
        return wly_fail(&job->error, "give an input: a capture, a table or a trace");
    }
    struct whylate_read_options options = {
        .settings = job->settings.items,
        .setting_count = job->settings.count,
        .more_paths = job->paths.items + 1,
        .more_path_count = job->paths.count - 1,
    };
    if (wly_job_duration(job, "window", &options.window_ns) < 0) {
        return -1;
    }
    if (wly_job_setting(job, "window") && !options.window_ns) {
        options.window_ns = 1; /* to the reader, 0 means its default */
    }
    job->reader = whylate_reader_open(job->paths.items[0], &options, &job->error);
    return job->reader ? 0 : -1;
}

int wly_job_check_signals(struct wly_job *job)
{
    return ++job->batches % BATCHES_PER_SIGNAL_CHECK ? 0 : wly_job_check_signals_now(job);
}

int wly_job_check_signals_now(struct wly_job *job)
{
    PyEval_RestoreThread(job->thread);
    int status = PyErr_CheckSignals();
    job->thread = PyEval_SaveThread();
    return status;
}

bool wly_job_resume(struct wly_job *job, int status)
{
    PyEval_RestoreThread(job->thread);
    if (status < 0 && !PyErr_Occurred()) {
        wly_raise(&job->error);
    }
    return status >= 0;
}

PyObject *wly_job_end(struct wly_job *job, PyObject *result)
{
    PyObject *warnings = result ? PyList_New(0) : NULL;
    const char *warning;
    for (size_t i = 0; warnings && (warning = whylate_reader_warning(job->reader, i)); i++) {
        wly_python_append(warnings, wly_python_text(warning));
    }
    for (size_t i = 0; warnings && i < job->warnings.texts.count; i++) {
        wly_python_append(warnings, wly_python_text(job->warnings.texts.items[i]));
    }
    if (!job->keeps_reader) {
        whylate_reader_close(job->reader);
    }
    wly_names_free(&job->warnings);
    free(job->paths.items);
    free(job->settings.items);
    return result ? Py_BuildValue("NN", result, warnings) : NULL;
}

static PyObject *format_of(PyObject *module WLY_UNUSED, PyObject *request)
{
    struct wly_job job;
    bool is_open = wly_job_resume(&job, wly_job_begin(&job, request));
    return wly_job_end(&job, is_open ? wly_python_text(whylate_reader_format(job.reader)) : NULL);
}

static void add_flags(PyObject *names, const struct wly_option *options)
{
    for (; options && options->name; options++) {
        wly_python_append(names, wly_python_text(options->name));
    }
}

static PyObject *input_flags(PyObject *module WLY_UNUSED, PyObject *nothing WLY_UNUSED)
{
    PyObject *names = Py_BuildValue("[ss]", "window", "threads");
    add_flags(names, wly_reader_options);
    for (const struct wly_format *const *format = wly_formats; *format; format++) {
        add_flags(names, (*format)->options);
    }
    return names;
}

PyMethodDef wly_input_methods[] = {
    {"format_of", format_of, METH_O, NULL},
    {"input_flags", input_flags, METH_NOARGS, NULL},
    {0},
};
