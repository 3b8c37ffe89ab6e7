/* What every reply must be, judged without the code that made it. */
#ifndef LF_FUZZ_REPLIES_H
#define LF_FUZZ_REPLIES_H

#include "input.h"

#include <cJSON.h>

/* Valid UTF-8, with no NUL. */
bool is_clean_text(lf_bytes text);

/* Aborts unless it is one JSON object. The caller deletes it. */
cJSON *require_json(lf_bytes text);

/* Aborts unless each line is a stack and a positive weight. Returns their sum. */
int64_t require_folded(lf_bytes text);

#endif
