#include "python/internals.h"

#include "python/object.h"
#include "python/text.h"
#include "python/threads.h"

#include <pthread.h>
#include <stdatomic.h>

#if LF_PYTHON >= 11
#define NEXT_STATE_ID threads.next_unique_id
#else
#define NEXT_STATE_ID tstate_next_unique_id
#endif

/* A longer list has been led into a circle by freed memory. */
enum { MAX_STATES = 1 << 16 };

lf_py_thread lf_py_this_thread(void) {
    return (lf_py_thread){(lf_address)PyGILState_GetThisThreadState(), (lf_address)pthread_self()};
}

#if LF_PYTHON <= 12
/* Here a subinterpreter's first state is lent to whichever thread runs it, and still names the
 * thread that made it. In doubt, a thread is shown with the stack from which it went in. */
static bool is_surely_its_makers(const PyThreadState *state) {
    lf_address main = (lf_address)_PyRuntime.interpreters.main;
    if ((lf_address)state->interp == main || state->id != 1) {
        return true;
    }
    lf_address first = lf_py_first_state(main);
    return first && !lf_read_pointer(LF_FIELD(first, PyThreadState, next));
}
#endif

#if LF_PYTHON <= 11
lf_py_thread lf_py_now_running(lf_py_thread this_thread) {
    lf_address holder = lf_py_gil_holder();
    PyThreadState state;
    if (holder == this_thread.state || !lf_read(&state, holder, sizeof state)) {
        return this_thread;
    }
    bool ours = state.thread_id == this_thread.pthread && is_surely_its_makers(&state);
#if LF_PYTHON >= 10
    /* It is also ours if its evaluator lies on our C stack, between here and where we went in. */
    lf_address entry = lf_read_pointer(LF_FIELD(this_thread.state, PyThreadState, cframe));
    lf_address evaluator = (lf_address)state.cframe;
    ours = ours || (entry - this_thread.state >= sizeof state && evaluator < entry &&
                    evaluator > (lf_address)__builtin_frame_address(0));
#endif
    return ours ? (lf_py_thread){holder, state.thread_id} : this_thread;
}
#else
lf_py_thread lf_py_now_running(lf_py_thread this_thread) {
#if LF_PYTHON == 12
    /* The state is surely ours, but a lent one names another thread. */
    this_thread.pthread = lf_read_pointer(LF_FIELD(this_thread.state, PyThreadState, thread_id));
#endif
    return this_thread;
}
#endif

static int rank_of(const PyThreadState *state) {
#if LF_PYTHON <= 12
    if (!is_surely_its_makers(state)) {
        return -1;
    }
#endif
#if LF_PYTHON >= 12
    return state->_status.bound_gilstate;
#else
    lf_address frame = 0;
    if (!lf_py_top_frame(state, &frame) || !frame) {
        return 0;
    }
    /* A subinterpreter is entered from the main one, so its frames are the inner ones. */
    return state->interp == _PyRuntime.interpreters.main ? 1 : 2;
#endif
}

static bool visit_interpreter(lf_address interpreter, lf_py_visit *visit, void *context,
                              int *states) {
    lf_address address = lf_py_first_state(interpreter);
    for (; address; ++*states) {
        PyThreadState state;
        if (*states == MAX_STATES || !lf_read(&state, address, sizeof state) ||
            (lf_address)state.interp != interpreter) {
            return false;
        }
        if (state.thread_id) {
            visit(context, (lf_py_thread){address, state.thread_id}, rank_of(&state));
        }
        address = (lf_address)state.next;
    }
    return true;
}

bool lf_py_census(lf_py_visit *visit, void *context) {
    bool whole = true;
    int states = 0;
    lf_address last = 0;
    lf_address interpreter = lf_py_first_interpreter();
    for (int count = 0; interpreter && count < LF_MAX_INTERPRETERS; count++) {
        whole = visit_interpreter(interpreter, visit, context, &states) && whole;
        last = interpreter;
        interpreter = lf_py_next_interpreter(interpreter);
    }
    return whole && last == lf_read_pointer((lf_address)&_PyRuntime.interpreters.main);
}

uint64_t lf_py_census_stamp(bool *several) {
    uint64_t stamp = 0;
    int count = 0;
    for (lf_address interpreter = lf_py_first_interpreter();
         interpreter && count < LF_MAX_INTERPRETERS;
         interpreter = lf_py_next_interpreter(interpreter), count++) {
        stamp += lf_read_pointer(LF_FIELD(interpreter, PyInterpreterState, NEXT_STATE_ID));
    }
    *several = count > 1;
    return stamp;
}

static bool is_set(const volatile void *flag) {
    return __atomic_load_n((const volatile int *)flag, __ATOMIC_RELAXED);
}

lf_address lf_py_thread_owed_a_signal(void) {
#if LF_PYTHON >= 12
    /* The overall flag alone stays set after a handler has raised an exception. */
    bool owed = false;
    for (int number = 1; number < Py_NSIG && is_set(&_PyRuntime.signals.is_tripped); number++) {
        owed = owed || is_set(&_PyRuntime.signals.handlers[number].tripped);
    }
#else
    bool owed = is_set(&_PyRuntime.ceval.signals_pending);
#endif
    return owed && lf_py_can_read(LF_PY_SIGNALS) ? _PyRuntime.main_thread : 0;
}

/* The way to a name is sys.modules["threading"]._active[pthread]._name. Following it from outside
 * imports nothing into the host, and works while the GIL is held for ever. */
static struct {
    lf_py_key threading, active, name;
    _Atomic lf_address modules; /* published last */
    _Atomic lf_address last_active;
} path;

bool lf_py_prepare_thread_names(void) {
    path.threading = lf_py_key_of_name("threading");
    path.active = path.threading == -1 ? -1 : lf_py_key_of_name("_active");
    path.name = path.active == -1 ? -1 : lf_py_key_of_name("_name");
    path.last_active = 0;
    path.modules = path.name == -1 ? 0 : (lf_address)PyImport_GetModuleDict();
    return path.modules != 0;
}

static lf_address find_thread_object(lf_address pthread) {
    lf_py_key key = lf_py_key_of_number(pthread);
    lf_address thread = lf_py_dict_get(path.last_active, key);
    lf_address modules = path.modules;
    if (!thread && modules && lf_py_can_read(LF_PY_ATTRIBUTES)) {
        lf_address active = lf_py_attribute(lf_py_dict_get(modules, path.threading), path.active);
        path.last_active = active;
        thread = lf_py_dict_get(active, key);
    }
    return thread;
}

size_t lf_py_thread_name(lf_address pthread, char name[LF_THREAD_NAME_SIZE]) {
    lf_address thread = find_thread_object(pthread);
    lf_address string = thread ? lf_py_attribute(thread, path.name) : 0;
    size_t size = lf_py_text_read(string, name, LF_THREAD_NAME_SIZE);
    /* If the name is still the same object, it was not freed while it was copied. */
    return size && lf_py_attribute(thread, path.name) == string ? size : 0;
}
