/* Turns a snapshot into named native frames. One thread at a time; not for the signal handler.
 *
 * Code and unwind tables are copied with lf_read and files with pread, so a library may be
 * unloaded, replaced or truncated at any time. Between calls an unwinder holds memory and nothing
 * else: no descriptor, no lock, no tie to a thread. A call needs up to 384 KiB of stack.
 * Only lf_unwinder_load calls the loader. */
#ifndef LF_OS_NATIVE_UNWINDER_H
#define LF_OS_NATIVE_UNWINDER_H

#include "base/buffer.h"
#include "os/native/snapshot.h"

#define LF_DEBUG_ROOT "/usr/lib/debug"

enum { LF_NATIVE_MAX_DEPTH = 1024 };

typedef struct {
    lf_address pc; /* in all but an interrupted frame, a return address */
    /* The frame's variables lie in [stack_low, stack_high). The range is empty if its end is not
     * known, which can only be so in the last frame. */
    lf_address stack_low;
    lf_address stack_high;
    /* Equal for all the code of one library or program. */
    lf_address module;
    /* Equal for all of one function: its cold part and the compiler's clones too. Static functions
     * that share a name and a module share this as well. */
    uint64_t function;
    /* Not terminated, and not yet cleaned as UTF-8. */
    lf_bytes name; /* the symbol, or else library+0xADDRESS, as addr2line takes it */
    lf_bytes library;
    bool has_symbol;
} lf_native_frame;

typedef enum {
    LF_UNWIND_ROOT,   /* the last frame is the first of its thread or fiber */
    LF_UNWIND_CUT,    /* the copy of the stack ran out, or there are too many frames */
    LF_UNWIND_FAILED, /* the next frame cannot be known; those before it hold */
} lf_unwind_end;

typedef struct {
    const lf_native_frame *frames; /* leaf first; they and their text last until the next call */
    size_t depth;
    lf_unwind_end end;
    bool short_of_memory; /* which may have cost a name, or the rest of the stack */
} lf_native_stack;

typedef struct lf_unwinder lf_unwinder;

/* Loads libdw, for good. Returns NULL, or a static sentence on why there can be no native frames.
 * Until it has succeeded it calls dlopen, and so waits for any other thread that is in the loader:
 * call it where that wait does no harm. */
const char *lf_unwinder_load(void);

/* Keeps that from running, for a fork. False, and nothing to release, after two seconds. */
bool lf_unwinder_hold_loading(void);
void lf_unwinder_release_loading(void);

/* NULL if memory is short, or libdw is not loaded. It sizes its caches by the limit of `budget`,
 * which should be its own. Both arguments must outlive it. */
lf_unwinder *lf_unwinder_new(lf_budget *budget, const char *debug_root);
void lf_unwinder_free(lf_unwinder *unwinder);

/* Call it soon after the snapshot, which does not record what was loaded. Where a library is seen
 * to have gone since then, unwinding fails rather than use the names of its successor; and so it
 * does at an address whose library has changed twice within a second. */
lf_native_stack lf_unwind(lf_unwinder *unwinder, const lf_snapshot *snapshot);

/* The frame that the code at `address` would have, with no stack range: compare its `module` or
 * `function` with a stack's. False if no module has code there. It counts as the next call. */
bool lf_unwinder_describe(lf_unwinder *unwinder, lf_address address, lf_native_frame *frame);

#endif
