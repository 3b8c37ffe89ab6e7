/* What is kept of a thread so that its native stack can be unwound afterwards.
 * Callable anywhere, and in the signal handler once lf_clock_now has been called outside it. */
#ifndef LF_OS_NATIVE_SNAPSHOT_H
#define LF_OS_NATIVE_SNAPSHOT_H

#include "base/clock.h"
#include "os/native/machine.h"

/* The copy of the stack follows it in memory. It holds no pointer, so the two may be moved. */
typedef struct {
    lf_time time;
    lf_address pc;
    lf_address registers[LF_REGISTERS];
    lf_address copied_from;
    uint32_t copied; /* bytes */
    bool whole;      /* the copy reaches the end of the stack */
    bool parked;     /* there is no copy, and no register but the stack pointer */
} lf_snapshot;

/* More room than this is not used. */
#define LF_SNAPSHOT_MAX_SIZE (sizeof(lf_snapshot) + (64 << 10))

/* Records the calling thread as its handler's ucontext_t has it. `capacity` is the room at `into`,
 * at least sizeof *into. Returns the bytes used. May change errno. */
size_t lf_snapshot_take(lf_snapshot *into, size_t capacity, const void *context);

/* A thread that is blocked in the kernel, from the last two fields of /proc/PID/task/TID/syscall.
 * Its stack is read in place, to any depth, by lf_unwind: check after that call that the thread has
 * not run. */
lf_snapshot lf_snapshot_of_parked(lf_address sp, lf_address pc);

#endif
