/* Learns a function's frame from its code, where the registers and unwind tables do not tell.
 *
 * A parked thread shows no frame pointer. Searching its stack for something like a return address
 * would find those that earlier calls left in uninitialised variables. So the size is taken from
 * the code, and only if every path to the instruction agrees on it. */
#include "os/native/machine.h"
#include "os/native/x86_64_decode.h"

/* Before an instruction: the bytes from the stack pointer to the caller's, or one of these. */
enum { UNSEEN = 0, INSIDE = -1, VARIES = -2 };

/* The depth at which the frame pointer is set: the return address and the saved one. */
enum { ENTRY_DEPTH = 8, FP_DEPTH = 16, MAX_DEPTH = 1 << 30 };

typedef struct {
    const uint8_t *code;
    size_t size;
    int32_t *depths;
    bool *due;
    size_t first_due;
    int32_t switch_depth; /* at the indirect jumps within the frame */
    bool sets_fp;
    bool lost;
} flow;

static bool is_direct_jump(const lf_x86_instruction *in) {
    return in->opcode == 0xe9 || in->opcode == 0xeb || in->opcode >> 4 == 0x7 ||
           in->opcode >> 4 == 0x18 || (in->opcode >= 0xe0 && in->opcode <= 0xe3);
}

static bool is_indirect_jump(const lf_x86_instruction *in) {
    return in->opcode == 0xff && in->extension == 4;
}

static bool falls_through(const lf_x86_instruction *in) {
    uint16_t op = in->opcode;
    return op != 0xe9 && op != 0xeb && op != 0xc3 && op != 0xc2 && op != 0xcc && op != 0xf4 &&
           op != 0x10b && !is_indirect_jump(in);
}

static bool moves(const lf_x86_instruction *in, uint8_t to, uint8_t from) {
    return in->wide && ((in->opcode == 0x89 && in->rm == to && in->reg == from) ||
                        (in->opcode == 0x8b && in->reg == to && in->rm == from));
}

static bool writes_sp(const lf_x86_instruction *in) {
    uint16_t op = in->opcode;
    bool arithmetic = op < 0x38; /* all but cmp */
    bool to_reg =
        (arithmetic && op & 2) || op == 0x8b || op == 0x8d || op == 0x87 || op >> 4 == 0x14;
    bool to_rm = (arithmetic && !(op & 2)) || op == 0x89 || op == 0x87 || op == 0x94 ||
                 ((op == 0x81 || op == 0x83) && in->extension != 7);
    return in->wide && ((to_reg && in->reg == LF_X86_RSP) || (to_rm && in->rm == LF_X86_RSP));
}

static int32_t shifted(int32_t depth, int64_t by) {
    int64_t sum = depth + by;
    return depth == VARIES || sum <= 0 || sum > MAX_DEPTH ? VARIES : (int32_t)sum;
}

static int32_t depth_after(const lf_x86_instruction *in, int32_t depth) {
    uint16_t op = in->opcode;
    if (op >> 3 == 0x50 >> 3 || op == 0x68 || op == 0x6a || op == 0x9c ||
        (op == 0xff && in->extension == 6)) {
        return shifted(depth, 8);
    }
    if (op >> 3 == 0x58 >> 3 || op == 0x8f || op == 0x9d) {
        return shifted(depth, -8);
    }
    if (op == 0xc8 || op == 0xc9) { /* enter, leave */
        return op == 0xc9 ? ENTRY_DEPTH : VARIES;
    }
    if (!writes_sp(in)) {
        return depth;
    }
    if ((op == 0x81 || op == 0x83) && (in->extension == 0 || in->extension == 5)) {
        return shifted(depth, in->extension ? in->immediate : -(int64_t)in->immediate);
    }
    if (op == 0x8d && (in->base == LF_X86_RSP || in->base == LF_X86_RBP)) {
        return shifted(in->base == LF_X86_RSP ? depth : FP_DEPTH, -(int64_t)in->displacement);
    }
    return moves(in, LF_X86_RSP, LF_X86_RBP) ? FP_DEPTH : VARIES;
}

static int32_t merged(int32_t known, int32_t depth) {
    return known == UNSEEN || known == INSIDE || known == depth ? depth : VARIES;
}

static void reach(flow *f, size_t at, int32_t depth) {
    if (at < f->size && merged(f->depths[at], depth) != f->depths[at]) {
        f->depths[at] = merged(f->depths[at], depth);
        f->due[at] = true;
        f->first_due = at < f->first_due ? at : f->first_due;
    }
}

static void visit(flow *f, size_t at) {
    lf_x86_instruction in;
    if (!lf_x86_decode(f->code + at, f->size - at, &in)) {
        f->lost = true;
        return;
    }
    for (size_t i = at + 1; i < at + in.size; i++) {
        f->depths[i] = f->depths[i] == UNSEEN ? INSIDE : f->depths[i];
    }
    int32_t depth = depth_after(&in, f->depths[at]);
    f->sets_fp = f->sets_fp || (depth == FP_DEPTH && moves(&in, LF_X86_RBP, LF_X86_RSP));
    if (is_direct_jump(&in)) {
        reach(f, at + in.size + (size_t)(int64_t)in.immediate, depth);
    }
    if (is_indirect_jump(&in) && depth != ENTRY_DEPTH) {
        f->switch_depth = merged(f->switch_depth, depth);
    }
    /* A call that never returns may be followed by a part that runs without the frame. */
    bool call = in.opcode == 0xe8 || (in.opcode == 0xff && in.extension == 2);
    size_t next = at + in.size;
    if (falls_through(&in) && !(call && next < f->size && f->depths[next] == ENTRY_DEPTH)) {
        reach(f, next, depth);
    }
}

/* Each depth changes at most twice, which bounds the visits. */
static void settle(flow *f) {
    while (f->first_due < f->size && !f->lost) {
        size_t at = f->first_due++;
        if (f->due[at]) {
            f->due[at] = false;
            visit(f, at);
        }
    }
}

/* What no direct branch reaches is taken for the cases of a switch. Padding is passed over. */
static void enter_cases(flow *f) {
    int32_t depth = f->switch_depth;
    lf_x86_instruction in;
    for (size_t at = 0; at < f->size && !f->lost; at++) {
        if (f->depths[at] != UNSEEN) {
            continue;
        }
        if (lf_x86_decode(f->code + at, f->size - at, &in) &&
            (in.opcode == 0x90 || in.opcode == 0x11f)) {
            at += in.size - 1U;
        } else {
            reach(f, at, depth);
            settle(f);
        }
    }
    f->lost = f->lost || f->switch_depth != depth;
}

int32_t lf_machine_frame_size(lf_budget *budget, const uint8_t *code, size_t size, size_t at) {
    int32_t *depths = at < size ? lf_alloc(budget, size * (sizeof *depths + sizeof(bool))) : NULL;
    if (!depths) {
        return at < size ? LF_FRAME_NO_MEMORY : LF_FRAME_UNKNOWN;
    }
    flow f = {.code = code, .size = size, .depths = depths, .due = (bool *)(depths + size)};
    reach(&f, 0, ENTRY_DEPTH);
    settle(&f);
    if (f.switch_depth != UNSEEN) {
        enter_cases(&f);
    }
    int32_t depth = f.sets_fp && !f.lost ? depths[at] : VARIES;
    lf_free(budget, depths);
    return depth < FP_DEPTH ? LF_FRAME_UNKNOWN : depth - FP_DEPTH;
}

static uint8_t dwarf_number(uint8_t encoded) {
    static const uint8_t first[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return encoded < sizeof first ? first[encoded] : encoded;
}

static bool is_preserved(uint8_t encoded) {
    return encoded != LF_X86_NONE && lf_machine.preserved >> dwarf_number(encoded) & 1;
}

static bool decode_straight(const uint8_t *code, size_t size, size_t at, lf_x86_instruction *in) {
    return at < size && lf_x86_decode(code + at, size - at, in) && !is_direct_jump(in);
}

/* Far from any real depth, and from either limit. */
enum { SOME_DEPTH = MAX_DEPTH / 2 };

/* The depth at `*at`, if the code runs straight to a return, which `*at` then passes; or VARIES. */
static int32_t depth_in_epilogue(const uint8_t *code, size_t size, size_t *at) {
    int32_t depth = SOME_DEPTH;
    lf_x86_instruction in;
    while (depth > SOME_DEPTH / 2 && decode_straight(code, size, *at, &in)) {
        *at += in.size;
        if (!falls_through(&in)) {
            return in.opcode == 0xc3 ? shifted(ENTRY_DEPTH, SOME_DEPTH - depth) : VARIES;
        }
        depth = depth_after(&in, depth);
    }
    return VARIES;
}

/* Whether, from `at` on, the function returns, and only epilogues that undo `depth` move the stack
 * pointer. */
static bool keeps_depth(const uint8_t *code, size_t size, size_t at, int32_t depth) {
    bool returns = false;
    lf_x86_instruction in;
    while (at < size && lf_x86_decode(code + at, size - at, &in)) {
        if (in.opcode != 0xc3 && depth_after(&in, SOME_DEPTH) == SOME_DEPTH) {
            at += in.size;
        } else if (depth_in_epilogue(code, size, &at) == depth) {
            returns = true;
        } else {
            return false;
        }
    }
    return returns && at == size;
}

static void record_save(const lf_x86_instruction *in, int32_t depth, lf_frame_layout *layout) {
    bool pushes = in->opcode >> 3 == 0x50 >> 3;
    bool stores = in->opcode == 0x89 && in->wide && in->base == LF_X86_RSP;
    uint8_t which = pushes ? in->rm : stores ? in->reg : LF_X86_NONE;
    if (is_preserved(which) && !layout->saved[dwarf_number(which)]) {
        int32_t below = shifted(depth, pushes ? 8 : -(int64_t)in->displacement);
        layout->saved[dwarf_number(which)] = below == VARIES ? 0 : below;
    }
}

bool lf_machine_read_layout(const uint8_t *code, size_t size, size_t at, lf_frame_layout *layout) {
    *layout = (lf_frame_layout){.size = VARIES};
    int32_t depth = ENTRY_DEPTH;
    size_t done = 0;
    lf_x86_instruction in;
    for (; done < at && decode_straight(code, size, done, &in) && falls_through(&in);
         done += in.size) {
        record_save(&in, depth, layout);
        /* Before it aligns the stack pointer, a function keeps it in another register. */
        if (depth != VARIES && is_preserved(in.rm) && moves(&in, in.rm, LF_X86_RSP)) {
            layout->base = dwarf_number(in.rm);
            layout->size = depth;
        }
        depth = depth_after(&in, depth);
    }
    int32_t here = done == at ? depth : VARIES;
    here = here == VARIES ? depth_in_epilogue(code, size, &at) : here;
    if (here == VARIES && depth != VARIES) {
        here = keeps_depth(code, size, done, depth) ? depth : VARIES;
        layout->size = here;
    }
    if (here != VARIES) {
        layout->base = lf_machine.sp;
        layout->size = here;
    }
    return layout->size != VARIES;
}

bool lf_machine_next_exit(const uint8_t *code, size_t size, size_t *at, int64_t *target) {
    lf_x86_instruction in;
    while (*at < size && lf_x86_decode(code + *at, size - *at, &in)) {
        *at += in.size;
        *target = (int64_t)*at + in.immediate;
        if (is_direct_jump(&in) && (uint64_t)*target >= size) {
            return true;
        }
    }
    return false;
}
