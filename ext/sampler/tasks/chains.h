/* The stacks of tasks, which outlast a batch, as nodes of a tree (model/stacks.h). A node may also
 * be LF_NONE, the stack of no frames; or LF_OVERFLOW, if there was no room.
 * For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_TASKS_CHAINS_H
#define LF_SAMPLER_TASKS_CHAINS_H

#include "model/stacks.h"
#include "sampler/accounting/batch.h"

uint32_t lf_chain_of(lf_stacks *chains, const lf_stack *stack);

/* The frames of `inner`, under those of `outer`. */
uint32_t lf_chain_join(lf_stacks *chains, uint32_t outer, uint32_t inner);

/* `outer` with its last frame replaced by the part of `whole` that begins in the same function.
 * LF_NONE if `whole` does not pass through that function. */
uint32_t lf_chain_continue(lf_stacks *chains, uint32_t outer, uint32_t whole);

/* Of the names and lines, so it is the same at any time. */
uint64_t lf_chain_hash(const lf_stacks *chains, uint32_t chain);

/* Its number in the batch. */
uint32_t lf_chain_write(const lf_stacks *chains, uint32_t chain, lf_batch *batch);

#endif
