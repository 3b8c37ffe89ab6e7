/* Batches, sound and not, into the store and out through every encoder. Whatever comes in, the
 * store obeys its limit, each format parses, and all of them agree on the totals.
 * Input: steps, each a letter and the numbers that it takes. */
#include "replies.h"
#include "store/rig.h"

static lf_stream *stream;
static lf_query stream_query;
static int64_t stream_total;
static lf_recording *recording;

/* Mostly small, so that records refer to one another; sometimes a marker, or anything. */
static uint32_t take_id(lf_bytes *input) {
    uint32_t id = (uint32_t)take_number(input, 1);
    return id == 0xff ? (uint32_t)take_number(input, 4) : id >= 0xf0 ? LF_MARKER_ID(id - 0xf0) : id;
}

/* From a microsecond to hours, or anything. */
static lf_time take_span(lf_bytes *input) {
    uint64_t code = take_number(input, 1);
    return (lf_time)(code == 0xff ? take_number(input, 8) : (code & 15) << (code >> 4) * 2);
}

static lf_time take_time(lf_bytes *input) {
    return (lf_time)((uint64_t)rig.now + (uint64_t)take_span(input));
}

static lf_bytes take_text(lf_bytes *input) {
    return take_bytes(input, take_number(input, 1));
}

/* Within what the routes let through. */
static lf_query take_query(lf_bytes *input, unsigned modes) {
    uint64_t bits = take_number(input, 1);
    lf_query query = {.mode = (lf_mode)(((bits & 3) + (bits >> 7) * 4) % modes), .lines = bits & 4};
    query.last = bits & 8 ? (lf_time)take_number(input, 2) * 100 * MS : 0;
    query.has_from = bits & 16;
    query.has_to = bits & 32;
    query.from = EPOCH + (query.has_from ? (int16_t)take_number(input, 2) * LF_SECOND : 0);
    query.to = query.from + (query.has_to ? (lf_time)take_number(input, 2) * LF_SECOND : 0);
    query.thread = bits & 64 ? text_of(take_text(input)) : NULL;
    return query;
}

static lf_query take_query_by_state(lf_bytes *input, unsigned modes) {
    lf_query query = take_query(input, modes);
    query.by_state = true;
    query.state = (lf_state)(take_number(input, 1) % LF_STATE_COUNT);
    return query;
}

static void put_any_stack(lf_bytes *input) {
    size_t depth = take_number(input, 1) % 16;
    size_t repeats = take_number(input, 1) % 80 + 1;
    lf_record_frame *frames = scratch(depth * repeats * sizeof *frames);
    for (size_t i = 0; i < depth * repeats; i++) {
        frames[i].function = i < depth ? take_id(input) : frames[i - depth].function;
        frames[i].line = i < depth ? (int32_t)take_id(input) : frames[i - depth].line;
    }
    put_frames(frames, depth * repeats);
}

static void put_any_activity(lf_bytes *input, lf_record_kind kind) {
    lf_record_sample record = {.activity.time = take_time(input)};
    record.activity.thread = take_id(input);
    record.activity.stack = take_id(input);
    uint64_t bits = take_number(input, 1);
    record.activity.state = bits & 7;
    record.activity.holds_gil = bits >> 3 & 1;
    bool weighed = kind == LF_RECORD_SAMPLE;
    record.cpu = weighed ? take_span(input) : 0;
    record.wall = weighed ? take_span(input) : 0;
    put(kind, &record, weighed ? sizeof record : sizeof record.activity, (lf_bytes){0});
}

static void put_any_task_time(lf_bytes *input) {
    lf_time time = take_time(input);
    uint32_t thread = take_id(input);
    uint32_t stack = take_id(input);
    lf_time flat = take_span(input);
    put_task_time(time, thread, stack, flat, take_span(input));
}

static void put_any_step(lf_bytes *input, bool of_any_kind) {
    lf_record_step step = {.start = (lf_time)((uint64_t)rig.now - (uint64_t)take_span(input))};
    step.until = take_time(input);
    step.thread = take_id(input);
    step.stack = take_id(input);
    uint64_t bits = take_number(input, 1);
    step.state = bits & 7;
    step.is_over = bits >> 3 & 1;
    step.step = bits >> 4;
    step.kind = of_any_kind ? take_number(input, 1) : LF_STEP_LOOP;
    step.shut_out = of_any_kind ? take_number(input, 1) : 0;
    put_step(step);
}

static void put_any_deadlock(lf_bytes *input) {
    lf_record_member members[LF_MAX_MEMBERS + 1] = {0};
    uint64_t id = take_id(input);
    lf_time start = take_time(input);
    size_t count = take_number(input, 1) % (LF_MAX_MEMBERS + 2);
    for (size_t i = 0; i < count; i++) {
        members[i].thread = take_id(input);
        members[i].stack = take_id(input);
        members[i].bond = take_id(input);
    }
    put_deadlock(id, start, members, count);
}

static void put_any_count(lf_bytes *input, char letter) {
    uint32_t id = take_id(input);
    uint32_t stack = take_id(input);
    uint32_t count = take_id(input);
    if (letter == 'c') {
        put_census(id & 1, stack, count);
    } else if (letter == 'g') {
        put_group(id, stack, count);
    } else {
        put_task(id, stack, take_text(input), count % 256);
    }
}

/* Enough to reach a small limit from a short input. */
static void put_many(uint64_t count, bool of_tasks) {
    for (uint32_t i = 0; i < count; i++) {
        uint32_t thread = pick(300) + 1;
        put_thread(thread, "worker");
        uint32_t stack = put_stack(pick(100000), 11);
        if (of_tasks) {
            put_task_time(rig.now, thread, stack, 1000 + i, 2000);
            put_group(rig.seed, stack, 1 + i);
            put_step((lf_record_step){EPOCH - LF_SECOND, rig.now + i, 1 + i % 3, i / 200, stack,
                                      i % 2, i % 3 == 2, LF_STEP_LOOP, 0});
        } else {
            put_sample(rig.now, thread, stack, 1000 + i, 2000, i % 2);
        }
    }
}

static int64_t check_profile(lf_profile *profile, lf_format format) {
    lf_mode mode = profile->mode % LF_MODE_ALL;
    int64_t total = 0;
    for (uint32_t i = 0; i < profile->sample_count; i++) {
        REQUIRE(lf_profile_sample(profile, i).stack < profile->stack_count);
        REQUIRE(lf_profile_sample(profile, i).thread < profile->thread_count);
        REQUIRE(lf_profile_sample(profile, i).weights.of[mode] >= 0);
        total += lf_profile_sample(profile, i).weights.of[mode];
    }
    lf_bytes text = lf_bytes_of(encode(profile, format));
    if (format == LF_FORMAT_FOLDED) {
        REQUIRE(require_folded(text) == total);
    } else {
        cJSON_Delete(require_json(text));
    }
    return total;
}

/* The columns add up to the totals if no lane is left out, and those to at most a profile. */
static void check_lanes(lf_query query) {
    lf_profile *lanes = ask_lanes(query, 40);
    query.mode = LF_MODE_GIL;
    query.by_state = false;
    lf_time held = 0;
    for (uint32_t lane = 0; lane < lanes->thread_count; lane++) {
        for (uint32_t i = 0; i < lanes->column_count; i++) {
            held += lf_profile_series(lanes, lane, LF_SERIES_GIL)[i];
        }
    }
    lf_time total = lanes->lane_totals[LF_SERIES_GIL];
    REQUIRE(lanes->lanes_omitted ? held <= total : held == total);
    check_profile(lanes, LF_FORMAT_LANES);
    REQUIRE(total <= weigh(query).total);
}

static void check_query(lf_query query) {
    check_lanes(query);
    int64_t total = check_profile(ask(query), LF_FORMAT_JSON);
    query.mode %= LF_MODE_ALL;
    query.lines = !query.lines;
    REQUIRE(check_profile(ask(query), LF_FORMAT_FOLDED) == total);
    lf_profile *threads = NULL;
    REQUIRE(lf_store_list_threads(rig.store, NULL, 0, 0, &rig.replies, &threads) == LF_OK);
    check_profile(threads, LF_FORMAT_THREADS);
    check_profile(ask_findings(), LF_FORMAT_FINDINGS);
}

static void check_stream(void) {
    lf_buffer out = {.budget = &rig.replies};
    REQUIRE(lf_stream_next(stream, &rig.status, &out) == LF_OK);
    cJSON *message = require_json((lf_bytes){out.data, out.size});
    lf_buffer_release(&out);
    if (!strcmp(cJSON_GetObjectItem(message, "type")->valuestring, "snapshot")) {
        stream_total = 0;
    }
    const cJSON *weights = cJSON_GetObjectItem(message, "weights");
    for (const cJSON *weight = weights->child; weight; weight = weight->next) {
        stream_total += (int64_t)weight->child->next->valuedouble;
    }
    cJSON_Delete(message);
    /* A double holds no more than this exactly. */
    if (!stream_query.last && lf_store_watermark(rig.store) - EPOCH < (lf_time)1 << 40) {
        lf_time total = weigh(stream_query).total;
        REQUIRE(total >= (lf_time)1 << 53 || stream_total == total);
    }
}

static void end_recording(void) {
    lf_profile *profile = NULL;
    if (recording) {
        REQUIRE(lf_recording_profile(recording, &profile) == LF_OK);
        check_profile(profile, LF_FORMAT_JSON);
    }
    lf_recording_free(recording);
    recording = NULL;
}

/* With a `limit`, it asks for the batch's listing. */
static void end_batch(lf_time time, uint32_t limit) {
    lf_profile *tasks = NULL;
    if (!limit) {
        try_commit(time);
    } else if (commit_listing(time, (lf_page){0, limit}, &tasks) == LF_OK) {
        REQUIRE(tasks->task_count <= limit);
        for (uint32_t i = 1; i < tasks->group_count; i++) {
            REQUIRE(lf_group_size(&tasks->groups[i - 1]) >= lf_group_size(&tasks->groups[i]));
        }
        check_profile(tasks, LF_FORMAT_TASKS);
    }
    rig.now = lf_store_watermark(rig.store);
    REQUIRE(rig.memory.used <= rig.memory.limit);
}

static void write_step(lf_bytes *input, char letter) {
    uint32_t id = 0;
    lf_bytes text;
    switch (letter) {
    case 'f':
        id = take_id(input);
        text = take_text(input);
        put_function(text, text_of(take_text(input)), (int32_t)id);
        break;
    case 'k':
        put_any_stack(input);
        break;
    case 't':
        id = take_id(input);
        put(LF_RECORD_THREAD, &(lf_record_thread){id, 0}, sizeof(lf_record_thread),
            take_text(input));
        break;
    case 's':
        put_any_activity(input, LF_RECORD_SAMPLE);
        break;
    case 'p':
    case 'o':
        put_any_activity(input, letter == 'p' ? LF_RECORD_PARK : LF_RECORD_POSITION);
        break;
    case 'd':
        put_any_activity(input, LF_RECORD_DUMP);
        break;
    case 'z':
        put_any_deadlock(input);
        break;
    case 'w':
    case 'x':
        id = take_id(input);
        put_event(letter == 'w' ? LF_RECORD_WAKE : LF_RECORD_EXIT, take_time(input), id);
        break;
    case 'a':
        put_any_task_time(input);
        break;
    case 'l':
    case 'h':
        put_any_step(input, letter == 'h');
        break;
    case 'c':
    case 'g':
    case 'r':
        put_any_count(input, letter);
        break;
    case 'm':
    case 'n':
        put_many(rig.seed < 1200 ? take_number(input, 1) : 0, letter == 'n');
        break;
    case 'j': /* any record */
        id = take_id(input);
        text = take_text(input);
        put((lf_record_kind)id, text.data, text.size, (lf_bytes){0});
        break;
    case 'b': /* any byte of the batch so far */
        id = (uint32_t)(take_number(input, 2) % rig.batch.size);
        rig.batch.data[id] = (char)take_number(input, 1);
        break;
    default:
        break;
    }
}

static void step(lf_bytes *input) {
    char letter = (char)take_number(input, 1);
    lf_query query;
    if (letter == 'E' || letter == 'L') {
        uint32_t limit = letter == 'L' ? take_id(input) : 0;
        end_batch(take_time(input), limit);
    } else if (letter == 'Q') {
        check_query(take_query(input, LF_MODE_ALL + 1));
    } else if (letter == 'W') {
        check_query(take_query_by_state(input, LF_MODE_ALL + 1));
    } else if (letter == 'D') {
        lf_profile *threads = NULL;
        REQUIRE(commit_dump(take_time(input), &threads) == LF_OK);
        check_profile(threads, LF_FORMAT_THREADS);
        rig.now = lf_store_watermark(rig.store);
    } else if (letter == 'S') {
        check_stream();
    } else if (letter == 'R' || letter == 'T') {
        end_recording();
        query = (letter == 'R' ? take_query : take_query_by_state)(input, LF_MODE_ALL + 1);
        lf_time duration = (lf_time)take_number(input, 2) * 10 * MS + 1;
        recording = lf_recording_new(rig.store, &query, duration, &rig.replies);
    } else if (letter == 'P') {
        lf_store_note_stop(rig.store);
    } else if (letter == 'Z') {
        lf_store_reset(rig.store);
    } else {
        write_step(input, letter);
    }
}

void fuzz(lf_bytes input) {
    rig_setup(NULL);
    rig.memory.limit = (size_t)128 << 10 << take_number(&input, 1) % 6;
    uint64_t replies = take_number(&input, 1);
    rig.replies.limit = (size_t)MIB << replies % 4;
    stream_query = (replies & 4 ? take_query_by_state : take_query)(&input, LF_MODE_ALL);
    stream_query.has_from = stream_query.has_to = false;
    stream = lf_stream_new(rig.store, &stream_query, &rig.replies);
    REQUIRE(stream);
    for (int steps = 0; input.size && steps < 200; steps++) {
        step(&input);
    }
    end_batch(rig.now, 0);
    check_stream();
    end_recording();
    check_query((lf_query){.mode = LF_MODE_ALL});
    lf_stream_free(stream);
    rig_teardown(NULL);
}
