/* Sees the interpreter wait for its children, to learn the signal that killed a worker: its parent
 * can reap it before we have looked. The call and its results stay as they are. Any thread. */
#ifndef LF_WAITPID_HOOK_H
#define LF_WAITPID_HOOK_H

#include <sys/types.h>

/* Once. `interpreter` is any address in the object that holds the interpreter. */
void lf_waitpid_hook_install(const void *interpreter);

/* The hook itself, for thread_retry.c, whose own hook on `waitpid` replaces it. */
pid_t lf_waitpid_and_note(pid_t pid, int *status, int options);

#endif
