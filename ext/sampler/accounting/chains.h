/* A chain is a stack that outlasts a batch, such as that of a task or of a live allocation. It is a
 * node of a tree; or LF_NONE, the stack of no frames; or LF_OVERFLOW, if there was no room.
 * For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_ACCOUNTING_CHAINS_H
#define LF_SAMPLER_ACCOUNTING_CHAINS_H

#include "model/stacks.h"
#include "sampler/accounting/batch.h"

enum { LF_KNOWN_CALLS = 512 };

typedef struct {
    uint32_t code_id, caller;
    int32_t line;
    uint32_t node;
} lf_known_call;

typedef struct {
    lf_stacks tree;
    lf_known_call calls[LF_KNOWN_CALLS]; /* a cache, which saves hashing a frame's names */
} lf_chains;

/* Passes to `action` each index into `table` that `owner` keeps. An index may be LF_NONE. */
typedef void lf_references(void *owner, const lf_table *table, lf_table_action *action);

/* Drops the chains that `owner` does not refer to, and renumbers the others. */
void lf_chains_compact(lf_chains *chains, lf_references *references, void *owner);

static inline uint32_t lf_chain_or_unsampled(uint32_t chain) {
    return chain == LF_NONE ? LF_MARKER_UNSAMPLED : chain;
}

uint32_t lf_chain_of(lf_chains *chains, const lf_stack *stack);

/* The frames of `inner`, under those of `outer`. */
uint32_t lf_chain_join(lf_chains *chains, uint32_t outer, uint32_t inner);

/* `outer` with its last frame replaced by the part of `whole` that begins in the same function.
 * LF_NONE if `whole` does not pass through that function. */
uint32_t lf_chain_continue(lf_chains *chains, uint32_t outer, uint32_t whole);

/* Of the names and lines, so it is the same at any time. */
uint64_t lf_chain_hash(const lf_chains *chains, uint32_t chain);

/* Its number in the batch. */
uint32_t lf_chain_write(const lf_chains *chains, uint32_t chain, lf_batch *batch);

#endif
