#include "base/reaped_children.h"

#include <stdatomic.h>

enum { KEPT = 256 };

static _Atomic uint64_t children[KEPT]; /* by pid: the pid above its status, or 0 */

void lf_reaped_add(uint32_t pid, int wait_status) {
    children[pid % KEPT] = (uint64_t)pid << 32 | (uint32_t)wait_status;
}

bool lf_reaped_take(uint32_t pid, int *wait_status) {
    uint64_t child = children[pid % KEPT];
    if (!pid || child >> 32 != pid) {
        return false;
    }
    atomic_compare_exchange_strong(&children[pid % KEPT], &(uint64_t){child}, 0);
    *wait_status = (int)(uint32_t)child;
    return true;
}
