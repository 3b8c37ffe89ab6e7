/* Runs a Python file on a new thread. gdb has the target of `liveflame attach` load this.
 *
 * The thread that gdb stopped never enters the interpreter. The new one waits its turn for the GIL,
 * so Python runs only where the interpreter allows, and gdb need not wait for it.
 *
 * It uses only functions of the stable ABI, and so loads into any CPython. */
#include <Python.h>

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

static void evaluate(const char *source, const char *path) {
    PyObject *code = Py_CompileString(source, path, Py_file_input);
    PyObject *globals = code ? Py_BuildValue("{sssO}", "__name__", "liveflame-attach",
                                             "__builtins__", PyEval_GetBuiltins())
                             : NULL;
    PyObject *result = globals ? PyEval_EvalCode(code, globals, globals) : NULL;
    PyErr_Clear();
    Py_DecRef(result);
    Py_DecRef(globals);
    Py_DecRef(code);
}

static void *run(void *path) {
    char *source = NULL;
    size_t capacity = 0;
    FILE *file = fopen(path, "re");
    bool whole = file && getdelim(&source, &capacity, '\0', file) > 0;
    if (file) {
        (void)fclose(file);
    }
    if (whole && Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        evaluate(source, path);
        PyGILState_Release(state);
    }
    free(source);
    return NULL;
}

/* `path` must outlive the thread. Returns 0 or an error number. */
__attribute__((visibility("default"))) int lf_run_on_new_thread(char *path) {
    /* The host's signals are not for this thread. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, path);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error) {
        pthread_detach(thread);
    }
    return error;
}
