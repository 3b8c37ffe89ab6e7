/* What a code object's frames can say of their work. It is decided once, when the code is copied,
 * so that a sample reads nothing of all the other frames. For ext/python alone.
 * Callable anywhere, the signal handler too, except where noted. */
#ifndef LF_PYTHON_CODE_ROLE_H
#define LF_PYTHON_CODE_ROLE_H

#include "python/internals.h"

#include "base/buffer.h"

typedef enum {
    LF_CODE_LIBRARY, /* says nothing */
    LF_CODE_USER,    /* the user's, and no method */
    LF_CODE_USER_METHOD,
    LF_CODE_LIBRARY_METHOD, /* a library's, which may run for an instance of the user's class */
    LF_CODE_DJANGO_NODE,    /* its first argument is a node of a template */
    LF_CODE_JINJA,          /* it may have been compiled from a template */
    LF_CODE_IMPORT,         /* its first argument is the name of a module */
    LF_CODE_HIDDEN,         /* importlib's other functions, and our wrappers of libraries */
} lf_code_role;

/* Needs the GIL. Until then, nothing is a method. False with an exception set. */
bool lf_code_role_prepare(void);

/* `first_argument` is the address of that argument's name, or 0. */
lf_code_role lf_code_role_of(lf_bytes name, const char *file, lf_address first_argument);

/* Where a frame of this code keeps its first argument, or the cell that holds it: as an offset. */
uint16_t lf_code_role_argument_offset(const PyCodeObject *header);

#endif
