/* The first half of reading a stack: following the chain of frames. For ext/python alone.
 * Callable anywhere, the signal handler too. */
#ifndef LF_PYTHON_WALK_H
#define LF_PYTHON_WALK_H

#include "python/frame.h"

enum {
    LF_WALK_END = 500, /* frames kept at each end of a chain */
    LF_WALK_MAX_FRAMES = 2 * LF_WALK_END,
    LF_WALK_PAGES = LF_PYTHON >= 11 ? 2 : 4,
};

typedef struct {
    lf_address start;
    size_t size;
} lf_copied_range;

typedef struct {
    lf_walked_frame frames[LF_WALK_MAX_FRAMES]; /* the second half is a ring */
    size_t seen;
    bool root_reached;

    /* Each system call costs as much as copying many frames. So the newest chunk of frame memory is
     * copied whole, the C stack two pages at a time, and whatever else a page at a time. */
    unsigned reads;
    lf_address last_entry; /* the last frame that was found on the C stack */
    lf_copied_range chunk, c_stack, pages[LF_WALK_PAGES];
    _Alignas(16) char page_bytes[LF_WALK_PAGES][LF_PAGE];
    _Alignas(16) char chunk_bytes[LF_PYTHON >= 11 ? 4 * LF_PAGE : 16];
    _Alignas(16) char c_stack_bytes[LF_PYTHON >= 12 ? 2 * LF_PAGE : 16];
} lf_walk;

/* Of a copied thread state. False if the chain is broken. */
bool lf_walk_thread(lf_walk *walk, const PyThreadState *state, lf_address gc_frame);

/* The same for the calling thread's live state, from its signal handler: with no system call, as
 * far as the frames are in memory that must be mapped. */
bool lf_walk_own_frames(lf_walk *walk, const PyThreadState *state, lf_address gc_frame);

/* Goes on from the root of a walk, with the frames of a greenlet that is switched out. */
bool lf_walk_continue(lf_walk *walk, lf_address top);

size_t lf_walk_kept(const lf_walk *walk);

/* The kept frames, innermost first. If `seen` is more, the gap is before index LF_WALK_END. */
const lf_walked_frame *lf_walk_frame(const lf_walk *walk, size_t index);

#endif
