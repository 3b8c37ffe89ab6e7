/* A thread that runs and gets nowhere.
 *
 * A stack cannot tell that from a long computation, but the registers can: whatever makes progress
 * keeps a count, a pointer or a number that changes, and its samples keep bringing new values. A
 * loop that waits for a flag has shown all of its values within a second.
 *
 * A runaway regular expression does have new values. It is known by the engine's own state. */
#include "sampler/detectors/stalls/state.h"

#include "base/file.h"
#include "base/hash.h"
#include "python/regex.h"

#include <stdio.h>
#include <stdlib.h>

#define BUSY_AFTER (500 * LF_MILLISECOND)
#define NOTABLE (3 * LF_SECOND)
#define LATEST_EVIDENCE (4500 * LF_MILLISECOND) /* a finding is due at five seconds */

enum {
    VALUES = 256,
    MAX_VALUES = 192,
    ENOUGH_SAMPLES = 50,
    SAMPLES_PER_IO_CHECK = 20,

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
    uint64_t io_bytes; /* the thread's, when it was last asked */

    lf_stall_timer regex;
    uint64_t line;
    unsigned samples_on_line, moves;
    lf_py_match match;
};

void lf_spin_end(lf_stalls *stalls, const lf_shared_thread *thread) {
    struct lf_spin *state = thread->stalls->spin;
    if (state) {
        lf_stall_end(stalls, thread, &state->spin, lf_clock_now());
        lf_stall_end(stalls, thread, &state->regex, lf_clock_now());
        lf_free(stalls->shared->budget, state);
    }
    thread->stalls->spin = NULL;
    thread->stalls->busy_since = 0;
}

bool lf_spin_needs_polls(const lf_shared_thread *thread) {
    const struct lf_spin *state = thread->stalls->spin;
    if (!state) {
        return false;
    }
    /* Without polls, the request for native frames would come too late. */
    bool lacks_evidence =
        state->spin.phase == LF_STALL_SEEN && state->spin.last - state->spin.first >= NOTABLE / 2;
    return lacks_evidence || state->regex.phase != LF_STALL_NONE;
}

/* The first stack stands for all the time before it, so one without native frames would outweigh
 * those that follow. */
static void report_with_evidence(lf_stalls *stalls, const lf_shared_thread *thread,
                                 lf_stall_timer *stall, const lf_thread_sample *sample) {
    if (sample->is_mixed || stall->last - stall->first >= LATEST_EVIDENCE) {
        lf_stall_give_evidence(stalls, thread, stall, sample);
    } else {
        stalls->shared->want_native(stalls->shared, thread);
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

/* A loop that copies a file has no new values: its progress is in the kernel. */
static bool has_done_io(struct lf_spin *state, const lf_shared_thread *thread) {
    char path[64];
    char text[256];
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/io", thread->tid);
    lf_file_text_at(path, text, sizeof text);
    const char *read = strstr(text, "rchar:");
    const char *written = strstr(text, "wchar:");
    uint64_t before = state->io_bytes;
    /* Through a pipe, the thread's own samples would count. */
    if (read && written && lf_read_method_in_use() != LF_READ_BY_PIPE) {
        state->io_bytes = strtoull(read + strlen("rchar:"), NULL, 10) +
                          strtoull(written + strlen("wchar:"), NULL, 10);
    }
    return state->io_bytes != before;
}

static void follow_spin(lf_stalls *stalls, const lf_shared_thread *thread,
                        const lf_thread_sample *sample) {
    struct lf_spin *state = thread->stalls->spin;
    lf_stall_timer *stall = &state->spin;
    bool checks_io = state->samples % SAMPLES_PER_IO_CHECK == SAMPLES_PER_IO_CHECK - 1;
    /* The first reading after a fresh start is only the base for the next. */
    if (makes_progress(state, sample->registers) || stall->phase == LF_STALL_NONE ||
        (checks_io && has_done_io(state, thread) && state->samples > SAMPLES_PER_IO_CHECK)) {
        lf_stall_end(stalls, thread, stall, sample->time);
        lf_stall_begin(stalls, stall, LF_STALL_SPIN, sample->time);
        state->novelty = 0;
        state->samples = 0;
    }
    stall->last = sample->time;
    if (++state->samples >= ENOUGH_SAMPLES && stall->last - stall->first >= NOTABLE) {
        report_with_evidence(stalls, thread, stall, sample);
    }
}

static uint64_t line_of(const lf_stack *stack) {
    lf_bytes name = stack->frames[0].name;
    return lf_hash_bytes(lf_hash_word(stack->depth, (uint64_t)stack->frames[0].line), name.data,
                         name.size);
}

static void follow_regex(lf_stalls *stalls, const lf_shared_thread *thread,
                         const lf_thread_sample *sample) {
    struct lf_spin *state = thread->stalls->spin;
    lf_stall_timer *stall = &state->regex;
    const lf_registers *registers = sample->registers;
    uint64_t line = line_of(&sample->stack);
    state->samples_on_line = line == state->line ? state->samples_on_line + 1 : 0;
    state->line = line;
    lf_py_match match = {0};
    if (state->samples_on_line && stall->phase != LF_STALL_NONE) {
        match = lf_py_read_match(state->match.address);
    } else if (state->samples_on_line % SAMPLES_PER_SEARCH == SAMPLES_PER_SEARCH - 1) {
        match =
            lf_py_find_match(registers->general, LF_REGISTERS, registers->general[lf_machine.sp]);
    }
    if (!match.address || match.subject != state->match.subject) {
        lf_stall_end(stalls, thread, stall, sample->time);
    }
    if (match.address && stall->phase == LF_STALL_NONE) {
        lf_stall_begin(stalls, stall, LF_STALL_REGEX, sample->time);
        state->moves = 0;
    } else if (match.address) {
        stall->last = sample->time;
        state->moves += match.progress != state->match.progress;
    }
    state->match = match;
    if (match.address && state->moves >= ENOUGH_MOVES && stall->last - stall->first >= NOTABLE) {
        report_with_evidence(stalls, thread, stall, sample);
    }
}

void lf_spin_see(lf_stalls *stalls, const lf_shared_thread *thread,
                 const lf_thread_sample *sample) {
    bool rests = sample->state != LF_STATE_RUNNING && sample->state != LF_STATE_GIL_WAIT;
    /* A library's own threads may poll by design. */
    if (rests || !sample->stack.depth) {
        lf_spin_end(stalls, thread);
        return;
    }
    if (!sample->is_sample || !sample->registers || !sample->registers->instruction) {
        return;
    }
    thread->stalls->busy_since =
        thread->stalls->busy_since ? thread->stalls->busy_since : sample->time;
    if (!thread->stalls->spin && sample->time - thread->stalls->busy_since >= BUSY_AFTER) {
        thread->stalls->spin = lf_alloc(stalls->shared->budget, sizeof *thread->stalls->spin);
    }
    if (thread->stalls->spin) {
        follow_spin(stalls, thread, sample);
        follow_regex(stalls, thread, sample);
    }
}
