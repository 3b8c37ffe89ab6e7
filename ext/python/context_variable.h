/* The context variable that holds the labels. Needs the GIL. */
#ifndef LF_PYTHON_CONTEXT_VARIABLE_H
#define LF_PYTHON_CONTEXT_VARIABLE_H

#include <Python.h>

#include <stdbool.h>

/* Its hash is 0, so it is the first entry of every node on its way through a context's trie, in
 * any interpreter: see python/context_labels.c. NULL with an exception set. */
PyObject *lf_py_new_variable(void);

/* Call it before setting a variable. Before 3.12 the collector can run a finaliser in the middle of
 * another `set`, which goes on to read the map that ours would free, and then undoes ours. This
 * keeps that map alive. True during a collection: a variable must then end as it began. */
bool lf_py_guard_context(void);

#endif
