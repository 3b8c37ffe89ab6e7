/* From a futex to the object that a thread waits for.
 *
 * Where a lock is a semaphore, that is the futex, and only the caller's frame leads to the object.
 * Where it is a PyMutex, the futex is a semaphore in the waiter's entry in the parking lot, right
 * after the address that it is parked on. */
#include "python/locks/reader.h"

static lf_py_wait search_slots(const lf_frame_copy *frame, lf_address futex, lf_address parked) {
    lf_py_wait found = {0};
    for (size_t i = 0; i < frame->count; i++) {
        lf_address object = lf_object_behind(frame->slots[i]);
        lf_address first_word = lf_read_word_of(object, sizeof(PyObject));
        if (!first_word) {
            continue;
        }
        /* A stale slot may lead to a freed lock that had the same semaphore. It has no owner. */
        lf_py_wait wait = first_word == futex ? lf_lock_at(object) : lf_handle_at(object, parked);
        if (wait.owner && lf_read_pointer(wait.owner)) {
            return wait;
        }
        found = wait.kind == LF_PY_WAIT_LOCK || !found.kind ? wait : found;
    }
    return found;
}

lf_py_wait lf_py_read_wait(lf_py_lock_reader *reader, lf_py_thread thread, lf_address futex) {
    lf_frames_find(reader, thread);
    if (!lf_py_can_read(LF_PY_LOCKS) || !lf_frame_read(reader, 0)) {
        return (lf_py_wait){0};
    }
    lf_address parked = LF_PYTHON >= 13 ? lf_read_pointer(futex - sizeof parked) : 0;
    lf_py_wait wait = lf_lock_at(parked ? parked - sizeof(PyObject) : 0);
    if (!wait.kind || wait.lock != parked) {
        wait = search_slots(&reader->frame, futex, parked);
    }
    /* Condition.wait sleeps on a Lock of its own, which stands for a notification. */
    bool is_notification = wait.kind == LF_PY_WAIT_LOCK &&
                           lf_frame_name(&reader->frame, LF_KEY_RELEASE_SAVE) != LF_NOT_NAMED;
    return is_notification ? (lf_py_wait){0} : wait;
}
