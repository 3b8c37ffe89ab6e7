/* Random lives of several processes, with labels, resets and changes of owner, against a plain list
 * of all that happened. With room, every answer equals the list's. Without, the totals do, and no
 * filter finds more than there was. An argument gives the number of seeds. */
#include "client.h"

enum { PROCESSES = 4, THREADS = 3, VIEWS = 3, STEPS = 300, FLOOD = 60 };

typedef struct {
    uint32_t pid;
    uint32_t thread;
    uint32_t tenant; /* 0 for no labels */
    uint64_t stack;
    lf_state state;
    lf_time start;
    lf_time end; /* of a span */
    lf_time weight;
} event;

typedef struct {
    uint32_t pid; /* 0 for none */
    lf_time heard;
    event *spans[THREADS];
} process;

static struct {
    event events[STEPS * FLOOD];
    int count;
    process processes[PROCESSES];
    bool is_tight;
    lf_time reset_at;
    client views[VIEWS];
} model;

static int seeds = 10;

static lf_time weight_in(const event *item, lf_mode mode, lf_time from, lf_time to) {
    if (!item->end) {
        return item->start >= from && item->start <= to ? item->weight : 0;
    }
    lf_time wall = lf_time_min(item->end, to) - lf_time_max(item->start, from);
    return mode == LF_MODE_WALL && wall > 0 ? wall : 0;
}

static digest expect(const lf_query *query, lf_time from, lf_time to) {
    uint32_t tenant = query->label ? strtoul(strchr(query->label, ':') + 1, NULL, 10) : 0;
    uint32_t thread = query->thread ? strtoul(query->thread, NULL, 10) : 0;
    digest sum = {0};
    for (const event *item = model.events; item < model.events + model.count; item++) {
        if ((!query->pid || query->pid == item->pid) && (!tenant || tenant == item->tenant) &&
            (!thread || thread == item->thread) &&
            (!query->by_state || query->state == item->state)) {
            digest_add(&sum, item->stack, weight_in(item, query->mode, from, to));
        }
    }
    return sum;
}

static void compare(digest got, const lf_query *query, lf_time from, lf_time to) {
    digest expected = expect(query, from, to);
    if (!model.is_tight) {
        assert_same(got, expected);
    } else if (query->pid || query->label || query->thread || query->by_state) {
        assert_in_range(got.total, 0, expected.total);
    } else {
        assert_int_equal(got.total, expected.total);
    }
}

static void lengthen(process *self, uint32_t thread, lf_time time) {
    event *span = self->spans[thread];
    if (span) {
        span->end = time;
    }
}

static void act(process *self, lf_time time, lf_time end) {
    uint32_t thread = pick(THREADS);
    uint32_t choice = pick(12);
    put_thread(1 + thread, "worker");
    if (choice < 3) {
        lengthen(self, thread, time);
        self->spans[thread] = NULL;
    }
    if (choice < 2) {
        put_event(choice ? LF_RECORD_WAKE : LF_RECORD_EXIT, time, 1 + thread);
        return;
    }
    bool is_new = model.is_tight && !pick(3);
    uint32_t function = is_new ? pick(1000000) : pick(20);
    event *item = &model.events[model.count++];
    *item = (event){.pid = self->pid, .thread = 1 + thread, .stack = hash_put_stack(function, 10)};
    item->tenant = pick(is_new ? 1000000 : 4);
    item->state = pick(3);
    item->start = lf_time_max(time, model.reset_at);
    lf_record_activity at = {time, item->thread, put_stack(function, 10), .state = item->state};
    at.labels = item->tenant ? put_labels(text_like("operation=pay,tenant=%u", item->tenant)) : 0;
    if (choice == 2) {
        self->spans[thread] = item;
        put_state(LF_RECORD_PARK, at, 0);
    } else {
        lf_time weight = 1 + pick(10000);
        item->weight = end < model.reset_at ? 0 : weight;
        put_state(LF_RECORD_SAMPLE, at, weight);
    }
}

/* Each process has a pace of its own. No time falls on a whole second. */
static void run_batch(process *self, uint32_t slot) {
    lf_time now = lf_store_watermark(rig.store) | 1;
    if (!self->pid) {
        *self = (process){.pid = 100 + slot * 10 + pick(model.is_tight ? 10 : 2), .heard = now};
    }
    lf_time leap = pick(25) ? 0 : pick(1500) * LF_SECOND;
    lf_time end = (pick(4) ? now + leap : self->heard) + pick(8) * 100 * MS;
    lf_time time = lf_time_max(self->heard, end - 50 * MINUTE);
    switch_to(self->pid);
    for (uint32_t left = pick(model.is_tight ? FLOOD : 10); left; left--) {
        time += pick((uint32_t)((end - time) / left / MS) + 1) * MS;
        act(self, time, end);
    }
    for (uint32_t thread = 0; thread < THREADS; thread++) {
        lengthen(self, thread, end);
    }
    self->heard = end;
    commit(end);
}

static lf_query random_query(void) {
    static const lf_time windows[] = {0, 2 * LF_SECOND, MINUTE, 2 * HOUR};
    static const char *const labels[] = {NULL, NULL, "tenant:1", "tenant:2"};
    lf_query query = {.mode = pick(2), .lines = true};
    query.last = windows[pick(4)];
    query.label = labels[pick(4)];
    query.pid = pick(2) ? 0 : 100 + pick(PROCESSES) * 10;
    query.thread = pick(4) ? NULL : "2";
    return query;
}

static lf_query random_window(lf_query query) {
    lf_time now = lf_store_watermark(rig.store);
    lf_time from = now - pick((uint32_t)((now - EPOCH) / MS) + 1) * MS;
    return query.last ? query : between(query, from, from + pick(10000) * LF_SECOND);
}

static void check_profile(lf_query query) {
    lf_profile *profile = ask(query);
    lf_time from = query.last || query.has_from ? profile->from : 0;
    lf_time to = profile->to;
    /* A window before all that is kept shrinks to its first instant, and holds none of it. */
    bool is_before = query.has_to && from == to && query.to <= from - from % LF_SECOND;
    compare(digest_of(profile, query.mode), &query, from, is_before ? 0 : to);
}

/* One column, and the total. The timeline of all is exact even without room. */
static void check_timeline(void) {
    lf_query query = random_window(random_query());
    query = (lf_query){.last = query.last, .pid = model.is_tight ? 0 : query.pid};
    lf_timeline_chart *timeline = ask_timeline(query, 1 + pick(40));
    for (int left = 2; left && timeline->column_count; left--) {
        uint32_t i = pick(timeline->column_count);
        query.by_state = left == 1;
        query.mode = query.by_state ? LF_MODE_WALL : LF_MODE_CPU;
        query.state = LF_STATE_GIL_WAIT;
        assert_int_equal(
            lf_chart_track(timeline, query.by_state ? LF_TRACK_GIL_WAIT : LF_TRACK_CPU)[i],
            expect(&query, timeline->edges[i], timeline->edges[i + 1]).total);
    }
    if (timeline->column_count) {
        assert_int_equal(track_total((lf_query){0}, LF_TRACK_CPU),
                         expect(&(lf_query){0}, 0, INT64_MAX).total);
    }
    lf_result_free(timeline);
}

static void open_views(void) {
    for (int i = 0; i < VIEWS; i++) {
        client_open(&model.views[i], random_query());
    }
}

static void close_views(void) {
    for (int i = 0; i < VIEWS; i++) {
        client_close(&model.views[i]);
    }
}

static void reset(void) {
    lf_store_reset(rig.store);
    model.reset_at = lf_store_watermark(rig.store);
    for (event *item = model.events; item < model.events + model.count; item++) {
        item->weight = 0;
        item->start = model.reset_at;
    }
}

/* The successor has no open span, and knows of no reset. */
static void change_owner(void) {
    close_views();
    hand_over_store(1 + pick(20000));
    open_views();
    model.reset_at = 0;
    for (int i = 0; i < PROCESSES; i++) {
        memset(model.processes[i].spans, 0, sizeof model.processes[i].spans);
    }
}

static void take_step(void) {
    uint32_t slot = pick(PROCESSES);
    process *self = &model.processes[slot];
    run_batch(self, slot);
    uint32_t choice = pick(400);
    if (choice < 20) {
        lf_store_end_process(rig.store, self->pid);
        self->pid = 0;
    } else if (choice < 23) {
        change_owner();
    } else if (choice == 23) {
        reset();
    }
    client *view = &model.views[pick(VIEWS)];
    client_poll(view);
    assert_same(view->weights, client_fresh(view));
    compare(view->weights, &view->query, view->from, view->to);
    check_profile(random_window(random_query()));
    check_profile((lf_query){.mode = LF_MODE_WALL, .lines = true});
    check_timeline();
}

static void every_answer_agrees_with_the_list(void **state) {
    int squeezed = 0;
    for (int seed = 0; seed < seeds; seed++) {
        rig_setup(state);
        rig.seed = (uint64_t)seed << 32;
        memset(&model, 0, sizeof model);
        model.is_tight = seed % 3 == 2;
        rig.memory.limit = model.is_tight ? (200 + pick(200)) << 10 : rig.memory.limit;
        open_views();
        for (int step = 0; step < STEPS; step++) {
            take_step();
        }
        squeezed += weigh((lf_query){0}).overflow > 0;
        close_views();
        rig_teardown(state);
    }
    assert_true(squeezed > 0);
}

int main(int count, char **arguments) {
    seeds = count > 1 ? (int)strtol(arguments[1], NULL, 10) : seeds;
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_answer_agrees_with_the_list)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
