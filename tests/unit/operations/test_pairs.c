/* The scoreboard's names, on an injected clock. Each test goes on with the scoreboard of the one
 * before. */
#include "operations/label_pairs.h"
#include "scoreboard/label_text.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

static int64_t now_ms = 1000000;

static uint16_t pair_of(const char *key, const char *value) {
    return lf_pairs_intern(key ? lf_bytes_of(key) : (lf_bytes){0}, lf_bytes_of(value), now_ms);
}

/* As "key=value". */
static const char *text_of(uint16_t pair) {
    static char text[LF_LABELS_TEXT];
    lf_labels_text(&lf_the_scoreboard, &(lf_labels){.pairs = {pair}}, text);
    text[strlen(text)] = '=';
    return text;
}

/* Returns the last pair. */
static uint16_t flood(const char *key, int count) {
    static int serial;
    uint16_t pair = 0;
    for (int i = 0; i < count; i++) {
        char value[32];
        snprintf(value, sizeof value, "id %d", serial++);
        pair = pair_of(key, value);
    }
    return pair;
}

static void a_new_value_has_its_name_once_a_flood_is_over(void **state) {
    (void)state;
    uint16_t held = pair_of("user", "held");
    uint16_t unused = pair_of("user", "unused");
    lf_pairs_hold(held);
    now_ms++;
    assert_string_equal(text_of(flood("user", 100000)), "user=[other]");
    assert_string_equal(text_of(unused), "user=unused");
    now_ms += LF_PAIR_GRACE_MS;
    assert_string_equal(text_of(pair_of("user", "vip")), "user=vip");
    assert_string_equal(text_of(held), "user=held");
    assert_string_equal(text_of(unused), "[other]=[other]");
    assert_int_equal(lf_the_scoreboard.pair_count, 4 + LF_MAX_POSTED_VALUES);
}

static void a_name_that_comes_twice_gets_in_while_the_flood_lasts(void **state) {
    (void)state;
    for (int i = 0; i < 10; i++, now_ms += 500) {
        assert_string_equal(text_of(flood(NULL, 1000)), "operation=[other]");
    }
    assert_string_equal(text_of(pair_of(NULL, "checkout")), "operation=[other]");
    flood(NULL, 10);
    uint16_t checkout = pair_of(NULL, "checkout");
    assert_string_equal(text_of(checkout), "operation=checkout");
    assert_int_equal(
        lf_the_scoreboard.counters[lf_scoreboard_pair(&lf_the_scoreboard, checkout)->counter].name,
        checkout);
    assert_int_equal(lf_the_scoreboard.counter_count, LF_MAX_OPERATIONS + 1);
}

static void a_name_stays_until_its_counts_have_been_read(void **state) {
    (void)state;
    uint16_t checkout = pair_of(NULL, "checkout");
    lf_the_scoreboard.counters[lf_scoreboard_pair(&lf_the_scoreboard, checkout)->counter].bins[7] =
        1;
    now_ms += 60000;
    flood(NULL, 1000);
    assert_string_equal(text_of(checkout), "operation=checkout");
}

static void floods_of_keys_and_of_all_values_pass_too(void **state) {
    (void)state;
    for (int round = 0; round < 40; round++, now_ms += LF_PAIR_GRACE_MS) {
        char key[32];
        snprintf(key, sizeof key, "first%d", round);
        assert_string_equal(strchr(text_of(pair_of(key, "named")), '='), "=named");
        for (int i = 0; i < 100; i++) {
            snprintf(key, sizeof key, "key%d.%d", round, i);
            flood(key, 50);
        }
        assert_string_equal(text_of(pair_of("late", "1")), "[other]=[other]");
    }
    assert_true(lf_the_scoreboard.pair_count <= LF_MAX_PAIRS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_value_has_its_name_once_a_flood_is_over),
        cmocka_unit_test(a_name_that_comes_twice_gets_in_while_the_flood_lasts),
        cmocka_unit_test(a_name_stays_until_its_counts_have_been_read),
        cmocka_unit_test(floods_of_keys_and_of_all_values_pass_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
