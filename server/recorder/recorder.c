#include "recorder/recorder.h"

#include "base/hash.h"
#include "formats/encoder.h"
#include "formats/text/layout.h"
#include "profiler/whole_profile.h"
#include "recorder/folder.h"
#include "recorder/stderr_log.h"

#include <errno.h>
#include <unistd.h>

/* The first comes early, for a process that does not live long. */
#define FIRST_AFTER LF_SECOND
#define PERIOD (10 * LF_SECOND)
#define WINDOW (300 * LF_SECOND)
#define KEEP_FINDING_EVERY (60 * LF_SECOND)
#define AFTER_GROWTH (2 * LF_SECOND)
#define WRITE_TIMEOUT LF_SECOND
#define EXIT_TIMEOUT (1700 * LF_MILLISECOND)

/* Findings that get a write at once. Beyond these, it is one a period, and the rest wait for it. */
enum { FINDINGS_AT_ONCE = 10 };

/* Writes in a row that give way to a fork. The next one makes it wait, or there might be none. */
enum { MOST_CANCELLED = 3 };

/* A disk that has worked for this many writes may cost a warning again. */
enum { WRITES_TO_RECOVER = 60, LEAST_ROOM = 512 << 10, MOST_ROOM = 64 << 20, TRIES_FOR_MEMORY = 3 };

struct lf_recorder {
    lf_profiler *profiler;
    lf_stderr_log stderr_log;
    uint64_t seen; /* findings */

    lf_thread *account;
    locale_t locale;

    lf_recorder_options wanted;
    uint32_t run;
    lf_time began;

    lf_time due; /* or LF_NEVER */
    bool has_finding;
    lf_rate_limiter rate_limiter;
    uint64_t written_rss; /* of this process, at the last write */
    bool was_sampling;
    bool has_begun; /* to sample, so that there is something to write at the exit */

    /* A file is replaced by the next, unless history would be lost with it. */
    lf_record_name latest;
    lf_time latest_at;
    bool keeps_latest;
    lf_time kept_until; /* the files that stay cover the run up to here */
    lf_time next_finding_kept;

    unsigned to_recover;
    unsigned memory_failures;
    unsigned cancelled; /* writes in a row */
    size_t most_room;   /* lowered while files come out too large */

    lf_collection collection; /* for the next write */

    /* The write that is under way, if there is an encoder. */
    lf_io_job io_job;
    lf_folder_write job;
    lf_encoder *encoder;
    size_t room; /* that it was gathered in */
};

lf_recorder *lf_recorder_new(lf_profiler *profiler, lf_thread *account, locale_t locale) {
    lf_recorder *self = lf_alloc(&profiler->client_budget, sizeof *self);
    if (self) {
        self->profiler = profiler;
        self->collection.profiler = profiler;
        self->account = account;
        self->locale = locale;
        self->stderr_log = lf_stderr_log_of(&profiler->client_budget);
        self->due = LF_NEVER;
    }
    return self;
}

static void begin_run(lf_recorder *self) {
    self->began = self->kept_until = lf_clock_now();
    self->run = (uint32_t)lf_hash_word((uint64_t)self->began, (uintptr_t)self ^ getpid());
    self->latest = (lf_record_name){0};
    self->latest_at = self->began;
    self->keeps_latest = false;
    self->next_finding_kept = 0;
    self->to_recover = 0;
    self->most_room = MOST_ROOM;
}

static void warn(lf_recorder *self, const char *cause) {
    if (!self->to_recover) {
        lf_phrase line = {""};
        lf_phrase_add(&line, "cannot record in %.1000s: %s; it keeps trying", self->wanted.folder,
                      cause);
        lf_stderr_log_say(&self->stderr_log, line.text);
    }
    self->to_recover = WRITES_TO_RECOVER;
}

void lf_recorder_warn(lf_recorder *self, const char *text) {
    lf_stderr_log_say(&self->stderr_log, text);
}

static void drop_encoder(lf_recorder *self) {
    lf_encoder_free(self->encoder);
    self->encoder = NULL;
}

static const lf_query_scope recent = {
    .query = {.mode = LF_MODE_ALL, .last = WINDOW, .has_whole_heap = true}};

/* In half of what is free for answers: a hung disk must leave room for those that tell of it. */
static bool make_encoder(lf_recorder *self) {
    lf_profiler_make_room(self->profiler);
    lf_budget *answers = &self->profiler->answer_budget;
    lf_time half = (lf_time)lf_budget_room(answers) / 2;
    self->room = (size_t)lf_time_clamp(half, LEAST_ROOM, (lf_time)self->most_room);
    size_t held = lf_hold_back(answers, self->room);
    lf_status status = lf_make_encoder(
        &self->collection, &recent, &(lf_encoding){.format = LF_FORMAT_JSON}, NULL, &self->encoder);
    lf_budget_give(answers, held);
    lf_collection_release(&self->collection);
    return status == LF_OK;
}

static size_t read_encoder(void *encoder, char *out, size_t capacity) {
    return lf_encoder_read(encoder, out, capacity);
}

static void put(void *recorder) {
    lf_recorder *self = recorder;
    uselocale(self->locale);
    lf_folder_put(&self->job);
}

static uint64_t own_rss(const lf_recorder *self) {
    const lf_profiler *profiler = self->profiler;
    const lf_process_row *row = lf_process_table_find(&profiler->processes, profiler->self.pid);
    return row ? row->rss : 0;
}

/* Nobody is left to write after this process is killed for memory, so the last file must be recent
 * enough to have what held it. */
static void follow_growth(lf_recorder *self) {
    uint64_t written = self->written_rss;
    if (written && own_rss(self) > written + written / 10 && self->due != LF_NEVER) {
        self->due = lf_time_min(self->due, self->io_job.started_at + AFTER_GROWTH);
    }
}

static void begin_write(lf_recorder *self, bool is_last) {
    lf_time now = lf_clock_now();
    lf_occasion occasion = is_last ? LF_FOR_EXIT : self->has_finding ? LF_FOR_FINDING : LF_BY_CLOCK;
    self->has_finding = false;
    self->written_rss = 0;
    self->due = self->profiler->sampling ? now + PERIOD : LF_NEVER;
    if (!make_encoder(self)) {
        if (++self->memory_failures >= TRIES_FOR_MEMORY) {
            warn(self, "too little of the profiler's memory is free");
        }
        return;
    }
    self->memory_failures = 0;
    self->written_rss = own_rss(self);
    if (self->keeps_latest || now - WINDOW > self->kept_until) {
        self->keeps_latest = true;
        self->kept_until = self->latest_at;
    }
    lf_folder_write *job = &self->job;
    memcpy(job->path, self->wanted.folder, sizeof job->path);
    job->limit = self->wanted.limit;
    job->replaces = self->keeps_latest ? (lf_record_name){0} : self->latest;
    lf_time written = (now + lf_clock_skew()) / LF_MILLISECOND;
    job->name = (lf_record_name){
        .written = lf_time_max(written, self->latest.written + 1),
        .pid = (uint32_t)getpid(),
        .run = self->run,
        .age = (uint32_t)((now - self->began) / LF_SECOND),
        .occasion = occasion,
    };
    job->cancel = is_last || self->cancelled >= MOST_CANCELLED ? NULL : &self->profiler->pausing;
    job->read = read_encoder;
    job->source = self->encoder;
    if (!lf_io_job_start_unshared(&self->io_job, "liveflame-save", put, self)) {
        warn(self, strerror_l(errno, self->locale));
        drop_encoder(self);
    }
}

static void on_success(lf_recorder *self) {
    lf_time at = self->io_job.started_at;
    self->latest = self->job.name;
    self->latest_at = at;
    self->keeps_latest = self->latest.occasion == LF_FOR_FINDING && at >= self->next_finding_kept;
    self->next_finding_kept =
        self->keeps_latest ? at + KEEP_FINDING_EVERY : self->next_finding_kept;
    self->to_recover -= self->to_recover > 0;
    if (self->job.size < self->job.limit / 8 && self->most_room < MOST_ROOM) {
        self->most_room *= 2;
    }
}

/* True if no write is under way any more. */
static bool end_write(lf_recorder *self) {
    if (!self->encoder || !lf_io_job_is_over(&self->io_job)) {
        return !self->encoder;
    }
    drop_encoder(self);
    self->account->earlier_cpu_ns += atomic_exchange(&self->io_job.thread.earlier_cpu_ns, 0);
    self->cancelled = self->job.error == ECANCELED ? self->cancelled + 1 : 0;
    bool is_too_large = self->job.error == LF_OVER_LIMIT;
    bool can_shrink = is_too_large && self->room > LEAST_ROOM && *self->wanted.folder;
    if (can_shrink) {
        /* With less room, the lightest stacks and the oldest findings give way. */
        self->most_room = self->room / 2 > LEAST_ROOM ? self->room / 2 : LEAST_ROOM;
    }
    if (!self->job.error) {
        on_success(self);
    } else if (self->cancelled || can_shrink) {
        self->has_finding |= self->job.name.occasion == LF_FOR_FINDING;
        self->due = 0;
    } else {
        warn(self, is_too_large ? "one file would take over half of record_limit"
                                : strerror_l(self->job.error, self->locale));
    }
    return true;
}

static void take_findings(lf_recorder *self) {
    lf_time now = lf_clock_now();
    lf_finding_row finding;
    while (lf_store_next_finding(self->profiler->store, &self->seen, &finding)) {
        if (!self->wanted.is_quiet) {
            lf_stderr_log_announce(&self->stderr_log, &finding, now);
        }
        if (*self->wanted.folder && !self->has_finding &&
            lf_rate_limiter_take(&self->rate_limiter, lf_kind_of(&finding), now, FINDINGS_AT_ONCE,
                                 PERIOD)) {
            self->has_finding = true;
            self->due = now;
        }
    }
    if (*self->wanted.folder && self->was_sampling != self->profiler->sampling) {
        self->was_sampling = self->profiler->sampling;
        self->has_begun = true;
        /* A stop brings the next write forward, but a host that stops and starts all the time must
         * not write all the time. */
        lf_time soonest = self->was_sampling ? now : self->io_job.started_at;
        self->due = lf_time_min(self->due, soonest + FIRST_AFTER);
    }
}

static bool is_collecting(const lf_recorder *self) {
    return self->collection.stage != LF_COLLECTION_NEW;
}

void lf_recorder_watch(const lf_recorder *self, lf_poll_set *poll_set) {
    lf_io_job_watch(&self->stderr_log.io_job, poll_set);
    if (self->stderr_log.waiting.size && !self->stderr_log.io_job.thread.started &&
        !self->encoder && !is_collecting(self)) {
        lf_poll_set_until(poll_set, lf_clock_now());
    }
    lf_io_job_watch(&self->io_job, poll_set);
    if (!self->encoder) {
        lf_poll_set_until(poll_set,
                          lf_time_max(self->due, lf_collection_ready_at(&self->collection)));
    }
}

void lf_recorder_turn(lf_recorder *self) {
    take_findings(self);
    follow_growth(self);
    if (end_write(self) && lf_clock_now() >= self->due &&
        lf_collect_for(&self->collection, &recent.query)) {
        begin_write(self, false);
    }
    /* Whoever reads of a finding may kill the process, so the file goes first. */
    if (self->encoder ? lf_clock_now() - self->io_job.started_at >= WRITE_TIMEOUT
                      : !is_collecting(self)) {
        lf_stderr_log_turn(&self->stderr_log);
    }
}

bool lf_recorder_is_writing(const lf_recorder *self) {
    return self->io_job.thread.tid || self->stderr_log.io_job.thread.tid;
}

void lf_recorder_pause(lf_recorder *self) {
    lf_io_job_wait(&self->io_job, WRITE_TIMEOUT);
    lf_io_job_wait(&self->stderr_log.io_job, WRITE_TIMEOUT);
}

/* After the last file there is none until sampling starts again. */
void lf_recorder_finish(lf_recorder *self) {
    lf_time give_up = lf_clock_now() + EXIT_TIMEOUT;
    lf_collection_release(&self->collection);
    take_findings(self);
    bool is_idle = lf_io_job_wait(&self->io_job, EXIT_TIMEOUT) && end_write(self);
    self->due = self->has_begun ? 0 : LF_NEVER;
    /* More than once only if a file comes out too large. */
    while (is_idle && !self->due && lf_clock_now() < give_up) {
        while (!lf_collect_for(&self->collection, &recent.query)) {
            lf_collection_wait(&self->collection);
        }
        begin_write(self, true);
        is_idle = lf_io_job_wait(&self->io_job, EXIT_TIMEOUT) && end_write(self);
    }
    take_findings(self);
    self->due = LF_NEVER;
    self->has_begun = self->has_finding = self->was_sampling = false;
    lf_recorder_flush_lines(self);
}

void lf_recorder_flush_lines(lf_recorder *self) {
    lf_io_job_wait(&self->stderr_log.io_job, WRITE_TIMEOUT);
    lf_stderr_log_turn(&self->stderr_log);
    lf_io_job_wait(&self->stderr_log.io_job, WRITE_TIMEOUT);
}

void lf_recorder_configure(lf_recorder *self, const lf_recorder_options *wanted) {
    if (strncmp(wanted->folder, self->wanted.folder, sizeof wanted->folder) != 0) {
        lf_recorder_finish(self);
        begin_run(self);
    }
    self->wanted = *wanted;
    self->wanted.folder[sizeof wanted->folder - 1] = '\0';
}

lf_bytes lf_recorder_outputs(const lf_recorder *self) {
    return (lf_bytes){self->wanted.outputs, sizeof self->wanted.outputs};
}

void lf_recorder_abandon(lf_recorder *self) {
    lf_descriptor_close(&self->job.file);
    lf_descriptor_close(&self->job.folder);
}

void lf_recorder_free(lf_recorder *self) {
    if (self) {
        lf_collection_release(&self->collection);
        lf_recorder_pause(self);
        if (end_write(self) && lf_io_job_is_over(&self->stderr_log.io_job)) {
            lf_stderr_log_release(&self->stderr_log);
            lf_free(&self->profiler->client_budget, self);
        }
    }
}
