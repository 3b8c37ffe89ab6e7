#include "ending.h"

#include "profiler/collection.h"

static bool write_history(void *context, lf_bytes batch) {
    lf_descriptor file = {.number = ((lf_process_ending *)context)->history};
    return !lf_descriptor_write(&file, (const char *)&batch.size, sizeof batch.size) &&
           !lf_descriptor_write(&file, batch.data, batch.size);
}

void lf_ending_take_history(lf_profiler *profiler, lf_bytes history) {
    /* The deadline may have cut the last batch short. */
    size_t size = 0;
    for (lf_bytes batch;
         lf_take(&history, &size, sizeof size) && lf_bytes_split(&history, size, 1, &batch);) {
        lf_profiler_take(profiler, batch);
    }
}

static void begin(lf_process_ending *self) {
    lf_family_claim_if_orphaned(self->family);
    self->role = self->family->role;
    if (self->role == LF_OWNER) {
        lf_deaths_turn(&self->family->membership.deaths, true);
    }
    lf_bytes due = self->role == LF_WORKER ? lf_bytes_of("") : lf_recorder_outputs(self->recorder);
    /* The summary waits for the end of a program that carries the history on. */
    self->outputs = (lf_exit_outputs){self->family->membership.calls, self->recorder, due,
                                      .files_only = self->history >= 0};
}

static void finish(lf_process_ending *self) {
    lf_profiler *profiler = self->family->membership.profiler;
    /* While the workers still answer, so that the last file has them. */
    if (self->family->role != LF_WORKER) {
        lf_recorder_finish(self->recorder);
        lf_pusher_take_rest(self->pusher);
    }
    if (self->history >= 0) {
        lf_profiler_collect(profiler, (lf_wanted){.tasks = LF_TASKS_NOW});
        lf_profiler_replay(profiler, write_history, self);
    } else if (profiler->is_detaching) {
        lf_family_leave(self->family);
    } else {
        lf_family_retire(self->family);
    }
    if (self->kind != LF_ENDS_BY_EXEC) {
        lf_network_close(self->network);
    }
    if (self->kind != LF_ENDS_NORMALLY) {
        lf_owner_link_say_bye(&self->family->owner_link);
    }
    lf_pusher_flush(self->pusher);
    lf_recorder_flush_lines(self->recorder);
}

void lf_ending_turn(lf_process_ending *self) {
    if (self->stage == LF_ENDING_ASKED) {
        begin(self);
        self->stage = LF_ENDING_OUTPUTS;
    }
    if (self->stage == LF_ENDING_OUTPUTS && lf_exit_outputs_turn(&self->outputs)) {
        finish(self);
        self->stage = LF_ENDED;
    }
}

bool lf_ending_ask(lf_process_ending *self, lf_exit_kind kind, int history) {
    if (atomic_compare_exchange_strong(&self->stage, &(lf_ending_stage){LF_NOT_ENDING},
                                       LF_ENDING_CLAIMED)) {
        self->kind = kind;
        self->history = history;
        self->stage = LF_ENDING_ASKED;
    }
    if (self->stage == LF_ENDING_ASKED) {
        lf_waker_try_wake(self->network->waker);
    }
    return self->stage == LF_ENDED;
}

void lf_ending_cancel(lf_process_ending *self) {
    if (self->stage == LF_ENDED) {
        self->stage = LF_NOT_ENDING;
        lf_pusher_go_on(self->pusher);
        if (self->role != self->family->role) {
            lf_family_reenter(self->family, self->role == LF_OWNER);
        }
    }
}
