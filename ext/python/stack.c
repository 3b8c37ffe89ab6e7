#include "python/internals.h"

#include "base/hash.h"
#include "python/code.h"
#include "python/context.h"
#include "python/gc.h"
#include "python/stack.h"

struct lf_stack_reader {
    PyThreadState state;
    lf_walk walk;
    lf_code_reader code;
    size_t footprints[LF_WALK_END]; /* of the innermost frames */
    bool started[LF_WALK_END];
    lf_stack_frame frames[LF_MAX_DEPTH];
};

_Static_assert(2 * LF_WALK_END + 3 <= LF_MAX_DEPTH, "the markers fit beside the frames");

/* How often a moving thread is read before we give up on two reads that agree. */
enum { MOVING_TRIES = 8 };

lf_stack_reader *lf_stack_reader_new(lf_budget *budget) {
    return lf_alloc(budget, sizeof(lf_stack_reader));
}

static bool holds_gil(const PyThreadState *state, lf_address address) {
    (void)state;
    (void)address;
#if LF_PYTHON >= 14
    return state->holds_gil;
#elif LF_PYTHON == 13
    return state->_status.holds_gil;
#elif LF_PYTHON == 12
    return state->_status.active;
#else
    return lf_py_gil_holder() == address;
#endif
}

#if LF_PYTHON >= 11
/* A thread that was interrupted while it made a call can show a pointer that is not filled in yet,
 * and is often an old one: to a frame that has returned, but whose bytes are still in place.
 *
 * The frames of functions, unlike those of generators, lie back to back in the thread's chunks of
 * frame memory. So the innermost must be in the live part. If it has started and ends at the top,
 * it is surely the current one. Otherwise each must lie right upon its caller; a gap is real only
 * while a finalizer runs for a frame that is being cleared. */
static bool is_linked(const lf_stack_reader *reader) {
    const size_t chunk_header = offsetof(_PyStackChunk, data);
    const size_t usual_chunk_size = 16384;
    lf_address chunk = (lf_address)reader->state.datastack_chunk;
    lf_address top = (lf_address)reader->state.datastack_top;
    lf_address inner = 0;
    for (size_t i = 0; i < reader->walk.seen && i < LF_WALK_END; i++) {
        const lf_walked_frame *frame = lf_walk_frame(&reader->walk, i);
        if (frame->in_generator) {
            continue;
        }
        lf_address end = frame->address + reader->footprints[i];
        if (!inner) {
            /* The top may be in a new chunk already, for a frame that is being pushed. */
            bool live = (frame->address > chunk && end <= top) ||
                        frame->address - lf_read_pointer(LF_FIELD(chunk, _PyStackChunk, previous)) <
                            usual_chunk_size;
            if (!live || (end == top && reader->started[i])) {
                return live;
            }
        } else if (end != inner && inner % LF_WALK_PAGE != chunk_header) {
            return false;
        }
        inner = frame->address;
    }
    /* The chain must reach the thread's first frame, which lies one word into the first chunk. */
    lf_address first = chunk_header + sizeof(PyObject *);
    if (reader->walk.seen >= LF_WALK_END || !reader->walk.seen) {
        return true;
    }
    return inner ? inner % LF_WALK_PAGE == first : top <= chunk + first;
}
#else
/* Here a frame is complete before it is linked. */
static bool is_linked(const lf_stack_reader *reader) {
    (void)reader;
    return true;
}
#endif

static void add_marker(lf_stack_reader *reader, lf_stack *stack, lf_marker marker) {
    reader->frames[stack->depth++] = (lf_stack_frame){.marker = LF_MARKER_ID(marker)};
    stack->truncated = stack->truncated || marker == LF_MARKER_TRUNCATED;
}

static bool describe(lf_stack_reader *reader, lf_stack *stack) {
    const lf_walk *walk = &reader->walk;
    size_t kept = lf_walk_kept(walk);
    bool whole = walk->root_reached;
    bool has_text = true;
    lf_code_begin(&reader->code);
    for (size_t i = 0; i < kept; i++) {
        size_t count = kept - i < LF_CODE_BLOCK ? kept - i : LF_CODE_BLOCK;
        if (i % LF_CODE_BLOCK == 0 && !lf_code_describe(&reader->code, walk, i, count)) {
            return false;
        }
        const lf_described_frame *described = &reader->code.described[i % LF_CODE_BLOCK];
        if (i < LF_WALK_END) {
            reader->footprints[i] = described->footprint;
            reader->started[i] = described->started;
        }
        /* Without the true root, the outer half would show a middle as if it were one. */
        has_text = has_text && described->named;
        if (!has_text || (i >= LF_WALK_END && !whole)) {
            continue;
        }
        if (i == LF_WALK_END && walk->seen > kept) {
            add_marker(reader, stack, LF_MARKER_TRUNCATED);
        }
        if (lf_walk_frame(walk, i)->under_gc) {
            add_marker(reader, stack, LF_MARKER_GC);
        }
        stack->in_coroutine = stack->in_coroutine || described->is_coroutine;
        if (described->started) {
            reader->frames[stack->depth++] = described->frame;
        }
        /* The entry of a frame that has not started goes to the one that it has called, if any. */
        if (stack->depth && !reader->frames[stack->depth - 1].entry) {
            reader->frames[stack->depth - 1].entry = lf_walk_frame(walk, i)->entry;
        }
    }
    if (!whole || !has_text) {
        add_marker(reader, stack, LF_MARKER_TRUNCATED);
    }
    stack->text = (lf_bytes){reader->code.text, reader->code.text_size};
    return true;
}

static lf_stack_result walk_thread(lf_stack_reader *reader, lf_py_thread thread) {
    PyThreadState *state = &reader->state;
    if (!lf_read(state, thread.state, sizeof *state) || state->thread_id != thread.pthread) {
        return LF_STACK_NO_STATE;
    }
    lf_address top = 0;
    return lf_py_top_frame(state, &top) &&
                   lf_walk_frames(&reader->walk, top, lf_py_gc_frame((lf_address)state->interp))
               ? LF_STACK_READ
               : LF_STACK_UNREADABLE;
}

/* The innermost frame may move on through its own code: the stack is the same one. */
static uint64_t fingerprint(const lf_walk *walk) {
    uint64_t hash = walk->seen;
    for (size_t i = 0; i < lf_walk_kept(walk); i++) {
        const lf_walked_frame *frame = lf_walk_frame(walk, i);
        hash = lf_hash_word(lf_hash_word(hash, frame->address), frame->code);
        hash = lf_hash_word(hash, i ? (uint64_t)frame->instruction : 0);
    }
    return hash;
}

static lf_stack_result read_once(lf_stack_reader *reader, lf_py_thread thread,
                                 lf_thread_motion motion, lf_stack *stack) {
    lf_stack_result result = walk_thread(reader, thread);
    if (result != LF_STACK_READ) {
        return result;
    }
    stack->holds_gil = holds_gil(&reader->state, thread.state);
    stack->step = reader->state.context_ver;
    stack->labels = lf_py_context_labels((lf_address)reader->state.context);
    if (!describe(reader, stack) || (motion != LF_THREAD_ASLEEP && !is_linked(reader))) {
        return LF_STACK_UNREADABLE;
    }
    if (motion == LF_THREAD_MOVING) {
        uint64_t first = fingerprint(&reader->walk);
        if (walk_thread(reader, thread) != LF_STACK_READ || fingerprint(&reader->walk) != first) {
            return LF_STACK_UNREADABLE;
        }
        /* Two requests can be in the very same frames. */
        lf_labels again = lf_py_context_labels((lf_address)reader->state.context);
        if (memcmp(&again, &stack->labels, sizeof again) != 0) {
            return LF_STACK_UNREADABLE;
        }
    }
    return LF_STACK_READ;
}

lf_stack_result lf_stack_read(lf_stack_reader *reader, lf_py_thread thread, lf_thread_motion motion,
                              lf_stack *stack) {
    lf_stack_result result = LF_STACK_UNREADABLE;
    for (int tries = motion == LF_THREAD_MOVING ? MOVING_TRIES : 1;
         tries > 0 && result == LF_STACK_UNREADABLE; tries--) {
        *stack = (lf_stack){.frames = reader->frames};
        result = read_once(reader, thread, motion, stack);
    }
    if (result != LF_STACK_READ) {
        *stack = (lf_stack){.frames = reader->frames, .holds_gil = stack->holds_gil};
    }
    return result;
}

bool lf_stack_describe(lf_stack_reader *reader, lf_frame_run run, lf_stack *stack) {
    lf_walk *walk = &reader->walk;
    for (size_t i = 0; i < run.count; i++) {
        walk->frames[i] = run.frames[run.from_root ? run.count - 1 - i : i];
    }
    walk->seen = run.count;
    walk->root_reached = run.from_root || !run.goes_on;
    *stack = (lf_stack){.frames = reader->frames};
    if (run.from_root && run.goes_on) {
        add_marker(reader, stack, LF_MARKER_TRUNCATED);
    }
    return describe(reader, stack);
}
