/* A request, from where libmicrohttpd hands it over to the bytes of its reply.
 * Input: `METHOD PATH?QUERY`, lines of `Name:value`, an empty line and the body. */
#include "api/routes.h"
#include "http/fake_sampler.h"
#include "http/message.h"
#include "replies.h"

#include <strings.h>
#include <unistd.h>

static lf_bytes query;
static lf_bytes headers;

int __wrap_MHD_get_connection_values(struct MHD_Connection *handle, enum MHD_ValueKind kind,
                                     MHD_KeyValueIterator visit, void *context) {
    (void)handle;
    bool is_header = kind == MHD_HEADER_KIND;
    int count = 0;
    for (lf_bytes rest = is_header ? headers : query; rest.size; count++) {
        lf_bytes pair = take_until(&rest, is_header ? '\n' : '&');
        const char *name = text_of(take_until(&pair, is_header ? ':' : '='));
        visit(context, kind, name, pair.size ? text_of(pair) : NULL);
    }
    if (is_header) {
        visit(context, kind, "Host", "localhost");
    }
    return count;
}

const char *__wrap_MHD_lookup_connection_value(struct MHD_Connection *handle,
                                               enum MHD_ValueKind kind, const char *name) {
    (void)handle;
    (void)kind;
    for (lf_bytes rest = headers; rest.size;) {
        lf_bytes pair = take_until(&rest, '\n');
        if (!strcasecmp(text_of(take_until(&pair, ':')), name)) {
            return text_of(pair);
        }
    }
    return NULL;
}

static void check_reply(lf_reply *reply, const lf_handshake *handshake) {
    static char encoded[1 << 16];
    REQUIRE(!reply->is_pending);
    REQUIRE(reply->status == 200 || (reply->status >= 400 && reply->status < 500));
    if (reply->stream) {
        REQUIRE(handshake->key && strlen(handshake->key) == 24 && !strpbrk(handshake->key, "\r\n"));
        return;
    }
    lf_bytes body = reply->body;
    if (reply->encoder) {
        body = (lf_bytes){encoded, lf_encoder_read(reply->encoder, encoded, sizeof encoded)};
    }
    if (body.data == lf_openapi) {
        return; /* it is fixed, and has line breaks */
    }
    if (!strcmp(reply->type, LF_JSON_TYPE)) {
        cJSON *json = require_json(body);
        const cJSON *message = cJSON_GetObjectItem(cJSON_GetObjectItem(json, "error"), "message");
        REQUIRE(cJSON_IsString(message) == (reply->status != 200));
        cJSON_Delete(json);
    } else if (strstr(reply->disposition, ".folded")) {
        require_folded(body);
    } else if (strstr(reply->disposition, ".html")) {
        body = (lf_bytes){body.data + 1, body.size - 2};
        REQUIRE(!memchr(body.data, '<', body.size));
        cJSON_Delete(require_json(body));
    } else if (strstr(reply->disposition, ".pb.gz")) {
        REQUIRE(body.size > 2 && !memcmp(body.data, "\x1f\x8b", 2));
    } else {
        REQUIRE(is_clean_text(body));
    }
    REQUIRE(!strpbrk(reply->disposition, "\r\n"));
}

void fuzz(lf_bytes input) {
    query = take_until(&input, '\n');
    const char *method = text_of(take_until(&query, ' '));
    const char *path = text_of(take_until(&query, '?'));
    headers = (lf_bytes){input.data, 0};
    while (take_until(&input, '\n').size) {
        headers.size = (size_t)(input.data - headers.data);
    }

    static const lf_asset assets[] = {
        {"index.html", (const unsigned char *)"<p>", 3},
        {"offline.html", (const unsigned char *)"<LIVEFLAME_PROFILE>", 19},
        {0},
    };
    fake_sampler fake;
    lf_server_config config = {.sampler = fake_sampler_init(&fake),
                               .settings = {.hz = 100, .profiler_memory = 8 << 20},
                               .python = "3.13.1",
                               .command = "app.py",
                               .assets = assets};
    fake.tasks = 3;
    fake.stall_length = LF_SECOND;
    lf_profiler profiler = {0};
    REQUIRE(lf_profiler_init(&profiler, &config) == LF_OK);
    size_t answers_before = profiler.answer_budget.used;
    size_t clients_before = profiler.client_budget.used;

    lf_connection connection = {.caller = {.known = true, .user = geteuid()},
                                .body = {.budget = &profiler.client_budget}};
    lf_handshake handshake = {0};
    lf_reply_init(&connection.reply, &profiler);
    if (!lf_message_refuse_early(&connection)) {
        REQUIRE(lf_message_take_body(&connection, input));
        lf_message_answer(&connection, method, path, true, &handshake);
    }
    if (connection.reply.is_pending) {
        lf_profiler_cut_waits(&profiler);
        lf_message_answer(&connection, method, path, true, &handshake);
    }
    REQUIRE(connection.reply.status == 200 || !fake.starts);
    REQUIRE(!fake.starts || (fake.hz >= 1 && fake.hz <= 1000));
    check_reply(&connection.reply, &handshake);

    lf_reply_release(&connection.reply);
    lf_buffer_release(&connection.body);
    REQUIRE(profiler.answer_budget.used == answers_before);
    REQUIRE(profiler.client_budget.used == clients_before);
    lf_profiler_destroy(&profiler);
    fake_sampler_destroy(&fake);
}
