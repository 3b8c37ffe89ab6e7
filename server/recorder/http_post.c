#include "recorder/http_post.h"

#include "base/fork_gate.h"
#include "model/release.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>

enum { CANCEL_CHECK_MS = 25 };

/* libcurl's numbers and functions never change. With them here, a build needs no header for a
 * feature that few use. */
enum {
    OPTION_POSTFIELDSIZE = 60,
    OPTION_HTTP_VERSION = 84,
    OPTION_NOSIGNAL = 99,
    OPTION_TIMEOUT_MS = 155,
    OPTION_QUICK_EXIT = 322,
    OPTION_WRITEDATA = 10001,
    OPTION_URL = 10002,
    OPTION_PROXY = 10004,
    OPTION_ERRORBUFFER = 10010,
    OPTION_POSTFIELDS = 10015,
    OPTION_USERAGENT = 10018,
    OPTION_HTTPHEADER = 10023,
    OPTION_CAINFO = 10065,
    OPTION_NOPROXY = 10177,
    OPTION_WRITEFUNCTION = 20011,
    OPTION_SOCKOPTFUNCTION = 20148,
    INFO_RESPONSE_CODE = 0x200002,
    INFO_RETRY_AFTER = 0x600039,
    GLOBAL_ALL = 3,
    HTTP_1_1 = 2,
    UNSUPPORTED_PROTOCOL = 1,
    URL_MALFORMAT = 3,
    PEER_FAILED_VERIFICATION = 60,
    SSL_CACERT_BADFILE = 77,
};

typedef struct {
    int kind;
    void *transfer;
    union {
        void *pointer;
        int result;
    } data;
} curl_message;

// NOLINTBEGIN(bugprone-macro-parentheses): these declare
#define CURL_FUNCTIONS(FUNCTION)                                                                   \
    FUNCTION(int, global_init, (long))                                                             \
    FUNCTION(void *, easy_init, (void))                                                            \
    FUNCTION(int, easy_setopt, (void *, int, ...))                                                 \
    FUNCTION(int, easy_getinfo, (void *, int, ...))                                                \
    FUNCTION(const char *, easy_strerror, (int))                                                   \
    FUNCTION(void, easy_cleanup, (void *))                                                         \
    FUNCTION(void *, slist_append, (void *, const char *))                                         \
    FUNCTION(void, slist_free_all, (void *))                                                       \
    FUNCTION(void *, multi_init, (void))                                                           \
    FUNCTION(int, multi_add_handle, (void *, void *))                                              \
    FUNCTION(int, multi_perform, (void *, int *))                                                  \
    FUNCTION(int, multi_poll, (void *, void *, unsigned, int, int *))                              \
    FUNCTION(curl_message *, multi_info_read, (void *, int *))                                     \
    FUNCTION(int, multi_remove_handle, (void *, void *))                                           \
    FUNCTION(int, multi_cleanup, (void *))

static struct {
    bool is_loaded;
#define DECLARE(type, name, parameters) type(*name) parameters;
    CURL_FUNCTIONS(DECLARE)
#undef DECLARE
} curl;
// NOLINTEND(bugprone-macro-parentheses)

/* A build with GnuTLS comes first: it shares no state with the host's `ssl` module. */
static bool load(void) {
    if (curl.is_loaded) {
        return true;
    }
    void *library = dlopen("libcurl-gnutls.so.4", RTLD_NOW | RTLD_LOCAL);
    library = library ? library : dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
    bool has_all = library;
#define FIND(type, name, parameters)                                                               \
    has_all = has_all && (curl.name = dlsym(library, "curl_" #name));
    CURL_FUNCTIONS(FIND)
#undef FIND
    curl.is_loaded = has_all && !curl.global_init(GLOBAL_ALL);
    return curl.is_loaded;
}

static size_t keep_start(const char *data, size_t size, size_t count, void *context) {
    lf_http_post *post = context;
    size_t room = sizeof post->reply - post->reply_size;
    size_t kept = size * count < room ? size * count : room;
    memcpy(post->reply + post->reply_size, data, kept);
    post->reply_size += kept;
    return size * count;
}

/* For a kernel that gives the thread no table of descriptors of its own. */
static int close_on_exec(void *context, int socket, int purpose) {
    (void)context;
    (void)purpose;
    return fcntl(socket, F_SETFD, FD_CLOEXEC) != 0;
}

/* NULL without memory. */
static void *list_headers(const lf_push_options *to) {
    void *list = curl.slist_append(NULL, "Expect:"); /* so that the body follows at once */
    const char *end = to->headers + sizeof to->headers;
    for (const char *each = to->headers; list && each < end && *each; each = lf_word_after(each)) {
        if (!curl.slist_append(list, each)) {
            curl.slist_free_all(list);
            list = NULL;
        }
    }
    return list;
}

/* Certificates are verified, and redirects not followed, by default. The proxy is always given,
 * since libcurl would otherwise read the environment while the host may be changing it. */
static bool set_options(void *transfer, lf_http_post *post, void *headers) {
    const lf_push_options *to = &post->to;
    curl.easy_setopt(transfer, OPTION_QUICK_EXIT, 1L); /* from 7.87: no wait for a slow resolver */
    return !curl.easy_setopt(transfer, OPTION_ERRORBUFFER, post->error) &&
           !curl.easy_setopt(transfer, OPTION_URL, to->url) &&
           !curl.easy_setopt(transfer, OPTION_PROXY, to->proxy) &&
           !curl.easy_setopt(transfer, OPTION_NOPROXY, to->no_proxy) &&
           (!*to->trusted_file || !curl.easy_setopt(transfer, OPTION_CAINFO, to->trusted_file)) &&
           !curl.easy_setopt(transfer, OPTION_NOSIGNAL, 1L) &&
           !curl.easy_setopt(transfer, OPTION_HTTP_VERSION, (long)HTTP_1_1) &&
           !curl.easy_setopt(transfer, OPTION_TIMEOUT_MS, (long)(post->timeout / LF_MILLISECOND)) &&
           !curl.easy_setopt(transfer, OPTION_USERAGENT, "liveflame/" LF_RELEASE) &&
           !curl.easy_setopt(transfer, OPTION_HTTPHEADER, headers) &&
           !curl.easy_setopt(transfer, OPTION_POSTFIELDSIZE, (long)post->body.size) &&
           !curl.easy_setopt(transfer, OPTION_POSTFIELDS, post->body.data) &&
           !curl.easy_setopt(transfer, OPTION_SOCKOPTFUNCTION, close_on_exec) &&
           !curl.easy_setopt(transfer, OPTION_WRITEFUNCTION, keep_start) &&
           !curl.easy_setopt(transfer, OPTION_WRITEDATA, post);
}

static void fail(lf_http_post *post, const char *why) {
    if (!*post->error) {
        (void)snprintf(post->error, sizeof post->error, "%s", why);
    }
}

/* libcurl quotes a proxy's address that it cannot use, with the password. A long one is cut. */
static bool quotes_proxy(const lf_http_post *post) {
    const char *proxy = post->to.proxy;
    return strchr(proxy, '@') &&
           memmem(post->error, strlen(post->error), proxy, strnlen(proxy, 32));
}

static void take_outcome(lf_http_post *post, void *transfer, int result) {
    if (result && quotes_proxy(post)) {
        *post->error = '\0';
        fail(post, "libcurl cannot use the proxy that http_proxy or https_proxy names");
    }
    if (result) {
        fail(post, curl.easy_strerror(result));
        post->is_lasting = result == UNSUPPORTED_PROTOCOL || result == URL_MALFORMAT ||
                           result == PEER_FAILED_VERIFICATION || result == SSL_CACERT_BADFILE;
        return;
    }
    int64_t seconds = 0;
    curl.easy_getinfo(transfer, INFO_RESPONSE_CODE, &post->status);
    curl.easy_getinfo(transfer, INFO_RETRY_AFTER, &seconds);
    post->retry_after = lf_time_clamp(seconds, 0, 3600) * LF_SECOND;
}

static void perform(lf_http_post *post, void *multi, void *transfer) {
    int running = 0;
    while (!curl.multi_perform(multi, &running) && running && !post->cancel) {
        lf_allow_forks(true);
        int failure = curl.multi_poll(multi, NULL, 0, CANCEL_CHECK_MS, NULL);
        lf_allow_forks(false);
        if (failure) {
            break;
        }
    }
    const curl_message *done = curl.multi_info_read(multi, &running);
    if (done) {
        take_outcome(post, transfer, done->data.result);
    } else {
        fail(post, "no reply came in time");
    }
}

void lf_http_post_send(lf_http_post *post) {
    post->status = 0;
    post->retry_after = 0;
    post->reply_size = 0;
    *post->error = '\0';
    post->is_lasting = !load();
    if (post->is_lasting) {
        fail(post, "that needs libcurl 7.66 or later, which could not be loaded: install libcurl4");
        return;
    }
    void *multi = curl.multi_init();
    void *transfer = curl.easy_init();
    void *headers = list_headers(&post->to);
    if (multi && transfer && headers && set_options(transfer, post, headers) &&
        !curl.multi_add_handle(multi, transfer)) {
        perform(post, multi, transfer);
        curl.multi_remove_handle(multi, transfer);
    } else {
        fail(post, "libcurl could not begin the request");
    }
    curl.easy_cleanup(transfer);
    curl.multi_cleanup(multi);
    curl.slist_free_all(headers);
}
