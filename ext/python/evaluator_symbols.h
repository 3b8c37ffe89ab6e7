/* What the interpreter's own native frames mean. Callable anywhere. */
#ifndef LF_PYTHON_EVALUATOR_SYMBOLS_H
#define LF_PYTHON_EVALUATOR_SYMBOLS_H

#include "base/buffer.h"
#include "os/safe_read.h"

/* In the function that runs Python frames. */
lf_address lf_py_evaluator_address(void);

/* Whether a function of the interpreter only runs bytecode or passes a call on. */
bool lf_py_is_plumbing(lf_bytes symbol);

#endif
