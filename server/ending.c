#include "ending.h"

#include "base/io_job.h"
#include "profiler/collection.h"

#include <errno.h>
#include <stdio.h>

/* A disk or a pipe that takes nothing for this long has hung. */
#define WRITE_TIMEOUT (1200 * LF_MILLISECOND)

typedef struct {
    lf_io_job job;
    lf_output output;
    lf_bytes content;
    _Atomic lf_time progress_at;
    int error;
} output_write;

static void write_output(void *argument) {
    output_write *write = argument;
    write->error = lf_output_write(&write->output, write->content, &write->progress_at);
}

/* ETIMEDOUT leaves the write going, with the content. */
static int write_in_time(lf_process_ending *self, lf_bytes content) {
    lf_budget *budget = &self->family->membership.calls->budget;
    output_write *write = lf_alloc(budget, sizeof *write);
    if (!write) {
        return ENOMEM;
    }
    *write = (output_write){.output = self->output, content, lf_clock_now()};
    if (!lf_io_job_start(&write->job, "liveflame-save", write_output, write)) {
        write_output(write); /* at the limit on threads, a file is worth the risk of a wait */
    }
    while (
        !lf_io_job_wait(&write->job, write->progress_at - write->job.started_at + WRITE_TIMEOUT)) {
        if (lf_clock_now() - write->progress_at >= WRITE_TIMEOUT) {
            return ETIMEDOUT;
        }
    }
    int error = write->error;
    lf_free(budget, write);
    return error;
}

static void report_failure(const lf_process_ending *self, int error) {
    char line[PATH_MAX + 256];
    errno = error;
    if (*self->output.path && snprintf(line, sizeof line, "%s: %m", self->output.failure) > 0) {
        lf_recorder_warn(self->recorder, line);
    }
}

static void finish_output(lf_process_ending *self) {
    lf_bytes content;
    int error = lf_call_reply(self->call, &content) == 200 ? write_in_time(self, content) : ENOMEM;
    if (error) {
        report_failure(self, error);
    }
    if (error != ETIMEDOUT) {
        lf_call_free(self->call);
    }
    self->call = NULL;
}

static void begin_output(lf_process_ending *self) {
    const lf_output *output = &self->output;
    lf_parameter parameters[] = {
        {"format", output->format}, {"mode", output->mode}, {"width", output->width}};
    self->call = lf_call_queue_submit(self->family->membership.calls, "GET", "/api/v1/profile",
                                      parameters, *output->width ? 3 : 2);
    if (!self->call) {
        report_failure(self, ENOMEM);
    }
}

/* Makes and writes them one after another. True once all are written, or given up. */
static bool turn_outputs(lf_process_ending *self) {
    if (self->call && lf_call_wait(self->call, 0)) {
        finish_output(self);
    }
    while (!self->call && lf_output_next(&self->outputs_left, &self->output)) {
        /* The summary waits for the end of a program that carries the history on. */
        if (*self->output.path || self->history < 0) {
            begin_output(self);
        }
    }
    return !self->call;
}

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
    self->call = NULL; /* an earlier ending may have been cut short */
    self->outputs_left =
        self->role == LF_WORKER ? lf_bytes_of("") : lf_recorder_outputs(self->recorder);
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
    if (self->stage == LF_ENDING_OUTPUTS && turn_outputs(self)) {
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
