#include "endings.h"

#include "engine.h"
#include "exec.h"
#include "os/symbol_imports.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The most that saving delays an ending, with room for the kernel to take the process down. */
#define TIME_TO_SAVE (1800 * LF_MILLISECOND)

/* How long the handler keeps its thread at a stretch. */
#define HANDLER_STRETCH (200 * LF_MILLISECOND)

static const int stop_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
#define STOP_SIGNALS_END (stop_signals + sizeof stop_signals / sizeof *stop_signals)

static _Atomic pid_t catching_pid; /* a child of vfork shares this memory, and catches nothing */
static _Atomic int fatal_signal;
static _Atomic lf_time fatal_deadline;

static bool is_catching(void) {
    return catching_pid == getpid();
}

static void die_of(int number) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    (void)raise(number);
}

/* The program's other threads run on while the profile is saved. Without us they would be dead, so
 * none of them may end the process with another status. */
static void yield_to_fatal_signal(void) {
    if (fatal_signal && is_catching()) {
        lf_engine_end(LF_ENDS_AT_ONCE, -1, fatal_deadline);
        die_of(fatal_signal);
    }
}

static bool raise_again_soon(int number) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
    struct itimerspec soon = {.it_value.tv_nsec = 200000};
    int timer = 0;
    return !syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) &&
           !syscall(SYS_timer_settime, timer, 0, &soon, NULL);
}

static void on_stop_signal(int number, siginfo_t *info, void *context);

static bool is_ours(const struct sigaction *action) {
    return action->sa_sigaction == on_stop_signal;
}

static bool is_caught_by_us(int number) {
    struct sigaction current;
    return !sigaction(number, NULL, &current) && is_ours(&current);
}

static void on_stop_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    int error = errno;
    /* Another handler that passes the signal on would have passed it to nothing. */
    if (!is_caught_by_us(number)) {
        return;
    }
    if (!is_catching()) {
        die_of(number);
        return;
    }
    lf_time now = lf_clock_now();
    atomic_compare_exchange_strong(&fatal_deadline, &(lf_time){0}, now + TIME_TO_SAVE);
    atomic_compare_exchange_strong(&fatal_signal, &(int){0}, number);
    /* This thread may hold a lock that saving needs, such as malloc's. So if saving takes long, the
     * thread runs on for a moment; but never past its own call of kill. */
    bool is_from_self = info && info->si_code != SI_TIMER && info->si_pid == getpid();
    if (is_from_self || now + HANDLER_STRETCH >= fatal_deadline ||
        lf_engine_end(LF_ENDS_AT_ONCE, -1, now + HANDLER_STRETCH) || !raise_again_soon(number)) {
        yield_to_fatal_signal();
    }
    errno = error;
}

/* The interpreter sees our handler as the default action, and gets it when it asks for that. */
static int hooked_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    struct sigaction ours = {.sa_sigaction = on_stop_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigfillset(&ours.sa_mask);
    for (const int *each = stop_signals; each < STOP_SIGNALS_END; each++) {
        if (*each == number && action && action->sa_handler == SIG_DFL && is_catching()) {
            action = &ours;
        }
    }
    int result = sigaction(number, action, old);
    if (!result && old && is_ours(old)) {
        *old = (struct sigaction){.sa_handler = SIG_DFL};
    }
    return result;
}

void lf_endings_catch_signals(void) {
    /* The first process of a container is immune to signals that it does not handle. */
    if (getpid() == 1 || atomic_exchange(&catching_pid, getpid()) == getpid()) {
        return;
    }
    for (const int *each = stop_signals; each < STOP_SIGNALS_END; each++) {
        struct sigaction current;
        if (!sigaction(*each, NULL, &current) && current.sa_handler == SIG_DFL) {
            hooked_sigaction(*each, &current, NULL);
        }
    }
}

void lf_endings_release_signals(void) {
    catching_pid = 0;
    for (const int *each = stop_signals; each < STOP_SIGNALS_END; each++) {
        if (is_caught_by_us(*each)) {
            sigaction(*each, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        }
    }
}

static void after_fork_in_child(void) {
    fatal_signal = 0;
    fatal_deadline = 0;
    lf_endings_release_signals();
}

static void hooked_exit(int status) {
    lf_engine_end(LF_ENDS_AT_ONCE, -1, lf_clock_now() + TIME_TO_SAVE);
    yield_to_fatal_signal();
    _exit(status);
}

/* `descriptor` is the program's for `fexecve`, and otherwise -1. */
static int save_and_exec(const char *path, int descriptor, char *const *arguments,
                         char *const *environment) {
    /* `os.execvp` tries each folder of PATH in turn. */
    bool saves = lf_engine_has_data() && (!path || !access(path, X_OK));
    lf_exec exec = {.environment = environment};
    if (saves) {
        lf_exec_prepare(&exec, path, arguments, lf_clock_now() + TIME_TO_SAVE);
        yield_to_fatal_signal();
    }
    int result = path ? execve(path, arguments, exec.environment)
                      : fexecve(descriptor, arguments, exec.environment);
    if (saves) {
        int error = errno;
        lf_exec_cancel(&exec);
        errno = error;
    }
    return result;
}

static int hooked_execv(const char *path, char *const *arguments) {
    return save_and_exec(path, -1, arguments, environ);
}

static int hooked_execve(const char *path, char *const *arguments, char *const *environment) {
    return save_and_exec(path, -1, arguments, environment);
}

static int hooked_fexecve(int descriptor, char *const *arguments, char *const *environment) {
    return save_and_exec(NULL, descriptor, arguments, environment);
}

void lf_endings_install(const void *interpreter) {
    static const lf_import hooks[] = {
        {"_exit", (lf_function)hooked_exit},          {"execv", (lf_function)hooked_execv},
        {"execve", (lf_function)hooked_execve},       {"fexecve", (lf_function)hooked_fexecve},
        {"sigaction", (lf_function)hooked_sigaction},
    };
    pthread_atfork(NULL, NULL, after_fork_in_child);
    (void)atexit(yield_to_fatal_signal);
    lf_imports_redirect(interpreter, hooks, sizeof hooks / sizeof *hooks);
}
