/* The record folder: whole files, its cap, and what gives way. */
#include "recorder/folder.h"
#include "rig.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIZE = 1000, LIMIT = 20 * SIZE };
#define START ((int64_t)1800000000000)

/* As on NFS. */
static bool has_no_nameless_files;
int __real_open64(const char *path, int flags, mode_t mode);
int __wrap_open64(const char *path, int flags, mode_t mode) {
    if (has_no_nameless_files && (flags & O_TMPFILE) == O_TMPFILE) {
        errno = EOPNOTSUPP;
        return -1;
    }
    return __real_open64(path, flags, mode);
}

/* A kill does not need it, and thousands of them would take minutes. */
int __wrap_fdatasync(int descriptor) {
    return fcntl(descriptor, F_GETFD) < 0 ? -1 : 0;
}

static void (*meanwhile)(void);
static lf_folder_write job;

static size_t read_letters(void *source, char *out, size_t capacity) {
    size_t *left = source;
    size_t size = *left < capacity ? *left : capacity;
    memset(out, 'x', size);
    *left -= size;
    if (meanwhile) {
        meanwhile();
    }
    return size;
}

static lf_record_name name_of(uint32_t run, uint32_t started, uint32_t age) {
    return (lf_record_name){START + ((int64_t)started + age) * 1000, 7, run, age, LF_BY_CLOCK};
}

static int put_under(uint64_t limit, lf_record_name name, size_t size) {
    static size_t left;
    left = size;
    job = (lf_folder_write){.limit = limit, .name = name, .read = read_letters, .source = &left};
    snprintf(job.path, sizeof job.path, "%s", folder);
    lf_folder_put(&job);
    return job.error;
}

static void put(lf_record_name name) {
    assert_int_equal(put_under(LIMIT, name, SIZE), 0);
    assert_true(list_folder()->bytes <= LIMIT);
}

static bool exists(lf_record_name name) {
    return !access(in_folder(lf_name_spell(&name).text), F_OK);
}

static void create(const char *name) {
    assert_int_equal(close(creat(in_folder(name), 0600)), 0);
}

static void a_name_is_read_only_as_it_is_spelt(void **state) {
    (void)state;
    lf_record_name name = {START + 123, 4242, 0xf9a1c2e, 7200, LF_FOR_FINDING};
    const char *text = "liveflame-20270115T080000.123Z-4242-0f9a1c2e-7200s-finding.json";
    assert_string_equal(lf_name_spell(&name).text, text);
    lf_record_name read;
    assert_true(lf_name_read(text, &read));
    assert_true(read.written == name.written && read.run == name.run && read.age == 7200);
    for (size_t i = 0; i <= strlen(text); i++) {
        char changed[96] = "";
        snprintf(changed, sizeof changed, "%s", text);
        changed[i] = '_';
        assert_false(lf_name_read(changed, &read));
        changed[i] = '\0';
        assert_int_equal(lf_name_read(changed, &read), i == strlen(text));
    }
}

static void a_file_is_private_and_a_missing_folder_is_made(void **state) {
    (void)state;
    for (int way = 0; way < 2; way++) {
        has_no_nameless_files = way;
        assert_int_equal(remove_folder(NULL), 0);
        put(name_of(1, 0, 0));
        struct stat file;
        assert_int_equal(list_folder()->count, 1);
        assert_int_equal(stat(in_folder(list_folder()->names[0]), &file), 0);
        assert_true(file.st_size == SIZE && (file.st_mode & 0777) == 0600);
        assert_int_equal(put_under(LIMIT, name_of(1, 0, 1), LIMIT / 2 + 1), LF_OVER_LIMIT);
        assert_int_equal(list_folder()->count, 1);
    }
    has_no_nameless_files = false;
}

static void the_oldest_gives_way_but_not_a_runs_last(void **state) {
    (void)state;
    put(name_of(1, 0, 1));
    put(name_of(1, 0, 2));
    for (uint32_t age = 0; age < 200; age++) {
        put(name_of(2, 10, age * 300));
    }
    assert_int_equal(list_folder()->count, 20);
    assert_true(exists(name_of(1, 0, 2)) && exists(name_of(2, 10, 181 * 300)));
}

static void a_crash_loop_spares_the_run_that_died_first(void **state) {
    (void)state;
    put(name_of(1, 0, 3600));
    for (uint32_t run = 2; run < 2000; run++) {
        put(name_of(run, 3600 + run * 3, 1));
    }
    assert_true(exists(name_of(1, 0, 3600)) && exists(name_of(1998, 3600 + 1998 * 3, 1)));

    /* And the dead leave half of the folder to one that lives. */
    for (uint32_t age = 0; age < 30; age++) {
        put(name_of(5000, 10000, age));
    }
    assert_true(exists(name_of(1, 0, 3600)) && exists(name_of(5000, 10000, 21)));
}

static void services_that_share_it_keep_their_newest(void **state) {
    (void)state;
    for (uint32_t age = 0; age < 100; age++) {
        for (uint32_t run = 1; run <= (age < 50 ? 4 : 3); run++) {
            put(name_of(run, 0, age));
        }
    }
    assert_true(exists(name_of(1, 0, 99)) && exists(name_of(2, 0, 99)) &&
                exists(name_of(4, 0, 49)));
}

static void only_our_own_files_are_deleted(void **state) {
    (void)state;
    static const char *const others[] = {"notes.txt", ".liveflame-draft-mine",
                                         "liveflame-20270115T080000.000Z-7-00000009-1s.json.bak",
                                         "copy-liveflame-20270115T080000.000Z-7-00000009-1s.json"};
    for (size_t i = 0; i < 4; i++) {
        create(others[i]);
    }
    lf_record_name link = name_of(9, 0, 2);
    assert_int_equal(symlink("notes.txt", in_folder(lf_name_spell(&link).text)), 0);
    create(lf_name_of_draft(8).text);
    assert_int_equal(utimensat(AT_FDCWD, in_folder(lf_name_of_draft(8).text),
                               (struct timespec[]){{1, 0}, {1, 0}}, 0),
                     0);
    for (uint32_t run = 10; run < 100; run++) {
        assert_int_equal(put_under(2 * SIZE, name_of(run, run * 100, 50), SIZE), 0);
    }
    assert_int_equal(list_folder()->count, 4 + 1 + 2);
    assert_true(exists(link));
    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(access(in_folder(others[i]), F_OK), 0);
    }
}

static void the_number_of_files_is_capped_too(void **state) {
    (void)state;
    for (uint32_t age = 0; age < 1100; age++) {
        lf_record_name name = name_of(1, 0, age);
        create(lf_name_spell(&name).text);
    }
    put(name_of(2, 2000, 0));
    assert_int_equal(list_folder()->count, 1000);
    assert_true(exists(name_of(1, 0, 1099)) && !exists(name_of(1, 0, 0)));
}

static void take_its_descriptor(void) {
    int number = open(in_folder("hosts"), O_WRONLY | O_CREAT, 0600);
    assert_true(dup2(number, job.file.number) >= 0);
    close(number);
}

static void a_descriptor_that_the_host_took_is_left_alone(void **state) {
    (void)state;
    meanwhile = take_its_descriptor;
    assert_int_equal(put_under(LIMIT, name_of(1, 0, 0), SIZE), EBADF);
    meanwhile = NULL;
    assert_true(list_folder()->count == 1 && list_folder()->bytes == 0);
    assert_int_equal(close(job.file.number), 0);
}

enum { LARGE = 300000 };

static void write_for_ever(uint32_t run, int ready) {
    for (uint32_t age = 0; age < 100000; age++) {
        if (put_under(10 * LARGE, name_of(run, run, age), LARGE) ||
            (!age && write(ready, "", 1) != 1)) {
            break;
        }
    }
    _exit(1);
}

static void a_hundred_kills_leave_no_damaged_file(void **state) {
    (void)state;
    unsigned seed = 7;
    for (uint32_t run = 1; run <= 200; run++) {
        has_no_nameless_files = run > 100;
        int ready[2];
        assert_int_equal(pipe(ready), 0);
        pid_t child = fork();
        if (!child) {
            write_for_ever(run, ready[1]);
        }
        close(ready[1]);
        assert_int_equal(read(ready[0], &(char){0}, 1), 1);
        close(ready[0]);
        usleep((useconds_t)rand_r(&seed) % 2000);
        int status = 0;
        assert_true(!kill(child, SIGKILL) && waitpid(child, &status, 0) == child);
        assert_true(WIFSIGNALED(status));

        size_t whole = 0;
        const folder_listing *list = list_folder();
        for (size_t i = 0; i < list->count; i++) {
            struct stat file;
            assert_int_equal(stat(in_folder(list->names[i]), &file), 0);
            bool is_draft = has_no_nameless_files && lf_name_is_draft(list->names[i]);
            assert_true(is_draft || file.st_size == LARGE);
            whole += !is_draft;
        }
        assert_in_range(whole, 1, 10);
    }
    has_no_nameless_files = false;
}

#define FOLDER_TEST(name) cmocka_unit_test_setup_teardown(name, make_folder, remove_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_is_read_only_as_it_is_spelt),
        FOLDER_TEST(a_file_is_private_and_a_missing_folder_is_made),
        FOLDER_TEST(the_oldest_gives_way_but_not_a_runs_last),
        FOLDER_TEST(a_crash_loop_spares_the_run_that_died_first),
        FOLDER_TEST(services_that_share_it_keep_their_newest),
        FOLDER_TEST(only_our_own_files_are_deleted),
        FOLDER_TEST(the_number_of_files_is_capped_too),
        FOLDER_TEST(a_descriptor_that_the_host_took_is_left_alone),
        FOLDER_TEST(a_hundred_kills_leave_no_damaged_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
