/* Batches, sound and not, into the store and out through every encoder. Whatever comes in, the
 * store obeys its limit, each format parses, and all of them agree on the totals.
 * Input: steps, each a letter and the numbers that it takes. */
#include "model/weights.h"
#include "records.h"
#include "replies.h"

static lf_stream *stream;
static lf_query stream_query;
static double stream_total;
static lf_recording *recording;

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

static lf_query take_query_by_label(lf_bytes *input, unsigned modes) {
    lf_query query = take_query(input, modes);
    query.pid = take_id(input);
    lf_bytes label = take_text(input);
    query.label = label.size ? text_of(label) : NULL;
    return query;
}

static lf_query take_query_by_state(lf_bytes *input, unsigned modes) {
    lf_query query = take_query(input, modes);
    query.by_state = true;
    query.state = (lf_state)(take_number(input, 1) % LF_STATE_COUNT);
    return query;
}

/* Only nonsense adds up to LF_FOREVER, and beyond that no sum is exact. */
static lf_time sum_of(const lf_profile *profile) {
    lf_mode mode = profile->mode % LF_MODE_ALL;
    lf_time total = 0;
    for (uint32_t i = 0; i < profile->sample_count; i++) {
        REQUIRE(lf_profile_sample(profile, i).stack < profile->tree.stack_count);
        REQUIRE(lf_profile_sample(profile, i).thread < profile->thread_count);
        uint32_t labels = lf_profile_sample(profile, i).labels;
        REQUIRE(labels == LF_NONE || labels < profile->label_set_count);
        REQUIRE(lf_profile_sample(profile, i).weights.of[mode] >= 0);
        lf_add_saturating(&total, lf_profile_sample(profile, i).weights.of[mode]);
    }
    return lf_time_min(total, LF_FOREVER);
}

static lf_time total_of(lf_profile *profile) {
    lf_time total = sum_of(profile);
    lf_result_free(profile);
    return total;
}

static void check_list(const void *list, lf_format format) {
    cJSON_Delete(require_json(lf_bytes_of(encode(list, format))));
}

static lf_time check_profile(lf_profile *profile, lf_format format) {
    lf_time total = sum_of(profile);
    lf_bytes text = lf_bytes_of(encode(profile, format));
    if (format == LF_FORMAT_FOLDED) {
        REQUIRE(total == LF_FOREVER || require_folded(text) == total);
    } else {
        cJSON_Delete(require_json(text));
    }
    return total;
}

static void check_timeline(lf_query query) {
    lf_timeline_chart *timeline = ask_timeline(query, 1 + pick(3) * 20);
    for (lf_track track = 0; track < LF_TRACKS; track++) {
        for (uint32_t i = 0; i < timeline->column_count; i++) {
            REQUIRE(lf_chart_track(timeline, track)[i] >=
                    ((int)track < LF_FIRST_PEAK ? 0 : LF_UNMEASURED));
        }
    }
    cJSON_Delete(require_json(lf_bytes_of(encode(timeline, LF_FORMAT_TIMELINE))));
}

static bool take_batch(void *successor, lf_bytes batch) {
    REQUIRE(lf_store_ingest(successor, batch) == LF_OK);
    return true;
}

/* Whatever a store has taken in, another takes from it as sound, and has the same totals. A
 * living process's heap is not handed over. */
static void check_replay(size_t size) {
    lf_budget budget;
    lf_budget_init(&budget, rig.memory.limit);
    lf_store *successor = lf_store_new(&budget);
    REQUIRE(lf_store_replay(rig.store, size, &rig.unlimited, take_batch, successor) == LF_OK);
    for (lf_query query = {0}; query.mode < LF_MODE_HEAP; query.mode++) {
        lf_profile *profile = NULL;
        REQUIRE(lf_store_query(successor, &query, &rig.replies, &profile) == LF_OK);
        lf_time total = total_of(profile);
        REQUIRE(total_of(ask(query)) == total);
    }
    lf_store_free(successor);
    REQUIRE(!budget.used);
}

/* The columns add up to the totals if no lane is left out, and those to at most a profile. */
static void check_lanes(lf_query query) {
    lf_lanes *lanes = ask_lanes(query, 40);
    query.mode = LF_MODE_GIL;
    query.by_state = false;
    lf_time held = 0;
    for (uint32_t lane = 0; lane < lanes->thread_count; lane++) {
        for (uint32_t i = 0; i < lanes->column_count; i++) {
            lf_add_saturating(&held, lf_lanes_series(lanes, lane, LF_SERIES_GIL)[i]);
        }
    }
    lf_time total = lanes->lane_totals[LF_SERIES_GIL];
    REQUIRE(lanes->lanes_omitted ? held <= total : held == total);
    check_list(lanes, LF_FORMAT_LANES);
    query.label = NULL;
    REQUIRE(lf_time_min(total, LF_FOREVER) <= total_of(ask(query)));
}

static void check_query(lf_query query) {
    check_lanes(query);
    check_timeline(query);
    int64_t total = check_profile(ask(query), LF_FORMAT_JSON);
    query.mode %= LF_MODE_ALL;
    query.lines = !query.lines;
    REQUIRE(check_profile(ask(query), LF_FORMAT_FOLDED) == total);
    lf_thread_list *threads = NULL;
    REQUIRE(lf_store_list_threads(rig.store, NULL, 0, 0, &rig.replies, &threads) == LF_OK);
    check_list(threads, LF_FORMAT_THREADS);
    check_list(ask_findings(), LF_FORMAT_FINDINGS);
}

/* A trace, if it is kept; the links to all of them; and what a scraper asks for. */
static void check_traces_and_totals(uint32_t trace) {
    lf_query query = in_trace((lf_query){.mode = LF_MODE_ALL}, trace);
    lf_profile *profile = NULL;
    if (lf_store_query(rig.store, &query, &rig.replies, &profile) == LF_OK) {
        check_profile(profile, LF_FORMAT_JSON);
    }
    profile = ask((lf_query){.mode = LF_MODE_ALL, .has_links = true});
    for (uint32_t i = 0; i < profile->link_count; i++) {
        REQUIRE(profile->links[i].sample < profile->sample_count);
    }
    lf_result_free(profile);
    check_profile(ask((lf_query){LF_MODE_ALL, .basis = LF_FROM_TOTALS}), LF_FORMAT_JSON);
    check_profile(ask((lf_query){LF_MODE_TASKS, .basis = LF_FROM_CENSUS}), LF_FORMAT_FOLDED);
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
        stream_total += weight->child->next->valuedouble;
    }
    cJSON_Delete(message);
    /* A double holds no more than this exactly. */
    if (!stream_query.last && lf_store_watermark(rig.store) - EPOCH < (lf_time)1 << 40) {
        lf_time total = total_of(ask(stream_query));
        REQUIRE(total == LF_FOREVER || stream_total == (double)total);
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
    lf_task_list *tasks = NULL;
    if (!limit) {
        try_commit(time);
    } else if (commit_listing(time, (lf_page){0, limit}, &tasks) == LF_OK) {
        REQUIRE(tasks->task_count <= limit);
        for (uint32_t i = 1; i < tasks->group_count; i++) {
            REQUIRE(lf_group_size(&tasks->groups[i - 1]) >= lf_group_size(&tasks->groups[i]));
        }
        check_list(tasks, LF_FORMAT_TASKS);
    }
    rig.now = lf_store_watermark(rig.store);
    REQUIRE(rig.memory.used <= rig.memory.limit);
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
    } else if (letter == 'F') {
        check_query(take_query_by_label(input, LF_MODE_ALL + 1));
    } else if (letter == 'X') {
        check_traces_and_totals(take_id(input));
    } else if (letter == 'K') {
        lf_store_end_process(rig.store, take_id(input));
    } else if (letter == 'H') {
        check_replay(1024 + take_number(input, 1) * 256);
    } else if (letter == 'B') { /* a process that is late */
        end_batch(rig.now - (lf_time)take_number(input, 2) * 100 * MS, 0);
    } else if (letter == 'D') {
        lf_thread_list *threads = NULL;
        REQUIRE(commit_dump(take_time(input), &threads) == LF_OK);
        check_list(threads, LF_FORMAT_THREADS);
        rig.now = lf_store_watermark(rig.store);
    } else if (letter == 'S') {
        check_stream();
    } else if (letter == 'R' || letter == 'T') {
        end_recording();
        query = (letter == 'R' ? take_query : take_query_by_state)(input, LF_MODE_ALL + 1);
        lf_time duration = (lf_time)take_number(input, 2) * 10 * MS + 1;
        recording = lf_recording_new(rig.store, &query, duration, &rig.replies);
    } else if (letter == 'P') {
        lf_store_pause(rig.store);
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
    stream_query = (replies & 4   ? take_query_by_state
                    : replies & 8 ? take_query_by_label
                                  : take_query)(&input, LF_MODE_ALL);
    stream_query.by_operation = replies & 16;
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
