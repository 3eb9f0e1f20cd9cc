/* The NR model. Arrays cross as bytes, and python/whylate/nr.py keeps calls from overlapping. */
#include "binding.h"

#include <whylate/nr_tables.h>

#define NETWORK_CAPSULE "whylate.nr"

static void release_network(PyObject *capsule)
{
    whylate_nr_free(PyCapsule_GetPointer(capsule, NETWORK_CAPSULE));
}

static int to_network(PyObject *capsule, struct whylate_nr **nr)
{
    *nr = PyCapsule_GetPointer(capsule, NETWORK_CAPSULE);
    return *nr != NULL;
}

static PyObject *none_unless_failed(int status, const struct whylate_error *error)
{
    return status < 0 ? wly_raise(error) : Py_NewRef(Py_None);
}

static struct whylate_nr *build(const char *path, PyObject *keys, struct whylate_error *error)
{
    struct whylate_nr_scenario *scenario = whylate_nr_scenario_new();
    int status = *path ? whylate_nr_scenario_load(scenario, path, error) : 0;
    for (Py_ssize_t i = 0; status == 0 && i < PyList_Size(keys); i++) {
        const char *name;
        const char *value;
        status = PyArg_ParseTuple(PyList_GetItem(keys, i), "ss", &name, &value)
                     ? whylate_nr_scenario_set(scenario, name, value, error)
                     : -1;
    }
    struct whylate_nr *nr = status == 0 ? whylate_nr_new(scenario, error) : NULL;
    whylate_nr_scenario_free(scenario);
    return nr;
}

static PyObject *nr_new(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    const char *path;
    PyObject *keys;
    if (!PyArg_ParseTuple(arguments, "yO!", &path, &PyList_Type, &keys)) {
        return NULL;
    }
    struct whylate_error error;
    struct whylate_nr *nr = build(path, keys, &error);
    if (!nr) {
        return PyErr_Occurred() ? NULL : wly_raise(&error);
    }
    const struct whylate_nr_info *info = whylate_nr_info(nr);
    return Py_BuildValue("NiiL", PyCapsule_New(nr, NETWORK_CAPSULE, release_network), info->envs,
                         info->ues, (long long)info->slot_ns * info->slots_per_step);
}

static PyObject *nr_set_channel(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    struct whylate_nr *nr;
    int is_positions;
    const float *values;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(arguments, "O&py#", to_network, &nr, &is_positions, &values, &bytes)) {
        return NULL;
    }
    struct whylate_error error;
    size_t count = (size_t)bytes / sizeof *values;
    return none_unless_failed(is_positions ? whylate_nr_set_positions(nr, values, count, &error)
                                           : whylate_nr_set_snr(nr, values, count, &error),
                              &error);
}

struct request {
    uint64_t bytes, tag;
};

/* A request for each env and UE. Returns a byte for each: 1 if its frame was queued. */
static PyObject *nr_submit(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    struct whylate_nr *nr;
    int direction;
    const struct request *requests;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(arguments, "O&iy#", to_network, &nr, &direction, &requests, &bytes)) {
        return NULL;
    }
    int count = (int)((size_t)bytes / sizeof *requests);
    int ues = whylate_nr_info(nr)->ues;
    char *queued = wly_allocate((size_t)count, 1);
    struct whylate_error error;
    int status = 0;
    for (int i = 0; i < count && status >= 0; i++) {
        if (requests[i].bytes) {
            status = whylate_nr_submit(nr, i / ues, i % ues, (enum whylate_nr_direction)direction,
                                       (uint32_t)requests[i].bytes, requests[i].tag, &error);
            queued[i] = (char)(status > 0);
        }
    }
    PyObject *result = status < 0 ? wly_raise(&error) : PyBytes_FromStringAndSize(queued, count);
    free(queued);
    return result;
}

/* The dtype OUTCOME of nr.py. */
struct outcome_row {
    int64_t env, ue, direction, status;
    uint64_t tag;
    int64_t frame, bytes, arrival_ns, end_ns, delay_ns, queue_index, missed_deadline;
};

static PyObject *nr_step(PyObject *module WLY_UNUSED, PyObject *capsule)
{
    struct whylate_nr *nr;
    if (!to_network(capsule, &nr)) {
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    whylate_nr_step(nr);
    WLY_ARRAY(struct outcome_row) rows = {0};
    for (int env = 0; env < whylate_nr_info(nr)->envs; env++) {
        size_t count;
        const struct whylate_nr_outcome *outcomes = whylate_nr_outcomes(nr, env, &count);
        for (size_t i = 0; i < count; i++) {
            *WLY_APPEND(&rows) = (struct outcome_row){
                .env = env,
                .ue = outcomes[i].ue,
                .direction = outcomes[i].direction,
                .status = outcomes[i].status,
                .tag = outcomes[i].tag,
                .frame = outcomes[i].frame,
                .bytes = outcomes[i].bytes,
                .arrival_ns = outcomes[i].arrival_ns,
                .end_ns = outcomes[i].end_ns,
                .delay_ns = outcomes[i].end_ns - outcomes[i].arrival_ns,
                .queue_index = outcomes[i].queue_index,
                .missed_deadline = outcomes[i].missed_deadline,
            };
        }
    }
    PyEval_RestoreThread(thread);
    PyObject *result = PyByteArray_FromStringAndSize((const char *)rows.items,
                                                     (Py_ssize_t)(rows.count * sizeof *rows.items));
    free(rows.items);
    return result;
}

static PyObject *nr_reset(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    struct whylate_nr *nr;
    int env;
    struct whylate_error error;
    return PyArg_ParseTuple(arguments, "O&i", to_network, &nr, &env)
               ? none_unless_failed(whylate_nr_reset(nr, env, &error), &error)
               : NULL;
}

static PyObject *nr_counters(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    struct whylate_nr *nr;
    int env;
    int ue;
    int direction;
    if (!PyArg_ParseTuple(arguments, "O&iii", to_network, &nr, &env, &ue, &direction)) {
        return NULL;
    }
    PyObject *pairs = PyList_New(0);
    const char *name;
    for (size_t i = 0; (name = whylate_nr_counter_name(i)); i++) {
        long long value =
            whylate_nr_counter(nr, name, env, ue, (enum whylate_nr_direction)direction);
        wly_python_append(pairs, Py_BuildValue("sL", name, value));
    }
    return pairs;
}

/* With a directory it opens the trace, and with an empty name it closes it. */
static PyObject *nr_trace(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    struct whylate_nr *nr;
    const char *directory;
    if (!PyArg_ParseTuple(arguments, "O&y", to_network, &nr, &directory)) {
        return NULL;
    }
    struct whylate_error error;
    return none_unless_failed(*directory ? whylate_nr_trace_open(nr, directory, &error)
                                         : whylate_nr_trace_close(nr, &error),
                              &error);
}

static PyObject *nr_attach(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    struct whylate_nr *nr;
    int env;
    int ue;
    struct whylate_error error;
    return PyArg_ParseTuple(arguments, "O&ii", to_network, &nr, &env, &ue)
               ? none_unless_failed(whylate_nr_trace_attach(nr, env, ue, &error), &error)
               : NULL;
}

/* Returns whether the cap on events cut the trace short. */
static PyObject *nr_save_tables(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    PyObject *request;
    const char *stem;
    const char *format;
    if (!PyArg_ParseTuple(arguments, "Oys", &request, &stem, &format)) {
        return NULL;
    }
    struct wly_job job;
    struct whylate_nr_tables *tables =
        wly_job_begin(&job, request) == 0 ? whylate_nr_tables_read(job.reader, &job.error) : NULL;
    int status = tables ? whylate_nr_tables_save(tables, stem, format, &job.error) : -1;
    bool is_truncated = tables && tables->truncated;
    whylate_nr_tables_free(tables);
    return wly_job_end(&job, wly_job_resume(&job, status) ? PyBool_FromLong(is_truncated) : NULL);
}

PyMethodDef wly_nr_methods[] = {
    {"nr_new", nr_new, METH_VARARGS, NULL},
    {"nr_set_channel", nr_set_channel, METH_VARARGS, NULL},
    {"nr_submit", nr_submit, METH_VARARGS, NULL},
    {"nr_step", nr_step, METH_O, NULL},
    {"nr_reset", nr_reset, METH_VARARGS, NULL},
    {"nr_counters", nr_counters, METH_VARARGS, NULL},
    {"nr_trace", nr_trace, METH_VARARGS, NULL},
    {"nr_attach", nr_attach, METH_VARARGS, NULL},
    {"nr_save_tables", nr_save_tables, METH_VARARGS, NULL},
    {0},
};
