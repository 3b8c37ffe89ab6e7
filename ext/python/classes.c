/* A version tag could not stand for a class: it changes with each assignment to an attribute of any
 * base, and Django's fields count their instances in one. So frees are counted, by address. */
#include "python/internals.h"

#include "python/classes.h"

#include "base/hash.h"
#include "model/user_code.h"
#include "python/object.h"
#include "python/text.h"

enum {
    COUNTERS = 4096,
    PLACE_BITS = 45, /* of an address / 8, in a reference; the count has the rest */
    COUNT_MASK = (1 << (64 - PLACE_BITS)) - 1,
    MAX_TEXT = 256, /* bytes of a name, or of a file's */
    MAX_METACLASSES = 16,
    WAYS = 8, /* learning takes dozens of reads, so two classes in use must not evict each other */
};

static _Atomic uint32_t frees[COUNTERS];
static _Atomic destructor free_type;

static _Atomic uint32_t *frees_at(lf_address type) {
    return &frees[lf_hash_word(0, type) % COUNTERS];
}

static void on_free(PyObject *type) {
    atomic_thread_fence(memory_order_acquire); /* the interpreter came here by a plain load */
    ++*frees_at((lf_address)type);
    free_type(type);
}

void lf_classes_watch(void) {
    if (!free_type) {
        free_type = PyType_Type.tp_dealloc;
        __atomic_store_n(&PyType_Type.tp_dealloc, on_free, __ATOMIC_RELEASE);
    }
}

lf_class_ref lf_class_ref_of(lf_address type) {
    bool fits = type && type % 8 == 0 && !(type >> 3 >> PLACE_BITS);
    return fits ? type >> 3 | (uint64_t)*frees_at(type) << PLACE_BITS : 0;
}

/* A metaclass that is written in C may have copied the destructor before it was hooked. */
static bool is_watched_metaclass(lf_address metaclass) {
    PyTypeObject copy;
    for (int i = 0; i < MAX_METACLASSES && metaclass != (lf_address)&PyType_Type; i++) {
        if (!lf_read(&copy, metaclass, sizeof copy) || copy.tp_dealloc == free_type) {
            return false;
        }
        metaclass = (lf_address)copy.tp_base;
    }
    return metaclass == (lf_address)&PyType_Type;
}

static lf_py_key key_of(lf_address string) {
    return (lf_py_key)LF_READ_FIELD(string, PyASCIIObject, hash);
}

/* Whether the class is the user's. Leaves the name of its module's file in `file`, which
 * has a terminator after MAX_TEXT bytes. */
static bool is_users(const PyHeapTypeObject *type, char *file) {
    lf_address name = lf_py_dict_get((lf_address)type->ht_type.tp_dict, lf_py_keys[LF_KEY_MODULE]);
    char text[MAX_TEXT + 1] = "";
    if (!lf_py_text_read(name, text, MAX_TEXT)) {
        return false;
    }
    bool is_main = !strcmp(text, "__main__");
    lf_address modules = lf_py_modules(lf_py_main_interpreter());
    lf_address module = lf_py_dict_get(modules, is_main ? lf_py_keys[LF_KEY_MAIN] : key_of(name));
    if (!module) {
        /* A script that was loaded by its path; a library's hidden module has a dotted name. */
        return is_main || (!strchr(text, '.') && *text != '_');
    }
    if (!lf_py_text_read(lf_py_named_attribute(module, LF_KEY_FILE), file, MAX_TEXT)) {
        return is_main;
    }
    if (lf_is_users_file(file)) {
        return true;
    }
    /* In a pool's worker, the classes of the user's script arrive pickled. */
    *file = '\0';
    return is_main && !lf_py_attribute(module, key_of((lf_address)type->ht_name));
}

static void keep_text(lf_class_cache *cache, lf_cached_class *found, lf_bytes name, lf_bytes file) {
    static const char locals[] = "<locals>.";
    for (const char *at; (at = memmem(name.data, name.size, locals, strlen(locals)));) {
        name.size -= (size_t)(at - name.data) + strlen(locals);
        name.data = at + strlen(locals);
    }
    if (cache->text_size + name.size + file.size > sizeof cache->text) {
        memset(cache->entries, 0, sizeof cache->entries);
        cache->text_size = 0;
    }
    found->text_at = (uint16_t)cache->text_size;
    found->name_size = (uint16_t)name.size;
    found->file_size = (uint16_t)file.size;
    memcpy(cache->text + cache->text_size, name.data, name.size);
    memcpy(cache->text + cache->text_size + name.size, file.data, file.size);
    cache->text_size += name.size + file.size;
}

/* False unless a living class is at that address. */
static bool learn(lf_class_cache *cache, lf_cached_class *found) {
    PyHeapTypeObject type;
    if (!lf_read(&type, found->type, sizeof type.ht_type) || !lf_py_is_in_use(&type)) {
        return false;
    }
    if (!is_watched_metaclass((lf_address)((PyObject *)&type)->ob_type)) {
        return false;
    }
    char name[MAX_TEXT];
    char file[MAX_TEXT + 1] = "";
    if ((type.ht_type.tp_flags & Py_TPFLAGS_HEAPTYPE) && lf_read(&type, found->type, sizeof type) &&
        is_users(&type, file)) {
        size_t size = lf_py_text_read((lf_address)type.ht_qualname, name, sizeof name);
        keep_text(cache, found, (lf_bytes){name, size}, lf_bytes_of(file));
        lf_address line =
            lf_py_dict_get((lf_address)type.ht_type.tp_dict, lf_py_keys[LF_KEY_FIRST_LINE]);
        found->line = *file ? lf_py_small_number(line) : 0;
    }
    return true;
}

/* The class's entry, or else the least recently used of its set. It moves to the set's front. */
static lf_cached_class *entry_for(lf_class_cache *cache, lf_address type) {
    lf_cached_class *set =
        &cache->entries[lf_hash_word(0, type) % (LF_CACHED_CLASSES / WAYS) * WAYS];
    size_t way = 0;
    while (way < WAYS - 1 && set[way].type != type) {
        way++;
    }
    lf_cached_class entry = set[way];
    memmove(set + 1, set, way * sizeof *set);
    *set = entry;
    return set;
}

bool lf_class_find_users(lf_class_cache *cache, lf_class_ref ref, lf_class *found) {
    if (!ref || !free_type) {
        return false;
    }
    lf_address type = ref << (64 - PLACE_BITS) >> (64 - PLACE_BITS) << 3;
    uint32_t now = *frees_at(type);
    uint32_t then = now - ((now - (uint32_t)(ref >> PLACE_BITS)) & COUNT_MASK);
    lf_cached_class *kept = entry_for(cache, type);
    if (kept->type != type || kept->frees != then) {
        lf_cached_class fresh = {.type = type, .frees = then};
        if (now != then || !learn(cache, &fresh) || *frees_at(type) != then) {
            return false;
        }
        *kept = fresh;
    }
    const char *text = cache->text + kept->text_at;
    *found =
        (lf_class){{text, kept->name_size}, {text + kept->name_size, kept->file_size}, kept->line};
    return kept->name_size;
}
