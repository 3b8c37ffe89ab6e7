/* The evidence of a death that needs no process: the control group's files, the stacks that travel
 * with it, and the status in /proc. */
#include "base/cgroup.h"
#include "base/reaped_children.h"
#include "model/death.h"
#include "profiler/process_stat.h"

#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include <cmocka.h>

static char root[64];

static int make_root(void **state) {
    (void)state;
    (void)snprintf(root, sizeof root, "/tmp/liveflame-groups-XXXXXX");
    return !mkdtemp(root);
}

static int remove_one(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts;
    (void)kind;
    (void)place;
    return remove(path);
}

static int remove_root(void **state) {
    (void)state;
    return nftw(root, remove_one, 8, FTW_DEPTH);
}

/* With no text, a folder. */
static void put(const char *name, const char *text) {
    char path[256];
    (void)snprintf(path, sizeof path, "%s/%s", root, name);
    if (!text) {
        assert_int_equal(mkdir(path, 0700), 0);
        return;
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

static void the_lowest_limit_counts_and_the_nearest_kills(void **state) {
    (void)state;
    put("pod", NULL);
    put("pod/memory.max", "1000\n");
    put("pod/memory.current", "900\n");
    put("pod/memory.stat", "anon 600\ninactive_file 200\nactive_file 50\n");
    put("pod/memory.events", "oom 9\noom_kill 7\n");
    put("pod/app", NULL);
    put("pod/app/memory.max", "max\n");
    put("pod/app/memory.events", "oom 3\noom_kill 2\noom_group_kill 0\n");
    lf_memory_group group = lf_memory_group_find("0::/pod/app\n", root);
    assert_int_equal(group.limit, 1000);
    assert_int_equal(group.used, 650);
    assert_int_equal(group.oom_kills, 2);
    assert_int_equal(lf_memory_group_find("", root).oom_kills, -1);
}

static void a_container_of_version_1_sees_its_group_as_the_root(void **state) {
    (void)state;
    static const char membership[] = "5:cpu:/docker/a\n4:memory:/docker/a\n0::/\n";
    put("memory", NULL);
    put("memory/memory.limit_in_bytes", "9223372036854771712\n");
    put("memory/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 4\n");
    assert_int_equal(lf_memory_group_find(membership, root).limit, 0);
    put("memory/memory.limit_in_bytes", "4096\n");
    assert_int_equal(lf_memory_group_find(membership, root).limit, 4096);
    assert_int_equal(lf_memory_group_find(membership, root).oom_kills, 4);
}

static void a_deep_stack_keeps_its_inner_frames_and_junk_is_no_stack(void **state) {
    (void)state;
    enum { DEPTH = 500 };
    static const lf_frame frames[] = {{"descend", "app.py", 3, 1}, {"keep", "cache.py", 12, 10}};
    static lf_profile_stack nodes[DEPTH];
    for (uint32_t i = 0; i < DEPTH; i++) {
        nodes[i] = (lf_profile_stack){i ? i - 1 : LF_NONE, i == DEPTH - 1, 77};
    }
    static lf_held_stack held;
    lf_held_stack_fill(&held, &(lf_stack_tree){frames, nodes, 2, DEPTH}, DEPTH - 1);
    assert_int_equal(held.bytes, 77);

    lf_budget budget = {.limit = 1 << 20};
    lf_stacks stacks;
    assert_true(lf_stacks_init(&stacks, &budget));
    const lf_node *leaf = lf_stacks_node(&stacks, lf_held_stack_intern(&held, &stacks));
    assert_string_equal(lf_stacks_frame(&stacks, leaf->frame).function, "keep");
    assert_int_equal(lf_stacks_frame(&stacks, leaf->frame).line, 12);
    const lf_node *caller = lf_stacks_node(&stacks, leaf->parent);
    assert_string_equal(lf_stacks_frame(&stacks, caller->frame).file, "app.py");

    memset(held.frames, 0xff, sizeof held.frames);
    assert_int_equal(lf_held_stack_intern(&held, &stacks), LF_NONE);
    held.size = UINT32_MAX;
    assert_int_equal(lf_held_stack_intern(&held, &stacks), LF_NONE);
    lf_stacks_release(&stacks);
}

static void a_status_comes_from_a_zombie_or_once_from_the_hosts_wait(void **state) {
    (void)state;
    lf_process_stat stat;
    assert_true(lf_process_parse_stat(
        "71 (a) b) Z 70 70 70 0 -1 4228172 9 0 0 0 0 0 0 0 20 0 1 0 555 0 0 18446744073709551615 0 "
        "0 0 0 0 0 0 0 0 1 0 0 17 1 0 0 0 0 0 0 0 0 0 0 0 0 139\n",
        &stat));
    assert_true(stat.is_exiting);
    assert_int_equal(stat.wait_status, 139);

    int status = 0;
    lf_reaped_add(71, 9);
    assert_false(lf_reaped_take(71 + 256, &status));
    assert_true(lf_reaped_take(71, &status));
    assert_int_equal(status, 9);
    assert_false(lf_reaped_take(71, &status));
}

int main(void) {
#define WITH_ROOT(name) cmocka_unit_test_setup_teardown(name, make_root, remove_root)
    const struct CMUnitTest tests[] = {
        WITH_ROOT(the_lowest_limit_counts_and_the_nearest_kills),
        WITH_ROOT(a_container_of_version_1_sees_its_group_as_the_root),
        cmocka_unit_test(a_deep_stack_keeps_its_inner_frames_and_junk_is_no_stack),
        cmocka_unit_test(a_status_comes_from_a_zombie_or_once_from_the_hosts_wait),
    };
    return cmocka_run_group_tests_name("deaths", tests, NULL, NULL);
}
