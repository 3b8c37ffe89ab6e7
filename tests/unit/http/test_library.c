/* Starting and ending libwebsockets in a host that is busy, or under a seccomp filter. */
#include "fixture.h"
#include "http/ws_context.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static const struct lws_protocols protocols[] = {
    {.name = "test", .callback = lws_callback_http_dummy},
    {.name = NULL},
};

static int count_descriptors(void) {
    int count = 0;
    for (int i = 0; i < MAX_DESCRIPTOR; i++) {
        count += fcntl(i, F_GETFD) >= 0;
    }
    return count;
}

static atomic_bool enough;
static atomic_int harmed;

/* Opens and closes files that look just like the library's. The calls are raw, since TSan takes
 * a look at a number that is being reused for a race. */
static void *churn(void *argument) {
    while (!enough) {
        long files[] = {
            syscall(SYS_openat, AT_FDCWD, "/dev/urandom", O_RDONLY),
            syscall(SYS_eventfd2, 42, EFD_NONBLOCK | EFD_CLOEXEC),
            syscall(SYS_socket, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE),
        };
        sched_yield();
        eventfd_t count = 0;
        harmed += syscall(SYS_read, files[1], &count, sizeof count) < 0 || count != 42;
        for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
            harmed += syscall(SYS_fcntl, files[i], F_GETSIG) != 0 || syscall(SYS_close, files[i]);
        }
    }
    return argument;
}

static void it_knows_its_descriptors_among_a_busy_hosts(void **state) {
    (void)state;
    int before = count_descriptors();
    pthread_t threads[3];
    for (size_t i = 0; i < sizeof threads / sizeof *threads; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, churn, NULL), 0);
    }
    int failures = 0;
    for (int i = 0; i < 300; i++) {
        lf_ws_context ws;
        if (!lf_ws_context_open(&ws, protocols, 4, NULL)) {
            failures++;
            continue;
        }
        sched_yield();
        failures += lf_ws_context_is_lost(&ws) || !ws.own[0].held || !ws.own[1].held;
        lf_ws_context_close(&ws);
    }
    enough = true;
    for (size_t i = 0; i < sizeof threads / sizeof *threads; i++) {
        pthread_join(threads[i], NULL);
    }
    assert_int_equal(failures, 0);
    assert_int_equal(harmed, 0);
    assert_int_equal(count_descriptors(), before);
}

/* Kills the process for `seccomp`, and for any `prctl` about filters or privileges. */
static bool confine(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_seccomp, 5, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_prctl, 0, 5),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PR_GET_SECCOMP, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PR_SET_SECCOMP, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PR_SET_NO_NEW_PRIVS, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {.len = sizeof rules / sizeof *rules, .filter = rules};
    return !prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) &&
           !prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program);
}

static void on_pipe(int signal) {
    (void)signal;
}

static bool keeps_disposition(void (*handler)(int)) {
    struct sigaction before = {.sa_handler = handler, .sa_flags = SA_NODEFER};
    struct sigaction after;
    lf_ws_context ws;
    if (sigaction(SIGPIPE, &before, NULL) || !lf_ws_context_open(&ws, protocols, 4, NULL)) {
        return false;
    }
    lf_ws_context_close(&ws);
    return !sigaction(SIGPIPE, NULL, &after) && after.sa_handler == handler &&
           (after.sa_flags & (SA_NODEFER | SA_RESTART)) == SA_NODEFER;
}

static void a_confined_host_lives_and_keeps_its_sigpipe(void **state) {
    (void)state;
    pid_t child = fork();
    if (!child) {
        _exit(!(confine() && keeps_disposition(SIG_DFL) && keeps_disposition(on_pipe) &&
                keeps_disposition(SIG_IGN)));
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int run_library_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_knows_its_descriptors_among_a_busy_hosts),
        cmocka_unit_test(a_confined_host_lives_and_keeps_its_sigpipe),
    };
    return cmocka_run_group_tests_name("library", tests, NULL, NULL);
}
