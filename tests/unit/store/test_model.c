/* Random histories against a naive model: a plain list of all that happened. */
#include "client.h"

enum { THREADS = 6, MAX_EVENTS = 8192, VIEWS = 6, RECORDINGS = 3, STEPS = 400, SEEDS = 12 };
enum { GROUPS = 8 };

static const char *const names[] = {"main", "worker", "pool"};

typedef struct {
    bool is_span;
    bool of_tasks; /* `cpu` and `wall` are then its flat and nested time */
    lf_time start;
    lf_time end; /* of a span; INT64_MAX while it is open */
    int arrival; /* the step */
    int thread;  /* an index into `entities` */
    uint32_t function;
    int32_t line;
    lf_time cpu;
    lf_time wall;
    bool gil;
    lf_state state;
} event;

static struct {
    event events[MAX_EVENTS];
    int count;
    struct {
        uint32_t id;
        const char *name;
    } entities[MAX_EVENTS];
    int entity_count;
    struct {
        int entity; /* 0 for none */
        event *span;
        bool listed;
        lf_record_stall steps[LF_STALL_KINDS]; /* the last of each */
        bool is_long[LF_STALL_KINDS];
    } live[THREADS];
    client_group groups[GROUPS];
    lf_task_totals tasks;
    uint64_t deadlock; /* its id, or 0 */
    uint32_t blocks;   /* findings, ever */
    uint32_t blocks_at_reset;
    int step;
    int reset_step; /* the first after the last reset */
    lf_time reset_at;
} model;

static bool wanted(const lf_query *query, const event *item) {
    if (query->by_state && (item->of_tasks || item->state != query->state)) {
        return false;
    }
    char id[16];
    snprintf(id, sizeof id, "%u", model.entities[item->thread].id);
    return !query->thread || !strcmp(query->thread, id) ||
           !strcmp(query->thread, model.entities[item->thread].name);
}

/* Samples count if they came at step `since` or later and are dated `from` to `last_sample`.
 * A recording takes task time of any date. */
static digest expect(const lf_query *query, lf_time from, lf_time to, lf_time last_sample,
                     int since, bool is_recording) {
    digest sum = {0};
    for (const event *item = model.events; item < model.events + model.count; item++) {
        lf_time cpu = item->cpu;
        lf_time wall = item->wall;
        bool in_time = item->start >= from && item->start <= last_sample;
        if (item->is_span) {
            wall = (item->end < to ? item->end : to) - (item->start > from ? item->start : from);
        } else if (item->arrival < since || (!in_time && !(is_recording && item->of_tasks))) {
            continue;
        }
        if (wall >= 0 && wanted(query, item)) {
            char name[16];
            snprintf(name, sizeof name, "f%u", item->function);
            uint64_t hash = hash_frame(hash_frame(0, "main", query->lines ? 2 : 1), name,
                                       query->lines ? item->line : 10);
            lf_time own[LF_MODE_ALL] = {cpu, wall, item->gil ? wall : 0};
            lf_time tasks[LF_MODE_ALL] = {[LF_MODE_TASKS] = cpu, [LF_MODE_NESTED_TASKS] = wall};
            digest_add(&sum, hash, (item->of_tasks ? tasks : own)[query->mode]);
        }
    }
    return sum;
}

static digest expect_window(const lf_query *query, lf_time from, lf_time to) {
    return expect(query, from, to, to == rig.now ? to : to - 1, model.reset_step, false);
}

static event *add_event(int slot, lf_time time, uint32_t *stack) {
    assert_true(model.count < MAX_EVENTS);
    event *item = &model.events[model.count++];
    *item = (event){.start = time, .arrival = model.step, .thread = model.live[slot].entity};
    item->function = pick(8);
    item->line = 10 + (int32_t)pick(3);
    item->gil = pick(2);
    item->state = pick(LF_STATE_COUNT);
    *stack = put_stack(item->function, item->line);
    return item;
}

static void close_span(int slot, lf_time time) {
    if (model.live[slot].span) {
        model.live[slot].span->end = time;
        model.live[slot].span = NULL;
    }
}

static void take_step(int slot, lf_time time) {
    static const lf_time least[LF_STALL_KINDS] = {100 * MS, LF_SECOND, 5 * LF_SECOND,
                                                  5 * LF_SECOND};
    lf_stall_kind kind = pick(LF_STALL_KINDS);
    lf_record_stall *step = &model.live[slot].steps[kind];
    bool *is_long = &model.live[slot].is_long[kind];
    if (!step->start || step->is_over || !pick(4)) {
        *step = (lf_record_stall){.start = time - pick(3) * least[kind] / 2,
                                  .thread = 100 + slot,
                                  .step = step->step + 1,
                                  .kind = kind};
        *is_long = false;
    }
    step->until = time;
    step->stack = pick(4) ? put_stack(pick(5), 11) : LF_NO_STACK;
    step->state = pick(LF_STATE_COUNT);
    step->is_over = !pick(3);
    put_stall(*step);
    model.blocks += !*is_long && time - step->start >= least[kind];
    *is_long = time - step->start >= least[kind];
}

static void report_deadlock(void) {
    if (!pick(10)) {
        model.deadlock = pick(2) ? ++model.blocks : 0;
    }
    lf_record_member members[THREADS];
    uint32_t count = model.deadlock ? model.deadlock % THREADS + 1 : 0;
    for (uint32_t i = 0; i < count; i++) {
        members[i] = (lf_record_member){100 + i, put_stack(pick(3), 11), pick(LF_DEADLOCK_WAITS)};
    }
    if (count) {
        put_deadlock(model.deadlock, EPOCH, members, count);
    }
}

static void count_tasks(void) {
    model.tasks = (lf_task_totals){100 + pick(3), pick(2)};
    put_census(false, model.tasks.total, model.tasks.omitted);
    for (uint32_t id = 1; id < GROUPS; id++) {
        client_group *group = &model.groups[id];
        group->count = pick(3) ? group->count : pick(3);
        group->stack = group->count ? hash_put_stack(200 + id, 11) : 0;
        if (group->count) {
            put_group(id, put_stack(200 + id, 11), group->count);
        }
    }
}

static void act(int slot, lf_time time) {
    uint32_t id = 100 + (uint32_t)slot;
    uint32_t stack;
    uint32_t choice = pick(28);
    if (!model.live[slot].entity || choice == 0) {
        int entity = model.live[slot].entity ? model.live[slot].entity : ++model.entity_count;
        model.live[slot].entity = entity;
        model.entities[entity].id = id;
        model.entities[entity].name = names[pick(3)];
        put_thread(id, model.entities[entity].name);
    } else if (choice == 1) {
        close_span(slot, time);
        model.live[slot].entity = 0;
        model.live[slot].listed = false;
        for (int kind = 0; kind < LF_STALL_KINDS; kind++) {
            model.live[slot].steps[kind].is_over = true;
        }
        put_event(LF_RECORD_EXIT, time, id);
    } else if (choice < 4) {
        close_span(slot, time);
        put_event(LF_RECORD_WAKE, time, id);
    } else if (choice < 7) {
        close_span(slot, time);
        event *span = model.live[slot].span = add_event(slot, time, &stack);
        span->is_span = true;
        span->end = INT64_MAX;
        put_state(LF_RECORD_PARK,
                  (lf_record_activity){time, id, stack, 0, span->state, span->gil, 0}, 0);
    } else if (choice < 9) {
        model.live[slot].listed = true;
        put_activity(LF_RECORD_POSITION, time, id, pick(4) ? put_stack(pick(99), 11) : LF_NO_STACK,
                     false);
    } else if (choice == 9) {
        put_activity(LF_RECORD_DUMP, time, id, put_mixed("main app.py 2;poll libc.so.6 0"), false);
    } else if (choice < 13) {
        take_step(slot, time);
    } else {
        lf_time late = pick(4) ? time : time - pick(3000) * MS;
        event *sample = add_event(slot, late > model.reset_at ? late : model.reset_at, &stack);
        sample->cpu = pick(10000);
        sample->wall = pick(10000);
        sample->of_tasks = choice < 19;
        if (sample->of_tasks) {
            put_task_time(sample->start, id, stack, sample->cpu, sample->wall);
        } else {
            lf_record_sample record = {{sample->start, id, stack, 0, sample->state, sample->gil, 0},
                                       sample->cpu,
                                       sample->wall};
            put(LF_RECORD_SAMPLE, &record, sizeof record, (lf_bytes){0});
        }
    }
}

/* Times are multiples of 50 ms, so that many fall on a bucket's bound. */
static void run_batch(void) {
    lf_time time = rig.now + (pick(60) ? 0 : pick(3000) * LF_SECOND);
    for (uint32_t left = pick(12); left; left--) {
        time += pick(3) * 50 * MS;
        act((int)pick(THREADS), time);
    }
    for (uint32_t left = pick(3); left; left--) {
        count_tasks();
    }
    report_deadlock();
    commit(time + pick(3) * 50 * MS);
}

static lf_query random_query(void) {
    static const char *const threads[] = {NULL, NULL, "worker", "101"};
    static const lf_time windows[] = {0, 1500 * MS, 5 * LF_SECOND, 60 * LF_SECOND,
                                      4000 * LF_SECOND};
    lf_query query = {.mode = pick(LF_MODE_ALL)};
    query.lines = pick(2);
    query.thread = threads[pick(4)];
    query.last = windows[pick(5)];
    query.by_state = !pick(3);
    query.state = pick(LF_STATE_COUNT);
    return query;
}

static void check_view(client *view) {
    client_poll(view);
    assert_int_equal(view->to, rig.now);
    assert_true(view->from <= rig.now - view->query.last || view->from == model.reset_at);
    assert_same(view->weights, expect_window(&view->query, view->from, view->to));
    assert_same(view->weights, client_fresh(view));
    for (int slot = 0; slot < THREADS; slot++) {
        assert_int_equal(view->listed[100 + slot], model.live[slot].listed);
    }
    assert_memory_equal(view->groups, model.groups, sizeof model.groups);
    assert_memory_equal(&view->tasks, &model.tasks, sizeof model.tasks);
    client_check_findings(view);
}

/* Ids count the findings, so the newest tells how many there have been. */
static void check_findings(void) {
    int ongoing = model.deadlock != 0;
    for (int slot = 0; slot < THREADS; slot++) {
        for (int kind = 0; kind < LF_STALL_KINDS; kind++) {
            ongoing += model.live[slot].is_long[kind] && !model.live[slot].steps[kind].is_over;
        }
    }
    lf_finding_list *list = ask_findings();
    for (uint32_t i = 0; i < list->finding_count; i++) {
        ongoing -= list->findings[i].ongoing;
    }
    assert_int_equal(ongoing, 0);
    if (model.blocks > model.blocks_at_reset) {
        assert_int_equal(list->findings[0].id, model.blocks);
    }
    lf_result_free(list);
}

static void check_window(void) {
    lf_query query = random_query();
    uint32_t kept = (uint32_t)((rig.now - model.reset_at) / MS) + 1;
    query.last = 0;
    query.has_from = query.has_to = true;
    query.from = model.reset_at + pick(kept) * MS;
    query.to = query.from + pick(kept) * MS + 1;
    lf_profile *profile = ask(query);
    lf_time from = profile->from;
    lf_time to = profile->to;
    assert_in_range(query.from - from, 0, profile->resolution);
    assert_true(to == rig.now || (to >= query.to && to < query.to + profile->resolution));
    digest got = digest_of(profile, query.mode);
    /* Only a window that asked for the watermark holds the samples dated exactly then. */
    bool open = query.to >= rig.now || to % LF_SECOND;
    assert_same(got, expect(&query, from, to, open ? to : to - 1, model.reset_step, false));
}

/* One column of each series, and its total. */
static void check_lanes(void) {
    lf_query query = random_query();
    lf_lanes *lanes = ask_lanes(query, MAX_EVENTS);
    lf_time sums[LF_SERIES] = {0};
    for (uint32_t series = 0; lanes->column_count && series < LF_SERIES; series++) {
        query.by_state = series != LF_SERIES_GIL;
        query.state = query.by_state ? series : 0;
        query.mode = query.by_state ? LF_MODE_WALL : LF_MODE_GIL;
        uint32_t picked = pick(lanes->column_count);
        lf_time column = 0;
        for (uint32_t lane = 0; lane < lanes->thread_count; lane++) {
            for (uint32_t i = 0; i < lanes->column_count; i++) {
                sums[series] += lf_lanes_series(lanes, lane, series)[i];
            }
            column += lf_lanes_series(lanes, lane, series)[picked];
        }
        assert_int_equal(
            column, expect_window(&query, lanes->edges[picked], lanes->edges[picked + 1]).total);
        assert_int_equal(sums[series], expect_window(&query, lanes->from, lanes->to).total);
    }
    assert_memory_equal(sums, lanes->lane_totals, sizeof sums);
    lf_result_free(lanes);
}

typedef struct {
    lf_recording *handle;
    lf_query query;
    lf_time from;
    lf_time to;
    int since;
} recording;

static void check_recording(recording *self) {
    if (self->handle && rig.now >= self->to) {
        lf_profile *profile;
        assert_int_equal(lf_recording_profile(self->handle, &profile), LF_OK);
        lf_recording_free(self->handle);
        self->handle = NULL;
        assert_int_equal(profile->from, self->from);
        assert_int_equal(profile->to, self->to);
        assert_same(digest_of(profile, self->query.mode),
                    expect(&self->query, self->from, self->to, self->to, self->since, true));
    }
    if (!self->handle) {
        lf_time duration = 1 + pick(20000000);
        *self = (recording){NULL, random_query(), rig.now, rig.now + duration, model.step + 1};
        self->handle = lf_recording_new(rig.store, &self->query, duration, &rig.replies);
    }
}

static void every_answer_equals_the_model(void **state) {
    static client views[VIEWS];
    int messages = 0;
    int snapshots = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        rig_setup(state);
        rig.seed = seed << 32;
        memset(&model, 0, sizeof model);
        model.reset_at = EPOCH;
        recording recordings[RECORDINGS] = {0};
        for (int i = 0; i < VIEWS; i++) {
            client_open(&views[i], random_query());
        }
        for (; model.step < STEPS; model.step++) {
            run_batch();
            if (!pick(250)) {
                lf_store_reset(rig.store);
                model.reset_at = rig.now;
                model.blocks_at_reset = model.blocks;
                model.reset_step = model.step + 1;
            }
            for (int i = 0; i < VIEWS; i++) {
                if (!pick((uint32_t)i + 1)) {
                    check_view(&views[i]);
                }
            }
            check_window();
            check_findings();
            if (!pick(4)) {
                check_lanes();
            }
            check_recording(&recordings[pick(RECORDINGS)]);
        }
        for (int i = 0; i < VIEWS; i++) {
            messages += views[i].messages;
            snapshots += views[i].snapshots;
            client_close(&views[i]);
        }
        for (int i = 0; i < RECORDINGS; i++) {
            lf_recording_free(recordings[i].handle);
        }
        rig_teardown(state);
    }
    /* Otherwise it would be snapshots that were tested, and not deltas. */
    assert_true(snapshots < messages / 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_answer_equals_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
