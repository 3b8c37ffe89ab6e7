// An extension that calls back into Python, computes, throws, spins and has a thread of its own.
#include <Python.h>

#include <atomic>
#include <pthread.h>
#include <stdexcept>
#include <thread>
#include <time.h>

#define APART __attribute__((noinline))

namespace shop {

std::atomic<bool> is_set;
volatile double sink;

APART void compute(long rounds) {
    for (long i = 0; i < rounds; i++) {
        sink = sink * 0.5 + (double)i;
    }
}

template <int Level> struct Relay {
    APART static PyObject *pass_on(PyObject *function) {
        PyObject *result = PyObject_CallObject(function, nullptr);
        sink = Level; // or the call would be a jump, and leave no frame
        return result;
    }
};

APART void wait_for_flag() {
    while (!is_set) {
    }
}

APART void doze(long milliseconds) {
    timespec time = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    is_set = nanosleep(&time, nullptr) != 0 || is_set;
}

APART void fail(int depth) {
    if (!depth) {
        throw std::runtime_error("planned");
    }
    fail(depth - 1);
    sink = depth;
}

APART void work_apart() {
    pthread_setname_np(pthread_self(), "shop-worker");
    while (!is_set) {
        compute(100000);
    }
}

} // namespace shop

namespace {

PyObject *outer(PyObject *, PyObject *function) {
    return shop::Relay<1>::pass_on(function);
}

PyObject *inner(PyObject *, PyObject *function) {
    return shop::Relay<2>::pass_on(function);
}

PyObject *compute(PyObject *, PyObject *rounds) {
    shop::compute(PyLong_AsLong(rounds));
    Py_RETURN_NONE;
}

PyObject *spin(PyObject *, PyObject *) {
    shop::wait_for_flag();
    Py_RETURN_NONE;
}

// True if anything has interrupted a sleep.
PyObject *doze(PyObject *, PyObject *arguments) {
    long milliseconds = 0;
    int keeps_gil = 0;
    if (!PyArg_ParseTuple(arguments, "lp", &milliseconds, &keeps_gil)) {
        return nullptr;
    }
    PyThreadState *state = keeps_gil ? nullptr : PyEval_SaveThread();
    shop::doze(milliseconds);
    if (state) {
        PyEval_RestoreThread(state);
    }
    return PyBool_FromLong(shop::is_set);
}

PyObject *throw_and_catch(PyObject *, PyObject *) {
    try {
        shop::fail(20);
    } catch (const std::runtime_error &) {
    }
    Py_RETURN_NONE;
}

PyObject *start_worker(PyObject *, PyObject *) {
    std::thread(shop::work_apart).detach();
    Py_RETURN_NONE;
}

PyMethodDef functions[] = {
    {"outer", outer, METH_O, nullptr},
    {"inner", inner, METH_O, nullptr},
    {"compute", compute, METH_O, nullptr},
    {"spin", spin, METH_NOARGS, nullptr},
    {"doze", doze, METH_VARARGS, nullptr},
    {"throw_and_catch", throw_and_catch, METH_NOARGS, nullptr},
    {"start_worker", start_worker, METH_NOARGS, nullptr},
    {nullptr, nullptr, 0, nullptr},
};

PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "callbacks", nullptr, -1, functions, nullptr, nullptr, nullptr, nullptr,
};

} // namespace

PyMODINIT_FUNC PyInit_callbacks() {
    PyObject *module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
    if (module) {
        PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
    }
#endif
    return module;
}
