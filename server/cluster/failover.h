/* What makes processes one family, and what each needs in order to take the page over.
 * Plain data; any thread. */
#ifndef LF_CLUSTER_FAILOVER_H
#define LF_CLUSTER_FAILOVER_H

#include "model/endpoint.h"
#include "model/identity.h"
#include "recorder/options.h"

enum { LF_WORD_SIZE = 40, LF_PAGE_OPTIONS_SIZE = 16 << 10 };

/* The strings are padded with zeros. */
typedef struct {
    char name[LF_WORD_SIZE];   /* of the owner's socket, which every local user can see */
    char secret[LF_WORD_SIZE]; /* which only the users of the family's processes can see */
    uint32_t founder;          /* the user who started it all */
    uint32_t founder_pid;
} lf_ticket;

typedef struct {
    uint64_t version; /* set by the server, and never 0 then */
    lf_time started;  /* likewise; as in lf_identity */
    lf_identity_options identity;
    lf_endpoint endpoint; /* with the real port */
    lf_recorder_options recorder;
    uint32_t page_options_size;
    char page_options[LF_PAGE_OPTIONS_SIZE]; /* with its URL, for `serve()` in a worker */
} lf_failover_settings;

typedef enum { LF_ALONE, LF_OWNER, LF_WORKER } lf_role;

#endif
