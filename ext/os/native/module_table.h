/* The modules that stacks have run through. A round is the unwinding of one stack, and each module
 * is checked once a round to be still loaded. For the unwinder's thread. */
#ifndef LF_OS_NATIVE_MODULE_TABLE_H
#define LF_OS_NATIVE_MODULE_TABLE_H

#include "os/native/module.h"

enum { LF_MAX_MODULES = 256, LF_RECENT_RANGES = 16 };

/* A ring of ranges of addresses, each of which expires after a second. */
typedef struct {
    struct {
        lf_address start;
        lf_address end;
        lf_time until;
    } latest[LF_RECENT_RANGES];
    size_t made;
} lf_recent_ranges;

/* Starts zeroed, but for `budget` and `debug_root`. */
typedef struct {
    lf_budget *budget;
    const char *debug_root;
    bool lacks_memory; /* in this round */

    lf_module *all[LF_MAX_MODULES];
    size_t count;
    uint64_t round;
    uint32_t serials;
    lf_time now;
    lf_time last_unload; /* that was noticed */

    lf_recent_ranges unloads;
    lf_recent_ranges non_modules; /* mappings that are no module's code, such as a JIT compiler's */
    lf_time wasted_until;         /* limits the rate of searches that find nothing */
} lf_modules;

/* A module that is returned in a round lasts until the next begins. */
void lf_modules_begin_round(lf_modules *modules);

/* The module with code at `pc`, or NULL. */
lf_module *lf_modules_find(lf_modules *modules, lf_address pc);

/* Whether all those of this round are loaded even now. Any that is not will not be found again. */
bool lf_modules_confirm(lf_modules *modules);

/* Frees the symbol indexes that were used longest ago, until `size` more bytes of them fit. */
bool lf_modules_make_room(lf_modules *modules, size_t size);

void lf_modules_release(lf_modules *modules);

#endif
