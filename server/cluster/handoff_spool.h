/* Messages of a handoff, in memory that forked children share. They wait there for the next owner,
 * so it does not matter which process that is, whether it has run yet, or what descriptors it has
 * closed. Only its first page takes address space. On the server thread, or while it is paused.
 *
 * A child may have fewer rights than its parent, so nothing that is read from here is trusted. */
#ifndef LF_CLUSTER_HANDOFF_SPOOL_H
#define LF_CLUSTER_HANDOFF_SPOOL_H

#include "base/buffer.h"
#include "cluster/message.h"

#include <stdatomic.h>

typedef struct {
    /* The page has been closed. A child that has not yet said hello would otherwise take the
     * silence for the owner's death, and take over. */
    atomic_bool is_dismissed;
    atomic_bool is_detached; /* and every process is to end its profiler */

    /* When a process last had this memory and no link: a new child, or one that is reconnecting. */
    _Atomic lf_time unlinked_at;

    /* Set while a handoff is being added, so it stays set if that is cut short. */
    atomic_bool is_incomplete;

    _Atomic lf_time locked_until; /* so that a process which is killed holds nobody up */
    atomic_size_t read, written;
} lf_spool_header;

/* A forked child copies its parent's. */
typedef struct {
    lf_spool_header *header;
    size_t capacity;
    uint32_t id;
} lf_spool;

/* It takes less than `capacity` if it must. False: see errno. */
bool lf_spool_open(lf_spool *spool, size_t capacity);

/* Accepts one that is zeroed. */
void lf_spool_close(lf_spool *spool);

/* False if it does not fit. */
bool lf_spool_push(lf_spool *spool, lf_message_kind kind, lf_bytes content);

/* Takes the oldest message out, into `content`; false if there is none. Where some have been lost,
 * it gives LF_MESSAGE_HISTORY_LOST. */
bool lf_spool_pop(lf_spool *spool, lf_message_kind *kind, lf_buffer *content);

#endif
