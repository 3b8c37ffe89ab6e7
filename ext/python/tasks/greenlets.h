/* Keeps a list of the greenlets, which their library does not. It hooks the making and the freeing
 * of one, and nothing else: a switch costs no more, no tracer is set, and no reference is held.
 * The list is kept whether or not anything samples. */
#ifndef LF_PYTHON_TASKS_GREENLETS_H
#define LF_PYTHON_TASKS_GREENLETS_H

#include "os/safe_read.h"

/* Begins the list (os/greenlet_set.h), unless that has been done. `module` is the imported package.
 * If it `has_run`, the heap is searched for the greenlets that exist. An unknown version only
 * leaves a note. Needs the GIL; raises nothing. */
void lf_py_greenlets_follow(void *module, bool has_run);

/* --- Any thread --- */

/* Why they are not followed, as a static sentence; or NULL. */
const char *lf_py_greenlets_note(void);

/* --- For this folder --- */

#ifdef LF_PYTHON
typedef struct {
    PyObject base;
    lf_address weak_references, dict, implementation;
} lf_greenlet_object;
#endif

/* The innermost frame of one that is switched out; or 0. For the signal handler too. */
lf_address lf_py_greenlet_top_frame(lf_address greenlet);

/* From 3.1.1 the C++ object begins with a pointer back to the Python one. */
bool lf_py_greenlets_point_back(void);

#endif
