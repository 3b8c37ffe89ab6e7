/* The plain Locks that a thread may hold. They record no owner, so its frames must tell. */
#include "python/locks/reader.h"

enum {
    MAX_LOOKUPS = 1024, /* a few milliseconds */
    MAX_DOTS = 2,       /* as in self.pool.lock */
};

static void add(lf_py_held_locks *held, lf_address lock, lf_py_hold_kind kind) {
    size_t i = 0;
    while (i < held->count && held->locks[i].lock != lock) {
        i++;
    }
    /* Guesses leave room for what is known. */
    size_t room = kind == LF_PY_HELD_PERHAPS ? LF_PY_MAX_HELD / 2 : LF_PY_MAX_HELD;
    if (lock && (i < held->count ? kind > held->locks[i].kind : i < room)) {
        held->locks[i] = (lf_py_held_lock){lock, kind};
        held->count += i == held->count;
    }
}

/* Before 3.13, a thread's state has a weak reference to the Lock that its joiners take. */
static void add_exit_lock(lf_py_lock_reader *reader) {
#if LF_PYTHON <= 12
    lf_address weak =
        lf_read_pointer(LF_FIELD(reader->thread.state, PyThreadState, on_delete_data));
    lf_address object = weak ? lf_read_pointer(LF_FIELD(weak, PyWeakReference, wr_object)) : 0;
    add(&reader->held, lf_lock_at(object).lock, LF_PY_HELD_UNTIL_EXIT);
#else
    (void)reader;
#endif
}

static void add_entered(lf_py_lock_reader *reader) {
    const lf_frame_copy *frame = &reader->frame;
    size_t depth = lf_frame_block_depth(frame);
    size_t end = depth <= frame->count - frame->locals ? frame->locals + depth : frame->count;
    for (size_t i = frame->locals; i < end; i++) {
        lf_address next = i + 1 < end ? frame->slots[i + 1] : 0;
        lf_address object = lf_object_of_exit(frame->slots[i], next);
        lf_py_wait found = lf_lock_at(object);
        if (found.kind == LF_PY_WAIT_LOCK &&
            (found.lock != reader->wait.lock || !reader->may_have_released)) {
            add(&reader->held, found.lock, LF_PY_HELD_IN_WITH);
        } else if (lf_type_at(object) == (lf_address)&PyGen_Type &&
                   reader->generator_count < LF_MAX_GENERATORS) {
            reader->generators[reader->generator_count++] = object;
        }
    }
}

static void add_reachable(lf_py_lock_reader *reader, lf_address object, int dots) {
    const lf_frame_copy *frame = &reader->frame;
    lf_py_wait found = lf_lock_at(object);
    if (found.kind == LF_PY_WAIT_LOCK && found.lock != reader->wait.lock) {
        add(&reader->held, found.lock, LF_PY_HELD_PERHAPS);
    }
    if (!object || found.kind || !dots) {
        return;
    }
    lf_address class = lf_type_at(object);
    if (class != (lf_address)&PyModule_Type && class != (lf_address)&PyType_Type &&
        !(lf_read_pointer(LF_FIELD(class, PyTypeObject, tp_flags)) & Py_TPFLAGS_HEAPTYPE)) {
        return;
    }
    for (size_t i = 0; i < frame->name_count && reader->lookups-- > 0; i++) {
        lf_address value = lf_py_attribute(object, frame->names[i]);
        add_reachable(reader, value ? value : lf_py_attribute(class, frame->names[i]), dots - 1);
    }
}

/* A worker that is parked on a Lock of its own has called `acquire` only for that. */
static bool has_acquired(const lf_py_lock_reader *reader, bool is_innermost) {
    const lf_frame_copy *frame = &reader->frame;
    bool is_in_acquire =
        is_innermost && !lf_frame_is_entering(frame) &&
        (reader->wait.kind == LF_PY_WAIT_LOCK || reader->wait.kind == LF_PY_WAIT_RLOCK);
    return lf_frame_calls_so_far(frame, LF_NAME_ACQUIRE) - is_in_acquire >
           lf_frame_calls_so_far(frame, LF_NAME_RELEASE);
}

static void add_referenced(lf_py_lock_reader *reader) {
    const lf_frame_copy *frame = &reader->frame;
    for (size_t i = 0; i < frame->locals; i++) {
        add_reachable(reader, lf_unwrap(frame->slots[i]), MAX_DOTS);
    }
    for (size_t i = 0; i < frame->name_count; i++) {
        add_reachable(reader, lf_py_dict_get(frame->globals, frame->names[i]), MAX_DOTS);
    }
}

static void search_frame(lf_py_lock_reader *reader, size_t index, bool is_innermost) {
    const lf_frame_copy *frame = &reader->frame;
    if (!lf_frame_read(reader, index)) {
        return;
    }
    reader->may_have_released = reader->may_have_released ||
                                lf_frame_calls_so_far(frame, LF_NAME_RELEASE) ||
                                lf_frame_name(frame, LF_NAME_RELEASE_SAVE) != LF_NOT_NAMED;
    add_entered(reader);
    if (reader->lookups > 0 && has_acquired(reader, is_innermost)) {
        add_referenced(reader);
    }
}

const lf_py_held_locks *lf_py_read_held_locks(lf_py_lock_reader *reader) {
    reader->held.count = reader->generator_count = 0;
    reader->lookups = MAX_LOOKUPS;
    reader->may_have_released = false;
    add_exit_lock(reader);
    for (size_t i = 0; i < lf_walk_kept(&reader->walk); i++) {
        search_frame(reader, i, i == 0);
    }
    for (size_t i = 0; i < reader->generator_count; i++) {
        lf_frames_find_in_generator(reader, reader->generators[i]);
        search_frame(reader, 0, false);
    }
    return &reader->held;
}
