#include "python/walk.h"

#include "os/own_stack.h"

/* These bound the time in the handler to a few milliseconds. */
enum { MAX_READS = 8192, MAX_STEPS = 400000 };

/* The memory that is sure to be mapped while the calling thread is stopped in its signal handler.
 * The head of its chain can be half linked, so a frame is loaded directly only if it lies there. */
typedef struct {
    lf_address c_stack, c_stack_size;
#if LF_PYTHON >= 11
    const _PyStackChunk *chunk;         /* of frame memory */
    const _PyErr_StackItem *exceptions; /* each running generator has one in this chain */
#endif
} own_memory;

/* From the caller's frame up; nothing if that is not near the top of the thread's usual stack. */
static own_memory own_c_stack(void) {
    const lf_address near = 1 << 20;
    lf_address low = (lf_address)__builtin_frame_address(0);
    size_t size = lf_own_stack_above(low, near);
    return (own_memory){.c_stack = low, .c_stack_size = size < near ? size : 0};
}

static bool lies_in(lf_address address, size_t size, lf_address start, size_t whole_size) {
    return whole_size >= size && address - start <= whole_size - size;
}

#if LF_PYTHON >= 11
/* Asked of each frame in turn, from the innermost. */
static bool is_mapped(own_memory *memory, lf_address frame) {
    const size_t size = sizeof(lf_raw_frame); /* with its first slot */
    const _PyStackChunk *chunk = memory->chunk;
    if (chunk && lies_in(frame, size, (lf_address)chunk, chunk->size)) {
        memory->chunk = frame == (lf_address)chunk->data ? chunk->previous : chunk;
        return true;
    }
    if (lies_in(frame, size, memory->c_stack, memory->c_stack_size)) {
        return true;
    }
    /* Compiled generators are in the chain too, and have no frames. */
    enum { MAX_SKIPPED = 4 };
    lf_address wanted =
        LF_FIELD(frame - offsetof(PyGenObject, gi_iframe), PyGenObject, gi_exc_state);
    const _PyErr_StackItem *item = memory->exceptions;
    for (int skipped = 0; item && skipped <= MAX_SKIPPED; skipped++, item = item->previous_item) {
        if ((lf_address)item == wanted && item->previous_item) {
            memory->exceptions = item->previous_item;
            return true;
        }
    }
    return false;
}
#else
/* Here a frame is complete before it is linked, and holds a reference to its caller. */
static bool is_mapped(const own_memory *memory, lf_address frame) {
    (void)memory;
    (void)frame;
    return true;
}
#endif

/* The frame in a copy; or NULL if it is not all in there. */
static const void *find_in(lf_copied_range range, const char *bytes, lf_address frame) {
    return lies_in(frame, LF_FRAME_SIZE, range.start, range.size) ? bytes + (frame - range.start)
                                                                  : NULL;
}

static void copy_range(lf_walk *walk, lf_copied_range *range, char *bytes, lf_address start,
                       size_t size) {
    walk->reads++;
    *range = (lf_copied_range){start, lf_read(bytes, start, size) ? size : 0};
}

/* A copy of the frame, in `spare` or in the walk; or NULL. */
static const void *fetch(lf_walk *walk, lf_address frame, lf_raw_frame *spare) {
    const lf_address near = 32 << 10;
    size_t offset = frame % LF_PAGE;
    const void *found = find_in(walk->chunk, walk->chunk_bytes, frame);
    if (!found && walk->last_entry && frame - walk->last_entry < near) {
        if (!find_in(walk->c_stack, walk->c_stack_bytes, frame)) {
            copy_range(walk, &walk->c_stack, walk->c_stack_bytes, frame,
                       sizeof walk->c_stack_bytes - offset);
        }
        found = find_in(walk->c_stack, walk->c_stack_bytes, frame);
    }
    if (found) {
        return found;
    }
    if (offset + LF_FRAME_SIZE > LF_PAGE) {
        walk->reads++;
        return lf_read(spare, frame, LF_FRAME_SIZE) ? spare : NULL;
    }
    size_t slot = frame / LF_PAGE % LF_WALK_PAGES;
    lf_copied_range *page = &walk->pages[slot];
    if (!find_in(*page, walk->page_bytes[slot], frame)) {
        /* Callers mostly lie below, so the first copy of a page ends with this frame. */
        size_t size = page->start == frame - offset ? LF_PAGE : offset + LF_FRAME_SIZE;
        copy_range(walk, page, walk->page_bytes[slot], frame - offset, size);
    }
    return find_in(*page, walk->page_bytes[slot], frame);
}

static size_t slot_of(size_t position) {
    return position < LF_WALK_END ? position : LF_WALK_END + position % LF_WALK_END;
}

static void begin(lf_walk *walk) {
    walk->seen = 0;
    walk->reads = 0;
    walk->last_entry = 0;
    walk->chunk = walk->c_stack = (lf_copied_range){0};
    memset(walk->pages, 0, sizeof walk->pages);
}

static bool follow(lf_walk *walk, lf_address top, lf_address gc_frame, own_memory *memory) {
    /* Junk can form a circle. It is found on coming back to a mark that moves ever more rarely. */
    lf_address mark = 0;
    bool under_gc = false;
    lf_address address = top;
    for (size_t step = 1; address && walk->reads < MAX_READS && step < MAX_STEPS; step++) {
        if (address == mark || address % sizeof address) {
            return false;
        }
        mark = step & (step - 1) ? mark : address;
        under_gc = under_gc || address == gc_frame;
        lf_raw_frame spare;
        bool is_direct = memory && is_mapped(memory, address);
        const void *raw = is_direct ? (const void *)address : fetch(walk, address, &spare);
        lf_parsed_frame parsed = raw ? lf_frame_parse(raw, address) : (lf_parsed_frame){0};
        if (parsed.kind == LF_BROKEN_FRAME) {
            return false;
        }
        if (parsed.kind == LF_PYTHON_FRAME) {
            parsed.frame.is_mapped = is_direct;
            parsed.frame.under_gc = under_gc;
            walk->frames[slot_of(walk->seen++)] = parsed.frame;
            under_gc = false;
        } else {
            walk->last_entry = address;
            if (walk->seen && !walk->frames[slot_of(walk->seen - 1)].entry) {
                walk->frames[slot_of(walk->seen - 1)].entry = (uint32_t)address | 2;
            }
        }
        address = parsed.caller;
    }
    walk->root_reached = !address;
    return true;
}

bool lf_walk_thread(lf_walk *walk, const PyThreadState *state, lf_address gc_frame) {
    lf_address top = 0;
    if (!lf_py_top_frame(state, &top)) {
        return false;
    }
    begin(walk);
#if LF_PYTHON >= 11
    lf_address chunk = (lf_address)state->datastack_chunk;
    size_t size = (lf_address)state->datastack_top - chunk;
    if (top && size <= sizeof walk->chunk_bytes && chunk % sizeof chunk == 0) {
        copy_range(walk, &walk->chunk, walk->chunk_bytes, chunk, size);
    }
#endif
    return follow(walk, top, gc_frame, NULL);
}

LF_LOADS_JUNK bool lf_walk_own_frames(lf_walk *walk, const PyThreadState *state,
                                      lf_address gc_frame) {
    own_memory memory = own_c_stack();
#if LF_PYTHON >= 10 && LF_PYTHON <= 12
    /* A state can be lent to another thread, on whose stack its evaluator then lies. */
    if (!lies_in((lf_address)state->cframe, sizeof *state->cframe, memory.c_stack,
                 memory.c_stack_size)) {
        return lf_walk_thread(walk, state, gc_frame);
    }
#endif
#if LF_PYTHON >= 11
    memory.chunk = state->datastack_chunk;
    memory.exceptions = state->exc_info;
#endif
    begin(walk);
    return follow(walk, lf_py_live_top_frame(state), gc_frame, &memory);
}

bool lf_walk_continue(lf_walk *walk, lf_address top) {
    size_t first = walk->seen;
    bool is_whole = follow(walk, top, 0, NULL);
    /* Their evaluators are not on the C stack that is unwound. */
    for (size_t i = first; i < walk->seen && i < LF_WALK_END; i++) {
        walk->frames[i].entry = 0;
    }
    return is_whole;
}

size_t lf_walk_kept(const lf_walk *walk) {
    return Py_MIN(walk->seen, LF_WALK_MAX_FRAMES);
}

const lf_walked_frame *lf_walk_frame(const lf_walk *walk, size_t index) {
    size_t dropped = walk->seen - lf_walk_kept(walk);
    return &walk->frames[slot_of(index < LF_WALK_END ? index : index + dropped)];
}
