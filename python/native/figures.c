/* Figures and the report page. */
#include "binding.h"

#include <whylate/draw.h>

#define FIGURES_CAPSULE "whylate.figures"

/* The capsule's context is the reader, which must outlive the figures. */
static void release_figures(PyObject *capsule)
{
    whylate_figures_free(PyCapsule_GetPointer(capsule, FIGURES_CAPSULE));
    whylate_reader_close(PyCapsule_GetContext(capsule));
}

static PyObject *read_figures(PyObject *module WLY_UNUSED, PyObject *request)
{
    struct wly_job job;
    struct whylate_figures *figures = NULL;
    if (wly_job_begin(&job, request) == 0) {
        struct whylate_draw_options options = {.settings = job.settings.items,
                                               .setting_count = job.settings.count};
        figures = whylate_figures_read(job.reader, &options, &job.error);
    }
    if (!wly_job_resume(&job, figures ? 0 : -1)) {
        return wly_job_end(&job, NULL);
    }
    PyObject *capsule = PyCapsule_New(figures, FIGURES_CAPSULE, release_figures);
    if (!capsule) {
        whylate_figures_free(figures);
        return wly_job_end(&job, NULL);
    }
    PyCapsule_SetContext(capsule, job.reader);
    job.keeps_reader = true;
    PyObject *names = PyList_New(0);
    const char *name;
    for (size_t i = 0; (name = whylate_figure_name(figures, i)); i++) {
        wly_python_append(names, wly_python_text(name));
    }
    return wly_job_end(&job, Py_BuildValue("NN", capsule, names));
}

static int to_figures(PyObject *capsule, struct whylate_figures **figures)
{
    *figures = PyCapsule_GetPointer(capsule, FIGURES_CAPSULE);
    return *figures != NULL;
}

/* In these two, None for the figure's name stands for the report. */
static PyObject *figure_text(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    struct whylate_figures *figures;
    const char *name;
    if (!PyArg_ParseTuple(arguments, "O&z", to_figures, &figures, &name)) {
        return NULL;
    }
    struct whylate_error error;
    char *text =
        name ? whylate_figure_svg(figures, name, &error) : whylate_report_html(figures, &error);
    PyObject *result = text ? wly_python_text(text) : wly_raise(&error);
    free(text);
    return result;
}

static PyObject *save_figure(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    struct whylate_figures *figures;
    const char *name;
    const char *path;
    if (!PyArg_ParseTuple(arguments, "O&zy", to_figures, &figures, &name, &path)) {
        return NULL;
    }
    struct whylate_error error;
    int status = name ? whylate_figure_save(figures, name, NULL, path, &error)
                      : whylate_report_save(figures, path, &error);
    return status < 0 ? wly_raise(&error) : Py_NewRef(Py_None);
}

PyMethodDef wly_figure_methods[] = {
    {"read_figures", read_figures, METH_O, NULL},
    {"figure_text", figure_text, METH_VARARGS, NULL},
    {"save_figure", save_figure, METH_VARARGS, NULL},
    {0},
};
