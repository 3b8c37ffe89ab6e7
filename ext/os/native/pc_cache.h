/* A cache of the unwind rule and the function's name at each program counter (pc).
 * For the unwinder's thread.
 *
 *   (module, pc) --> rule, shared by all pcs that unwind alike
 *                --> function (module, start) --> text
 *
 * Keys hold a module's serial, so an unloaded module's rows are never found again. All rows are
 * dropped together when they outgrow their share of the budget. */
#ifndef LF_OS_NATIVE_PC_CACHE_H
#define LF_OS_NATIVE_PC_CACHE_H

#include "base/table.h"
#include "os/native/module_table.h"
#include "os/native/unwind_rule.h"
#include "os/native/unwinder.h"

typedef struct {
    uint32_t serial;
    uint32_t is_call; /* the address is the last byte of a call, not the first of an instruction */
    lf_address address;
} lf_pc_key;

typedef struct {
    lf_row row;
    lf_pc_key key;
    lf_address start;  /* of its unwind entry, or else its symbol; or 0 */
    uint32_t size;     /* of the code that this covers */
    uint32_t rule;     /* or LF_NO_ROW */
    uint32_t function; /* LF_NO_ROW until it is named */
    int32_t frame_size;
    bool measured;  /* `frame_size` is set */
    bool ends_call; /* a call can end with this byte */
    bool ends_gap;  /* no call can, and a function starts with the next */
    bool is_final;  /* or else a transient failure has left it to be read again */
} lf_cached_pc;

typedef struct {
    lf_row row;
    lf_unwind_rule rule;
} lf_cached_rule;

typedef struct {
    lf_row row;
    lf_pc_key key;
    uint64_t id;
    lf_time good_until; /* a name is sought again if a transient failure may have hidden it */
    uint32_t text;      /* where the name is */
    uint16_t size;
    bool has_symbol;
    bool lacks_memory;
} lf_cached_function;

typedef struct {
    lf_modules modules;
    lf_table pcs;
    lf_table rules;
    lf_table functions;
    lf_array text;
    bool has_read; /* in this round, something was read from a module */
} lf_pc_cache;

/* The pc's rule, or NULL. */
static inline const lf_unwind_rule *lf_pc_cache_rule(const lf_pc_cache *cache,
                                                     const lf_cached_pc *cached) {
    return cached->rule == LF_NO_ROW
               ? NULL
               : &((lf_cached_rule *)lf_table_at(&cache->rules, cached->rule))->rule;
}

/* `cache` is zeroed. */
void lf_pc_cache_init(lf_pc_cache *cache, lf_budget *budget, const char *debug_root);
void lf_pc_cache_release(lf_pc_cache *cache);

/* Rows keep their numbers until the next round, but may move at any call. */
void lf_pc_cache_begin_round(lf_pc_cache *cache);

/* A row of `pcs`, or LF_NO_ROW if memory is short. */
uint32_t lf_pc_cache_find(lf_pc_cache *cache, lf_module *module, lf_address address, bool is_call);

/* As lf_machine_frame_size, at that pc. */
int32_t lf_pc_cache_frame_size(lf_pc_cache *cache, lf_module *module, uint32_t row);

/* Call it after reading from a module. Clears the module's flags of failure, and says whether the
 * result may be cached. */
bool lf_pc_cache_finish_read(lf_pc_cache *cache, lf_module *module);

#endif
