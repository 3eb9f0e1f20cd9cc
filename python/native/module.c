/* The module itself, and conversions that all its files use. */
#include "binding.h"

PyObject *wly_python_error;

PyObject *wly_python_text(const char *text)
{
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace")
                : Py_NewRef(Py_None);
}

PyObject *wly_raise(const struct whylate_error *error)
{
    PyObject *message = wly_python_text(error->message);
    if (message) {
        PyErr_SetObject(wly_python_error, message);
        Py_DECREF(message);
    }
    return NULL;
}

void wly_python_append(PyObject *list, PyObject *item)
{
    if (list && item) {
        PyList_Append(list, item);
    }
    Py_XDECREF(item);
}

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "whylate._native",
                                     .m_size = -1};
    PyMethodDef *const parts[] = {wly_input_methods,  wly_table_methods, wly_analysis_methods,
                                  wly_figure_methods, wly_nr_methods,    wly_slice_methods};
    PyObject *errors = PyImport_ImportModule("whylate._errors");
    wly_python_error = errors ? PyObject_GetAttrString(errors, "Error") : NULL;
    Py_XDECREF(errors);
    PyObject *module = wly_python_error ? PyModule_Create(&definition) : NULL;
    for (size_t i = 0; module && i < WLY_COUNT_OF(parts); i++) {
        if (PyModule_AddFunctions(module, parts[i]) < 0) {
            Py_CLEAR(module);
        }
    }
    return module;
}
