#include "os/native/module_table.h"

#include "base/thread.h"
#include "os/native/disk_sections.h"

#define RANGE_LIFE LF_SECOND
#define INODE_LIFE LF_SECOND

/* Searches that find nothing may take a hundredth of the time, after the first 20 ms. */
enum { WASTE_RATIO = 100 };
#define WASTE_CREDIT (20 * LF_MILLISECOND * WASTE_RATIO)

static void add_range(lf_recent_ranges *ranges, lf_address start, lf_address end, lf_time now) {
    size_t slot = ranges->made++ % LF_RECENT_RANGES;
    ranges->latest[slot].start = start;
    ranges->latest[slot].end = end;
    ranges->latest[slot].until = now + RANGE_LIFE;
}

static size_t count_overlaps(const lf_recent_ranges *ranges, lf_address start, lf_address end,
                             lf_time now) {
    size_t count = 0;
    for (size_t i = 0; i < LF_RECENT_RANGES; i++) {
        count += ranges->latest[i].start < end && start < ranges->latest[i].end &&
                 now < ranges->latest[i].until;
    }
    return count;
}

static void drop(lf_modules *modules, size_t index) {
    lf_module_free(modules->all[index]);
    modules->all[index] = modules->all[--modules->count];
}

/* Frames of this round may point at it, so it is only made impossible to find. */
static void retire(lf_modules *modules, lf_module *module) {
    add_range(&modules->unloads, module->code_start, module->code_end, modules->now);
    module->code_start = module->code_end = 0;
    modules->last_unload = lf_clock_now();
}

void lf_modules_begin_round(lf_modules *modules) {
    modules->round++;
    modules->now = lf_clock_now();
    for (size_t i = modules->count; i-- > 0;) {
        if (!modules->all[i]->code_end) {
            drop(modules, i);
        }
    }
    /* The last round may have left no room for even a module. */
    if (modules->lacks_memory && modules->budget->used > modules->budget->limit / 8 * 7) {
        lf_modules_release(modules);
    }
    modules->lacks_memory = false;
}

/* Without a build id, a rebuilt library can look the same in memory. Then only its file tells. */
static bool was_rebuilt(const lf_modules *modules, lf_module *module, lf_address pc) {
    uint64_t inode = 0;
    uint64_t version = lf_file_version(module->path, &inode);
    bool changed = version != module->version;
    module->version = version;
    if (inode == module->inode) {
        return changed; /* a new file may get the inode of the last */
    }
    /* The path now names another file, or none. Only the maps, which are slow, tell which is
     * loaded. */
    if (!changed && modules->now - module->mapped < INODE_LIFE) {
        return false;
    }
    module->mapped = modules->now;
    lf_mapping mapping;
    return lf_maps_find(pc, &mapping) && mapping.inode != module->inode;
}

static bool is_loaded(const lf_modules *modules, lf_module *module, lf_address pc) {
    return lf_module_is_loaded(module) &&
           (module->build_id.size || !module->inode || !was_rebuilt(modules, module, pc));
}

static bool free_a_slot(lf_modules *modules) {
    size_t oldest = 0;
    for (size_t i = 1; i < modules->count; i++) {
        oldest = modules->all[i]->round < modules->all[oldest]->round ? i : oldest;
    }
    if (modules->count == LF_MAX_MODULES && modules->all[oldest]->round != modules->round) {
        drop(modules, oldest);
    }
    return modules->count < LF_MAX_MODULES;
}

static bool may_search(const lf_modules *modules, lf_address pc) {
    return !count_overlaps(&modules->non_modules, pc, pc + 1, modules->now) &&
           modules->wasted_until - modules->now < WASTE_CREDIT;
}

static lf_module *search(lf_modules *modules, lf_address pc) {
    int64_t began_ns = lf_thread_read_clock(CLOCK_THREAD_CPUTIME_ID);
    lf_mapping mapping;
    bool mapped = lf_maps_find(pc, &mapping);
    lf_module *module =
        mapped ? lf_module_new(modules->budget, &mapping, pc, &modules->lacks_memory) : NULL;
    if (module) {
        return module;
    }
    if (mapped && mapping.executable && !mapping.header) {
        add_range(&modules->non_modules, mapping.start, mapping.end, modules->now);
    }
    lf_time spent = (lf_thread_read_clock(CLOCK_THREAD_CPUTIME_ID) - began_ns) / 1000;
    modules->wasted_until = lf_time_max(modules->wasted_until, modules->now) + spent * WASTE_RATIO;
    return NULL;
}

static lf_module *add(lf_modules *modules, lf_address pc) {
    lf_module *module =
        may_search(modules, pc) && free_a_slot(modules) ? search(modules, pc) : NULL;
    if (!module) {
        return NULL;
    }
    for (size_t i = 0; i < modules->count; i++) {
        lf_module *other = modules->all[i];
        if (other->code_start < module->code_end && module->code_start < other->code_end) {
            retire(modules, other);
        }
    }
    module->debug_root = modules->debug_root;
    module->serial = ++modules->serials;
    module->round = modules->round;
    /* Where libraries keep changing, this one may go and come back around a snapshot, unseen. */
    bool keeps_changing =
        count_overlaps(&modules->unloads, module->code_start, module->code_end, modules->now) > 1;
    module->since = keeps_changing ? modules->now + RANGE_LIFE : modules->last_unload;
    module->mapped = modules->now;
    module->version = module->build_id.size ? 0 : lf_file_version(module->path, &(uint64_t){0});
    modules->all[modules->count++] = module;
    return module;
}

lf_module *lf_modules_find(lf_modules *modules, lf_address pc) {
    for (size_t i = 0; i < modules->count; i++) {
        lf_module *module = modules->all[i];
        if (pc < module->code_start || pc >= module->code_end) {
            continue;
        }
        if (module->round != modules->round && !is_loaded(modules, module, pc)) {
            retire(modules, module);
            break;
        }
        module->round = modules->round;
        /* Those in use drift to the front. */
        modules->all[i] = modules->all[i / 2];
        modules->all[i / 2] = module;
        return module;
    }
    return add(modules, pc);
}

bool lf_modules_confirm(lf_modules *modules) {
    bool all = true;
    for (size_t i = 0; i < modules->count; i++) {
        lf_module *module = modules->all[i];
        if (module->round == modules->round && !lf_module_is_loaded(module)) {
            retire(modules, module);
            all = false;
        }
    }
    return all;
}

bool lf_modules_make_room(lf_modules *modules, size_t size) {
    size_t share = modules->budget->limit / 2;
    while (size <= share) {
        size_t held = 0;
        lf_symbol_index *oldest = NULL;
        uint64_t oldest_round = UINT64_MAX;
        for (size_t i = 0; i < modules->count * LF_SYMBOL_TABLES; i++) {
            lf_module *module = modules->all[i / LF_SYMBOL_TABLES];
            lf_symbol_index *index = &module->indexes[i % LF_SYMBOL_TABLES];
            held += index->count * sizeof *index->starts;
            if (index->starts && module->round < oldest_round) {
                oldest = index;
                oldest_round = module->round;
            }
        }
        if (!oldest || held + size <= share) {
            return true;
        }
        lf_free(modules->budget, oldest->starts);
        *oldest = (lf_symbol_index){0};
    }
    return false;
}

void lf_modules_release(lf_modules *modules) {
    while (modules->count) {
        drop(modules, 0);
    }
}
