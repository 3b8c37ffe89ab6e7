#include "os/native/module.h"

#include <link.h>
#include <string.h>

/* musl neither declares nor has it. */
// NOLINTNEXTLINE(readability-redundant-declaration,bugprone-reserved-identifier)
extern struct r_debug _r_debug __attribute__((weak));

enum { MAX_SEGMENTS = 64, MAX_LIBRARIES = 8192, MAX_NAME = 512, MAX_READ = 32 << 10 };
enum {
    IDENTITY_IMAGE,
    IDENTITY_LINK,
    IDENTITY_NAME,
    MAX_IDENTITY = LF_PAGE + sizeof(struct link_map) + MAX_NAME
};

bool lf_module_read(lf_module *module, void *into, lf_address address, size_t size) {
    for (size_t done = 0; done < size; done += MAX_READ) {
        size_t piece = size - done < MAX_READ ? size - done : MAX_READ;
        if (!lf_read((char *)into + done, address + done, piece)) {
            module->has_failed = true;
            return false;
        }
    }
    return true;
}

void *lf_module_alloc(lf_module *module, size_t size) {
    void *block = lf_alloc(module->budget, size);
    if (!block) {
        module->has_failed = module->lacks_memory = true;
    }
    return block;
}

uint8_t *lf_module_copy_code(lf_module *module, lf_address start, size_t size) {
    enum { MAX_CODE = 256 << 10 }; /* larger than CPython's evaluator at -O0 */
    uint8_t *code = size && size <= MAX_CODE ? lf_module_alloc(module, size) : NULL;
    if (code && !lf_module_read(module, code, start, size)) {
        lf_free(module->budget, code);
        return NULL;
    }
    return code;
}

size_t lf_build_id_find(const uint8_t *notes, size_t size, lf_build_id *id) {
    Elf64_Nhdr note;
    for (uint64_t at = 0; at + sizeof note <= size;) {
        memcpy(&note, notes + at, sizeof note);
        uint64_t name = at + sizeof note;
        uint64_t value = name + ((note.n_namesz + 3ULL) & ~3ULL);
        at = value + ((note.n_descsz + 3ULL) & ~3ULL);
        if (at <= size && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof "GNU" &&
            !memcmp(notes + name, "GNU", sizeof "GNU") && note.n_descsz <= sizeof id->bytes) {
            id->size = (uint8_t)note.n_descsz;
            memcpy(id->bytes, notes + value, id->size);
            return value;
        }
    }
    return 0;
}

static size_t read_segments(lf_address at, Elf64_Phdr segments[MAX_SEGMENTS]) {
    Elf64_Ehdr header;
    bool read = lf_read(&header, at, sizeof header) && !memcmp(header.e_ident, ELFMAG, SELFMAG) &&
                header.e_ident[EI_CLASS] == ELFCLASS64 &&
                header.e_machine == lf_machine.elf_machine && header.e_phnum <= MAX_SEGMENTS &&
                lf_read(segments, at + header.e_phoff, header.e_phnum * sizeof *segments);
    return read ? header.e_phnum : 0;
}

static void read_notes(lf_module *module, lf_address at, size_t size) {
    uint8_t notes[512];
    size = size < sizeof notes ? size : sizeof notes;
    size_t place = lf_read(notes, at, size) ? lf_build_id_find(notes, size, &module->build_id) : 0;
    if (place && module->build_id.size) {
        module->identity[IDENTITY_IMAGE] = lf_piece(at + place, module->build_id.size);
    }
}

static bool read_layout(lf_module *module, const lf_mapping *mapping, lf_address pc) {
    Elf64_Phdr segments[MAX_SEGMENTS];
    const Elf64_Phdr *end = segments + read_segments(mapping->header, segments);
    /* Several segments of a small file may map its first page, so the bias comes from the pc's. */
    uint64_t in_file = pc - mapping->start + mapping->offset;
    const Elf64_Phdr *s = segments;
    while (s < end &&
           !(s->p_type == PT_LOAD && s->p_flags & PF_X && in_file - s->p_offset < s->p_filesz)) {
        s++;
    }
    if (s == end) {
        return false;
    }
    module->bias = pc - (s->p_vaddr + in_file - s->p_offset);
    module->code_start = UINTPTR_MAX;
    for (s = segments; s < end; s++) {
        lf_address at = module->bias + s->p_vaddr;
        if (s->p_type == PT_LOAD && !module->base) {
            module->base = at - s->p_offset;
        }
        if (s->p_type == PT_LOAD && s->p_flags & PF_X) {
            module->code_start = at < module->code_start ? at : module->code_start;
            module->code_end = at + s->p_memsz;
        } else if (s->p_type == PT_GNU_EH_FRAME) {
            module->eh_frame_hdr = at;
        } else if (s->p_type == PT_DYNAMIC) {
            module->dynamic = at;
        } else if (s->p_type == PT_NOTE && !module->build_id.size) {
            read_notes(module, at, s->p_filesz);
        }
    }
    if (!module->build_id.size) {
        module->identity[IDENTITY_IMAGE] = lf_piece(module->base, LF_PAGE);
    }
    return module->code_start <= pc && pc < module->code_end;
}

/* Two files may have the same contents. The loader's record of the name tells them apart. */
static void identify_by_name(lf_module *module) {
    struct link_map link;
    lf_address at = &_r_debug ? (lf_address)_r_debug.r_map : 0;
    for (size_t i = 0; i < MAX_LIBRARIES && lf_read(&link, at, sizeof link); i++) {
        if ((lf_address)link.l_ld == module->dynamic) {
            module->identity[IDENTITY_LINK] = lf_piece(at, offsetof(struct link_map, l_next));
            lf_address name = (lf_address)link.l_name;
            char text[MAX_NAME];
            lf_read_string(text, name, sizeof text);
            module->identity[IDENTITY_NAME] = lf_piece(name, *text ? strlen(text) + 1 : 0);
            return;
        }
        at = (lf_address)link.l_next;
    }
}

static size_t identity_size(const lf_module *module) {
    size_t size = 0;
    for (size_t i = 0; i < LF_IDENTITY_PIECES; i++) {
        size += module->identity[i].iov_len;
    }
    return size;
}

lf_module *lf_module_new(lf_budget *budget, const lf_mapping *mapping, lf_address pc,
                         bool *lacks_memory) {
    lf_module found = {.budget = budget, .inode = mapping->inode};
    if (!mapping->executable || !read_layout(&found, mapping, pc)) {
        return NULL;
    }
    identify_by_name(&found);
    size_t path_size = strlen(mapping->path) + 1;
    lf_module *module = lf_alloc(budget, sizeof *module + path_size + identity_size(&found));
    if (!module) {
        *lacks_memory = true;
        return NULL;
    }
    *module = found;
    module->path = memcpy(module + 1, mapping->path, path_size);
    module->identity_copy = (uint8_t *)module->path + path_size;
    const char *slash = strrchr(module->path, '/');
    module->name = slash ? slash + 1 : module->path;
    if (!lf_gather(module->identity_copy, module->identity, LF_IDENTITY_PIECES)) {
        lf_module_free(module);
        return NULL;
    }
    return module;
}

void lf_module_free(lf_module *module) {
    for (size_t i = 0; i < LF_SYMBOL_TABLES; i++) {
        lf_free(module->budget, module->indexes[i].starts);
    }
    lf_free(module->budget, module->symtab.path);
    lf_free(module->budget, module->debug_frame.path);
    lf_free(module->budget, module);
}

bool lf_module_is_loaded(const lf_module *module) {
    uint8_t now[MAX_IDENTITY];
    return lf_gather(now, module->identity, LF_IDENTITY_PIECES) &&
           !memcmp(now, module->identity_copy, identity_size(module));
}
