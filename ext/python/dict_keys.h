/* The names that we look up in the interpreter's dicts. For ext/python alone. */
#ifndef LF_PYTHON_DICT_KEYS_H
#define LF_PYTHON_DICT_KEYS_H

#include "python/internals.h"

/* A key is known by its hash alone: 64 bits tell apart the names and ids that we look for. */
typedef Py_hash_t lf_py_key;

#define LF_PY_NAMES(X)                                                                             \
    /* Threads */                                                                                  \
    X(THREADING, "threading")                                                                      \
    X(ACTIVE_THREADS, "_active")                                                                   \
    X(PRIVATE_NAME, "_name")                                                                       \
    /* Classes */                                                                                  \
    X(MODULE, "__module__")                                                                        \
    X(FILE, "__file__")                                                                            \
    X(FIRST_LINE, "__firstlineno__")                                                               \
    X(MAIN, "__main__")                                                                            \
    /* Templates */                                                                                \
    X(TOKEN, "token")                                                                              \
    X(LINE, "lineno")                                                                              \
    X(ORIGIN, "origin")                                                                            \
    X(TEMPLATE_NAME, "template_name")                                                              \
    X(NAME, "name")                                                                                \
    X(DEBUG_INFO, "debug_info")                                                                    \
    /* Locks */                                                                                    \
    X(ACQUIRE, "acquire")                                                                          \
    X(RELEASE, "release")                                                                          \
    X(RELEASE_SAVE, "_release_save") /* only Condition.wait uses it */                             \
    X(INNER_LOCK, "_lock")           /* of a Condition */                                          \
    X(GENERATOR, "gen")              /* of what `contextmanager` makes */                          \
    /* Tasks and loops */                                                                          \
    X(ASYNCIO_TASKS, "asyncio.tasks")                                                              \
    X(WEAK_TASKS, LF_PYTHON >= 12 ? "_scheduled_tasks" : "_all_tasks")                             \
    X(EAGER_TASKS, "_eager_tasks")                                                                 \
    X(DATA, "data")                                                                                \
    X(RUNNING_LOOP, "__asyncio_running_event_loop__")                                              \
    X(CORO, "_coro")                                                                               \
    X(CONTEXT, "_context")                                                                         \
    X(AWAITED, "_fut_waiter")                                                                      \
    X(LOOP, "_loop")                                                                               \
    X(STATE, "_state")                                                                             \
    X(CALLBACKS, "_callbacks")                                                                     \
    X(PARENT_TASK, "_parent_task")                                                                 \
    X(GROUP_FUTURE, "_on_completed_fut")                                                           \
    X(TRIO_PARENT_WAITS, "_parent_waiting_in_aexit")                                               \
    X(TWISTED, "twisted.internet.base")                                                            \
    X(EVENTLET, "eventlet.greenthread")

#define LF_KEY_NUMBER(name, text) LF_KEY_##name,
typedef enum { LF_PY_NAMES(LF_KEY_NUMBER) LF_KEY_COUNT } lf_py_name;

/* Zeros until `lf_py_prepare`, and then constant. */
extern lf_py_key lf_py_keys[LF_KEY_COUNT];

#endif
