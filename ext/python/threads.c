#include "python/internals.h"

#include "python/frame.h"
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

/* These bound a search in the signal handler to about a millisecond. */
enum { MAX_STATES_SEARCHED = 512, MAX_FRAMES_TO_ENTRY = 128 };

lf_py_thread lf_py_this_thread(void) {
    return (lf_py_thread){(lf_address)PyGILState_GetThisThreadState(), (lf_address)pthread_self()};
}

/* A plain load of static memory, which keeps the usual case free of system calls. */
__attribute__((no_sanitize("thread"))) static bool has_subinterpreters(void) {
    return __atomic_load_n(&_PyRuntime.interpreters.head, __ATOMIC_RELAXED) !=
           _PyRuntime.interpreters.main;
}

static lf_address thread_id_of(lf_address state) {
    return LF_READ_FIELD(state, PyThreadState, thread_id);
}

/* A state names the thread that made it, but another may run it. uwsgi makes the states of a second
 * application for all threads at once. Before 3.13, a subinterpreter's first state goes to
 * whichever thread runs code in it. */
static bool may_be_lent(const PyThreadState *state) {
    lf_address main = lf_py_main_interpreter();
    if ((lf_address)state->interp == main) {
        return false;
    }
    if (thread_id_of((lf_address)state->prev) == state->thread_id ||
        thread_id_of((lf_address)state->next) == state->thread_id) {
        return true;
    }
    return LF_PYTHON <= 12 && state->id == 1 &&
           LF_READ_FIELD(lf_py_first_state(main), PyThreadState, next);
}

/* An address in the C stack of the state's innermost evaluator. It is 0 if the state runs nothing,
 * and before 3.10, which does not record it. */
static lf_address evaluator_of(const PyThreadState *state) {
    lf_address frame = 0;
    if (LF_PYTHON < 10 || !lf_py_top_frame(state, &frame) || !frame) {
        return 0;
    }
#if LF_PYTHON >= 10 && LF_PYTHON <= 12
    return (lf_address)state->cframe;
#else
    for (int i = 0; i < MAX_FRAMES_TO_ENTRY && frame; i++) {
        lf_parsed_frame parsed = lf_frame_at(frame);
        if (parsed.kind == LF_ENTRY_FRAME) {
            return frame;
        }
        frame = parsed.caller;
    }
    return 0;
#endif
}

typedef void state_visitor(void *context, lf_address address, const PyThreadState *state);

/* False if the list changed, and was cut short. `budget` is how many states may still be read. */
static bool visit_states(lf_address interpreter, state_visitor *visit, void *context, int *budget) {
    for (lf_address address = lf_py_first_state(interpreter); address; --*budget) {
        PyThreadState state;
        if (*budget <= 0 || !lf_read(&state, address, sizeof state) ||
            (lf_address)state.interp != interpreter) {
            return false;
        }
        visit(context, address, &state);
        address = (lf_address)state.next;
    }
    return true;
}

typedef struct {
    lf_address low, high; /* the part of the C stack in which a further evaluator would be */
    lf_py_thread found;
} stack_search;

static void keep_if_innermost(void *context, lf_address address, const PyThreadState *state) {
    stack_search *search = context;
    lf_address evaluator = evaluator_of(state);
    if (evaluator > search->low && evaluator < search->high) {
        search->high = evaluator;
        search->found = (lf_py_thread){address, state->thread_id};
    }
}

lf_py_thread lf_py_state_on_stack(lf_py_thread thread, lf_address low, lf_address high) {
    if (LF_PYTHON < 10 || !thread.state || !has_subinterpreters()) {
        return thread;
    }
    stack_search search = {low, high, thread};
    PyThreadState own;
    if (lf_py_read_state(thread, &own)) {
        keep_if_innermost(&search, thread.state, &own);
    }
    int budget = MAX_STATES_SEARCHED;
    lf_address interpreter = lf_py_first_interpreter();
    for (; interpreter && interpreter != lf_py_main_interpreter() && budget-- > 0;
         interpreter = lf_py_next_interpreter(interpreter)) {
        visit_states(interpreter, keep_if_innermost, &search, &budget);
    }
    return search.found;
}

lf_py_thread lf_py_now_running(lf_py_thread this_thread) {
#if LF_PYTHON >= 12
    /* The state is surely ours, but a lent one names another thread. */
    lf_address maker =
        has_subinterpreters() ? thread_id_of(this_thread.state) : this_thread.pthread;
    return (lf_py_thread){this_thread.state, maker};
#else
    lf_address holder = lf_py_gil_holder();
    lf_py_thread as_holder = {holder, this_thread.pthread};
    PyThreadState state;
    if (holder == this_thread.state ||
        (lf_py_read_state(as_holder, &state) && !may_be_lent(&state))) {
        return as_holder;
    }
    /* A thread's descriptor lies just above its C stack; the first thread's stack is above all. */
    lf_address here = (lf_address)__builtin_frame_address(0);
    return lf_py_state_on_stack(this_thread, here,
                                this_thread.pthread > here ? this_thread.pthread : UINTPTR_MAX);
#endif
}

static int rank_of(const PyThreadState *state) {
    if (may_be_lent(state)) {
        return -1;
    }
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

typedef struct {
    lf_py_state_visitor *visit;
    void *context;
} thread_listing;

static void list_state(void *context, lf_address address, const PyThreadState *state) {
    const thread_listing *listing = context;
    if (state->thread_id) {
        listing->visit(listing->context, (lf_py_thread){address, state->thread_id}, rank_of(state));
    }
}

bool lf_py_list_states(lf_py_state_visitor *visit, void *context) {
    bool whole = true;
    int budget = MAX_STATES;
    lf_address last = 0;
    lf_address interpreter = lf_py_first_interpreter();
    for (int count = 0; interpreter && count < LF_MAX_INTERPRETERS; count++) {
        whole = visit_states(interpreter, list_state, &(thread_listing){visit, context}, &budget) &&
                whole;
        last = interpreter;
        interpreter = lf_py_next_interpreter(interpreter);
    }
    return whole && last == lf_read_pointer((lf_address)&_PyRuntime.interpreters.main);
}

uint64_t lf_py_states_version(bool *several) {
    uint64_t version = 0;
    int count = 0;
    for (lf_address interpreter = lf_py_first_interpreter();
         interpreter && count < LF_MAX_INTERPRETERS;
         interpreter = lf_py_next_interpreter(interpreter), count++) {
        version += LF_READ_FIELD(interpreter, PyInterpreterState, NEXT_STATE_ID);
    }
    *several = count > 1;
    return version;
}

static bool is_set(const volatile void *flag) {
    return __atomic_load_n((const volatile int *)flag, __ATOMIC_RELAXED);
}

lf_address lf_py_thread_with_pending_signal(void) {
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
    _Atomic lf_address modules;
    _Atomic lf_address last_active;
} name_lookup;

void lf_py_prepare_thread_names(void) {
    name_lookup.last_active = 0;
    name_lookup.modules = (lf_address)PyImport_GetModuleDict();
}

static lf_address find_thread_object(lf_address pthread) {
    lf_py_key key = lf_py_key_of_number(pthread);
    lf_address thread = lf_py_dict_get(name_lookup.last_active, key);
    lf_address modules = name_lookup.modules;
    if (!thread && modules && lf_py_can_read(LF_PY_ATTRIBUTES)) {
        lf_address threading = lf_py_dict_get(modules, lf_py_keys[LF_KEY_THREADING]);
        lf_address active = lf_py_named_attribute(threading, LF_KEY_ACTIVE_THREADS);
        name_lookup.last_active = active;
        thread = lf_py_dict_get(active, key);
    }
    return thread;
}

size_t lf_py_thread_name(lf_address pthread, char name[LF_THREAD_NAME_SIZE]) {
    lf_address thread = find_thread_object(pthread);
    lf_py_slot slot = lf_py_attribute_slot(thread, lf_py_keys[LF_KEY_PRIVATE_NAME]);
    size_t size = lf_py_text_read(slot.value, name, LF_THREAD_NAME_SIZE);
    /* If the name is still the same object, it was not freed while it was copied. */
    return size && lf_read_pointer(slot.address) == slot.value ? size : 0;
}
