/* The stalls that threads are in (see lf_stall_kind), and the long ones that the last batch ended:
 * what most rules look at. Inside the store; server thread only. */
#ifndef LF_STORE_TABLES_STALLS_H
#define LF_STORE_TABLES_STALLS_H

#include "store/query/time_summary.h"
#include "store/store.h"
#include "store/tables/history.h"

typedef struct {
    uint64_t serial; /* no two stalls have the same */
    lf_thread_id thread;
    uint32_t name; /* the thread's, as a string; the thread itself may have exited */
    uint32_t number;
    lf_time start;
    lf_time until;
    lf_time cpu_wait;     /* the part in which the thread only waited for a CPU */
    lf_time charted;      /* the timeline has it up to here; 0 if not at all */
    lf_activity_at place; /* from `until` on */
    bool is_over;
    uint8_t kind;     /* lf_stall_kind */
    uint8_t shut_out; /* the highest `shut_out` of its records */
    lf_array summary;
} lf_stall;

typedef struct {
    lf_array rows; /* in the order that they were first told of */
    uint64_t last_serial;
} lf_stall_table;

void lf_stalls_init(lf_stall_table *stalls, lf_budget *budget);
void lf_stalls_release(lf_stall_table *stalls);

static inline lf_stall *lf_stalls_at(const lf_stall_table *stalls, uint32_t index) {
    return lf_array_at(&stalls->rows, index);
}

/* Whether it has lasted long enough to be a finding. Waiting for a CPU is no fault of the code. */
bool lf_stall_is_long(const lf_store *store, const lf_stall *stall);

/* Takes a record that makes sense, and whose `stack` is the store's id or LF_NONE. */
void lf_stalls_update(lf_store *store, uint32_t pid, const lf_record_stall *record);

void lf_stalls_end(lf_store *store, lf_thread_id thread);

/* Those of one process, or with NULL of all. */
void lf_stalls_end_all(lf_stall_table *stalls, const uint32_t *pid);

/* Forgets those that are over, once the rules have seen them. */
void lf_stalls_sweep(lf_stall_table *stalls);

void lf_stalls_each_reference(lf_store *store, lf_table_action *act);

/* Forgets where the stalls have been. */
void lf_stalls_strip(lf_stall_table *stalls);

#endif
