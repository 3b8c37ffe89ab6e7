#include "rig.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

TEST(every_kind_of_build_unwinds_to_the_root) {
    const char *names[] = {"optimised.so", "unoptimised.so", "framed.so",
                           "anonymous.so", "debug_frame.so", "debug_frame_split.so"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        void *library = load(built(names[i]));
        lf_unwinder_free(unwinder);
        unwinder = lf_unwinder_new(&budget, LF_DEBUG_ROOT);
        for (int warm = 0; warm < 2; warm++) {
            lf_native_stack stack = stack_in(library, "enter", 0);
            assert_string_equal(names_in(stack, names[i]), "inner middle enter ");
            assert_int_equal(stack.end, LF_UNWIND_ROOT);
            assert_true(is_text(stack.frames[stack.depth - 1].name, "_start"));
            assert_false(stack.short_of_memory);
        }
        dlclose(library);
    }
}

TEST(a_variable_lies_in_the_range_of_its_frame) {
    take_snapshot();
    lf_address here = (lf_address)__builtin_frame_address(0);
    lf_native_stack stack = lf_unwind(unwinder, snapshot);
    const lf_native_frame *frame = frame_named(stack, __func__);
    assert_in_range(here, frame->stack_low, frame->stack_high - 1);
    for (size_t i = 1; i < stack.depth; i++) {
        assert_int_equal(stack.frames[i].stack_low, stack.frames[i - 1].stack_high);
    }
}

TEST(a_deep_stack_is_cut) {
    void *library = load(built("optimised.so"));
    lf_native_stack stack = stack_in(library, "recurse", 1000);
    assert_int_equal(stack.end, LF_UNWIND_CUT);
    assert_int_equal(sizeof *snapshot + snapshot->copied, LF_SNAPSHOT_MAX_SIZE);
    assert_in_range(stack.depth, 200, 330);
    assert_true(is_text(stack.frames[stack.depth - 1].name, "recurse"));
    dlclose(library);
}

static void on_host_signal(int signal) {
    (void)signal;
    sigset_t none; /* ThreadSanitizer blocks every signal in a handler */
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    take_snapshot();
    NO_TAIL_CALL();
}

static void raise_host_signal(void) {
    (void)raise(SIGUSR1);
    NO_TAIL_CALL();
}

TEST(a_handler_of_the_host_is_unwound_through) {
    void *library = load(built("optimised.so"));
    struct sigaction action = {.sa_handler = on_host_signal};
    assert_int_equal(sigaction(SIGUSR1, &action, NULL), 0);
    function_in(library, "enter")(raise_host_signal, 0);
    lf_native_stack stack = lf_unwind(unwinder, snapshot);
    assert_true(frame_named(stack, "on_host_signal") < frame_named(stack, "raise_host_signal"));
    assert_string_equal(names_in(stack, "optimised.so"), "inner middle enter ");
    assert_int_equal(stack.end, LF_UNWIND_ROOT);
    dlclose(library);
}

enum { PAGE = 64 << 10 }; /* a multiple of any machine's */

/* Followed by memory that cannot be read. */
static char *guarded(void) {
    char *pages = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(pages + PAGE, PAGE, PROT_NONE), 0);
    return pages;
}

static fixture_function *fiber_work;

static void fiber_main(void) {
    fiber_work(take_snapshot, 0);
    NO_TAIL_CALL();
}

TEST(a_fiber_ends_at_its_first_function) {
    void *library = load(built("optimised.so"));
    fiber_work = function_in(library, "enter");
    char *pages = guarded();
    static ucontext_t home, fiber;
    assert_int_equal(getcontext(&fiber), 0);
    fiber.uc_stack = (stack_t){.ss_sp = pages, .ss_size = PAGE};
    fiber.uc_link = &home;
    makecontext(&fiber, fiber_main, 0);
    assert_int_equal(swapcontext(&home, &fiber), 0);
    assert_int_equal(snapshot->copied_from + snapshot->copied, (lf_address)pages + PAGE);
    munmap(pages, 2 * PAGE);
    lf_native_stack stack = lf_unwind(unwinder, snapshot);
    assert_string_equal(names_in(stack, "optimised.so"), "inner middle enter ");
    assert_true(is_text(stack.frames[stack.depth - 1].name, "fiber_main"));
    assert_int_equal(stack.end, LF_UNWIND_ROOT);
    dlclose(library);
}

TEST(a_snapshot_keeps_within_the_room_that_it_is_given) {
    ucontext_t context;
    assert_int_equal(getcontext(&context), 0);
    char *pages = guarded();
    for (size_t size = sizeof *snapshot; size < sizeof *snapshot + 256; size += 8) {
        lf_snapshot *small = (lf_snapshot *)(pages + PAGE - size);
        assert_int_equal(lf_snapshot_take(small, size, &context), size);
        assert_false(small->whole);
        assert_int_not_equal(lf_unwind(unwinder, small).end, LF_UNWIND_ROOT);
    }
    munmap(pages, 2 * PAGE);
}

TEST(junk_gives_only_frames_that_lie_in_code) {
    void *library = load(built("framed.so"));
    lf_native_stack real = stack_in(library, "recurse", 20);
    lf_address pcs[16];
    for (size_t i = 0; i < 16; i++) {
        pcs[i] = real.frames[i * real.depth / 16].pc;
    }
    lf_snapshot *junk = malloc(LF_SNAPSHOT_MAX_SIZE);
    size_t words = snapshot->copied / sizeof(lf_address);
    size_t ends[3] = {0};
    uint64_t seed = 5;
    for (int round = 0; round < 4000; round++) {
        memcpy(junk, snapshot, sizeof *snapshot + snapshot->copied);
        for (uint64_t left = 1U << next_random(&seed) % 10; left; left--) {
            const lf_address values[] = {
                next_random(&seed),
                next_random(&seed) % 16 - 8,
                pcs[next_random(&seed) % 16],
                pcs[next_random(&seed) % 16] + next_random(&seed) % 512,
                junk->copied_from + next_random(&seed) % (snapshot->copied + 16),
            };
            uint64_t where = next_random(&seed);
            *(where % 97 == 0   ? &junk->pc
              : where % 13 == 0 ? &junk->registers[where / 13 % LF_REGISTERS]
                                : (lf_address *)(junk + 1) + where % words) =
                values[next_random(&seed) % 5];
        }
        junk->parked = round % 8 == 1;
        if (round % 8 == 2) {
            junk->copied = (uint32_t)(next_random(&seed) % snapshot->copied);
            junk->whole = false;
        }
        lf_native_stack stack = lf_unwind(unwinder, junk);
        ends[stack.end]++;
        for (size_t i = 0; i < stack.depth; i++) {
            Dl_info info;
            assert_true(dladdr((void *)(stack.frames[i].pc - (i > 0)), &info));
            assert_int_equal(stack.frames[i].module, (lf_address)info.dli_fbase);
            assert_true(stack.frames[i].name.size);
        }
    }
    assert_true(ends[LF_UNWIND_ROOT] && ends[LF_UNWIND_CUT] && ends[LF_UNWIND_FAILED]);
    assert_int_equal(lf_unwind(unwinder, snapshot).end, LF_UNWIND_ROOT);
    free(junk);
    dlclose(library);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(every_kind_of_build_unwinds_to_the_root),
        RIGGED(a_variable_lies_in_the_range_of_its_frame),
        RIGGED(a_deep_stack_is_cut),
        RIGGED(a_handler_of_the_host_is_unwound_through),
        RIGGED(a_fiber_ends_at_its_first_function),
        RIGGED(a_snapshot_keeps_within_the_room_that_it_is_given),
        RIGGED(junk_gives_only_frames_that_lie_in_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
