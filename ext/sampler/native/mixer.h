/* Puts a thread's native frames among its Python frames. It reads no memory of the program's.
 *
 *   native   leaf | zlib | evaluator | callback | C++ | evaluator | main | root
 *   Python               |  g    f   |                |  module   |
 *
 * Each evaluator frame stands for a run of Python frames, which ends with one that has an `entry`.
 * For one caller at a time. */
#ifndef LF_SAMPLER_NATIVE_MIXER_H
#define LF_SAMPLER_NATIVE_MIXER_H

#include "os/native/unwinder.h"
#include "python/stack.h"

typedef struct {
    lf_address module;  /* the interpreter's */
    uint64_t evaluator; /* its `function` */
    bool (*is_plumbing)(lf_bytes symbol);

    lf_stack_frame frames[LF_MAX_DEPTH];
    char text[UINT16_MAX];
} lf_mixer;

/* `mixed` points into the mixer or into `python`, and has every Python frame whatever happens.
 * False if some native frames among them are missing. */
bool lf_mix(lf_mixer *mixer, const lf_stack *python, lf_native_stack native, lf_stack *mixed);

#endif
