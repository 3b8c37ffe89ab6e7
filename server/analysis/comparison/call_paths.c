/* Gives the stacks of two runs paths that can be compared, though code was moved or renamed. */
#include "analysis/blame.h"
#include "analysis/comparison/comparison.h"
#include "base/hash.h"

/* Returns the hash of its module and name. */
static uint64_t identify(const lf_comparison *self, int run, const lf_frame *frame,
                         uint64_t *module, bool *is_own) {
    lf_origin origin = lf_origin_of(&self->runs[run].saved->status.origins, frame);
    *module = lf_hash_text(0, *origin.module ? origin.module : lf_short_file(frame->file, ""));
    *is_own = origin.own;
    return lf_hash_text(*module, frame->function);
}

static uint64_t with_line(uint64_t hash, const lf_frame *frame) {
    return lf_hash_word(hash, (uint32_t)frame->first_line);
}

/* Functions of one name, as methods are before Python 3.11, are told apart by their first line
 * wherever both runs have that line. */
static uint32_t function_of(lf_comparison *self, int run, const lf_frame *frame) {
    uint64_t module;
    bool is_own;
    uint64_t hash = identify(self, run, frame, &module, &is_own);
    uint32_t line = lf_table_find(&self->first_lines, &(uint64_t){with_line(hash, frame)});
    if (line != LF_NO_ROW && *lf_table_mark(&self->first_lines, line) == (1U << LF_RUNS) - 1) {
        hash = with_line(hash, frame);
    }
    uint32_t index = lf_comparison_intern(self, &self->functions, &hash);
    if (!self->failed && !lf_function_at(self, index)->frames[run]) {
        lf_compared_function *function = lf_function_at(self, index);
        function->module = module;
        function->frames[run] = frame;
        function->is_own = is_own;
        function->moved_to = index;
    }
    return index;
}

/* The ways in which a function of one run is taken for one of the other, the surest first. */
enum { BY_FILE_NAME, BY_NAME, BY_NEIGHBOURS, AS_THE_SCRIPT, LIKENESSES };

typedef struct {
    lf_row row;
    uint64_t hash; /* the key */
    uint32_t counts[LF_RUNS];
    uint32_t functions[LF_RUNS];
} likeness_row;

/* 0 if it has none of that kind. `modules` has where the functions of each old module have gone. */
static uint64_t likeness_of(const lf_comparison *self, const lf_table *modules,
                            const lf_compared_function *function, int kind) {
    const lf_frame *frame =
        lf_compared_frame(self, function->moved_to, &(const lf_origins *){NULL});
    uint64_t name = lf_hash_text(function->is_own, frame->function);
    if (kind == BY_FILE_NAME) {
        return lf_hash_text(name, lf_short_file(frame->file, ""));
    }
    if (kind == BY_NAME) {
        return *frame->function == '<' ? 0 : name;
    }
    if (kind == AS_THE_SCRIPT || !function->is_own) {
        return function->is_own && !strcmp(frame->function, "<module>");
    }
    uint32_t index = lf_table_find(modules, &function->module);
    const likeness_row *moved = index == LF_NO_ROW ? NULL : lf_table_at(modules, index);
    return lf_hash_word(name, moved ? lf_function_at(self, moved->functions[LF_AFTER])->module
                                    : function->module);
}

/* A function has moved if it is the only one of its likeness in each run that the other lacks. */
static void match_by(lf_comparison *self, lf_table *modules, int kind) {
    lf_table alike = lf_table_of(self->budget, sizeof(likeness_row), sizeof(uint64_t));
    for (uint32_t i = 0; i < self->functions.rows.count && !self->failed; i++) {
        const lf_compared_function *function = lf_function_at(self, i);
        bool is_unmatched =
            function->moved_to == i && !(function->frames[LF_BEFORE] && function->frames[LF_AFTER]);
        uint64_t likeness = is_unmatched ? likeness_of(self, modules, function, kind) : 0;
        uint32_t index = likeness ? lf_comparison_intern(self, &alike, &likeness) : 0;
        if (likeness && !self->failed) {
            likeness_row *row = lf_table_at(&alike, index);
            row->counts[function->frames[LF_AFTER] != NULL]++;
            row->functions[function->frames[LF_AFTER] != NULL] = i;
        }
    }
    for (uint32_t i = 0; i < alike.rows.count && !self->failed; i++) {
        const likeness_row *row = lf_table_at(&alike, i);
        lf_compared_function *old = lf_function_at(self, row->functions[LF_BEFORE]);
        if (row->counts[LF_BEFORE] == 1 && row->counts[LF_AFTER] == 1) {
            old->moved_to = row->functions[LF_AFTER];
            lf_function_at(self, old->moved_to)->frames[LF_BEFORE] = old->frames[LF_BEFORE];
            uint32_t index = lf_comparison_intern(self, modules, &old->module);
            if (!self->failed) {
                ((likeness_row *)lf_table_at(modules, index))->functions[LF_AFTER] = old->moved_to;
            }
        }
    }
    lf_table_release(&alike);
}

void lf_match_functions(lf_comparison *self) {
    for (int run = 0; run < LF_RUNS; run++) {
        const lf_stack_tree *tree = &self->runs[run].saved->profile->tree;
        for (const lf_frame *frame = tree->frames; frame < tree->frames + tree->frame_count;
             frame++) {
            uint64_t hash =
                with_line(identify(self, run, frame, &(uint64_t){0}, &(bool){false}), frame);
            uint32_t line = lf_comparison_intern(self, &self->first_lines, &hash);
            if (!self->failed) {
                *lf_table_mark(&self->first_lines, line) |= 1U << run;
            }
        }
    }
    for (int run = 0; run < LF_RUNS; run++) {
        const lf_stack_tree *tree = &self->runs[run].saved->profile->tree;
        for (uint32_t i = 0; i < tree->frame_count; i++) {
            function_of(self, run, &tree->frames[i]);
        }
    }
    lf_table modules = lf_table_of(self->budget, sizeof(likeness_row), sizeof(uint64_t));
    for (int kind = 0; kind < LIKENESSES; kind++) {
        match_by(self, &modules, kind);
    }
    lf_table_release(&modules);
}

typedef struct {
    uint32_t function;
    lf_traits traits;
    bool is_inline;
} frame_facts;

/* The ids in `blame` are functions. */
typedef struct {
    lf_blame blame;
    uint32_t callers; /* the path above `blame.own` */
} stack_facts;

static uint32_t path_to(lf_comparison *self, uint32_t callers, uint32_t function) {
    return lf_comparison_intern(self, &self->paths, (uint32_t[]){callers, function});
}

static stack_facts call(lf_comparison *self, stack_facts caller, frame_facts frame) {
    stack_facts called = {lf_blame_call(caller.blame, frame.function, frame.traits),
                          caller.callers};
    uint32_t above = caller.blame.own;
    if (!(frame.traits & LF_TRAIT_PYTHON)) {
        return called;
    }
    if (above == LF_NONE || caller.blame.traits & LF_TRAIT_RUNS_LOOP) {
        called.callers = LF_NONE;
    } else if (frame.is_inline) {
        called.blame.own = above;
    } else if (called.blame.own != above) {
        /* A caller that was added or removed has not made its callees' time new. */
        const lf_frame *const *frames = lf_function_at(self, above)->frames;
        called.callers = frames[LF_BEFORE] && frames[LF_AFTER]
                             ? path_to(self, caller.callers, above)
                             : caller.callers;
    }
    return called;
}

uint32_t *lf_paths_of_stacks(lf_comparison *self, int run) {
    const lf_whole_profile *saved = self->runs[run].saved;
    const lf_stack_tree *tree = &saved->profile->tree;
    frame_facts *frames = lf_alloc(self->budget, tree->frame_count * sizeof *frames);
    stack_facts *stacks = lf_alloc(self->budget, tree->stack_count * sizeof *stacks);
    uint32_t *paths = lf_alloc(self->budget, tree->stack_count * sizeof *paths);
    self->failed |= !frames || !stacks || !paths;
    lf_traits seen = 0;
    for (uint32_t i = 0; frames && !self->failed && i < tree->frame_count; i++) {
        frames[i].function =
            lf_function_at(self, function_of(self, run, &tree->frames[i]))->moved_to;
        frames[i].is_inline = lf_frame_is_inline(&tree->frames[i]);
        seen |= frames[i].traits = lf_traits_of(&saved->status.origins, &tree->frames[i]);
    }
    for (uint32_t i = 0; frames && stacks && paths && !self->failed && i < tree->stack_count; i++) {
        lf_profile_stack stack = tree->stacks[i];
        frame_facts frame = frames[stack.frame];
        /* A program that is installed as a package has no code that is known to be its own. */
        frame.traits |= seen & LF_TRAIT_OWN ? 0 : LF_TRAIT_OWN;
        bool is_root = stack.parent == LF_NONE;
        stacks[i] =
            call(self, is_root ? (stack_facts){LF_NO_BLAME, LF_NONE} : stacks[stack.parent], frame);
        uint32_t blamed = lf_blamed(stacks[i].blame);
        bool stands_alone = frame.traits & LF_TRAIT_MARKER &&
                            !lf_frame_is_marker(&tree->frames[stack.frame], LF_MARKER_TRUNCATED);
        paths[i] = stands_alone || (blamed == LF_NONE && is_root)
                       ? path_to(self, LF_NONE, frame.function)
                   : blamed == LF_NONE ? paths[stack.parent]
                                       : path_to(self, stacks[i].callers, blamed);
    }
    lf_free(self->budget, frames);
    lf_free(self->budget, stacks);
    return paths;
}
