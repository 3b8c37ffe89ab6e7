/* What the readers of tasks share: the layouts that no header has, and the reader's own state.
 * For this folder alone. */
#ifndef LF_PYTHON_TASKS_READER_H
#define LF_PYTHON_TASKS_READER_H

#include "python/internals.h"

#include "python/context_labels.h"
#include "python/object.h"
#include "python/tasks/tasks.h"
#include "python/walk.h"

/* What an object is to us, by its type or a base of that. */
typedef enum {
    LF_IS_OTHER,
    LF_IS_GENERATOR,          /* or a coroutine, or an async generator */
    LF_IS_WRAPPER,            /* its first field is the awaitable that it drives */
    LF_IS_COMPILED_COROUTINE, /* Cython's */
    LF_IS_TASK,
    LF_IS_FUTURE,
    LF_IS_PYTHON_TASK, /* these two are asyncio's classes written in Python */
    LF_IS_PYTHON_FUTURE,
    LF_IS_WAKEUP, /* before 3.10: its first field is the task that it wakes */
    LF_IS_PARTIAL,
    LF_IS_TASK_GROUP,
    LF_IS_GREENLET,
    LF_IS_HUB,
    LF_IS_TRIO_TASK,
    LF_IS_TRIO_RUNNER,
    LF_IS_NURSERY,
} lf_object_kind;

typedef struct {
    lf_address type;
    lf_object_kind kind;
    bool is_permanent;
    uint16_t size, awaited_offset; /* of a compiled coroutine */
} lf_known_type;

/* The slots of Trio's objects: those of a task, and last the runner's set of tasks. */
typedef enum {
    LF_TRIO_COROUTINE,
    LF_TRIO_CONTEXT,
    LF_TRIO_NAME,
    LF_TRIO_RUNNER,
    LF_TRIO_NURSERY,
    LF_TRIO_SEND,  /* None unless it is scheduled */
    LF_TRIO_ABORT, /* stands for what it waits for */
    LF_TRIO_TASKS,
    LF_TRIO_SLOTS,
} lf_trio_slot;

/* Offsets in _asyncio's objects, which begin alike in every version. */
typedef struct {
    PyObject base;
    lf_address loop, first_callback, first_context, other_callbacks;
} lf_future_start;

typedef struct {
    lf_address awaited, coroutine, name, context;
    lf_address next_node, previous_node; /* in its thread's list; only from 3.14 */
} lf_task_fields;

typedef struct {
    size_t size; /* of a task; 0 until one has been seen */
    size_t state;
    size_t fields;
} lf_task_layout;

enum { LF_PIECE_SIZE = 384, LF_KEPT_FRAMES = 40, LF_KNOWN_TYPES = 64 };

/* How far the reading of one task has come. */
typedef struct lf_chain_cursor lf_chain_cursor;
typedef void lf_chain_stage(lf_py_task_reader *reader, lf_chain_cursor *cursor, const char *copy);
struct lf_chain_cursor {
    lf_py_task task;
    lf_chain_stage *stage; /* takes the next piece; NULL at the end */
    struct iovec piece;
    lf_address coroutine;
    lf_context_walk context;
    /* Before 3.13, only its bytecode tells whether the last frame awaits, if it is a generator's.
     */
    bool may_only_yield;
    lf_address last_code;
    int64_t last_instruction;
    lf_address bridge_slot; /* while it reads a bridge's greenlet: where the chain goes on, */
    size_t bridge_depth;    /* and where that greenlet's frames begin */
    lf_walked_frame *frames;
    size_t capacity;
    size_t depth; /* may be more than `capacity` */
};

struct lf_py_task_reader {
    lf_task_layout layout;
    bool is_layout_confirmed;
    unsigned layout_failures; /* before that */
    lf_known_type types[LF_KNOWN_TYPES];
    uint16_t trio_offsets[LF_TRIO_SLOTS];
    size_t bridge_local; /* the index at which a bridge's greenlet was last found */

    lf_chain_cursor cursors[LF_PY_TASK_BLOCK];
    lf_labels labels[LF_PY_TASK_BLOCK];
    lf_walked_frame frames[LF_PY_TASK_BLOCK][LF_KEPT_FRAMES];
    lf_walked_frame deep[LF_WALK_MAX_FRAMES];
    struct iovec pieces[LF_PY_TASK_BLOCK];
    _Alignas(16) char copies[LF_PY_TASK_BLOCK * LF_PIECE_SIZE];
};

/* What is known of a type. It lasts until the next call. */
const lf_known_type *lf_type_facts(lf_py_task_reader *reader, lf_address type);

static inline lf_object_kind lf_object_kind_of_type(lf_py_task_reader *reader, lf_address type) {
    return lf_type_facts(reader, type)->kind;
}

static inline lf_object_kind lf_object_kind_at(lf_py_task_reader *reader, lf_address object) {
    return lf_object_kind_of_type(reader, lf_type_at(object));
}

/* Whether the copy of a task has its fields where the layout says. One that has settles it. */
bool lf_task_layout_holds(lf_py_task_reader *reader, const char *copy);

/* From 3.14: where a task's node lies. It is needed to find the first task. */
size_t lf_task_node_offset(void);

/* The type's name without its module. Returns its size. */
size_t lf_type_name(lf_address type, char *name, size_t capacity);

/* Visits the tasks in a set, or in one of weak references. */
void lf_visit_task_set(lf_address set, bool is_weak, lf_py_task_visitor visitor);

/* Whether it is the callback by which asyncio ties a future to work in an executor. */
bool lf_is_executor_callback(lf_address callback);

/* One slot of one of Trio's objects; or 0, also for None. */
lf_address lf_trio_slot_at(const lf_py_task_reader *reader, lf_address object, lf_trio_slot slot);

/* --- For the stages --- */

static inline void lf_cursor_request(lf_chain_cursor *cursor, lf_chain_stage *stage,
                                     lf_address address, size_t size) {
    cursor->stage = address ? stage : NULL;
    cursor->piece = lf_piece(address, (size + 7) & ~(size_t)7);
    /* This cannot fault, and lets the misses of a whole block overlap. */
    __builtin_prefetch(cursor->piece.iov_base);
    __builtin_prefetch((const char *)cursor->piece.iov_base + size - 1);
}

/* Where the piece that a stage is given was copied from. */
static inline lf_address lf_cursor_address(const lf_chain_cursor *cursor) {
    return (lf_address)cursor->piece.iov_base;
}

/* False if the chain is now as long as any that is kept. */
bool lf_cursor_add(lf_chain_cursor *cursor, lf_walked_frame frame);

/* The first stages. */
void lf_begin_coroutine_task(lf_py_task_reader *reader, lf_chain_cursor *cursor);
void lf_begin_awaitable(lf_chain_cursor *cursor, lf_address awaitable);
void lf_begin_greenlet(lf_chain_cursor *cursor);
void lf_begin_trio_task(lf_chain_cursor *cursor);

#endif
