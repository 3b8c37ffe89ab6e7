/* The functions of liveflame._native that open a page and share it among processes. Needs the GIL.
 */
#ifndef LF_SERVER_BINDINGS_H
#define LF_SERVER_BINDINGS_H

#include <Python.h>

/* A Py_mod_exec slot. */
int lf_server_bindings_add(PyObject *module);

#endif
