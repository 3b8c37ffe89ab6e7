#include "sampler/native/mixer.h"

typedef struct {
    lf_mixer *mixer;
    const lf_stack *python;
    lf_native_stack native;
    lf_stack *mixed;
    size_t placed; /* Python frames */
    size_t text_size;
    bool is_full;
} mixing;

static bool starts_with(lf_bytes text, const char *start) {
    return text.size >= strlen(start) && !memcmp(text.data, start, strlen(start));
}

static bool is_c_library(const lf_native_frame *frame) {
    return starts_with(frame->library, "libc.") || starts_with(frame->library, "libc-") ||
           starts_with(frame->library, "libpthread") || starts_with(frame->library, "ld-musl");
}

static bool is_evaluator(const mixing *self, size_t index) {
    return self->native.frames[index].function == self->mixer->evaluator;
}

static void add(mixing *self, lf_stack_frame frame) {
    self->is_full = self->is_full || self->mixed->depth == LF_MAX_DEPTH;
    if (!self->is_full) {
        self->mixer->frames[self->mixed->depth++] = frame;
    }
}

/* The unwinder's own text lasts only until its next use. */
static lf_bytes keep(mixing *self, lf_bytes text) {
    self->is_full = self->is_full || text.size > sizeof self->mixer->text - self->text_size;
    if (self->is_full) {
        return (lf_bytes){0};
    }
    char *copy = memcpy(self->mixer->text + self->text_size, text.data, text.size);
    self->text_size += text.size;
    return (lf_bytes){copy, text.size};
}

/* Of the interpreter's nameless frames only the leaf says anything: where the time goes. */
static bool is_hidden(const mixing *self, size_t index) {
    const lf_native_frame *frame = &self->native.frames[index];
    if (frame->module != self->mixer->module) {
        return false;
    }
    return is_evaluator(self, index) ||
           (frame->has_symbol ? self->mixer->is_plumbing(frame->name) : index > 0);
}

/* Returns how many it has added. */
static size_t add_native(mixing *self, size_t first, size_t end) {
    size_t before = self->mixed->depth;
    for (size_t i = first; i < end; i++) {
        if (!is_hidden(self, i)) {
            const lf_native_frame *frame = &self->native.frames[i];
            add(self, (lf_stack_frame){.name = keep(self, frame->name),
                                       .file = keep(self, frame->library),
                                       .first_line = LF_NATIVE_LINE});
        }
    }
    return self->mixed->depth - before;
}

/* The end of the next run of Python frames; or 0 if it is not known where that was entered. */
static size_t end_of_run(const mixing *self) {
    for (size_t i = self->placed; i < self->python->depth; i++) {
        const lf_stack_frame *frame = &self->python->frames[i];
        if (frame->marker == LF_MARKER_ID(LF_MARKER_TRUNCATED)) {
            break;
        }
        if (frame->entry) {
            return i + 1;
        }
    }
    return 0;
}

/* Their sum over the Python frames from the next to be placed, until `end`. */
static size_t hidden_runs(const mixing *self, size_t end) {
    size_t count = 0;
    for (size_t i = self->placed; i < end; i++) {
        count += self->python->frames[i].hidden_runs;
    }
    return count;
}

static void add_python(mixing *self, size_t end) {
    while (self->placed < end) {
        add(self, self->python->frames[self->placed++]);
    }
}

/* Without addresses, evaluators and runs are paired by their order. The innermost evaluator has no
 * frame while it sets out or returns: counting from the root shows that. If the root is out of
 * reach, it is surely at work when it has called into another library. `spare` is how many
 * evaluators have no run. False if that cannot be told. */
static bool count_spare(const mixing *self, size_t *spare) {
    size_t runs = hidden_runs(self, self->python->depth);
    for (size_t i = 0; i < self->python->depth; i++) {
        runs += self->python->frames[i].entry != 0;
    }
    size_t evaluators = 0;
    bool has_called_out = false;
    for (size_t i = 0; i < self->native.depth; i++) {
        evaluators += is_evaluator(self, i);
        has_called_out =
            has_called_out || (!evaluators && self->native.frames[i].module != self->mixer->module);
        if (starts_with(self->native.frames[i].library, "_greenlet") && evaluators >= runs) {
            break;
        }
    }
    bool is_counted = self->native.end == LF_UNWIND_ROOT || evaluators >= runs;
    is_counted = is_counted && !self->python->truncated && evaluators - runs <= 1;
    *spare = is_counted ? evaluators - runs : 0;
    return is_counted || has_called_out;
}

static bool runs_in(const mixing *self, size_t index, uint32_t entry, size_t *spare) {
    const lf_native_frame *frame = &self->native.frames[index];
    if (entry != LF_ENTRY_UNKNOWN) {
        return (uint32_t)(entry - frame->stack_low) < frame->stack_high - frame->stack_low;
    }
    if (is_evaluator(self, index) && *spare) {
        --*spare;
        return false;
    }
    return is_evaluator(self, index);
}

/* What lies outside the first Python frame is shown if it is the program's own: a thread of a
 * library that calls into Python, or a server that embeds it. What lies outside a greenlet's first
 * frame is its parent's, and is not shown. */
static void add_root(mixing *self, size_t first) {
    size_t end = self->native.depth;
    for (size_t i = first; i < end && self->python->depth; i++) {
        if (is_evaluator(self, i) || starts_with(self->native.frames[i].library, "_greenlet")) {
            return;
        }
    }
    for (; end > first + !self->python->depth; end--) {
        const lf_native_frame *frame = &self->native.frames[end - 1];
        bool is_start = starts_with(frame->name, "_start") || starts_with(frame->library, "python");
        if (!is_start && !is_c_library(frame) && frame->module != self->mixer->module) {
            break;
        }
    }
    while (self->python->depth && first < end &&
           self->native.frames[first].module == self->mixer->module) {
        first++;
    }
    add_native(self, first, end);
}

bool lf_mix(lf_mixer *mixer, const lf_stack *python, lf_native_stack native, lf_stack *mixed) {
    *mixed = *python;
    mixing self = {.mixer = mixer, .python = python, .native = native, .mixed = mixed};
    size_t end = end_of_run(&self);
    size_t spare = 0;
    if (end && python->frames[end - 1].entry == LF_ENTRY_UNKNOWN && !count_spare(&self, &spare)) {
        return false;
    }
    mixed->frames = mixer->frames;
    mixed->depth = 0;
    size_t first = 0;
    spare += hidden_runs(&self, end);
    for (size_t i = 0; i < native.depth && end; i++) {
        if (runs_in(&self, i, python->frames[end - 1].entry, &spare)) {
            add_native(&self, first, i);
            add_python(&self, end);
            first = i + 1;
            end = end_of_run(&self);
            spare += hidden_runs(&self, end);
        }
    }
    bool is_whole = python->depth ? self.placed == python->depth : native.end == LF_UNWIND_ROOT;
    if (is_whole && native.end == LF_UNWIND_ROOT) {
        add_root(&self, first);
    } else if (!is_whole) {
        /* Those up to the next evaluator are surely inside the Python frames that are left. */
        size_t known = first;
        while (known < native.depth && !is_evaluator(&self, known)) {
            known++;
        }
        if (add_native(&self, first, known)) {
            add(&self, (lf_stack_frame){.marker = LF_MARKER_ID(LF_MARKER_TRUNCATED)});
        }
        add_python(&self, python->depth);
    }
    if (self.is_full) {
        *mixed = *python;
    }
    return is_whole && !self.is_full;
}
