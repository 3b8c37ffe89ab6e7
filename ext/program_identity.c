#include <Python.h>

#include "program_identity.h"

#include "base/buffer.h"
#include "base/file.h"
#include "installed_application.h"
#include "python_command.h"

#include <stdatomic.h>

/* Until the module has been found, sys.argv[0] is just "-m". `line` backs the result. */
static const char *module_on_command_line(char *line, size_t capacity) {
    const char *end = line + lf_file_text_at("/proc/self/cmdline", line, capacity);
    lf_python_command python = {0};
    const char *word = lf_word_after(line);
    while (word < end && !lf_python_command_take(&python, word)) {
        word = lf_word_after(word);
    }
    return python.module ? python.module : "";
}

/* A path that does not fit is left out: its modules are then named by their files alone. */
static void add_root(lf_program *program, size_t *used, const char *path) {
    size_t size = strlen(path) + 1;
    if (*path == '/' && *used + size < sizeof program->roots) {
        memcpy(program->roots + *used, path, size);
        *used += size;
    }
}

/* During `site`, sys.path does not yet have the script's folder or the current one. */
static void find_roots(lf_program *program, const char *script) {
    size_t used = 0;
    char path[PATH_MAX];
    if (realpath(script, path)) {
        *strrchr(path, '/') = '\0';
        add_root(program, &used, path);
    }
    add_root(program, &used, getcwd(path, sizeof path) ? path : "");
    PyObject *list = PySys_GetObject("path");
    PyObject *places = list ? PySequence_Tuple(list) : NULL;
    for (Py_ssize_t i = 0; places && i < PyTuple_GET_SIZE(places); i++) {
        PyObject *place = PyTuple_GET_ITEM(places, i);
        PyObject *encoded = PyUnicode_Check(place) ? PyUnicode_EncodeFSDefault(place) : NULL;
        add_root(program, &used, encoded ? PyBytes_AS_STRING(encoded) : "");
        Py_XDECREF(encoded);
        PyErr_Clear();
    }
    Py_XDECREF(places);
    PyErr_Clear();
}

void lf_program_describe(lf_program *program) {
    *program = (lf_program){0};
    const char *version = Py_GetVersion();
    (void)snprintf(program->python, sizeof program->python, "%.*s", (int)strcspn(version, " "),
                   version);

    PyObject *arguments = PySys_GetObject("argv");
    PyObject *first = arguments ? PySequence_GetItem(arguments, 0) : NULL;
    PyObject *encoded = first ? PyUnicode_EncodeFSDefault(first) : NULL;
    PyErr_Clear();
    char line[1024];
    const char *path = encoded ? PyBytes_AS_STRING(encoded) : "";
    find_roots(program, path);
    static atomic_flag has_searched = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&has_searched)) {
        lf_application_find(program->roots);
    }
    path = strcmp(path, "-m") ? path : module_on_command_line(line, sizeof line);
    const char *slash = strrchr(path, '/');
    const char *last = slash ? slash + 1 : path;
    (void)snprintf(program->command, sizeof program->command, "%s",
                   *last && *last != '-' ? last : program_invocation_short_name);
    Py_XDECREF(encoded);
    Py_XDECREF(first);
}
