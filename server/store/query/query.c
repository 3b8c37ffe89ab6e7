#include "store/query/query.h"

#include "model/enum_names.h"
#include "store/query/available_values.h"
#include "store/query/profile_builder.h"
#include "store/query/subscription.h"

struct lf_recording {
    lf_budget *budget;
    lf_subscription subscription;
    lf_filters filters;
};

static lf_time on_timeline(lf_time unix_time, lf_time skew) {
    return lf_time_clamp(lf_time_clamp(unix_time, 0, LF_FOREVER) - skew, 0, LF_FOREVER);
}

lf_time_range lf_query_range(const lf_query *query, lf_time now, lf_time skew) {
    if (query->last > 0) {
        return (lf_time_range){lf_time_max(now - query->last, 0), INT64_MAX};
    }
    lf_time to = query->has_to ? on_timeline(query->to, skew) : now;
    return (lf_time_range){query->has_from ? on_timeline(query->from, skew) : 0,
                           to < now ? to : INT64_MAX};
}

void lf_query_describe(const lf_query *query, lf_filters *filters) {
    if (query->pid) {
        lf_filters_set_number(filters, LF_FILTER_PID, query->pid);
    }
    if (query->thread) {
        lf_filters_set(filters, LF_FILTER_THREAD, query->thread);
    }
    if (query->by_state) {
        lf_filters_set(filters, LF_FILTER_STATE, lf_state_names[query->state]);
    }
    if (query->label) {
        lf_filters_set(filters, LF_FILTER_LABEL, query->label);
    }
    if (lf_is_trace_id(query->trace_id)) {
        lf_hex_of(filters->of[LF_FILTER_TRACE_ID], query->trace_id, LF_TRACE_ID_SIZE);
    }
}

bool lf_query_has_awaits(const lf_query *query) {
    return lf_is_trace_id(query->trace_id) ||
           (query->label && !strncmp(query->label, "operation:", strlen("operation:")));
}

lf_status lf_store_query(lf_store *store, const lf_query *query, lf_budget *budget,
                         lf_profile **profile) {
    lf_filter filter;
    lf_filter_init(&filter, query);
    const lf_trace *trace = lf_traces_find(&store->traces, query->trace_id);
    if (filter.by_trace && !trace) {
        return LF_INVALID;
    }
    if (query->basis == LF_FROM_TOTALS) {
        lf_totals_begin(store);
    }
    lf_time skew = lf_clock_skew();
    lf_window window = lf_window_of(store, &filter, query, skew);
    window.cancel = &(lf_cancel){.flag = query->cancel};
    lf_status status = lf_build_profile(store, &filter, lf_window_source(&window), budget, profile);
    if (status != LF_OK) {
        return status;
    }
    lf_time from = trace ? lf_time_clamp(trace->first, window.from, window.to) : window.from;
    lf_time to = trace ? lf_time_clamp(trace->last + 1, from, window.to) : window.to;
    (*profile)->from = lf_window_shown(store, from, skew);
    (*profile)->to = lf_window_shown(store, to, skew);
    (*profile)->resolution = lf_history_resolution(&store->history, window.from, window.to);
    (*profile)->sampled = lf_pauses_sampled(store, from, to);
    lf_query_describe(query, &(*profile)->filters);
    if (!(*profile)->sample_count && lf_filter_tests_keys(&filter)) {
        lf_list_available_values(&window, *profile);
    }
    return LF_OK;
}

lf_recording *lf_recording_new(lf_store *store, const lf_query *query, lf_time duration,
                               lf_budget *budget) {
    lf_recording *recording = lf_alloc(budget, sizeof *recording);
    if (recording) {
        recording->budget = budget;
        lf_query_describe(query, &recording->filters);
        lf_subscription_open(&recording->subscription, store, query, budget, false);
        recording->subscription.until = store->watermark + lf_time_clamp(duration, 0, LF_FOREVER);
    }
    return recording;
}

lf_status lf_recording_profile(lf_recording *recording, lf_profile **profile) {
    lf_subscription *subscription = &recording->subscription;
    lf_status status =
        lf_build_profile(subscription->store, &subscription->filter,
                         lf_subscription_source(subscription), recording->budget, profile);
    if (status == LF_OK) {
        lf_time skew = lf_clock_skew();
        (*profile)->from = subscription->from + skew;
        (*profile)->to = lf_time_min(subscription->until, subscription->store->watermark) + skew;
        (*profile)->sampled = (*profile)->to - (*profile)->from; /* it keeps sampling on */
        (*profile)->filters = recording->filters;
    }
    return status;
}

void lf_recording_free(lf_recording *recording) {
    if (recording) {
        lf_subscription_close(&recording->subscription);
        lf_free(recording->budget, recording);
    }
}
