#include "client.h"

enum { MAX_IDS = 1 << 16 };

/* Frames and stacks have ids of their own. What was defined before the last snapshot is void. */
struct known {
    int frame_snapshot;
    int stack_snapshot;
    char function[16];
    int32_t line;
    uint64_t hash;
    lf_time weight;
};

void client_open(client *self, lf_query query) {
    *self =
        (client){.query = query, .known = lf_alloc(&rig.unlimited, MAX_IDS * sizeof *self->known)};
    self->stream = lf_stream_new(rig.store, &query, &rig.replies);
    assert_non_null(self->stream);
}

void client_close(client *self) {
    lf_stream_free(self->stream);
    lf_free(&rig.unlimited, self->known);
}

static const cJSON *field(const cJSON *object, const char *name) {
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(object, name);
    assert_non_null(item);
    return item;
}

static lf_time microseconds(const cJSON *seconds) {
    lf_time whole = (lf_time)seconds->valuedouble;
    return whole * LF_SECOND + (lf_time)((seconds->valuedouble - (double)whole) * 1e6 + 0.5);
}

static struct known *slot(client *self, const cJSON *id) {
    assert_in_range(id->valueint, 0, MAX_IDS - 1);
    return &self->known[id->valueint];
}

static struct known *defined_stack(client *self, const cJSON *id) {
    assert_int_equal(slot(self, id)->stack_snapshot, self->snapshots);
    return slot(self, id);
}

static void define(client *self, const cJSON *message) {
    for (const cJSON *item = field(message, "frames")->child; item; item = item->next) {
        struct known *frame = slot(self, field(item, "id"));
        assert_int_not_equal(frame->frame_snapshot, self->snapshots);
        frame->frame_snapshot = self->snapshots;
        snprintf(frame->function, sizeof frame->function, "%s",
                 field(item, "function")->valuestring);
        frame->line = field(item, "line")->valueint;
    }
    for (const cJSON *item = field(message, "stacks")->child; item; item = item->next) {
        struct known *stack = slot(self, item->child);
        const cJSON *parent = item->child->next;
        const struct known *frame = slot(self, parent->next);
        assert_int_equal(frame->frame_snapshot, self->snapshots);
        assert_int_not_equal(stack->stack_snapshot, self->snapshots);
        stack->hash = hash_frame(parent->valueint < 0 ? 0 : defined_stack(self, parent)->hash,
                                 frame->function, frame->line);
        stack->stack_snapshot = self->snapshots;
        stack->weight = 0;
    }
}

static void update_threads(client *self, const cJSON *message) {
    for (const cJSON *item = field(message, "exited")->child; item; item = item->next) {
        bool *listed = &self->listed[field(item, "id")->valueint % MAX_CLIENT_THREADS];
        assert_true(*listed);
        *listed = false;
    }
    for (const cJSON *item = field(message, "threads")->child; item; item = item->next) {
        self->listed[field(item, "id")->valueint % MAX_CLIENT_THREADS] = true;
        if (field(item, "stack")->valueint != -1) {
            defined_stack(self, field(item, "stack"));
        }
    }
}

void client_poll(client *self) {
    lf_buffer out = {.budget = &rig.replies};
    assert_int_equal(lf_stream_next(self->stream, &rig.status, &out), LF_OK);
    cJSON *message = cJSON_ParseWithLength(out.data, out.size);
    self->size = out.size;
    lf_buffer_release(&out);

    assert_int_equal(field(message, "seq")->valueint, self->messages++);
    if (strcmp(field(message, "type")->valuestring, "snapshot") == 0) {
        self->snapshots++;
        self->weights = (digest){0};
        memset(self->listed, 0, sizeof self->listed);
    }
    assert_true(self->snapshots > 0);
    self->from = microseconds(field(message, "from"));
    self->to = microseconds(field(message, "to"));
    define(self, message);
    for (const cJSON *item = field(message, "weights")->child; item; item = item->next) {
        struct known *stack = defined_stack(self, item->child);
        lf_time change = (lf_time)item->child->next->valuedouble;
        stack->weight += change;
        assert_true(change != 0 && stack->weight >= 0);
        digest_add(&self->weights, stack->hash, change);
    }
    update_threads(self, message);
    assert_int_equal(field(field(message, "status"), "pid")->valueint, PID);
    cJSON_Delete(message);
}

digest client_fresh(const client *self) {
    lf_query query = self->query;
    query.last = 0;
    query.has_from = query.has_to = true;
    query.from = self->from;
    query.to = self->to;
    return weigh(query);
}
