/* The parts of a summary that rules share. */
#include "analysis/findings/rules.h"
#include "base/utf8.h"

#include <inttypes.h>
#include <stdio.h>

lf_thread_words lf_words_for_thread(const char *name, uint32_t id) {
    lf_thread_words words;
    if (!lf_utf8_clean(words.text, sizeof words.text, lf_bytes_of(name))) {
        snprintf(words.text, sizeof words.text, "thread %" PRIu32, id);
    }
    return words;
}

lf_process_words lf_words_for_process(const lf_store *store, uint32_t pid) {
    lf_process_words words = {""};
    if (store->processes.rows.count > 1) {
        snprintf(words.text, sizeof words.text, " in process %" PRIu32, pid);
    }
    return words;
}

lf_thread_words lf_words_for_thread_in(const lf_store *store, const char *name, lf_thread_id id) {
    lf_process_words process = lf_words_for_process(store, id.pid);
    size_t more = strlen(process.text);
    lf_thread_words whole = lf_words_for_thread(name, id.id);
    lf_thread_words words;
    size_t size = lf_utf8_clean(words.text, sizeof words.text - more, lf_bytes_of(whole.text));
    memcpy(words.text + size, process.text, more + 1);
    return words;
}

lf_duration_words lf_words_for_duration(lf_time duration) {
    /* In integers, since "%f" follows the locale. Under 0.1 s, two decimals say too little. */
    bool is_brief = duration < 100 * LF_MILLISECOND;
    lf_time parts = is_brief ? 1000 : 100;
    lf_time rounded = (duration * parts + LF_SECOND / 2) / LF_SECOND;
    lf_duration_words words;
    snprintf(words.text, sizeof words.text, "%" PRId64 ".%0*d s", rounded / parts, is_brief ? 3 : 2,
             (int)(rounded % parts));
    return words;
}

static lf_frame frame_of(const lf_stacks *stacks, uint32_t stack) {
    return lf_stacks_frame(stacks, lf_stacks_node(stacks, stack)->frame);
}

static bool is_python(lf_frame frame) {
    return *frame.file && !lf_frame_is_native(&frame);
}

static bool is_libc(const char *library) {
    static const char *const prefixes[] = {"libc.", "libc-",  "libpthread",
                                           "ld-",   "[vdso]", "linux-vdso"};
    bool found = false;
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++) {
        found |= !strncmp(library, prefixes[i], strlen(prefixes[i]));
    }
    return found;
}

static bool ends_as(const char *text, const char *const *endings) {
    size_t size = strlen(text);
    for (; endings && *endings; endings++) {
        if (size >= strlen(*endings) && !strcmp(text + size - strlen(*endings), *endings)) {
            return true;
        }
    }
    return false;
}

static uint32_t innermost_python(const lf_stacks *stacks, uint32_t at,
                                 const char *const *plumbing) {
    uint32_t fallback = LF_NONE;
    for (; at != LF_NONE; at = lf_stacks_node(stacks, at)->parent) {
        lf_frame frame = frame_of(stacks, at);
        if (is_python(frame) && !ends_as(frame.file, plumbing)) {
            return at;
        }
        fallback = fallback == LF_NONE && is_python(frame) ? at : fallback;
    }
    return fallback;
}

/* Only below the innermost Python frame: those above it merely called the interpreter.
 * Every wait ends in libc, so there it is the caller that says something. */
static uint32_t innermost_native(const lf_stacks *stacks, lf_summary_row place) {
    uint32_t fallback = LF_NONE;
    for (uint32_t at = place.stack; at != LF_NONE && !is_python(frame_of(stacks, at));
         at = lf_stacks_node(stacks, at)->parent) {
        lf_frame frame = frame_of(stacks, at);
        if (!lf_frame_is_native(&frame)) {
            continue;
        }
        if (place.doing == LF_COMPUTING || !is_libc(frame.file)) {
            return at;
        }
        fallback = fallback == LF_NONE ? at : fallback;
    }
    return fallback;
}

/* " in ", and the stack's last frame. Empty for LF_NONE. */
static lf_frame_words words_for_frame(const lf_stacks *stacks, uint32_t stack) {
    lf_frame_words words = {""};
    if (stack != LF_NONE) {
        lf_frame frame = frame_of(stacks, stack);
        const char *slash = strrchr(frame.file, '/');
        char function[84];
        char file[48];
        char line[13] = "";
        lf_utf8_clean(function, sizeof function, lf_bytes_of(frame.function));
        lf_utf8_clean(file, sizeof file, lf_bytes_of(slash ? slash + 1 : frame.file));
        if (!lf_frame_is_native(&frame)) {
            snprintf(line, sizeof line, ":%" PRId32, frame.line);
        }
        snprintf(words.text, sizeof words.text, " in %s (%s%s)", function, file, line);
    }
    return words;
}

lf_frame_words lf_words_for_line(const lf_stacks *stacks, uint32_t stack,
                                 const char *const *plumbing) {
    return words_for_frame(stacks, innermost_python(stacks, stack, plumbing));
}

lf_frame_words lf_words_for_own_line(const lf_store *store, uint32_t stack) {
    const lf_stacks *stacks = &store->stacks;
    for (; store->is_own && stack != LF_NONE; stack = lf_stacks_node(stacks, stack)->parent) {
        lf_frame frame = frame_of(stacks, stack);
        if (is_python(frame) && store->is_own(store->own_context, frame.file)) {
            return words_for_frame(stacks, stack);
        }
    }
    return words_for_frame(stacks, LF_NONE);
}

const char *const lf_regex_wrappers[] = {"/re.py", "/re/__init__.py", NULL};

lf_place_words lf_words_for_call(const lf_stacks *stacks, lf_summary_row place) {
    lf_frame_words native = words_for_frame(stacks, innermost_native(stacks, place));
    lf_frame_words line = lf_words_for_line(stacks, place.stack, lf_regex_wrappers);
    bool both = *native.text && *line.text;
    lf_place_words words;
    snprintf(words.text, sizeof words.text, "%s%s%s", native.text, both ? ", called from" : "",
             line.text + (both ? strlen(" in") : 0));
    return words;
}

const char *lf_word_for_doing(lf_doing doing) {
    static const char doings[LF_DOINGS][sizeof "waiting for the GIL"] = {
        [LF_COMPUTING] = "computing",
        [LF_WAITING] = "waiting",
        [LF_WAITING_FOR_GIL] = "waiting for the GIL",
    };
    return doings[doing];
}

lf_doing_words lf_words_for_doing(const lf_stacks *stacks, lf_summary_row place) {
    lf_doing_words words = {""};
    if (place.stack != LF_NONE) {
        snprintf(words.text, sizeof words.text, ", %.19s%s", lf_word_for_doing(place.doing),
                 lf_words_for_call(stacks, place).text);
    }
    return words;
}
