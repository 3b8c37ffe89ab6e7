#include "os/native/unwind_entry.h"

#include "os/native/disk_sections.h"

#include <dwarf.h>
#include <elf.h>
#include <string.h>
#include <zlib.h>

enum { MAX_RECORD = 1 << 20, MAX_DEBUG_FRAME = 4 << 20 };

/* Begins a CIE and an FDE alike. Records with 64-bit lengths are not read. */
typedef struct {
    uint32_t length; /* of what follows it */
    uint32_t cie;
} record;

static size_t size_of(record head) {
    return head.length < sizeof head.cie || head.length > MAX_RECORD
               ? 0
               : head.length + sizeof head.length;
}

/* Makes the FDE point at the CIE, which now comes just before it. */
static void join(lf_unwind_entry *entry, size_t cie_size) {
    uint32_t back = (uint32_t)(cie_size + offsetof(record, cie));
    memset(entry->bytes + offsetof(record, cie), 0, sizeof back);
    memcpy(entry->bytes + back, &back, sizeof back);
}

/* The FDE that starts last at or before `pc`, by .eh_frame_hdr's sorted table; or 0. */
static lf_address search_index(lf_module *module, lf_address pc, lf_address *start) {
    struct {
        uint8_t version, section_format, count_format, row_format;
        int32_t section;
        uint32_t count;
    } head;
    lf_address index = module->eh_frame_hdr;
    if (!index || !lf_module_read(module, &head, index, sizeof head) || head.version != 1 ||
        (head.section_format & 7) != DW_EH_PE_udata4 || head.count_format != DW_EH_PE_udata4 ||
        head.row_format != (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
        return 0;
    }
    lf_address fde = 0;
    for (size_t low = 0, high = head.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int32_t row[2];
        if (!lf_module_read(module, row, index + sizeof head + middle * sizeof row, sizeof row)) {
            return 0;
        }
        if (index + row[0] <= pc) {
            *start = index + row[0];
            fde = index + row[1];
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return fde;
}

static bool find_loaded(lf_module *module, lf_address pc, lf_unwind_entry *entry) {
    struct {
        record head;
        int32_t range[3];
    } fde;
    lf_address at = search_index(module, pc, &entry->start);
    if (!at || !lf_module_read(module, &fde, at, sizeof fde)) {
        return false;
    }
    /* The start and the size have one width: 4 bytes, or 8 in the large code model. */
    bool wide = fde.range[1] == (fde.range[0] < 0 ? -1 : 0);
    entry->end = entry->start + (uint32_t)fde.range[wide ? 2 : 1];
    lf_address cie_at = at + offsetof(record, cie) - fde.head.cie;
    record cie;
    if (pc >= entry->end || !lf_module_read(module, &cie, cie_at, sizeof cie) || cie.cie ||
        !size_of(cie) || !size_of(fde.head)) {
        return false;
    }
    entry->size = size_of(cie) + size_of(fde.head);
    entry->address = at - size_of(cie);
    entry->bytes = lf_module_alloc(module, entry->size);
    if (!entry->bytes || !lf_module_read(module, entry->bytes, cie_at, size_of(cie)) ||
        !lf_module_read(module, entry->bytes + size_of(cie), at, size_of(fde.head))) {
        lf_free(module->budget, entry->bytes);
        return false;
    }
    join(entry, size_of(cie));
    entry->bias = 0;
    /* After the range come an empty augmentation and padding, which are zeros, or instructions. */
    entry->is_blank = true;
    for (size_t i = size_of(cie) + sizeof fde.head + (wide ? 16 : 8); i < entry->size; i++) {
        entry->is_blank = entry->is_blank && !entry->bytes[i];
    }
    return true;
}

static uint8_t *inflated(lf_module *module, const uint8_t *packed, size_t *size) {
    Elf64_Chdr head;
    if (*size < sizeof head) {
        return NULL;
    }
    memcpy(&head, packed, sizeof head);
    if (head.ch_type != ELFCOMPRESS_ZLIB || head.ch_size > MAX_DEBUG_FRAME) {
        return NULL;
    }
    enum { ZLIB_MEMORY = 48 << 10 }; /* that zlib allocates; an unused tail counts it */
    unsigned long room = head.ch_size;
    uint8_t *bytes = lf_module_alloc(module, room + ZLIB_MEMORY);
    if (bytes && uncompress(bytes, &room, packed + sizeof head, *size - sizeof head)) {
        lf_free(module->budget, bytes);
        return NULL;
    }
    *size = room;
    return bytes;
}

static uint8_t *read_debug_frame(lf_module *module, size_t *size) {
    const lf_section *section = &module->debug_frame;
    int file = lf_section_open(module, section);
    if (file < 0) {
        return NULL;
    }
    *size = section->size;
    uint8_t *bytes = *size <= MAX_DEBUG_FRAME ? lf_module_alloc(module, *size) : NULL;
    bool read = bytes && lf_file_read(file, bytes, section->offset, *size);
    lf_file_close(file);
    if (read && !section->compressed) {
        return bytes;
    }
    uint8_t *plain = read ? inflated(module, bytes, size) : NULL;
    lf_free(module->budget, bytes);
    return plain;
}

/* The size of the record at `at`, or 0 if it does not fit. */
static size_t record_at(const uint8_t *table, size_t size, size_t at, record *head) {
    if (at > size || size - at < sizeof *head) {
        return 0;
    }
    memcpy(head, table + at, sizeof *head);
    return size_of(*head) <= size - at ? size_of(*head) : 0;
}

static bool find_on_disk(lf_module *module, lf_address pc, lf_unwind_entry *entry) {
    size_t size = 0;
    uint8_t *table = read_debug_frame(module, &size);
    *entry = (lf_unwind_entry){.bias = module->bias};
    record fde;
    record cie;
    for (size_t at = 0, step; table && (step = record_at(table, size, at, &fde)); at += step) {
        uint64_t range[2];
        if (fde.cie == UINT32_MAX || step < sizeof fde + sizeof range) {
            continue;
        }
        memcpy(range, table + at + sizeof fde, sizeof range);
        /* The linker leaves the entries of discarded functions at address 0. */
        if (!range[0] || pc - module->bias - range[0] >= range[1]) {
            continue;
        }
        size_t cie_size = record_at(table, size, fde.cie, &cie);
        entry->start = module->bias + range[0];
        entry->end = entry->start + range[1];
        entry->size = cie_size + step;
        entry->bytes = cie_size ? lf_module_alloc(module, entry->size) : NULL;
        if (entry->bytes) {
            memcpy(entry->bytes, table + fde.cie, cie_size);
            memcpy(entry->bytes + cie_size, table + at, step);
            join(entry, cie_size);
        }
        break;
    }
    lf_free(module->budget, table);
    return entry->bytes;
}

bool lf_unwind_entry_find(lf_module *module, lf_address pc, lf_unwind_entry *entry) {
    return find_loaded(module, pc, entry) || find_on_disk(module, pc, entry);
}
