#include "fixture.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

lf_server *server;
fake_sampler fake;
lf_listening listening;

static bool older[MAX_DESCRIPTOR];
static bool owned[MAX_DESCRIPTOR];

static const lf_asset assets[] = {
    {"index.html", (const unsigned char *)"<p>page", 7},
    {"views/flame.js", (const unsigned char *)"export {}", 9},
    {"page.css", (const unsigned char *)"", 0},
    {"icon.svg", (const unsigned char *)"<svg/>", 6},
    {NULL, NULL, 0},
};

int set_up(void **state) {
    (void)state;
    for (int i = 0; i < MAX_DESCRIPTOR; i++) {
        older[i] = fcntl(i, F_GETFD) >= 0;
    }
    lf_server_config config = {
        .sampler = fake_sampler_init(&fake),
        .settings = {.hz = 100,
                     .blocked_after = 100 * LF_MILLISECOND,
                     .slow_after = 5 * LF_SECOND,
                     .profiler_memory = MEMORY_LIMIT,
                     .sampler_memory = SAMPLER_MEMORY},
        .python = "3.13.1",
        .command = "app.py",
        .assets = assets,
    };
    return lf_server_new(&config, &server) != LF_OK ||
           listen_on(server, "localhost", 0, false, &listening) != LF_OK ||
           lf_server_resume(server) != LF_OK;
}

int tear_down(void **state) {
    (void)state;
    pause_server();
    lf_server_free(server);
    fake_sampler_destroy(&fake);
    for (int i = 0; i < MAX_DESCRIPTOR; i++) {
        if (owned[i]) {
            hang_up(i);
        }
    }
    assert_false(fake.running);
    assert_int_equal(count_servers_descriptors(), 0);
    return 0;
}

void pause_server(void) {
    assert_true(lf_server_pause(server));
}

void resume_server(void) {
    assert_int_equal(lf_server_resume(server), LF_OK);
}

void set_memory_limit(size_t limit) {
    pause_server();
    lf_options settings = lf_server_get_settings(server);
    settings.profiler_memory = limit;
    lf_server_set_settings(server, settings);
    resume_server();
}

void listen_again(uint16_t port) {
    assert_int_equal(listen_on(server, "127.0.0.1", port, false, &listening), LF_OK);
}

int own(int descriptor) {
    assert_in_range(descriptor, 0, MAX_DESCRIPTOR - 1);
    owned[descriptor] = true;
    return descriptor;
}

void hang_up(int descriptor) {
    owned[descriptor] = false;
    client_forget(descriptor);
    assert_int_equal(close(descriptor), 0);
}

bool is_servers(int descriptor) {
    return !older[descriptor] && !owned[descriptor] && fcntl(descriptor, F_GETFD) >= 0;
}

int count_servers_descriptors(void) {
    int count = 0;
    for (int i = 0; i < MAX_DESCRIPTOR; i++) {
        count += is_servers(i);
    }
    return count;
}

int open_client(void) {
    return own(client_connect("127.0.0.1", listening.port, 0));
}

int begin(const char *line) {
    int client = open_client();
    client_send(client, line, "", "");
    return client;
}

int open_stream(const char *query, int receive_buffer) {
    char line[256];
    snprintf(line, sizeof line, "GET /api/v1/stream?%s", query);
    int client = own(client_connect("127.0.0.1", listening.port, receive_buffer));
    client_send(client, line, UPGRADE_HEADERS, "");
    assert_int_equal(client_read_head(client), 101);
    return client;
}

clients open_one_of_each(void) {
    double before = is_sampling() ? last_number("stops_at") : 0;
    clients each = {.idle = begin("GET /healthz")};
    assert_int_equal(client_read(each.idle), 200);
    each.stream = open_stream("", 0);
    client_read_frame(each.stream);
    each.waiting = begin("GET /api/v1/profile?seconds=3600");
    WAIT_UNTIL(is_sampling() && last_number("stops_at") > before);
    return each;
}

int ask_with(const char *line, const char *headers, const char *body) {
    int client = open_client();
    client_send(client, line, headers, body);
    client_read(client);
    hang_up(client);
    return last.status;
}

int ask(const char *line) {
    return ask_with(line, "", "");
}

int call(const char *method, const char *path, const char *name, const char *value) {
    lf_call *made = lf_call_new(server, method, path, &(lf_parameter){name, value}, name != NULL);
    assert_true(lf_call_wait(made, TIMEOUT_SECONDS * LF_SECOND));
    lf_bytes body;
    last.status = (int)lf_call_reply(made, &body);
    last_take_body(body.data, body.size);
    lf_call_free(made);
    return last.status;
}

bool is_sampling(void) {
    assert_int_equal(call("GET", "/api/v1/status", NULL, NULL), 200);
    return cJSON_IsTrue(last_field("sampling"));
}

double memory_in_use(void) {
    assert_int_equal(call("GET", "/api/v1/status", NULL, NULL), 200);
    return last_number("memory_bytes");
}

void add_functions(unsigned count) {
    fake.new_functions = count;
    assert_int_equal(call("GET", "/api/v1/status", NULL, NULL), 200);
}

long long folded_total(void) {
    long long total = 0;
    for (const char *end = last.body; (end = memchr(end, '\n', last.body + last.size - end));
         end++) {
        total += strtoll(memrchr(last.body, ' ', (size_t)(end - last.body)), NULL, 10);
    }
    return total;
}

static long count_sleeps(void) {
    const lf_thread *thread = lf_server_thread(server);
    WAIT_UNTIL(thread->tid);
    char text[4096];
    snprintf(text, sizeof text, "/proc/self/task/%d/status", thread->tid);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    text[size > 0 ? size : 0] = '\0';
    const char *line = strstr(text, "\nvoluntary_ctxt_switches:");
    assert_non_null(line);
    return line ? strtol(strchr(line, ':') + 1, NULL, 10) : 0;
}

bool sleeps_for(useconds_t time) {
    long sleeps = count_sleeps();
    usleep(time);
    return count_sleeps() == sleeps;
}

void assert_no_spin(void) {
    int64_t before = lf_thread_cpu_ns(lf_server_thread(server));
    usleep(300000);
    assert_in_range(lf_thread_cpu_ns(lf_server_thread(server)) - before, 0, 60000000);
}

lf_status listen_on(lf_server *server, const char *host, uint16_t port, bool or_next,
                    lf_listening *listening) {
    lf_endpoint endpoint = {.port = port, .or_next = or_next};
    (void)snprintf(endpoint.host, sizeof endpoint.host, "%s", host);
    return lf_server_listen(server, &endpoint, listening);
}
