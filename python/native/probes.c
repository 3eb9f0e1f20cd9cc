/* whylate._probes: the probes of <whylate/record.h> for Python.
 *
 * A call finds its probe by name, and then by the names and types of its keywords. Probes are never
 * freed, as the macros' are not. The interpreter's lock guards them.
 *
 * Py_RETURN_NONE is avoided: from the headers of 3.12 on it takes no reference, which the earlier
 * interpreters that load this same file need.
 */
#include <Python.h>

#include <errno.h>
#include <math.h>
#include <stdbool.h>

#include <whylate/detail/warn.h>
#include <whylate/record.h>
#include <whylate/stream.h>

/* As many events as a process can define. Stamps of further ones count as lost. */
#define MAX_VARIANTS 16384

#define SHORTEST_COLLECTION_NS 500000U

/* An event of one name, with one set of fields. */
struct variant {
    struct whylate_probe probe;
    struct whylate_event event;
    struct variant *next;
    PyObject *name, *keywords, *space, *child_space; /* they own the event's text */
    struct whylate_field fields[];
};

struct call {
    enum whylate_kind kind;
    enum whylate_place place;
    PyObject *name, *keywords, *space, *child_space; /* all but the name may be NULL */
    uint32_t count;
    PyObject *field_names[WHYLATE_MAX_FIELDS]; /* NULL for a link's child */
    enum whylate_type types[WHYLATE_MAX_FIELDS];
    uint64_t values[WHYLATE_MAX_FIELDS];
};

static PyObject *variants_by_name[WHYLATE_KIND_CAUSE + 1]; /* dictionaries of capsules */
static PyObject *space_word, *child_space_word, *link_word;
static size_t variant_count;
static bool watches_collections;
static const struct whylate_event undefinable_event;
static struct whylate_probe losing_probe = {.gate = &whylate_undefined_gate,
                                            .event = &undefinable_event};

static bool is_same(PyObject *a, PyObject *b)
{
    return a == b || (a && b && PyObject_RichCompareBool(a, b, Py_EQ) == 1);
}

static const char *text_of(PyObject *text)
{
    return text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
}

static bool get_word(PyObject *integer, uint64_t *word)
{
    *word = PyLong_AsUnsignedLongLongMask(integer);
    return *word != UINT64_MAX || !PyErr_Occurred();
}

/* For an integer outside int64_t. One outside uint64_t too is rounded to a float, as its low bits
 * would be another number, and an exception that depends on a value could end the program. */
static enum whylate_type get_large_integer(PyObject *value, int sign, uint64_t *word)
{
    PyObject *integer = PyNumber_Index(value);
    if (!integer) {
        return WHYLATE_TYPE_U64;
    }
    *word = PyLong_AsUnsignedLongLong(integer);
    bool fits = !PyErr_Occurred();
    if (!fits) {
        PyErr_Clear();
        double rounded = PyLong_AsDouble(integer);
        *word = whylate_word_of_f64(PyErr_Occurred() ? sign * HUGE_VAL : rounded);
        PyErr_Clear();
    }
    Py_DECREF(integer);
    return fits ? WHYLATE_TYPE_U64 : WHYLATE_TYPE_F64;
}

static bool add_field(struct call *call, PyObject *name, PyObject *value)
{
    if (call->count == WHYLATE_MAX_FIELDS) {
        PyErr_Format(PyExc_TypeError, "a probe takes up to %d fields", WHYLATE_MAX_FIELDS);
        return false;
    }
    enum whylate_type *type = &call->types[call->count];
    uint64_t *word = &call->values[call->count];
    call->field_names[call->count++] = name;
    if (PyUnicode_Check(value)) {
        *type = WHYLATE_TYPE_TEXT;
        *word = whylate_word_of_text(text_of(value));
    } else if (PyIndex_Check(value)) {
        int overflow;
        *word = (uint64_t)PyLong_AsLongLongAndOverflow(value, &overflow);
        *type = overflow ? get_large_integer(value, overflow, word) : WHYLATE_TYPE_I64;
    } else if (PyNumber_Check(value)) {
        *type = WHYLATE_TYPE_F64;
        *word = whylate_word_of_f64(PyFloat_AsDouble(value));
    } else {
        PyErr_Format(PyExc_TypeError, "the field %R must be an int, a float or a str", name);
    }
    return !PyErr_Occurred();
}

static bool add_keywords(struct call *call, PyObject *const *values)
{
    Py_ssize_t count = call->keywords ? PyTuple_Size(call->keywords) : 0;
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *name = PyTuple_GetItem(call->keywords, i);
        if (is_same(name, space_word)) {
            call->space = values[i];
        } else if (call->kind == WHYLATE_KIND_LINK && is_same(name, child_space_word)) {
            call->child_space = values[i];
        } else if (!add_field(call, name, values[i])) {
            return false;
        }
    }
    return true;
}

static bool matches(const struct variant *variant, const struct call *call)
{
    if (variant->event.place != call->place || !is_same(variant->keywords, call->keywords) ||
        !is_same(variant->space, call->space) ||
        !is_same(variant->child_space, call->child_space)) {
        return false;
    }
    for (uint32_t i = 0; i < call->count; i++) {
        if (variant->fields[i].type != call->types[i]) {
            return false;
        }
    }
    return true;
}

static struct whylate_probe *add_variant(const struct call *call, struct variant *next)
{
    struct variant *variant = calloc(1, sizeof *variant + call->count * sizeof *variant->fields);
    if (!variant) {
        return &losing_probe;
    }
    for (uint32_t i = 0; i < call->count; i++) {
        variant->fields[i].name = call->field_names[i] ? text_of(call->field_names[i]) : "child";
        variant->fields[i].type = call->types[i];
    }
    variant->event = (struct whylate_event){
        .name = text_of(call->name),
        .kind = call->kind,
        .space = text_of(call->space),
        .child_space = text_of(call->child_space),
        .fields = variant->fields,
        .field_count = call->count,
        .cause = call->kind == WHYLATE_KIND_CAUSE ? text_of(call->name) : NULL,
        .place = call->place,
    };
    PyObject *capsule = PyErr_Occurred() ? NULL : PyCapsule_New(variant, NULL, NULL);
    if (!capsule || PyDict_SetItem(variants_by_name[call->kind], call->name, capsule) < 0) {
        Py_XDECREF(capsule);
        free(variant);
        return NULL;
    }
    Py_DECREF(capsule);
    variant->probe.gate = &whylate_undefined_gate;
    variant->probe.event = &variant->event;
    variant->next = next;
    variant->name = Py_NewRef(call->name);
    variant->keywords = Py_XNewRef(call->keywords);
    variant->space = Py_XNewRef(call->space);
    variant->child_space = Py_XNewRef(call->child_space);
    variant_count++;
    return &variant->probe;
}

static struct whylate_probe *find_probe(const struct call *call)
{
    if (!PyUnicode_Check(call->name) || (call->space && !PyUnicode_Check(call->space)) ||
        (call->child_space && !PyUnicode_Check(call->child_space))) {
        PyErr_SetString(PyExc_TypeError, "the names of events and of spaces must be str");
        return NULL;
    }
    PyObject *capsule = PyDict_GetItemWithError(variants_by_name[call->kind], call->name);
    struct variant *first = capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
    for (struct variant *variant = first; variant; variant = variant->next) {
        if (matches(variant, call)) {
            return &variant->probe;
        }
    }
    return variant_count < MAX_VARIANTS ? add_variant(call, first) : &losing_probe;
}

/* Only long collections are recorded, once they have ended: short ones come thousands of times a
 * second, and delay nothing. Nor do those of the interpreter's exit, which calls this without
 * arguments first. */
static PyObject *note_collection(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    static uint64_t start_ns;
    static bool is_exiting;
    is_exiting |= !count;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t now_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    if (count && PyUnicode_CompareWithASCIIString(arguments[0], "start") == 0) {
        start_ns = now_ns;
    } else if (!is_exiting && start_ns && now_ns - start_ns >= SHORTEST_COLLECTION_NS) {
        WHYLATE_AT_(start_ns, NOTE, "whylate.activity", "garbage collection.begin", 0);
        WHYLATE_AT_(now_ns, NOTE, "whylate.activity", "garbage collection.end", 0);
    }
    return Py_NewRef(Py_None);
}

/* From the first record on, so that a program that only reads captures gets no ring. */
static void watch_collections(void)
{
    static PyMethodDef method = {"whylate_note_collection",
                                 (PyCFunction)(void (*)(void))note_collection, METH_FASTCALL, NULL};
    watches_collections = true;
    PyObject *gc = PyImport_ImportModule("gc");
    PyObject *callbacks = gc ? PyObject_GetAttrString(gc, "callbacks") : NULL;
    PyObject *callback = callbacks ? PyCFunction_New(&method, NULL) : NULL;
    PyObject *atexit = callback ? PyImport_ImportModule("atexit") : NULL;
    PyObject *registered = atexit ? PyObject_CallMethod(atexit, "register", "O", callback) : NULL;
    if (!registered || PyList_Append(callbacks, callback) < 0) {
        PyErr_Clear();
    }
    Py_XDECREF(registered);
    Py_XDECREF(atexit);
    Py_XDECREF(callback);
    Py_XDECREF(callbacks);
    Py_XDECREF(gc);
}

/* `arguments` is the name and the id, or a link's two ids, and then the keywords' values. They are
 * checked also while recording is off, so that turning it on cannot make a program fail. */
static PyObject *record(enum whylate_kind kind, enum whylate_place place, const uint64_t *time_ns,
                        PyObject *const *arguments, Py_ssize_t count, PyObject *keywords)
{
    bool is_link = kind == WHYLATE_KIND_LINK;
    if (count != 2) {
        PyErr_SetString(PyExc_TypeError, is_link ? "give the parent's id and the child's"
                                                 : "give a name and an id, and fields by keyword");
        return NULL;
    }
    struct call call; /* zeroing its arrays would cost as much as the stamp */
    call.kind = kind;
    call.place = place;
    call.name = is_link ? link_word : arguments[0];
    call.keywords = keywords;
    call.space = call.child_space = call.field_names[0] = NULL;
    call.count = is_link;
    call.types[0] = WHYLATE_TYPE_U64;
    uint64_t id;
    if (!get_word(arguments[is_link ? 0 : 1], &id) ||
        (is_link && !get_word(arguments[1], &call.values[0])) ||
        !add_keywords(&call, arguments + count)) {
        return NULL;
    }
    struct whylate_probe *probe = find_probe(&call);
    if (!probe) {
        return NULL;
    }
    unsigned gate = whylate_resolved_gate_of(probe);
    if (gate & WHYLATE_GATE_ON && !watches_collections) {
        watch_collections();
    }
    if (gate & WHYLATE_GATE_ON && time_ns) {
        whylate_stamp_at(probe, *time_ns, id, call.values);
    } else if (gate & WHYLATE_GATE_ON) {
        whylate_stamp(probe, id, call.values);
    }
    return Py_NewRef(Py_None);
}

#define DEFINE_PROBE(function, kind, place)                                                   \
    static PyObject *function(PyObject *module, PyObject *const *arguments, Py_ssize_t count, \
                              PyObject *keywords)                                             \
    {                                                                                         \
        (void)module;                                                                         \
        return record(WHYLATE_KIND_##kind, WHYLATE_PLACE_##place, NULL, arguments, count,     \
                      keywords);                                                              \
    }

DEFINE_PROBE(record_stamp, STAGE, INFERRED)
DEFINE_PROBE(record_begin, STAGE, FIRST)
DEFINE_PROBE(record_end, STAGE, END)
DEFINE_PROBE(record_link, LINK, INFERRED)
DEFINE_PROBE(record_drop, DROP, INFERRED)
DEFINE_PROBE(record_discard, DISCARD, INFERRED)
DEFINE_PROBE(record_note, NOTE, INFERRED)
DEFINE_PROBE(record_cause, CAUSE, INFERRED)

static PyObject *record_stamp_at(PyObject *module, PyObject *const *arguments, Py_ssize_t count,
                                 PyObject *keywords)
{
    (void)module;
    uint64_t time_ns;
    if (count != 3) {
        PyErr_SetString(PyExc_TypeError, "give a time from time.monotonic_ns(), a name and an id");
        return NULL;
    }
    return get_word(arguments[0], &time_ns) ? record(WHYLATE_KIND_STAGE, WHYLATE_PLACE_INFERRED,
                                                     &time_ns, arguments + 1, count - 1, keywords)
                                            : NULL;
}

static PyObject *thread_begin(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *role;
    if (!PyArg_ParseTuple(arguments, "s:thread_begin", &role)) {
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    whylate_thread_begin(role);
    PyEval_RestoreThread(thread);
    return Py_NewRef(Py_None);
}

static PyObject *start(PyObject *module, PyObject *directory)
{
    (void)module;
    PyObject *path;
    if (!PyUnicode_FSConverter(directory, &path)) {
        return NULL;
    }
    int result = whylate_start(PyBytes_AsString(path));
    Py_DECREF(path);
    if (result < 0) {
        errno = -result;
        return PyErr_SetFromErrnoWithFilenameObject(PyExc_OSError, directory);
    }
    return Py_NewRef(Py_None);
}

static PyObject *unique_id(PyObject *module, PyObject *nothing)
{
    (void)module;
    (void)nothing;
    return PyLong_FromUnsignedLongLong(whylate_unique_id());
}

#define PROBE(name, help)                                                                 \
    {                                                                                     \
#name, (PyCFunction)(void (*)(void))record_##name, METH_FASTCALL | METH_KEYWORDS, \
            #name help                                                                    \
    }

static PyMethodDef methods[] = {
    PROBE(stamp, "(stage, id, /, **fields)\n--\n\nMessage `id` passes `stage` now."),
    PROBE(begin, "(stage, id, /, **fields)\n--\n\nA stamp at which a journey begins."),
    PROBE(end, "(stage, id, /, **fields)\n--\n\nA stamp at which a journey ends."),
    PROBE(stamp_at, "(monotonic_ns, stage, id, /, **fields)\n--\n\nA back-dated stamp."),
    PROBE(link, "(parent_id, child_id, /, *, space='', child_space='')\n--\n\n"
                "`child_id` carries `parent_id` on."),
    PROBE(drop, "(reason, id, /, **fields)\n--\n\nThe message, or this branch, goes no further."),
    PROBE(discard, "(reason, id, /, **fields)\n--\n\nA routine discard, which is not a drop."),
    PROBE(note, "(event, entity, /, **fields)\n--\n\nAn event that is no part of a journey."),
    PROBE(cause, "(cause, id, /, **fields)\n--\n\n"
                 "The time since the message's previous stamp went to `cause`."),
    {"thread_begin", thread_begin, METH_VARARGS,
     "thread_begin(role, /)\n--\n\nNames this thread's stream and prepares its ring."},
    {"start", start, METH_O, "start(directory, /)\n--\n\nTurns recording on, as WHYLATE_DIR does."},
    {"unique_id", unique_id, METH_NOARGS,
     "unique_id()\n--\n\nAn id that no other call returns, in any process of the capture."},
    {0},
};

PyMODINIT_FUNC PyInit__probes(void);
PyMODINIT_FUNC PyInit__probes(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "whylate._probes",
                                     .m_size = -1, .m_methods = methods};
    whylate_trust_inherited_standard_error();
    for (int kind = 0; kind <= WHYLATE_KIND_CAUSE; kind++) {
        variants_by_name[kind] = PyDict_New();
    }
    space_word = PyUnicode_InternFromString("space");
    child_space_word = PyUnicode_InternFromString("child_space");
    link_word = PyUnicode_InternFromString("link");
    PyObject *module = PyErr_Occurred() ? NULL : PyModule_Create(&definition);
    if (module && PyModule_AddStringConstant(module, "version", WHYLATE_VERSION) < 0) {
        Py_CLEAR(module);
    }
    return module;
}
