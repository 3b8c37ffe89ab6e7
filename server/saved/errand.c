#include "saved/errand.h"

static void run(void *argument) {
    lf_errand *errand = argument;
    errand->work(errand->argument);
    errand->done = true;
}

bool lf_errand_start(lf_errand *errand, const char *name, void (*work)(void *), void *argument) {
    errand->work = work;
    errand->argument = argument;
    errand->done = false;
    errand->started_at = lf_clock_now();
    return lf_thread_start(&errand->thread, name, run, errand) == LF_OK;
}

bool lf_errand_is_over(lf_errand *errand) {
    return !errand->thread.started || (errand->done && lf_thread_join(&errand->thread));
}

bool lf_errand_wait(lf_errand *errand, lf_time patience) {
    while (!lf_errand_is_over(errand)) {
        if (lf_clock_now() - errand->started_at >= patience) {
            return false;
        }
        nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
    }
    return true;
}

void lf_errand_watch(const lf_errand *errand, lf_watch *watch) {
    if (errand->thread.started) {
        lf_time now = lf_clock_now();
        lf_watch_until(watch, now + lf_time_max(now - errand->started_at, 20 * LF_MILLISECOND));
    }
}
