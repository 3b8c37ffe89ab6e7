/* The functions of liveflame._native that open a page and share it among processes. Needs the GIL.
 */
#ifndef LF_SERVE_BINDINGS_H
#define LF_SERVE_BINDINGS_H

#include <Python.h>

extern PyMethodDef lf_server_functions[];

#endif
