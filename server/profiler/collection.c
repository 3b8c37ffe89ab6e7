#include "profiler/collection.h"

/* The totals can change so much after a page of tasks has been divided among the processes that it
 * comes out empty. */
enum { PAGE_TRIES = 3 };

static bool is_held(lf_wanted wanted) {
    return wanted.listing || wanted.dump;
}

/* The hub can close at any time, and its workers are then gone. */
static uint32_t pid_of(const lf_profiler *profiler, uint32_t source) {
    return !source         ? profiler->self.pid
           : profiler->hub ? profiler->workers->pid(profiler->hub, source - 1)
                           : 0;
}

static bool is_chosen(const lf_profiler *profiler, uint32_t source, uint32_t pid) {
    uint32_t own = pid_of(profiler, source);
    return own && (!pid || own == pid);
}

static lf_bytes finish_request(const lf_profiler *profiler, uint32_t source) {
    return profiler->hub ? profiler->workers->finish_request(profiler->hub, source - 1)
                         : (lf_bytes){0};
}

static lf_wanted wanted_of(const lf_collection *self, uint32_t source, lf_wanted wanted) {
    if (wanted.listing) {
        self->listings[source].name = wanted.listing->name; /* the caller's copy may have moved */
        wanted.listing = &self->listings[source];
    }
    return wanted;
}

static void send_requests(lf_collection *self, uint32_t pid, lf_wanted wanted) {
    lf_profiler *profiler = self->profiler;
    for (uint32_t source = 1; source < self->source_count; source++) {
        if (is_chosen(profiler, source, pid)) {
            profiler->workers->request(profiler->hub, source - 1, wanted_of(self, source, wanted));
        }
    }
    if (!is_held(wanted)) {
        lf_profiler_collect_own(profiler, wanted);
    }
}

/* This process's batch comes last, since the sampler's next batch overwrites it. */
static void take_held_batches(lf_collection *self, uint32_t pid, lf_wanted wanted) {
    for (uint32_t source = 1; source < self->source_count; source++) {
        self->batches[source] = finish_request(self->profiler, source);
    }
    self->batches[0] = is_chosen(self->profiler, 0, pid)
                           ? lf_profiler_own_batch(self->profiler, wanted_of(self, 0, wanted))
                           : (lf_bytes){0};
}

static void end_round(lf_collection *self) {
    lf_profiler *profiler = self->profiler;
    for (uint32_t source = 1; source < self->source_count; source++) {
        lf_profiler_take(profiler, finish_request(profiler, source));
    }
    if (self->source_count && profiler->hub) {
        profiler->workers->end_round(profiler->hub);
    }
    lf_free(&profiler->answer_budget, self->batches);
    lf_free(&profiler->answer_budget, self->listings);
    self->batches = NULL;
    self->listings = NULL;
    self->source_count = 0;
    self->stage = LF_COLLECTION_QUEUED;
}

static lf_collection **link_to(lf_profiler *profiler, const lf_collection *collection) {
    lf_collection **link = &profiler->collections;
    while (*link && *link != collection) {
        link = &(*link)->next;
    }
    return link;
}

static void leave_queue(lf_collection *self) {
    lf_collection **link = link_to(self->profiler, self);
    if (*link) {
        *link = self->next;
    }
    self->next = NULL;
}

static void complete(lf_collection *self) {
    end_round(self);
    leave_queue(self);
    self->stage = LF_COLLECTION_COMPLETE;
}

static void begin_round(lf_collection *self, uint32_t pid, lf_wanted wanted) {
    lf_profiler *profiler = self->profiler;
    lf_budget *budget = &profiler->answer_budget;
    uint32_t count = 1 + (profiler->hub ? profiler->workers->begin_round(profiler->hub) : 0);
    self->source_count = count;
    if (is_held(wanted) && (!(self->batches = lf_alloc(budget, count * sizeof *self->batches)) ||
                            !(self->listings = lf_alloc(budget, count * sizeof *self->listings)))) {
        complete(self);
        return;
    }
    /* The processes' tasks come one process after another, so a page needs their totals first. */
    bool counts = wanted.listing && wanted.listing->limit && count > 1 && !pid;
    for (uint32_t source = 0; wanted.listing && source < count; source++) {
        self->listings[source] = *wanted.listing;
        self->listings[source].limit = counts ? 0 : wanted.listing->limit;
    }
    self->stage = counts ? LF_COLLECTION_COUNTING : LF_COLLECTION_REQUESTED;
    send_requests(self, pid, wanted);
}

typedef struct {
    uint32_t total, rows;
} listing_size;

static listing_size measure_listing(lf_bytes batch) {
    listing_size size = {0};
    lf_record_kind kind;
    lf_bytes content;
    while (lf_record_read(&batch, &kind, &content)) {
        const lf_record_census *census = (const lf_record_census *)content.data;
        if (kind == LF_RECORD_CENSUS && content.size >= sizeof *census && census->is_listing) {
            size.total = census->total;
        }
        size.rows += kind == LF_RECORD_TASK;
    }
    return size;
}

static void divide_page(lf_collection *self, lf_wanted wanted) {
    lf_page page = {wanted.listing->offset, wanted.listing->limit};
    take_held_batches(self, 0, wanted);
    for (uint32_t source = 0; source < self->source_count; source++) {
        uint32_t total = measure_listing(self->batches[source]).total;
        uint32_t skipped = page.offset < total ? page.offset : total;
        self->listings[source].offset = skipped;
        page.offset -= skipped;
        /* Not just as many as it has now: it may have more by the time that it is asked. */
        self->listings[source].limit = page.offset ? 0 : page.limit;
        page.limit -= page.limit < total - skipped ? page.limit : total - skipped;
        lf_profiler_take(self->profiler, self->batches[source]);
    }
    self->stage = LF_COLLECTION_REQUESTED;
    send_requests(self, 0, wanted);
}

/* A process may have had no room for all its rows. The next one's must not close that gap. */
static uint32_t rows_before_gap(const lf_collection *self, uint32_t limit) {
    uint64_t rows = 0;
    for (uint32_t source = 0; source < self->source_count && rows < limit; source++) {
        listing_size size = measure_listing(self->batches[source]);
        rows += size.rows;
        if (rows && (uint64_t)self->listings[source].offset + size.rows < size.total) {
            return rows < limit ? (uint32_t)rows : limit;
        }
    }
    return limit;
}

/* The store reads the list from the batches as it takes them in. */
static void make_list(lf_collection *self, uint32_t pid, lf_wanted wanted) {
    lf_profiler *profiler = self->profiler;
    lf_budget *budget = &profiler->answer_budget;
    take_held_batches(self, pid, wanted);
    uint32_t limit = wanted.listing ? rows_before_gap(self, wanted.listing->limit) : 0;
    uint32_t count = 0;
    for (uint32_t source = 0; source < self->source_count; source++) {
        if (self->batches[source].size) {
            lf_operations_ingest(profiler->operations, self->batches[source]);
            lf_process_table_ingest(&profiler->processes, self->batches[source]);
            self->batches[count++] = self->batches[source];
        }
    }
    if (wanted.listing) {
        lf_page page = {wanted.listing->offset, limit};
        if (lf_store_list_tasks(profiler->store, self->batches, count, page, budget,
                                &self->tasks)) {
            self->tasks = NULL;
        }
    } else {
        lf_store_list_threads(profiler->store, self->batches, count, pid, budget, &self->threads);
    }
}

static void finish_round(lf_collection *self, uint32_t pid, lf_wanted wanted) {
    if (is_held(wanted)) {
        make_list(self, pid, wanted);
    }
    if (wanted.listing && !self->tasks && self->source_count > 1 && ++self->tries < PAGE_TRIES) {
        end_round(self);
    } else {
        complete(self);
    }
}

lf_time lf_collection_ready_at(const lf_collection *self) {
    const lf_profiler *profiler = self->profiler;
    if (self->stage == LF_COLLECTION_QUEUED) {
        return profiler->collections == self ? 0 : LF_NEVER;
    }
    return self->source_count > 1 && profiler->hub ? profiler->workers->deadline(profiler->hub) : 0;
}

bool lf_collect(lf_collection *self, uint32_t pid, lf_wanted wanted) {
    if (self->stage == LF_COLLECTION_NEW) {
        *link_to(self->profiler, NULL) = self;
        self->stage = LF_COLLECTION_QUEUED;
    }
    while (self->stage != LF_COLLECTION_COMPLETE &&
           lf_collection_ready_at(self) <= lf_clock_now()) {
        if (self->stage == LF_COLLECTION_QUEUED) {
            begin_round(self, pid, wanted);
        } else if (self->stage == LF_COLLECTION_COUNTING && wanted.listing) {
            divide_page(self, wanted);
        } else {
            finish_round(self, pid, wanted);
        }
    }
    return self->stage == LF_COLLECTION_COMPLETE;
}

void lf_collection_wait(lf_collection *self) {
    lf_profiler *profiler = self->profiler;
    if (self->stage == LF_COLLECTION_QUEUED && profiler->collections != self) {
        while (lf_collection_ready_at(profiler->collections) > lf_clock_now()) {
            profiler->workers->wait(profiler->hub);
        }
        end_round(profiler->collections); /* it begins again later */
        leave_queue(self);
        self->next = profiler->collections;
        profiler->collections = self;
    }
    while (lf_collection_ready_at(self) > lf_clock_now()) {
        profiler->workers->wait(profiler->hub);
    }
}

void lf_collection_release(lf_collection *self) {
    complete(self);
    lf_result_free(self->threads);
    lf_result_free(self->tasks);
    *self = (lf_collection){.profiler = self->profiler};
}

void lf_profiler_collect(lf_profiler *profiler, lf_wanted wanted) {
    lf_collection collection = {.profiler = profiler};
    while (!lf_collect(&collection, 0, wanted)) {
        lf_collection_wait(&collection);
    }
}
