/* The stretches of time in which sampling was off. A window that has one must not pass for a quiet
 * time. Inside the store; server thread only. */
#ifndef LF_STORE_TABLES_PAUSES_H
#define LF_STORE_TABLES_PAUSES_H

#include "store/store.h"

typedef struct {
    lf_time start;
    lf_time end;
    lf_time stopped; /* all of it, unless several pauses have been merged */
} lf_pause;

/* It passes over what overlaps a pause that it has. */
void lf_pauses_add(lf_store *store, lf_pause pause);

/* If sampling is off, it has been so from the watermark until `time`. */
void lf_pauses_extend(lf_store *store, lf_time time);

/* How long sampling was on between two times, of those that are kept. */
lf_time lf_pauses_sampled(const lf_store *store, lf_time from, lf_time to);

/* The watermark while sampling, and else when it stopped. */
lf_time lf_pauses_sampled_until(const lf_store *store);

#endif
