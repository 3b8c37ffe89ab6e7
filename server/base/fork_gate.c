#include "base/fork_gate.h"

#include "base/thread.h"

static _Thread_local lf_fork_gate *own_gate;

void lf_fork_gate_init(lf_fork_gate *gate) {
    *gate = (lf_fork_gate){.lock = PTHREAD_MUTEX_INITIALIZER};
    lf_thread_init_condition(&gate->changed);
}

void lf_fork_gate_enter(lf_fork_gate *gate) {
    own_gate = gate;
    lf_allow_forks(false);
}

bool lf_allow_forks(bool allowed) {
    lf_fork_gate *gate = own_gate;
    if (!gate || gate->is_busy != allowed) {
        return allowed;
    }
    pthread_mutex_lock(&gate->lock);
    while (!allowed && gate->is_held) {
        pthread_cond_wait(&gate->changed, &gate->lock);
    }
    gate->is_busy = !allowed;
    pthread_mutex_unlock(&gate->lock);
    pthread_cond_broadcast(&gate->changed);
    return !allowed;
}

bool lf_fork_gate_hold(lf_fork_gate *gate, lf_time deadline) {
    struct timespec until = lf_clock_deadline(deadline);
    pthread_mutex_lock(&gate->lock);
    gate->is_held = true;
    while (gate->is_busy && !pthread_cond_timedwait(&gate->changed, &gate->lock, &until)) {
    }
    bool is_safe = !gate->is_busy;
    pthread_mutex_unlock(&gate->lock);
    return is_safe;
}

void lf_fork_gate_release(lf_fork_gate *gate) {
    pthread_mutex_lock(&gate->lock);
    gate->is_held = false;
    pthread_mutex_unlock(&gate->lock);
    pthread_cond_broadcast(&gate->changed);
}
