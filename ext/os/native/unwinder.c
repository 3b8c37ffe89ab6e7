/* A frame is reported only if unwind tables or the code lead to it, and its pc lies in a module's
 * code just after a call. Nothing is guessed from what the stack happens to hold. */
#include "os/native/unwinder.h"

#include "os/native/function_names.h"
#include "os/native/libdw.h"

#include <string.h>

enum { WINDOW = 4 * LF_PAGE };

struct lf_unwinder {
    lf_pc_cache cache;
    lf_native_frame frames[LF_NATIVE_MAX_DEPTH];
    struct {
        lf_module *module;
        uint32_t row; /* of the cache */
    } origins[LF_NATIVE_MAX_DEPTH];
    uint8_t window[WINDOW];
};

typedef struct {
    lf_address values[LF_REGISTERS + 1]; /* and LF_BASE_CFA */
    uint64_t known;
} registers;

typedef struct {
    lf_unwinder *unwinder;
    const lf_snapshot *snapshot;
    /* The part of the stack that is at hand: the snapshot's copy, or a window on a parked one. */
    const uint8_t *bytes;
    lf_address from;
    size_t size;
    bool ran_out;  /* the last read wanted a part that was not copied */
    bool switched; /* a signal frame may have led to another stack */

    registers now;
    lf_address pc;
    bool interrupted; /* the pc is no return address */
    size_t depth;
} walk;

static uint64_t bit(unsigned number) {
    return (uint64_t)1 << number;
}

static void set(registers *r, unsigned number, lf_address value) {
    r->values[number] = value;
    r->known |= bit(number);
}

static bool is_at_hand(const walk *w, lf_address address) {
    return w->size >= sizeof address && address - w->from <= w->size - sizeof address;
}

static void move_window(walk *w, lf_address address) {
    w->from = address & ~(lf_address)(LF_PAGE - 1);
    w->size = WINDOW;
    while (w->size && !lf_read(w->unwinder->window, w->from, w->size)) {
        w->size -= LF_PAGE;
    }
}

static bool read_word(walk *w, lf_address address, lf_address *word) {
    if (!is_at_hand(w, address) && w->snapshot->parked) {
        move_window(w, address);
    }
    if (!is_at_hand(w, address)) {
        w->ran_out =
            !w->snapshot->parked && (w->switched || (!w->snapshot->whole && address >= w->from));
        return false;
    }
    memcpy(word, w->bytes + (address - w->from), sizeof *word);
    return true;
}

static bool evaluate(walk *w, lf_value value, lf_address *result) {
    w->ran_out = false;
    if (value.kind == LF_VALUE_UNKNOWN || !(w->now.known & bit(value.base))) {
        return false;
    }
    *result = w->now.values[value.base] + (lf_address)value.offset;
    if (value.kind == LF_VALUE_STORED && !read_word(w, *result, result)) {
        return false;
    }
    *result += (lf_address)value.addend;
    return true;
}

/* A parked thread's frame pointer is unknown until some frame has saved it. */
static void recover_fp(walk *w, lf_module *module, uint32_t row) {
    int32_t size = lf_pc_cache_frame_size(&w->unwinder->cache, module, row);
    if (size >= 0) {
        set(&w->now, lf_machine.fp, w->now.values[lf_machine.sp] + (lf_address)size);
    }
}

/* In a function that realigns the stack, GCC's table still finds saved registers by the frame
 * pointer after the epilogue has restored them, and it. It then points outside the frame. */
static uint32_t already_restored(const walk *w, const lf_unwind_rule *rule) {
    const lf_address *now = w->now.values;
    lf_address sp = now[lf_machine.sp];
    if (!(w->now.known & bit(lf_machine.fp)) || now[lf_machine.fp] - sp < now[LF_BASE_CFA] - sp) {
        return 0;
    }
    uint32_t found = 0;
    for (unsigned number = 0; number < LF_REGISTERS; number++) {
        lf_value value = rule->registers[number];
        found |= (uint32_t)(value.kind == LF_VALUE_STORED && value.base == lf_machine.fp) << number;
    }
    return found;
}

/* Moves to the caller, once the CFA is known. */
static bool step(walk *w, const lf_unwind_rule *rule) {
    lf_address pc = 0;
    if (!evaluate(w, rule->return_address, &pc)) {
        return false;
    }
    registers caller = w->now;
    uint32_t restored = rule->restored & ~(w->interrupted ? already_restored(w, rule) : 0);
    caller.known &= lf_machine.preserved & ~restored;
    set(&caller, lf_machine.sp, w->now.values[LF_BASE_CFA]);
    for (uint32_t left = restored; left; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctz(left);
        lf_address value = 0;
        if (evaluate(w, rule->registers[number], &value)) {
            set(&caller, number, value);
        }
    }
    w->ran_out = false;
    /* Only an interrupted function can have put nothing on the stack. */
    lf_address least = w->now.values[lf_machine.sp] + !w->interrupted;
    if (!rule->is_signal && caller.values[lf_machine.sp] < least) {
        return false;
    }
    w->now = caller;
    w->pc = pc & lf_machine.code_mask;
    w->interrupted = rule->is_signal;
    w->switched = w->switched || rule->is_signal;
    return true;
}

static lf_native_frame *add_frame(walk *w, lf_module *module, uint32_t row) {
    lf_address sp = w->now.values[lf_machine.sp];
    w->unwinder->origins[w->depth].module = module;
    w->unwinder->origins[w->depth].row = row;
    lf_native_frame *frame = &w->unwinder->frames[w->depth++];
    *frame = (lf_native_frame){.pc = w->pc, .stack_low = sp, .stack_high = sp};
    return frame;
}

static lf_unwind_end climb(walk *w) {
    lf_pc_cache *cache = &w->unwinder->cache;
    while (w->depth < LF_NATIVE_MAX_DEPTH) {
        /* A call may be the last instruction of its function. */
        lf_address address = w->pc - !w->interrupted;
        lf_module *module = lf_modules_find(&cache->modules, address);
        bool was_there = module && module->since <= w->snapshot->time;
        uint32_t row =
            was_there ? lf_pc_cache_find(cache, module, address, !w->interrupted) : LF_NO_ROW;
        if (row == LF_NO_ROW) {
            return LF_UNWIND_FAILED;
        }
        const lf_cached_pc *cached = lf_table_at(&cache->pcs, row);
        const lf_unwind_rule *rule = lf_pc_cache_rule(cache, cached);
        if (!w->interrupted && !cached->ends_call &&
            !(rule && (rule->is_signal || rule->is_root))) {
            /* A fiber's first function is made to return to the start of another. */
            return cached->ends_gap ? LF_UNWIND_ROOT : LF_UNWIND_FAILED;
        }
        lf_native_frame *frame = add_frame(w, module, row);
        if (!rule) {
            return LF_UNWIND_FAILED;
        }
        if (rule->cfa.base == lf_machine.fp && !(w->now.known & bit(lf_machine.fp))) {
            recover_fp(w, module, row);
        }
        lf_address cfa = 0;
        bool has_cfa = evaluate(w, rule->cfa, &cfa);
        frame->stack_high = has_cfa && cfa > frame->stack_low ? cfa : frame->stack_low;
        if (rule->is_root) {
            return LF_UNWIND_ROOT;
        }
        set(&w->now, LF_BASE_CFA, cfa);
        if (!has_cfa || !step(w, rule)) {
            return w->ran_out ? LF_UNWIND_CUT : LF_UNWIND_FAILED;
        }
    }
    return LF_UNWIND_CUT;
}

/* False if a module was unloaded while it was read, so that what was learned may be another's. */
static bool name_frames(lf_unwinder *unwinder, size_t depth) {
    lf_pc_cache *cache = &unwinder->cache;
    for (size_t i = 0; i < depth; i++) {
        lf_function_names_find(cache, unwinder->origins[i].module, unwinder->origins[i].row);
    }
    for (size_t i = 0; i < depth; i++) {
        lf_function_names_fill(cache, unwinder->origins[i].module, unwinder->origins[i].row,
                               &unwinder->frames[i]);
    }
    return !cache->has_read || lf_modules_confirm(&cache->modules);
}

lf_native_stack lf_unwind(lf_unwinder *unwinder, const lf_snapshot *snapshot) {
    lf_pc_cache_begin_round(&unwinder->cache);
    walk w = {
        .unwinder = unwinder,
        .snapshot = snapshot,
        .bytes = snapshot->parked ? unwinder->window : (const uint8_t *)(snapshot + 1),
        .from = snapshot->copied_from,
        .size = snapshot->parked ? 0 : snapshot->copied,
        .now.known = snapshot->parked ? bit(lf_machine.sp) : bit(LF_REGISTERS) - 1,
        .pc = snapshot->pc,
        .interrupted = true,
    };
    memcpy(w.now.values, snapshot->registers, sizeof snapshot->registers);
    lf_unwind_end end = climb(&w);
    bool holds = name_frames(unwinder, w.depth);
    return (lf_native_stack){.frames = unwinder->frames,
                             .depth = holds ? w.depth : 0,
                             .end = holds ? end : LF_UNWIND_FAILED,
                             .short_of_memory = unwinder->cache.modules.lacks_memory};
}

bool lf_unwinder_describe(lf_unwinder *unwinder, lf_address address, lf_native_frame *frame) {
    lf_pc_cache *cache = &unwinder->cache;
    lf_pc_cache_begin_round(cache);
    lf_module *module = lf_modules_find(&cache->modules, address);
    uint32_t row = module ? lf_pc_cache_find(cache, module, address, false) : LF_NO_ROW;
    if (row == LF_NO_ROW) {
        return false;
    }
    walk w = {.unwinder = unwinder, .pc = address};
    const lf_native_frame *described = add_frame(&w, module, row);
    bool holds = name_frames(unwinder, 1);
    *frame = *described;
    return holds;
}

lf_unwinder *lf_unwinder_new(lf_budget *budget, const char *debug_root) {
    lf_unwinder *unwinder = lf_libdw() ? lf_alloc(budget, sizeof *unwinder) : NULL;
    if (unwinder) {
        lf_pc_cache_init(&unwinder->cache, budget, debug_root);
        lf_clock_now(); /* makes it safe for lf_snapshot_take */
    }
    return unwinder;
}

void lf_unwinder_free(lf_unwinder *unwinder) {
    if (unwinder) {
        lf_budget *budget = unwinder->cache.modules.budget;
        lf_pc_cache_release(&unwinder->cache);
        lf_free(budget, unwinder);
    }
}
