/* What a worker sends its owner, which may have more rights than it has.
 * Input: messages of a byte for the kind, two for the size, and the content. */
#include "api/local_calls.h"
#include "cluster/wire.h"
#include "http/fake_sampler.h"
#include "input.h"

#include <unistd.h>

static void turn(lf_profiler *profiler, lf_call_queue *calls, const atomic_bool *pausing) {
    lf_hub_count(profiler->hub);
    lf_call_queue_turn(calls, pausing);
    lf_hub_watch(profiler->hub, &(lf_poll_set){.deadline = LF_NEVER});
}

void fuzz(lf_bytes input) {
    static const atomic_bool pausing;
    static const atomic_bool impatient = true;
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
    lf_call_queue_init(&calls, &profiler, &waker);
    REQUIRE(lf_profiler_open_hub(&profiler, &ticket, &calls, &impatient));

    lf_wire wire = lf_wire_of(&budget);
    lf_hello hello = {LF_RELEASE, "sesame", .parent = 1};
    REQUIRE(lf_wire_connect(&wire, &ticket));
    REQUIRE(lf_wire_send(&wire, LF_MESSAGE_HELLO, &hello, sizeof hello, (lf_bytes){0}));
    REQUIRE(lf_hub_count(profiler.hub) == 1 && lf_hub_pid(profiler.hub, 0) == (uint32_t)getpid());
    /* So that no call waits for this worker's answer. */
    lf_wire_send(&wire, LF_MESSAGE_RETIREMENT, NULL, 0, (lf_bytes){0});
    while (input.size) {
        lf_message_kind kind = (lf_message_kind)take_number(&input, 1);
        lf_wire_send(&wire, kind, NULL, 0, take_bytes(&input, take_number(&input, 2)));
        turn(&profiler, &calls, &pausing);
    }
    lf_wire_close(&wire);
    turn(&profiler, &calls, &pausing);
    REQUIRE(lf_hub_count(profiler.hub) == 0);

    lf_profiler_close_hub(&profiler);
    lf_call_queue_destroy(&calls);
    lf_profiler_destroy(&profiler);
    REQUIRE(!profiler.answer_budget.used && !profiler.store_budget.used);
    lf_waker_destroy(&waker);
    fake_sampler_destroy(&fake);
}
