/* Which CPU samples the time of a running task goes to. */
#include "python/context_labels.h"
#include "python/tasks/loop_step.h"
#include "sampler/tasks/locations.h"
#include "sampler/tasks/tasks.h"
#include "unit.h"

#define SAMPLED_AT (100 * LF_SECOND)

/* The real ones need an interpreter. */
lf_scoreboard *_Atomic lf_py_scoreboard;

lf_labels lf_py_thread_labels(__attribute__((unused)) lf_py_thread thread) {
    return (lf_labels){0};
}

bool lf_py_step_now(__attribute__((unused)) lf_py_thread thread, uint64_t *step) {
    *step = 0;
    return false;
}

static const lf_shared_thread *find_no_thread(__attribute__((unused)) const lf_shared_state *shared,
                                              __attribute__((unused)) int tid) {
    return NULL;
}

/* A task is sampled in `handler`, and a scan finds it running `later`. Returns whether the scan's
 * time went there, rather than to `[unsampled]`. */
static bool goes_to_the_sample(lf_time later) {
    lf_budget budget;
    lf_budget_init(&budget, 1 << 20);
    lf_shared_state shared = {.batch = lf_batch_new(&budget), .find_thread = find_no_thread};
    lf_locations locations = {0};
    assert_true(lf_locations_init(&locations, &shared, &budget));

    lf_stack_frame frames[] = {{lf_bytes_of("handler"), lf_bytes_of("app.py"), 10, .line = 11},
                               {lf_bytes_of("serve"), lf_bytes_of("app.py"), 1, .line = 2}};
    struct lf_thread_tasks own = {0};
    lf_shared_thread thread = {.tid = 7, .position_seen = SAMPLED_AT, .tasks = &own};
    lf_locations_on_stack(&locations, &thread, &(lf_stack){frames, .depth = 2}, true);

    uint32_t root = lf_chain_of(&locations.chains, &(lf_stack){frames + 1, .depth = 1});
    lf_location_key running = {root, 7, .kind = LF_LOCATION_RUNNING};
    lf_location_at(&locations, lf_location_intern(&locations, running))->flat = LF_MILLISECOND;
    lf_locations_flush(&locations, SAMPLED_AT + later, SAMPLED_AT + later + LF_MILLISECOND);

    uint32_t chain = lf_location_at(&locations, locations.table.rows.count - 1)->key.chain;
    assert_true(chain == own.chain ||
                chain == lf_chain_join(&locations.chains, root, LF_MARKER_UNSAMPLED));
    lf_locations_release(&locations);
    lf_batch_free(shared.batch);
    return chain == own.chain;
}

TEST(running_time_goes_only_to_samples_of_the_last_two_seconds) {
    assert_true(goes_to_the_sample(2 * LF_SECOND));
    assert_false(goes_to_the_sample(2 * LF_SECOND + 1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(running_time_goes_only_to_samples_of_the_last_two_seconds),
    };
    return cmocka_run_group_tests_name("locations", tests, NULL, NULL);
}
