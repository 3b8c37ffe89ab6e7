/* Preloaded into a Python that a profiled launcher has exec'ed (ext/exec.h). That one may be given
 * -E or -I, as by pex, and have no liveflame installed. So this stands in as a built-in
 * `sitecustomize`, which runs the sitecustomize.py beside it. It leaves no variable or descriptor.
 */
#include <Python.h>

#include "preload.h"

#include <dlfcn.h>
#include <sys/mman.h>

/* The executable may be a server that loads its interpreter later. */
#pragma weak PyImport_AppendInittab
#pragma weak PyDict_New
#pragma weak PyDict_SetItemString
#pragma weak PyEval_GetBuiltins
#pragma weak PyRun_StringFlags
#pragma weak PyUnicode_DecodeFSDefault
#pragma weak Py_DecRef

__attribute__((visibility("default"))) lf_preloaded_history liveflame_preloaded_history;

static char module_name[] = "sitecustomize";

/* It ends in the error by which `site` learns that there is no module to finish importing. */
static const char START[] =
    "import os, sys\n"
    "sys.builtin_module_names = tuple(n for n in sys.builtin_module_names if n != "
    "'sitecustomize')\n"
    "__name__, __file__ = 'sitecustomize', os.path.join(os.path.dirname(library), "
    "'sitecustomize.py')\n"
    "loader = sys.modules['_frozen_importlib_external'].SourceFileLoader(__name__, __file__)\n"
    "exec(loader.get_code(__name__))\n"
    "raise ImportError(name=__name__)\n";

static PyObject *start(void) {
    module_name[0] = '\0'; /* so that the user's own sitecustomize is found */
    Dl_info self;
    PyObject *names = dladdr(module_name, &self) ? PyDict_New() : NULL;
    PyObject *library = names ? PyUnicode_DecodeFSDefault(self.dli_fname) : NULL;
    if (library && !PyDict_SetItemString(names, "library", library) &&
        !PyDict_SetItemString(names, "__builtins__", PyEval_GetBuiltins())) {
        Py_DecRef(PyRun_StringFlags(START, Py_file_input, names, names, NULL));
    }
    Py_DecRef(library);
    Py_DecRef(names);
    return NULL;
}

static void map_history(int file) {
    off_t size = lseek(file, 0, SEEK_END);
    void *data = mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, file, 0);
    if (data != MAP_FAILED) {
        liveflame_preloaded_history = (lf_preloaded_history){data, (size_t)size, getpid()};
    }
    close(file);
}

__attribute__((constructor)) static void install(void) {
    const char *history = getenv(LF_HISTORY_VARIABLE);
    char *preloads = getenv("LD_PRELOAD");
    if (!history || !preloads) {
        return;
    }
    map_history((int)strtol(history, NULL, 10));
    unsetenv(LF_HISTORY_VARIABLE);
    char *ours = strrchr(preloads, ':');
    if (ours) {
        *ours = '\0';
    } else {
        unsetenv("LD_PRELOAD");
    }
    if (PyImport_AppendInittab) {
        PyImport_AppendInittab(module_name, start);
    }
}
