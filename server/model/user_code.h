/* Tells the user's files from libraries', by their names alone. The sampler needs that to choose
 * class frames, and analysis/origin.h builds on it. Callable anywhere, the signal handler too,
 * except where noted. */
#ifndef LF_MODEL_USER_CODE_H
#define LF_MODEL_USER_CODE_H

#include "base/buffer.h"

#include <string.h>

/* What follows `start`, if the text begins with that; or NULL. */
static inline const char *lf_after(const char *text, const char *start) {
    size_t size = strlen(start);
    return strncmp(text, start, size) ? NULL : text + size;
}

/* What follows the innermost folder of installed packages or of a standard library; or NULL. */
const char *lf_within_library(const char *file);

/* Makes an installed package, or a lone module, the user's for as long as the process lives: it is
 * the application. `name` is a top-level one. One caller at a time; only the first few count. */
void lf_add_application(lf_bytes name);

/* What was typed at a prompt or after `%time` is the user's, and so is what cloudpickle has sent to
 * a worker. Other code from no file, such as a dataclass's methods in `<string>`, is mostly a
 * library's. */
bool lf_is_users_file(const char *file);

#endif
