/* Reads objects whose contents are known in the way that the sampler will, and turns off each
 * feature that gets a wrong answer. */
#include "python/internals.h"

#include "python/context_frames.h"
#include "python/context_labels.h"
#include "python/context_variable.h"
#include "python/frame.h"
#include "python/gil.h"
#include "python/locks/locks.h"
#include "python/object.h"
#include "python/tasks/loop_step.h"
#include "python/tasks/tasks.h"
#include "python/text.h"

#include <signal.h>

/* Another thread can change what a check reads, even without the GIL. */
enum { ATTEMPTS = 3 };

enum { KNOWN_AWAIT_DEPTH = 3 };

static const char KNOWN_OBJECTS[] = "class Pause:\n"
                                    "    def __await__(self): yield\n"
                                    "async def inner(): await Pause()\n"
                                    "async def outer(): await inner()\n"
                                    "coroutine = outer()\n"
                                    "coroutine.send(None)\n"
                                    "instance = Pause()\n"
                                    "instance.coroutine = coroutine\n";

/* `known` has the globals of that code. */
typedef bool layout_check(PyObject *known);

/* NULL if the module is not loaded, or if the program has replaced the function, as gevent does
 * with some. There is then nothing to compare with, and the check passes. */
static PyObject *builtin(const char *module_name, const char *name) {
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), module_name);
    PyObject *found = module && PyModule_Check(module)
                          ? PyDict_GetItemString(PyModule_GetDict(module), name)
                          : NULL;
    bool is_builtin =
        found && (PyCFunction_Check(found) ||
                  (PyType_Check(found) && strchr(((PyTypeObject *)found)->tp_name, '.')));
    return is_builtin ? found : NULL;
}

static PyObject *call_builtin(const char *module_name, const char *name, PyObject *argument) {
    PyObject *function = builtin(module_name, name);
    return function ? PyObject_CallFunctionObjArgs(function, argument, NULL) : NULL;
}

static bool is_attribute(PyObject *object, const char *name, lf_address expected) {
    PyObject *value = PyObject_GetAttrString(object, name);
    Py_XDECREF(value);
    return value && (lf_address)value == expected;
}

static bool check_own_frame(void) {
    PyObject *frame = (PyObject *)PyEval_GetFrame();
    if (!frame) {
        return true;
    }
    lf_parsed_frame parsed = lf_frame_at(lf_py_own_top_frame());
    if (parsed.kind != LF_PYTHON_FRAME || !is_attribute(frame, "f_code", parsed.frame.code)) {
        return false;
    }
    PyCodeObject *code = (PyCodeObject *)parsed.frame.code;
    return is_attribute((PyObject *)code, "co_name", (lf_address)code->co_name) &&
           is_attribute((PyObject *)code, "co_filename", (lf_address)code->co_filename);
}

static bool check_stacks(PyObject *known) {
    PyInterpreterState *main = PyInterpreterState_Main();
    PyObject *name = PyObject_GetAttrString(PyDict_GetItemString(known, "inner"), "__name__");
    bool is_read = lf_py_text_index((lf_address)name, (const char *[]){"inner", NULL}) == 0;
    Py_XDECREF(name);
    return is_read && _PyRuntime.interpreters.main == main &&
           lf_py_first_interpreter() == (lf_address)PyInterpreterState_Head() &&
           lf_py_next_interpreter((lf_address)main) == (lf_address)PyInterpreterState_Next(main) &&
           lf_py_first_state((lf_address)main) == (lf_address)PyInterpreterState_ThreadHead(main) &&
           check_own_frame();
}

static bool check_attributes(PyObject *known) {
    PyObject *name = PyUnicode_FromString("coroutine");
    lf_py_key key = name ? PyObject_Hash(name) : -1;
    Py_XDECREF(name);
    lf_address coroutine = (lf_address)PyDict_GetItemString(known, "coroutine");
    return lf_py_dict_get((lf_address)known, key) == coroutine &&
           lf_py_attribute((lf_address)PyDict_GetItemString(known, "instance"), key) == coroutine;
}

static bool check_gil(PyObject *known) {
    (void)known;
    lf_py_thread thread = {.state = (lf_address)PyThreadState_Get()};
    lf_address gil = lf_py_gil_address(thread);
    PyObject *seconds = call_builtin("sys", "getswitchinterval", NULL);
    lf_address microseconds = LF_READ_FIELD(gil, struct _gil_runtime_state, interval);
    bool passes = !seconds || fabs(PyFloat_AsDouble(seconds) * 1e6 - (double)microseconds) < 1;
    Py_XDECREF(seconds);
#ifndef Py_GIL_DISABLED
    /* Not always our own state: a host that embeds Python may have swapped that in since. */
    lf_address holder = lf_py_read_gil(thread).holder;
    passes = passes && holder && lf_py_gil_address((lf_py_thread){.state = holder}) == gil;
#endif
    lf_py_layout.main_gil = passes ? (const void *)gil : NULL;
    return passes;
}

static bool check_gc(PyObject *known) {
    (void)known;
#if LF_PYTHON >= 13
    int collecting = -1;
    lf_address flag = (lf_address)PyInterpreterState_Main() + lf_py_layout.collecting;
    return lf_read(&collecting, flag, sizeof collecting) && (unsigned)collecting <= 1;
#else
    /* An empty list points to itself, and `collecting` follows the lists. */
    PyGC_Head *frozen = &lf_py_collector()->permanent_generation.head;
    return LF_READ_FIELD(frozen->_gc_next, PyGC_Head, _gc_prev) == (lf_address)frozen;
#endif
}

static bool check_signals(PyObject *known) {
    (void)known;
#if LF_PYTHON >= 12
    PyObject *number = PyLong_FromLong(SIGPIPE);
    PyObject *handler = number ? call_builtin("_signal", "getsignal", number) : NULL;
    lf_address stored = lf_read_pointer((lf_address)&_PyRuntime.signals.handlers[SIGPIPE].func);
    bool passes = !handler || handler == Py_None || (lf_address)handler == stored;
    Py_XDECREF(handler);
    Py_XDECREF(number);
    return passes;
#else
    return lf_read_pointer((lf_address)&_PyRuntime.ceval.signals_pending) % (1UL << 32) <= 1;
#endif
}

static bool check_contexts(PyObject *known) {
    lf_py_thread thread = {.state = (lf_address)PyThreadState_Get()};
    PyObject *context = PyContext_New();
    PyObject *variable = context ? lf_py_new_variable() : NULL;
    uint64_t before = 0;
    uint64_t after = 0;
    bool passes = true;
    lf_py_step_now(thread, &before);
    if (variable && !PyContext_Enter(context)) {
        PyObject *token = PyContextVar_Set(variable, known);
        passes = lf_py_step_now(thread, &after) && after == before + 1 &&
                 lf_py_has_entered_context(thread) &&
                 (!token || lf_py_context_first_value((lf_address)context) == (lf_address)known);
        Py_XDECREF(token);
        PyContext_Exit(context);
    }
    Py_XDECREF(variable);
    Py_XDECREF(context);
    return passes;
}

/* Any object can stand for the loop, and no Python code runs while it does. */
static bool check_running_loop(PyObject *known) {
    lf_py_thread thread = {.state = (lf_address)PyThreadState_Get()};
    PyObject *loop = call_builtin("_asyncio", "_get_running_loop", NULL);
    PyObject *done = loop ? call_builtin("_asyncio", "_set_running_loop", known) : NULL;
    bool passes = !done || lf_py_running_loop(thread) == (lf_address)known;
    if (done) {
        Py_DECREF(done);
        Py_XDECREF(call_builtin("_asyncio", "_set_running_loop", loop));
    }
    Py_XDECREF(loop);
    return passes;
}

static bool check_tasks(PyObject *known) {
    lf_address coroutine = (lf_address)PyDict_GetItemString(known, "coroutine");
    return lf_py_can_read(LF_PY_ATTRIBUTES) &&
           lf_py_modules((lf_address)PyInterpreterState_Main()) ==
               (lf_address)PyImport_GetModuleDict() &&
           (LF_PYTHON < 14 || (lf_py_layout.thread_tasks && lf_py_layout.interpreter_tasks)) &&
           lf_py_await_depth(coroutine) == KNOWN_AWAIT_DEPTH && check_running_loop(known);
}

static bool check_lock(const char *factory, lf_py_wait_kind kind, const char *method) {
    unsigned long own = PyThread_get_thread_ident();
    PyObject *argument = kind == LF_PY_WAIT_JOIN ? PyLong_FromUnsignedLong(own) : NULL;
    PyObject *lock = call_builtin("_thread", factory, argument);
    PyObject *result = lock ? PyObject_CallMethod(lock, method, NULL) : NULL;
    lf_py_wait wait = lf_py_wait_for_object((lf_address)lock);
    bool passes = !result || (wait.kind == kind && wait.lock &&
                              (kind == LF_PY_WAIT_LOCK || lf_read_pointer(wait.owner) == own) &&
                              (kind != LF_PY_WAIT_JOIN || (uint8_t)lf_read_pointer(wait.lock)));
    Py_XDECREF(result);
    Py_XDECREF(lock);
    Py_XDECREF(argument);
    return passes;
}

static bool check_locks(PyObject *known) {
    (void)known;
    return check_lock("allocate_lock", LF_PY_WAIT_LOCK, "acquire") &&
           check_lock("RLock", LF_PY_WAIT_RLOCK, "acquire") &&
           check_lock("_make_thread_handle", LF_PY_WAIT_JOIN, "_set_done");
}

static const struct {
    layout_check *check;
    const char *loss; /* what the user goes without */
} features[LF_PY_FEATURE_COUNT] = {
    [LF_PY_STACKS] = {check_stacks, "sampling"},
    [LF_PY_ATTRIBUTES] = {check_attributes, "the names of threads"},
    [LF_PY_GIL] = {check_gil, "waits for the GIL"},
    [LF_PY_GC] = {check_gc, "time in the garbage collector"},
    [LF_PY_SIGNALS] = {check_signals, "waking the main thread for a signal"},
    [LF_PY_CONTEXTS] = {check_contexts, "labels and blocked loops"},
    [LF_PY_TASKS] = {check_tasks, "asyncio's tasks and blocked loops"},
    [LF_PY_LOCKS] = {check_locks, "deadlocks on Python's locks"},
};

static void write_note(void) {
    static char note[640];
    const char *version = Py_GetVersion();
    int size = snprintf(note, sizeof note,
                        "Python %.*s has internal layouts that this liveflame, built on " PY_VERSION
                        ", does not know. Reinstall liveflame from source with this Python, or "
                        "look for a newer one. Turned off",
                        (int)strcspn(version, " ") % 32, version);
    const char *separator = ": ";
    for (lf_py_feature feature = 0; feature < LF_PY_FEATURE_COUNT; feature++) {
        if (!lf_py_can_read(feature)) {
            size += snprintf(note + size, sizeof note - (size_t)size, "%s%s", separator,
                             features[feature].loss);
            separator = "; ";
        }
    }
    note[size] = '.';
    lf_py_layout.note = note;
}

static void run_checks(PyObject *known) {
    for (lf_py_feature feature = 0; feature < LF_PY_FEATURE_COUNT; feature++) {
        bool passes = false;
        for (int attempt = 0; attempt < ATTEMPTS && !passes; attempt++) {
            if (attempt) {
                lf_py_layout_find();
            }
            passes = features[feature].check(known);
            PyErr_Clear();
        }
        lf_py_layout.failed |= (unsigned)!passes << feature;
    }
    if (lf_py_layout.failed) {
        write_note();
    }
}

void lf_py_layout_check(void) {
    static atomic_bool is_checked;
    if (is_checked) {
        return;
    }
    lf_read_prepare();
    /* Without a way to read memory, sampling does not start either. The next call tries again. */
    if (!lf_type_at((lf_address)Py_None) || atomic_exchange(&is_checked, true)) {
        return;
    }
    lf_py_layout_find();
    lf_context_frames_prepare();
    PyObject *known =
        Py_BuildValue("{sOss}", "__builtins__", PyEval_GetBuiltins(), "__name__", "liveflame");
    PyObject *result = known ? PyRun_String(KNOWN_OBJECTS, Py_file_input, known, known) : NULL;
    if (result) {
        run_checks(known);
    }
    PyErr_Clear();
    if (known) {
        PyDict_Clear(known);
    }
    Py_XDECREF(result);
    Py_XDECREF(known);
}
