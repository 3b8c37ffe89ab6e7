/*   context -> its map -> node -> ... -> node -> the variable's value
 *
 * The map is a trie by hash. Our variable's is 0 (context_variable.h), so only the start of each
 * node is read. */
#include "python/internals.h"

#include "python/context_labels.h"

#include <internal/pycore_context.h>

lf_scoreboard *_Atomic lf_py_scoreboard;

enum { AT_CONTEXT, AT_MAP, AT_NODE, AT_VALUE };
enum { MAX_DEPTH = 8, MAX_BITMAP_WORDS = 64 };

/* Not every release has these in a header. A full node has its 32 children from `size` on. */
typedef struct {
    PyObject base;
    uintptr_t size;
    uint32_t bitmap;
    lf_address key, value; /* with no key, the value is a node */
} node_start;

typedef struct {
    PyObject base;
    lf_sealed_labels sealed;
} value_start;

_Static_assert(sizeof(value_start) <= LF_CONTEXT_PIECE, "it is read at once");

bool lf_py_context_prepare(void) {
    PyObject *module = PyImport_ImportModule("liveflame._operations._calls");
    PyObject *capsule = module ? PyObject_GetAttrString(module, "scoreboard") : NULL;
    lf_scoreboard *scoreboard =
        capsule ? PyCapsule_GetPointer(capsule, LF_SCOREBOARD_CAPSULE) : NULL;
    Py_XDECREF(capsule);
    Py_XDECREF(module);
    lf_py_scoreboard = scoreboard;
    return scoreboard;
}

static void request(lf_context_walk *walk, uint8_t stage, lf_address address) {
    static const uint16_t sizes[] = {
        [AT_CONTEXT] = offsetof(PyContext, ctx_vars) + sizeof(lf_address),
        [AT_MAP] = sizeof(PyObject) + sizeof(lf_address),
        [AT_NODE] = sizeof(node_start),
        [AT_VALUE] = sizeof(value_start),
    };
    bool is_end = address == (lf_address)Py_None || walk->depth > MAX_DEPTH;
    *walk = (lf_context_walk){is_end ? 0 : address, sizes[stage], stage,
                              .depth = (uint8_t)(walk->depth + (stage == AT_NODE))};
}

lf_context_walk lf_py_context_begin(lf_address context) {
    lf_context_walk walk = {0};
    request(&walk, AT_CONTEXT, lf_py_can_read(LF_PY_CONTEXTS) ? context : 0);
    return walk;
}

void lf_py_context_step(lf_context_walk *walk, const void *copy, lf_labels *labels) {
    const node_start *node = copy;
    const value_start *value = copy;
    if (walk->stage == AT_CONTEXT) {
        lf_address map = 0;
        memcpy(&map, (const char *)copy + offsetof(PyContext, ctx_vars), sizeof map);
        labels->query =
            lf_py_scoreboard ? lf_scoreboard_running_query(lf_py_scoreboard, walk->address) : 0;
        request(walk, AT_MAP, lf_py_is(copy, &PyContext_Type) ? map : 0);
    } else if (walk->stage == AT_MAP || (walk->stage == AT_NODE && node->size > MAX_BITMAP_WORDS)) {
        request(walk, AT_NODE, node->size); /* the root, or the first child */
    } else if (walk->stage == AT_NODE) {
        request(walk, node->key ? AT_VALUE : AT_NODE,
                node->size && node->bitmap & 1 ? node->value : 0);
    } else {
        /* The entry may be another variable's. */
        if (value->sealed.seal == lf_seal_of(walk->address)) {
            uint16_t query = labels->query;
            *labels = value->sealed.labels;
            labels->query = query;
            walk->serving = value->sealed.serving;
        }
        walk->address = 0;
    }
}

lf_labels lf_py_context_labels(lf_address context) {
    lf_labels labels = {0};
    _Alignas(16) char copy[LF_CONTEXT_PIECE];
    lf_context_walk walk = lf_py_context_begin(lf_py_has_labels() ? context : 0);
    while (lf_read(copy, walk.address, walk.size)) {
        lf_py_context_step(&walk, copy, &labels);
    }
    return labels;
}

/* The end of a piece may lie beyond its object, but in the same page. */
LF_LOADS_JUNK static void load_piece(uint64_t *copy, const lf_context_walk *walk) {
    const volatile uint64_t *words = lf_piece(walk->address, 0).iov_base;
    for (size_t i = 0; i < walk->size / sizeof *copy; i++) {
        copy[i] = words[i];
    }
}

lf_labels lf_py_own_context_labels(const void *context) {
    lf_labels labels = {0};
    _Alignas(16) uint64_t copy[LF_CONTEXT_PIECE / sizeof(uint64_t)];
    lf_context_walk walk = lf_py_context_begin(lf_py_has_labels() ? (lf_address)context : 0);
    while (walk.address) {
        /* A node of colliding keys would be taken for another kind, and lead to junk. Those lie at
         * any depth, so only the root, and what it points to, is loaded directly. */
        if (walk.depth <= 1 && walk.address % LF_PAGE + walk.size <= LF_PAGE) {
            load_piece(copy, &walk);
        } else if (!lf_read(copy, walk.address, walk.size)) {
            break;
        }
        lf_py_context_step(&walk, copy, &labels);
    }
    return labels;
}

lf_address lf_py_context_first_value(lf_address context) {
    _Alignas(16) char copy[LF_CONTEXT_PIECE];
    lf_context_walk walk = lf_py_context_begin(context);
    while (walk.stage != AT_VALUE && lf_read(copy, walk.address, walk.size)) {
        lf_py_context_step(&walk, copy, &(lf_labels){0});
    }
    return walk.stage == AT_VALUE ? walk.address : 0;
}

lf_labels lf_py_thread_labels(lf_py_thread thread) {
    return lf_py_context_labels(
        lf_py_has_labels() ? LF_READ_FIELD(thread.state, PyThreadState, context) : 0);
}
