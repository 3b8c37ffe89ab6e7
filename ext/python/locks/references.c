/* The locks that a frame's code can reach by name, and those names. */
#include "python/locks/reader.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    lf_py_lock_reader *reader;
    size_t most_dots;
    lf_reference_visitor *visit;
    void *context;
    lf_lock_reference path;
} reference_search;

static bool has_attributes(lf_address class) {
    return class == (lf_address)&PyModule_Type || class == (lf_address)&PyType_Type ||
           LF_READ_FIELD(class, PyTypeObject, tp_flags) & Py_TPFLAGS_HEAPTYPE;
}

static bool follow(reference_search *self, lf_address object, size_t dots) {
    const lf_frame_copy *frame = &self->reader->frame;
    if (!object) {
        return false;
    }
    self->path.lock = lf_lock_at(object).lock;
    self->path.dots = dots;
    if (self->path.lock) {
        return self->visit(self->context, &self->path);
    }
    lf_address class = dots < self->most_dots ? lf_type_at(object) : 0;
    if (!class || !has_attributes(class)) {
        return false;
    }
    for (size_t i = 0; i < frame->name_count && self->reader->lookups-- > 0; i++) {
        lf_address value = lf_py_attribute(object, frame->names[i]);
        self->path.names[dots + 1] = i;
        if (follow(self, value ? value : lf_py_attribute(class, frame->names[i]), dots + 1)) {
            return true;
        }
    }
    return false;
}

bool lf_frame_visit_references(lf_py_lock_reader *reader, size_t dots, lf_reference_visitor *visit,
                               void *context) {
    const lf_frame_copy *frame = &reader->frame;
    reference_search self = {reader, dots, visit, context, .path.is_local = true};
    for (size_t i = 0; i < frame->locals; i++) {
        self.path.names[0] = frame->lost_locals + i;
        if (follow(&self, lf_object_behind(frame->slots[i]), 0)) {
            return true;
        }
    }
    self.path.is_local = false;
    for (size_t i = 0; i < frame->name_count; i++) {
        self.path.names[0] = i;
        if (follow(&self, lf_py_dict_get(frame->globals, frame->names[i]), 0)) {
            return true;
        }
    }
    return false;
}

static lf_address name_of_local(const PyCodeObject *code, size_t index) {
#if LF_PYTHON >= 11
    return LF_READ_ITEM(code->co_localsplusnames, index);
#else
    size_t locals = (size_t)code->co_nlocals;
    size_t cells = LF_READ_SIZE(code->co_cellvars);
    return index < locals           ? LF_READ_ITEM(code->co_varnames, index)
           : index < locals + cells ? LF_READ_ITEM(code->co_cellvars, index - locals)
                                    : LF_READ_ITEM(code->co_freevars, index - locals - cells);
#endif
}

static bool keep_if_wanted(void *wanted, const lf_lock_reference *reference) {
    lf_lock_reference *kept = wanted;
    if (reference->lock == kept->lock) {
        *kept = *reference;
    }
    return reference->lock == kept->lock;
}

static void spell(const PyCodeObject *code, const lf_lock_reference *reference,
                  char name[LF_LOCK_NAME_SIZE]) {
    size_t size = 0;
    for (size_t i = 0; i <= reference->dots && size + 2 < LF_LOCK_NAME_SIZE; i++) {
        lf_address part = !i && reference->is_local
                              ? name_of_local(code, reference->names[0])
                              : LF_READ_ITEM(code->co_names, reference->names[i]);
        if (i) {
            name[size++] = '.';
        }
        size += lf_py_text_read(part, name + size, LF_LOCK_NAME_SIZE - 1 - size);
    }
}

void lf_py_lock_name(lf_py_lock_reader *reader, lf_address lock, const lf_py_held_lock *held,
                     char name[LF_LOCK_NAME_SIZE]) {
    bool has_frame = held && (held->generator ? lf_frame_read_generator(reader, held->generator)
                                              : lf_frame_read(reader, held->frame));
    lf_lock_reference found = {.lock = lock};
    memset(name, 0, LF_LOCK_NAME_SIZE);
    reader->lookups = LF_MAX_LOOKUPS;
    for (size_t dots = 0; has_frame && dots <= LF_MAX_DOTS && !*name; dots++) {
        if (lf_frame_visit_references(reader, dots, keep_if_wanted, &found)) {
            spell(&reader->frame.code, &found, name);
        }
    }
    if (!*name) {
        (void)snprintf(name, LF_LOCK_NAME_SIZE, "0x%" PRIxPTR, lock);
    }
}
