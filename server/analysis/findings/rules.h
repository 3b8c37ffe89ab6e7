/* The rules that make findings. Server thread only.
 *
 * A rule is one function, which rules.c or the profiler calls, with a row in model/finding_kinds.h.
 * An lf_rule keeps no state. After each batch it examines that process (with a `pid` of NULL, all),
 * and calls `lf_rules_report` for all that is wrong there now or has just ended. For conditions
 * that take many batches to show, see checks.h. */
#ifndef LF_ANALYSIS_FINDINGS_RULES_H
#define LF_ANALYSIS_FINDINGS_RULES_H

#include "analysis/blame.h"
#include "analysis/findings/install_rules.h"
#include "store/state.h"

typedef void lf_rule(lf_store *store, const uint32_t *pid);

/* The part of the rule for slow operations that needs no more than a record: see lf_store_rules. */
void lf_rule_slow_call(lf_store *store, uint32_t pid, const lf_record_slow_call *call,
                       lf_bytes name);

/* Gives the finding its group, and reports it. */
void lf_rules_report(lf_store *store, lf_finding *finding);

/* --- stack_frames.c --- */

static inline lf_frame lf_last_frame(const lf_stacks *stacks, uint32_t stack) {
    return lf_stacks_frame(stacks, lf_stacks_node(stacks, stack)->frame);
}

/* Its ids are stacks of the store: each candidate is the last frame of one. `known` may be NULL;
 * else it starts zeroed, and keeps the traits of each of the store's frames for the next call. */
lf_blame lf_blame_stack_cached(const lf_store *store, uint32_t stack, lf_traits *known);

static inline lf_blame lf_blame_stack(const lf_store *store, uint32_t stack) {
    return lf_blame_stack_cached(store, stack, NULL);
}

/* Stands for the stack's last frame, by its text, so that it outlasts the stack's id. */
uint64_t lf_hash_frame(const lf_store *store, uint32_t stack);
uint64_t lf_hash_blamed(const lf_store *store, uint32_t stack);

/* The part of the stack that ends in its innermost context frame of that kind, or LF_NONE. */
uint32_t lf_context_in(const lf_store *store, uint32_t stack, lf_context context);

/* --- Parts of a summary, as valid UTF-8. Long names are cut, so that the sentence is not. --- */

typedef struct {
    char text[64];
} lf_thread_words;

typedef struct {
    char text[24];
} lf_process_words;

typedef struct {
    char text[68];
} lf_operation_words;

typedef struct {
    char text[28];
} lf_duration_words;

typedef struct {
    char text[152];
} lf_frame_words;

typedef struct {
    char text[320];
} lf_place_words;

/* "MainThread", or "thread 4242" for an empty name. */
lf_thread_words lf_words_for_thread(const char *name, uint32_t id);

/* " in process 4242"; empty if there is no other. */
lf_process_words lf_words_for_process(const lf_store *store, uint32_t pid);

/* The two together. */
lf_thread_words lf_words_for_thread_in(const lf_store *store, const char *name, lf_thread_id id);

lf_operation_words lf_words_for_operation(lf_bytes name);

/* "waiting for the GIL". */
const char *lf_word_for_activity(const lf_store *store, lf_activity_at place);

typedef struct {
    double seconds;
    const char *symbol; /* "min" */
    const char *words;  /* "a minute" */
} lf_rate_unit;

/* The shortest of a second, a minute and an hour in which that rate a second comes to `least`. */
lf_rate_unit lf_rate_unit_for(double rate, double least);

/* "0.20 s". */
lf_duration_words lf_words_for_duration(lf_time duration);

/* " in read (shop/app.py:34)", of the stack's last frame; empty for LF_NONE. */
lf_frame_words lf_words_for_frame(const lf_store *store, uint32_t stack);

/* Likewise, of the frame to blame: the user's innermost, if there is one. */
lf_frame_words lf_words_for_blamed(const lf_store *store, uint32_t stack);

/* Likewise, of where the stack is: its innermost Python frame that is no wrapper. */
lf_frame_words lf_words_for_line(const lf_store *store, uint32_t stack);

/* " in inflate (libz.so.1), called from read (app.py:34)", or as much of that as the stack has. */
lf_place_words lf_words_for_call(const lf_store *store, lf_activity_at place);

/* ", waiting", and then that. Empty for no stack. */
typedef struct {
    char text[sizeof(lf_place_words) + sizeof ", waiting for the GIL"];
} lf_activity_words;
lf_activity_words lf_words_for_activity(const lf_store *store, lf_activity_at place);

/* --- For the rules that make a finding of each long stall --- */

typedef struct {
    const lf_stall *stall;
    const lf_store *store;
    lf_activity_at place; /* where it spent most of its time */
    lf_thread_words thread;
    lf_duration_words duration;
} lf_stall_facts;

typedef void lf_stall_wording(const lf_stall_facts *facts, char summary[LF_SUMMARY_SIZE]);

void lf_rules_report_stalls(lf_store *store, const uint32_t *pid, lf_stall_kind kind,
                            lf_finding_kind as, lf_stall_wording *word);

#endif
