#include <Python.h>

#include "detach.h"
#include "endings.h"
#include "engine.h"
#include "interpreter_hooks.h"
#include "program_identity.h"
#include "python/allocator.h"
#include "python/fork.h"
#include "python/gc_frame.h"
#include "python/known_code.h"
#include "python/layout.h"
#include "python/thread_start.h"
#include "python/threads.h"
#include "sampler/capture/capture.h"
#include "sampler/heap/hook_keeper.h"
#include "waitpid_hook.h"

static atomic_bool installed;

static PyObject *before_fork(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(ignored)) {
    lf_engine_expect_fork();
    Py_RETURN_NONE;
}

static PyObject *after_fork(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(ignored)) {
    lf_py_after_fork(lf_engine_resume);
    Py_RETURN_NONE;
}

static PyObject *in_child(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(ignored)) {
    lf_hook_keeper_unhook_child();
    Py_RETURN_NONE;
}

bool lf_hooks_follow(void) {
    bool follows = lf_engine_follow();
    if (follows) {
        lf_endings_catch_signals();
    }
    return follows;
}

static void follow(void) {
    lf_hooks_follow();
}

/* A fork made in C, such as uwsgi's, runs none of Python's hooks, and may be on its way to an exec.
 * So its child joins only once it runs Python. */
static void before_any_fork(void) {
    if (installed && lf_engine_has_family() && !lf_engine_expects_fork()) {
        lf_py_call_in_child(follow);
    }
}

static PyObject *shut_down(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(ignored)) {
    PyThreadState *state = PyEval_SaveThread();
    lf_engine_shut_down();
    lf_detach_before_exit();
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

/* For a start that came after `atexit` had run, and a host that initialises Python again. */
static void after_finalization(void) {
    lf_engine_shut_down();
    installed = false;
}

/* Calls module.function(hook), or module.function(keyword=hook). */
static bool register_hook(const char *module_name, const char *function_name, const char *keyword,
                          PyMethodDef *definition) {
    PyObject *module = PyImport_ImportModule(module_name);
    PyObject *function = module ? PyObject_GetAttrString(module, function_name) : NULL;
    PyObject *hook = function ? PyCFunction_New(definition, NULL) : NULL;
    PyObject *arguments = hook ? PyTuple_Pack(keyword ? 0 : 1, hook) : NULL;
    PyObject *keywords = arguments && keyword ? Py_BuildValue("{sO}", keyword, hook) : NULL;
    PyObject *result =
        arguments && (keywords || !keyword) ? PyObject_Call(function, arguments, keywords) : NULL;
    bool registered = result != NULL;
    PyObject *owned[] = {result, keywords, arguments, hook, function, module};
    for (size_t i = 0; i < sizeof owned / sizeof(PyObject *); i++) {
        Py_XDECREF(owned[i]);
    }
    return registered;
}

static bool is_main_interpreter(void) {
    return PyThreadState_Get()->interp == PyInterpreterState_Main();
}

/* An exported function or variable may have its address in the executable. This text cannot. */
static const void *in_interpreter(void) {
    return Py_GetPlatform();
}

static void introduce(void) {
    lf_program program;
    lf_program_describe(&program);
    lf_engine_introduce(&program, in_interpreter());
}

/* Each time, since a detach takes the hook out. */
static void prepare_to_sample(void) {
    lf_py_layout_check();
    lf_py_hook_thread_starts(lf_capture_notice_thread);
}

bool lf_hooks_install(void) {
    static PyMethodDef before = {"liveflame_before_fork", before_fork, METH_NOARGS, NULL};
    static PyMethodDef after = {"liveflame_after_fork", after_fork, METH_NOARGS, NULL};
    static PyMethodDef child = {"liveflame_in_child", in_child, METH_NOARGS, NULL};
    static PyMethodDef exit = {"liveflame_shut_down", shut_down, METH_NOARGS, NULL};
    if (installed) {
        prepare_to_sample();
        return lf_py_rewatch_gc();
    }
    if (!is_main_interpreter()) {
        PyErr_SetString(PyExc_RuntimeError, "liveflame must be started from the main interpreter; "
                                            "it then profiles the subinterpreters too");
        return false;
    }
    lf_detach_install();
    introduce();
    if (atomic_exchange(&installed, true)) {
        return true;
    }
    static atomic_flag hooked = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&hooked)) {
        pthread_atfork(before_any_fork, NULL, NULL); /* the later handler runs first */
        lf_endings_install(in_interpreter());
        lf_py_allocator_prepare();
        lf_hook_keeper_prepare(in_interpreter());
        lf_waitpid_hook_install(in_interpreter());
    }
    lf_known_code_watch();
    (void)Py_AtExit(after_finalization); /* if its table is full, C's atexit is still there */
    installed = lf_py_prepare() && register_hook("atexit", "register", NULL, &exit) &&
                register_hook("posix", "register_at_fork", "after_in_parent", &after) &&
                register_hook("posix", "register_at_fork", "after_in_child", &child) &&
                register_hook("posix", "register_at_fork", "before", &before) && lf_py_watch_gc();
    if (installed) {
        prepare_to_sample();
    }
    return installed;
}
