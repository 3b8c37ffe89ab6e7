#include "http/message.h"

#include "api/routes.h"
#include "base/date.h"
#include "base/fork_gate.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

/* Most clients read no reply until they have sent their whole body, and closing on them would hide
 * ours. So this much of an oversized body is read and thrown away. */
enum { MAX_DISCARDED = 16 << 20 };

/* For HTTP/1.0 alone: chunks are written straight into the connection's buffer. */
enum { BLOCK_SIZE = 1 << 10 };

static const char *header(const lf_connection *connection, const char *name) {
    const char *value = MHD_lookup_connection_value(connection->handle, MHD_HEADER_KIND, name);
    return value ? value : "";
}

static void refuse_body(lf_problem *problem) {
    lf_problem_set(problem, 413, "body_too_large", "the body must be at most %d bytes",
                   LF_MAX_BODY);
}

bool lf_message_refuse_early(lf_connection *connection) {
    unsigned long long size = strtoull(header(connection, "Content-Length"), NULL, 10);
    bool asks_first = header(connection, "Expect")[0];
    if (size <= (asks_first ? LF_MAX_BODY : MAX_DISCARDED)) {
        return false;
    }
    lf_problem problem = {0};
    refuse_body(&problem);
    lf_reply_problem(&connection->reply, &problem);
    return true;
}

bool lf_message_take_body(lf_connection *connection, lf_bytes piece) {
    connection->body_size += piece.size;
    if (connection->body_size <= LF_MAX_BODY) {
        lf_buffer_append(&connection->body, piece.data, piece.size);
    }
    return connection->body_size <= MAX_DISCARDED;
}

static enum MHD_Result add_claim(void *claims, enum MHD_ValueKind kind, const char *name,
                                 const char *value) {
    (void)kind;
    lf_claims_add(claims, name, value ? value : "");
    return MHD_YES;
}

static enum MHD_Result add_parameter(void *parameters, enum MHD_ValueKind kind, const char *name,
                                     const char *value) {
    (void)kind;
    lf_parameters_add_encoded(parameters, lf_bytes_of(name), lf_bytes_of(value ? value : ""));
    return MHD_YES;
}

typedef struct {
    const char *path;
    bool is_absolute;
    char authority[256]; /* which then counts in place of Host; empty if it is too long */
} request_target;

/* A target may be a whole URL, as clients send to a proxy. */
static request_target read_target(const char *text) {
    const char *rest = !strncasecmp(text, "http://", 7)    ? text + 7
                       : !strncasecmp(text, "https://", 8) ? text + 8
                                                           : NULL;
    request_target target = {.path = text, .is_absolute = rest != NULL};
    if (rest) {
        size_t size = strcspn(rest, "/");
        memcpy(target.authority, rest, size < sizeof target.authority ? size : 0);
        target.path = rest[size] ? rest + size : "/";
    }
    return target;
}

static bool check_request(lf_connection *connection, const request_target *target,
                          lf_problem *problem) {
    lf_claims claims = {0};
    MHD_get_connection_values(connection->handle, MHD_HEADER_KIND, add_claim, &claims);
    claims.host = target->is_absolute ? target->authority : claims.host;
    /* The plain side of TLS has ourselves for its peer. */
    int client = connection->tls ? lf_tls_client(connection->tls) : connection->socket.number;
    if (!lf_routes_is_open(connection->reply.profiler, target->path) &&
        lf_access_check(&connection->policy, client, &connection->caller, &claims, problem)) {
        connection->has_been_let_in = true;
    }
    if (connection->body_size > LF_MAX_BODY) {
        refuse_body(problem);
    }
    if (connection->body.failed) {
        lf_problem_no_memory(problem);
    }
    return !problem->status;
}

typedef struct {
    const char *header;
    const char *word;
    bool is_found;
} word_search;

static enum MHD_Result search_header(void *context, enum MHD_ValueKind kind, const char *name,
                                     const char *list) {
    (void)kind;
    word_search *search = context;
    while (list && *list && !strcasecmp(name, search->header)) {
        size_t size = strcspn(list, ", \t");
        search->is_found |= size == strlen(search->word) && !strncasecmp(list, search->word, size);
        list += size ? size : 1;
    }
    return MHD_YES;
}

/* A header that is a list may come in any number of lines. */
static bool lists(const lf_connection *connection, const char *name, const char *word) {
    word_search search = {name, word, false};
    MHD_get_connection_values(connection->handle, MHD_HEADER_KIND, search_header, &search);
    return search.is_found;
}

static bool read_handshake(const lf_connection *connection, lf_handshake *handshake) {
    static const char base64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const char *key = header(connection, "Sec-WebSocket-Key");
    *handshake = (lf_handshake){
        .key = key,
        .names_protocol = lists(connection, "Sec-WebSocket-Protocol", LF_SUBPROTOCOL),
    };
    return lists(connection, "Connection", "upgrade") &&
           lists(connection, "Upgrade", "websocket") &&
           !strcmp(header(connection, "Sec-WebSocket-Version"), "13") &&
           strspn(key, base64) == 22 && !strcmp(key + 22, "==");
}

void lf_message_answer(lf_connection *connection, const char *method, const char *url,
                       bool may_wait, lf_handshake *handshake) {
    request_target target = read_target(url);
    lf_reply_set_path(&connection->reply, target.path);
    lf_request request = {.method = method, .path = target.path, .may_wait = may_wait};
    if (!check_request(connection, &target, &request.parameters.problem)) {
        lf_reply_problem(&connection->reply, &request.parameters.problem);
        return;
    }
    connection->is_head = !strcmp(method, "HEAD");
    request.is_upgrade = !strcmp(method, "GET") && read_handshake(connection, handshake);
    MHD_get_connection_values(connection->handle, MHD_GET_ARGUMENT_KIND, add_parameter,
                              &request.parameters);
    lf_parameters_add_body(&request.parameters,
                           (lf_bytes){connection->body.data, connection->body.size});
    lf_routes_answer(&request, &connection->reply);
}

static ssize_t read_encoder(void *argument, uint64_t position, char *out, size_t capacity) {
    (void)position;
    lf_connection *connection = argument;
    if (!connection->reply.encoder) {
        return MHD_CONTENT_READER_END_WITH_ERROR; /* it has had to give way */
    }
    connection->active_at = lf_clock_now();
    lf_allow_forks(true); /* until the next callback */
    size_t size = lf_encoder_read(connection->reply.encoder, out, capacity);
    return size ? (ssize_t)size : MHD_CONTENT_READER_END_OF_STREAM;
}

#define NEVER_FRAMED "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

static const char *policy_for(const lf_reply *reply) {
    /* The offline page carries its own code, and a policy that names it by its hashes. The sandbox
     * keeps it from our origin, where the dashboard has the token. */
    if (!reply->is_asset && reply->type &&
        !strncmp(reply->type, "text/html", strlen("text/html"))) {
        return "sandbox allow-scripts allow-downloads; default-src 'none'; img-src data:; "
               "script-src 'unsafe-inline'; style-src 'unsafe-inline'; " NEVER_FRAMED;
    }
    return "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
           "connect-src 'self'; " NEVER_FRAMED;
}

static void spell_date(char *out, size_t capacity) {
    int64_t seconds = (lf_clock_now() + lf_clock_skew()) / LF_SECOND;
    lf_date now = lf_date_of(seconds);
    snprintf(out, capacity, "%.3s, %02d %.3s %04d %02d:%02d:%02d GMT",
             &"ThuFriSatSunMonTueWed"[lf_date_seconds(now) / 86400 % 7 * 3], now.day,
             &"JanFebMarAprMayJunJulAugSepOctNovDec"[(size_t)(now.month - 1) * 3], now.year,
             now.hour, now.minute, now.second);
}

static bool add_headers(struct MHD_Response *response, const lf_reply *reply) {
    char date[48];
    spell_date(date, sizeof date);
    bool wants_upgrade = reply->status == MHD_HTTP_UPGRADE_REQUIRED;
    const char *const headers[][2] = {
        {"Date", date},
        {"Content-Type", reply->type},
        {"Cache-Control", reply->is_asset ? "no-cache" : "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"Content-Security-Policy", policy_for(reply)},
        {"X-Frame-Options", "DENY"},
        {"Cross-Origin-Opener-Policy", "same-origin"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Referrer-Policy", "no-referrer"},
        /* Never Basic: a browser would keep that, and add it to any page's requests. */
        {"WWW-Authenticate",
         reply->status == MHD_HTTP_UNAUTHORIZED ? "Bearer realm=\"liveflame\"" : NULL},
        {"Allow", reply->allow},
        {"Content-Disposition", reply->disposition[0] ? reply->disposition : NULL},
        {"X-Go-Pprof", reply->is_for_go && reply->status != MHD_HTTP_OK ? "1" : NULL},
        {"Upgrade", wants_upgrade ? "websocket" : NULL},
        {"Sec-WebSocket-Version", wants_upgrade ? "13" : NULL},
    };
    for (size_t i = 0; i < sizeof headers / sizeof *headers; i++) {
        if (headers[i][1] && !MHD_add_response_header(response, headers[i][0], headers[i][1])) {
            return false;
        }
    }
    return true;
}

enum MHD_Result lf_message_send(lf_connection *connection) {
    const lf_reply *reply = &connection->reply;
    struct MHD_Response *response =
        reply->encoder ? MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_SIZE,
                                                           read_encoder, connection, NULL)
                       : MHD_create_response_from_buffer(reply->body.size, (void *)reply->body.data,
                                                         MHD_RESPMEM_PERSISTENT);
    if (!response) {
        return MHD_NO;
    }
    if (reply->encoder && connection->is_head) {
        /* Older versions send a last chunk even for a HEAD, which spoils the next response.
         * This does without chunks, and closes the connection. */
        MHD_set_response_options(response, MHD_RF_HTTP_VERSION_1_0_ONLY, MHD_RO_END);
    }
    connection->stage = LF_STAGE_REPLYING;
    connection->active_at = lf_clock_now();
    enum MHD_Result queued = add_headers(response, reply)
                                 ? MHD_queue_response(connection->handle, reply->status, response)
                                 : MHD_NO;
    MHD_destroy_response(response);
    return queued;
}
