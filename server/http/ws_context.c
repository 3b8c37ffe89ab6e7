#include "http/ws_context.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

enum { RANDOM_DEVICE, EVENT, ROUTING };

/* The library allocates this buffer in one block with the context, so the block is no smaller. */
enum { SERVICE_BUFFER = 4096 };

/* The kernel's usual ceiling. Some containers set a limit a thousand times higher. */
enum { MOST_NUMBERS = 1 << 20 };

#ifdef LWS_WITH_NETLINK
enum { POLLED = 2 };
#else
enum { POLLED = 1 };
#endif

static void claim(lf_descriptor *own, int number) {
    if (lf_descriptor_claim(own, number)) {
        fcntl(number, F_SETFD, FD_CLOEXEC);
    }
}

/* The host's threads open and close files of every kind meanwhile, so only the library can say
 * which are its own. Told of an event, it clears `revents` for those, and touches no other. The
 * callbacks that would announce them need LWS_WITH_EXTERNAL_POLL, which Debian's build lacks. */
static bool claim_polled(lf_ws_context *ws) {
    struct rlimit limit = {MOST_NUMBERS, MOST_NUMBERS};
    getrlimit(RLIMIT_NOFILE, &limit);
    int end = limit.rlim_cur < MOST_NUMBERS ? (int)limit.rlim_cur : MOST_NUMBERS;
    lws_cancel_service(ws->context); /* it reads its eventfd at any event, and must find a count */
    for (int number = 0, found = 0; number < end && found < POLLED; number++) {
        struct lws_pollfd event = {.fd = number, .events = POLLPRI, .revents = POLLPRI};
        struct stat file;
        if (!lws_service_fd(ws->context, &event) && !event.revents && !fstat(number, &file)) {
            claim(&ws->own[S_ISSOCK(file.st_mode) ? ROUTING : EVENT], number);
            found++;
        }
    }
    return ws->own[EVENT].held;
}

/* Versions 4.0 to 4.5 all open /dev/urandom with the context, and close that number with it. No
 * option prevents either, and no call or callback gives the number. Nor will a search of the
 * process's descriptors do, since the host may open the same device at the same moment. So it is
 * found in the context: it is the word that names a random device, and without which lws_get_random
 * fails. No other thread has the context yet. If none is found, that one descriptor merely goes
 * unwatched. */
static void claim_random_device(lf_ws_context *ws) {
    int *words = (int *)ws->context;
    for (size_t i = 0; i < SERVICE_BUFFER / sizeof *words && !ws->own[RANDOM_DEVICE].held; i++) {
        int number = words[i];
        struct stat file;
        if (number < 0 || fstat(number, &file) || file.st_rdev != makedev(1, 9)) {
            continue;
        }
        char byte;
        words[i] = -1;
        bool needed = lws_get_random(ws->context, &byte, 1) != 1;
        words[i] = number;
        if (needed) {
            claim(&ws->own[RANDOM_DEVICE], number);
        }
    }
}

/* Python ignores SIGPIPE anyway. In a host that does not, one that comes at this moment is lost. */
static struct lws_context *create(const struct lws_context_creation_info *info) {
    struct sigaction disposition;
    bool is_saved = !sigaction(SIGPIPE, NULL, &disposition);
    struct lws_context *context = lws_create_context(info);
    if (is_saved) {
        sigaction(SIGPIPE, &disposition, NULL);
    }
    return context;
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
    const struct lws_context_creation_info info = {
        .options = LWS_SERVER_OPTION_EXPLICIT_VHOSTS,
        .port = CONTEXT_PORT_NO_LISTEN_SERVER,
        .protocols = protocols,
        .user = user,
        .fd_limit_per_thread = connections + LF_WS_OWN_DESCRIPTORS,
        .pt_serv_buf_size = SERVICE_BUFFER,
        .uid = -1,
        .gid = -1,
#ifdef LWS_WITH_CLIENT
        .http_proxy_address = "", /* or it reads the environment, which the host may be changing */
#endif
    };
    silence_default_log();
    *ws = (lf_ws_context){.context = create(&info)};
    if (!ws->context) {
        return false;
    }
    claim_random_device(ws);
    /* The library passes over a failure to make its eventfd. */
    bool whole = claim_polled(ws);
    if (!whole || !(ws->vhost = lws_create_vhost(ws->context, &info))) {
        lf_ws_context_close(ws);
        errno = whole ? ENOMEM : EMFILE;
        return false;
    }
    return true;
}

void lf_ws_context_close(lf_ws_context *ws) {
    lws_context_destroy(ws->context);
    /* Some versions, 4.3.5 among them, forget it. Only the mark tells it from a newer eventfd. */
    if (ws->own[EVENT].marked) {
        lf_descriptor_close(&ws->own[EVENT]);
    }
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
