/* What the readers of locks share. For this folder alone. */
#ifndef LF_PYTHON_LOCKS_READER_H
#define LF_PYTHON_LOCKS_READER_H

#include "python/internals.h"

#include "python/code.h"
#include "python/locks/locks.h"
#include "python/object.h"

enum { LF_MAX_SLOTS = 256, LF_MAX_CODE_NAMES = 128, LF_MAX_GENERATORS = 16, LF_NOT_NAMED = -1 };

enum {
    LF_MAX_LOOKUPS = 1024, /* of attributes, for one answer: a few milliseconds */
    LF_MAX_DOTS = 2,       /* as in self.pool.lock */
    LF_LOCKLESS_PLACES = 1024,
};

/*   slots:  | locals and cells | value stack: live, then stale |
 *           0              locals                          count
 *
 * A running frame does not record where the stale part begins. One that is too large loses its
 * first locals, then the top of its stack. */
typedef struct {
    lf_address address, globals;
    PyCodeObject code;
    lf_address bytecode;
    size_t offset; /* of the instruction that it is in, in bytes */
    size_t lost_locals;
    size_t locals, count;
    lf_address slots[LF_MAX_SLOTS];
    size_t name_count;
    lf_py_key names[LF_MAX_CODE_NAMES]; /* the globals and attributes in its code */
} lf_frame_copy;

struct lf_py_lock_reader {
    lf_py_wait wait;
    lf_py_held_locks held;
    int lookups;            /* that are left for this thread */
    bool may_have_released; /* the lock that it waits for, though it is in a `with` block on it */
    size_t generator_count;
    lf_py_held_lock generators[LF_MAX_GENERATORS]; /* that are suspended for its `with` blocks */
    uint64_t lockless[LF_LOCKLESS_PLACES];         /* hashed instructions that hold no lock */
    lf_frame_copy frame;
    lf_walk walk;
};

/* --- frames.c --- */

/* Finds the frames of a thread. There are none if they cannot be read. */
void lf_frames_find(lf_py_lock_reader *reader, lf_py_thread thread);

/* Copies one of them, counted from the innermost, to `reader->frame`. */
bool lf_frame_read(lf_py_lock_reader *reader, size_t index);

/* Copies the frame of a generator there. */
bool lf_frame_read_generator(lf_py_lock_reader *reader, lf_address generator);

/* The name's number in the frame's code, or LF_NOT_NAMED. */
int lf_frame_name(const lf_frame_copy *frame, lf_py_name name);

/* --- bytecode.c --- */

/* How many slots of the value stack belong to the blocks that the frame is inside. They are live,
 * and a `with` statement that still waits for its lock is not among them. */
size_t lf_frame_block_depth(const lf_frame_copy *frame);

/* An instruction on the line of the `with` statement whose `__exit__` is at this index of the value
 * stack; or -1. */
int32_t lf_frame_with_offset(const lf_frame_copy *frame, size_t index);

typedef struct {
    int count;
    int32_t last_offset; /* or -1 */
} lf_method_calls;

/* The calls of a method of that name, in the code up to the frame's instruction. */
lf_method_calls lf_frame_calls_so_far(const lf_frame_copy *frame, lf_py_name name);

/* Whether its instruction is the entry of a `with` statement. */
bool lf_frame_is_entering(const lf_frame_copy *frame);

/* --- references.c --- */

/* A way from a frame to a lock: a local or a global, and then attributes. */
typedef struct {
    lf_address lock;
    bool is_local;
    size_t dots;
    size_t names[1 + LF_MAX_DOTS]; /* numbers of the code's names, or first that of a local */
} lf_lock_reference;

/* True to end the search. */
typedef bool lf_reference_visitor(void *context, const lf_lock_reference *reference);

/* Visits the locks that `reader->frame` refers to through at most so many attributes, while
 * `reader->lookups` last. True if the visitor has ended it. */
bool lf_frame_visit_references(lf_py_lock_reader *reader, size_t dots, lf_reference_visitor *visit,
                               void *context);

/* --- objects.c --- */

/* The wait that taking `object` would be: LF_PY_WAIT_OTHER for what is no lock. */
lf_py_wait lf_lock_at(lf_address object);

/* The same for joining it, if it is a thread's handle and a joiner would park on `parked`. */
lf_py_wait lf_handle_at(lf_address object, lf_address parked);

/* A bound method's self, a cell's content, or else the object itself. */
lf_address lf_object_behind(lf_address object);

/* What is behind a `with` statement that keeps `exit` and then `next` on the stack: a built-in
 * object, the lock of a Condition, or the generator of a `contextmanager`; or else 0. */
lf_address lf_object_of_exit(lf_address exit, lf_address next);

#endif
