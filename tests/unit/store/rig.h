/* A store on an injected clock, with shorthand for feeding it and reading it. */
#ifndef LF_TEST_RIG_H
#define LF_TEST_RIG_H

#include "analysis/findings/install_rules.h"
#include "formats/encoder.h"
#include "formats/json/stream.h"

#include <cJSON.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#define EPOCH (1800000000 * LF_SECOND)
#define MS LF_MILLISECOND
#define MINUTE (60 * LF_SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

enum { PID = 4242, MIB = 1 << 20 };

typedef struct {
    lf_budget memory; /* the store's */
    lf_budget replies;
    lf_budget unlimited;
    lf_store *store;
    lf_server_status status;
    lf_time now; /* the last END */
    lf_buffer batch;
    uint32_t pid; /* of the batch */
    uint32_t sets;
    uint32_t functions;
    uint32_t stacks;
    uint64_t seed;
} test_rig;

extern test_rig rig;

/* The store starts at EPOCH. The teardown checks that both budgets are back at 0. */
int rig_setup(void **state);
int rig_teardown(void **state);

uint32_t pick(uint32_t bound);

void put(lf_record_kind kind, const void *body, size_t size, lf_bytes tail);
uint32_t put_function(lf_bytes name, const char *file, int32_t first_line);
uint32_t put_frames(const lf_record_frame *frames, size_t depth);

/* `main (app.py:1)` on line 2, calling `f<function> (app.py:10)` on `line`. */
uint32_t put_stack(uint32_t function, int32_t line);

/* `depth` functions that no other stack has. */
uint32_t put_unique_stack(size_t depth);

/* From "main app.py 2;inflate libz.so 0": each frame's function, file and line. Line 0 is native.
 */
uint32_t put_mixed(const char *frames);
void put_thread(uint32_t thread, const char *name);
void put_sample(lf_time time, uint32_t thread, uint32_t stack, lf_time cpu, lf_time wall, bool gil);
void put_activity(lf_record_kind kind, lf_time time, uint32_t thread, uint32_t stack, bool gil);

/* A SAMPLE has `wall` for both of its weights; the other kinds have none. */
void put_state(lf_record_kind kind, lf_record_activity activity, lf_time wall);
void put_event(lf_record_kind kind, lf_time time, uint32_t thread);
void put_task_time(lf_time time, uint32_t thread, uint32_t stack, lf_time flat, lf_time nested);
void put_census(bool is_listing, uint32_t total, uint32_t omitted);

/* Of suspended asyncio tasks, since EPOCH. */
void put_group(uint64_t id, uint32_t stack, uint32_t count);

/* A suspended task of group 1, awaited by the `waiters` ids from 1 on. */
void put_task(uint64_t id, uint32_t stack, lf_bytes name, uint16_t waiters);
void put_stall(lf_record_stall step);
void put_deadlock(uint64_t id, lf_time start, const lf_record_member *members, size_t count);
void put_gauges(lf_record_gauges gauges);
void put_slow_call(lf_record_slow_call call, const char *name);

/* From "operation=pay,tenant=acme". */
uint32_t put_labels(const char *labels);

/* A running thread's sample, with `weight` for both CPU and wall time. `labels` may be NULL. */
void put_work(lf_time time, uint32_t thread, uint32_t stack, const char *labels, lf_time weight);

/* The ids are the two numbers, and zeros after them. */
lf_trace_context trace_of(uint32_t trace, uint8_t span);
uint32_t put_traced_labels(const char *labels, lf_trace_context trace);
lf_query in_trace(lf_query query, uint32_t trace);

/* Of objects of 64 bytes, and so is a block that does not say. */
void put_alloc(lf_time time, uint32_t thread, uint32_t stack, uint32_t labels, uint64_t bytes);
void put_heap_block(uint32_t slot, lf_record_alloc allocation);
void put_heap_free(uint32_t first, uint32_t end);

/* Starts a batch of that process. The batches after it are its too. */
void switch_to(uint32_t pid);

/* Ends the batch, and does not ingest it. The bytes last until the next begins. */
lf_bytes close_batch(lf_time time);

/* Ends the batch and starts the next. `commit` also insists that it was taken. */
lf_status try_commit(lf_time time);
void commit(lf_time time);
void begin_batch(void);

/* Likewise, for a batch with a listing. */
lf_status commit_listing(lf_time time, lf_page page, lf_task_list **profile);
lf_status commit_dump(lf_time time, lf_thread_list **profile);

/* Stands for a whole profile: equal digests mean equal weights on equal stacks. */
typedef struct {
    lf_time total;
    lf_time overflow;
    uint64_t checksum;
} digest;

uint64_t hash_frame(uint64_t parent, const char *function, int32_t line);
void digest_add(digest *sum, uint64_t stack_hash, lf_time weight);
void assert_same(digest a, digest b);

uint64_t losses(lf_loss reason);

lf_profile *ask(lf_query query);

/* Each of these frees the result. The text lasts until the next call. */
digest digest_of(lf_profile *profile, lf_mode mode);
const char *encode(const void *result, lf_format format);

digest weigh(lf_query query);

/* The weight of all stacks that end in [overflow]. A digest's is only that of [overflow] alone. */
lf_weight weigh_cut(lf_query query);

const char *folded(lf_query query);
lf_finding_list *ask_findings(void);

/* It checks that the edges are in order, and few enough. */
lf_lanes *ask_lanes(lf_query query, uint32_t limit);
lf_timeline_chart *ask_timeline(lf_query query, uint32_t points);
lf_time track_total(lf_query query, lf_track track);

/* In batches of about `size` bytes, each of which must be taken. */
void replay_into(lf_store *successor, size_t size);

/* The rig goes on with an successor of its store, which is freed. Close its streams first. */
void hand_over_store(size_t size);

/* The query with that window. */
lf_query between(lf_query query, lf_time from, lf_time to);

/* As printf. The text lasts for the next few calls. */
__attribute__((format(printf, 1, 2))) const char *text_like(const char *format, ...);

void assert_has(const char *whole, const char *part);

/* As `hash_frame` makes it; 0 for LF_NONE. */
uint64_t hash_stack(const lf_stack_tree *tree, uint32_t stack);

/* That of `put_stack`. */
uint64_t hash_put_stack(uint32_t function, int32_t line);

#endif
