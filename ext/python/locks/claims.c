/* The plain Locks that a thread may hold. They record no owner, so its frames must tell. */
#include "python/locks/reader.h"

enum {
    MAX_LOOKUPS = 1024, /* a few milliseconds */
    MAX_DOTS = 2,       /* as in self.pool.lock */
};

static void add(lf_py_claims *claims, lf_address lock, lf_py_claim_kind kind) {
    size_t i = 0;
    while (i < claims->count && claims->claims[i].lock != lock) {
        i++;
    }
    /* Guesses leave room for what is known. */
    size_t room = kind == LF_PY_CLAIM_MENTIONED ? LF_PY_MAX_CLAIMS / 2 : LF_PY_MAX_CLAIMS;
    if (lock && (i < claims->count ? kind > claims->claims[i].kind : i < room)) {
        claims->claims[i] = (lf_py_claim){lock, kind};
        claims->count += i == claims->count;
    }
}

/* Before 3.13, a thread's state has a weak reference to the Lock that its joiners take. */
static void add_lifelong(lf_py_lock_reader *reader) {
#if LF_PYTHON <= 12
    lf_address weak =
        lf_read_pointer(LF_FIELD(reader->thread.state, PyThreadState, on_delete_data));
    lf_address object = weak ? lf_read_pointer(LF_FIELD(weak, PyWeakReference, wr_object)) : 0;
    add(&reader->claims, lf_lock_at(object).lock, LF_PY_CLAIM_LIFELONG);
#else
    (void)reader;
#endif
}

static void add_entered(lf_py_lock_reader *reader) {
    const lf_open_frame *frame = &reader->frame;
    size_t depth = lf_frame_block_depth(frame);
    size_t end = depth <= frame->count - frame->locals ? frame->locals + depth : frame->count;
    for (size_t i = frame->locals; i < end; i++) {
        lf_address next = i + 1 < end ? frame->slots[i + 1] : 0;
        lf_address object = lf_object_of_exit(frame->slots[i], next);
        lf_py_wait found = lf_lock_at(object);
        if (found.kind == LF_PY_WAIT_LOCK &&
            (found.lock != reader->wait.lock || !reader->may_have_let_go)) {
            add(&reader->claims, found.lock, LF_PY_CLAIM_ENTERED);
        } else if (lf_type_at(object) == (lf_address)&PyGen_Type &&
                   reader->generator_count < LF_MAX_GENERATORS) {
            reader->generators[reader->generator_count++] = object;
        }
    }
}

static void mention(lf_py_lock_reader *reader, lf_address object, int dots) {
    const lf_open_frame *frame = &reader->frame;
    lf_py_wait found = lf_lock_at(object);
    if (found.kind == LF_PY_WAIT_LOCK && found.lock != reader->wait.lock) {
        add(&reader->claims, found.lock, LF_PY_CLAIM_MENTIONED);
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
        mention(reader, value ? value : lf_py_attribute(class, frame->names[i]), dots - 1);
    }
}

/* A worker that is parked on a Lock of its own has called `acquire` only for that. */
static bool has_acquired(const lf_py_lock_reader *reader, bool is_innermost) {
    const lf_open_frame *frame = &reader->frame;
    bool is_in_acquire =
        is_innermost && !lf_frame_is_entering(frame) &&
        (reader->wait.kind == LF_PY_WAIT_LOCK || reader->wait.kind == LF_PY_WAIT_RLOCK);
    return lf_frame_calls_so_far(frame, LF_NAME_ACQUIRE) - is_in_acquire >
           lf_frame_calls_so_far(frame, LF_NAME_RELEASE);
}

static void add_mentioned(lf_py_lock_reader *reader) {
    const lf_open_frame *frame = &reader->frame;
    for (size_t i = 0; i < frame->locals; i++) {
        mention(reader, lf_unwrap(frame->slots[i]), MAX_DOTS);
    }
    for (size_t i = 0; i < frame->name_count; i++) {
        mention(reader, lf_py_dict_get(frame->globals, frame->names[i]), MAX_DOTS);
    }
}

static void search_frame(lf_py_lock_reader *reader, size_t index, bool is_innermost) {
    const lf_open_frame *frame = &reader->frame;
    if (!lf_frame_open(reader, index)) {
        return;
    }
    reader->may_have_let_go = reader->may_have_let_go ||
                              lf_frame_calls_so_far(frame, LF_NAME_RELEASE) ||
                              lf_frame_name(frame, LF_NAME_RELEASE_SAVE) != LF_NOT_NAMED;
    add_entered(reader);
    if (reader->lookups > 0 && has_acquired(reader, is_innermost)) {
        add_mentioned(reader);
    }
}

const lf_py_claims *lf_py_read_claims(lf_py_lock_reader *reader) {
    reader->claims.count = reader->generator_count = 0;
    reader->lookups = MAX_LOOKUPS;
    reader->may_have_let_go = false;
    add_lifelong(reader);
    for (size_t i = 0; i < lf_walk_kept(&reader->walk); i++) {
        search_frame(reader, i, i == 0);
    }
    for (size_t i = 0; i < reader->generator_count; i++) {
        lf_frames_find_in_generator(reader, reader->generators[i]);
        search_frame(reader, 0, false);
    }
    return &reader->claims;
}
