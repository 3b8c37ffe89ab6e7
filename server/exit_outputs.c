#include "exit_outputs.h"

#include "base/io_job.h"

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
static int write_in_time(lf_exit_outputs *self, lf_bytes content) {
    output_write *write = lf_alloc(&self->calls->budget, sizeof *write);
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
    lf_free(&self->calls->budget, write);
    return error;
}

static void report_failure(const lf_exit_outputs *self, int error) {
    char line[PATH_MAX + 256];
    errno = error;
    if (*self->output.path && snprintf(line, sizeof line, "%s: %m", self->output.failure) > 0) {
        lf_recorder_warn(self->recorder, line);
    }
}

static void finish_output(lf_exit_outputs *self) {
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

static void begin_output(lf_exit_outputs *self) {
    const lf_output *output = &self->output;
    lf_parameter parameters[] = {
        {"format", output->format}, {"mode", output->mode}, {"width", output->width}};
    self->call = lf_call_queue_submit(self->calls, "GET", "/api/v1/profile", parameters,
                                      *output->width ? 3 : 2);
    if (!self->call) {
        report_failure(self, ENOMEM);
    }
}

bool lf_exit_outputs_turn(lf_exit_outputs *self) {
    if (self->call && lf_call_wait(self->call, 0)) {
        finish_output(self);
    }
    while (!self->call && lf_output_next(&self->left, &self->output)) {
        if (*self->output.path || !self->files_only) {
            begin_output(self);
        }
    }
    return !self->call;
}
