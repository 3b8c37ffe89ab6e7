/* The rules that make findings. Inside the store; server thread only.
 *
 * A rule is one function in a file of its own, named in the table of rules.c. It keeps no state.
 * After each batch it looks at that process (with a `pid` of NULL, at all), and calls
 * `lf_findings_report` for all that is wrong there now or has just ended. */
#ifndef LF_ANALYSIS_FINDINGS_RULES_H
#define LF_ANALYSIS_FINDINGS_RULES_H

#include "store/state.h"

void lf_rules_apply(lf_store *store, const uint32_t *pid);

void lf_rule_loop_blocked(lf_store *store, const uint32_t *pid);
void lf_rule_gil_held(lf_store *store, const uint32_t *pid);
void lf_rule_stuck(lf_store *store, const uint32_t *pid);
void lf_rule_deadlock(lf_store *store, const uint32_t *pid);
void lf_rule_slow_operation(lf_store *store, const uint32_t *pid);

/* The part of that rule that needs no more than a record, and is called as that is read. The record
 * makes sense, and its `stack` is the store's id or LF_NONE. */
void lf_rule_slow_call(lf_store *store, uint32_t pid, const lf_record_slow_call *call,
                       lf_bytes name);

/* --- Parts of a summary, as valid UTF-8. Long names are cut, so that the sentence is not. --- */

typedef struct {
    char text[64];
} lf_thread_words;

typedef struct {
    char text[24];
} lf_process_words;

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

/* "waiting for the GIL". */
const char *lf_word_for_doing(lf_doing doing);

/* "0.20 s". */
lf_duration_words lf_words_for_duration(lf_time duration);

/* " in read (app.py:34)", of the innermost Python frame; empty if there is none. Frames whose file
 * ends as one of `plumbing` (NULL, or a list that ends with it) give way to any other. */
lf_frame_words lf_words_for_line(const lf_stacks *stacks, uint32_t stack,
                                 const char *const *plumbing);

/* Likewise, of the innermost frame of the user's own code. */
lf_frame_words lf_words_for_own_line(const lf_store *store, uint32_t stack);

/* Plumbing: the line that matters is the one that has the pattern. */
extern const char *const lf_regex_wrappers[];

/* " in inflate (libz.so.1), called from read (app.py:34)", or as much of that as the stack has. */
lf_place_words lf_words_for_call(const lf_stacks *stacks, lf_summary_row place);

/* ", waiting", and then that. Empty for no stack. */
typedef struct {
    char text[sizeof(lf_place_words) + sizeof ", waiting for the GIL"];
} lf_doing_words;
lf_doing_words lf_words_for_doing(const lf_stacks *stacks, lf_summary_row place);

/* --- For the rules that make a finding of each long step --- */

typedef struct {
    const lf_stall *step;
    const lf_stacks *stacks;
    lf_summary_row place; /* where it spent most of its time */
    lf_thread_words thread;
    lf_duration_words duration;
} lf_stall_facts;

typedef void lf_stall_wording(const lf_stall_facts *facts, char summary[LF_SUMMARY_SIZE]);

void lf_rules_report_stalls(lf_store *store, const uint32_t *pid, lf_stall_kind kind,
                            lf_finding_kind as, lf_stall_wording *word);

#endif
