/* What the store costs when it is full. A simulated service fills it on an injected clock, with a
 * dashboard open, and each question is asked when the store is at its fullest. Times are this
 * thread's CPU time. It prints one JSON object a line, and with an argument runs that case alone.
 */
#include "base/hash.h"
#include "rig.h"

enum { FUNCTIONS = 3000, TRUNK = 24, MAX_BRANCH = 12, THREADS = 8, OPERATIONS = 20, TICKS = 4 };

typedef struct {
    const char *name;
    size_t store;   /* MiB */
    size_t replies; /* MiB */
    uint32_t processes;
    uint32_t new_in; /* one sample in so many has a stack that was never seen; 0 for none */
    int minutes;
} scene;

/* The sizes are what the default limit leaves, and the most that any does. */
static const scene scenes[] = {
    {"default, 1 process", 23, 10, 1, 0, 180},    {"default, 4 processes", 23, 10, 4, 0, 130},
    {"default, 16 processes", 23, 10, 16, 0, 65}, {"default, ever new stacks", 23, 10, 1, 2, 70},
    {"maximum, 4 processes", 64, 128, 4, 0, 80},  {"maximum, ever new stacks", 64, 128, 2, 2, 70},
};

enum { CPU, CPU_JSON, ALL, ALL_JSON, FILTERED, LANES, TIMELINE, SNAPSHOT, QUESTIONS };

static const char *const questions[QUESTIONS] = {"cpu_query", "cpu_json",       "all_query",
                                                 "all_json",  "filtered_query", "lanes",
                                                 "timeline",  "snapshot"};

static struct {
    uint32_t numbers[FUNCTIONS]; /* in this batch, from 1 */
    int32_t serial;
    lf_time slowest[QUESTIONS];
} run;

static lf_time spent(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * LF_SECOND + now.tv_nsec / 1000;
}

static lf_record_frame frame_of(uint64_t hash) {
    uint32_t id = hash % FUNCTIONS;
    if (!run.numbers[id]) {
        char name[32];
        char file[80];
        snprintf(name, sizeof name, "Handler.method_%u", id);
        snprintf(file, sizeof file, "/srv/venv/lib/python3.13/site-packages/lib/m%u.py", id / 10);
        run.numbers[id] = put_function(lf_bytes_of(name), file, 10) + 1;
    }
    return (lf_record_frame){run.numbers[id] - 1, 11 + (int32_t)(hash >> 32 & 15)};
}

/* A framework's trunk, and a walk down a tree of some 40,000 lines that favours few of them. */
static uint32_t put_service_stack(uint32_t operation, bool is_new) {
    lf_record_frame frames[TRUNK + MAX_BRANCH + 1];
    size_t depth = 0;
    for (; depth < TRUNK; depth++) {
        frames[depth] = frame_of(depth);
    }
    uint64_t hash = operation;
    for (uint32_t left = 4 + pick(MAX_BRANCH - 3); left; left--) {
        hash = lf_hash_word(hash, !pick(5));
        frames[depth++] = frame_of(hash);
    }
    frames[depth] = (lf_record_frame){frames[0].function, ++run.serial};
    return put_frames(frames, depth + is_new);
}

static lf_bytes make_batch(const scene *self, uint32_t pid, lf_time end) {
    switch_to(pid);
    memset(run.numbers, 0, sizeof run.numbers);
    for (int i = 0; i < 100 / TICKS; i++) {
        char labels[32];
        uint32_t operation = pick(OPERATIONS);
        snprintf(labels, sizeof labels, "operation=GET /%u", operation);
        lf_record_activity at = {.time = end, .thread = 1 + pick(THREADS), .holds_gil = true};
        at.stack = put_service_stack(operation, self->new_in && !pick(self->new_in));
        at.labels = put_labels(labels);
        put_state(LF_RECORD_SAMPLE, at, 10 * MS);
    }
    if (end % LF_SECOND == 0) {
        put_gauges((lf_record_gauges){end, 0, 100 * MIB, THREADS, 0});
    }
    return close_batch(end);
}

static void next_message(lf_stream *stream) {
    lf_buffer out = {.budget = &rig.replies};
    assert_int_equal(lf_stream_next(stream, &rig.status, &out), LF_OK);
    lf_buffer_release(&out);
}

static void answer(int question) {
    bool is_all = question == ALL || question == ALL_JSON;
    lf_query query = {.mode = is_all ? LF_MODE_ALL : LF_MODE_CPU, .last = 3600 * LF_SECOND};
    query.label = question == FILTERED ? "operation:GET /7" : NULL;
    query.pid = question == FILTERED ? PID : 0;
    if (question == SNAPSHOT) {
        lf_stream *stream = lf_stream_new(rig.store, &query, &rig.replies);
        next_message(stream);
        lf_stream_free(stream);
    } else if (question == CPU_JSON || question == ALL_JSON) {
        static char chunk[32 << 10];
        lf_whole_profile saved = {rig.status, ask(query), .release = lf_whole_profile_free_results};
        lf_encoder *encoder = lf_encoder_of(&rig.replies, &saved, &(lf_encoding){0});
        while (lf_encoder_read(encoder, chunk, sizeof chunk)) {
        }
        lf_encoder_free(encoder);
    } else {
        lf_result_free(question == LANES      ? (void *)ask_lanes(query, 50)
                       : question == TIMELINE ? (void *)ask_timeline(query, 300)
                                              : (void *)ask(query));
    }
}

/* The best of three, since the machine may be busy; and of those the worst of the run. */
static void ask_everything(void) {
    for (int question = 0; question < QUESTIONS; question++) {
        lf_time best = INT64_MAX;
        for (int i = 0; i < 3; i++) {
            lf_time before = spent();
            answer(question);
            best = lf_time_min(best, spent() - before);
        }
        run.slowest[question] = lf_time_max(run.slowest[question], best);
    }
}

static lf_time time_replay(void) {
    lf_budget budget;
    lf_budget_init(&budget, rig.memory.limit);
    lf_store *successor = lf_store_new(&budget);
    lf_time before = spent();
    replay_into(successor, rig.replies.limit / 8);
    lf_time taken = spent() - before;
    lf_store_free(successor);
    return taken;
}

static double milliseconds(lf_time time) {
    return (double)time / MS;
}

/* Of the minute that ended so long ago: its buckets, and the share of its time whose stack is
 * [overflow] alone, or ends in it. */
static void print_detail(int minutes) {
    lf_time to = rig.now - minutes * 60 * LF_SECOND;
    lf_profile *profile =
        ask((lf_query){.has_from = true, .has_to = true, .from = to - 60 * LF_SECOND, .to = to});
    double weights[3] = {0};
    for (uint32_t i = 0; i < profile->tree.stack_count; i++) {
        lf_profile_stack stack = profile->tree.stacks[i];
        bool is_cut = !strcmp(profile->tree.frames[stack.frame].function, "[overflow]");
        weights[is_cut + (is_cut && stack.parent == LF_NONE)] += (double)stack.weight;
    }
    double total = weights[0] + weights[1] + weights[2];
    printf("\"%d_min_ago\": {\"resolution_s\": %d, \"cut\": %.2f, \"no_stack\": %.2f}, ", minutes,
           (int)(profile->resolution / LF_SECOND), weights[1] / total, weights[2] / total);
    lf_result_free(profile);
}

static void play(const scene *self) {
    rig_setup(NULL);
    memset(&run, 0, sizeof run);
    rig.memory.limit = self->store * MIB;
    rig.replies.limit = self->replies * MIB;
    lf_stream *stream = lf_stream_new(rig.store, &(lf_query){.last = 60 * LF_SECOND}, &rig.replies);
    lf_time ingesting = 0;
    lf_time streaming = 0;
    lf_time stall = 0;
    size_t fullest = 0;
    int next_asking = 0;
    int ticks = self->minutes * 60 * TICKS;
    for (int tick = 1; tick <= ticks; tick++) {
        for (uint32_t i = 0; i < self->processes; i++) {
            lf_bytes batch = make_batch(self, PID + i, EPOCH + tick * LF_SECOND / TICKS);
            lf_time before = spent();
            assert_int_equal(lf_store_ingest(rig.store, batch), LF_OK);
            lf_time taken = spent() - before;
            ingesting += taken;
            stall = lf_time_max(stall, taken);
        }
        lf_time before = spent();
        next_message(stream);
        streaming += spent() - before;
        /* A compaction starts at 13/16. */
        bool is_full = rig.memory.used > rig.memory.limit / 160 * 128;
        if ((is_full && tick >= next_asking) || tick == ticks) {
            next_asking = tick + 20 * 60 * TICKS;
            fullest = rig.memory.used > fullest ? rig.memory.used : fullest;
            ask_everything();
        }
    }
    lf_stream_free(stream);
    printf("{\"case\": \"%s\", ", self->name);
    print_detail(0);
    print_detail(20);
    print_detail(59);
    print_detail(self->minutes - 1);
    for (int question = 0; question < QUESTIONS; question++) {
        printf("\"%s_ms\": %.1f, ", questions[question], milliseconds(run.slowest[question]));
    }
    printf("\"store_mib\": %.1f, \"ingest_us\": %.0f, \"delta_us\": %.0f, "
           "\"longest_compaction_ms\": %.1f, \"replay_ms\": %.0f}\n",
           (double)fullest / MIB, (double)ingesting / ticks / self->processes,
           (double)streaming / ticks, milliseconds(stall), milliseconds(time_replay()));
    fflush(stdout);
    rig_teardown(NULL);
}

int main(int count, char **arguments) {
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        if (count < 2 || strtoul(arguments[1], NULL, 10) == i) {
            play(&scenes[i]);
        }
    }
    return 0;
}
