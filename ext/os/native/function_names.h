/* Finds the function at a cached pc, and that function's name. For the unwinder's thread. */
#ifndef LF_OS_NATIVE_FUNCTION_NAMES_H
#define LF_OS_NATIVE_FUNCTION_NAMES_H

#include "os/native/pc_cache.h"

/* May move the text, so it comes for all of a stack's pcs before lf_function_names_fill for any. */
void lf_function_names_find(lf_pc_cache *cache, lf_module *module, uint32_t row);

/* Sets all but the pc and the stack range. With no memory for a name, the library's stands in. */
void lf_function_names_fill(const lf_pc_cache *cache, const lf_module *module, uint32_t row,
                            lf_native_frame *frame);

#endif
