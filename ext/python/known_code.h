/* The code objects that have been copied already, by address, so that a sample reads no name or
 * line table. An address leaves the table as its object is freed: no other object can get its name.
 * There is one table in a process, and a forked child starts it anew.
 * For whoever holds the sampler's lock, except where noted. */
#ifndef LF_PYTHON_KNOWN_CODE_H
#define LF_PYTHON_KNOWN_CODE_H

#include "base/budget.h"
#include "os/safe_read.h"

typedef struct lf_code lf_code;

/* Hooks the freeing of code objects; until then, none is learned. Needs the GIL. The hook is never
 * removed: another one may have been chained to it. */
void lf_known_code_watch(void);

/* The copies take at most an eighth of this budget. */
void lf_known_code_charge(lf_budget *budget);

/* Anywhere, the signal handler too. NULL if it is not known. The copy outlasts its object, until
 * `lf_known_code_reuse_memory`. */
lf_code *lf_known_code_find(lf_address address);

/* Adds whichever code object is in use at that address now, if there is room. */
void lf_known_code_learn(lf_address address);

/* The line of an instruction of a known code, or 0. */
int32_t lf_known_code_line(const lf_code *code, int32_t offset);

/* A table that runs out of room forgets every address, and is then spent: it learns nothing until
 * the caller, who knows when no copy is in use any more, lets it reuse the memory. */
bool lf_known_code_is_spent(void);
void lf_known_code_reuse_memory(void);

#endif
