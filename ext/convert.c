#define PY_SSIZE_T_CLEAN
#include "convert.h"

#include "api/convert.h"

extern const lf_asset lf_web_assets[];

enum { MAX_PARAMETERS = 16 };

PyObject *lf_convert(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *content = NULL;
    PyObject *pairs = NULL;
    if (!PyArg_ParseTuple(arguments, "SO!", &content, &PyTuple_Type, &pairs)) {
        return NULL;
    }
    lf_parameter parameters[MAX_PARAMETERS];
    Py_ssize_t count = PyTuple_GET_SIZE(pairs);
    if (count > MAX_PARAMETERS) {
        return PyErr_Format(PyExc_ValueError, "it takes at most %d parameters", MAX_PARAMETERS);
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        lf_parameter *each = &parameters[i];
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(pairs, i), "yy", &each->name, &each->value)) {
            return NULL;
        }
    }
    /* A small file can spell out to a great deal, as folded text. */
    lf_bytes file = {PyBytes_AS_STRING(content), (size_t)PyBytes_GET_SIZE(content)};
    lf_budget budget;
    lf_budget_init(&budget, ((size_t)1 << 30) + 16 * file.size);
    lf_buffer out = {.budget = &budget};
    unsigned outcome = lf_saved_convert(file, parameters, (size_t)count, lf_web_assets, &out);
    size_t size = outcome == LF_CANNOT_CONVERT ? 0 : out.size;
    PyObject *reply = Py_BuildValue("Iy#", outcome, size ? out.data : "", (Py_ssize_t)size);
    lf_buffer_release(&out);
    return reply;
}

PyMethodDef lf_convert_methods[] = {
    {"convert", lf_convert, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
