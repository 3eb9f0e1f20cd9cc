/* A piece of an input's time, analysed or exported alone. python/whylate/cluster.py plans them.
 *
 * A piece owns the journeys that start in it. It reads some way beyond both its ends, and reports
 * every sign that this was not far enough.
 */
#include "analysis.h"

#include <whylate/export.h>

#include "analysis/tally.h"
#include "stream/capture/seek.h"

struct piece {
    unsigned long long since_ns, until_ns;           /* what it owns */
    unsigned long long read_since_ns, read_until_ns; /* what it reads */
    unsigned long long overlap_ns; /* a shorter journey is seen whole by the piece that owns it */

    struct wly_tally *tally;
    unsigned long long records, lost;
    unsigned long long headless;      /* journeys that may have begun before it began to read */
    unsigned long long long_start_ns; /* of the first long journey that an earlier piece owns */
    bool is_reordered;                /* a record came too late to be put in order */
};

static int to_piece(PyObject *bounds, struct piece *piece)
{
    *piece = (struct piece){.long_start_ns = UINT64_MAX};
    return PyArg_ParseTuple(bounds, "KKKKK", &piece->since_ns, &piece->until_ns,
                            &piece->read_since_ns, &piece->read_until_ns, &piece->overlap_ns);
}

static bool owns(const struct piece *piece, uint64_t time_ns)
{
    return time_ns >= piece->since_ns && time_ns < piece->until_ns;
}

static void count_records(struct piece *piece, const struct whylate_reader *reader,
                          const struct whylate_batch *batch)
{
    uint32_t stream = UINT32_MAX;
    bool is_kernel = false;
    for (const struct whylate_record *record = batch->records;
         record < batch->records + batch->count; record++) {
        if (record->stream != stream) {
            stream = record->stream;
            is_kernel = whylate_reader_stream(reader, stream)->is_kernel;
        }
        piece->is_reordered |= record->flags & WHYLATE_RECORD_LATE;
        if (is_kernel || !owns(piece, record->time_ns)) {
            continue;
        }
        if (record->event == WHYLATE_EVENT_LOSS) {
            piece->lost += record->values[WHYLATE_LOSS_COUNT];
        } else {
            piece->records += !(record->flags & WHYLATE_RECORD_DERIVED);
        }
    }
}

/* Chunks begin at different times, so before `read_since_ns` some streams would be missing. */
static size_t trim(const struct piece *piece, const struct whylate_reader *reader,
                   const struct whylate_batch *batch, struct whylate_record *kept)
{
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const struct whylate_record *record = &batch->records[i];
        if (record->time_ns >= piece->read_since_ns || record->event == WHYLATE_EVENT_LOSS ||
            whylate_reader_stream(reader, record->stream)->is_kernel) {
            kept[count++] = *record;
        }
    }
    return count;
}

/* Stages have been inferred by now, from the input's start, so all pieces agree on them. */
static int read_piece(struct wly_job *job, struct piece *piece,
                      const struct whylate_consumer *consumer)
{
    wly_capture_skip_before(job->reader, piece->read_since_ns);
    WLY_ARRAY(struct whylate_record) kept = {0};
    struct whylate_batch batch;
    int status;
    while ((status = whylate_reader_next(job->reader, &batch, &job->error)) > 0) {
        count_records(piece, job->reader, &batch);
        if (batch.count && batch.records->time_ns < piece->read_since_ns) {
            WLY_RESERVE(&kept, batch.count);
            batch.count = trim(piece, job->reader, &batch, kept.items);
            batch.records = kept.items;
        }
        status = consumer->batch(consumer->state, &batch, &job->error);
        if (status < 0 || batch.frontier_ns > piece->read_until_ns) {
            break;
        }
    }
    free(kept.items);
    return status < 0 ? -1 : 0;
}

static int feed_explainer(void *explainer, const struct whylate_batch *batch,
                          struct whylate_error *error)
{
    return whylate_explainer_feed(explainer, batch, error);
}

static int explain_piece(struct wly_job *job, struct piece *piece,
                         const struct whylate_explain_options *options,
                         struct wly_analysis *analysis)
{
    analysis->reader = job->reader;
    analysis->explainer = whylate_explainer_new(job->reader, options, &job->error);
    if (!analysis->explainer) {
        return -1;
    }
    piece->tally = wly_explainer_tally(analysis->explainer);
    struct whylate_consumer consumer = {.state = analysis->explainer, .batch = feed_explainer};
    return piece->read_until_ns ? read_piece(job, piece, &consumer) : 0;
}

static int finish(struct wly_job *job, struct wly_analysis *analysis)
{
    int status = whylate_explainer_finish(analysis->explainer, &job->error);
    analysis->summary = whylate_explainer_summary(analysis->explainer);
    return status;
}

static void take_journey(const struct whylate_journey *journey, void *context)
{
    struct piece *piece = context;
    if (owns(piece, journey->start_ns)) {
        wly_tally_add(piece->tally, journey, (struct whylate_hop *)journey->hops);
    }
    if (journey->start_ns >= piece->since_ns && !journey->first_stage_missing) {
        return;
    }
    uint64_t last_ns = journey->start_ns;
    for (size_t i = 0; i < journey->record_count; i++) {
        last_ns = WLY_MAX(last_ns, journey->records[i]->time_ns);
    }
    piece->headless += journey->first_stage_missing && last_ns >= piece->since_ns;
    if (journey->start_ns < piece->since_ns && last_ns >= piece->since_ns &&
        last_ns - journey->start_ns >= piece->overlap_ns) {
        piece->long_start_ns = WLY_MIN(piece->long_start_ns, journey->start_ns);
    }
}

static PyObject *tally_piece(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    PyObject *request;
    struct piece piece;
    if (!PyArg_ParseTuple(arguments, "OO&", &request, to_piece, &piece)) {
        return NULL;
    }
    struct wly_job job;
    struct wly_analysis analysis = {0};
    struct whylate_explain_options options;
    int status = wly_job_begin(&job, request) < 0 ? -1 : wly_job_explain_options(&job, &options);
    if (status == 0) {
        options.on_journey = take_journey;
        options.context = &piece;
        options.only_on_journey = true;
        status = explain_piece(&job, &piece, &options, &analysis);
    }
    PyObject *result = NULL;
    if (wly_job_resume(&job, status < 0 ? -1 : finish(&job, &analysis))) {
        result =
            Py_BuildValue("NNKKKKN", wly_python_json(wly_json_summary, &analysis),
                          wly_save_tally(piece.tally), piece.records, piece.lost, piece.headless,
                          piece.long_start_ns, PyBool_FromLong(piece.is_reordered));
    }
    whylate_explainer_free(analysis.explainer);
    return wly_job_end(&job, result);
}

/* The summary of a piece together with the tallies of others, and its kept journeys, judged against
 * all of them. A piece that reads until 0 adds nothing of its own. */
static PyObject *merge_piece(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    PyObject *request;
    PyObject *others;
    struct piece piece;
    if (!PyArg_ParseTuple(arguments, "OO&O!", &request, to_piece, &piece, &PyList_Type, &others)) {
        return NULL;
    }
    struct wly_job job;
    struct wly_analysis analysis = {0};
    struct whylate_explain_options options;
    int status = wly_job_begin(&job, request) < 0 ? -1 : wly_job_explain_options(&job, &options);
    if (status == 0) {
        options.since_ns = piece.since_ns;
        options.until_ns = piece.until_ns;
        status = explain_piece(&job, &piece, &options, &analysis);
    }
    bool is_good = wly_job_resume(&job, status);
    for (Py_ssize_t i = 0; is_good && i < PyList_Size(others); i++) {
        is_good = wly_add_tally(piece.tally, PyList_GetItem(others, i));
    }
    PyObject *result = NULL;
    if (is_good) {
        result = finish(&job, &analysis) < 0
                     ? wly_raise(&job.error)
                     : Py_BuildValue("NN", wly_python_json(wly_json_summary, &analysis),
                                     wly_python_json(wly_json_explanation, &analysis));
    }
    whylate_explainer_free(analysis.explainer);
    return wly_job_end(&job, result);
}

static int write_parquet(struct wly_job *job, struct piece *piece, const char *path)
{
    struct whylate_export_options options = {.settings = job->settings.items,
                                             .setting_count = job->settings.count};
    struct whylate_consumer consumer;
    if (whylate_export_consumer(&consumer, "parquet", path, &options, &job->error) < 0) {
        return -1;
    }
    bool has_failed = consumer.begin(consumer.state, job->reader, &job->error) < 0 ||
                      read_piece(job, piece, &consumer) < 0 ||
                      consumer.finish(consumer.state, &job->error) < 0;
    consumer.free(consumer.state);
    return has_failed ? -1 : 0;
}

/* The request's since and until say what it owns. */
static PyObject *export_piece(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    PyObject *request;
    struct piece piece;
    const char *path;
    if (!PyArg_ParseTuple(arguments, "OO&y", &request, to_piece, &piece, &path)) {
        return NULL;
    }
    struct wly_job job;
    int status = wly_job_begin(&job, request) < 0 ? -1 : write_parquet(&job, &piece, path);
    return wly_job_end(&job, wly_job_resume(&job, status) ? Py_NewRef(Py_None) : NULL);
}

static PyObject *find_cuts(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    PyObject *request;
    unsigned short piece_count;
    if (!PyArg_ParseTuple(arguments, "OH", &request, &piece_count)) {
        return NULL;
    }
    struct wly_job job;
    PyObject *times = wly_job_resume(&job, wly_job_begin(&job, request)) ? PyList_New(0) : NULL;
    uint64_t *cuts = wly_allocate(piece_count, sizeof *cuts);
    size_t count = times ? wly_capture_cuts(job.reader, piece_count, cuts) : 0;
    for (size_t i = 0; i < count; i++) {
        wly_python_append(times, PyLong_FromUnsignedLongLong(cuts[i]));
    }
    free(cuts);
    return wly_job_end(&job, times);
}

PyMethodDef wly_piece_methods[] = {
    {"find_cuts", find_cuts, METH_VARARGS, NULL},
    {"tally_piece", tally_piece, METH_VARARGS, NULL},
    {"merge_piece", merge_piece, METH_VARARGS, NULL},
    {"export_piece", export_piece, METH_VARARGS, NULL},
    {0},
};
