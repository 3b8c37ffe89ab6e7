/* Where this release of Python keeps the fields that move between patch releases, and which
 * features have passed the check of their layouts. A wheel's tag names only the minor version, so
 * the headers that we were built with may be another release's.
 * Callable anywhere, the signal handler too, except where noted. */
#ifndef LF_PYTHON_LAYOUT_H
#define LF_PYTHON_LAYOUT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef enum {
    LF_PY_STACKS,     /* interpreters, thread states, frames, code and strings */
    LF_PY_ATTRIBUTES, /* dicts and instances */
    LF_PY_GIL,
    LF_PY_GC,
    LF_PY_SIGNALS,
    LF_PY_CONTEXTS,
    LF_PY_TASKS,
    LF_PY_LOCKS,
    LF_PY_FEATURE_COUNT,
} lf_py_feature;

/* Constant once `lf_py_layout_check` has filled it in. */
typedef struct {
    size_t modules, collecting, gc_frame, interpreter_tasks; /* in an interpreter */
    size_t running_loop, thread_tasks;                       /* in a thread state */
    const void *main_gil; /* static memory; NULL unless it has passed */
    bool has_jit;         /* only for 3.13, whose threads do not show when they run compiled code */
    unsigned failed;      /* a bit for each feature */
    const char *_Atomic note;
} lf_py_runtime_layout;

extern lf_py_runtime_layout lf_py_layout;

static inline bool lf_py_can_read(lf_py_feature feature) {
    return !(lf_py_layout.failed >> feature & 1);
}

/* Which features are off and why, as a static sentence; or NULL. */
static inline const char *lf_py_layout_note(void) {
    return lf_py_layout.note;
}

/* Before any reader of this folder finds anything. Needs the GIL. False with an exception set. */
bool lf_py_prepare(void);

/* Takes the offsets from the running interpreter. Needs the GIL. */
void lf_py_layout_find(void);

/* Does that, prepares the context frames, and reads objects whose contents are known. Call it
 * after `lf_py_prepare`, and before sampling starts. Needs the GIL; raises nothing. */
void lf_py_layout_check(void);

#endif
