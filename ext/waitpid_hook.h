/* Sees the interpreter wait for its children, to learn the signal that killed a worker: its parent
 * can reap it before we have read its status. The call and its results stay as they are. Any
 * thread. */
#ifndef LF_WAITPID_HOOK_H
#define LF_WAITPID_HOOK_H

/* Once. `interpreter` is any address in the object that holds the interpreter. */
void lf_waitpid_hook_install(const void *interpreter);

#endif
