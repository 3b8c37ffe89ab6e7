/* Writes JSON as it goes, so that a reply can be pulled in pieces and allocates nothing. cJSON
 * prints the strings. Numbers are made from integers here: cJSON's own lose digits and follow the
 * locale. Any thread. */
#ifndef LF_FORMATS_JSON_WRITER_H
#define LF_FORMATS_JSON_WRITER_H

#include "formats/json/status.h"
#include "model/enum_names.h"
#include "model/heap_record.h"
#include "model/lists.h"

/* An object whose `{` has been written. One that is not ended here is ended by a later piece. */
typedef struct {
    lf_buffer *out;
    bool has_fields;
} lf_object;

lf_object lf_object_begin(lf_buffer *out);
lf_object lf_object_row(lf_buffer *out, uint32_t index); /* as that element of an array */
lf_object lf_object_child(lf_object *object, const char *name);
void lf_object_list(lf_object *object, const char *name); /* up to its `[` */
void lf_object_end(lf_object *object);

/* Writes what goes before a value. A name is one of ours, and needs no escapes. These two are
 * inline since a large profile has millions of fields, whose names the compiler knows. */
static inline void lf_object_key(lf_object *object, const char *name) {
    size_t size = strlen(name);
    char *at = lf_buffer_extend(object->out, object->has_fields + size + 3);
    if (at) {
        *at = ',';
        at += object->has_fields;
        *at = '"';
        at = mempcpy(at + 1, name, size);
        at[0] = '"';
        at[1] = ':';
    }
    object->has_fields = true;
}

static inline void lf_object_integer(lf_object *object, const char *name, int64_t value) {
    lf_object_key(object, name);
    lf_buffer_integer(object->out, value);
}

void lf_object_text(lf_object *object, const char *name, const char *utf8);      /* NULL is null */
void lf_object_any_text(lf_object *object, const char *name, const char *bytes); /* cleans it */
void lf_object_flag(lf_object *object, const char *name, bool value);
void lf_object_millionths(lf_object *object, const char *name, int64_t value);

/* A whole number that is null for 0, which stands for none or unknown. */
static inline void lf_object_amount(lf_object *object, const char *name, uint64_t value) {
    if (value && value < (uint64_t)1 << 53) {
        lf_object_integer(object, name, (int64_t)value);
    } else {
        lf_object_text(object, name, NULL);
    }
}

void lf_json_millionths(lf_buffer *out, int64_t value);
void lf_json_text(lf_buffer *out, const char *utf8);

/* That field of an object whose names are not ours. */
void lf_json_pair(lf_buffer *out, uint32_t index, const char *utf8_name, const char *utf8_value);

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

/* These three are in catalog.c. `profile` is NULL for the modes that a parameter can name. */
void lf_object_mode_table(lf_object *object, const lf_server_status *status,
                          const lf_profile *profile);
void lf_object_format_table(lf_object *object);
void lf_object_finding_table(lf_object *object);

void lf_object_status(lf_object *object, const lf_server_status *status);
void lf_object_identity(lf_object *object, const lf_identity *identity); /* if it has a service */
void lf_object_memory(lf_object *object, const lf_record_memory *memory);
void lf_object_losses(lf_object *object, const lf_counters *counters);
void lf_object_thread(lf_object *object, const lf_thread_row *thread);    /* pid, id, name */
void lf_object_activity(lf_object *object, const lf_thread_row *thread);  /* without `stack` */
void lf_object_group(lf_object *object, const lf_group_row *group);       /* likewise */
void lf_object_finding(lf_object *object, const lf_finding_row *finding); /* nor `cycle` */
void lf_object_member(lf_object *object, const lf_member_row *member);    /* without `stack` */
void lf_object_task(lf_object *object, const lf_task_row *task);          /* nor `awaited_by` */

/* Begins the field `blocked_by`, without `taken_at` and `stack`. False if it is null. */
bool lf_object_holder(lf_object *object, const lf_thread_row *waiter, lf_object *holder);

void lf_object_task_totals(lf_object *object, lf_task_totals totals);

/* Adds the frame's fields, with `first_line` if it `defines` the frame, and ends the object. */
void lf_json_frame(lf_object *object, const lf_frame *frame, const lf_origins *origins,
                   bool defines);

/* Text from outside the store, made fit for `lf_object_text`. NULL stays NULL. */
typedef struct {
    char text[1025];
} lf_clean_text;
const char *lf_json_clean(lf_clean_text *space, const char *text);

#endif
