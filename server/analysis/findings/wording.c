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

lf_operation_words lf_words_for_operation(lf_bytes name) {
    lf_operation_words words;
    lf_utf8_clean(words.text, sizeof words.text, name);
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

lf_rate_unit lf_rate_unit_for(double rate, double least) {
    return rate >= least        ? (lf_rate_unit){1, "s", "a second"}
           : rate * 60 >= least ? (lf_rate_unit){60, "min", "a minute"}
                                : (lf_rate_unit){3600, "h", "an hour"};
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

/* Only below the innermost Python frame: those above it merely called the interpreter.
 * Every wait ends in libc, so there it is the caller that says something. */
static uint32_t innermost_native(const lf_stacks *stacks, lf_activity_at place) {
    uint32_t fallback = LF_NONE;
    for (uint32_t at = place.stack; at != LF_NONE; at = lf_stacks_node(stacks, at)->parent) {
        lf_frame frame = lf_last_frame(stacks, at);
        if (lf_frame_is_python(&frame)) {
            break;
        }
        if (!lf_frame_is_native(&frame)) {
            continue;
        }
        if (place.activity == LF_COMPUTING || !is_libc(frame.file)) {
            return at;
        }
        fallback = fallback == LF_NONE ? at : fallback;
    }
    return fallback;
}

lf_frame_words lf_words_for_frame(const lf_store *store, uint32_t stack) {
    lf_frame_words words = {""};
    if (stack != LF_NONE) {
        lf_frame frame = lf_last_frame(&store->stacks, stack);
        char function[84];
        char file[48];
        char line[13] = "";
        const char *name =
            lf_short_file(frame.file, lf_origin_of(&store->rules.origins, &frame).module);
        while (strlen(name) >= sizeof file && strchr(name, '/')) {
            name = strchr(name, '/') + 1;
        }
        lf_utf8_clean(function, sizeof function, lf_bytes_of(frame.function));
        lf_utf8_clean(file, sizeof file, lf_bytes_of(name));
        if (lf_frame_is_python(&frame) || frame.line > 0) {
            snprintf(line, sizeof line, ":%" PRId32, frame.line);
        }
        if (lf_frame_context(&frame) == LF_CONTEXT_TEMPLATE) {
            *file = '\0'; /* its name is its file's */
        }
        snprintf(words.text, sizeof words.text, " in %s%s%s%s%s", function, *file ? " (" : "", file,
                 line, *file ? ")" : "");
    }
    return words;
}

lf_frame_words lf_words_for_blamed(const lf_store *store, uint32_t stack) {
    return lf_words_for_frame(store, lf_blamed(lf_blame_stack(store, stack)));
}

lf_frame_words lf_words_for_line(const lf_store *store, uint32_t stack) {
    return lf_words_for_frame(store, lf_blame_stack(store, stack).unwrapped);
}

lf_place_words lf_words_for_call(const lf_store *store, lf_activity_at place) {
    lf_frame_words native = lf_words_for_frame(store, innermost_native(&store->stacks, place));
    lf_frame_words line = lf_words_for_line(store, place.stack);
    bool both = *native.text && *line.text;
    lf_place_words words;
    snprintf(words.text, sizeof words.text, "%s%s%s", native.text, both ? ", called from" : "",
             line.text + (both ? strlen(" in") : 0));
    return words;
}

const char *lf_word_for_activity(const lf_store *store, lf_activity_at place) {
    static const char names[LF_ACTIVITY_KINDS][sizeof "waiting for the GIL"] = {
        [LF_COMPUTING] = "computing",
        [LF_WAITING] = "waiting",
        [LF_WAITING_FOR_GIL] = "waiting for the GIL",
    };
    bool collects =
        place.activity == LF_COMPUTING && lf_stacks_is_in_gc(&store->stacks, place.stack);
    return collects ? "collecting garbage" : names[place.activity];
}

lf_activity_words lf_words_for_activity(const lf_store *store, lf_activity_at place) {
    lf_activity_words words = {""};
    if (place.stack != LF_NONE) {
        snprintf(words.text, sizeof words.text, ", %.19s%s", lf_word_for_activity(store, place),
                 lf_words_for_call(store, place).text);
    }
    return words;
}
