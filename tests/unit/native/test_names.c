#include "rig.h"

#include "os/native/demangle.h"
#include "os/native/module.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static lf_native_frame described(lf_address address) {
    lf_native_frame frame;
    assert_true(lf_unwinder_describe(unwinder, address, &frame));
    return frame;
}

TEST(code_with_no_symbol_is_named_by_the_start_of_its_function) {
    void *stripped = load(built("stripped.so"));
    void *whole = load(built("optimised.so"));
    lf_native_stack stack = stack_in(stripped, "enter", 0);
    const lf_native_frame *inner = frame_named(stack, "enter") - 2;
    assert_false(inner[0].has_symbol || inner[1].has_symbol);
    assert_int_not_equal(inner[0].function, inner[1].function);
    const char *names = names_in(stack, "stripped.so");
    assert_memory_equal(names, "stripped.so+0x", strlen("stripped.so+0x"));
    lf_address start = strtoul(strchr(names, '+'), NULL, 16);
    lf_address base = described((lf_address)function_in(whole, "enter")).module;
    assert_true(is_text(described(base + start).name, "inner"));
    assert_false(is_text(described(base + start - 1).name, "inner"));
    dlclose(whole);
    dlclose(stripped);
}

static lf_native_frame in_rarely;

static void note_first_call(void) {
    if (!in_rarely.pc) {
        take_snapshot();
        in_rarely = *frame_named(lf_unwind(unwinder, snapshot), "rarely");
    }
}

TEST(a_cold_part_is_its_function_even_when_stripped) {
    void *libraries[] = {load(built("optimised.so")), load(built("stripped.so"))};
    for (size_t i = 0; i < 2; i++) {
        fixture_function *rarely = function_in(libraries[i], "rarely");
        in_rarely.pc = 0;
        rarely(note_first_call, 1);
#ifndef __clang__ /* which does not split functions */
        assert_true(in_rarely.pc < (lf_address)rarely);
#endif
        lf_native_frame hot = described((lf_address)rarely);
        lf_native_frame other = described((lf_address)function_in(libraries[i], "enter"));
        assert_int_equal(in_rarely.function, hot.function);
        assert_int_not_equal(other.function, hot.function);
        assert_int_equal(other.module, hot.module);
        assert_int_not_equal(described((lf_address)take_snapshot).module, hot.module);
    }
    dlclose(libraries[0]);
    dlclose(libraries[1]);
}

TEST(data_is_not_described) {
    lf_native_frame frame;
    assert_false(lf_unwinder_describe(unwinder, 0, &frame));
    assert_false(lf_unwinder_describe(unwinder, (lf_address)&budget, &frame));
    assert_false(lf_unwinder_describe(unwinder, (lf_address)snapshot, &frame));
}

static bool is_fully_named(const char *build) {
    void *library = load(copy_file(built(build), scratch("lib/it.so")));
    lf_unwinder_free(unwinder);
    unwinder = lf_unwinder_new(&budget, scratch("root"));
    lf_native_stack stack = stack_in(library, "enter", 0);
    assert_int_equal(stack.end, LF_UNWIND_ROOT);
    dlclose(library);
    const lf_native_frame *inner = frame_named(stack, "enter") - 2;
    assert_int_equal(inner->has_symbol, is_text(inner->name, "inner"));
    return inner->has_symbol;
}

TEST(a_debug_link_is_followed_only_to_the_right_file) {
    const char *kinds[][3] = {{"optimised_split.so", "optimised.debug", "renamed.so"},
                              {"anonymous_split.so", "anonymous.debug", "anonymous_renamed.so"}};
    char places[3][128] = {"lib", "lib/.debug"};
    (void)snprintf(places[2], sizeof *places, "root%s", scratch("lib"));
    for (size_t i = 0; i < 6; i++) {
        const char *const *kind = kinds[i / 3];
        char name[512];
        (void)snprintf(name, sizeof name, "%s/%s", places[i % 3], kind[1]);
        copy_file(built(kind[2]), scratch(name));
        assert_false(is_fully_named(kind[0]));
        copy_file(built(kind[1]), scratch(name));
        assert_true(is_fully_named(kind[0]));
        unlink(scratch(name));
    }
}

TEST(a_debug_file_is_found_by_build_id) {
    assert_false(is_fully_named("stripped.so"));
    void *library = load(built("stripped.so"));
    lf_address pc = (lf_address)function_in(library, "enter");
    lf_mapping mapping;
    assert_true(lf_maps_find(pc, &mapping));
    lf_module *module = lf_module_new(&budget, &mapping, pc, &(bool){false});
    char name[128] = "root/.build-id/";
    for (size_t i = 0; i < module->build_id.size; i++) {
        (void)sprintf(name + strlen(name), "%02x%s", module->build_id.bytes[i],
                      i == 0                           ? "/"
                      : i + 1 == module->build_id.size ? ".debug"
                                                       : "");
    }
    lf_module_free(module);
    dlclose(library);
    copy_file(built("optimised.debug"), scratch(name));
    assert_true(is_fully_named("stripped.so"));
}

TEST(cxx_frames_have_no_parameters) {
    void *library = load(built("shapes.so"));
    assert_string_equal(names_in(stack_in(library, "enter", 0), "shapes.so"),
                        "shapes::Box<long>::operator() shapes::draw enter ");
    dlclose(library);
}

static const char *demangled(const char *symbol) {
    static char name[LF_NATIVE_NAME_SIZE];
    size_t size = lf_demangle(symbol, name);
    assert_int_equal(size, strlen(name));
    return name;
}

TEST(other_symbols_are_demangled_or_left_alone) {
    assert_string_equal(demangled("read"), "read");
    assert_string_equal(demangled("_ZN3foo"), "_ZN3foo");
    assert_string_equal(demangled("_Z3maxIiET_S0_S0_"), "max<int>");
    assert_string_equal(demangled("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
    assert_string_equal(demangled("_RNvCs1234_5crate4work"), "crate::work");
}

TEST(a_long_name_keeps_its_function) {
    char symbol[1024];
    (void)snprintf(symbol, sizeof symbol, "_ZN3BoxI300x%0299dElsIiEEvv", 0);
    assert_string_equal(demangled(symbol), "Box<...>::operator<< <...>");
    /* Each argument is a pair of the one before: 2^30 of them in all. */
    int size = sprintf(symbol, "_Z1fI1PIiiE");
    for (int i = 1; i < 30; i++) {
        char previous = (char)(i < 10 ? '0' + i : 'A' + i - 10);
        size += sprintf(symbol + size, "S0_IS%c_S%c_E", previous, previous);
    }
    (void)sprintf(symbol + size, "Evv");
    assert_string_equal(demangled(symbol), "f<...>");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(code_with_no_symbol_is_named_by_the_start_of_its_function),
        RIGGED(a_cold_part_is_its_function_even_when_stripped),
        RIGGED(data_is_not_described),
        RIGGED(a_debug_link_is_followed_only_to_the_right_file),
        RIGGED(a_debug_file_is_found_by_build_id),
        RIGGED(cxx_frames_have_no_parameters),
        cmocka_unit_test(other_symbols_are_demangled_or_left_alone),
        cmocka_unit_test(a_long_name_keeps_its_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
