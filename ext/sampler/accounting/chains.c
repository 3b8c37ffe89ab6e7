#include "sampler/accounting/chains.h"

#include "base/hash.h"

/* Tasks under tasks can be deeper than any stack. They are cut where a thread's would be. */
enum { KEPT_END = 500 };

typedef struct {
    uint32_t nodes[LF_MAX_DEPTH]; /* innermost first */
    size_t depth;
} chain_nodes;

static void list_nodes(const lf_chains *chains, uint32_t chain, chain_nodes *found) {
    for (found->depth = 0; chain != LF_NONE && found->depth < LF_MAX_DEPTH;) {
        found->nodes[found->depth++] = chain;
        chain = lf_stacks_node(&chains->tree, chain)->parent;
    }
}

static uint32_t function_at(const lf_chains *chains, uint32_t node) {
    return lf_stacks_node(&chains->tree, lf_stacks_node(&chains->tree, node)->twin)->frame;
}

static lf_frame frame_at(const lf_chains *chains, uint32_t node) {
    return lf_stacks_frame(&chains->tree, lf_stacks_node(&chains->tree, node)->frame);
}

void lf_chains_compact(lf_chains *chains, lf_references *references, void *owner) {
    lf_stacks *tree = &chains->tree;
    lf_stacks_clear_scratch(tree);
    references(owner, &tree->nodes, lf_table_keep);
    lf_stacks_renumber(tree, true);
    references(owner, &tree->nodes, lf_table_move);
    lf_stacks_sweep(tree, true);
    memset(chains->calls, 0, sizeof chains->calls);
}

static uint32_t intern_call(lf_stacks *tree, uint32_t caller, const lf_stack_frame *frame) {
    uint32_t function = frame->marker
                            ? frame->marker - LF_MARKER_ID(0)
                            : lf_stacks_function(tree, frame->name, frame->file, frame->first_line);
    return function == LF_NONE ? LF_NONE : lf_stacks_call(tree, caller, function, frame->line);
}

uint32_t lf_chain_of(lf_chains *chains, const lf_stack *stack) {
    uint32_t chain = LF_NONE;
    for (size_t i = stack->depth; i-- > 0;) {
        const lf_stack_frame *frame = &stack->frames[i];
        uint64_t hash = lf_hash_word((uint64_t)frame->code_id << 32 | chain, (uint64_t)frame->line);
        lf_known_call *known = &chains->calls[hash % LF_KNOWN_CALLS];
        if (!frame->code_id || known->code_id != frame->code_id || known->caller != chain ||
            known->line != frame->line) {
            uint32_t node = intern_call(&chains->tree, chain, frame);
            if (node == LF_NONE) {
                return LF_OVERFLOW;
            }
            *known = (lf_known_call){frame->code_id, chain, frame->line, node};
        }
        chain = known->node;
    }
    return chain;
}

/* Keeps the result within LF_MAX_DEPTH, by leaving out the middle. */
static uint32_t append(lf_chains *chains, uint32_t outer, const chain_nodes *inner, size_t count) {
    chain_nodes before;
    list_nodes(chains, outer, &before);
    if (before.depth + count > LF_MAX_DEPTH) {
        outer = before.depth > KEPT_END ? before.nodes[before.depth - KEPT_END] : outer;
        outer = lf_stacks_call(&chains->tree, outer, LF_MARKER_TRUNCATED, 0);
        count = count > KEPT_END ? KEPT_END : count;
        if (outer == LF_NONE) {
            return LF_OVERFLOW;
        }
    }
    while (count-- > 0) {
        uint32_t node = inner->nodes[count];
        outer = lf_stacks_call(&chains->tree, outer, function_at(chains, node),
                               frame_at(chains, node).line);
        if (outer == LF_NONE) {
            return LF_OVERFLOW;
        }
    }
    return outer;
}

uint32_t lf_chain_join(lf_chains *chains, uint32_t outer, uint32_t inner) {
    if (outer == LF_NONE) {
        return inner;
    }
    chain_nodes frames;
    list_nodes(chains, inner, &frames);
    return append(chains, outer, &frames, frames.depth);
}

uint32_t lf_chain_continue(lf_chains *chains, uint32_t outer, uint32_t whole) {
    if (outer == LF_NONE) {
        return whole;
    }
    chain_nodes frames;
    list_nodes(chains, whole, &frames);
    uint32_t function = function_at(chains, outer);
    while (frames.depth && function_at(chains, frames.nodes[frames.depth - 1]) != function) {
        frames.depth--;
    }
    return frames.depth
               ? append(chains, lf_stacks_node(&chains->tree, outer)->parent, &frames, frames.depth)
               : LF_NONE;
}

uint64_t lf_chain_hash(const lf_chains *chains, uint32_t chain) {
    uint64_t hash = 0;
    for (; chain != LF_NONE; chain = lf_stacks_node(&chains->tree, chain)->parent) {
        lf_frame frame = frame_at(chains, chain);
        hash = lf_hash_bytes(hash, frame.function, strlen(frame.function));
        hash = lf_hash_bytes(hash, frame.file, strlen(frame.file));
        hash = lf_hash_word(lf_hash_word(hash, (uint64_t)frame.first_line), (uint64_t)frame.line);
    }
    return hash;
}

uint32_t lf_chain_write(const lf_chains *chains, uint32_t chain, lf_batch *batch) {
    chain_nodes found;
    list_nodes(chains, chain, &found);
    lf_record_frame frames[LF_MAX_DEPTH];
    for (size_t i = 0; i < found.depth; i++) {
        uint32_t function = function_at(chains, found.nodes[i]);
        lf_frame frame = frame_at(chains, found.nodes[i]);
        frames[found.depth - 1 - i] = (lf_record_frame){
            .function = function < LF_MARKER_COUNT
                            ? LF_MARKER_ID(function)
                            : lf_batch_function(batch, lf_bytes_of(frame.function),
                                                lf_bytes_of(frame.file), frame.first_line),
            .line = frame.line,
        };
    }
    return lf_batch_frames(batch, frames, found.depth);
}
