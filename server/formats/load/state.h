/* A file while it is being loaded, and afterwards what the result points to. Inside formats.
 * The first fault is kept, and reads give harmless values after one, so callers check seldom. */
#ifndef LF_FORMATS_LOAD_STATE_H
#define LF_FORMATS_LOAD_STATE_H

#include "base/table.h"
#include "formats/load/load.h"

#include <cJSON.h>

/* Frames and stacks, each once. */
typedef struct {
    lf_table frames;
    lf_table stacks;
} lf_tree;

typedef struct {
    lf_budget *budget;
    const lf_query *query; /* these two only while loading */
    lf_load_error *error;
    lf_status status;

    /* Where it is, for a message: row `row` of the array `part`, or the top if that is NULL. */
    const char *part;
    uint32_t row;

    lf_array blocks; /* of pointers: all that is to be freed */
    lf_table texts;
    lf_table files; /* with what the profile says of each */
    lf_tree tree;   /* of the part that is being read */
} lf_loader;

/* --- load.c --- */

/* Makes `saved` empty, and the owner of what the loader allocates. NULL without memory. */
lf_loader *lf_loader_begin(lf_budget *budget, lf_whole_profile *saved);

/* Returns the first fault, after which `saved` has been released. */
lf_status lf_loader_end(lf_loader *loader, lf_whole_profile *saved);

/* --- json_fields.c --- */

__attribute__((format(printf, 2, 3))) void lf_load_fail(lf_loader *loader, const char *format, ...);

/* Unless `ok`, the file is damaged: "`name` in the current row must be `accepted`". Returns `ok`.
 */
bool lf_load_check(lf_loader *loader, bool ok, const char *name, const char *accepted);

/* Unless `ok`, memory ran out. Returns `ok`. */
bool lf_load_check_memory(lf_loader *loader, bool ok);

/* Zeroed, and kept as long as the result. NULL without memory. */
void *lf_load_alloc(lf_loader *loader, size_t count, size_t size);

/* A clean copy; equal texts have equal addresses. Never NULL. */
const char *lf_load_intern(lf_loader *loader, const char *text);

/* NULL if it is absent or null, or if `object` is none. */
const cJSON *lf_field(const cJSON *object, const char *name);

/* Of an item, which `name` describes. */
int64_t lf_item_whole(lf_loader *loader, const cJSON *item, const char *name, int64_t least,
                      int64_t most);
lf_time lf_item_time(lf_loader *loader, const cJSON *item, const char *name);

/* Each of these fields must be there. */
const char *lf_field_text(lf_loader *loader, const cJSON *object, const char *name);
bool lf_field_flag(lf_loader *loader, const cJSON *object, const char *name);
uint32_t lf_field_number(lf_loader *loader, const cJSON *object, const char *name);
uint64_t lf_field_count(lf_loader *loader, const cJSON *object, const char *name);
lf_time lf_field_time(lf_loader *loader, const cJSON *object, const char *name);

/* These may be missing. The name of a text may be NULL. */
uint64_t lf_field_count_or_zero(lf_loader *loader, const cJSON *object, const char *name);
lf_time lf_field_time_or(lf_loader *loader, const cJSON *object, const char *name,
                         lf_time otherwise);
bool lf_field_flag_or_false(lf_loader *loader, const cJSON *object, const char *name);
const char *lf_field_text_or(lf_loader *loader, const cJSON *object, const char *name,
                             const char *otherwise);

/* An index into `words`, or that of their NULL for a word that a later release has added. */
unsigned lf_field_word(lf_loader *loader, const cJSON *object, const char *name,
                       const char *const *words);

/* An array's first item, from which `next` leads on, and their number. */
typedef struct {
    const cJSON *first;
    uint32_t count;
} lf_items;
lf_items lf_field_items(lf_loader *loader, const cJSON *object, const char *name);

/* Goes through the rows of a part until the first fault, and keeps the place for its message. */
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name to declare
#define LF_EACH_ROW(loader, item, items, name)                                                     \
    for (const cJSON *item = ((loader)->part = (name), (loader)->row = 0, (items).first);          \
         ((item) && !(loader)->status) || ((loader)->part = NULL, false);                          \
         (item) = (item)->next, (loader)->row++)
// NOLINTEND(bugprone-macro-parentheses)

/* --- stacks.c --- */

void lf_tree_init(lf_loader *loader);
void lf_tree_release(lf_loader *loader);

/* It also keeps what the frame says of its file, for `lf_load_origins`. */
lf_frame lf_load_frame(lf_loader *loader, const cJSON *object);

/* Each gives an index, or LF_NONE after a fault. */
uint32_t lf_tree_frame(lf_loader *loader, lf_frame frame);
uint32_t lf_tree_stack(lf_loader *loader, uint32_t parent, uint32_t frame);

/* The field `stack`, a list of frames; LF_NONE if that is empty. */
uint32_t lf_field_stack(lf_loader *loader, const cJSON *object);

/* Moves the tree there, and returns its stacks, whose weights are 0. */
lf_profile_stack *lf_tree_finish(lf_loader *loader, lf_stack_tree *into);

void lf_load_know_file(lf_loader *loader, lf_known_file known);
lf_origins lf_load_origins(lf_loader *loader);

/* --- samples.c and lists.c --- */

/* The profile's `mode`, `lines` and `split` are set. `fields` names the weights, by lf_mode. */
void lf_load_samples(lf_loader *loader, const cJSON *root, const char *const *fields,
                     lf_profile *profile);

/* What a file of every mode has beside its samples. */
void lf_load_parts(lf_loader *loader, const cJSON *root, lf_whole_profile *saved);

/* The line that a frame has in a profile that is not split by line. */
static inline int32_t lf_first_line_of(const lf_frame *frame) {
    return frame->first_line < 0 ? 0 : frame->first_line;
}

static inline bool lf_load_wants(const lf_loader *loader, uint32_t pid) {
    return !loader->query->pid || pid == loader->query->pid;
}

#endif
