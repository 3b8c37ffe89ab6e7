/* Finding a control group's quota, in a folder that stands for the kernel's. */
#include "base/cgroup.h"
#include "unit.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char root[] = "cgroups-XXXXXX";

static void make_group(const char *name, const char *statistics) {
    char path[256];
    snprintf(path, sizeof path, "%s%s", root, name);
    mkdir(path, 0700);
    snprintf(path, sizeof path, "%s%s/cpu.stat", root, name);
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(statistics, file);
    fclose(file);
}

static lf_time throttled_in(const char *membership) {
    lf_cpu_group group;
    return lf_cpu_group_find(&group, membership, root) ? lf_cpu_group_throttled(&group) : -1;
}

TEST(version_2_gives_the_nearest_quota) {
    make_group("", "usage_usec 5\n");
    make_group("/pod", "usage_usec 5\nnr_periods 9\nnr_throttled 2\nthrottled_usec 700\n");
    make_group("/pod/free", "usage_usec 5\nnr_periods 0\nnr_throttled 0\nthrottled_usec 0\n");
    make_group("/pod/held", "usage_usec 5\nnr_periods 3\nnr_throttled 1\nthrottled_usec 40\n");
    assert_int_equal(throttled_in("0::/pod/held\n"), 40);
    assert_int_equal(throttled_in("0::/pod/free\n"), 700);
    assert_int_equal(throttled_in("1:name=systemd:/\n0::/pod/gone/too\n"), 700);
    assert_int_equal(throttled_in("0::/podium\n"), -1);
    assert_int_equal(throttled_in("0::/\n"), -1);
}

TEST(version_1_counts_nanoseconds_and_may_be_mounted_at_the_group) {
    make_group("/cpu", "nr_periods 4\nnr_throttled 1\nthrottled_time 9000\n");
    make_group("/cpu/web", "nr_periods 4\nnr_throttled 1\nthrottled_time 5000\n");
    assert_int_equal(throttled_in("3:cpuset:/x\n2:cpuacct,cpu:/web\n0::/pod\n"), 5);
    assert_int_equal(throttled_in("0::/pod\n2:cpu,cpuacct:/docker/1234\n"), 9);
    assert_int_equal(throttled_in("3:cpuset:/web\n2:cpuacct:/web\n"), -1);
}

TEST(junk_finds_nothing) {
    char long_name[2000] = "0::/";
    memset(long_name + 4, 'x', sizeof long_name - 6);
    long_name[sizeof long_name - 2] = '\n';
    const char *texts[] = {"", "\n", ":\n", "::\n", "1:,,:\n", "1:cpu\n", "0::/pod", long_name};
    make_group("", "usage_usec 5\n");
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        assert_int_equal(throttled_in(texts[i]), -1);
    }
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_2_gives_the_nearest_quota),
        cmocka_unit_test(version_1_counts_nanoseconds_and_may_be_mounted_at_the_group),
        cmocka_unit_test(junk_finds_nothing),
    };
    if (!mkdtemp(root)) {
        return 1;
    }
    int failed = cmocka_run_group_tests_name("cgroup", tests, NULL, NULL);
    nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    return failed;
}
