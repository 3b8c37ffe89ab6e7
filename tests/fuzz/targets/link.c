/* What a worker sends its owner, which may have more rights than it has.
 * Input: messages of a byte for the kind, two for the size, and the content. */
#include "api/local_calls.h"
#include "cluster/family.h"
#include "cluster/worker_link.h"
#include "http/fake_sampler.h"
#include "input.h"

#include <unistd.h>

static void turn(lf_profiler *profiler, lf_call_queue *calls) {
    lf_hub_receive(profiler->hub);
    lf_local_calls_turn(calls, profiler);
    lf_hub_watch(profiler->hub, &(lf_poll_set){.deadline = LF_NEVER});
}

static void ignore_warning(void *context, const char *line) {
    (void)context;
    (void)line;
}

void fuzz(lf_bytes input) {
    static lf_budget budget = {.limit = 1 << 20};
    lf_ticket ticket = {.secret = "sesame"};
    (void)snprintf(ticket.name, sizeof ticket.name, "fuzz-%d", getpid());
    fake_sampler fake;
    lf_server_config config = {.sampler = fake_sampler_init(&fake),
                               .settings = {.hz = 100, .profiler_memory = 8 << 20},
                               .python = "3.13.1",
                               .command = "app.py",
                               .assets = &(lf_asset){0}};
    lf_profiler profiler = {0};
    lf_waker waker;
    lf_call_queue calls;
    REQUIRE(lf_profiler_init(&profiler, &config) == LF_OK);
    lf_waker_init(&waker);
    lf_call_queue_init(&calls, &waker);
    lf_family family;
    lf_family_init(&family, &profiler, &calls, (lf_server_ops){.warn = ignore_warning});
    REQUIRE(lf_family_enter(&family, &ticket, true) == LF_OK);

    lf_wire wire = lf_wire_of(&budget);
    lf_hello hello = {LF_RELEASE, "sesame", .parent = 1};
    REQUIRE(lf_wire_connect(&wire, &ticket));
    REQUIRE(lf_wire_send(&wire, LF_MESSAGE_HELLO, &hello, sizeof hello, (lf_bytes){0}));
    turn(&profiler, &calls);
    REQUIRE(profiler.workers->pid(profiler.hub, 0) == (uint32_t)getpid());
    /* So that no call waits for this worker's answer. */
    lf_wire_send(&wire, LF_MESSAGE_RETIREMENT, NULL, 0, (lf_bytes){0});
    while (input.size) {
        lf_message_kind kind = (lf_message_kind)take_number(&input, 1);
        lf_wire_send(&wire, kind, NULL, 0, take_bytes(&input, take_number(&input, 2)));
        turn(&profiler, &calls);
    }
    lf_wire_close(&wire);
    turn(&profiler, &calls);
    REQUIRE(profiler.hub->links.count == 0);

    lf_family_leave(&family);
    lf_family_destroy(&family);
    lf_call_queue_destroy(&calls);
    lf_profiler_destroy(&profiler);
    REQUIRE(!profiler.answer_budget.used && !profiler.store_budget.used);
    lf_waker_destroy(&waker);
    fake_sampler_destroy(&fake);
}
