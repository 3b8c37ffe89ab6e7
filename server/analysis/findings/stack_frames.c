/* What the rules ask of one of the store's stacks: which frame to blame, and what it works on. */
#include "analysis/findings/rules.h"
#include "base/hash.h"

static lf_traits traits_of(const lf_store *store, uint32_t id, lf_traits *known) {
    if (known && known[id]) {
        return known[id];
    }
    lf_frame frame = lf_stacks_frame(&store->stacks, id);
    lf_traits traits = lf_traits_of(&store->rules.origins, &frame);
    return known ? (known[id] = traits) : traits;
}

lf_blame lf_blame_stack_cached(const lf_store *store, uint32_t stack, lf_traits *known) {
    uint32_t path[LF_MAX_DEPTH];
    lf_traits traits[LF_MAX_DEPTH];
    size_t depth = 0;
    for (bool has_candidate = false; stack != LF_NONE && depth < LF_MAX_DEPTH;
         stack = lf_stacks_node(&store->stacks, stack)->parent) {
        lf_traits each = traits_of(store, lf_stacks_node(&store->stacks, stack)->frame, known);
        path[depth] = stack;
        traits[depth++] = each;
        /* No caller of the user's function, or of a loop that runs a callback, is a candidate. */
        if ((each & LF_TRAIT_OWN && each & LF_TRAIT_PYTHON) ||
            (each & LF_TRAIT_RUNS_LOOP && has_candidate)) {
            break;
        }
        has_candidate |= (each & (LF_TRAIT_PYTHON | LF_TRAIT_OWN)) != 0;
    }
    lf_blame blame = LF_NO_BLAME;
    while (depth--) {
        blame = lf_blame_call(blame, path[depth], traits[depth]);
    }
    return blame;
}

uint32_t lf_context_in(const lf_store *store, uint32_t stack, lf_context context) {
    for (; stack != LF_NONE; stack = lf_stacks_node(&store->stacks, stack)->parent) {
        lf_frame frame = lf_last_frame(&store->stacks, stack);
        if (lf_frame_context(&frame) == context) {
            break;
        }
    }
    return stack;
}

uint64_t lf_hash_frame(const lf_store *store, uint32_t stack) {
    if (stack == LF_NONE) {
        return 0;
    }
    lf_frame frame = lf_last_frame(&store->stacks, stack);
    return lf_hash_text(lf_hash_text((uint32_t)frame.line, frame.file), frame.function);
}

uint64_t lf_hash_blamed(const lf_store *store, uint32_t stack) {
    return lf_hash_frame(store, lf_blamed(lf_blame_stack(store, stack)));
}
