/* A sound little interpreter in fake memory, laid out by the headers of the CPython that is built
 * for: threads with frames, code and strings, and the dicts that lead to a thread's name. Random
 * bytes would fail the first check, so the fuzzer starts from this and damages it. */
#ifndef LF_FUZZ_WORLD_H
#define LF_FUZZ_WORLD_H

#include "python/internals.h"

#include "input.h"
#include "python/threads.h"

enum { WORLD_TYPES = 5 };

typedef struct {
    lf_py_thread thread;
    size_t depth;
    size_t name_length;
    bool plain; /* its names are few and short, so that all of them fit in a stack */
    lf_address modules;
    lf_address types[WORLD_TYPES]; /* the real type objects */
} world_facts;

extern world_facts world;

/* Builds it anew from the front of `input`, and maps it. */
void world_build(lf_bytes *input);

/* The start of one of its objects: frames in order if `frame`, else all others. Any index does. */
lf_address world_object(size_t index, bool frame);

/* Does nothing outside the world. */
void world_write(lf_address address, uint64_t value, size_t size);

/* What stands in for the hash of a name. */
Py_hash_t world_hash(const char *name);

#endif
