/* The server that each test gets: stopped, running its thread, and listening on a free port. */
#ifndef LF_TEST_FIXTURE_H
#define LF_TEST_FIXTURE_H

#include "client.h"
#include "fake_sampler.h"
#include "server.h"

#include <unistd.h>

enum { MEMORY_LIMIT = 32 << 20, SAMPLER_MEMORY = 2 << 20, MAX_DESCRIPTOR = 1024 };

extern lf_server *server;
extern fake_sampler fake;
extern lf_listening listening;

int set_up(void **state);

/* Closes the test's clients too, and fails if any other descriptor is left. */
int tear_down(void **state);

#define SERVER_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

#define WAIT_UNTIL(condition)                                                                      \
    for (lf_time give_up = lf_clock_now() + TIMEOUT_SECONDS * LF_SECOND; !(condition);             \
         usleep(1000)) {                                                                           \
        assert_true(lf_clock_now() < give_up);                                                     \
    }

void pause_server(void);
void resume_server(void);
void set_memory_limit(size_t limit);

/* While paused. Replaces `listening`. */
void listen_again(uint16_t port);

/* Makes a descriptor the test's own, to be closed by `hang_up` or after the test. */
int own(int descriptor);
void hang_up(int descriptor);

/* Open, and neither the test's own nor older than the server. */
bool is_servers(int descriptor);
int count_servers_descriptors(void);

int open_client(void);

/* A client that has sent that request, and read nothing. */
int begin(const char *line);

/* A client past the handshake of a stream with that query. */
int open_stream(const char *query, int receive_buffer);

/* A client between requests, one that waits for an hour's profile, and one with a stream. */
typedef struct {
    int idle;
    int waiting;
    int stream;
} clients;
clients open_one_of_each(void);

/* One request on a connection of its own, or inside the process. The reply is in `last`. */
int ask(const char *line);
int ask_with(const char *line, const char *headers, const char *body);
int call(const char *method, const char *path, const char *name, const char *value);

bool is_sampling(void);
double memory_in_use(void);

/* Has the fake sampler add functions to the profile, and waits until they are in the store. */
void add_functions(unsigned count);

/* The sum of the weights in `last`, which is folded text. */
long long folded_total(void);

/* True if the server's thread does not wake for that long. */
bool sleeps_for(useconds_t time);

/* Fails if the server's thread uses more than a little of the CPU in the next 300 ms. */
void assert_no_spin(void);

int run_access_tests(void);
int run_client_tests(void);
int run_control_tests(void);
int run_host_tests(void);
int run_library_tests(void);
int run_loss_tests(void);
int run_native_tests(void);
int run_token_tests(void);
int run_place_tests(void);
int run_request_tests(void);
int run_stream_tests(void);
int run_task_tests(void);
int run_tls_tests(void);

lf_status listen_on(lf_server *server, const char *host, uint16_t port, bool or_next,
                    lf_listening *listening);

#endif
