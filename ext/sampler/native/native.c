#include "sampler/native/native.h"

#include "base/thread.h"
#include "python/evaluator_symbols.h"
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
    lf_budget *budget;
    bool is_on, is_dumping, was_wanted;
    lf_time asked_until;

    /* The program may be stuck inside the loader, and the sampler must not wait for that. */
    lf_thread loader;
    const char *refusal;
    atomic_bool has_loaded;

    lf_unwinder *unwinder;
    lf_mixer *mixer;
    bool lacked_memory;
};

lf_native *lf_native_new(lf_budget *budget, lf_budget *unwinding) {
    lf_native *self = lf_alloc(budget, sizeof *self);
    if (self) {
        self->budget = unwinding;
    }
    return self;
}

static void load(void *argument) {
    lf_native *self = argument;
    self->refusal = lf_unwinder_load();
    self->has_loaded = true;
}

static bool make_ready(lf_native *self) {
    self->was_wanted = true;
    if (self->mixer) {
        return true;
    }
    if (!self->has_loaded) {
        lf_thread_start(&self->loader, "liveflame-load", load, self);
        return false;
    }
    if (!lf_thread_join(&self->loader) || self->refusal) {
        return false;
    }
    self->unwinder = self->unwinder ? self->unwinder : lf_unwinder_new(self->budget, LF_DEBUG_ROOT);
    lf_native_frame evaluator;
    if (self->unwinder && lf_capture_prepare_snapshots(self->budget) &&
        lf_unwinder_describe(self->unwinder, lf_py_evaluator_address(), &evaluator) &&
        (self->mixer = lf_alloc(self->budget, sizeof *self->mixer))) {
        self->mixer->module = evaluator.module;
        self->mixer->evaluator = evaluator.function;
        self->mixer->is_plumbing = lf_py_is_plumbing;
    }
    self->lacked_memory = !self->mixer;
    return self->mixer;
}

void lf_native_update(lf_native *self) {
    if (self->is_on) {
        make_ready(self);
    }
    lf_capture_set_snapshots(
        self->mixer && (self->is_on || self->is_dumping || lf_clock_now() < self->asked_until));
}

static void change(lf_native *self, bool *setting, bool is_wanted) {
    *setting = is_wanted;
    lf_time give_up = lf_clock_now() + LOAD_PATIENCE;
    while (is_wanted && !make_ready(self) && self->loader.started && lf_clock_now() < give_up) {
        nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    }
    lf_native_update(self);
}

void lf_native_turn(lf_native *self, bool is_on) {
    change(self, &self->is_on, is_on);
}

bool lf_native_set_dumping(lf_native *self, bool is_dumping) {
    bool before = self->is_dumping;
    if (is_dumping != before) {
        change(self, &self->is_dumping, is_dumping);
    }
    return before;
}

lf_time lf_native_ask(lf_native *self, lf_time period) {
    make_ready(self);
    self->asked_until = lf_clock_now() + ASKED_FOR + period;
    lf_native_update(self);
    return self->asked_until;
}

bool lf_native_is_on(const lf_native *self) {
    return self->is_on;
}

bool lf_native_is_ready(const lf_native *self) {
    return self->mixer;
}

bool lf_native_mix(lf_native *self, const lf_snapshot *snapshot, const lf_stack *python,
                   lf_stack *mixed) {
    if (!snapshot) {
        *mixed = *python;
        return false;
    }
    lf_native_stack frames = lf_unwind(self->unwinder, snapshot);
    self->lacked_memory = self->lacked_memory || frames.short_of_memory;
    return lf_mix(self->mixer, python, frames, mixed);
}

const char *lf_native_note(const lf_native *self, bool samples_without_timers) {
    if (!self->was_wanted) {
        return NULL;
    }
    if (!self->has_loaded || self->refusal) {
        return self->has_loaded ? self->refusal : NOTE_LOADING;
    }
    if (self->lacked_memory) {
        return NOTE_MEMORY;
    }
    return self->is_on && samples_without_timers ? NOTE_READ : NULL;
}

bool lf_native_pause(lf_native *self) {
    return lf_thread_join(&self->loader);
}
