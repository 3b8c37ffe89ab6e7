/* The functions of `_native` that the terminal's commands present: a saved profile in another
 * format, a comparison, the layout of text, and the tables of modes and formats. They need the GIL,
 * and no profiler. */
#ifndef LF_TERMINAL_BINDINGS_H
#define LF_TERMINAL_BINDINGS_H

#include <Python.h>

/* For `PyModule_AddFunctions`. _native.pyi describes them. */
extern PyMethodDef lf_terminal_functions[];

#endif
