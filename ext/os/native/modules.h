/* The modules that stacks have run through, each checked once a round to be still loaded.
 * For the unwinder's thread. */
#ifndef LF_OS_NATIVE_MODULES_H
#define LF_OS_NATIVE_MODULES_H

#include "os/native/module.h"

enum { LF_MAX_MODULES = 256, LF_MAX_REMARKS = 16 };

/* The latest of some kind of fact about addresses, each of which holds for a time. */
typedef struct {
    struct {
        lf_address start;
        lf_address end;
        lf_time until;
    } latest[LF_MAX_REMARKS];
    size_t made;
} lf_remarks;

/* Starts zeroed, but for the first two. */
typedef struct {
    lf_budget *budget;
    const char *debug_root;
    bool starved; /* in this round */

    lf_module *all[LF_MAX_MODULES];
    size_t count;
    uint64_t round;
    uint32_t serials;
    lf_time now;
    lf_time last_unload; /* that was noticed */

    lf_remarks unloads;
    lf_remarks gaps;      /* mappings that are no module's code, such as a JIT compiler's */
    lf_time wasted_until; /* rations the searches that find nothing */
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
