#include "sampler/capture/ring.h"

typedef _Atomic uint64_t size_word;

#define PUBLISHED ((uint64_t)1 << 62)
#define FILLER ((uint64_t)1 << 63)

struct lf_ring {
    _Atomic uint64_t head; /* both count bytes from the beginning of time */
    _Atomic uint64_t tail;
    size_t capacity;
    uint64_t words[];
};

static size_t footprint(uint32_t size) {
    return sizeof(size_word) + (((size_t)size + 7) & ~(size_t)7);
}

static size_word *word_at(lf_ring *ring, uint64_t position) {
    return (size_word *)&ring->words[position % ring->capacity / sizeof *ring->words];
}

lf_ring *lf_ring_new(lf_budget *budget, size_t capacity) {
    lf_ring *ring = lf_alloc(budget, sizeof *ring + capacity);
    if (ring) {
        ring->capacity = capacity;
    }
    return ring;
}

void *lf_ring_claim(lf_ring *ring, size_t size) {
    if (size > ring->capacity) {
        return NULL;
    }
    size_t needed = footprint((uint32_t)size);
    uint64_t head = ring->head;
    size_t filler = 0;
    do {
        size_t until_end = ring->capacity - head % ring->capacity;
        filler = needed > until_end ? until_end : 0;
        if (head + filler + needed > ring->tail + ring->capacity) {
            return NULL;
        }
    } while (!atomic_compare_exchange_weak(&ring->head, &head, head + filler + needed));
    if (filler) {
        *word_at(ring, head) = FILLER | (filler - sizeof(size_word));
    }
    return (char *)word_at(ring, head + filler) + sizeof(size_word);
}

void lf_ring_publish(void *message, size_t size) {
    *((size_word *)message - 1) = PUBLISHED | size;
}

size_t lf_ring_used(const lf_ring *ring) {
    uint64_t tail = ring->tail;
    return (size_t)(ring->head - tail);
}

void lf_ring_rewind(lf_ring *ring, size_t mark) {
    uint64_t tail = ring->tail;
    uint64_t start = tail - tail % ring->capacity + ring->capacity;
    if (tail % ring->capacity > mark && atomic_compare_exchange_strong(&ring->head, &tail, start)) {
        ring->tail = start;
    }
}

lf_bytes lf_ring_peek(lf_ring *ring) {
    uint64_t word = *word_at(ring, ring->tail);
    if (word & FILLER) {
        lf_ring_drop(ring);
        word = *word_at(ring, ring->tail);
    }
    if (!(word & PUBLISHED)) {
        return (lf_bytes){NULL, 0};
    }
    return (lf_bytes){(const char *)word_at(ring, ring->tail) + sizeof word, (uint32_t)word};
}

void lf_ring_drop(lf_ring *ring) {
    size_word *word = word_at(ring, ring->tail);
    size_t size = footprint((uint32_t)*word);
    memset((void *)word, 0, size);
    ring->tail += size;
}
