/* Cuts the fuzzer's bytes into values. Past the end, every value is 0 or empty. */
#ifndef LF_FUZZ_INPUT_H
#define LF_FUZZ_INPUT_H

#include "base/buffer.h"

#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition);                \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* Each target defines this. */
void fuzz(lf_bytes input);

/* Of up to 8 bytes, lowest first. */
uint64_t take_number(lf_bytes *input, size_t size);

lf_bytes take_bytes(lf_bytes *input, size_t most);

/* What comes before `separator`, which is taken too. */
lf_bytes take_until(lf_bytes *input, char separator);

/* A block of exactly that size, so that ASan sees any overrun. It lasts until `fuzz` returns. */
void *scratch(size_t size);

/* A terminated copy, in such a block. */
char *text_of(lf_bytes bytes);

#endif
