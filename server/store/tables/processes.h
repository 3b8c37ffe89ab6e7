/* The processes that send batches, and the lives of their threads.
 * Inside the store; server thread only. */
#ifndef LF_STORE_TABLES_PROCESSES_H
#define LF_STORE_TABLES_PROCESSES_H

#include "base/table.h"
#include "store/store.h"
#include "store/tables/history.h"

/* A process, from its first batch to its end. After that only its [other] thread is kept. */
typedef struct {
    lf_row row;
    uint32_t pid;            /* the key */
    bool is_inherited;       /* only a replay has reported it */
    lf_time watermark;       /* its last END */
    lf_record_gauges gauges; /* the last, or zeros */
} lf_process;

/* NULL if there is no such process, or no room for one. The row moves when a process is added or
 * ends. */
lf_process *lf_processes_find(const lf_store *store, uint32_t pid);
lf_process *lf_processes_add(lf_store *store, uint32_t pid);

/* The store has data of this process: gives it its [other], and keeps `sole_pid` true. */
void lf_processes_register(lf_store *store, uint32_t pid);

/* The process's batch has been read: its open spans last until `end`, and its exited threads leave
 * `live`. */
void lf_processes_advance(lf_store *store, uint32_t pid, lf_time end);

/* Ends the processes that a replay named, and that have sent nothing since. Between batches. */
void lf_processes_end_inherited(lf_store *store);

/* A span never shrinks, so an earlier `time` stands for the end that it has. */
void lf_thread_park(lf_store *store, lf_key key, lf_time time);
void lf_thread_wake(lf_store *store, uint32_t thread, lf_time time);

/* None of the thread's weights is dated after `last`. */
void lf_thread_exit(lf_store *store, uint32_t thread, lf_time time, lf_time last);

#endif
