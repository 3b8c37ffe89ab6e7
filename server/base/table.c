#include "base/table.h"

#include "base/hash.h"

enum { FEWEST_CHAINS = 16 };

lf_table lf_table_of(lf_budget *budget, size_t row_size, size_t key_size) {
    return (lf_table){.rows = lf_array_of(budget, row_size), .key_size = (uint32_t)key_size};
}

static uint32_t *chain_of(const lf_table *table, const void *key) {
    return &table->chains[lf_hash_bytes(0, key, table->key_size) & (table->chain_count - 1)];
}

static void link_row(lf_table *table, uint32_t index) {
    lf_row *row = lf_table_at(table, index);
    uint32_t *chain = chain_of(table, row + 1);
    row->next = *chain;
    *chain = index;
}

void lf_table_reindex(lf_table *table) {
    if (table->chain_count) {
        memset(table->chains, 0xff, table->chain_count * sizeof *table->chains);
        for (uint32_t i = 0; i < table->rows.count; i++) {
            link_row(table, i);
        }
    }
}

/* Failing to grow only makes the chains longer. */
static bool fit_chains(lf_table *table) {
    uint32_t count = FEWEST_CHAINS;
    while (count <= table->rows.count) {
        count *= 2;
    }
    uint32_t *chains = lf_realloc(table->rows.budget, table->chains, count * sizeof *chains);
    if (!chains) {
        return false;
    }
    table->chains = chains;
    table->chain_count = count;
    return true;
}

bool lf_table_reserve(lf_table *table, size_t more) {
    if (!table->chain_count && fit_chains(table)) {
        lf_table_reindex(table);
    }
    return table->chain_count && lf_array_reserve(&table->rows, more);
}

uint32_t lf_table_find(const lf_table *table, const void *key) {
    uint32_t index = table->chain_count ? *chain_of(table, key) : LF_NO_ROW;
    while (index != LF_NO_ROW) {
        const lf_row *row = lf_table_at(table, index);
        /* With a constant size the compiler needs no call, and most keys have this one. */
        const size_t word = sizeof(uint64_t);
        if (table->key_size == word ? !memcmp(row + 1, key, word)
                                    : !memcmp(row + 1, key, table->key_size)) {
            break;
        }
        index = row->next;
    }
    return index;
}

uint32_t lf_table_add(lf_table *table, const void *key) {
    uint32_t index = table->rows.count;
    if (index >= table->chain_count && fit_chains(table)) {
        lf_table_reindex(table);
    }
    if (!table->chain_count || !lf_array_append(&table->rows, NULL, 1)) {
        return LF_NO_ROW;
    }
    memcpy((lf_row *)lf_table_at(table, index) + 1, key, table->key_size);
    link_row(table, index);
    return index;
}

uint32_t lf_table_intern(lf_table *table, const void *key) {
    uint32_t index = lf_table_find(table, key);
    return index != LF_NO_ROW ? index : lf_table_add(table, key);
}

void lf_table_mark_all(lf_table *table, uint32_t mark) {
    for (uint32_t i = 0; i < table->rows.count; i++) {
        *lf_table_mark(table, i) = mark;
    }
}

uint32_t lf_table_renumber(lf_table *table) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < table->rows.count; i++) {
        if (*lf_table_mark(table, i)) {
            *lf_table_mark(table, i) = ++kept;
        }
    }
    return kept;
}

void lf_table_sweep(lf_table *table) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < table->rows.count; i++) {
        if (*lf_table_mark(table, i)) {
            memmove(lf_table_at(table, kept++), lf_table_at(table, i), table->rows.item_size);
        }
    }
    table->rows.count = kept;
    lf_array_trim(&table->rows);
    if (kept < table->chain_count / 2) {
        fit_chains(table);
    }
    lf_table_reindex(table);
}

void lf_table_remove(lf_table *table, uint32_t index) {
    lf_table_mark_all(table, 1);
    *lf_table_mark(table, index) = 0;
    lf_table_sweep(table);
}

void lf_table_clear(lf_table *table) {
    table->rows.count = 0;
    lf_table_reindex(table);
}

void lf_table_release(lf_table *table) {
    lf_array_release(&table->rows);
    lf_free(table->rows.budget, table->chains);
    table->chains = NULL;
    table->chain_count = 0;
}
