#include "store/tables/pauses.h"

#include "store/state.h"

static lf_pause *pause_at(const lf_store *store, uint32_t index) {
    return lf_array_at(&store->pauses, index);
}

/* The older half becomes a quarter. */
static void merge_old_pauses(lf_store *store) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < store->pauses.count; i++) {
        lf_pause pause = *pause_at(store, i);
        if (i < store->pauses.count / 2) {
            pause.end = pause_at(store, ++i)->end;
            pause.stopped += pause_at(store, i)->stopped;
        }
        *pause_at(store, kept++) = pause;
    }
    store->pauses.count = kept;
}

void lf_pauses_add(lf_store *store, lf_pause pause) {
    enum { MOST_PAUSES = 256 };
    if (store->pauses.count == MOST_PAUSES) {
        merge_old_pauses(store);
    }
    uint32_t count = store->pauses.count;
    uint32_t index = count;
    while (index && pause_at(store, index - 1)->start > pause.start) {
        index--;
    }
    lf_pause *before = index ? pause_at(store, index - 1) : NULL;
    pause.start = before ? lf_time_max(pause.start, before->end) : pause.start;
    pause.end = index < count ? lf_time_min(pause.end, pause_at(store, index)->start) : pause.end;
    pause.stopped = lf_time_min(pause.stopped, pause.end - pause.start);
    if (pause.stopped <= 0) {
        return;
    }
    if (before && before->end == pause.start) {
        before->end = pause.end;
        before->stopped += pause.stopped;
    } else {
        lf_array_insert(&store->pauses, index, &pause);
    }
}

void lf_pauses_extend(lf_store *store, lf_time time) {
    if (store->is_stopped && store->watermark) {
        lf_pauses_add(store, (lf_pause){store->watermark, time, time - store->watermark});
    }
}

lf_time lf_pauses_sampled(const lf_store *store, lf_time from, lf_time to) {
    from = lf_time_max(from, store->origin);
    to = lf_time_min(to, store->watermark);
    lf_time sampled = to - from;
    for (uint32_t i = 0; i < store->pauses.count; i++) {
        const lf_pause *pause = pause_at(store, i);
        lf_time overlap = lf_time_min(pause->end, to) - lf_time_max(pause->start, from);
        double share = (double)pause->stopped / (double)(pause->end - pause->start);
        sampled -= overlap > 0 ? (lf_time)((double)overlap * share) : 0;
    }
    return lf_time_max(sampled, 0);
}

lf_time lf_pauses_sampled_until(const lf_store *store) {
    const lf_pause *last = store->pauses.count ? pause_at(store, store->pauses.count - 1) : NULL;
    return last && last->end >= store->watermark ? lf_time_max(last->start, store->origin)
                                                 : store->watermark;
}
