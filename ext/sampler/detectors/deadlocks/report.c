/* The evidence of a deadlock: where each member waits, for which lock, and where that was taken. */
#include "sampler/detectors/deadlocks/state.h"

/* Fills in the lock that a member waits for. Its name is sought only once. */
static void describe_lock(const lf_shared_state *shared, lf_py_lock_reader *reader, lf_cycle *cycle,
                          size_t index, lf_record_member *member) {
    const lf_lock_waiter *waiter = cycle->members[index].thread->deadlocks->waiter;
    const lf_shared_thread *holder = cycle->members[(index + 1) % cycle->count].thread;
    const lf_lock_waiter *of_holder = holder->deadlocks->waiter;
    char *name = cycle->members[index].lock;
    const lf_py_held_lock *held = lf_py_read_hold(
        reader, holder->python, of_holder ? of_holder->wait : (lf_py_wait){0}, waiter->wait.lock);
    if (!*name) {
        lf_py_lock_name(reader, waiter->wait.lock, held, name);
    }
    memcpy(member->lock, name, sizeof member->lock);
    lf_stack origin;
    if (held && lf_py_held_lock_origin(reader, held, shared->reader, &origin)) {
        member->origin = lf_batch_stack(shared->batch, &origin);
    }
}

void lf_cycle_report(lf_deadlocks *deadlocks, lf_cycle *cycle) {
    const lf_shared_state *shared = deadlocks->shared;
    lf_py_lock_reader *reader = lf_py_lock_reader_new(shared->budget);
    lf_record_member members[LF_MAX_MEMBERS];
    for (size_t i = 0; i < cycle->count; i++) {
        const lf_shared_thread *thread = cycle->members[i].thread;
        lf_deadlock_wait waits_for = cycle->members[i].waits_for;
        lf_stack stack;
        lf_stack_read(shared->reader, thread->python, LF_THREAD_ASLEEP, &stack);
        members[i] = (lf_record_member){
            .thread = (uint32_t)thread->tid,
            .stack = lf_batch_stack(shared->batch, &stack),
            .waits_for = waits_for,
            .origin = LF_NO_STACK,
        };
        if (reader && waits_for != LF_WAITS_FOR_JOIN && waits_for != LF_WAITS_FOR_GIL) {
            describe_lock(shared, reader, cycle, i, &members[i]);
        }
    }
    lf_free(shared->budget, reader);
    lf_batch_write(shared->batch, LF_RECORD_DEADLOCK, &cycle->record, sizeof cycle->record,
                   (lf_bytes){(const char *)members, cycle->count * sizeof *members});
}
