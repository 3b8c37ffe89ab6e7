#include "http/secret_files.h"

#include "base/hash.h"
#include "base/io_job.h"
#include "http/token.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHECK_EVERY LF_SECOND

/* A disk that is well answers in microseconds, so the job's thread is gone within the turn. */
#define USUAL_WAIT (20 * LF_MILLISECOND)
#define LONGEST_WAIT LF_SECOND

/* A file may be half written, or a certificate ahead of its key, for a check or two. */
enum { CHECKS_BEFORE_WARNING = 3 };

/* A token, or a certificate with its key. */
typedef struct {
    uint64_t version; /* of its files, by their inodes and times; 0 before the first check */
    bool is_changed;  /* since it was last taken */
    unsigned failures;
    int error; /* of the last read */
} secret;

struct lf_secret_files {
    lf_budget *budget;
    lf_io_job job;
    bool is_reading;
    lf_time check_at;
    secret token, certificate;
    char token_text[4097], chain_text[LF_PEM_SIZE], key_text[LF_PEM_SIZE]; /* as last read */
    char warning[512];
    lf_endpoint endpoint; /* has the secrets that are in use */
};

/* Windows' editors put a mark first, and its shell writes UTF-16. */
static size_t to_ascii(char *text, size_t size) {
    bool is_little = size >= 2 && !memcmp(text, "\xff\xfe", 2);
    bool is_wide = is_little || (size >= 2 && !memcmp(text, "\xfe\xff", 2));
    for (size_t high = 2 + is_little; is_wide && high < size; high += 2) {
        is_wide = !text[high];
    }
    size_t first = is_wide ? 3U - is_little : size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0;
    size_t kept = 0;
    for (size_t i = first; i < size; i += 1U + is_wide) {
        text[kept++] = text[i];
    }
    return kept;
}

int lf_secret_read(const char *path, char *text, size_t capacity, size_t *size) {
    /* A pipe could keep the host waiting, and could not be read again by the next process. */
    int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat facts;
    int error = file < 0 || fstat(file, &facts) ? errno
                : S_ISREG(facts.st_mode)        ? 0
                : S_ISDIR(facts.st_mode)        ? EISDIR
                                                : EINVAL;
    size_t filled = 0;
    for (ssize_t got = 1; !error && got;) {
        got = read(file, text + filled, capacity - filled);
        filled += got > 0 ? (size_t)got : 0;
        error = got < 0 && errno != EINTR ? errno : filled == capacity ? EFBIG : 0;
    }
    if (file >= 0) {
        close(file);
    }
    *size = error ? 0 : to_ascii(text, filled);
    text[*size] = '\0';
    return error;
}

/* 0 if it is not there: a secret that is deleted after the start stays in use. */
static uint64_t version_of(const char *path) {
    struct stat facts;
    if (stat(path, &facts)) {
        return 0;
    }
    const int64_t parts[] = {(int64_t)facts.st_ino, facts.st_size, facts.st_ctim.tv_sec,
                             facts.st_ctim.tv_nsec};
    return lf_hash_bytes(0, parts, sizeof parts) | 1;
}

static bool update_version(secret *self, uint64_t version) {
    if (version && version != self->version) {
        /* A process that has dropped its rights since the start has no news to warn of. */
        self->failures = self->version ? 0 : CHECKS_BEFORE_WARNING;
        self->version = version;
        self->is_changed = true;
    }
    return self->is_changed;
}

static void read_changed(void *argument) {
    lf_secret_files *self = argument;
    const lf_endpoint *endpoint = &self->endpoint;
    size_t size = 0;
    if (update_version(&self->token, version_of(endpoint->token_file))) {
        self->token.error =
            lf_secret_read(endpoint->token_file, self->token_text, sizeof self->token_text, &size);
    }
    uint64_t chain = version_of(endpoint->certificate_file);
    uint64_t key = version_of(endpoint->key_file);
    if (update_version(&self->certificate, chain && key ? lf_hash_word(chain, key) | 1 : 0)) {
        int error =
            lf_secret_read(endpoint->certificate_file, self->chain_text, LF_PEM_SIZE, &size);
        self->certificate.error =
            error ? error : lf_secret_read(endpoint->key_file, self->key_text, LF_PEM_SIZE, &size);
    }
}

/* Returns the warning, if it is time for one. */
static const char *count_failure(lf_secret_files *self, secret *failed, const char *what,
                                 const char *path, const char *fault) {
    char cause[128];
    errno = failed->error;
    (void)snprintf(cause, sizeof cause, "cannot be read: %m");
    failed->is_changed = ++failed->failures < CHECKS_BEFORE_WARNING;
    (void)snprintf(self->warning, sizeof self->warning, "the old %s stays in use, since %.256s %s",
                   what, path, failed->error ? cause : fault);
    return failed->failures == CHECKS_BEFORE_WARNING ? self->warning : NULL;
}

static void take_token(lf_secret_files *self, lf_renewal *renewal) {
    lf_endpoint *endpoint = &self->endpoint;
    char token[LF_TOKEN_SIZE];
    if (self->token.error || !lf_token_parse(self->token_text, token)) {
        renewal->warning = count_failure(self, &self->token, "token", endpoint->token_file,
                                         "does not hold " LF_TOKEN_RULE);
        return;
    }
    renewal->has_token = strcmp(token, endpoint->token) != 0;
    memcpy(endpoint->token, token, sizeof token);
    self->token.is_changed = false;
}

static void take_certificate(lf_secret_files *self, lf_renewal *renewal) {
    lf_endpoint *endpoint = &self->endpoint;
    secret *certificate = &self->certificate;
    bool is_new = strcmp(self->chain_text, endpoint->certificate) != 0 ||
                  strcmp(self->key_text, endpoint->key) != 0;
    if (!certificate->error && is_new) {
        renewal->credentials = lf_credentials_new(self->budget, self->chain_text, self->key_text);
    }
    if (certificate->error || (is_new && !renewal->credentials)) {
        renewal->warning =
            count_failure(self, certificate, "certificate", endpoint->certificate_file,
                          "and the key's file are not a PEM chain with its key");
        return;
    }
    memcpy(endpoint->certificate, self->chain_text, LF_PEM_SIZE);
    memcpy(endpoint->key, self->key_text, LF_PEM_SIZE);
    certificate->is_changed = false;
}

lf_secret_files *lf_secret_files_new(lf_budget *budget, const lf_endpoint *endpoint) {
    lf_secret_files *self = lf_alloc(budget, sizeof *self);
    if (self) {
        self->budget = budget;
        self->endpoint = *endpoint;
    }
    return self;
}

const lf_endpoint *lf_secret_files_in_use(const lf_secret_files *self) {
    return &self->endpoint;
}

void lf_secret_files_pause(lf_secret_files *self) {
    lf_io_job_wait(&self->job, LONGEST_WAIT);
}

void lf_secret_files_free(lf_secret_files *self) {
    if (self && lf_io_job_wait(&self->job, LONGEST_WAIT)) {
        lf_free(self->budget, self);
    }
}

void lf_secret_files_watch(const lf_secret_files *self, lf_poll_set *poll_set) {
    lf_io_job_watch(&self->job, poll_set);
    if (!self->job.thread.started) {
        lf_poll_set_until(poll_set, self->is_reading ? 0 : self->check_at);
    }
}

lf_renewal lf_secret_files_turn(lf_secret_files *self) {
    lf_renewal renewal = {.endpoint = &self->endpoint};
    lf_time now = lf_clock_now();
    if (!self->is_reading && now >= self->check_at) {
        self->check_at = (now / CHECK_EVERY + 1) * CHECK_EVERY; /* when the server wakes anyway */
        self->is_reading =
            lf_io_job_start_unshared(&self->job, "liveflame-read", read_changed, self);
    }
    if (self->is_reading && lf_io_job_wait(&self->job, USUAL_WAIT)) {
        self->is_reading = false;
        if (self->token.is_changed) {
            take_token(self, &renewal);
        }
        if (self->certificate.is_changed && !renewal.warning) {
            take_certificate(self, &renewal);
        }
    }
    return renewal;
}
