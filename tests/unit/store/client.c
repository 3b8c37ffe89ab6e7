#include "client.h"

#include "base/hash.h"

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

static uint64_t stack_of(client *self, const cJSON *row) {
    const cJSON *id = field(row, "stack");
    return id->valueint == -1 ? 0 : defined_stack(self, id)->hash;
}

static void update_threads(client *self, const cJSON *message) {
    for (const cJSON *item = field(message, "exited")->child; item; item = item->next) {
        bool *listed = &self->listed[field(item, "id")->valueint % MAX_CLIENT_THREADS];
        assert_true(*listed);
        *listed = false;
    }
    for (const cJSON *item = field(message, "threads")->child; item; item = item->next) {
        self->listed[field(item, "id")->valueint % MAX_CLIENT_THREADS] = true;
        stack_of(self, item);
    }
}

static client_group *group_of(client *self, const cJSON *row) {
    assert_in_range(field(row, "id")->valueint, 1, MAX_CLIENT_GROUPS - 1);
    self->rows++;
    return &self->groups[field(row, "id")->valueint];
}

static void update_groups(client *self, const cJSON *tasks) {
    self->tasks.total = (uint64_t)field(tasks, "total")->valuedouble;
    self->tasks.omitted = (uint64_t)field(tasks, "omitted")->valuedouble;
    for (const cJSON *row = field(tasks, "gone")->child; row; row = row->next) {
        *group_of(self, row) = (client_group){0};
    }
    for (const cJSON *row = field(tasks, "groups")->child; row; row = row->next) {
        *group_of(self, row) = (client_group){field(row, "count")->valueint, stack_of(self, row)};
    }
}

static uint64_t hash_text(const char *text) {
    return lf_hash_bytes(0, text, strlen(text));
}

static uint64_t hash_member(uint64_t before, uint32_t thread, const char *name, uint64_t stack) {
    return lf_hash_word(lf_hash_word(before, thread), hash_text(name) + stack);
}

static uint64_t cycle_of(client *self, const cJSON *row) {
    const cJSON *cycle = cJSON_GetObjectItem(row, "cycle");
    uint64_t hash = 0;
    for (const cJSON *member = cycle ? cycle->child : NULL; member; member = member->next) {
        hash = hash_member(hash, field(member, "thread")->valueint,
                           field(member, "name")->valuestring, stack_of(self, member));
    }
    return hash;
}

static void update_findings(client *self, const cJSON *findings) {
    self->findings_dropped = (uint64_t)field(findings, "dropped")->valuedouble;
    for (const cJSON *row = field(findings, "rows")->child; row; row = row->next) {
        uint64_t id = (uint64_t)field(row, "id")->valuedouble;
        self->rows++;
        self->findings[id % MAX_CLIENT_FINDINGS] =
            (client_finding){id,
                             microseconds(field(row, "seconds")),
                             stack_of(self, row),
                             hash_text(field(row, "summary")->valuestring),
                             cycle_of(self, row),
                             cJSON_IsTrue(field(row, "ongoing"))};
    }
    uint64_t first = (uint64_t)field(findings, "first")->valuedouble;
    for (int i = 0; i < MAX_CLIENT_FINDINGS; i++) {
        self->findings[i].id = self->findings[i].id < first ? 0 : self->findings[i].id;
    }
}

void client_check_findings(const client *self) {
    lf_finding_list *fresh = ask_findings();
    uint32_t count = 0;
    for (int i = 0; i < MAX_CLIENT_FINDINGS; i++) {
        count += self->findings[i].id != 0;
    }
    assert_int_equal(count, fresh->finding_count);
    assert_int_equal(self->findings_dropped, fresh->findings_dropped);
    for (uint32_t i = 0; i < count; i++) {
        const lf_finding_row *row = &fresh->findings[i];
        const client_finding *mine = &self->findings[row->id % MAX_CLIENT_FINDINGS];
        assert_int_equal(mine->id, row->id);
        assert_int_equal(mine->duration, row->duration);
        assert_int_equal(mine->stack, hash_stack(&fresh->tree, row->stack));
        assert_int_equal(mine->summary, hash_text(row->summary));
        assert_int_equal(mine->ongoing, row->ongoing);
        uint64_t cycle = 0;
        for (uint32_t k = 0; k < row->member_count; k++) {
            const lf_member_row *member = &fresh->members[row->first_member + k];
            cycle = hash_member(cycle, member->thread, member->name,
                                hash_stack(&fresh->tree, member->stack));
        }
        assert_int_equal(mine->cycle, cycle);
    }
    lf_result_free(fresh);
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
        memset(self->groups, 0, sizeof self->groups);
        memset(self->findings, 0, sizeof self->findings);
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
    self->rows = 0;
    update_groups(self, field(message, "tasks"));
    update_findings(self, field(message, "findings"));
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
