/* Of all that we read, these have moved within a minor version:
 *
 *   3.12 to 3.14   the main interpreter within the runtime, and so its GIL
 *   3.13, 3.14     asyncio's fields after PyThreadState, which has grown
 *   3.14           an interpreter's modules, and its list of tasks
 *
 * The objects of _asyncio and _thread have changed too. Their readers go by an object's size. */
#include "python/internals.h"

#include <dlfcn.h>

lf_py_runtime_layout lf_py_layout = {
#if LF_PYTHON >= 12
    .modules = offsetof(PyInterpreterState, imports.modules),
#else
    .modules = offsetof(PyInterpreterState, modules),
#endif
#if LF_PYTHON >= 9
    .collecting = offsetof(PyInterpreterState, gc.collecting),
#endif
#if LF_PYTHON >= 13
    .running_loop = offsetof(_PyThreadStateImpl, asyncio_running_loop),
#endif
};

#if LF_PYTHON >= 14
static bool is_list_head(lf_address head) {
    struct llist_node node;
    return lf_read(&node, head, sizeof node) &&
           LF_READ_FIELD(node.next, struct llist_node, prev) == head &&
           LF_READ_FIELD(node.prev, struct llist_node, next) == head;
}

/* _asyncio publishes the offset of this list, but we must not import it. So the list is searched
 * for around the offset in our headers. The only other lists nearby, those of free-threaded
 * reference counting, come before it. Returns 0 if there is none. */
static size_t find_interpreter_tasks(void) {
    const size_t expected = offsetof(PyInterpreterState, asyncio_tasks_head);
    const size_t reach = 256;
    for (size_t offset = expected + reach; offset >= expected - reach; offset -= sizeof offset) {
        if (is_list_head((lf_address)PyInterpreterState_Main() + offset)) {
            return offset;
        }
    }
    return 0;
}
#endif

#if LF_PYTHON == 13
/* Only a build with the JIT has this function, which gives NULL while that is off. */
static bool has_jit(void) {
    PyObject *(*get_optimizer)(void) =
        (PyObject * (*)(void)) dlsym(RTLD_DEFAULT, "_Py_GetOptimizer");
    PyObject *optimizer = get_optimizer ? get_optimizer() : NULL;
    Py_XDECREF(optimizer);
    return optimizer;
}
#endif

void lf_py_layout_find(void) {
#if LF_PYTHON == 13
    lf_py_layout.has_jit = has_jit();
#endif
#if LF_PYTHON >= 13
    const _Py_DebugOffsets *published = &_PyRuntime.debug_offsets;
    size_t growth = published->thread_state.size - sizeof(PyThreadState); /* may wrap */
    lf_py_layout.modules = published->interpreter_state.imports_modules;
    lf_py_layout.collecting = published->interpreter_state.gc + published->gc.collecting;
    lf_py_layout.running_loop = offsetof(_PyThreadStateImpl, asyncio_running_loop) + growth;
#endif
#if LF_PYTHON >= 14
    size_t thread_tasks = offsetof(_PyThreadStateImpl, asyncio_tasks_head) + growth;
    lf_py_layout.thread_tasks =
        is_list_head((lf_address)PyThreadState_Get() + thread_tasks) ? thread_tasks : 0;
    lf_py_layout.interpreter_tasks = find_interpreter_tasks();
#endif
#if LF_PYTHON >= 15
    lf_py_layout.gc_frame = published->interpreter_state.gc + published->gc.frame;
#endif
}
