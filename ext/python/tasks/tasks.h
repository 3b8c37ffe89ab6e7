/* Reads asyncio's tasks and greenlets without the GIL, while they run. Nothing here can tell a task
 * from the memory that one has left, except by reading it: a caller keeps addresses, and asks
 * again. Not for the signal handler. A reader serves one caller at a time. */
#ifndef LF_PYTHON_TASKS_TASKS_H
#define LF_PYTHON_TASKS_TASKS_H

#include "python/stack.h"

/* Needs the GIL. False with an exception set. Until then, no task is found. */
bool lf_py_tasks_prepare(void);

/* --- Where asyncio keeps its tasks --- */

enum { LF_PY_TASK_SETS = 32 };

/* Starts as zeros. */
typedef struct {
    size_t modules; /* how many the main interpreter had at the last search */
    bool has_asyncio;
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

/* Call this now and then: a class may have been freed, and its address given to another. */
void lf_py_tasks_forget_types(lf_py_task_reader *reader);

/* Which tasks cannot be read, as a static sentence; or NULL. Accepts NULL. */
const char *lf_py_tasks_note(const lf_py_task_reader *reader);

/* Hears of what may be tasks. Finished ones come too, and some come twice. */
typedef struct {
    bool (*knows)(void *context, lf_address address);
    void (*meet)(void *context, lf_address address);
    void *context;
} lf_py_roll;

/* Meets the tasks that it does not know in the sets. Before 3.14 those are all. */
void lf_py_tasks_call_roll(lf_py_task_reader *reader, const lf_py_task_sources *sources,
                           lf_py_roll roll);

/* From 3.14 they are in lists instead, one for each thread and interpreter. These meet the tasks
 * from the end of the thread's, and from a known task's `earlier`, back to one that is known. */
void lf_py_tasks_call_thread(lf_py_task_reader *reader, lf_py_thread thread, lf_py_roll roll);
void lf_py_tasks_call_earlier(lf_py_task_reader *reader, lf_address earlier, lf_py_roll roll);

/* --- What they are doing --- */

enum { LF_PY_TASK_BLOCK = 64 };

typedef struct {
    lf_address address; /* these two are given */
    lf_task_kind kind;

    bool is_alive; /* if not, nothing else is known */
    bool is_hub;   /* gevent's loop */
    lf_task_state state;
    uint64_t chain;     /* a hash of its frames; never 0 */
    uint64_t mark;      /* a hash of that, its state, its labels, and what it waits for */
    uint64_t callbacks; /* a hash of who hears of its end, and of its function; 0 for nobody */
    lf_address waiter;  /* the future that it waits for */
    lf_address home;    /* a task's loop; an address in the C stack of a greenlet's thread; or 0 */
    lf_address earlier;
} lf_py_task;

/* Reads up to a block of tasks, with one system call for each link of the longest chain. A task
 * that moves meanwhile can give a mixture, so a new `mark` counts only if a second read agrees. */
void lf_py_tasks_read(lf_py_task_reader *reader, lf_py_task *tasks, size_t count);

/* The stack of the last read's task at `index`. That of a running task is its outermost frame, and
 * that of a running greenlet is empty. It points into `stacks`. False if it has moved on. */
bool lf_py_task_stack(lf_py_task_reader *reader, size_t index, lf_stack_reader *stacks,
                      lf_stack *stack);

/* Likewise its labels, until the next read. A running greenlet's are its thread's, and not here. */
const lf_labels *lf_py_task_labels(const lf_py_task_reader *reader, size_t index);

/* How many frames a suspended coroutine's await chain has. For checking the layout. */
size_t lf_py_await_depth(lf_address coroutine);

enum { LF_PY_TASK_NAME_SIZE = 256 };

typedef struct {
    size_t size;
    char text[LF_PY_TASK_NAME_SIZE]; /* UTF-8, cut to fit */
} lf_py_task_name;

/* For up to a block of tasks, of which only the given fields are used. */
void lf_py_tasks_name(lf_py_task_reader *reader, const lf_py_task *tasks, size_t count,
                      lf_py_task_name *names);

/* --- Who awaits them ---
 *
 * A task does not record its waiters, but its callbacks lead to them. A lead stays the same for as
 * long as the task's `callbacks` does, and is shared by all the children of a gather or a group. */

size_t lf_py_task_leads(lf_py_task_reader *reader, lf_address task, lf_address *leads,
                        size_t capacity);

typedef struct {
    lf_address task;
    lf_address via; /* the future that it waits for; 0 if that is the task with the lead itself */
    bool waits;     /* false for the owner of a TaskGroup that is still in its block */
} lf_py_waiter;

size_t lf_py_follow_lead(lf_py_task_reader *reader, lf_address lead, lf_py_waiter *waiters,
                         size_t capacity);

#endif
