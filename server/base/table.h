/* Numbered rows with a hash index. One thread at a time; not for the signal handler.
 *
 *   row = lf_row | key, without padding | anything else
 *
 * Collecting garbage needs no memory, and keeps the rows in order:
 * unmark, keep the rows in use, renumber, move every reference, sweep. */
#ifndef LF_BASE_TABLE_H
#define LF_BASE_TABLE_H

#include "base/array.h"

#define LF_NO_ROW 0xffffffffU

typedef struct {
    uint32_t next; /* in the hash chain */
    uint32_t mark; /* the owner's scratch */
} lf_row;

typedef struct {
    lf_array rows;
    uint32_t *chains;
    uint32_t chain_count; /* 0, or a power of two */
    uint32_t key_size;
} lf_table;

lf_table lf_table_of(lf_budget *budget, size_t row_size, size_t key_size);

static inline void *lf_table_at(const lf_table *table, uint32_t index) {
    return lf_array_at(&table->rows, index);
}

/* The same, but NULL for LF_NO_ROW. */
static inline void *lf_table_get(const lf_table *table, uint32_t index) {
    return index == LF_NO_ROW ? NULL : lf_table_at(table, index);
}

static inline uint32_t *lf_table_mark(const lf_table *table, uint32_t index) {
    return &((lf_row *)lf_table_at(table, index))->mark;
}

/* Makes room for `more` rows. */
bool lf_table_reserve(lf_table *table, size_t more);

/* Each returns an index, or LF_NO_ROW. A new row is zeros but for its key. */
uint32_t lf_table_find(const lf_table *table, const void *key);
uint32_t lf_table_add(lf_table *table, const void *key);
uint32_t lf_table_intern(lf_table *table, const void *key);

/* Unless `may_add`, it only finds. */
static inline uint32_t lf_table_intern_if(lf_table *table, const void *key, bool may_add) {
    return may_add ? lf_table_intern(table, key) : lf_table_find(table, key);
}

void lf_table_mark_all(lf_table *table, uint32_t mark);

/* Gives each marked row its index after the sweep, and returns their number. */
uint32_t lf_table_renumber(lf_table *table);

/* Keeps or moves. Both must see the same references, so one function passes each to either.
 * A reference may be LF_NO_ROW, and then stays so. */
typedef void lf_table_action(const lf_table *table, uint32_t *reference);

static inline void lf_table_keep(const lf_table *table, uint32_t *reference) {
    if (*reference != LF_NO_ROW) {
        *lf_table_mark(table, *reference) = 1;
    }
}

static inline void lf_table_move(const lf_table *table, uint32_t *reference) {
    if (*reference != LF_NO_ROW) {
        *reference = *lf_table_mark(table, *reference) - 1;
    }
}

/* Drops the unmarked rows, and indexes the others by the keys that they have now. If nothing refers
 * to the rows by index, they need no renumbering first. */
void lf_table_sweep(lf_table *table);

/* Drops one row, and keeps the others in order. It overwrites their marks. */
void lf_table_remove(lf_table *table, uint32_t index);

/* After keys have been changed in place. */
void lf_table_reindex(lf_table *table);

/* Forgets the rows, but leaves their bytes in place. */
void lf_table_clear(lf_table *table);

/* Frees the memory. The table is then empty, and usable. */
void lf_table_release(lf_table *table);

#endif
