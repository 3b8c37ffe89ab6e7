/* The rules that make findings. Inside the store; server thread only.
 *
 * A rule is one function in a file of its own, named in the table of rules.c. It keeps no state.
 * After each batch it looks at the store, and calls `lf_findings_report` for all that is wrong now
 * or has just ended. */
#ifndef LF_STORE_RULES_RULES_H
#define LF_STORE_RULES_RULES_H

#include "store/state.h"

void lf_rules_apply(lf_store *store);

void lf_rule_loop_blocked(lf_store *store);

/* --- Parts of a summary, as valid UTF-8. Long names are cut, so that the sentence is not. --- */

typedef struct {
    char text[64];
} lf_thread_words;

typedef struct {
    char text[176];
} lf_place_words;

/* "MainThread", or "thread 4242" for an empty name. */
lf_thread_words lf_words_for_thread(const char *name, uint32_t id);

/* ", waiting in read (app.py:34)", of the innermost Python frame. Empty for no stack. */
lf_place_words lf_words_for_place(const lf_stacks *stacks, lf_place place);

#endif
