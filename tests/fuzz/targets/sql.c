/* Any bytes become short, clean text, and no literal shows in it, whatever the literal holds.
 * Input: a dialect, then the bytes. They are tried as a statement, and as each kind of literal. */
#include "operations/sql.h"
#include "replies.h"

static void strip(lf_bytes sql, lf_sql_dialect dialect, lf_stripped_sql *stripped) {
    lf_sql_strip(sql, dialect, stripped);
    REQUIRE(stripped->size <= LF_MAX_QUERY_SIZE && strlen(stripped->text) == stripped->size);
    REQUIRE(is_clean_text(lf_bytes_of(stripped->text)));
}

/* Quotes `content` as a driver would, twice over, so that a misjudged end would show the second. */
static void check_literal(lf_bytes content, lf_sql_dialect dialect, const char *opening,
                          bool has_backslashes) {
    char quote = opening[strlen(opening) - 1];
    char *sql = scratch(4 * content.size + 64);
    char *end = stpcpy(sql, "a");
    for (int i = 0; i < 2; i++) {
        end = stpcpy(stpcpy(end, " = "), opening);
        for (size_t j = 0; j < content.size; j++) {
            if (content.data[j] == quote || (has_backslashes && content.data[j] == '\\')) {
                *end++ = has_backslashes ? '\\' : quote;
            }
            *end++ = content.data[j];
        }
        *end++ = quote;
    }
    lf_stripped_sql stripped;
    strip((lf_bytes){sql, (size_t)(end - sql)}, dialect, &stripped);
    REQUIRE(!strcmp(stripped.text, "a = ? = ?") || !strcmp(stripped.text, "a = \xe2\x80\xa6"));
}

void fuzz(lf_bytes input) {
    lf_sql_dialect dialect = take_number(&input, 1) % LF_SQL_DIALECTS;
    lf_stripped_sql stripped;
    strip(input, dialect, &stripped);
    for (int has_backslashes = 0; has_backslashes <= (dialect != LF_SQL_SQLITE);
         has_backslashes++) {
        check_literal(input, dialect, "'", has_backslashes);
        if (dialect != LF_SQL_POSTGRESQL) {
            check_literal(input, dialect, "\"", has_backslashes);
        }
    }
    if (dialect == LF_SQL_POSTGRESQL) {
        check_literal(input, dialect, "E'", true);
    }
}
