#include "net/ws_context.h"

#include "base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/magic.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { RANDOM_DEVICE, EVENT, ROUTING, OTHER };
enum { CANDIDATES = 8, ATTEMPTS = 16 };

typedef struct {
    lf_ws_context *ws;
    struct lws_context_creation_info info;
    int error;
} creation;

/* Makes `sigaction` fail on the calling thread, and on no other, for the rest of its life. */
static bool forbid_sigaction(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigaction, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {.len = sizeof rules / sizeof *rules, .filter = rules};
    return !prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) &&
           !prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program);
}

/* The numbers that the next descriptors will get. Returns how many there are. */
static size_t find_free_numbers(int numbers[CANDIDATES]) {
    size_t count = 0;
    while (count < CANDIDATES && (numbers[count] = open("/", O_PATH | O_CLOEXEC)) >= 0) {
        count++;
    }
    for (size_t i = 0; i < count; i++) {
        close(numbers[i]);
    }
    return count;
}

static bool has_option(int number, int option, int expected) {
    int value = -1;
    socklen_t size = sizeof value;
    return !getsockopt(number, SOL_SOCKET, option, &value, &size) && value == expected;
}

static int kind_of(int number) {
    struct stat file;
    struct statfs system;
    if (fstat(number, &file) || fstatfs(number, &system)) {
        return OTHER;
    }
    if (S_ISCHR(file.st_mode) && file.st_rdev == makedev(1, 9)) {
        return RANDOM_DEVICE;
    }
    if (system.f_type == ANON_INODE_FS_MAGIC && fcntl(number, F_GETFL) & O_NONBLOCK) {
        return EVENT;
    }
    bool routing =
        has_option(number, SO_DOMAIN, AF_NETLINK) && has_option(number, SO_PROTOCOL, NETLINK_ROUTE);
    return routing ? ROUTING : OTHER;
}

/* Picks the library's descriptors out of the numbers that were free before it started. The host's
 * threads open and close descriptors meanwhile, so this fails unless there is no doubt. */
static bool claim_own(lf_ws_context *ws, const int *numbers, size_t count) {
    int found[OTHER + 1] = {-1, -1, -1, -1};
    for (size_t i = 0; i < count; i++) {
        int kind = kind_of(numbers[i]);
        if (kind != OTHER && found[kind] >= 0) {
            return false;
        }
        found[kind] = numbers[i];
    }
    if (found[RANDOM_DEVICE] < 0 || found[EVENT] < 0) {
        return false;
    }
    for (int kind = 0; kind < OTHER; kind++) {
        if (lf_descriptor_claim(&ws->own[kind], found[kind])) {
            fcntl(found[kind], F_SETFD, FD_CLOEXEC);
        }
    }
    return true;
}

/* Runs on a thread of its own, which takes the ban on `sigaction` with it when it ends. Where the
 * kernel has no such bans, the next best is to put the disposition back. */
static void create(void *argument) {
    creation *job = argument;
    lf_ws_context *ws = job->ws;
    bool forbidden = forbid_sigaction();
    job->error = EAGAIN;
    for (int attempt = 0; attempt < ATTEMPTS && !ws->context; attempt++) {
        int numbers[CANDIDATES];
        size_t count = find_free_numbers(numbers);
        if (count < LF_WS_OWN_DESCRIPTORS) {
            job->error = errno;
            return;
        }
        struct sigaction disposition;
        bool saved = !forbidden && !sigaction(SIGPIPE, NULL, &disposition);
        ws->context = lws_create_context(&job->info);
        int error = errno;
        if (saved) {
            sigaction(SIGPIPE, &disposition, NULL);
        }
        if (!ws->context) {
            job->error = error;
            return;
        }
        if (!claim_own(ws, numbers, count)) {
            lf_ws_context_close(ws);
        }
    }
}

/* The log level belongs to the process. It is left alone if the host has chosen one, which shows
 * as anything but the default of errors, warnings and notices. */
static void silence_default_log(void) {
    if (lwsl_visible(LLL_ERR) && lwsl_visible(LLL_WARN) && lwsl_visible(LLL_NOTICE) &&
        !lwsl_visible(~(LLL_ERR | LLL_WARN | LLL_NOTICE | LLL_USER))) {
        lws_set_log_level(0, NULL);
    }
}

bool lf_ws_context_open(lf_ws_context *ws, const struct lws_protocols *protocols,
                        unsigned connections, void *user) {
    *ws = (lf_ws_context){0};
    creation job = {
        .ws = ws,
        .info = {.options = LWS_SERVER_OPTION_EXPLICIT_VHOSTS,
                 .port = CONTEXT_PORT_NO_LISTEN_SERVER,
                 .protocols = protocols,
                 .user = user,
                 .fd_limit_per_thread = connections + LF_WS_OWN_DESCRIPTORS,
                 .uid = -1,
                 .gid = -1},
    };
    silence_default_log();
    lf_thread creator = {0};
    if (lf_thread_start(&creator, "liveflame-init", create, &job) != LF_OK) {
        return false;
    }
    while (!lf_thread_join(&creator)) {
        /* It works on this stack frame, and waits for nothing. */
    }
    if (ws->context && !(ws->vhost = lws_create_vhost(ws->context, &job.info))) {
        lf_ws_context_close(ws);
        job.error = ENOMEM;
    }
    errno = job.error;
    return ws->context != NULL;
}

void lf_ws_context_close(lf_ws_context *ws) {
    lws_context_destroy(ws->context);
    *ws = (lf_ws_context){0};
}

bool lf_ws_context_is_lost(const lf_ws_context *ws) {
    bool lost = false;
    for (size_t i = 0; i < LF_WS_OWN_DESCRIPTORS; i++) {
        lost = lost || lf_descriptor_is_lost(&ws->own[i]);
    }
    return lost;
}

void lf_ws_context_abandon(lf_ws_context *ws) {
    for (size_t i = 0; i < LF_WS_OWN_DESCRIPTORS; i++) {
        lf_descriptor_close(&ws->own[i]);
    }
    ws->context = NULL;
}
