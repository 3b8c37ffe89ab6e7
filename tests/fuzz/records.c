#include "records.h"

#include "store/ingest/replay_records.h"

uint32_t take_id(lf_bytes *input) {
    uint32_t id = (uint32_t)take_number(input, 1);
    return id == 0xff ? (uint32_t)take_number(input, 4) : id >= 0xf0 ? LF_MARKER_ID(id - 0xf0) : id;
}

/* From a microsecond to hours, or anything. */
static lf_time take_span(lf_bytes *input) {
    uint64_t code = take_number(input, 1);
    return (lf_time)(code == 0xff ? take_number(input, 8) : (code & 15) << (code >> 4) * 2);
}

lf_time take_time(lf_bytes *input) {
    return (lf_time)((uint64_t)rig.now + (uint64_t)take_span(input));
}

static lf_time take_earlier(lf_bytes *input) {
    return (lf_time)((uint64_t)rig.now - (uint64_t)take_span(input));
}

lf_bytes take_text(lf_bytes *input) {
    return take_bytes(input, take_number(input, 1));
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
    record.activity.labels = bits >> 4;
    bool weighed = kind == LF_RECORD_SAMPLE || kind == LF_RECORD_CONTENTION;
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
    lf_record_stall step = {.start = take_earlier(input)};
    step.until = take_time(input);
    step.thread = take_id(input);
    step.stack = take_id(input);
    uint64_t bits = take_number(input, 1);
    step.state = bits & 7;
    step.is_over = bits >> 3 & 1;
    step.step = bits >> 4;
    step.kind = of_any_kind ? take_number(input, 1) : LF_STALL_LOOP;
    step.shut_out = of_any_kind ? take_number(input, 1) : 0;
    put_stall(step);
}

static void put_any_deadlock(lf_bytes *input) {
    lf_record_member members[LF_MAX_MEMBERS + 1] = {0};
    uint64_t id = take_id(input);
    lf_time start = take_time(input);
    size_t count = take_number(input, 1) % (LF_MAX_MEMBERS + 2);
    for (size_t i = 0; i < count; i++) {
        members[i].thread = take_id(input);
        members[i].stack = take_id(input);
        members[i].waits_for = take_id(input);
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
            put_stall((lf_record_stall){EPOCH - LF_SECOND, rig.now + i, 1 + i % 3, i / 200, stack,
                                        i % 2, i % 3 == 2, LF_STALL_LOOP, 0});
        } else {
            put_sample(rig.now, thread, stack, 1000 + i, 2000, i % 2);
        }
    }
}

static void put_any_labels(lf_bytes *input) {
    put(LF_RECORD_LABELS, &(lf_record_labels){.call = take_id(input)}, sizeof(lf_record_labels),
        take_text(input));
}

static void put_any_gauges(lf_bytes *input) {
    lf_record_gauges gauges = {.time = take_time(input)};
    gauges.throttled = take_span(input);
    gauges.rss = (uint64_t)take_span(input);
    gauges.threads = take_id(input);
    gauges.tasks = take_id(input);
    put_gauges(gauges);
}

static void put_any_slow_call(lf_bytes *input) {
    lf_record_slow_call call = {.call = take_id(input)};
    call.start = take_earlier(input);
    call.until = take_time(input);
    call.thread = take_id(input);
    call.stack = take_id(input);
    uint64_t bits = take_number(input, 1);
    call.state = bits & 7;
    call.is_over = bits >> 3 & 3;
    put(LF_RECORD_SLOW_CALL, &call, sizeof call, take_text(input));
}

static void put_past_time(lf_bytes *input, lf_record_kind kind) {
    lf_replay_time record = {.start = take_earlier(input)};
    record.end = (lf_time)((uint64_t)record.start + (uint64_t)take_span(input));
    record.entry.key.stack = take_id(input);
    record.entry.key.thread = take_id(input);
    uint64_t bits = take_number(input, 1);
    record.entry.key.state = bits & 7;
    record.entry.key.holds_gil = bits >> 3 & 1;
    record.entry.key.source = bits >> 4 & 1;
    record.entry.key.labels = bits >> 5;
    record.entry.cpu = take_span(input);
    record.entry.wall = take_span(input);
    put(kind, &record, sizeof record, (lf_bytes){0});
}

static void put_past_slot(lf_bytes *input) {
    lf_replay_slot record = {.pid = take_id(input)};
    record.slot.start = take_earlier(input) / LF_SECOND * LF_SECOND;
    record.slot.end = (lf_time)((uint64_t)record.slot.start + take_id(input) * LF_SECOND);
    for (int track = 0; track < LF_TRACKS; track++) {
        record.slot.values[track] = take_span(input);
    }
    put(LF_RECORD_REPLAY_SLOT, &record, sizeof record, (lf_bytes){0});
}

static void put_past_finding(lf_bytes *input) {
    lf_replay_finding record = {.start = take_earlier(input)};
    record.duration = take_span(input);
    record.operation_id = take_id(input);
    record.stack = take_id(input);
    uint64_t bits = take_number(input, 1);
    record.kind = bits & 7;
    record.member_count = bits >> 3;
    put(LF_RECORD_REPLAY_FINDING, &record, sizeof record, take_text(input));
}

/* It makes the batch a replay. */
static void put_any_past(lf_bytes *input) {
    lf_record_kind kind = LF_RECORD_REPLAY_PROCESS + take_number(input, 1) % 7;
    rig.batch.data[sizeof(lf_record_header) + offsetof(lf_record_begin, is_replay)] = 1;
    if (kind == LF_RECORD_REPLAY_PROCESS) {
        lf_replay_process record = {.watermark = take_earlier(input)};
        record.pid = take_id(input);
        put(kind, &record, sizeof record, (lf_bytes){0});
    } else if (kind == LF_RECORD_REPLAY_STACK) {
        lf_replay_stack record = {.parent = take_id(input) - 1};
        record.frame.function = take_id(input);
        put(kind, &record, sizeof record, (lf_bytes){0});
    } else if (kind == LF_RECORD_REPLAY_THREAD) {
        lf_replay_thread record = {.id.pid = take_id(input)};
        record.id.id = take_id(input);
        record.exit = take_id(input);
        record.last = take_earlier(input);
        put(kind, &record, sizeof record, take_text(input));
    } else if (kind == LF_RECORD_REPLAY_SLOT) {
        put_past_slot(input);
    } else if (kind == LF_RECORD_REPLAY_FINDING) {
        put_past_finding(input);
    } else {
        put_past_time(input, kind);
    }
}

/* Enough to reach the caps on labels, and for rows to be pooled. */
static void put_crowd(uint64_t count) {
    uint32_t stack = put_stack(1, 11);
    for (uint64_t i = 0; i < 2 * count; i++) {
        uint32_t thread = pick(40) + 1;
        uint32_t key = pick(4) ? 0 : pick(100);
        put_thread(thread, "worker");
        put_work(rig.now, thread, stack, text_like("k%u=%u,operation=pay", key, pick(300)), 1000);
    }
}

static void put_any_memory(lf_bytes *input, char letter) {
    lf_record_alloc allocation = {.time = take_earlier(input)};
    allocation.bytes = (uint64_t)take_span(input);
    allocation.thread = take_id(input);
    allocation.stack = take_id(input);
    allocation.labels = take_id(input);
    uint32_t slot = take_id(input);
    if (letter == 'A') {
        put_alloc(allocation.time, allocation.thread, allocation.stack, allocation.labels,
                  allocation.bytes);
    } else if (letter == 'U') {
        put_heap_free(slot, allocation.thread);
    } else {
        /* With enough of them to be thinned. */
        for (uint32_t i = 0; i < (letter == 'M' ? 1 : 500); i++) {
            put_heap_block(slot * (letter == 'M' ? 1 : 500) + i, allocation);
        }
    }
}

static void put_any_holder(lf_bytes *input) {
    lf_record_holder holder = {.thread = take_id(input)};
    holder.stack = take_id(input);
    holder.origin = take_id(input);
    holder.waiters = take_id(input);
    put(LF_RECORD_HOLDER, &holder, sizeof holder, take_text(input));
}

void write_step(lf_bytes *input, char letter) {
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
    case 'A':
    case 'M':
    case 'N':
    case 'U':
        put_any_memory(input, letter);
        break;
    case 'C':
        put_any_activity(input, LF_RECORD_CONTENTION);
        break;
    case 'O':
        put_any_holder(input);
        break;
    case 'V':
        id = take_id(input);
        put_traced_labels("operation=pay", trace_of(id, (uint8_t)take_id(input)));
        break;
    case 'v':
        put_any_labels(input);
        break;
    case 'e':
        put_any_gauges(input);
        break;
    case 'q':
        put_any_slow_call(input);
        break;
    case 'i':
        put_any_past(input);
        break;
    case 'y':
        put_crowd(rig.seed < 6000 ? take_number(input, 1) : 0);
        break;
    case 'u':
        switch_to(take_id(input));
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
