#include "sampler/heap/duty_cycle.h"

#define LONGEST_SLOT (20 * LF_MILLISECOND)

/* On average between two checks. The hooks cost little in a process that runs less. */
#define LONGEST_CYCLE (2 * LF_SECOND)
#define CHECK_EVERY (10 * LF_SECOND)

static void sample_every_slot(lf_duty_cycle *self) {
    self->is_cycling = false;
    self->steady_slots = self->slot = 0;
}

void lf_duty_cycle_on_slot(lf_duty_cycle *self, unsigned random) {
    self->slots_since_check++;
    if (self->steady_slots < LF_STEADY_SLOTS) {
        self->steady_slots++;
        return;
    }
    self->is_cycling = true;
    self->drawn = self->slot ? self->drawn : random;
    self->scale = self->slot == self->drawn ? LF_DUTY_CYCLE : 0;
    self->slot = (self->slot + 1) % LF_DUTY_CYCLE;
}

bool lf_duty_cycle_on_arenas(lf_duty_cycle *self, int64_t bytes) {
    bool is_growth = bytes > self->headroom;
    if (is_growth) {
        sample_every_slot(self);
    }
    self->headroom = lf_time_clamp(self->headroom - bytes, 0, LF_ARENA_SWING);
    return is_growth;
}

void lf_duty_cycle_check(lf_duty_cycle *self, lf_time now, lf_time period) {
    lf_time elapsed = now - self->checked;
    bool is_judged = elapsed >= CHECK_EVERY;
    if (period > LONGEST_SLOT ||
        (is_judged && self->slots_since_check * LONGEST_CYCLE < LF_DUTY_CYCLE * elapsed)) {
        sample_every_slot(self);
    }
    if (is_judged) {
        self->checked = now;
        self->slots_since_check = 0;
    }
}
