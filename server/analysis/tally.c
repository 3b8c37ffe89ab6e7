#include "analysis/tally.h"

#include "base/hash.h"
#include "base/sort.h"
#include "base/table.h"
#include "model/user_code.h"

/* Bounds the work on a recursion that passes through a library. */
enum { MAX_ENTRIES = 16 };

static uint64_t hash_function(const lf_frame *frame) {
    uint64_t hash = lf_hash_text((uint32_t)frame->first_line, frame->file);
    return lf_hash_text(hash, frame->function);
}

/* A line is one, whichever comprehensions and lambdas run on it. */
static uint64_t hash_line(const lf_frame *frame) {
    return lf_frame_is_python(frame) && frame->line > 0
               ? lf_hash_text((uint32_t)frame->line, frame->file)
               : lf_hash_word(hash_function(frame), (uint32_t)frame->line);
}

/* Gives each frame the first that has the same hash; an inline one only if there is no other. */
static bool find_first_frames(lf_tally *tally, uint64_t (*hash_of)(const lf_frame *),
                              uint32_t *firsts) {
    typedef struct {
        lf_row row;
        uint64_t hash;
        uint32_t first;
    } first_row;
    const lf_stack_tree *tree = &tally->saved->profile->tree;
    lf_table known = lf_table_of(tally->budget, sizeof(first_row), sizeof(uint64_t));
    bool ok = lf_table_reserve(&known, tree->frame_count + 1);
    for (int of_inline = 0; of_inline < 2; of_inline++) {
        for (uint32_t i = 0; ok && i < tree->frame_count; i++) {
            if (lf_frame_is_inline(&tree->frames[i]) != of_inline) {
                continue;
            }
            uint32_t index = lf_table_intern(&known, &(uint64_t){hash_of(&tree->frames[i])});
            if ((ok = index != LF_NO_ROW)) {
                first_row *row = lf_table_at(&known, index);
                row->first = row->first ? row->first : i + 1;
                firsts[i] = row->first - 1;
            }
        }
    }
    lf_table_release(&known);
    return ok;
}

static uint32_t function_of(const lf_tally *tally, uint32_t stack) {
    return tally->functions[tally->saved->profile->tree.stacks[stack].frame];
}

static uint32_t entry_above(const lf_tally *tally, uint32_t stack) {
    uint32_t parent = tally->saved->profile->tree.stacks[stack].parent;
    return parent == LF_NONE ? LF_NONE : tally->stacks[parent].entry;
}

static bool has_entered(const lf_tally *tally, uint32_t entry, uint32_t function) {
    while (entry != LF_NONE && function_of(tally, entry) != function) {
        entry = entry_above(tally, entry);
    }
    return entry != LF_NONE;
}

/* The standard library works for whoever calls it, so an installed package keeps the time. */
static void enter_package(lf_tally_package *package, uint32_t frame, bool is_installed) {
    if (is_installed || !package->is_installed) {
        *package = (lf_tally_package){frame, is_installed};
    }
}

/* A library's own threads, and our own work, are named by their frames. */
static void find_library(lf_tally_stack *self, uint32_t index, const lf_frame *frame,
                         lf_traits traits) {
    if (lf_frame_context(frame) == LF_CONTEXT_IMPORT) {
        self->is_in_import = true;
        self->import = self->import == LF_NONE ? index : self->import;
    } else if (traits & LF_TRAIT_OWN) {
        self->import = LF_NONE; /* the module is the user's, so what it imports says more */
        self->called = (lf_tally_package){.frame = LF_NONE};
    } else if (traits & LF_TRAIT_PYTHON) {
        bool is_installed = strstr(frame->file, "-packages/");
        enter_package(&self->package, index, is_installed);
        enter_package(&self->called, index, is_installed);
        self->is_in_import |= lf_after(frame->file, "<frozen importlib.") != NULL;
    } else if (lf_after(frame->function, LF_LIBRARY_THREADS) ||
               lf_frame_is_marker(frame, LF_MARKER_LIVEFLAME)) {
        self->package.frame = self->called.frame = index;
    }
}

/* An entry point is an own function that no own function called. `<module>` and the like are no
 * functions here. */
static void describe_stack(lf_tally *tally, uint32_t index) {
    const lf_profile *profile = tally->saved->profile;
    const lf_profile_stack *stack = &profile->tree.stacks[index];
    const lf_frame *frame = &profile->tree.frames[stack->frame];
    bool is_root = stack->parent == LF_NONE;
    lf_tally_stack self = is_root ? (lf_tally_stack){LF_NO_BLAME,
                                                     LF_NONE,
                                                     .entry = LF_NONE,
                                                     .import = LF_NONE,
                                                     .package.frame = LF_NONE,
                                                     .called.frame = LF_NONE}
                                  : tally->stacks[stack->parent];
    lf_traits traits = tally->traits[stack->frame];
    self.blame = lf_blame_call(
        self.blame, lf_frame_is_inline(frame) ? tally->lines[stack->frame] : stack->frame, traits);
    find_library(&self, stack->frame, frame, traits);
    if (traits & LF_TRAIT_OWN) {
        uint32_t function = tally->functions[stack->frame];
        bool is_named = *frame->function && frame->function[strlen(frame->function) - 1] != '>';
        if (is_named && !self.is_in_own && self.entries < MAX_ENTRIES &&
            !has_entered(tally, self.entry, function)) {
            bool by_library =
                !is_root &&
                !(tally->traits[profile->tree.stacks[stack->parent].frame] & LF_TRAIT_OWN);
            self.caller = self.caller == LF_NONE && by_library ? function : self.caller;
            self.entry = index;
            self.entries++;
        }
        self.is_in_own |= is_named;
    } else if (traits & LF_TRAIT_PYTHON) {
        self.is_in_own = false;
    }
    tally->stacks[index] = self;
}

static void describe_stacks(lf_tally *tally) {
    const lf_profile *profile = tally->saved->profile;
    for (uint32_t i = 0; i < profile->tree.frame_count; i++) {
        uint32_t first = tally->functions[i];
        tally->traits[i] =
            first < i ? tally->traits[first]
                      : lf_traits_of(&tally->saved->status.origins, &profile->tree.frames[i]);
        tally->has_own |= (tally->traits[i] & LF_TRAIT_OWN) != 0;
    }
    for (uint32_t i = 0; i < profile->tree.stack_count; i++) {
        describe_stack(tally, i);
    }
}

/* The frame whose row the stack's weight goes to, or LF_NONE. */
static uint32_t line_of(const lf_tally *tally, uint32_t stack) {
    return tally->has_own ? tally->stacks[stack].blame.own : lf_blamed(tally->stacks[stack].blame);
}

static bool is_waiting(lf_sample sample) {
    return sample.state != LF_STATE_RUNNING && sample.state != LF_STATE_COUNT;
}

static void find_idle_threads(lf_tally *tally) {
    const lf_profile *profile = tally->saved->profile;
    for (int is_recount = 0; is_recount < 2; is_recount++) {
        for (uint32_t i = 0; i < profile->thread_count; i++) {
            tally->threads[i].line.lead = tally->threads[i].wall = 0;
        }
        for (uint32_t i = 0; i < profile->sample_count; i++) {
            lf_sample sample = lf_profile_sample(profile, i);
            lf_tally_thread *thread = &tally->threads[sample.thread];
            lf_time wall = sample.weights.of[LF_MODE_WALL];
            thread->wall += wall;
            if (is_waiting(sample) && sample.state != LF_STATE_GIL_WAIT &&
                !lf_sample_operation(profile, sample)) {
                lf_vote_add(&thread->line, is_recount, line_of(tally, sample.stack), wall);
            }
        }
    }
    for (uint32_t i = 0; i < profile->thread_count; i++) {
        lf_tally_thread *thread = &tally->threads[i];
        thread->is_idle = profile->threads[i].id != profile->threads[i].pid &&
                          thread->line.lead > thread->wall / 100 * LF_PARKED_PERCENT;
    }
}

bool lf_tally_init(lf_tally *tally, const lf_whole_profile *saved, lf_budget *budget) {
    const lf_profile *profile = saved->profile;
    *tally = (lf_tally){
        .budget = budget,
        .saved = saved,
        .functions = lf_alloc(budget, profile->tree.frame_count * sizeof *tally->functions),
        .lines = lf_alloc(budget, profile->tree.frame_count * sizeof *tally->lines),
        .traits = lf_alloc(budget, profile->tree.frame_count * sizeof *tally->traits),
        .stacks = lf_alloc(budget, profile->tree.stack_count * sizeof *tally->stacks),
        .threads = lf_alloc(budget, profile->thread_count * sizeof *tally->threads),
    };
    if (!tally->functions || !tally->lines || !tally->traits || !tally->stacks || !tally->threads ||
        !find_first_frames(tally, hash_function, tally->functions) ||
        !find_first_frames(tally, hash_line, tally->lines)) {
        return false;
    }
    describe_stacks(tally);
    find_idle_threads(tally);
    for (uint32_t i = 0; i < profile->sample_count && !tally->is_serving; i++) {
        tally->is_serving = lf_sample_operation(profile, lf_profile_sample(profile, i));
    }
    tally->rows = lf_alloc(budget, profile->tree.frame_count * sizeof *tally->rows);
    return tally->rows != NULL;
}

void lf_tally_release(lf_tally *tally) {
    lf_free(tally->budget, tally->functions);
    lf_free(tally->budget, tally->lines);
    lf_free(tally->budget, tally->traits);
    lf_free(tally->budget, tally->stacks);
    lf_free(tally->budget, tally->threads);
    lf_free(tally->budget, tally->rows);
}

bool lf_tally_is_start_up(const lf_tally *tally, lf_sample sample, lf_mode mode) {
    return tally->is_serving && tally->stacks[sample.stack].is_in_import &&
           lf_mode_table[mode].aggregation == LF_AGGREGATE_SUM &&
           !lf_sample_operation(tally->saved->profile, sample);
}

bool lf_tally_is_idle(const lf_tally *tally, lf_sample sample) {
    const lf_tally_thread *thread = &tally->threads[sample.thread];
    const lf_profile *profile = tally->saved->profile;
    return is_waiting(sample) &&
           ((thread->is_idle && line_of(tally, sample.stack) == thread->line.candidate) ||
            (sample.state != LF_STATE_GIL_WAIT && !lf_sample_operation(profile, sample) &&
             lf_waits_for_work(&profile->tree, tally->traits, sample.stack)));
}

static bool belongs(const lf_tally *tally, lf_tally_kind kind, lf_sample sample) {
    return kind == LF_TALLY_WAITS       ? is_waiting(sample) && !lf_tally_is_idle(tally, sample)
           : kind == LF_TALLY_CPU_WAITS ? sample.state == LF_STATE_RUNNING
           : kind == LF_TALLY_IDLE      ? lf_tally_is_idle(tally, sample)
           : kind == LF_TALLY_ENTRIES   ? !tally->threads[sample.thread].is_idle
                                        : true;
}

static lf_weight weight_of(lf_tally_kind kind, lf_mode mode, lf_sample sample) {
    if (kind == LF_TALLY_CPU_WAITS) {
        return lf_time_max(sample.weights.of[LF_MODE_WALL] - sample.weights.of[LF_MODE_CPU], 0);
    }
    return sample.weights.of[mode];
}

uint32_t lf_tally_callee(const lf_tally *tally, lf_sample sample, uint32_t line) {
    const lf_profile_stack *stacks = tally->saved->profile->tree.stacks;
    bool blocks = sample.state != LF_STATE_RUNNING &&
                  tally->stacks[sample.stack].blame.traits & LF_TRAIT_BLOCKS;
    for (uint32_t at = sample.stack; blocks && at != LF_NONE; at = stacks[at].parent) {
        lf_traits traits = tally->traits[stacks[at].frame];
        if (traits & LF_TRAIT_OWN || stacks[at].frame == line) {
            break;
        }
        if (traits & LF_TRAIT_PYTHON && !(traits & LF_TRAIT_BLOCKS)) {
            return function_of(tally, at);
        }
    }
    /* Of calls that were too brief to read, the caller is all that is known. */
    const lf_profile_stack *leaf = &stacks[sample.stack];
    const lf_frame *frame = &tally->saved->profile->tree.frames[leaf->frame];
    bool is_cut = leaf->parent != LF_NONE && lf_frame_is_marker(frame, LF_MARKER_TRUNCATED);
    return function_of(tally, is_cut ? leaf->parent : sample.stack);
}

static void add(lf_tally *tally, lf_tally_kind kind, lf_mode mode, lf_sample sample,
                lf_weight weight, bool is_recount) {
    const lf_tally_stack *stack = &tally->stacks[sample.stack];
    uint32_t line = line_of(tally, sample.stack);
    if (lf_tally_is_start_up(tally, sample, mode)) {
        tally->start_up += weight;
    } else if (kind == LF_TALLY_ENTRIES) {
        for (uint32_t at = stack->entry; at != LF_NONE; at = entry_above(tally, at)) {
            tally->rows[function_of(tally, at)].weight += weight;
            tally->rows[function_of(tally, at)].second += sample.weights.of[LF_MODE_CPU];
        }
    } else if (kind == LF_TALLY_FUNCTIONS) {
        tally->rows[function_of(tally, sample.stack)].weight += weight;
    } else if (line != LF_NONE) {
        lf_tally_row *row = &tally->rows[line];
        row->weight += weight;
        row->second += kind == LF_TALLY_CPU_WAITS ? sample.weights.of[LF_MODE_WALL] : 0;
        tally->in_rows += weight;
        lf_vote_add(&row->callee, is_recount, lf_tally_callee(tally, sample, line), weight);
        lf_vote_add(&row->caller, is_recount, stack->caller, weight);
        lf_vote_add(&row->state, is_recount, sample.state, weight);
    }
    tally->total += weight;
}

static void count(lf_tally *tally, lf_tally_kind kind, lf_mode mode, bool is_recount) {
    const lf_profile *profile = tally->saved->profile;
    tally->total = tally->in_rows = tally->start_up = 0;
    for (lf_tally_row *row = tally->rows; row < tally->rows + profile->tree.frame_count; row++) {
        row->weight = row->second = row->callee.lead = row->caller.lead = row->state.lead = 0;
    }
    for (uint32_t i = 0; i < profile->sample_count; i++) {
        lf_sample sample = lf_profile_sample(profile, i);
        lf_weight weight = weight_of(kind, mode, sample);
        if ((weight || kind == LF_TALLY_CPU_WAITS || kind == LF_TALLY_ENTRIES) &&
            belongs(tally, kind, sample)) {
            add(tally, kind, mode, sample, weight, is_recount);
        }
    }
}

static bool is_heavier(const void *frame, const void *other, const void *context) {
    const lf_tally_row *rows = context;
    return rows[*(const uint32_t *)frame].weight > rows[*(const uint32_t *)other].weight;
}

static size_t pick(const lf_tally *tally, uint32_t *heaviest) {
    uint32_t picked = 0;
    for (uint32_t i = 0; i < tally->saved->profile->tree.frame_count; i++) {
        if (tally->rows[i].weight > 0) {
            picked =
                lf_rank(heaviest, picked, LF_TALLY_ROWS, sizeof i, &i, is_heavier, tally->rows);
        }
    }
    return picked;
}

/* Once for each stack, however often a function recurs in it. */
static void add_callees(lf_tally *tally, lf_mode mode, const uint32_t *heaviest, size_t picked) {
    const lf_profile *profile = tally->saved->profile;
    for (uint32_t i = 0; i < profile->tree.stack_count; i++) {
        uint32_t parent = profile->tree.stacks[i].parent;
        tally->stacks[i].among = parent == LF_NONE ? 0 : tally->stacks[parent].among;
        for (size_t bit = 0; bit < picked; bit++) {
            tally->stacks[i].among |= (function_of(tally, i) == heaviest[bit]) << bit;
        }
    }
    for (uint32_t i = 0; i < profile->sample_count; i++) {
        lf_sample sample = lf_profile_sample(profile, i);
        for (size_t bit = 0; bit < picked; bit++) {
            if (tally->stacks[sample.stack].among >> bit & 1 &&
                !lf_tally_is_start_up(tally, sample, mode)) {
                tally->rows[heaviest[bit]].second += sample.weights.of[mode];
            }
        }
    }
}

static void count_idle_threads(lf_tally *tally, const uint32_t *heaviest, size_t picked) {
    const lf_profile *profile = tally->saved->profile;
    for (uint32_t i = 0; i < profile->thread_count; i++) {
        tally->threads[i].among = 0;
    }
    for (uint32_t i = 0; i < profile->sample_count; i++) {
        lf_sample sample = lf_profile_sample(profile, i);
        uint8_t *among = &tally->threads[sample.thread].among;
        for (size_t bit = 0; bit < picked; bit++) {
            if (line_of(tally, sample.stack) == heaviest[bit] && !(*among >> bit & 1) &&
                sample.weights.of[LF_MODE_WALL] && lf_tally_is_idle(tally, sample)) {
                *among |= 1 << bit;
                tally->rows[heaviest[bit]].second++;
            }
        }
    }
}

size_t lf_tally_count(lf_tally *tally, lf_tally_kind kind, lf_mode mode, uint32_t *heaviest) {
    count(tally, kind, mode, false);
    if (kind != LF_TALLY_ENTRIES && kind != LF_TALLY_FUNCTIONS) {
        count(tally, kind, mode, true);
    }
    size_t picked = pick(tally, heaviest);
    if (kind == LF_TALLY_FUNCTIONS) {
        add_callees(tally, mode, heaviest, picked);
    }
    if (kind == LF_TALLY_IDLE) {
        count_idle_threads(tally, heaviest, picked);
    }
    return picked;
}
