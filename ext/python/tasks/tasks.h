/* Reads the tasks of asyncio and Trio, and greenlets, without the GIL, while they run. Nothing here
 * can tell a task from the memory that one has left, except by reading it: a caller keeps
 * addresses, and asks again. Not for the signal handler. A reader serves one caller at a time. */
#ifndef LF_PYTHON_TASKS_TASKS_H
#define LF_PYTHON_TASKS_TASKS_H

#include "python/stack.h"

/* --- Where asyncio keeps its tasks --- */

enum { LF_PY_TASK_SETS = 32 };

/* Starts as zeros. */
typedef struct {
    size_t modules; /* how many the main interpreter had at the last search */
    bool has_asyncio;
    bool has_other_loops; /* Twisted's or eventlet's, which have no tasks of their own */
    size_t set_count;
    struct {
        lf_address set;
        bool is_weak;
    } sets[LF_PY_TASK_SETS];
} lf_py_task_sources;

/* Looks for asyncio in every interpreter; unless `thorough`, only after an import. */
void lf_py_tasks_search(lf_py_task_sources *sources, bool thorough);

typedef struct lf_py_task_reader lf_py_task_reader;

/* NULL without memory. Free it with `lf_free`. */
lf_py_task_reader *lf_py_task_reader_new(lf_budget *budget);

/* Call this at each batch: a class may have been freed, and its address given to another. */
void lf_py_tasks_forget_types(lf_py_task_reader *reader);

/* Which tasks cannot be read, as a static sentence; or NULL. Accepts NULL. */
const char *lf_py_tasks_note(const lf_py_task_reader *reader);

/* A visitor is told of the tasks that it does not know. Finished ones come too, and some come
 * twice. It may use the reader meanwhile. */
typedef struct {
    bool (*is_known)(void *context, lf_address address);
    void (*on_new)(void *context, lf_address address);
    void *context;
} lf_py_task_visitor;

/* Visits asyncio's sets of tasks. Before 3.14 those have them all. */
void lf_py_tasks_discover(lf_py_task_reader *reader, const lf_py_task_sources *sources,
                          lf_py_task_visitor visitor);

/* From 3.14 tasks are in lists instead, one for each thread and interpreter. These walk back to a
 * known task: from the end of a thread's list, and from some task's `previous_node`. */
void lf_py_tasks_discover_in_thread(lf_py_task_reader *reader, lf_py_thread thread,
                                    lf_py_task_visitor visitor);
void lf_py_tasks_discover_from(lf_py_task_reader *reader, lf_address last_node,
                               lf_py_task_visitor visitor);

/* Whether a thread with this stack runs Trio. */
bool lf_py_stack_runs_trio(const lf_stack *stack);

/* Visits the tasks of such a thread. Returns its runner, or 0; pass that again the next time. */
lf_address lf_py_trio_discover(lf_py_task_reader *reader, lf_py_thread thread, lf_address runner,
                               lf_py_task_visitor visitor);

/* --- What they are doing --- */

enum { LF_PY_TASK_BLOCK = 64 };

typedef struct {
    lf_address address; /* the caller sets these two */
    lf_task_kind kind;

    bool is_alive;      /* if not, nothing else is known */
    bool is_hub;        /* gevent's loop */
    bool awaits_thread; /* in an executor; known only if there are labels */
    /* One of its calls runs, or its HTTP request is still being served. A task that has outlived
     * these, as a pool's heartbeat or a WebSocket's handler does, has only their labels. */
    bool works_for_operation;
    lf_task_state state;
    uint64_t chain_hash;     /* of its frames; never 0 */
    uint64_t fingerprint;    /* a hash of that, its state, its labels, and what it awaits */
    uint64_t callbacks_hash; /* of its done callbacks and its function; 0 if it has no callback */
    lf_address awaited;      /* a future */
    lf_address owner;        /* a loop, a runner, or an address in a greenlet's C stack; or 0 */
    lf_address previous_node;
} lf_py_task;

/* Reads up to a block of tasks, with one system call for each link of the longest chain. A task
 * that moves meanwhile can give a mixture, so a new fingerprint counts only if a second read
 * agrees. */
void lf_py_tasks_read(lf_py_task_reader *reader, lf_py_task *tasks, size_t count);

/* The stack of the last read's task at `index`. That of a running task is its outermost frame, and
 * that of a running greenlet is empty. It points into `stacks`. False if it has moved on. */
bool lf_py_task_stack(lf_py_task_reader *reader, size_t index, lf_stack_reader *stacks,
                      lf_stack *stack);

/* Likewise a hash of what its frames work on, which its `chain_hash` does not show; or 0. */
uint64_t lf_py_task_context(const lf_py_task_reader *reader, size_t index);

/* Likewise its labels, until the next read. A running greenlet's are its thread's, and not here. */
const lf_labels *lf_py_task_labels(const lf_py_task_reader *reader, size_t index);

/* How many frames a suspended coroutine's await chain has. For checking the layout. */
size_t lf_py_await_depth(lf_address coroutine);

enum { LF_PY_TASK_NAME_SIZE = 256 };

typedef struct {
    size_t size;
    char text[LF_PY_TASK_NAME_SIZE]; /* UTF-8, cut to fit */
} lf_py_task_name;

/* For up to a block of tasks, of which only `address` and `kind` are used. */
void lf_py_tasks_read_names(lf_py_task_reader *reader, const lf_py_task *tasks, size_t count,
                            lf_py_task_name *names);

/* --- Who awaits them ---
 *
 * A task does not record its waiters, but its done callbacks lead to them. A callback's target is
 * the task, task group, nursery or function behind it. The targets stay the same for as long as the
 * task's `callbacks_hash` does, and all the children of a gather or a group share one. */

size_t lf_py_callback_targets(lf_py_task_reader *reader, lf_address task, lf_address *targets,
                              size_t capacity);

typedef struct {
    lf_address task;
    lf_address via; /* the future that it waits for; 0 if that is the awaited task itself */
    bool waits;     /* false for the owner of a TaskGroup that is still in its block */
} lf_py_waiter;

size_t lf_py_waiters_behind(lf_py_task_reader *reader, lf_address target, lf_py_waiter *waiters,
                            size_t capacity);

#endif
