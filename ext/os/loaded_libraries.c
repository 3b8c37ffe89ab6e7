#include "os/loaded_libraries.h"

#include "base/hash.h"
#include "os/safe_read.h"

#include <dlfcn.h>
#include <link.h>

enum { MAX_OBJECTS = 1 << 16 };

/* Of the loader's list, when that was last followed to its end. */
static _Atomic lf_address first_object, last_object;

void lf_loaded_libraries_prepare(void) {
    first_object = (lf_address)dlopen(NULL, RTLD_LAZY); /* a handle is an entry of the list */
}

/* The last object may have been unloaded since, and its entry freed. */
uint64_t lf_loaded_libraries_version(void) {
    struct link_map entry = {0};
    lf_address last = last_object;
    bool is_listed =
        lf_read(&entry, last, sizeof entry) &&
        lf_read_pointer((lf_address)entry.l_prev + offsetof(struct link_map, l_next)) == last;
    if (!is_listed) {
        entry.l_next = (struct link_map *)first_object;
    }
    for (size_t i = 0; entry.l_next && i < MAX_OBJECTS; i++) {
        last = (lf_address)entry.l_next;
        entry.l_next = lf_read(&entry, last, sizeof entry) ? entry.l_next : NULL;
    }
    last_object = last;
    return lf_hash_word(last, (lf_address)entry.l_ld);
}
