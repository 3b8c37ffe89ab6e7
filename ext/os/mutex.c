#include "os/mutex.h"

#include <linux/futex.h>
#include <pthread.h>

int lf_mutex_owner(lf_address address) {
#ifdef __GLIBC__
    enum { CONTENDED = 2, KINDS = 1024 };
    pthread_mutex_t mutex;
    if (!lf_read(&mutex, address, sizeof mutex)) {
        return 0;
    }
    /* A robust one, or one that passes on priority, has its owner in the futex too. */
    int owner = mutex.__data.__owner;
    bool is_held =
        mutex.__data.__lock == CONTENDED || (mutex.__data.__lock & FUTEX_TID_MASK) == owner;
    bool is_sound = mutex.__data.__nusers && (unsigned)mutex.__data.__kind < KINDS;
    return is_held && is_sound && owner > 0 ? owner : 0;
#else
    (void)address;
    return 0;
#endif
}
