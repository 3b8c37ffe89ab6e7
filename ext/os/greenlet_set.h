/* The live greenlets: a set of objects that the host's threads keep up, and that the sampler reads
 * without a lock. An object that belongs to a thread leaves the set when that thread ends. There is
 * one in a process, and a forked child keeps it. Any thread; not the signal handler. */
#ifndef LF_OS_GREENLET_SET_H
#define LF_OS_GREENLET_SET_H

#include "base/budget.h"
#include "os/safe_read.h"

/* Its memory comes from here from now on. The budget must last for ever. */
void lf_greenlet_set_charge(lf_budget *budget);

/* With `is_own` the object belongs to the calling thread. */
void lf_greenlet_set_add(lf_address object, bool is_own);
void lf_greenlet_set_remove(lf_address object);

/* Whether the calling thread has added an object of its own in this process. */
bool lf_greenlet_set_knows_thread(void);

size_t lf_greenlet_set_count(void);

/* How many objects have found no room, and are not removed yet. */
size_t lf_greenlet_set_refused(void);

/* `is_inherited` if it was added before this process was forked. */
typedef void lf_object_visitor(void *context, lf_address object, bool is_inherited);

/* Visits the objects, except those of threads that a fork has left behind. False if the set was
 * rebuilt meanwhile, so that some were missed. */
bool lf_greenlet_set_visit(lf_object_visitor *visit, void *context);

#endif
