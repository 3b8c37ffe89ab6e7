/* Where the context frames go, from the root down:
 *
 *   class      before the first library method that runs for an instance of it; not again until
 *              another class or the user's own code has come between, and not for a method that
 *              one of the class's own has called
 *   template   before a node of Django's, unless the last was on the same line; in place of a
 *              function of Jinja's
 *   import     in place of importlib's frames
 *   query      last */
#include "python/resolve.h"

#include "python/context_labels.h"
#include "python/known_code.h"

enum { MAX_MARKERS = 3 };

typedef struct {
    lf_resolver *resolver;
    const lf_captured_stack *captured;
    lf_stack *stack;
    size_t room; /* for frames that stand beside the captured ones */
    size_t text_size;
    uint32_t hidden_runs; /* since the last frame */

    /* A context frame that is held back, since a frame further out may have the same. */
    struct pending {
        lf_stack_frame frame;
        size_t at; /* 0 for none */
    } class, template;
    lf_class_ref class_ref;
} resolving;

static void add(resolving *self, lf_stack_frame frame) {
    frame.hidden_runs = self->hidden_runs;
    self->hidden_runs = 0;
    self->resolver->frames[self->stack->depth++] = frame;
}

static void add_marker(resolving *self, lf_marker marker) {
    add(self, (lf_stack_frame){.marker = LF_MARKER_ID(marker)});
    self->stack->truncated = self->stack->truncated || marker == LF_MARKER_TRUNCATED;
}

/* Copies the text into the resolver, and points at the copy. False without room. */
static bool keep_text(resolving *self, lf_bytes *text) {
    if (text->size > sizeof self->resolver->text - self->text_size) {
        return false;
    }
    text->data = memcpy(self->resolver->text + self->text_size, text->data, text->size);
    self->text_size += text->size;
    return true;
}

/* The context frame takes over the `entry` of its callee, so that no native frame comes between. */
static void insert_pending(resolving *self, struct pending *pending) {
    size_t at = pending->at;
    pending->at = 0;
    if (!at || !self->room) {
        return;
    }
    lf_stack_frame *frames = self->resolver->frames;
    memmove(frames + at + 1, frames + at, (self->stack->depth++ - at) * sizeof *frames);
    frames[at] = pending->frame;
    frames[at].entry = frames[at - 1].entry;
    frames[at - 1].entry = 0;
    self->room--;
    self->class.at += self->class.at > at;
    self->template.at += self->template.at > at;
}

static lf_stack_frame text_frame(const resolving *self, const lf_captured_frame *frame) {
    const lf_captured_text *text = (const void *)(self->captured->texts.data + frame->context - 1);
    bool is_import = frame->code->role == LF_CODE_IMPORT;
    return (lf_stack_frame){
        .name = {text->text, text->name_size},
        .file = {text->text + text->name_size, text->file_size},
        .first_line = lf_context_line(is_import ? LF_CONTEXT_IMPORT : LF_CONTEXT_TEMPLATE),
        .line = text->line,
    };
}

/* These two follow the adding of a method's frame, and of a Django node's. */
static void hold_class(resolving *self, lf_class_ref ref) {
    lf_class class;
    if (!self->class.at || self->class_ref != ref) {
        if (!lf_class_find_users(&self->resolver->classes, ref, &class) ||
            !keep_text(self, &class.name) || !keep_text(self, &class.file)) {
            return;
        }
        insert_pending(self, &self->class);
        self->class_ref = ref;
        self->class.frame = (lf_stack_frame){.name = class.name,
                                             .file = class.file,
                                             .first_line = lf_context_line(LF_CONTEXT_CLASS),
                                             .line = class.line};
    }
    self->class.at = self->stack->depth;
}

static void hold_template(resolving *self, lf_stack_frame template) {
    const lf_stack_frame *last = &self->template.frame;
    if (last->line != template.line || last->file.size != template.file.size ||
        (last->file.size && memcmp(last->file.data, template.file.data, last->file.size) != 0)) {
        insert_pending(self, &self->template);
    }
    insert_pending(self, &self->class);
    self->template = (struct pending){template, self->stack->depth};
}

static void add_frame(resolving *self, const lf_captured_frame *frame, bool has_line) {
    const lf_code *code = frame->code;
    lf_code_role role = code->role;
    if (role == LF_CODE_USER_METHOD && frame->context == self->class_ref) {
        self->class.at = 0;
    }
    if (role != LF_CODE_LIBRARY && role != LF_CODE_LIBRARY_METHOD && role != LF_CODE_DJANGO_NODE) {
        insert_pending(self, &self->class);
        insert_pending(self, &self->template);
    }
    lf_stack_frame resolved = {
        .name = lf_code_name(code),
        .file = lf_code_file(code),
        .first_line = code->first_line,
        .line = code->id ? lf_known_code_line(code, frame->offset) : frame->line,
        .code_id = code->id,
    };
    if (frame->context && (role == LF_CODE_JINJA || role == LF_CODE_IMPORT)) {
        resolved = text_frame(self, frame);
    }
    resolved.line = has_line ? resolved.line : 0;
    add(self, resolved);
    if (frame->context && role == LF_CODE_LIBRARY_METHOD) {
        hold_class(self, frame->context);
    } else if (frame->context && role == LF_CODE_DJANGO_NODE) {
        hold_template(self, text_frame(self, frame));
    }
}

static void add_query(resolving *self) {
    const lf_scoreboard *scoreboard = lf_py_scoreboard;
    uint16_t query = self->captured->labels.query;
    lf_bytes text = query && scoreboard ? lf_scoreboard_query(scoreboard, query) : (lf_bytes){0};
    if (text.size && self->captured->count && keep_text(self, &text)) {
        /* The entry may have been given to another query during the copy. */
        atomic_thread_fence(memory_order_acquire);
        text = lf_scoreboard_query_text(scoreboard, query) ? text : lf_bytes_of(LF_OTHER);
        add(self, (lf_stack_frame){.name = text,
                                   .file = {"", 0},
                                   .first_line = lf_context_line(LF_CONTEXT_QUERY)});
        self->room--;
    }
}

/* Sets the frame's `entry`. That of a hidden frame goes to its callee, if the callee has none. */
static void set_entry(resolving *self, const lf_captured_frame *frame, size_t first_python) {
    size_t depth = self->stack->depth;
    if (depth > first_python && !self->resolver->frames[depth - 1].entry) {
        self->resolver->frames[depth - 1].entry = frame->entry;
    } else if (frame->entry && lf_frame_has_started(frame)) {
        self->hidden_runs++;
    }
}

bool lf_resolve_frames(lf_resolver *resolver, const lf_captured_stack *captured, lf_stack *stack) {
    resolving self = {.resolver = resolver,
                      .captured = captured,
                      .stack = stack,
                      .room = LF_MAX_DEPTH - MAX_MARKERS - captured->count};
    add_query(&self);
    size_t first_python = stack->depth;
    if (captured->lacks_leaf) {
        add_marker(&self, LF_MARKER_TRUNCATED);
    }
    for (size_t i = 0; i < captured->count; i++) {
        const lf_captured_frame *frame = &captured->frames[i];
        const lf_code *code = frame->code;
        /* An instruction outside the code belongs to a frame that has been here before. */
        if (frame->offset < -2 || frame->offset >= code->size) {
            return false;
        }
        if (i == LF_WALK_END && captured->has_gap) {
            add_marker(&self, LF_MARKER_TRUNCATED);
        }
        if (frame->under_gc) {
            add_marker(&self, LF_MARKER_GC);
        }
        stack->in_coroutine = stack->in_coroutine || code->is_coroutine;
        stack->is_own = stack->is_own || code->is_own;
        if (lf_frame_has_started(frame) && code->role != LF_CODE_HIDDEN) {
            add_frame(&self, frame, i || !captured->has_stale_line);
        }
        set_entry(&self, frame, first_python);
    }
    insert_pending(&self, &self.class);
    insert_pending(&self, &self.template);
    if (captured->lacks_root) {
        add_marker(&self, LF_MARKER_TRUNCATED);
    }
    for (size_t at = 0; at < captured->copies.size;) {
        const lf_code *code = (const lf_code *)(captured->copies.data + at);
        lf_known_code_learn(code->address);
        at += lf_code_size(code);
    }
    return true;
}
