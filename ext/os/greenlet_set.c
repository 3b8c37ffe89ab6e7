#include "os/greenlet_set.h"

#include "base/hash.h"

#include <pthread.h>

/* An open-addressed table. A slot is EMPTY, REMOVED, or an address under its thread's number. An
 * entry never moves, except into a new table, so a reader misses none that stays. */
enum { EMPTY, REMOVED };
enum { OWNER_SHIFT = 48, OWNERS = 1 << (64 - OWNER_SHIFT), FEWEST_SLOTS = 64, CHUNK = 2048 };

/* What a thread's number stands for. 0 is that of the objects whose thread is not known. */
enum { UNUSED, LIVE, INHERITED, LOST_IN_FORK };

#define ADDRESS_MASK (((uint64_t)1 << OWNER_SHIFT) - 1)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t owner_key;
static bool has_key;
static lf_budget *_Atomic next_budget;

static struct {
    _Atomic uint64_t *_Atomic slots;
    _Atomic size_t capacity;   /* 0, or a power of two */
    _Atomic uint64_t rebuilds; /* odd during one */
    _Atomic size_t count, refused;
    size_t used; /* slots that are not EMPTY */
    lf_budget *budget;
    size_t owner_count; /* no higher number has been used */
    _Atomic uint8_t owners[OWNERS];
} set;

static uint64_t slot_at(size_t index) {
    return atomic_load_explicit(&set.slots[index], memory_order_relaxed);
}

static void fill(size_t index, uint64_t entry) {
    atomic_store_explicit(&set.slots[index], entry, memory_order_relaxed);
}

/* The object's slot; or else the one to put it in. The table has an empty slot. */
static size_t find(lf_address object) {
    size_t mask = set.capacity - 1;
    size_t free_slot = SIZE_MAX;
    for (size_t at = lf_hash_word(0, object) & mask;; at = (at + 1) & mask) {
        uint64_t entry = slot_at(at);
        if ((entry & ADDRESS_MASK) == object) {
            return at;
        }
        free_slot = entry <= REMOVED && free_slot == SIZE_MAX ? at : free_slot;
        if (entry == EMPTY) {
            return free_slot;
        }
    }
}

/* No search needs the REMOVED slots just before an EMPTY one, so those become EMPTY too. */
static void vacate(size_t at) {
    size_t mask = set.capacity - 1;
    fill(at, REMOVED);
    set.count--;
    for (; slot_at(at) == REMOVED && slot_at((at + 1) & mask) == EMPTY; at = (at - 1) & mask) {
        fill(at, EMPTY);
        set.used--;
    }
}

static void rebuild(void) {
    size_t capacity = FEWEST_SLOTS;
    while (capacity < set.count * 2) {
        capacity *= 2;
    }
    lf_budget *budget = next_budget;
    _Atomic uint64_t *slots = budget ? lf_alloc(budget, capacity * sizeof *slots) : NULL;
    if (!slots) {
        return;
    }
    _Atomic uint64_t *old = set.slots;
    size_t old_capacity = set.capacity;
    set.rebuilds++;
    set.slots = slots;
    set.capacity = capacity;
    for (size_t i = 0; i < old_capacity; i++) {
        if (old[i] > REMOVED) {
            fill(find(old[i] & ADDRESS_MASK), old[i]);
        }
    }
    set.rebuilds++;
    lf_free(set.budget, (void *)old);
    set.budget = budget;
    set.used = set.count;
}

static void on_thread_end(void *value) {
    uintptr_t owner = (uintptr_t)value;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < set.capacity; i++) {
        if (slot_at(i) >> OWNER_SHIFT == owner) {
            vacate(i);
        }
    }
    set.owners[owner] = UNUSED;
    pthread_mutex_unlock(&lock);
}

static void before_fork(void) {
    pthread_mutex_lock(&lock);
}

static void after_fork(void) {
    pthread_mutex_unlock(&lock);
}

/* The one thread that is left takes a new number, which tells its new objects from the others. */
static void after_fork_in_child(void) {
    uintptr_t own = has_key ? (uintptr_t)pthread_getspecific(owner_key) : 0;
    for (size_t owner = 0; owner <= set.owner_count; owner++) {
        if (set.owners[owner] == LIVE) {
            set.owners[owner] = owner && owner != own ? LOST_IN_FORK : INHERITED;
        }
    }
    if (own) {
        pthread_setspecific(owner_key, NULL);
    }
    pthread_mutex_unlock(&lock);
}

static void prepare(void) {
    has_key = pthread_key_create(&owner_key, on_thread_end) == 0;
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}

/* 0, which is nobody's, if every number is taken. */
static uintptr_t claim_owner(void) {
    for (uintptr_t owner = 1; owner < OWNERS; owner++) {
        if (set.owners[owner] == UNUSED) {
            if (pthread_setspecific(owner_key, (void *)owner)) {
                break;
            }
            set.owner_count = owner > set.owner_count ? owner : set.owner_count;
            return owner;
        }
    }
    return 0;
}

void lf_greenlet_set_charge(lf_budget *budget) {
    next_budget = budget;
}

static bool is_crowded(void) {
    return set.used >= set.capacity / 8 * 7;
}

bool lf_greenlet_set_knows_thread(void) {
    pthread_once(&once, prepare);
    return has_key && pthread_getspecific(owner_key);
}

void lf_greenlet_set_add(lf_address object, bool is_own) {
    pthread_once(&once, prepare);
    pthread_mutex_lock(&lock);
    uintptr_t owner = is_own && has_key ? (uintptr_t)pthread_getspecific(owner_key) : 0;
    owner = is_own && !owner && has_key ? claim_owner() : owner;
    set.owners[owner] = LIVE;
    if (is_crowded()) {
        rebuild();
    }
    if (is_crowded() || object > ADDRESS_MASK) {
        set.refused++;
    } else {
        size_t at = find(object);
        set.count += slot_at(at) <= REMOVED;
        set.used += slot_at(at) == EMPTY;
        fill(at, (uint64_t)owner << OWNER_SHIFT | object);
    }
    pthread_mutex_unlock(&lock);
}

void lf_greenlet_set_remove(lf_address object) {
    pthread_once(&once, prepare);
    pthread_mutex_lock(&lock);
    size_t at = set.capacity ? find(object) : 0;
    if (set.capacity && slot_at(at) > REMOVED) {
        vacate(at);
    } else if (set.refused) {
        set.refused--;
    }
    pthread_mutex_unlock(&lock);
}

size_t lf_greenlet_set_count(void) {
    return set.count;
}

size_t lf_greenlet_set_refused(void) {
    return set.refused;
}

bool lf_greenlet_set_visit(lf_object_visitor *visit, void *context) {
    uint64_t rebuilds = set.rebuilds;
    lf_address slots = (lf_address)set.slots;
    uint64_t entries[CHUNK];
    for (size_t at = 0, capacity = set.capacity; at < capacity; at += CHUNK) {
        size_t count = capacity - at < CHUNK ? capacity - at : CHUNK;
        if (!lf_read(entries, slots + at * sizeof *entries, count * sizeof *entries) ||
            rebuilds % 2 || rebuilds != set.rebuilds) {
            return false;
        }
        for (size_t i = 0; i < count; i++) {
            uint8_t owner = entries[i] > REMOVED ? set.owners[entries[i] >> OWNER_SHIFT] : UNUSED;
            if (owner == LIVE || owner == INHERITED) {
                visit(context, entries[i] & ADDRESS_MASK, owner == INHERITED);
            }
        }
    }
    return true;
}
