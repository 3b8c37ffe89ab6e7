/* The parts of a summary that rules share. */
#include "base/utf8.h"
#include "store/rules/rules.h"

#include <inttypes.h>
#include <stdio.h>

lf_thread_words lf_words_for_thread(const char *name, uint32_t id) {
    lf_thread_words words;
    if (!lf_utf8_clean(words.text, sizeof words.text, lf_bytes_of(name))) {
        snprintf(words.text, sizeof words.text, "thread %" PRIu32, id);
    }
    return words;
}

lf_place_words lf_words_for_place(const lf_stacks *stacks, lf_place place) {
    static const char doings[LF_DOINGS][sizeof "waiting for the GIL"] = {
        [LF_COMPUTING] = "computing",
        [LF_WAITING] = "waiting",
        [LF_WAITING_FOR_GIL] = "waiting for the GIL",
    };
    lf_place_words words = {""};
    uint32_t at = place.stack;
    while (at != LF_NONE && lf_stacks_node(stacks, at)->frame < LF_MARKER_COUNT) {
        at = lf_stacks_node(stacks, at)->parent;
    }
    if (at != LF_NONE) {
        lf_frame frame = lf_stacks_frame(stacks, lf_stacks_node(stacks, at)->frame);
        const char *slash = strrchr(frame.file, '/');
        char function[84];
        char file[48];
        lf_utf8_clean(function, sizeof function, lf_bytes_of(frame.function));
        lf_utf8_clean(file, sizeof file, lf_bytes_of(slash ? slash + 1 : frame.file));
        snprintf(words.text, sizeof words.text, ", %.19s in %s (%s:%" PRId32 ")",
                 doings[place.doing], function, file, frame.line);
    } else if (place.stack != LF_NONE) {
        snprintf(words.text, sizeof words.text, ", %.19s", doings[place.doing]);
    }
    return words;
}
