/* The arguments of all frames are fetched together, and then all their classes. So a stack takes at
 * most three system calls for its methods, and a running thread's usually one. */
#include "python/subjects.h"

#include "base/hash.h"
#include "python/known_code.h"

/* These bound the time in the handler to about half a millisecond. */
enum { MAX_TEMPLATE_LOOKUPS = 8, MAX_TEXTS = 48 };

enum { MAX_UNKNOWN = 16 };

static atomic_bool is_prepared;

void lf_subjects_prepare(void) {
    is_prepared = lf_code_role_prepare() && lf_classes_prepare() && lf_templates_prepare();
    PyErr_Clear();
}

static bool can_read(void) {
    return is_prepared && lf_py_can_read(LF_PY_ATTRIBUTES);
}

/* The user's own method matters only as the caller of a library's. */
static void choose(lf_subject_list *list, const lf_walk *walk, const lf_captured_frame *frames,
                   size_t count) {
    bool calls_method = false;
    list->count = 0;
    for (size_t i = 0; i < count && list->count < LF_MAX_SUBJECTS; i++) {
        lf_code_role role = frames[i].code->role;
        if (role == LF_CODE_LIBRARY || role == LF_CODE_HIDDEN) {
            continue;
        }
        bool is_own = role == LF_CODE_OWN || role == LF_CODE_OWN_METHOD;
        const lf_walked_frame *walked = lf_walk_frame(walk, i);
        if ((!is_own || (calls_method && role == LF_CODE_OWN_METHOD)) && walked->address &&
            lf_frame_has_started(&frames[i])) {
            list->at[list->count++] = (lf_subject){frames[i].code, walked, i, 0, 0};
        }
        calls_method = role == LF_CODE_METHOD || (calls_method && !is_own);
    }
}

/* From 3.14 a reference has a tag, and with both of its bits set it is a number. */
static lf_address untagged(lf_address reference) {
    return (reference & 3) == 3 ? 0 : reference & ~(lf_address)3;
}

__attribute__((no_sanitize("address", "thread"))) static lf_address load(struct iovec piece) {
    return *(const volatile lf_address *)piece.iov_base;
}

_Static_assert(offsetof(PyCellObject, ob_ref) == offsetof(PyObject, ob_type) + sizeof(lf_address),
               "a cell's content is read with its type");

static bool lacks_class(const lf_subject *subject) {
    return subject->argument && lf_code_is_method(subject->code);
}

/* An argument that a closure uses is in a cell: true if one was, and now is what that held. */
static bool read_classes(lf_subject_list *list) {
    size_t requested = 0;
    for (lf_subject *at = list->at; at < list->at + list->count; at++) {
        if (lacks_class(at)) {
            list->pieces[requested++] =
                lf_piece(LF_FIELD(at->argument, PyObject, ob_type), 2 * sizeof(lf_address));
        }
    }
    lf_gather_each(list->words, list->pieces, requested);
    const lf_address *words = list->words;
    bool has_cells = false;
    for (lf_subject *at = list->at; at < list->at + list->count; at++) {
        if (lacks_class(at)) {
            bool is_cell = words[0] == (lf_address)&PyCell_Type;
            at->class = is_cell ? 0 : lf_class_ref_of(words[0]);
            at->argument = is_cell ? words[1] : 0;
            has_cells = has_cells || is_cell;
            words += 2;
        }
    }
    return has_cells;
}

static void read_arguments(lf_subject_list *list) {
    size_t requested = 0;
    for (lf_subject *at = list->at; at < list->at + list->count; at++) {
        struct iovec piece =
            lf_piece(at->walked->address + at->code->argument_offset, sizeof(lf_address));
        if (at->walked->is_mapped) {
            at->argument = untagged(load(piece));
        } else {
            list->pieces[requested++] = piece;
        }
    }
    lf_gather_each(list->words, list->pieces, requested);
    const lf_address *word = list->words;
    for (lf_subject *at = list->at; at < list->at + list->count; at++) {
        at->argument = at->walked->is_mapped ? at->argument : untagged(*word++);
    }
    if (read_classes(list)) {
        read_classes(list);
    }
}

static bool read_text(lf_template_reader *templates, const lf_subject *subject, int32_t offset,
                      lf_code_scratch *scratch, lf_template_place *place) {
    if (subject->code->role == LF_CODE_JINJA) {
        return lf_template_of_frame(templates, subject->walked->address, subject->code, offset,
                                    scratch, place);
    }
    if (subject->code->role == LF_CODE_DJANGO_NODE) {
        return subject->argument &&
               lf_template_of_node(templates, subject->argument, scratch, place);
    }
    char *name = (char *)scratch->bytes;
    size_t size = lf_py_text_read(subject->argument, name, LF_MAX_TEMPLATE_TEXT);
    *place = (lf_template_place){.name = {name, size}, .file = {"", 0}};
    return size;
}

/* Returns the frame's subject. */
static uint64_t keep_text(lf_subject_reader *reader, lf_template_place place, size_t *used) {
    size_t size = (sizeof(lf_captured_text) + place.name.size + place.file.size + 7) & ~(size_t)7;
    if (*used + size > sizeof reader->texts) {
        return 0;
    }
    lf_captured_text *text = (lf_captured_text *)(reader->texts + *used);
    *text = (lf_captured_text){place.line, (uint16_t)place.name.size, (uint16_t)place.file.size};
    memcpy(text->text, place.name.data, place.name.size);
    memcpy(text->text + place.name.size, place.file.data, place.file.size);
    *used += size;
    return *used - size + 1;
}

lf_bytes lf_subjects_read(lf_subject_reader *reader, const lf_walk *walk, lf_captured_frame *frames,
                          size_t count, lf_code_scratch *scratch) {
    lf_subject_list *list = &reader->list;
    choose(list, walk, frames, can_read() ? count : 0);
    read_arguments(list);
    size_t used = 0;
    size_t texts = 0;
    reader->templates.lookups_left = MAX_TEMPLATE_LOOKUPS;
    for (const lf_subject *at = list->at; at < list->at + list->count; at++) {
        lf_captured_frame *frame = &frames[at->index];
        lf_template_place place;
        if (lf_code_is_method(at->code)) {
            frame->subject = at->class;
        } else if (texts++ < MAX_TEXTS &&
                   read_text(&reader->templates, at, frame->offset, scratch, &place)) {
            frame->subject = keep_text(reader, place, &used);
        }
    }
    return (lf_bytes){reader->texts, used};
}

/* The frame of the coroutine at the bottom of a frame's value stack, if that one runs; or 0. */
static lf_address running_callee(const lf_walked_frame *frame) {
#if LF_PYTHON >= 11
    PyCodeObject code;
    if (!lf_code_read_header(frame->code, &code)) {
        return 0;
    }
    lf_address bottom = LF_FIELD(frame->address, lf_raw_frame, localsplus) +
                        (size_t)code.co_nlocalsplus * sizeof bottom;
#else
    lf_address bottom = lf_read_pointer(LF_FIELD(frame->address, lf_raw_frame, f_valuestack));
#endif
    lf_address address = untagged(lf_read_pointer(bottom));
    PyGenObject callee;
    if (!lf_read(&callee, address, sizeof callee) || !lf_py_is(&callee, &PyCoro_Type)) {
        return 0;
    }
#if LF_PYTHON >= 11
    return callee.gi_frame_state == FRAME_EXECUTING ? LF_FIELD(address, PyGenObject, gi_iframe) : 0;
#else
    address = (lf_address)callee.gi_frame;
    return lf_read_pointer(LF_FIELD(address, lf_raw_frame, f_back)) == frame->address ? address : 0;
#endif
}

lf_frame_run lf_frame_run_unwrap(lf_frame_run run, lf_walked_frame *spare) {
    const lf_code *code = run.count == 1 ? lf_known_code_find(run.frames->code) : NULL;
    if (!code || code->role != LF_CODE_HIDDEN || !code->is_coroutine) {
        return run;
    }
    *spare = (lf_walked_frame){.address = running_callee(run.frames)};
    lf_raw_frame raw;
    lf_address previous = 0;
    if (lf_read(&raw, spare->address, LF_FRAME_SIZE) &&
        lf_walk_parse(&raw, spare, &previous) == LF_PYTHON_FRAME) {
        run.frames = spare;
    }
    return run;
}

/* Copies of code that the table of known code has no room for. Under the sampler's lock. */
static struct {
    size_t count;
    _Alignas(lf_code) char copies[MAX_UNKNOWN][LF_MAX_CODE_SIZE];
    lf_code_scratch scratch;
} unknown;

void lf_frame_runs_forget_code(void) {
    unknown.count = 0;
}

/* NULL for junk, or without room. */
static const lf_code *code_at(lf_address address) {
    lf_code *code = lf_known_code_find(address);
    for (size_t i = 0; !code && i < unknown.count; i++) {
        lf_code *copy = (lf_code *)unknown.copies[i];
        code = copy->address == address ? copy : NULL;
    }
    PyCodeObject header;
    if (!code && unknown.count < MAX_UNKNOWN && lf_code_read_header(address, &header) &&
        lf_code_copy(&header, address, (lf_code *)unknown.copies[unknown.count],
                     &unknown.scratch)) {
        code = (lf_code *)unknown.copies[unknown.count++];
    }
    return code;
}

uint64_t lf_frame_run_context(lf_frame_run run) {
    static lf_subject_list list; /* under the sampler's lock */
    lf_walked_frame wrapped;
    run = lf_frame_run_unwrap(run, &wrapped);
    uint64_t hash = run.frames == &wrapped ? lf_hash_word(0, wrapped.code) : 0;
    list.count = 0;
    for (size_t i = 0; i < run.count && list.count < LF_MAX_SUBJECTS && can_read(); i++) {
        const lf_walked_frame *frame = &run.frames[i];
        const lf_code *code = code_at(frame->code);
        if (!code) {
            hash = lf_hash_word(hash, frame->address); /* it could work on anything */
        } else if (frame->address &&
                   (code->role == LF_CODE_METHOD || code->role == LF_CODE_DJANGO_NODE ||
                    code->role == LF_CODE_IMPORT)) {
            list.at[list.count++] = (lf_subject){code, frame, i, 0, 0};
        }
    }
    read_arguments(&list);
    for (const lf_subject *at = list.at; at < list.at + list.count; at++) {
        hash = lf_hash_word(hash, at->class | at->argument);
    }
    return hash;
}
