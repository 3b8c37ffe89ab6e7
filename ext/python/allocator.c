#include "python/internals.h"

#include "python/allocator.h"

#include "base/hash.h"
#include "python/frame.h"

enum {
    PYMALLOC_LARGEST = 512,
    DEBUG_OVERHEAD = 3 * sizeof(size_t), /* that the debug hooks add to a request */
    MAX_LAYERS = 8,
    SITE_FRAMES = 8,
};

/* A PyMemAllocatorEx, with its functions by number. */
typedef struct {
    void *context;
    lf_function calls[LF_ALLOCATOR_CALLS];
} allocator_table;

_Static_assert(sizeof(allocator_table) == sizeof(PyMemAllocatorEx), "the layouts are the same");
_Static_assert((int)LF_DOMAIN_RAW == PYMEM_DOMAIN_RAW && (int)LF_DOMAIN_OBJECT == PYMEM_DOMAIN_OBJ,
               "the domains have the same numbers");

typedef struct {
    allocator_table table;
    lf_address address; /* or 0, if only the interpreter's functions reach it */
} allocator_layer;

static lf_address_range interpreter, ours;

/* The tables that the interpreter calls first; or NULL. PyMem_GetAllocator would take a lock. */
static const allocator_table *first_tables;

static allocator_layer first_layer(lf_py_domain domain) {
    allocator_layer layer = {0};
    if (domain == LF_DOMAIN_ARENAS) {
        PyObjectArenaAllocator arenas;
        PyObject_GetArenaAllocator(&arenas);
        layer.table = (allocator_table){
            arenas.ctx,
            {[LF_MALLOC] = (lf_function)arenas.alloc, [LF_FREE] = (lf_function)arenas.free}};
    } else if (first_tables) {
        layer = (allocator_layer){first_tables[domain], (lf_address)&first_tables[domain]};
    } else {
        PyMemAllocatorEx first;
        PyMem_GetAllocator((PyMemAllocatorDomain)domain, &first);
        memcpy(&layer.table, &first, sizeof first);
    }
    return layer;
}

void lf_py_allocator_prepare(void) {
    interpreter = lf_imports_object_at(Py_GetPlatform());
    ours = lf_imports_object_at(&ours);
#if LF_PYTHON >= 12
    /* Another patch release may have moved them. */
    const allocator_table *tables = (const void *)&_PyRuntime.allocators.standard;
    bool are_there = true;
    for (lf_py_domain domain = 0; domain < LF_DOMAINS; domain++) {
        allocator_table table = first_layer(domain).table;
        are_there = are_there && !memcmp(&table, &tables[domain], sizeof table);
    }
    first_tables = are_there ? tables : NULL;
#endif
}

/* Whether each of its functions is the interpreter's, or a hook of ours. */
static bool is_built_in(const allocator_table *table) {
    for (size_t i = 0; i < LF_ALLOCATOR_CALLS; i++) {
        lf_address function = (lf_address)table->calls[i];
        if (!lf_range_has(interpreter, function) && !lf_range_has(ours, function)) {
            return false;
        }
    }
    return true;
}

/* Moves to the allocator that this one wraps, whose table lies at `offset` in its context: 0 for
 * tracemalloc, and one word for the debug hooks. False if it wraps none. */
static bool descend(allocator_layer *layer, size_t offset) {
    allocator_layer next = {.address = (lf_address)layer->table.context + offset};
    if (!layer->table.context || !is_built_in(&layer->table) ||
        !lf_read(&next.table, next.address, sizeof next.table) || !is_built_in(&next.table)) {
        return false;
    }
    *layer = next;
    return true;
}

static allocator_layer layer_for_hooks(lf_py_domain domain) {
    allocator_layer layer = first_layer(domain);
    for (int i = 0; i < MAX_LAYERS && descend(&layer, 0); i++) {
    }
    return layer;
}

static void replace(allocator_layer layer, const lf_py_allocator_hook *hook, lf_function function) {
    if (layer.address) {
        allocator_table *saved = (allocator_table *)layer.address;
        __atomic_store_n(&saved->calls[hook->call], function, __ATOMIC_RELEASE);
        return;
    }
    lf_function *calls = layer.table.calls;
    calls[hook->call] = function;
    if (hook->domain == LF_DOMAIN_ARENAS) {
        PyObject_SetArenaAllocator(&(PyObjectArenaAllocator){layer.table.context,
                                                             (lf_py_malloc *)calls[LF_MALLOC],
                                                             (lf_py_arena_free *)calls[LF_FREE]});
        return;
    }
    PyMemAllocatorEx first;
    memcpy(&first, &layer.table, sizeof first);
    PyMem_SetAllocator((PyMemAllocatorDomain)hook->domain, &first);
}

void lf_py_allocator_turn(lf_py_allocator_hook *hook, bool is_on) {
    if (hook->is_set == is_on) {
        return;
    }
    allocator_layer layer = layer_for_hooks(hook->domain);
    lf_function current = layer.table.calls[hook->call];
    /* A tool that had saved the hook may have put it back. */
    if (is_on && current != hook->function) {
        hook->chained = current;
        replace(layer, hook, hook->function);
    } else if (!is_on && current == hook->function) {
        replace(layer, hook, hook->chained);
    }
    hook->is_set = is_on || current != hook->function;
}

bool lf_py_allocator_bypass(const lf_py_allocator_hook *hook, bool is_bypassed) {
    allocator_layer layer = layer_for_hooks(hook->domain);
    lf_function current = layer.table.calls[hook->call];
    lf_function chained = hook->chained;
    /* Never above a later hook, which may have saved ours: each would call the other. */
    if (current == (is_bypassed ? hook->function : chained)) {
        replace(layer, hook, is_bypassed ? chained : hook->function);
    }
    return current == hook->function || current == chained;
}

bool lf_py_allocator_was_displaced(lf_py_allocator_hook *hook) {
    if (!hook->is_set) {
        return false;
    }
    /* Any other function may be a later hook, which calls ours. */
    allocator_table table = layer_for_hooks(hook->domain).table;
    lf_function current = table.calls[hook->call];
    bool is_bare = !table.context && lf_range_has(interpreter, (lf_address)current);
    hook->is_set = !is_bare && current != hook->chained;
    return !hook->is_set;
}

lf_py_allocator_kind lf_py_allocator_describe(void) {
#if defined(Py_GIL_DISABLED) || !defined(WITH_PYMALLOC)
    return (lf_py_allocator_kind){.largest_kept = SIZE_MAX};
#else
    lf_function callocs[LF_DOMAINS];
    bool has_debug_hooks = false;
    bool is_bare = true;
    for (lf_py_domain domain = 0; domain < LF_DOMAINS; domain++) {
        allocator_layer layer = layer_for_hooks(domain);
        has_debug_hooks = descend(&layer, sizeof(void *)) || has_debug_hooks;
        callocs[domain] = layer.table.calls[LF_CALLOC];
        is_bare = is_bare && !layer.table.context &&
                  lf_range_has(interpreter, (lf_address)callocs[domain]);
    }
    /* PYTHONMALLOC=malloc gives all three domains one function, and mimalloc each its own. What
     * lies beneath another tool's hook is most likely the default. */
    if (is_bare && (callocs[LF_DOMAIN_MEM] != callocs[LF_DOMAIN_OBJECT] ||
                    callocs[LF_DOMAIN_MEM] == callocs[LF_DOMAIN_RAW])) {
        return (lf_py_allocator_kind){.largest_kept = SIZE_MAX};
    }
    return (lf_py_allocator_kind){PYMALLOC_LARGEST - (has_debug_hooks ? DEBUG_OVERHEAD : 0),
                                  is_bare && !has_debug_hooks, LF_PYTHON < 12 || first_tables};
#endif
}

/* The calling thread's state if it holds the GIL, or NULL. Nothing can free the state meanwhile. */
static const PyThreadState *attached_state(void) {
#ifdef Py_GIL_DISABLED
    return PyThreadState_GetUnchecked();
#else
    const PyThreadState *state = PyGILState_GetThisThreadState();
#if LF_PYTHON <= 11
    return lf_py_gil_holder() == (lf_address)state ? state : NULL;
#elif LF_PYTHON == 12
    /* Asked second: on a thread that has no state, it could allocate. */
    return state && _PyThreadState_UncheckedGet() == state ? state : NULL;
#else
    return state && PyThreadState_GetUnchecked() == state ? state : NULL;
#endif
#endif
}

#if LF_PYTHON >= 11
/* A frame is loaded only where its address proves that it is mapped, as in walk.c. */
static uint64_t hash_frames(const PyThreadState *state) {
    const _PyInterpreterFrame *frame = (const void *)lf_py_live_top_frame(state);
    const _PyErr_StackItem *generator = state->exc_info;
    lf_address chunk = (lf_address)state->datastack_chunk;
    lf_address size = (lf_address)state->datastack_top - chunk;
    uint64_t hash = size;
    for (int i = 0; i < SITE_FRAMES && frame; i++, frame = frame->previous) {
        lf_address as_generator = (lf_address)frame - offsetof(PyGenObject, gi_iframe);
        if (generator &&
            LF_FIELD(as_generator, PyGenObject, gi_exc_state) == (lf_address)generator) {
            generator = generator->previous_item;
        } else if (size < LF_FRAME_SIZE || (lf_address)frame - chunk > size - LF_FRAME_SIZE ||
                   (lf_address)frame % sizeof(void *)) {
            break;
        }
        hash = lf_hash_word(hash, (uint64_t)lf_frame_parse(frame, 0).frame.instruction);
    }
    return hash;
}
#else
/* Here a frame is complete before it is linked, and holds a reference to its caller. */
static uint64_t hash_frames(const PyThreadState *state) {
    uint64_t hash = 0;
    const PyFrameObject *frame = state->frame;
    for (int i = 0; i < SITE_FRAMES && frame; i++, frame = frame->f_back) {
        hash = lf_hash_word(hash + (uint64_t)frame->f_lasti, (lf_address)frame->f_code);
    }
    return hash;
}
#endif

uint64_t lf_py_allocation_site(void) {
    const PyThreadState *state = attached_state();
    return state ? hash_frames(state) | 1 : 0;
}

/* No release before 3.12 has this in a header, and none has changed it. */
typedef struct {
    uint32_t count, padding;
    lf_address free_block, next_pool, previous_pool;
    uint32_t arena, size_class, next_offset, last_offset;
} pool_start;

_Static_assert(sizeof(pool_start) == LF_POOL_HEADER_SIZE, "as the header says");

size_t lf_py_pool_size(void) {
    return LF_PYTHON >= 10 ? 16 << 10 : 4 << 10;
}

size_t lf_py_pool_free_bytes(const void *header) {
    const size_t alignment = 16;
    pool_start pool;
    memcpy(&pool, header, sizeof pool);
    size_t block = ((size_t)pool.size_class + 1) * alignment;
    size_t touched = pool.next_offset - sizeof pool;
    bool is_pool = block <= PYMALLOC_LARGEST && pool.last_offset == lf_py_pool_size() - block &&
                   touched < lf_py_pool_size() && touched % block == 0 &&
                   pool.count <= touched / block;
    return is_pool ? touched - pool.count * block : 0;
}
