/* Follows a task's callbacks to those who await it:
 *
 *   await task         the waiter's own wake-up
 *   gather, wait,      a function of asyncio's, which holds another future
 *     shield
 *   wait_for           before 3.12, a partial that holds another future
 *   TaskGroup          a method of the group, which has an owner, and a future once that waits
 *   Trio's nursery     no callback: the task names it, and it names its owner
 *
 * The other future has callbacks in turn. */
#include "python/tasks/reader.h"

#include "python/text.h"

enum { MAX_CALLBACKS = 64, MAX_CELLS = 16, MAX_NESTING = 8, MAX_VISITS = 256 };

typedef struct {
    lf_py_task_reader *reader;
    lf_py_waiter *waiters;
    size_t count, capacity;
    int visits; /* junk may lead in circles */
} waiter_search;

static size_t read_callbacks(lf_py_task_reader *reader, lf_address future,
                             lf_address callbacks[MAX_CALLBACKS]) {
    lf_future_start start = {0};
    if (!lf_read(&start, future, sizeof start)) {
        return 0;
    }
    lf_object_kind kind = lf_object_kind_of_type(reader, lf_type_in(&start));
    if (kind == LF_IS_PYTHON_TASK || kind == LF_IS_PYTHON_FUTURE) {
        start =
            (lf_future_start){.other_callbacks = lf_py_named_attribute(future, LF_KEY_CALLBACKS)};
    } else if (kind != LF_IS_TASK && kind != LF_IS_FUTURE) {
        return 0;
    }
    size_t count = 0;
    if (start.first_callback) {
        callbacks[count++] = start.first_callback;
    }
    PyListObject list;
    if (!lf_read(&list, start.other_callbacks, sizeof list) || !lf_py_is(&list, &PyList_Type)) {
        return count;
    }
    size_t listed = (size_t)list.ob_base.ob_size;
    listed = listed < MAX_CALLBACKS - count ? listed : MAX_CALLBACKS - count;
    if (!lf_read(callbacks + count, (lf_address)list.ob_item, listed * sizeof *callbacks)) {
        return count;
    }
    for (size_t end = count + listed; count < end; count++) {
        callbacks[count] = LF_READ_ITEM(callbacks[count], 0);
    }
    return count;
}

static bool is_named(lf_address function, const char *const *names) {
    return lf_py_text_index(LF_READ_FIELD(function, PyFunctionObject, func_name), names) >= 0;
}

bool lf_is_executor_callback(lf_address callback) {
    static const char *const names[] = {"_call_check_cancel", NULL};
    return lf_type_at(callback) == (lf_address)&PyFunction_Type && is_named(callback, names);
}

/* A task, a task group, a function or a partial; or 0 for a callback that leads to no waiter. */
static lf_address target_of(lf_py_task_reader *reader, lf_address callback) {
    static const char *const joiners[] = {"_done_callback", "_on_completion",
                                          "_inner_done_callback", NULL};
    static const char *const releaser[] = {"_release_waiter", NULL};
    static const char *const methods[] = {"__wakeup", "_on_task_done", NULL};
    lf_address type = lf_type_at(callback);
    if (type == (lf_address)&PyCFunction_Type) {
        lf_address self = LF_READ_FIELD(callback, PyCFunctionObject, m_self);
        return lf_object_kind_at(reader, self) == LF_IS_TASK ? self : 0;
    }
    if (type == (lf_address)&PyMethod_Type) {
        PyMethodObject method;
        bool reaches_waiter = lf_read(&method, callback, sizeof method) &&
                              is_named((lf_address)method.im_func, methods);
        return reaches_waiter ? (lf_address)method.im_self : 0;
    }
    if (type == (lf_address)&PyFunction_Type) {
        return is_named(callback, joiners) ? callback : 0;
    }
    lf_object_kind kind = lf_object_kind_of_type(reader, type);
    if (kind != LF_IS_WAKEUP && kind != LF_IS_PARTIAL) {
        return 0;
    }
    lf_address first = lf_read_pointer(callback + sizeof(PyObject));
    return kind == LF_IS_WAKEUP ? first : is_named(first, releaser) ? callback : 0;
}

size_t lf_py_callback_targets(lf_py_task_reader *reader, lf_address task, lf_address *targets,
                              size_t capacity) {
    if (reader->trio_offsets[LF_TRIO_NURSERY] &&
        lf_object_kind_at(reader, task) == LF_IS_TRIO_TASK) {
        targets[0] = lf_trio_slot_at(reader, task, LF_TRIO_NURSERY);
        return targets[0] != 0;
    }
    lf_address callbacks[MAX_CALLBACKS];
    size_t count = read_callbacks(reader, task, callbacks);
    size_t found = 0;
    for (size_t i = 0; i < count && found < capacity; i++) {
        targets[found] = target_of(reader, callbacks[i]);
        found += targets[found] != 0;
    }
    return found;
}

static void add(waiter_search *self, lf_py_waiter waiter) {
    if (waiter.task && self->count < self->capacity) {
        self->waiters[self->count++] = waiter;
    }
}

static void follow(waiter_search *self, lf_address target, lf_address via, int nesting);

static void follow_future(waiter_search *self, lf_address future, int nesting) {
    lf_object_kind kind = lf_object_kind_at(self->reader, future);
    if (nesting == MAX_NESTING || (kind != LF_IS_FUTURE && kind != LF_IS_PYTHON_FUTURE)) {
        return;
    }
    lf_address targets[MAX_CALLBACKS];
    size_t count = lf_py_callback_targets(self->reader, future, targets, MAX_CALLBACKS);
    for (size_t i = 0; i < count; i++) {
        follow(self, targets[i], future, nesting + 1);
    }
}

static void follow_closure(waiter_search *self, lf_address function, int nesting) {
    lf_address cells = LF_READ_FIELD(function, PyFunctionObject, func_closure);
    size_t count = LF_READ_SIZE(cells);
    for (size_t i = 0; i < count && i < MAX_CELLS; i++) {
        lf_address held = LF_READ_FIELD(LF_READ_ITEM(cells, i), PyCellObject, ob_ref);
        follow_future(self, held, nesting);
    }
}

static void follow(waiter_search *self, lf_address target, lf_address via, int nesting) {
    lf_address type = ++self->visits > MAX_VISITS ? 0 : lf_type_at(target);
    if (type == (lf_address)&PyFunction_Type) {
        follow_closure(self, target, nesting);
        return;
    }
    lf_object_kind kind = lf_object_kind_of_type(self->reader, type);
    if (kind == LF_IS_TASK || kind == LF_IS_PYTHON_TASK) {
        add(self, (lf_py_waiter){target, via, true});
    } else if (kind == LF_IS_PARTIAL) {
        lf_address arguments = lf_read_pointer(target + sizeof(PyObject) + sizeof target);
        follow_future(self, LF_READ_ITEM(arguments, 0), nesting);
    } else if (kind == LF_IS_NURSERY) {
        lf_address owner = lf_py_named_attribute(target, LF_KEY_PARENT_TASK);
        bool waits = lf_py_named_attribute(target, LF_KEY_TRIO_PARENT_WAITS) == (lf_address)Py_True;
        add(self,
            (lf_py_waiter){owner, lf_trio_slot_at(self->reader, owner, LF_TRIO_ABORT), waits});
    } else if (kind == LF_IS_TASK_GROUP) {
        size_t before = self->count;
        follow_future(self, lf_py_named_attribute(target, LF_KEY_GROUP_FUTURE), nesting);
        if (self->count == before) {
            add(self, (lf_py_waiter){.task = lf_py_named_attribute(target, LF_KEY_PARENT_TASK)});
        }
    }
}

size_t lf_py_waiters_behind(lf_py_task_reader *reader, lf_address target, lf_py_waiter *waiters,
                            size_t capacity) {
    waiter_search self = {.reader = reader, .waiters = waiters, .capacity = capacity};
    follow(&self, target, 0, 0);
    return self.count;
}
