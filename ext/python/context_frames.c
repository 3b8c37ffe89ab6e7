/* The arguments of all frames are fetched together, and then all their classes. So a stack takes at
 * most three system calls for its methods, and a running thread's usually one. */
#include "python/context_frames.h"

#include "base/hash.h"
#include "python/known_code.h"

/* These bound the time in the handler to about half a millisecond. */
enum { MAX_TEMPLATE_LOOKUPS = 8, MAX_TEXTS = 48 };

static atomic_bool is_prepared;

void lf_context_frames_prepare(void) {
    lf_classes_watch();
    is_prepared = lf_code_role_prepare();
    PyErr_Clear();
}

static bool can_read(void) {
    return is_prepared && lf_py_can_read(LF_PY_ATTRIBUTES);
}

/* Lists the frames to read. A method of the user's matters only as the caller of a library's. */
static void choose(lf_argument_list *list, const lf_walk *walk, const lf_captured_frame *frames,
                   size_t count) {
    bool calls_method = false;
    list->count = 0;
    for (size_t i = 0; i < count && list->count < LF_MAX_ARGUMENTS; i++) {
        lf_code_role role = frames[i].code->role;
        if (role == LF_CODE_LIBRARY || role == LF_CODE_HIDDEN) {
            continue;
        }
        bool is_users = role == LF_CODE_USER || role == LF_CODE_USER_METHOD;
        const lf_walked_frame *walked = lf_walk_frame(walk, i);
        if ((!is_users || (calls_method && role == LF_CODE_USER_METHOD)) && walked->address &&
            lf_frame_has_started(&frames[i])) {
            list->at[list->count++] = (lf_argument){frames[i].code, walked, i, 0, 0};
        }
        calls_method = role == LF_CODE_LIBRARY_METHOD || (calls_method && !is_users);
    }
}

LF_LOADS_JUNK static lf_address load(struct iovec piece) {
    return *(const volatile lf_address *)piece.iov_base;
}

_Static_assert(offsetof(PyCellObject, ob_ref) == offsetof(PyObject, ob_type) + sizeof(lf_address),
               "a cell's content is read with its type");

static bool is_method(const lf_code *code) {
    return code->role == LF_CODE_LIBRARY_METHOD || code->role == LF_CODE_USER_METHOD;
}

static bool lacks_class(const lf_argument *argument) {
    return argument->object && is_method(argument->code);
}

/* An argument that a closure uses is in a cell. It is then replaced by the cell's content, and this
 * is true, for a second call. */
static bool read_classes(lf_argument_list *list) {
    size_t requested = 0;
    for (lf_argument *at = list->at; at < list->at + list->count; at++) {
        if (lacks_class(at)) {
            list->pieces[requested++] =
                lf_piece(LF_FIELD(at->object, PyObject, ob_type), 2 * sizeof(lf_address));
        }
    }
    lf_gather_each(list->words, list->pieces, requested);
    const lf_address *words = list->words;
    bool has_cells = false;
    for (lf_argument *at = list->at; at < list->at + list->count; at++) {
        if (lacks_class(at)) {
            bool is_cell = words[0] == (lf_address)&PyCell_Type;
            at->class = is_cell ? 0 : lf_class_ref_of(words[0]);
            at->object = is_cell ? words[1] : 0;
            has_cells = has_cells || is_cell;
            words += 2;
        }
    }
    return has_cells;
}

static void read_arguments(lf_argument_list *list) {
    size_t requested = 0;
    for (lf_argument *at = list->at; at < list->at + list->count; at++) {
        struct iovec piece =
            lf_piece(at->walked->address + at->code->argument_offset, sizeof(lf_address));
        if (at->walked->is_mapped) {
            at->object = lf_untagged(load(piece));
        } else {
            list->pieces[requested++] = piece;
        }
    }
    lf_gather_each(list->words, list->pieces, requested);
    const lf_address *word = list->words;
    for (lf_argument *at = list->at; at < list->at + list->count; at++) {
        at->object = at->walked->is_mapped ? at->object : lf_untagged(*word++);
    }
    if (read_classes(list)) {
        read_classes(list);
    }
}

static bool read_text(lf_template_reader *templates, const lf_argument *argument, int32_t offset,
                      lf_code_scratch *scratch, lf_template_place *place) {
    if (argument->code->role == LF_CODE_JINJA) {
        return lf_template_of_frame(templates, argument->walked->address, argument->code, offset,
                                    scratch, place);
    }
    if (argument->code->role == LF_CODE_DJANGO_NODE) {
        return argument->object && lf_template_of_node(templates, argument->object, scratch, place);
    }
    char *name = (char *)scratch->bytes;
    size_t size = lf_py_text_read(argument->object, name, LF_MAX_TEMPLATE_TEXT);
    *place = (lf_template_place){.name = {name, size}, .file = {"", 0}};
    return size;
}

/* Returns the frame's `context`. */
static uint64_t keep_text(lf_context_frames_reader *reader, lf_template_place place, size_t *used) {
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

lf_bytes lf_context_frames_read(lf_context_frames_reader *reader, const lf_walk *walk,
                                lf_captured_frame *frames, size_t count, lf_code_scratch *scratch) {
    lf_argument_list *list = &reader->list;
    choose(list, walk, frames, can_read() ? count : 0);
    read_arguments(list);
    size_t used = 0;
    size_t texts = 0;
    reader->templates.lookups_left = MAX_TEMPLATE_LOOKUPS;
    for (const lf_argument *at = list->at; at < list->at + list->count; at++) {
        lf_captured_frame *frame = &frames[at->index];
        lf_template_place place;
        if (is_method(at->code)) {
            frame->context = at->class;
        } else if (texts++ < MAX_TEXTS &&
                   read_text(&reader->templates, at, frame->offset, scratch, &place)) {
            frame->context = keep_text(reader, place, &used);
        }
    }
    return (lf_bytes){reader->texts, used};
}

/* Under the sampler's lock. */
static _Alignas(lf_code) char run_code_bytes[32 << 10];
static lf_code_copies run_code = {.bytes = run_code_bytes, .capacity = sizeof run_code_bytes};

void lf_frame_runs_forget_code(void) {
    run_code.used = 0;
}

uint64_t lf_frame_run_context(lf_frame_run run) {
    static lf_argument_list list; /* under the sampler's lock */
    uint64_t hash = 0;
    list.count = 0;
    for (size_t i = 0; i < run.count && list.count < LF_MAX_ARGUMENTS && can_read(); i++) {
        const lf_walked_frame *frame = &run.frames[i];
        const lf_code *code = lf_known_code_find(frame->code);
        code = code ? code : lf_code_copies_get(&run_code, frame->code);
        if (!code) {
            hash = lf_hash_word(hash, frame->address); /* it could work on anything */
        } else if (frame->address &&
                   (code->role == LF_CODE_LIBRARY_METHOD || code->role == LF_CODE_DJANGO_NODE ||
                    code->role == LF_CODE_IMPORT)) {
            list.at[list.count++] = (lf_argument){code, frame, i, 0, 0};
        }
    }
    read_arguments(&list);
    for (const lf_argument *at = list.at; at < list.at + list.count; at++) {
        hash = lf_hash_word(hash, at->class | at->object);
    }
    return hash;
}
