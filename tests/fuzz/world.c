#include "world.h"

#include "base/hash.h"
#include "memory.h"

enum { BASE = 0x100000, SIZE = 1 << 20, PAGE = 4096, MAX_OBJECTS = 2048 };
enum { MAX_CODES = 80, MAX_FRAMES = 1100, FRAME_WORDS = 16, CODE_UNITS = 4096 };

world_facts world;

static char memory[SIZE];
static size_t used;
static lf_address objects[2][MAX_OBJECTS];
static size_t object_counts[2];
static bool in_generators;   /* all frames but the outermost */
static unsigned index_shift; /* a dict's index has 1 << that many bytes */

#define SET(address, type, field, value)                                                           \
    world_write(LF_FIELD(address, type, field), (uint64_t)(value),                                 \
                sizeof(__typeof__(((type *)0)->field)))

void world_write(lf_address address, uint64_t value, size_t size) {
    if (address - BASE <= used - size) {
        memcpy(memory + (address - BASE), &value, size);
    }
}

lf_address world_object(size_t index, bool frame) {
    return objects[frame][index % object_counts[frame]];
}

Py_hash_t world_hash(const char *name) {
    return (Py_hash_t)(lf_hash_bytes(0, name, strlen(name)) >> 1);
}

static lf_address reserve(size_t size, size_t alignment) {
    size_t start = (used + alignment - 1) / alignment * alignment;
    used = start + size;
    REQUIRE(used <= SIZE);
    return BASE + start;
}

static lf_address note(lf_address address, bool frame) {
    REQUIRE(object_counts[frame] < MAX_OBJECTS);
    return objects[frame][object_counts[frame]++] = address;
}

/* With room for what CPython keeps in front of an object. */
static lf_address make(size_t size, const PyTypeObject *type) {
    lf_address object = note(reserve(size + 32, 16) + 32, false);
    if (type) {
        SET(object, PyObject, ob_type, type);
    }
    return object;
}

static void fill(lf_address address, size_t size, lf_bytes pattern) {
    char *start = memory + (address - BASE);
    memcpy(start, pattern.data, pattern.size < size ? pattern.size : size);
    for (size_t done = pattern.size; done && done < size; done *= 2) {
        memcpy(start + done, start, done < size - done ? done : size - done);
    }
}

typedef struct {
    unsigned form; /* ASCII, or 1, 2 or 4 bytes a character; with bit 2, kept outside the object */
    size_t length;
    lf_bytes pattern;
} text_recipe;

static lf_address make_string(text_recipe recipe) {
    PyASCIIObject header = {.length = (Py_ssize_t)recipe.length};
    header.ob_base.ob_type = &PyUnicode_Type;
    header.state.ascii = recipe.form % 4 == 0;
    header.state.kind = recipe.form % 4 ? 1U << (recipe.form % 4 - 1) : 1;
    header.state.compact = !(recipe.form & 4);
    size_t size = recipe.length * header.state.kind;
    size_t start = !header.state.compact ? sizeof(PyUnicodeObject)
                   : header.state.ascii  ? sizeof(PyASCIIObject)
                                         : sizeof(PyCompactUnicodeObject);
    lf_address string = make(start + size, NULL);
    fill(string, sizeof header, (lf_bytes){(const char *)&header, sizeof header});
    if (!header.state.compact) {
        SET(string, PyUnicodeObject, data, string + start);
    }
    fill(string + start, size, recipe.pattern);
    return string;
}

static lf_address make_code(text_recipe names, lf_address table) {
    lf_address code = make(sizeof(PyCodeObject), &PyCode_Type);
    SET(code, PyCodeObject, co_filename, make_string(names));
    SET(code, PyCodeObject, co_firstlineno, 1);
#if LF_PYTHON >= 10
    SET(code, PyCodeObject, co_linetable, table);
#else
    SET(code, PyCodeObject, co_lnotab, table);
#endif
#if LF_PYTHON >= 11
    SET(code, PyCodeObject, co_qualname, make_string(names));
    SET(code, PyVarObject, ob_size, CODE_UNITS);
    SET(code, PyCodeObject, co_stacksize, FRAME_WORDS - FRAME_SPECIALS_SIZE);
#else
    SET(code, PyCodeObject, co_name, make_string(names));
#endif
#if LF_PYTHON >= 12
    SET(code, PyCodeObject, co_framesize, FRAME_WORDS);
#endif
    return code;
}

#if LF_PYTHON >= 11
static void make_frames(lf_address state, const lf_address *codes, size_t count, size_t unit) {
    const size_t size = FRAME_WORDS * sizeof(PyObject *);
    const size_t first = offsetof(_PyStackChunk, data) + sizeof(PyObject *);
    lf_address chunk = note(reserve(first + world.depth * size, PAGE), false);
    lf_address frame = 0;
    for (size_t i = 0; i < world.depth; i++) {
        lf_address caller = frame;
        lf_address code = codes[i % count];
        lf_address instruction = LF_FIELD(code, PyCodeObject, co_code_adaptive) + unit * 2;
        frame = note(chunk + first + i * size, true);
        SET(frame, _PyInterpreterFrame, previous, caller);
        SET(frame, _PyInterpreterFrame, owner, i && in_generators ? FRAME_OWNED_BY_GENERATOR : 0);
#if LF_PYTHON >= 13
        SET(frame, _PyInterpreterFrame, f_executable, code);
        SET(frame, _PyInterpreterFrame, instr_ptr, instruction);
#else
        SET(frame, _PyInterpreterFrame, f_code, code);
        SET(frame, _PyInterpreterFrame, prev_instr, instruction);
#endif
    }
    SET(state, PyThreadState, datastack_chunk, chunk);
    SET(state, PyThreadState, datastack_top, (in_generators ? chunk + first : frame) + size);
#if LF_PYTHON >= 13
    SET(state, PyThreadState, current_frame, frame);
#else
    lf_address evaluator = make(sizeof(_PyCFrame), NULL);
    SET(evaluator, _PyCFrame, current_frame, frame);
    SET(state, PyThreadState, cframe, evaluator);
#endif
}
#else
static void make_frames(lf_address state, const lf_address *codes, size_t count, size_t unit) {
    lf_address frame = 0;
    for (size_t i = 0; i < world.depth; i++) {
        lf_address caller = frame;
        frame = note(reserve(sizeof(PyFrameObject), 16), true);
        SET(frame, PyObject, ob_type, &PyFrame_Type);
        SET(frame, PyFrameObject, f_back, caller);
        SET(frame, PyFrameObject, f_code, codes[i % count]);
        SET(frame, PyFrameObject, f_lasti, unit);
    }
    SET(state, PyThreadState, frame, frame);
}
#endif

/* Every slot leads to the one entry. */
static lf_address make_keys(Py_hash_t hash, lf_address value, bool of_strings) {
    lf_address key = make_string((text_recipe){.pattern = lf_bytes_of("")});
    SET(key, PyASCIIObject, hash, hash);
#if LF_PYTHON >= 11
    size_t entries = offsetof(PyDictKeysObject, dk_indices) + (8U << index_shift);
    lf_address keys = make(entries + 24, NULL);
    SET(keys, PyDictKeysObject, dk_log2_size, 3);
    SET(keys, PyDictKeysObject, dk_log2_index_bytes, 3 + index_shift);
    SET(keys, PyDictKeysObject, dk_kind, of_strings ? DICT_KEYS_UNICODE : DICT_KEYS_GENERAL);
#else
    size_t slots = index_shift ? 256 : 8;
    size_t entries = 5 * sizeof slots + slots * (index_shift ? 2 : 1);
    lf_address keys = make(entries + 24, NULL);
    world_write(keys + 8, slots, 8);
    of_strings = false;
#endif
    const uint64_t words[] = {(uint64_t)hash, key, value};
    for (size_t i = of_strings; i < 3; i++) {
        world_write(keys + entries + (i - of_strings) * 8, words[i], 8);
    }
    return keys;
}

static lf_address make_dict(Py_hash_t hash, lf_address value, bool of_strings) {
    lf_address dict = make(sizeof(PyDictObject), &PyDict_Type);
    SET(dict, PyDictObject, ma_keys, make_keys(hash, value, of_strings));
    return dict;
}

static lf_address make_instance(const char *name, lf_address value, bool managed) {
    lf_address type = make(sizeof(PyHeapTypeObject), &PyType_Type);
    lf_address instance = make(sizeof(PyObject) + 32, (const PyTypeObject *)type);
    lf_address dict = make_dict(world_hash(name), value, true);
    SET(type, PyTypeObject, tp_basicsize, sizeof(PyObject));
    SET(type, PyTypeObject, tp_dictoffset, sizeof(PyObject));
    SET(type, PyHeapTypeObject, ht_cached_keys, make_keys(world_hash(name), 0, true));
    world_write(instance + sizeof(PyObject), dict, 8);
    world_write(instance + sizeof(PyObject) + 8, value, 8); /* where inline values would be */
#if LF_PYTHON >= 13
    SET(type, PyTypeObject, tp_flags,
        managed * (Py_TPFLAGS_MANAGED_DICT | Py_TPFLAGS_INLINE_VALUES));
#elif LF_PYTHON >= 11
    SET(type, PyTypeObject, tp_flags, managed * Py_TPFLAGS_MANAGED_DICT);
    world_write(instance - 3 * sizeof dict, dict, 8);
#else
    (void)managed;
#endif
    return instance;
}

#if LF_PYTHON >= 11
#define FIRST_STATE threads.head
#else
#define FIRST_STATE tstate_head
#endif

/* The real struct can take hundreds of kilobytes, so only the part that lists threads is made. */
static lf_address make_interpreter(lf_address next, lf_address pthread, lf_address *state) {
    lf_address interpreter = make(offsetof(PyInterpreterState, FIRST_STATE) + 256, NULL);
    note(LF_FIELD(interpreter, PyInterpreterState, next), false);
    note(LF_FIELD(interpreter, PyInterpreterState, FIRST_STATE), false);
    *state = make(sizeof(PyThreadState), NULL);
    SET(interpreter, PyInterpreterState, next, next);
    SET(interpreter, PyInterpreterState, FIRST_STATE, *state);
    SET(*state, PyThreadState, interp, interpreter);
    SET(*state, PyThreadState, thread_id, pthread);
    return interpreter;
}

static void map_all(void) {
    const PyTypeObject *types[WORLD_TYPES] = {&PyCode_Type, &PyUnicode_Type, &PyDict_Type,
                                              &PyFrame_Type, &PyBytes_Type};
    reserve(0, PAGE);
    memory_map(BASE, memory, used);
    memory_map((lf_address)&_PyRuntime, &_PyRuntime, sizeof _PyRuntime);
    for (size_t i = 0; i < WORLD_TYPES; i++) {
        world.types[i] = (lf_address)types[i];
        memory_map(world.types[i], types[i], sizeof(PyTypeObject));
    }
}

/* Mostly small, which is a hundred times quicker. */
static size_t take_size(lf_bytes *input, size_t usual, size_t most) {
    size_t code = take_number(input, 2);
    return code >= 0xe000 ? (code - 0xe000) % most : code % usual;
}

void world_build(lf_bytes *input) {
    memset(memory, 0, used);
    used = object_counts[0] = object_counts[1] = 0;
    world.thread.pthread = 0x7f0000001000;
    world.depth = take_size(input, 6, MAX_FRAMES) + 1;
    size_t code_count = take_size(input, 3, MAX_CODES) + 1;
    size_t unit = take_size(input, 16, CODE_UNITS);
    size_t table_size = take_size(input, 32, 8192);
    text_recipe names = {.form = (unsigned)take_number(input, 1)};
    in_generators = names.form & 16;
    index_shift = names.form >> 5 & 3;
    world.name_length = names.length = take_size(input, 9, 600);
    names.pattern = take_bytes(input, 8);
    world.plain = code_count <= 8 && names.length <= 8 && world.depth <= 100;

    lf_address other = 0;
    lf_address main = make_interpreter(0, world.thread.pthread, &world.thread.state);
    _PyRuntime.interpreters.main = (PyInterpreterState *)main;
    _PyRuntime.interpreters.head = (PyInterpreterState *)make_interpreter(main, 1, &other);

    lf_address thread = make_instance("_name", make_string(names), names.form & 8);
    lf_address active = make_dict((Py_hash_t)world.thread.pthread, thread, false);
    world.modules =
        make_dict(world_hash("threading"), make_instance("_active", active, false), true);

    lf_address table = make(sizeof(PyBytesObject) + table_size, &PyBytes_Type);
    SET(table, PyVarObject, ob_size, table_size);
    fill(LF_FIELD(table, PyBytesObject, ob_sval), table_size, take_bytes(input, 6));
    lf_address codes[MAX_CODES];
    for (size_t i = 0; i < code_count; i++) {
        codes[i] = make_code(names, table);
    }
    make_frames(world.thread.state, codes, code_count, unit);
    map_all();
}
