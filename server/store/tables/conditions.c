#include "store/tables/conditions.h"

#include "store/state.h"

void lf_conditions_init(lf_conditions *conditions, lf_budget *budget) {
    *conditions = (lf_conditions){
        .rows = lf_table_of(budget, sizeof(lf_condition), sizeof(lf_condition_key)),
        .trends = lf_table_of(budget, sizeof(lf_trend_row), sizeof(lf_condition_key)),
    };
}

void lf_conditions_release(lf_conditions *conditions) {
    lf_table_release(&conditions->rows);
    lf_table_release(&conditions->trends);
}

static void *intern(lf_table *table, lf_condition_key key, size_t room) {
    bool has_room = table->rows.count < room / table->rows.item_size;
    return lf_table_get(table, lf_table_intern_if(table, &key, has_room));
}

lf_condition *lf_conditions_keep(lf_store *store, lf_condition_key key, lf_time expires) {
    lf_condition *condition =
        intern(&store->findings.conditions.rows, key, lf_store_sixteenths(store, 1) / 8);
    if (condition) {
        condition->expires = lf_time_max(condition->expires, expires);
    }
    return condition;
}

const lf_trend *lf_conditions_track(lf_store *store, lf_condition_key key, lf_time now,
                                    double level) {
    lf_trend_row *row =
        intern(&store->findings.conditions.trends, key, lf_store_sixteenths(store, 1) / 8 * 7);
    if (!row) {
        return NULL;
    }
    row->seen = now;
    lf_trend_add(&row->trend, now, level);
    return &row->trend;
}

void lf_conditions_sweep(lf_conditions *conditions, lf_time now) {
    for (uint32_t i = 0; i < conditions->rows.rows.count; i++) {
        lf_condition *condition = lf_table_at(&conditions->rows, i);
        condition->row.mark = condition->expires >= now;
    }
    lf_table_sweep(&conditions->rows);
    for (uint32_t i = 0; i < conditions->trends.rows.count; i++) {
        lf_trend_row *trend = lf_table_at(&conditions->trends, i);
        trend->row.mark = trend->seen > now - LF_TRENDS_LAPSE;
    }
    lf_table_sweep(&conditions->trends);
}
