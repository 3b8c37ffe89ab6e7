/* `_native.convert`: a saved profile in another format. Needs the GIL, and no profiler. */
#ifndef LF_CONVERT_H
#define LF_CONVERT_H

#include <Python.h>

PyObject *lf_convert(PyObject *module, PyObject *arguments);

/* For `PyModule_AddFunctions`. _native.pyi describes them. */
extern PyMethodDef lf_convert_methods[];

#endif
