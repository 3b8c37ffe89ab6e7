/*   slot = address / 8 | where its copy is in `copies`, / 8        0 if free
 *
 * An address can be in the eight slots of one bucket. Only the sampler fills slots; any thread that
 * frees a code object empties its own. */
#include "python/code.h"

#include "python/known_code.h"

#include "base/hash.h"

#include <stdatomic.h>

enum {
    BUCKETS = 1024,
    SLOTS = 8,
    PLACE_BITS = 19,
    PENDING = (1 << PLACE_BITS) - 1, /* as a place: the copy is being made */
    MAX_BYTES = 3 << 19,
    BUDGET_PARTS = 8,
    MAX_TABLE = 64 << 10, /* a code object with a larger line table is read afresh each time */
    LINES = 4096,
};

static _Alignas(64) _Atomic uint64_t slots[BUCKETS][SLOTS];
static _Alignas(lf_code) char copies[MAX_BYTES];

static struct {
    lf_budget *budget;
    size_t used;
    uint32_t last_id;
    bool is_spent;
    lf_code_scratch scratch;
    struct {
        uint32_t id;
        int32_t offset, line;
    } lines[LINES];
} known;

static _Atomic destructor free_code;

static _Atomic uint64_t *bucket_of(lf_address address) {
    return slots[(address * 0x9e3779b97f4a7c15U >> 40) % BUCKETS];
}

static bool is_for(uint64_t slot, lf_address address) {
    return slot >> PLACE_BITS << 3 == address;
}

static void on_free(PyObject *code) {
    /* Either we find the pending slot here, or the sampler finds the reference count at 0. */
    atomic_thread_fence(memory_order_seq_cst);
    _Atomic uint64_t *bucket = bucket_of((lf_address)code);
    for (size_t i = 0; i < SLOTS; i++) {
        if (is_for(bucket[i], (lf_address)code)) {
            bucket[i] = 0;
        }
    }
    free_code(code);
}

void lf_known_code_watch(void) {
    if (!free_code) {
        free_code = PyCode_Type.tp_dealloc;
        __atomic_store_n(&PyCode_Type.tp_dealloc, on_free, __ATOMIC_RELEASE);
    }
}

static void empty_slots(void) {
    for (size_t i = 0; i < (size_t)BUCKETS * SLOTS; i++) {
        atomic_store_explicit(&slots[i / SLOTS][i % SLOTS], 0, memory_order_relaxed);
    }
    atomic_thread_fence(memory_order_seq_cst);
}

void lf_known_code_charge(lf_budget *budget) {
    /* A fork may have found the parent's sampler in the middle of a change. */
    empty_slots();
    known.budget = budget;
    known.used = 0;
    known.is_spent = false;
    known.last_id += known.last_id < UINT32_MAX;
}

lf_code *lf_known_code_find(lf_address address) {
    const _Atomic uint64_t *bucket = bucket_of(address);
    for (size_t i = 0; address && i < SLOTS; i++) {
        /* Not merely an acquire: on Arm, that could come before the caller's mark that it is at
         * work, which keeps the memory from being reused. */
        uint64_t slot = bucket[i];
        if (is_for(slot, address)) {
            size_t place = slot & PENDING;
            return place == PENDING ? NULL : (lf_code *)(copies + place * 8);
        }
    }
    return NULL;
}

static bool make_room(size_t size) {
    size_t limit = known.budget->limit / BUDGET_PARTS;
    if (known.used + size <= (limit < MAX_BYTES ? limit : MAX_BYTES)) {
        return true;
    }
    empty_slots();
    known.is_spent = true;
    return false;
}

static bool copy(lf_address address, lf_code *code) {
    PyCodeObject header;
    return lf_code_read_header(address, &header) && lf_py_is_in_use(&header) &&
           lf_code_copy(&header, address, code, &known.scratch) && code->table_size <= MAX_TABLE &&
           make_room(lf_code_size(code) + code->table_size + 8) && lf_code_copy_table(code);
}

static _Atomic uint64_t *choose_slot(lf_address address) {
    _Atomic uint64_t *bucket = bucket_of(address);
    for (size_t i = 0; i < SLOTS; i++) {
        if (!bucket[i]) {
            return &bucket[i];
        }
    }
    return &bucket[known.last_id % SLOTS];
}

void lf_known_code_learn(lf_address address) {
    uint64_t pending = address >> 3 << PLACE_BITS | PENDING;
    /* Threads and batches need the rest of the budget more. */
    bool is_spare = known.budget && known.budget->used < known.budget->limit / 3 * 2;
    if (!free_code || !is_spare || known.is_spent || known.last_id == UINT32_MAX ||
        !is_for(pending, address) || lf_known_code_find(address) || !make_room(LF_MAX_CODE_SIZE)) {
        return;
    }
    /* The slot comes first. If it is still there afterwards, the object lived throughout. */
    _Atomic uint64_t *slot = choose_slot(address);
    *slot = pending;
    atomic_thread_fence(memory_order_seq_cst); /* the kernel copies with plain loads */
    lf_code *code = (lf_code *)(copies + known.used);
    if (!copy(address, code) || !lf_budget_take(known.budget, lf_code_size(code))) {
        *slot = 0;
        return;
    }
    code->id = ++known.last_id;
    atomic_compare_exchange_strong(slot, &pending, pending - PENDING + known.used / 8);
    known.used += lf_code_size(code);
}

int32_t lf_known_code_line(const lf_code *code, int32_t offset) {
    size_t at = lf_hash_word(code->id, (uint64_t)offset) % LINES;
    if (known.lines[at].id != code->id || known.lines[at].offset != offset) {
        lf_instruction_line line = lf_code_line(code, offset, &known.scratch);
        if (line.has_read_bytecode && lf_known_code_find(code->address) != code) {
            return 0;
        }
        known.lines[at].id = code->id;
        known.lines[at].offset = offset;
        known.lines[at].line = line.number;
    }
    return known.lines[at].line;
}

bool lf_known_code_is_spent(void) {
    return known.is_spent;
}

void lf_known_code_reuse_memory(void) {
    lf_budget_give(known.budget, known.used);
    known.used = 0;
    known.is_spent = false;
}
