/* The objects of `_thread`. No header has their types or layouts, so they go by name and size.
 *
 *                after the object's header                        from
 *   Lock         semaphore's address, weak references, flag
 *                PyMutex                                          a later 3.13
 *   RLock        semaphore's address, owner, count, weak references
 *                PyMutex, owner, count                            3.14
 *   handle       address of a handle_start                        3.13 */
#include "python/locks/reader.h"

#include <string.h>

enum { MAX_BASES = 8, NAME_SIZE = 48, WORD = sizeof(lf_address) };

typedef struct {
    lf_address lists[4];
    lf_address pthread, os_handle;
    int has_os_handle, state;
    uint8_t mutex, is_exiting;
} handle_start;

/* The class from which the object's own derives, short of `object`. */
typedef struct {
    char name[NAME_SIZE];
    size_t words; /* in an instance, after the header */
} root_class;

static root_class root_class_of(lf_address object) {
    root_class root = {0};
    PyTypeObject copy;
    lf_address type = lf_type_at(object);
    for (int i = 0; i < MAX_BASES && lf_read(&copy, type, offsetof(PyTypeObject, tp_dict)); i++) {
        if (copy.tp_base == &PyBaseObject_Type) {
            lf_read_string(root.name, (lf_address)copy.tp_name, sizeof root.name);
            root.words = ((size_t)copy.tp_basicsize - sizeof(PyObject)) / WORD;
            break;
        }
        type = (lf_address)copy.tp_base;
    }
    return root;
}

lf_py_wait lf_lock_at(lf_address object) {
    root_class root = root_class_of(object);
    lf_address body = object + sizeof(PyObject);
    if (!strcmp(root.name, "_thread.lock")) {
        return (lf_py_wait){LF_PY_WAIT_LOCK, root.words < 3 ? body : lf_read_pointer(body), 0};
    }
    if (!strcmp(root.name, "_thread.RLock")) {
        lf_address lock = root.words < 4 ? body : lf_read_pointer(body);
        return (lf_py_wait){LF_PY_WAIT_RLOCK, lock, body + WORD};
    }
    return (lf_py_wait){0};
}

lf_py_wait lf_handle_at(lf_address object, lf_address parked) {
    lf_address handle = parked - offsetof(handle_start, is_exiting);
    if (!parked || lf_read_pointer(object + sizeof(PyObject)) != handle ||
        strcmp(root_class_of(object).name, "_thread._ThreadHandle") != 0) {
        return (lf_py_wait){0};
    }
    return (lf_py_wait){LF_PY_WAIT_JOIN, parked, LF_FIELD(handle, handle_start, pthread)};
}

lf_py_wait lf_py_wait_for_object(lf_address object) {
    lf_address handle = lf_read_pointer(object + sizeof(PyObject));
    lf_py_wait wait = lf_lock_at(object);
    return wait.kind ? wait : lf_handle_at(object, LF_FIELD(handle, handle_start, is_exiting));
}

lf_address lf_object_behind(lf_address object) {
    lf_address type = lf_type_at(object);
    if (type == (lf_address)&PyCFunction_Type) {
        return LF_READ_FIELD(object, PyCFunctionObject, m_self);
    }
    if (type == (lf_address)&PyCell_Type) {
        return LF_READ_FIELD(object, PyCellObject, ob_ref);
    }
    return type ? object : 0;
}

static bool defines_exit(lf_address definition) {
    char name[sizeof "__exit__" + 1];
    lf_read_string(name, LF_READ_FIELD(definition, PyMethodDef, ml_name), sizeof name);
    return !strcmp(name, "__exit__");
}

static lf_address object_of_manager(lf_address function, lf_address self) {
    static const char *const exits[] = {"Condition.__exit__", "_GeneratorContextManager.__exit__",
                                        NULL};
    static const lf_py_name attributes[] = {LF_KEY_INNER_LOCK, LF_KEY_GENERATOR};
    int which = lf_py_text_index(LF_READ_FIELD(function, PyFunctionObject, func_qualname), exits);
    return which < 0 ? 0 : lf_py_named_attribute(self, attributes[which]);
}

/* From 3.14 the method is not bound, and its self lies in the next slot. */
lf_address lf_object_of_exit(lf_address exit, lf_address next) {
    lf_address type = lf_type_at(exit);
    if (type == (lf_address)&PyCFunction_Type) {
        lf_address definition = LF_READ_FIELD(exit, PyCFunctionObject, m_ml);
        return defines_exit(definition) ? lf_object_behind(exit) : 0;
    }
    if (type == (lf_address)&PyMethodDescr_Type) {
        lf_address definition = LF_READ_FIELD(exit, PyMethodDescrObject, d_method);
        return defines_exit(definition) ? next : 0;
    }
    PyMethodObject method;
    if (type == (lf_address)&PyMethod_Type && lf_read(&method, exit, sizeof method)) {
        return object_of_manager((lf_address)method.im_func, (lf_address)method.im_self);
    }
    return type == (lf_address)&PyFunction_Type ? object_of_manager(exit, next) : 0;
}
