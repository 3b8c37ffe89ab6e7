/* The locks that a thread may hold, and where it took them. A plain Lock records no owner, and no
 * lock records a place, so the thread's frames must tell. */
#include "python/locks/reader.h"

#include "base/hash.h"

static void add(lf_py_held_locks *held, lf_py_held_lock hold) {
    size_t i = 0;
    while (i < held->count && held->locks[i].lock != hold.lock) {
        i++;
    }
    /* Guesses leave room for what is known. On equal evidence the outer frame wins: it took an
     * RLock first. */
    size_t room = hold.kind == LF_PY_HELD_PERHAPS ? LF_PY_MAX_HELD / 2 : LF_PY_MAX_HELD;
    if (hold.lock && (i < held->count ? hold.kind >= held->locks[i].kind : i < room)) {
        held->locks[i] = hold;
        held->count += i == held->count;
    }
}

/* Before 3.13, a thread's state has a weak reference to the Lock that its joiners take. */
static void add_exit_lock(lf_py_lock_reader *reader, lf_py_thread thread) {
#if LF_PYTHON <= 12
    lf_address weak = LF_READ_FIELD(thread.state, PyThreadState, on_delete_data);
    lf_address object = LF_READ_FIELD(weak, PyWeakReference, wr_object);
    add(&reader->held,
        (lf_py_held_lock){lf_lock_at(object).lock, LF_PY_HELD_UNTIL_EXIT, .offset = -1});
#else
    (void)reader, (void)thread;
#endif
}

/* `place` has the frame that is searched; or for a generator, the statement that has entered it. */
static void add_entered(lf_py_lock_reader *reader, size_t depth, lf_py_held_lock place) {
    const lf_frame_copy *frame = &reader->frame;
    size_t end = depth <= frame->count - frame->locals ? frame->locals + depth : frame->count;
    for (size_t i = frame->locals; i < end; i++) {
        lf_address next = i + 1 < end ? frame->slots[i + 1] : 0;
        lf_address object = lf_object_of_exit(frame->slots[i], next);
        if (!object) {
            continue;
        }
        lf_py_held_lock hold = place;
        hold.lock = lf_lock_at(object).lock;
        hold.kind = LF_PY_HELD_IN_WITH;
        hold.offset =
            place.generator ? place.offset : lf_frame_with_offset(frame, i - frame->locals);
        if (hold.lock && (hold.lock != reader->wait.lock || !reader->may_have_released)) {
            add(&reader->held, hold);
        } else if (lf_type_at(object) == (lf_address)&PyGen_Type &&
                   reader->generator_count < LF_MAX_GENERATORS) {
            hold.generator = object;
            reader->generators[reader->generator_count++] = hold;
        }
    }
}

typedef struct {
    lf_py_lock_reader *reader;
    lf_py_held_lock hold;
} held_lock_guess;

static bool add_guess(void *context, const lf_lock_reference *reference) {
    held_lock_guess *guess = context;
    if (reference->lock != guess->reader->wait.lock) {
        guess->hold.lock = reference->lock;
        add(&guess->reader->held, guess->hold);
    }
    return false;
}

/* A worker that is parked on a Lock of its own has called `acquire` only for that. */
static bool is_in_acquire(const lf_py_lock_reader *reader, lf_py_held_lock place) {
    return !place.frame && !place.generator && !lf_frame_is_entering(&reader->frame) &&
           (reader->wait.kind == LF_PY_WAIT_LOCK || reader->wait.kind == LF_PY_WAIT_RLOCK);
}

/* False if no frame at this instruction can tell anything of locks. */
static bool search_frame(lf_py_lock_reader *reader, lf_py_held_lock place) {
    lf_frame_copy *frame = &reader->frame;
    size_t depth = lf_frame_block_depth(frame);
    lf_method_calls acquires = lf_frame_calls_so_far(frame, LF_KEY_ACQUIRE);
    int releases = lf_frame_calls_so_far(frame, LF_KEY_RELEASE).count;
    bool may_release = releases || lf_frame_name(frame, LF_KEY_RELEASE_SAVE) != LF_NOT_NAMED;
    reader->may_have_released = reader->may_have_released || may_release;
    add_entered(reader, depth, place);
    bool concerns_locks = depth || acquires.count || may_release;
    if (acquires.count && is_in_acquire(reader, place)) {
        frame->offset = (size_t)acquires.last_offset; /* leaves out the call that waits */
        acquires = lf_frame_calls_so_far(frame, LF_KEY_ACQUIRE);
    }
    reader->held.calls_acquire = reader->held.calls_acquire || acquires.count > releases;
    if (reader->lookups > 0 && acquires.count > releases) {
        held_lock_guess guess = {reader, place};
        guess.hold.kind = LF_PY_HELD_PERHAPS;
        guess.hold.offset = place.generator ? place.offset : acquires.last_offset;
        lf_frame_visit_references(reader, LF_MAX_DOTS, add_guess, &guess);
    }
    return concerns_locks;
}

const lf_py_held_locks *lf_py_read_held_locks(lf_py_lock_reader *reader, lf_py_thread thread,
                                              lf_py_wait wait, bool guesses) {
    reader->wait = wait;
    reader->held.count = reader->generator_count = 0;
    reader->held.calls_acquire = false;
    reader->lookups = guesses ? LF_MAX_LOOKUPS : 0;
    reader->may_have_released = false;
    if (!lf_py_can_read(LF_PY_LOCKS)) {
        return &reader->held;
    }
    lf_frames_find(reader, thread);
    add_exit_lock(reader, thread);
    for (size_t i = 0; i < lf_walk_kept(&reader->walk); i++) {
        const lf_walked_frame *walked = lf_walk_frame(&reader->walk, i);
        uint64_t place = lf_hash_word(lf_hash_word(0, walked->code), (uint64_t)walked->instruction);
        uint64_t *lockless = &reader->lockless[place % LF_LOCKLESS_PLACES];
        if (*lockless != place && lf_frame_read(reader, i) &&
            !search_frame(reader, (lf_py_held_lock){.frame = (uint16_t)i})) {
            *lockless = place;
        }
    }
    for (size_t i = 0; i < reader->generator_count; i++) {
        if (lf_frame_read_generator(reader, reader->generators[i].generator)) {
            search_frame(reader, reader->generators[i]);
        }
    }
    return &reader->held;
}

const lf_py_held_lock *lf_py_read_hold(lf_py_lock_reader *reader, lf_py_thread thread,
                                       lf_py_wait wait, lf_address lock) {
    const lf_py_held_locks *held = lf_py_read_held_locks(reader, thread, wait, false);
    if (lock && held->calls_acquire && !lf_py_find_held(held->locks, held->count, lock)) {
        lf_py_read_held_locks(reader, thread, wait, true);
    }
    return lf_py_find_held(held->locks, held->count, lock);
}

bool lf_py_held_lock_origin(lf_py_lock_reader *reader, const lf_py_held_lock *held,
                            lf_stack_reader *stacks, lf_stack *origin) {
    lf_walk *walk = &reader->walk;
    size_t end = walk->seen < LF_WALK_END ? walk->seen : LF_WALK_END;
    if (held->offset < 0 || held->frame >= end) {
        return false;
    }
    lf_walked_frame *taker = &walk->frames[held->frame];
    taker->instruction += held->offset - lf_code_offset(taker, NULL);
    lf_frame_run run = {.frames = taker, .count = end - held->frame, .goes_on = end < walk->seen};
    return lf_stack_describe(stacks, run, origin);
}
