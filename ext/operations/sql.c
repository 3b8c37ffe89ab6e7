#include "operations/sql.h"

#include "base/utf8.h"
#include "operations/sql_tokens.h"

#define ELLIPSIS "\xe2\x80\xa6"

/* The draft is larger than the result, since an item is folded only once it is whole. */
enum { DRAFT_SIZE = 2048, MAX_LEVELS = 32, LONGEST_COLUMN_LIST = 80 };

/* What is inside a pair of brackets, or the statement itself. The numbers are offsets in the draft.
 */
typedef struct {
    uint16_t opening;
    uint16_t item, item_before; /* where they begin; 0 if there is none */
    bool is_value_list;         /* of IN or ARRAY */
    bool is_column_list;        /* of INSERT */
    bool has_select;            /* or DELETE, so that FROM names a table */
    bool has_assignments;
} sql_level;

typedef struct {
    char text[DRAFT_SIZE];
    size_t size;
    bool is_full;
    bool owes_space;
    size_t columns;       /* where the statement's list of them begins, until its FROM; or 0 */
    bool has_named_table; /* since INTO */
    lf_bytes last, before_last; /* tokens */
    size_t depth;
    sql_level levels[MAX_LEVELS];
} sql_draft;

static char last_character(const sql_draft *draft) {
    return draft->size ? draft->text[draft->size - 1] : '\0';
}

static void append(sql_draft *draft, lf_bytes text) {
    bool has_space = draft->owes_space && !strchr("([", last_character(draft));
    draft->owes_space = false;
    draft->is_full = draft->is_full || draft->size + 1 + text.size > DRAFT_SIZE;
    if (!draft->is_full) {
        draft->text[draft->size] = ' ';
        draft->size += has_space;
        memcpy(draft->text + draft->size, text.data, text.size);
        draft->size += text.size;
    }
}

static bool follows(const sql_draft *draft, const char *keywords) {
    return lf_sql_is_keyword(draft->last, keywords);
}

static bool is_symbol(lf_bytes token, const char *symbols) {
    return token.size == 1 && strchr(symbols, token.data[0]);
}

/* Drops what is from `start` on, and the comma before it, if the same stands before that comma. */
static bool fold_repetition(sql_draft *draft, size_t start) {
    size_t size = draft->size - start;
    const char *item = draft->text + start;
    if (draft->is_full || start > draft->size || start < size + 2 ||
        memcmp(item - 2, ", ", 2) != 0 || memcmp(item - 2 - size, item, size) != 0) {
        return false;
    }
    draft->size = start - 2;
    return true;
}

static void end_item(sql_draft *draft) {
    sql_level *level = &draft->levels[draft->depth];
    bool has_same_size =
        draft->size - level->item + 2 == (size_t)(level->item - level->item_before);
    if (!level->is_value_list || !has_same_size || !fold_repetition(draft, level->item)) {
        level->item_before = level->item;
    }
    level->item = (uint16_t)(draft->size + 2);
}

static void put_symbol(sql_draft *draft, lf_bytes symbol) {
    if (is_symbol(symbol, ",)]")) {
        end_item(draft);
        draft->owes_space = false;
    }
    append(draft, symbol);
    if (is_symbol(symbol, ",")) {
        draft->owes_space = true;
    } else if (is_symbol(symbol, "([") && draft->depth + 1 == MAX_LEVELS) {
        draft->is_full = true;
        draft->columns = 0;
    } else if (is_symbol(symbol, "([")) {
        draft->levels[++draft->depth] = (sql_level){
            .opening = (uint16_t)(draft->size - 1),
            .item = (uint16_t)draft->size,
            .is_value_list = follows(draft, "IN ARRAY "),
            .is_column_list = draft->has_named_table,
        };
        draft->has_named_table = false;
    } else if (is_symbol(symbol, ")]") && draft->depth) {
        fold_repetition(draft, draft->levels[draft->depth--].opening);
    } else if (is_symbol(symbol, ";")) {
        draft->levels[draft->depth] = (sql_level){0};
        draft->has_named_table = false;
    }
}

static void put_value(sql_draft *draft) {
    /* A sign is part of the value. */
    if (is_symbol(draft->last, "-") && is_symbol(draft->before_last, "([,=<>") && !draft->is_full) {
        draft->size--;
        draft->owes_space = false;
    }
    append(draft, lf_bytes_of("?"));
}

/* Savepoints and cursors are given ever new names, and Oracle's passwords need no quotes. */
static bool is_value_word(const sql_draft *draft, lf_bytes word) {
    return follows(draft, "SAVEPOINT DECLARE ") ||
           (follows(draft, "BY ") && lf_sql_is_keyword(draft->before_last, "IDENTIFIED ")) ||
           (lf_sql_is_keyword(word, "TRUE FALSE NULL ") && !follows(draft, "IS NOT "));
}

static void put_word(sql_draft *draft, lf_bytes word) {
    sql_level *level = &draft->levels[draft->depth];
    if (!draft->depth && draft->columns && lf_sql_is_keyword(word, "FROM ")) {
        if (draft->is_full || draft->size - draft->columns > LONGEST_COLUMN_LIST) {
            draft->size = draft->columns;
            draft->is_full = false;
            draft->owes_space = true;
            append(draft, lf_bytes_of(ELLIPSIS));
            draft->owes_space = true;
        }
        draft->columns = 0;
    }
    append(draft, word);
    if (lf_sql_is_keyword(word, "SELECT DELETE ")) {
        level->has_select = true;
        level->is_column_list = false;
        draft->has_named_table = false;
        draft->columns = draft->depth || draft->is_full ? draft->columns : draft->size;
    } else if (lf_sql_is_keyword(word, "INTO VALUE VALUES SET WHERE ")) {
        draft->has_named_table = lf_sql_is_keyword(word, "INTO ") && !level->has_select;
        level->has_assignments = lf_sql_is_keyword(word, "SET ");
    }
}

/* Whether what is in double quotes stands where no string could. */
static bool is_name(const sql_draft *draft, lf_bytes rest) {
    const sql_level *level = &draft->levels[draft->depth];
    bool is_assigned = level->has_assignments &&
                       (follows(draft, "SET ") || is_symbol(draft->last, ",")) &&
                       memchr(rest.data, '=', rest.size < 2 ? rest.size : 2);
    return is_symbol(draft->last, ".") || (rest.size && rest.data[0] == '.') || is_assigned ||
           level->is_column_list || follows(draft, "INTO JOIN UPDATE TABLE ") ||
           (level->has_select && follows(draft, "FROM AS ") &&
            !lf_sql_is_keyword(draft->before_last, "DISTINCT "));
}

static void put_token(sql_draft *draft, lf_sql_token token, lf_bytes rest) {
    if (token.kind == LF_TOKEN_SYMBOL) {
        put_symbol(draft, token.text);
    } else if (token.kind == LF_TOKEN_VALUE || is_value_word(draft, token.text) ||
               (token.kind == LF_TOKEN_NAME_OR_VALUE && !is_name(draft, rest))) {
        put_value(draft);
    } else if (token.kind == LF_TOKEN_WORD) {
        put_word(draft, token.text);
    } else {
        append(draft, token.text);
    }
    draft->before_last = draft->last;
    draft->last = token.text;
}

void lf_sql_strip(lf_bytes sql, lf_sql_dialect dialect, lf_stripped_sql *stripped) {
    sql_draft draft = {0};
    stripped->is_control = false;
    while (sql.size && (!draft.is_full || draft.columns)) {
        lf_sql_token token = lf_sql_next_token(&sql, dialect);
        if (token.kind == LF_TOKEN_SPACE) {
            draft.owes_space = true;
        } else if (token.kind == LF_TOKEN_UNCERTAIN) {
            append(&draft, lf_bytes_of(ELLIPSIS));
        } else {
            stripped->is_control |=
                !draft.size &&
                lf_sql_is_keyword(token.text,
                                  "BEGIN COMMIT ROLLBACK SAVEPOINT RELEASE SET PRAGMA ");
            put_token(&draft, token, sql);
        }
    }
    char whole[LF_MAX_QUERY_SIZE + 8];
    lf_bytes text = {whole, lf_utf8_clean(whole, sizeof whole, (lf_bytes){draft.text, draft.size})};
    bool is_cut = draft.is_full || text.size > LF_MAX_QUERY_SIZE;
    size_t size = lf_utf8_clean(stripped->text, sizeof stripped->text - (is_cut ? 3 : 0), text);
    stripped->size =
        (uint16_t)(stpcpy(stripped->text + size, is_cut ? ELLIPSIS : "") - stripped->text);
}
