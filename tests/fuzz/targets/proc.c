/* Every file of /proc that is parsed has the input as its text, after a first byte whose bits say
 * which of the opens fail. */
#include "http/address.h"
#include "http/peer.h"
#include "input.h"
#include "os/thread_info.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/syscall.h>

static lf_bytes text;
static unsigned refusals;
static unsigned opens;

static bool may_open(void) {
    errno = EACCES;
    return !(refusals >> opens++ % 8 & 1);
}

long fake_syscall(long number, ...) {
    static bool is_at_end;
    if (number == SYS_openat) {
        is_at_end = false;
        return may_open() ? 0 : -1;
    }
    if (number != SYS_pread64 && (number != SYS_read || is_at_end)) {
        return 0;
    }
    is_at_end = true;
    va_list arguments;
    va_start(arguments, number);
    // NOLINTBEGIN(clang-analyzer-valist.Uninitialized): wrong when given several files
    (void)va_arg(arguments, long);
    char *into = va_arg(arguments, char *);
    size_t size = va_arg(arguments, size_t);
    // NOLINTEND(clang-analyzer-valist.Uninitialized)
    va_end(arguments);
    memset(into, '?', size); /* all of it must be the caller's */
    size = size < text.size ? size : text.size;
    memcpy(into, text.data, size);
    return (long)size;
}

FILE *__real_fopen64(const char *path, const char *mode);

/* That is `fopen`, with large files. Those of libFuzzer may come this way too. */
FILE *__wrap_fopen64(const char *path, const char *mode) {
    if (!text.data) {
        return __real_fopen64(path, mode);
    }
    return may_open() ? fmemopen((void *)text.data, text.size, "r") : NULL;
}

/* The descriptor's number stands for the family. */
static int give_address(int family, void *address, uint16_t port) {
    lf_address_parse_loopback(family == AF_INET ? "127.0.0.1" : "::1", address);
    lf_address_set_port(address, port);
    return 0;
}

int __wrap_getpeername(int family, void *address, const socklen_t *size) {
    (void)size;
    return give_address(family, address, 0xaaaa);
}

int __wrap_getsockname(int family, void *address, const socklen_t *size) {
    (void)size;
    return give_address(family, address, 0xbbbb);
}

static void read_task(void) {
    lf_kernel_wait wait = lf_kernel_read_wait(1);
    REQUIRE(opens);
    REQUIRE(wait.state < LF_STATE_COUNT && wait.state != LF_STATE_GIL_WAIT);
    REQUIRE(!wait.futex || wait.state == LF_STATE_LOCK_WAIT);
    lf_kernel_read_schedule(1);
    REQUIRE(!lf_kernel_thread_blocks_signal(1, SIGURG) ||
            memmem(text.data, text.size, "SigBlk:", 7));
    char *name = scratch(16);
    size_t size = lf_kernel_thread_name(1, name, 16);
    REQUIRE(size < 16 && size <= text.size && !memcmp(name, text.data, size));
}

void fuzz(lf_bytes input) {
    refusals = (unsigned)take_number(&input, 1);
    opens = 0;
    text = input;
    read_task();
    uid_t user = 0;
    opens = 0;
    if (lf_peer_user_by_proc(AF_INET, &user) || lf_peer_user_by_proc(AF_INET6, &user)) {
        REQUIRE(memmem(text.data, text.size, ":AAAA", 5));
        REQUIRE(memmem(text.data, text.size, ":BBBB", 5));
    }
    REQUIRE(opens);
    lf_peer_may_be_anyone(65534);
    lf_peer_may_be_anyone(user);
    text = (lf_bytes){0};
}
