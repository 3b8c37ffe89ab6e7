/* Fast, non-cryptographic hashing for our tables. Callable anywhere, the signal handler too. */
#ifndef LF_BASE_HASH_H
#define LF_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t lf_hash_word(uint64_t seed, uint64_t word) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15U;
    uint64_t mixed = (seed * golden_ratio + word + 1) * golden_ratio;
    mixed = (mixed ^ mixed >> 32) * golden_ratio;
    return mixed ^ mixed >> 29;
}

static inline uint64_t lf_hash_bytes(uint64_t seed, const void *data, size_t size) {
    const char *at = data;
    uint64_t hash = lf_hash_word(seed, size);
    for (; size >= sizeof hash; size -= sizeof hash, at += sizeof hash) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        hash = lf_hash_word(hash, word);
    }
    uint64_t tail = 0;
    while (size) {
        tail = tail << 8 | (unsigned char)at[--size];
    }
    return lf_hash_word(hash, tail);
}

static inline uint64_t lf_hash_text(uint64_t seed, const char *text) {
    return lf_hash_bytes(seed, text, strlen(text));
}

#endif
