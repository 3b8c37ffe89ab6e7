/* The operations on the store's rig, whose batches they read. */
#ifndef LF_TEST_FEED_H
#define LF_TEST_FEED_H

#include "../store/rig.h"
#include "model/operation_record.h"
#include "store/operations/operations.h"

#define FEED_TEST(test) cmocka_unit_test_setup_teardown(test, feed_setup, feed_teardown)

extern lf_operations *operations;
extern lf_budget operations_memory;

/* They start at EPOCH, with 4 MiB. The teardown checks that all of it comes back. */
int feed_setup(void **state);
int feed_teardown(void **state);

/* Ends the batch, gives it to the operations alone, and starts the next. */
void feed(lf_time time);

void put_counts(const char *name, lf_time duration, uint32_t count);

/* `waits` has `call.waits` of them. */
void put_call(const char *name, lf_record_call call, const lf_record_wait *waits);
void put_ended(const char *name, uint64_t id, lf_time end, lf_time duration);

/* The labels of that call, whose name it is. */
uint32_t put_labels_of(uint64_t call, const char *name);

/* A running thread's sample, with `weight` for both CPU and wall time. */
void put_call_work(lf_time time, uint32_t stack, uint32_t labels, lf_time weight);

/* It lasts until the next call. */
const lf_operation_table *table_for(lf_query query, uint32_t pid);

/* All zeros if there is none. */
lf_operation_row row_for(const char *name, lf_query query, uint32_t pid);

/* The call's profile, folded; NULL if it is not kept. */
const char *folded_call(uint64_t id, lf_query query);

#endif
