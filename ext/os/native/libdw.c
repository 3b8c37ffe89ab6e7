#include "os/native/libdw.h"

#include "os/native/unwinder.h"

#include <dlfcn.h>
#include <sched.h>

enum { ABSENT, FILLING, READY };

static lf_libdw_functions functions;
static atomic_int state;

const lf_libdw_functions *lf_libdw(void) {
    return state == READY ? &functions : NULL;
}

static bool find_functions(void *library, lf_libdw_functions *found) {
    bool all = true;
#define FIND(name)                                                                                 \
    found->name = dlsym(library, #name);                                                           \
    all = all && found->name;
    LF_LIBDW_FUNCTIONS(FIND)
#undef FIND
    found->uncompress = dlsym(library, "uncompress");
    return all && found->elf_version(EV_CURRENT) != EV_NONE;
}

const char *lf_unwinder_load(void) {
    if (lf_machine.elf_machine == EM_NONE) {
        return "native frames are supported only on x86-64 and aarch64";
    }
    if (state == READY) {
        return NULL;
    }
    /* A bundled wheel has a stub beside us that needs its own copy: see packaging/wheel.sh. */
    void *library = dlopen("$ORIGIN/_libdw.so", RTLD_NOW | RTLD_LOCAL);
    library = library ? library : dlopen("libdw.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        return "native frames need libdw.so.1, which could not be loaded: "
               "install libdw1 or elfutils-libs";
    }
    lf_libdw_functions found;
    if (!find_functions(library, &found)) {
        dlclose(library);
        return "native frames need a newer libdw.so.1 than the one installed";
    }
    /* The first use of a library's thread-local data, by any thread, takes the loader's lock. */
    found.elf_errno();
    found.dwarf_errno();
    if (atomic_compare_exchange_strong(&state, &(int){ABSENT}, FILLING)) {
        functions = found;
        state = READY;
    }
    while (state != READY) {
        sched_yield();
    }
    return NULL;
}
