/* What a host may do to its libraries, and what it must not be made to pay. */
#include "rig.h"

#include "os/native/unwind_rule.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

TEST(libdw_is_loaded_only_when_asked_for) {
    lf_budget_init(&budget, UNWINDER_MEMORY);
    assert_null(dlopen("libdw.so.1", RTLD_LAZY | RTLD_NOLOAD));
    assert_null(lf_unwinder_new(&budget, LF_DEBUG_ROOT));
    assert_null(lf_unwinder_load());
    assert_non_null(dlopen("libdw.so.1", RTLD_LAZY | RTLD_NOLOAD));
}

static void replace(const char *first, const char *second, const char *name, const char *names) {
    /* The first rounds may see the address space settle. */
    bool same_address = false;
    for (int round = 0; round < 20 && !same_address; round++) {
        lf_unwinder_free(unwinder);
        unwinder = lf_unwinder_new(&budget, LF_DEBUG_ROOT);
        void *library = load(copy_file(built(first), scratch("it.so")));
        fixture_function *before = function_in(library, "enter");
        assert_string_equal(names_in(stack_in(library, "enter", 0), "it.so"),
                            "inner middle enter ");
        dlclose(library);
        copy_file(built(second), scratch(name));
        /* A real rebuild takes longer than a tick of the file system's clock. */
        assert_int_equal(utimes(scratch(name), (struct timeval[]){{1, 0}, {1, 0}}), 0);
        library = load(scratch(name));
        same_address = function_in(library, "enter") == before;
        lf_native_stack late = lf_unwind(unwinder, snapshot);
        assert_string_equal(names_in(late, name), "");
        assert_int_equal(late.end, LF_UNWIND_FAILED);
        assert_string_equal(names_in(stack_in(library, "enter", 0), name), names);
        dlclose(library);
    }
    assert_true(same_address);
}

TEST(a_library_at_the_same_address_gets_its_own_names) {
    replace("optimised.so", "renamed.so", "it.so", "other middle enter ");
    replace("optimised.so", "optimised.so", "as.so", "inner middle enter ");
    replace("anonymous.so", "anonymous_renamed.so", "it.so", "other middle enter ");
    replace("anonymous.so", "anonymous_renamed.so", "as.so", "other middle enter ");
}

TEST(libraries_that_take_turns_at_an_address_are_not_trusted) {
    const char *const names[] = {"optimised.so", "renamed.so"};
    fixture_function *last = NULL;
    lf_time began = 0;
    /* Counts turns at one address, within the second for which changes are remembered. */
    for (size_t i = 0, turns = 0; turns < 3; i++) {
        assert_true(i < 1000);
        void *library = load(built(names[i % 2]));
        fixture_function *enter = function_in(library, "enter");
        lf_time before = lf_clock_now();
        stack_in(library, "enter", 0); /* is older than the news of the change */
        lf_native_stack stack = stack_in(library, "enter", 0);
        dlclose(library);
        turns = enter == last && lf_clock_now() - began < LF_SECOND ? turns + 1 : 0;
        began = turns ? began : before;
        last = enter;
        assert_true(turns < 2 || !names_in(stack, names[i % 2])[0]);
    }
}

TEST(a_file_that_is_replaced_or_deleted_lends_no_names) {
    const char *builds[][2] = {{"optimised.so", "renamed.so"},
                               {"anonymous.so", "anonymous_renamed.so"}};
    for (size_t i = 0; i < 8; i++) {
        void *library = load(copy_file(built(builds[i & 1][0]), scratch("it.so")));
        lf_unwinder_free(unwinder);
        unwinder = lf_unwinder_new(&budget, LF_DEBUG_ROOT);
        if (i & 2) {
            frame_named(stack_in(library, "recurse", 1), "recurse");
        }
        unlink(scratch("it.so"));
        if (i & 4) {
            copy_file(built(builds[i & 1][1]), scratch("it.so"));
        }
        lf_native_stack stack = stack_in(library, "enter", 0);
        const lf_native_frame *enter = frame_named(stack, "enter");
        assert_true(is_text(enter->library, "it.so"));
        assert_false(enter[-2].has_symbol);
        assert_int_equal(stack.end, LF_UNWIND_ROOT);
        dlclose(library);
    }
}

TEST(a_truncated_library_ends_the_stack) {
    /* Mapped by hand: the loader would fault on it at exit. */
    void *library = load(built("optimised.so"));
    function_in(library, "enter")(take_snapshot, 0);
    lf_native_stack stack = lf_unwind(unwinder, snapshot);
    void *base = (void *)frame_named(stack, "enter")->module;
    dlclose(library);
    int file = open(copy_file(built("optimised.so"), scratch("cut.so")), O_RDWR);
    off_t whole = lseek(file, 0, SEEK_END);
    size_t mapped = 3 * 4096; /* its headers, code and unwind tables */
    assert_ptr_equal(
        mmap(base, mapped, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED_NOREPLACE, file, 0),
        base);
    lf_unwinder *warm = lf_unwinder_new(&budget, LF_DEBUG_ROOT);
    assert_string_equal(names_in(lf_unwind(warm, snapshot), "cut.so"), "inner middle enter ");
    for (off_t size = whole & ~1023; size >= 0; size -= 1024) {
        assert_int_equal(ftruncate(file, size), 0);
        lf_unwinder_free(unwinder);
        unwinder = lf_unwinder_new(&budget, LF_DEBUG_ROOT);
        stack = lf_unwind(unwinder, snapshot);
        frame_named(stack, "take_snapshot");
    }
    assert_int_equal(stack.end, LF_UNWIND_FAILED);
    assert_int_equal(lf_unwind(warm, snapshot).end, LF_UNWIND_FAILED);
    lf_unwinder_free(warm);
    munmap(base, mapped);
    close(file);
}

TEST(a_damaged_debug_file_costs_only_its_own_frames) {
    void *library = load(copy_file(built("debug_frame_split.so"), scratch("it.so")));
    function_in(library, "enter")(take_snapshot, 0);
    uint64_t seed = 3;
    size_t rooted = 0;
    for (int round = 0; round < 300; round++) {
        /* The library itself serves as a debug file that is not compressed. */
        const char *source = built(round & 1 ? "debug_frame.debug" : "debug_frame.so");
        int file = open(copy_file(source, scratch("debug_frame.debug")), O_WRONLY);
        uint64_t size = (uint64_t)lseek(file, 0, SEEK_END);
        for (int i = 0; i < 60; i++) {
            uint64_t random = next_random(&seed);
            assert_int_equal(pwrite(file, &random, 1, (off_t)((random >> 8) % size)), 1);
        }
        close(file);
        lf_unwinder_free(unwinder);
        unwinder = lf_unwinder_new(&budget, "/nonexistent");
        lf_native_stack stack = lf_unwind(unwinder, snapshot);
        frame_named(stack, "take_snapshot");
        rooted += stack.end == LF_UNWIND_ROOT;
    }
    assert_in_range(rooted, 1, 299);
    dlclose(library);
}

/* Reads an entry with these instructions, at the last byte that it covers. */
static lf_status read_rule(const void *instructions, size_t size, uint64_t damage) {
    const char cie[] = "\x14\0\0\0\0\0\0\0\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1\0";
    const uint32_t fde[] = {(uint32_t)size + 13, sizeof cie + 4, 0x1000, 0x100};
    uint8_t bytes[256] = {0};
    memcpy(bytes, cie, sizeof cie);
    memcpy(bytes + sizeof cie, fde, sizeof fde);
    memcpy(bytes + sizeof cie + sizeof fde + 1, instructions, size);
    lf_unwind_entry entry = {.bytes = bytes, .size = sizeof cie + sizeof fde + 1 + size};
    bytes[(damage >> 8) % entry.size] ^= (uint8_t)damage;
    lf_unwind_rule rule;
    return lf_unwind_rule_read(&budget, &entry, sizeof cie + 8 + 0x10ff, &rule);
}

TEST(an_entry_cannot_make_libdw_allocate_at_will) {
    assert_int_equal(read_rule("\x07\x7f", 2, 0), LF_OK); /* register 127 is undefined */
    assert_int_equal(read_rule("\x07\xff\xff\x3f", 4, 0), LF_INVALID);
    uint8_t bytes[100];
    memset(bytes, 0x0a, sizeof bytes); /* remember the state */
    assert_int_equal(read_rule(bytes, 3, 0), LF_OK);
    assert_int_equal(read_rule(bytes, sizeof bytes, 0), LF_INVALID);
    uint64_t seed = 11;
    size_t accepted = 0;
    for (int round = 0; round < 50000; round++) {
        size_t size = next_random(&seed) % 12;
        for (size_t i = 0; i < size; i++) {
            bytes[i] = (uint8_t)(next_random(&seed) % (i % 3 ? 256 : 24));
        }
        accepted += read_rule(bytes, size, round % 2 ? next_random(&seed) : 0) == LF_OK;
    }
    assert_in_range(accepted, 1000, 49000);
}

static void *unwind_snapshot(void *result) {
    *(lf_native_stack *)result = lf_unwind(unwinder, snapshot);
    return NULL;
}

static int unwind_on_another_thread(struct dl_phdr_info *info, size_t size, void *result) {
    (void)info, (void)size;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, unwind_snapshot, result), 0);
    pthread_join(thread, NULL);
    return 1;
}

TEST(a_thread_that_is_stuck_in_the_loader_holds_nothing_up) {
    take_snapshot();
    lf_native_stack stack = {0};
    dl_iterate_phdr(unwind_on_another_thread, &stack);
    frame_named(stack, __func__);
}

TEST(any_budget_is_kept_and_a_shortage_is_told) {
    void *library = load(built("optimised.so"));
    function_in(library, "enter")(take_snapshot, 0);
    size_t least = budget.used;
    size_t short_runs = 0;
    size_t full_runs = 0;
    for (size_t limit = least; limit < least + (256 << 10); limit += 997) {
        lf_unwinder_free(unwinder);
        budget.limit = limit;
        unwinder = lf_unwinder_new(&budget, "/nonexistent");
        for (int round = 0; round < 3; round++) {
            lf_native_stack stack = lf_unwind(unwinder, snapshot);
            bool full = stack.end == LF_UNWIND_ROOT &&
                        !strcmp(names_in(stack, "optimised.so"), "inner middle enter ");
            assert_true(full || stack.short_of_memory);
            full_runs += full;
            short_runs += !full;
        }
    }
    assert_true(short_runs && full_runs);
    dlclose(library);
}

TEST(names_come_back_when_descriptors_do) {
    void *library = load(built("optimised.so"));
    stack_in(library, "recurse", 1);
    struct rlimit files;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &files), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, files.rlim_max}), 0);
    lf_native_stack stack = stack_in(library, "enter", 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &files), 0);
    assert_false(frame_named(stack, "enter")[-2].has_symbol);
    lf_time give_up = lf_clock_now() + 30 * LF_SECOND;
    while (!frame_named(lf_unwind(unwinder, snapshot), "enter")[-2].has_symbol) {
        assert_true(lf_clock_now() < give_up);
        usleep(10000);
    }
    dlclose(library);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(libdw_is_loaded_only_when_asked_for),
        RIGGED(a_library_at_the_same_address_gets_its_own_names),
        RIGGED(libraries_that_take_turns_at_an_address_are_not_trusted),
        RIGGED(a_file_that_is_replaced_or_deleted_lends_no_names),
        RIGGED(a_damaged_debug_file_costs_only_its_own_frames),
        RIGGED(an_entry_cannot_make_libdw_allocate_at_will),
        RIGGED(a_thread_that_is_stuck_in_the_loader_holds_nothing_up),
        RIGGED(any_budget_is_kept_and_a_shortage_is_told),
        RIGGED(names_come_back_when_descriptors_do),
        RIGGED(a_truncated_library_ends_the_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
