#include "python/internals.h"

#include "python/code.h"
#include "python/context_labels.h"
#include "python/gc_frame.h"
#include "python/gil.h"
#include "python/known_code.h"
#include "python/resolve.h"
#include "python/tasks/sqlalchemy_bridge.h"

#include <stdatomic.h>

enum {
    /* A tight loop of calls can tear two copies of its frames in the same way: it did in three
     * reads of a thousand. So a moving thread's frames must be in this many more walks. */
    CONFIRMING_WALKS = 4,
    /* How often its chain may be found broken before the read fails. */
    MOVING_TRIES = 16,
};

/* Room for copies of unknown code. A sample that runs out is truncated, but its code is known to
 * the next. A sleeping thread is read only once. */
enum { CAPTURER_COPIES = 48 << 10, READER_COPIES = 128 << 10 };

_Static_assert(LF_WALK_MAX_FRAMES + 3 <= LF_MAX_DEPTH, "the markers fit beside the frames");

struct lf_stack_capturer {
    lf_walk walk;
    lf_captured_frame frames[LF_WALK_MAX_FRAMES];
    PyThreadState state;
    lf_context_frames_reader context_frames;
    lf_code_copies copies; /* their bytes lie right behind the capturer, or its reader */
};

struct lf_stack_reader {
    lf_stack_capturer capturer;
    lf_resolver resolver;
    lf_walked_frame first_walk[LF_WALK_MAX_FRAMES]; /* of a moving thread, outermost first */
};

lf_stack_capturer *lf_stack_capturer_new(lf_budget *budget) {
    lf_stack_capturer *capturer = lf_alloc(budget, sizeof *capturer + CAPTURER_COPIES);
    if (capturer) {
        capturer->copies.bytes = (char *)(capturer + 1);
        capturer->copies.capacity = CAPTURER_COPIES;
    }
    return capturer;
}

lf_stack_reader *lf_stack_reader_new(lf_budget *budget) {
    lf_stack_reader *reader = lf_alloc(budget, sizeof *reader + READER_COPIES);
    if (reader) {
        reader->capturer.copies.bytes = (char *)(reader + 1);
        reader->capturer.copies.capacity = READER_COPIES;
    }
    return reader;
}

/* --- Capturing --- */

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

/* Code that the JIT has compiled stores the instruction pointer only before it calls out. */
static bool runs_compiled_code(const PyThreadState *state, const lf_walk *walk) {
    (void)state;
    (void)walk;
#if LF_PYTHON >= 14
    return state->current_executor;
#elif LF_PYTHON == 13 && !defined(Py_GIL_DISABLED)
    /* The state does not say. A trace begins in the innermost frame, or in a caller close by. */
    enum { MAX_TRACE_DEPTH = 5 };
    for (size_t i = 0; lf_py_layout.has_jit && i < walk->seen && i < MAX_TRACE_DEPTH; i++) {
        if (LF_READ_FIELD(walk->frames[i].code, PyCodeObject, co_executors)) {
            return true;
        }
    }
#endif
    return false;
}

#if LF_PYTHON >= 11
/* A thread that was interrupted while it made a call can show a pointer that is not filled in yet,
 * and is often an old one: to a frame that has returned, but whose bytes are still in place.
 *
 * The frames of functions, unlike those of generators, lie back to back in the thread's chunks of
 * frame memory. So the innermost must be in the live part. If it has started and ends at the top,
 * it is surely the current one. Otherwise each must lie right upon its caller; a gap is real only
 * while a finalizer runs for a frame that is being cleared. */
static bool is_linked(const lf_stack_capturer *capturer, const PyThreadState *state, size_t count) {
    const size_t chunk_header = offsetof(_PyStackChunk, data);
    const size_t usual_chunk_size = 16384;
    lf_address chunk = (lf_address)state->datastack_chunk;
    lf_address top = (lf_address)state->datastack_top;
    lf_address inner = 0;
    for (size_t i = 0; i < count && i < LF_WALK_END; i++) {
        const lf_captured_frame *frame = &capturer->frames[i];
        if (frame->in_generator) {
            continue;
        }
        lf_address start = capturer->walk.frames[i].address;
        lf_address end = start + frame->code->footprint;
        if (!inner) {
            /* The top may be in a new chunk already, for a frame that is being pushed. */
            bool live = (start > chunk && end <= top) ||
                        start - LF_READ_FIELD(chunk, _PyStackChunk, previous) < usual_chunk_size;
            if (!live || (end == top && lf_frame_has_started(frame))) {
                return live;
            }
        } else if (end != inner && inner % LF_PAGE != chunk_header) {
            return false;
        }
        inner = start;
    }
    /* The chain must reach the thread's first frame, which lies one word into the first chunk. */
    lf_address first = chunk_header + sizeof(PyObject *);
    if (count >= LF_WALK_END || count < capturer->walk.seen || !count) {
        return true;
    }
    return inner ? inner % LF_PAGE == first : top <= chunk + first;
}
#else
/* Here a frame is complete before it is linked. */
static bool is_linked(const lf_stack_capturer *capturer, const PyThreadState *state, size_t count) {
    (void)capturer;
    (void)state;
    (void)count;
    return true;
}
#endif

/* Finds the code of each frame of the walk. False if any is junk. */
static bool capture_frames(lf_stack_capturer *capturer, lf_captured_stack *captured) {
    const lf_walk *walk = &capturer->walk;
    size_t kept = lf_walk_kept(walk);
    /* If the walk did not reach the root, its outer frames would pass for the root's. */
    size_t wanted = walk->root_reached || kept < LF_WALK_END ? kept : LF_WALK_END;
    lf_code_copies *copies = &capturer->copies;
    copies->used = 0;
    size_t count = 0;
    for (; count < wanted && !lf_code_copies_are_full(copies); count++) {
        const lf_walked_frame *walked = lf_walk_frame(walk, count);
        lf_code *known = lf_known_code_find(walked->code);
        lf_code *code = known ? known : lf_code_copies_get(copies, walked->code);
        if (!code) {
            return false;
        }
        lf_captured_frame *frame = &capturer->frames[count];
        *frame = (lf_captured_frame){
            .code = code,
            .offset = lf_code_offset(walked, code),
            .entry = walked->entry,
            .in_generator = walked->in_generator,
            .under_gc = walked->under_gc,
        };
        if (!known) {
            bool repeats = count && frame[-1].code == code && frame[-1].offset == frame->offset;
            frame->line = repeats ? frame[-1].line
                                  : lf_code_line(code, frame->offset, &copies->scratch).number;
        }
    }
    captured->frames = capturer->frames;
    captured->count = count;
    captured->copies = (lf_bytes){copies->bytes, copies->used};
    captured->has_gap = walk->seen > kept;
    captured->lacks_root = !walk->root_reached || count < kept;
    return true;
}

static void capture_context_frames(lf_stack_capturer *capturer, lf_captured_stack *captured) {
    captured->texts =
        lf_context_frames_read(&capturer->context_frames, &capturer->walk, capturer->frames,
                               captured->count, &capturer->copies.scratch);
}

/* The calling thread's own state, if that is sure to be alive and in use on no other thread.
 * Whoever frees another thread's state takes the GIL first. Before 3.10 nothing shows who runs a
 * state. */
static const PyThreadState *own_state(lf_stack_capturer *capturer, lf_py_thread thread) {
    const PyThreadState *state = LF_PYTHON >= 10 ? PyGILState_GetThisThreadState() : NULL;
    if (!state || (lf_address)state != thread.state) {
        return NULL;
    }
#ifdef Py_GIL_DISABLED
    bool is_alive =
        lf_py_read_state(thread, &capturer->state) && capturer->state.state == _Py_THREAD_ATTACHED;
#else
    (void)capturer;
    bool is_alive =
        lf_py_read_gil_version().last_holder == thread.state && state->thread_id == thread.pthread;
#endif
    return is_alive ? state : NULL;
}

static lf_stack_result walk_thread(lf_stack_capturer *capturer, lf_py_thread thread,
                                   lf_thread_motion motion, const PyThreadState **found) {
    bool is_caller = motion == LF_THREAD_SELF || motion == LF_THREAD_CALLING;
    const PyThreadState *own = is_caller ? own_state(capturer, thread) : NULL;
    const PyThreadState *state = *found = own ? own : &capturer->state;
    if (!own && !lf_py_read_state(thread, &capturer->state)) {
        return LF_STACK_NO_STATE;
    }
    lf_address gc_frame = lf_py_gc_frame((lf_address)state->interp);
    bool is_whole = own ? lf_walk_own_frames(&capturer->walk, own, gc_frame)
                        : lf_walk_thread(&capturer->walk, state, gc_frame);
    return is_whole ? LF_STACK_READ : LF_STACK_UNREADABLE;
}

/* A greenlet of the async bridge has its callers in another; 0 if there are none. In the middle of
 * a switch, those are the thread's own frames. */
static lf_address bridge_caller(const lf_walk *walk, lf_py_thread thread) {
    lf_address caller = walk->root_reached ? lf_py_bridge_caller(thread.state) : 0;
    return walk->seen && walk->frames[0].address == caller ? 0 : caller;
}

static lf_stack_result capture(lf_stack_capturer *capturer, lf_py_thread thread,
                               lf_thread_motion motion, lf_captured_stack *captured) {
    const PyThreadState *state = NULL;
    lf_stack_result result = walk_thread(capturer, thread, motion, &state);
    if (result != LF_STACK_READ) {
        return result;
    }
    captured->holds_gil = holds_gil(state, thread.state);
    captured->step = state->context_ver;
    bool is_steady =
        motion == LF_THREAD_CALLING && state != &capturer->state && captured->holds_gil;
    captured->labels = is_steady ? lf_py_own_context_labels(state->context)
                                 : lf_py_context_labels((lf_address)state->context);
    captured->has_stale_line =
        motion != LF_THREAD_ASLEEP && runs_compiled_code(state, &capturer->walk);
    if (!capture_frames(capturer, captured) ||
        (motion != LF_THREAD_ASLEEP && !is_linked(capturer, state, captured->count))) {
        return LF_STACK_UNREADABLE;
    }
    lf_address caller = bridge_caller(&capturer->walk, thread);
    if (caller &&
        !(lf_walk_continue(&capturer->walk, caller) && capture_frames(capturer, captured))) {
        return LF_STACK_UNREADABLE;
    }
    capture_context_frames(capturer, captured);
    return LF_STACK_READ;
}

lf_stack_result lf_stack_capture(lf_stack_capturer *capturer, lf_py_thread thread,
                                 lf_thread_motion motion, lf_captured_stack *captured) {
    *captured = (lf_captured_stack){0};
    lf_stack_result result = capture(capturer, thread, motion, captured);
    if (result != LF_STACK_READ) {
        *captured = (lf_captured_stack){.holds_gil = captured->holds_gil};
    }
    return result;
}

size_t lf_stack_captured_size(const lf_captured_stack *captured) {
    return captured->count * sizeof *captured->frames + captured->copies.size +
           captured->texts.size;
}

void lf_stack_move_captured(lf_captured_stack *captured, void *memory) {
    lf_captured_frame *frames = memory;
    char *copies = (char *)(frames + captured->count);
    for (size_t i = 0; i < captured->count; i++) {
        frames[i] = captured->frames[i];
        size_t at = (lf_address)frames[i].code - (lf_address)captured->copies.data;
        if (at < captured->copies.size) {
            frames[i].code = (const lf_code *)(copies + at);
        }
    }
    if (captured->copies.size) {
        memcpy(copies, captured->copies.data, captured->copies.size);
    }
    if (captured->texts.size) {
        captured->texts.data =
            memcpy(copies + captured->copies.size, captured->texts.data, captured->texts.size);
    }
    captured->frames = frames;
    captured->copies.data = copies;
}

/* --- Moving threads --- */

/* How many of the `count` outermost frames of the first walk are in the last walk too. A frame that
 * has moved on through its own code is the same frame, but its callee is not. */
static size_t count_steady(const lf_stack_reader *reader, size_t count) {
    const lf_walk *walk = &reader->capturer.walk;
    size_t kept = lf_walk_kept(walk);
    size_t steady = 0;
    for (bool has_moved = false; steady < count && steady < kept && !has_moved; steady++) {
        const lf_walked_frame *first = &reader->first_walk[steady];
        const lf_walked_frame *last = lf_walk_frame(walk, kept - 1 - steady);
        if (first->address != last->address || first->code != last->code) {
            break;
        }
        has_moved = first->instruction != last->instruction;
    }
    return steady;
}

/* False if no frame would be left. */
static bool drop_innermost(lf_captured_stack *captured, size_t count) {
    if (!count) {
        return true;
    }
    count = captured->has_gap ? Py_MAX(count, LF_WALK_END) : count;
    if (count >= captured->count) {
        return false;
    }
    captured->frames += count;
    captured->count -= count;
    captured->lacks_leaf = true;
    captured->has_gap = captured->has_stale_line = false;
    return true;
}

static bool walk_again(lf_stack_capturer *capturer, lf_py_thread thread) {
    const PyThreadState *state = NULL;
    if (walk_thread(capturer, thread, LF_THREAD_MOVING, &state) != LF_STACK_READ) {
        return false;
    }
    lf_address caller = bridge_caller(&capturer->walk, thread);
    return !caller || lf_walk_continue(&capturer->walk, caller);
}

/* Cuts a stack that was just captured down to the frames that hold still. To wait for a whole stack
 * that does would favour the long calls. Each broken walk uses up one of the `tries`. */
static bool confirm(lf_stack_reader *reader, lf_py_thread thread, lf_captured_stack *captured,
                    int *tries) {
    lf_stack_capturer *capturer = &reader->capturer;
    size_t kept = lf_walk_kept(&capturer->walk);
    for (size_t i = 0; i < kept; i++) {
        reader->first_walk[i] = *lf_walk_frame(&capturer->walk, kept - 1 - i);
    }
    size_t steady = kept;
    for (int walks = 0; walks < CONFIRMING_WALKS;) {
        if (walk_again(capturer, thread)) {
            steady = count_steady(reader, steady);
            walks++;
        } else if (--*tries <= 0) {
            return false;
        }
    }
    /* Two requests can be in the very same frames. */
    lf_labels labels = lf_py_context_labels((lf_address)capturer->state.context);
    return !memcmp(&labels, &captured->labels, sizeof labels) &&
           drop_innermost(captured, kept - steady);
}

static lf_stack_result capture_moving(lf_stack_reader *reader, lf_py_thread thread,
                                      lf_captured_stack *captured) {
    for (int tries = MOVING_TRIES; tries > 0; tries--) {
        bool is_retry = tries < MOVING_TRIES;
        lf_stack_result result =
            lf_stack_capture(&reader->capturer, thread, LF_THREAD_MOVING, captured);
        if (result == LF_STACK_NO_STATE ||
            (result == LF_STACK_READ && confirm(reader, thread, captured, &tries))) {
            /* Calls break a chain, so a retry would give their time to the caller's own code. */
            captured->lacks_leaf |= is_retry && captured->count;
            return result;
        }
    }
    *captured = (lf_captured_stack){.holds_gil = captured->holds_gil};
    return LF_STACK_UNREADABLE;
}

/* --- Resolving --- */

bool lf_stack_resolve(lf_stack_reader *reader, const lf_captured_stack *captured, lf_stack *stack) {
    *stack = (lf_stack){
        .frames = reader->resolver.frames,
        .step = captured->step,
        .labels = captured->labels,
        .holds_gil = captured->holds_gil,
    };
    if (!lf_resolve_frames(&reader->resolver, captured, stack)) {
        *stack = (lf_stack){.frames = reader->resolver.frames, .holds_gil = captured->holds_gil};
        return false;
    }
    return true;
}

lf_stack_result lf_stack_read(lf_stack_reader *reader, lf_py_thread thread, lf_thread_motion motion,
                              lf_stack *stack) {
    lf_captured_stack captured;
    lf_stack_result result = motion == LF_THREAD_MOVING
                                 ? capture_moving(reader, thread, &captured)
                                 : lf_stack_capture(&reader->capturer, thread, motion, &captured);
    return lf_stack_resolve(reader, &captured, stack) ? result : LF_STACK_UNREADABLE;
}

bool lf_stack_describe(lf_stack_reader *reader, lf_frame_run run, lf_stack *stack) {
    lf_walk *walk = &reader->capturer.walk;
    for (size_t i = 0; i < run.count; i++) {
        walk->frames[i] = run.frames[run.from_root ? run.count - 1 - i : i];
    }
    walk->seen = run.count;
    walk->root_reached = run.from_root || !run.goes_on;
    *stack = (lf_stack){.frames = reader->resolver.frames};
    lf_captured_stack captured = {.labels.query = run.query,
                                  .lacks_leaf = run.from_root && run.goes_on};
    if (!capture_frames(&reader->capturer, &captured)) {
        return false;
    }
    capture_context_frames(&reader->capturer, &captured);
    return lf_resolve_frames(&reader->resolver, &captured, stack);
}
