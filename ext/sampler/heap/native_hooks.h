/* What loaded libraries call in place of malloc, operator new and mmap, and of their opposites.
 * Each wraps the function that the loader would have chosen, so a preloaded allocator stays in
 * charge. The hooks run on any thread. */
#ifndef LF_SAMPLER_HEAP_NATIVE_HOOKS_H
#define LF_SAMPLER_HEAP_NATIVE_HOOKS_H

#include "os/symbol_imports.h"

/* Finds the originals, and fills in `wrapping` but for its progress. `on_lookup` runs whenever the
 * interpreter, ctypes or cffi calls dlsym, as each does between loading a library and using it.
 * Once, on a thread that may wait for the loader. `interpreter` is any address in that object. */
void lf_native_hooks_prepare(lf_wrapping *wrapping, const void *interpreter,
                             void (*on_lookup)(void));

#endif
