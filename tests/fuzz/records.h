/* Writes the fuzzer's bytes as records, sound and not, into the batch of the store's rig. */
#ifndef LF_FUZZ_RECORDS_H
#define LF_FUZZ_RECORDS_H

#include "input.h"
#include "store/rig.h"

/* Mostly small, so that records refer to one another; sometimes a marker, or anything. */
uint32_t take_id(lf_bytes *input);

/* From the last batch to hours after it, or anything. */
lf_time take_time(lf_bytes *input);

lf_bytes take_text(lf_bytes *input);

/* The letter says which kind. */
void write_step(lf_bytes *input, char letter);

#endif
