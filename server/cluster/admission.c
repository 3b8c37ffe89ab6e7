#include "cluster/admission.h"

#include "profiler/process_stat.h"

#include <gnutls/crypto.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

enum { MOST_ANCESTORS = 64 };

bool lf_is_trusted_user(uid_t user, const lf_ticket *ticket) {
    return user == 0 || user == geteuid() || user == ticket->founder;
}

static bool is_key(const lf_family_key *key) {
    return memcmp(key, &(lf_family_key){{0}}, sizeof *key) != 0;
}

bool lf_key_ensure(lf_family_key *key) {
    return is_key(key) || getrandom(key, sizeof *key, 0) == sizeof *key;
}

lf_family_key lf_key_for(lf_rights rights, const lf_family_key *key) {
    lf_family_key digest;
    return rights == LF_RIGHTS_FULL                                         ? *key
           : gnutls_hash_fast(GNUTLS_DIG_SHA256, key, sizeof *key, &digest) ? (lf_family_key){{0}}
                                                                            : digest;
}

static bool has_key_for(lf_rights rights, const lf_hello *hello, const lf_family_key *key) {
    lf_family_key expected = lf_key_for(rights, key);
    return is_key(&hello->key) && !gnutls_memcmp(&hello->key, &expected, sizeof expected);
}

/* The pid itself counts. */
static bool descends_from(uint32_t pid, uint32_t ancestor) {
    for (int i = 0; pid && pid != ancestor && i < MOST_ANCESTORS; i++) {
        lf_process_stat stat = {0};
        lf_process_read_stat(pid, &stat);
        pid = stat.parent;
    }
    return pid && pid == ancestor;
}

/* The founder may be a shell that starts several Pythons. Once it has ended, its pid may be
 * anybody's, and it is no longer our ancestor either. */
static bool is_descendant(uint32_t pid, const lf_ticket *ticket) {
    uint32_t self = (uint32_t)getpid();
    return descends_from(pid,
                         descends_from(self, ticket->founder_pid) ? ticket->founder_pid : self);
}

lf_rights lf_rights_of(const lf_hello *hello, struct ucred peer, const lf_ticket *ticket,
                       const lf_family_key *key) {
    if (peer.pid <= 0 || gnutls_memcmp(hello->secret, ticket->secret, LF_WORD_SIZE) != 0 ||
        strncmp(hello->release, LF_RELEASE, LF_WORD_SIZE) != 0) {
        return LF_RIGHTS_NONE;
    }
    if (lf_is_trusted_user(peer.uid, ticket) || has_key_for(LF_RIGHTS_FULL, hello, key)) {
        return LF_RIGHTS_FULL;
    }
    return has_key_for(LF_RIGHTS_LIMITED, hello, key) || is_descendant((uint32_t)peer.pid, ticket)
               ? LF_RIGHTS_LIMITED
               : LF_RIGHTS_NONE;
}
