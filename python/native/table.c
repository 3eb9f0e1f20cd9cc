/* Records, journeys and hops: the tables of `whylate export`, gathered in memory. */
#include "binding.h"

#include "arrow.h"
#include "export/table_export.h"

#define TABLE_CAPSULE "whylate.table"
#define STREAM_CAPSULE "arrow_array_stream"

struct gathering {
    struct wly_table_export table; /* first, as the export's calls take its address */
    struct wly_job *job;
};

static int begin(void *state, struct whylate_reader *reader, struct whylate_error *error)
{
    struct wly_table_export *table = state;
    if (wly_table_export_choose(table, reader, error) < 0) {
        return -1;
    }
    return wly_scope_begin(&table->scope, &table->export, reader, error);
}

static int take_batch(void *state, const struct whylate_batch *batch, struct whylate_error *error)
{
    struct gathering *gathering = state;
    return wly_job_check_signals(gathering->job) < 0 ? -1
                                                     : wly_table_export_batch(state, batch, error);
}

static int finish(void *state, struct whylate_error *error)
{
    struct wly_table_export *table = state;
    if (wly_table_export_end_rows(table, error) < 0) {
        return -1;
    }
    return wly_rows_flush(&table->rows, error);
}

static int run_pass(struct wly_job *job, const struct whylate_consumer *consumer)
{
    struct whylate_pass *pass = whylate_pass_new(job->reader, NULL);
    int status = whylate_pass_add(pass, consumer, &job->error);
    status = status < 0 ? status : whylate_pass_run(pass, &job->error);
    const char *warning;
    for (size_t i = 0; (warning = whylate_pass_warning(pass, i)); i++) {
        wly_names_add(&job->warnings, warning);
    }
    whylate_pass_free(pass);
    return status;
}

static struct whylate_export_options export_options(const struct wly_job *job)
{
    return (struct whylate_export_options){.settings = job->settings.items,
                                           .setting_count = job->settings.count};
}

static int gather(struct wly_job *job, struct wly_arrow_table *arrow)
{
    struct gathering gathering = {
        .table = {.export = {.path = whylate_reader_path(job->reader),
                             .options = export_options(job),
                             .warnings = &job->warnings},
                  .rows.sink = {wly_arrow_table_take, arrow}},
        .job = job,
    };
    struct whylate_consumer consumer = {
        .name = "table",
        .state = &gathering,
        .events = wly_job_setting(job, "events"),
        .streams = wly_job_setting(job, "streams"),
        .where = wly_job_setting(job, "where"),
        .begin = begin,
        .batch = take_batch,
        .finish = finish,
        .free = wly_table_export_free,
    };
    return run_pass(job, &consumer);
}

static void release_table(PyObject *capsule)
{
    wly_arrow_table_release(PyCapsule_GetPointer(capsule, TABLE_CAPSULE));
}

static PyObject *read_table(PyObject *module WLY_UNUSED, PyObject *request)
{
    struct wly_job job;
    struct wly_arrow_table *table = wly_arrow_table_new();
    int status = wly_job_begin(&job, request);
    PyObject *capsule = wly_job_resume(&job, status < 0 ? status : gather(&job, table))
                            ? PyCapsule_New(table, TABLE_CAPSULE, release_table)
                            : NULL;
    if (!capsule) {
        wly_arrow_table_release(table);
        return wly_job_end(&job, NULL);
    }
    PyObject *names = PyList_New(0);
    for (size_t i = 0; i < table->columns.count; i++) {
        wly_python_append(names, wly_python_text(table->columns.items[i].name));
    }
    return wly_job_end(&job, Py_BuildValue("NnN", capsule, (Py_ssize_t)table->row_count, names));
}

static void release_stream(PyObject *capsule)
{
    struct ArrowArrayStream *stream = PyCapsule_GetPointer(capsule, STREAM_CAPSULE);
    if (stream->release) {
        stream->release(stream);
    }
    free(stream);
}

static PyObject *stream_of(PyObject *module WLY_UNUSED, PyObject *table_capsule)
{
    struct wly_arrow_table *table = PyCapsule_GetPointer(table_capsule, TABLE_CAPSULE);
    if (!table) {
        return NULL;
    }
    struct ArrowArrayStream *stream = wly_allocate(1, sizeof *stream);
    PyObject *capsule = PyCapsule_New(stream, STREAM_CAPSULE, release_stream);
    if (capsule) {
        wly_arrow_stream(table, stream);
    } else {
        free(stream);
    }
    return capsule;
}

PyMethodDef wly_table_methods[] = {
    {"read_table", read_table, METH_O, NULL},
    {"stream_of", stream_of, METH_O, NULL},
    {0},
};
