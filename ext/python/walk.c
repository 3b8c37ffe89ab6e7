#include "python/walk.h"

#include "python/stack.h"

#include <sys/auxv.h>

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

#define LOADS_JUNK __attribute__((no_sanitize("address", "thread")))

static const void *at(lf_address address) {
    return (const void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* From the caller's frame up; nothing if that is not near the top of the thread's usual stack. */
static own_memory own_c_stack(void) {
    const lf_address near = 1 << 20;
    lf_address low = (lf_address)__builtin_frame_address(0);
    /* A thread's descriptor lies at the top of its stack. The kernel has put these bytes at the top
     * of the main thread's. */
    lf_address size = (lf_address)pthread_self() - low;
    size = size < near ? size : getauxval(AT_RANDOM) - low;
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
    size_t offset = frame % LF_WALK_PAGE;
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
    if (offset + LF_FRAME_SIZE > LF_WALK_PAGE) {
        walk->reads++;
        return lf_read(spare, frame, LF_FRAME_SIZE) ? spare : NULL;
    }
    size_t slot = frame / LF_WALK_PAGE % LF_WALK_PAGES;
    lf_copied_range *page = &walk->pages[slot];
    if (!find_in(*page, walk->page_bytes[slot], frame)) {
        /* A caller's frame lies below. If one has not, the whole page is worth its price. */
        size_t size = page->start == frame - offset ? LF_WALK_PAGE : offset + LF_FRAME_SIZE;
        copy_range(walk, page, walk->page_bytes[slot], frame - offset, size);
    }
    return find_in(*page, walk->page_bytes[slot], frame);
}

#if LF_PYTHON >= 11
LOADS_JUNK lf_frame_kind lf_walk_parse(const void *copy, lf_walked_frame *frame,
                                       lf_address *previous) {
    const _PyInterpreterFrame *raw = copy;
    *previous = (lf_address)raw->previous;
#if LF_PYTHON >= 14
    frame->code = raw->f_executable.bits & ~(lf_address)3; /* without its tag */
#elif LF_PYTHON == 13
    frame->code = (lf_address)raw->f_executable;
#else
    frame->code = (lf_address)raw->f_code;
#endif
#if LF_PYTHON >= 13
    frame->instruction = (int64_t)raw->instr_ptr;
#else
    frame->instruction = (int64_t)raw->prev_instr;
#endif
#if LF_PYTHON >= 14 && defined(Py_GIL_DISABLED)
    frame->bytecode = raw->tlbc_index;
#endif
#if LF_PYTHON == 11
    /* As a byte: junk is no valid bool. */
    frame->entry = *(const uint8_t *)&raw->is_entry ? LF_ENTRY_UNKNOWN : 0;
#endif
    frame->in_generator = raw->owner == FRAME_OWNED_BY_GENERATOR;
    if (raw->owner == FRAME_OWNED_BY_THREAD || frame->in_generator) {
        return LF_PYTHON_FRAME;
    }
    /* From 3.12, a call from C puts a frame of its own on the C stack. */
#if LF_PYTHON >= 15
    return raw->owner == FRAME_OWNED_BY_INTERPRETER ? LF_ENTRY_FRAME : LF_BROKEN_FRAME;
#elif LF_PYTHON == 14
    bool is_entry = raw->owner == FRAME_OWNED_BY_INTERPRETER || raw->owner == FRAME_OWNED_BY_CSTACK;
    return is_entry ? LF_ENTRY_FRAME : LF_BROKEN_FRAME;
#elif LF_PYTHON >= 12
    return raw->owner == FRAME_OWNED_BY_CSTACK ? LF_ENTRY_FRAME : LF_BROKEN_FRAME;
#else
    return LF_BROKEN_FRAME;
#endif
}
#else
LOADS_JUNK lf_frame_kind lf_walk_parse(const void *copy, lf_walked_frame *frame,
                                       lf_address *previous) {
    const PyFrameObject *raw = copy;
    if (!lf_py_is(raw, &PyFrame_Type)) {
        return LF_BROKEN_FRAME;
    }
    *previous = (lf_address)raw->f_back;
    frame->entry = LF_ENTRY_UNKNOWN;
    frame->code = (lf_address)raw->f_code;
    frame->instruction = (int64_t)raw->f_lasti * (LF_PYTHON == 10 ? 2 : 1);
    return LF_PYTHON_FRAME;
}
#endif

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
        lf_walked_frame frame = {.address = address, .under_gc = under_gc};
        lf_raw_frame spare;
        frame.is_mapped = memory && is_mapped(memory, address);
        const void *raw = frame.is_mapped ? at(address) : fetch(walk, address, &spare);
        lf_frame_kind kind = raw ? lf_walk_parse(raw, &frame, &address) : LF_BROKEN_FRAME;
        if (kind == LF_BROKEN_FRAME) {
            return false;
        }
        walk->last_entry =
            LF_PYTHON >= 12 && kind == LF_ENTRY_FRAME ? frame.address : walk->last_entry;
        if (kind == LF_PYTHON_FRAME) {
            walk->frames[slot_of(walk->seen++)] = frame;
            under_gc = false;
        } else if (walk->seen && !walk->frames[slot_of(walk->seen - 1)].entry) {
            walk->frames[slot_of(walk->seen - 1)].entry = (uint32_t)frame.address | 2;
        }
    }
    walk->root_reached = !address;
    return true;
}

bool lf_walk_frames(lf_walk *walk, lf_address top, lf_address gc_frame) {
    begin(walk);
    return follow(walk, top, gc_frame, NULL);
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

LOADS_JUNK bool lf_walk_own_frames(lf_walk *walk, const PyThreadState *state, lf_address gc_frame) {
    own_memory memory = own_c_stack();
    lf_address top = 0;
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
#if LF_PYTHON == 11 || LF_PYTHON == 12
    top = (lf_address)state->cframe->current_frame;
#else
    lf_py_top_frame(state, &top);
#endif
    begin(walk);
    return follow(walk, top, gc_frame, &memory);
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
    size_t most = sizeof walk->frames / sizeof *walk->frames;
    return walk->seen < most ? walk->seen : most;
}

const lf_walked_frame *lf_walk_frame(const lf_walk *walk, size_t index) {
    size_t dropped = walk->seen - lf_walk_kept(walk);
    return &walk->frames[slot_of(index < LF_WALK_END ? index : index + dropped)];
}
