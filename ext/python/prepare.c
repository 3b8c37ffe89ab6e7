/* The work that the readers need done once, with the GIL. */
#include "python/dict_keys.h"

#include "python/context_labels.h"
#include "python/tasks/loop_step.h"

static bool hash_names(void) {
#define TEXT_OF(name, text) text,
    static const char *const names[LF_KEY_COUNT] = {LF_PY_NAMES(TEXT_OF)};
    for (size_t i = 0; i < LF_KEY_COUNT; i++) {
        PyObject *text = PyUnicode_FromString(names[i]);
        if (!text) {
            return false;
        }
        lf_py_keys[i] = PyObject_Hash(text);
        Py_DECREF(text);
    }
    return true;
}

bool lf_py_prepare(void) {
    if (!hash_names()) {
        return false;
    }
    lf_py_prepare_thread_names();
    lf_py_loop_prepare();
    return lf_py_context_prepare();
}
