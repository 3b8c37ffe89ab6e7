/* The context variable that holds the labels. Needs the GIL. */
#ifndef LF_PYTHON_VARIABLE_H
#define LF_PYTHON_VARIABLE_H

#include <Python.h>

/* Its hash is 0, so it is the first entry of every node on its way through a context's trie, in
 * any interpreter: see context.c. NULL with an exception set. */
PyObject *lf_py_new_variable(void);

#endif
