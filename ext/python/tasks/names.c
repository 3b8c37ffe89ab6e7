/* The names of tasks and greenlets. A search reads them all, so the usual kind, a short one in
 * ASCII, is fetched for a whole block at once. */
#include "python/tasks/reader.h"

#include "python/tasks/greenlets.h"
#include "python/text.h"

#include <stdio.h>

enum { SHORT_NAME = 64, COPY_SIZE = sizeof(PyASCIIObject) + SHORT_NAME };

typedef struct {
    lf_address type;
    lf_address name; /* an object; for a greenlet, its dict at first */
} name_source;

/* From 3.12 a default name is kept as its number. */
static size_t numbered_name(const char *copy, lf_py_task_name *name) {
#if LF_PYTHON >= 12
    _PyLongValue value;
    digit digits[2];
    memcpy(&value, copy + offsetof(PyLongObject, long_value), sizeof value);
    memcpy(digits, copy + offsetof(PyLongObject, long_value.ob_digit), sizeof digits);
    uint64_t high = value.lv_tag >> _PyLong_NON_SIZE_BITS > 1 ? digits[1] : 0;
    return (size_t)snprintf(name->text, sizeof name->text, "Task-%llu",
                            (unsigned long long)(high << PyLong_SHIFT | digits[0]));
#else
    (void)copy;
    (void)name;
    return 0;
#endif
}

static size_t take_name(lf_address object, const char *copy, lf_py_task_name *name) {
    const PyASCIIObject *header = (const PyASCIIObject *)copy;
    if (lf_py_is(copy, &PyLong_Type)) {
        return numbered_name(copy, name);
    }
    if (lf_py_is(copy, &PyUnicode_Type) && header->state.compact && header->state.ascii &&
        (size_t)header->length <= SHORT_NAME) {
        memcpy(name->text, header + 1, (size_t)header->length);
        return (size_t)header->length;
    }
    return lf_py_text_read(object, name->text, sizeof name->text);
}

static void find_names(lf_py_task_reader *reader, const lf_py_task *tasks, size_t count,
                       name_source *found) {
    for (size_t i = 0; i < count; i++) {
        reader->pieces[i] = lf_piece(tasks[i].address, LF_PIECE_SIZE);
    }
    lf_gather_each(reader->copies, reader->pieces, count);
    for (size_t i = 0; i < count; i++) {
        const char *copy = reader->copies + i * LF_PIECE_SIZE;
        found[i] = (name_source){.type = lf_type_in(copy)};
        lf_object_kind kind = lf_object_kind_of_type(reader, found[i].type);
        if (kind == LF_IS_TASK) {
            found[i].name = ((const lf_task_fields *)(copy + reader->layout.fields))->name;
        } else if (kind == LF_IS_PYTHON_TASK) {
            found[i].name = lf_py_named_attribute(tasks[i].address, LF_KEY_PRIVATE_NAME);
        } else if (kind == LF_IS_TRIO_TASK) {
            found[i].name = *(const lf_address *)(copy + reader->trio_offsets[LF_TRIO_NAME]);
        } else if (kind == LF_IS_GREENLET || kind == LF_IS_HUB) {
            lf_address dict = ((const lf_greenlet_object *)copy)->dict;
            found[i].name = lf_py_dict_get(dict, lf_py_keys[LF_KEY_NAME]);
        }
    }
}

void lf_py_tasks_read_names(lf_py_task_reader *reader, const lf_py_task *tasks, size_t count,
                            lf_py_task_name *names) {
    name_source found[LF_PY_TASK_BLOCK];
    find_names(reader, tasks, count, found);
    size_t requested = 0;
    for (size_t i = 0; i < count; i++) {
        if (found[i].name) {
            reader->pieces[requested++] = lf_piece(found[i].name, COPY_SIZE);
        }
    }
    lf_gather_each(reader->copies, reader->pieces, requested);
    const char *copy = reader->copies;
    const lf_py_task_name *last_class = NULL;
    for (size_t i = 0; i < count; i++) {
        lf_py_task_name *name = &names[i];
        name->size = found[i].name ? take_name(found[i].name, copy, name) : 0;
        copy += found[i].name ? COPY_SIZE : 0;
        /* A greenlet with no name goes by its class. */
        if (!name->size && tasks[i].kind == LF_TASK_GREENLET) {
            if (last_class && found[last_class - names].type == found[i].type) {
                *name = *last_class;
            } else {
                name->size = lf_type_name(found[i].type, name->text, sizeof name->text);
            }
            last_class = name;
        }
    }
}
