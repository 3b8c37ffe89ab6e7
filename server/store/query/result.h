/* An answer while it is being copied out of the store. Inside the store; server thread only.
 * See query.h for what the budget means.
 *
 * Meanwhile the mark of a string, frame, node, thread or set of labels in the store is one more
 * than the place of its copy. */
#ifndef LF_STORE_QUERY_RESULT_H
#define LF_STORE_QUERY_RESULT_H

#include "store/query/query.h"
#include "store/state.h"

typedef struct {
    union { /* first, so that a result leads back here */
        lf_profile profile;
        lf_thread_list threads;
        lf_task_list tasks;
        lf_finding_list findings;
        lf_lanes lanes;
        lf_timeline_chart timeline;
    } as;
    lf_store *store; /* until it is finished */
    lf_budget *payer;
    lf_budget room; /* taken from `payer`; running out of it is what makes an answer degrade */
    size_t taken;
    lf_array text;
    lf_array frames;
    lf_array stacks;
    lf_array threads;
    lf_array samples; /* whoever adds some sets their size first */
    lf_array groups;
    lf_array tasks;
    lf_array waiters;
    lf_array findings;
    lf_array members;
    lf_array edges;
    lf_array cells;
    lf_array labels;
    lf_array label_sets;
    lf_array links;
} lf_result;

/* The caller clears the marks of what it will copy. NULL without memory. */
lf_result *lf_result_new(lf_store *store, lf_budget *payer);

/* Each returns the place of the copy, or LF_NONE without room. A thread comes without a stack. */
uint32_t lf_result_stack(lf_result *self, uint32_t stack);
uint32_t lf_result_thread(lf_result *self, uint32_t thread, lf_time skew);
uint32_t lf_result_labels(lf_result *self, uint32_t set);

/* Copies a row's text, if any. The pointer left in `text` is valid after `lf_result_finish`. */
bool lf_result_text(lf_result *self, const char **text);

/* Makes its arrays final, for the caller to fill in `as`; unless `ok`, frees it. Returns `ok`. */
bool lf_result_finish(lf_result *self, bool ok);
lf_stack_tree lf_result_tree(const lf_result *self);

#endif
