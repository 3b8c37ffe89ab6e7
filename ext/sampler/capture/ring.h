/* Carries messages from any thread, signal handlers included, to one reader. No one ever waits:
 * a writer that finds no room is refused.
 *
 *        tail (the reader's)                     head (claimed by compare-and-swap)
 *         v                                       v
 *   0 0 0 | size, message | 0 (being written) ... | 0 0 0 0
 *
 * A message is published by storing its size. The reader stops at the first that has none yet, and
 * zeroes what it has read. A message never wraps: a filler takes up the end of the ring instead. */
#ifndef LF_SAMPLER_CAPTURE_RING_H
#define LF_SAMPLER_CAPTURE_RING_H

#include "base/buffer.h"

typedef struct lf_ring lf_ring;

/* `capacity` is a multiple of 8. NULL without memory. Free it with `lf_free`. */
lf_ring *lf_ring_new(lf_budget *budget, size_t capacity);

/* Room for one message, aligned to 8, or NULL. It must then be published, with the same size. */
void *lf_ring_claim(lf_ring *ring, size_t size);
void lf_ring_publish(void *message, size_t size);

/* In bytes. */
size_t lf_ring_used(const lf_ring *ring);

/* For the reader. An empty ring that has got beyond `mark` begins again, so that the pages after
 * that are touched only when they are needed. */
void lf_ring_rewind(lf_ring *ring, size_t mark);

/* The oldest message, valid until it is dropped; `data` is NULL if there is none. */
lf_bytes lf_ring_peek(lf_ring *ring);
void lf_ring_drop(lf_ring *ring);

#endif
