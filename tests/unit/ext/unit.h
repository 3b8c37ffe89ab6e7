/* cmocka, with the headers that it wants first. */
#ifndef LF_TESTS_EXT_UNIT_H
#define LF_TESTS_EXT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

#endif
