/* Samples Python's three allocators. Each request is counted once: a small one in the domain that
 * gets it, and a larger one in the raw domain, to which pymalloc passes it.
 *
 * Frees of small blocks are not hooked at all. A small request that is drawn is made larger than
 * pymalloc keeps, so that its free comes through the raw domain. Where that would not be so, as on
 * the free-threaded builds, every free goes through the live set's filter.
 * For one caller at a time, and not during a fork. */
#ifndef LF_SAMPLER_HEAP_PYTHON_HOOKS_H
#define LF_SAMPLER_HEAP_PYTHON_HOOKS_H

#include <stdbool.h>

typedef enum { LF_HOOKS_NONE, LF_HOOKS_ON_FREES, LF_HOOKS_ALL } lf_heap_hooks;

void lf_python_hooks_set(lf_heap_hooks wanted);

/* True if another tool has taken some out, so that frees may have been missed. Set them again. */
bool lf_python_hooks_were_displaced(void);

#endif
