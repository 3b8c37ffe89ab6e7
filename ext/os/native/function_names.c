#include "os/native/function_names.h"

#include "base/hash.h"
#include "os/native/demangle.h"
#include "os/native/symbols.h"

#include <inttypes.h>
#include <stdio.h>

#define RETRY_AFTER LF_SECOND

enum { MAX_EXITS = 16 };

typedef struct {
    /* A part begins with a frame already on the stack, as no function does. */
    enum { UNKNOWN_CODE, WHOLE_FUNCTION, PART_OF_FUNCTION } kind;
    lf_address start;
    size_t size;
} code_range;

/* What the unwind entry at `pc` covers. */
static code_range code_around(lf_module *module, lf_address pc) {
    lf_unwind_entry entry;
    if (!lf_unwind_entry_find(module, pc, &entry)) {
        return (code_range){0};
    }
    lf_unwind_rule rule;
    lf_value plain = lf_unwind_rule_at_entry().cfa;
    code_range range = {UNKNOWN_CODE, entry.start, entry.end - entry.start};
    if (lf_unwind_rule_read(module->budget, &entry, entry.start, &rule) == LF_OK &&
        !rule.is_signal && !rule.is_root) {
        range.kind = memcmp(&rule.cfa, &plain, sizeof plain) ? PART_OF_FUNCTION : WHOLE_FUNCTION;
    }
    lf_free(module->budget, entry.bytes);
    return range;
}

/* Compilers move rarely run code to a part with an unwind entry of its own. Where no symbol says
 * whose it is, a jump back does. Returns the owner's start, or 0. */
static lf_address owner_of_part(lf_module *module, lf_address start) {
    code_range part = code_around(module, start);
    uint8_t *code =
        part.kind == PART_OF_FUNCTION ? lf_module_copy_code(module, part.start, part.size) : NULL;
    lf_address owner = 0;
    size_t at = 0;
    int64_t target = 0;
    for (int i = 0;
         code && !owner && i < MAX_EXITS && lf_machine_next_exit(code, part.size, &at, &target);
         i++) {
        uint8_t there[LF_CODE_BYTES];
        lf_address address = part.start + (lf_address)target;
        /* A tail call through the PLT also lands in the middle of an entry. */
        if (lf_read(there, address, sizeof there) && !lf_machine_is_stub(there)) {
            code_range whole = code_around(module, address);
            owner = whole.kind == WHOLE_FUNCTION && whole.start != address ? whole.start : 0;
        }
    }
    lf_free(module->budget, code);
    return owner;
}

static size_t make_name(lf_pc_cache *cache, lf_module *module, const lf_cached_pc *cached,
                        lf_cached_function *function, char name[LF_NATIVE_NAME_SIZE]) {
    lf_symbol symbol;
    lf_modules *modules = &cache->modules;
    lf_address start = function->key.address;
    lf_address pc = cached->key.address;
    /* A signal's trampoline has an entry that starts a byte early, for the sake of unwinders. */
    const lf_unwind_rule *rule = lf_pc_cache_rule(cache, cached);
    bool is_signal = rule && rule->is_signal;
    function->has_symbol =
        lf_symbols_find(modules, module, pc, cached->start, &symbol) ||
        (is_signal && lf_symbols_find(modules, module, start + 1, start + 1, &symbol));
    lf_address owner = function->has_symbol || !cached->start ? 0 : owner_of_part(module, start);
    if (owner) {
        start = owner;
        function->has_symbol = lf_symbols_find(modules, module, owner, owner, &symbol);
    }
    uint64_t seed = lf_hash_bytes(module->base, module->path, strlen(module->path));
    if (function->has_symbol) {
        function->id = lf_hash_bytes(seed, symbol.name, strlen(symbol.name));
        return lf_demangle(symbol.name, name);
    }
    function->id = lf_hash_word(seed, start);
    return (size_t)snprintf(name, LF_NATIVE_NAME_SIZE, "%.200s+0x%" PRIxPTR, module->name,
                            start - module->bias);
}

void lf_function_names_find(lf_pc_cache *cache, lf_module *module, uint32_t row) {
    lf_cached_pc *cached = lf_table_at(&cache->pcs, row);
    if (cached->function == LF_NO_ROW) {
        lf_pc_key key = {module->serial, 0, cached->start ? cached->start : cached->key.address};
        cached->function = lf_table_intern(&cache->functions, &key);
    }
    if (cached->function == LF_NO_ROW) {
        cache->modules.lacks_memory = true;
        return;
    }
    lf_cached_function *function = lf_table_at(&cache->functions, cached->function);
    if (function->good_until <= cache->modules.now) {
        char name[LF_NATIVE_NAME_SIZE];
        size_t size = make_name(cache, module, cached, function, name);
        function->text = cache->text.count;
        function->size = lf_array_append(&cache->text, name, size) ? (uint16_t)size : 0;
        function->lacks_memory = module->lacks_memory || !function->size;
        bool final = lf_pc_cache_finish_read(cache, module) && function->size;
        function->good_until = final ? INT64_MAX : cache->modules.now + RETRY_AFTER;
    }
    cache->modules.lacks_memory = cache->modules.lacks_memory || function->lacks_memory;
}

void lf_function_names_fill(const lf_pc_cache *cache, const lf_module *module, uint32_t row,
                            lf_native_frame *frame) {
    const lf_cached_pc *cached = lf_table_at(&cache->pcs, row);
    const lf_cached_function *function =
        cached->function == LF_NO_ROW ? NULL : lf_table_at(&cache->functions, cached->function);
    frame->module = module->base;
    frame->library = (lf_bytes){module->name, strlen(module->name)};
    if (function && function->size) {
        frame->name = (lf_bytes){lf_array_at(&cache->text, function->text), function->size};
        frame->function = function->id;
        frame->has_symbol = function->has_symbol;
    } else {
        frame->name = frame->library;
        frame->function = cached->start ? cached->start : cached->key.address;
        frame->has_symbol = false;
    }
}
