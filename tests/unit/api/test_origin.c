/* A file's module, and whether it is the user's own. */
#include "analysis/origin.h"
#include "model/user_code.h"
#include "support.h"

static const char *const roots[] = {
    "/srv",
    "/srv/src/",
    "",
    "/venv/lib/python3.13/site-packages",
    "/usr/lib/python3.13",
    "/venv/lib/python3.13/site-packages/old.egg",
    "/venv/lib/python3.13/site-packages/liveflame/_demo",
    "/venv/bin",
    "/home/dev/liveflame/ext",
    NULL,
};

static lf_origin origin_of(const char *file) {
    return lf_origin_of(&(lf_origins){.roots = roots}, &(lf_frame){.function = "f", .file = file});
}

static void files_have_their_modules_and_owners(void **state) {
    (void)state;
    static const struct {
        const char *file;
        const char *module;
        bool own;
    } cases[] = {
        {"/srv/app.py", "app", true},
        {"/srv/shop/cart.py", "shop.cart", true},
        {"/srv/shop/__init__.py", "shop", true},
        {"/srv/src/shop/cart.py", "shop.cart", true},
        {"/srv2/shop/cart.py", "cart", true},
        {"/elsewhere/shop/__init__.py", "shop", true},
        {"/__init__.py", "__init__", true},
        {"./shop/cart.py", "shop.cart", true},
        {"app.py", "app", true},
        {"/srv/bin/worker", "bin.worker", true},
        {"/srv/my-site-packages/a.py", "my-site-packages.a", true},
        {"/srv/liveflame_settings.py", "liveflame_settings", true},
        {"/home/dev/liveflame/app.py", "app", true},
        {"<stdin>", "", true},
        {"<python-input-3>", "", true},
        {"<dynamic-code>", "", true},

        {"/venv/lib/python3.13/site-packages/flask/app.py", "flask.app", false},
        {"/venv/lib/python3.13/site-packages/old.egg/old/a.py", "old.a", false},
        {"/srv/.venv/lib/python3.8/site-packages/six.py", "six", false},
        {"/usr/lib/python3/dist-packages/yaml/__init__.py", "yaml", false},
        {"/usr/lib/python3.13/asyncio/events.py", "asyncio.events", false},
        {"/opt/lib64/python3.14t/json/decoder.py", "json.decoder", false},
        {"/opt/lib/python313.zip/json/decoder.pyc", "json.decoder", false},
        {"/venv/bin/gunicorn", "gunicorn", false},
        {"<frozen importlib._bootstrap>", "importlib._bootstrap", false},
        {"<string>", "", false},
        {"?", "", false},
        {"", "", false},

        {"/home/dev/liveflame/ext/liveflame/_cli.py", "liveflame._cli", false},
        {"/venv/lib/python3.13/site-packages/liveflame/__init__.py", "liveflame", false},
        {"/venv/lib/python3.13/site-packages/liveflame/_demo/shop.py", "liveflame._demo.shop",
         true},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        lf_origin origin = origin_of(cases[i].file);
        if (strcmp(origin.module, cases[i].module) != 0 || origin.own != cases[i].own) {
            fail_msg("%s is <%s>, own %d", cases[i].file, origin.module, origin.own);
        }
    }
}

static void native_frames_have_none(void **state) {
    (void)state;
    lf_origin origin =
        lf_origin_of(&(lf_origins){0}, &(lf_frame){"f", "libz.so", 0, LF_NATIVE_LINE});
    assert_string_equal(origin.module, "");
    assert_false(origin.own);
}

static void context_frames_have_theirs_by_kind(void **state) {
    (void)state;
    static const struct {
        const char *file;
        const char *module;
        lf_context context;
        bool own;
    } cases[] = {
        {"/srv/shop/views.py", "shop.views", LF_CONTEXT_CLASS, true},
        {"", "", LF_CONTEXT_CLASS, true},
        {"/srv/templates/a.html", "", LF_CONTEXT_TEMPLATE, true},
        {"<template>", "", LF_CONTEXT_TEMPLATE, true},
        {"/venv/lib/python3.13/site-packages/django/a.html", "django", LF_CONTEXT_TEMPLATE, false},
        {"", "a.b", LF_CONTEXT_IMPORT, false},
        {"", "", LF_CONTEXT_QUERY, false},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        lf_frame frame = {"a.b", cases[i].file, 0, lf_context_line(cases[i].context)};
        lf_origin origin = lf_origin_of(&(lf_origins){.roots = roots}, &frame);
        assert_string_equal(origin.module, cases[i].module);
        assert_int_equal(origin.own, cases[i].own);
    }
}

static void an_application_is_the_users_where_it_is_installed(void **state) {
    (void)state;
    assert_false(origin_of("/venv/lib/python3.13/site-packages/shop/cart.py").own);
    lf_add_application(lf_bytes_of("shop"));
    assert_true(origin_of("/venv/lib/python3.13/site-packages/shop/cart.py").own);
    assert_true(origin_of("/venv/lib/python3.13/site-packages/shop.py").own);
    assert_false(origin_of("/venv/lib/python3.13/site-packages/shopify/a.py").own);
}

static void what_a_saved_file_says_comes_first(void **state) {
    (void)state;
    const lf_known_file known[] = {{"/a/b.py", "a.b", false}, {"<string>", "made", true}};
    const lf_origins origins = {.known = known, .known_count = 2};
    assert_string_equal(lf_origin_of(&origins, &(lf_frame){.file = "/a/b.py"}).module, "a.b");
    assert_false(lf_origin_of(&origins, &(lf_frame){.file = "/a/b.py"}).own);
    assert_true(lf_origin_of(&origins, &(lf_frame){.file = "<string>"}).own);
    assert_string_equal(lf_origin_of(&origins, &(lf_frame){.file = "/a/c.py"}).module, "c");
}

static void any_name_gives_a_bounded_module(void **state) {
    (void)state;
    static const char *const pieces[] = {
        "/",        ".",   "..",  "lib/",     "python3", "site-packages/",
        "__init__", ".py", "bin", "<frozen ", ">",       "関関関関関関関関関関関関関関関関"};
    for (int round = 0; round < 20000; round++) {
        char file[1024] = "";
        for (uint32_t left = pick(20); left; left--) {
            snprintf(file + strlen(file), sizeof file - strlen(file), "%s",
                     pieces[pick(sizeof pieces / sizeof *pieces)]);
        }
        char *exact = strdup(file);
        lf_origin origin = origin_of(exact);
        free(exact);
        assert_in_range(strnlen(origin.module, sizeof origin.module), 0, strlen(file));
        assert_in_range(strnlen(origin.module, sizeof origin.module), 0, LF_MAX_MODULE);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_have_their_modules_and_owners),
        cmocka_unit_test(native_frames_have_none),
        cmocka_unit_test(context_frames_have_theirs_by_kind),
        cmocka_unit_test(an_application_is_the_users_where_it_is_installed),
        cmocka_unit_test(what_a_saved_file_says_comes_first),
        RIG_TEST(any_name_gives_a_bounded_module),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
