/* The NR model. Arrays cross as bytes, and python/whylate/_nr_network.py keeps calls from
 * overlapping. */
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

/* The file overrides `seed`, and the keys override both. */
static struct whylate_nr_scenario *read_scenario(const char *seed, const char *path, PyObject *keys,
                                                 struct whylate_error *error)
{
    struct whylate_nr_scenario *scenario = whylate_nr_scenario_new();
    int status = whylate_nr_scenario_set(scenario, "seed", seed, error);
    if (status == 0 && *path) {
        status = whylate_nr_scenario_load(scenario, path, error);
    }
    for (Py_ssize_t i = 0; status == 0 && i < PyList_Size(keys); i++) {
        const char *name;
        const char *value;
        status = PyArg_ParseTuple(PyList_GetItem(keys, i), "ss", &name, &value)
                     ? whylate_nr_scenario_set(scenario, name, value, error)
                     : -1;
    }
    if (status < 0) {
        whylate_nr_scenario_free(scenario);
        return NULL;
    }
    return scenario;
}

static PyObject *list_keys(const struct whylate_nr_scenario *scenario)
{
    PyObject *pairs = PyList_New(0);
    const char *name;
    for (size_t i = 0; (name = whylate_nr_scenario_key(i)); i++) {
        char *value = whylate_nr_scenario_get(scenario, name);
        wly_python_append(pairs, Py_BuildValue("sN", name, wly_python_text(value)));
        free(value);
    }
    return pairs;
}

static PyObject *list_sites(const struct whylate_nr *nr)
{
    PyObject *sites = PyList_New(0);
    const double *site_m;
    for (int cell = 0; (site_m = whylate_nr_cell_position_m(nr, cell)); cell++) {
        wly_python_append(sites, Py_BuildValue("dd", site_m[0], site_m[1]));
    }
    return sites;
}

static PyObject *nr_new(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    const char *seed;
    const char *path;
    PyObject *keys;
    if (!PyArg_ParseTuple(arguments, "syO!", &seed, &path, &PyList_Type, &keys)) {
        return NULL;
    }
    struct whylate_error error;
    struct whylate_nr_scenario *scenario = read_scenario(seed, path, keys, &error);
    struct whylate_nr *nr = scenario ? whylate_nr_new(scenario, &error) : NULL;
    keys = nr ? list_keys(scenario) : NULL;
    whylate_nr_scenario_free(scenario);
    if (!nr) {
        return PyErr_Occurred() ? NULL : wly_raise(&error);
    }
    const struct whylate_nr_info *info = whylate_nr_info(nr);
    return Py_BuildValue("NiiiLNN", PyCapsule_New(nr, NETWORK_CAPSULE, release_network), info->envs,
                         info->ues, info->rbgs, (long long)info->slot_ns * info->slots_per_step,
                         list_sites(nr), keys);
}

static PyObject *nr_set_channel(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    struct whylate_nr *nr;
    const char *name;
    const float *values;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(arguments, "O&sy#", to_network, &nr, &name, &values, &bytes)) {
        return NULL;
    }
    struct whylate_error error;
    size_t count = (size_t)bytes / sizeof *values;
    if (strcmp(name, "snr_db") == 0) {
        return none_unless_failed(whylate_nr_set_snr(nr, values, count, &error), &error);
    }
    return none_unless_failed(strcmp(name, "positions_m") == 0
                                  ? whylate_nr_set_positions(nr, values, count, &error)
                                  : whylate_nr_set_path_gains(nr, values, count, &error),
                              &error);
}

/* Bytes that the caller has given the right length, or None. */
static int to_array(PyObject *object, const void **values)
{
    *values = object == Py_None ? NULL : PyBytes_AsString(object);
    return object == Py_None || *values;
}

/* Returns a byte for each env and UE: 1 if its frame was queued. */
static PyObject *nr_submit(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    struct whylate_nr *nr;
    int direction;
    const void *arrays[7];
    if (!PyArg_ParseTuple(arguments, "O&iO&O&O&O&O&O&O&", to_network, &nr, &direction, to_array,
                          &arrays[0], to_array, &arrays[1], to_array, &arrays[2], to_array,
                          &arrays[3], to_array, &arrays[4], to_array, &arrays[5], to_array,
                          &arrays[6])) {
        return NULL;
    }
    struct whylate_nr_requests requests = {arrays[0], arrays[1], arrays[2], arrays[3],
                                           arrays[4], arrays[5], arrays[6]};
    const struct whylate_nr_info *info = whylate_nr_info(nr);
    PyObject *queued = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)info->envs * info->ues);
    struct whylate_error error;
    if (queued && whylate_nr_submit_all(nr, (enum whylate_nr_direction)direction, &requests,
                                        (bool *)PyByteArray_AsString(queued), &error) < 0) {
        Py_DECREF(queued);
        return wly_raise(&error);
    }
    return queued;
}

static PyObject *nr_trigger(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    struct whylate_nr *nr;
    const char *name;
    const void *mask;
    struct whylate_error error;
    return PyArg_ParseTuple(arguments, "O&zO&", to_network, &nr, &name, to_array, &mask)
               ? none_unless_failed(whylate_nr_trigger(nr, name, mask, &error), &error)
               : NULL;
}

/* The hook gets a copy, which it may keep. After it has raised, the step ends without it. */
static void call_hook(const struct whylate_nr_sinr *sinr, void *hook)
{
    if (PyErr_Occurred()) {
        return;
    }
    Py_ssize_t bytes = (Py_ssize_t)sizeof(float) * sinr->ues * sinr->stride;
    PyObject *rows = PyByteArray_FromStringAndSize((const char *)sinr->sinr_db, bytes);
    PyObject *result =
        rows ? PyObject_CallFunction(hook, "OiiiLi", rows, sinr->ues, sinr->rbgs, sinr->env,
                                     (long long)sinr->slot, sinr->direction)
             : NULL;
    if (result && PyByteArray_Size(rows) == bytes) {
        memcpy(sinr->sinr_db, PyByteArray_AsString(rows), (size_t)bytes);
    }
    Py_XDECREF(result);
    Py_XDECREF(rows);
}

/* Returns the block of observations, which is empty unless they are wanted. With a hook, this
 * thread steps the envs in order and keeps the interpreter's lock. */
static PyObject *nr_step(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    struct whylate_nr *nr;
    int observes;
    PyObject *hook;
    if (!PyArg_ParseTuple(arguments, "O&pO", to_network, &nr, &observes, &hook)) {
        return NULL;
    }
    PyObject *block = PyByteArray_FromStringAndSize(
        NULL, observes ? (Py_ssize_t)whylate_nr_observation_bytes(nr) : 0);
    if (!block) {
        return NULL;
    }
    char *memory = PyByteArray_AsString(block);
    whylate_nr_set_sinr_hook(nr, hook != Py_None ? call_hook : NULL, hook);
    whylate_nr_set_serial(nr, hook != Py_None);
    PyThreadState *thread = hook == Py_None ? PyEval_SaveThread() : NULL;
    if (observes) {
        whylate_nr_step_observed(nr, memory);
    } else {
        whylate_nr_step(nr);
    }
    if (thread) {
        PyEval_RestoreThread(thread);
    }
    if (PyErr_Occurred()) {
        Py_CLEAR(block);
    }
    return block;
}

static PyObject *nr_observe_start(PyObject *module WLY_UNUSED, PyObject *capsule)
{
    struct whylate_nr *nr;
    if (!to_network(capsule, &nr)) {
        return NULL;
    }
    size_t bytes = whylate_nr_observation_bytes(nr);
    PyObject *block = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)bytes);
    if (block) {
        whylate_nr_observe_start(nr, memset(PyByteArray_AsString(block), 0, bytes));
    }
    return block;
}

/* For each array of the block: its name, shape, NumPy type and offset. */
static PyObject *nr_observations(PyObject *module WLY_UNUSED, PyObject *capsule)
{
    static const char *const types[] = {
        [WHYLATE_NR_BOOL] = "?", [WHYLATE_NR_INT64] = "i8", [WHYLATE_NR_DOUBLE] = "f8"};
    static const char *const formats[] = {NULL, "(i)", "(ii)", "(iii)"};
    struct whylate_nr *nr;
    if (!to_network(capsule, &nr)) {
        return NULL;
    }
    PyObject *arrays = PyList_New(0);
    const struct whylate_nr_observation *array;
    for (size_t i = 0; (array = whylate_nr_observation(nr, i)); i++) {
        PyObject *shape =
            Py_BuildValue(formats[array->rank], array->shape[0], array->shape[1], array->shape[2]);
        wly_python_append(arrays, Py_BuildValue("sNsn", array->name, shape, types[array->type],
                                                (Py_ssize_t)array->offset));
    }
    return arrays;
}

static PyObject *nr_save_checkpoint(PyObject *module WLY_UNUSED, PyObject *capsule)
{
    struct whylate_nr *nr;
    PyObject *checkpoint =
        to_network(capsule, &nr)
            ? PyBytes_FromStringAndSize(NULL, (Py_ssize_t)whylate_nr_checkpoint_bytes(nr))
            : NULL;
    if (checkpoint) {
        whylate_nr_checkpoint_save(nr, PyBytes_AsString(checkpoint));
    }
    return checkpoint;
}

/* Returns a warning, or None. */
static PyObject *nr_load_checkpoint(PyObject *module WLY_UNUSED, PyObject *arguments)
{
    struct whylate_nr *nr;
    const char *checkpoint;
    Py_ssize_t bytes;
    int strict;
    if (!PyArg_ParseTuple(arguments, "O&y#p", to_network, &nr, &checkpoint, &bytes, &strict)) {
        return NULL;
    }
    struct whylate_error error;
    int status = whylate_nr_checkpoint_load(nr, checkpoint, (size_t)bytes, strict, &error);
    return status > 0 ? wly_python_text(error.message) : none_unless_failed(status, &error);
}

static PyObject *nr_digest(PyObject *module WLY_UNUSED, PyObject *capsule)
{
    struct whylate_nr *nr;
    return to_network(capsule, &nr) ? PyLong_FromUnsignedLongLong(whylate_nr_digest(nr)) : NULL;
}

/* The dtype OUTCOME of _nr_network.py. */
struct outcome_row {
    int64_t env, ue, direction, status;
    uint64_t tag;
    int64_t frame, bytes, arrival_ns, end_ns, delay_ns, queue_index, missed_deadline;
};

static PyObject *nr_outcomes(PyObject *module WLY_UNUSED, PyObject *capsule)
{
    struct whylate_nr *nr;
    if (!to_network(capsule, &nr)) {
        return NULL;
    }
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

static PyObject *nr_flush(PyObject *module WLY_UNUSED, PyObject *capsule)
{
    struct whylate_nr *nr;
    struct whylate_error error;
    return to_network(capsule, &nr) ? none_unless_failed(whylate_nr_trace_flush(nr, &error), &error)
                                    : NULL;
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
    {"nr_trigger", nr_trigger, METH_VARARGS, NULL},
    {"nr_step", nr_step, METH_VARARGS, NULL},
    {"nr_observe_start", nr_observe_start, METH_O, NULL},
    {"nr_observations", nr_observations, METH_O, NULL},
    {"nr_outcomes", nr_outcomes, METH_O, NULL},
    {"nr_save_checkpoint", nr_save_checkpoint, METH_O, NULL},
    {"nr_load_checkpoint", nr_load_checkpoint, METH_VARARGS, NULL},
    {"nr_digest", nr_digest, METH_O, NULL},
    {"nr_flush", nr_flush, METH_O, NULL},
    {"nr_reset", nr_reset, METH_VARARGS, NULL},
    {"nr_counters", nr_counters, METH_VARARGS, NULL},
    {"nr_trace", nr_trace, METH_VARARGS, NULL},
    {"nr_attach", nr_attach, METH_VARARGS, NULL},
    {"nr_save_tables", nr_save_tables, METH_VARARGS, NULL},
    {0},
};
