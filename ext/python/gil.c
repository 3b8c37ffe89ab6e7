#include "python/internals.h"

#include "base/hash.h"
#include "python/gil.h"

#if LF_PYTHON >= 13
#include <internal/pycore_ceval.h>
#endif

static lf_address interpreter_of(lf_address state) {
    return LF_READ_FIELD(state, PyThreadState, interp);
}

lf_address lf_py_gil_address(lf_py_thread thread) {
    if (!lf_py_can_read(LF_PY_GIL)) {
        return 0;
    }
#if LF_PYTHON >= 12
    return LF_READ_FIELD(interpreter_of(thread.state), PyInterpreterState, ceval.gil);
#else
    (void)thread;
    return (lf_address)&_PyRuntime.ceval.gil;
#endif
}

static bool is_asked_to_drop(lf_address holder) {
#if LF_PYTHON >= 13
    return LF_READ_FIELD(holder, PyThreadState, eval_breaker) & _PY_GIL_DROP_REQUEST_BIT;
#else
#if LF_PYTHON >= 9
    lf_address flag = LF_FIELD(interpreter_of(holder), PyInterpreterState, ceval.gil_drop_request);
#else
    lf_address flag = interpreter_of(holder) ? (lf_address)&_PyRuntime.ceval.gil_drop_request : 0;
#endif
    int asked = 0;
    return lf_read(&asked, flag, sizeof asked) && asked;
#endif
}

lf_py_gil lf_py_read_gil(lf_py_thread thread) {
    struct _gil_runtime_state gil;
    int locked = 0;
    lf_py_gil read = {0};
    if (!lf_read(&gil, lf_py_gil_address(thread), offsetof(struct _gil_runtime_state, cond))) {
        return read;
    }
    /* Their types are atomic in some versions. */
    memcpy(&locked, &gil.locked, sizeof locked);
    if (locked > 0) {
        memcpy(&read.holder, &gil.last_holder, sizeof read.holder);
    }
    read.switches = gil.switch_number;
    read.is_wanted = read.holder && is_asked_to_drop(read.holder);
    return read;
}

static bool lies_in_gil(lf_address address, lf_address gil) {
    return gil && address - gil < sizeof(struct _gil_runtime_state);
}

bool lf_py_is_in_gil(lf_py_thread thread, lf_address address) {
    /* The main interpreter's is known without a system call. */
    return lies_in_gil(address, (lf_address)lf_py_layout.main_gil) ||
           lies_in_gil(address, lf_py_gil_address(thread));
}

#ifdef Py_GIL_DISABLED
lf_py_gil_version lf_py_read_gil_version(void) {
    return (lf_py_gil_version){0};
}
#else
/* The GIL lies in the interpreter's static memory, so plain loads are safe. */
__attribute__((no_sanitize("thread"))) static uint64_t load(const void *word) {
    return *(const volatile uint64_t *)word;
}

lf_py_gil_version lf_py_read_gil_version(void) {
    const struct _gil_runtime_state *gil = lf_py_layout.main_gil;
    if (!gil) {
        return (lf_py_gil_version){0};
    }
    /* A condition keeps track of its waiters. Signalling one that has none changes nothing. */
    uint64_t version = load(&gil->switch_number);
    for (size_t at = 0; at + sizeof version <= sizeof gil->cond; at += sizeof version) {
        version = lf_hash_word(version, load((const char *)&gil->cond + at));
    }
    return (lf_py_gil_version){version | 1, load(&gil->last_holder)};
}
#endif
