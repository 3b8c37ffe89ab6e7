/* Finds asyncio's tasks where asyncio.all_tasks() would. */
#include "python/tasks/reader.h"

enum { MAX_SET_SIZE = 1 << 26, TRIES = 3, ENTRIES = 1024 };

static void add_set(lf_py_task_sources *sources, lf_address set, bool is_weak) {
    if (set && sources->set_count < LF_PY_TASK_SETS) {
        sources->sets[sources->set_count].set = set;
        sources->sets[sources->set_count++].is_weak = is_weak;
    }
}

void lf_py_tasks_search(lf_py_task_sources *sources, bool thorough) {
    lf_address main = lf_py_modules(lf_py_main_interpreter());
    size_t modules = LF_READ_FIELD(main, PyDictObject, ma_used);
    if (!lf_py_can_read(LF_PY_TASKS) || (!thorough && modules == sources->modules)) {
        return;
    }
    sources->has_other_loops = sources->has_other_loops ||
                               lf_py_dict_get(main, lf_py_keys[LF_KEY_TWISTED]) ||
                               lf_py_dict_get(main, lf_py_keys[LF_KEY_EVENTLET]);
    lf_py_task_sources found = {.modules = modules, .has_other_loops = sources->has_other_loops};
    lf_address interpreter = lf_py_first_interpreter();
    for (int i = 0; interpreter && i < LF_MAX_INTERPRETERS; i++) {
        lf_address module =
            lf_py_dict_get(lf_py_modules(interpreter), lf_py_keys[LF_KEY_ASYNCIO_TASKS]);
        if (module) {
            found.has_asyncio = true;
            lf_address weak = lf_py_named_attribute(module, LF_KEY_WEAK_TASKS);
            add_set(&found, lf_py_named_attribute(weak, LF_KEY_DATA), true);
            add_set(&found, lf_py_named_attribute(module, LF_KEY_EAGER_TASKS), false);
        }
        interpreter = lf_py_next_interpreter(interpreter);
    }
    /* A lookup misses while a dict is being resized, and asyncio does not go away. */
    if (found.set_count || !sources->set_count) {
        *sources = found;
    }
}

static void report_if_new(lf_py_task_visitor visitor, lf_address task) {
    if (task && !visitor.is_known(visitor.context, task)) {
        visitor.on_new(visitor.context, task);
    }
}

static void report_referents(const struct iovec *pieces, size_t count, lf_py_task_visitor visitor) {
    lf_address tasks[LF_PY_TASK_BLOCK];
    lf_gather_each(tasks, pieces, count);
    for (size_t i = 0; i < count; i++) {
        report_if_new(visitor, lf_unless_none(tasks[i]));
    }
}

static void visit_entries(const setentry *entries, size_t count, bool is_weak,
                          lf_py_task_visitor visitor) {
    struct iovec pieces[LF_PY_TASK_BLOCK];
    size_t unknown = 0;
    for (const setentry *entry = entries; entry < entries + count; entry++) {
        lf_address key = (lf_address)entry->key;
        /* An object's hash is its address, turned by four bits. That saves reading the reference
         * to a task that is known already. */
        lf_address hashed = (lf_address)entry->hash << 4 | (lf_address)entry->hash >> 60;
        if (!key || entry->hash == -1 || visitor.is_known(visitor.context, hashed)) {
            continue;
        }
        if (!is_weak) {
            report_if_new(visitor, key);
            continue;
        }
        pieces[unknown++] = lf_piece(LF_FIELD(key, PyWeakReference, wr_object), sizeof key);
        if (unknown == LF_PY_TASK_BLOCK) {
            report_referents(pieces, unknown, visitor);
            unknown = 0;
        }
    }
    if (unknown) {
        report_referents(pieces, unknown, visitor);
    }
}

/* False if the set was resized meanwhile, so that some may have been missed. */
static bool visit_set(lf_address address, bool is_weak, lf_py_task_visitor visitor) {
    setentry entries[ENTRIES];
    PySetObject set;
    if (!lf_read(&set, address, sizeof set) || !lf_py_is(&set, &PySet_Type) || !set.used ||
        (size_t)set.mask >= MAX_SET_SIZE) {
        return true;
    }
    lf_address table = (lf_address)set.table;
    if (table == LF_FIELD(address, PySetObject, smalltable)) {
        visit_entries(set.smalltable, PySet_MINSIZE, is_weak, visitor);
        return true;
    }
    for (size_t at = 0, size = (size_t)set.mask + 1; at < size; at += ENTRIES) {
        size_t count = size - at < ENTRIES ? size - at : ENTRIES;
        if (!lf_read(entries, table + at * sizeof(setentry), count * sizeof(setentry))) {
            return false;
        }
        visit_entries(entries, count, is_weak, visitor);
    }
    return LF_READ_FIELD(address, PySetObject, table) == table;
}

void lf_visit_task_set(lf_address set, bool is_weak, lf_py_task_visitor visitor) {
    for (int tries = TRIES; tries > 0 && !visit_set(set, is_weak, visitor); tries--) {
    }
}

/* Bounds a walk that freed memory has led into a circle of tasks that the visitor cannot keep. */
enum { MAX_LIST_LENGTH = 1 << 22 };

typedef struct {
    lf_address next, previous;
} list_node;

void lf_py_tasks_discover_from(lf_py_task_reader *reader, lf_address last_node,
                               lf_py_task_visitor visitor) {
    const size_t node_offset = lf_task_node_offset();
    lf_address copy[LF_PIECE_SIZE / sizeof(lf_address)];
    lf_address node = last_node;
    /* The list's head lies in no task, which ends the walk. */
    for (int i = 0; node && i < MAX_LIST_LENGTH; i++) {
        lf_address task = node - node_offset;
        if (visitor.is_known(visitor.context, task) ||
            !lf_read(copy, task, node_offset + sizeof(list_node)) ||
            lf_object_kind_of_type(reader, copy[offsetof(PyObject, ob_type) / sizeof task]) !=
                LF_IS_TASK) {
            return;
        }
        visitor.on_new(visitor.context, task);
        node = copy[(node_offset + offsetof(list_node, previous)) / sizeof node];
    }
}

/* The list at `offset` in a thread state or an interpreter. Before 3.14 the offset is 0. */
static void visit_list(lf_py_task_reader *reader, lf_address owner, size_t offset,
                       lf_py_task_visitor visitor) {
    lf_address last = offset ? LF_READ_FIELD(owner + offset, list_node, previous) : 0;
    lf_py_tasks_discover_from(reader, last == owner + offset ? 0 : last, visitor);
}

void lf_py_tasks_discover_in_thread(lf_py_task_reader *reader, lf_py_thread thread,
                                    lf_py_task_visitor visitor) {
    visit_list(reader, thread.state, lf_py_layout.thread_tasks, visitor);
}

void lf_py_tasks_discover(lf_py_task_reader *reader, const lf_py_task_sources *sources,
                          lf_py_task_visitor visitor) {
    for (size_t i = 0; i < sources->set_count; i++) {
        lf_visit_task_set(sources->sets[i].set, sources->sets[i].is_weak, visitor);
    }
    /* An interpreter's list has the tasks of the threads that have ended. */
    lf_address interpreter = lf_py_layout.interpreter_tasks ? lf_py_first_interpreter() : 0;
    for (int i = 0; interpreter && i < LF_MAX_INTERPRETERS; i++) {
        visit_list(reader, interpreter, lf_py_layout.interpreter_tasks, visitor);
        interpreter = lf_py_next_interpreter(interpreter);
    }
}
