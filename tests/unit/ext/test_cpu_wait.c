/* Which part of a stall is put down to the want of a CPU. */
#include "sampler/detectors/stalls/cpu_wait.h"
#include "unit.h"

#define RUNS LF_STATE_RUNNING
#define GIL LF_STATE_GIL_WAIT
#define SLEEPS LF_STATE_WAITING

static void only_the_machines_part_is_excused(void **state) {
    (void)state;
    static const struct {
        const char *what;
        lf_stall_interval interval;
        lf_time expected;
    } cases[] = {
        {"it computes", {100, 100, 0, 0, RUNS, RUNS}, 0},
        {"it is queued", {100, 10, 90, 0, RUNS, RUNS}, 90},
        {"the kernel counts an earlier wait too", {100, 10, 500, 0, RUNS, RUNS}, 90},
        {"it computes between short sleeps", {100, 30, 5, 0, RUNS, RUNS}, 5},
        {"it sleeps on a loaded machine", {100, 1, 20, 0, RUNS, SLEEPS}, 20},
        {"it wakes, and asks for the GIL", {100, 0, 0, 0, SLEEPS, GIL}, 0},
        {"a busy holder has the GIL", {100, 0, 0, 100, GIL, GIL}, 0},
        {"a starved holder has it", {100, 0, 30, 4, GIL, GIL}, 96},
        {"it has got the GIL from a starved holder", {100, 2, 0, 4, GIL, RUNS}, 94},
        {"it is starved, and its wait for the GIL is not seen", {100, 2, 30, 4, RUNS, RUNS}, 94},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (lf_interval_cpu_wait(cases[i].interval) != cases[i].expected) {
            fail_msg("%s: %d", cases[i].what, (int)lf_interval_cpu_wait(cases[i].interval));
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_the_machines_part_is_excused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
