#include "sampler/native/native.h"

#include "python/evaluator.h"
#include "sampler/capture/capture.h"
#include "sampler/native/mixer.h"

#define LOAD_PATIENCE (200 * LF_MILLISECOND)
#define ASKED_FOR (2 * LF_SECOND)

static const char NOTE_LOADING[] =
    "Native frames wait for libdw to load, and a thread of the program is keeping the dynamic "
    "loader busy.";
static const char NOTE_MEMORY[] =
    "There is too little room for native frames and their names. Raise --profiler-memory.";
static const char NOTE_READ[] =
    "Only a thread that records itself has native frames while it runs. See capture_note.";

struct lf_native {
    /* The program may be stuck inside the loader, and the sampler must not wait for that. */
    lf_thread loader;
    const char *refusal;
    atomic_bool has_loaded;

    lf_unwinder *unwinder;
    lf_mixer *mixer;
    bool was_short;
    lf_time asked_until;
};

static void load(void *argument) {
    struct lf_native *native = argument;
    native->refusal = lf_unwinder_load();
    native->has_loaded = true;
}

static bool make_ready(lf_sampler_state *watch) {
    lf_budget *budget = watch->native_budget;
    if (!watch->native) {
        watch->native = lf_alloc(budget, sizeof *watch->native);
    }
    struct lf_native *native = watch->native;
    if (!native || native->mixer) {
        return native;
    }
    if (!native->has_loaded) {
        lf_thread_start(&native->loader, "liveflame-load", load, native);
        return false;
    }
    if (!lf_thread_join(&native->loader) || native->refusal) {
        return false;
    }
    native->unwinder = native->unwinder ? native->unwinder : lf_unwinder_new(budget, LF_DEBUG_ROOT);
    lf_native_frame evaluator;
    if (native->unwinder && lf_capture_prepare_snapshots(budget) &&
        lf_unwinder_describe(native->unwinder, lf_py_evaluator_address(), &evaluator) &&
        (native->mixer = lf_alloc(budget, sizeof *native->mixer))) {
        native->mixer->module = evaluator.module;
        native->mixer->evaluator = evaluator.function;
        native->mixer->is_plumbing = lf_py_is_plumbing;
    }
    native->was_short = !native->mixer;
    return native->mixer;
}

static bool is_ready(const lf_sampler_state *watch) {
    return watch->native && watch->native->mixer;
}

void lf_native_prepare(lf_sampler_state *watch) {
    lf_time give_up = lf_clock_now() + LOAD_PATIENCE;
    while (!make_ready(watch) && watch->native && watch->native->loader.started &&
           lf_clock_now() < give_up) {
        nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    }
    lf_native_update(watch);
}

void lf_native_ask(lf_sampler_state *watch, lf_sampled_thread *thread) {
    make_ready(watch);
    if (watch->native) {
        thread->native_until = watch->native->asked_until =
            lf_clock_now() + ASKED_FOR + watch->period;
    }
    lf_native_update(watch);
}

bool lf_native_is_wanted(const lf_sampler_state *watch, const lf_sampled_thread *thread) {
    return is_ready(watch) && ((watch->takes_native && watch->sampling) || thread->dump_due ||
                               (thread->native_until && lf_clock_now() < thread->native_until));
}

void lf_native_update(lf_sampler_state *watch) {
    if (watch->takes_native && watch->sampling) {
        make_ready(watch);
    }
    lf_capture_set_snapshots(is_ready(watch) && (watch->takes_native || watch->is_dumping ||
                                                 lf_clock_now() < watch->native->asked_until));
}

bool lf_native_mix(lf_sampler_state *watch, const lf_snapshot *snapshot, const lf_stack *python,
                   lf_stack *mixed) {
    struct lf_native *native = watch->native;
    if (!snapshot) {
        *mixed = *python;
        return false;
    }
    lf_native_stack frames = lf_unwind(native->unwinder, snapshot);
    native->was_short = native->was_short || frames.short_of_memory;
    return lf_mix(native->mixer, python, frames, mixed);
}

const char *lf_native_note(const lf_sampler_state *watch) {
    const struct lf_native *native = watch->native;
    if (!native) {
        return NULL;
    }
    if (!native->has_loaded || native->refusal) {
        return native->has_loaded ? native->refusal : NOTE_LOADING;
    }
    if (native->was_short) {
        return NOTE_MEMORY;
    }
    return watch->takes_native && watch->sampling && !watch->timers ? NOTE_READ : NULL;
}

bool lf_native_pause(lf_sampler_state *watch) {
    return !watch->native || lf_thread_join(&watch->native->loader);
}
