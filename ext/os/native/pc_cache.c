#include "os/native/pc_cache.h"

#include "os/native/symbols.h"

void lf_pc_cache_init(lf_pc_cache *cache, lf_budget *budget, const char *debug_root) {
    cache->modules.budget = budget;
    cache->modules.debug_root = debug_root;
    cache->pcs = lf_table_of(budget, sizeof(lf_cached_pc), sizeof(lf_pc_key));
    cache->rules = lf_table_of(budget, sizeof(lf_cached_rule), sizeof(lf_unwind_rule));
    cache->functions = lf_table_of(budget, sizeof(lf_cached_function), sizeof(lf_pc_key));
    cache->text = lf_array_of(budget, 1);
}

static void forget(lf_pc_cache *cache) {
    lf_table_release(&cache->pcs);
    lf_table_release(&cache->rules);
    lf_table_release(&cache->functions);
    lf_array_release(&cache->text);
}

void lf_pc_cache_release(lf_pc_cache *cache) {
    forget(cache);
    lf_modules_release(&cache->modules);
}

static size_t bytes_of(const lf_array *array) {
    return (size_t)array->capacity * array->item_size;
}

void lf_pc_cache_begin_round(lf_pc_cache *cache) {
    size_t held = bytes_of(&cache->pcs.rows) + bytes_of(&cache->rules.rows) +
                  bytes_of(&cache->functions.rows) + bytes_of(&cache->text);
    if (held > cache->modules.budget->limit / 4) {
        forget(cache);
    }
    lf_modules_begin_round(&cache->modules);
    cache->has_read = false;
}

bool lf_pc_cache_finish_read(lf_pc_cache *cache, lf_module *module) {
    bool well = !module->has_failed;
    cache->has_read = true;
    cache->modules.lacks_memory = cache->modules.lacks_memory || module->lacks_memory;
    module->has_failed = module->lacks_memory = false;
    return well;
}

static uint32_t keep_rule(lf_pc_cache *cache, lf_module *module, lf_status status,
                          const lf_unwind_rule *rule) {
    uint32_t row = status == LF_OK ? lf_table_intern(&cache->rules, rule) : LF_NO_ROW;
    if (row == LF_NO_ROW && status != LF_INVALID) {
        module->has_failed = module->lacks_memory = true;
    }
    return row;
}

/* Some linkers give the PLT no unwind entry. */
static bool is_in_stub(lf_address address) {
    uint8_t code[LF_CODE_BYTES];
    return lf_read(code, address, sizeof code) && lf_machine_is_stub(code);
}

static bool returns_to_kernel(const lf_cached_pc *cached) {
    uint64_t code = 0;
    return lf_machine.sigreturn_code && cached->key.is_call &&
           lf_read(&code, cached->key.address + 1, sizeof code) &&
           code == lf_machine.sigreturn_code;
}

/* Changes the rule for a function's entry into the one that its code implies at the pc. */
static bool infer_rule(lf_module *module, const lf_cached_pc *cached, lf_unwind_rule *rule) {
    uint8_t *code = lf_module_copy_code(module, cached->start, cached->size);
    size_t at = cached->key.address + cached->key.is_call - cached->start;
    lf_frame_layout layout;
    bool known = code && lf_machine_read_layout(code, cached->size, at, &layout);
    lf_free(module->budget, code);
    if (!known) {
        return false;
    }
    rule->cfa = (lf_value){layout.size, 0, layout.base, LF_VALUE_SUM};
    for (unsigned number = 0; number < LF_REGISTERS; number++) {
        if (layout.saved[number]) {
            rule->registers[number] =
                (lf_value){-layout.saved[number], 0, LF_BASE_CFA, LF_VALUE_STORED};
            rule->restored |= 1U << number;
        }
    }
    return true;
}

/* For code with no unwind entry. OpenBLAS on Arm gives its kernels no size either: such a symbol
 * counts only if all up to the next one reads as one plain function. */
static bool find_assembly(lf_pc_cache *cache, lf_module *module, lf_cached_pc *cached,
                          lf_unwind_rule *rule, lf_status *status) {
    lf_symbol symbol;
    if (!lf_symbols_find(&cache->modules, module, cached->key.address, LF_ANY_START, &symbol) ||
        cached->key.address - symbol.start >= symbol.size) {
        return false;
    }
    lf_cached_pc inside = *cached;
    inside.start = symbol.start;
    inside.size = (uint32_t)symbol.size;
    *status = infer_rule(module, &inside, rule) ? LF_OK : LF_INVALID;
    if (symbol.lacks_size && *status != LF_OK) {
        return false;
    }
    *cached = inside;
    return true;
}

static void check_call(lf_module *module, lf_cached_pc *cached) {
    lf_address next = cached->key.address + 1;
    uint8_t code[LF_CODE_BYTES];
    cached->ends_call = lf_module_read(module, code, next - sizeof code, sizeof code) &&
                        lf_machine_ends_in_call(code);
    lf_unwind_entry entry;
    if (!cached->ends_call && lf_unwind_entry_find(module, next, &entry)) {
        cached->ends_gap = entry.start == next;
        lf_free(module->budget, entry.bytes);
    }
}

static void read_pc(lf_pc_cache *cache, lf_module *module, lf_cached_pc *cached) {
    lf_address address = cached->key.address;
    *cached = (lf_cached_pc){cached->row, cached->key, .function = LF_NO_ROW};
    lf_unwind_entry entry;
    lf_status status = LF_OK;
    lf_unwind_rule rule = lf_unwind_rule_at_entry();
    if (returns_to_kernel(cached)) {
        rule = lf_unwind_rule_at_sigreturn();
    } else if (lf_unwind_entry_find(module, address, &entry)) {
        cached->start = entry.start;
        cached->size = (uint32_t)(entry.end - entry.start);
        status = lf_unwind_rule_read(module->budget, &entry, address, &rule);
        lf_free(module->budget, entry.bytes);
        /* A blank entry is right where there is no frame, but assembly has them by neglect too. */
        if (status == LF_OK && entry.is_blank) {
            infer_rule(module, cached, &rule);
        }
    } else if (!find_assembly(cache, module, cached, &rule, &status)) {
        status = !cached->key.is_call && is_in_stub(address) ? LF_OK : LF_INVALID;
    }
    cached->rule = keep_rule(cache, module, status, &rule);
    if (cached->key.is_call) {
        check_call(module, cached);
    }
    cached->is_final = lf_pc_cache_finish_read(cache, module);
}

uint32_t lf_pc_cache_find(lf_pc_cache *cache, lf_module *module, lf_address address, bool is_call) {
    uint32_t row = lf_table_intern(&cache->pcs, &(lf_pc_key){module->serial, is_call, address});
    if (row == LF_NO_ROW) {
        cache->modules.lacks_memory = true;
        return row;
    }
    lf_cached_pc *cached = lf_table_at(&cache->pcs, row);
    if (!cached->is_final) {
        read_pc(cache, module, cached);
    }
    return row;
}

int32_t lf_pc_cache_frame_size(lf_pc_cache *cache, lf_module *module, uint32_t row) {
    lf_cached_pc *cached = lf_table_at(&cache->pcs, row);
    lf_address pc = cached->key.address + cached->key.is_call;
    if (!cached->measured) {
        uint8_t *code = lf_module_copy_code(module, cached->start, cached->size);
        cached->frame_size =
            code ? lf_machine_frame_size(module->budget, code, cached->size, pc - cached->start)
                 : LF_FRAME_UNKNOWN;
        if (cached->frame_size == LF_FRAME_NO_MEMORY) {
            module->has_failed = module->lacks_memory = true;
        }
        lf_free(module->budget, code);
        cached->measured = lf_pc_cache_finish_read(cache, module);
    }
    return cached->frame_size;
}
