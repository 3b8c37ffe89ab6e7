#include "store/query/query.h"

#include "store/query/profile_builder.h"
#include "store/query/subscription.h"

struct lf_recording {
    lf_budget *budget;
    lf_subscription subscription;
};

lf_status lf_store_query(lf_store *store, const lf_query *query, lf_budget *budget,
                         lf_profile **profile) {
    lf_filter filter;
    lf_filter_init(&filter, query);
    lf_time skew = lf_clock_skew();
    lf_window window = lf_window_of(store, &filter, query, skew);
    window.cancel = &(lf_cancel){.flag = query->cancel};
    lf_status status = lf_build_profile(store, &filter, lf_window_source(&window), budget, profile);
    if (status == LF_OK) {
        (*profile)->from = lf_window_shown(store, window.from, skew);
        (*profile)->to = lf_window_shown(store, window.to, skew);
        (*profile)->resolution = lf_history_resolution(&store->history, window.from, window.to);
    }
    return status;
}

lf_recording *lf_recording_new(lf_store *store, const lf_query *query, lf_time duration,
                               lf_budget *budget) {
    lf_recording *recording = lf_alloc(budget, sizeof *recording);
    if (recording) {
        recording->budget = budget;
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
    }
    return status;
}

void lf_recording_free(lf_recording *recording) {
    if (recording) {
        lf_subscription_close(&recording->subscription);
        lf_free(recording->budget, recording);
    }
}
