/* The link between processes. The fixture's server is the owner, and a second server or a bare wire
 * in this process stands for a worker. */
#include "cluster/family.h"
#include "cluster/handoff_spool.h"
#include "cluster/wire.h"
#include "fixture.h"
#include "model/operation_record.h"
#include "profiler/collection.h"
#include "profiler/process_stat.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

static lf_ticket ticket = {.secret = "sesame"};
static lf_budget budget = {.limit = 1 << 20};
static lf_server *worker;
static fake_sampler workers_sampler;

static int start_family(void **state) {
    static lf_failover_settings failover = {.endpoint.host = "127.0.0.1"};
    assert_int_equal(set_up(state), 0);
    (void)snprintf(ticket.name, sizeof ticket.name, "test-%d", getpid());
    ticket.founder = geteuid();
    failover.endpoint.port = listening.port;
    pause_server();
    assert_int_equal(lf_server_enter(server, &ticket, true), LF_OK);
    assert_int_equal(lf_server_role(server), LF_OWNER);
    lf_server_set_failover(server, &failover);
    resume_server();
    lf_server_config config = {.sampler = fake_sampler_init(&workers_sampler),
                               .settings = {.hz = 1, .profiler_memory = MEMORY_LIMIT},
                               .python = "3.13.1",
                               .command = "worker.py"};
    return lf_server_new(&config, &worker);
}

static int end_family(void **state) {
    assert_true(lf_server_pause(worker));
    lf_server_free(worker);
    assert_false(workers_sampler.running);
    fake_sampler_destroy(&workers_sampler);
    assert_int_equal(budget.used, 0);
    return tear_down(state);
}

static void join(void) {
    assert_int_equal(lf_server_enter(worker, &ticket, true), LF_OK);
    assert_int_equal(lf_server_role(worker), LF_WORKER);
    assert_int_equal(lf_server_resume(worker), LF_OK);
}

static void join_and_sample(void) {
    join();
    assert_int_equal(ask("POST /api/v1/start?hz=77"), 200);
    WAIT_UNTIL(workers_sampler.running);
    assert_int_equal(workers_sampler.hz, 77);
}

static int call_in_worker(const char *method, const char *path, const char *name,
                          const char *value) {
    lf_server *owner = server;
    server = worker;
    int status = call(method, path, name, value);
    server = owner;
    return status;
}

static lf_wire connect_wire(void) {
    lf_wire wire = lf_wire_of(&budget);
    assert_true(lf_wire_connect(&wire, &ticket));
    return wire;
}

static lf_wire greet(lf_hello hello, size_t size) {
    lf_wire wire = connect_wire();
    assert_true(lf_wire_send(&wire, LF_MESSAGE_HELLO, &hello, size, (lf_bytes){0}));
    return wire;
}

/* The kind of the next message, or 0 at the end. The owner's state may come at any time. */
static lf_message_kind receive_kind(lf_wire *wire) {
    lf_message_kind kind = 0;
    lf_bytes content;
    lf_wire_outcome outcome;
    do {
        WAIT_UNTIL((outcome = lf_wire_receive(wire, 1 << 20, &kind, &content)) != LF_WIRE_NOTHING);
    } while (outcome == LF_WIRE_MESSAGE && kind == LF_MESSAGE_OWNER_STATE);
    return outcome == LF_WIRE_MESSAGE ? kind : 0;
}

static lf_wire admitted(void) {
    lf_wire wire = greet((lf_hello){LF_RELEASE, "sesame", .parent = 1}, sizeof(lf_hello));
    assert_int_equal(receive_kind(&wire), LF_MESSAGE_KEY);
    assert_int_equal(receive_kind(&wire), LF_MESSAGE_FAILOVER);
    assert_int_equal(receive_kind(&wire), LF_MESSAGE_DESIRED_STATE);
    return wire;
}

static void expect_end(lf_wire *wire) {
    assert_int_equal(receive_kind(wire), 0);
    lf_wire_close(wire);
    assert_int_equal(ask("GET /api/v1/status"), 200);
}

static void a_wrong_hello_learns_nothing(void **state) {
    (void)state;
    const struct {
        lf_hello hello;
        size_t size;
    } cases[] = {
        {{LF_RELEASE, "barley", .parent = 1}, sizeof(lf_hello)},
        {{LF_RELEASE, "sesame seed", .parent = 1}, sizeof(lf_hello)},
        {{"0.0.0", "sesame", .parent = 1}, sizeof(lf_hello)},
        {{LF_RELEASE, "sesame", .parent = 1}, sizeof(lf_hello) - 8},
        {{LF_RELEASE, "sesame", .parent = 1}, 0},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        lf_wire wire = greet(cases[i].hello, cases[i].size);
        assert_int_equal(receive_kind(&wire), LF_MESSAGE_REFUSAL);
        expect_end(&wire);
    }
}

static void a_connection_with_no_hello_can_neither_call_nor_make_the_owner_allocate(void **state) {
    (void)state;
    static const char words[] = "\1\0\0\0\0\0\0\0POST\0/api/v1/start";
    lf_wire wire = connect_wire();
    assert_true(lf_wire_send(&wire, LF_MESSAGE_CALL, words, sizeof words, (lf_bytes){0}));
    expect_end(&wire);
    assert_false(is_sampling());

    wire = connect_wire();
    client_write(wire.socket.number, &(lf_record_header){LF_MESSAGE_HELLO, 1 << 20}, 8);
    expect_end(&wire);
}

static void idle_connections_give_way_to_a_worker(void **state) {
    (void)state;
    lf_wire idle[40];
    for (size_t i = 0; i < 40; i++) {
        idle[i] = connect_wire();
    }
    lf_wire wire = admitted();
    lf_wire_close(&wire);
    for (size_t i = 0; i < 32; i++) {
        expect_end(&idle[i]);
    }
    for (size_t i = 32; i < 40; i++) {
        lf_wire_close(&idle[i]);
    }
}

static void a_worker_that_talks_nonsense_is_dropped(void **state) {
    (void)state;
    const lf_message_kind kinds[] = {LF_MESSAGE_BATCH, LF_MESSAGE_DESIRED_STATE, LF_MESSAGE_HELLO,
                                     999};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        lf_wire wire = admitted();
        assert_true(lf_wire_send(&wire, kinds[i], "nonsense", 8, (lf_bytes){0}));
        expect_end(&wire);
    }
}

static void a_batch_over_the_memory_limit_is_counted_as_lost(void **state) {
    (void)state;
    static const char part[1 << 20];
    lf_wire wire = admitted();
    client_write(wire.socket.number, &(lf_record_header){LF_MESSAGE_BATCH, MEMORY_LIMIT}, 8);
    for (size_t sent = 0; sent < MEMORY_LIMIT;) {
        size_t left = MEMORY_LIMIT - sent;
        lf_wire_wait(&wire, false, lf_clock_now() + 100);
        ssize_t size =
            send(wire.socket.number, part, left < sizeof part ? left : sizeof part, MSG_NOSIGNAL);
        assert_true(size > 0 || errno == EAGAIN);
        sent += size > 0 ? (size_t)size : 0;
    }
    expect_end(&wire);
    assert_int_equal(cJSON_GetObjectItem(last_field("lost"), "buffer_full")->valueint, 1);
}

static void a_worker_obeys_and_its_calls_reach_the_owner(void **state) {
    (void)state;
    join_and_sample();
    WAIT_UNTIL(ask("GET /api/v1/status") == 200 && last_number("cpu_share") == 0.5); /* of both */
    assert_int_equal(call_in_worker("POST", "/api/v1/start", "hz", "0"), 400);
    assert_contains(last.body, "hz must be");
    workers_sampler.new_functions = 500;
    WAIT_UNTIL(!workers_sampler.new_functions);
    WAIT_UNTIL(call_in_worker("GET", "/api/v1/profile", NULL, NULL) == 200 && last.size > 64 << 10);
    assert_non_null(last.json); /* of several parts */
    assert_int_equal(call_in_worker("POST", "/api/v1/stop", NULL, NULL), 200);
    assert_false(fake.running);
    WAIT_UNTIL(!workers_sampler.running);
}

static void every_one_of_many_calls_at_once_is_answered(void **state) {
    (void)state;
    lf_call *calls[3 * LF_MAX_RELAYED];
    for (size_t i = 0; i < sizeof calls / sizeof(lf_call *); i++) {
        calls[i] = lf_call_new(worker, "GET", "/api/v1/status", NULL, 0);
    }
    join();
    for (size_t i = 0; i < sizeof calls / sizeof(lf_call *); i++) {
        lf_bytes body;
        assert_true(lf_call_wait(calls[i], TIMEOUT_SECONDS * LF_SECOND));
        assert_int_equal(lf_call_reply(calls[i], &body), 200);
        lf_call_free(calls[i]);
    }
}

static void a_silent_worker_holds_up_neither_other_replies_nor_a_fork(void **state) {
    (void)state;
    lf_wire wire = admitted();
    int client = begin("GET /api/v1/status");
    assert_int_equal(receive_kind(&wire), LF_MESSAGE_BATCH_REQUEST);
    assert_int_equal(ask("GET /healthz"), 200);
    assert_true(lf_server_prepare_fork(server, false));
    resume_server();
    pause_server();
    assert_int_equal(recv(client, last.body, 1, MSG_PEEK | MSG_DONTWAIT), -1); /* it still waits */
    resume_server();
    assert_int_equal(client_read(client), 200);
    assert_int_equal(ask("GET /api/v1/processes"), 200);
    lf_wire_close(&wire);
}

static void a_handoff_that_is_cut_short_is_counted_as_a_loss(void **state) {
    (void)state;
    pause_server();
    lf_server_leave(server);
    lf_descriptor listener = {0};
    lf_wire wire = lf_wire_of(&budget);
    static lf_failover_settings failover = {.version = 1, .endpoint.host = "127.0.0.1"};
    assert_true(lf_wire_listen(&listener, &ticket));
    join();
    assert_true(lf_wire_accept(&wire, &listener));
    lf_wire_send(&wire, LF_MESSAGE_FAILOVER, &failover, sizeof failover, (lf_bytes){0});
    lf_wire_send(&wire, LF_MESSAGE_LEAVING, NULL, 0, (lf_bytes){0});
    lf_wire_send(&wire, LF_MESSAGE_HANDOFF_BEGIN, NULL, 0, (lf_bytes){0});
    assert_true(lf_wire_drain(&wire, lf_clock_now() + TIMEOUT_SECONDS * LF_SECOND));
    lf_descriptor_close(&listener);
    lf_wire_close(&wire);
    WAIT_UNTIL(lf_server_role(worker) == LF_OWNER);
    assert_int_equal(call_in_worker("GET", "/api/v1/status", NULL, NULL), 200);
    assert_int_equal(cJSON_GetObjectItem(last_field("lost"), "buffer_full")->valueint, 1);
}

static void the_spool_carries_messages_from_a_fork_until_it_is_full(void **state) {
    (void)state;
    static char part[100 << 10] = "history";
    lf_spool spool;
    assert_true(lf_spool_open(&spool, 3 * sizeof part + 100));
    pid_t child = fork();
    if (!child) {
        int count = 0;
        spool.header->is_incomplete = true;
        while (lf_spool_push(&spool, LF_MESSAGE_HISTORY, (lf_bytes){part, sizeof part})) {
            count++;
        }
        _exit(count);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(WEXITSTATUS(status), 3);
    lf_buffer content = {.budget = &budget};
    lf_message_kind kind;
    for (int i = 0; i < 3; i++) {
        assert_true(lf_spool_pop(&spool, &kind, &content) && kind == LF_MESSAGE_HISTORY);
        assert_int_equal(content.size, sizeof part);
        assert_memory_equal(content.data, part, sizeof part);
    }
    assert_true(lf_spool_pop(&spool, &kind, &content) && kind == LF_MESSAGE_HISTORY_LOST);
    assert_false(lf_spool_pop(&spool, &kind, &content));

    /* A process that shares it may write anything there. */
    spool.header->written = SIZE_MAX;
    assert_false(lf_spool_push(&spool, LF_MESSAGE_HISTORY, lf_bytes_of("more")));
    assert_true(lf_spool_pop(&spool, &kind, &content) && kind == LF_MESSAGE_HISTORY_LOST);
    assert_false(lf_spool_pop(&spool, &kind, &content));
    lf_buffer_release(&content);
    lf_spool_close(&spool);
}

static void closing_dismisses_the_worker(void **state) {
    (void)state;
    join_and_sample();
    pause_server();
    lf_server_leave(server);
    WAIT_UNTIL(lf_server_is_idle(worker));
    assert_false(workers_sampler.running);
}

static void the_worker_takes_over_the_port_and_the_desired_state(void **state) {
    (void)state;
    join_and_sample();
    pause_server();
    lf_server_shut_down(server);
    WAIT_UNTIL(lf_server_role(worker) == LF_OWNER);
    assert_int_equal(call_in_worker("GET", "/api/v1/status", NULL, NULL),
                     200); /* by now it listens */
    assert_int_equal(ask("GET /api/v1/status"), 200);
    assert_contains(last.body, "worker.py");
    assert_int_equal(last_number("hz"), 77);
    assert_true(cJSON_IsTrue(last_field("sampling")));
    assert_int_equal(workers_sampler.starts, 1);
}

static void failover_settings_follow_only_the_secrets_of_their_own_files(void **state) {
    (void)state;
    static lf_profiler profiler;
    static lf_failover_settings own;
    static const lf_failover_settings given = {
        .endpoint = {.token = "first", .token_file = "/token", .certificate = "given"}};
    static const lf_endpoint of_other_file = {.token = "other", .token_file = "/other"};
    static const lf_endpoint renewed = {.token = "second", .token_file = "/token"};
    static lf_family family = {LF_OWNER, .membership = {.profiler = &profiler, .failover = &own}};
    lf_family_set_failover(&family, &given);
    lf_family_renew_secrets(&family, &of_other_file);
    assert_string_equal(own.endpoint.token, "first");

    uint64_t version = own.version;
    lf_family_renew_secrets(&family, &renewed);
    assert_string_equal(own.endpoint.token, "second");
    assert_string_equal(own.endpoint.certificate, "given");
    assert_int_not_equal(own.version, version);
}

static lf_bytes give_prepared_batch(void *context, lf_wanted wanted) {
    (void)wanted;
    const lf_buffer *batch = context;
    return (lf_bytes){batch->data, batch->size};
}

static void a_batch_for_a_dump_also_updates_the_row_of_its_process(void **state) {
    (void)state;
    static lf_profiler profiler;
    lf_buffer batch = {.budget = &budget};
    lf_server_config config = {.sampler = {.context = &batch, .collect = give_prepared_batch},
                               .settings.profiler_memory = MEMORY_LIMIT,
                               .command = "owner.py"};
    assert_int_equal(lf_profiler_init(&profiler, &config), LF_OK);
    lf_record_begin begin = {.pid = profiler.self.pid};
    lf_record_call call = {.id = 1, .start = lf_clock_now(), .phase = LF_CALL_FOLLOWED};
    lf_record_end end = {.time = lf_clock_now()};
    lf_record_write(&batch, LF_RECORD_BEGIN, &begin, sizeof begin, (lf_bytes){0});
    lf_record_write(&batch, LF_RECORD_CALL, &call, sizeof call, lf_bytes_of("GET /cart"));
    lf_record_write(&batch, LF_RECORD_END, &end, sizeof end, (lf_bytes){0});
    lf_collection collection = {.profiler = &profiler};
    assert_true(lf_collect(&collection, 0, (lf_wanted){.dump = true}));
    assert_string_equal(lf_process_table_at(&profiler.processes, 0)->operation, "GET /cart");
    lf_collection_release(&collection);
    lf_profiler_destroy(&profiler);
    lf_buffer_release(&batch);
}

static void a_process_may_have_any_name(void **state) {
    (void)state;
    static const char text[] =
        "12 (a) R 1 (\n) Z 34 12 12 0 -1 4194368 1 2 3 4 5 6 7 8 20 0 1 0 987 5";
    lf_process_stat stat;
    assert_true(lf_process_parse_stat(text, &stat));
    assert_true(stat.is_dead && stat.is_fork);
    assert_int_equal(stat.parent, 34);
    assert_int_equal(stat.start_ticks, 987);
    assert_false(lf_process_parse_stat("12 (a) R 1 12 ", &stat));
    assert_false(lf_process_parse_stat("", &stat));
}

static void the_list_of_processes_forgets_the_oldest_that_have_ended(void **state) {
    (void)state;
    lf_process_table process_table;
    lf_process_table_init(&process_table, &budget);
    for (uint32_t pid = 1; pid <= 50000; pid++) {
        assert_non_null(lf_process_table_put(
            &process_table, &(lf_process_row){pid, .alive = pid == 1, .started = 1}));
    }
    assert_in_range(process_table.rows.count, 100, 5000);
    assert_non_null(lf_process_table_find(&process_table, 1));
    assert_int_equal(lf_process_table_at(&process_table, process_table.rows.count - 1)->pid, 50000);
    lf_process_table_release(&process_table);
}

#define FAMILY_TEST(name) cmocka_unit_test_setup_teardown(name, start_family, end_family)

int main(void) {
    (void)signal(SIGPIPE, SIG_DFL);
    const struct CMUnitTest tests[] = {
        FAMILY_TEST(a_wrong_hello_learns_nothing),
        FAMILY_TEST(a_connection_with_no_hello_can_neither_call_nor_make_the_owner_allocate),
        FAMILY_TEST(idle_connections_give_way_to_a_worker),
        FAMILY_TEST(a_worker_that_talks_nonsense_is_dropped),
        FAMILY_TEST(a_batch_over_the_memory_limit_is_counted_as_lost),
        FAMILY_TEST(a_worker_obeys_and_its_calls_reach_the_owner),
        FAMILY_TEST(every_one_of_many_calls_at_once_is_answered),
        FAMILY_TEST(a_silent_worker_holds_up_neither_other_replies_nor_a_fork),
        FAMILY_TEST(a_handoff_that_is_cut_short_is_counted_as_a_loss),
        cmocka_unit_test(the_spool_carries_messages_from_a_fork_until_it_is_full),
        FAMILY_TEST(closing_dismisses_the_worker),
        FAMILY_TEST(the_worker_takes_over_the_port_and_the_desired_state),
        cmocka_unit_test(failover_settings_follow_only_the_secrets_of_their_own_files),
        cmocka_unit_test(a_batch_for_a_dump_also_updates_the_row_of_its_process),
        cmocka_unit_test(a_process_may_have_any_name),
        cmocka_unit_test(the_list_of_processes_forgets_the_oldest_that_have_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
