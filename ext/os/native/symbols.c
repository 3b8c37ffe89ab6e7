/* An index has four bytes a symbol and is not sorted: it is searched once for each function that is
 * ever seen, which costs less than sorting it would. Sizes and names stay where they are. */
#include "os/native/symbols.h"

#include "os/native/disk_sections.h"

#include <elf.h>
#include <string.h>

enum { BATCH = 1024, MAX_ALIASES = 16, MAX_DYNAMIC = 1024, MAX_SYMBOLS = 1 << 24 };

typedef struct {
    lf_module *module;
    int file; /* -1 if the table is in memory */
    uint64_t symbols;
    size_t count;
    uint64_t strings;
    uint64_t strings_size;
    lf_address hash; /* for a table in memory, these give its count */
    lf_address gnu_hash;
} table;

static bool fetch(const table *t, void *into, uint64_t at, size_t size) {
    return t->file < 0 ? lf_module_read(t->module, into, at, size)
                       : lf_file_read(t->file, into, at, size);
}

static bool find_dynamic(lf_module *module, table *t) {
    *t = (table){.module = module, .file = -1};
    Elf64_Dyn item = {.d_tag = module->dynamic ? DT_NEEDED : DT_NULL};
    for (size_t i = 0; i < MAX_DYNAMIC && item.d_tag != DT_NULL; i++) {
        if (!fetch(t, &item, module->dynamic + i * sizeof item, sizeof item)) {
            return false;
        }
        /* Some loaders add the bias in place, and none does for the vDSO. */
        uint64_t value = item.d_un.d_val;
        lf_address address = value < module->base ? value + module->bias : value;
        t->symbols = item.d_tag == DT_SYMTAB ? address : t->symbols;
        t->strings = item.d_tag == DT_STRTAB ? address : t->strings;
        t->strings_size = item.d_tag == DT_STRSZ ? value : t->strings_size;
        t->hash = item.d_tag == DT_HASH ? address : t->hash;
        t->gnu_hash = item.d_tag == DT_GNU_HASH ? address : t->gnu_hash;
    }
    return t->symbols && t->strings;
}

/* Only the hash table knows: the last symbol ends the chain of the highest bucket. */
static size_t count_dynamic(const table *t) {
    uint32_t head[4];
    if (t->hash) {
        return fetch(t, head, t->hash, 2 * sizeof *head) ? head[1] : 0;
    }
    if (!t->gnu_hash || !fetch(t, head, t->gnu_hash, sizeof head) || head[0] > MAX_SYMBOLS) {
        return 0;
    }
    lf_address buckets = t->gnu_hash + sizeof head + head[2] * sizeof(uint64_t);
    uint32_t words[BATCH];
    size_t last = 0;
    for (size_t done = 0; done < head[0]; done += BATCH) {
        size_t count = head[0] - done < BATCH ? head[0] - done : BATCH;
        if (!fetch(t, words, buckets + done * sizeof *words, count * sizeof *words)) {
            return 0;
        }
        for (size_t i = 0; i < count; i++) {
            last = words[i] > last ? words[i] : last;
        }
    }
    lf_address chains = buckets + ((size_t)head[0] - head[1]) * sizeof *words;
    for (size_t end = last + BATCH; last >= head[1] && last < end; last++) {
        if (!fetch(t, words, chains + last * sizeof *words, sizeof *words) || words[0] & 1) {
            return last + 1;
        }
    }
    return 0;
}

static uint32_t start_of(const lf_module *module, const Elf64_Sym *symbol) {
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    lf_address at = module->bias + symbol->st_value;
    /* An indirect function's symbol is on its resolver. Assembly may leave out the type. */
    bool is_code = type == STT_FUNC || (type == STT_NOTYPE && symbol->st_size);
    bool fits = at >= module->code_start && at < module->code_end && at - module->base < UINT32_MAX;
    return is_code && fits && symbol->st_shndx != SHN_UNDEF ? (uint32_t)(at - module->base) : 0;
}

static bool build_index(lf_modules *modules, const table *t, lf_symbol_index *index) {
    lf_module *module = t->module;
    size_t count = t->file < 0 ? count_dynamic(t) : t->count;
    if (!count || count > MAX_SYMBOLS) {
        return false;
    }
    if (!lf_modules_make_room(modules, count * sizeof(uint32_t))) {
        module->lacks_memory = true;
        return false;
    }
    uint32_t *starts = lf_module_alloc(module, count * sizeof *starts);
    Elf64_Sym batch[BATCH];
    for (size_t done = 0; starts && done < count; done += BATCH) {
        size_t size = count - done < BATCH ? count - done : BATCH;
        if (!fetch(t, batch, t->symbols + done * sizeof *batch, size * sizeof *batch)) {
            lf_free(module->budget, starts);
            return false;
        }
        for (size_t i = 0; i < size; i++) {
            starts[done + i] = start_of(module, &batch[i]);
        }
    }
    *index = (lf_symbol_index){starts, starts ? count : 0};
    return starts;
}

/* Those that start last at or before `wanted`. Returns their number. */
static size_t nearest(const lf_symbol_index *index, uint32_t wanted, size_t found[MAX_ALIASES]) {
    size_t count = 0;
    uint32_t distance = wanted - 1;
    for (size_t i = 0; i < index->count; i++) {
        uint32_t from_this = wanted - index->starts[i]; /* huge for a later one */
        if (from_this <= distance) {
            count = from_this < distance ? 0 : count;
            distance = from_this;
            if (count < MAX_ALIASES) {
                found[count++] = i;
            }
        }
    }
    return count;
}

/* The distance to the next symbol, or 0 for the last. */
static size_t gap_after(const lf_symbol_index *index, size_t symbol) {
    uint32_t start = index->starts[symbol];
    uint32_t gap = 0;
    for (size_t i = 0; i < index->count; i++) {
        if (index->starts[i] > start && (!gap || index->starts[i] - start < gap)) {
            gap = index->starts[i] - start;
        }
    }
    return gap;
}

/* Drops a version, and suffixes such as .cold and .isra.0. Dots that are part of a name, as in Go,
 * Rust and OpenMP's outlined parts, stay. */
static void trim(char *name) {
    static const char *const suffixes[] = {
        "cold", "isra",       "part",   "constprop", "lto_priv",    "llvm",
        "warm", "localalias", "__uniq", "clone",     "specialized",
    };
    name[strcspn(name, "@")] = '\0';
    for (char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.')) {
        size_t size = strcspn(dot + 1, ".");
        for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++) {
            if (size == strlen(suffixes[i]) && !memcmp(dot + 1, suffixes[i], size)) {
                *dot = '\0';
                return;
            }
        }
    }
}

static bool read_name(const table *t, const Elf64_Sym *symbol, char name[LF_SYMBOL_SIZE]) {
    if (symbol->st_name >= t->strings_size) {
        return false;
    }
    uint64_t left = t->strings_size - symbol->st_name;
    size_t size = left < LF_SYMBOL_SIZE ? left : LF_SYMBOL_SIZE - 1;
    if (!fetch(t, name, t->strings + symbol->st_name, size)) {
        return false;
    }
    name[size] = '\0';
    trim(name);
    return name[0];
}

/* Of aliases, the lowest is the one that people write: `read`, not `__GI___libc_read`. */
static size_t obscurity(const Elf64_Sym *symbol, const char *name) {
    bool local = ELF64_ST_BIND(symbol->st_info) == STB_LOCAL;
    return (2 * strspn(name, "_") + local) * LF_SYMBOL_SIZE + strlen(name);
}

static bool look_up(lf_modules *modules, const table *t, lf_address pc, lf_address start,
                    lf_symbol *found) {
    lf_module *module = t->module;
    lf_symbol_index *index = &module->indexes[t->file < 0 ? LF_DYNSYM : LF_SYMTAB];
    if (pc - module->base - 1 >= UINT32_MAX ||
        (!index->starts && !build_index(modules, t, index))) {
        return false;
    }
    size_t aliases[MAX_ALIASES];
    size_t count = nearest(index, (uint32_t)(pc - module->base), aliases);
    size_t best = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        Elf64_Sym symbol;
        char alias[LF_SYMBOL_SIZE];
        if (!fetch(t, &symbol, t->symbols + aliases[i] * sizeof symbol, sizeof symbol)) {
            continue;
        }
        lf_address at = module->bias + symbol.st_value;
        bool covers =
            symbol.st_size ? pc - at < symbol.st_size : at == start || start == LF_ANY_START;
        if (covers && read_name(t, &symbol, alias) && obscurity(&symbol, alias) < best) {
            best = obscurity(&symbol, alias);
            found->start = at;
            found->lacks_size = !symbol.st_size;
            found->size = symbol.st_size ? symbol.st_size : gap_after(index, aliases[i]);
            memcpy(found->name, alias, strlen(alias) + 1);
        }
    }
    return best != SIZE_MAX;
}

bool lf_symbols_find(lf_modules *modules, lf_module *module, lf_address pc, lf_address start,
                     lf_symbol *found) {
    const lf_section *section = &module->symtab;
    table t = {.module = module, .file = lf_section_open(module, section)};
    if (t.file >= 0) {
        t.symbols = section->offset;
        t.count = section->size / sizeof(Elf64_Sym);
        t.strings = section->strings_offset;
        t.strings_size = section->strings_size;
        bool covered = look_up(modules, &t, pc, start, found);
        lf_file_close(t.file);
        if (covered) {
            return true;
        }
    }
    return find_dynamic(module, &t) && look_up(modules, &t, pc, start, found);
}
