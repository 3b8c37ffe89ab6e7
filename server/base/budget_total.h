/* What the blocks of all budgets (budget.h) take together. Any thread. */
#ifndef LF_BASE_BUDGET_TOTAL_H
#define LF_BASE_BUDGET_TOTAL_H

#include <stddef.h>

size_t lf_budget_total(void);

/* For a forked child, which shares its parent's blocks. */
void lf_budget_forget_total(void);

#endif
