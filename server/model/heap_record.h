/* The records of a batch (model/record.h) that are about memory. Plain data; any thread.
 *
 * The sampler keeps each sampled block that is still allocated in a numbered slot, and the store
 * has a copy of those slots for each process. Records assign to slots and never add to them, so
 * one that comes twice does no harm. The sampler also goes over all slots again, a range in each
 * batch: for a new reader, and now and then to repair what a lost batch has left wrong.
 *
 * Bytes and objects are estimates: a sample stands for the allocations that were passed over.
 * A `thread` may be one that has exited, or that the store has never known. A `stack` may be a
 * marker's, and is never LF_NO_STACK. */
#ifndef LF_MODEL_HEAP_RECORD_H
#define LF_MODEL_HEAP_RECORD_H

#include "base/clock.h"

#include <stdint.h>

enum { LF_MAX_HEAP_SLOTS = 1 << 16 };

/* LF_RECORD_ALLOC: bytes that were allocated at about `time`, freed since or not. They add up. */
typedef struct {
    lf_time time;
    uint64_t bytes;
    uint64_t objects;
    uint32_t thread;
    uint32_t stack;
    uint32_t labels; /* the number of a LABELS record, or 0 for none */
    uint32_t reserved;
} lf_record_alloc;

/* LF_RECORD_BLOCK: what a slot holds from now on. It adds nothing to the bytes allocated, which
 * ALLOC records have in full. `allocation.time` may be long ago, and is the same in each record of
 * one block. The weight rises when the samples are thinned. */
typedef struct {
    lf_record_alloc allocation;
    uint32_t slot; /* below LF_MAX_HEAP_SLOTS; the low ones are used first */
    uint32_t reserved;
} lf_record_block;

/* LF_RECORD_FREE: the slots from `first` up to `end` are empty, but for those that later BLOCK
 * records fill. */
typedef struct {
    uint32_t first, end;
} lf_record_free;

/* The parts of resident memory. They add up to `resident`. */
#define LF_MEMORY_KINDS(KIND)                                                                      \
    KIND(heap, "Sampled live memory")                                                              \
    KIND(before_start, "Allocated before heap sampling began, or while it was off")                \
    KIND(python_free, "Held free by Python's allocator")                                           \
    KIND(malloc_free, "Held free by the C allocator")                                              \
    KIND(stacks, "Thread stacks")                                                                  \
    KIND(files, "Mapped files and libraries")                                                      \
    KIND(shared, "Shared with other processes")                                                    \
    KIND(profiler, "liveflame's own")                                                              \
    KIND(unexplained, "Unexplained")

/* LF_RECORD_MEMORY: it replaces the process's last. It comes every few seconds while the program
 * runs and sampling is on, with or without heap sampling, and in a batch that asks for `memory`. */
typedef struct {
    lf_time time;
    uint64_t resident;
    uint64_t peak;
    uint64_t limit;      /* the tightest among its cgroups; 0 for none */
    uint64_t limit_used; /* by all processes under that limit, less the cache that can be dropped */
    uint64_t allocated;  /* all sampled live memory; more than `heap` if some is not resident */
    uint64_t interval;   /* the bytes that one small live sample stands for; 0 with sampling off */
#define LF_MEMORY_FIELD(name, title) uint64_t name;
    LF_MEMORY_KINDS(LF_MEMORY_FIELD)
#undef LF_MEMORY_FIELD
} lf_record_memory;

#endif
