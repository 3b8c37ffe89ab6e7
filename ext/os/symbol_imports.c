#include "os/symbol_imports.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __x86_64__
enum { JUMP_SLOT = R_X86_64_JUMP_SLOT };
#else
enum { JUMP_SLOT = R_AARCH64_JUMP_SLOT };
#endif

enum { WRAP_TRIES = 4 };

typedef struct {
    const struct dl_phdr_info *info;
    lf_address_range range;
    lf_address_range read_only; /* the pages that the loader has protected */
    const ElfW(Dyn) * dynamic;
} loaded_object;

/* Where an object keeps the address of a function. */
typedef struct {
    const loaded_object *object;
    const lf_import *import;
    lf_function *at;
    const ElfW(Sym) * symbol;
    bool is_for_calls; /* and not for the function's address */
    bool has_version;
} import_slot;

typedef struct {
    const lf_import *imports;
    uint64_t chosen; /* a bit for each */
    void (*visit)(const import_slot *slot, void *context);
    void *context;
} slot_search;

static lf_address page_of(lf_address address) {
    return address & -(lf_address)getpagesize();
}

static loaded_object describe(const struct dl_phdr_info *info) {
    loaded_object object = {info, .range.start = UINTPTR_MAX};
    for (const ElfW(Phdr) *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
         each++) {
        lf_address start = info->dlpi_addr + each->p_vaddr;
        lf_address end = start + each->p_memsz;
        if (each->p_type == PT_LOAD) {
            object.range.start = start < object.range.start ? start : object.range.start;
            object.range.end = end > object.range.end ? end : object.range.end;
        } else if (each->p_type == PT_DYNAMIC) {
            object.dynamic = (const void *)start;
        } else if (each->p_type == PT_GNU_RELRO) {
            object.read_only = (lf_address_range){page_of(start), page_of(end)};
        }
    }
    return object;
}

static bool is_data(const struct dl_phdr_info *info, lf_address address) {
    for (const ElfW(Phdr) *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
         each++) {
        if (each->p_type == PT_LOAD && address - info->dlpi_addr - each->p_vaddr < each->p_memsz) {
            return (each->p_flags & (PF_W | PF_X)) == PF_W && address % sizeof address == 0;
        }
    }
    return false;
}

static lf_function read_slot(const import_slot *slot) {
    return __atomic_load_n(slot->at, __ATOMIC_RELAXED);
}

/* A slot may be a variable, which the program changes. */
static void write_slot(const import_slot *slot, lf_function before, lf_function after) {
    void *page = (void *)page_of((lf_address)slot->at);
    bool is_protected = lf_range_has(slot->object->read_only, (lf_address)slot->at);
    if (is_protected && mprotect(page, 1, PROT_READ | PROT_WRITE)) {
        return;
    }
    __atomic_compare_exchange_n(slot->at, &before, after, false, __ATOMIC_RELEASE,
                                __ATOMIC_RELAXED);
    if (is_protected) {
        mprotect(page, 1, PROT_READ);
    }
}

static const lf_import *find_import(const slot_search *search, const char *name) {
    for (uint64_t rest = search->chosen; rest; rest &= rest - 1) {
        const lf_import *each = &search->imports[__builtin_ctzll(rest)];
        if (each->target && name[0] == each->name[0] && name[1] == each->name[1] &&
            !strcmp(name, each->name)) {
            return each;
        }
    }
    return NULL;
}

static void visit_slots(const loaded_object *object, const slot_search *search) {
    lf_address values[DT_NUM] = {0};
    lf_address versions = 0;
    size_t relative = 0; /* these come first, and have no symbol */
    for (const ElfW(Dyn) *each = object->dynamic; each && each->d_tag != DT_NULL; each++) {
        if (each->d_tag > 0 && each->d_tag < DT_NUM) {
            values[each->d_tag] = each->d_un.d_val;
        }
        versions = each->d_tag == DT_VERSYM ? each->d_un.d_val : versions;
        relative = each->d_tag == DT_RELACOUNT ? each->d_un.d_val : relative;
    }
    /* glibc has added the base to these addresses, and musl has not. */
    lf_address base = object->info->dlpi_addr;
    lf_address bias = values[DT_SYMTAB] < base ? base : 0;
    const ElfW(Sym) *symbols = (const void *)(bias + values[DT_SYMTAB]);
    const char *names = (const char *)(bias + values[DT_STRTAB]);
    /* Code built with -fno-plt calls through the second table. */
    const lf_address tables[][3] = {{values[DT_JMPREL], 0, values[DT_PLTRELSZ]},
                                    {values[DT_RELA], relative, values[DT_RELASZ]}};
    for (size_t i = 0; i < 2 && search->chosen; i++) {
        const ElfW(Rela) *table = (const void *)(bias + tables[i][0]);
        for (size_t j = tables[i][1]; j < tables[i][2] / sizeof *table; j++) {
            size_t index = ELF64_R_SYM(table[j].r_info);
            const ElfW(Sym) *symbol = &symbols[index];
            const lf_import *import =
                index && symbol->st_name ? find_import(search, names + symbol->st_name) : NULL;
            if (import && is_data(object->info, base + table[j].r_offset)) {
                import_slot slot = {
                    object,
                    import,
                    (lf_function *)(base + table[j].r_offset),
                    symbol,
                    .is_for_calls = ELF64_R_TYPE(table[j].r_info) == JUMP_SLOT,
                    .has_version = versions && ((const ElfW(Half) *)(bias + versions))[index] > 1,
                };
                search->visit(&slot, search->context);
            }
        }
    }
}

/* --- One object --- */

typedef struct {
    lf_address inside;
    slot_search search;
    lf_address_range found;
} object_search;

static int visit_if_wanted(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    object_search *job = argument;
    loaded_object object = describe(info);
    if (!lf_range_has(object.range, job->inside)) {
        return false;
    }
    job->found = object.range;
    visit_slots(&object, &job->search);
    return true;
}

lf_address_range lf_imports_object_at(const void *inside) {
    object_search job = {.inside = (lf_address)inside};
    dl_iterate_phdr(visit_if_wanted, &job);
    return job.found;
}

static void redirect_slot(const import_slot *slot, void *unused) {
    (void)unused;
    if (slot->symbol->st_shndx == SHN_UNDEF) {
        write_slot(slot, read_slot(slot), slot->import->target);
    }
}

void lf_imports_redirect(const void *inside, const lf_import *imports, size_t count) {
    slot_search search = {imports, ((uint64_t)1 << count) - 1, .visit = redirect_slot};
    dl_iterate_phdr(visit_if_wanted, &(object_search){(lf_address)inside, .search = search});
}

void lf_imports_use_real_clock(void) {
    static lf_import clock_users[] = {
        {.name = "clock_gettime"},
        {.name = "clock_nanosleep"},
        {.name = "nanosleep"},
        {.name = "poll"},
        {.name = "ppoll"},
        {.name = "pthread_cond_timedwait"},
        {.name = "pthread_mutex_timedlock"},
        {.name = "pthread_timedjoin_np"},
    };
    const size_t count = sizeof clock_users / sizeof *clock_users;
    Dl_info self;
    /* A search from our own handle goes through our dependencies, and skips what is preloaded. */
    void *handle =
        dladdr(clock_users, &self) ? dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD) : NULL;
    for (size_t i = 0; handle && i < count; i++) {
        clock_users[i].target = (lf_function)dlsym(handle, clock_users[i].name);
    }
    lf_imports_redirect(clock_users, clock_users, count);
}

/* --- Every object --- */

static bool is_defined_at(lf_function address) {
#ifdef __GLIBC__
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    return !dladdr1((void *)address, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
           symbol->st_shndx != SHN_UNDEF;
#else
    return address;
#endif
}

lf_original lf_imports_find_original(const char *name) {
    const struct link_map *program = dlopen(NULL, RTLD_LAZY); /* a handle is one, in musl too */
    lf_function address = (lf_function)dlsym(RTLD_DEFAULT, name);
    lf_original original = {address, address};
    /* Searching a library's table of symbols is slow, and only the executable's matters. */
    lf_address_range executable = lf_imports_object_at((const void *)getauxval(AT_PHDR));
    if (lf_range_has(executable, (lf_address)address) && !is_defined_at(address)) {
        original.function = NULL;
        for (const struct link_map *each = program->l_next; each && !original.function;
             each = each->l_next) {
            void *handle = dlopen(each->l_name, RTLD_LAZY | RTLD_NOLOAD);
            void *found = handle ? dlsym(handle, name) : NULL;
            if (lf_range_has(lf_imports_object_at(each->l_ld), (lf_address)found)) {
                original.function = (lf_function)found;
            }
        }
    }
    dlerror(); /* the host must not find our failures there */
    return original;
}

typedef struct {
    lf_wrapping *wrapping;
    void (*visit)(const import_slot *slot, void *context);
    unsigned long long loaded;
    size_t index;
    bool is_past_loader; /* those before it in the list came with the program */
} wrapping_pass;

/* A slot that is bound on its first call leads into its own object until then. What it will be
 * bound to is known only if the object cannot have an allocator of its own in front. */
static bool will_be_original(const import_slot *slot, const wrapping_pass *pass) {
    lf_address value = (lf_address)read_slot(slot);
    lf_address definition = slot->object->info->dlpi_addr + slot->symbol->st_value;
    bool is_imported = slot->symbol->st_shndx == SHN_UNDEF;
    return slot->is_for_calls && lf_range_has(slot->object->range, value) &&
           (is_imported || value != definition) &&
           (!pass->is_past_loader ||
            (is_imported && slot->has_version && pass->wrapping->are_from_c_library));
}

static void wrap_slot(const import_slot *slot, void *context) {
    const wrapping_pass *pass = context;
    const lf_import *import = slot->import;
    lf_original original = pass->wrapping->originals[import - pass->wrapping->imports];
    lf_function value = read_slot(slot);
    if (value == original.function || value == original.address || will_be_original(slot, pass)) {
        write_slot(slot, value, import->target);
    }
    if (!pass->wrapping->witness && !pass->is_past_loader && import == pass->wrapping->imports) {
        pass->wrapping->witness = (lf_address)slot->at;
    }
}

static void unwrap_slot(const import_slot *slot, void *context) {
    const wrapping_pass *pass = context;
    const lf_import *import = slot->import;
    lf_original original = pass->wrapping->originals[import - pass->wrapping->imports];
    if (read_slot(slot) == import->target) {
        write_slot(slot, import->target, slot->is_for_calls ? original.function : original.address);
    }
}

static int count_loads(struct dl_phdr_info *info, size_t size, void *loaded) {
    (void)size;
    *(unsigned long long *)loaded = info->dlpi_adds;
    return true;
}

static int visit_each(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    wrapping_pass *pass = argument;
    lf_wrapping *wrapping = pass->wrapping;
    if (info->dlpi_adds != pass->loaded) {
        return true;
    }
    if (info->dlpi_subs != wrapping->unloaded) {
        wrapping->unloaded = info->dlpi_subs;
        wrapping->objects_done = 0;
    }
    bool is_loader = info->dlpi_addr && info->dlpi_addr == getauxval(AT_BASE);
    pass->is_past_loader = pass->is_past_loader || is_loader;
    if (pass->index++ >= wrapping->objects_done && !is_loader) {
        loaded_object object = describe(info);
        uint64_t chosen = wrapping->choose(object.range, info->dlpi_name);
        visit_slots(&object, &(slot_search){wrapping->imports, chosen, pass->visit, pass});
        wrapping->objects_done = pass->index;
    }
    return false;
}

/* The list has objects that another thread is still relocating, and writing to those would crash
 * it. `dladdr` waits for the loads that have begun, and the count shows that none has since. */
static bool pass_over_objects(lf_wrapping *wrapping, void (*visit)(const import_slot *, void *)) {
    for (int tries = 0; tries < WRAP_TRIES; tries++) {
        wrapping_pass pass = {wrapping, .visit = visit};
        dl_iterate_phdr(count_loads, &pass.loaded);
        dladdr(&pass, &(Dl_info){0});
        if (!dl_iterate_phdr(visit_each, &pass)) {
            return true;
        }
    }
    return false;
}

bool lf_imports_wrap(lf_wrapping *wrapping) {
    return pass_over_objects(wrapping, wrap_slot);
}

bool lf_imports_unwrap(lf_wrapping *wrapping) {
    wrapping->objects_done = 0;
    bool is_done = pass_over_objects(wrapping, unwrap_slot);
    wrapping->objects_done = 0;
    return is_done;
}
