#include "python/internals.h"

#include "base/hash.h"
#include "python/gil_stamp.h"

#ifdef Py_GIL_DISABLED
lf_py_gil_stamp lf_py_read_gil_stamp(void) {
    return (lf_py_gil_stamp){0};
}
#else
/* The GIL lies in the interpreter's static memory, so plain loads are safe. */
__attribute__((no_sanitize("thread"))) static uint64_t load(const void *word) {
    return *(const volatile uint64_t *)word;
}

lf_py_gil_stamp lf_py_read_gil_stamp(void) {
    const struct _gil_runtime_state *gil = lf_py_layout.main_gil;
    if (!gil) {
        return (lf_py_gil_stamp){0};
    }
    /* A condition keeps track of its waiters. Signalling one that has none changes nothing. */
    uint64_t stamp = load(&gil->switch_number);
    for (size_t at = 0; at + sizeof stamp <= sizeof gil->cond; at += sizeof stamp) {
        stamp = lf_hash_word(stamp, load((const char *)&gil->cond + at));
    }
    return (lf_py_gil_stamp){stamp | 1, load(&gil->last_holder)};
}
#endif
