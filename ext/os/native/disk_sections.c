#include "os/native/disk_sections.h"

#include "base/hash.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <zlib.h>

/* A debug file with no build id is known by its checksum, which takes too long for a larger one. */
enum { MAX_CHECKSUMMED = 64 << 20, MAX_SECTIONS = 1024 };

typedef struct {
    char name[NAME_MAX + 1];
    uint32_t checksum;
} debug_link;

typedef struct {
    lf_build_id build_id;
    debug_link link;
    lf_section symtab;
    lf_section debug_frame;
} contents;

static int open_regular(lf_module *module, const char *path, struct stat *status) {
    int file = lf_file_open(path);
    if (file < 0) {
        module->has_failed =
            module->has_failed || errno == EMFILE || errno == ENFILE || errno == ENOMEM;
    } else if (fstat(file, status) || !S_ISREG(status->st_mode)) {
        lf_file_close(file);
        return -1;
    }
    return file;
}

static uint64_t version_of(const struct stat *status) {
    const uint64_t facts[] = {status->st_dev, status->st_ino, (uint64_t)status->st_size,
                              (uint64_t)status->st_mtim.tv_sec, (uint64_t)status->st_mtim.tv_nsec};
    return lf_hash_bytes(0, facts, sizeof facts);
}

uint64_t lf_file_version(const char *path, uint64_t *inode) {
    struct stat status;
    if (stat(path, &status)) {
        return 0;
    }
    *inode = status.st_ino;
    return version_of(&status);
}

static bool read_header(int file, const Elf64_Ehdr *elf, size_t index, Elf64_Shdr *header) {
    return index < elf->e_shnum &&
           lf_file_read(file, header, elf->e_shoff + index * sizeof *header, sizeof *header);
}

static void read_link(int file, const Elf64_Shdr *header, debug_link *link) {
    size_t size = header->sh_size - sizeof link->checksum;
    if (size >= sizeof link->name || !lf_file_read(file, link->name, header->sh_offset, size) ||
        !lf_file_read(file, &link->checksum, header->sh_offset + size, sizeof link->checksum) ||
        strchr(link->name, '/')) {
        *link = (debug_link){0};
    }
}

static bool read_contents(int file, contents *out) {
    Elf64_Ehdr elf;
    Elf64_Shdr names;
    if (!lf_file_read(file, &elf, 0, sizeof elf) || memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0 ||
        !read_header(file, &elf, elf.e_shstrndx, &names)) {
        return false;
    }
    Elf64_Shdr header;
    for (size_t i = 1; i < MAX_SECTIONS && read_header(file, &elf, i, &header); i++) {
        lf_section section = {.offset = header.sh_offset,
                              .size = header.sh_size,
                              .compressed = header.sh_flags & SHF_COMPRESSED};
        Elf64_Shdr strings;
        uint8_t notes[512];
        char name[sizeof ".gnu_debuglink" + 1] = "";
        if (header.sh_type == SHT_SYMTAB && read_header(file, &elf, header.sh_link, &strings)) {
            section.strings_offset = strings.sh_offset;
            section.strings_size = strings.sh_size;
            out->symtab = section;
        } else if (header.sh_type == SHT_NOTE && header.sh_size <= sizeof notes &&
                   lf_file_read(file, notes, header.sh_offset, header.sh_size)) {
            lf_build_id_find(notes, header.sh_size, &out->build_id);
        } else if (header.sh_type == SHT_PROGBITS && !(header.sh_flags & SHF_ALLOC)) {
            /* A short read, at the end of the file, still gives the name. */
            lf_file_read(file, name, names.sh_offset + header.sh_name, sizeof name - 1);
        }
        if (!strcmp(name, ".debug_frame")) {
            out->debug_frame = section;
        } else if (!strcmp(name, ".gnu_debuglink")) {
            read_link(file, &header, &out->link);
        }
    }
    return true;
}

static bool has_checksum(int file, uint64_t size, uint32_t wanted) {
    unsigned long crc = 0;
    uint8_t block[4 * LF_PAGE];
    for (uint64_t at = 0; at < size; at += sizeof block) {
        size_t piece = size - at < sizeof block ? size - at : sizeof block;
        if (size > MAX_CHECKSUMMED || !lf_file_read(file, block, at, piece)) {
            return false;
        }
        crc = crc32(crc, block, (unsigned)piece);
    }
    return crc == wanted;
}

/* `link` is what led to a debug file, and NULL for the module's own. */
static bool belongs(const lf_module *module, int file, const struct stat *status,
                    const contents *found, const debug_link *link) {
    if (module->build_id.size) {
        return !memcmp(&module->build_id, &found->build_id, sizeof found->build_id);
    }
    if (link) {
        return has_checksum(file, (uint64_t)status->st_size, link->checksum);
    }
    /* Devices are not compared: an overlay file system shows different ones here and in /proc. */
    uint8_t page[LF_PAGE];
    return status->st_ino == module->inode && lf_file_read(file, page, 0, sizeof page) &&
           !memcmp(page, module->identity_copy, sizeof page);
}

static void adopt(lf_module *module, lf_section *kept, lf_section found, const char *path,
                  const struct stat *status) {
    if (kept->path || !found.size || found.size > (uint64_t)status->st_size) {
        return;
    }
    found.version = version_of(status);
    found.path = lf_module_alloc(module, strlen(path) + 1);
    if (found.path) {
        memcpy(found.path, path, strlen(path) + 1);
        *kept = found;
    }
}

static bool try_file(lf_module *module, const char *path, const debug_link *link, contents *found) {
    struct stat status;
    *found = (contents){0};
    int file = open_regular(module, path, &status);
    if (file < 0) {
        return false;
    }
    bool good = read_contents(file, found) && belongs(module, file, &status, found, link);
    lf_file_close(file);
    if (good) {
        adopt(module, &module->symtab, found->symtab, path, &status);
        adopt(module, &module->debug_frame, found->debug_frame, path, &status);
    }
    return good;
}

static void try_debug_files(lf_module *module, const debug_link *link) {
    contents found;
    char path[PATH_MAX];
    char id[2 * sizeof module->build_id.bytes + 1] = "";
    for (size_t i = 0; i < module->build_id.size; i++) {
        (void)snprintf(id + 2 * i, 3, "%02x", module->build_id.bytes[i]);
    }
    (void)snprintf(path, sizeof path, "%s/.build-id/%.2s/%s.debug", module->debug_root, id, id + 2);
    if (id[0] && try_file(module, path, link, &found)) {
        return;
    }
    const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {module->debug_root, ""}};
    for (size_t i = 0; link->name[0] && i < sizeof places / sizeof *places; i++) {
        (void)snprintf(path, sizeof path, "%s%.*s%s%s", places[i][0],
                       (int)(module->name - module->path), module->path, places[i][1], link->name);
        if (strcmp(path, module->path) != 0 && try_file(module, path, link, &found)) {
            return;
        }
    }
}

static void search(lf_module *module) {
    lf_free(module->budget, module->symtab.path);
    lf_free(module->budget, module->debug_frame.path);
    lf_free(module->budget, module->indexes[LF_SYMTAB].starts);
    module->symtab = module->debug_frame = (lf_section){0};
    module->indexes[LF_SYMTAB] = (lf_symbol_index){0};
    contents own = {0};
    /* The program's own file stays within reach when it is deleted. */
    bool found = module->inode && (try_file(module, module->path, NULL, &own) ||
                                   try_file(module, "/proc/thread-self/exe", NULL, &own));
    if (!module->symtab.path || !module->debug_frame.path) {
        try_debug_files(module, found ? &own.link : &(debug_link){0});
    }
    module->searched = !module->has_failed;
}

int lf_section_open(lf_module *module, const lf_section *section) {
    /* If the file has changed, another may match by now. */
    for (int attempt = 0; attempt < 2; attempt++) {
        if (!module->searched) {
            search(module);
        }
        struct stat status;
        int file = section->path ? open_regular(module, section->path, &status) : -1;
        if (file >= 0 && version_of(&status) == section->version) {
            return file;
        }
        lf_file_close(file);
        if (!section->path || module->has_failed) {
            break;
        }
        module->searched = false;
    }
    return -1;
}
