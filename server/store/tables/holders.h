/* Which thread holds the lock, or the GIL, that each thread waits for.
 * Inside the store; server thread only. */
#ifndef LF_STORE_TABLES_HOLDERS_H
#define LF_STORE_TABLES_HOLDERS_H

#include "base/table.h"
#include "store/store.h"

typedef struct {
    uint32_t thread; /* the kernel's id; LF_NO_THREAD if the waiter is not known to be blocked */
    uint32_t stack;  /* these two may be LF_NONE */
    uint32_t origin;
    uint32_t lock; /* a string */
} lf_holder;

/* `thread` is the index of the waiter. */
void lf_holders_set(lf_store *store, uint32_t thread, lf_holder holder);

/* The process's batch has been read: the threads that it has not named are no longer blocked. */
void lf_holders_finish(lf_store *store, uint32_t pid);

void lf_holders_each_reference(lf_store *store, lf_table_action *act);

/* For that thread's row. Its stacks are the store's ids, and its text is valid until the next
 * change. */
lf_holder_row lf_holder_shown(const lf_store *store, uint32_t thread);

#endif
