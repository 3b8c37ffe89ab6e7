#include "operations/queries.h"

#include "base/hash.h"

enum { CACHE_SIZE = 4096, QUERIES_PER_CALL = 20, MAX_PROBES = 16 };

#define SECOND_NS 1000000000

/* A statement has values, so only its hash is kept. */
static struct {
    uint64_t hash;
    uint16_t query;
} cache[CACHE_SIZE];

/* By the index of the text. */
static uint64_t text_hashes[LF_MAX_QUERIES];
static int64_t used_ms[LF_MAX_QUERIES];

typedef struct {
    int64_t ns;
    uint32_t count;
    uint16_t query;
    bool is_repeated; /* and in no call inside this one */
    bool has_stack;
} query_tally;

/* By slot. A request is named only once it is routed, so its queries wait here until it ends. */
typedef struct {
    uint32_t serial, size;
    int64_t reported_ns; /* when it last told of its repeats, or began */
    query_tally queries[QUERIES_PER_CALL];
} call_tally;

static call_tally tallies[LF_SLOTS];

uint16_t lf_queries_find(uint64_t statement_hash, int64_t now_ms) {
    uint16_t query = cache[statement_hash % CACHE_SIZE].query;
    if (cache[statement_hash % CACHE_SIZE].hash != statement_hash ||
        !lf_scoreboard_query_text(&lf_the_scoreboard, query)) {
        return 0;
    }
    used_ms[query % LF_QUERY_GENERATION] = now_ms;
    return query;
}

static uint16_t remember(uint64_t hash, uint16_t query) {
    cache[hash % CACHE_SIZE].hash = hash;
    cache[hash % CACHE_SIZE].query = query;
    return query;
}

static uint16_t add_text(uint64_t hash, const lf_stripped_sql *sql, int64_t now_ms) {
    lf_scoreboard *scoreboard = &lf_the_scoreboard;
    uint32_t index = 0;
    for (uint32_t i = 0; i < scoreboard->query_count; i++) {
        if (text_hashes[i] == hash) {
            used_ms[i] = now_ms;
            return scoreboard->queries[i].number;
        }
        index = used_ms[i] < used_ms[index] ? i : index;
    }
    if (scoreboard->query_count < LF_MAX_QUERIES) {
        index = scoreboard->query_count;
    } else if (now_ms - used_ms[index] < LF_QUERY_GRACE_MS) {
        return LF_OTHER_QUERY;
    }
    lf_query_text *entry = &scoreboard->queries[index];
    uint32_t generation = atomic_exchange(&entry->number, 0) / LF_QUERY_GENERATION % 63 + 1;
    atomic_thread_fence(memory_order_release);
    memcpy(entry->text, sql->text, sql->size);
    entry->size = sql->size;
    entry->is_control = sql->is_control;
    entry->number = (uint16_t)(generation * LF_QUERY_GENERATION + index);
    scoreboard->query_count += index == scoreboard->query_count;
    text_hashes[index] = hash;
    used_ms[index] = now_ms;
    return entry->number;
}

uint16_t lf_queries_intern(uint64_t statement_hash, const lf_stripped_sql *sql, int64_t now_ms) {
    uint64_t hash = lf_hash_bytes(LF_SQL_DIALECTS, sql->text, sql->size);
    uint16_t query = lf_queries_find(hash, now_ms);
    return remember(statement_hash, query ? query : remember(hash, add_text(hash, sql, now_ms)));
}

_Atomic uint64_t *lf_queries_post_run(uintptr_t context, uint16_t query) {
    _Atomic uint64_t *bucket = lf_the_scoreboard.running_queries[lf_running_query_bucket(context)];
    lf_pairs_prepare();
    for (size_t i = 0; i < LF_RUNS_PER_BUCKET; i++) {
        if (!bucket[i]) {
            atomic_store_explicit(&bucket[i], lf_running_query_entry(context, query),
                                  memory_order_release);
            return &bucket[i];
        }
    }
    lf_the_scoreboard.refused++;
    return NULL;
}

/* An entry with no count is free: the sampler takes a count off only after it has read the key. */
static void add_to_totals(uint16_t name, const query_tally *tally) {
    lf_scoreboard *scoreboard = &lf_the_scoreboard;
    uint32_t key = (uint32_t)name << 16 | tally->query;
    uint64_t hash = lf_hash_word(0, key);
    for (size_t probe = 0; probe < MAX_PROBES; probe++) {
        lf_query_total *total = &scoreboard->query_totals[(hash + probe) % LF_QUERY_TOTALS];
        if (total->key == key || !total->count) {
            atomic_store_explicit(&total->key, key, memory_order_relaxed);
            total->ns += tally->ns;
            total->count += tally->count;
            if (!scoreboard->has_new_queries) {
                scoreboard->has_new_queries = true;
            }
            return;
        }
    }
    scoreboard->refused++;
}

/* One report a round will do for a name and query, unless a later one is far worse. */
static void report_repeats(const call_tally *call, uint16_t name) {
    lf_scoreboard *scoreboard = &lf_the_scoreboard;
    for (const query_tally *tally = call->queries; tally < call->queries + call->size; tally++) {
        uint64_t head = scoreboard->repeat_head;
        uint64_t tail = scoreboard->repeat_tail;
        bool is_news = tally->is_repeated && head - tail < LF_REPEATS;
        for (uint64_t i = tail; is_news && i < head; i++) {
            const lf_repeat *known = &scoreboard->repeats[i % LF_REPEATS];
            is_news = known->name != name || known->query != tally->query ||
                      known->count < tally->count - tally->count / 4;
        }
        if (is_news) {
            scoreboard->repeats[head % LF_REPEATS] =
                (lf_repeat){tally->ns, tally->count, name, tally->query};
            scoreboard->repeat_head = head + 1;
        }
    }
}

/* A call with too many different queries hands in the rarest early. */
static query_tally *tally_of(call_tally *call, uint16_t name, uint16_t query) {
    query_tally *rarest = call->queries;
    for (query_tally *tally = call->queries; tally < call->queries + call->size; tally++) {
        if (tally->query == query) {
            return tally;
        }
        rarest = tally->count < rarest->count ? tally : rarest;
    }
    if (call->size < QUERIES_PER_CALL) {
        rarest = &call->queries[call->size++];
    } else {
        add_to_totals(name, rarest);
    }
    *rarest = (query_tally){.query = query};
    return rarest;
}

/* NULL if it is over, or lies around a call of the same name, which has counted the run. */
static call_tally *call_to_count(const lf_labels *labels, size_t index) {
    const lf_slot *slot = lf_slot_of(&lf_the_scoreboard, labels->calls[index]);
    for (size_t i = index + 1; slot && i < lf_labels_depth(labels); i++) {
        const lf_slot *inner = lf_slot_of(&lf_the_scoreboard, labels->calls[i]);
        slot = inner && inner->name == slot->name ? NULL : slot;
    }
    call_tally *call = slot ? &tallies[labels->calls[index].slot] : NULL;
    if (call && call->serial != slot->serial) {
        call->serial = slot->serial;
        call->size = 0;
        call->reported_ns = slot->start_ns;
    }
    return call;
}

uint16_t lf_queries_count(const lf_labels *labels, int64_t start_ns, int64_t end_ns) {
    const lf_query_text *text = lf_scoreboard_query_text(&lf_the_scoreboard, labels->query);
    bool may_repeat = text && !text->is_control;
    uint16_t wants_stack = 0;
    for (size_t i = lf_labels_depth(labels); i-- > 0;) {
        call_tally *call = call_to_count(labels, i);
        if (!call) {
            continue;
        }
        uint16_t name = lf_the_scoreboard.slots[labels->calls[i].slot].name;
        query_tally *tally = tally_of(call, name, labels->query);
        tally->count += tally->count < UINT32_MAX;
        tally->ns += end_ns - start_ns;
        if (may_repeat && tally->count >= LF_REPEATED_RUNS) {
            may_repeat = false;
            tally->is_repeated = true;
            wants_stack = tally->has_stack ? 0 : name;
            if (end_ns - call->reported_ns >= SECOND_NS) {
                call->reported_ns = end_ns;
                report_repeats(call, name);
            }
        }
    }
    return wants_stack;
}

void lf_queries_mark_stack_taken(const lf_labels *labels) {
    for (size_t i = 0; i < lf_labels_depth(labels); i++) {
        call_tally *call = call_to_count(labels, i);
        for (size_t j = 0; call && j < call->size; j++) {
            query_tally *tally = &call->queries[j];
            tally->has_stack |= tally->query == labels->query && tally->is_repeated;
        }
    }
}

void lf_queries_end_call(lf_call_ref call) {
    call_tally *tally = &tallies[call.slot];
    if (!lf_the_scoreboard.query_count || tally->serial != call.serial) {
        return;
    }
    for (size_t i = 0; i < tally->size; i++) {
        add_to_totals(call.name, &tally->queries[i]);
    }
    report_repeats(tally, call.name);
}
