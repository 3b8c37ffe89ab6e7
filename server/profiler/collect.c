#include "profiler/profiler.h"

/* Source 0 is our own sampler, and the others are the hub's workers. */
typedef struct {
    lf_profiler *profiler;
    uint32_t pid;
    uint32_t count;
} sources;

static sources sources_of(lf_profiler *profiler, uint32_t pid) {
    sources all = {profiler, pid, 1};
    if (profiler->hub) {
        lf_hub_order(profiler->hub, lf_profiler_orders(profiler));
        all.count += lf_hub_count(profiler->hub);
    }
    return all;
}

static bool is_chosen(sources all, uint32_t source) {
    uint32_t pid = source ? lf_hub_pid(all.profiler->hub, source - 1) : all.profiler->self.pid;
    return pid && (!all.pid || pid == all.pid);
}

static lf_bytes own_batch(lf_profiler *profiler, lf_wanted wanted) {
    const lf_sampler_ops *sampler = &profiler->config.sampler;
    wanted.afresh = profiler->afresh;
    profiler->afresh = false;
    return sampler->collect(sampler->context, wanted);
}

void lf_profiler_take(lf_profiler *profiler, lf_bytes batch) {
    /* The store counts what it cannot take, and there is nobody else to tell. */
    lf_store_ingest(profiler->store, batch);
    lf_operations_ingest(profiler->operations, batch);
}

void lf_profiler_collect_own(lf_profiler *profiler, lf_wanted wanted) {
    lf_profiler_take(profiler, own_batch(profiler, wanted));
}

void lf_profiler_collect(lf_profiler *profiler, lf_wanted wanted) {
    sources all = sources_of(profiler, 0);
    for (uint32_t source = 1; source < all.count; source++) {
        lf_hub_ask(profiler->hub, source - 1, wanted);
    }
    lf_profiler_collect_own(profiler, wanted);
    if (all.count > 1) {
        lf_hub_collect(profiler->hub);
    }
}

/* Batches that the store reads a reply from, as it takes them in. */
typedef struct {
    lf_bytes *batches; /* by source; empty for one that has given none */
    uint32_t count;
} answers;

/* `queries` is by source, or NULL if `wanted` has no listing. */
static void ask_all(sources all, lf_wanted wanted, const lf_task_query *queries, answers *got) {
    lf_hub *hub = all.profiler->hub;
    for (uint32_t source = all.count; source-- > 0;) {
        wanted.listing = queries ? &queries[source] : NULL;
        got->batches[source] = (lf_bytes){0};
        if (source && is_chosen(all, source)) {
            lf_hub_ask(hub, source - 1, wanted);
        } else if (is_chosen(all, source)) {
            got->batches[source] = own_batch(all.profiler, wanted);
        }
    }
    if (all.count > 1) {
        lf_hub_collect(hub);
    }
    for (uint32_t source = 1; source < all.count; source++) {
        got->batches[source] = lf_hub_answer(hub, source - 1);
    }
    got->count = all.count;
}

/* Closes the gaps, and gives the operations what the store is about to get. */
static void prepare(lf_profiler *profiler, answers *got) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < got->count; i++) {
        if (got->batches[i].size) {
            lf_operations_ingest(profiler->operations, got->batches[i]);
            got->batches[kept++] = got->batches[i];
        }
    }
    got->count = kept;
}

lf_thread_list *lf_profiler_threads(lf_profiler *profiler, uint32_t pid, bool native) {
    lf_budget *budget = &profiler->answer_budget;
    sources all = sources_of(profiler, pid);
    answers got = {lf_alloc(budget, all.count * sizeof *got.batches), 0};
    lf_thread_list *threads = NULL;
    if (got.batches) {
        ask_all(all, (lf_wanted){.threads = true, .dump = native}, NULL, &got);
        prepare(profiler, &got);
        if (lf_store_list_threads(profiler->store, got.batches, got.count, pid, budget, &threads)) {
            threads = NULL;
        }
    }
    lf_free(budget, got.batches);
    return threads;
}

typedef struct {
    uint32_t total, rows;
} listed;

static listed listed_in(lf_bytes batch) {
    listed found = {0};
    lf_record_kind kind;
    lf_bytes content;
    while (lf_record_read(&batch, &kind, &content)) {
        const lf_record_census *census = (const lf_record_census *)content.data;
        if (kind == LF_RECORD_CENSUS && content.size >= sizeof *census && census->is_listing) {
            found.total = census->total;
        }
        found.rows += kind == LF_RECORD_TASK;
    }
    return found;
}

/* A process may have had no room for all its rows. The next one's must not close that gap. */
static uint32_t rows_before_gap(const answers *got, const lf_task_query *queries, uint32_t limit) {
    uint64_t rows = 0;
    for (uint32_t source = 0; source < got->count && rows < limit; source++) {
        listed found = listed_in(got->batches[source]);
        rows += found.rows;
        if (rows && (uint64_t)queries[source].offset + found.rows < found.total) {
            return rows < limit ? (uint32_t)rows : limit;
        }
    }
    return limit;
}

enum { PAGE_TRIES = 3 };

#define LISTING ((lf_wanted){.threads = true, .tasks = LF_TASKS_NOW})

/* The processes' tasks come one process after another, so a page needs everyone's total first. */
static void divide_page(sources all, lf_page page, lf_task_query *queries, answers *got) {
    for (uint32_t source = 0; source < all.count; source++) {
        queries[source].limit = 0;
    }
    ask_all(all, LISTING, queries, got);
    for (uint32_t source = 0; source < all.count; source++) {
        uint32_t total = listed_in(got->batches[source]).total;
        uint32_t skipped = page.offset < total ? page.offset : total;
        queries[source].offset = skipped;
        page.offset -= skipped;
        /* Not just as many as it has now: it may have more by the time that it is asked. */
        queries[source].limit = page.offset ? 0 : page.limit;
        page.limit -= page.limit < total - skipped ? page.limit : total - skipped;
        if (got->batches[source].size) {
            lf_profiler_take(all.profiler, got->batches[source]);
        }
    }
}

static lf_task_list *list_tasks(lf_profiler *profiler, uint32_t pid, const lf_task_query *query) {
    lf_budget *budget = &profiler->answer_budget;
    lf_page page = {query->offset, query->limit};
    sources all = sources_of(profiler, pid);
    answers got = {lf_alloc(budget, all.count * sizeof *got.batches), 0};
    lf_task_query *queries = lf_alloc(budget, all.count * sizeof *queries);
    lf_task_list *tasks = NULL;
    if (got.batches && queries) {
        for (uint32_t source = 0; source < all.count; source++) {
            queries[source] = *query;
        }
        if (all.count > 1 && !pid && page.limit) {
            divide_page(all, page, queries, &got);
        }
        ask_all(all, LISTING, queries, &got);
        page.limit = rows_before_gap(&got, queries, page.limit);
        prepare(profiler, &got);
        /* A batch lacks the listing only if the sampler had no room for it. */
        if (lf_store_list_tasks(profiler->store, got.batches, got.count, page, budget, &tasks)) {
            tasks = NULL;
        }
    }
    lf_free(budget, got.batches);
    lf_free(budget, queries);
    return tasks;
}

lf_task_list *lf_profiler_tasks(lf_profiler *profiler, uint32_t pid, const lf_task_query *query) {
    lf_task_list *tasks = NULL;
    /* The totals can change so much after the page has been divided that it comes out empty. */
    for (int tries = sources_of(profiler, pid).count > 1 ? PAGE_TRIES : 1; tries && !tasks;
         tries--) {
        tasks = list_tasks(profiler, pid, query);
    }
    return tasks;
}
