#include "os/native/libdw.h"

#include "base/thread.h"
#include "os/native/unwinder.h"

#include <dlfcn.h>

static lf_libdw_functions functions;
static atomic_bool is_loaded;
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;

const lf_libdw_functions *lf_libdw(void) {
    return is_loaded ? &functions : NULL;
}

static bool find_functions(void *library, lf_libdw_functions *found) {
    bool all = true;
#define FIND(name)                                                                                 \
    found->name = dlsym(library, #name);                                                           \
    all = all && found->name;
    LF_LIBDW_FUNCTIONS(FIND)
#undef FIND
    return all && found->elf_version(EV_CURRENT) != EV_NONE;
}

static const char *load(void) {
    if (lf_machine.elf_machine == EM_NONE) {
        return "native frames are supported only on x86-64 and aarch64";
    }
    if (is_loaded) {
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
    functions = found;
    is_loaded = true;
    return NULL;
}

const char *lf_unwinder_load(void) {
    pthread_mutex_lock(&loading);
    const char *refusal = load();
    pthread_mutex_unlock(&loading);
    return refusal;
}

bool lf_unwinder_hold_loading(void) {
    return lf_lock_within(&loading, 2);
}

void lf_unwinder_release_loading(void) {
    pthread_mutex_unlock(&loading);
}
