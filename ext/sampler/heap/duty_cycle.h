/* Decides when the hooks on small allocations are in place.
 *
 * An optimised interpreter inlines pymalloc unless it is hooked, so even an empty hook slows a
 * service by 1 to 3%. While a busy program only churns, the hooks are therefore bypassed for all
 * but one of every LF_DUTY_CYCLE slices, in which each byte counts that many times. A slice is the
 * time from one CPU sample to the next. The slice is drawn at random in each cycle, so the estimate
 * is unbiased whatever the program does.
 *
 * When pymalloc's arenas grow, every slice is sampled again, at once. So only what fills pools that
 * were already there can be sampled in slices.
 * It reads no clock itself. For one caller at a time, the signal handler too. */
#ifndef LF_SAMPLER_HEAP_DUTY_CYCLE_H
#define LF_SAMPLER_HEAP_DUTY_CYCLE_H

#include "base/clock.h"

#include <stdbool.h>

enum {
    LF_DUTY_CYCLE = 8,
    LF_STEADY_SLICES = 100,   /* without growth, before the first cycle */
    LF_ARENA_SWING = 4 << 20, /* arenas that come and go within this many bytes are churn */
};

/* Starts as zeros. */
typedef struct {
    unsigned scale;         /* what a byte counts for now, in a cycle */
    unsigned steady_slices; /* up to LF_STEADY_SLICES */
    unsigned slice, drawn;  /* in the cycle */
    int64_t headroom;       /* the bytes of arenas that may be added without being growth */
    lf_time checked;
    unsigned slices_since_check;
    bool is_cycling;
} lf_duty_cycle;

/* What a byte counts for now. At 0 the hooks are not needed. */
static inline unsigned lf_duty_cycle_scale(const lf_duty_cycle *self) {
    return self->is_cycling ? self->scale : 1;
}

/* A slice begins. `random` is below LF_DUTY_CYCLE. */
void lf_duty_cycle_on_slice(lf_duty_cycle *self, unsigned random);

/* pymalloc has taken so many bytes of arenas, or if negative, given them back. True if that is
 * growth. */
bool lf_duty_cycle_on_arenas(lf_duty_cycle *self, int64_t bytes);

/* Now and then. Ends the cycling if slices are too long or too rare to average out. */
void lf_duty_cycle_check(lf_duty_cycle *self, lf_time now, lf_time period);

#endif
