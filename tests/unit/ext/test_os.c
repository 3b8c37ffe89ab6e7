/* Reads that may fail, and what the kernel says of a thread. */
#include "os/thread_info.h"
#include "unit.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

TEST(every_method_reads_whole_or_fails) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(pages + page, page, PROT_NONE), 0);
    memset(pages, 'p', page);
    lf_address guard = (lf_address)pages + page;

    for (lf_read_method method = LF_READ_BY_VM_WRITE; method <= LF_READ_BY_PIPE; method++) {
        lf_read_fall_back(method);
        char copy[8];
        struct iovec pieces[] = {lf_piece((lf_address) "abc", 3), lf_piece(guard - 5, 5)};
        assert_true(lf_gather(copy, pieces, 2));
        assert_memory_equal(copy, "abcppppp", 8);

        pieces[1] = lf_piece(guard - 4, 5);
        assert_false(lf_gather(copy, pieces, 2));
        assert_false(lf_read(copy, 0, 1));
        assert_false(lf_read(copy, UINTPTR_MAX - 3, 8));
        assert_int_equal(lf_read_pointer(guard), 0);
        assert_int_equal(lf_read_method_in_use(), method); /* a bad address is no refusal */
    }
    munmap(pages, 2 * page);
}

static lf_kernel_wait wait_in(long call, const char *arguments) {
    char text[128];
    snprintf(text, sizeof text, "%ld %s 0x0 0x0 0x7ffd0000 0x7f000000\n", call, arguments);
    return lf_kernel_parse_wait(text);
}

TEST(a_system_call_names_the_wait) {
    assert_int_equal(lf_kernel_parse_wait("running\n").state, LF_STATE_RUNNING);
    assert_int_equal(lf_kernel_parse_wait("").state, LF_STATE_WAITING);
    assert_int_equal(lf_kernel_parse_wait("-1 0x7ffd0000 0x7f000000\n").state, LF_STATE_WAITING);
    assert_int_equal(wait_in(SYS_futex, "0x1234 0x89").state, LF_STATE_LOCK_WAIT);
    assert_int_equal(wait_in(SYS_futex, "0x1234 0x89").futex, 0x1234);
    assert_int_equal(wait_in(SYS_read, "0x3 0x1234").state, LF_STATE_IO_WAIT);
    assert_int_equal(wait_in(SYS_read, "0x3 0x1234").futex, 0);
    assert_int_equal(wait_in(SYS_pselect6, "0x4 0x1234").state, LF_STATE_IO_WAIT);
    assert_int_equal(wait_in(SYS_pselect6, "0x0 0x0").state, LF_STATE_SLEEPING);
    assert_int_equal(wait_in(SYS_ppoll, "0x1234 0x0").state, LF_STATE_SLEEPING);
}

TEST(a_pthread_gives_its_id_and_junk_gives_none) {
    assert_int_equal(lf_kernel_tid_of_pthread((lf_address)pthread_self()), syscall(SYS_gettid));
    assert_int_equal(lf_kernel_tid_of_pthread(4096), 0);
}

TEST(a_blocked_signal_shows) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGURG);
    pthread_sigmask(SIG_BLOCK, &one, NULL);
    assert_true(lf_kernel_thread_blocks_signal(getpid(), SIGURG));
    pthread_sigmask(SIG_UNBLOCK, &one, NULL);
    assert_false(lf_kernel_thread_blocks_signal(getpid(), SIGURG));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_system_call_names_the_wait),
        cmocka_unit_test(a_pthread_gives_its_id_and_junk_gives_none),
        cmocka_unit_test(a_blocked_signal_shows),
        cmocka_unit_test(every_method_reads_whole_or_fails),
    };
    return cmocka_run_group_tests_name("os", tests, NULL, NULL);
}
