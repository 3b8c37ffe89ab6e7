/* A thread that runs and gets nowhere.
 *
 * A stack cannot tell that from a long computation, but the registers can: whatever makes progress
 * keeps a count, a pointer or a number that changes, and its samples keep bringing new values. A
 * loop that waits for a flag has shown all of its values within a second.
 *
 * A runaway regular expression does have new values. It is known by the engine's own state. */
#include "sampler/detectors/stalls/stall.h"

#include "base/hash.h"
#include "python/regex.h"
#include "sampler/native/native.h"

#define BUSY_AFTER (500 * LF_MILLISECOND)
#define NOTABLE (3 * LF_SECOND)
#define LATEST_EVIDENCE (4500 * LF_MILLISECOND) /* a finding is due at five seconds */

enum {
    VALUES = 256,
    MAX_VALUES = 192,
    ENOUGH_SAMPLES = 50,

    /* Each sample with a new value counts this much, and each other takes off one. So a spin may
     * have one in thirty, from the kernel or from handing over the GIL. */
    NOVELTY = 30,
    PROGRESS = 100,

    SAMPLES_PER_SEARCH = 10,
    ENOUGH_MOVES = 3,
};

struct lf_spin {
    lf_stall_timer spin;
    uint32_t values[VALUES];
    unsigned value_count, samples;
    int novelty;

    lf_stall_timer regex;
    uint64_t place;
    unsigned samples_in_place, moves;
    lf_py_match match;
};

void lf_spin_end(lf_sampler_state *watch, lf_sampled_thread *thread) {
    struct lf_spin *state = thread->spin;
    if (state) {
        lf_stall_end(watch, thread, &state->spin, lf_clock_now());
        lf_stall_end(watch, thread, &state->regex, lf_clock_now());
        lf_free(watch->budget, state);
    }
    thread->spin = NULL;
    thread->busy_since = 0;
}

bool lf_spin_needs_polls(const lf_sampled_thread *thread) {
    const struct lf_spin *state = thread->spin;
    if (!state) {
        return false;
    }
    /* A doze would put off the asking for native frames. */
    bool lacks_evidence =
        state->spin.phase == LF_STALL_SEEN && state->spin.last - state->spin.first >= NOTABLE / 2;
    return lacks_evidence || state->regex.phase != LF_STEP_NONE;
}

/* The first stack stands for all the time before it, so one without native frames would outweigh
 * those that follow. */
static void testify(lf_sampler_state *watch, lf_sampled_thread *thread, lf_stall_timer *step,
                    const lf_thread_sample *seen) {
    if (seen->is_mixed || step->last - step->first >= LATEST_EVIDENCE) {
        lf_stall_give_evidence(watch, thread, step, seen);
    } else {
        lf_native_ask(watch, thread);
    }
}

static bool is_new(struct lf_spin *state, uint64_t value) {
    uint32_t hash = (uint32_t)lf_hash_word(0, value) | 1;
    size_t slot = hash / 2 % VALUES;
    while (state->values[slot] && state->values[slot] != hash) {
        slot = (slot + 1) % VALUES;
    }
    bool is_new = !state->values[slot];
    state->values[slot] = hash;
    state->value_count += is_new;
    return is_new;
}

static bool makes_progress(struct lf_spin *state, const lf_registers *registers) {
    _Static_assert(MAX_VALUES + LF_REGISTERS + 1 < VALUES, "the table keeps a free slot");
    /* A signal that was held back shows nothing of the work that went on meanwhile. */
    bool any_new =
        is_new(state, registers->vectors) || lf_machine_has_unblocked(registers->general);
    for (size_t i = 0; i < LF_REGISTERS; i++) {
        lf_address value = registers->general[i];
        any_new = (value != registers->instruction && is_new(state, value)) || any_new;
    }
    state->novelty = any_new ? state->novelty + NOVELTY : state->novelty - (state->novelty > 0);
    bool is_full = state->value_count > MAX_VALUES;
    if (is_full) {
        memset(state->values, 0, sizeof state->values);
        state->value_count = 0;
    }
    return is_full || state->novelty > PROGRESS;
}

static void follow_spin(lf_sampler_state *watch, lf_sampled_thread *thread,
                        const lf_thread_sample *seen) {
    struct lf_spin *state = thread->spin;
    lf_stall_timer *step = &state->spin;
    if (makes_progress(state, seen->registers) || step->phase == LF_STEP_NONE) {
        lf_stall_end(watch, thread, step, seen->time);
        lf_stall_begin(watch, step, LF_STALL_SPIN, seen->time);
        state->novelty = 0;
        state->samples = 0;
    }
    step->last = seen->time;
    if (++state->samples >= ENOUGH_SAMPLES && step->last - step->first >= NOTABLE) {
        testify(watch, thread, step, seen);
    }
}

static uint64_t place_of(const lf_stack *stack) {
    lf_bytes name = lf_stack_bytes(stack, stack->frames[0].name);
    return lf_hash_bytes(lf_hash_word(stack->depth, (uint64_t)stack->frames[0].line), name.data,
                         name.size);
}

static void follow_regex(lf_sampler_state *watch, lf_sampled_thread *thread,
                         const lf_thread_sample *seen) {
    struct lf_spin *state = thread->spin;
    lf_stall_timer *step = &state->regex;
    const lf_registers *registers = seen->registers;
    uint64_t place = place_of(&seen->stack);
    state->samples_in_place = place == state->place ? state->samples_in_place + 1 : 0;
    state->place = place;
    lf_py_match match = {0};
    if (state->samples_in_place && step->phase != LF_STEP_NONE) {
        match = lf_py_read_match(state->match.address);
    } else if (state->samples_in_place % SAMPLES_PER_SEARCH == SAMPLES_PER_SEARCH - 1) {
        match =
            lf_py_find_match(registers->general, LF_REGISTERS, registers->general[lf_machine.sp]);
    }
    if (!match.address || match.subject != state->match.subject) {
        lf_stall_end(watch, thread, step, seen->time);
    }
    if (match.address && step->phase == LF_STEP_NONE) {
        lf_stall_begin(watch, step, LF_STALL_REGEX, seen->time);
        state->moves = 0;
    } else if (match.address) {
        step->last = seen->time;
        state->moves += match.progress != state->match.progress;
    }
    state->match = match;
    if (match.address && state->moves >= ENOUGH_MOVES && step->last - step->first >= NOTABLE) {
        testify(watch, thread, step, seen);
    }
}

void lf_spin_see(lf_sampler_state *watch, lf_sampled_thread *thread, const lf_thread_sample *seen) {
    bool rests = seen->state != LF_STATE_RUNNING && seen->state != LF_STATE_GIL_WAIT;
    /* A library's own threads may poll by design. */
    if (rests || !seen->stack.depth) {
        lf_spin_end(watch, thread);
        return;
    }
    if (!seen->is_sample || !seen->registers || !seen->registers->instruction) {
        return;
    }
    thread->busy_since = thread->busy_since ? thread->busy_since : seen->time;
    if (!thread->spin && seen->time - thread->busy_since >= BUSY_AFTER) {
        thread->spin = lf_alloc(watch->budget, sizeof *thread->spin);
    }
    if (thread->spin) {
        follow_spin(watch, thread, seen);
        follow_regex(watch, thread, seen);
    }
}
