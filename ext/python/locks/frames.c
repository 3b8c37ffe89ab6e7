/* Copies a frame's slots, and the names that its code uses. */
#include "python/locks/reader.h"

lf_py_key lf_lock_names[LF_NAME_COUNT];

bool lf_py_locks_prepare(void) {
    static const char *const names[LF_NAME_COUNT] = {
        [LF_NAME_ACQUIRE] = "acquire",
        [LF_NAME_RELEASE] = "release",
        [LF_NAME_RELEASE_SAVE] = "_release_save",
        [LF_NAME_INNER_LOCK] = "_lock",
        [LF_NAME_GENERATOR] = "gen",
    };
    return lf_py_keys_of_names(names, LF_NAME_COUNT, lf_lock_names);
}

lf_py_lock_reader *lf_py_lock_reader_new(lf_budget *budget) {
    return lf_alloc(budget, sizeof(lf_py_lock_reader));
}

void lf_py_lock_reader_forget(lf_py_lock_reader *reader) {
    memset(reader->lockless, 0, sizeof reader->lockless);
}

void lf_frames_find(lf_py_lock_reader *reader) {
    PyThreadState state;
    lf_address top = 0;
    if (!lf_read(&state, reader->thread.state, sizeof state) ||
        state.thread_id != reader->thread.pthread || !lf_py_top_frame(&state, &top) ||
        !lf_walk_frames(&reader->walk, top, 0)) {
        reader->walk.seen = 0;
    }
}

static size_t at_most(size_t count, size_t limit) {
    return count < limit ? count : limit;
}

static bool read_slots(lf_frame_copy *frame, lf_address first, size_t locals) {
    size_t stack = at_most((size_t)frame->code.co_stacksize, LF_MAX_SLOTS / 2);
    frame->locals = at_most(locals, LF_MAX_SLOTS - stack);
    frame->count = frame->locals + stack;
    frame->lost_locals = locals - frame->locals;
    first += frame->lost_locals * sizeof first;
    if (!lf_read(frame->slots, first, frame->count * sizeof first)) {
        return false;
    }
    for (size_t i = 0; i < frame->count; i++) {
        frame->slots[i] &= ~(lf_address)3; /* the tags of 3.14 */
    }
    return true;
}

static bool read_names(lf_frame_copy *frame) {
    lf_address tuple = (lf_address)frame->code.co_names;
    size_t count = at_most(lf_read_pointer(LF_FIELD(tuple, PyVarObject, ob_size)), LF_MAX_NAMES);
    lf_address strings[LF_MAX_NAMES];
    struct iovec hashes[LF_MAX_NAMES];
    frame->name_count = count;
    if (!count) {
        return true;
    }
    if (!lf_read(strings, LF_FIELD(tuple, PyTupleObject, ob_item), count * sizeof *strings)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        hashes[i] = lf_piece(LF_FIELD(strings[i], PyASCIIObject, hash), sizeof(lf_py_key));
    }
    return lf_gather(frame->names, hashes, count);
}

static bool copy_frame(lf_frame_copy *frame, const lf_walked_frame *walked) {
    lf_raw_frame raw;
    if (!lf_read(&raw, walked->address, LF_FRAME_SIZE) ||
        !lf_code_read_header(walked->code, &frame->code)) {
        return false;
    }
    int32_t offset = lf_code_offset(walked, NULL);
    if (offset < 0) {
        return false;
    }
    frame->address = walked->address;
    frame->globals = (lf_address)raw.f_globals;
    frame->offset = (size_t)offset;
#if LF_PYTHON >= 11
    frame->bytecode = (lf_address)(walked->instruction - offset);
    lf_address first = LF_FIELD(walked->address, lf_raw_frame, localsplus);
    size_t locals = (size_t)frame->code.co_nlocalsplus;
#else
    frame->bytecode = LF_FIELD((lf_address)frame->code.co_code, PyBytesObject, ob_sval);
    lf_address first = LF_FIELD(walked->address, lf_raw_frame, f_localsplus);
    size_t locals = ((lf_address)raw.f_valuestack - first) / sizeof first;
#endif
    return read_slots(frame, first, locals) && read_names(frame);
}

bool lf_frame_read(lf_py_lock_reader *reader, size_t index) {
    return index < lf_walk_kept(&reader->walk) &&
           copy_frame(&reader->frame, lf_walk_frame(&reader->walk, index));
}

bool lf_frame_read_generator(lf_py_lock_reader *reader, lf_address generator) {
#if LF_PYTHON >= 11
    lf_address address = LF_FIELD(generator, PyGenObject, gi_iframe);
#else
    lf_address address = lf_read_pointer(LF_FIELD(generator, PyGenObject, gi_frame));
#endif
    lf_raw_frame raw;
    lf_address previous = 0;
    lf_walked_frame walked = {.address = address};
    return lf_read(&raw, address, LF_FRAME_SIZE) &&
           lf_walk_parse(&raw, &walked, &previous) == LF_PYTHON_FRAME &&
           copy_frame(&reader->frame, &walked);
}

int lf_frame_name(const lf_frame_copy *frame, lf_lock_name name) {
    for (size_t i = 0; i < frame->name_count; i++) {
        if (frame->names[i] == lf_lock_names[name]) {
            return (int)i;
        }
    }
    return LF_NOT_NAMED;
}
