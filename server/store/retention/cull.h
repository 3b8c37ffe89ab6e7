/* Picks the lightest of some items, to within a factor of two, without sorting or memory.
 * One thread at a time. */
#ifndef LF_STORE_RETENTION_CULL_H
#define LF_STORE_RETENTION_CULL_H

#include "base/table.h"
#include "model/weights.h"

/* Count each item, say how many must go, and then ask of each in turn. Starts zeroed. */
typedef struct {
    uint32_t of[LF_WEIGHT_CLASSES];
} lf_cull;

static inline void lf_cull_count(lf_cull *cull, lf_weight weight) {
    cull->of[lf_weight_class(weight)]++;
}

static inline void lf_cull_aim(lf_cull *cull, size_t drop) {
    for (int i = 0; i < LF_WEIGHT_CLASSES; i++) {
        cull->of[i] = cull->of[i] < drop ? cull->of[i] : (uint32_t)drop;
        drop -= cull->of[i];
    }
}

static inline bool lf_cull_drops(lf_cull *cull, lf_weight weight) {
    uint32_t *left = &cull->of[lf_weight_class(weight)];
    bool drops = *left > 0;
    *left -= drops;
    return drops;
}

/* Leaves a mark on every row but the `drop` lightest. A row of negative weight always stays. */
static inline void lf_cull_rows(lf_table *table, size_t drop,
                                lf_weight (*weight_of)(const void *row, const void *context),
                                const void *context) {
    lf_cull cull = {0};
    for (uint32_t i = 0; i < table->rows.count; i++) {
        lf_weight weight = weight_of(lf_table_at(table, i), context);
        cull.of[lf_weight_class(weight)] += weight >= 0;
    }
    lf_cull_aim(&cull, drop);
    for (uint32_t i = 0; i < table->rows.count; i++) {
        lf_weight weight = weight_of(lf_table_at(table, i), context);
        *lf_table_mark(table, i) = weight < 0 || !lf_cull_drops(&cull, weight);
    }
}

#endif
