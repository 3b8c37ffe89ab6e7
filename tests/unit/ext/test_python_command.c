/* Python's own options on a command line. */
#include "python_command.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static void the_program_is_found_behind_any_options(void **state) {
    (void)state;
    static const struct {
        const char *words[6]; /* the last names the program */
        const char *module, *script;
        bool skips_site;
    } cases[] = {
        {{"app.py"}, "", "app.py", false},
        {{"-"}, "", "-", false},
        {{"-m", "shop"}, "shop", "", false},
        {{"-mShop"}, "Shop", "", false},
        {{"-um", "shop"}, "shop", "", false},
        {{"-uSmshop"}, "shop", "", true},
        {{"-uc", "-m"}, "", "", false},
        {{"-X", "utf8", "-S", "app.py"}, "", "app.py", true},
        {{"-uW", "-S", "-Wignore::SyntaxWarning", "app.py"}, "", "app.py", false},
        {{"--check-hash-based-pycs", "always", "--", "app.py"}, "", "app.py", false},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        lf_python_command python = {0};
        for (const char *const *word = cases[i].words; *word; word++) {
            assert_int_equal(lf_python_command_take(&python, *word), !word[1]);
        }
        assert_string_equal(python.module ? python.module : "", cases[i].module);
        assert_string_equal(python.script ? python.script : "", cases[i].script);
        assert_int_equal(python.skips_site, cases[i].skips_site);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_program_is_found_behind_any_options)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
