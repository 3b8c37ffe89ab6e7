#include <Python.h>

#include "program.h"

#include <fcntl.h>

/* Until the module has been found, sys.argv[0] is just "-m". `line` backs the result. */
static const char *module_on_command_line(char *line, size_t capacity) {
    int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, line, capacity - 2);
    if (file >= 0) {
        close(file);
    }
    size = size < 0 ? 0 : size;
    line[size] = line[size + 1] = '\0';
    for (const char *word = line; word < line + size; word += strlen(word) + 1) {
        if (!strncmp(word, "-m", 2)) {
            return word[2] ? word + 2 : word + 3;
        }
    }
    return "";
}

void lf_program_name(char *name, size_t capacity) {
    PyObject *arguments = PySys_GetObject("argv");
    PyObject *first = arguments ? PySequence_GetItem(arguments, 0) : NULL;
    PyObject *encoded = first ? PyUnicode_EncodeFSDefault(first) : NULL;
    PyErr_Clear();
    char line[1024];
    const char *path = encoded ? PyBytes_AS_STRING(encoded) : "";
    path = strcmp(path, "-m") ? path : module_on_command_line(line, sizeof line);
    const char *slash = strrchr(path, '/');
    const char *last = slash ? slash + 1 : path;
    (void)snprintf(name, capacity, "%s",
                   *last && *last != '-' ? last : program_invocation_short_name);
    Py_XDECREF(encoded);
    Py_XDECREF(first);
}
