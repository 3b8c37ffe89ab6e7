/* Which files are read, how they are decoded, and what their lines weigh. */
#include "api/source.h"
#include "model/notebook_cells.h"
#include "support.h"

#include <fcntl.h>
#include <ftw.h>
#include <semaphore.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[64];

static atomic_bool disk_hangs;
static sem_t disk_answers;

/* The linker sends every `read` to the second. */
ssize_t real_read(int descriptor, void *out, size_t size) __asm__("__real_read");
ssize_t slow_read(int descriptor, void *out, size_t size) __asm__("__wrap_read");

ssize_t slow_read(int descriptor, void *out, size_t size) {
    if (atomic_exchange(&disk_hangs, false)) {
        sem_wait(&disk_answers);
    }
    return real_read(descriptor, out, size);
}

static int enter_folder(void **state) {
    (void)state;
    snprintf(folder, sizeof folder, P_tmpdir "/liveflame-source-XXXXXX");
    return !mkdtemp(folder) || chdir(folder);
}

static int remove_one(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static int remove_folder(void **state) {
    (void)state;
    return chdir("/") || nftw(folder, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

static const char *make(const char *name, const char *content) {
    int file = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    assert_int_equal(write(file, content, strlen(content)), strlen(content));
    close(file);
    return name;
}

static const cJSON *reply_for(const char *name, const char *const *roots) {
    lf_source_file found;
    lf_source_read(&found, name, roots, &rig.replies);
    lf_whole_profile saved = saved_of((lf_query){.lines = true});
    saved.source = &(lf_source){
        name, found.note[0] ? found.note : NULL, {found.text.data, found.text.size}, false};
    const cJSON *json = json_of(export(&saved, (lf_encoding){.format = LF_FORMAT_SOURCE}));
    lf_buffer_release(&found.text);
    return json;
}

static const char *text_of(const char *content) {
    return printed_at(reply_for(make("a.py", content), NULL), "text");
}

static void assert_refused(const char *name, const char *why) {
    const cJSON *json = reply_for(name, NULL);
    assert_true(cJSON_IsNull(at(json, "text")));
    assert_has(text_at(json, "note"), why);
}

static void lines_end_as_python_has_them(void **state) {
    (void)state;
    assert_string_equal(text_of(""), "[]");
    assert_string_equal(text_of("a\n\nb\r\nc\rd\fe"), "[\"a\",\"\",\"b\",\"c\",\"d\\fe\"]");
    assert_string_equal(text_of("a\r"), "[\"a\"]");
    static char long_line[20000];
    memset(long_line, 1, sizeof long_line - 3);
    memcpy(long_line + sizeof long_line - 3, "\nb", 3);
    const cJSON *json = reply_for(make("a.py", long_line), NULL);
    assert_int_equal(strlen(text_at(json, "text.0")), 1024);
    assert_string_equal(text_at(json, "text.1"), "b");
}

static void the_declared_encoding_is_followed(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"\xef\xbb\xbf"
         "é",
         "[\"é\"]"},
        {"# -*- coding: latin-1 -*-\n\xe9", ",\"é\"]"},
        {"#!/usr/bin/python\r\n# vim: fileencoding=koi8_r\r\n\xd6", ",\"ж\"]"},
        {"\n#coding=euc_jp\n\xb4\xd8", ",\"関\"]"},
        {"# coding: cp1252\n\x80\x81!", ",\"€\xef\xbf\xbd!\"]"},
        {"# coding: utf_8\né", ",\"é\"]"},
        {"# coding: no-such\na\xe9", ",\"a\xef\xbf\xbd\"]"},
        {"pass\n# coding: latin-1\né", ",\"é\"]"},
        {"#\n#\n# coding: latin-1\né", ",\"é\"]"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_has(text_of(cases[i][0]), cases[i][1]);
    }
}

static void only_python_source_is_shown(void **state) {
    (void)state;
    assert_refused(make("secrets.env", "KEY=1"), "not Python source");
    assert_refused(make("deploy", "#!/bin/sh\npython"), "not Python source");
    assert_int_equal(symlink("secrets.env", "link.py"), 0);
    assert_refused("link.py", "not Python source");

    assert_string_equal(
        text_at(reply_for(make("tool", "#!/usr/bin/env python3\nx"), NULL), "text.1"), "x");
    assert_int_equal(symlink(make("real.py", "y"), "alias"), 0);
    assert_string_equal(text_at(reply_for("alias", NULL), "text.0"), "y");
}

static void a_template_is_shown_by_its_real_name(void **state) {
    (void)state;
    assert_string_equal(text_at(reply_for(make("page.html", "<p>"), NULL), "text.0"), "<p>");
    assert_int_equal(mkdir("templates", 0700), 0);
    assert_string_equal(text_at(reply_for(make("templates/a.txt", "Hi"), NULL), "text.0"), "Hi");
    assert_int_equal(symlink("../keys.txt", "templates/link.html"), 0);
    assert_refused(make("keys.txt", "KEY=1"), "not Python source");
    assert_refused("templates/link.html", "not Python source");
}

static void a_cell_is_shown_by_each_number_that_it_has_had(void **state) {
    (void)state;
    char name[LF_CELL_NAME_SIZE] = "";
    lf_cells_add(lf_bytes_of("/k/1.py"), 9, lf_bytes_of("silent"));
    lf_cells_add(lf_bytes_of("/k/2.py"), 9, lf_bytes_of("# coding: latin-1\né"));
    lf_cells_add(lf_bytes_of("/k/2.py"), 100, lf_bytes_of("# coding: latin-1\né"));
    assert_int_equal(lf_cell_name(lf_bytes_of("/k/3.py"), name), 0);
    assert_int_equal(lf_cell_name(lf_bytes_of("/k/2.py"), name), strlen("Cell In[100]"));
    assert_string_equal(name, "Cell In[100]");
    assert_string_equal(text_at(reply_for("Cell In[9]", NULL), "text.1"), "é");
    assert_string_equal(text_at(reply_for(name, NULL), "text.1"), "é");
    assert_refused("Cell In[10]", "not on disk");
}

static void what_cannot_be_read_says_why(void **state) {
    (void)state;
    assert_refused("<string>", "no file");
    assert_refused("missing.py", "not on disk");
    make("archive.zip", "PK");
    assert_refused("archive.zip/a.py", "in an archive");
    assert_int_equal(mkfifo("pipe.py", 0600), 0);
    assert_refused("pipe.py", "not a regular file");
    assert_int_equal(mkdir("folder.py", 0700), 0);
    assert_refused("folder.py", "not a regular file");
    assert_int_equal(symlink("loop.py", "loop.py"), 0);
    assert_refused("loop.py", "cannot be read: ");
    assert_int_equal(truncate(make("huge.py", ""), LF_MAX_SOURCE + 1), 0);
    assert_refused("huge.py", "over 2 MiB");
    assert_int_equal(truncate("huge.py", LF_MAX_SOURCE), 0);
    rig.replies.limit = 4 * MIB;
    assert_refused("huge.py", "memory limit");
}

static void a_disk_that_hangs_is_given_up_until_it_answers(void **state) {
    (void)state;
    sem_init(&disk_answers, 0, 0);
    disk_hangs = true;
    assert_refused(make("remote.py", "late"), "does not answer");
    assert_refused(make("local.py", "soon"), "does not answer");
    sem_post(&disk_answers);
    while (cJSON_IsNull(at(reply_for("local.py", NULL), "text"))) {
        usleep(1000);
    }
    assert_string_equal(printed_at(reply_for("local.py", NULL), "text"), "[\"soon\"]");
}

static void a_relative_name_is_found_under_a_root(void **state) {
    (void)state;
    assert_int_equal(mkdir("root", 0700), 0);
    make("root/moved.py", "z");
    const char *const roots[] = {"nowhere", "root", NULL};
    assert_string_equal(text_at(reply_for("moved.py", roots), "text.0"), "z");
}

static void lines_weigh_what_ran_on_and_under_them(void **state) {
    (void)state;
    put_sample(EPOCH, 0, put_mixed("f a.py 9;f a.py 9;f a.py 3"), 1, 0, false);
    put_sample(EPOCH, 0, put_mixed("f a.py 9;f a.py 9"), 20, 0, false);
    put_sample(EPOCH, 0, put_mixed("f a.py 3;inflate a.py 0"), 300, 0, false);
    put_sample(EPOCH, 0, put_mixed("f a.py 5;g b.py 3"), 4000, 0, false);
    put_sample(EPOCH, 0, put_mixed("g b.py 7"), 50000, 0, false);
    put_sample(EPOCH, 0, put_mixed("f a.py 8"), 0, 7, false);
    commit(EPOCH);
    const cJSON *json = reply_for("a.py", NULL);
    assert_int_equal(number_at(json, "total"), 54321);
    assert_string_equal(printed_at(json, "lines"), "[{\"line\":3,\"self\":301,\"total\":301},"
                                                   "{\"line\":5,\"self\":0,\"total\":4000},"
                                                   "{\"line\":9,\"self\":20,\"total\":21}]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RIG_TEST(lines_end_as_python_has_them),
        RIG_TEST(the_declared_encoding_is_followed),
        RIG_TEST(only_python_source_is_shown),
        RIG_TEST(a_template_is_shown_by_its_real_name),
        RIG_TEST(a_cell_is_shown_by_each_number_that_it_has_had),
        RIG_TEST(what_cannot_be_read_says_why),
        RIG_TEST(a_disk_that_hangs_is_given_up_until_it_answers),
        RIG_TEST(a_relative_name_is_found_under_a_root),
        RIG_TEST(lines_weigh_what_ran_on_and_under_them),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
