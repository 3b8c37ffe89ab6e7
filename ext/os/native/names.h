/* Gives a site its function and that function's name. For the unwinder's thread. */
#ifndef LF_OS_NATIVE_NAMES_H
#define LF_OS_NATIVE_NAMES_H

#include "os/native/sites.h"

typedef struct {
    lf_row row;
    lf_source_location place;
    uint64_t id;
    lf_time good_until; /* a name that a passing failure may have cost is sought again */
    uint32_t text;      /* where the name is */
    uint16_t size;
    bool has_symbol;
    bool starved;
} lf_function;

/* May move the text, so it comes for all of a stack's sites before lf_names_fill for any. */
void lf_names_find(lf_sites *sites, lf_module *module, uint32_t row);

/* Sets all but the pc and the stack range. With no memory for a name, the library's stands in. */
void lf_names_fill(const lf_sites *sites, const lf_module *module, uint32_t row,
                   lf_native_frame *frame);

#endif
