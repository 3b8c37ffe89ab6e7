/* Copies a frame's slots, and the names that its code uses. */
#include "python/locks/reader.h"

lf_py_lock_reader *lf_py_lock_reader_new(lf_budget *budget) {
    return lf_alloc(budget, sizeof(lf_py_lock_reader));
}

void lf_py_lock_reader_forget(lf_py_lock_reader *reader) {
    memset(reader->lockless, 0, sizeof reader->lockless);
}

void lf_frames_find(lf_py_lock_reader *reader, lf_py_thread thread) {
    PyThreadState state;
    if (!lf_py_read_state(thread, &state) || !lf_walk_thread(&reader->walk, &state, 0)) {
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
        frame->slots[i] = lf_untagged(frame->slots[i]);
    }
    return true;
}

static bool read_names(lf_frame_copy *frame) {
    lf_address tuple = (lf_address)frame->code.co_names;
    size_t count = at_most(LF_READ_SIZE(tuple), LF_MAX_CODE_NAMES);
    lf_address strings[LF_MAX_CODE_NAMES];
    struct iovec hashes[LF_MAX_CODE_NAMES];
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
    lf_address first = walked->address + LF_LOCALS_OFFSET;
#if LF_PYTHON >= 11
    frame->bytecode = (lf_address)(walked->instruction - offset);
    size_t locals = (size_t)frame->code.co_nlocalsplus;
#else
    frame->bytecode = LF_FIELD((lf_address)frame->code.co_code, PyBytesObject, ob_sval);
    size_t locals = ((lf_address)raw.f_valuestack - first) / sizeof first;
#endif
    return read_slots(frame, first, locals) && read_names(frame);
}

bool lf_frame_read(lf_py_lock_reader *reader, size_t index) {
    return index < lf_walk_kept(&reader->walk) &&
           copy_frame(&reader->frame, lf_walk_frame(&reader->walk, index));
}

bool lf_frame_read_generator(lf_py_lock_reader *reader, lf_address generator) {
    lf_parsed_frame parsed = lf_frame_at(lf_generator_frame(generator));
    return parsed.kind == LF_PYTHON_FRAME && copy_frame(&reader->frame, &parsed.frame);
}

int lf_frame_name(const lf_frame_copy *frame, lf_py_name name) {
    for (size_t i = 0; i < frame->name_count; i++) {
        if (frame->names[i] == lf_py_keys[name]) {
            return (int)i;
        }
    }
    return LF_NOT_NAMED;
}
