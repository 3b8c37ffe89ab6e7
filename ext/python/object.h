/* Reads dicts and instances without the GIL. They may change meanwhile, so a lookup can miss,
 * and its result must be checked before use. Callable anywhere, the signal handler too, except
 * where noted. Each function returns 0 for what it cannot find, and accepts 0. */
#ifndef LF_PYTHON_OBJECT_H
#define LF_PYTHON_OBJECT_H

#include "python/dict_keys.h"

lf_py_key lf_py_key_of_number(uint64_t number);

lf_address lf_py_dict_get(lf_address dict, lf_py_key key);

typedef struct {
    lf_address address; /* where the value is kept */
    lf_address value;
    lf_address holder; /* where the instance keeps its dict */
    lf_address dict;   /* 0 if the instance has bare values */
} lf_py_slot;

/* An attribute that is in the instance's own dict, or in the values that stand in for it. */
lf_py_slot lf_py_attribute_slot(lf_address instance, lf_py_key key);

static inline lf_address lf_py_attribute(lf_address instance, lf_py_key key) {
    return lf_py_attribute_slot(instance, key).value;
}

/* The same by name, and None gives 0 too. */
static inline lf_address lf_py_named_attribute(lf_address instance, lf_py_name name) {
    return lf_unless_none(lf_py_attribute(instance, lf_py_keys[name]));
}

#if LF_PYTHON >= 12
#define LF_PY_FIRST_DIGIT offsetof(PyLongObject, long_value.ob_digit)
#else
#define LF_PY_FIRST_DIGIT offsetof(PyLongObject, ob_digit)
#endif

/* The first digit of an int, which is all of one from 1 to a billion. */
int32_t lf_py_small_number(lf_address number);

#endif
