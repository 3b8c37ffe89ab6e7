#include "store/query/available_values.h"

#include "model/enum_names.h"

typedef struct {
    const lf_store *store;
    lf_mode mode;
    unsigned states;
} marking;

static void mark(void *context, lf_key key, const lf_weights *weights) {
    marking *self = context;
    if (lf_weight_in(*weights, self->mode)) {
        *lf_table_mark(&self->store->threads, key.thread) = 1;
        *lf_table_mark(&self->store->labels.sets, key.labels) = 1;
        self->states |= lf_source_has_state(key.source) ? 1U << key.state : 0;
    }
}

static void list_threads(const lf_store *store, lf_filter_values *available) {
    for (uint32_t i = store->threads.rows.count; i--;) {
        if (*lf_table_mark(&store->threads, i) && lf_store_pid_of(store, i)) {
            lf_filter_values_add_number(&available[LF_FILTER_PID], lf_store_pid_of(store, i));
            lf_filter_values_add(&available[LF_FILTER_THREAD], lf_store_thread_name(store, i));
        }
    }
}

static void list_labels(const lf_store *store, const char *wanted, lf_filter_values *values) {
    for (uint32_t i = 0; i < store->labels.sets.rows.count; i++) {
        const lf_set_row *set = lf_labels_set(&store->labels, i);
        for (uint32_t k = 0; set->row.mark && k < set->pairs.count; k++) {
            lf_label label = lf_labels_text(store, set->pairs.of[k]);
            lf_filter_values_add_label(values, wanted, label.key, label.value);
        }
    }
}

void lf_list_available_values(const lf_window *window, lf_profile *profile) {
    lf_store *store = (lf_store *)window->store; /* only for its marks */
    lf_filter none;
    lf_filter_init(&none, &(lf_query){.mode = profile->mode});
    lf_window whole = *window;
    whole.filter = &none;
    marking found = {store, profile->mode, 0};
    lf_table_mark_all(&store->threads, 0);
    lf_table_mark_all(&store->labels.sets, 0);
    lf_window_source(&whole).visit(&whole, (lf_sink){mark, &found});

    list_threads(store, profile->available);
    list_labels(store, window->filter->label, &profile->available[LF_FILTER_LABEL]);
    for (int state = 0; state < LF_STATE_COUNT; state++) {
        if (found.states >> state & 1) {
            lf_filter_values_add(&profile->available[LF_FILTER_STATE], lf_state_names[state]);
        }
    }
}
