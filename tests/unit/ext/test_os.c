/* Reads that may fail, and what the kernel says of a thread. */
#include "base/file.h"
#include "os/maps.h"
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
        lf_read_string(copy, guard - 3, sizeof copy);
        assert_string_equal(copy, "ppp");
        lf_read_string(copy, guard - 9, sizeof copy);
        assert_string_equal(copy, "ppppppp");
        lf_read_string(copy, guard, sizeof copy);
        assert_string_equal(copy, "");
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
#ifdef SYS_clone3
    assert_int_equal(wait_in(SYS_clone3, "0x1234 0x58").state, LF_STATE_WAITING);
#endif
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

TEST(a_field_is_found_behind_thousands_of_groups) {
    FILE *status = tmpfile();
    assert_non_null(status);
    fputs("Name:\tSigBlk:\nGroups:\t", status);
    for (int i = 0; i < 3000; i++) {
        fprintf(status, "%d ", 1500000000 + i);
    }
    fputs("\nSigBlk:\t0000000000400000\nSigIgn:\t0\n", status);
    fflush(status);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(status));
    assert_string_equal(lf_file_find_field(path, "SigBlk:").value, "\t0000000000400000");
    assert_string_equal(lf_file_find_field(path, "SigCgt:").value, "");
    fclose(status);
}

TEST(a_line_of_the_maps_is_told_from_one_of_their_counts) {
    lf_maps_line line;
    assert_true(lf_maps_parse("7f00-7f80 r-xp 00002000 08:01 1234    /lib/a b.so", &line));
    assert_int_equal(line.start, 0x7f00);
    assert_int_equal(line.end, 0x7f80);
    assert_memory_equal(line.permissions, "r-xp", 4);
    assert_int_equal(line.offset, 0x2000);
    assert_int_equal(line.inode, 1234);
    assert_string_equal(line.name, "/lib/a b.so");
    assert_true(lf_maps_parse("7f00-7f80 rw-p 00000000 00:00 0", &line));
    assert_string_equal(line.name, "");
    const char *others[] = {"", "Anonymous:   4 kB", "7f00-7f80 rw-", "7f00-7f80 rw-p 00000000"};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        assert_false(lf_maps_parse(others[i], &line));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_system_call_names_the_wait),
        cmocka_unit_test(a_pthread_gives_its_id_and_junk_gives_none),
        cmocka_unit_test(a_blocked_signal_shows),
        cmocka_unit_test(a_field_is_found_behind_thousands_of_groups),
        cmocka_unit_test(a_line_of_the_maps_is_told_from_one_of_their_counts),
        cmocka_unit_test(every_method_reads_whole_or_fails),
    };
    return cmocka_run_group_tests_name("os", tests, NULL, NULL);
}
