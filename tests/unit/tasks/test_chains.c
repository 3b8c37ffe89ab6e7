/* The two ways in which a stack outlasts its reader: as a chain, and as a copy. */
#include "sampler/accounting/chains.h"
#include "sampler/accounting/stack_copy.h"
#include "unit.h"

static lf_chains chains;

static uint32_t chain_through(const char *leaf, uint32_t code_id) {
    lf_stack_frame frames[] = {
        {lf_bytes_of(leaf), lf_bytes_of("app.py"), 10, 11, .code_id = code_id},
        {lf_bytes_of("main"), lf_bytes_of("app.py"), 1, 2, .code_id = 1},
    };
    return lf_chain_of(&chains, &(lf_stack){frames, .depth = 2});
}

static void visit_two(void *owner, const lf_table *table, lf_table_action *action) {
    uint32_t *references = owner;
    action(table, &references[0]);
    action(table, &references[1]);
}

TEST(compaction_keeps_just_the_chains_that_are_referred_to) {
    lf_budget budget;
    lf_budget_init(&budget, 1 << 20);
    assert_true(lf_stacks_init(&chains.tree, &budget));
    chain_through("dropped", 2);
    uint32_t before = chain_through("kept", 3);
    uint64_t hash = lf_chain_hash(&chains, before);
    uint32_t references[] = {before, LF_NONE};

    lf_chains_compact(&chains, visit_two, references);
    assert_int_equal(references[0], before - 2); /* the dropped node, and its twin */
    assert_int_equal(references[1], LF_NONE);
    assert_int_equal(lf_chain_hash(&chains, references[0]), hash);
    assert_int_equal(chain_through("kept", 3), references[0]); /* not the cached old number */
    lf_stacks_release(&chains.tree);
    assert_int_equal(budget.used, 0);
}

TEST(a_copy_has_its_own_text_unless_it_borrows_that_of_known_code) {
    char text[] = "knownother";
    lf_stack_frame frames[] = {{{text, 5}, .code_id = 1}, {{text + 5, 5}, .line = 7}};
    const lf_stack stack = {frames, .depth = 2};
    assert_int_equal(lf_stack_copy_size(&stack, false), sizeof frames + 10);
    assert_int_equal(lf_stack_copy_size(&stack, true), sizeof frames + 5);

    lf_stack_frame room[2][3];
    lf_stack whole = lf_stack_copy(&stack, false, room[0]);
    lf_stack borrowing = lf_stack_copy(&stack, true, room[1]);
    memset(text, 0, sizeof text);
    assert_memory_equal(whole.frames[0].name.data, "known", 5);
    assert_memory_equal(whole.frames[1].name.data, "other", 5);
    assert_ptr_equal(borrowing.frames[0].name.data, text);
    assert_memory_equal(borrowing.frames[1].name.data, "other", 5);
    assert_int_equal(borrowing.frames[1].line, 7);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(compaction_keeps_just_the_chains_that_are_referred_to),
        cmocka_unit_test(a_copy_has_its_own_text_unless_it_borrows_that_of_known_code),
    };
    return cmocka_run_group_tests_name("chains", tests, NULL, NULL);
}
