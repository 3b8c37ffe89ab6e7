/* JSON objects, printed by cJSON from nodes on the caller's stack, so that it allocates nothing.
 * Numbers are raw text made from integers: cJSON's own lose digits and follow the locale.
 * Any thread. */
#ifndef LF_FORMATS_JSON_WRITER_H
#define LF_FORMATS_JSON_WRITER_H

#include "formats/json/status.h"
#include "model/enum_names.h"

#include <cJSON.h>

enum { LF_MAX_FIELDS = 24, LF_NUMBER_SIZE = 24 };

/* It borrows its names, text and children until it is written. */
typedef struct {
    cJSON root;
    cJSON fields[LF_MAX_FIELDS];
    char numbers[LF_MAX_FIELDS][LF_NUMBER_SIZE];
    size_t count;
    size_t bound; /* on its printed size */
} lf_object;

void lf_object_init(lf_object *object);
void lf_object_raw(lf_object *object, const char *name, const char *json);
void lf_object_text(lf_object *object, const char *name, const char *utf8); /* NULL is null */
void lf_object_flag(lf_object *object, const char *name, bool value);
void lf_object_integer(lf_object *object, const char *name, int64_t value);
void lf_object_millionths(lf_object *object, const char *name, int64_t value);
void lf_object_child(lf_object *object, const char *name, lf_object *child);

void lf_object_write(lf_object *object, lf_buffer *out);

/* Leaves out the closing brace, for the caller to add more. */
void lf_object_write_open(lf_object *object, lf_buffer *out);

/* Likewise, as the element of an array at `index`. */
void lf_object_open_row(lf_object *object, uint32_t index, lf_buffer *out);

void lf_json_millionths(lf_buffer *out, int64_t value);
void lf_json_text(lf_buffer *out, const char *utf8);

/* Writes `[a,b,...]`. */
void lf_json_row(lf_buffer *out, const int64_t *values, size_t count);

/* JSON has no NaN or infinity. */
static inline int64_t lf_millionths_of(double value) {
    return value > 0 && value < 1e12 ? (int64_t)(value * 1e6 + 0.5) : 0;
}

/* An index on the wire, where there may be none. */
static inline int64_t lf_json_index(uint32_t index) {
    return index == LF_NONE ? -1 : (int64_t)index;
}

/* --- Fields that several replies share --- */

void lf_object_losses(lf_object *object, const lf_counters *counters);
void lf_object_thread(lf_object *object, const lf_thread_row *thread);    /* pid, id, name */
void lf_object_activity(lf_object *object, const lf_thread_row *thread);  /* without `stack` */
void lf_object_group(lf_object *object, const lf_group_row *group);       /* likewise */
void lf_object_finding(lf_object *object, const lf_finding_row *finding); /* nor `cycle` */
void lf_object_member(lf_object *object, const lf_member_row *member);    /* without `stack` */
void lf_object_task(lf_object *object, const lf_task_row *task);          /* nor `awaited_by` */
void lf_object_task_totals(lf_object *object, lf_task_totals totals);

/* Adds the frame's fields, with `first_line` if it `defines` the frame, and writes the object. */
void lf_json_frame(lf_buffer *out, lf_object *object, const lf_frame *frame,
                   const lf_origins *origins, bool defines);

/* Text from outside the store, made fit for `lf_object_text`. NULL stays NULL. */
typedef struct {
    char text[1025];
} lf_clean_text;
const char *lf_json_clean(lf_clean_text *space, const char *text);

#endif
