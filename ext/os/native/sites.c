#include "os/native/sites.h"

#include "os/native/names.h"
#include "os/native/symbols.h"

/* Larger than CPython's evaluator at -O0. */
enum { MAX_CODE = 256 << 10 };

void lf_sites_init(lf_sites *sites, lf_budget *budget, const char *debug_root) {
    sites->modules.budget = budget;
    sites->modules.debug_root = debug_root;
    sites->sites = lf_table_of(budget, sizeof(lf_site), sizeof(lf_source_location));
    sites->rules = lf_table_of(budget, sizeof(lf_rule_row), sizeof(lf_unwind_rule));
    sites->functions = lf_table_of(budget, sizeof(lf_function), sizeof(lf_source_location));
    sites->text = lf_array_of(budget, 1);
}

static void forget(lf_sites *sites) {
    lf_table_release(&sites->sites);
    lf_table_release(&sites->rules);
    lf_table_release(&sites->functions);
    lf_array_release(&sites->text);
}

void lf_sites_release(lf_sites *sites) {
    forget(sites);
    lf_modules_release(&sites->modules);
}

static size_t bytes_of(const lf_array *array) {
    return (size_t)array->capacity * array->item_size;
}

void lf_sites_begin_round(lf_sites *sites) {
    size_t held = bytes_of(&sites->sites.rows) + bytes_of(&sites->rules.rows) +
                  bytes_of(&sites->functions.rows) + bytes_of(&sites->text);
    if (held > sites->modules.budget->limit / 4) {
        forget(sites);
    }
    lf_modules_begin_round(&sites->modules);
    sites->learned = false;
}

bool lf_sites_went_well(lf_sites *sites, lf_module *module) {
    bool well = !module->faltered;
    sites->learned = true;
    sites->modules.starved = sites->modules.starved || module->starved;
    module->faltered = module->starved = false;
    return well;
}

static uint32_t keep_rule(lf_sites *sites, lf_module *module, lf_status status,
                          const lf_unwind_rule *rule) {
    uint32_t row = status == LF_OK ? lf_table_intern(&sites->rules, rule) : LF_NO_ROW;
    if (row == LF_NO_ROW && status != LF_INVALID) {
        module->faltered = module->starved = true;
    }
    return row;
}

/* Some linkers give the PLT no unwind entry. */
static bool is_in_stub(lf_address address) {
    uint8_t code[LF_CODE_GLIMPSE];
    return lf_read(code, address, sizeof code) && lf_machine_is_stub(code);
}

static bool returns_to_kernel(const lf_site *site) {
    uint64_t code = 0;
    return lf_machine.sigreturn_code && site->place.is_call &&
           lf_read(&code, site->place.address + 1, sizeof code) &&
           code == lf_machine.sigreturn_code;
}

/* Changes the rule for a function's entry into the one that its code implies at the site. */
static bool infer_rule(lf_module *module, const lf_site *site, lf_unwind_rule *rule) {
    uint8_t *code = lf_sites_read_code(module, site->start, site->size);
    size_t at = site->place.address + site->place.is_call - site->start;
    lf_frame_layout layout;
    bool known = code && lf_machine_read_layout(code, site->size, at, &layout);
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
static bool find_assembly(lf_sites *sites, lf_module *module, lf_site *site, lf_unwind_rule *rule,
                          lf_status *status) {
    lf_symbol symbol;
    if (!lf_symbols_find(&sites->modules, module, site->place.address, LF_ANY_START, &symbol) ||
        site->place.address - symbol.start >= symbol.size) {
        return false;
    }
    lf_site inside = *site;
    inside.start = symbol.start;
    inside.size = (uint32_t)symbol.size;
    *status = infer_rule(module, &inside, rule) ? LF_OK : LF_INVALID;
    if (symbol.lacks_size && *status != LF_OK) {
        return false;
    }
    *site = inside;
    return true;
}

static void check_call(lf_module *module, lf_site *site) {
    lf_address next = site->place.address + 1;
    uint8_t code[LF_CODE_GLIMPSE];
    site->ends_call = lf_module_read(module, code, next - sizeof code, sizeof code) &&
                      lf_machine_ends_in_call(code);
    lf_entry entry;
    if (!site->ends_call && lf_entry_find(module, next, &entry)) {
        site->ends_gap = entry.start == next;
        lf_free(module->budget, entry.bytes);
    }
}

static void work_out(lf_sites *sites, lf_module *module, lf_site *site) {
    lf_address address = site->place.address;
    *site = (lf_site){site->row, site->place, .rule = LF_NO_ROW, .function = LF_NO_ROW};
    lf_entry entry;
    lf_status status = LF_OK;
    lf_unwind_rule rule = lf_rule_at_entry();
    if (returns_to_kernel(site)) {
        rule = lf_rule_at_sigreturn();
        site->rule = keep_rule(sites, module, LF_OK, &rule);
    } else if (lf_entry_find(module, address, &entry)) {
        site->start = entry.start;
        site->size = (uint32_t)(entry.end - entry.start);
        status = lf_rule_read(module->budget, &entry, address, &rule);
        lf_free(module->budget, entry.bytes);
        /* A blank entry is right where there is no frame, but assembly has them by neglect too. */
        if (status == LF_OK && entry.is_blank) {
            infer_rule(module, site, &rule);
        }
        site->rule = keep_rule(sites, module, status, &rule);
    } else if (find_assembly(sites, module, site, &rule, &status)) {
        site->rule = keep_rule(sites, module, status, &rule);
    } else if (!site->place.is_call && is_in_stub(address)) {
        site->rule = keep_rule(sites, module, LF_OK, &rule);
    }
    if (site->place.is_call) {
        check_call(module, site);
    }
    site->settled = lf_sites_went_well(sites, module);
}

uint32_t lf_sites_find(lf_sites *sites, lf_module *module, lf_address address, bool is_call) {
    uint32_t row =
        lf_table_intern(&sites->sites, &(lf_source_location){module->serial, is_call, address});
    if (row == LF_NO_ROW) {
        sites->modules.starved = true;
        return row;
    }
    lf_site *site = lf_table_at(&sites->sites, row);
    if (!site->settled) {
        work_out(sites, module, site);
    }
    return row;
}

uint8_t *lf_sites_read_code(lf_module *module, lf_address start, size_t size) {
    uint8_t *code = size && size <= MAX_CODE ? lf_module_alloc(module, size) : NULL;
    if (code && !lf_module_read(module, code, start, size)) {
        lf_free(module->budget, code);
        return NULL;
    }
    return code;
}

int32_t lf_sites_frame_size(lf_sites *sites, lf_module *module, uint32_t row) {
    lf_site *site = lf_table_at(&sites->sites, row);
    lf_address pc = site->place.address + site->place.is_call;
    if (!site->measured) {
        uint8_t *code = lf_sites_read_code(module, site->start, site->size);
        site->frame_size =
            code ? lf_machine_frame_size(module->budget, code, site->size, pc - site->start)
                 : LF_FRAME_UNKNOWN;
        if (site->frame_size == LF_FRAME_NO_MEMORY) {
            module->faltered = module->starved = true;
        }
        lf_free(module->budget, code);
        site->measured = lf_sites_went_well(sites, module);
    }
    return site->frame_size;
}
