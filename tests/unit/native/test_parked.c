/* Stacks of which only the stack and instruction pointers are known. */
#include "rig.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

typedef struct {
    fixture_function *function;
    long argument;
    int pipe[2];
    pthread_t thread;
    atomic_int tid;
} sleeper;

static sleeper parked;

static void wait_for_pipe(void) {
    char byte;
    BARE_READ(parked.pipe[0], &byte);
    NO_TAIL_CALL();
}

static void *sleeper_main(void *unused) {
    parked.tid = (int)syscall(SYS_gettid);
    parked.function(wait_for_pipe, parked.argument);
    NO_TAIL_CALL();
    return unused;
}

static bool see_parked(lf_snapshot *seen) {
    char text[256];
    (void)snprintf(text, sizeof text, "/proc/self/task/%d/syscall", parked.tid);
    FILE *file = fopen(text, "r");
    assert_true(file && fgets(text, sizeof text, file));
    (void)fclose(file);
    lf_address fields[9];
    char *at = text;
    for (size_t i = 0; i < 9; i++) {
        fields[i] = strtoul(at, &at, 0);
    }
    *seen = lf_snapshot_of_parked(fields[7], fields[8]);
    return seen->pc && fields[0] == SYS_read && (int)fields[1] == parked.pipe[0];
}

/* The function's argument is `depth`, or else the pipe. */
static lf_native_stack park_with(fixture_function *function, long depth) {
    parked = (sleeper){.function = function};
    assert_int_equal(pipe(parked.pipe), 0);
    parked.argument = depth ? depth : parked.pipe[0];
    assert_int_equal(pthread_create(&parked.thread, NULL, sleeper_main, NULL), 0);
    lf_snapshot seen;
    while (!parked.tid || !see_parked(&seen)) {
        sched_yield();
    }
    lf_native_stack stack = lf_unwind(unwinder, &seen);
    assert_int_equal(write(parked.pipe[1], "", 1), 1);
    pthread_join(parked.thread, NULL);
    close(parked.pipe[0]);
    close(parked.pipe[1]);
    return stack;
}

static lf_native_stack park_in(const char *build, const char *function, long depth) {
    void *library = load(built(build));
    lf_native_stack stack = park_with(function_in(library, function), depth);
    dlclose(library);
    return stack;
}

static const char *const builds[] = {"optimised.so", "framed.so", "unoptimised.so"};

TEST(return_addresses_of_earlier_calls_are_not_frames) {
    for (size_t i = 0; i < 3; i++) {
        lf_native_stack stack = park_in(builds[i], "park_after_calls", 0);
        assert_string_equal(names_in(stack, builds[i]), "park park_after_calls ");
        frame_named(stack, "sleeper_main");
        assert_int_equal(stack.end, LF_UNWIND_ROOT);
    }
}

#ifdef __x86_64__
TEST(a_frame_of_unknown_size_ends_the_stack) {
    for (size_t i = 0; i < 3; i++) {
        lf_native_stack stack = park_in(builds[i], "park_below_alloca", 0);
        assert_string_equal(names_in(stack, builds[i]), "wait_in_alloca ");
        assert_int_equal(stack.end, LF_UNWIND_FAILED);
    }
}
#else
static void wait_in_leaf(fixture_callback *callback, long file) {
    (void)callback;
    char byte;
    syscall(SYS_read, file, &byte, 1);
    NO_TAIL_CALL();
}

TEST(a_return_address_that_is_only_in_a_register_ends_the_stack) {
    lf_native_stack stack = park_with(wait_in_leaf, 0);
    assert_int_equal(stack.depth, 1);
    assert_int_equal(stack.end, LF_UNWIND_FAILED);
}

static int32_t layout_size(uint32_t body, size_t at) {
    /* bti c; sub sp, sp, #176; the body; add sp, sp, #176; ret */
    const uint32_t code[] = {0xd503245f, 0xd102c3ff, body, 0x9102c3ff, 0xd65f03c0};
    lf_frame_layout layout;
    bool known = lf_machine_read_layout((const uint8_t *)code, sizeof code, 4 * at, &layout);
    return known ? layout.size : -1;
}

TEST(assembly_is_read_only_if_its_body_leaves_the_stack_alone) {
    const int32_t sizes[] = {0, 0, 176, 176, 0};
    for (size_t at = 0; at < 5; at++) {
        assert_int_equal(layout_size(0x6d0027e8, at), sizes[at]); /* stp d8, d9, [sp] */
    }
    assert_int_equal(layout_size(0x94000010, 2), -1); /* bl */
    assert_int_equal(layout_size(0xa9bf7bfd, 2), -1); /* stp x29, x30, [sp, #-16]! */
    assert_int_equal(layout_size(0x9100001f, 2), -1); /* mov sp, x0 */
}
#endif

TEST(depth_is_limited_by_frames_and_not_by_bytes) {
    lf_native_stack stack = park_in("optimised.so", "recurse", 900);
    assert_int_equal(strlen(names_in(stack, "optimised.so")), 900 * strlen("recurse "));
    assert_int_equal(stack.end, LF_UNWIND_ROOT);
    stack = park_in("optimised.so", "recurse", 2000);
    assert_int_equal(stack.depth, LF_NATIVE_MAX_DEPTH);
    assert_int_equal(stack.end, LF_UNWIND_CUT);
}

#ifdef __x86_64__
enum { TRAP_FLAG = 0x100 };

static struct tally { size_t steps, rooted, rooted_as_parked, invented, in_vdso; } tally;

static void stop_stepping(void) {
    NO_TAIL_CALL();
}

static int (*read_clock)(clockid_t, struct timespec *);

__attribute__((no_sanitize("address", "thread", "undefined"))) static void visit_vdso(void) {
    static struct timespec now;
    read_clock(CLOCK_MONOTONIC, &now);
    fixture_callback *volatile stop = stop_stepping;
    stop();
}

EXPORTED const char *__tsan_default_options(void) { /* NOLINT(bugprone-reserved-identifier) */
    return "report_signal_unsafe=0";
}

/* The stepped code holds no lock, so this may unwind at once. */
static void on_step(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    static lf_address pcs[LF_NATIVE_MAX_DEPTH];
    lf_snapshot_take(snapshot, LF_SNAPSHOT_MAX_SIZE, context);
    if (snapshot->pc == (lf_address)stop_stepping) {
        ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
    }
    lf_native_stack full = lf_unwind(unwinder, snapshot);
    tally.steps++;
    tally.rooted +=
        full.end == LF_UNWIND_ROOT && is_text(full.frames[full.depth - 1].name, "_start");
    tally.in_vdso += full.depth && is_text(full.frames[0].library, "[vdso]");
    for (size_t i = 0; i < full.depth; i++) {
        pcs[i] = full.frames[i].pc;
    }
    lf_snapshot bare = lf_snapshot_of_parked(snapshot->registers[lf_machine.sp], snapshot->pc);
    lf_native_stack stack = lf_unwind(unwinder, &bare);
    tally.rooted_as_parked += stack.end == LF_UNWIND_ROOT;
    for (size_t i = 0; i < stack.depth; i++) {
        tally.invented += i >= full.depth || pcs[i] != stack.frames[i].pc;
    }
}

TEST(every_instruction_unwinds_and_without_registers_none_misleads) {
    struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO};
    assert_int_equal(sigaction(SIGTRAP, &action, NULL), 0);
    void *libc = load("libc.so.6"); /* past a sanitizer's wrapper */
    read_clock = dlsym(libc, "clock_gettime");
    for (size_t i = 0; i < 3; i++) {
        void *library = load(built(builds[i]));
        lf_unwinder_free(unwinder);
        unwinder = lf_unwinder_new(&budget, LF_DEBUG_ROOT);
        tally = (struct tally){0};
        function_in(library, "exercise")(visit_vdso, 6);
        print_message("%s: %zu steps, %zu to the root without registers\n", builds[i], tally.steps,
                      tally.rooted_as_parked);
        assert_true(tally.steps > 500 && tally.in_vdso);
        assert_int_equal(tally.rooted, tally.steps);
        assert_int_equal(tally.invented, 0);
        assert_true(tally.rooted_as_parked > 100);
        dlclose(library);
    }
    dlclose(libc);
}

#define SIZE_AT_END(text)                                                                          \
    lf_machine_frame_size(&budget, (const uint8_t *)(text), sizeof(text) - 1, sizeof(text) - 2)
#define PROLOGUE "\x55\x48\x89\xe5\x48\x83\xec\x20" /* push rbp; mov rbp, rsp; sub rsp, 32 */

TEST(a_frame_has_a_size_only_if_all_paths_agree) {
    assert_int_equal(SIZE_AT_END(PROLOGUE "\xc3"), 32);
    assert_int_equal(SIZE_AT_END(PROLOGUE "\x50\x6a\x01\xc3"), 48);         /* two pushes */
    assert_int_equal(SIZE_AT_END(PROLOGUE "\x74\x02\x50\x58\xc3"), 32);     /* maybe push, pop */
    assert_int_equal(SIZE_AT_END(PROLOGUE "\xb8\x50\x50\x50\x50\xc3"), 32); /* only a constant */
    assert_int_equal(SIZE_AT_END(PROLOGUE "\xff\xe0\x90\x50\xc3"), 40);     /* a case */
    assert_int_equal(SIZE_AT_END(PROLOGUE "\x74\x01\x50\xc3"), -1);         /* maybe push */
    assert_int_equal(SIZE_AT_END(PROLOGUE "\x50\x75\xfd\xc3"), -1);         /* push in a loop */
    assert_int_equal(SIZE_AT_END(PROLOGUE "\x48\x29\xc4\xc3"), -1);         /* sub rsp, rax */
    assert_int_equal(SIZE_AT_END(PROLOGUE "\x48\x83\xe4\xe0\xc3"), -1);     /* and rsp, -32 */
    assert_int_equal(SIZE_AT_END("\x50\x50\xc3"), -1);                      /* a cold part */
}

static int32_t layout_size(const char *code, size_t at) {
    lf_frame_layout layout;
    bool known = lf_machine_read_layout((const uint8_t *)code, strlen(code), at, &layout);
    return known ? layout.size : -1;
}

TEST(assembly_is_read_only_if_its_body_leaves_the_stack_alone) {
    /* 0x75 0xfe is a branch to itself. */
    assert_int_equal(layout_size("\x53\x75\xfe\x75\xfe\x5b\xc3", 3), 16);
    assert_int_equal(layout_size("\x75\xfe\x53\x75\xfe\x5b\xc3", 3), -1); /* a late prologue */
    assert_int_equal(layout_size("\x75\xfe\x75\xfe\x5b\xc3", 2), -1);     /* a cold part */
    assert_int_equal(layout_size("\x75\xfe\x75\xfe", 2), -1);
}

TEST(any_bytes_may_be_taken_for_code) {
    uint64_t seed = 7;
    size_t sized = 0;
    for (int round = 0; round < 20000; round++) {
        size_t size = sizeof PROLOGUE + next_random(&seed) % 40;
        uint8_t *code = malloc(size);
        for (size_t i = 0; i < size; i++) {
            code[i] = i < strlen(PROLOGUE) ? (uint8_t)PROLOGUE[i] : (uint8_t)next_random(&seed);
        }
        sized += lf_machine_frame_size(&budget, code, size, next_random(&seed) % size) >= 0;
        lf_machine_read_layout(code, size, next_random(&seed) % size, &(lf_frame_layout){0});
        int64_t target = 0;
        for (size_t at = 0; lf_machine_next_exit(code, size, &at, &target);) {
            assert_true(at <= size && (uint64_t)target >= size);
        }
        free(code);
    }
    assert_true(sized);
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        RIGGED(return_addresses_of_earlier_calls_are_not_frames),
        RIGGED(depth_is_limited_by_frames_and_not_by_bytes),
#ifdef __x86_64__
        RIGGED(a_frame_of_unknown_size_ends_the_stack),
        RIGGED(every_instruction_unwinds_and_without_registers_none_misleads),
        RIGGED(a_frame_has_a_size_only_if_all_paths_agree),
        RIGGED(any_bytes_may_be_taken_for_code),
#else
        RIGGED(a_return_address_that_is_only_in_a_register_ends_the_stack),
#endif
        RIGGED(assembly_is_read_only_if_its_body_leaves_the_stack_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
