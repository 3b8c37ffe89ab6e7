/* The sampler's side of the live set: each sample's stack, labels and present weight, and what the
 * store has been told of it (model/heap_record.h). For whoever holds the sampler's lock. */
#ifndef LF_SAMPLER_HEAP_BLOCKS_H
#define LF_SAMPLER_HEAP_BLOCKS_H

#include "sampler/accounting/batch.h"
#include "sampler/heap/allocation_draw.h"
#include "sampler/heap/live_set.h"

typedef struct lf_blocks lf_blocks;

/* NULL without memory. */
lf_blocks *lf_blocks_new(lf_budget *budget, lf_batch *batch, lf_live_set *set,
                         lf_thresholds *thresholds);
void lf_blocks_free(lf_blocks *self);

/* Takes in a slot that a hook has filled, and books it as churn. The stack may have no frames. */
void lf_blocks_take(lf_blocks *self, uint32_t slot, int tid, const lf_stack *stack);

/* Releases the slots that have been freed, and thins the samples if they are too many. */
void lf_blocks_reap(lf_blocks *self, lf_time now);

/* Forgets the samples of these origins, a bit for each: their frees may have been missed. */
void lf_blocks_forget(lf_blocks *self, unsigned origins);

/* Writes what has changed, as far as the batch has room. `afresh` is as in lf_wanted. */
void lf_blocks_write(lf_blocks *self, lf_time now, bool afresh);

/* Whether the last write left some for the next batch. */
bool lf_blocks_have_backlog(const lf_blocks *self);

/* The estimate of the live memory of these origins. */
uint64_t lf_blocks_total(const lf_blocks *self, unsigned origins);

#endif
