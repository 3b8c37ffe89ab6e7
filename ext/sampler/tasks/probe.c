#include "sampler/tasks/probe.h"

#include "sampler/tasks/tasks.h"

#include <unistd.h>

enum { MAX_READS = 4, PAGE = 4096 };

/* A thread's descriptor lies just above its C stack; the first thread's stack is above them all. */
static const lf_shared_thread *thread_with_stack(const lf_shared_state *shared,
                                                 lf_address in_stack) {
    const lf_shared_thread *nearest = NULL;
    for (size_t i = 0; i < shared->thread_count; i++) {
        lf_address descriptor = shared->threads[i]->python.pthread;
        if (descriptor > in_stack && (!nearest || descriptor < nearest->python.pthread)) {
            nearest = shared->threads[i];
        }
    }
    return nearest ? nearest : shared->find_thread(shared, getpid());
}

static const lf_shared_thread *thread_with_loop(const lf_shared_state *shared, lf_address loop) {
    for (size_t i = 0; i < shared->thread_count; i++) {
        if (shared->threads[i]->tasks->loop == loop || shared->threads[i]->tasks->runner == loop) {
            return shared->threads[i];
        }
    }
    return NULL;
}

static const lf_shared_thread *thread_of(lf_task_prober *self, const lf_py_task *task) {
    const lf_shared_state *shared = self->locations->shared;
    bool is_greenlet = task->kind == LF_TASK_GREENLET;
    lf_address owner = is_greenlet ? task->owner / PAGE * PAGE : task->owner;
    size_t slot = (owner / PAGE + owner / 16) % LF_CACHED_OWNERS;
    if (owner && self->owners[slot].owner != owner) {
        self->owners[slot].owner = owner;
        self->owners[slot].thread =
            is_greenlet ? thread_with_stack(shared, task->owner) : thread_with_loop(shared, owner);
    }
    return owner ? self->owners[slot].thread : NULL;
}

static bool slept_through_read(lf_task_prober *self, const lf_shared_thread *thread) {
    if (thread && thread != self->last_thread) {
        self->last_thread = thread;
        self->last_thread_slept = lf_thread_is_still_asleep(thread);
    }
    return thread && self->last_thread_slept;
}

/* `index` is the task's in the reader's last block. False if its frames are junk by now. */
static bool intern_chain(lf_task_prober *self, size_t index, uint64_t hash, uint32_t *chain) {
    const lf_shared_state *shared = self->locations->shared;
    hash ^= lf_py_task_context(self->reader, index) << 1;
    size_t slot = hash / 2 % LF_CACHED_CHAINS;
    if (self->chains[slot].hash != hash) {
        lf_stack stack;
        if (!lf_py_task_stack(self->reader, index, shared->reader, &stack)) {
            return false;
        }
        self->chains[slot].hash = hash;
        self->chains[slot].chain = lf_chain_of(&self->locations->chains, &stack);
        lf_batch_count_loss(shared->batch, LF_LOSS_TRUNCATED,
                            shared->is_sampling && stack.truncated);
    }
    *chain = self->chains[slot].chain;
    return true;
}

static uint32_t locate(lf_task_prober *self, const lf_task_probe *probe, uint32_t chain) {
    const lf_py_task *task = &probe->task;
    const lf_shared_thread *thread = thread_of(self, task);
    lf_location_key key = {.chain = chain, .thread = thread ? (uint32_t)thread->tid : LF_NO_THREAD};
    const lf_labels *labels = &probe->labels;
    lf_labels of_thread;
    if (task->state == LF_TASK_RUNNING) {
        /* Only the last stack of a thread that sleeps is surely its present one. */
        uint32_t whole =
            thread && lf_thread_was_asleep(thread)
                ? lf_locations_running_chain(self->locations, thread, chain, &of_thread)
                : LF_NONE;
        labels = whole == LF_NONE ? labels : &of_thread;
        key.chain = whole == LF_NONE ? chain : whole;
        key.kind = whole == LF_NONE ? LF_LOCATION_RUNNING : LF_LOCATION_EXACT;
    } else if (task->state == LF_TASK_READY && task->kind == LF_TASK_GREENLET) {
        key.kind = LF_LOCATION_UNSTARTED;
    }
    if (labels->pairs[0]) {
        key.labels = lf_location_labels(labels);
    }
    if (!self->last_location || memcmp(&key, &self->last_key, sizeof key) != 0) {
        self->last_key = key;
        self->last_location = lf_location_intern(self->locations, key) + 1;
    }
    return self->last_location - 1;
}

/* False if the task must be read again. */
static bool accept(lf_task_prober *self, lf_task_probe *probe, size_t index) {
    const lf_py_task *task = &probe->task;
    bool is_unchanged = (uint32_t)task->fingerprint == probe->fingerprint;
    uint32_t before = is_unchanged && task->state != LF_TASK_RUNNING ? probe->location : LF_NONE;
    probe->fingerprint = (uint32_t)task->fingerprint;
    probe->location = LF_NONE;
    if (!task->is_alive) {
        return true;
    }
    if (!is_unchanged && !slept_through_read(self, thread_of(self, task))) {
        return false;
    }
    uint32_t chain =
        before == LF_NONE ? LF_OVERFLOW : lf_location_at(self->locations, before)->key.chain;
    if (chain == LF_OVERFLOW && !intern_chain(self, index, task->chain_hash, &chain)) {
        return false;
    }
    probe->labels = *lf_py_task_labels(self->reader, index);
    probe->location = locate(self, probe, chain);
    return true;
}

/* The task's time is real, though no two reads agreed on where it goes. */
static void give_up(lf_task_prober *self, lf_task_probe *probe) {
    lf_py_task *task = &probe->task;
    task->state = task->state == LF_TASK_RUNNING ? LF_TASK_READY : task->state;
    probe->fingerprint++;
    probe->labels = (lf_labels){0};
    task->works_for_operation = false;
    probe->location = locate(self, probe, LF_MARKER_UNSAMPLED);
}

void lf_task_prober_run(lf_task_prober *prober, lf_task_probe *probes, size_t count) {
    lf_task_probe *pending[LF_PY_TASK_BLOCK];
    lf_py_task reads[LF_PY_TASK_BLOCK];
    for (size_t i = 0; i < count; i++) {
        pending[i] = &probes[i];
    }
    for (int attempt = 1; count; attempt++) {
        for (size_t i = 0; i < count; i++) {
            reads[i] = pending[i]->task;
        }
        lf_py_tasks_read(prober->reader, reads, count);
        prober->last_thread = NULL;
        size_t left = 0;
        for (size_t i = 0; i < count; i++) {
            lf_task_probe *probe = pending[i];
            probe->task = reads[i];
            probe->is_consistent = accept(prober, probe, i);
            if (!probe->is_consistent && attempt == MAX_READS) {
                give_up(prober, probe);
            } else if (!probe->is_consistent) {
                pending[left++] = probe;
            }
        }
        count = left;
    }
}
