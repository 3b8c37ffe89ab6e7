/* Remembers, for each pc, its unwind rule and its function's name. For the unwinder's thread.
 *
 *   site (module, pc) --> rule, shared by all sites that unwind alike
 *                     --> function (module, start) --> text
 *
 * Keys hold a module's serial, so an unloaded module's rows are never found again. All rows are
 * dropped together when they outgrow their share of the budget. */
#ifndef LF_OS_NATIVE_SITES_H
#define LF_OS_NATIVE_SITES_H

#include "base/table.h"
#include "os/native/modules.h"
#include "os/native/rule.h"
#include "os/native/unwinder.h"

typedef struct {
    uint32_t serial;
    uint32_t is_call; /* the address is the last byte of a call, not the first of an instruction */
    lf_address address;
} lf_source_location;

typedef struct {
    lf_row row;
    lf_source_location place;
    lf_address start;  /* of its unwind entry, or else its symbol; or 0 */
    uint32_t size;     /* of the code that this covers */
    uint32_t rule;     /* or LF_NO_ROW */
    uint32_t function; /* LF_NO_ROW until it is named */
    int32_t frame_size;
    bool measured;  /* `frame_size` is set */
    bool ends_call; /* a call can end with this byte */
    bool ends_gap;  /* no call can, and a function starts with the next */
    bool settled;   /* or else it is to be worked out again */
} lf_site;

typedef struct {
    lf_row row;
    lf_unwind_rule rule;
} lf_rule_row;

typedef struct {
    lf_modules modules;
    lf_table sites;
    lf_table rules;
    lf_table functions;
    lf_array text;
    bool learned; /* in this round, something was read from a module */
} lf_sites;

/* `sites` is zeroed. */
void lf_sites_init(lf_sites *sites, lf_budget *budget, const char *debug_root);
void lf_sites_release(lf_sites *sites);

/* Rows keep their numbers until the next round, but may move at any call. */
void lf_sites_begin_round(lf_sites *sites);

/* A row of `sites`, or LF_NO_ROW if memory is short. */
uint32_t lf_sites_find(lf_sites *sites, lf_module *module, lf_address address, bool is_call);

/* As lf_machine_frame_size, at the site. */
int32_t lf_sites_frame_size(lf_sites *sites, lf_module *module, uint32_t row);

/* Passes on a shortage that the module has noted, and says whether all went well since the last. */
bool lf_sites_went_well(lf_sites *sites, lf_module *module);

/* A copy of a function's code, to give back to the budget; or NULL. */
uint8_t *lf_sites_read_code(lf_module *module, lf_address start, size_t size);

#endif
