#include "rig.h"

#include "base/hash.h"

test_rig rig;
static lf_buffer text;

int rig_setup(void **state) {
    (void)state;
    memset(&rig, 0, sizeof rig);
    lf_budget_init(&rig.memory, 32 * MIB);
    lf_budget_init(&rig.replies, 32 * MIB);
    lf_budget_init(&rig.unlimited, SIZE_MAX / 2);
    rig.pid = PID;
    rig.batch.budget = &rig.unlimited;
    text = (lf_buffer){.budget = &rig.unlimited};
    rig.status = (lf_server_status){.hz = 100, .pid = PID, .python = "3.13.1", .command = "app.py"};
    rig.store = lf_store_new(&rig.memory);
    lf_rules_attach(rig.store, NULL);
    lf_store_set_blocked_after(rig.store, 100 * MS);
    assert_non_null(rig.store);
    begin_batch();
    commit(EPOCH);
    return 0;
}

int rig_teardown(void **state) {
    (void)state;
    lf_store_free(rig.store);
    lf_buffer_release(&rig.batch);
    lf_buffer_release(&text);
    assert_int_equal(rig.memory.used, 0);
    assert_int_equal(rig.replies.used, 0);
    return 0;
}

uint32_t pick(uint32_t bound) {
    return (uint32_t)(lf_hash_word(1, rig.seed++) % bound);
}

void put(lf_record_kind kind, const void *body, size_t size, lf_bytes tail) {
    assert_true(lf_record_write(&rig.batch, kind, body, size, tail));
}

uint32_t put_function(lf_bytes name, const char *file, int32_t first_line) {
    lf_buffer tail = {.budget = &rig.unlimited};
    lf_buffer_append(&tail, name.data, name.size);
    lf_buffer_text(&tail, file);
    lf_record_function record = {first_line, (uint32_t)name.size};
    put(LF_RECORD_FUNCTION, &record, sizeof record, (lf_bytes){tail.data, tail.size});
    lf_buffer_release(&tail);
    return rig.functions++;
}

uint32_t put_frames(const lf_record_frame *frames, size_t depth) {
    put(LF_RECORD_STACK, frames, depth * sizeof *frames, (lf_bytes){0});
    return rig.stacks++;
}

uint32_t put_stack(uint32_t function, int32_t line) {
    char name[16];
    snprintf(name, sizeof name, "f%u", function);
    uint32_t outer = put_function(lf_bytes_of("main"), "app.py", 1);
    uint32_t inner = put_function(lf_bytes_of(name), "app.py", 10);
    return put_frames((lf_record_frame[]){{outer, 2}, {inner, line}}, 2);
}

uint32_t put_unique_stack(size_t depth) {
    static int32_t serial;
    lf_record_frame frames[LF_MAX_DEPTH];
    for (size_t i = 0; i < depth; i++) {
        serial++;
        frames[i] = (lf_record_frame){put_function(lf_bytes_of("made"), "app.py", serial), serial};
    }
    return put_frames(frames, depth);
}

uint32_t put_mixed(const char *frames) {
    lf_record_frame made[16];
    size_t depth = 0;
    for (const char *at = frames; *at; at += *at == ';') {
        char name[64];
        char file[64];
        int size = 0;
        assert_int_equal(sscanf(at, "%63s %63s %n", name, file, &size), 2);
        int32_t line = (int32_t)strtol(at + size, (char **)&at, 10);
        made[depth++] = (lf_record_frame){
            put_function(lf_bytes_of(name), file, line ? 1 : LF_NATIVE_LINE), line};
    }
    return put_frames(made, depth);
}

void put_thread(uint32_t thread, const char *name) {
    put(LF_RECORD_THREAD, &(lf_record_thread){thread, 0}, sizeof(lf_record_thread),
        lf_bytes_of(name));
}

void put_sample(lf_time time, uint32_t thread, uint32_t stack, lf_time cpu, lf_time wall,
                bool gil) {
    lf_record_sample record = {{time, thread, stack, 0, LF_STATE_RUNNING, gil, 0}, cpu, wall};
    put(LF_RECORD_SAMPLE, &record, sizeof record, (lf_bytes){0});
}

void put_activity(lf_record_kind kind, lf_time time, uint32_t thread, uint32_t stack, bool gil) {
    lf_record_activity record = {time, thread, stack, 0, LF_STATE_IO_WAIT, gil, 0};
    put(kind, &record, sizeof record, (lf_bytes){0});
}

void put_state(lf_record_kind kind, lf_record_activity activity, lf_time wall) {
    lf_record_sample record = {activity, wall, wall};
    put(kind, &record, kind == LF_RECORD_SAMPLE ? sizeof record : sizeof activity, (lf_bytes){0});
}

void put_event(lf_record_kind kind, lf_time time, uint32_t thread) {
    put(kind, &(lf_record_event){time, thread, 0}, sizeof(lf_record_event), (lf_bytes){0});
}

void put_task_time(lf_time time, uint32_t thread, uint32_t stack, lf_time flat, lf_time nested) {
    lf_record_task_time record = {time, thread, stack, flat, nested, 0, 0};
    put(LF_RECORD_TASK_TIME, &record, sizeof record, (lf_bytes){0});
}

void put_census(bool is_listing, uint32_t total, uint32_t omitted) {
    lf_record_census record = {is_listing, total, omitted, 0};
    put(LF_RECORD_CENSUS, &record, sizeof record, (lf_bytes){0});
}

void put_group(uint64_t id, uint32_t stack, uint32_t count) {
    lf_record_group record = {id, EPOCH, stack, LF_TASK_ASYNCIO, {0, 0, count}, 0};
    put(LF_RECORD_GROUP, &record, sizeof record, (lf_bytes){0});
}

void put_task(uint64_t id, uint32_t stack, lf_bytes name, uint16_t waiters) {
    lf_buffer tail = {.budget = &rig.unlimited};
    for (uint64_t waiter = 1; waiter <= waiters; waiter++) {
        lf_buffer_append(&tail, &waiter, sizeof waiter);
    }
    lf_buffer_append(&tail, name.data, name.size);
    lf_record_task record = {
        id, 1, EPOCH, stack, PID, 0, waiters, LF_TASK_ASYNCIO, LF_TASK_SUSPENDED};
    put(LF_RECORD_TASK, &record, sizeof record, (lf_bytes){tail.data, tail.size});
    lf_buffer_release(&tail);
}

void put_stall(lf_record_stall step) {
    put(LF_RECORD_STALL, &step, sizeof step, (lf_bytes){0});
}

void put_deadlock(uint64_t id, lf_time start, const lf_record_member *members, size_t count) {
    put(LF_RECORD_DEADLOCK, &(lf_record_deadlock){start, id}, sizeof(lf_record_deadlock),
        (lf_bytes){(const char *)members, count * sizeof *members});
}

uint32_t put_traced_labels(const char *labels, lf_trace_context trace) {
    char tail[4096];
    size_t size = (size_t)snprintf(tail, sizeof tail, "%s,", labels);
    for (size_t i = 0; i < size; i++) {
        tail[i] = strchr("=,", tail[i]) ? 0 : tail[i];
    }
    put(LF_RECORD_LABELS, &(lf_record_labels){.trace = trace}, sizeof(lf_record_labels),
        (lf_bytes){tail, size});
    return ++rig.sets;
}

uint32_t put_labels(const char *labels) {
    return put_traced_labels(labels, trace_of(0, 0));
}

lf_trace_context trace_of(uint32_t trace, uint8_t span) {
    lf_trace_context context = {.span_id = {span}};
    memcpy(context.trace_id, &trace, sizeof trace);
    return context;
}

lf_query in_trace(lf_query query, uint32_t trace) {
    memcpy(query.trace_id, &trace, sizeof trace);
    return query;
}

void put_alloc(lf_time time, uint32_t thread, uint32_t stack, uint32_t labels, uint64_t bytes) {
    lf_record_alloc record = {time, bytes, bytes / 64, thread, stack, .labels = labels};
    put(LF_RECORD_ALLOC, &record, sizeof record, (lf_bytes){0});
}

void put_heap_block(uint32_t slot, lf_record_alloc allocation) {
    allocation.objects = allocation.objects ? allocation.objects : allocation.bytes / 64;
    lf_record_block record = {allocation, .slot = slot};
    put(LF_RECORD_BLOCK, &record, sizeof record, (lf_bytes){0});
}

void put_heap_free(uint32_t first, uint32_t end) {
    put(LF_RECORD_FREE, &(lf_record_free){first, end}, sizeof(lf_record_free), (lf_bytes){0});
}

void put_work(lf_time time, uint32_t thread, uint32_t stack, const char *labels, lf_time weight) {
    lf_record_activity activity = {.time = time, .thread = thread, .stack = stack};
    activity.labels = labels ? put_labels(labels) : 0;
    put_state(LF_RECORD_SAMPLE, activity, weight);
}

void put_gauges(lf_record_gauges gauges) {
    put(LF_RECORD_GAUGES, &gauges, sizeof gauges, (lf_bytes){0});
}

void put_slow_call(lf_record_slow_call call, const char *name) {
    put(LF_RECORD_SLOW_CALL, &call, sizeof call, lf_bytes_of(name));
}

void begin_batch(void) {
    lf_buffer_rewind(&rig.batch, 0);
    rig.functions = rig.stacks = rig.sets = 0;
    put(LF_RECORD_BEGIN, &(lf_record_begin){rig.pid, 0}, sizeof(lf_record_begin), (lf_bytes){0});
}

void switch_to(uint32_t pid) {
    rig.pid = pid;
    begin_batch();
}

lf_bytes close_batch(lf_time time) {
    put(LF_RECORD_END, &(lf_record_end){.time = time, .samples = 1}, sizeof(lf_record_end),
        (lf_bytes){0});
    rig.now = time;
    return (lf_bytes){rig.batch.data, rig.batch.size};
}

lf_status try_commit(lf_time time) {
    lf_status status = lf_store_ingest(rig.store, close_batch(time));
    begin_batch();
    return status;
}

lf_status commit_listing(lf_time time, lf_page page, lf_task_list **profile) {
    lf_status status = lf_store_list_tasks(rig.store, (lf_bytes[]){close_batch(time)}, 1, page,
                                           &rig.replies, profile);
    begin_batch();
    return status;
}

lf_status commit_dump(lf_time time, lf_thread_list **profile) {
    lf_status status = lf_store_list_threads(rig.store, (lf_bytes[]){close_batch(time)}, 1, 0,
                                             &rig.replies, profile);
    begin_batch();
    return status;
}

void commit(lf_time time) {
    assert_int_equal(try_commit(time), LF_OK);
    assert_true(rig.memory.used <= rig.memory.limit);
}

uint64_t hash_frame(uint64_t parent, const char *function, int32_t line) {
    return lf_hash_word(lf_hash_bytes(parent, function, strlen(function)), (uint64_t)line);
}

void digest_add(digest *sum, uint64_t stack_hash, lf_time weight) {
    sum->total += weight;
    sum->overflow += stack_hash == hash_frame(0, "[overflow]", 0) ? weight : 0;
    sum->checksum += stack_hash * (uint64_t)weight;
}

void assert_same(digest a, digest b) {
    assert_int_equal(a.total, b.total);
    assert_int_equal(a.checksum, b.checksum);
}

uint64_t losses(lf_loss reason) {
    return lf_store_counters(rig.store).lost[reason];
}

lf_profile *ask(lf_query query) {
    lf_profile *profile = NULL;
    assert_int_equal(lf_store_query(rig.store, &query, &rig.replies, &profile), LF_OK);
    return profile;
}

digest digest_of(lf_profile *profile, lf_mode mode) {
    uint64_t *hashes = lf_alloc(&rig.unlimited, profile->tree.stack_count * sizeof *hashes);
    for (uint32_t i = 0; i < profile->tree.stack_count; i++) {
        lf_profile_stack stack = profile->tree.stacks[i];
        assert_true(stack.parent == LF_NONE || stack.parent < i);
        assert_true(stack.frame < profile->tree.frame_count);
        lf_frame frame = profile->tree.frames[stack.frame];
        hashes[i] = hash_frame(stack.parent == LF_NONE ? 0 : hashes[stack.parent], frame.function,
                               frame.line);
    }
    digest sum = {0};
    for (uint32_t i = 0; i < profile->sample_count; i++) {
        assert_true(lf_profile_sample(profile, i).thread < profile->thread_count);
        digest_add(&sum, hashes[lf_profile_sample(profile, i).stack],
                   lf_profile_sample(profile, i).weights.of[mode]);
    }
    lf_free(&rig.unlimited, hashes);
    lf_result_free(profile);
    return sum;
}

lf_weight weigh_cut(lf_query query) {
    lf_profile *profile = ask(query);
    lf_weight sum = 0;
    for (uint32_t i = 0; i < profile->tree.stack_count; i++) {
        lf_profile_stack stack = profile->tree.stacks[i];
        sum += strcmp(profile->tree.frames[stack.frame].function, "[overflow]") ? 0 : stack.weight;
    }
    lf_result_free(profile);
    return sum;
}

const char *encode(const void *result, lf_format format) {
    lf_whole_profile saved = {.status = rig.status, .release = lf_whole_profile_free_results};
    saved.profile = format < LF_EXPORTS ? result : NULL;
    saved.threads = format == LF_FORMAT_THREADS ? result : NULL;
    saved.tasks = format == LF_FORMAT_TASKS ? result : NULL;
    saved.findings = format == LF_FORMAT_FINDINGS ? result : NULL;
    saved.lanes = format == LF_FORMAT_LANES ? result : NULL;
    saved.timeline = format == LF_FORMAT_TIMELINE ? result : NULL;
    lf_encoder *encoder = lf_encoder_of(&rig.replies, &saved, &(lf_encoding){.format = format});
    assert_non_null(encoder);
    size_t held = rig.replies.used;
    lf_buffer_rewind(&text, 0);
    char chunk[37];
    size_t size;
    do {
        size = lf_encoder_read(encoder, chunk, sizeof chunk);
        lf_buffer_append(&text, chunk, size);
    } while (size == sizeof chunk);
    assert_int_equal(lf_encoder_read(encoder, chunk, sizeof chunk), 0);
    assert_int_equal(rig.replies.used, held);
    lf_encoder_free(encoder);
    lf_buffer_append(&text, "", 1);
    return text.data;
}

lf_finding_list *ask_findings(void) {
    lf_finding_list *profile = NULL;
    assert_int_equal(lf_store_list_findings(rig.store, 0, &rig.replies, &profile), LF_OK);
    return profile;
}

lf_lanes *ask_lanes(lf_query query, uint32_t limit) {
    lf_lanes *lanes = NULL;
    assert_int_equal(lf_store_lanes(rig.store, &query, limit, &rig.replies, &lanes), LF_OK);
    assert_true(lanes->column_count <= LF_MAX_COLUMNS && lanes->thread_count <= limit);
    for (uint32_t i = 0; i < lanes->column_count; i++) {
        assert_true(lanes->edges[i] < lanes->edges[i + 1]);
    }
    return lanes;
}

lf_timeline_chart *ask_timeline(lf_query query, uint32_t points) {
    lf_timeline_chart *timeline = NULL;
    assert_int_equal(lf_store_timeline(rig.store, &query, points, &rig.replies, &timeline), LF_OK);
    assert_true(timeline->column_count <= points);
    for (uint32_t i = 0; i < timeline->column_count; i++) {
        assert_in_range(timeline->edges[i + 1] - timeline->edges[i], 1, timeline->resolution);
    }
    return timeline;
}

lf_time track_total(lf_query query, lf_track track) {
    lf_timeline_chart *timeline = ask_timeline(query, 300);
    lf_time total = 0;
    for (uint32_t i = 0; i < timeline->column_count; i++) {
        total += lf_chart_track(timeline, track)[i];
    }
    lf_result_free(timeline);
    return total;
}

static bool hand_over(void *successor, lf_bytes batch) {
    assert_int_equal(lf_store_ingest(successor, batch), LF_OK);
    return true;
}

void replay_into(lf_store *successor, size_t size) {
    assert_int_equal(lf_store_replay(rig.store, size, &rig.unlimited, hand_over, successor), LF_OK);
}

void hand_over_store(size_t size) {
    lf_budget budget;
    lf_budget_init(&budget, rig.memory.limit);
    lf_store *middle = lf_store_new(&budget);
    replay_into(middle, size);
    lf_store_free(rig.store);

    /* Twice, so that the last is under the rig's own budget. */
    rig.store = middle;
    lf_store *successor = lf_store_new(&rig.memory);
    replay_into(successor, size);
    lf_store_free(rig.store);
    rig.store = successor;
    lf_rules_attach(successor, NULL);
    lf_store_set_blocked_after(successor, 100 * MS);
    assert_int_equal(budget.used, 0);
}

lf_query between(lf_query query, lf_time from, lf_time to) {
    query.has_from = query.has_to = true;
    query.from = from;
    query.to = to;
    return query;
}

const char *text_like(const char *format, ...) {
    static char texts[4][1024];
    static unsigned next;
    char *made = texts[next++ % 4];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made, sizeof *texts, format, arguments);
    va_end(arguments);
    return made;
}

void assert_has(const char *whole, const char *part) {
    if (!strstr(whole, part)) {
        fail_msg("no <%s> in <%s>", part, whole);
    }
}

uint64_t hash_stack(const lf_stack_tree *tree, uint32_t stack) {
    if (stack == LF_NONE) {
        return 0;
    }
    assert_true(stack < tree->stack_count);
    lf_frame frame = tree->frames[tree->stacks[stack].frame];
    return hash_frame(hash_stack(tree, tree->stacks[stack].parent), frame.function, frame.line);
}

uint64_t hash_put_stack(uint32_t function, int32_t line) {
    char name[16];
    snprintf(name, sizeof name, "f%u", function);
    return hash_frame(hash_frame(0, "main", 2), name, line);
}

digest weigh(lf_query query) {
    return digest_of(ask(query), query.mode);
}

const char *folded(lf_query query) {
    return encode(ask(query), LF_FORMAT_FOLDED);
}
