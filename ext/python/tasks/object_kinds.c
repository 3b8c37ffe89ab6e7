/* Tells the objects around a task apart. Most of their types are private, so it goes by name. */
#include "python/tasks/reader.h"

#include "base/hash.h"
#include "python/frame_match.h"
#include "python/tasks/greenlets.h"

#include <structmember.h>

enum { MAX_BASES = 32, NAME_SIZE = 80, MAX_MEMBERS = 40, MEMBER_NAME_SIZE = 24 };

/* One failure may be of a task that was being freed. */
enum { MAX_LAYOUT_FAILURES = 3 };

static const char NOTE_LAYOUT[] =
    "This interpreter's asyncio.Task has a layout that liveflame does not know, so its tasks are "
    "not shown. Look for a newer liveflame.";

/* The size of a task tells the releases apart. The free-threaded builds have a longer header, and
 * from 3.14 one more word at the end. */
#define HEADER (sizeof(PyObject) - 16)
static const lf_task_layout layouts[] = {
#if LF_PYTHON == 8
    {144, 72, 104},
#elif LF_PYTHON == 9
    {184, 80, 144},
#elif LF_PYTHON == 10
    {184, 80, 144},
    {192, 88, 152},
#elif LF_PYTHON <= 12
    {176, 88, 128},
#elif LF_PYTHON == 13
    {144 + HEADER, 96 + HEADER, 112 + HEADER},
#else
    {168 + HEADER + HEADER / 2, 104 + HEADER, 120 + HEADER},
#endif
};

static const struct {
    const char *name;
    lf_object_kind kind;
} kinds_by_name[] = {
    {"async_generator_asend", LF_IS_WRAPPER},
    {"async_generator_athrow", LF_IS_WRAPPER},
    {"coroutine_wrapper", LF_IS_WRAPPER},
    {"anext_awaitable", LF_IS_WRAPPER},
    {"_asyncio.Task", LF_IS_TASK},
    {"_asyncio.Future", LF_IS_FUTURE},
    {"Future", LF_IS_PYTHON_FUTURE},
    {"TaskWakeupMethWrapper", LF_IS_WAKEUP},
    {"functools.partial", LF_IS_PARTIAL},
    {"TaskGroup", LF_IS_TASK_GROUP},
    {"gevent._gevent_c_hub_primitives.WaitOperationsGreenlet", LF_IS_HUB},
    {"WaitOperationsGreenlet", LF_IS_HUB},
    {"greenlet.greenlet", LF_IS_GREENLET},
    {"Nursery", LF_IS_NURSERY},
};

lf_py_task_reader *lf_py_task_reader_new(lf_budget *budget) {
    return lf_alloc(budget, sizeof(lf_py_task_reader));
}

void lf_py_tasks_forget_types(lf_py_task_reader *reader) {
    for (size_t i = 0; i < LF_KNOWN_TYPES; i++) {
        reader->types[i].type = reader->types[i].is_permanent ? reader->types[i].type : 0;
    }
}

const char *lf_py_tasks_note(const lf_py_task_reader *reader) {
    return reader && reader->layout_failures >= MAX_LAYOUT_FAILURES ? NOTE_LAYOUT
                                                                    : lf_py_greenlets_note();
}

size_t lf_type_name(lf_address type, char *name, size_t capacity) {
    char whole[NAME_SIZE];
    lf_read_string(whole, LF_READ_FIELD(type, PyTypeObject, tp_name), sizeof whole);
    const char *dot = strrchr(whole, '.');
    const char *start = dot ? dot + 1 : whole;
    size_t size = strnlen(start, capacity);
    memcpy(name, start, size);
    return size;
}

size_t lf_task_node_offset(void) {
    return layouts[0].fields + offsetof(lf_task_fields, next_node);
}

static bool learn_layout(lf_py_task_reader *reader, size_t task_size) {
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
        if (layouts[i].size == task_size) {
            reader->layout = layouts[i];
            return true;
        }
    }
    reader->layout_failures = MAX_LAYOUT_FAILURES;
    return false;
}

bool lf_task_layout_holds(lf_py_task_reader *reader, const char *copy) {
    enum { LAST_STATE = 2 };
    const lf_task_fields *fields = (const lf_task_fields *)(copy + reader->layout.fields);
    if (!reader->is_layout_confirmed) {
        lf_address name_type = lf_type_at(fields->name);
        reader->is_layout_confirmed =
            *(const unsigned *)(copy + reader->layout.state) <= LAST_STATE &&
            lf_type_at(fields->context) == (lf_address)&PyContext_Type &&
            (name_type == (lf_address)&PyUnicode_Type || name_type == (lf_address)&PyLong_Type);
        reader->layout_failures = reader->is_layout_confirmed ? 0 : reader->layout_failures + 1;
    }
    return reader->is_layout_confirmed;
}

static lf_object_kind kind_by_name(const char *name) {
    for (size_t i = 0; i < sizeof kinds_by_name / sizeof *kinds_by_name; i++) {
        if (!strcmp(name, kinds_by_name[i].name)) {
            return kinds_by_name[i].kind;
        }
    }
    return LF_IS_OTHER;
}

/* Where a type's instances keep the members of these names. False unless it has them all. */
static bool find_members(const PyTypeObject *type, const char *const *names, size_t count,
                         uint16_t *offsets) {
    PyMemberDef members[MAX_MEMBERS];
    lf_read_padded(members, (lf_address)type->tp_members, sizeof members);
    struct iovec pieces[MAX_MEMBERS];
    size_t listed = 0;
    for (; listed < MAX_MEMBERS && members[listed].name; listed++) {
        pieces[listed] = lf_piece((lf_address)members[listed].name, MEMBER_NAME_SIZE);
    }
    char texts[MAX_MEMBERS][MEMBER_NAME_SIZE];
    lf_gather_each(texts, pieces, listed);
    uint16_t found[LF_TRIO_SLOTS];
    for (size_t i = 0; i < count; i++) {
        size_t at = 0;
        while (at < listed && strncmp(texts[at], names[i], MEMBER_NAME_SIZE) != 0) {
            at++;
        }
        size_t offset = at < listed ? (size_t)members[at].offset : SIZE_MAX;
        if (offset >= LF_PIECE_SIZE || offset % sizeof(lf_address)) {
            return false;
        }
        found[i] = (uint16_t)offset;
    }
    memcpy(offsets, found, count * sizeof *found);
    return true;
}

/* Trio's classes and Cython's describe their own layouts, whatever their releases. */
static lf_object_kind kind_by_members(lf_py_task_reader *reader, const PyTypeObject *type,
                                      const char *name, lf_known_type *facts) {
    static const char *const trio[LF_TRIO_SLOTS] = {
        "coro",          "context",     "name", "_runner", "_parent_nursery",
        "_next_send_fn", "_abort_func", "tasks"};
    static const char *const awaited[] = {"cr_await", "gi_yieldfrom", "ag_await"};
    uint16_t *offsets = reader->trio_offsets;
    if (!strcmp(name, "Task") && find_members(type, trio, LF_TRIO_TASKS, offsets)) {
        return LF_IS_TRIO_TASK;
    }
    if (!strcmp(name, "Runner") &&
        find_members(type, trio + LF_TRIO_TASKS, 1, offsets + LF_TRIO_TASKS)) {
        return LF_IS_TRIO_RUNNER;
    }
    lf_bytes text = lf_bytes_of(name);
    if (lf_name_ends_with(text, ".coroutine_wrapper")) {
        return LF_IS_WRAPPER;
    }
    bool may_await =
        (lf_name_ends_with(text, "coroutine") || lf_name_ends_with(text, "generator")) &&
        (size_t)type->tp_basicsize <= LF_PIECE_SIZE;
    for (size_t i = 0; may_await && i < sizeof awaited / sizeof *awaited; i++) {
        if (find_members(type, awaited + i, 1, &facts->awaited_offset) &&
            facts->awaited_offset < type->tp_basicsize) {
            facts->size = (uint16_t)type->tp_basicsize;
            return LF_IS_COMPILED_COROUTINE;
        }
    }
    return LF_IS_OTHER;
}

/* A user's class may have any name, so of the bases that we know, the one nearest `object` decides.
 */
static lf_object_kind classify(lf_py_task_reader *reader, lf_known_type *facts) {
    lf_address type = facts->type;
    lf_object_kind found = LF_IS_OTHER;
    bool is_task = false;
    for (int i = 0; i < MAX_BASES && type && type != (lf_address)&PyBaseObject_Type; i++) {
        PyTypeObject copy;
        char name[NAME_SIZE];
        if (!lf_read(&copy, type, offsetof(PyTypeObject, tp_dict))) {
            return LF_IS_OTHER;
        }
        lf_read_string(name, (lf_address)copy.tp_name, sizeof name);
        lf_object_kind kind = kind_by_name(name);
        if (i == 0) {
            /* Those of _asyncio last as long as their interpreter, and the main one stays. */
            facts->is_permanent = !(copy.tp_flags & Py_TPFLAGS_HEAPTYPE) ||
                                  (!strncmp(name, "_asyncio.", strlen("_asyncio.")) &&
                                   !lf_py_next_interpreter(lf_py_first_interpreter()));
            kind = kind ? kind : kind_by_members(reader, &copy, name, facts);
        }
        if (kind == LF_IS_TASK) {
            return learn_layout(reader, (size_t)copy.tp_basicsize) ? kind : LF_IS_OTHER;
        }
        if (kind == LF_IS_HUB) {
            return kind;
        }
        found = kind == LF_IS_OTHER ? found : kind;
        is_task = is_task || !strcmp(name, "Task");
        type = (lf_address)copy.tp_base;
    }
    return is_task && found == LF_IS_PYTHON_FUTURE ? LF_IS_PYTHON_TASK : found;
}

const lf_known_type *lf_type_facts(lf_py_task_reader *reader, lf_address type) {
    static const lf_known_type generator = {.kind = LF_IS_GENERATOR};
    static const lf_known_type other = {.kind = LF_IS_OTHER};
    if (type == (lf_address)&PyCoro_Type || type == (lf_address)&PyGen_Type ||
        type == (lf_address)&PyAsyncGen_Type) {
        return &generator;
    }
    if (!type) {
        return &other;
    }
    /* Two ways, so that two types of one workload do not keep pushing each other out. */
    size_t slot = lf_hash_word(0, type) % LF_KNOWN_TYPES;
    if (reader->types[slot].type != type && reader->types[slot].type) {
        slot ^= 1;
    }
    lf_known_type *facts = &reader->types[slot];
    if (facts->type != type) {
        *facts = (lf_known_type){.type = type};
        facts->kind = classify(reader, facts);
    }
    return facts;
}
