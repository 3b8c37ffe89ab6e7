#include "os/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    uintptr_t inside;
    const lf_import *imports;
    size_t count;

    uintptr_t base;
    uintptr_t read_only_from, read_only_to; /* the pages that the loader has protected */
    const ElfW(Sym) * symbols;
    const char *names;
} redirection;

static uintptr_t page_of(uintptr_t address) {
    return address & -(uintptr_t)getpagesize();
}

static void write_slot(const redirection *job, uintptr_t slot, lf_function target) {
    void *page = (void *)page_of(slot);
    bool is_protected = slot >= job->read_only_from && slot < job->read_only_to;
    if (is_protected && mprotect(page, 1, PROT_READ | PROT_WRITE)) {
        return;
    }
    __atomic_store_n((lf_function *)slot, target, __ATOMIC_RELEASE);
    if (is_protected) {
        mprotect(page, 1, PROT_READ);
    }
}

static void redirect_relocations(const redirection *job, const ElfW(Rela) * table, size_t size) {
    for (size_t i = 0; i < size / sizeof *table; i++) {
        const ElfW(Sym) *symbol = &job->symbols[ELF64_R_SYM(table[i].r_info)];
        if (!symbol->st_name || symbol->st_shndx != SHN_UNDEF) {
            continue;
        }
        for (const lf_import *each = job->imports; each < job->imports + job->count; each++) {
            if (each->target && !strcmp(job->names + symbol->st_name, each->name)) {
                write_slot(job, job->base + table[i].r_offset, each->target);
            }
        }
    }
}

static void redirect_object(redirection *job, const ElfW(Dyn) * dynamic) {
    uintptr_t values[DT_NUM] = {0};
    for (; dynamic->d_tag != DT_NULL; dynamic++) {
        if (dynamic->d_tag > 0 && dynamic->d_tag < DT_NUM) {
            values[dynamic->d_tag] = dynamic->d_un.d_val;
        }
    }
    /* glibc has added the base to these addresses, and musl has not. */
    uintptr_t bias = values[DT_SYMTAB] < job->base ? job->base : 0;
    job->symbols = (const void *)(bias + values[DT_SYMTAB]);
    job->names = (const char *)(bias + values[DT_STRTAB]);
    redirect_relocations(job, (const void *)(bias + values[DT_JMPREL]), values[DT_PLTRELSZ]);
    /* Code built with -fno-plt calls through these. */
    redirect_relocations(job, (const void *)(bias + values[DT_RELA]), values[DT_RELASZ]);
}

static int visit(struct dl_phdr_info *object, size_t size, void *argument) {
    (void)size;
    redirection job = *(const redirection *)argument;
    job.base = object->dlpi_addr;
    const ElfW(Dyn) *dynamic = NULL;
    bool is_wanted = false;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = job.base + segment->p_vaddr;
        if (segment->p_type == PT_LOAD) {
            is_wanted |= job.inside - start < segment->p_memsz;
        } else if (segment->p_type == PT_DYNAMIC) {
            dynamic = (const void *)start;
        } else if (segment->p_type == PT_GNU_RELRO) {
            job.read_only_from = page_of(start);
            job.read_only_to = page_of(start + segment->p_memsz);
        }
    }
    if (is_wanted && dynamic) {
        redirect_object(&job, dynamic);
    }
    return is_wanted;
}

void lf_imports_redirect(const void *inside, const lf_import *imports, size_t count) {
    dl_iterate_phdr(visit, &(redirection){(uintptr_t)inside, imports, .count = count});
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
    /* A search from our own handle goes through our dependencies, and so skips what is preloaded.
     */
    void *handle =
        dladdr(clock_users, &self) ? dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD) : NULL;
    for (size_t i = 0; handle && i < count; i++) {
        clock_users[i].target = (lf_function)dlsym(handle, clock_users[i].name);
    }
    lf_imports_redirect(clock_users, clock_users, count);
}
