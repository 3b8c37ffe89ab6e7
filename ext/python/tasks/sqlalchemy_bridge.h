/* SQLAlchemy's async bridge. Its coroutine `greenlet_spawn` runs synchronous code in a greenlet,
 * and awaits whatever that greenlet switches back with. Such a greenlet is no task: its frames are
 * the callees of that coroutine, whichever of the two is switched out. */
#ifndef LF_PYTHON_TASKS_SQLALCHEMY_BRIDGE_H
#define LF_PYTHON_TASKS_SQLALCHEMY_BRIDGE_H

#include "os/safe_read.h"

/* --- With the GIL --- */

/* Whether the calling thread's innermost frame is that coroutine's. */
bool lf_py_bridge_is_caller(void);

/* Records the greenlet in which the calling thread runs its loop. False if that was known. */
bool lf_py_bridge_record_driver(lf_address greenlet);

/* --- Anywhere, the signal handler too --- */

bool lf_py_is_bridge_code(lf_address code);

/* If the thread with this state runs such a greenlet, the coroutine's frame; or 0. It takes no
 * system call on a thread that has never used the bridge. */
lf_address lf_py_bridge_caller(lf_address state);

#endif
