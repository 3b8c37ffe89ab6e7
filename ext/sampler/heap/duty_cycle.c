#include "sampler/heap/duty_cycle.h"

#define LONGEST_SLICE (20 * LF_MILLISECOND)

/* If cycles average longer than this, the process is mostly idle, and the hooks cost little. */
#define LONGEST_CYCLE (2 * LF_SECOND)
#define CHECK_EVERY (10 * LF_SECOND)

static void sample_every_slice(lf_duty_cycle *self) {
    self->is_cycling = false;
    self->steady_slices = self->slice = 0;
}

void lf_duty_cycle_on_slice(lf_duty_cycle *self, unsigned random) {
    self->slices_since_check++;
    if (self->steady_slices < LF_STEADY_SLICES) {
        self->steady_slices++;
        return;
    }
    self->is_cycling = true;
    self->drawn = self->slice ? self->drawn : random;
    self->scale = self->slice == self->drawn ? LF_DUTY_CYCLE : 0;
    self->slice = (self->slice + 1) % LF_DUTY_CYCLE;
}

bool lf_duty_cycle_on_arenas(lf_duty_cycle *self, int64_t bytes) {
    bool is_growth = bytes > self->headroom;
    if (is_growth) {
        sample_every_slice(self);
    }
    self->headroom = lf_time_clamp(self->headroom - bytes, 0, LF_ARENA_SWING);
    return is_growth;
}

void lf_duty_cycle_check(lf_duty_cycle *self, lf_time now, lf_time period) {
    lf_time elapsed = now - self->checked;
    bool is_judged = elapsed >= CHECK_EVERY;
    if (period > LONGEST_SLICE ||
        (is_judged && self->slices_since_check * LONGEST_CYCLE < LF_DUTY_CYCLE * elapsed)) {
        sample_every_slice(self);
    }
    if (is_judged) {
        self->checked = now;
        self->slices_since_check = 0;
    }
}
