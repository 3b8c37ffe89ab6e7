/* To misjudge where a literal ends would turn the next one inside out, and show its content. So
 * whatever could be read in two ways is LF_TOKEN_UNCERTAIN. */
#include "operations/sql_tokens.h"

/* As a token's size. */
#define UNCERTAIN SIZE_MAX

typedef enum { BACKSLASH_IS_PLAIN, BACKSLASH_ESCAPES, BACKSLASH_MAY_ESCAPE } backslash_rule;

/* 0 past the end. */
static char at(lf_bytes text, size_t index) {
    return index < text.size ? text.data[index] : '\0';
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* Unlike <ctype.h>, these do not follow the locale. */
static bool is_letter(char c) {
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || (unsigned char)c >= 0x80;
}

static bool is_space(char c) {
    return (unsigned char)c <= ' ';
}

static size_t end_of_word(lf_bytes text, size_t from) {
    while (is_letter(at(text, from)) || is_digit(at(text, from)) || at(text, from) == '$') {
        from++;
    }
    return from;
}

static size_t end_of(lf_bytes text, size_t from, lf_bytes closing) {
    const char *found = memmem(text.data + from, text.size - from, closing.data, closing.size);
    return found ? (size_t)(found - text.data) + closing.size : UNCERTAIN;
}

bool lf_sql_is_keyword(lf_bytes word, const char *keywords) {
    for (; *keywords; keywords = strchr(keywords, ' ') + 1) {
        size_t same = 0;
        while (same < word.size && keywords[same] != ' ' &&
               (word.data[same] & ~0x20) == keywords[same]) {
            same++;
        }
        if (same == word.size && keywords[same] == ' ') {
            return true;
        }
    }
    return false;
}

/* `from` is at the opening quote. */
static size_t end_of_quoted(lf_bytes text, size_t from, backslash_rule rule) {
    char quote = text.data[from];
    for (size_t i = from + 1; i < text.size; i++) {
        if (text.data[i] == '\\' && rule != BACKSLASH_IS_PLAIN) {
            if (at(text, ++i) == quote && rule == BACKSLASH_MAY_ESCAPE) {
                break;
            }
        } else if (text.data[i] == quote && at(text, ++i) != quote) {
            return i;
        }
    }
    return UNCERTAIN;
}

/* PostgreSQL has `standard_conforming_strings`, and MySQL `NO_BACKSLASH_ESCAPES`. */
static size_t end_of_string(lf_bytes text, size_t from, lf_sql_dialect dialect) {
    char quote = text.data[from];
    if (dialect == LF_SQL_OTHER && at(text, from + 1) == quote && at(text, from + 2) == quote) {
        return UNCERTAIN; /* BigQuery's triple quotes */
    }
    return end_of_quoted(text, from,
                         dialect == LF_SQL_SQLITE ? BACKSLASH_IS_PLAIN : BACKSLASH_MAY_ESCAPE);
}

/* Oracle's q'[...]'. `from` is at the quote. */
static size_t end_of_delimited(lf_bytes text, size_t from) {
    static const char opening[] = "[({<";
    char closing[] = {at(text, from + 1), '\''};
    if (!closing[0] || (unsigned char)closing[0] >= 0x80) {
        return UNCERTAIN;
    }
    const char *bracket = strchr(opening, closing[0]);
    if (bracket) {
        closing[0] = "])}>"[bracket - opening];
    }
    return end_of(text, from + 2, (lf_bytes){closing, sizeof closing});
}

/* A word, or a string with a prefix. */
static size_t read_word(lf_bytes text, lf_sql_dialect dialect, lf_token_kind *kind) {
    lf_bytes word = {text.data, end_of_word(text, 0)};
    *kind = LF_TOKEN_VALUE;
    if (at(text, word.size) == '\'') {
        if (dialect == LF_SQL_POSTGRESQL && lf_sql_is_keyword(word, "E ")) {
            return end_of_quoted(text, word.size, BACKSLASH_ESCAPES);
        }
        if (dialect == LF_SQL_OTHER && lf_sql_is_keyword(word, "Q NQ ")) {
            return end_of_delimited(text, word.size);
        }
        if (word.data[0] == '_' || lf_sql_is_keyword(word, "B E N X ")) {
            return end_of_string(text, word.size, dialect);
        }
        if (dialect == LF_SQL_OTHER) {
            return UNCERTAIN; /* it may be in SQL Server's [owner's name] */
        }
    }
    *kind = LF_TOKEN_WORD;
    return word.size;
}

static size_t end_of_number(lf_bytes text) {
    size_t size = end_of_word(text, 1);
    while (at(text, size) == '.' ||
           ((at(text, size) == '+' || at(text, size) == '-') &&
            (text.data[size - 1] | 0x20) == 'e' && is_digit(at(text, size + 1)))) {
        size = end_of_word(text, size + 1);
    }
    return size;
}

/* A parameter such as $1, or a string in $tag$. */
static size_t end_of_dollar(lf_bytes text, lf_sql_dialect dialect) {
    size_t size = 1;
    while (is_letter(at(text, size)) || is_digit(at(text, size))) {
        size++;
    }
    bool is_tag = dialect != LF_SQL_SQLITE && at(text, size) == '$' && !is_digit(at(text, 1));
    return is_tag ? end_of(text, size + 1, (lf_bytes){text.data, size + 1}) : size;
}

/* A parameter of the DB-API's `format` or `pyformat`, or 0. */
static size_t end_of_percent(lf_bytes text) {
    size_t type = 1;
    if (at(text, 1) == '(') {
        type = end_of_word(text, 2) + 1;
        type = at(text, type - 1) == ')' ? type : text.size;
    }
    bool is_parameter =
        at(text, type) && strchr("sbt", at(text, type)) && end_of_word(text, type) == type + 1;
    return is_parameter ? type + 1 : 0;
}

static size_t end_of_line(lf_bytes text, lf_sql_dialect dialect) {
    size_t size = 1;
    while (size < text.size && text.data[size] != '\n' &&
           (text.data[size] != '\r' || dialect != LF_SQL_POSTGRESQL)) {
        size++;
    }
    return size;
}

static size_t end_of_comment(lf_bytes text, lf_sql_dialect dialect) {
    if (at(text, 2) == '!' || (at(text, 2) == 'M' && at(text, 3) == '!')) {
        return UNCERTAIN; /* MySQL and MariaDB run what is inside */
    }
    for (size_t i = 2, depth = 1; i + 1 < text.size; i++) {
        bool opens = text.data[i] == '/' && text.data[i + 1] == '*';
        if (opens && dialect == LF_SQL_OTHER) {
            break;
        }
        if (opens && dialect == LF_SQL_POSTGRESQL) {
            depth++;
            i++;
        } else if (text.data[i] == '*' && text.data[i + 1] == '/') {
            if (!--depth) {
                return i + 2;
            }
            i++;
        }
    }
    return UNCERTAIN;
}

/* 0 if there is no space or comment. */
static size_t end_of_space(lf_bytes text, lf_sql_dialect dialect) {
    char first = text.data[0];
    char second = at(text, 1);
    if (first == '-' && second == '-' && (dialect != LF_SQL_MYSQL || is_space(at(text, 2)))) {
        return end_of_line(text, dialect);
    }
    if (first == '#' && dialect == LF_SQL_MYSQL) {
        return end_of_line(text, dialect);
    }
    if (dialect == LF_SQL_OTHER &&
        ((first == '#' && is_space(second)) || (first == '/' && second == '/'))) {
        return UNCERTAIN; /* a comment in some dialects */
    }
    return first == '/' && second == '*' ? end_of_comment(text, dialect) : is_space(first);
}

/* 0 if there is no value. */
static size_t end_of_value(lf_bytes text, lf_sql_dialect dialect) {
    char second = at(text, 1);
    switch (text.data[0]) {
    case '\'':
        return end_of_string(text, 0, dialect);
    case '$':
        return end_of_dollar(text, dialect);
    case '%':
        return end_of_percent(text);
    case '?':
        return is_digit(second) ? end_of_number(text) : 1;
    case ':':
        /* In PostgreSQL it is part of a slice. */
        return dialect != LF_SQL_POSTGRESQL && (is_letter(second) || is_digit(second))
                   ? end_of_word(text, 1)
                   : 0;
    case '.':
        return is_digit(second) ? end_of_number(text) : 0;
    default:
        return is_digit(text.data[0]) ? end_of_number(text) : 0;
    }
}

static size_t read_token(lf_bytes text, lf_sql_dialect dialect, lf_token_kind *kind) {
    char first = text.data[0];
    if (is_letter(first)) {
        return read_word(text, dialect, kind);
    }
    *kind = LF_TOKEN_NAME;
    if (dialect == LF_SQL_POSTGRESQL ? first == '"' : first == '`') {
        return end_of_quoted(text, 0, BACKSLASH_IS_PLAIN);
    }
    if (first == '[' && dialect == LF_SQL_SQLITE) {
        return end_of(text, 1, lf_bytes_of("]"));
    }
    if (first == '"') {
        *kind = LF_TOKEN_NAME_OR_VALUE;
        return end_of_string(text, 0, dialect);
    }
    size_t size = end_of_space(text, dialect);
    *kind = size ? LF_TOKEN_SPACE : LF_TOKEN_VALUE;
    size = size ? size : end_of_value(text, dialect);
    if (size) {
        return size;
    }
    *kind = LF_TOKEN_SYMBOL;
    return (first == ':' || first == '%') && at(text, 1) == first ? 2 : 1;
}

lf_sql_token lf_sql_next_token(lf_bytes *rest, lf_sql_dialect dialect) {
    lf_sql_token token = {.text = *rest};
    size_t size = read_token(*rest, dialect, &token.kind);
    if (size == UNCERTAIN) {
        token.kind = LF_TOKEN_UNCERTAIN;
    } else {
        token.text.size = size;
    }
    *rest = (lf_bytes){rest->data + token.text.size, rest->size - token.text.size};
    return token;
}
