/* Preloaded, it stands in for a container with a quota: the group's statistics are the file
 * cpu.stat in the working directory. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <dlfcn.h>
#include <string.h>
#include <sys/syscall.h>

static long (*real)(long, ...);

__attribute__((constructor)) static void find_real(void) {
    real = dlsym(RTLD_NEXT, "syscall");
}

long syscall(long number, long a, char *b, long c, long d, long e, long f) {
    b = number == SYS_openat && strstr(b, "/cpu.stat") ? "cpu.stat" : b;
    return real(number, a, b, c, d, e, f);
}
