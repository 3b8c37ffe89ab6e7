/* Sets the hooks of heap sampling, extends them to libraries that are loaded later, and notices
 * when another tool has taken them out. The hooks are the process's, so this state is global, and a
 * forked child inherits it.
 *
 * The program may be stuck inside the loader, so the sampler's thread never waits for that: a
 * short-lived thread changes the libraries' tables. A library that Python loads is done at once, by
 * the thread that loads it. For whoever holds the sampler's lock, except where noted. */
#ifndef LF_SAMPLER_HEAP_HOOK_KEEPER_H
#define LF_SAMPLER_HEAP_HOOK_KEEPER_H

#include "sampler/heap/python_hooks.h"

/* Before any other function here, on a thread of the program. `interpreter` is any address in that
 * object. */
void lf_hook_keeper_prepare(const void *interpreter);

/* It waits a little for the libraries. What is left undone, later checks do. */
void lf_hook_keeper_set(lf_heap_hooks wanted);

/* Whose frees may have been missed since the last check. */
typedef struct {
    bool of_python, of_libraries;
} lf_missed_frees;

lf_missed_frees lf_hook_keeper_check(void);

/* Why libraries' allocations are not sampled, as a static sentence; or NULL. */
const char *lf_hook_keeper_note(void);

/* Joins the thread. Without the lock, once the sampler's thread has ended. */
bool lf_hook_keeper_pause(void);

/* Around a fork that our threads outlive. False after two seconds; otherwise release it. */
bool lf_hook_keeper_hold(void);
void lf_hook_keeper_release(void);

/* For a forked child, before it has a second thread. */
void lf_hook_keeper_forget(void);

/* Later in that child, on any thread: takes out Python's hooks, unless it has begun to sample. */
void lf_hook_keeper_unhook_child(void);

#endif
