/* What is left of a statement once its values are taken out. */
#include "operations/sql.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static lf_stripped_sql stripped;

static const char *strip(lf_sql_dialect dialect, const char *sql) {
    lf_sql_strip(lf_bytes_of(sql), dialect, &stripped);
    return stripped.text;
}

#define assert_strips(dialect, sql, text) assert_string_equal(strip(LF_SQL_##dialect, sql), text)

static void literals_and_parameters_become_question_marks(void **state) {
    (void)state;
    for (lf_sql_dialect dialect = 0; dialect < LF_SQL_DIALECTS; dialect++) {
        assert_string_equal(
            strip(dialect, "select a1,b\n  from t where c='it''s' and d = -1.5e+3 or e=0xFF, .5"),
            "select a1, b from t where c=? and d = ? or e=?, ?");
        assert_string_equal(strip(dialect, "f(%s, %(name)s, ?, ?12, $3, x'ff', N'a', true) %% 2"),
                            "f(?, ?, ?, ?, ?, ?, ?, ?) %% ?");
        assert_string_equal(strip(dialect, "a IS NOT NULL /* user='x' */ AND b = NULL -- it's\n;"),
                            "a IS NOT NULL AND b = ? ;");
        assert_string_equal(strip(dialect, "a = 'secret with no end"), "a = …");
        assert_string_equal(strip(dialect, "a - 1"), "a - ?");
    }
    assert_strips(SQLITE, "a = :name", "a = ?");
}

static void postgresql_has_its_own_quoting(void **state) {
    (void)state;
    assert_strips(POSTGRESQL, "a = $$it's$$ AND b = $k$ $$ secret $k$", "a = ? AND b = ?");
    assert_strips(POSTGRESQL, "a = E'\\' secret' AND b = U&'secret'", "a = ? AND b = U&?");
    assert_strips(POSTGRESQL, "\"it's\" = 'secret'::text", "\"it's\" = ?::text");
    assert_strips(POSTGRESQL, "/* /* it's */ secret */ a$b$ = 'secret'", "a$b$ = ?");
    assert_strips(POSTGRESQL, "a = 'x\\' AND b = 'secret'", "a = …");
    assert_strips(POSTGRESQL, "a -- note\r= 'x\nsecret'", "a = ?");
}

static void mysql_has_its_own_quoting(void **state) {
    (void)state;
    assert_strips(MYSQL, "`it's` = \"secret\" # it's\n AND b = _utf8mb4'a\\\\'",
                  "`it's` = ? AND b = ?");
    assert_strips(MYSQL, "a = 'x\\' secret'", "a = …");
    assert_strips(MYSQL, "1--'x\nsecret'", "?--?");
    assert_strips(MYSQL, "a /*! = '*/ secret' */", "a …");
    assert_strips(MYSQL, "CREATE USER u IDENTIFIED WITH p AS \"secret\"",
                  "CREATE USER u IDENTIFIED WITH p AS ?");
}

static void an_unknown_dialect_may_have_any_quoting(void **state) {
    (void)state;
    assert_strips(OTHER, "a = q'[it's secret]' AND b = nq'!it's!'", "a = ? AND b = ?");
    assert_strips(OTHER, "[it's] = 'secret'", "[…");
    assert_strips(OTHER, "a = '''it's secret'''", "a = …");
    assert_strips(OTHER, "a = ['secret', 1]", "a = [?, ?]");
    assert_strips(OTHER, "ALTER USER u IDENTIFIED BY secret", "ALTER USER u IDENTIFIED BY ?");
}

static void double_quotes_are_kept_only_where_they_must_be_a_name(void **state) {
    (void)state;
    assert_strips(SQLITE,
                  "SELECT \"t\".\"a\" AS \"b\", \"secret\" FROM \"t\" WHERE [it's] = \"secret\"",
                  "SELECT \"t\".\"a\" AS \"b\", ? FROM \"t\" WHERE [it's] = ?");
    assert_strips(SQLITE, "INSERT INTO \"t\" (\"a\", \"b\") VALUES (\"secret\", 'x\\')",
                  "INSERT INTO \"t\" (\"a\", \"b\") VALUES (?, ?)");
    assert_strips(SQLITE, "INSERT INTO t VALUES (\"secret\")", "INSERT INTO t VALUES (?)");
    assert_strips(SQLITE, "INSERT INTO t SELECT f(\"secret\")", "INSERT INTO t SELECT f(?)");
    assert_strips(MYSQL, "INSERT INTO t (SELECT \"secret\")", "INSERT INTO t (SELECT ?)");
    assert_strips(SQLITE, "UPDATE \"t\" SET \"a\" = \"secret\", \"b\" = 1",
                  "UPDATE \"t\" SET \"a\" = ?, \"b\" = ?");
    assert_strips(SQLITE, "SELECT a IS DISTINCT FROM \"secret\", trim(a FROM \"secret\")",
                  "SELECT a IS DISTINCT FROM ?, trim(a FROM ?)");
    assert_strips(MYSQL, "SELECT a INTO OUTFILE \"secret\"", "SELECT a INTO OUTFILE ?");
}

static void lists_of_any_length_have_one_text(void **state) {
    (void)state;
    assert_strips(SQLITE, "a IN (1)", "a IN (?)");
    assert_strips(SQLITE, "a in ( 1,-2 , 'x' ) AND f(1, 2)", "a in (?) AND f(?, ?)");
    assert_strips(POSTGRESQL, "a IN ($1::INTEGER, $2::INTEGER) OR ARRAY[1, 2]",
                  "a IN (?::INTEGER) OR ARRAY[?]");
    assert_strips(POSTGRESQL, "(a, b) IN ((1, 2), (3, 4), (5, 6))", "(a, b) IN ((?, ?))");
    assert_strips(MYSQL, "VALUES (1, 'a'), (2, NULL),(3, 'c') RETURNING a",
                  "VALUES (?, ?) RETURNING a");
    assert_strips(SQLITE, "a IN (xb, b, c)", "a IN (xb, b, c)");
}

static const char *repeated(const char *first, const char *piece, int count, const char *last) {
    static char sql[100000];
    char *end = stpcpy(sql, first);
    for (int i = 0; i < count; i++) {
        end = stpcpy(end, piece);
    }
    stpcpy(end, last);
    return sql;
}

static void a_long_statement_keeps_what_tells_it_apart(void **state) {
    (void)state;
    assert_strips(SQLITE, repeated("a IN (", "12345, ", 10000, "6) AND b"), "a IN (?) AND b");
    for (int count = 10; count <= 1000; count *= 10) {
        assert_strips(SQLITE, repeated("SELECT ", "f(t.column), ", count, "b FROM t WHERE c = 1"),
                      "SELECT … FROM t WHERE c = ?");
    }
    strip(LF_SQL_SQLITE, repeated("a", " OR é", 1000, ""));
    assert_in_range(stripped.size, LF_MAX_QUERY_SIZE - 1, LF_MAX_QUERY_SIZE);
    assert_string_equal(stripped.text + stripped.size - 3, "…");
    strip(LF_SQL_SQLITE, repeated("a ", "(", 1000, "'secret'"));
    assert_null(strstr(stripped.text, "secret"));
}

static void transaction_control_is_known_and_has_one_text(void **state) {
    (void)state;
    assert_strips(SQLITE, "SAVEPOINT \"s1400_x7\"", "SAVEPOINT ?");
    assert_true(stripped.is_control);
    assert_strips(POSTGRESQL, " release savepoint sa_savepoint_2", "release savepoint ?");
    assert_true(stripped.is_control);
    strip(LF_SQL_SQLITE, "UPDATE t SET a = 1");
    assert_false(stripped.is_control);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(literals_and_parameters_become_question_marks),
        cmocka_unit_test(postgresql_has_its_own_quoting),
        cmocka_unit_test(mysql_has_its_own_quoting),
        cmocka_unit_test(an_unknown_dialect_may_have_any_quoting),
        cmocka_unit_test(double_quotes_are_kept_only_where_they_must_be_a_name),
        cmocka_unit_test(lists_of_any_length_have_one_text),
        cmocka_unit_test(a_long_statement_keeps_what_tells_it_apart),
        cmocka_unit_test(transaction_control_is_known_and_has_one_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
