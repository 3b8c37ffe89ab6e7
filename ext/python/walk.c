#include "python/walk.h"

#include "python/stack.h"

/* Bounds the time in the handler to a few milliseconds, and reaches some 300,000 frames. */
enum { MAX_READS = 8192 };

static bool fetch(lf_walk *walk, void *into, lf_address address, size_t size) {
    size_t offset = address % LF_WALK_PAGE;
    if (offset + size > LF_WALK_PAGE) {
        walk->reads++;
        return lf_read(into, address, size);
    }
    lf_address start = address - offset;
    size_t slot = start / LF_WALK_PAGE % LF_WALK_PAGES;
    if (!start || walk->page_address[slot] != start || walk->page_size[slot] < offset + size) {
        /* A caller's frame lies below. If one has not, the whole page is worth its price. */
        size_t wanted = walk->page_address[slot] == start ? LF_WALK_PAGE : offset + size;
        walk->reads++;
        if (!lf_read(walk->page[slot], start, wanted)) {
            return false;
        }
        walk->page_address[slot] = start;
        walk->page_size[slot] = wanted;
    }
    memcpy(into, walk->page[slot] + offset, size);
    return true;
}

#if LF_PYTHON >= 11
lf_frame_kind lf_walk_parse(const void *copy, lf_walked_frame *frame, lf_address *previous) {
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
lf_frame_kind lf_walk_parse(const void *copy, lf_walked_frame *frame, lf_address *previous) {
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

bool lf_walk_frames(lf_walk *walk, lf_address top, lf_address gc_frame) {
    walk->seen = 0;
    walk->reads = 0;
    memset(walk->page_address, 0, sizeof walk->page_address);

    /* Junk can form a circle. It is found on coming back to a mark that moves ever more rarely. */
    lf_address mark = 0;
    bool under_gc = false;
    lf_address address = top;
    for (size_t step = 1; address && walk->reads < MAX_READS; step++) {
        if (address == mark || address % sizeof address) {
            return false;
        }
        mark = step & (step - 1) ? mark : address;
        under_gc = under_gc || address == gc_frame;
        lf_walked_frame frame = {.address = address, .under_gc = under_gc};
        lf_raw_frame raw;
        lf_frame_kind kind = fetch(walk, &raw, address, LF_FRAME_SIZE)
                                 ? lf_walk_parse(&raw, &frame, &address)
                                 : LF_BROKEN_FRAME;
        if (kind == LF_BROKEN_FRAME) {
            return false;
        }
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

size_t lf_walk_kept(const lf_walk *walk) {
    size_t most = sizeof walk->frames / sizeof *walk->frames;
    return walk->seen < most ? walk->seen : most;
}

const lf_walked_frame *lf_walk_frame(const lf_walk *walk, size_t index) {
    size_t dropped = walk->seen - lf_walk_kept(walk);
    return &walk->frames[slot_of(index < LF_WALK_END ? index : index + dropped)];
}
