#include "sampler/heap/live_set.h"

/* There are two entries for each slot, and the sampler thins at five eighths of the slots. So a
 * bucket is full once in 50,000 times. */
enum { BUCKET_SIZE = 16, ENTRIES_PER_SLOT = 2, SLOT_BITS = 16 };

lf_live_set *lf_live_set_new(lf_budget *budget, uint32_t capacity) {
    size_t entries = (size_t)capacity * ENTRIES_PER_SLOT;
    size_t words = entries + (size_t)capacity / 64 * LF_MARKS;
    lf_live_set *set = lf_alloc(budget, sizeof *set + words * sizeof(uint64_t) +
                                            capacity * sizeof(lf_heap_sample));
    if (set) {
        set->capacity = capacity;
        set->buckets = (_Atomic uint64_t *)(set + 1);
        for (size_t i = 0; i < LF_MARKS; i++) {
            set->marks[i] = set->buckets + entries + i * capacity / 64;
        }
        set->samples = (lf_heap_sample *)(set->buckets + words);
    }
    return set;
}

static _Atomic uint64_t *bucket_of(const lf_live_set *set, lf_address address) {
    size_t buckets = (size_t)set->capacity * ENTRIES_PER_SLOT / BUCKET_SIZE;
    return set->buckets + (lf_live_set_hash(address) & (buckets - 1)) * BUCKET_SIZE;
}

static uint32_t claim(lf_live_set *set) {
    for (uint32_t word = 0; word < set->capacity / 64; word++) {
        _Atomic uint64_t *claimed = &set->marks[LF_MARK_CLAIMED][word];
        for (uint64_t taken = *claimed; ~taken;) {
            uint32_t bit = (uint32_t)__builtin_ctzll(~taken);
            taken = atomic_fetch_or(claimed, (uint64_t)1 << bit);
            if (!(taken >> bit & 1)) {
                return word * 64 + bit;
            }
        }
    }
    return LF_NO_SAMPLE;
}

uint32_t lf_live_set_add(lf_live_set *set, const lf_heap_sample *sample) {
    uint32_t slot = claim(set);
    if (slot == LF_NO_SAMPLE) {
        return slot;
    }
    set->used++;
    for (uint32_t reach = set->reach;
         reach <= slot && !atomic_compare_exchange_weak(&set->reach, &reach, slot + 1);) {
    }
    lf_heap_sample *own = &set->samples[slot];
    own->weight = sample->weight;
    own->time = sample->time;
    own->site = sample->site;
    own->origin = sample->origin;
    own->size = sample->size;
    if (lf_is_mapping(sample)) {
        own->still_mapped = sample->size;
        own->address = sample->address;
        lf_live_set_mark(set, LF_MARK_MAPPING, slot);
    } else {
        lf_live_set_attach(set, slot, sample->address);
    }
    return slot;
}

void lf_live_set_attach(lf_live_set *set, uint32_t slot, lf_address address) {
    /* An older sample at this address was freed where no hook saw it. */
    uint32_t older = lf_live_set_detach(set, address);
    if (older != LF_NO_SAMPLE) {
        lf_live_set_mark(set, LF_MARK_FREED, older);
    }
    set->samples[slot].address = address;
    _Atomic uint64_t *bucket = bucket_of(set, address);
    for (size_t i = 0; i < BUCKET_SIZE; i++) {
        uint64_t empty = 0;
        if (!bucket[i] &&
            atomic_compare_exchange_strong(&bucket[i], &empty, address << SLOT_BITS | slot)) {
            set->filter[lf_live_set_hash(address)]++;
            return;
        }
    }
    lf_live_set_mark(set, LF_MARK_FREED, slot); /* its free could not be noticed */
}

/* `wanted` may be LF_NO_SAMPLE, for any. */
static uint32_t remove_entry(lf_live_set *set, lf_address address, uint32_t wanted) {
    _Atomic uint64_t *bucket = bucket_of(set, address);
    for (size_t i = 0; i < BUCKET_SIZE; i++) {
        uint64_t entry = atomic_load_explicit(&bucket[i], memory_order_relaxed);
        uint32_t slot = (uint16_t)entry;
        if (entry && entry - slot == address << SLOT_BITS &&
            (wanted == LF_NO_SAMPLE || wanted == slot) &&
            atomic_compare_exchange_strong(&bucket[i], &entry, 0)) {
            set->filter[lf_live_set_hash(address)]--;
            return slot;
        }
    }
    return LF_NO_SAMPLE;
}

uint32_t lf_live_set_detach(lf_live_set *set, lf_address address) {
    return remove_entry(set, address, LF_NO_SAMPLE);
}

/* Whoever clears a mapping's address has its slot to itself. */
static bool take_mapping(lf_heap_sample *mapping, lf_address start) {
    return start && atomic_compare_exchange_strong(&mapping->address, &start, 0);
}

bool lf_live_set_unmap(lf_live_set *set, lf_address start, size_t size) {
    bool has_found = false;
    for (uint32_t slot = 0; (slot = lf_live_set_next(set, LF_MARK_MAPPING, slot)) != LF_NO_SAMPLE;
         slot++) {
        lf_heap_sample *mapping = &set->samples[slot];
        lf_address first = mapping->address;
        lf_address end = first + mapping->still_mapped;
        if (start >= end || start + size <= first || !take_mapping(mapping, first)) {
            continue;
        }
        has_found = true;
        size_t before = start > first ? start - first : 0;
        size_t after = start + size < end ? end - start - size : 0;
        if (before || after) {
            mapping->still_mapped = before > after ? before : after;
            mapping->address = before > after ? first : start + size;
        } else {
            lf_live_set_mark(set, LF_MARK_FREED, slot);
        }
    }
    return has_found;
}

uint32_t lf_live_set_next(const lf_live_set *set, lf_slot_mark mark, uint32_t from) {
    for (uint32_t reach = set->reach; from < reach; from = from / 64 * 64 + 64) {
        uint64_t rest = set->marks[mark][from / 64] >> from % 64;
        if (rest) {
            return from + (uint32_t)__builtin_ctzll(rest);
        }
    }
    return LF_NO_SAMPLE;
}

bool lf_live_set_drop(lf_live_set *set, uint32_t slot) {
    lf_heap_sample *sample = &set->samples[slot];
    bool is_taken = lf_is_mapping(sample) ? take_mapping(sample, sample->address)
                                          : remove_entry(set, sample->address, slot) == slot;
    if (is_taken) {
        lf_live_set_mark(set, LF_MARK_FREED, slot);
    }
    return is_taken;
}

void lf_live_set_release(lf_live_set *set, uint32_t slot) {
    set->samples[slot].address = 0;
    set->used--;
    /* The claim goes last. */
    for (size_t mark = LF_MARKS; mark-- > 0;) {
        lf_live_set_unmark(set, (lf_slot_mark)mark, slot);
    }
}
