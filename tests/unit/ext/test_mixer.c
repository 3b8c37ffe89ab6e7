/* Native and Python frames into one stack. Each is written innermost first, a letter a frame.
 *
 *   native   E the evaluator   P plumbing   U nameless in the interpreter   I other interpreter
 *            C the C library   G greenlet   any other capital: the program's own
 *   Python   a small letter; followed by a digit, it was entered from that native frame;
 *            followed by `?`, from the next evaluator; by `-`, an evaluator of hidden frames runs
 * inside it */
#include "sampler/native/mixer.h"
#include "unit.h"

enum { INTERPRETER = 1, OTHER = 2, FRAME_SIZE = 0x100, MOST = 16 };

static bool is_plumbing(lf_bytes symbol) {
    return symbol.data[0] == 'P';
}

static lf_native_frame native_frame(const char *letter, size_t index) {
    lf_address low = 0x7fffffffff00 + index * FRAME_SIZE; /* across a multiple of 4 GiB */
    return (lf_native_frame){
        .stack_low = low,
        .stack_high = low + FRAME_SIZE,
        .module = strchr("EPUI", *letter) ? INTERPRETER : OTHER,
        .function = (uint64_t)*letter,
        .name = {letter, 1},
        .library = lf_bytes_of(*letter == 'C'   ? "libc.so.6"
                               : *letter == 'G' ? "_greenlet.so"
                                                : "x"),
        .has_symbol = *letter != 'U',
    };
}

/* The result has a `~` for [truncated], and a `!` at the end if frames are known to be missing. */
static const char *mix(const char *natives, lf_unwind_end end, const char *pythons) {
    lf_native_frame native[MOST];
    for (size_t i = 0; natives[i]; i++) {
        native[i] = native_frame(&natives[i], i);
    }
    lf_stack_frame frames[MOST];
    lf_stack python = {.frames = frames};
    for (uint16_t i = 0; pythons[i]; i++) {
        if (pythons[i] >= 'a') {
            frames[python.depth++] = (lf_stack_frame){.name = {&pythons[i], 1}};
        } else if (python.depth && pythons[i] == '-') {
            frames[python.depth - 1].hidden_runs++;
        } else if (python.depth) {
            size_t index = (size_t)(pythons[i] - '0');
            frames[python.depth - 1].entry = pythons[i] == '?'
                                                 ? LF_ENTRY_UNKNOWN
                                                 : (uint32_t)native_frame("E", index).stack_low + 8;
        }
    }
    static lf_mixer mixer = {.module = INTERPRETER, .evaluator = 'E', .is_plumbing = is_plumbing};
    static char result[2 * MOST + 2];
    lf_stack mixed;
    bool is_whole =
        lf_mix(&mixer, &python, (lf_native_stack){native, strlen(natives), end, false}, &mixed);
    for (size_t i = 0; i < mixed.depth; i++) {
        lf_stack_frame frame = mixed.frames[i];
        result[i] = (char)(frame.marker ? '~' : frame.name.data[0]);
    }
    memcpy(result + mixed.depth, is_whole ? "\0" : "!", 2);
    return result;
}

TEST(evaluators_give_way_to_their_frames) {
    assert_string_equal(mix("ZPEPXIEIC", LF_UNWIND_ROOT, "ab2c6"), "ZabXIc");
    assert_string_equal(mix("ZPEPXIEIC", LF_UNWIND_ROOT, "ab?c?"), "ZabXIc");
}

TEST(only_a_nameless_leaf_of_the_interpreter_is_shown) {
    assert_string_equal(mix("UUEUXUE", LF_UNWIND_ROOT, "a2b6"), "UaXb");
}

TEST(an_evaluator_that_has_no_frame_yet_takes_none) {
    assert_string_equal(mix("EYEXE", LF_UNWIND_ROOT, "a2b4"), "YaXb");
    assert_string_equal(mix("EYEXE", LF_UNWIND_ROOT, "a?b?"), "YaXb");
}

TEST(a_cut_stack_keeps_every_python_frame) {
    assert_string_equal(mix("ZEX", LF_UNWIND_CUT, "a1b9c9"), "ZaX~bc!");
    assert_string_equal(mix("ZEP", LF_UNWIND_FAILED, "a?b?c?"), "Zabc!");
    assert_string_equal(mix("", LF_UNWIND_FAILED, "a1b9"), "ab!");
    /* Whether the first evaluator is a spare one cannot be told here. */
    assert_string_equal(mix("EYE", LF_UNWIND_CUT, "a?b?c?"), "abc!");
}

TEST(only_the_programs_own_frames_show_outside_the_first_python_frame) {
    assert_string_equal(mix("EPIXYCC", LF_UNWIND_ROOT, "a0"), "aXY");
    assert_string_equal(mix("ZEGXEC", LF_UNWIND_ROOT, "a1"), "Za");
    assert_string_equal(mix("ZEGXEYEC", LF_UNWIND_ROOT, "a?"), "Za");
}

TEST(an_evaluator_of_hidden_frames_takes_none) {
    assert_string_equal(mix("ZEYEXEWE", LF_UNWIND_ROOT, "a?b-?c?"), "ZaYXbWc");
    assert_string_equal(mix("ZEYEXEWE", LF_UNWIND_ROOT, "a1b-5c7"), "ZaYXbWc");
    assert_string_equal(mix("ZEYEXE", LF_UNWIND_ROOT, "a-?b?"), "ZYaXb");
}

TEST(a_thread_without_python_has_only_native_frames) {
    assert_string_equal(mix("CYXCC", LF_UNWIND_ROOT, ""), "CYX");
    assert_string_equal(mix("CCC", LF_UNWIND_ROOT, ""), "C");
    assert_string_equal(mix("YX", LF_UNWIND_CUT, ""), "YX~!");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(evaluators_give_way_to_their_frames),
        cmocka_unit_test(only_a_nameless_leaf_of_the_interpreter_is_shown),
        cmocka_unit_test(an_evaluator_that_has_no_frame_yet_takes_none),
        cmocka_unit_test(an_evaluator_of_hidden_frames_takes_none),
        cmocka_unit_test(a_cut_stack_keeps_every_python_frame),
        cmocka_unit_test(only_the_programs_own_frames_show_outside_the_first_python_frame),
        cmocka_unit_test(a_thread_without_python_has_only_native_frames),
    };
    return cmocka_run_group_tests_name("mixer", tests, NULL, NULL);
}
