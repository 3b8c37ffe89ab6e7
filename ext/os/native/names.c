#include "os/native/names.h"

#include "base/hash.h"
#include "os/native/demangle.h"
#include "os/native/symbols.h"

#include <inttypes.h>
#include <stdio.h>

#define RETRY_AFTER LF_SECOND

enum { MAX_EXITS = 16 };

/* Whether the entry's code begins with a frame already on the stack, as no function does. */
static bool begins_in_a_frame(const lf_module *module, const lf_entry *entry, bool *known) {
    lf_unwind_rule rule;
    lf_value plain = lf_rule_at_entry().cfa;
    *known = lf_rule_read(module->budget, entry, entry->start, &rule) == LF_OK && !rule.is_signal &&
             !rule.is_root;
    return *known && memcmp(&rule.cfa, &plain, sizeof plain) != 0;
}

/* The start of the whole function that `target` is in the middle of, or 0. */
static lf_address function_around(lf_module *module, lf_address target) {
    lf_entry entry;
    if (!lf_entry_find(module, target, &entry)) {
        return 0;
    }
    bool known = false;
    bool whole = entry.start != target && !begins_in_a_frame(module, &entry, &known) && known;
    lf_free(module->budget, entry.bytes);
    return whole ? entry.start : 0;
}

/* Compilers move rarely run code to a part with an unwind entry of its own. Where no symbol says
 * whose it is, a jump back does. Returns the owner's start, or 0. */
static lf_address owner_of_part(lf_module *module, lf_address start) {
    lf_entry part;
    if (!lf_entry_find(module, start, &part)) {
        return 0;
    }
    bool known = false;
    size_t size = part.end - part.start;
    uint8_t *code = begins_in_a_frame(module, &part, &known)
                        ? lf_sites_read_code(module, part.start, size)
                        : NULL;
    lf_free(module->budget, part.bytes);
    lf_address owner = 0;
    size_t at = 0;
    int64_t target = 0;
    for (int i = 0;
         code && !owner && i < MAX_EXITS && lf_machine_next_exit(code, size, &at, &target); i++) {
        uint8_t there[LF_CODE_GLIMPSE];
        lf_address address = part.start + (lf_address)target;
        /* A tail call through the PLT also lands in the middle of an entry. */
        if (lf_read(there, address, sizeof there) && !lf_machine_is_stub(there)) {
            owner = function_around(module, address);
        }
    }
    lf_free(module->budget, code);
    return owner;
}

static size_t make_name(lf_sites *sites, lf_module *module, const lf_site *site,
                        lf_function *function, char name[LF_NATIVE_NAME_SIZE]) {
    lf_symbol symbol;
    lf_modules *modules = &sites->modules;
    lf_address start = function->place.address;
    lf_address pc = site->place.address;
    /* A signal's trampoline has an entry that starts a byte early, for the sake of unwinders. */
    bool is_signal = site->rule != LF_NO_ROW &&
                     ((lf_rule_row *)lf_table_at(&sites->rules, site->rule))->rule.is_signal;
    function->has_symbol =
        lf_symbols_find(modules, module, pc, site->start, &symbol) ||
        (is_signal && lf_symbols_find(modules, module, start + 1, start + 1, &symbol));
    lf_address owner = function->has_symbol || !site->start ? 0 : owner_of_part(module, start);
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

void lf_names_find(lf_sites *sites, lf_module *module, uint32_t row) {
    lf_site *site = lf_table_at(&sites->sites, row);
    if (site->function == LF_NO_ROW) {
        lf_source_location place = {module->serial, 0,
                                    site->start ? site->start : site->place.address};
        site->function = lf_table_intern(&sites->functions, &place);
    }
    if (site->function == LF_NO_ROW) {
        sites->modules.starved = true;
        return;
    }
    lf_function *function = lf_table_at(&sites->functions, site->function);
    if (function->good_until <= sites->modules.now) {
        char name[LF_NATIVE_NAME_SIZE];
        size_t size = make_name(sites, module, site, function, name);
        function->text = sites->text.count;
        function->size = lf_array_append(&sites->text, name, size) ? (uint16_t)size : 0;
        function->starved = module->starved || !function->size;
        bool final = lf_sites_went_well(sites, module) && function->size;
        function->good_until = final ? INT64_MAX : sites->modules.now + RETRY_AFTER;
    }
    sites->modules.starved = sites->modules.starved || function->starved;
}

void lf_names_fill(const lf_sites *sites, const lf_module *module, uint32_t row,
                   lf_native_frame *frame) {
    const lf_site *site = lf_table_at(&sites->sites, row);
    const lf_function *function =
        site->function == LF_NO_ROW ? NULL : lf_table_at(&sites->functions, site->function);
    frame->module = module->base;
    frame->library = (lf_bytes){module->name, strlen(module->name)};
    if (function && function->size) {
        frame->name = (lf_bytes){lf_array_at(&sites->text, function->text), function->size};
        frame->function = function->id;
        frame->has_symbol = function->has_symbol;
    } else {
        frame->name = frame->library;
        frame->function = site->start ? site->start : site->place.address;
        frame->has_symbol = false;
    }
}
