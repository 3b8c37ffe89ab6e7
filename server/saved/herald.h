/* Our lines on the host's stderr, which may be blocked, closed or broken. A line that it cannot
 * take is dropped. On the server thread, or while it is paused. */
#ifndef LF_SAVED_HERALD_H
#define LF_SAVED_HERALD_H

#include "saved/errand.h"
#include "saved/ration.h"

/* Starts as `lf_herald_of`. */
typedef struct {
    lf_errand errand;
    lf_buffer waiting;
    lf_buffer sending; /* the errand's */

    lf_ration ration;
    uint64_t passed_over[LF_FINDING_KINDS];
} lf_herald;

static inline lf_herald lf_herald_of(lf_budget *budget) {
    return (lf_herald){.waiting.budget = budget, .sending.budget = budget};
}

/* Adds one line, after "liveflame: ". `text` may be any bytes. */
void lf_herald_say(lf_herald *herald, const char *text);

/* Says it, unless its kind has come too often of late. */
void lf_herald_announce(lf_herald *herald, const lf_finding_row *finding, lf_time now);

/* Sends what waits, once the last has gone. */
void lf_herald_turn(lf_herald *herald);

/* The errand must be over. */
void lf_herald_release(lf_herald *herald);

#endif
