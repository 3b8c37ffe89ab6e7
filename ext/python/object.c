#include "python/object.h"

/* A dict's keys object:   header | indices (1, 2, 4 or 8 bytes each) | entries
 * An entry is (hash, key, value), or from 3.11 (key, value) when every key is a str. Instances of
 * one class share a keys object, and then keep their values in an array of their own. */
typedef struct {
    lf_address indices;
    lf_address entries;
    size_t mask;
    size_t index_size;
    bool has_hashes;
} key_table;

lf_py_key lf_py_keys[LF_KEY_COUNT];

/* A longer chain is junk, or a dict that is being resized. */
enum { MAX_PROBES = 48, EMPTY = -1 };

#if LF_PYTHON >= 11
#define VALUES_OFFSET offsetof(PyDictValues, values)

static bool read_key_table(lf_address keys, key_table *table) {
    PyDictKeysObject header;
    if (!lf_read(&header, keys, offsetof(PyDictKeysObject, dk_indices)) ||
        header.dk_log2_size > 32 ||
        (unsigned)header.dk_log2_index_bytes - header.dk_log2_size > 3) {
        return false;
    }
    table->indices = LF_FIELD(keys, PyDictKeysObject, dk_indices);
    table->entries = table->indices + ((size_t)1 << header.dk_log2_index_bytes);
    table->mask = ((size_t)1 << header.dk_log2_size) - 1;
    table->index_size = (size_t)1 << (header.dk_log2_index_bytes - header.dk_log2_size);
    table->has_hashes = header.dk_kind == DICT_KEYS_GENERAL;
    return true;
}
#else
#define VALUES_OFFSET 0

static bool read_key_table(lf_address keys, key_table *table) {
    /* These versions install no header for it. */
    struct {
        size_t references, size, lookup, usable, used;
    } header;
    if (!lf_read(&header, keys, sizeof header) || !header.size || header.size > UINT32_MAX) {
        return false;
    }
    table->index_size = header.size <= UINT8_MAX ? 1 : header.size <= UINT16_MAX ? 2 : 4;
    table->indices = keys + sizeof header;
    table->entries = table->indices + header.size * table->index_size;
    table->mask = header.size - 1;
    table->has_hashes = true;
    return true;
}
#endif

static int64_t read_index(const key_table *table, size_t slot) {
    union {
        int8_t one;
        int16_t two;
        int32_t four;
        int64_t eight;
    } index;
    if (!lf_read(&index, table->indices + slot * table->index_size, table->index_size)) {
        return EMPTY;
    }
    switch (table->index_size) {
    case 1:
        return index.one;
    case 2:
        return index.two;
    case 4:
        return index.four;
    default:
        return index.eight;
    }
}

static bool entry_matches(const key_table *table, int64_t index, lf_py_key key, lf_py_slot *slot) {
    lf_address entry[3];
    size_t words = table->has_hashes ? 3 : 2;
    size_t size = words * sizeof(lf_address);
    lf_address address = table->entries + (size_t)index * size;
    if (!lf_read(entry, address, size)) {
        return false;
    }
    *slot = (lf_py_slot){.address = address + size - sizeof address, .value = entry[words - 1]};
    lf_address hash = table->has_hashes ? entry[0] : LF_READ_FIELD(entry[0], PyASCIIObject, hash);
    return (lf_py_key)hash == key;
}

/* `values` is 0 unless the keys are shared. The order of the probes is CPython's. */
static lf_py_slot look_up(lf_address keys, lf_address values, lf_py_key key) {
    key_table table;
    if (!read_key_table(keys, &table)) {
        return (lf_py_slot){0};
    }
    size_t perturbation = (size_t)key;
    size_t slot = perturbation & table.mask;
    for (int probe = 0; probe < MAX_PROBES; probe++) {
        int64_t index = read_index(&table, slot);
        if (index == EMPTY) {
            break;
        }
        lf_py_slot found;
        if (index >= 0 && entry_matches(&table, index, key, &found)) {
            lf_address apart = values + VALUES_OFFSET + (size_t)index * sizeof values;
            return values ? (lf_py_slot){.address = apart, .value = lf_read_pointer(apart)} : found;
        }
        perturbation >>= 5;
        slot = (slot * 5 + perturbation + 1) & table.mask;
    }
    return (lf_py_slot){0};
}

lf_py_key lf_py_key_of_number(uint64_t number) {
    return (lf_py_key)(number % _PyHASH_MODULUS);
}

static lf_py_slot dict_slot(lf_address dict, lf_py_key key) {
    PyDictObject copy;
    if (!lf_read(&copy, dict, sizeof copy) || !lf_py_is(&copy, &PyDict_Type)) {
        return (lf_py_slot){0};
    }
    lf_py_slot slot = look_up((lf_address)copy.ma_keys, (lf_address)copy.ma_values, key);
    slot.dict = dict;
    return slot;
}

static lf_py_slot held_at(lf_address holder, lf_py_slot slot) {
    slot.holder = holder;
    return slot;
}

int32_t lf_py_small_number(lf_address number) {
    digit first = 0;
    bool is_read = lf_type_at(number) == (lf_address)&PyLong_Type &&
                   lf_read(&first, number + LF_PY_FIRST_DIGIT, sizeof first);
    return is_read ? (int32_t)(first & PyLong_MASK) : 0;
}

lf_address lf_py_dict_get(lf_address dict, lf_py_key key) {
    return dict_slot(dict, key).value;
}

#if LF_PYTHON >= 11
/* The interpreter keeps either a dict or bare values for such an instance, around the object. */
static lf_py_slot managed_attribute(lf_address instance, lf_address type, const PyTypeObject *copy,
                                    lf_py_key key) {
#if LF_PYTHON >= 13
    lf_address holder = instance + (lf_address)MANAGED_DICT_OFFSET;
    lf_address dict = lf_read_pointer(holder);
    bool is_inline = !dict && (copy->tp_flags & Py_TPFLAGS_INLINE_VALUES);
    lf_address values = is_inline ? instance + (size_t)copy->tp_basicsize : 0;
#else
    (void)copy;
    lf_address holder = instance - 3 * sizeof holder;
    lf_address dict = lf_read_pointer(holder);
#if LF_PYTHON == 12
    lf_address values = dict & 1 ? dict + 1 : 0;
#else
    lf_address values = lf_read_pointer(instance - 4 * sizeof values);
#endif
#endif
    if (!values) {
        return held_at(holder, dict_slot(dict, key));
    }
    lf_address keys = LF_READ_FIELD(type, PyHeapTypeObject, ht_cached_keys);
    return held_at(holder, look_up(keys, values, key));
}
#endif

lf_py_slot lf_py_attribute_slot(lf_address instance, lf_py_key key) {
    PyTypeObject copy;
    lf_address type = lf_type_at(instance);
    if (!lf_read(&copy, type, sizeof copy)) {
        return (lf_py_slot){0};
    }
#if LF_PYTHON >= 11
    if (copy.tp_flags & Py_TPFLAGS_MANAGED_DICT) {
        return managed_attribute(instance, type, &copy, key);
    }
#endif
    if (copy.tp_dictoffset <= 0) {
        return (lf_py_slot){0};
    }
    lf_address holder = instance + (size_t)copy.tp_dictoffset;
    return held_at(holder, dict_slot(lf_read_pointer(holder), key));
}
