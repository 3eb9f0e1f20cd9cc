/* The engine's slices, run by other processes. python/whylate/cluster.py sends them there. */
#include "analysis.h"

#include "base/error.h"
#include "export/exporter.h"

/* The job comes first, since the drive has one context for all its calls. */
struct cluster_job {
    struct wly_job job;
    PyObject *scan; /* (task, count) -> the results of that many slices, joined */
};

static PyObject *take_bytes(struct wly_pack *pack)
{
    PyObject *bytes = PyBytes_FromStringAndSize(pack->bytes.items, (Py_ssize_t)pack->bytes.count);
    free(pack->bytes.items);
    return bytes;
}

static int scan_elsewhere(void *context, const struct wly_pack *task, size_t slice_count,
                          struct wly_pack *yields, struct whylate_error *error)
{
    struct cluster_job *cluster = context;
    PyEval_RestoreThread(cluster->job.thread);
    PyObject *answer =
        PyObject_CallFunction(cluster->scan, "y#n", task->bytes.items,
                              (Py_ssize_t)task->bytes.count, (Py_ssize_t)slice_count);
    char *bytes = NULL;
    Py_ssize_t count = 0;
    int status = answer ? PyBytes_AsStringAndSize(answer, &bytes, &count) : -1;
    wly_pack_bytes(yields, bytes, (size_t)count);
    Py_XDECREF(answer);
    cluster->job.thread = PyEval_SaveThread();
    return status < 0 ? wly_fail(error, "a worker failed") : 0;
}

static PyObject *describe(struct wly_analysis *analysis)
{
    struct whylate_explainer *explainer = analysis->explainer;
    struct wly_pack tally = {0};
    struct wly_pack plan = {0};
    wly_tally_pack(&tally, &explainer->yield.shown, &explainer->engine.vocabulary, NULL);
    wly_plan_pack(&plan, &explainer->engine.plan);
    return Py_BuildValue("NNNNn", wly_python_json(wly_json_summary, analysis),
                         wly_python_json(wly_json_explanation, analysis), take_bytes(&tally),
                         take_bytes(&plan), (Py_ssize_t)explainer->engine.plan.slices.count);
}

static PyObject *drive_slices(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    PyObject *request;
    struct cluster_job cluster;
    unsigned short slice_count;
    long long overlap_ns;
    const char *bytes;
    Py_ssize_t count;
    if (!PyArg_ParseTuple(arguments, "OOHLy#", &request, &cluster.scan, &slice_count, &overlap_ns,
                          &bytes, &count)) {
        return NULL;
    }
    struct wly_pack peers = wly_unpacker_of(bytes, (size_t)count);
    struct wly_drive drive = {.slice_count = slice_count,
                              .overlap_ns = (uint64_t)overlap_ns,
                              .has_overlap = overlap_ns >= 0,
                              .scan_elsewhere = scan_elsewhere,
                              .peers = count ? &peers : NULL};
    struct wly_analysis analysis = {0};
    int status = wly_job_begin(&cluster.job, request);
    status = status < 0 ? -1 : wly_job_explain(&cluster.job, drive, &analysis);
    PyObject *result =
        wly_job_resume(&cluster.job, status) && analysis.explainer ? describe(&analysis) : NULL;
    whylate_explainer_free(analysis.explainer);
    return wly_job_end(&cluster.job, result);
}

static PyObject *scan_slice(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    PyObject *request;
    const char *bytes;
    Py_ssize_t count;
    Py_ssize_t slice;
    if (!PyArg_ParseTuple(arguments, "Oy#n", &request, &bytes, &count, &slice)) {
        return NULL;
    }
    struct wly_job job;
    struct whylate_explain_options options;
    struct wly_pack task = wly_unpacker_of(bytes, (size_t)count);
    struct wly_pack yield = {0};
    bool has_failed =
        wly_job_begin(&job, request) < 0 || wly_job_explain_options(&job, &options) < 0 ||
        wly_scan_packed_slice(job.reader, &options, &task, (size_t)slice, &yield, &job.error) < 0;
    return wly_job_end(&job, wly_job_resume(&job, has_failed ? -1 : 0) ? take_bytes(&yield) : NULL);
}

static PyObject *merge_tallies(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    PyObject *request;
    const char *bytes;
    Py_ssize_t count;
    if (!PyArg_ParseTuple(arguments, "Oy#", &request, &bytes, &count)) {
        return NULL;
    }
    struct wly_job job;
    struct wly_pack tallies = wly_unpacker_of(bytes, (size_t)count);
    struct wly_analysis analysis = {0};
    if (wly_job_begin(&job, request) == 0) {
        analysis.reader = job.reader;
        analysis.explainer = wly_explain_tallies(job.reader, &tallies, &job.error);
    }
    PyObject *result = NULL;
    if (wly_job_resume(&job, analysis.explainer ? 0 : -1)) {
        analysis.summary = whylate_explainer_summary(analysis.explainer);
        result = wly_python_json(wly_json_summary, &analysis);
    }
    whylate_explainer_free(analysis.explainer);
    return wly_job_end(&job, result);
}

/* Journeys need all that their slice reads, and records only what it owns. */
static int feed_slice(struct wly_job *job, struct wly_drive drive,
                      const struct whylate_consumer *consumer)
{
    struct wly_plan plan = {0};
    struct wly_pack packed = *drive.plan;
    wly_plan_pack(&packed, &plan);
    struct wly_slice slice = plan.slices.items[drive.slice];
    wly_plan_free(&plan);
    bool of_records = strcmp(wly_job_setting(job, "table"), "records") == 0;
    struct wly_cursor *cursor =
        wly_cursor_open(job->reader, of_records ? slice.own : slice.read, WLY_CURSOR_ORDERED);
    struct whylate_batch batch;
    int status;
    while ((status = wly_cursor_next(cursor, &batch, &job->error)) > 0) {
        while (of_records && batch.count && batch.records->time_ns < slice.own.since_ns) {
            batch.records++;
            batch.count--;
        }
        if (consumer->batch(consumer->state, &batch, &job->error) < 0) {
            status = -1;
            break;
        }
    }
    wly_cursor_close(cursor);
    return status;
}

static int write_parquet(struct wly_job *job, struct wly_drive drive, const char *path)
{
    struct whylate_export_options options = {.settings = job->settings.items,
                                             .setting_count = job->settings.count};
    struct whylate_consumer consumer;
    if (whylate_export_consumer(&consumer, "parquet", path, &options, &job->error) < 0) {
        return -1;
    }
    /* Another reader numbers the stages of a foreign input only as it meets them. */
    struct wly_pack plan = *drive.plan;
    struct wly_drive own = {.plan = &plan, .slice = drive.slice};
    ((struct wly_export *)consumer.state)->drive =
        wly_reader_is_seekable(job->reader) ? &own : NULL;
    bool has_failed = consumer.begin(consumer.state, job->reader, &job->error) < 0 ||
                      feed_slice(job, drive, &consumer) < 0 ||
                      consumer.finish(consumer.state, &job->error) < 0;
    consumer.free(consumer.state);
    return has_failed ? -1 : 0;
}

static PyObject *export_slice(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    PyObject *request;
    const char *bytes;
    Py_ssize_t count;
    Py_ssize_t slice;
    const char *path;
    if (!PyArg_ParseTuple(arguments, "Oy#ny", &request, &bytes, &count, &slice, &path)) {
        return NULL;
    }
    struct wly_job job;
    struct wly_pack plan = wly_unpacker_of(bytes, (size_t)count);
    int status =
        wly_job_begin(&job, request) < 0
            ? -1
            : write_parquet(&job, (struct wly_drive){.plan = &plan, .slice = (size_t)slice}, path);
    return wly_job_end(&job, wly_job_resume(&job, status) ? Py_NewRef(Py_None) : NULL);
}

PyMethodDef wly_slice_methods[] = {
    {"drive_slices", drive_slices, METH_VARARGS, NULL},
    {"scan_slice", scan_slice, METH_VARARGS, NULL},
    {"merge_tallies", merge_tallies, METH_VARARGS, NULL},
    {"export_slice", export_slice, METH_VARARGS, NULL},
    {0},
};
