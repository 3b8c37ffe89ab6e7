/* Finds the regular expression engine at work on a thread, by the state that it keeps: `match` on a
 * compiled pattern has no Python frame, and a stripped interpreter no symbol for it.
 * Callable anywhere but in the signal handler. */
#ifndef LF_PYTHON_REGEX_H
#define LF_PYTHON_REGEX_H

#include "os/safe_read.h"

typedef struct {
    lf_address address; /* of the state; 0 if there is none */
    uint64_t subject;   /* a hash of where the text lies, its length and its start */
    uint64_t progress;  /* a hash of what changes as it matches */
} lf_py_match;

/* Looks at what the registers point to, and just above the stack pointer. What it finds may be left
 * over from an earlier call, unless its `progress` changes. Texts over 1 MiB are passed over: those
 * may take long for good reason. */
lf_py_match lf_py_find_match(const lf_address *registers, size_t count, lf_address stack_pointer);

lf_py_match lf_py_read_match(lf_address address);

#endif
