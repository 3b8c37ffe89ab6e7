#include "cluster/handoff_spool.h"

#include "base/hash.h"
#include "model/record.h"

#include <sys/mman.h>
#include <unistd.h>

#define LONGEST_LOCK (250 * LF_MILLISECOND)

static size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* The shared object keeps its size when the mapping shrinks, and takes memory only where it is
 * written. A memfd would do as well, but counts against the host's limit on the size of files. */
bool lf_spool_open(lf_spool *spool, size_t capacity) {
    size_t page = page_size();
    for (size_t pages = capacity / page + 1; pages; pages /= 2) {
        char *start = mmap(NULL, (1 + pages) * page, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (start != MAP_FAILED) {
            munmap(start + page, pages * page);
            uint64_t id = lf_hash_word((uint64_t)lf_clock_now(), (uint64_t)getpid());
            *spool = (lf_spool){(lf_spool_header *)start, pages * page, (uint32_t)id | 1};
            return true;
        }
    }
    return false;
}

void lf_spool_close(lf_spool *spool) {
    if (spool->header) {
        munmap(spool->header, page_size());
    }
    *spool = (lf_spool){0};
}

/* Maps the first `size` bytes of the messages, or gives NULL. An old size of 0 has `mremap` make a
 * second mapping of the same object. */
static char *map_messages(const lf_spool *spool, size_t size) {
    char *start = size <= spool->capacity
                      ? mremap(spool->header, 0, page_size() + size, MREMAP_MAYMOVE)
                      : MAP_FAILED;
    return start == MAP_FAILED ? NULL : start + page_size();
}

static void unmap_messages(char *messages, size_t size) {
    if (messages) {
        munmap(messages - page_size(), page_size() + size);
    }
}

static void lock(lf_spool_header *header) {
    for (lf_time give_up = lf_clock_now() + LONGEST_LOCK, now; (now = lf_clock_now()) < give_up;) {
        lf_time until = header->locked_until;
        if (until < now &&
            atomic_compare_exchange_strong(&header->locked_until, &until, now + LONGEST_LOCK)) {
            return;
        }
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    }
}

bool lf_spool_push(lf_spool *spool, lf_message_kind kind, lf_bytes content) {
    lock(spool->header);
    lf_record_header head = {kind, (uint32_t)content.size};
    size_t start = spool->header->written;
    size_t end = start + sizeof head + ((content.size + 7) & ~(size_t)7);
    char *messages = start < end ? map_messages(spool, end) : NULL;
    if (messages) {
        memcpy(messages + start, &head, sizeof head);
        memcpy(messages + start + sizeof head, content.size ? content.data : "", content.size);
        spool->header->written = end;
    }
    unmap_messages(messages, end);
    spool->header->locked_until = 0;
    return messages;
}

/* Under the lock, with at least one message there. */
static lf_message_kind take_oldest(lf_spool *spool, lf_buffer *content) {
    size_t start = spool->header->read;
    size_t end = spool->header->written;
    char *messages = start < end ? map_messages(spool, end) : NULL;
    lf_bytes rest = messages ? (lf_bytes){messages + start, end - start} : (lf_bytes){0};
    lf_record_kind kind;
    lf_bytes found;
    bool is_whole = lf_record_read(&rest, &kind, &found);
    if (is_whole) {
        lf_buffer_append(content, found.data, found.size);
    }
    if (is_whole && rest.size) {
        spool->header->read = end - rest.size;
    } else {
        if (messages) {
            madvise(messages, end, MADV_REMOVE);
        }
        spool->header->read = 0;
        spool->header->written = 0;
    }
    unmap_messages(messages, end);
    return is_whole && !content->failed ? (lf_message_kind)kind : LF_MESSAGE_HISTORY_LOST;
}

bool lf_spool_pop(lf_spool *spool, lf_message_kind *kind, lf_buffer *content) {
    lf_spool_header *header = spool->header;
    if (!header->written && !header->is_incomplete) {
        return false;
    }
    lf_buffer_rewind(content, 0);
    lock(header);
    bool has_message = header->written;
    *kind = has_message ? take_oldest(spool, content) : LF_MESSAGE_HISTORY_LOST;
    has_message = has_message || atomic_exchange(&header->is_incomplete, false);
    header->locked_until = 0;
    return has_message;
}
